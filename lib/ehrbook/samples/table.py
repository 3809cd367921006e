"""`Samples`: prediction times with their labels, and the view that each has."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError
from ..records import RISK_FACTOR, Records, Split
from .task import Task
from .windows import Windows, cut_windows

MAX_WINDOWS_SEEN = 200_000_000  # samples x history


@dataclass(frozen=True, repr=False, eq=False)
class Samples:
    """N moments at which to predict.

    Attributes:
        records: The records that the samples look into.
        index: One row a sample: ``stay_id``, ``patient_id``, ``predict_at``, ``label``.
        task: The outcome, history, look-ahead and window length.
        report: The stays and samples that were left out, and why.
    """

    records: Records
    index: pd.DataFrame
    task: Task
    report: pd.DataFrame

    def __len__(self) -> int:
        return len(self.index)

    def __repr__(self) -> str:
        return f"<Samples for {self.task}>"

    @property
    def outcome(self) -> str:
        """The name of what is predicted."""
        return self.task.outcome

    @property
    def lookahead_days(self) -> float:
        """How far ahead it is predicted."""
        return self.task.lookahead_days

    @property
    def n_patients(self) -> int:
        """How many patients have a sample."""
        return self.index.patient_id.nunique()

    @property
    def labels(self) -> np.ndarray:
        """[N] the class of each sample."""
        if self.index.label.isna().any():
            raise InputError("These samples have no labels: they can only be scored.")
        return self.index.label.to_numpy("int64", copy=True)

    def select(self, patients: Iterable[Any]) -> "Samples":
        """The samples of these patients alone."""
        return self.take(np.flatnonzero(self.index.patient_id.isin(patients)))

    def split(self, split: Split) -> tuple["Samples", "Samples", "Samples"]:
        """The samples of the training, validation and test patients."""
        parts = (split.train, split.validation, split.test)
        train, validation, test = map(self.select, parts)
        return train, validation, test

    def take(self, rows: np.ndarray | list[int]) -> "Samples":
        """The samples at these positions."""
        return replace(self, index=self.index.iloc[rows].reset_index(drop=True))

    def inputs(self, i: int) -> pd.DataFrame:
        """The events that sample `i` sees, in the order in which they became known."""
        one = self.take([i])
        seen = [one.windows.events.drop(columns="window"), one.risk_factor_events]
        events = pd.concat(seen)[self.records.events.columns]
        return events.sort_values("known_at", kind="stable", ignore_index=True)

    @cached_property
    def stay(self) -> np.ndarray:
        """[N] each sample's row in ``records.stays``."""
        return pd.Index(self.records.stays.stay_id).get_indexer(self.index.stay_id)

    @cached_property
    def statics(self) -> pd.DataFrame:
        """[N] the static features."""
        columns = [c for c in self.records.static_columns if c != self.task.outcome]
        return self.records.stays[columns].take(self.stay).reset_index(drop=True)

    @cached_property
    def risk_factor_events(self) -> pd.DataFrame:
        """The note-derived flags known to each sample, whose row is in ``sample``."""
        events = self.records.events
        moments = self.index[["stay_id", "predict_at"]].assign(sample=range(len(self)))
        flags = events[events.family == RISK_FACTOR].merge(moments, on="stay_id")
        return flags[flags.known_at < flags.predict_at]

    @cached_property
    def windows_elapsed(self) -> np.ndarray:
        """[N] how many windows lie between admission and the prediction."""
        admitted_at = self.records.stays.admitted_at.to_numpy()[self.stay]
        return (self.index.predict_at.to_numpy() - admitted_at) // self.task.window

    @property
    def windows(self) -> Windows:
        """The W windows that any sample sees. A shared window is there once."""
        return self._cut[0]

    @property
    def seen(self) -> np.ndarray:
        """[N, history] the rows of `windows` that each sample sees, oldest first."""
        return self._cut[1]

    @cached_property
    def _cut(self) -> tuple[Windows, np.ndarray]:
        if len(self) * self.task.history > MAX_WINDOWS_SEEN:
            raise InputError(
                f"Samples times history is past the limit of {MAX_WINDOWS_SEEN:,}. "
                "Use longer windows, a shorter history or first_only=True."
            )
        position = self.windows_elapsed[:, None] + np.arange(-self.task.history, 0)
        return cut_windows(self.records, self.task.window, self.stay[:, None], position)
