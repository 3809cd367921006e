"""Hiding counts so small that they could point to a person."""

from collections.abc import Sequence

import pandas as pd

SMALLEST_SHOWN = 5


def is_small(count: float) -> bool:
    """Whether a count is from 1 to 4. Zero points to nobody."""
    return bool(0 < count < SMALLEST_SHOWN)


def count_text(count: float, private: bool) -> str:
    """A count as "1,234", or as "<5" if it is small and the data are private."""
    if pd.isna(count):
        return ""
    return f"<{SMALLEST_SHOWN}" if private and is_small(count) else f"{int(count):,}"


def counts_table(
    table: pd.DataFrame, columns: Sequence[str], private: bool
) -> pd.DataFrame:
    """`table` with the counts in these columns written by `count_text`."""
    return table.assign(
        **{name: [count_text(n, private) for n in table[name]] for name in columns}
    )


def hide_small_groups(table: pd.DataFrame) -> pd.DataFrame:
    """The rows of a profile whose rates give away no small count.

    A rate times a group's size is a count, so the ``events``, the ``patients``
    without one, and the events in any ``others`` must each be large or zero.
    """
    counts = [
        table.events,
        table.patients - table.events,
        table.get("others", 0 * table.events),
    ]
    small = pd.concat(counts, axis=1).map(is_small).any(axis=1)
    return table[~small.astype(bool)]


def merge_small_steps(attrition: pd.DataFrame) -> pd.DataFrame:
    """The attrition with no small count that a subtraction would bring back.

    A rule that removed 1 to 4 stays is joined with the next that removed any, or else
    with the one before. Patients are counted at the end alone.
    """
    step, removed, steps = 0, 0, [0]
    for count in attrition.removed.iloc[1:]:
        if not is_small(removed):
            step, removed = step + 1, 0
        removed += count
        steps.append(step)
    while is_small(attrition.removed[[s >= step for s in steps]].sum()) and step > 0:
        step -= 1
    merged = attrition.groupby([min(s, step) for s in steps]).agg(
        rule=("rule", "; ".join),
        stays=("stays", "last"),
        patients=("patients", "last"),
        removed=("removed", "sum"),
        note=("note", lambda notes: " ".join(filter(None, notes))),
    )
    return merged.assign(patients=merged.patients.where(merged.index == step))
