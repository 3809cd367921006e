"""Metrics with 95% intervals, from resampling patients.

A patient's samples resemble each other, so resampling samples would give intervals
that are too narrow.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np
import pandas as pd

from ..checks import InputError, check_choice, check_seed, check_whole
from .metrics import Table, score_columns

#: Below this many patients in a class, a metric is noise and is not reported.
MIN_PATIENTS = 5
CELLS = 250_000  # samples x draws at a time, so that the work stays in the CPU's cache

#: One predictions table, or one for each of several runs, whose metrics are averaged.
Runs: TypeAlias = pd.DataFrame | Sequence[pd.DataFrame]


def too_few_events(table: pd.DataFrame, at_least: int = MIN_PATIENTS) -> bool:
    """Whether a class has too few patients, in predictions or ``samples.index``."""
    patients = table.groupby("label").patient_id.nunique()
    n_classes = max(len(score_columns(table)), 2)
    return len(patients) < n_classes or bool(patients.min() < at_least)


def evaluate(
    predictions: Runs,
    metrics: Sequence[str] | None = None,
    n_bootstrap: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """Score predictions.

    Args:
        predictions: What a model's ``predict`` returned, or a list of such tables.
        metrics: Any of ``auroc``, ``auprc``, ``brier``, ``f1``, ``macro_f1``,
            ``calibration_slope`` and ``accuracy``; by default all. The F1 scores use
            the ``alert`` column, and accuracy the likeliest class.
        n_bootstrap: How many times to resample the patients.
        seed: For the resampling.

    Returns:
        ``value``, ``low`` and ``high``, indexed by ``metric``. They are NaN if there
        are `too_few_events`.
    """
    runs = _checked(predictions)
    return _estimate(
        runs, np.full(len(runs), 1 / len(runs)), metrics, n_bootstrap, seed
    )


def compare(
    first: Runs,
    second: Runs,
    metrics: Sequence[str] | None = ("auroc",),
    n_bootstrap: int = 1000,
    seed: int = 0,
) -> pd.DataFrame:
    """`first` minus `second`, with both scored on the same resampled patients.

    The arguments and the result are those of `evaluate`.
    """
    ours, theirs = _checked(first), _checked(second)
    if len(ours) != len(theirs) or not all(map(_same_samples, ours, theirs)):
        raise InputError("A paired comparison needs predictions for the same samples.")
    signs = np.repeat([1, -1], len(ours)) / len(ours)
    return _estimate(ours + theirs, signs, metrics, n_bootstrap, seed)


def subgroups(
    predictions: pd.DataFrame,
    groups: pd.Series | np.ndarray,
    metrics: Sequence[str] | None = ("auroc",),
    seed: int = 0,
) -> pd.DataFrame:
    """`evaluate` within each group, given one group for each row of `predictions`."""
    if len(groups) != len(predictions):
        raise InputError("groups needs one value for each row of predictions.")
    by = pd.Series(groups).set_axis(predictions.index)
    tables = {
        group: evaluate(part, metrics, seed=seed).assign(
            patients=part.patient_id.nunique()
        )
        for group, part in predictions.groupby(by, dropna=False)
    }
    return pd.concat(tables, names=["group"]).reset_index()


def _checked(predictions: Runs) -> list[pd.DataFrame]:
    runs = [predictions] if isinstance(predictions, pd.DataFrame) else list(predictions)
    if not runs:
        raise InputError("predictions is an empty list.")
    for run in runs:
        scores = score_columns(run) or ["score"]
        for column in ("patient_id", "label", *scores):
            if column not in run:
                raise InputError(f"predictions has no column {column}.")
            if run[column].isna().any():
                raise InputError(f"predictions.{column} has missing values.")
        if not run.label.isin(range(max(len(scores), 2))).all():
            raise InputError(
                "predictions.label holds a class that has no score column."
            )
        if not ((run[scores] >= 0) & (run[scores] <= 1)).all(axis=None):
            raise InputError("predictions.score must hold probabilities, from 0 to 1.")
    return runs


def _same_samples(first: pd.DataFrame, second: pd.DataFrame) -> bool:
    keys = first.columns.intersection(["patient_id", "stay_id", "predict_at", "label"])
    keys = list(keys.intersection(second.columns))
    a, b = (run[keys].sort_values(keys, ignore_index=True) for run in (first, second))
    return a.equals(b)


def _estimate(
    runs: list[pd.DataFrame],
    signs: np.ndarray,
    metrics: Sequence[str] | None,
    n_bootstrap: int,
    seed: int,
) -> pd.DataFrame:
    """The sum of the runs' metrics times `signs`, with its percentile interval."""
    n_bootstrap = check_whole("n_bootstrap", n_bootstrap, 20, 100_000)
    rng = np.random.default_rng(check_seed(seed))
    patients = (
        pd.Index(pd.concat([run.patient_id for run in runs])).unique().sort_values()
    )
    tables = [Table(run, patients) for run in runs]
    asked = [metrics] if isinstance(metrics, str) else metrics or tables[0].names
    names = [check_choice("metrics", name, tables[0].names) for name in asked]
    result = pd.DataFrame(
        np.nan, pd.Index(names, name="metric"), ["value", "low", "high"]
    )
    if any(map(too_few_events, runs)):
        return result

    def measure(weights: np.ndarray) -> np.ndarray:  # [patients, B] -> [metrics, B]
        return np.array(
            [signs @ [t.measure(n, weights) for t in tables] for n in names]
        )

    result["value"] = measure(np.ones((len(patients), 1)))[:, 0]
    at_once = max(CELLS // max(map(len, runs)), 8)
    draws = [
        measure(resample(rng, len(patients), min(at_once, n_bootstrap - done)))
        for done in range(0, n_bootstrap, at_once)
    ]
    # A draw that happens to lack a class has no metric, and is passed over.
    bounds = pd.DataFrame(np.hstack(draws).T).quantile([0.025, 0.975])
    result[["low", "high"]] = bounds.to_numpy().T
    return result


def resample(rng: np.random.Generator, n_patients: int, n_draws: int) -> np.ndarray:
    """[patients, B] how often each patient comes up in each draw with replacement."""
    drawn = rng.integers(n_patients, size=(n_draws, n_patients))
    cells = drawn * n_draws + np.arange(n_draws)[:, None]
    counts = np.bincount(cells.ravel(), minlength=n_patients * n_draws)
    return counts.reshape(n_patients, n_draws).astype("float64")
