"""The intensive care records of the PhysioNet challenges of 2012 and 2019.

Both give times since admission to the unit, not dates. Every stay is therefore
admitted at `ORIGIN`, and a time that falls on midnight is as exact as any other.
"""

import re
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from ..records import Records, Report
from .bundles import Bundle, find_sets, read_bundle
from .events import EventTable, coded, in_words
from .files import open_table
from .loading import Column, match_columns
from .timeline import ORIGIN, attrition_table
from .workspace import Workspace

MINUTE, HOUR = np.timedelta64(1, "m"), np.timedelta64(1, "h")
SEXES = {0: "female", 1: "male"}

DESCRIPTORS = ["RecordID", "Age", "Gender", "Height", "ICUType"]
UNITS_2012 = {1: "coronary", 2: "cardiac surgery", 3: "medical", 4: "surgical"}
#: Limits that no living adult passes, for the variables where typing slips occur.
POSSIBLE = {
    "Temp": (13, 47),
    "pH": (6, 8.5),
    "Height": (50, 275),
    "Weight": (10, 650),
    "WBC": (0, 1000),
}
# fmt: off
SERIES_2012 = [
    "Albumin", "ALP", "ALT", "AST", "Bilirubin", "BUN", "Cholesterol", "Creatinine",
    "DiasABP", "FiO2", "GCS", "Glucose", "HCO3", "HCT", "HR", "K", "Lactate", "Mg",
    "MAP", "MechVent", "Na", "NIDiasABP", "NIMAP", "NISysABP", "PaCO2", "PaO2", "pH",
    "Platelets", "RespRate", "SaO2", "SysABP", "Temp", "TroponinI", "TroponinT",
    "Urine", "WBC", "Weight",
]
SERIES_2019 = [
    "HR", "O2Sat", "Temp", "SBP", "MAP", "DBP", "Resp", "EtCO2", "BaseExcess", "HCO3",
    "FiO2", "pH", "PaCO2", "SaO2", "AST", "BUN", "Alkalinephos", "Calcium", "Chloride",
    "Creatinine", "Bilirubin_direct", "Glucose", "Lactate", "Magnesium", "Phosphate",
    "Potassium", "Bilirubin_total", "TroponinI", "Hct", "Hgb", "PTT", "WBC",
    "Fibrinogen", "Platelets",
]
# fmt: on
WARNING_HOURS = 6  # SepsisLabel turns to 1 this long before the onset


def read_physionet2012(folder: str | Path, sets: Any = None) -> Records:
    """Read the first 48 hours of ICU stays, with deaths and lengths of stay.

    ``records.labels`` holds each stay's ``set`` and ``mortality``. The severity scores
    and the survival time in the outcome files are not read.

    Args:
        folder: Holds ``set-a`` and so on, as archives or unpacked, and
            ``Outcomes-a.txt`` and so on for the sets that have labels.
        sets: "a", "b" or "c", or a list of them. By default, all that are there.
    """
    found = find_sets(folder, {x: f"set-{x}|set_{x}" for x in "abc"}, sets)
    required = {"time": pa.string(), "parameter": pa.string(), "value": pa.float64()}
    reading = _Reading()
    for letter, path in found.items():
        bundle = read_bundle(path, r"(\d+)\.txt", ",", required)
        stays = _series_2012(bundle, reading)
        outcomes = _outcomes_2012(path, letter, bundle, reading.report)
        stays["discharged_at"] = _discharge_2012(outcomes.days, reading.report)
        stays["died"] = (outcomes.death == 1).to_numpy()
        reading.add(stays, set=letter, mortality=outcomes.death.to_numpy())
    return reading.records({"ventilation": frozenset({"MechVent"})})


def read_physionet2019(folder: str | Path, sets: Any = None) -> Records:
    """Read hourly ICU stays, with the onset of sepsis as the timed outcome "sepsis".

    A septic patient's record is cut soon after the onset, so its end is no discharge,
    and its length gives the label away: predict at fixed times. Deaths are not
    recorded. ``records.labels`` holds each stay's ``set``, and ``septic``.

    Args:
        folder: Holds ``training_setA`` and ``training_setB``, as archives or unpacked.
        sets: "a" or "b", or both in a list. By default, all that are there.
    """
    names = {"a": "training_setA", "b": "training_setB"}
    wanted = ["iculos", "age", "gender", "unit1", "unit2", "hospadmtime", "sepsislabel"]
    reading = _Reading()
    for letter, path in find_sets(folder, names, sets).items():
        bundle = read_bundle(
            path, r"p(\d+)\.psv", "|", dict.fromkeys(wanted, pa.float64())
        )
        stays, septic = _stays_2019(bundle, reading)
        reading.add(stays, set=letter, septic=septic)
    return reading.records({"sepsis": frozenset({"sepsis"})})


class _Reading:
    """The sets read so far."""

    def __init__(self) -> None:
        self.events, self.report = EventTable(), Report()
        self.stays: list[pd.DataFrame] = []
        self.labels: list[pd.DataFrame] = []
        self.n_stays = 0

    def add(self, stays: pd.DataFrame, **labels: Any) -> None:
        self.stays.append(stays.assign(patient_id=stays.stay_id, admitted_at=ORIGIN))
        self.labels.append(pd.DataFrame(labels, index=pd.Index(stays.stay_id)))
        self.n_stays += len(stays)

    def records(self, outcomes: dict[str, frozenset[str]]) -> Records:
        stays = pd.concat(self.stays, ignore_index=True)
        if stays.stay_id.duplicated().any():
            raise InputError("Two sets hold a file of the same name: is one a copy?")
        labels = pd.concat(self.labels)
        label = labels.columns[-1]
        if labels[label].notna().all():
            labels = labels.astype({label: "int64"})
        return Records(
            stays,
            self.events.to_frame(stays.stay_id),
            attrition_table([("Intensive care stays", len(stays), len(stays), "")]),
            self.report.to_frame(),
            outcomes=outcomes,
            labels=labels,
        )


def _series_2012(bundle: Bundle, reading: _Reading) -> pd.DataFrame:
    """Add a set's events, and return its stays with their static features."""
    rows, count = bundle.rows, reading.report.count
    clock, clocks = coded(rows["time"])
    name, names = coded(rows["parameter"])
    usual = {word.lower(): word for word in DESCRIPTORS + SERIES_2012}
    names = [usual.get(word.strip().lower(), word.strip()) for word in names]
    value = rows["value"].to_numpy().copy()

    def named(*wanted: str) -> np.ndarray:
        return np.isin(names, wanted)[name]

    times = [re.fullmatch(r"\s*(\d{1,4}):([0-5]\d)(:00)?\s*", text) for text in clocks]
    minutes = np.array([int(t[1]) * 60 + int(t[2]) if t else -1 for t in times])[clock]
    if (bad := (minutes < 0) & ~named("")).any():
        raise bundle.refuse(bad.argmax(), "Time must be hours and minutes, like 07:30")
    unknown = ((value == -1) | ~np.isfinite(value)) & ~named("")
    count("series", "dropped", "no parameter name", named("").sum())
    count("series", "dropped", "value is -1 or empty: unknown", unknown.sum())
    value[unknown] = np.nan
    for word, (low, high) in POSSIBLE.items():
        impossible = named(word) & ((value < low) | (value > high))
        count(
            "series", "changed", "impossible value: kept without it", impossible.sum()
        )
        value[impossible] = np.nan

    def at_admission(word: str) -> pd.Series:
        first = np.flatnonzero(named(word) & (minutes == 0))
        files, positions = np.unique(bundle.file[first], return_index=True)
        values = np.full(len(bundle.numbers), np.nan)
        values[files] = value[first[positions]]
        return pd.Series(values)

    stays = pd.DataFrame(
        {
            "stay_id": bundle.numbers,
            "age": at_admission("Age"),
            "sex": in_words(at_admission("Gender"), SEXES),
            "height": at_admission("Height"),
            "weight": at_admission("Weight"),
            "icu_type": in_words(at_admission("ICUType"), UNITS_2012),
        }
    )
    keep = ~(unknown | named("") | (named(*DESCRIPTORS) & (minutes == 0)))
    off = named("MechVent") & (value == 0)
    count("series", "dropped", "MechVent is 0: not ventilated", off.sum())
    keep &= ~off
    treated = named("MechVent")[keep]
    time = ORIGIN + minutes[keep] * MINUTE
    reading.events.add(
        bundle.file[keep] + reading.n_stays,
        (treated.astype(np.int8), ["measurement", "treatment"]),
        (name[keep], names),
        time,
        time,
        value[keep],
    )
    return stays


def _outcomes_2012(
    path: Path, letter: str, bundle: Bundle, report: Report
) -> pd.DataFrame:
    """`days` in hospital and `death` for each of the set's stays; NaN if unknown."""
    wanted = {
        "RecordID": Column("id"),
        "Length_of_stay": Column("number"),
        "In-hospital_death": Column("flag"),
    }
    files = [
        file
        for folder in ([path.parent, path] if path.is_dir() else [path.parent])
        for file in folder.glob("[Oo][Uu]*")
        if re.fullmatch(rf"outcomes-{letter}\.(txt|csv)(\.gz)?", file.name.lower())
    ]
    raw = open_table(files[0], ["recordid"]) if files else None
    if raw and (missing := wanted.keys() - match_columns(raw.names, wanted).keys()):
        raise InputError(f"{raw.label} has no column {', '.join(sorted(missing))}.")
    with Workspace() as workspace:
        workspace.load("outcomes", [raw] if raw else [], wanted)
        table = workspace.db.sql("SELECT DISTINCT * FROM outcomes").to_arrow_table()
    outcomes = table.rename_columns(["id", "days", "death"]).to_pandas().set_index("id")
    if outcomes.index.has_duplicates:
        raise InputError(f"{files[0].name} gives one RecordID two different outcomes.")
    matched = outcomes.index.isin(bundle.numbers).sum()
    report.count("outcomes", "dropped", "no file of series", len(outcomes) - matched)
    unlabelled = len(bundle.numbers) - matched
    report.count("stays", "changed", "no outcome: kept without a label", unlabelled)
    return outcomes.astype("float64").reindex(bundle.numbers)


def _discharge_2012(days: pd.Series, report: Report) -> np.ndarray:
    """Whole days since admission; but every patient was in the unit for 48 hours."""
    unknown, short = days < 0, days.between(0, 2)
    report.count(
        "stays", "changed", "length of stay unknown: no discharge", unknown.sum()
    )
    reason = "length of stay of 2 days or less: discharged just after hour 48"
    report.count("stays", "re-timed", reason, short.sum())
    length = pd.to_timedelta(days.mask(unknown), unit="D").mask(
        short, 48 * HOUR + MINUTE
    )
    return (ORIGIN + length).to_numpy()


def _stays_2019(bundle: Bundle, reading: _Reading) -> tuple[pd.DataFrame, np.ndarray]:
    """Add a set's events, and return its stays and which of them are septic."""
    rows, file, count = bundle.rows, bundle.file, reading.report.count
    hour = rows["iculos"].to_numpy()
    label = rows["sepsislabel"].to_numpy()
    blank = np.isnan(hour) & np.isnan(label)
    if (bad := ~blank & ~((hour >= 1) & (hour < 1e5) & np.isin(label, [0, 1]))).any():
        raise bundle.refuse(
            bad.argmax(), "ICULOS must be an hour from 1, and SepsisLabel 0 or 1"
        )
    # Row h sums up the hour that ends at h, so is stamped in its last minute.
    time = ORIGIN + np.where(blank, 1, hour * 60).astype(np.int64) * MINUTE - MINUTE
    spellings = {name.lower(): name for name in SERIES_2019}
    for name in spellings.keys() & rows.column_names:
        value = rows[name].to_numpy()
        has = np.flatnonzero(np.isfinite(value) & ~blank)
        stay = file[has] + reading.n_stays
        reading.events.add(
            stay, "measurement", spellings[name], time[has], time[has], value[has]
        )

    facts = rows.select(
        ["age", "gender", "unit1", "unit2", "hospadmtime", "iculos"]
    ).to_pandas()
    facts["flagged"] = np.where(label == 1, hour, np.nan)
    by_stay = facts.groupby(file)
    first, start, end = (
        by_stay.head(1).reset_index(drop=True),
        by_stay.iculos.min(),
        by_stay.iculos.max(),
    )
    flagged = by_stay.flagged.min().to_numpy()
    septic = ~np.isnan(flagged)
    # A label that is 1 from the first row hides when it turned, so take the earliest.
    early = flagged == start.to_numpy()
    count(
        "stays", "re-timed", "septic from the first row: onset put there", early.sum()
    )
    count("stays", "changed", "record cut after sepsis: no discharge", septic.sum())
    onset_hour = np.where(early, flagged - 1, flagged + WARNING_HOURS)[septic]
    onset = ORIGIN + onset_hour.astype(np.int64) * HOUR
    never = np.full(len(onset), np.datetime64("NaT", "us"))  # so that it is no input
    stay = np.flatnonzero(septic) + reading.n_stays
    reading.events.add(stay, "outcome", "sepsis", onset, never)

    unit = first.unit1.fillna(0) + 2 * first.unit2.fillna(0)
    length = pd.to_timedelta(end.mask(septic), unit="h") + MINUTE
    stays = pd.DataFrame(
        {
            "stay_id": bundle.numbers,
            "discharged_at": ORIGIN + length,
            "died": False,
            "age": first.age,
            "sex": in_words(first.gender, SEXES),
            "icu_type": in_words(unit, {1: "medical", 2: "surgical"}),
            "hours_before_icu": (-first.hospadmtime).clip(lower=0),
        }
    )
    return stays, septic
