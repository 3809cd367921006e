import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn import metrics as sk

import ehrbook as eb
from ehrbook.evaluation.intervals import resample
from ehrbook.evaluation.metrics import Table


def predictions(seed=0, n=400, digits=6, strength=1.5):
    rng = np.random.default_rng(seed)
    patient = np.random.default_rng(0).integers(n // 4, size=n)
    label = np.random.default_rng(1).random(n) < 0.35
    score = expit(strength * label + rng.normal(size=n) - 1).round(digits)
    score = score.clip(0.01, 0.99)
    return pd.DataFrame(
        {
            "patient_id": patient,
            "label": label * 1,
            "score": score,
            "alert": score > 0.4,
        }
    )


def slope(table):
    x = sm.add_constant(logit(table.score.to_numpy()))
    return sm.Logit(table.label.to_numpy(), x).fit(disp=0).params[1]


REFERENCE = {
    "auroc": lambda t: sk.roc_auc_score(t.label, t.score),
    "auprc": lambda t: sk.average_precision_score(t.label, t.score),
    "brier": lambda t: sk.brier_score_loss(t.label, t.score),
    "f1": lambda t: sk.f1_score(t.label, t.alert),
    "macro_f1": lambda t: sk.f1_score(t.label, t.alert, average="macro"),
    "accuracy": lambda t: sk.accuracy_score(t.label, t.score >= 0.5),
    "calibration_slope": slope,
}


@given(st.integers(0, 999), st.sampled_from([1, 2, 6]))
def test_a_reweighting_equals_repeating_the_patients(seed, digits):
    table = predictions(seed, digits=digits)
    patients = pd.Index(table.patient_id.unique())
    weights = resample(np.random.default_rng(seed), len(patients), 1)
    times = weights[patients.get_indexer(table.patient_id), 0].astype(int)
    repeated = table.loc[table.index.repeat(times)]
    for name, reference in REFERENCE.items():
        ours = Table(table, patients).measure(name, weights)[0]
        assert ours == pytest.approx(reference(repeated), abs=1e-5), name


def test_values_equal_the_references():
    table = predictions(digits=2)
    result = eb.evaluate(table, n_bootstrap=50)
    assert set(result.index) == set(REFERENCE)
    for name, reference in REFERENCE.items():
        assert result.value[name] == pytest.approx(reference(table), abs=1e-5)
        assert result.low[name] < result.value[name] < result.high[name]


def test_three_classes_equal_scikit_learn():
    rng = np.random.default_rng(0)
    label = rng.integers(3, size=200)
    risk = softmax(rng.normal(size=(200, 3)) + np.eye(3)[label], axis=1)
    table = (
        pd.DataFrame(risk)
        .add_prefix("score_")
        .assign(label=label, patient_id=range(200))
    )
    value = eb.evaluate(table, n_bootstrap=20).value
    guess = risk.argmax(1)
    assert value.auroc == pytest.approx(
        sk.roc_auc_score(label, risk, multi_class="ovr")
    )
    assert value.accuracy == pytest.approx(sk.accuracy_score(label, guess))
    assert value.macro_f1 == pytest.approx(sk.f1_score(label, guess, average="macro"))


def test_copies_of_a_patients_samples_do_not_narrow_the_interval():
    table = predictions()
    pd.testing.assert_frame_equal(
        eb.evaluate(table, ["auroc"]),
        eb.evaluate(pd.concat([table] * 2), ["auroc"]),
        atol=0.01,
    )


def test_the_interval_of_a_share_has_the_textbook_width():
    table = predictions(n=2000).assign(patient_id=range(2000))
    row = eb.evaluate(table, ["accuracy"]).iloc[0]
    width = 2 * 1.96 * np.sqrt(row.value * (1 - row.value) / 2000)
    assert row.high - row.low == pytest.approx(width, rel=0.1)


def test_a_paired_difference():
    good, poor = predictions(1), predictions(2, strength=0.3)
    row = eb.compare(good, poor.sample(frac=1, random_state=0)).iloc[0]
    assert row.value == pytest.approx(
        REFERENCE["auroc"](good) - REFERENCE["auroc"](poor)
    )
    assert row.low > 0
    assert (eb.compare(good, good).abs() < 1e-12).all(axis=None)
    with pytest.raises(eb.InputError, match="same samples"):
        eb.compare(good, poor[1:])


def test_several_runs_are_averaged():
    runs = [predictions(1), predictions(2)[:300]]
    expected = np.mean([REFERENCE["auroc"](run) for run in runs])
    assert eb.evaluate(runs, ["auroc"]).value.auroc == pytest.approx(expected)


def test_many_samples_of_four_patients_are_too_few_events():
    table = predictions()
    table["label"] = (table.patient_id < 4) * 1
    assert eb.evaluate(table).isna().all(axis=None)
    assert eb.evaluate(table[:0]).isna().all(axis=None)
    table["label"] = (table.patient_id < 5) * 1
    assert not eb.too_few_events(table)


def test_subgroups():
    table = predictions()
    odd = (table.patient_id % 2).to_numpy()
    result = eb.subgroups(table, odd).set_index("group")
    assert result.value[1] == pytest.approx(REFERENCE["auroc"](table[odd == 1]))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"score": 2.0}, "probabilities"),
        ({"score": np.nan}, "missing"),
        ({"label": 2}, "class"),
    ],
)
def test_bad_predictions_are_refused(change, message):
    with pytest.raises(eb.InputError, match=message):
        eb.evaluate(predictions().assign(**change))


def test_curves():
    from sklearn.calibration import calibration_curve

    table = predictions()
    observed, predicted = calibration_curve(
        table.label, table.score, n_bins=5, strategy="quantile"
    )
    curve = eb.calibration_curve(table, bins=5)
    np.testing.assert_allclose(curve.observed, observed)
    np.testing.assert_allclose(curve.predicted, predicted)

    four = pd.DataFrame({"label": [1, 1, 0, 0], "score": [0.9, 0.1, 0.2, 0.1]})
    row = eb.decision_curve(four, [0.2]).iloc[0]
    assert row.model == pytest.approx(1 / 4 - 1 / 4 * 0.25)
    assert row.everyone == pytest.approx(1 / 2 - 1 / 2 * 0.25)
