"""The published description of the two cohorts, and the same figures for ours."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from ..records import RISK_FACTOR, Records

QUARTERS = ["before 2020", "2020 Q1", "2020 Q2", "2020 Q3", "2020 Q4", "2021 Q1"]
AGE_EDGES = [0, 18, 30, 65, 200]
AGE_GROUPS = ["under 18", "18-29", "30-64", "65 and over"]
RACES = ["White", "Black", "Asian", "American Indian", "Pacific Islander", "other"]
ETHNICITIES = ["Hispanic", "not Hispanic", "unknown"]
FAMILIES = ["condition", "procedure", "drug", "measurement"]
RISK_FACTORS = [
    "cad", "diabetes", "hyperlipidemia", "hypertension", "obesity", "smoking"
]  # fmt: skip

_QUOTED = [
    ("size", ["patients", "stays"], [1701, 1701], [6892, 9348]),
    ("admitted", QUARTERS, [0, 35, 329, 350, 566, 421], [8574, 559, 202, 13, 0, 0]),
    ("days in hospital", ["25%", "median", "75%"], [2.8, 4.8, 8.8], [2.0, 5.0, 13.0]),
    ("age in years", ["mean", "SD"], [56.8, 18.6], [38.14, 30.9]),
    ("age group", AGE_GROUPS, [0, 166, 903, 632], [3689, 492, 2534, 2633]),
    ("sex", ["male", "female"], [854, 847], [3108, 3784]),
    ("race", RACES, [582, 70, 228, 10, 46, 765], [3522, 314, 1157, 21, 173, 1705]),
    ("ethnicity", ETHNICITIES, [691, 989, 21], [1687, 5099, 106]),
    ("outcome", ["ventilated", "ICU", "died"], [194, 98, 110], [1365, 2188, 780]),
    ("distinct codes", FAMILIES, [2599, 1905, 2283, 1496], [6293, 5778, 4592, 2431]),
    ("codes in both", FAMILIES, [2310, 1204, 2147, 1355], [2310, 1204, 2147, 1355]),
    # From the paper's Figure 4a. Where it shows 60-65%, this is the middle.
    ("risk factor, %", RISK_FACTORS, [23, 62.5, 40, 62.5, 62.5, 62.5], [np.nan] * 6),
]

#: Quoted from Table 1 of Agarwal et al., Scientific Reports 12, 10748 (2022). Sex,
#: race and ethnicity count patients, and the other counts are of stays.
TABLE_1 = pd.concat(
    {
        group: pd.DataFrame({"covid": covid, "srd": srd}, index=rows, dtype=float)
        for group, rows, covid, srd in _QUOTED
    },
    names=["group", "row"],
)


def quoted(group: str, cohort: str) -> np.ndarray:
    """One block of `TABLE_1`."""
    return TABLE_1[cohort].xs(group).to_numpy()


def quarter_of(times: pd.DatetimeIndex) -> np.ndarray:
    """Each time's place in `QUARTERS`."""
    return np.maximum(0, (times.year - 2020) * 4 + times.quarter)


def _codes(records: Records) -> list[set[str]]:
    used = records.events[["family", "code"]].drop_duplicates()
    return [set(used.code[used.family == family]) for family in FAMILIES]


def _describe(records: Records, other: Records) -> np.ndarray:
    stays, events = records.stays, records.events
    people = stays.drop_duplicates("patient_id")
    days = (stays.discharged_at - stays.admitted_at) / pd.Timedelta(days=1)
    quarter = quarter_of(pd.DatetimeIndex(stays.admitted_at))
    codes, flags = _codes(records), events[events.family == RISK_FACTOR]

    def tally(values: pd.Series, options: list[str]) -> list[int]:
        return [(values == option).sum() for option in options]

    def stays_with(events: pd.DataFrame, codes: Iterable[str]) -> int:
        return events.stay_id[events.code.isin(codes)].nunique()

    return np.concatenate(
        [
            [len(people), len(stays)],
            np.bincount(quarter, minlength=len(QUARTERS)),
            days.quantile([0.25, 0.5, 0.75]),
            [stays.age.mean(), stays.age.std()],
            np.histogram(stays.age, AGE_EDGES)[0],
            tally(people.sex, ["male", "female"]),
            tally(people.race, RACES),
            tally(people.ethnicity, ETHNICITIES),
            [stays_with(events, records.outcomes[o]) for o in ("ventilation", "icu")],
            [stays.died.sum()],
            [len(own) for own in codes],
            [len(a & b) for a, b in zip(codes, _codes(other), strict=True)],
            [100 * stays_with(flags, [name]) / len(stays) for name in RISK_FACTORS],
        ]
    )


def table_1(covid: Records, srd: Records) -> pd.DataFrame:
    """The figures of `TABLE_1` for the two cohorts of a simulated hospital."""
    columns = {"covid": _describe(covid, srd), "srd": _describe(srd, covid)}
    return pd.DataFrame(columns, index=TABLE_1.index)
