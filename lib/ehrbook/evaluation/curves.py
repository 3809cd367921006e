"""Are the probabilities right, and would acting on them help?"""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from ..checks import check_number, check_whole
from .intervals import MIN_PATIENTS


def calibration_curve(predictions: pd.DataFrame, bins: int = 10) -> pd.DataFrame:
    """The ``predicted`` and ``observed`` rate in bins of equally many samples.

    Fewer bins are used if one would hold under `MIN_PATIENTS` patients, so
    that no point describes an individual.
    """
    ranked = predictions.sort_values("score", kind="stable")
    for n_bins in range(check_whole("bins", bins, 1, 1000), 0, -1):
        edges = ranked.score.quantile(np.arange(1, n_bins) / n_bins)
        curve = ranked.groupby(np.searchsorted(edges, ranked.score)).agg(
            predicted=("score", "mean"),
            observed=("label", "mean"),
            patients=("patient_id", "nunique"),
        )
        if curve.patients.min() >= MIN_PATIENTS:
            break
    return curve.reset_index(drop=True)


def decision_curve(
    predictions: pd.DataFrame, thresholds: Sequence[float] | np.ndarray | None = None
) -> pd.DataFrame:
    """The net benefit of acting on the ``model``, or on ``everyone``, by threshold.

    Someone who acts at risk t holds a false alert to cost t / (1 - t) of what a true
    one gains (Vickers and Elkin, 2006). Acting on nobody has a net benefit of 0.
    """
    t = np.linspace(0.01, 0.95, 95) if thresholds is None else np.asarray(thresholds)
    for value in t:
        check_number("thresholds", value, 0, 0.999)
    score, label = predictions.score.to_numpy(), predictions.label.to_numpy() == 1

    def share_alerted(scores: np.ndarray) -> np.ndarray:
        return (len(scores) - np.searchsorted(np.sort(scores), t)) / len(score)

    cost = t / (1 - t)
    model = share_alerted(score[label]) - cost * share_alerted(score[~label])
    everyone = label.mean() - cost * (1 - label.mean())
    return pd.DataFrame({"threshold": t, "model": model, "everyone": everyone})
