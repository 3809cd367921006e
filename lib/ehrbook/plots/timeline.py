"""The timeline of one prediction: what it sees, and what it is about."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from ..samples import Samples
from .style import COLOURS, GREY, new_figure


def plot_sample(samples: Samples, i: int) -> Figure:
    """The events of sample `i`'s stay, each from its stamp to when it is known."""
    stay = samples.records.stays.iloc[samples.stay[i]]
    events = samples.records.events
    events = events[events.stay_id == stay.stay_id]

    def days(time: pd.Series) -> np.ndarray:
        return (time - stay.admitted_at) / pd.Timedelta(days=1)

    now, task = days(samples.index.predict_at[i]), samples.task
    spans = {
        "history": (now - task.history * task.window_hours / 24, now, "blue"),
        "look-ahead": (now, now + task.lookahead_days, "orange"),
    }
    figure, ax = new_figure(height=1.2 + 0.27 * len(events))
    for name, (start, end, colour) in spans.items():
        ax.axvspan(start, end, color=COLOURS[colour], alpha=0.13, linewidth=0)
        ax.text((start + end) / 2, -1, name, ha="center", va="center")
    for x, name, style in [
        (now, "prediction", "-"),
        (days(stay.discharged_at), "discharge", ":"),
    ]:
        ax.axvline(x, color="black", linestyle=style, linewidth=1)
        ax.text(x, -1.6, name, ha="center", va="bottom")
    rows = np.arange(len(events))
    occurred, known = days(events.occurred_at), days(events.known_at)
    seen = events.code.isin(samples.inputs(i).code).to_numpy()
    ax.hlines(rows, occurred, known, color=GREY, linewidth=1)
    ax.scatter(occurred, rows, marker="|", color=GREY, label="stamped")
    ax.scatter(
        known[seen],
        rows[seen],
        color=COLOURS["blue"],
        label="known: an input",
        zorder=3,
    )
    ax.scatter(
        known[~seen],
        rows[~seen],
        facecolor="white",
        edgecolor="black",
        label="known: not an input",
        zorder=3,
    )
    ax.set_yticks(rows, events.code.astype(str))
    ax.set(xlabel="Days since admission", ylim=(len(events) - 0.4, -1.5))
    figure.legend(loc="outside lower center", ncols=3)
    return figure
