"""An intensive care unit, charted hour by hour, on the hospital's hidden state."""

import numpy as np
import pandas as pd

from ..checks import check_number, check_seed
from ..progress import progress
from ..records import STAY_COLUMNS, Records
from .census import arrival_clock, minute_of
from .course import Admissions, Paths, ranges, stream, timestamps
from .engine import DAY
from .people import deal, frailty, risk_factors
from .physiology import Body, measurements
from .truth import LONG_STAY_DAYS, Truth

N_STAYS = 19_700
#: Each unit's share of patients, and the share of those who come from the theatre.
_UNITS = {
    "cardiac": (0.15, 0.1),
    "cardiac surgery": (0.2, 0.9),
    "medical": (0.36, 0.02),
    "surgical": (0.16, 0.45),
    "trauma": (0.13, 0.25),
}

# fmt: off
#: Measurements that are taken together, and the chance of that in an hour. `sick`
#: grows with the hidden state and in the first hours; the others are flags.
PANELS = {
    "0.94": ["heart rate"],
    "0.92": ["systolic pressure", "diastolic pressure", "mean pressure"],
    "0.9": ["respiratory rate", "oxygen saturation"],
    "0.31 + 0.5 * catheter": ["temperature"],
    "0.27 + 0.03 * sick": ["glasgow coma total"],
    "0.5 * arrival + 0.02": ["weight"],
    "0.7 * line": ["central venous pressure"],
    "0.8 * catheter": ["pulmonary systolic pressure", "pulmonary mean pressure"],
    "0.35 * catheter": ["cardiac output", "cardiac index", "vascular resistance"],
    "0.36 * ventilated": ["fio2 set", "peep set", "respiratory rate set",
                          "tidal volume set"],
    "0.25 * ventilated": ["peak pressure", "plateau pressure", "tidal volume"],
    "0.2 * ventilated * (lungs < 3)": ["tidal volume spontaneous"],
    "0.02 + 0.03 * lungs": ["fio2"],
    "sick * (0.005 + 0.13 * arterial + 0.1 * ventilated)": ["po2", "pco2", "ph",
                                                            "calculated co2"],
    "0.01 + 0.07 * sick * arterial": ["potassium", "calcium ionised"],
    "sick * arterial * (0.06 + 0.03 * circulation)": ["lactate"],
    "0.02 * sick * arterial": ["lactic acid", "total co2"],
    "0.03 * sick + 0.8 * routine": ["sodium", "potassium serum", "chloride",
                                  "bicarbonate", "anion gap", "urea nitrogen",
                                  "creatinine", "glucose"],
    "0.03 * sick + 0.7 * routine": ["magnesium", "calcium", "phosphate"],
    "0.01 + 0.2 * routine": ["phosphorus"],
    "0.04 * sick + 0.8 * routine": ["haemoglobin", "haematocrit", "red cells",
                                 "white cells", "platelets", "mcv", "mch", "mchc"],
    "0.03 * sick + 0.5 * routine": ["pt", "inr", "ptt"],
}
#: When each treatment is called for, and the share of patients who then get it.
TREATMENTS = {
    "invasive ventilation": ("ventilated", 1),
    "non-invasive ventilation": ("lungs >= 2 and not ventilated", 0.35),
    "adenosine": ("circulation >= 1 and chance < 0.03", 0.03),
    "dobutamine": ("circulation >= 2", 0.08),
    "dopamine": ("circulation >= 2", 0.2),
    "epinephrine": ("circulation >= 3 or circulation >= 1 and catheter", 0.2),
    "isoproterenol": ("circulation >= 2", 0.01),
    "milrinone": ("circulation >= 1 and catheter", 0.2),
    "norepinephrine": ("circulation >= 2", 0.55),
    "phenylephrine": ("circulation >= 1 and (theatre or ventilated)", 0.4),
    "vasopressin": ("circulation >= 3", 0.45),
    "colloid bolus": ("circulation >= 1 and chance < 0.06", 0.2),
    "crystalloid bolus": ("chance < 0.02 + 0.05 * circulation", 0.8),
    "do not resuscitate": ("frailty >= 5", 0.35),
    "comfort care": ("lungs + circulation + kidneys >= 8", 0.3),
}
_VASOPRESSORS = ["dobutamine", "dopamine", "epinephrine", "isoproterenol", "milrinone",
                 "norepinephrine", "phenylephrine", "vasopressin"]
# fmt: on
_MEASURED = [name for panel in PANELS.values() for name in panel]
_CODES = [*_MEASURED, *TREATMENTS, "any vasopressor"]

#: After the first day, measurements are charted every this many hours.
LATER_EVERY = 4
#: Nothing is charted after this many days.
CHARTED_DAYS = 10
_STAYS_AT_ONCE = 2000


def _census(seed: int, scale: float) -> tuple[pd.DataFrame, Paths]:
    seed, scale = check_seed(seed), check_number("scale", scale, 0.001, 10)
    rng, n = stream(seed, "icu census"), round(N_STAYS * scale)
    age = (15 + 80 * rng.beta(2.9, 1.8, n)).round(1)
    male = rng.random(n) < 0.57
    shares, from_theatre = np.array([*_UNITS.values()]).T
    unit = deal(n, shares, rng)
    theatre = rng.random(n) < from_theatre[unit]
    unplanned = np.where(rng.random(n) < 0.04, "urgent", "emergency")
    people = pd.DataFrame({"age": age, "male": male, **risk_factors(age, male, rng)})
    people = people.assign(
        frailty=frailty(people, rng),
        care_unit=np.array([*_UNITS])[unit],
        admission_type=np.where(theatre & (rng.random(n) < 0.5), "elective", unplanned),
        disease=np.where(theatre, "major surgery", "critical illness"),
        clock=arrival_clock(n, rng),
        stay_id=np.arange(1, n + 1),
        patient_id=np.arange(1, n + 1),
        group="icu",
    )
    admissions = Admissions(stream(seed, "icu courses"))
    stays = admissions.admit(people)
    day = minute_of("2010-01-01") + rng.integers(0, 3650, n) * DAY
    return stays.assign(start=day + stays.clock), admissions.paths()


def _chart(
    stays: pd.DataFrame, paths: Paths, rng: np.random.Generator
) -> list[np.ndarray]:
    """The ``stay_id``, code number, value and minute of each event of `stays`."""
    n, length = len(stays), np.minimum(stays.length.to_numpy(), CHARTED_DAYS * DAY)
    row, hour = ranges((length + 59) // 60)
    minute = np.minimum(hour * 60 + rng.integers(0, 60, len(row)), length[row] - 1)
    time = stays.start.to_numpy()[row] + minute
    time -= time % DAY == 0  # midnight would read as a date without a time
    minute = time - stays.start.to_numpy()[row]
    hours = paths.levels(paths.row_at(stays.index.to_numpy()[row], minute))
    theatre = (stays.disease == "major surgery").to_numpy()
    heart = theatre & (stays.care_unit == "cardiac surgery").to_numpy()
    strain = hours["circulation"] + hours["ventilated"]
    on_arrival = strain[hour == 0]
    hours |= {
        "ventilated": hours["ventilated"] > 0,
        "theatre": theatre[row],
        "arrival": hour == 0,
        "routine": (time % DAY // 60 == 4) | (hour == 1),  # the dawn and arrival bloods
        "sick": (0.6 + 0.1 * (strain + hours["lungs"])) * (1 + 1.5 * np.exp(-hour / 4)),
        "arterial": (rng.random(n) < 0.25 + 0.2 * on_arrival + 0.4 * theatre)[row],
        "line": (rng.random(n) < 0.1 + 0.12 * on_arrival + 0.6 * heart)[row],
        "catheter": (rng.random(n) < 0.03 + 0.7 * heart)[row] & (hour < 30),
    }

    def holds(expression: str) -> np.ndarray:
        return pd.eval(expression, engine="python", resolvers=[hours])

    events = []
    body = Body(row, minute, hours, rng)
    charted = (hour < 24) | (hour % LATER_EVERY == 0)
    for chance, panel in PANELS.items():
        at = np.flatnonzero(charted & (rng.random(len(row)) < holds(chance)))
        events += [(name, at, body.measure(name, at)) for name in panel]
    given = {}
    for name, (when, share) in TREATMENTS.items():
        hours["chance"] = rng.random(len(row))
        given[name] = holds(when) & (rng.random(n) < share)[row]
    given["any vasopressor"] = np.any([given[name] for name in _VASOPRESSORS], axis=0)
    for name, on in given.items():
        events.append((name, np.flatnonzero(on), np.full(on.sum(), np.nan)))

    at = np.concatenate([at for _, at, _ in events])
    code = np.concatenate(
        [np.full(len(a), _CODES.index(c), "i1") for c, a, _ in events]
    )
    value = np.concatenate([value for _, _, value in events])
    order = np.argsort(at, kind="stable")
    at = at[order]
    return [stays.stay_id.to_numpy()[row[at]], code[order], value[order], time[at]]


def simulate_icu(seed: int = 0, scale: float = 1.0) -> Records:
    """Synthetic ICU stays, shaped like the MIMIC-III cohort of Pellegrini et al.

    There are 56 measurements, taken at irregular hours, and 16 treatments, with one
    event for each hour that they are on. After the first day measurements are
    charted every fourth hour, and charting stops after ten days. The label
    ``long_stay`` is 1 for a stay of over three days.

    Args:
        seed: The same seed and scale give the same records.
        scale: Size, from 0.001 to 10. At 1 there are 19,700 stays of a day or more.
    """
    census, paths = _census(seed, scale)
    firsts = progress(range(0, len(census), _STAYS_AT_ONCE), "Simulating the ICU")
    charts = [
        _chart(census.iloc[i : i + _STAYS_AT_ONCE], paths, stream(seed, "chart", i))
        for i in firsts
    ]
    # One column at a time, so that the batches are let go as the table grows.
    stay_id, code, value, time = (
        np.concatenate([chart.pop(0) for chart in charts]) for _ in range(4)
    )
    units = [measurements()[name].unit for name in _MEASURED]
    unit = pd.Categorical(units + [""] * (len(_CODES) - len(units)))
    treated = (code >= len(_MEASURED)).astype(np.int8)
    time = pd.Series(timestamps(time), copy=False)
    events = {
        "stay_id": stay_id,
        "family": pd.Categorical.from_codes(treated, ["measurement", "treatment"]),
        "code": pd.Categorical.from_codes(code, _CODES),
        "value": value,
        "occurred_at": time,
        "known_at": time,
        "unit": pd.Categorical.from_codes(unit.codes[code], unit.categories),
    }
    stays = (
        Truth.of(census, paths)
        .stays[STAY_COLUMNS]
        .assign(
            age=census.age,
            sex=pd.Categorical(np.where(census.male, "male", "female")),
            admission_type=census.admission_type.astype("category"),
            care_unit=census.care_unit.astype("category"),
        )
    )
    long_stay = (census.length > LONG_STAY_DAYS * DAY).astype(int)
    return Records(
        stays,
        pd.DataFrame(events, copy=False),
        labels=pd.DataFrame({"long_stay": long_stay}).set_index(census.stay_id),
    )


def icu_truth(seed: int = 0, scale: float = 1.0) -> Truth:
    """The truth behind `simulate_icu` with the same arguments."""
    return Truth.of(*_census(seed, scale))
