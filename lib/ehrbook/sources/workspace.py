"""A private DuckDB database into which users' files are loaded, typed and checked."""

import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Self

import duckdb
import pandas as pd
import pyarrow as pa

from ..checks import check_flag
from .files import RawTable
from .loading import Columns, Loading
from .spellings import TYPES, identifier, literal

BATCH_ROWS = 500_000
MEMORY = "800MB"  # past this DuckDB spills to a private folder, removed at the end


class Workspace:
    """Loads tables and runs SQL on them. No message of its own quotes a value.

    Args:
        day_first: Whether 01/02/2020 is the first of February. If None, the dates
            themselves must show it.
    """

    def __init__(self, day_first: bool | None = None) -> None:
        self.day_first = (
            None if day_first is None else check_flag("day_first", day_first)
        )
        self._export: list[Loading] = []
        self._spill = tempfile.TemporaryDirectory(prefix="ehrbook-")
        self.db = duckdb.connect(
            config={
                "memory_limit": MEMORY,
                "temp_directory": self._spill.name,
                "autoinstall_known_extensions": False,
            }
        )
        self.db.execute("SET TimeZone = 'UTC'")
        # In Jupyter without ipywidgets the bar is off, and changing it is an error.
        with suppress(duckdb.InvalidInputException):
            self.db.execute("SET enable_progress_bar = false")
        # Each thread holds buffers of its own, which must fit within MEMORY.
        self.db.execute("SET threads = least(current_setting('threads'), 8)")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.db.close()
        self._spill.cleanup()

    def fetch(self, sql: str) -> Iterator[pa.Table]:
        """The result of a query, in at least one piece."""
        reader = self.db.execute(sql).to_arrow_reader(BATCH_ROWS)
        yield reader.schema.empty_table()
        for batch in reader:
            yield pa.Table.from_batches([batch])

    def frame(self, sql: str) -> pd.DataFrame:
        """The result of a small query."""
        return pa.concat_tables(self.fetch(sql)).to_pandas()

    def attach(self, path: Path) -> None:
        """Open a DuckDB file, only to read it, as the catalog `source`."""
        self.db.execute(
            f"ATTACH {literal(path.resolve())} AS source (TYPE duckdb, READ_ONLY)"
        )

    def share(self, name: str, table: pa.Table) -> str:
        """Make `table` available to queries; returns what to put after FROM."""
        self.db.register(name, table)
        return name

    def load(
        self, name: str, raws: list[RawTable], wanted: Columns, where: str = "true"
    ) -> None:
        """Create the table `name` from its shards, with nulls for absent columns."""
        layout = ", ".join(
            f"{identifier(n)} {TYPES[c.kind]}" for n, c in wanted.items()
        )
        self.db.execute(f"CREATE TABLE {name} ({layout})")
        for raw in raws:
            Loading(self.db, raw, wanted).insert(
                name, where, self.day_first, self._export, Path(self._spill.name)
            )

    def expect(self, raws: list[RawTable], wanted: Columns) -> None:
        """Name tables of the export, whose dates may settle the order of others'."""
        self._export += [Loading(self.db, raw, wanted) for raw in raws]
