"""What really happened to each synthetic patient, and what was likely to."""

import os
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ..checks import InputError, check_choice, check_number
from .course import Paths, departure, fit_by, minutes, timestamps
from .engine import DAY, DEAD, N_STATES, READY, STATES, Chain, chain
from .folder import TRUTH, as_folder, digest, read_manifest
from .paper import RISK_FACTORS

_FILES = f"{TRUTH}/hidden_stays.parquet", f"{TRUTH}/hidden_states.parquet"
_FLAGS = {"ventilation": STATES.ventilated, "icu": STATES.icu}
_NUMBERS = np.arange(N_STATES + 2)
#: The ICU population's label is a stay of more than this many days.
LONG_STAY_DAYS = 3


def match_stays(stays: pd.DataFrame, index: pd.DataFrame) -> np.ndarray:
    """The row in `stays` of each sample, if the samples come from these stays."""
    row = pd.Index(stays.stay_id).get_indexer(index.stay_id)
    found, index = stays.iloc[row].reset_index(), index.reset_index()
    within = index.predict_at.between(found.admitted_at, found.discharged_at)
    if (row < 0).any() or not (within & (found.patient_id == index.patient_id)).all():
        raise InputError(
            "samples hold stays that are not in this simulation. A truth belongs "
            "to the records made with the same seed and scale."
        )
    return row


class Truth:
    """The hidden side of a simulation, which no model may see.

    Attributes:
        stays: One row a stay: its ids, ``admitted_at``, ``discharged_at`` and
            ``died`` (even if the export ended first), its ``disease``, the
            ``group`` that it was drawn for ("covid" and "srd" are the cohorts), its
            ``frailty``, and a flag for each of the six risk factors.
    """

    def __init__(self, stays: pd.DataFrame, paths: Paths) -> None:
        self.stays, self._paths = stays, paths

    def __repr__(self) -> str:
        return f"<Truth of {len(self.stays):,} synthetic stays>"

    @classmethod
    def of(cls, census: pd.DataFrame, paths: Paths) -> "Truth":
        """The truth of the stays that `paths` numbers."""
        stays = census[["stay_id", "patient_id"]].assign(
            admitted_at=timestamps(census.start),
            discharged_at=timestamps(census.start + census.length),
        )
        traits = ["died", "disease", "group", "frailty", *RISK_FACTORS]
        return cls(stays.join(census[traits]), paths)

    def save(self, folder: Path) -> None:
        """Write the files that `load_truth` reads."""
        paths = {k: getattr(self._paths, k) for k in ("stay", "minute", "state")}
        for table, name in zip([self.stays, pd.DataFrame(paths)], _FILES, strict=True):
            table.to_parquet(folder / name, index=False)

    @cached_property
    def states(self) -> pd.DataFrame:
        """Every hidden state: its ``stay_id``, ``since`` when, and its levels.

        A stay's last row is its way out: ``ready`` to go home, or ``dead``.
        """
        paths = self._paths
        since = minutes(self.stays.admitted_at)[paths.stay] + paths.minute
        return pd.DataFrame(
            {
                "stay_id": self.stays.stay_id.to_numpy()[paths.stay],
                "since": timestamps(since),
                **paths.levels(np.arange(len(since))),
                "dead": paths.state == DEAD,
            }
        )

    def risk(self, samples: Any) -> np.ndarray:
        """The true probability of each sample's label.

        It is computed exactly, from the hidden state at the time of prediction and
        from nothing later. On average no model can score better.

        Args:
            samples: Has an ``index`` with ``stay_id``, ``patient_id`` and
                ``predict_at``; an ``outcome``, one of "stay", "ventilation", "icu",
                "mortality" and "long_stay"; and ``lookahead_days``.
        """
        outcomes = ["stay", *_FLAGS, "mortality", "long_stay"]
        outcome = check_choice("outcome", samples.outcome, outcomes)
        row = match_stays(self.stays, samples.index)
        stays = self.stays.iloc[row]
        start, now = minutes(stays.admitted_at), minutes(samples.index.predict_at)
        if outcome == "long_stay":
            until = start + LONG_STAY_DAYS * DAY
        elif outcome == "mortality":
            until = now
        else:
            days = check_number("lookahead_days", samples.lookahead_days, 0)
            until = now + round(days * DAY)
        # A cohort of stays of a day or more tells us that each will last that long.
        lasts_a_day = (minutes(stays.discharged_at) - start >= DAY).all()
        certain = np.maximum(now, start + DAY * lasts_a_day)

        at = self._paths.row_at(row, np.maximum(now - start - 1, 0))
        state, since = self._paths.state[at], start + self._paths.minute[at]
        # Whoever is fit to go home only waits for the hour to leave.
        waits = departure(since) > until
        risk = (waits & (outcome in ("stay", "long_stay"))).astype(float)
        diseases = stays.disease.where(state < N_STATES).reset_index(drop=True)
        for disease, i in diseases.groupby(diseases).indices.items():
            times = now[i], until[i], certain[i]
            risk[i] = _risk(chain(disease), outcome, state[i], *times)
        return risk.clip(0, 1)


def _risk(
    course: Chain,
    outcome: str,
    state: np.ndarray,
    now: np.ndarray,
    until: np.ndarray,
    certain: np.ndarray,
) -> np.ndarray:
    """Risks of patients in care, given that the stay lasts to the minute `certain`."""

    def reaches(goal: np.ndarray, minute: np.ndarray) -> np.ndarray:
        return course.chance(goal, state, (minute - now) / DAY)

    def in_hospital(minute: np.ndarray) -> np.ndarray:
        home = reaches(_NUMBERS == READY, fit_by(minute))
        return 1 - home - reaches(_NUMBERS == DEAD, minute)

    if outcome == "mortality":
        joint = course.chance_of_death()[state] - reaches(_NUMBERS == DEAD, certain)
    elif outcome in _FLAGS:
        # This ignores the very few who reach the goal and leave, all within day one.
        joint = reaches(np.append(_FLAGS[outcome], [0, 0]) > 0, until)
    else:
        joint = in_hospital(np.maximum(until, certain))
    return joint / in_hospital(certain)


def load_truth(folder: str | os.PathLike[str]) -> Truth:
    """The truth behind the tables that `simulate_hospital` wrote to `folder`."""
    folder = as_folder(folder)
    digests = read_manifest(folder)["files"]
    for name in _FILES:
        if not (folder / name).is_file() or digest(folder / name) != digests.get(name):
            raise InputError(f"{folder / name} is missing or damaged. Simulate again.")
    stays, paths = (pd.read_parquet(folder / name) for name in _FILES)
    return Truth(stays, Paths(**{k: paths[k].to_numpy() for k in paths}))
