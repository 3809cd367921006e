"""What `read_tables` and `read_meds` share: visits and events that are not in OMOP."""

from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from ..records import TIME, Report
from .events import Coded, EventTable, coded, finite
from .spellings import tidy
from .timeline import (
    DAY,
    IN_STAY,
    MERGE_VISITS,
    at_discharge,
    attrition_table,
    column,
    is_midnight,
    last_instant,
    stay_windows,
    when_known,
)
from .workspace import Workspace

#: Names of columns that are filled in after admission, and so are no inputs.
AFTER_ADMISSION = (
    r"(?i)(^|[^a-z])(los|length.?of.?stay|disch\w*|dead|death\w*|died|deceased|dod|"
    r"mortality|expired?|surviv\w*|outcomes?|labels?|target|readmitted|drg|"
    r"(days|hours).in.(hospital|icu))($|[^a-z])"
)


def merge_visits(
    workspace: Workspace, visits: pd.DataFrame, report: Report
) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Stays, and their attrition, from a table with the columns of `Records.stays`.

    A stay has the columns of its first visit, that visit's row as `first_visit`, and
    its last visit's row as `last_visit`.
    """
    steps = [("All rows", len(visits), visits.patient_id.nunique(), "")]
    start, end = visits.admitted_at.to_numpy(TIME), visits.discharged_at.to_numpy(TIME)
    # Warehouses write 1900-01-01 or 9999-12-31 for "no end yet".
    real = (end >= np.datetime64("1901")) & (end < start + 50 * 365 * DAY)
    end = np.where(real, end, np.datetime64("NaT"))
    incomplete = (
        visits[["stay_id", "patient_id", "admitted_at"]].isna().any(axis=1).to_numpy()
    )
    backward = ~incomplete & np.where(is_midnight(end), end + DAY <= start, end < start)
    report.count("stays", "dropped", "no id, patient or admission", incomplete.sum())
    report.count("stays", "dropped", "ends before it starts", backward.sum())
    usable = ~(incomplete | backward)
    table = {
        "visit_id": np.arange(len(visits)),
        "person_id": pd.factorize(visits.patient_id, sort=True)[0],
        "started_at": start,
        "ended_at": np.maximum(start, end),
        "is_open": np.isnat(end).astype(np.int8),
        "died": visits.died.to_numpy(np.int8),
    }
    workspace.share("visits", pa.table(table).filter(usable))
    merged = workspace.frame(f"""WITH {MERGE_VISITS}
        SELECT stay_id AS first_visit, last_visit, discharged_at, died = 1 AS died,
          next_admitted_at
        FROM stays JOIN (
          SELECT person_id, stay_number,
            arg_max(visit_id, (reach, visit_id)) AS last_visit
          FROM linked GROUP BY ALL
        ) USING (person_id, stay_number)
        ORDER BY person_id, admitted_at""")
    stays = with_plain_ids(visits.iloc[merged.first_visit]).assign(**merged)
    reason = "touches or overlaps an earlier visit"
    report.count("stays", "merged", reason, usable.sum() - len(stays))
    patients = stays.patient_id.nunique()
    steps.append(("With ids and usable times", usable.sum(), patients, ""))
    steps.append(("Touching visits merged into stays", len(stays), patients, ""))
    return stays, attrition_table(steps)


def with_plain_ids(stays: pd.DataFrame) -> pd.DataFrame:
    """Rows that have their ids, with a fresh index and no type that allows for null."""
    whole = [c for c in ("stay_id", "patient_id") if stays[c].dtype == "Int64"]
    return stays.astype(dict.fromkeys(whole, "int64")).reset_index(drop=True)


def place_events(
    workspace: Workspace,
    sql: str,
    stays: pd.DataFrame,
    report: Report,
    has_known_at: bool = False,
) -> pd.DataFrame:
    """Put events in their stays, under the time rules.

    Args:
        workspace: Holds the events.
        sql: Selects person_id, family, code, value, unit, billed, occurred_at and
            known_at.
        stays: From `merge_visits`.
        report: Counts what is dropped or re-timed.
        has_known_at: Whether `known_at` was given, so that null means "not yet".
    """
    workspace.share("windows", stay_windows(stays, stays.patient_id))
    complete = "person_id IS NOT NULL AND occurred_at IS NOT NULL AND trim(code) <> ''"
    total, left_out = workspace.frame(
        f"SELECT count(*), count(*) FILTER ({complete}) FROM ({sql})"
    ).iloc[0]
    report.count(
        "events", "dropped", "no known id, no time or no code", total - left_out
    )
    discharged_at, events = stays.discharged_at.to_numpy(TIME), EventTable()
    for piece in workspace.fetch(f"""
        SELECT stay_row, family, code, value, unit, occurred_at, known_at,
          coalesce(billed, false) AS billed
        FROM (
          SELECT *, {last_instant("occurred_at")} AS latest_at
          FROM ({sql}) WHERE {complete}
        ) AS e JOIN windows AS s ON {IN_STAY}"""):
        left_out -= len(piece)
        stay, billed = (
            column(piece, "stay_row", "int32"),
            column(piece, "billed", "bool"),
        )
        occurred_at = column(piece, "occurred_at", TIME)
        known_at = when_known(occurred_at, "events", report)
        known_at[billed] = at_discharge(
            discharged_at[stay[billed]], occurred_at[billed]
        )
        reason = "billing or discharge code: known at discharge"
        report.count("events", "re-timed", reason, billed.sum())
        if has_known_at:
            known_at = _as_given(
                column(piece, "known_at", TIME), known_at, billed, report
            )
        family, families = _words(piece, "family")
        events.add(
            stay,
            (family, [word.lower() or "observation" for word in families]),
            _words(piece, "code"),
            occurred_at,
            known_at,
            finite(piece["value"], "events", report),
            _words(piece, "unit"),
            billed,
        )
    report.count("events", "dropped", "in no stay", left_out)
    return events.to_frame(stays.stay_id)


def _as_given(
    given: np.ndarray, earliest: np.ndarray, billed: np.ndarray, report: Report
) -> np.ndarray:
    """The user's own `known_at`, but never before the time rules allow."""
    unknown = np.isnat(given) & ~billed
    report.count(
        "events", "re-timed", "known_at is empty: never an input", unknown.sum()
    )
    untimed = is_midnight(given) & (given > earliest)
    reason = "known_at has no time of day: known at the end of its date"
    report.count("events", "re-timed", reason, untimed.sum())
    reason = "known_at is before the event could be known"
    report.count("events", "re-timed", reason, (given < earliest).sum())
    given = np.where(untimed, given + DAY, given)
    return np.where(np.isnat(given) & billed, earliest, np.maximum(given, earliest))


def _words(piece: pa.Table, name: str) -> Coded:
    index, words = coded(piece[name])
    return index, [word.strip() if name == "code" else tidy(word) for word in words]


def outcome_codes(
    outcomes: Any, defaults: Mapping[str, Iterable[str]], codes: Iterable[str]
) -> dict[str, frozenset[str]]:
    """The codes of each timed outcome, in any letter case; ``*`` ends a prefix.

    A default outcome is offered only if one of its codes occurs. Otherwise a source
    with other codes would seem to have no ventilation at all.
    """
    if not isinstance(outcomes, Mapping | None):
        raise InputError(
            "outcomes must map names to codes, like {'dialysis': ['CRRT']}."
        )
    codes = list(codes)

    def matching(wanted: Any) -> frozenset[str]:
        if isinstance(wanted, str) or not isinstance(wanted, Iterable):
            wanted = [wanted]
        lower = {str(word).strip().lower() for word in wanted}
        prefixes = tuple(word[:-1] for word in lower if word.endswith("*"))
        return frozenset(
            c for c in codes if c.lower() in lower or c.lower().startswith(prefixes)
        )

    found = {name: matching(wanted) for name, wanted in defaults.items()}
    found = {name: chosen for name, chosen in found.items() if chosen}
    return found | {
        str(name): matching(wanted) for name, wanted in (outcomes or {}).items()
    }
