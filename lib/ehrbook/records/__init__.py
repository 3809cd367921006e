"""The two tables that everything shares, and splits of their patients."""

from .report import Report
from .splits import Split, split_patients
from .tables import EVENT_COLUMNS, RISK_FACTOR, STAY_COLUMNS, TIME, Records, stay_keys

__all__ = [
    "EVENT_COLUMNS",
    "RISK_FACTOR",
    "STAY_COLUMNS",
    "TIME",
    "Records",
    "Report",
    "Split",
    "split_patients",
    "stay_keys",
]
