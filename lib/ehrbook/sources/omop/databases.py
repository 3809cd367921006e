"""What engines that hold OMOP tables already have in common, and the DuckDB file.

Each is only read. An engine's own error can quote a patient's value, so only its kind
is passed on.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from pathlib import Path
from typing import Self

import duckdb
import pyarrow as pa

from ...checks import InputError, nearest
from ..loading import match_columns
from ..spellings import CAUSES, TYPES, Kind, identifier
from ..workspace import Workspace
from .cohorts import Cohort
from .schema import TABLES, check_columns
from .sql import translate

_SINGLE = ("float", "real")
_TEXTS = ("varchar", "string", "text", "char")


class Database(ABC):
    """Finds OMOP's tables in a schema, and gives them the columns in `TABLES`."""

    dialect: str

    def __init__(self, label: str, schema: str | None, cohort: Cohort) -> None:
        self.label = label + (f", schema {schema!r}," if schema else "")
        self._names = {table: (schema, table) for table in TABLES}
        self._names["cohort"] = (cohort.cohort_schema or schema, cohort.cohort_table)
        self._catalog: dict[str | None, dict[str, tuple[str, ...]]] = {}

    @abstractmethod
    def list_tables(self, schema: str | None) -> list[tuple[str, ...]]:
        """The full name, in parts, of each table in a schema or the default one."""

    @abstractmethod
    def list_columns(self, query: str) -> dict[str, str]:
        """The type of each column of a query in the engine's own dialect."""

    @abstractmethod
    def run(self, sql: str) -> Iterator[pa.Table]:
        """The result of SQL in the engine's own dialect."""

    @abstractmethod
    def __exit__(self, *_: object) -> None: ...

    def __enter__(self) -> Self:
        return self

    def fetch(self, sql: str) -> Iterator[pa.Table]:
        return self.run(translate(sql, self.dialect))

    def has(self, table: str) -> bool:
        return self._find(table) is not None

    def release(self, table: str) -> None:  # noqa: B027  (nothing was loaded)
        pass

    def table(self, table: str, where: str = "true") -> str:
        wanted = TABLES[table]
        columns = {n: f"CAST(NULL AS {TYPES[c.kind]})" for n, c in wanted.items()}
        source = "WHERE FALSE"
        if parts := self._find(table):
            name = ".".join(map(identifier, parts))
            source = f"FROM {name}"
            types = self.list_columns(translate(f"SELECT * {source}", self.dialect))
            found = match_columns({column: column for column in types}, wanted)
            check_columns(table, f"The table {parts[-1]}", found)
            for ours, theirs in found.items():
                kind, held = wanted[ours].kind, types[theirs].lower()
                columns[ours] = _cast(identifier(theirs), held, kind)
                if self._misread(identifier(theirs), held, kind, source):
                    cause = "is not a number" if kind == "number" else CAUSES[kind]
                    raise InputError(f"A value of {parts[-1]}.{theirs} {cause}.")
        return (
            f"(SELECT {', '.join(f'{x} AS {n}' for n, x in columns.items())} {source})"
        )

    def failure(self, kind: str) -> InputError:
        """The refusal for a query that the engine could not run."""
        return InputError(
            f"{self.label} could not run a query: {kind}. Check that you may read the "
            "tables, and that ids, numbers and dates have the types that OMOP gives "
            "them. The engine's own message is not shown, as it can quote a patient."
        )

    def _find(self, table: str) -> tuple[str, ...] | None:
        schema, name = self._names[table]
        if schema not in self._catalog:
            # Of PERSON and person, the name that needs no quotes comes last and wins.
            tables = sorted(self.list_tables(schema), key=lambda parts: parts[-1])
            self._catalog[schema] = {parts[-1].lower(): parts for parts in tables}
        return self._catalog[schema].get(name.lower())

    def _misread(self, x: str, held: str, kind: Kind, source: str) -> bool:
        """Whether a column of floats or text has a rounded id or a value of no use."""
        tests = []
        if kind == "id" and (held in _SINGLE or held.startswith("double")):
            limit = 2**24 if held in _SINGLE else 2**53
            tests.append(f"{x} <> FLOOR({x}) OR ABS({x}) >= {limit}")
        elif kind != "text" and held.startswith(_TEXTS):
            if kind == "id":
                tests.append(f"LOWER({x}) LIKE '%e+1%'")
                tests.append(f"({x} LIKE '%.%' AND LENGTH({x}) > 17)")
            # Spark would write a failed cast's value to its log. PostgreSQL cannot try.
            if self.dialect != "postgres":
                tried = _cast(x, held, kind, "TRY_CAST")
                tests.append(f"(TRIM({x}) <> '' AND {tried} IS NULL)")
        sql = f"SELECT 1 AS one {source} WHERE {' OR '.join(tests)} LIMIT 1"
        return bool(tests) and any(map(len, self.fetch(sql)))


def _cast(x: str, held: str, kind: Kind, cast: str = "CAST") -> str:
    if held in _SINGLE and kind == "number":
        x = f"CAST({x} AS VARCHAR)"  # or 0.7 would come back as 0.699999988
    elif held.startswith(_TEXTS) and kind != "text":
        x = f"NULLIF(TRIM({x}), '')"
        x = f"{cast}({x} AS DECIMAL(38, 0))" if kind == "id" else x
    return f"{cast}({x} AS {TYPES[kind]})"


def spelt(schema: str, schemas: list[str], label: str) -> str:
    """A schema's name as the database spells it."""
    alike = [name for name in schemas if name.lower() == schema.lower()]
    if not alike:
        hint = f" Did you mean {nearest(schema, schemas)!r}?" if schemas else ""
        raise InputError(f"{label} has no schema {schema!r} that you may read.{hint}")
    return schema if schema in alike else alike[0]


class DuckDBFile(Database):
    """A DuckDB database in a file."""

    dialect = "duckdb"

    def __init__(self, path: Path, schema: str | None, cohort: Cohort) -> None:
        super().__init__(f"The database {path}", schema, cohort)
        self._workspace = Workspace()
        try:
            self._workspace.attach(path)
        except duckdb.Error:
            self._workspace.__exit__()
            raise InputError(
                f"{path} cannot be opened. The source must be a folder of tables "
                "(unpack an archive first), or a DuckDB file that no one is writing to."
            ) from None
        self.share = self._workspace.share

    def __exit__(self, *_: object) -> None:
        self._workspace.__exit__()

    def list_tables(self, schema: str | None) -> list[tuple[str, ...]]:
        tables = self._workspace.db.execute(
            "SELECT table_catalog, table_schema, table_name "
            "FROM information_schema.tables WHERE table_catalog = 'source'"
        ).fetchall()
        if schema:
            schema = spelt(
                schema, sorted({parts[1] for parts in tables}), "The database"
            )
        return [parts for parts in tables if parts[1] == (schema or "main")]

    def list_columns(self, query: str) -> dict[str, str]:
        rows = pa.concat_tables(self.run(f"DESCRIBE {query}")).to_pydict()
        return dict(zip(rows["column_name"], rows["column_type"], strict=True))

    def run(self, sql: str) -> Iterator[pa.Table]:
        try:
            yield from self._workspace.fetch(sql)
        except (duckdb.Error, OSError, pa.ArrowException) as error:
            raise self.failure(type(error).__name__) from None
