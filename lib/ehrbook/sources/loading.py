"""Copies one file's rows into a typed table, or says which value it cannot read.

DuckDB's own errors quote the row at fault, so none of them is ever passed on.
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path

import duckdb

from ..checks import InputError
from . import spellings
from .files import DAMAGE, RawTable, plain_name
from .spellings import CAUSES, DAY_AND_MONTH, Kind, Style, identifier, literal

_BAD_INPUT = (
    duckdb.InvalidInputException,
    duckdb.IOException,
    duckdb.ConversionException,
    duckdb.InternalException,
)
_WHICH_FIRST = (
    "could have the day or the month first, and the other dates do not settle it. "
    "Pass day_first=True or day_first=False"
)
# Lines that hold no data: blank ones, and the row count of psql or sqlcmd.
_FILLER = r'[\s,;|"]*(\(\d+ rows?( affected)?\))?\s*'
_BAD_LINES = {
    "MISSING COLUMNS": "has fewer fields than the header. Is the file cut short?",
    "TOO MANY COLUMNS": "has more fields than the header. Text that holds the "
    "separator must be in double quotes.",
    "UNQUOTED VALUE": "has a quotation mark that is not closed, or not doubled.",
    "INVALID ENCODING": "is not UTF-8. Save the file as UTF-8, or pass "
    "encoding='cp1252'.",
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
    found: dict[str, str] = {}
    for name, column in wanted.items():
        for spelling in map(plain_name, (name, *column.aliases)):
            if spelling in plain:
                found.setdefault(name, plain[spelling])
    return found


class Loading:
    """One raw table on its way into the database `db`."""

    def __init__(
        self, db: duckdb.DuckDBPyConnection, raw: RawTable, wanted: Columns
    ) -> None:
        self.db, self.raw = db, raw
        #: For each wanted column that the table has: its kind, and its raw column.
        self.columns = {
            name: (wanted[name].kind, column)
            for name, column in match_columns(raw.names, wanted).items()
        }
        self.source = raw.sql()

    def insert(
        self,
        table: str,
        where: str,
        day_first: bool | None,
        export: list["Loading"],
        scratch: Path,
    ) -> None:
        """Add the rows `where` to `table`. A clean file is parsed only once.

        The other tables of the `export` may settle the order of day and month.
        `scratch` is a private folder.
        """
        if self.raw.text and not self.raw.text.is_whole():
            raise self._damaged()
        self._decode(scratch)
        style = Style(day_first)
        if self._try(table, where, style):
            return
        self._skip_filler(scratch)
        if day_first is None:
            orders = self._date_orders()
            if orders == {None}:
                for other in export:
                    other._decode(scratch)
                    orders |= other._date_orders()
            style = replace(style, day_first=_only(orders - {None}))
        marks: Mapping = {
            True: lambda x: f"regexp_full_match(trim({x}), '{spellings.SURE_COMMA}')",
            False: lambda x: f"regexp_full_match(trim({x}), '{spellings.SURE_POINT}')",
        }
        style = replace(style, decimal_comma=_only(self._seen("number", marks)))
        if not self._try(table, where, style):
            raise self._refusal(style)

    def _try(self, table: str, where: str, style: Style) -> bool:
        try:
            rows, typed = self._convert(style, fault="error('unreadable')")
            columns = ", ".join(
                f"{x} AS {identifier(name)}" for name, x in typed.items()
            )
            filled = " OR ".join(f"{identifier(name)} IS NOT NULL" for name in typed)
            self.db.execute(
                f"INSERT INTO {table} BY NAME FROM (SELECT {columns} FROM ({rows})) "
                f"WHERE ({filled}) AND {where}"
            )
        except duckdb.InternalException:  # how it can meet a byte that is not UTF-8
            raise self._damaged() from None
        except _BAD_INPUT:
            return False
        return True

    def _convert(self, style: Style, fault: str) -> tuple[str, dict[str, str]]:
        """A query on the raw rows, and an expression on it for each wanted column."""
        held = {}
        if not self.raw.text:
            described = self.db.execute(f"DESCRIBE FROM {self.source}").fetchall()
            held = {row[0]: row[1] for row in described}
        selected, typed = [], {}
        for i, (name, (kind, column)) in enumerate(self.columns.items()):
            x, zone = identifier(column), self.raw.zones.get(column, "UTC")
            direct = spellings.from_typed(
                f"x{i}", held.get(column, ""), kind, fault, zone
            )
            if not direct:
                x = f"CAST({x} AS VARCHAR)"
                selected.append(f"{spellings.first_try(x, kind)} AS tried{i}")
            selected.append(f"{x} AS x{i}")
            typed[name] = direct or spellings.from_text(
                f"x{i}", f"tried{i}", kind, style, fault
            )
        return f"SELECT {', '.join(selected)} FROM {self.source}", typed

    def _skip_filler(self, scratch: Path) -> None:
        """Pass over lines that hold no data, and refuse any other bad line."""
        if not self.raw.text:
            return
        try:
            try:
                bad = self._first_bad_line()
            except _BAD_INPUT:
                self._use_plain_copy(scratch)
                bad = self._first_bad_line()
        except _BAD_INPUT:
            raise self._damaged() from None
        if bad:
            cause = _BAD_LINES.get(bad[1], "cannot be split into fields.")
            raise InputError(f"{self.raw.label}, line {bad[0]} {cause}")
        self.source = self._lenient()

    def _decode(self, scratch: Path) -> None:
        if self.raw.text and self.raw.text.encoding != "utf-8":
            self._use_plain_copy(scratch)

    def _use_plain_copy(self, scratch: Path) -> None:
        assert self.raw.text
        try:
            text = self.raw.text.plain_copy(scratch)
        except DAMAGE:
            raise self._damaged() from None
        self.raw = replace(self.raw, reader=text.reader, text=text)
        self.source = self.raw.sql()

    def _first_bad_line(self) -> tuple | None:
        wanted = ", ".join(f"count({column})" for _, column in self.columns.values())
        return self.db.execute(f"""
            DROP TABLE IF EXISTS reject_errors;
            DROP TABLE IF EXISTS reject_scans;
            CREATE OR REPLACE TABLE scanned AS
              SELECT [{wanted}] FROM {self.raw.sql(", store_rejects=true")};
            SELECT line, error_type FROM reject_errors
            WHERE NOT regexp_full_match(csv_line, '{_FILLER}') ORDER BY line LIMIT 1
        """).fetchone()

    def _lenient(self) -> str:
        """The rows, less filler and the headers of files joined end to end."""
        if not self.raw.text:
            return self.source
        used = {column for _, column in self.columns.values()}
        header = " AND ".join(
            f"{column} = {literal(heading)}"
            for heading, column in self.raw.names.items()
            if column in used
        )
        rows = self.raw.sql(", ignore_errors=true")
        return f"(FROM {rows} WHERE ({header}) IS NOT TRUE)"

    def _date_orders(self) -> set[bool | None]:
        """True if a date shows its day first, False its month; None for either form."""

        def above(field: int, limit: int) -> Callable[[str], str]:
            number = f"'{DAY_AND_MONTH}', {field}"
            return lambda x: f"TRY_CAST(regexp_extract({x}, {number}) AS INT) > {limit}"

        return self._seen(
            "time", {True: above(1, 12), False: above(2, 12), None: above(1, 0)}
        )

    def _seen(self, kind: Kind, tests: Mapping) -> set:
        """The keys of the `tests` that some value in a column of this kind passes."""
        texts = [
            f"CAST({identifier(c)} AS VARCHAR)"
            for k, c in self.columns.values()
            if k == kind
        ]
        if not texts:
            return set()
        checks = ", ".join(
            f"bool_or({' OR '.join(map(t, texts))})" for t in tests.values()
        )
        try:
            (passed,) = self.db.execute(
                f"SELECT {checks} FROM {self._lenient()}"
            ).fetchall()
        except _BAD_INPUT:
            raise self._damaged() from None
        return {key for key, seen in zip(tests, passed, strict=True) if seen}

    def _refusal(self, style: Style) -> InputError:
        """The place and the cause of the first value that cannot be read."""
        rows, typed = self._convert(style, fault="NULL")
        for i, (name, (kind, _)) in enumerate(self.columns.items()):
            text = f"CAST(x{i} AS VARCHAR)"
            first = self.db.execute(f"""
                SELECT n, {text}
                FROM (SELECT row_number() OVER () AS n, * FROM ({rows}))
                WHERE NOT {spellings.is_missing(text)} AND {typed[name]} IS NULL
                ORDER BY n LIMIT 1""").fetchone()
            if first:
                cause = CAUSES[kind]
                if kind == "time" and style.day_first is None:
                    cause = _WHICH_FIRST if re.match(DAY_AND_MONTH, first[1]) else cause
                return InputError(f"{self.raw.place(first[0], name)} {cause}.")
        return self._damaged()

    def _damaged(self) -> InputError:
        if self.raw.text and (line := self.raw.text.first_undecoded_line()):
            cause = _BAD_LINES["INVALID ENCODING"]
            return InputError(f"{self.raw.label}, line {line} {cause}")
        return InputError(
            f"{self.raw.label} cannot be read: it is damaged or cut short."
        )


def _only(answers: set) -> bool | None:
    return answers.pop() if len(answers) == 1 else None
