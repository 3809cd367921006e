"""The dials that spoil a clean record: unrelated diseases, and everyday dirt."""

from dataclasses import dataclass, fields

import numpy as np
import pandas as pd

from ..checks import check_number
from .catalog import catalog
from .census import EXPORTED, minute_of
from .course import stream
from .engine import DAY
from .physiology import measurements

#: OMOP's concept for each unit that the hospital uses.
UNITS = {
    "/min": 8541, "mmHg": 8876, "%": 8554, "Cel": 586323, "[degF]": 9289,
    "10*3/uL": 8848, "mmol/L": 8753, "umol/L": 8749, "mg/dL": 8840, "mg/L": 8751,
    "U/L": 8645, "ng/mL": 8842, "ug/mL FEU": 8989, "pH": 8482,
}  # fmt: skip
# What the older laboratory system reported in: unit, factor and offset.
_OLD_UNITS = {
    "creatinine": ("umol/L", 88.4, 0),
    "glucose": ("mmol/L", 1 / 18.016, 0),
    "crp": ("mg/dL", 0.1, 0),
    "temperature": ("[degF]", 1.8, 32),
}


@dataclass(frozen=True)
class Dials:
    """Shares from 0 to 1; `simulate_hospital` says what each does."""

    relatedness: float
    billing_at_admission: float
    date_only: float
    missing_visit_ids: float
    unmapped_codes: float
    mixed_units: float
    open_stays: float

    def __post_init__(self) -> None:
        for name in (field.name for field in fields(self)):
            share = check_number(name, getattr(self, name), 0, 1)
            object.__setattr__(self, name, share)


def chosen_codes(share: float, seed: int, purpose: str) -> np.ndarray:
    """A flag for `share` of the codes. A larger share keeps the smaller one's."""
    codes = catalog().codes
    lot = stream(seed, purpose).random(len(codes))
    return (lot < share) & ~codes.defining.to_numpy()


def unrelate(
    events: pd.DataFrame,
    stays: pd.DataFrame,
    unrelated: np.ndarray,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Deal the `unrelated` codes out afresh among the events of older diseases.

    Each such code is used exactly as often as before, in each family and cohort, but
    says nothing about its patient or about the codes beside it.
    """
    code, value = events.code.to_numpy(copy=True), events.value.to_numpy(copy=True)
    older = (stays.disease != "covid").to_numpy()[events.row]
    moving = np.flatnonzero(older & unrelated[code])
    pool = catalog().codes.family.cat.codes.to_numpy()[code[moving]] * 4
    pool += (stays.group == "srd").to_numpy()[events.row.to_numpy()[moving]] * 2
    pool += events.billed.to_numpy()[moving]
    for one in np.unique(pool):
        places = moving[pool == one]
        dealt = rng.permutation(places)
        code[places], value[places] = code[dealt], value[dealt]
    return events.assign(code=code, value=value)


def still_open(stays: pd.DataFrame, share: float, seed: int) -> np.ndarray:
    """Which stays the export cuts short. The others are followed to their end."""
    start = stays.start.to_numpy()
    under_way = (start + DAY < EXPORTED) & (start + stays.length.to_numpy() > EXPORTED)
    return under_way & (stream(seed, "open stays").random(len(stays)) < share)


def soil(
    events: pd.DataFrame, stays: pd.DataFrame, dials: Dials, rng: np.random.Generator
) -> pd.DataFrame:
    """Add each event's ``time``, ``unit`` and faults, and drop what is not yet known.

    Every draw is made whatever the dials say, so turning one moves nothing else.
    """
    book, row, code = catalog(), events.row.to_numpy(), events.code.to_numpy()
    start, billed = stays.start.to_numpy(), events.billed.to_numpy()
    early = rng.random(len(stays)) < dials.billing_at_admission
    old_lab = rng.random(len(stays)) < dials.mixed_units
    old_lab &= start < minute_of("2020-01-01")
    time = start[row] + events.minute.to_numpy()
    known = ~stays.open.to_numpy()[row] | (time <= EXPORTED)

    value, unit = events.value.to_numpy(copy=True), np.zeros(len(code), dtype=np.int32)
    for panel in book.panels.values():
        for name, concept_id, _ in panel["tests"]:
            test = np.flatnonzero(code == book.code_of(concept_id))
            unit[test] = UNITS[
                measurements()[name].unit if name in measurements() else "%"
            ]
            if name in _OLD_UNITS:
                old_unit, factor, offset = _OLD_UNITS[name]
                test = test[old_lab[row[test]]]
                unit[test] = UNITS[old_unit]
                value[test] = (value[test] * factor + offset).round(2)

    date_only, no_visit = rng.random((2, len(code)), dtype=np.float32)
    return events.assign(
        time=np.where(billed & early[row], start[row], time),
        value=value,
        unit=unit,
        date_only=(date_only < dials.date_only) & ~book.codes.defining.to_numpy()[code],
        no_visit=no_visit < dials.missing_visit_ids,
    )[known]
