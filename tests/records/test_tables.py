from dataclasses import replace

import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ehrbook as eb


@given(st.integers(0, 10_000))
def test_a_split_is_a_partition_of_patients_whatever_the_row_order(toy, seed):
    records = replace(toy, stays=toy.stays.assign(patient_id=toy.stays.patient_id // 2))
    split = eb.split_patients(records, seed)
    assert [len(split.train), len(split.validation), len(split.test)] == [72, 24, 24]
    assert sorted([*split.train, *split.held_out]) == list(range(120))
    shuffled = replace(records, stays=records.stays[::-1])
    assert eb.split_patients(shuffled, seed).test.equals(split.test)


def test_select_and_without_share_out_the_events(toy):
    chosen, rest = toy.select([3, 4]), toy.without([3, 4])
    assert set(chosen.events.stay_id) == {1003, 1004}
    assert len(chosen.events) + len(rest.events) == len(toy.events)


def test_malformed_tables_are_refused(toy):
    with pytest.raises(eb.InputError, match="events has no column known_at"):
        eb.Records(toy.stays, toy.events.drop(columns="known_at"))
    with pytest.raises(eb.InputError, match="repeats"):
        eb.Records(pd.concat([toy.stays] * 2), toy.events)
    with pytest.raises(eb.InputError, match="not in stays"):
        eb.make_samples(eb.Records(toy.stays[1:], toy.events))


def test_printing_shows_no_patient(toy, toy_split, toy_parts):
    assert "1003" not in f"{toy!r} {toy_split!r} {toy_parts!r}"


def test_an_earlier_export_knows_nothing_later(toy):
    moment = pd.Timestamp("2020-02-15")
    then = toy.as_of(moment)
    assert then.events.known_at.max() < moment
    assert then.stays[["admitted_at", "discharged_at"]].max().max() < moment
    still_in = (toy.stays.admitted_at < moment) & (toy.stays.discharged_at >= moment)
    assert toy.stays.died[still_in].any()
    assert then.stays.discharged_at.isna().sum() == still_in.sum()
    assert not then.stays.died[then.stays.discharged_at.isna()].any()
    early, final = eb.make_samples(then).index, eb.make_samples(toy).index
    assert len(early.merge(final)) == len(early) > 0
