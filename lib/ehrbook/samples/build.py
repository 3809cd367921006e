"""Choosing the moments at which to predict."""

from dataclasses import replace
from datetime import datetime

import numpy as np
import pandas as pd

from ..checks import InputError, check_choice, check_flag
from ..records import Records, Report
from . import labels
from .table import Samples
from .task import Task
from .windows import count_up

MAX_SAMPLES = 50_000_000
TICK = np.timedelta64(1, "us")


def make_samples(
    records: Records,
    outcome: str = "stay",
    history: int = 2,
    lookahead_days: float = 3,
    window_hours: float = 24,
    *,
    first_only: bool = False,
) -> Samples:
    """Make a labelled sample at the end of each window that is spent in hospital.

    Args:
        records: From any reader.
        outcome: ``"stay"`` (still in hospital after the look-ahead), ``"mortality"``
            (dies in this stay), a timed outcome in ``records.outcomes`` such as
            ``"ventilation"`` (begins within the look-ahead), or a column of
            ``records.labels`` or of the static features, which then is no input.
        history: How many windows a sample sees. With 0 there is one sample a stay,
            at admission, and it sees the static features alone.
        lookahead_days: How far ahead ``"stay"`` and timed outcomes look.
        window_hours: The length of a window.
        first_only: Predict once a stay, at the end of window `history`.

    Returns:
        The samples. ``samples.report`` counts what was left out.
    """
    given = [*records.labels, *records.static_columns]
    known = ["stay", "mortality", *records.outcomes, *given]
    check_choice("outcome", outcome, dict.fromkeys(known))
    first_only = check_flag("first_only", first_only) or history == 0
    task = Task(outcome, history, lookahead_days, window_hours, first_only)
    is_given = outcome in given and outcome not in ("stay", *records.outcomes)

    stays, report = records.stays, Report()
    discharged_at = stays.discharged_at.to_numpy()
    last_seen = labels.last_seen(records)
    # A given label needs no follow-up, so an open stay always gets its first sample.
    followed_to = last_seen
    if is_given:
        first = stays.admitted_at.to_numpy() + task.history * task.window
        followed_to = np.fmax(last_seen, first)
    present_until = np.where(np.isnat(discharged_at), followed_to, discharged_at - TICK)
    counts = _count_samples(records, task, present_until)
    report.count("stays", "dropped", "shorter than the history", (counts == 0).sum())
    stay, step = count_up(counts)
    predict_at = (
        stays.admitted_at.to_numpy()[stay] + (task.history + step) * task.window
    )
    horizon = predict_at + task.lookahead

    at_risk = np.ones(len(stay), dtype=bool)
    if is_given:
        table = (
            records.labels if outcome in records.labels else stays.set_index("stay_id")
        )
        of_stay, classes = labels.given_label(table[outcome].reindex(stays.stay_id))
        label, task = of_stay[stay], replace(task, classes=classes)
    elif outcome == "stay":
        label = labels.stay_label(horizon, discharged_at[stay], last_seen[stay])
    elif outcome in records.outcomes:
        onset, untimed = labels.onsets(records, outcome)
        label = labels.onset_label(
            horizon, onset[stay], discharged_at[stay], last_seen[stay]
        )
        begun = onset[stay] < predict_at
        at_risk = ~begun & ~untimed[stay]
        only_billed = f"only a billing code shows {outcome}, so it cannot be timed"
        report.count("stays", "dropped", only_billed, (untimed & (counts > 0)).sum())
        report.count("samples", "dropped", f"{outcome} had begun", begun.sum())
    else:
        label = labels.mortality_label(stays.died.to_numpy(), discharged_at)[stay]

    censored = at_risk & np.isnan(label)
    report.count("samples", "dropped", "censored: label not known", censored.sum())
    keep = at_risk & ~censored
    index = _index(records, stay[keep], predict_at[keep], label[keep].astype("int64"))
    return Samples(records, index, task, report.to_frame())


def current_samples(records: Records, task: Task, now: str | datetime) -> Samples:
    """The latest sample of each patient who is in hospital at `now`, without a label.

    Args:
        records: From any reader.
        task: A fitted model's ``task``.
        now: The time at which the records were exported, on the records' clock.
    """
    try:
        moment = pd.Timestamp(now).tz_localize(None).as_unit("us").to_datetime64()
    except (ValueError, TypeError, AttributeError):
        raise InputError(
            f"now={now!r} is not a time such as 2021-03-19 08:00."
        ) from None
    stays, report = records.stays, Report()
    admitted_at = stays.admitted_at.to_numpy()
    present = (admitted_at <= moment) & ~(stays.discharged_at.to_numpy() <= moment)
    present &= ~(stays.died & stays.discharged_at.isna()).to_numpy()
    report.count("stays", "dropped", "not in hospital now", (~present).sum())
    counts = _count_samples(records, task, np.full(len(stays), moment))
    too_new = present & (counts == 0)
    report.count("stays", "dropped", "shorter than the history", too_new.sum())
    present &= ~too_new
    if task.outcome in records.outcomes:
        begun = present & (labels.onsets(records, task.outcome)[0] < moment)
        report.count("stays", "dropped", f"{task.outcome} had begun", begun.sum())
        present &= ~begun
    stay = np.flatnonzero(present)
    predict_at = admitted_at[stay] + (task.history + counts[stay] - 1) * task.window
    index = _index(records, stay, predict_at, np.full(len(stay), np.nan))
    return Samples(records, index, task, report.to_frame())


def _count_samples(records: Records, task: Task, until: np.ndarray) -> np.ndarray:
    """[stays] how many windows from the `history`-th on have ended by `until`."""
    if task.history == 0:
        return np.ones(len(until), dtype="int64")
    length = until - records.stays.admitted_at.to_numpy()
    ended = np.where(np.isnat(length), np.timedelta64(0, "us"), length) // task.window
    counts = np.clip(ended - task.history + 1, 0, 1 if task.first_only else None)
    if counts.sum() > MAX_SAMPLES:
        raise InputError(
            f"window_hours={task.window_hours:g} gives {counts.sum():,} samples; the "
            f"limit is {MAX_SAMPLES:,}. Use longer windows or first_only=True, and "
            "check discharged_at for placeholder dates."
        )
    return counts


def _index(
    records: Records, stay: np.ndarray, predict_at: np.ndarray, label: np.ndarray
) -> pd.DataFrame:
    ids = records.stays[["stay_id", "patient_id"]].take(stay).reset_index(drop=True)
    return ids.assign(predict_at=predict_at, label=label)
