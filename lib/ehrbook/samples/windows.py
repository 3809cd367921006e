"""Cutting stays into windows, through which events reach a model."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..records import RISK_FACTOR, Records
from .task import hours


@dataclass(frozen=True, repr=False, eq=False)
class Windows:
    """W windows and the events that became known in them.

    Attributes:
        stay: [W] each window's row in ``records.stays``.
        position: [W] its number within the stay, from 0.
        events: The events, with the row of their window in the column ``window``.
    """

    stay: np.ndarray
    position: np.ndarray
    events: pd.DataFrame

    def __len__(self) -> int:
        return len(self.stay)


def count_up(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Unroll counts: [2, 0, 3] gives owners [0, 0, 2, 2, 2], steps [0, 1, 0, 1, 2]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


def window_of_events(records: Records, window: np.timedelta64) -> np.ndarray:
    """The window in which each event became known, or -1 for none."""
    events, stay = records.events, records.event_stay
    known_at = events.known_at.to_numpy()
    since_admission = known_at - records.stays.admitted_at.to_numpy()[stay]
    too_late = known_at >= records.stays.discharged_at.to_numpy()[stay]
    # A null time fails every comparison: what is not known yet is in no window.
    inside = (since_admission >= np.timedelta64(0, "us")) & ~too_late
    inside &= (events.family != RISK_FACTOR).to_numpy()  # these outlast a window
    return np.where(inside, since_admission.view("int64") // window.view("int64"), -1)


def cut_windows(
    records: Records, window: np.timedelta64, stay: np.ndarray, position: np.ndarray
) -> tuple[Windows, np.ndarray]:
    """The distinct windows among (`stay`, `position`), and where each pair went."""
    width = int(position.max(initial=0)) + 1
    where, keys = pd.factorize((stay * width + position).ravel(), sort=True)
    of_event = window_of_events(records, window)
    rows = np.flatnonzero((of_event >= 0) & (of_event < width))
    found = pd.Index(keys).get_indexer(
        records.event_stay[rows] * width + of_event[rows]
    )
    events = records.events.take(rows[found >= 0]).assign(window=found[found >= 0])
    windows = Windows(keys // width, keys % width, events.reset_index(drop=True))
    return windows, where.reshape(position.shape)


def all_windows(records: Records, window_hours: float = 24) -> Windows:
    """Every window in which something became known: the text for pre-training."""
    position = window_of_events(records, hours(window_hours))
    inside = position >= 0
    stay = records.event_stay[inside]
    return cut_windows(records, hours(window_hours), stay, position[inside])[0]
