"""The SQL that fetches the events of a cohort's stays, and counts the others."""

from ..timeline import IN_STAY
from . import concepts
from .schema import Domain
from .sql import contradicts, how_many, listed, stamped

_ADMISSION_TITLES = ["admission", "admit", "h&p", "h & p", "history % physical"]


def row_census(table: str, prefix: str) -> str:
    """How many rows a table has, and how many lack a patient or a time."""
    lacking = f"person_id IS NULL OR COALESCE({prefix}_date, {prefix}_datetime) IS NULL"
    return f"SELECT COUNT(*) AS total, {how_many(lacking)} AS lacking FROM {table} AS t"


def events_in_stays(table: str, domain: Domain, windows: str) -> str:
    """The rows of one event table that fall in the stays of `windows`."""
    kind = f"{domain.family}_type_concept_id"
    billed = f"{kind} IN {listed(concepts.BILLING_TYPES)}"
    columns = [_concept_or_source(domain.family, "code")]
    if domain.family == "condition":
        status = "condition_status_concept_id"
        billed += f"""
    OR {status} IN {listed(concepts.FINAL_STATUSES)}
    -- A diagnosis of the whole visit, which only borrows the visit's own stamps.
    OR (({kind} IN {listed(concepts.ENCOUNTER_TYPES)}
        OR {status} IN {listed(concepts.ENCOUNTER_STATUSES)})
      AND (occurred_at = s.admitted_at OR occurred_at < latest_at))
    OR (occurred_at = s.admitted_at AND condition_end_datetime = s.closes_at)"""
    if domain.has_values:
        columns += [_concept_or_source("unit", "unit"), "value_as_number"]
    columns.append(f"COALESCE({billed}, FALSE) AS billed")
    return _in_stays(table, domain.stamp, windows, columns)


def admission_notes(table: str, windows: str) -> str:
    """The notes written on arrival. A discharge summary would tell the outcome."""
    title = "LOWER(COALESCE(note_title, ''))"
    titled = " OR ".join(f"{title} LIKE '%{word}%'" for word in _ADMISSION_TITLES)
    kind = "COALESCE(note_type_concept_id, 0)"
    return f"""{_in_stays(table, "note", windows, ["note_text"])}
WHERE ({kind} IN {listed(concepts.ADMISSION_NOTES)} OR {titled})
  AND {kind} NOT IN {listed(concepts.DISCHARGE_NOTES)}
  AND {title} NOT LIKE '%discharge%'"""


def _in_stays(table: str, prefix: str, windows: str, columns: list[str]) -> str:
    return f"""SELECT s.stay_row, e.occurred_at,
  CASE WHEN {contradicts(prefix)} THEN {prefix}_datetime END AS contradiction,
  {", ".join(columns)}
FROM {stamped(table, prefix)} AS e
JOIN {windows} AS s ON {IN_STAY}"""


def _concept_or_source(prefix: str, name: str) -> str:
    """A concept id, and the hospital's own text only where there is no concept."""
    concept = f"COALESCE({prefix}_concept_id, 0)"
    text = f"CASE WHEN {concept} = 0 THEN {prefix}_source_value END"
    return f"{concept} AS {name}_id, {text} AS {name}_text"
