"""A memory clinic: one visit, twelve features and one of three diagnoses.

Two things are hidden. *Pathology* is the damage that scans show. *Impairment* is how
much it tells on the patient, which tests measure and the diagnosis follows.
"""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from ..checks import check_choice, check_number, check_seed
from ..records import EVENT_COLUMNS, STAY_COLUMNS, Records
from .census import minute_of
from .course import stream, timestamps
from .engine import DAY
from .truth import match_stays

N_PATIENTS = 564
#: What the labels 0, 1 and 2 mean.
DIAGNOSES = ["normal", "mild impairment", "Alzheimer's disease"]
# The impairment at which each diagnosis gives way to the next, and how sharply.
_THRESHOLDS, _SHARPNESS = np.array([-0.57, 1.04]), 14.0

# For each scan: mean, SD, and correlation with pathology, age and head size.
_SCANS = {
    "hippocampus": (7000, 1150, -0.62, -0.25, 0.3),
    "whole_brain": (1_050_000, 105_000, -0.25, -0.25, 0.82),
    "entorhinal": (3600, 720, -0.55, -0.08, 0.35),
    "middle_temporal": (20_100, 2800, -0.48, -0.12, 0.58),
    "fdg": (1.25, 0.14, -0.68, -0.05, 0.0),
}


class ClinicTruth:
    """The hidden side of the memory clinic.

    Attributes:
        stays: One row a visit, with the patient's ``pathology`` and ``impairment``.
    """

    def __init__(self, stays: pd.DataFrame) -> None:
        self.stays = stays

    def risk(self, samples: Any) -> np.ndarray:
        """The true probability of each diagnosis for each sample. [samples, 3]"""
        check_choice("outcome", samples.outcome, ["diagnosis"])
        row = match_stays(self.stays, samples.index)
        beyond = _beyond(self.stays.impairment.to_numpy()[row])
        return -np.diff(beyond, prepend=1, append=0)


def _beyond(impairment: np.ndarray) -> np.ndarray:
    """The chance of a diagnosis past each threshold. [patients, 2]"""
    return expit(_SHARPNESS * (impairment[:, None] - _THRESHOLDS))


def _simulate(seed: int, scale: float) -> tuple[Records, ClinicTruth]:
    seed, scale = check_seed(seed), check_number("scale", scale, 0.01, 1000)
    rng, n = stream(seed, "memory clinic"), round(N_PATIENTS * scale)
    older, male = rng.normal(size=n), rng.random(n) < 0.53
    apoe4 = rng.choice(3, n, p=[0.54, 0.36, 0.1])  # copies of the risk gene
    pathology = rng.normal(0.55 * (apoe4 - 0.56) + 0.2 * older, 0.91)
    impairment = rng.normal(0.78 * pathology, 0.625)
    diagnosis = (rng.random((n, 1)) < _beyond(impairment)).sum(axis=1)

    def test(levels: list[float], noise: np.ndarray) -> np.ndarray:
        return np.interp(impairment + noise, [-3, -0.6, 0.3, 1.05, 2, 3.5], levels)

    bad_day = rng.normal(0, 0.4, n)  # the three tests are taken in one sitting
    interview = test([-4, 0.22, 1.3, 2.9, 5.5, 10], rng.normal(0, 0.12, n))
    features = {
        "age": (72.5 + 7 * older).clip(55, 92).round(1),
        "sex": pd.Categorical(np.where(male, "male", "female")),
        "apoe4": pd.Categorical(apoe4.astype(str)),
        "cdr_sb": (2 * interview.clip(0)).round() / 2,
        "adas11": test([1, 6.5, 9.5, 15, 23, 40], rng.normal(bad_day, 0.5)).round(),
        "mmse": test([30.4, 29, 28, 25.5, 22, 20], rng.normal(bad_day, 0.5)).round(),
        "ravlt_immediate": test(
            [66, 43, 35, 27, 20, 4], rng.normal(bad_day, 0.6)
        ).round(),
    }
    head = rng.normal(1.2 * (male - 0.53), 0.8)
    for name, (mean, sd, *loadings) in _SCANS.items():
        shared = np.array(loadings) @ [pathology, older, head]
        value = mean + sd * rng.normal(shared, np.sqrt(1 - np.sum(np.square(loadings))))
        failed = rng.random(n) < 0.02
        features[name] = np.where(
            failed, np.nan, value.round(3 if name == "fdg" else 0)
        )

    ids = np.arange(1, n + 1)
    start = minute_of("2011-01-03T10:00") + rng.integers(0, 1000, n) * DAY
    visits = [ids, ids, timestamps(start), timestamps(start + 180), False]
    stays = pd.DataFrame(dict(zip(STAY_COLUMNS, visits, strict=True)))
    records = Records(
        stays.assign(**features),
        pd.DataFrame(columns=EVENT_COLUMNS).astype({"stay_id": "int64"}),
        labels=pd.DataFrame({"diagnosis": diagnosis}).set_index(stays.stay_id),
    )
    hidden = stays.assign(pathology=pathology, impairment=impairment)
    return records, ClinicTruth(hidden)


def simulate_memory_clinic(seed: int = 0, scale: float = 1.0) -> Records:
    """Synthetic first visits, shaped like the TADPOLE cohort of Pellegrini et al.

    The features are age, sex, copies of the APOE4 gene, four cognitive scores and
    five scan measures, 2% of which are missing. The scores are numbers, although
    the paper treats them as categories. The label ``diagnosis`` is 0 for normal, 1
    for mild impairment and 2 for Alzheimer's disease. As in the real cohort, the
    score ``cdr_sb`` all but gives it away.

    Args:
        seed: The same seed and scale give the same records.
        scale: Size, from 0.01 to 1000. At 1 there are 564 patients.
    """
    return _simulate(seed, scale)[0]


def memory_clinic_truth(seed: int = 0, scale: float = 1.0) -> ClinicTruth:
    """The truth behind `simulate_memory_clinic` with the same arguments."""
    return _simulate(seed, scale)[1]
