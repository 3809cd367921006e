"""1,000 patient bootstraps of the AUROC and AUPRC, against a loop over scikit-learn."""

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score, roc_auc_score

import ehrbook as eb

from .harness import Contest


def bootstraps(n_patients: int = 340, n_samples: int = 2000) -> Contest:
    rng = np.random.default_rng(0)
    patient = rng.permutation(np.arange(n_samples) % n_patients)
    score = rng.random(n_samples)
    label = (rng.random(n_samples) < score).astype(int)
    table = pd.DataFrame({"patient_id": patient, "label": label, "score": score})
    rows_of = [np.flatnonzero(patient == p) for p in range(n_patients)]

    def ours() -> np.ndarray:
        return eb.evaluate(table, ["auroc", "auprc"])[["low", "high"]].to_numpy().T

    def loop() -> np.ndarray:
        draws = []
        for drawn in np.random.default_rng(0).integers(
            n_patients, size=(1000, n_patients)
        ):
            rows = np.concatenate([rows_of[p] for p in drawn])
            pair = label[rows], score[rows]
            draws.append([roc_auc_score(*pair), average_precision_score(*pair)])
        return np.quantile(draws, [0.025, 0.975], axis=0)

    gap = np.abs(ours() - loop()).max()
    return Contest(ours, loop, check=f"intervals differ by {gap:.0e}")
