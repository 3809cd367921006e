"""Turning raw scores into probabilities and alerts, on validation patients."""

import numpy as np
from scipy import optimize, special

PRIOR = 2.0  # pull towards changing nothing, worth a handful of patients


def fit_calibration(
    logits: np.ndarray, labels: np.ndarray, samples_per_patient: float
) -> tuple[float, list[float]]:
    """A positive scale and a shift for each class that best explain the labels.

    This is Platt scaling on `logits` [N, classes]. The scale stays positive, so
    the ranking of patients never changes, however few the validation patients are.
    """
    truth = np.eye(logits.shape[1])[labels]
    logits = logits - logits.mean(1, keepdims=True)

    def cost(x: np.ndarray) -> tuple[float, np.ndarray]:
        scale, shift = np.exp(x[0]), x[1:]
        log_p = special.log_softmax(scale * logits + shift, axis=1)
        error = (np.exp(log_p) - truth) / samples_per_patient
        loss = -(truth * log_p).sum() / samples_per_patient + PRIOR * x @ x / 2
        return loss, np.r_[scale * (error * logits).sum(), error.sum(0)] + PRIOR * x

    start = np.zeros(1 + logits.shape[1])
    best = optimize.minimize(cost, start, jac=True, bounds=[(-10, 10)] * len(start)).x
    return float(np.exp(best[0])), best[1:].tolist()


def best_threshold(scores: np.ndarray, labels: np.ndarray) -> float:
    """The score from which raising an alert gives the highest F1."""
    if not labels.any():
        return 0.5
    values, rank = np.unique(scores, return_inverse=True)
    alerts = np.cumsum(np.bincount(rank)[::-1])
    hits = np.cumsum(np.bincount(rank, labels)[::-1])
    return float(values[::-1][np.argmax(2 * hits / (alerts + labels.sum()))])
