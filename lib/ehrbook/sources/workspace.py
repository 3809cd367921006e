"""A private DuckDB database into which users' files are loaded, typed and checked."""

import re
import tempfile
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import duckdb
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from . import spellings
from .files import RawTable, plain_name
from .spellings import CAUSES, TYPES, Kind, Style, identifier, literal

BATCH_ROWS = 1_000_000
MEMORY = "1500MB"  # past this DuckDB spills to a private folder, removed at the end
_UNREADABLE = "a value needs a closer look"
# Lines that hold no data: blank ones, and the row count of psql or sqlcmd.
_FILLER = r'[\s,;|"]*(\(\d+ rows?( affected)?\))?\s*'
_BAD_LINES = {
    "MISSING COLUMNS": "has fewer fields than the header. Is the file cut short?",
    "TOO MANY COLUMNS": "has more fields than the header. Text that holds the "
    "separator must be in double quotes.",
    "UNQUOTED VALUE": "has a quotation mark that is not closed, or not doubled.",
    "INVALID ENCODING": "is not UTF-8. Save the file as UTF-8, or pass "
    "encoding='latin-1'.",
    "LINE SIZE OVER MAXIMUM": "is longer than the limit of 2 MB.",
}


@dataclass(frozen=True)
class Column:
    """A column that a reader wants: its kind, and other names that it goes by."""

    kind: Kind
    aliases: tuple[str, ...] = ()


Columns = Mapping[str, Column]


def match_columns(names: Mapping[str, str], wanted: Columns) -> dict[str, str]:
    """For each wanted column that a table has, the value that `names` gives it."""
    plain = {plain_name(name): value for name, value in names.items()}
    found = {}
    for name, column in wanted.items():
        for spelling in map(plain_name, (name, *column.aliases)):
            if spelling in plain:
                found.setdefault(name, plain[spelling])
    return found


class Workspace:
    """Loads tables and runs SQL on them. No message of its own quotes a value.

    Args:
        day_first: Whether 01/02/2020 is the first of February. If None, the dates
            themselves must show it.
    """

    def __init__(self, day_first: bool | None = None) -> None:
        if day_first not in (None, True, False):
            raise InputError(f"day_first must be True or False, not {day_first!r}.")
        self.day_first = day_first
        #: Every table of the export, any of which may settle the order of its dates.
        self.export: list[tuple[RawTable, Columns]] = []
        self._spill = tempfile.TemporaryDirectory(prefix="ehrbook-")
        self.db = duckdb.connect(
            config={
                "memory_limit": MEMORY,
                "temp_directory": self._spill.name,
                "autoinstall_known_extensions": False,
            }
        )
        self.db.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")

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
            source, style = raw.sql(), Style(self.day_first)
            failure = self._insert(name, raw, source, wanted, style, where)
            if failure and _UNREADABLE not in failure:
                source = self._without_filler(raw)
                failure = self._insert(name, raw, source, wanted, style, where)
            if failure and _UNREADABLE in failure:
                source = self._without_filler(raw) if raw.text else source
                style = self._survey(raw, source, wanted)
                failure = self._insert(name, raw, source, wanted, style, where)
            if failure:
                self._explain(raw, source, wanted, style)

    def _insert(
        self,
        name: str,
        raw: RawTable,
        source: str,
        wanted: Columns,
        style: Style,
        where: str,
    ) -> str:
        """Add the rows, or return DuckDB's message, which must never be shown."""
        try:
            inner, typed = self._convert(
                raw, source, wanted, style, f"error('{_UNREADABLE}')"
            )
            columns = ", ".join(f"{sql} AS {identifier(n)}" for n, sql in typed.items())
            filled = " OR ".join(f"{identifier(n)} IS NOT NULL" for n in typed)
            self.db.execute(
                f"INSERT INTO {name} BY NAME FROM (SELECT {columns} FROM ({inner})) "
                f"WHERE ({filled}) AND {where}"
            )
        except (
            duckdb.InvalidInputException,
            duckdb.IOException,
            duckdb.ConversionException,
        ) as error:
            return str(error)
        return ""

    def _convert(
        self, raw: RawTable, source: str, wanted: Columns, style: Style, fault: str
    ) -> tuple[str, dict[str, str]]:
        """A query on the raw rows, and an expression on it for each wanted column."""
        held = {}
        if not raw.text:
            held = {
                row[0]: row[1]
                for row in self.db.execute(f"DESCRIBE FROM {source}").fetchall()
            }
        inner, typed = [], {}
        for i, (name, column) in enumerate(match_columns(raw.names, wanted).items()):
            kind, x = wanted[name].kind, identifier(column)
            zone = raw.zones.get(column, "UTC")
            typed[name] = spellings.from_typed(
                f"x{i}", held.get(column, "VARCHAR"), kind, fault, zone
            )
            if not typed[name]:
                x = f"CAST({x} AS VARCHAR)"
                inner.append(f"{spellings.first_try(x, kind)} AS tried{i}")
                typed[name] = spellings.from_text(
                    f"x{i}", f"tried{i}", kind, style, fault
                )
            inner.append(f"{x} AS x{i}")
        return f"SELECT {', '.join(inner)} FROM {source}", typed

    def _without_filler(self, raw: RawTable) -> str:
        """The file less its lines that hold no data. Any other bad line is refused."""
        try:
            self.db.execute(
                "DROP TABLE IF EXISTS reject_errors; DROP TABLE IF EXISTS reject_scans"
            )
            every = raw.sql(", store_rejects=true")
            self.db.execute(f"SELECT count(COLUMNS(*)) FROM {every}").fetchall()
            bad = self.db.execute(
                "SELECT line, error_type FROM reject_errors "
                "WHERE NOT regexp_full_match(csv_line, ?) ORDER BY line LIMIT 1",
                [_FILLER],
            ).fetchone()
        except duckdb.Error:
            message = f"{raw.label} cannot be read: it is damaged or cut short."
        else:
            if bad is None:
                return raw.sql(", ignore_errors=true")
            cause = _BAD_LINES.get(bad[1], "cannot be split into fields.")
            message = f"{raw.label}, line {bad[0]} {cause}"
        raise InputError(message)

    def _survey(self, raw: RawTable, source: str, wanted: Columns) -> Style:
        """Let the values show the order of day and month, and the decimal mark."""
        day_first = self.day_first
        if day_first is None:
            orders = self._date_orders(raw, source, wanted)
            if orders == {None}:
                for other, columns in self.export:
                    lenient = other.sql(", ignore_errors=true" if other.text else "")
                    orders |= self._date_orders(other, lenient, columns)
            if len(orders := orders - {None}) == 1:
                day_first = orders.pop()
        tests = {
            comma: f"regexp_full_match(trim({{}}), '{pattern.replace('{', '{{').replace('}', '}}')}')"
            for comma, pattern in [
                (True, spellings.SURE_COMMA),
                (False, spellings.SURE_POINT),
            ]
        }
        marks = self._seen(raw, source, wanted, "number", tests)
        return Style(day_first, marks.pop() if len(marks) == 1 else None)

    def _date_orders(self, raw: RawTable, source: str, wanted: Columns) -> set:
        pattern = spellings.DAY_AND_MONTH.replace("{", "{{").replace("}", "}}")
        field = f"TRY_CAST(regexp_extract({{}}, '{pattern}', %d) AS INTEGER)"
        tests = {
            True: field % 1 + " > 12",
            False: field % 2 + " > 12",
            None: field % 1 + " > 0",
        }
        return self._seen(raw, source, wanted, "time", tests)

    def _seen(
        self, raw: RawTable, source: str, wanted: Columns, kind: Kind, tests: dict
    ) -> set:
        """The keys of the `tests` that some value in a column of this kind passes."""
        texts = [
            f"CAST({identifier(column)} AS VARCHAR)"
            for name, column in match_columns(raw.names, wanted).items()
            if wanted[name].kind == kind
        ]
        if not texts:
            return set()
        checks = [
            f"bool_or({' OR '.join(map(test.format, texts))})"
            for test in tests.values()
        ]
        passed = self.db.execute(
            f"SELECT {', '.join(checks)} FROM {source}"
        ).fetchall()[0]
        return {key for key, seen in zip(tests, passed, strict=True) if seen}

    def _explain(
        self, raw: RawTable, source: str, wanted: Columns, style: Style
    ) -> None:
        """Refuse the first value that cannot be read, by its place and its cause."""
        inner, lenient = self._convert(raw, source, wanted, style, "NULL")
        for i, (name, value) in enumerate(lenient.items()):
            kind, text = wanted[name].kind, f"CAST(x{i} AS VARCHAR)"
            first = (
                kind in CAUSES
                and self.db.execute(
                    f"SELECT n, {text} FROM (SELECT row_number() OVER () AS n, * FROM ({inner})) "
                    f"WHERE NOT {spellings.is_missing(text)} AND {value} IS NULL ORDER BY n LIMIT 1"
                ).fetchone()
            )
            if not first:
                continue
            cause = CAUSES[kind]
            if (
                kind == "time"
                and style.day_first is None
                and re.match(spellings.DAY_AND_MONTH, first[1])
            ):
                cause = (
                    "could have the day or the month first, and the other dates do not "
                    "settle it. Pass day_first=True or day_first=False"
                )
            raise InputError(f"{raw.place(first[0], name)} {cause}.")
        raise InputError(f"{raw.label} cannot be read: it is damaged or cut short.")
