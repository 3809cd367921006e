"""OMOP CSV files to labelled daily samples, against one bare DuckDB query.

The query only groups the same files into the codes of each stay-day. It checks
nothing, merges no visits, and reads no values, notes or names.

``python -m benchmarks.reading [SCALE]`` runs it alone; 8.2 gives 100,000 stays.
"""

import sys
import tempfile
from pathlib import Path

import duckdb

import ehrbook as eb
from ehrbook.sources.omop.schema import DOMAINS

from .harness import Contest


def bare_query(folder: Path) -> str:
    events = " UNION ALL ".join(
        f"SELECT person_id, {d.family}_concept_id AS code, "
        f"coalesce({d.stamp}_datetime, {d.stamp}_date) AS time FROM '{path}'"
        for d in DOMAINS.values()
        if (path := folder / f"{d.table}.csv").exists()
    )
    return f"""
        SELECT visit_occurrence_id,
          date_diff('minute', visit_start_datetime, time) // 1440 AS day,
          list(DISTINCT code)
        FROM ({events}) AS e JOIN '{folder}/visit_occurrence.csv' AS v
          ON v.person_id = e.person_id
          AND time BETWEEN visit_start_datetime AND visit_end_datetime
        WHERE visit_concept_id IN (9201, 262)
        GROUP BY ALL"""


def csv_to_samples(scale: float = 0.8) -> Contest:
    scratch = tempfile.TemporaryDirectory()  # lives as long as the two functions below
    eb.simulate_hospital(scratch.name, scale=scale, file_format="csv")

    def ours() -> eb.Samples:
        samples = eb.make_samples(eb.read_omop(scratch.name), "stay")
        _ = samples.windows  # built on first use
        return samples

    def bare() -> None:
        with duckdb.connect() as db:
            db.execute(bare_query(Path(scratch.name))).to_arrow_table()

    records = ours().records
    size = f"{len(records.stays):,} stays, {len(records.events):,} events"
    return Contest(ours, bare, check=size, repeats=2)


if __name__ == "__main__":
    print(csv_to_samples(*map(float, sys.argv[1:])).run())
