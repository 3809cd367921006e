"""`read_tables`: a table of stays and a table of events, as files or DataFrames."""

import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError, nearest
from ..records import STAY_COLUMNS, Records, Report
from .events import EventTable
from .features import typed_columns
from .files import RawTable, arrow_table, open_table, plain_name, shards
from .loading import Column, Columns, match_columns
from .plain import (
    AFTER_ADMISSION,
    merge_visits,
    outcome_codes,
    place_events,
    with_plain_ids,
)
from .timeline import ORIGIN, attrition_table
from .workspace import Workspace

_IDS = {
    "stay_id": Column("key", ("hadm_id", "visit_id", "encounter_id", "admission_id")),
    "patient_id": Column("key", ("subject_id", "person_id")),
}
STAYS = _IDS | {
    "admitted_at": Column("time", ("admittime", "admission_time", "admission_date")),
    "discharged_at": Column("time", ("dischtime", "discharge_time", "discharge_date")),
    "died": Column("flag", ("hospital_expire_flag",)),
}
EVENTS = _IDS | {
    "code": Column("text"),
    "occurred_at": Column("time", ("time", "charttime", "timestamp")),
    "family": Column("text"),
    "value": Column("number", ("valuenum", "numeric_value")),
    "unit": Column("text", ("valueuom",)),
    "known_at": Column("time", ("storetime",)),
    "billed": Column("flag"),
}
OUTCOMES = {
    "ventilation": [
        "ventilation",
        "mechanical ventilation",
        "invasive ventilation",
        "intubation",
        "MechVent",
    ],
    "icu": ["icu", "icu admission", "icu_admission"],
}
_DEMOGRAPHICS = ("age", "sex", "race", "ethnicity")


def read_tables(
    stays: Any,
    events: Any = None,
    *,
    labels: Iterable[str] = (),
    features: Iterable[str] | None = None,
    outcomes: Any = None,
    day_first: bool | None = None,
    encoding: str = "utf-8",
) -> Records:
    """Read plain tables: DataFrames, or CSV, TSV or Parquet files or their folders.

    Args:
        stays: ``stay_id`` or ``patient_id`` or both, ``admitted_at``,
            ``discharged_at``, ``died``, and further columns. Without `events`, none
            of these is required.
        events: ``stay_id`` or ``patient_id``, ``code`` and ``occurred_at``; and, if
            you have them, ``family``, ``value``, ``unit``, ``known_at`` and ``billed``.
        labels: Columns of `stays` that are outcomes. They are never inputs.
        features: Columns of `stays` that are known at admission, and so are inputs.
            By default, all the others.
        outcomes: The codes that mark each timed outcome, such as
            ``{"dialysis": ["CRRT", "HD*"]}``.
        day_first: Whether 01/02/2020 is the first of February, if no date shows it.
        encoding: Of text with no byte-order mark: "utf-8", "cp1252" or "latin-1".
    """
    labels, report = _names("labels", labels), Report()
    features = None if features is None else _names("features", features)
    with Workspace(day_first) as workspace:
        hints = [*STAYS, *labels, *(features or ())]
        stay_files = _open(
            "stays", stays, STAYS, hints, workspace, encoding, events is None
        )
        event_files = []
        if events is not None:
            _require(stay_files, STAYS, ["stay_id patient_id", "admitted_at"])
            event_files = _open(
                "events", events, EVENTS, list(EVENTS), workspace, encoding
            )
            _require(event_files, EVENTS, ["stay_id patient_id", "code", "occurred_at"])
        inputs, targets = _choose(stay_files[0], labels, features)
        visits, extra = _read_stays(workspace, stay_files, inputs | targets, report)

        has = match_columns(stay_files[0].names, STAYS)
        if events is not None or {"admitted_at", "discharged_at"} <= set(has):
            table, attrition = merge_visits(workspace, visits, report)
        else:
            table, attrition = _unmerged(visits, report)
        if event_files:
            found = _read_events(workspace, event_files, visits, table, report)
        else:
            found = EventTable().to_frame(table.stay_id)
    statics = extra[list(inputs)].iloc[table.first_visit].reset_index(drop=True)
    return Records(
        table[STAY_COLUMNS].join(statics),
        found,
        attrition,
        report.to_frame(),
        outcomes=outcome_codes(outcomes, OUTCOMES, found.code.cat.categories),
        labels=extra[list(targets)]
        .iloc[table.last_visit]
        .set_axis(pd.Index(table.stay_id)),
    )


def _names(parameter: str, names: Any) -> list[str]:
    if not isinstance(names, Iterable):
        raise InputError(f"{parameter} must be a list of column names, not {names!r}.")
    return [names] if isinstance(names, str) else [str(name) for name in names]


def _open(
    name: str,
    table: Any,
    wanted: Columns,
    hints: list[str],
    workspace: Workspace,
    encoding: str,
    any_header: bool = False,
) -> list[RawTable]:
    if isinstance(table, pd.DataFrame):
        if not (arrow := _to_arrow(table)).num_columns:
            raise InputError(f"{name} has no columns.")
        raws = [arrow_table(name, f"given_{name}", arrow.schema)]
        workspace.share(f"given_{name}", arrow)
    elif isinstance(table, str | os.PathLike):
        hints = [
            *hints,
            *(alias for column in wanted.values() for alias in column.aliases),
        ]
        known = dict.fromkeys(map(plain_name, hints))
        files = shards(Path(table).expanduser())
        raws = [
            r
            for f in files
            if (r := open_table(f, known, encoding, any_header=any_header))
        ]
        if not raws:
            raise InputError(f"{name}: {table} is empty.")
    else:
        raise InputError(
            f"{name} must be a DataFrame or a path, not a {type(table).__name__}."
        )
    for raw in raws[1:]:
        if set(map(plain_name, raw.names)) != set(map(plain_name, raws[0].names)):
            raise InputError(f"{raw.label} and {raws[0].label} have different columns.")
    workspace.expect(raws, wanted)
    return raws


def _to_arrow(frame: pd.DataFrame) -> pa.Table:
    named = [name for name in frame.index.names if name and name not in frame]
    frame = frame.reset_index(named) if named else frame
    arrays = []
    for _, values in frame.items():
        try:
            arrays.append(pa.array(values, from_pandas=True))
        except (pa.ArrowException, OverflowError):  # numbers and text in one column
            arrays.append(pa.array(values.astype("str")))
    return pa.table(arrays, names=[str(name) for name in frame])


def _require(raws: list[RawTable], wanted: Columns, choices: list[str]) -> None:
    has = match_columns(raws[0].names, wanted)
    for choice in map(str.split, choices):
        if not set(choice) & set(has):
            raise InputError(f"{raws[0].label} has no column {' or '.join(choice)}.")


def _choose(
    raw: RawTable, labels: list[str], features: list[str] | None
) -> tuple[dict[str, str], dict[str, str]]:
    """The inputs and the labels: each one's name in `Records`, and its heading."""
    headings = {plain_name(heading): heading for heading in raw.names}

    def heading_of(name: str) -> str:
        if plain_name(name) not in headings:
            raise InputError(
                f"{raw.label} has no column {name!r}. "
                f"Did you mean {nearest(name, raw.names)!r}?"
            )
        return headings[plain_name(name)]

    targets = {name: heading_of(name) for name in labels}
    taken = {
        *match_columns({h: h for h in raw.names}, STAYS).values(),
        *targets.values(),
    }
    if features is None:
        # pandas and R write their row numbers as a first column.
        chosen = [
            h
            for h in raw.names
            if h not in taken and not re.match(r"Unnamed: \d|__index", h)
        ]
        if late := [h for h in chosen if re.search(AFTER_ADMISSION, h)]:
            raise InputError(
                f"{raw.label}: by their names, {', '.join(late)} are not known at "
                "admission, but they would be inputs. Put them in labels=[...], or "
                "list the columns that are known at admission in features=[...]."
            )
    elif both := taken & set(chosen := [heading_of(name) for name in features]):
        raise InputError(f"features: {', '.join(sorted(both))} cannot be an input.")
    inputs = {plain_name(h) if plain_name(h) in _DEMOGRAPHICS else h: h for h in chosen}
    return inputs, targets


def _read_stays(
    workspace: Workspace, raws: list[RawTable], extra: dict[str, str], report: Report
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The five standard columns, and the `extra` ones as numbers or as text."""
    slots = {f"extra {i}": heading for i, heading in enumerate(extra.values())}
    wanted = STAYS | {slot: Column("text", (h,)) for slot, h in slots.items()}
    workspace.load("given", raws, wanted)
    table = workspace.frame("FROM given")
    table = table.assign(
        **typed_columns(workspace, raws[0], table[list(slots)], slots, report)
    )

    has = match_columns(raws[0].names, STAYS)
    for name in _IDS.keys() & has.keys():
        table[name] = (
            table[name] if has[name] in raws[0].texts else _as_whole(table[name])
        )
    if _IDS.keys() & has.keys():
        repeats = table[table.duplicated(list(_IDS), keep=False)]
        copies = repeats.duplicated().reindex(table.index, fill_value=False)
        report.count("stays", "merged", "exact copy of another row", copies.sum())
        table = table[~copies].reset_index(drop=True)
    if "stay_id" not in has:
        alone = "patient_id" in has and table.patient_id.is_unique
        table["stay_id"] = table.patient_id if alone else np.arange(1, len(table) + 1)
    if table.stay_id.dropna().duplicated().any():
        raise InputError(f"{raws[0].label} gives one stay_id to rows that differ.")
    if "patient_id" not in has:
        table["patient_id"] = table.stay_id
    if "admitted_at" not in has:
        if "discharged_at" in has:
            raise InputError(
                f"{raws[0].label} has discharged_at, but no column admitted_at."
            )
        table["admitted_at"] = ORIGIN
    if "died" in has:
        report.count(
            "stays", "changed", "died is empty: taken as no", table.died.isna().sum()
        )
    table["died"] = table.died.eq(True)
    return table[STAY_COLUMNS], table[list(slots)].set_axis(list(extra), axis=1)


def _as_whole(ids: pd.Series) -> pd.Series:
    """Ids as 64-bit numbers if that loses nothing, as it would for 007."""
    plain = ids.dropna().str.fullmatch(r"0|-?[1-9]\d{0,18}").all()
    if plain and all(abs(int(i)) < 2**63 for i in ids[ids.str.len() > 18]):
        return ids.astype("int64[pyarrow]").astype("Int64")
    return ids


def _unmerged(
    visits: pd.DataFrame, report: Report
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Rows that have no span of time, and so cannot overlap."""
    order = ["patient_id", "admitted_at", "stay_id"]
    stays = visits.dropna(subset=order).sort_values(order)
    report.count(
        "stays", "dropped", "no id, patient or admission", len(visits) - len(stays)
    )
    steps = [("All rows", visits), ("With ids and usable times", stays)]
    attrition = attrition_table(
        [(r, len(t), t.patient_id.nunique(), "") for r, t in steps]
    )
    stays = stays.assign(first_visit=stays.index, last_visit=stays.index)
    return with_plain_ids(stays), attrition


def _read_events(
    workspace: Workspace,
    raws: list[RawTable],
    visits: pd.DataFrame,
    stays: pd.DataFrame,
    report: Report,
) -> pd.DataFrame:
    has = match_columns(raws[0].names, EVENTS)
    numeric = {
        name: Column("id", _IDS[name].aliases)
        for name in _IDS
        if pd.api.types.is_integer_dtype(visits[name])
    }
    workspace.load("events", raws, EVENTS | numeric)
    owners = visits[["stay_id", "patient_id"]].dropna()
    workspace.share("owners", pa.Table.from_pandas(owners, preserve_index=False))
    patient = "coalesce(o.patient_id, e.patient_id)"
    joined = "events AS e LEFT JOIN owners AS o ON e.stay_id = o.stay_id"
    known, clashes, total = workspace.frame(f"""
        SELECT count(*) FILTER ({patient} IN (SELECT patient_id FROM owners)),
          count(*) FILTER (o.patient_id <> e.patient_id), count(*)
        FROM {joined}""").iloc[0]
    if total and len(owners) and not known:
        raise InputError(
            f"No id in {raws[0].label} is in the stays table. Are they written alike?"
        )
    if clashes and not visits.stay_id.equals(visits.patient_id):
        raise InputError(
            f"{raws[0].label} and the stays table give one stay_id to two patients."
        )
    family = (
        "family" if "family" in has else "'measurement'" if "value" in has else "''"
    )
    sql = f"""SELECT {patient} AS person_id, {family} AS family,
        code, value, unit, billed, occurred_at, known_at FROM {joined}"""
    return place_events(workspace, sql, stays, report, "known_at" in has)
