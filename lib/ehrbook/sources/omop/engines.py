"""Chooses the engine that holds the data."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Protocol, Self

import pyarrow as pa

from ...checks import InputError
from .cohorts import Cohort
from .databases import DuckDBFile
from .folder import Folder
from .postgres import Postgres
from .spark import Spark

_SOURCES = "a folder, a DuckDB file, a PostgreSQL URL or a Spark session"


class Engine(Protocol):
    """What `read_omop` needs of a source. Its tables have the columns in `TABLES`."""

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
        """The result of a query in DuckDB's dialect, in at least one piece."""


def connect(
    source: Any,
    cohort: Cohort,
    schema: str | None,
    day_first: bool | None,
    encoding: str,
) -> Engine:
    """The engine for a folder, a DuckDB file, a PostgreSQL URL or a Spark session."""
    if not isinstance(schema, str | None):
        raise InputError(f"schema must be a name, not {schema!r}.")
    if type(source).__name__ == "SparkSession":
        return Spark(source, schema, cohort)
    if not isinstance(source, str | os.PathLike) or not str(source).strip():
        raise InputError(f"source must be {_SOURCES}.")
    text = str(source).strip()
    if re.search(r"^[\w+:]+://[^@]*:[^@]*@|(password|pwd)\s*=", text, re.IGNORECASE):
        raise InputError(
            "source holds a password, which would be copied into notebooks and logs. "
            "Leave it out, and put it in PGPASSWORD or ~/.pgpass."
        )
    if re.match(r"postgres(ql)?(\+\w+)?://", text):
        return Postgres(re.sub(r"^\w+(\+\w+)?", "postgresql", text), schema, cohort)
    if "://" in text:
        raise InputError(f"source must be {_SOURCES}; no other kind of URL is read.")
    path = Path(source).expanduser()
    if os.path.isfile(path):
        return DuckDBFile(path, schema, cohort)
    if not os.path.isdir(path):
        raise InputError(f"source: there is no folder or file {path}.")
    if schema:
        raise InputError(f"schema is for a database, but {path} is a folder.")
    table = cohort.cohort_table if cohort.cohort_id is not None else None
    return Folder(path, table, day_first, encoding)
