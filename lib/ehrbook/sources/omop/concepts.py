"""The OMOP concepts that ehrbook gives a meaning to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from ...checks import InputError, check_choice, check_whole

MAX_CONCEPTS = 50_000


def concept_ids(name: str, ids: Any) -> tuple[int, ...]:
    """One concept id or several, as sorted whole numbers."""
    if isinstance(ids, str) or not isinstance(ids, Iterable):
        ids = [ids]
    ids = [int(i) if isinstance(i, str) and i.strip().isdecimal() else i for i in ids]
    if len(ids) > MAX_CONCEPTS:
        raise InputError(
            f"{name} lists over {MAX_CONCEPTS:,} concepts; list their ancestors."
        )
    return tuple(sorted({check_whole(name, i, 0, 2**63 - 1) for i in ids}))


def from_mapping(kind: type, fields: Mapping) -> Any:
    """Build a dataclass from a mapping, naming any key that it does not have."""
    for key in fields:
        check_choice(f"{kind.__name__.lower()} key", key, kind.__annotations__)
    return kind(**fields)


@dataclass(frozen=True)
class ConceptSet:
    """Concepts, by their OMOP ids.

    Attributes:
        ids: Concepts that are in the set.
        descendants: Whether the concepts below `ids` in ``concept_ancestor`` are too.
        exact: Further concepts, taken without their descendants.
        exclude: Concepts that are left out, together with their descendants.
    """

    ids: Any = ()
    descendants: bool = True
    exact: Any = ()
    exclude: Any = ()

    def __post_init__(self) -> None:
        for name in ("ids", "exact", "exclude"):
            object.__setattr__(self, name, concept_ids("concepts", getattr(self, name)))
        if not isinstance(self.descendants, bool):
            raise InputError(
                f"descendants must be true or false, not {self.descendants!r}."
            )
        if not self.ids + self.exact:
            raise InputError("A concept set needs at least one concept id.")

    @classmethod
    def of(cls, value: Any) -> "ConceptSet":
        """A set from a set, an id, a list of ids or a mapping of the attributes."""
        if isinstance(value, Mapping):
            return from_mapping(cls, value)
        return value if isinstance(value, cls) else cls(value)

    @property
    def ancestors(self) -> tuple[int, ...]:
        """The concepts whose descendants matter."""
        return (self.ids if self.descendants else ()) + self.exclude

    def expand(self, below: Mapping[int, Iterable[int]]) -> set[int]:
        """Every concept in the set, given the descendants of each of `ancestors`."""

        def family(ids: tuple[int, ...]) -> set[int]:
            return set(ids).union(*(below.get(i, ()) for i in ids))

        chosen = family(self.ids) if self.descendants else set(self.ids)
        return (chosen | set(self.exact)) - family(self.exclude)


# Common descendants are listed too, for exports that come without concept_ancestor.
# fmt: off
HOSPITAL_VISITS = ConceptSet([9201, 262])  # inpatient; emergency room and inpatient
COVID_DIAGNOSIS = ConceptSet([37311061])
COVID_TEST = ConceptSet([
    756055,  # any measurement of SARS-CoV-2, then the PCR tests below it
    586518, 586519, 586520, 586523, 586526, 706158, 706159, 706160, 706161, 706163,
    706165, 706169, 706170, 706171, 706173, 706174, 706175, 715260, 715262, 757677,
    757678,
], exclude=[37310258])  # antibodies show a past infection or a vaccine
POSITIVE = (9191, 45884084, 4126681, 45877985, 4181412, 45879438)  # detected, present
RESPIRATORY_DISEASE = ConceptSet([4266367, 255848, 4195694])  # flu, pneumonia, ARDS

#: Ventilation "for 24-96 hours" and the like: whatever its stamp, such a code tells
#: how long the treatment went on. ICD-9-CM 96.71-2, and ICD-10-PCS 5A09 and 5A19.
DURATION_CODED = (2008008, 2008009, *range(2788016, 2788035), 2788036, 2788037, 2788038)

VENTILATION = ConceptSet(
    ids=[
        4097246, 44790095, 4080957, 4237460,  # invasive ventilation
        2008006, 2008007, 2008008, 2008009, 2788036, 2788037, 2788038,  # as billed
        4013354, 37116689, 765576, 2106469, 2745440, 2745444, 2745447,  # intubation
        4097216, 40493026,  # devices: endotracheal tube, mechanical ventilator
    ],
    # These broad terms have masks and stomach tubes among their descendants.
    exact=[4230167, 44791135, 4202832, 40487536, 45768197, 2314000, 2314001],
    exclude=[4177224],  # non-invasive ventilation
)
ICU = ConceptSet([32037, 581379, 581382, 40481392, 4305366, 763903, 4149943, 4148981])
OUTCOMES = {"ventilation": VENTILATION, "icu": ICU}

#: Type concepts of rows that coders write after discharge, for a bill or a summary.
BILLING_TYPES = (
    32810, 32811, 32812, 32816,  # claims
    32821, 32823, 32824,  # EHR billing record, discharge record, discharge summary
    32844, 32845, 32846, 32853, 32854, 32855, 32859, 32860, 32861,  # facility claims
    32869, 32871, 32872, 32873, 32886,  # pharmacy, professional and vision claims
    32814, 32852, 32874, 32875, 32876, 32881,  # cost records, algorithms on claims
    32019,  # before 2020: EHR billing diagnosis, then the positions on a claim
    *range(38000183, 38000245), *range(38000248, 38000275),
    *range(44786627, 44786632), *range(44818709, 44818714), *range(45756835, 45756856),
)
#: Condition statuses that say the same: discharge diagnoses and causes of death.
FINAL_STATUSES = (32896, 32903, 32909, 4230359, 32891, 32894, 32895, 32897, 32911)
#: Types and statuses of a diagnosis that belongs to a whole visit.
ENCOUNTER_TYPES = (32020, 32827, 32828)
ENCOUNTER_STATUSES = (32902, 32908)
# fmt: on

ADMISSION_NOTES = (32819, 32826, 44814638, 44814646)  # admission and emergency room
DISCHARGE_NOTES = (32823, 32824, 44814637)
STILL_PATIENT = 32220
PATIENT_DIED = 4216643

SEXES = {8507: "male", 8532: "female"}
#: Each of the five races, with the concepts for its subgroups.
RACES = {
    concept: race
    for race, ids in {
        "American Indian": [8657, 38003572, 38003573],
        "Asian": [8515, *range(38003574, 38003598)],
        "Black": [8516, *range(38003598, 38003610)],
        "Pacific Islander": [8557, *range(38003610, 38003614)],
        "White": [8527, *range(38003614, 38003617)],
    }.items()
    for concept in ids
}
ETHNICITIES = {38003563: "Hispanic", 38003564: "not Hispanic"}

#: Names for exports whose vocabulary lacks them.
NAMES = {
    9201: "Inpatient Visit",
    262: "Emergency Room and Inpatient Visit",
    9202: "Outpatient Visit",
    9203: "Emergency Room Visit",
    8870: "Emergency Room - Hospital",
    8883: "Ambulatory Surgical Center",
    581385: "Observation Room",
}
