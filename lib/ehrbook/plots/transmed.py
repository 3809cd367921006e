"""Figures about TransMED: its architecture, and what its encoder has learned."""

from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from .style import COLOURS, GREY, new_figure


def plot_architecture() -> Figure:
    """Pre-training on the left, and on the right the same encoder under a head."""
    figure, ax = new_figure(height=3.7)
    ax.set(xlim=(0, 10), ylim=(0.3, 5.3))
    ax.set_axis_off()

    def box(x: float, y: float, text: str, colour: str = GREY) -> Any:
        look = {
            "boxstyle": "round,pad=0.45",
            "facecolor": (colour, 0.16),
            "edgecolor": colour,
        }
        return ax.text(x, y, text, ha="center", va="center", bbox=look, fontsize=8.5)

    def link(*boxes: Any, style: str = "-") -> None:
        for a, b in pairwise(boxes):
            arrow = {"arrowstyle": "->", "color": GREY, "linestyle": style}
            arrow |= {"patchA": a.get_bbox_patch(), "patchB": b.get_bbox_patch()}
            ax.annotate(
                "", b.get_position(), a.get_position(), arrowprops=arrow, zorder=5
            )

    blue, orange = COLOURS["blue"], COLOURS["orange"]
    ax.text(1.6, 5.1, "Pre-training: no labels", ha="center", weight="bold")
    encoder = box(1.6, 2.0, "context encoder\n(BERT)", blue)
    link(
        box(1.6, 0.8, "one day's codes,\nsome of them hidden"),
        encoder,
        box(1.6, 3.3, "masked-code head", orange),
        box(1.6, 4.4, "the hidden codes"),
    )
    ax.text(6.9, 5.1, "Fine-tuning: few labels", ha="center", weight="bold")
    head = box(6.9, 3.65, "temporal head", orange)
    link(head, box(6.9, 4.5, "probability of the outcome"))
    link(
        box(9.1, 0.8, "age, sex, race,\nrisk factors"),
        box(9.1, 2.8, "static vector"),
        head,
    )
    frozen = []
    for x, day in [(4.7, "yesterday"), (6.9, "today")]:
        frozen.append(box(x, 1.85, "frozen encoder", blue))
        link(
            box(x, 0.8, f"{day}'s\ncodes"),
            frozen[-1],
            box(x, 2.8, "day vector, labs,\nposition"),
            head,
        )
    link(encoder, frozen[0], style="--")
    ax.text(3.15, 2.1, "weights", ha="center", color=GREY)
    return figure


def plot_sweep(auroc: pd.DataFrame, ceiling: pd.DataFrame | None) -> Figure:
    """AUROC by history (rows), a line for each look-ahead (columns)."""
    figure, ax = new_figure(height=3.0)
    for days, marker in zip(auroc, "osD^v", strict=False):
        (line,) = ax.plot(auroc[days], marker=marker, label=f"{days:g} days ahead")
        if ceiling is not None:
            ax.plot(ceiling[days], "--", color=line.get_color(), linewidth=1)
    if ceiling is not None:
        ax.plot([], "--", color="black", linewidth=1, label="true risk")
    ax.set(xlabel="History (days)", ylabel="Test AUROC", xticks=auroc.index)
    figure.legend(loc="outside right center")
    return figure


def plot_context_lengths(lengths: np.ndarray) -> Figure:
    """How many windows have each number of distinct codes."""
    figure, ax = new_figure(height=2.4)
    counts, edges = np.histogram(lengths, np.arange(0, lengths.max() + 6, 5))
    ax.stairs(np.where(counts < 5, 0, counts), edges, fill=True)  # no small counts
    ax.set(xlabel="Distinct codes in a day", ylabel="Days")
    return figure
