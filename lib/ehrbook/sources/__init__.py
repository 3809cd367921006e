"""Readers. Whatever the source, each returns `Records` under the same time rules."""

from .meds import read_meds
from .meds_writer import write_meds
from .notes import extract_risk_factors
from .omop.cohorts import Cohort, Criterion
from .omop.concepts import ConceptSet
from .omop.read import cohort_sql, read_omop
from .physionet import read_physionet2012, read_physionet2019
from .tables import read_tables

__all__ = [
    "Cohort",
    "ConceptSet",
    "Criterion",
    "cohort_sql",
    "extract_risk_factors",
    "read_meds",
    "read_omop",
    "read_physionet2012",
    "read_physionet2019",
    "read_tables",
    "write_meds",
]
