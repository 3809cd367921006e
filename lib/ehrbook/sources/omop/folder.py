"""An OMOP export in files, loaded into DuckDB one table at a time."""

import re
from pathlib import Path

from ...checks import InputError
from ..files import (
    PARQUET,
    TEXT,
    RawTable,
    is_table,
    open_table,
    plain_name,
    shards,
    suffix,
)
from ..loading import match_columns
from ..workspace import Workspace
from .schema import TABLES, check_columns

_UNREAD = (
    ".xlsx",
    ".xls",
    ".zip",
    ".bz2",
    ".xz",
    ".zst",
    ".json",
    ".sas7bdat",
    ".avro",
)
_EXTENSIONS = re.compile(
    rf"({'|'.join(map(re.escape, (*TEXT, *PARQUET, *_UNREAD)))}|\.gz|\.snappy|\.zstd)+$"
)


def table_of(path: Path) -> tuple[str, bool]:
    """The table that a file or folder is named after, and whether it is a shard."""
    name = plain_name(_EXTENSIONS.sub("", path.name.lower()))
    # BigQuery numbers its shards, and DBeaver adds the time of the export.
    whole = re.sub(r"[_.](part_?)?\d+$", "", name)
    # A database's tools put its schema first: cdm.person.csv.
    return whole.rpartition(".")[2], whole != name


class Folder(Workspace):
    """The engine for CSV, TSV and Parquet files.

    Args:
        folder: Holds one file, or one folder of shards, for each table.
        cohort_table: The name of the OHDSI cohort table, if one is needed.
        day_first: As for `Workspace`.
        encoding: Of text files that have no byte-order mark.
    """

    def __init__(
        self,
        folder: Path,
        cohort_table: str | None,
        day_first: bool | None,
        encoding: str,
    ) -> None:
        self.label = f"The folder {folder}"
        names = {table: table for table in TABLES if table != "cohort"}
        if cohort_table:
            names[plain_name(cohort_table)] = "cohort"
        found: dict[str, list[Path]] = {}
        for path in sorted(folder.iterdir()):
            name = table_of(path)[0]
            if name in names and (path.is_dir() or is_table(path)):
                found.setdefault(names[name], []).append(path)
            elif name in names and suffix(path) in _UNREAD:
                found.setdefault(names[name], [])
        self._raws = {
            table: _open(table, paths, encoding) for table, paths in found.items()
        }
        super().__init__(day_first)
        for table, raws in self._raws.items():
            self.expect(raws, TABLES[table])
        self._loaded: set[str] = set()

    def has(self, table: str) -> bool:
        """Whether the export includes this table."""
        return bool(self._raws.get(table))

    def table(self, table: str, where: str = "true") -> str:
        """Load a table, or at least its rows `where`; returns its name."""
        if table not in self._loaded:
            self.load(table, self._raws.get(table, []), TABLES[table], where)
            self._loaded.add(table)
        return table

    def release(self, table: str) -> None:
        """Free a table's memory."""
        self.db.execute(f"DROP TABLE {table}")
        self._loaded.remove(table)


def _open(table: str, paths: list[Path], encoding: str) -> list[RawTable]:
    if not paths:
        raise InputError(
            f"{table} is in a format that cannot be read. Save it as CSV or Parquet."
        )
    numbered = all(table_of(path)[1] and path.is_file() for path in paths)
    if len(paths) > 1 and not (numbered and len(set(map(suffix, paths))) == 1):
        names = " and ".join(path.name for path in paths[:3])
        raise InputError(f"{names} could each be the table {table}. Keep only one.")
    raws = []
    for file in (file for path in paths for file in shards(path)):
        # The vocabulary files from Athena are tab-separated and quote nothing.
        if raw := open_table(file, TABLES[table], encoding, quotes=table != "concept"):
            check_columns(table, raw.label, match_columns(raw.names, TABLES[table]))
            raws.append(raw)
    inside = (file for path in paths if path.is_dir() for file in path.glob("[!._]*"))
    if not raws and any(file.stat().st_size for file in inside):
        raise InputError(f"{paths[0]} holds no file named .csv, .tsv or .parquet.")
    return raws
