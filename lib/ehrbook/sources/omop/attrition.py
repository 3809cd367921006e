"""The attrition: what each rule removed, with a note where that may surprise."""

import pandas as pd

from ...checks import InputError
from ...records import Report
from ..timeline import attrition_table
from .engines import Engine
from .queries import Queries
from .schema import DOMAINS

_SHOWN = 8  # visit concepts in a note
_FEW = 5  # a note gives no count below this


def count_attrition(
    queries: Queries,
    engine: Engine,
    census: pd.DataFrame,
    levels: pd.DataFrame,
    names: dict[int, str],
    report: Report,
) -> pd.DataFrame:
    """One row a rule, from the results of `visit_census` and `attrition`."""
    hospital = census[census.is_hospital == 1]
    usable, patients = levels.visits.sum(), levels.patients.sum()
    if len(levels) and not levels.with_person.sum():
        raise InputError(
            "No person_id of a hospital visit is in person. If a spreadsheet rounded "
            "the ids, export them again as text."
        )
    for action, reason, rows in [
        (
            "dropped",
            "not a hospital visit",
            census.visits.sum() - hospital.visits.sum(),
        ),
        ("dropped", "no id, patient or start", hospital.incomplete.sum()),
        ("dropped", "ends before it starts", hospital.backward.sum()),
        (
            "re-timed",
            "datetime contradicts its date: the date is used",
            hospital.contradicted.sum(),
        ),
        ("merged", "touches or overlaps an earlier visit", usable - levels.stays.sum()),
    ]:
        report.count("visit_occurrence", action, reason, rows)

    rows = [
        (
            "All visits",
            census.visits.sum(),
            census.patients.max() if len(census) else 0,
            "",
        ),
        ("Hospital visits", usable, patients, _left_out(queries, census, names)),
        ("Touching visits merged into stays", levels.stays.sum(), patients, ""),
    ]
    for i, rule in enumerate(queries.rules()):
        left = levels[levels.rules_passed > i]
        notes = _missing_tables(queries, engine, rule.name)
        if rows[-1][1] and not len(left):
            notes.insert(0, "No stay passes this rule, so the cohort is empty.")
        rows.append((rule.name, left.stays.sum(), left.patients.sum(), " ".join(notes)))
    return attrition_table(rows)


def _left_out(queries: Queries, census: pd.DataFrame, names: dict[int, str]) -> str:
    """Name the other kinds of visit, and the parameter that would admit them."""
    others = census[(census.is_hospital == 0) & census.visit_concept_id.notna()]
    others = others.astype({"visit_concept_id": "int64"}).sort_values(
        ["overnight", "visits", "visit_concept_id"], ascending=False
    )
    # Overnight visits may well be hospital stays under another name.
    likely = others[others.overnight * 10 >= others.visits][:_SHOWN]
    if len(likely):
        intro = "Left out, although they often last a day or more"
    elif census.is_hospital.any() or not len(others):
        return "" if len(census) else "visit_occurrence is empty."
    else:
        intro, likely = "No visit is a hospital visit. Left out", others[:_SHOWN]
    parts = []
    for concept, visits in zip(likely.visit_concept_id, likely.visits, strict=True):
        size = f"{visits:,}" if visits >= _FEW else f"under {_FEW}"
        name = f"{names[concept]}, " if concept in names else ""
        parts.append(f"{concept} ({name}{size} visits)")
    current = queries.cohort.visit_concepts
    wider = [*current.ids, *current.exact, *likely.visit_concept_id.tolist()]
    return f"{intro}: {', '.join(parts)}. To admit them, pass visit_concepts={wider}."


def _missing_tables(queries: Queries, engine: Engine, rule: str) -> list[str]:
    """What a rule looked for that the source does not have."""
    cohort = queries.cohort
    criteria = cohort.include.get(rule) or cohort.exclude.get(
        rule.removeprefix("Not: "), ()
    )
    tables = dict.fromkeys(DOMAINS[criterion.family].table for criterion in criteria)
    notes = [
        f"The source has no {table} table." for table in tables if not engine.has(table)
    ]
    if not queries.has_hierarchy and any(c.concepts.ancestors for c in criteria):
        notes.append("With no concept_ancestor rows, descendant concepts are missed.")
    return notes
