"""`read_omop`: from an OMOP export or database to `Records`."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ...checks import InputError
from ...progress import progress
from ...records import RISK_FACTOR, STAY_COLUMNS, TIME, Records, Report
from ..events import Coded, EventTable, coded, finite, in_words
from ..notes import risk_factors_of
from ..spellings import tidy
from ..timeline import DAY, at_discharge, column, stay_windows, when_known
from . import concepts
from .attrition import count_attrition
from .cohorts import Cohort
from .engines import Engine, connect
from .event_queries import admission_notes, events_in_stays, row_census
from .queries import Queries
from .schema import DOMAINS, TABLES, Domain
from .sql import listed, translate


def read_omop(
    source: Any,
    cohort: Any = "inpatient",
    *,
    visit_concepts: Any = None,
    schema: str | None = None,
    day_first: bool | None = None,
    encoding: str = "utf-8",
) -> Records:
    """Read a cohort's stays and events from OMOP 5.3 or 5.4. The source is only read.

    Args:
        source: A folder of CSV, TSV or Parquet files, a DuckDB file, a PostgreSQL
            URL without a password, or a Spark session.
        cohort: "inpatient", "covid", "srd", a `Cohort`, or the path of a YAML file.
        visit_concepts: The visits that are hospital stays, if not the cohort's own.
        schema: Where a database keeps the tables, if not in its default schema.
        day_first: Whether 01/02/2020 is the first of February, if no date shows it.
        encoding: Of text with no byte-order mark: "utf-8", "cp1252" or "latin-1".
    """
    cohort = _define(cohort, visit_concepts)
    with connect(source, cohort, schema, day_first, encoding) as engine:
        return _Reading(engine, cohort).records()


def cohort_sql(
    cohort: Any = "inpatient", dialect: str = "duckdb", *, visit_concepts: Any = None
) -> str:
    """The query that selects a cohort's stays from OMOP 5.4 tables.

    Args:
        cohort: As for `read_omop`.
        dialect: "duckdb", "postgres" or "spark".
        visit_concepts: As for `read_omop`.
    """
    cohort = _define(cohort, visit_concepts)
    tables = {table: table for table in TABLES}
    return translate(Queries(cohort, tables).stays(), dialect, pretty=True)


def _define(cohort: Any, visit_concepts: Any) -> Cohort:
    cohort = Cohort.of(cohort)
    if visit_concepts is None:
        return cohort
    try:
        return replace(cohort, visit_concepts=visit_concepts)
    except InputError as error:
        raise InputError(f"visit_concepts: {error}") from None


class _Tables(dict[str, str]):
    """Opens each table when a query first names it."""

    def __init__(self, engine: Engine) -> None:
        self.engine = engine

    def __missing__(self, table: str) -> str:
        return self.setdefault(table, self.engine.table(table))


class _Reading:
    """The state of one call to `read_omop`."""

    def __init__(self, engine: Engine, cohort: Cohort) -> None:
        self.engine, self.cohort = engine, cohort
        self.report, self.events = Report(), EventTable()
        self.filled: set[str] = set()  # the optional tables that have rows
        needed = ["visit_occurrence", "person"] + ["cohort"] * (
            cohort.cohort_id is not None
        )
        for table in needed:
            if not engine.has(table):
                name = cohort.cohort_table if table == "cohort" else table
                raise InputError(f"{engine.label} has no table {name}.")
        tables = _Tables(engine)
        wanted = f"ancestor_concept_id IN {listed(cohort.ancestors)}"
        tables["concept_ancestor"] = engine.table("concept_ancestor", wanted)
        self.queries = Queries(cohort, tables)
        self.below: dict[int, list[int]] = {}
        if engine.has("concept_ancestor"):
            for ancestor, descendant in (
                self.frame(self.queries.descendants()).dropna().values
            ):
                self.below.setdefault(int(ancestor), []).append(int(descendant))
        self.queries.has_hierarchy = bool(self.below)

    def frame(self, sql: str) -> pd.DataFrame:
        return pa.concat_tables(self.engine.fetch(sql)).to_pandas()

    def records(self) -> Records:
        self.check_persons()
        census = self.frame(self.queries.visit_census())
        levels = self.frame(self.queries.attrition())
        stays = self.frame(self.queries.stays())
        stays = stays.sort_values(["person_id", "admitted_at"], ignore_index=True)
        if stays.stay_id.duplicated().any():
            raise InputError(
                "visit_occurrence gives one visit_occurrence_id to different visits. "
                "The ids may have been rounded by a spreadsheet."
            )
        self.discharged_at = stays.discharged_at.to_numpy(TIME)
        windows = self.engine.share("windows", stay_windows(stays, stays.person_id))
        for domain in progress(DOMAINS.values(), "Reading tables"):
            if self.engine.has(domain.table):
                self.read_events(domain, windows)
        if self.engine.has("note"):
            self.read_notes(windows)
        events = self.events.to_frame(stays.stay_id)

        codes = [*events.code.cat.categories, *events.unit.cat.categories]
        others = [
            *census.visit_concept_id.dropna(),
            *stays.race_concept_id.dropna().unique(),
        ]
        names = self.names({int(i) for i in [*filter(str.isdecimal, codes), *others]})
        attrition = count_attrition(
            self.queries, self.engine, census, levels, names, self.report
        )
        deaths = row_census(self.queries.tables["death"], "death")
        if self.frame(deaths).total[0]:
            self.filled.add("death")
        optional = [*(domain.table for domain in DOMAINS.values()), "note", "death"]
        if unfilled := [table for table in optional if table not in self.filled]:
            attrition.loc[0, "note"] = (
                f"Tables that are absent or empty: {', '.join(unfilled)}."
            )
        return Records(
            self.describe(stays, names),
            events,
            attrition,
            self.report.to_frame(),
            {c: names[int(c)] for c in codes if c.isdecimal() and int(c) in names},
            {
                name: frozenset(map(str, concept_set.expand(self.below)))
                for name, concept_set in self.cohort.timed_outcomes.items()
            },
        )

    def check_persons(self) -> None:
        repeated, different = self.frame(self.queries.repeated_persons()).iloc[0]
        if different:
            raise InputError(
                "person gives one person_id to different people. If a spreadsheet "
                "rounded the ids, export them again as text."
            )
        self.report.count("person", "merged", "exact copy of another row", repeated)

    def describe(self, stays: pd.DataFrame, names: dict[int, str]) -> pd.DataFrame:
        """The stays with their static features, all of them known at admission."""
        count = self.report.count
        count(
            "stays",
            "changed",
            "no discharge: ended at the death",
            stays.closed_by_death.sum(),
        )
        count(
            "stays",
            "changed",
            "not in person: age and sex unknown",
            (stays.has_person == 0).sum(),
        )
        age = stays.age.astype("float64")
        impossible = (age < 0) | (age > 150)
        count("stays", "changed", "impossible age: now unknown", impossible.sum())
        # A site's own concept for "unknown" or "declined" is not a race.
        unknown = ("unknown", "unable", "declin", "refus", "no matching")
        races = {
            race: "unknown"
            if any(word in names.get(race, "").lower() for word in unknown)
            else "other"
            for race in set(stays.race_concept_id.dropna()) - {0, 8552}
        }
        stays = stays.rename(columns={"person_id": "patient_id"})
        return stays[STAY_COLUMNS].assign(
            age=age.mask(impossible),
            sex=in_words(stays.gender_concept_id, concepts.SEXES),
            race=in_words(stays.race_concept_id, races | concepts.RACES),
            ethnicity=in_words(stays.ethnicity_concept_id, concepts.ETHNICITIES),
        )

    def names(self, ids: set[int]) -> dict[int, str]:
        names = {i: name for i, name in concepts.NAMES.items() if i in ids}
        if self.engine.has("concept") and ids:
            wanted = pa.table({"concept_id": pa.array(sorted(ids - {0}), pa.int64())})
            shared = self.engine.share("wanted", wanted)
            where = f"concept_id IN (SELECT concept_id FROM {shared} AS w)"
            table = self.engine.table("concept", where)
            rows = self.frame(f"SELECT * FROM {table} AS c WHERE {where}")
            names |= dict(sorted(rows.dropna().itertuples(index=False, name=None)))
        return names

    def rows_in_stays(
        self, table: str, prefix: str, sql: str, why: str
    ) -> Iterator[tuple[pa.Table, np.ndarray, np.ndarray, np.ndarray]]:
        """A query's rows with their stay and two times. The others are counted."""
        census = row_census(self.queries.tables[table], prefix)
        total, incomplete = self.frame(census).iloc[0]
        if total:
            self.filled.add(table)
        left_out = total - incomplete
        for piece in self.engine.fetch(sql) if left_out else ():
            left_out -= len(piece)
            occurred_at = column(piece, "occurred_at", TIME)
            known_at = when_known(occurred_at, table, self.report)
            if contradicted := len(piece) - piece["contradiction"].null_count:
                reason = "datetime contradicts its date: the date is used"
                self.report.count(table, "re-timed", reason, contradicted)
                # A datetime in another zone can fall on the next day, and be right.
                other = column(piece, "contradiction", TIME)
                later = (other > known_at) & (other < known_at + DAY)
                known_at = np.where(later, other, known_at)
            yield piece, column(piece, "stay_row", "int32"), occurred_at, known_at
        self.report.count(table, "dropped", "no patient or no date", incomplete)
        self.report.count(table, "dropped", why, left_out)
        self.engine.release(table)

    def read_events(self, domain: Domain, windows: str) -> None:
        table, count = domain.table, self.report.count
        sql = events_in_stays(self.queries.tables[table], domain, windows)
        for piece, stay, occurred_at, known_at in self.rows_in_stays(
            table, domain.stamp, sql, "in no stay of the cohort"
        ):
            billed = late = column(piece, "billed", "bool")
            count(
                table,
                "re-timed",
                "billing or discharge code: known at discharge",
                billed.sum(),
            )
            if not domain.has_values:
                late = billed | np.isin(
                    column(piece, "code_id", "int64"), concepts.DURATION_CODED
                )
                count(
                    table,
                    "re-timed",
                    "code tells a duration: known at discharge",
                    late.sum() - billed.sum(),
                )
            known_at[late] = at_discharge(
                self.discharged_at[stay[late]], occurred_at[late]
            )
            measured: dict[str, Any] = {}
            if domain.has_values:
                measured["value"] = finite(piece["value_as_number"], table, self.report)
                measured["unit"] = _concept_or_source(piece, "unit", blank="")
            code = _concept_or_source(piece, "code", blank="source:")
            self.events.add(
                stay,
                domain.family,
                code,
                occurred_at,
                known_at,
                billed=billed,
                **measured,
            )

    def read_notes(self, windows: str) -> None:
        sql = admission_notes(self.queries.tables["note"], windows)
        why = "not an admission note in a stay of the cohort"
        for piece, stay, occurred_at, known_at in self.rows_in_stays(
            "note", "note", sql, why
        ):
            rows: list[int] = []
            factors: list[str] = []
            notes = (text.as_py() for text in piece["note_text"])
            for row, found in enumerate(
                progress(risk_factors_of(notes), "Reading notes", len(piece))
            ):
                rows += [row] * len(found)
                factors += found
            code = coded(pa.array(factors, pa.string()))
            self.events.add(
                stay[rows], RISK_FACTOR, code, occurred_at[rows], known_at[rows]
            )


def _concept_or_source(piece: pa.Table, name: str, blank: str) -> Coded:
    """A concept's id as text; for concept 0, "source:" and the hospital's own text."""
    index, words = coded(piece[f"{name}_id"])
    if "0" not in words:
        return index, words
    unmapped = index == words.index("0")
    own_index, own = coded(pc.filter(piece[f"{name}_text"], unmapped))
    own = [tidy(word, na=name == "unit") for word in own]
    index = index.copy()
    index[unmapped] = own_index + len(words)
    return index, [*words, *(f"source:{word}" if word else blank for word in own)]
