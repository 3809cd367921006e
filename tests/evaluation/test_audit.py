from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.neighbors import NearestNeighbors

import ehrbook as eb
from ehrbook.samples import Vocabulary


@pytest.fixture(scope="module")
def records(toy):
    """Every stay has a bill stamped at admission, and some patients come back."""
    stays = toy.stays.assign(patient_id=toy.stays.patient_id % 200)
    bills = pd.DataFrame(
        {
            "stay_id": stays.stay_id,
            "family": "condition",
            "code": np.where(stays.died, "arrest", "cough"),
            "occurred_at": stays.admitted_at,
            "known_at": stays.discharged_at,
            "unit": "",
            "billed": True,
        }
    )
    return replace(toy, stays=stays, events=pd.concat([toy.events, bills]))


def audit(pipeline, records):
    return eb.audit_leaks(pipeline, records, eb.split_patients(records))


def found(pipeline, records):
    findings = audit(pipeline, records).findings
    return set(zip(findings.learns_from, findings.step, findings.feature, strict=True))


def with_events(records, clock="known_at"):
    """Each sample's index, and its stay's events with whether they came before it."""
    index = eb.make_samples(records).index
    events = index.reset_index().merge(records.events, on="stay_id")
    return index, events.assign(past=events[clock] < events.predict_at)


def last_crp(records):
    index, events = with_events(records)
    crp = events.query("past and code == 'crp'").groupby("index").value.last()
    return index.assign(crp=crp)


def test_an_honest_pipeline_passes_at_every_test_moment(records):
    def pipeline(records, split):
        train, validation, test = eb.make_samples(records).split(split)
        model = eb.LogisticModel(penalties=[10]).fit(train, validation)
        return {
            "inputs": last_crp(records),
            "vocabulary": model.modalities.vocabulary.codes,
            "predictions": model.predict(test),
        }

    before = records.events.copy()
    result = audit(pipeline, records)
    assert result.passed, result.findings
    test = eb.make_samples(records).select(eb.split_patients(records).test)
    assert result.n_moments == len(test)
    pd.testing.assert_frame_equal(before, records.events)


def test_billing_codes_at_admission(records):
    def pipeline(records, split):
        _, events = with_events(records, clock="occurred_at")
        arrest = (
            (events.past & (events.code == "arrest")).groupby(events["index"]).any()
        )
        return {"inputs": last_crp(records).assign(arrest=arrest)}

    assert found(pipeline, records) == {("the future", "inputs", "arrest")}


def test_bills_are_caught_even_if_known_at_was_set_to_the_stamp(records):
    early = replace(
        records, events=records.events.assign(known_at=records.events.occurred_at)
    )

    def pipeline(records, split):
        index, events = with_events(records)
        return index.assign(n=events.groupby("index").past.sum())

    assert found(pipeline, early) == {("the future", "predictions", "n")}


def test_whole_stay_interpolation(records):
    def pipeline(records, split):
        index, events = with_events(records)
        crp = events.query("code == 'crp'")
        ago = (crp.known_at - crp.predict_at).dt.total_seconds()
        now = {i: np.interp(0, ago[g.index], g.value) for i, g in crp.groupby("index")}
        return {"imputation": index.assign(crp_now=pd.Series(now))}

    assert found(pipeline, records) == {("the future", "imputation", "crp_now")}


def test_a_scaler_fitted_on_everyone(records):
    def pipeline(records, split):
        inputs = last_crp(records)
        means = inputs[["crp"]].mean()
        return {
            "scaler": means,
            "inputs": inputs.assign(centred=inputs.crp - means.crp),
        }

    assert found(pipeline, records) == {
        (f"{who} patients", *where)
        for who in ("test", "validation")
        for where in [("scaler", "crp"), ("inputs", "centred")]
    }


def test_a_vocabulary_that_includes_validation_patients(records):
    def pipeline(records, split):
        windows = eb.make_samples(records.without(split.test)).windows
        return {
            "vocabulary": Vocabulary.fit([windows]).codes,
            "inputs": last_crp(records),
        }

    assert {f[:2] for f in found(pipeline, records)} == {
        ("validation patients", "vocabulary")
    }


def test_whole_stay_graph_edges(records):
    def pipeline(records, split):
        index = eb.make_samples(records, first_only=True).index
        crp = records.events.query("code == 'crp'").groupby("stay_id").value.mean()
        x = crp.reindex(index.stay_id).fillna(0).to_numpy()[:, None]
        in_train = index.patient_id.isin(split.train).to_numpy()
        nearest = NearestNeighbors(n_neighbors=1).fit(x[in_train]).kneighbors(x)[1]
        return {"edges": index.assign(neighbour=nearest[:, 0])}

    assert found(pipeline, records) == {("the future", "edges", "neighbour")}


@pytest.mark.parametrize(
    "feature",
    [
        lambda stays: stays.died,
        lambda stays: (stays.discharged_at - stays.admitted_at).dt.days,
        lambda stays: stays.groupby("patient_id").stay_id.transform("size"),
    ],
)
def test_outcomes_and_later_stays_as_features(records, feature):
    def pipeline(records, split):
        table = records.stays[["stay_id"]].assign(leak=feature(records.stays))
        return eb.make_samples(records).index.merge(table)

    assert found(pipeline, records) == {("the future", "predictions", "leak")}


def test_choosing_samples_by_their_future(records):
    def pipeline(records, split):
        days = (records.stays.discharged_at - records.stays.admitted_at).dt.days
        return last_crp(records.keep_stays(days >= 6))

    assert {f[0] for f in found(pipeline, records)} == {"the future"}


def test_a_pipeline_that_ignores_its_arguments_cannot_pass(records):
    assert not audit(lambda *_: last_crp(records), records).passed


def test_text_ids_and_given_labels(records):
    stays = records.stays.astype({"stay_id": str, "patient_id": str})
    labels = pd.DataFrame({"grade": np.where(stays.died, "high", "low")}, stays.stay_id)
    named = replace(
        records,
        stays=stays,
        events=records.events.astype({"stay_id": str}),
        labels=labels,
    )

    def pipeline(records, split):
        index = eb.make_samples(records, "grade", history=0).index
        return index.assign(age=records.stays.age, copied=index.label)

    assert found(pipeline, named) == {("the future", "predictions", "copied")}


def test_what_cannot_be_audited_is_refused(records):
    rng = np.random.default_rng(0)
    with pytest.raises(eb.InputError, match="Seed the pipeline"):
        audit(lambda r, _: last_crp(r).assign(noise=rng.random()), records)
    with pytest.raises(eb.InputError, match="nothing to audit"):
        audit(lambda r, split: last_crp(r.select(split.train)), records)
