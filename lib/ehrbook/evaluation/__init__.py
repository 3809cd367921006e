"""Judging a model from its predictions table alone."""

from .audit import Audit, audit_leaks
from .curves import calibration_curve, decision_curve
from .intervals import MIN_PATIENTS, compare, evaluate, subgroups, too_few_events

__all__ = [
    "MIN_PATIENTS",
    "Audit",
    "audit_leaks",
    "calibration_curve",
    "compare",
    "decision_curve",
    "evaluate",
    "subgroups",
    "too_few_events",
]
