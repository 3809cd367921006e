"""Measured values: grids by window for networks, summaries for trees.

A series is a (family, code, unit), so one test's values in two units never mix.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from .table import Samples
from .vocabulary import by_coverage, look_up
from .windows import Windows, count_up

SERIES = ["family", "code", "unit"]
SUMMARIES = ("mean", "min", "max", "std", "count", "first", "last", "late", "sum")
CLIP = 5  # standard deviations: a mistyped value must not swamp a network


def _measured(windows: Windows, series: Sequence) -> pd.DataFrame:
    """The values of the given series, whose position is in the column ``series``."""
    events = windows.events
    number = look_up(events, SERIES, series)
    measured = (number >= 0) & np.isfinite(events.value.to_numpy())
    columns = ["window", "value", "occurred_at"]
    return events.loc[measured, columns].assign(series=number[measured])


def window_means(windows: Windows, series: Sequence) -> np.ndarray:
    """[W, M] the mean of each series in each window; NaN where it was not measured."""
    values = _measured(windows, series)
    cell = values.window.to_numpy() * len(series) + values.series.to_numpy()
    size = len(windows) * len(series)
    with np.errstate(invalid="ignore"):
        means = np.bincount(cell, values.value, size) / np.bincount(cell, None, size)
    return means.reshape(len(windows), len(series)).astype("float32")


@dataclass(frozen=True, repr=False)
class ValueScaler:
    """The M series that most training patients have, with their centres and spreads."""

    series: Sequence[Sequence[str]]
    centre: Sequence[float]
    spread: Sequence[float]

    @classmethod
    def fit(cls, train: Samples, most: int, min_patients: int = 5) -> "ValueScaler":
        """Choose up to `most` series, from what the training samples see."""
        windows = train.windows
        events = windows.events[np.isfinite(windows.events.value)]
        patient = pd.factorize(train.records.stays.patient_id)[0]
        owner = patient[windows.stay[events.window.to_numpy()]]
        series = by_coverage(events, SERIES, owner, min_patients)[:most]
        centre, spread = [], []
        for column in window_means(windows, series).T:
            values = column[~np.isnan(column)].astype("float64")
            values = values.clip(*np.quantile(values, [0.005, 0.995]))
            centre.append(float(values.mean()))
            spread.append(float(values.std()) or 1.0)
        return cls(series, centre, spread)

    def transform(self, windows: Windows) -> np.ndarray:
        """[W, M] standardised window means; NaN where a series was not measured."""
        means = window_means(windows, self.series)
        centre, spread = np.array([self.centre, self.spread], "float32")
        scaled = (means - centre) / spread
        return scaled.clip(-CLIP, CLIP)

    def with_flags(self, windows: Windows) -> np.ndarray:
        """[W, 2M] the values, 0 where missing, then a flag for each measured one."""
        values = self.transform(windows)
        return np.hstack([np.nan_to_num(values), ~np.isnan(values)], dtype="float32")


def summarise_series(samples: Samples, series: Sequence) -> np.ndarray:
    """[N, M, 9] the `SUMMARIES` of the raw values that each sample sees.

    "late" is the mean over the later half of the history. Where a series was never
    measured its count is 0 and the rest is NaN.
    """
    out = np.full((len(samples), len(series), len(SUMMARIES)), np.nan, "float32")
    out[..., SUMMARIES.index("count")] = 0
    values = _measured(samples.windows, series)
    if values.empty:
        return out
    order = np.lexsort((values.value, values.occurred_at, values.window))
    window, number, value = (
        values[column].to_numpy()[order] for column in ("window", "series", "value")
    )
    # A sample's windows are neighbours, so its values are one run of rows.
    start = np.searchsorted(window, samples.seen[:, 0])
    late = np.searchsorted(window, samples.seen[:, samples.task.history // 2])
    counts = np.searchsorted(window, samples.seen[:, -1], side="right") - start
    n_chunks = 1 + counts.sum() // 2_000_000  # bounds memory when histories overlap
    for chunk in np.array_split(np.arange(len(samples)), n_chunks):
        owner, step = count_up(counts[chunk])
        sample = chunk[owner]
        row = start[sample] + step
        seen = pd.DataFrame({"value": value[row]})
        seen["late"] = seen.value.where(row >= late[sample])
        groups = seen.groupby(sample * len(series) + number[row])
        table = groups.value.agg([name for name in SUMMARIES if name != "late"])
        table["late"] = groups.late.mean()
        out.reshape(-1, len(SUMMARIES))[table.index] = table[list(SUMMARIES)]
    return out
