from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import ehrbook as eb
from ehrbook.samples import Modalities, ValueScaler, Vocabulary, summarise_series

CRP = ("measurement", "crp", "")


def test_summaries_equal_pandas_on_each_samples_inputs(toy):
    later = toy.events.assign(value=toy.events.value * 2)
    later["occurred_at"] = later["known_at"] = later.known_at + pd.Timedelta(hours=1)
    records = replace(toy, events=pd.concat([later, toy.events]))
    samples = eb.make_samples(records).take([40, 3, 4, 200])
    found = summarise_series(samples, [CRP, ("measurement", "absent", "")])
    for i, predict_at in enumerate(samples.index.predict_at):
        seen = samples.inputs(i).query("code == 'crp'")
        v = seen.value
        late = v[seen.known_at >= predict_at - pd.Timedelta(days=1)].mean()
        expected = [
            v.mean(),
            v.min(),
            v.max(),
            v.std(),
            len(v),
            v.iloc[0],
            v.iloc[-1],
            late,
            v.sum(),
        ]
        np.testing.assert_allclose(found[i, 0], expected, rtol=1e-5)
    assert (found[:, 1, 4] == 0).all()
    assert np.isnan(found[:, 1, 0]).all()


def test_values_in_two_units_are_two_series(toy):
    old = toy.events.stay_id % 2 == 0
    events = toy.events.assign(
        unit=np.where(old, "mg/dL", "mg/L"),
        value=toy.events.value * np.where(old, 1, 10),
    )
    scaler = ValueScaler.fit(eb.make_samples(replace(toy, events=events)), most=8)
    centre = {s[2]: c for s, c in zip(scaler.series, scaler.centre, strict=True)}
    assert centre["mg/L"] == pytest.approx(10 * centre["mg/dL"], rel=0.2)


def test_contexts_are_the_sets_of_codes_seen(toy):
    twice = replace(toy, events=pd.concat([toy.events] * 2))
    samples = eb.make_samples(twice, history=1)
    vocabulary = Vocabulary.fit([samples.windows], without=["drug"])
    contexts = vocabulary.contexts(samples.windows)
    assert contexts.max() == 1
    for i in (0, 17, 300):
        row = contexts[[samples.seen[i, 0]]]
        seen = samples.inputs(i).query("family in ['procedure', 'measurement']")
        assert {vocabulary.codes[j][1] for j in row.indices} == set(seen.code)


def test_other_patients_touch_nothing_that_is_fitted(toy, toy_split, toy_parts):
    alone = eb.make_samples(toy.select(toy_split.train))
    assert Modalities.fit(alone).to_dict() == Modalities.fit(toy_parts[0]).to_dict()


def test_statics(toy):
    stays = toy.stays.assign(age=[1, 2, 84, 85, np.nan] * 48)
    samples = eb.make_samples(
        replace(toy, stays=stays), "mortality", 1, first_only=True
    )
    scaler = Modalities.fit(samples).statics
    bins = scaler.transform(samples)[:5, -11:]
    assert bins.argmax(1)[:4].tolist() == [0, 1, 9, 10]
    assert bins[4].sum() == 0
    noted = toy.stays.stay_id.isin(toy.events.query("code == 'diabetes'").stay_id)
    assert scaler.flags(samples)[:, 0].tolist() == noted.tolist()
    with pytest.raises(eb.InputError, match="no column 'age'"):
        scaler.transform(eb.make_samples(replace(toy, stays=stays.drop(columns="age"))))


def test_a_misspelt_modality_is_refused(toy_parts):
    with pytest.raises(eb.InputError, match="Did you mean 'drug'"):
        Modalities.fit(toy_parts[0], without=["drugs"])
