"""SQL that turns a column, however an export spelt it, into one type.

Each conversion tries the usual spelling first, so a clean file pays nothing for the
rest. A value that cannot be read gives `fault` instead of being lost.
"""

from dataclasses import dataclass
from typing import Literal

Kind = Literal["id", "key", "time", "number", "flag", "text"]

TYPES: dict[Kind, str] = {
    "id": "BIGINT",  # a whole number
    "key": "VARCHAR",  # an id that may be text
    "time": "TIMESTAMP",
    "number": "DOUBLE",
    "flag": "BOOLEAN",
    "text": "VARCHAR",
}

CAUSES: dict[Kind, str] = {
    "id": "is not a whole number, or is an id that was rounded on its way through a "
    "spreadsheet or a float (like 1.23457E+15). Export the ids again as text",
    "key": "is an id that was rounded on its way through a spreadsheet or a float "
    "(like 1.23457E+15). Export the ids again as text",
    "time": "is not a date or a time. Write it like 2020-03-01 15:00:00",
    "number": "could be read with a decimal point or a decimal comma. Write the "
    "numbers with no thousands separator, like 1210.5",
    "flag": "is neither true nor false. Write 1 or 0",
}

NULLS = ["", "NULL", "\\N"]
_MISSING = [
    "",
    "na",
    "null",
    "\\n",
    "nan",
    "nat",
    "none",
    "<na>",
    "n/a",
    "#n/a",
    ".",
    "-",
]

# Two fields of one or two digits, then a year: 01/02/2020 or 1.2.20.
DAY_AND_MONTH = r"^\s*(\d{1,2})[./-](\d{1,2})[./-](\d{4}|\d{2})\b"
# 1,5 and 1.234,5 show a decimal comma; 1.5 and 1,234.5 a point; 1,234 shows neither.
SURE_COMMA = r"[-+]?(\d*,(\d{1,2}|\d{4,})|(0|\d{4,}),\d+|\d+(\.\d{3})+,\d+)([eE].*)?"
SURE_POINT = r"[-+]?(\d*\.(\d{1,2}|\d{4,})|(0|\d{4,})\.\d+|\d+(,\d{3})+\.\d+)([eE].*)?"

_ZONE = r"(:\d\d(?:\.\d+)?(?: ?[AP]M)?) ?(?:Z|[+-]\d\d(?::?\d\d)?|[B-OQ-Z][A-Z]{2,3})$"
_CLOCKS = ["", " %H:%M", " %H:%M:%S", " %H:%M:%S.%n", " %I:%M %p", " %I:%M:%S %p"]
_NAMED_MONTHS = ["%d %b %y", "%d %b %Y", "%d %B %Y", "%b %d %Y", "%B %d %Y"]


@dataclass(frozen=True)
class Style:
    """What a file's values leave open one by one. None means not known."""

    day_first: bool | None = None
    decimal_comma: bool | None = None


def literal(text: object) -> str:
    """`text` as an SQL string, whatever it holds."""
    return "'" + str(text).replace("'", "''") + "'"


def identifier(name: str) -> str:
    """`name` as a DuckDB identifier, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def is_missing(x: str) -> str:
    """Whether the text `x` is one of the ways to write "no value"."""
    # DuckDB turns a long IN list into a join, which it would run for every row.
    words = ", ".join(map(literal, _MISSING))
    return f"({x} IS NULL OR list_contains([{words}], lower(trim({x}))))"


def tidy(word: str, na: bool = True) -> str:
    """A word, or "" if it means "no value". In a code, `na` is False: Na is sodium."""
    word = word.strip()
    if word.lower() == "na":
        return "" if na else word
    return "" if word.lower() in _MISSING and word != "none" else word


def first_try(x: str, kind: Kind) -> str:
    """The engine's own cast of the text `x`, which reads nearly every value."""
    return f"TRY_CAST(NULLIF({x}, 'NA') AS {TYPES[kind]})"


def from_text(x: str, tried: str, kind: Kind, style: Style, fault: str) -> str:
    """The text `x` as `kind`, where the column `tried` holds its `first_try`."""
    if kind == "id":
        plain = f"NOT (contains({x}, '.') OR contains({x}, 'E') OR contains({x}, 'e'))"
        usual, other = f"{tried} IS NOT NULL AND {plain}", _exact_id(x)
    elif kind == "time":
        # The cast would take 01/02/20 for the year 1.
        usual = f"{tried} BETWEEN '1000-01-01' AND '9999-12-31 23:59:59'"
        other = _any_time(x, style.day_first)
    elif kind == "number":
        return _any_number(x, tried, style.decimal_comma, fault)
    elif kind == "key":
        usual = f"NOT regexp_matches({x}, '^\\s*-?[\\d.,]+([eE][+]\\d+|\\.0+)\\s*$')"
        usual, tried = f"{usual} AND NOT {is_missing(x)}", f"trim({x})"
        other = f"CAST({_exact_id(x)} AS VARCHAR)"
    else:
        usual = f"{tried} IS NOT NULL"
        other = f"CASE TRY_CAST({x} AS DOUBLE) WHEN 1 THEN true WHEN 0 THEN false END"
        other = f"coalesce({other}, TRY_CAST(trim({x}) AS BOOLEAN))"
    return (
        f"CASE WHEN {usual} THEN {tried} WHEN {x} IS NULL OR {x} = 'NA' THEN NULL "
        f"WHEN {is_missing(x)} THEN NULL ELSE coalesce({other}, {fault}) END"
    )


def from_typed(x: str, held: str, kind: Kind, fault: str, zone: str = "UTC") -> str:
    """A column of the DuckDB type `held` as `kind`. Empty if it must go by text."""
    if kind in ("id", "key") and held in ("FLOAT", "DOUBLE"):
        exact = f"abs({x}) < {2**24 if held == 'FLOAT' else 2**53} AND {x} = round({x})"
        return (
            f"CASE WHEN {x} IS NULL OR isnan({x}) THEN NULL WHEN {exact} "
            f"THEN CAST(CAST({x} AS BIGINT) AS {TYPES[kind]}) ELSE {fault} END"
        )
    if kind == "time" and held == "TIMESTAMP WITH TIME ZONE":
        return f"timezone({literal(zone)}, {x})"
    if kind == "text" and held == "DOUBLE":  # codes become floats next to a missing one
        return f"regexp_replace(CAST({x} AS VARCHAR), '\\.0$', '')"
    if kind == "text":
        return f"CAST({x} AS VARCHAR)"
    integers = ("TINYINT", "SMALLINT", "INTEGER", "BIGINT")
    direct = {
        "id": held in integers,
        "key": held in integers,
        "time": held.startswith(("TIMESTAMP", "DATE")),
        "number": held in (*integers, "DOUBLE"),
    }
    return f"CAST({x} AS {TYPES[kind]})" if direct.get(kind) else ""


def _exact_id(x: str) -> str:
    # pandas writes 101.0, exact below 2^53. R writes 1e+05, which is exact too; Excel
    # turns to exponents, and drops digits, from 1e11.
    number = f"TRY_CAST({x} AS DOUBLE)"
    limit = f"CASE WHEN contains(lower({x}), 'e') THEN 1e11 ELSE {2**53} END"
    whole = f"abs({number}) < {limit} AND {number} = round({number})"
    return f"CASE WHEN {whole} THEN TRY_CAST({x} AS BIGINT) END"


def _any_time(x: str, day_first: bool | None) -> str:
    # A zone is dropped, not applied: OMOP's dates, and midnight, are local.
    text = f"regexp_replace(upper(trim({x})), '{_ZONE}', '\\1')"
    text = f"regexp_replace({text}, '(\\d)T(\\d)', '\\1 \\2')"
    # One space between the date's fields, wherever a dot is not a fraction's.
    text = (
        f"regexp_replace({text}, '^(\\w+)[./ -]+(\\w+)[./, -]+(\\w+),?', '\\1 \\2 \\3')"
    )
    order = {True: "%d %m", False: "%m %d", None: ""}[day_first]
    by_shape = {
        r"^\d{4} ": ["%Y %m %d"],
        r"^\d{8}\b": ["%Y%m%d"],
        r"^\d\d? \d\d? \d{4}\b": [f"{order} %Y"] if order else [],
        r"^\d\d? \d\d? \d\d\b": [f"{order} %y"] if order else [],
        "[A-Z]{3}": _NAMED_MONTHS,
    }
    # Some databases write a date before any calendar for "none".
    branches = " WHEN t LIKE '000_ 0_ 0_%' THEN TIMESTAMP '0001-01-01'"
    for shape, dates in by_shape.items():
        if formats := [date + clock for date in dates for clock in _CLOCKS]:
            parsed = f"CAST(try_strptime(t, {formats}) AS TIMESTAMP)"
            branches += f" WHEN regexp_matches(t, '{shape}') THEN {parsed}"
    # A list of one item is SQL's way to name a value within an expression.
    return f"list_transform([{text}], lambda t: CASE{branches} END)[1]"


def _any_number(x: str, tried: str, decimal_comma: bool | None, fault: str) -> str:
    """Text that is no number at all, such as "positive", becomes NaN, to be counted."""
    bare = f"regexp_replace({x}, '[\\s\u00a0\u202f'']', '', 'g')"
    bare = f"replace({bare}, '\u2212', '-')"
    if decimal_comma:
        usual = f"{tried} IS NOT NULL AND NOT contains({x}, '.')"
        mixed = f"regexp_full_match({bare}, '{SURE_POINT}')"
        plain = f"replace(replace({bare}, '.', ''), ',', '.')"
    else:
        usual = f"isfinite({tried})"
        commas = (
            r"[-+]?[\d.]*,[\d.,]+([eE].*)?" if decimal_comma is None else SURE_COMMA
        )
        mixed = f"regexp_full_match({bare}, '{commas}')"
        plain = f"replace({bare}, ',', '')"
    return (
        f"CASE WHEN {usual} THEN {tried} WHEN {x} IS NULL OR {x} = 'NA' THEN NULL "
        f"WHEN {is_missing(x)} THEN NULL WHEN {mixed} THEN {fault} "
        f"ELSE coalesce(TRY_CAST({plain} AS DOUBLE), 'NaN') END"
    )
