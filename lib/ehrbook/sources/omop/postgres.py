"""The PostgreSQL engine."""

import io
import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa
from pyarrow import csv

from ...checks import InputError
from .cohorts import Cohort
from .databases import Database, spelt

_PIECE_BYTES = 64 * 2**20


class Postgres(Database):
    """A PostgreSQL server, read in one transaction so that all counts agree."""

    dialect = "postgres"

    def __init__(self, url: str, schema: str | None, cohort: Cohort) -> None:
        super().__init__("The PostgreSQL database", schema, cohort)
        try:
            import psycopg
        except ImportError:
            raise InputError(
                "Reading PostgreSQL needs: pip install 'ehrbook[postgres]'"
            ) from None
        self._psycopg = psycopg
        self._shared: dict[str, str] = {}
        try:
            options: Any = {"connect_timeout": 15}
            options |= psycopg.conninfo.conninfo_to_dict(url)
            self._db = psycopg.connect(**options | {"client_encoding": "utf8"})
        except psycopg.ProgrammingError:
            raise InputError(
                "source is not a URL like postgresql://user@host/database."
            ) from None
        except psycopg.Error as error:
            raise InputError(
                f"PostgreSQL refused the connection: {str(error).splitlines()[0]}. "
                "A password belongs in PGPASSWORD or ~/.pgpass."
            ) from None
        self._db.read_only = True
        self._db.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
        self._db.execute(
            "SET LOCAL TimeZone = 'UTC'; SET LOCAL DateStyle = 'ISO'; "
            "SET LOCAL extra_float_digits = 3; SET LOCAL jit = off; "
            # A wrong guess at a row count would make a nested loop quadratic.
            "SET LOCAL enable_nestloop = off"
        )

    def __exit__(self, *_: object) -> None:
        self._db.close()

    def list_tables(self, schema: str | None) -> list[tuple[str, ...]]:
        # pg_class also lists tables that the user may not read: none is missed unseen.
        tables = self._db.execute(
            "SELECT nspname, relname, pg_table_is_visible(c.oid) FROM pg_class AS c "
            "JOIN pg_namespace AS n ON n.oid = relnamespace "
            "WHERE relkind IN ('r', 'p', 'v', 'm', 'f')"
        ).fetchall()
        if not schema:
            return [(space, name) for space, name, visible in tables if visible]
        schema = spelt(schema, sorted({row[0] for row in tables}), "The database")
        return [(space, name) for space, name, _ in tables if space == schema]

    def list_columns(self, query: str) -> dict[str, str]:
        names = {"int2": "int", "int4": "int", "int8": "int", "bpchar": "char"}
        names |= {"float4": "real", "float8": "double"}
        try:
            columns = self._db.execute(
                f"SELECT * FROM ({query}) AS q LIMIT 0"
            ).description
        except self._psycopg.Error as error:
            raise self.failure(type(error).__name__) from None
        return {
            c.name: names.get(c.type_display, c.type_display) for c in columns or ()
        }

    def share(self, name: str, table: pa.Table) -> str:
        """A read-only session can create no table, so ours goes into each query."""
        arrays = []
        for column in table.columns:
            kind = "timestamp" if pa.types.is_timestamp(column.type) else "bigint"
            items = ",".join(column.cast(pa.string()).to_pylist())
            arrays.append(f"'{{{items}}}'::{kind}[]")
        names = ", ".join(table.column_names)
        rows = f"(SELECT * FROM unnest({', '.join(arrays)}) AS u({names}))"
        self._shared[placeholder := f"shared_{uuid.uuid4().hex}"] = rows
        return placeholder

    def run(self, sql: str) -> Iterator[pa.Table]:
        for placeholder, rows in self._shared.items():
            sql = sql.replace(placeholder, rows)
        arrow = {"int": pa.int64(), "double": pa.float64(), "bool": pa.bool_()}
        arrow["timestamp"] = pa.timestamp("us")
        schema = pa.schema(
            {n: arrow.get(t, pa.string()) for n, t in self.list_columns(sql).items()}
        )
        yield schema.empty_table()
        try:
            with self._db.cursor().copy(f"COPY ({sql}) TO STDOUT (FORMAT csv)") as copy:
                lines = bytearray()
                for line in copy:
                    lines += line
                    if len(lines) > _PIECE_BYTES:
                        yield _from_csv(lines, schema)
                        lines.clear()
            if lines:
                yield _from_csv(lines, schema)
        except (self._psycopg.Error, pa.ArrowException) as error:
            raise self.failure(type(error).__name__) from None


def _from_csv(lines: bytearray, schema: pa.Schema) -> pa.Table:
    return csv.read_csv(
        io.BytesIO(lines),
        csv.ReadOptions(column_names=schema.names, block_size=len(lines) + 1),
        csv.ParseOptions(newlines_in_values=True),
        csv.ConvertOptions(
            column_types=schema,
            null_values=[""],
            strings_can_be_null=True,
            true_values=["t"],
            false_values=["f"],
        ),
    )
