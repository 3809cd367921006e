"""Reads the Medical Event Data Standard (MEDS): one long table of timed codes."""

import json
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from ..records import STAY_COLUMNS, TIME, Records, Report
from .events import EventTable, coded
from .features import SEXES
from .files import PARQUET, RawTable, open_table, shards, suffix
from .loading import Column, match_columns
from .meds_writer import OWN_STAYS
from .plain import AFTER_ADMISSION, merge_visits, outcome_codes, place_events
from .timeline import DAY, attrition_table, column, is_midnight
from .workspace import Workspace

COLUMNS = {
    "subject_id": Column("id", ("patient_id",)),
    "time": Column("time"),
    "code": Column("text"),
    "numeric_value": Column("number"),
    "unit": Column("text"),
    "end": Column("time"),
}
#: MEDS fixes no codes but birth and death. These follow its MIMIC and OMOP converters.
FAMILIES = {
    "condition": r"DIAGNOSIS|CONDITION|ICD(9|10)(CM)?\b",
    "procedure": r"PROCEDURE|HCPCS|CPT4|ICD9Proc|ICD10PCS",
    "drug": r"MEDICATION|DRUG|INFUSION_|RxNorm|NDC",
    "measurement": r"LAB|LOINC|MEASUREMENT|VITAL|SUBJECT_(FLUID|WEIGHT)",
    "visit_detail": r"ICU_|TRANSFER_TO|ED_",
}
BILLED = r"(DIAGNOSIS|PROCEDURE)//(ICD|CPT)|(MS-)?DRG\b|HCPCS|CPT4|ICD(9|10)"
OUTCOMES = {
    "ventilation": [
        "PROCEDURE//START//225792",  # invasive ventilation, in MIMIC-IV
        "PROCEDURE//START//224385",  # intubation
        *(
            f"{prefix}5A19{hours}5Z"
            for prefix in ("PROCEDURE//ICD//10//", "ICD10PCS/")
            for hours in "345"
        ),
        "PROCEDURE//ICD//9//967*",
        "ICD9Proc/96.7*",
        "SNOMED/26763009",
        "SNOMED/112798008",
    ],
    "icu": ["ICU_ADMISSION*"],
}


def read_meds(
    folder: str | Path,
    *,
    admission: Iterable[str] = ("HOSPITAL_ADMISSION*", "Visit/IP", "Visit/ERIP"),
    discharge: Iterable[str] = ("HOSPITAL_DISCHARGE*",),
    outcomes: Any = None,
) -> Records:
    """Read hospital stays and their events from a MEDS data set.

    Args:
        folder: Holds ``data`` with its Parquet shards, and perhaps ``metadata``.
        admission: The codes that begin a stay. A final ``*`` stands for any ending.
        discharge: The codes that end one, unless its admission has an ``end``.
        outcomes: The codes that mark each timed outcome, in the same form.
    """
    root = Path(folder).expanduser()
    data = root / "data" if (root / "data").is_dir() else root
    files = [file for file in shards(data) if suffix(file) in PARQUET and file.exists()]
    raws = [raw for file in files if (raw := open_table(file, ()))]
    if not raws:
        raise InputError(f"{root} is not a MEDS data set: it has no data/*.parquet.")
    for raw in raws:
        if missing := {"subject_id", "time", "code"} - set(
            match_columns(raw.names, COLUMNS)
        ):
            raise InputError(f"{raw.label} has no column {', '.join(sorted(missing))}.")
    with Workspace() as workspace:
        if (root / OWN_STAYS).is_file():
            return _read_own(workspace, root, raws, outcomes)
        workspace.load("meds", raws, COLUMNS)
        codes = workspace.frame(
            "SELECT DISTINCT code FROM meds WHERE code IS NOT NULL"
        ).code
        roles = outcome_codes({"in": admission, "out": discharge}, {}, codes)
        if not roles["in"]:
            raise InputError(
                f"No code in {root} marks an admission. Name the codes that begin and "
                "end a hospital stay with admission=[...] and discharge=[...]."
            )
        report = Report()
        workspace.share("codes", _describe_codes(codes, roles))
        marks = workspace.frame(
            """SELECT subject_id, time, "end", code, numeric_value, marks
            FROM meds JOIN codes USING (code)
            WHERE (marks <> '' OR time IS NULL) AND subject_id IS NOT NULL
            ORDER BY subject_id, time, marks, code, numeric_value"""
        )
        reason = "marks a stay, a birth or a death, or is a static feature"
        report.count("events", "merged", reason, len(marks))
        stays, attrition = merge_visits(
            workspace, _visits(marks, roles, report), report
        )
        events = place_events(
            workspace,
            """SELECT subject_id AS person_id, family, code, numeric_value AS value,
              unit, billed, time AS occurred_at, CAST(NULL AS TIMESTAMP) AS known_at
            FROM meds LEFT JOIN codes USING (code)
            WHERE subject_id IS NULL OR code IS NULL OR
              (marks = '' AND time IS NOT NULL)""",
            stays,
            report,
        )
    stays["died"] |= _died(stays, marks)
    present = events.code.cat.categories
    return Records(
        stays[STAY_COLUMNS].join(_statics(stays, marks, report)),
        events,
        attrition,
        report.to_frame(),
        _descriptions(root, present),
        outcome_codes(outcomes, OUTCOMES, present),
    )


def _describe_codes(codes: pd.Series, roles: dict[str, frozenset[str]]) -> pa.Table:
    """Each code's family, whether it is billed, and what it marks if it is no event."""
    marks = dict.fromkeys(roles["out"], "out") | dict.fromkeys(roles["in"], "in")
    marks |= {"MEDS_BIRTH": "birth", "MEDS_DEATH": "death"}
    family = pd.Series("observation", index=codes.index)
    for name, pattern in FAMILIES.items():
        family[codes.str.match(pattern, case=False)] = name
    return pa.table(
        {
            "code": codes,
            "family": family,
            "billed": codes.str.match(BILLED, case=False),
            "marks": [marks.get(code, "") for code in codes],
        }
    )


def _visits(
    marks: pd.DataFrame, roles: dict[str, frozenset[str]], report: Report
) -> pd.DataFrame:
    """Pair each discharge with its patient's latest admission that is still open."""
    visits: list[list[Any]] = []
    waiting: dict[int, list[list[Any]]] = {}
    for mark in marks[marks.marks.isin(roles) & marks.time.notna()].itertuples():
        if mark.marks == "in":
            visits.append(
                [len(visits) + 1, mark.subject_id, mark.time, mark.end, False]
            )
            if pd.isna(mark.end):
                waiting.setdefault(mark.subject_id, []).append(visits[-1])
        elif waiting.get(mark.subject_id):
            died = bool(re.search("DIED|EXPIRED|DEAD", mark.code, re.IGNORECASE))
            waiting[mark.subject_id].pop()[3:] = mark.time, died
        else:
            report.count("stays", "dropped", "discharge with no admission", 1)
    types = ["int64", "int64", TIME, TIME, "bool"]
    return pd.DataFrame(visits, columns=STAY_COLUMNS).astype(
        dict(zip(STAY_COLUMNS, types, strict=True))
    )


def _first_time(stays: pd.DataFrame, marks: pd.DataFrame, what: str) -> pd.Series:
    times = marks[marks.marks == what].groupby("subject_id").time.min()
    return pd.Series(times.reindex(stays.patient_id).to_numpy(TIME))


def _died(stays: pd.DataFrame, marks: pd.DataFrame) -> np.ndarray:
    """Whether MEDS_DEATH falls in the stay. A bare date may be any time of that day."""
    death = _first_time(stays, marks, "death").to_numpy()
    latest = np.where(is_midnight(death), death + DAY, death)
    end = stays.discharged_at.to_numpy(TIME)
    end = np.where(is_midnight(end), end + DAY - np.timedelta64(1, "s"), end)
    later_stay = stays.next_admitted_at.to_numpy(TIME) < latest
    return (latest > stays.admitted_at.to_numpy(TIME)) & ~(death > end) & ~later_stay


def _statics(stays: pd.DataFrame, marks: pd.DataFrame, report: Report) -> pd.DataFrame:
    """Age at admission, and a feature for each kind of code that has no time."""
    born, admitted = _first_time(stays, marks, "birth").dt, stays.admitted_at.dt
    before_birthday = admitted.month * 100 + admitted.day < born.month * 100 + born.day
    statics = {"age": (admitted.year - born.year - before_birthday).astype("float64")}
    rows = marks[marks.time.isna() & (marks.marks == "")]
    late = rows.code.map(lambda code: bool(re.search(AFTER_ADMISSION, code))).astype(
        bool
    )
    report.count("events", "dropped", "static code that tells an outcome", late.sum())
    rows = rows[~late]
    parts = rows.code.str.extract(r"^([^/]*)/*(.*)$")
    valued = rows.numeric_value.notna()
    rows = rows.assign(
        name=parts[0].mask(valued, rows.code).str.lower().replace("gender", "sex"),
        word=parts[1].replace("", "yes"),
    )
    for name, of_name in rows.groupby("name"):
        if of_name.numeric_value.notna().any():
            values = of_name.groupby("subject_id").numeric_value.mean()
        else:
            values = of_name.groupby("subject_id").word.agg(
                lambda w: ", ".join(w.unique())
            )
            if name == "sex":
                values = values.str[0].str.lower().map(SEXES).astype("str")
        if name not in STAY_COLUMNS and (name != "age" or statics["age"].isna().all()):
            statics[name] = values.reindex(stays.patient_id).reset_index(drop=True)
    return pd.DataFrame(statics)


def _descriptions(root: Path, present: pd.Index) -> dict[str, str]:
    path = root / "metadata" / "codes.parquet"
    raw = open_table(path, ()) if path.is_file() else None
    if raw is None or not {"code", "description"} <= set(raw.names):
        return {}
    codes = pd.read_parquet(path, columns=["code", "description"]).dropna()
    return dict(codes[codes.code.isin(present)].itertuples(index=False, name=None))


def _read_own(
    workspace: Workspace, root: Path, raws: list[RawTable], outcomes: Any
) -> Records:
    """Read what `write_meds` wrote, whose extra columns hold the records unchanged."""
    try:
        stays = pd.read_parquet(root / OWN_STAYS)
        about = json.loads(stays.attrs["ehrbook"])
    except (OSError, ValueError, KeyError, pa.ArrowException):
        raise InputError(f"{root / OWN_STAYS} is damaged.") from None
    kinds: dict[str, Any] = {
        "subject_id": "id",
        "stay_row": "id",
        "value": "number",
        "billed": "flag",
    }
    kinds |= dict.fromkeys(["family", "source_code", "unit"], "text")
    kinds |= dict.fromkeys(["occurred_at", "known_at"], "time")
    wanted = {name: Column(kind) for name, kind in kinds.items()}
    for raw in raws:
        if missing := wanted.keys() - raw.names.keys():
            raise InputError(
                f"{raw.label} has lost the column {min(missing)}. Remove {OWN_STAYS} "
                "to read it as any other MEDS data set."
            )
    workspace.load("meds", raws, wanted)
    table = EventTable()
    for piece in workspace.fetch("FROM meds WHERE family IS NOT NULL"):
        table.add(
            column(piece, "stay_row", "int32"),
            coded(piece["family"]),
            coded(piece["source_code"]),
            column(piece, "occurred_at", TIME),
            column(piece, "known_at", TIME),
            column(piece, "value", "float64"),
            coded(piece["unit"]),
            column(piece, "billed", "bool"),
        )
    events = table.to_frame(stays.stay_id)
    stays.attrs = {}
    labels = stays[list(about["labels"])].rename(columns=about["labels"])
    kept = stays.index.isin(
        workspace.frame("SELECT DISTINCT stay_row FROM meds").stay_row
    )
    own = {name: frozenset(codes) for name, codes in about["outcomes"].items()}
    return Records(
        stays.drop(columns=list(about["labels"])),
        events,
        attrition_table(
            [("All stays", kept.sum(), stays.patient_id[kept].nunique(), "")]
        ),
        names=about["names"],
        outcomes=own | outcome_codes(outcomes, {}, events.code.cat.categories),
        labels=labels.set_axis(pd.Index(stays.stay_id)),
    ).keep_stays(kept)
