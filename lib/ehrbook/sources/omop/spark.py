"""The Spark engine."""

import uuid
from collections.abc import Iterator
from typing import Any

import pyarrow as pa

from .cohorts import Cohort
from .databases import Database


class Spark(Database):
    """A user's Spark session: its temporary views, or the tables of a schema."""

    dialect = "spark"

    def __init__(self, session: Any, schema: str | None, cohort: Cohort) -> None:
        super().__init__("The Spark session", schema, cohort)
        self._spark = session
        self._views: list[str] = []

    def __exit__(self, *_: object) -> None:
        for view in self._views:
            self._spark.catalog.dropTempView(view)

    def list_tables(self, schema: str | None) -> list[tuple[str, ...]]:
        parts = schema.split(".") if schema else []  # catalog.schema
        quoted = ".".join("`" + part.replace("`", "``") + "`" for part in parts)
        (rows,) = self.run(f"SHOW TABLES IN {quoted}" if parts else "SHOW TABLES")
        return [
            (*parts, row["tableName"])
            for row in rows.to_pylist()
            if not (parts and row["isTemporary"])
        ]

    def list_columns(self, query: str) -> dict[str, str]:
        return dict(self._guarded(lambda: self._spark.sql(query).dtypes))

    def share(self, name: str, table: pa.Table) -> str:
        layout = ", ".join(
            f"{f.name} {'timestamp_ntz' if pa.types.is_timestamp(f.type) else 'bigint'}"
            for f in table.schema
        )
        self._views.append(view := f"ehrbook_{uuid.uuid4().hex}")
        self._spark.createDataFrame(table, layout).createTempView(view)
        return view

    def run(self, sql: str) -> Iterator[pa.Table]:
        yield self._guarded(lambda: self._spark.sql(sql).toArrow())

    def _guarded(self, action: Any) -> Any:
        from py4j.protocol import Py4JError
        from pyspark.errors import PySparkException

        try:
            return action()
        except (PySparkException, Py4JError) as error:
            condition = isinstance(error, PySparkException) and error.getCondition()
            raise self.failure(condition or type(error).__name__) from None
