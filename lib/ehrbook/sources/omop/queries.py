"""The SQL that finds a cohort's stays. The names of users' rules never reach it."""

from collections.abc import Mapping
from dataclasses import dataclass

from ..timeline import MERGE_VISITS, date_of, last_instant
from . import concepts
from .cohorts import Cohort, Criterion
from .concepts import ConceptSet
from .schema import DOMAINS
from .sql import contradicts, how_many, listed, stamp, stamped


@dataclass(frozen=True)
class Rule:
    """One step of the attrition: what it is called, and the SQL that a stay passes."""

    name: str
    test: str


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

    def descendants(self) -> str:
        """The part of the hierarchy that the cohort needs."""
        return f"""SELECT ancestor_concept_id, descendant_concept_id
FROM {self.tables["concept_ancestor"]} AS a
WHERE ancestor_concept_id IN {listed(self.cohort.ancestors)}"""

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
      -- Warehouses write 1900-01-01 or 9999-12-31 for "no end yet".
      CASE WHEN EXTRACT(YEAR FROM {end})
        BETWEEN 1901 AND EXTRACT(YEAR FROM {start}) + 49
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
            f"\n  LEFT JOIN {name} ON {name}.patient = p.person_id"
            f" AND {name}.admission = p.admitted_at"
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
    CASE WHEN discharged_to_concept_id = {concepts.PATIENT_DIED}
      THEN 1 ELSE 0 END AS died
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
    EXTRACT(YEAR FROM admitted_at) - CAST(year_of_birth AS DOUBLE) - CASE
      WHEN EXTRACT(MONTH FROM admitted_at) * 100 + EXTRACT(DAY FROM admitted_at)
        < month_of_birth * 100 + COALESCE(day_of_birth, 1)
      THEN 1 ELSE 0 END AS age,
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
            closes = last_instant("s.discharged_at")
            until = f"""(s.discharged_at IS NULL OR e.occurred_at <= {closes})
    AND (s.next_admitted_at IS NULL OR e.latest_at < s.next_admitted_at)"""
        else:
            until = f"e.occurred_at <= {moment(criterion.to_day)}"
        wanted = self._member(f"{domain.family}_concept_id", criterion.concepts)
        events = stamped(self.tables[domain.table], domain.stamp)
        if criterion.values:
            wanted += f"\n    AND value_as_concept_id IN {listed(criterion.values)}"
        return f"""  {_FOUND}
  JOIN {events} AS e ON e.person_id = s.person_id
  WHERE {wanted}
    AND e.latest_at >= {moment(criterion.from_day)}
    AND {until}"""

    def _entered(self) -> str:
        end = last_instant("COALESCE(cohort_end_date, cohort_start_date)")
        return f"""  {_FOUND}
  JOIN {self.tables["cohort"]} AS c ON c.subject_id = s.person_id
  WHERE cohort_definition_id = {self.cohort.cohort_id}
    AND (s.discharged_at IS NULL OR cohort_start_date <= s.discharged_at)
    AND {end} >= s.admitted_at"""


_FOUND = """SELECT DISTINCT s.person_id AS patient, s.admitted_at AS admission,
    1 AS found
  FROM patients AS s"""
