"""Vital signs and lab values, as noisy readings of the hidden state.

``measurements.csv`` gives each one's normal value and its change for each level of
each organ, on a plain or a log scale. Three things blur the reading: slowly
drifting traits that it shares with related tests, the patient's ``own`` offset, and
``noise``.
"""

from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from .engine import DAY

_EFFECTS = [
    "advancing",
    "lungs",
    "circulation",
    "kidneys",
    "inflammation",
    "ventilated",
]


@cache
def measurements() -> dict[str, Any]:
    """The rows of ``measurements.csv``, by name."""
    table = pd.read_csv(Path(__file__).with_name("measurements.csv"))
    return {row.name: row for row in table.itertuples()}


class Body:
    """Takes measurements at a set of moments, such as ward rounds.

    Args:
        stay: For each moment, its stay, numbered from 0.
        minute: For each moment, the minutes since admission.
        levels: For each moment, the hidden state.
        rng: The source of all noise.
    """

    def __init__(
        self,
        stay: np.ndarray,
        minute: np.ndarray,
        levels: Mapping[str, np.ndarray],
        rng: np.random.Generator,
    ) -> None:
        self._stay, self._levels, self._rng = stay, levels, rng
        self._day = (minute / DAY).astype(np.float32)
        self._n_stays = stay.max(initial=0) + 1
        self._traits: dict[str, np.ndarray] = {}

    def measure(self, name: str, at: np.ndarray) -> np.ndarray:
        """The values of one measurement at the moments numbered `at`."""
        m, rng = measurements()[name], self._rng
        shift = m.frailty * (self._levels["frailty"][at] - 3.0)
        for effect in _EFFECTS:
            if size := getattr(m, effect):
                shift += size * self._levels[effect][at].astype(float)
        shift += m.loading * self._trait(m.trait, at)
        if m.second_loading:
            shift += m.second_loading * self._trait(m.second_trait, at)
        shift += m.own * rng.normal(size=self._n_stays)[self._stay[at]]
        shift += rng.normal(0, m.noise, len(at))
        value = m.normal * np.exp(shift) if m.scale == "log" else m.normal + shift
        return value.clip(m.low, m.high).round(m.decimals)

    def _trait(self, name: str, at: np.ndarray) -> np.ndarray:
        """A level of the patient's own plus a slow wave, with variance 1 in all."""
        if name not in self._traits:
            rng, n = self._rng, self._n_stays
            draws = rng.normal(size=n), rng.uniform(1, 7, n), rng.uniform(0, 6.28, n)
            self._traits[name] = np.array(draws, dtype=np.float32)
        level, speed, phase = self._traits[name][:, self._stay[at]]
        return 0.87 * level + 0.7 * np.sin(speed * self._day[at] + phase)
