import shutil
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ehrbook as eb
from ehrbook.simulate import Truth
from ehrbook.simulate.course import Paths
from ehrbook.simulate.engine import DAY, DEAD


@pytest.mark.parametrize("cohort", ["covid", "srd"])
@pytest.mark.parametrize(
    ("outcome", "days"),
    [("stay", 0.3), ("stay", 7), ("ventilation", 3), ("icu", 7), ("mortality", 3)],
)
def test_the_true_risk_is_calibrated(full, assert_calibrated, cohort, outcome, days):
    truth, cohorts = full
    samples = eb.make_samples(cohorts[cohort], outcome, 2, days)
    risk = truth.risk(samples)
    assert_calibrated(samples.index.stay_id, samples.labels, risk)
    assert roc_auc_score(samples.labels, risk) > 0.75


@pytest.mark.parametrize("outcome", ["stay", "ventilation", "mortality"])
def test_it_allows_for_the_cohort_lasting_a_day(full, assert_calibrated, outcome):
    truth, cohorts = full
    samples = eb.make_samples(cohorts["srd"], outcome, 1, 1, 3, first_only=True)
    assert_calibrated(samples.index.stay_id, samples.labels, truth.risk(samples))


def test_the_calibration_check_can_fail(full, assert_calibrated):
    truth, cohorts = full
    samples = eb.make_samples(cohorts["srd"], "stay", 2, 3)
    with pytest.raises(AssertionError):
        assert_calibrated(
            samples.index.stay_id, samples.labels, 0.97 * truth.risk(samples)
        )


@pytest.mark.parametrize("outcome", ["stay", "ventilation", "mortality"])
def test_another_future_gives_the_same_risk(full, outcome):
    truth, cohorts = full
    samples = eb.make_samples(cohorts["covid"], outcome, 2, 3, first_only=True)
    paths = truth._paths
    everyone_dies = np.where(paths.minute >= 2 * DAY, DEAD, paths.state)
    rewritten = Truth(
        truth.stays.assign(died=True), Paths(paths.stay, paths.minute, everyone_dies)
    )
    np.testing.assert_array_equal(rewritten.risk(samples), truth.risk(samples))


def test_ventilation_is_recorded_when_the_hidden_state_has_it(full):
    truth, cohorts = full
    records = cohorts["srd"]
    events = records.events
    marks = events[events.code.isin(records.outcomes["ventilation"]) & ~events.billed]
    states = truth.states[truth.states.stay_id.isin(records.stays.stay_id)]
    hidden = states[states.ventilated == 1].groupby("stay_id").since.min()
    assert marks.groupby("stay_id").occurred_at.min().to_dict() == hidden.to_dict()


def test_samples_of_another_simulation_are_refused(full, small):
    samples = eb.make_samples(full[1]["covid"])
    with pytest.raises(eb.InputError, match="same seed and scale"):
        eb.load_truth(small).risk(samples)
    with pytest.raises(eb.InputError, match="Did you mean 'ventilation'"):
        full[0].risk(SimpleNamespace(index=samples.index, outcome="ventilated"))


def test_no_samples_have_no_risks(full):
    assert full[0].risk(eb.make_samples(full[1]["covid"]).take([])).shape == (0,)


def test_a_missing_or_damaged_truth_is_named(small, omop_tiny, tmp_path):
    with pytest.raises(eb.InputError, match="holds no simulation"):
        eb.load_truth(omop_tiny)
    copy = shutil.copytree(small, tmp_path / "copy")
    (copy / "_truth" / "hidden_states.parquet").write_bytes(b"PAR1")
    with pytest.raises(eb.InputError, match=r"hidden_states\.parquet is missing or"):
        eb.load_truth(copy)


def test_the_reader_takes_nothing_from_the_truth(small, tmp_path):
    blind = shutil.copytree(small, tmp_path / "x", ignore=lambda *_: ["_truth"])
    a, b = eb.read_omop(small, "covid"), eb.read_omop(blind, "covid")
    pd.testing.assert_frame_equal(a.stays, b.stays)
    pd.testing.assert_frame_equal(a.events, b.events)
