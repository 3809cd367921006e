"""Synthetic patients whose true risks are known: a hospital, an ICU and a clinic."""

from .clinic import ClinicTruth, memory_clinic_truth, simulate_memory_clinic
from .hospital import simulate_hospital
from .icu import icu_truth, simulate_icu
from .paper import TABLE_1, table_1
from .truth import Truth, load_truth

__all__ = [
    "TABLE_1",
    "ClinicTruth",
    "Truth",
    "icu_truth",
    "load_truth",
    "memory_clinic_truth",
    "simulate_hospital",
    "simulate_icu",
    "simulate_memory_clinic",
    "table_1",
]
