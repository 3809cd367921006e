"""Whom a model thinks to be at risk, beside who turned out to be."""

from itertools import combinations

import pandas as pd

from .intervals import MIN_PATIENTS


def profile(
    patients: pd.DataFrame, groups: pd.DataFrame, at_least: int = MIN_PATIENTS
) -> pd.DataFrame:
    """The mean of each column of `patients` within each group.

    Args:
        patients: One row a patient, with ``observed`` (0 or 1) and any scores.
        groups: The same rows, with a column of true and false for each group.
        at_least: Smaller groups are left out.

    Returns:
        One row a group: those means, its ``patients`` and its ``events``.
    """
    rows = {
        name: patients[member].mean().to_dict()
        | {"patients": member.sum(), "events": patients.observed[member].sum()}
        for name, member in groups.items()
        if member.sum() >= at_least
    }
    return pd.DataFrame(rows.values(), list(rows), [*patients, "patients", "events"])


def triples(factors: pd.DataFrame) -> pd.DataFrame:
    """For each three columns of `factors`, whether a patient has all three."""
    groups = {
        " + ".join(c): factors[list(c)].all(axis=1) for c in combinations(factors, 3)
    }
    return pd.DataFrame(groups, factors.index)
