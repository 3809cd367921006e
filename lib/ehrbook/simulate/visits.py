"""The OMOP tables about people and their visits, and what precedes an admission."""

import numpy as np
import pandas as pd

from .catalog import COVID, LOCAL, SARS_COV_2_TEST, catalog
from .cdm import Writer, when
from .census import EXPORTED, minute_of
from .course import Paths, timestamps
from .engine import DAY

INPATIENT, EMERGENCY_INPATIENT, OUTPATIENT, ICU = 9201, 262, 9202, 32037
EHR, BILLING, LAB, STILL_PATIENT = 32817, 32821, 32856, 32220
DETECTED, NOT_DETECTED = 4126681, 9190
SEXES = {"M": 8507, "F": 8532}
RACES = {
    "White": 8527, "Black": 8516, "Asian": 8515, "American Indian": 8657,
    "Pacific Islander": 8557, "other": LOCAL + 1_000_001,
}  # fmt: skip
ETHNICITIES = {"Hispanic": 38003563, "not Hispanic": 38003564, "unknown": 0}


def plan_visits(stays: pd.DataFrame, rng: np.random.Generator) -> pd.DataFrame:
    """Add how each stay is filed.

    Some are filed as two visits that touch: ``moved_at`` is the minute at which
    ``second_visit`` takes over. Many follow a ``clinic_visit`` at ``seen_at``, where
    the patient may have had a test, with a ``result``, or been ``diagnosed``.
    """
    n, covid = len(stays), stays.disease == "covid"
    end = np.where(stays.open, EXPORTED, stays.start + stays.length)
    moved = (rng.random(n) < 0.05) & (end - stays.start > DAY)
    moved_at = stays.start + rng.integers(3 * 60, 20 * 60, n)
    old = stays.group == "old positive test"
    screened = (stays.start > minute_of("2020-04-01")) & (rng.random(n) < 0.7)
    tested = covid | old | screened | (stays.group == "negative test")
    diagnosed = covid & (rng.random(n) < 0.15)
    days_before = np.select(
        [old, diagnosed, tested],
        [rng.integers(20, 60, n), rng.integers(1, 6, n), rng.integers(1, 13, n)],
        rng.integers(2, 200, n),
    )
    seen_at = (stays.start // DAY - days_before) * DAY + rng.integers(480, 1020, n)
    # A clinic visit must come after birth, and after the patient's previous stay.
    ends = pd.Series(end, stays.index).iloc[stays.start.argsort()]
    free = ends.groupby(stays.patient_id).shift().reindex(stays.index)
    seen = (tested | (rng.random(n) < 0.3)) & (seen_at > free.fillna(stays.born))
    # Those who could not be seen are tested in the emergency department.
    seen_at = np.where(seen, seen_at, stays.start - 45)
    result = np.where(covid | (old & seen), DETECTED, NOT_DETECTED)
    return stays.assign(
        end=end,
        moved_at=np.where(moved, moved_at, end + 1),
        second_visit=np.where(moved, n + stays.stay_id, 0),
        clinic_visit=np.where(seen, 2 * n + stays.stay_id, 0),
        seen_at=seen_at,
        diagnosed=diagnosed & seen,
        result=np.where(tested & ~(diagnosed & seen), result, 0),
    )


def visit_at(stays: pd.DataFrame, row: np.ndarray, time: np.ndarray) -> np.ndarray:
    """The visit that the stay in each `row` was filed under at each `time`."""
    first, second = stays.stay_id.to_numpy(), stays.second_visit.to_numpy()
    return np.where(time < stays.moved_at.to_numpy()[row], first[row], second[row])


def before_admission(stays: pd.DataFrame) -> pd.DataFrame:
    """The tests and diagnoses that the COVID-19 cohort is defined by, as events."""
    stays = stays[stays.diagnosed | (stays.result > 0)]
    codes = catalog().code_of(COVID), catalog().code_of(SARS_COV_2_TEST)
    events = {
        "person": stays.patient_id,
        "time": stays.seen_at + 10,
        "code": np.where(stays.diagnosed, *codes),
        "visit": stays.clinic_visit,
        "result": stays.result,
    }
    blank = {"value": np.nan, "unit": 0, "billed": False, "date_only": False}
    return pd.DataFrame(events | blank)


def write_people(writer: Writer, stays: pd.DataFrame) -> None:
    """``person``, ``observation_period`` and ``death``."""
    by_patient = stays.groupby("patient_id")
    people = by_patient.first().reset_index()
    born = pd.DatetimeIndex(timestamps(people.born))
    sex = people.male.map({True: "M", False: "F"})
    person = {
        "person_id": people.patient_id,
        "gender_concept_id": sex.map(SEXES),
        "year_of_birth": born.year.to_numpy(),
        "month_of_birth": born.month.to_numpy(),
        "day_of_birth": born.day.to_numpy(),
        "birth_datetime": born.to_numpy(),
        "race_concept_id": people.race.map(RACES),
        "ethnicity_concept_id": people.ethnicity.map(ETHNICITIES),
        "gender_source_value": sex,
        "race_source_value": people.race,
        "ethnicity_source_value": people.ethnicity,
    }
    writer.append("person", len(people), person)
    period = {
        "person_id": people.patient_id,
        "observation_period_start_date": timestamps(
            by_patient.seen_at.min() // DAY * DAY
        ),
        "observation_period_end_date": timestamps(by_patient.end.max() // DAY * DAY),
        "period_type_concept_id": EHR,
    }
    writer.append("observation_period", len(people), period)
    dead = stays[stays.died & ~stays.open]
    death = {"person_id": dead.patient_id, "death_type_concept_id": EHR}
    writer.append("death", len(dead), death | when("death", dead.end))


def write_visits(writer: Writer, stays: pd.DataFrame, paths: Paths) -> None:
    """``visit_occurrence``, and the spells in intensive care as ``visit_detail``."""
    moved, seen = stays[stays.second_visit > 0], stays[stays.clinic_visit > 0]
    whole = stays.second_visit == 0
    first = stays.assign(
        id=stays.stay_id,
        concept=np.where(
            whole & (stays.stay_id % 4 == 0), INPATIENT, EMERGENCY_INPATIENT
        ),
        end=np.minimum(stays.end, stays.moved_at),
        open=stays.open & whole,
    )
    second = moved.assign(
        id=moved.second_visit, concept=INPATIENT, start=moved.moved_at
    )
    clinic = seen.assign(
        id=seen.clinic_visit,
        concept=OUTPATIENT,
        start=seen.seen_at,
        end=seen.seen_at + 30,
        open=False,
    )
    visits = pd.concat([first, second, clinic]).sort_values("id")
    visit = {
        "visit_occurrence_id": visits.id,
        "person_id": visits.patient_id,
        "visit_concept_id": visits.concept,
        # The CDM requires an end, so an open visit gets the time of the export.
        "visit_type_concept_id": np.where(visits.open, STILL_PATIENT, EHR),
        **when("visit_start", visits.start),
        **when("visit_end", visits.end),
    }
    writer.append("visit_occurrence", len(visits), visit)

    spells = paths.spells("icu")
    host = stays.loc[spells.stay].reset_index(drop=True)
    start, end = (
        host.start + spells.start,
        np.minimum(host.start + spells.end, host.end),
    )
    begun = start <= host.end
    detail = {
        "person_id": host.patient_id[begun],
        "visit_detail_concept_id": ICU,
        "visit_detail_type_concept_id": EHR,
        "visit_detail_source_value": "Intensive care unit",
        "visit_occurrence_id": visit_at(host, np.flatnonzero(begun), start[begun]),
        **when("visit_detail_start", start[begun]),
        **when("visit_detail_end", end[begun]),
    }
    writer.append("visit_detail", begun.sum(), detail)
