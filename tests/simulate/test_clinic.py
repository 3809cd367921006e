import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

import ehrbook as eb


def test_it_has_the_paper_s_shape():
    clinic = eb.simulate_memory_clinic()
    assert len(clinic.stays) == 564 and clinic.events.empty
    assert len(clinic.static_columns) == 12
    assert clinic.labels.diagnosis.value_counts().index.tolist() == [1, 0, 2]
    assert clinic.stays.mmse.between(20, 30).all()
    assert clinic.stays.equals(eb.simulate_memory_clinic().stays)
    assert not clinic.stays.equals(eb.simulate_memory_clinic(seed=1).stays)
    with pytest.raises(eb.InputError, match="scale"):
        eb.simulate_memory_clinic(scale=0)


def test_the_true_risk_is_calibrated_and_above_logistic_regression(assert_calibrated):
    clinic, truth = eb.simulate_memory_clinic(4, 20), eb.memory_clinic_truth(4, 20)
    samples = eb.make_samples(clinic, "diagnosis", history=0)
    risk = truth.risk(samples)
    np.testing.assert_allclose(risk.sum(axis=1), 1)
    for k in range(3):
        assert_calibrated(samples.index.stay_id, samples.labels == k, risk[:, k])

    def auroc(records):
        parts = eb.make_samples(records, "diagnosis", 0).split(
            eb.split_patients(clinic)
        )
        scores = eb.LogisticModel().fit(*parts[:2]).predict(parts[2])
        return roc_auc_score(
            scores.label, scores.filter(like="score"), multi_class="ovr"
        )

    blind = eb.Records(
        clinic.stays.drop(columns=["cdr_sb", "mmse"]),
        clinic.events,
        labels=clinic.labels,
    )
    ceiling = roc_auc_score(samples.labels, risk, multi_class="ovr")
    assert 0.75 < auroc(blind) < 0.93 < auroc(clinic) < ceiling
