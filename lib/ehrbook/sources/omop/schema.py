"""The OMOP tables and columns that ehrbook reads. It ignores all others."""

from collections.abc import Collection
from dataclasses import dataclass

from ...checks import InputError
from ..loading import Column

ID, TIME, NUMBER = Column("id"), Column("time"), Column("number")
TEXT = Column("text")


@dataclass(frozen=True)
class Domain:
    """An event table. Its columns are named after its family and its stamp."""

    table: str
    family: str
    stamp: str
    has_values: bool = False

    @property
    def columns(self) -> dict[str, Column]:
        columns = {
            "person_id": ID,
            f"{self.family}_concept_id": ID,
            f"{self.stamp}_date": TIME,
            f"{self.stamp}_datetime": TIME,
            f"{self.family}_type_concept_id": ID,
            f"{self.family}_source_value": TEXT,
        }
        if self.family == "condition":
            columns |= {
                "condition_status_concept_id": ID,
                "condition_end_datetime": TIME,
            }
        if self.has_values:
            columns |= {"value_as_number": NUMBER, "value_as_concept_id": ID}
            columns |= {"unit_concept_id": ID, "unit_source_value": TEXT}
        return columns


DOMAINS = {
    domain.family: domain
    for domain in [
        Domain("condition_occurrence", "condition", "condition_start"),
        Domain("procedure_occurrence", "procedure", "procedure"),
        Domain("drug_exposure", "drug", "drug_exposure_start"),
        Domain("measurement", "measurement", "measurement", has_values=True),
        Domain("device_exposure", "device", "device_exposure_start"),
        Domain("observation", "observation", "observation", has_values=True),
        Domain("visit_detail", "visit_detail", "visit_detail_start"),
    ]
}

TABLES: dict[str, dict[str, Column]] = {
    "visit_occurrence": {
        "visit_occurrence_id": ID,
        "person_id": ID,
        "visit_concept_id": ID,
        "visit_start_date": TIME,
        "visit_start_datetime": TIME,
        "visit_end_date": TIME,
        "visit_end_datetime": TIME,
        "visit_type_concept_id": ID,
        "discharged_to_concept_id": Column("id", ("discharge_to_concept_id",)),
    },
    "person": {
        "person_id": ID,
        "year_of_birth": ID,
        "month_of_birth": ID,
        "day_of_birth": ID,
        "gender_concept_id": ID,
        "race_concept_id": ID,
        "ethnicity_concept_id": ID,
    },
    "death": {"person_id": ID, "death_date": TIME, "death_datetime": TIME},
    "note": {
        "person_id": ID,
        "note_date": TIME,
        "note_datetime": TIME,
        "note_type_concept_id": ID,
        "note_title": TEXT,
        "note_text": TEXT,
    },
    "concept": {"concept_id": ID, "concept_name": TEXT},
    "concept_ancestor": {"ancestor_concept_id": ID, "descendant_concept_id": ID},
    "cohort": {
        "cohort_definition_id": ID,
        "subject_id": ID,
        "cohort_start_date": TIME,
        "cohort_end_date": TIME,
    },
} | {domain.table: domain.columns for domain in DOMAINS.values()}

#: Columns without which a table's rows would mean something else. Of a date and its
#: datetime, one is enough. With no type, a billing code would pass for a bedside one.
_REQUIRED = {
    "visit_occurrence": "visit_occurrence_id person_id visit_concept_id "
    "visit_start_date visit_end_date",
    "person": "person_id year_of_birth",
    "death": "person_id death_date",
    "note": "person_id note_date note_text",
    "concept": "concept_id concept_name",
    "concept_ancestor": "ancestor_concept_id descendant_concept_id",
    "cohort": "cohort_definition_id subject_id cohort_start_date",
} | {
    d.table: f"person_id {d.family}_concept_id {d.stamp}_date"
    + (f" {d.family}_type_concept_id" if d.family in ("condition", "procedure") else "")
    for d in DOMAINS.values()
}


def check_columns(table: str, label: str, found: Collection[str]) -> None:
    """Refuse a table, called `label` in the message, that lacks a required column."""
    required = _REQUIRED[table].split()
    if missing := [c for c in required if c not in found and f"{c}time" not in found]:
        raise InputError(f"{label} has no column {', '.join(missing)}.")
