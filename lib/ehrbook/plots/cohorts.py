"""Who is in a study: one patient's visits, the flow chart, and a bias of selection."""

import textwrap
from collections.abc import Callable

import pandas as pd
from matplotlib.figure import Figure

from .style import COLOURS, GREY, new_figure


def plot_visits(
    visits: pd.DataFrame, stays: pd.DataFrame, tested: pd.Timestamp, days_before: int
) -> Figure:
    """One patient's visits, the stays made of them, and the window before each."""

    def days(time: pd.Series) -> pd.Series:
        return (time - visits.start.min()) / pd.Timedelta(days=1)

    figure, ax = new_figure(height=2.9)
    start, end = days(stays.admitted_at), days(stays.discharged_at)
    rows = range(len(visits), len(visits) + len(stays))
    ax.barh(
        range(len(visits)),
        days(visits.end) - days(visits.start),
        0.55,
        days(visits.start),
        color=GREY,
        label="visit",
    )
    ax.barh(rows, end - start, 0.55, start, color=COLOURS["blue"], label="stay")
    window = f"the {days_before} days before admission"
    ax.barh(
        rows,
        -days_before,
        0.55,
        start,
        color=COLOURS["orange"],
        alpha=0.35,
        label=window,
    )
    ax.axvline(days(tested), color="black", linewidth=1, label="positive test")
    names = [*(f"visit {i}" for i in visits.id), *(f"stay {i}" for i in stays.stay_id)]
    ax.set_yticks(range(len(names)), names)
    ax.invert_yaxis()
    ax.use_sticky_edges = False
    ax.set_xlabel("Days since the first visit began")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def plot_flow(attrition: pd.DataFrame, count: Callable[[float], str]) -> Figure:
    """A flow chart of `Records.attrition`. `count` writes a number, or hides it."""
    figure, ax = new_figure(height=0.82 * len(attrition))
    ax.set(xlim=(0, 1), ylim=(len(attrition) - 0.55, -0.45))
    ax.set_axis_off()
    arrow = {"arrowstyle": "->", "color": GREY, "shrinkA": 0, "shrinkB": 0}
    unit = "visits"
    for i, step in enumerate(attrition.itertuples()):
        last = i == len(attrition) - 1
        colour = COLOURS["blue"] if last else GREY
        ax.barh(i, 0.66, 0.62, 0.02, facecolor=(colour, 0.12), edgecolor=colour)
        merges = "merged" in step.rule
        unit = "stays" if merges else unit
        rule = textwrap.shorten(step.rule, 62, placeholder="...")
        left = f"{unit}: {count(step.stays)}"
        if pd.notna(step.patients):
            left += f", patients: {count(step.patients)}"
        ax.text(0.35, i - 0.11, rule, ha="center", va="center", parse_math=False)
        ax.text(0.35, i + 0.14, left, ha="center", va="center", weight="bold")
        if i:
            ax.annotate("", (0.35, i - 0.31), (0.35, i - 0.69), arrowprops=arrow)
        if step.removed:
            ax.annotate("", (0.76, i - 0.5), (0.35, i - 0.5), arrowprops=arrow)
            fate = "fewer" if ";" in step.rule else "merged" if merges else "left out"
            ax.text(0.77, i - 0.5, f"{fate}: {count(step.removed)}", va="center")
    return figure


def plot_early_export(apparent: pd.Series, true: float) -> Figure:
    """The mean stay among the discharged, by the length of the study."""
    figure, ax = new_figure(height=2.7)
    ax.axhline(true, color="black", linestyle="--", linewidth=1, label="all stays")
    ax.plot(apparent, marker="o", color=COLOURS["red"], label="stays that have ended")
    ax.set(
        xlabel="Days from the study's start to the export",
        ylabel="Mean stay (days)",
        ylim=(0, 1.15 * true),
    )
    ax.legend(loc="lower right")
    return figure
