"""Pieces of SQL that the cohort's query and the events' queries share.

All of it is written once, in DuckDB's dialect, and sqlglot translates it for
PostgreSQL and Spark. Users' numbers reach it only after being checked.
"""

from collections.abc import Iterable

from ...checks import check_choice
from ..timeline import date_of, last_instant


def translate(sql: str, dialect: str, pretty: bool = False) -> str:
    """DuckDB's SQL in another engine's dialect."""
    check_choice("dialect", dialect, ["duckdb", "postgres", "spark"])
    if dialect == "duckdb" and not pretty:
        return sql
    import sqlglot  # a tenth of a second that reading files does not need

    return sqlglot.transpile(sql, "duckdb", dialect, pretty=pretty, comments=pretty)[0]


def listed(ids: Iterable[int]) -> str:
    """Whole numbers for an IN clause."""
    return f"({', '.join(map(str, ids)) or 'NULL'})"


def stamp(prefix: str) -> str:
    """A row's time. The date is the required field, so it wins if the two disagree."""
    day, time = date_of(f"{prefix}_date"), f"{prefix}_datetime"
    return f"""CASE WHEN {contradicts(prefix)} THEN CAST({day} AS TIMESTAMP)
      ELSE COALESCE({time}, {prefix}_date) END"""


def contradicts(prefix: str) -> str:
    """Whether a row's datetime falls on another day than its date."""
    return f"{date_of(f'{prefix}_datetime')} <> {date_of(f'{prefix}_date')}"


def how_many(condition: str) -> str:
    """SQL that counts the rows where `condition` holds."""
    return f"COUNT(CASE WHEN {condition} THEN 1 END)"


def stamped(table: str, prefix: str) -> str:
    """A table, with the first and last moment that each row's stamp can mean."""
    return f"""(
    SELECT stamped.*, {last_instant("occurred_at")} AS latest_at
    FROM (SELECT t.*, {stamp(prefix)} AS occurred_at FROM {table} AS t) AS stamped
  )"""
