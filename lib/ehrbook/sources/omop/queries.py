"""The SQL that selects a cohort and its events, written once for every engine.

It is in DuckDB's dialect; sqlglot translates it for PostgreSQL and Spark. Users'
numbers reach it only after being checked, and their rule names never do.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from ...checks import check_choice
from ..timeline import IN_STAY, MERGE_VISITS, date_of, last_instant
from . import concepts
from .cohorts import Cohort, Criterion
from .concepts import ConceptSet
from .schema import DOMAINS, Domain


@dataclass(frozen=True)
class Rule:
    """One step of the attrition: what it is called, and the SQL that a stay passes."""

    name: str
    test: str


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


class Queries:
    """Writes the queries for one cohort.

    Args:
        cohort: Its definition.
        tables: For each OMOP table, what to put after FROM.
        has_hierarchy: Whether ``concept_ancestor`` holds anything.
    """

    def __init__(
        self, cohort: Cohort, tables: Mapping[str, str], has_hierarchy: bool = True
    ) -> None:
        self.cohort, self.tables, self.has_hierarchy = cohort, tables, has_hierarchy

    def rules(self) -> list[Rule]:
        """The cohort's rules, in the order of the attrition."""
        c, rules = self.cohort, []
        if c.min_hours:
            end = f"admitted_at + INTERVAL {round(c.min_hours * 3600)} SECOND"
            test = f"discharged_at IS NULL OR discharged_at >= {end}"
            rules.append(
                Rule(f"At least {c.min_hours:g} hours, or still in hospital", test)
            )
        day = date_of("admitted_at")
        for value, name, test in [
            (c.admitted_from, "Admitted from {}", day + " >= DATE '{}'"),
            (c.admitted_until, "Admitted until {}", day + " <= DATE '{}'"),
            (c.min_age, "Aged {} or over", "age >= {}"),
            (c.max_age, "Aged {} or under", "age <= {}"),
            (c.cohort_id, "In OHDSI cohort {}", "entered.found = 1"),
        ]:
            if value is not None:
                rules.append(Rule(name.format(value), test.format(value)))
        for i, name in enumerate(c.include):
            rules.append(Rule(name, f"include_{i}.found = 1"))
        for i, name in enumerate(c.exclude):
            rules.append(Rule(f"Not: {name}", f"exclude_{i}.found IS NULL"))
        return rules

    def stays(self) -> str:
        """One row for each stay in the cohort."""
        return f"""{self._judged()}
SELECT stay_id, person_id, admitted_at, discharged_at, died, age, gender_concept_id,
  race_concept_id, ethnicity_concept_id, next_admitted_at, closed_by_death, has_person
FROM judged
WHERE rules_passed = {len(self.rules())}"""

    def attrition(self) -> str:
        """How many stays, and how many patients, get past each number of rules."""
        return f"""{self._judged()},
ranked AS (
  SELECT rules_passed, n_visits, has_person, ROW_NUMBER() OVER (
    PARTITION BY person_id ORDER BY rules_passed DESC
  ) AS place
  FROM judged
)
SELECT rules_passed, COUNT(*) AS stays, {how_many("place = 1")} AS patients,
  CAST(SUM(n_visits) AS BIGINT) AS visits, {how_many("has_person = 1")} AS with_person
FROM ranked
GROUP BY rules_passed"""

    def visit_census(self) -> str:
        """Counts of the visits of each concept, and of their faults."""
        return f"""WITH {self._all_visits()}
SELECT visit_concept_id, is_hospital, COUNT(*) AS visits,
  {how_many("started_at + INTERVAL 1 DAY <= ended_at")} AS overnight,
  {how_many("incomplete = 1")} AS incomplete,
  {how_many("incomplete = 0 AND backward = 1")} AS backward,
  {how_many("incomplete = 0 AND backward = 0 AND contradicted = 1")} AS contradicted,
  (SELECT COUNT(DISTINCT person_id) FROM all_visits) AS patients
FROM all_visits
GROUP BY visit_concept_id, is_hospital"""

    def repeated_persons(self) -> str:
        """How many rows of `person` repeat an id, and how many of them differ."""
        rows = f"FROM {self.tables['person']} AS p WHERE person_id IS NOT NULL"
        return f"""SELECT
  (SELECT COUNT(*) - COUNT(DISTINCT person_id) {rows}) AS repeated,
  COUNT(*) - COUNT(DISTINCT person_id) AS different
FROM (SELECT DISTINCT * {rows}) AS persons"""

    def row_census(self, table: str, prefix: str) -> str:
        """How many rows a table has, and how many lack a patient or a time."""
        lacking = (
            f"person_id IS NULL OR COALESCE({prefix}_date, {prefix}_datetime) IS NULL"
        )
        return f"SELECT COUNT(*) AS total, {how_many(lacking)} AS incomplete FROM {self.tables[table]} AS t"

    def events(self, domain: Domain, windows: str) -> str:
        """The rows of one event table that fall in the stays of `windows`."""
        family = domain.family
        kind = f"{family}_type_concept_id"
        billed = f"{kind} IN {listed(concepts.BILLING_TYPES)}"
        columns = [_concept_or_source(family, "code")]
        if family == "condition":
            status = "condition_status_concept_id"
            whole_visit = (
                f"{kind} IN {listed(concepts.ENCOUNTER_TYPES)} "
                f"OR {status} IN {listed(concepts.ENCOUNTER_STATUSES)}"
            )
            billed += f"""
    OR {status} IN {listed(concepts.FINAL_STATUSES)}
    OR (({whole_visit}) AND (occurred_at = s.admitted_at OR occurred_at < latest_at))
    OR (occurred_at = s.admitted_at AND condition_end_datetime = s.closes_at)"""
        if domain.has_values:
            columns += [_concept_or_source("unit", "unit"), "value_as_number"]
        columns.append(f"COALESCE({billed}, FALSE) AS billed")
        return self._in_stays(domain.table, domain.stamp, windows, columns)

    def admission_notes(self, windows: str) -> str:
        """The notes written on arrival. A discharge summary would tell the outcome."""
        title = "LOWER(COALESCE(note_title, ''))"
        words = [
            "admission",
            "admit",
            "h&p",
            "h & p",
            "history and physical",
            "history & physical",
        ]
        titled = " OR ".join(f"{title} LIKE '%{word}%'" for word in words)
        kind = "COALESCE(note_type_concept_id, 0)"
        return f"""{self._in_stays("note", "note", windows, ["note_text"])}
WHERE ({kind} IN {listed(concepts.ADMISSION_NOTES)} OR {titled})
  AND {kind} NOT IN {listed(concepts.DISCHARGE_NOTES)}
  AND {title} NOT LIKE '%discharge%'"""

    def descendants(self) -> str:
        """The part of the hierarchy that the cohort needs."""
        return (
            f"SELECT ancestor_concept_id, descendant_concept_id FROM {self.tables['concept_ancestor']} AS a "
            f"WHERE ancestor_concept_id IN {listed(self.cohort.ancestors)}"
        )

    def _in_stays(
        self, table: str, prefix: str, windows: str, columns: list[str]
    ) -> str:
        return f"""SELECT s.stay_row, e.occurred_at,
  CASE WHEN {contradicts(prefix)} THEN {prefix}_datetime END AS contradiction,
  {", ".join(columns)}
FROM {self._stamped(table, prefix)} AS e
JOIN {windows} AS s ON {IN_STAY}"""

    def _stamped(self, table: str, prefix: str) -> str:
        """The table, with the first and last moment that each row's stamp can mean."""
        return f"""(
    SELECT stamped.*, {last_instant("occurred_at")} AS latest_at
    FROM (
      SELECT t.*, {stamp(prefix)} AS occurred_at FROM {self.tables[table]} AS t
    ) AS stamped
  )"""

    def _member(self, column: str, concept_set: ConceptSet) -> str:
        """Whether the concept in `column` is in the set."""

        def among(ids: tuple[int, ...], ancestors: tuple[int, ...]) -> str:
            test = f"{column} IN {listed(ids)}"
            if ancestors and self.has_hierarchy:
                test += f""" OR {column} IN (
      SELECT descendant_concept_id FROM {self.tables["concept_ancestor"]} AS a
      WHERE ancestor_concept_id IN {listed(ancestors)})"""
            return f"CASE WHEN {test} THEN 1 ELSE 0 END"

        s = concept_set
        test = f"{among(s.ids + s.exact, s.ids if s.descendants else ())} = 1"
        return f"{test} AND {among(s.exclude, s.exclude)} = 0" if s.exclude else test

    def _all_visits(self) -> str:
        start, end = stamp("visit_start"), stamp("visit_end")
        still = concepts.STILL_PATIENT
        return f"""all_visits AS (
  SELECT v.*,
    CASE WHEN visit_occurrence_id IS NULL OR person_id IS NULL OR started_at IS NULL
      THEN 1 ELSE 0 END AS incomplete,
    CASE WHEN {last_instant("ended_at")} < started_at THEN 1 ELSE 0 END AS backward,
    CASE WHEN {contradicts("visit_start")} OR {contradicts("visit_end")}
      THEN 1 ELSE 0 END AS contradicted,
    CASE WHEN ended_at IS NULL OR visit_type_concept_id = {still}
      OR discharged_to_concept_id = {still} THEN 1 ELSE 0 END AS is_open,
    CASE WHEN {self._member("visit_concept_id", self.cohort.visit_concepts)}
      THEN 1 ELSE 0 END AS is_hospital
  FROM (
    SELECT t.*, {start} AS started_at,
      -- Warehouses write a date such as 9999-12-31 for "no end yet".
      CASE WHEN EXTRACT(YEAR FROM {end}) < EXTRACT(YEAR FROM {start}) + 50
        THEN {end} END AS ended_at
    FROM {self.tables["visit_occurrence"]} AS t
  ) AS v
)"""

    def _judged(self) -> str:
        """Every hospital stay, with the number of rules that it passes in a row."""
        c = self.cohort
        searches = {f"include_{i}": rule for i, rule in enumerate(c.include.values())}
        searches |= {f"exclude_{i}": rule for i, rule in enumerate(c.exclude.values())}
        found = {
            name: "\n  UNION\n".join(map(self._search, rule))
            for name, rule in searches.items()
        }
        if c.cohort_id is not None:
            found["entered"] = self._entered()
        definitions = "".join(
            f",\n{name} AS (\n{sql}\n)" for name, sql in found.items()
        )
        joins = "".join(
            f"\n  LEFT JOIN {name} ON {name}.patient = p.person_id AND {name}.admission = p.admitted_at"
            for name in found
        )
        passed = str(len(rules := self.rules()))
        if rules:
            failures = [
                f"WHEN NOT COALESCE({r.test}, FALSE) THEN {i}"
                for i, r in enumerate(rules)
            ]
            passed = f"CASE {' '.join(failures)} ELSE {passed} END"
        return f"""WITH {self._all_visits()},
visits AS (
  SELECT visit_occurrence_id AS visit_id, person_id, started_at, is_open,
    CASE WHEN ended_at < started_at THEN started_at ELSE ended_at END AS ended_at,
    CASE WHEN discharged_to_concept_id = {concepts.PATIENT_DIED} THEN 1 ELSE 0 END AS died
  FROM all_visits
  WHERE is_hospital = 1 AND incomplete = 0 AND backward = 0
),{MERGE_VISITS},
deaths AS (
  SELECT person_id, MIN({stamp("death")}) AS died_at
  FROM {self.tables["death"]} AS t
  GROUP BY person_id
),
-- A death in hospital, which also ends a stay that was left open.
fates AS (
  SELECT s.*,
    CASE WHEN {last_instant("died_at")} >= admitted_at
      AND died_at <= {last_instant("reach")}
      AND (next_admitted_at IS NULL OR {last_instant("died_at")} < next_admitted_at)
    THEN GREATEST(died_at, admitted_at) END AS died_at
  FROM stays AS s
  LEFT JOIN deaths ON deaths.person_id = s.person_id
),
patients AS (
  SELECT stay_id, s.person_id, admitted_at, next_admitted_at, n_visits,
    COALESCE(discharged_at, died_at) AS discharged_at,
    died = 1 OR died_at IS NOT NULL AS died,
    discharged_at IS NULL AND died_at IS NOT NULL AS closed_by_death,
    CAST(EXTRACT(YEAR FROM admitted_at) - year_of_birth - CASE
      WHEN EXTRACT(MONTH FROM admitted_at) * 100 + EXTRACT(DAY FROM admitted_at)
        < month_of_birth * 100 + COALESCE(day_of_birth, 1)
      THEN 1 ELSE 0 END AS BIGINT) AS age,
    gender_concept_id, race_concept_id, ethnicity_concept_id,
    CASE WHEN p.person_id IS NULL THEN 0 ELSE 1 END AS has_person
  FROM fates AS s
  LEFT JOIN (SELECT DISTINCT * FROM {self.tables["person"]} AS t) AS p
    ON p.person_id = s.person_id
){definitions},
judged AS (
  SELECT p.*, {passed} AS rules_passed
  FROM patients AS p{joins}
)"""

    def _search(self, criterion: Criterion) -> str:
        """The stays with an event that meets the criterion. Billing codes count."""

        def moment(days: float) -> str:
            sign = "-" if days < 0 else "+"
            return f"s.admitted_at {sign} INTERVAL {round(abs(days) * 1440)} MINUTE"

        domain = DOMAINS[criterion.family]
        if isinstance(criterion.to_day, str):
            until = (
                f"(s.discharged_at IS NULL OR e.occurred_at <= {last_instant('s.discharged_at')})"
                "\n    AND (s.next_admitted_at IS NULL OR e.latest_at < s.next_admitted_at)"
            )
        else:
            until = f"e.occurred_at <= {moment(criterion.to_day)}"
        wanted = self._member(f"{domain.family}_concept_id", criterion.concepts)
        if criterion.values:
            wanted += f"\n    AND value_as_concept_id IN {listed(criterion.values)}"
        return f"""  {_FOUND}
  JOIN {self._stamped(domain.table, domain.stamp)} AS e ON e.person_id = s.person_id
  WHERE {wanted}
    AND e.latest_at >= {moment(criterion.from_day)}
    AND {until}"""

    def _entered(self) -> str:
        return f"""  {_FOUND}
  JOIN {self.tables["cohort"]} AS c ON c.subject_id = s.person_id
  WHERE cohort_definition_id = {self.cohort.cohort_id}
    AND (s.discharged_at IS NULL OR cohort_start_date <= s.discharged_at)
    AND {last_instant("COALESCE(cohort_end_date, cohort_start_date)")} >= s.admitted_at"""


_FOUND = """SELECT DISTINCT s.person_id AS patient, s.admitted_at AS admission, 1 AS found
  FROM patients AS s"""


def _concept_or_source(prefix: str, name: str) -> str:
    """A concept id, and the hospital's own text only where there is no concept."""
    concept = f"COALESCE({prefix}_concept_id, 0)"
    return f"{concept} AS {name}_id, CASE WHEN {concept} = 0 THEN {prefix}_source_value END AS {name}_text"
