from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import ehrbook as eb
from ehrbook.samples import all_windows

START, HOUR = pd.Timestamp("2021-01-01 06:00"), pd.Timedelta(hours=1)


def one_stay(length, events, died=False):
    """Events are (code, occurred, known, billed), with times in hours."""

    def at(hours):
        return pd.to_datetime([None if h is None else START + h * HOUR for h in hours])

    stays = pd.DataFrame({"stay_id": ["a"], "patient_id": ["p"], "died": died}).assign(
        admitted_at=START, discharged_at=at([length])
    )
    table = pd.DataFrame(events, columns=["code", "occurred", "known", "billed"])
    table = table.assign(
        stay_id="a",
        family=["risk_factor" if code == "flag" else "drug" for code in table.code],
        value=np.nan,
        occurred_at=at([e[1] for e in events]),
        known_at=at([e[2] for e in events]),
    )
    return eb.Records(stays, table, outcomes={"ventilation": frozenset({"vent"})})


def hours(times):
    return [(time - START) / HOUR for time in times]


@st.composite
def stays(draw):
    # Multiples of six hours often land exactly on a boundary.
    length = draw(st.integers(1, 30)) * 6
    end = draw(st.sampled_from([length, None]))
    events = []
    for _ in range(draw(st.integers(0, 8))):
        code = draw(st.sampled_from(["a", "b", "vent", "flag"]))
        occurred = draw(st.integers(0, length // 6)) * 6
        billed = draw(st.integers(0, 4)) == 0
        known = end if billed else occurred + draw(st.sampled_from([0, 0, 18]))
        events.append((code, occurred, known, billed))
    return end, events


def by_the_rules(end, events, outcome, history, lookahead, width):
    """The time rules, one sample at a time: {time: (label, codes seen)}."""
    timed = [e for e in events if not e[3]]
    last = max((e[1] for e in timed), default=-1)
    onset = min((e[1] for e in timed if e[0] == "vent"), default=np.inf)
    if outcome != "stay" and onset == np.inf and any(e[0] == "vent" for e in events):
        return {}
    expected = {}
    for t in range(history * width, 400, width):
        if (t > last if end is None else t >= end) or (outcome != "stay" and onset < t):
            break
        followed = end is not None or last >= t + lookahead
        if outcome == "stay":
            label = (end is None or end > t + lookahead) if followed else None
        else:
            label = True if onset < t + lookahead else False if followed else None
        seen = [
            code
            for code, _, known, _ in events
            if known is not None
            and known < t
            and (code == "flag" or known >= t - history * width)
        ]
        if label is not None:
            expected[t] = (int(label), sorted(seen))
    return expected


@pytest.mark.parametrize("outcome", ["stay", "ventilation"])
@given(stays(), st.integers(1, 3), st.integers(1, 2), st.sampled_from([12, 24]))
def test_samples_follow_the_time_rules(outcome, stay, history, days, width):
    samples = eb.make_samples(one_stay(*stay), outcome, history, days, width)
    found = {
        t: (samples.labels[i], sorted(samples.inputs(i).code))
        for i, t in enumerate(hours(samples.index.predict_at))
    }
    assert found == by_the_rules(*stay, outcome, history, 24 * days, width)


@pytest.mark.parametrize("outcome", ["stay", "ventilation"])
def test_the_tiny_case(omop_tiny, outcome):
    expected = pd.read_csv(
        omop_tiny.with_name("omop-tiny-samples.csv"), parse_dates=["predict_at"]
    )
    expected = expected[expected.outcome == outcome]
    index = eb.make_samples(eb.read_omop(omop_tiny, "inpatient"), outcome).index
    columns = ["stay_id", "predict_at", "label"]
    assert sorted(map(tuple, index[columns].values)) == sorted(
        map(tuple, expected[columns].values)
    )


def test_what_the_tiny_cases_samples_see(omop_tiny):
    samples = eb.make_samples(eb.read_omop(omop_tiny, "inpatient"))
    seen = {}
    for i, stay in enumerate(samples.index.stay_id):
        seen.setdefault(stay, []).append(set(samples.inputs(i).code))
    assert seen[101][0] == {"3020460", "3004327", "2000000101"}
    assert not any("319049" in codes for codes in seen[101])
    assert seen[701][0] == {"4266367", "source:LOCAL-77"}
    assert "2000000102" in seen[701][1]


def test_what_is_left_out_is_counted():
    billed = eb.make_samples(one_stay(100, [("vent", 0, 100, True)]), "ventilation")
    assert len(billed) == 0
    assert billed.report.reason.str.contains("billing").sum() == 1
    open_stay = eb.make_samples(one_stay(None, [("a", 130, 130, False)]))
    assert hours(open_stay.index.predict_at) == [48]
    assert open_stay.report.rows.tolist() == [3]  # at 72, 96 and 120 hours


def test_mortality():
    event = [("a", 60, 60, False)]
    assert eb.make_samples(one_stay(80, event, True), "mortality").labels.tolist() == [
        1,
        1,
    ]
    first = eb.make_samples(one_stay(80, event), "mortality", first_only=True)
    assert first.labels.tolist() == [0]
    assert len(eb.make_samples(one_stay(None, event), "mortality")) == 0


def test_a_column_that_is_the_outcome_is_no_input(toy):
    samples = eb.make_samples(toy, "sex", history=0)
    assert list(samples.statics) == ["age"]
    assert samples.task.classes == ("female", "male")
    assert samples.labels.tolist() == (toy.stays.sex == "male").tolist()
    assert samples.inputs(0).empty


def test_given_labels_are_matched_by_stay_and_may_be_missing(toy):
    labels = pd.DataFrame({"grade": [3, 1, 2]}, index=[1007, 1002, 1005])
    samples = eb.make_samples(replace(toy, labels=labels), "grade", 1, first_only=True)
    assert dict(zip(samples.index.stay_id, samples.labels, strict=True)) == {
        1002: 0,
        1005: 1,
        1007: 2,
    }


def test_current_samples_are_the_latest_of_those_in_hospital(toy_parts):
    task = toy_parts[0].task
    records = one_stay(None, [("a", 30, 30, False), ("b", 75, 75, False)])
    samples = eb.current_samples(records, task, START + 80 * HOUR)
    assert hours(samples.index.predict_at) == [72]
    assert list(samples.inputs(0).code) == ["a"]
    assert len(eb.current_samples(records, task, START + 47 * HOUR)) == 0
    assert len(eb.current_samples(one_stay(79, []), task, START + 80 * HOUR)) == 0
    with pytest.raises(eb.InputError, match="now="):
        eb.current_samples(records, task, "soon")


def test_pretraining_windows_hold_nothing_known_at_discharge():
    events = [("a", 1, 1, False), ("b", 50, 50, False), ("bill", 0, 60, True)]
    windows = all_windows(one_stay(60, events))
    assert windows.position.tolist() == [0, 2]
    assert list(windows.events.code) == ["a", "b"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"outcome": "stya"}, "Did you mean 'stay'"),
        ({"outcome": "died"}, "outcome"),
        ({"history": -1}, "nearest valid value is 0"),
        ({"history": 1.5}, "whole number"),
        ({"lookahead_days": "3"}, "must be a number"),
        ({"window_hours": float("nan")}, "finite"),
        ({"first_only": "false"}, "true or false"),
    ],
)
def test_bad_arguments(toy, arguments, message):
    with pytest.raises(eb.InputError, match=message):
        eb.make_samples(toy, **arguments)


def test_a_placeholder_discharge_is_refused_quickly():
    records = one_stay(1, [])
    far = replace(
        records, stays=records.stays.assign(discharged_at=np.datetime64("9999-12-31"))
    )
    with pytest.raises(eb.InputError, match="placeholder"):
        eb.make_samples(far, window_hours=1)
