"""The hospital's codes: each idea in ``practice.yaml``, spelt in many ways.

Real vocabularies have dozens of codes for one drug or diagnosis, a few of them
common and most of them rare. Here each idea is a *stem*, and its near-synonyms
follow a power law. Some were replaced in 2020, so that no older stay has them.
"""

import re
from dataclasses import dataclass
from functools import cache
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import yaml

from .paper import FAMILIES

#: OMOP keeps the ids above this for a site's own concepts.
LOCAL = 2_000_000_000

INTUBATION, VENTILATION, SARS_COV_2_TEST, COVID = 4013354, 4097246, 706163, 37311061
#: Billing codes for ventilation of under 24, up to 96, and over 96 hours.
VENTILATION_BILLED = [2788036, 2788037, 2788038]
_OUTSIDE_PRACTICE = {
    INTUBATION: "Insertion of endotracheal tube",
    VENTILATION: "Controlled ventilation procedure and therapy, initiation and "
    "management",
    2788036: "Respiratory Ventilation, Less than 24 Consecutive Hours",
    2788037: "Respiratory Ventilation, 24-96 Consecutive Hours",
    2788038: "Respiratory Ventilation, Greater than 96 Consecutive Hours",
    SARS_COV_2_TEST: "SARS-CoV-2 (COVID19) RNA [Presence] in Respiratory specimen by "
    "NAA with probe detection",
}
#: Cohorts and outcomes rest on these and their descendants, so nothing garbles them.
_DEFINING = {4266367, 255848, 4195694, COVID, *_OUTSIDE_PRACTICE}


class Spelling(NamedTuple):
    """How a family's stems are spelt; fitted to the paper's counts of codes."""

    synonyms: int  # codes for each stem
    rare: float  # share of uses that pass over the plain code for another
    steepness: float  # the k-th other is used in proportion to k ** -steepness
    revised: float  # share of uses that take the 2020 code, in stays with COVID-19


SPELLING = {
    "condition": Spelling(20, 0.577, 0.33, 0.006),
    "procedure": Spelling(96, 0.0566, 0.00, 0.052),
    "drug": Spelling(38, 0.394, 0.00, 0.000),
    "measurement": Spelling(28, 0.305, 0.12, 0.004),
}

# fmt: off
_QUALIFIERS = {
    "condition": (
        ["unspecified", "other specified", "initial encounter", "subsequent encounter",
         "of unknown cause", "not elsewhere classified", "present on review"],
        ["confirmed", "provisional", "reported by patient", "noted by specialist",
         "under observation", "from referral letter", "on problem list"],
    ),
    "procedure": (
        ["initial", "repeat", "limited", "complete", "extended", "follow-up", "brief"],
        ["scheduled", "unscheduled", "per protocol", "from order set", "supervised",
         "by specialist team", "by covering team"],
        ["out of hours"],
    ),
    "measurement": (
        ["main laboratory", "point of care", "reference laboratory", "confirmatory",
         "screening", "satellite laboratory", "manual method"],
        ["urgent", "timed", "add-on", "repeat", "reflex", "standing order", "routine"],
    ),
}
_FORMS = {
    "oral": ["oral dose", "oral solution", "oral unit dose", "oral suspension"],
    "iv": ["injection", "infusion bag", "vial", "prefilled syringe"],
    "sc": ["injection", "prefilled syringe", "pen injector", "vial"],
    "inhaled": ["inhalation solution", "inhaler", "nebuliser vial", "inhalation unit"],
}
# fmt: on


class Stem(NamedTuple):
    """One idea. Its synonyms are the codes from `first` on, then their revisions."""

    family: str
    first: int
    chance: float


class Situation(NamedTuple):
    """Stems that apply together, `when` an expression holds on a round."""

    when: str
    stems: range


@dataclass(frozen=True)
class Catalog:
    """Every code, and when it is used.

    Attributes:
        codes: One row a code: ``concept_id``, ``name``, ``family``, the concept id of
            its ``parent``, and whether it is ``defining`` or only a ``heading``.
        stems: One row a `Stem`.
        situations: What calls for each stem.
        panels: The tests that have values, as in ``practice.yaml``.
        specialties: The round's columns that say who has which old problem.
    """

    codes: pd.DataFrame
    stems: pd.DataFrame
    situations: list[Situation]
    panels: dict[str, Any]
    specialties: list[str]

    def code_of(self, concept_id: int) -> int:
        """The row in `codes` of a concept."""
        return int(np.flatnonzero(self.codes.concept_id == concept_id)[0])


def _synonyms(family: str, name: str) -> list[str]:
    """The names of a stem's codes, the plainest first."""
    if family == "drug":
        drug, dose, unit, route = name.rsplit(" ", 3)
        axes = [
            [f"{drug} {float(dose) * times:g} {unit}" for times in (1, 2, 0.5, 1.5)],
            [f" {form}" for form in _FORMS[route]],
            ["", ", box of 10", ", box of 25", ", box of 100"],
        ]
    else:
        axes = [[name]] + [["", *(f", {q}" for q in qs)] for qs in _QUALIFIERS[family]]
    picks = sorted(product(*(range(len(axis)) for axis in axes)), key=sum)
    return [
        "".join(axis[i] for axis, i in zip(axes, pick, strict=True))
        for pick in picks[: SPELLING[family].synonyms]
    ]


class _Builder:
    def __init__(self) -> None:
        self.codes: list[tuple[int, str, str, int, bool, bool]] = []
        self.stems: list[Stem] = []

    def code(
        self, name: str, family: str, parent: int, real: int = 0, heading: bool = False
    ) -> int:
        concept_id = real or LOCAL + 1 + len(self.codes)
        defining = bool({concept_id, parent} & _DEFINING) or (
            parent > LOCAL and self.codes[parent - LOCAL - 1][4]
        )
        self.codes.append((concept_id, name, family, parent, defining, heading))
        return concept_id

    def situation(self, title: str, entries: dict[str, Any]) -> range:
        start = len(self.stems)
        for family in (family for family in FAMILIES if entries.get(family)):
            group = self.code(f"{title}: {family}s", family, 0, heading=True)
            for entry, chance in entries[family].items():
                name, sign, concept = [*re.split(r" ([=<])", entry), "", ""][:3]
                self.stems.append(Stem(family, len(self.codes), chance))
                plain, *others = names = _synonyms(family, name)
                parent = int(concept) if sign == "<" else group
                real = int(concept) if sign == "=" else 0
                stem = self.code(plain, family, parent, real)
                for other in others + [f"{n} (2020 revision)" for n in names]:
                    self.code(other, family, stem)
        return range(start, len(self.stems))


def _specialty(entries: dict[str, list[str]], practice: dict[str, Any]) -> dict:
    """A specialty's stems, with chances that fall away down each list."""
    entries = dict(entries)
    if sites := entries.pop("sites", None):
        for family, kinds in [("condition", "findings"), ("procedure", "actions")]:
            entries[family] = [f"{k} of {s}" for k in practice[kinds] for s in sites]
    expected = {"condition": 3.0, "procedure": 0.3, "drug": 1.0, "measurement": 0.3}
    stems = {}
    for family, names in entries.items():
        weights = np.arange(1, len(names) + 1) ** -0.3
        chances = expected[family] * weights / weights.sum()
        stems[family] = dict(zip(names, chances, strict=True))
    return stems


@cache
def catalog() -> Catalog:
    """The catalog, which is the same for every seed."""
    text = Path(__file__).with_name("practice.yaml").read_text(encoding="utf-8")
    practice, build = yaml.safe_load(text), _Builder()
    situations = [
        Situation(entries["when"], build.situation(title, entries))
        for title, entries in practice["situations"].items()
    ]
    specialties = [f"specialty_{i}" for i in range(len(practice["specialties"]))]
    for column, (title, entries) in zip(
        specialties, practice["specialties"].items(), strict=True
    ):
        stems = build.situation(title, _specialty(entries, practice))
        situations.append(Situation(f"{column} and not review", stems))
    for panel in practice["panels"].values():
        for _, concept_id, name in panel["tests"]:
            build.code(name, "measurement", 0, concept_id)
    for concept_id, name in _OUTSIDE_PRACTICE.items():
        family = "measurement" if concept_id == SARS_COV_2_TEST else "procedure"
        build.code(name, family, 0, concept_id)
    columns = ["concept_id", "name", "family", "parent", "defining", "heading"]
    codes = pd.DataFrame(build.codes, columns=columns)
    codes["family"] = pd.Categorical(codes.family, FAMILIES)
    stems = pd.DataFrame(build.stems)
    return Catalog(codes, stems, situations, practice["panels"], specialties)
