"""Writes `Records` in the Medical Event Data Standard (MEDS), version 0.4."""

import json
import tempfile
from importlib.metadata import version
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from ..checks import InputError
from ..progress import progress
from ..records import Records, Split

#: Stays, labels and outcomes, for which MEDS has no place. Other tools ignore the file.
OWN_STAYS = "metadata/ehrbook_stays.parquet"
SUBJECTS_IN_SHARD = 5000

_TIME = pa.timestamp("us")
_STANDARD = {
    "subject_id": pa.int64(),
    "time": _TIME,
    "code": pa.string(),
    "numeric_value": pa.float32(),
}
_EXTRA = {"stay_row": pa.int64(), "family": pa.string(), "source_code": pa.string()}
_EXTRA |= {"value": pa.float64(), "unit": pa.string(), "billed": pa.bool_()}
_EXTRA |= {"occurred_at": _TIME, "known_at": _TIME}
_SCHEMA = pa.schema(_STANDARD | _EXTRA)


def write_meds(
    records: Records, folder: str | Path, split: Split | None = None
) -> Path:
    """Write a MEDS data set, which `read_meds` reads back unchanged.

    An event's ``time`` is when it was *known*, so that other tools cannot leak it.
    Its code is ``family//code//unit``. Patients with text ids are numbered from 1.

    Args:
        records: From any reader.
        folder: A new or empty folder. It appears only once it is complete.
        split: Patients to list as train, tuning and held_out.

    Returns:
        The folder.
    """
    if not isinstance(records, Records):
        raise InputError(f"records must be Records, not a {type(records).__name__}.")
    folder = Path(folder).expanduser().resolve()
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Choose a new folder.")
    try:
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent, prefix=".meds-") as scratch:
            _write(records, Path(scratch) / "meds", folder.name, split)
            (Path(scratch) / "meds").replace(folder)
    except OSError as error:
        raise InputError(f"{folder} cannot be written: {error.strerror}.") from None
    return folder


def _write(records: Records, root: Path, name: str, split: Split | None) -> None:
    (root / "data").mkdir(parents=True)
    (root / "metadata").mkdir()
    stays = records.stays
    place = pd.factorize(stays.patient_id, sort=True)[0]
    numeric = pd.api.types.is_integer_dtype(stays.patient_id)
    subject = stays.patient_id.to_numpy("int64") if numeric else place + 1
    shard, marks = place // SUBJECTS_IN_SHARD, _marks(records)
    descriptions = dict.fromkeys(marks.code)
    for number in progress(range(shard.max(initial=0) + 1), "Writing MEDS"):
        chosen = (shard == number)[records.event_stay]
        events = _events(records, chosen)
        for code, own in events[["code", "source_code"]].drop_duplicates().values:
            descriptions[code] = records.names.get(own)
        tables = [
            _as_table(rows.assign(subject_id=subject[rows.stay_row]))
            for rows in (marks[shard[marks.stay_row] == number], events)
        ]
        table = pa.concat_tables(tables).sort_by(
            [("subject_id", "ascending"), ("time", "ascending")]
        )
        pq.write_table(table, root / "data" / f"{number}.parquet")

    codes = {
        "code": pa.array(descriptions, pa.string()),
        "description": pa.array(descriptions.values(), pa.string()),
        "parent_codes": pa.nulls(len(descriptions), pa.list_(pa.string())),
    }
    pq.write_table(pa.table(codes), root / "metadata" / "codes.parquet")
    dataset: dict[str, object] = {
        "dataset_name": name,
        "etl_name": "ehrbook",
        "meds_version": "0.4.1",
    }
    dataset |= {
        "etl_version": version("ehrbook"),
        "other_extension_columns": list(_EXTRA),
    }
    (root / "metadata" / "dataset.json").write_text(json.dumps(dataset, indent=2))
    if split is not None:
        parts = {
            "train": split.train,
            "tuning": split.validation,
            "held_out": split.test,
        }
        pairs = [
            {"subject_id": int(i), "split": part}
            for part, patients in parts.items()
            for i in np.unique(subject[stays.patient_id.isin(patients)])
        ]
        schema = pa.schema({"subject_id": pa.int64(), "split": pa.string()})
        pq.write_table(
            pa.Table.from_pylist(pairs, schema),
            root / "metadata" / "subject_splits.parquet",
        )

    labels = {f"label {label}": label for label in records.labels}
    own = stays.assign(
        **{k: records.labels[v].reindex(stays.stay_id).array for k, v in labels.items()}
    )
    outcomes = {outcome: sorted(codes) for outcome, codes in records.outcomes.items()}
    about = {"labels": labels, "outcomes": outcomes, "names": dict(records.names)}
    own.attrs = {"ehrbook": json.dumps(about)}
    own.to_parquet(root / OWN_STAYS, index=False)


def _as_table(rows: pd.DataFrame) -> pa.Table:
    columns = [
        pa.array(rows[f.name], from_pandas=True).cast(f.type, safe=False)
        if f.name in rows
        else pa.nulls(len(rows), f.type)
        for f in _SCHEMA
    ]
    return pa.table(columns, schema=_SCHEMA)


def _events(records: Records, chosen: np.ndarray) -> pd.DataFrame:
    events = records.events[chosen].rename(columns={"code": "source_code"})
    events["stay_row"] = records.event_stay[chosen]
    # A null time would mean "known from the start": put such events after all others.
    last = (
        events[["occurred_at", "known_at"]]
        .max(axis=1)
        .groupby(events.stay_row)
        .transform("max")
    )
    kinds = events.groupby(["family", "source_code", "unit"], observed=True)
    names = ["//".join(filter(None, kind)) for kind in kinds.size().index]
    return events.assign(
        time=events.known_at.fillna(last),
        code=pd.array(names, dtype="str").take(kinds.ngroup().to_numpy()),
        numeric_value=events.value,
    )


def _marks(records: Records) -> pd.DataFrame:
    """Rows for admissions, static features, discharges and deaths."""
    stays = records.stays.rename_axis("stay_row")
    start, end = stays.admitted_at, stays.discharged_at
    rows = [pd.DataFrame({"time": start, "code": "HOSPITAL_ADMISSION"})]
    for name in records.static_columns:
        values = stays[name].dropna()
        if pd.api.types.is_numeric_dtype(values):
            columns = {"code": f"static//{name}", "numeric_value": values.astype(float)}
        else:
            columns = {"code": f"static//{name}//" + values.astype("str")}
        rows.append(pd.DataFrame({"time": start[values.index], **columns}))
    rows.append(pd.DataFrame({"time": end.dropna(), "code": "HOSPITAL_DISCHARGE"}))
    rows.append(pd.DataFrame({"time": end[stays.died].dropna(), "code": "MEDS_DEATH"}))
    return pd.concat(rows).rename_axis("stay_row").reset_index()
