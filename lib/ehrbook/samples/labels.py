"""The answer to each prediction: 1, 0, or NaN where the records cannot tell."""

import numpy as np
import pandas as pd

from ..checks import InputError
from ..records import Records

MAX_CLASSES = 50


def time_per_stay(records: Records, chosen: np.ndarray, how: str) -> np.ndarray:
    """[stays] the "min" or "max" time at which the chosen events occurred."""
    times = records.events.occurred_at[chosen].groupby(records.event_stay[chosen])
    return times.agg(how).reindex(range(len(records.stays))).to_numpy()


def last_seen(records: Records) -> np.ndarray:
    """[stays] for a stay with no discharge, the time of its last event."""
    is_open = records.stays.discharged_at.isna().to_numpy()[records.event_stay]
    return time_per_stay(records, is_open & ~records.events.billed.to_numpy(), "max")


def onsets(records: Records, outcome: str) -> tuple[np.ndarray, np.ndarray]:
    """[stays] when the outcome first occurred, and whether only a bill shows it."""
    marks = records.events.code.isin(records.outcomes[outcome]).to_numpy()
    onset = time_per_stay(records, marks & ~records.events.billed.to_numpy(), "min")
    marked = np.bincount(records.event_stay[marks], minlength=len(onset)) > 0
    return onset, marked & np.isnat(onset)


def stay_label(
    horizon: np.ndarray, discharged_at: np.ndarray, last_seen: np.ndarray
) -> np.ndarray:
    """Is the patient still in hospital at the horizon?"""
    if_open = np.where(last_seen >= horizon, 1, np.nan)
    return np.where(np.isnat(discharged_at), if_open, discharged_at > horizon)


def onset_label(
    horizon: np.ndarray,
    onset: np.ndarray,
    discharged_at: np.ndarray,
    last_seen: np.ndarray,
) -> np.ndarray:
    """Does the outcome begin before the horizon?"""
    followed = ~np.isnat(discharged_at) | (last_seen >= horizon)
    return np.where(onset < horizon, 1, np.where(followed, 0, np.nan))


def mortality_label(died: np.ndarray, discharged_at: np.ndarray) -> np.ndarray:
    """Does the patient die in this stay?"""
    return np.where(died, 1, np.where(np.isnat(discharged_at), np.nan, 0))


def given_label(values: pd.Series) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number the classes of a label that came with the records, in sorted order."""
    if values.dropna().isin([0, 1]).all():
        return values.astype("Float64").to_numpy(float, na_value=np.nan), ("0", "1")
    numbers, classes = pd.factorize(values.convert_dtypes(), sort=True)
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"outcome={values.name!r} has {len(classes)} different values. "
            f"A label is a class, and the limit is {MAX_CLASSES} classes."
        )
    return np.where(numbers < 0, np.nan, numbers), tuple(map(str, classes))
