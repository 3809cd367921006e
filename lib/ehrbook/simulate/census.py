"""Who comes to the hospital, with what, and when."""

import numpy as np
import pandas as pd

from .course import Admissions, Paths, stream
from .diseases import SOURCE_DISEASES
from .engine import DAY
from .paper import AGE_EDGES, quarter_of, quoted
from .people import deal, draw_people

YEAR = 365.25 * DAY


def minute_of(date: str) -> int:
    """A date as minutes since 1970."""
    return int(np.datetime64(date, "m").astype(np.int64))


#: When the tables were exported. The paper's records end on this date.
EXPORTED = minute_of("2021-03-19T23:00")

_DAYS = pd.date_range("2015-01-01", "2021-03-17")
# Emergency admissions by hour of the day: few before dawn, most in the evening.
_BY_HOUR = np.interp(np.arange(24), [0, 5, 11, 18, 23], [4, 1.5, 5, 7, 5])
# The pandemic's waves, as relative admissions a day.
_WAVES = {
    "2020-03-04": 0, "2020-04-05": 4, "2020-05-20": 3, "2020-07-20": 5,
    "2020-10-10": 2.2, "2020-12-31": 11, "2021-02-10": 4, "2021-03-17": 1.5,
}  # fmt: skip
# How the source cohort's readmissions divide into second, third... stays.
_READMISSIONS = [0.6, 0.23, 0.1, 0.05, 0.02]


def arrival_clock(n: int, rng: np.random.Generator) -> np.ndarray:
    """Minutes of the day at which patients arrive, never midnight itself."""
    return deal(n, _BY_HOUR, rng) * 60 + rng.integers(1, 60, n)


def _admission_days(n: int, cohort: str, rng: np.random.Generator) -> np.ndarray:
    """Midnights in order, which fill each quarter as the paper's cohort does."""
    days = _DAYS.to_numpy().astype("datetime64[m]").astype(np.int64)
    if cohort == "covid":
        weight = np.interp(days, [*map(minute_of, _WAVES)], [*_WAVES.values()])
    else:
        weight = 1 + 0.45 * np.cos(
            2 * np.pi * (_DAYS.day_of_year.to_numpy() - 25) / 365
        )
    quarter = quarter_of(_DAYS)
    within = np.bincount(quarter, weight).clip(1e-9)
    weight = weight * (quoted("admitted", cohort) / within)[quarter]
    return np.sort(days[deal(n, weight, rng)])


class _Census:
    """Builds the groups of stays. Each row carries its patient's traits."""

    def __init__(self, seed: int, scale: float) -> None:
        self.rng, self.scale = stream(seed, "census"), scale
        self.admissions = Admissions(stream(seed, "courses"))
        self.n_people = 0

    def scaled(self, n: float) -> int:
        return max(1, round(n * self.scale))

    def people(self, n: float, like: str, children: bool = False) -> pd.DataFrame:
        people = draw_people(self.scaled(n), like, self.rng, children)
        ids = self.n_people + 1 + np.arange(len(people))
        self.n_people += len(people)
        return people.assign(patient_id=ids)

    def admit(
        self, people: pd.DataFrame, disease: str, short: bool = False
    ) -> pd.DataFrame:
        n = len(people)
        stays = people.assign(disease=disease, clock=arrival_clock(n, self.rng))
        if disease == "source":
            shares = np.array([*SOURCE_DISEASES.values()])
            stays["disease"] = np.array([*SOURCE_DISEASES])[deal(n, shares, self.rng)]
        return self.admissions.admit(stays, short)

    def dated(self, stays: pd.DataFrame, days: np.ndarray, group: str) -> pd.DataFrame:
        start = self.rng.permutation(days) + stays.clock
        born = (start - stays.age * YEAR) // DAY * DAY
        return stays.assign(start=start, born=born.astype(np.int64), group=group)

    def source(self) -> pd.DataFrame:
        """The source cohort, whose survivors may come back."""
        n_patients, n_stays = quoted("size", "srd")
        first = self.admit(self.people(n_patients, "srd"), "source")
        rounds = [first.assign(order=self.rng.uniform(0, 5.5 * YEAR, len(first)))]
        returns = np.cumsum(_READMISSIONS) * (n_stays - n_patients) * self.scale
        for n in np.diff(returns.round().astype(int), prepend=0):
            last = rounds[-1]
            # More of the old have died, so each old survivor is likelier to return.
            survival = (~last.died).groupby(np.digitize(last.age, AGE_EDGES))
            weights = 1 / survival.transform("mean")[~last.died].to_numpy(float)
            turn = np.argsort(self.rng.exponential(1 / weights))
            back = last[~last.died].iloc[turn[:n]]
            gap = back.length + self.rng.lognormal(np.log(60 * DAY), 0.9, len(back))
            rounds.append(self.admit(back.assign(order=back.order + gap), "source"))
        stays = pd.concat(rounds)
        days = _admission_days(len(stays), "srd", self.rng)
        day = pd.Series(days[stays.order.argsort().argsort()], stays.index)
        # Where the calendar squeezed a gap shut, put the readmission off.
        free = np.zeros(self.n_people + 1, dtype=np.int64)
        for part in rounds:
            day[part.index] = np.maximum(day[part.index], free[part.patient_id])
            free[part.patient_id] = day[part.index] + (part.length // DAY + 3) * DAY
        start = day + stays.clock
        born = start.groupby(stays.patient_id).transform("min") - stays.age * YEAR
        born = (born // DAY * DAY).astype(np.int64)
        return stays.drop(columns="order").assign(start=start, born=born, group="srd")

    def target(self, source: pd.DataFrame) -> pd.DataFrame:
        """The COVID-19 cohort. A few were in the source cohort in earlier years."""
        n = quoted("size", "covid")[1]
        last = source.drop_duplicates("patient_id", keep="last")
        gone = (last.start + last.length < minute_of("2019-12-01")) & ~last.died
        known = last[gone & last.age.between(18, 80)].iloc[: self.scaled(0.03 * n)]
        new = self.people(n, "covid").iloc[len(known) :]
        stays = self.admit(pd.concat([known[new.columns], new]), "covid")
        days = _admission_days(len(stays), "covid", self.rng)
        stays = self.dated(stays, days, "covid")
        stays.loc[stays.index[: len(known)], "born"] = known.born.to_numpy()
        return stays

    def bystanders(self) -> list[pd.DataFrame]:
        """Stays that one cohort rule or another must remove."""
        groups = []
        for group, n, disease, like in [
            ("other", 900, "other", "srd"),
            ("negative test", 200, "other", "covid"),
            ("old positive test", 40, "other", "covid"),
            ("child with covid", 50, "covid", "covid"),
            ("short", 400, "source", "srd"),
            ("short", 120, "covid", "covid"),
        ]:
            people = self.people(n, like, children=group == "child with covid")
            if group == "short":  # the frailest hardly ever leave so soon
                people["frailty"] = people.frailty.clip(upper=3)
            stays = self.admit(people, disease, short=group == "short")
            days = _admission_days(len(stays), like, self.rng)
            groups.append(self.dated(stays, days, group))
        return groups


def draw_census(seed: int, scale: float) -> tuple[pd.DataFrame, Paths]:
    """Every hospital stay, and its hidden course.

    Returns:
        One row a stay, in the order that `Paths` numbers them, with the patient's
        traits, ``start`` and ``born`` in minutes since 1970, ``length`` and ``died``.
    """
    census = _Census(seed, scale)
    source = census.source()
    stays = pd.concat([source, census.target(source), *census.bystanders()])
    # Ids are shuffled, so that they give no group away.
    patient_ids = 1 + census.rng.permutation(census.n_people)
    stays["patient_id"] = patient_ids[stays.patient_id - 1]
    stays["stay_id"] = 1 + stays.start.argsort(kind="stable").argsort()
    stays["age"] = (stays.start - stays.born) / YEAR
    return stays, census.admissions.paths()
