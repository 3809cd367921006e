"""Metrics, each computed for B reweightings of the patients at once.

A bootstrap draw only changes how often each patient counts. So the samples are
sorted once, and every draw is one column of a [patients, B] matrix of weights.
"""

from collections.abc import Callable
from functools import cached_property

import numpy as np
import pandas as pd
from scipy import sparse, special


class Scored:
    """One class of a predictions table against the rest, ready to be reweighted."""

    def __init__(
        self,
        label: np.ndarray,
        score: np.ndarray,
        alert: np.ndarray,
        patient: np.ndarray,
        n_patients: int,
    ) -> None:
        self.label, self.score, self.alert = label, score, alert
        self.patient, self.n_patients = patient, n_patients

    def total(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[B] the weighted sum of one value for each sample."""
        return np.bincount(self.patient, values, self.n_patients) @ weights

    def mean(self, values: np.ndarray, weights: np.ndarray) -> np.ndarray:
        """[B] the weighted mean of one value for each sample."""
        return self.total(values, weights) / self.total(np.ones(len(values)), weights)

    @cached_property
    def steps(self) -> tuple[sparse.csr_array, sparse.csr_array, sparse.csr_array]:
        """[K, patients] counts at each of the K scores that a positive has, best first.

        They are the positives at that score, the negatives tied with it, and the
        negatives between it and the score above.
        """
        levels = np.unique(-self.score[self.label])
        step = np.searchsorted(levels, -self.score)
        tied = np.isin(-self.score, levels)

        def tally(chosen: np.ndarray) -> sparse.csr_array:
            where = (step[chosen], self.patient[chosen])
            shape = (len(levels), self.n_patients)
            return sparse.csr_array((np.ones(chosen.sum()), where), shape)

        above = ~self.label & ~tied & (step < len(levels))
        return tally(self.label), tally(~self.label & tied), tally(above)


def auroc(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """The chance that a positive outscores a negative; a tie counts half."""
    positives, tied, between = scored.steps
    outscoring = np.cumsum((between + tied) @ weights, axis=0)
    if tied.nnz:
        outscoring -= (tied @ weights) / 2
    errors = np.einsum("kb,kb->b", positives @ weights, outscoring)
    pairs = scored.total(scored.label, weights) * scored.total(~scored.label, weights)
    return 1 - errors / pairs


def auprc(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """Average precision: the share of true alerts, averaged over the positives."""
    positives, tied, between = scored.steps
    found = positives @ weights
    alerts = np.cumsum((positives + tied + between) @ weights, axis=0)
    precision = np.cumsum(found, axis=0) / np.maximum(alerts, 1)
    return np.einsum("kb,kb->b", found, precision) / found.sum(0)


def brier(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """The mean squared gap between the probability and what happened."""
    return scored.mean((scored.score - scored.label) ** 2, weights)


def _f1(scored: Scored, weights: np.ndarray, side: bool) -> np.ndarray:
    label, alert = scored.label == side, scored.alert == side
    either = scored.total(label, weights) + scored.total(alert, weights)
    return 2 * scored.total(label & alert, weights) / either


def f1(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """The harmonic mean of the alerts' precision and recall."""
    return _f1(scored, weights, True)


def macro_f1(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """The mean of the F1 of the alerts and the F1 of their absence."""
    return (_f1(scored, weights, True) + _f1(scored, weights, False)) / 2


def calibration_slope(scored: Scored, weights: np.ndarray) -> np.ndarray:
    """The slope of a logistic regression of the label on the predicted log-odds.

    1 is ideal; below 1 the probabilities are too extreme. It is NaN where there is
    no finite slope, as when the scores separate the classes perfectly.
    """
    z = special.logit(scored.score.clip(1e-9, 1 - 1e-9))
    spread = z.std()
    if spread < 1e-12:
        return np.full(weights.shape[1], np.nan)
    z = (z - z.mean()) / spread
    x = np.stack([np.ones_like(z), z])  # [2, N]
    moments = np.stack([np.ones_like(z), z, z * z])

    def newton(w: np.ndarray, fit: np.ndarray) -> np.ndarray:  # [N, B], [2, B]
        for _ in range(25):
            p = special.expit(x.T @ fit)
            g0, g1 = x @ (w * (scored.label[:, None] - p))
            a, b, c = moments @ (w * p * (1 - p))
            step = np.stack([c * g0 - b * g1, a * g1 - b * g0]) / (a * c - b * b)
            fit = fit + step.clip(-2, 2)
            unsettled = np.abs(step).max(0) > 1e-3
            if not unsettled.any():
                break
        return np.where(unsettled, np.nan, fit)

    # Starting each draw from the fit to everyone saves most of the steps.
    start = np.nan_to_num(newton(np.ones((len(z), 1)), np.zeros((2, 1))))
    return (
        newton(weights[scored.patient], start.repeat(weights.shape[1], 1))[1] / spread
    )


Metric = Callable[[Scored, np.ndarray], np.ndarray]
BINARY: dict[str, Metric] = {
    "auroc": auroc,
    "auprc": auprc,
    "brier": brier,
    "f1": f1,
    "macro_f1": macro_f1,
    "calibration_slope": calibration_slope,
}
#: With more classes, a metric is the mean over each class against the rest.
MULTI_CLASS: dict[str, Metric] = {
    "auroc": auroc,
    "auprc": auprc,
    "brier": brier,
    "macro_f1": f1,
}


def score_columns(predictions: pd.DataFrame) -> list[str]:
    """``["score"]`` for two classes, else ``["score_0", "score_1", ...]``."""
    if "score" in predictions:
        return ["score"]
    return [
        f"score_{k}"
        for k in range(predictions.columns.astype(str).str.match(r"score_\d+$").sum())
    ]


class Table:
    """A predictions table, as the metrics see it."""

    def __init__(self, predictions: pd.DataFrame, patients: pd.Index) -> None:
        label = predictions.label.to_numpy("int64")
        score = predictions[score_columns(predictions)].to_numpy("float64")
        who = (patients.get_indexer(predictions.patient_id), len(patients))
        if score.shape[1] == 1:
            alert = np.asarray(predictions.get("alert", score[:, 0] >= 0.5), bool)
            self.classes = [Scored(label == 1, score[:, 0], alert, *who)]
            self.metrics, guess = BINARY, score[:, 0] >= 0.5
        else:
            self.metrics, guess = MULTI_CLASS, score.argmax(1)
            self.classes = [
                Scored(label == k, score[:, k], guess == k, *who)
                for k in range(score.shape[1])
            ]
        self.correct = guess == label

    @property
    def names(self) -> list[str]:
        """The metrics that apply."""
        return [*self.metrics, "accuracy"]

    def measure(self, metric: str, weights: np.ndarray) -> np.ndarray:
        """[B] the metric under each column of `weights`."""
        with np.errstate(divide="ignore", invalid="ignore"):
            if metric == "accuracy":
                return self.classes[0].mean(self.correct, weights)
            return np.mean([self.metrics[metric](c, weights) for c in self.classes], 0)
