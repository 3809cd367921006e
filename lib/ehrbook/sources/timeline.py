"""The time rules that every reader shares: what a stay is, and when an event is known.

The SQL is in DuckDB's dialect, and keeps to what PostgreSQL and Spark can also run.
"""

from collections.abc import Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..records import TIME, Report

#: A visit with no end absorbs later visits for this long. After that, a new visit
#: shows that the end went unrecorded.
OPEN_DAYS = 30
DAY = np.timedelta64(1, "D")
#: The admission time of stays that come without dates.
ORIGIN = np.datetime64("2000-01-01", "us")


def date_of(time: str) -> str:
    """SQL for a time's date. Spark's DATE_TRUNC would bring in a time zone."""
    return f"CAST({time} AS DATE)"


def last_instant(time: str) -> str:
    """SQL for the latest moment that a stamp can mean: midnight is a whole date."""
    return (
        f"CASE WHEN {time} = CAST({date_of(time)} AS TIMESTAMP) "
        f"THEN {time} + INTERVAL 86399 SECOND ELSE {time} END"
    )


#: Makes `stays` of `visits` (visit_id, person_id, started_at, ended_at, is_open, died).
MERGE_VISITS = f"""
reaches AS (
  SELECT visits.*,
    COALESCE(ended_at, started_at + INTERVAL {OPEN_DAYS} DAY) AS reach
  FROM visits
),
-- A visit opens a stay unless it touches or overlaps an earlier visit.
openers AS (
  SELECT reaches.*,
    CASE WHEN started_at <= MAX(reach) OVER (
      PARTITION BY person_id ORDER BY started_at, visit_id, reach, died, is_open
      ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING
    ) THEN 0 ELSE 1 END AS opens
  FROM reaches
),
linked AS (
  SELECT openers.*,
    SUM(opens) OVER (PARTITION BY person_id ORDER BY started_at) AS stay_number
  FROM openers
),
merged AS (
  SELECT person_id, stay_number,
    MAX(CASE WHEN opens = 1 THEN visit_id END) AS stay_id,
    MIN(started_at) AS admitted_at,
    CASE WHEN MAX(is_open) = 0 THEN MAX(ended_at) END AS discharged_at,
    MAX(reach) AS reach, MAX(died) AS died, COUNT(*) AS n_visits
  FROM linked
  GROUP BY person_id, stay_number
),
stays AS (
  SELECT merged.*,
    LEAD(admitted_at) OVER (
      PARTITION BY person_id ORDER BY admitted_at
    ) AS next_admitted_at
  FROM merged
)"""

#: Whether an event `e`, which happened from `occurred_at` to `latest_at`, is in the
#: stay `s`. On a date that two stays share, an untimed event joins the later one.
IN_STAY = """e.person_id = s.person_id
  AND e.latest_at >= s.admitted_at
  AND e.latest_at < s.next_admitted_at
  AND e.occurred_at <= s.closes_at"""


def stay_windows(stays: pd.DataFrame, key: Iterable) -> pa.Table:
    """The table `s` of `IN_STAY`, with each stay's `stay_row` in `stays`.

    A discharge with no time of day leaves the rest of its date open to events.
    """
    never = np.datetime64("9999-12-31", "us")
    closes = stays.discharged_at.to_numpy(TIME)
    closes = np.where(
        is_midnight(closes), closes + DAY - np.timedelta64(1, "s"), closes
    )
    following = stays.next_admitted_at.to_numpy(TIME)
    return pa.table(
        {
            "stay_row": np.arange(len(stays), dtype=np.int32),
            "person_id": pa.array(key),
            "admitted_at": stays.admitted_at.to_numpy(TIME),
            "closes_at": np.where(np.isnat(closes), never, closes),
            "next_admitted_at": np.where(np.isnat(following), never, following),
        }
    )


def is_midnight(times: np.ndarray) -> np.ndarray:
    """Which of these microsecond times are exactly midnight."""
    return times.view(np.int64) % 86_400_000_000 == 0


def when_known(occurred_at: np.ndarray, table: str, report: Report) -> np.ndarray:
    """An event at midnight has only a date, and is known when that date ends."""
    untimed = is_midnight(occurred_at)
    reason = "no time of day: known at the end of its date"
    report.count(table, "re-timed", reason, untimed.sum())
    return np.where(untimed, occurred_at + DAY, occurred_at)


def at_discharge(discharged_at: np.ndarray, occurred_at: np.ndarray) -> np.ndarray:
    """When a code that sums up a stay is known: never, while the stay is open."""
    return np.maximum(discharged_at, occurred_at)


def column(piece: pa.Table, name: str, dtype: str) -> np.ndarray:
    """One column of a query's result, with NaN or NaT for null."""
    wanted = pa.from_numpy_dtype(np.dtype(dtype))
    return pc.cast(piece[name], wanted).to_numpy()


def attrition_table(steps: list[tuple[str, int, int, str]]) -> pd.DataFrame:
    """`Records.attrition`, from each rule, its stays and patients left, and a note."""
    table = pd.DataFrame(steps, columns=["rule", "stays", "patients", "note"])
    table = table.astype({"stays": "int64", "patients": "int64"})
    table.insert(3, "removed", -table.stays.diff().fillna(0).astype("int64"))
    return table
