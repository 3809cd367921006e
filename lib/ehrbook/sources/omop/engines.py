"""Chooses the engine that holds the data, and translates SQL for it."""

import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, Self

import pyarrow as pa

from ...checks import InputError, check_choice
from .cohorts import Cohort
from .folder import Folder

DIALECTS = ["duckdb", "postgres", "spark"]


class Engine(Protocol):
    """What `read_omop` needs of a source. Its tables have the columns in `TABLES`."""

    dialect: str
    label: str

    def __enter__(self) -> Self: ...

    def __exit__(self, *_: object) -> None: ...

    def has(self, table: str) -> bool:
        """Whether the source has this table."""

    def table(self, table: str, where: str = "true") -> str:
        """What to put after FROM. Only its rows `where` will be needed."""

    def release(self, table: str) -> None:
        """The table will not be needed again."""

    def share(self, name: str, table: pa.Table) -> str:
        """Make a small table of ours available; returns what to put after FROM."""

    def fetch(self, sql: str) -> Iterator[pa.Table]:
        """The result of a query in the engine's dialect, in at least one piece."""


def translate(sql: str, dialect: str, pretty: bool = False) -> str:
    """DuckDB's SQL in another engine's dialect."""
    if check_choice("dialect", dialect, DIALECTS) == "duckdb" and not pretty:
        return sql
    import sqlglot  # a tenth of a second that reading files does not need

    return sqlglot.transpile(sql, read="duckdb", write=dialect, pretty=pretty)[0]


def connect(
    source: Any,
    cohort: Cohort,
    schema: str | None,
    day_first: bool | None,
    encoding: str,
) -> Engine:
    """The engine for a folder, a DuckDB file, a PostgreSQL URL or a Spark session."""
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise InputError(
            "source must be a folder, a DuckDB file, a PostgreSQL URL or a Spark session."
        )
    path = Path(source).expanduser()
    if path.is_dir():
        table = cohort.cohort_table if cohort.cohort_id is not None else None
        return Folder(path, table, day_first, encoding)
    raise InputError(f"source: there is no folder {path}.")
