"""What holds for a whole stay: demographics, and risk factors once they are noted."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..checks import InputError
from .table import Samples
from .values import CLIP

#: Where TransMED's 11 age bins meet, in years.
AGE_EDGES = (2, 5, 15, 25, 35, 45, 55, 65, 75, 85)
MAX_LEVELS = 100  # the commonest are kept, so that an id column cannot fill memory


@dataclass(frozen=True, repr=False)
class StaticScaler:
    """Turns static features into numbers, as learned from training samples.

    Attributes:
        continuous: The mean and standard deviation of each numeric column.
        discrete: The levels of each other column.
        risk_factors: The note-derived flags.
    """

    continuous: Mapping[str, Sequence[float]]
    discrete: Mapping[str, Sequence[str]]
    risk_factors: Sequence[str]

    @classmethod
    def fit(
        cls, train: Samples, columns: bool = True, risk_factors: bool = True
    ) -> "StaticScaler":
        """Learn the static `columns`, the `risk_factors`, or both."""
        continuous, discrete = {}, {}
        per_stay = train.statics[~train.index.stay_id.duplicated().to_numpy()]
        for name, values in per_stay.items() if columns else ():
            values = values.dropna()
            if values.empty:
                continue
            if pd.api.types.is_numeric_dtype(values):
                values = values.astype(float)
                continuous[name] = [values.mean(), values.std(ddof=0) or 1.0]
            else:
                counts = values.astype(str).value_counts().sort_index()
                discrete[name] = sorted(counts.nlargest(MAX_LEVELS).index)
        flags = sorted(set(train.risk_factor_events.code)) if risk_factors else []
        return cls(continuous, discrete, flags)

    def scaled(self, samples: Samples) -> np.ndarray:
        """[N, continuous] standardised values; NaN where missing."""
        out = np.empty((len(samples), len(self.continuous)), "float32")
        for j, (name, (mean, sd)) in enumerate(self.continuous.items()):
            out[:, j] = ((_numbers(samples, name) - mean) / sd).clip(-CLIP, CLIP)
        return out

    def levels(self, samples: Samples) -> np.ndarray:
        """[N, discrete] level numbers; -1 where missing or not seen in training."""
        out = np.empty((len(samples), len(self.discrete)), "int64")
        for j, (name, levels) in enumerate(self.discrete.items()):
            out[:, j] = pd.Index(levels).get_indexer(_column(samples, name).astype(str))
        return out

    def flags(self, samples: Samples) -> np.ndarray:
        """[N, risk factors] true where a note had named the factor by then."""
        out = np.zeros((len(samples), len(self.risk_factors)), bool)
        noted = samples.risk_factor_events
        for j, factor in enumerate(self.risk_factors):
            out[noted["sample"][noted.code == factor], j] = True
        return out

    def transform(self, samples: Samples) -> np.ndarray:
        """[N, S] all of the above as one vector, with age also in bins."""
        scaled, levels = self.scaled(samples), self.levels(samples)
        parts = [np.nan_to_num(scaled), np.isnan(scaled), self.flags(samples)]
        for j, options in enumerate(self.discrete.values()):
            parts.append(levels[:, [j]] == np.arange(len(options)))
        if "age" in self.continuous:
            age = _numbers(samples, "age")
            age_bin = np.where(np.isnan(age), -1, np.digitize(age, AGE_EDGES))
            parts.append(age_bin[:, None] == np.arange(len(AGE_EDGES) + 1))
        return np.hstack(parts, dtype="float32")


def _column(samples: Samples, name: str) -> pd.Series:
    if name not in samples.statics:
        raise InputError(
            f"stays has no column {name!r}, which the model was fitted on."
        )
    return samples.statics[name]


def _numbers(samples: Samples, name: str) -> np.ndarray:
    values = _column(samples, name)
    if not pd.api.types.is_numeric_dtype(values) and values.notna().any():
        raise InputError(
            f"stays.{name} holds text, but the model was fitted on numbers."
        )
    return values.astype("Float64").to_numpy(float, na_value=np.nan)
