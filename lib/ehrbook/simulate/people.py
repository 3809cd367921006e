"""Patients: who they are, what they live with, and how frail that leaves them."""

import numpy as np
import pandas as pd
from scipy.special import ndtri

from .paper import AGE_EDGES, ETHNICITIES, RACES, RISK_FACTORS, quoted

# Ages within each age group: (years, share of the group below that age).
_AGE_CURVES = {
    "covid": [(0, 0), (10, 0.4), (18, 1), (30, 2), (49, 2.4), (65, 3), (76, 3.55),
              (86, 3.92), (99, 4)],
    "srd": [(0, 0), (1, 0.27), (3, 0.52), (8, 0.77), (18, 1), (30, 2), (50, 2.42),
            (65, 3), (75, 3.54), (86, 3.92), (99, 4)],
}  # fmt: skip

# For each risk factor: its loading on age, on a shared metabolic trait and on being
# male, and the grades of frailty that it adds.
_RISK = {
    "cad": (0.55, 0.45, 0.3, 0.5),
    "diabetes": (0.25, 0.7, 0.0, 0.55),
    "hyperlipidemia": (0.4, 0.5, 0.1, 0.1),
    "hypertension": (0.5, 0.55, 0.1, 0.3),
    "obesity": (-0.1, 0.7, -0.1, 0.45),
    "smoking": (0.1, 0.15, 0.4, 0.2),
}
_IN_CHILDREN = {"diabetes": 0.02, "hypertension": 0.01, "obesity": 0.08}
# The chance of being under each specialty, for a patient of average frailty.
_PROBLEMS = {"covid": 0.045, "srd": 0.085}


def deal(n: int, weights: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`n` choices in random order, whose counts follow `weights` to within one."""
    points = (np.arange(n) + rng.random()) / max(n, 1)
    edges = np.cumsum(weights) / np.sum(weights)
    return rng.permutation(np.searchsorted(edges, points, side="right"))


def draw_people(
    n: int, cohort: str, rng: np.random.Generator, children: bool = False
) -> pd.DataFrame:
    """`n` patients who resemble a cohort of the paper's, or else are `children`."""

    def pick(group: str, options: list[str]) -> np.ndarray:
        return np.array(options)[deal(n, quoted(group, cohort), rng)]

    group = 0 if children else deal(n, quoted("age group", cohort), rng)
    years, below = np.array(_AGE_CURVES[cohort]).T
    # Stop short of the group's last birthday, which a moved date could pass.
    oldest = np.array(AGE_EDGES[1:])[group] - 0.02
    age = np.interp(group + rng.random(n), below, years).clip(0.02, oldest)
    male = pick("sex", ["male", "female"]) == "male"
    # Hispanic patients are most often entered under the race "other".
    race = pick("race", RACES)
    order = np.argsort(rng.random(n) - 0.6 * (race == "other"))
    ethnicity = np.empty(n, dtype=object)
    ethnicity[order] = np.array(ETHNICITIES)[
        np.sort(deal(n, quoted("ethnicity", cohort), rng))
    ]
    people = pd.DataFrame({"age": age, "male": male, "race": race})
    people = people.assign(ethnicity=ethnicity, **risk_factors(age, male, rng))
    people["frailty"] = frailty(people, rng)
    # One bit for each specialty that looks after an old problem; the frail have more.
    chance = _PROBLEMS[cohort] * np.exp(
        0.2 * (people.frailty.to_numpy()[:, None] - 3.0)
    )
    return people.assign(problems=(rng.random((n, 16)) < chance) @ (1 << np.arange(16)))


def risk_factors(
    age: np.ndarray, male: np.ndarray, rng: np.random.Generator
) -> dict[str, np.ndarray]:
    """Six correlated flags, as common in adults as the paper found them."""
    older, metabolic = (age - 56.8) / 18.6, rng.normal(size=len(age))
    flags = {}
    for name, percent in zip(
        RISK_FACTORS, quoted("risk factor, %", "covid"), strict=True
    ):
        by_age, by_trait, by_sex, _ = _RISK[name]
        own = np.sqrt(1 - by_age**2 - by_trait**2 - by_sex**2 / 4)
        liability = by_age * older + by_trait * metabolic + by_sex * (male - 0.5)
        adult = rng.normal(liability, own) > ndtri(1 - percent / 100)
        child = (rng.random(len(age)) < _IN_CHILDREN.get(name, 0)) & (age > 4)
        flags[name] = np.where(age < 18, child, adult)
    return flags


def frailty(people: pd.DataFrame, rng: np.random.Generator) -> np.ndarray:
    """Grades from 0 to 6. Age, sex and risk factors explain only a part."""
    burden = sum(people[name] * _RISK[name][3] for name in RISK_FACTORS) - 1.1
    adult = 3 + burden + 0.018 * (people.age - 57) + 0.4 * (people.male - 0.5)
    child = people.age < 18
    grade = rng.normal(np.where(child, 2.3, adult), np.where(child, 1.5, 0.9))
    return grade.round().clip(0, 6).astype(np.int8)
