"""`Records`: what every source returns and every later step reads."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError
from .report import Report

TIME = "datetime64[us]"
STAY_COLUMNS = ["stay_id", "patient_id", "admitted_at", "discharged_at", "died"]
EVENT_COLUMNS = ["stay_id", "family", "code", "value", "occurred_at", "known_at"]

#: The family of flags read from notes. Once known, they hold for the rest of the stay.
RISK_FACTOR = "risk_factor"


@dataclass(frozen=True, repr=False, eq=False)
class Records:
    """Hospital stays and the events within them.

    Attributes:
        stays: One row a stay: ``stay_id``, ``patient_id``, ``admitted_at``,
            ``discharged_at`` (null while in hospital) and ``died``. Every further
            column is a static feature, and so must be known at admission.
        events: One row an event: ``stay_id``, ``family``, ``code``, ``value``,
            ``occurred_at`` and ``known_at`` (null if not known yet). Two more
            columns are filled in if absent: ``unit``, empty if there is none, and
            ``billed``, true for a billing code, whose stamp cannot time an outcome.
        attrition: One row a cohort rule: the ``stays`` and ``patients`` left
            after the ``rule``, the stays ``removed`` by it, and a ``note``.
        report: The rows that were dropped, merged or re-timed, and why.
        names: Readable names of codes.
        outcomes: For each timed outcome, such as ventilation, the codes that mark it.
        labels: Outcomes that belong to a whole stay, such as a final diagnosis,
            indexed by ``stay_id``. They are never inputs.
    """

    stays: pd.DataFrame
    events: pd.DataFrame
    attrition: pd.DataFrame = field(
        default_factory=lambda: pd.DataFrame(
            columns=["rule", "stays", "patients", "removed", "note"]
        )
    )
    report: pd.DataFrame = field(default_factory=lambda: Report().to_frame())
    names: Mapping[str, str] = field(default_factory=dict)
    outcomes: Mapping[str, frozenset[str]] = field(default_factory=dict)
    labels: pd.DataFrame = field(default_factory=pd.DataFrame)

    def __post_init__(self) -> None:
        object.__setattr__(self, "stays", _typed_stays(self.stays))
        object.__setattr__(self, "events", _typed_events(self.events))

    def __repr__(self) -> str:
        # No rows and no counts: this text can end up in a notebook or a log.
        return f"<Records with static features {self.static_columns}>"

    @property
    def static_columns(self) -> list[str]:
        """The columns of `stays` that a model may use."""
        return [column for column in self.stays if column not in STAY_COLUMNS]

    @cached_property
    def event_stay(self) -> np.ndarray:
        """For each event, the row of its stay in `stays`."""
        rows = pd.Index(self.stays.stay_id).get_indexer(self.events.stay_id)
        if (rows < 0).any():
            raise InputError("events.stay_id holds ids that are not in stays.stay_id.")
        return rows

    def select(self, patients: Iterable[Any]) -> "Records":
        """The records of these patients alone."""
        return self.keep_stays(self.stays.patient_id.isin(patients))

    def without(self, patients: Iterable[Any]) -> "Records":
        """The records of everyone but these patients."""
        return self.keep_stays(~self.stays.patient_id.isin(patients))

    def as_of(self, moment: Any) -> "Records":
        """The records as an export made at `moment` would have shown them."""
        moment = pd.Timestamp(moment)
        begun = self.keep_stays(self.stays.admitted_at < moment)
        stays, ended = begun.stays, begun.stays.discharged_at < moment
        return replace(
            begun,
            stays=stays.assign(
                discharged_at=stays.discharged_at.where(ended), died=stays.died & ended
            ),
            events=begun.events[begun.events.known_at < moment],
            labels=begun.labels[begun.labels.index.isin(stays.stay_id[ended])],
        )

    def keep_stays(self, keep: pd.Series | np.ndarray) -> "Records":
        """The records of the rows of `stays` where `keep` is true."""
        keep = np.asarray(keep, dtype=bool)
        stays = self.stays[keep]
        return replace(
            self,
            stays=stays,
            events=self.events[keep[self.event_stay]],
            labels=self.labels[self.labels.index.isin(stays.stay_id)],
        )


def stay_keys(stays: pd.DataFrame) -> list[tuple]:
    """What tells a stay apart, even from one with the same id in another hospital."""
    times = stays.admitted_at.to_numpy().astype("int64").tolist()
    return list(zip(stays.patient_id.tolist(), times, strict=True))


def _require(table: str, frame: pd.DataFrame, columns: list[str]) -> None:
    if missing := [column for column in columns if column not in frame]:
        raise InputError(f"{table} has no column {', '.join(missing)}.")


def _typed_stays(stays: pd.DataFrame) -> pd.DataFrame:
    _require("stays", stays, STAY_COLUMNS)
    if stays.stay_id.duplicated().any():
        raise InputError("stays.stay_id repeats: each stay needs its own id.")
    types = {"admitted_at": TIME, "discharged_at": TIME, "died": bool}
    statics = [column for column in stays if column not in STAY_COLUMNS]
    return stays[STAY_COLUMNS + statics].astype(types).reset_index(drop=True)


def _typed_events(events: pd.DataFrame) -> pd.DataFrame:
    _require("events", events, EVENT_COLUMNS)
    if "unit" not in events:
        no_unit = np.zeros(len(events), dtype=np.int8)
        events = events.assign(unit=pd.Categorical.from_codes(no_unit, [""]))
    if "billed" not in events:
        events = events.assign(billed=False)
    # Categories keep tens of millions of events within a laptop's memory.
    types = dict.fromkeys(["family", "code", "unit"], "category")
    types |= {"value": "float64", "occurred_at": TIME, "known_at": TIME}
    columns = [*EVENT_COLUMNS, "unit", "billed"]
    return events[columns].astype(types | {"billed": "bool"}).reset_index(drop=True)
