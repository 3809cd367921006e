import pandas as pd
import pytest
from sklearn.metrics import roc_auc_score

import ehrbook as eb
from ehrbook.simulate.realism import compare_with_physionet

SEED, SCALE = 7, 0.15
HOUR = pd.Timedelta(hours=1)


@pytest.fixture(scope="module")
def icu():
    return eb.simulate_icu(SEED, SCALE)


@pytest.fixture(scope="module")
def samples(icu):
    return eb.make_samples(icu, "long_stay", 24, window_hours=1, first_only=True)


def test_it_has_the_paper_s_shape(icu):
    stays, events = icu.stays, icu.events
    assert len(stays) == 19_700 * SCALE
    assert icu.static_columns == ["age", "sex", "admission_type", "care_unit"]
    assert stays[icu.static_columns[1:]].nunique().tolist() == [2, 3, 5]
    assert stays.age.min() >= 15
    codes = events.groupby("family").code.nunique().to_dict()
    assert codes == {"measurement": 56, "treatment": 16}
    assert (events.value.isna() == (events.family == "treatment")).all()

    hours = (stays.discharged_at - stays.admitted_at) / HOUR
    assert hours.min() > 24
    assert icu.labels.long_stay[stays.stay_id].tolist() == (hours > 72).tolist()
    since = (events.known_at - stays.admitted_at.to_numpy()[icu.event_stay]) / HOUR
    assert since.min() >= 0 and (since < hours.to_numpy()[icu.event_stay]).all()
    assert since.max() > 72
    assert (
        not events.assign(hour=since // 1).duplicated(["stay_id", "code", "hour"]).any()
    )


def test_the_true_risk_is_calibrated_and_above_logistic_regression(
    icu, samples, assert_calibrated
):
    risk = eb.icu_truth(SEED, SCALE).risk(samples)
    assert_calibrated(samples.index.stay_id, samples.labels, risk)
    train, validation, test = samples.split(eb.split_patients(icu, 0, 0.1, 0.3))
    scores = eb.LogisticModel(penalties=[300]).fit(train, validation).predict(test)
    simple = roc_auc_score(scores.label, scores.score)
    assert 0.67 < simple < 0.8 < roc_auc_score(samples.labels, risk)
    with pytest.raises(eb.InputError, match="same seed and scale"):
        eb.icu_truth(SEED + 1, SCALE).risk(samples)


def test_the_seed_fixes_the_records():
    a, b, other = (eb.simulate_icu(seed, 0.001) for seed in (1, 1, 2))
    assert a.events.equals(b.events) and a.stays.equals(b.stays)
    assert not a.stays.equals(other.stays)
    with pytest.raises(eb.InputError, match="scale"):
        eb.simulate_icu(scale=11)


def test_it_resembles_the_physionet_set_that_it_was_not_adjusted_to(icu, public_data):
    real = eb.read_physionet2012(public_data / "physionet-2012", "b")
    table = compare_with_physionet(icu, real)
    gap = (table.synthetic - table.real).abs()
    assert (gap["median"] < 0.5 * table.real["interquartile range"]).all()
    assert gap["share of hours measured"].drop("respiratory rate").max() < 0.08
    assert table.loc["correlation"].corr().iloc[0, 1] > 0.7
