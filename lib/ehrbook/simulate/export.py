"""The OMOP tables of events, notes and vocabulary."""

from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa

from . import visits
from .catalog import LOCAL, catalog
from .cdm import Writer, when
from .dials import UNITS

# For each family: its table, and how the names of its time columns begin.
_TABLES = {
    "condition": ("condition_occurrence", "condition_start"),
    "procedure": ("procedure_occurrence", "procedure"),
    "drug": ("drug_exposure", "drug_exposure_start"),
    "measurement": ("measurement", "measurement"),
}
_ADMISSION_NOTE = LOCAL + 1_000_000
_UTF_8, _ENGLISH, _CDM_5_4 = 32678, 4180186, 756265

# The concepts outside the catalog that the tables refer to, by domain.
_OTHER_CONCEPTS = {
    "Visit": {
        "Inpatient Visit": visits.INPATIENT,
        "Emergency Room and Inpatient Visit": visits.EMERGENCY_INPATIENT,
        "Outpatient Visit": visits.OUTPATIENT,
        "Intensive Care": visits.ICU,
    },
    "Type Concept": {
        "EHR": visits.EHR,
        "EHR billing record": visits.BILLING,
        "Lab": visits.LAB,
        "Still patient": visits.STILL_PATIENT,
    },
    "Gender": {"MALE": visits.SEXES["M"], "FEMALE": visits.SEXES["F"]},
    "Race": visits.RACES,
    "Ethnicity": {
        "Hispanic or Latino": visits.ETHNICITIES["Hispanic"],
        "Not Hispanic or Latino": visits.ETHNICITIES["not Hispanic"],
    },
    "Unit": UNITS,
    "Meas Value": {
        "Detected": visits.DETECTED,
        "Not detected": visits.NOT_DETECTED,
        "Admission note": _ADMISSION_NOTE,
    },
    "Language": {"English language": _ENGLISH},
    "Metadata": {
        "No matching concept": 0,
        "UTF-8": _UTF_8,
        "OMOP CDM Version 5.4.0": _CDM_5_4,
    },
}


def _or_empty(ids: pd.Series) -> pa.Array:
    return pa.array(ids.to_numpy(), mask=ids.to_numpy() == 0)


class EventWriter:
    """Writes events to their families' tables, and then the concepts that they use.

    Args:
        writer: The open tables.
        unmapped: A flag for each code that is written as concept 0.
    """

    def __init__(self, writer: Writer, unmapped: np.ndarray) -> None:
        codes = catalog().codes
        self._writer, self._unmapped = writer, unmapped
        self._family = codes.family.cat.codes.to_numpy()
        self._concept = np.where(unmapped, 0, codes.concept_id)
        # What the hospital's own system calls each code; the CDM allows 50 letters.
        number = pd.Series(codes.index).astype(str)
        local = number + " " + codes.name.str.upper().str[:40].str.strip()
        self._source = pa.array(local.where(unmapped, "L" + number).tolist())
        self._used = np.zeros(len(codes), dtype=bool)

    def append(self, events: pd.DataFrame) -> None:
        """Add events that have a ``person``, a ``visit`` (or 0) and a ``result``."""
        self._used[events.code] = True
        for i, (family, (table, stamp)) in enumerate(_TABLES.items()):
            rows = events[self._family[events.code] == i]
            code, date_only = rows.code.to_numpy(), rows.date_only.to_numpy()
            usual = visits.LAB if family == "measurement" else visits.EHR
            columns = {
                "person_id": rows.person,
                f"{family}_concept_id": self._concept[code],
                f"{family}_type_concept_id": np.where(
                    rows.billed, visits.BILLING, usual
                ),
                f"{family}_source_value": self._source.take(code),
                "visit_occurrence_id": _or_empty(rows.visit),
                **when(stamp, rows.time, date_only),
            }
            if family == "drug":  # each row is one day's administration
                columns |= when("drug_exposure_end", rows.time, date_only)
            if family == "measurement":
                columns["value_as_number"] = rows.value
                columns["value_as_concept_id"] = _or_empty(rows.result)
                columns["unit_concept_id"] = _or_empty(rows.unit)
            self._writer.append(table, len(rows), columns)

    def write_vocabulary(self) -> None:
        """The vocabulary tables, for the codes used and their ancestors."""
        codes = catalog().codes
        parent = codes.set_index("concept_id").parent
        used = codes.concept_id[self._used & ~self._unmapped].to_numpy()
        links: list[pd.DataFrame] = []  # each code to itself, its parent, and so on
        child = ancestor = codes.concept_id.to_numpy()
        while len(child):
            link = {"ancestor": ancestor, "child": child, "steps": len(links)}
            links.append(pd.DataFrame(link))
            above = parent[ancestor].to_numpy()
            child, ancestor = child[above > 0], above[above > 0]
        tree = pd.concat(links)
        needed = tree.ancestor[tree.child.isin(used)]
        tree = tree[tree.child.isin(needed)].sort_values(["ancestor", "child"])
        ancestry = {
            "ancestor_concept_id": tree.ancestor,
            "descendant_concept_id": tree.child,
            "min_levels_of_separation": tree.steps,
            "max_levels_of_separation": tree.steps,
        }
        self._writer.append("concept_ancestor", len(tree), ancestry)

        codes = codes[codes.concept_id.isin(needed)]
        others = pd.DataFrame(
            [
                (concept_id, name, domain, False)
                for domain, concepts in _OTHER_CONCEPTS.items()
                for name, concept_id in concepts.items()
            ],
            columns=["concept_id", "name", "domain", "heading"],
        )
        codes = codes.assign(domain=codes.family.astype(str).str.title())
        concepts = pd.concat([codes[others.columns], others]).sort_values("concept_id")
        invented = concepts.concept_id > LOCAL
        concept = {
            "concept_id": concepts.concept_id,
            "concept_name": concepts.name,
            "domain_id": concepts.domain,
            "vocabulary_id": np.where(invented, "Invented", "OMOP"),
            "concept_class_id": concepts.domain,
            "standard_concept": np.where(concepts.heading, "C", "S"),
            "concept_code": np.where(
                concepts.domain == "Unit",
                concepts.name,
                concepts.concept_id.astype(str),
            ),
            "valid_start_date": date(1970, 1, 1),
            "valid_end_date": date(2099, 12, 31),
        }
        self._writer.append("concept", len(concepts), concept)
        for table in ("vocabulary", "domain", "concept_class"):
            ids = np.unique(concept[f"{table}_id"]).tolist()
            row = {f"{table}_id": ids, f"{table}_name": ids, f"{table}_concept_id": 0}
            self._writer.append(table, len(ids), row)


def write_note_rows(
    writer: Writer, stays: pd.DataFrame, texts: list[str], time: np.ndarray
) -> None:
    """``note``: each stay's admission note, signed at `time`."""
    note = {
        "person_id": stays.patient_id,
        "note_type_concept_id": visits.EHR,
        "note_class_concept_id": _ADMISSION_NOTE,
        "note_title": "Admission note",
        "note_text": texts,
        "encoding_concept_id": _UTF_8,
        "language_concept_id": _ENGLISH,
        "visit_occurrence_id": visits.visit_at(stays, np.arange(len(stays)), time),
    }
    writer.append("note", len(stays), note | when("note", time))


def write_source(writer: Writer) -> None:
    """``cdm_source``, which says that none of this is real."""
    source = {
        "cdm_source_name": "ehrbook synthetic hospital",
        "cdm_source_abbreviation": "ehrbook",
        "cdm_holder": "ehrbook",
        "source_description": "Simulated. No row describes a real person.",
        "source_release_date": date(2021, 3, 19),
        "cdm_release_date": date(2021, 3, 19),
        "cdm_version": "5.4",
        "cdm_version_concept_id": _CDM_5_4,
        "vocabulary_version": "Invented",
    }
    writer.append("cdm_source", 1, source)
