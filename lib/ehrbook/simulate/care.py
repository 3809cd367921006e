"""What the staff see and do: from hidden states to timed, coded events.

Staff look at a patient on *rounds*. Every event is drawn from the state on its round
and stamped at or after it, so no event knows anything of the future.
"""

import numpy as np
import pandas as pd

from .catalog import (
    INTUBATION,
    SPELLING,
    VENTILATION,
    VENTILATION_BILLED,
    Catalog,
    catalog,
)
from .census import minute_of
from .course import Paths, ranges
from .diseases import SOURCE_DISEASES
from .engine import DAY, N_STATES, STATES
from .paper import RISK_FACTORS
from .physiology import Body

#: Most minutes from a round to the event that it orders.
_DELAY = {"condition": 180, "procedure": 480, "drug": 360, "measurement": 120}
_MORNING, _EVENING = 6 * 60, 17 * 60


def make_rounds(
    stays: pd.DataFrame, paths: Paths, rng: np.random.Generator
) -> pd.DataFrame:
    """One row for each look at a patient, with all that ``practice.yaml`` may ask.

    Everyone is seen on arrival and each morning. The very ill are also seen each
    evening, and anyone is reviewed when their lungs or circulation give way.
    """
    length, clock = stays.length.to_numpy(), stays.clock.to_numpy()
    row, night = ranges(length // DAY + 2)  # `row` counts within `stays`
    midnight = night * DAY - clock[row]
    first = pd.DataFrame({"row": np.arange(len(stays)), "minute": 5, "kind": "first"})
    morning = pd.DataFrame({"row": row, "minute": midnight + _MORNING})
    evening = morning.assign(minute=midnight + _EVENING)

    own = np.flatnonzero(np.isin(paths.stay, stays.index) & (paths.state < N_STATES))
    strain = (STATES.lungs + STATES.circulation)[paths.state[own]]
    worse = own[(np.diff(strain, prepend=0) > 0) & (strain >= 2)]
    worse = worse[rng.random(len(worse)) < 0.6]
    review = pd.DataFrame(
        {
            "row": stays.index.get_indexer(paths.stay[worse]),
            "minute": paths.minute[worse],
        }
    )
    later = pd.concat(
        [
            morning.assign(kind="morning"),
            evening.assign(kind="evening"),
            review.assign(kind="review"),
        ]
    )
    rounds = pd.concat([first, later[later.minute > 4 * 60]])
    rounds = rounds[rounds.minute < length[rounds.row]]
    rounds = rounds.sort_values(["row", "minute"], kind="stable", ignore_index=True)
    at = paths.row_at(stays.index.to_numpy()[rounds.row], rounds.minute.to_numpy())
    rounds = rounds.assign(**paths.levels(at))
    very_ill = (rounds.lungs >= 3) | (rounds.circulation >= 2)
    rounds = rounds[(rounds.kind != "evening") | very_ill].reset_index(drop=True)

    traits = stays[RISK_FACTORS].assign(
        child=stays.age < 18,
        respiratory=stays.disease != "other",
        month=(stays.start - minute_of("2020-01-01")) / (30.4 * DAY),
        **{d: stays.disease == d for d in ["covid", "other", *SOURCE_DISEASES]},
    )
    for i, column in enumerate(catalog().specialties):
        traits[column] = (stays.problems & (1 << i)) > 0
    flags = dict.fromkeys(["advancing", "ventilated", "icu"], bool)
    return (
        rounds.astype(flags)
        .join(traits.iloc[rounds.row].reset_index(drop=True))
        .assign(
            day=rounds.minute / DAY,
            burden=rounds.lungs + rounds.circulation + rounds.inflammation,
            **{kind: rounds.kind == kind for kind in ["first", "morning", "review"]},
        )
    )


def _evaluate(expression: str, rounds: dict[str, np.ndarray]) -> np.ndarray:
    return np.asarray(pd.eval(expression, engine="python", resolvers=[rounds]))


def _events(
    row: np.ndarray, minute: np.ndarray, code: np.ndarray | int, **more: object
) -> pd.DataFrame:
    columns = {"row": row, "minute": minute, "code": code, "value": np.nan}
    return pd.DataFrame(columns | {"billed": False} | more)


def _spell(stays: pd.DataFrame, book: Catalog, rng: np.random.Generator) -> np.ndarray:
    """The code that each stay uses for each stem, if it comes to. [stays, stems]"""
    codes = np.empty((len(stays), len(book.stems)), dtype=np.int32)
    pandemic = (stays.disease == "covid").to_numpy()[:, None]
    for family, stems in book.stems.groupby("family"):
        n, rare, steepness, revised = SPELLING[family]
        weights = np.arange(1, n) ** -steepness
        shape = (len(stays), len(stems))
        synonym = rng.choice(n, shape, p=[1 - rare, *(rare * weights / weights.sum())])
        revision = n * (pandemic & (rng.random(shape) < revised))
        codes[:, stems.index] = stems["first"].to_numpy() + synonym + revision
    return codes


def _orders(
    stays: pd.DataFrame, rounds: dict[str, np.ndarray], rng: np.random.Generator
) -> pd.DataFrame:
    """Diagnoses, drugs, procedures and lab orders."""
    book = catalog()
    family, chance = book.stems.family.to_numpy(), book.stems.chance.to_numpy()
    # A diagnosis or a prescription is decided once for a stay; the rest, each round.
    sticks = np.isin(family, ["condition", "drug"])
    decided = rng.random((len(stays), len(chance)), dtype=np.float32)
    routine = rounds["first"] | rounds["morning"]
    hits = []
    for when, stems in book.situations:
        at = np.flatnonzero(_evaluate(when, rounds))
        draw = rng.random((len(at), len(stems)), dtype=np.float32)
        kept = decided[:, stems][rounds["row"][at]] < chance[stems]
        # Drugs are charted once a day, and now and then a dose is held.
        given = (family[stems] != "drug") | (routine[at, None] & (draw < 0.9))
        happens = np.where(sticks[stems], kept & given, draw < chance[stems])
        which, stem = np.nonzero(happens)
        hits.append(np.column_stack([at[which], stem + stems.start]))
    at, stem = np.concatenate(hits).T
    row = rounds["row"][at]
    diagnosis = (family == "condition")[stem]
    new = ~diagnosis
    new[diagnosis] = ~pd.Index((row * len(chance) + stem)[diagnosis]).duplicated()
    at, stem, row = at[new], stem[new], row[new]
    delay = rng.integers(0, book.stems.family.map(_DELAY).to_numpy()[stem])
    minute = rounds["minute"][at] + np.where(rounds["morning"][at], delay, delay // 3)
    return _events(row, minute, _spell(stays, book, rng)[row, stem])


def _tests(rounds: dict[str, np.ndarray], rng: np.random.Generator) -> pd.DataFrame:
    """Vital signs and lab values."""
    book, events = catalog(), []
    body = Body(rounds["row"], rounds["minute"], rounds, rng)
    for panel in book.panels.values():
        chance = _evaluate(panel["chance"], rounds)
        at = np.flatnonzero(rng.random(len(chance)) < chance)
        minute = rounds["minute"][at] + rng.integers(0, 60, len(at))
        values: dict[str, np.ndarray] = {}
        for name, _, _ in panel["tests"]:
            if name == "lymphocyte share":  # the parts of a blood count must add up
                parts = values["neutrophils"] + values["lymphocytes"]
                values["white cells"][:] = (parts / 0.9).round(1)
                values[name] = (90 * values["lymphocytes"] / parts).round(1)
            else:
                values[name] = body.measure(name, at)
        if "heart rate" in values:
            _for_age(values, rounds["age"][at])
        for name, concept_id, _ in panel["tests"]:
            code = book.code_of(concept_id)
            events.append(_events(rounds["row"][at], minute, code, value=values[name]))
    return pd.concat(events)


def _for_age(vitals: dict[str, np.ndarray], age: np.ndarray) -> None:
    """Infants breathe and beat faster than adults, at a lower pressure."""
    infancy = np.exp(-age / 5)
    changes = {"heart rate": 0.5, "respiratory rate": 0.9, "systolic pressure": -0.3}
    for name, change in changes.items():
        vitals[name] = (vitals[name] * (1 + change * infancy)).round()


def _ventilation(stays: pd.DataFrame, spells: pd.DataFrame) -> pd.DataFrame:
    """The intubation, a record for each day on the ventilator, and the bill."""
    book = catalog()
    spells = spells[spells.stay.isin(stays.index)]
    row, start = stays.index.get_indexer(spells.stay), spells.start.to_numpy()
    length = spells.end.to_numpy() - start
    spell, day = ranges((length - 1) // DAY + 1)
    bills = np.array([book.code_of(concept) for concept in VENTILATION_BILLED])
    bill = bills[np.digitize(length, [DAY, 4 * DAY])]
    return pd.concat(
        [
            _events(row, start, book.code_of(INTUBATION)),
            _events(row[spell], start[spell] + day * DAY, book.code_of(VENTILATION)),
            _events(row, stays.length.to_numpy()[row], bill, billed=True),
        ]
    )


def make_events(
    stays: pd.DataFrame, paths: Paths, spells: pd.DataFrame, rng: np.random.Generator
) -> pd.DataFrame:
    """The clean record of `stays`.

    Args:
        stays: Some rows of the census.
        paths: Everyone's hidden states.
        spells: Everyone's spells on a ventilator.
        rng: The source of all chance.

    Returns:
        One row an event: its stay's ``row`` in `stays`, the ``minute`` since
        admission, its ``code`` in the catalog, its ``value`` and whether ``billed``.
    """
    table = make_rounds(stays, paths, rng).drop(columns="kind")
    rounds = {column: table[column].to_numpy() for column in table}
    rounds["age"] = stays.age.to_numpy()[rounds["row"]]
    length = stays.length.to_numpy()
    events = pd.concat([_orders(stays, rounds, rng), _tests(rounds, rng)])
    events = events[events.minute < length[events.row]]
    # After discharge, coders list the stay's diagnoses again for the bill.
    diagnoses = events[(catalog().codes.family == "condition").to_numpy()[events.code]]
    diagnoses = diagnoses[rng.random(len(diagnoses)) < 0.8]
    bills = diagnoses.assign(minute=length[diagnoses.row], billed=True)
    return pd.concat([events, bills, _ventilation(stays, spells)], ignore_index=True)
