"""Who is in a study: the three built-in cohorts, and users' own."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from pathlib import Path
from typing import Any

import yaml

from ...checks import InputError, check_choice, check_number, check_whole
from . import concepts
from .concepts import ConceptSet, concept_ids, from_mapping
from .schema import DOMAINS

CENTURY = 36_500  # days


@dataclass(frozen=True)
class Criterion:
    """An event that the patient has, within a window around the admission.

    Attributes:
        concepts: What the event is: a `ConceptSet` or a list of ids.
        family: Its table: condition, procedure, drug, measurement, device,
            observation or visit_detail.
        from_day: Start of the window, in days from admission; -14 is two weeks before.
        to_day: Its end, likewise, or "discharge".
        values: For a measurement or observation, the accepted ``value_as_concept_id``.
    """

    concepts: Any = ()
    family: str = "condition"
    from_day: float = 0
    to_day: float | str = "discharge"
    values: Any = ()

    def __post_init__(self) -> None:
        object.__setattr__(self, "concepts", ConceptSet.of(self.concepts))
        object.__setattr__(self, "values", concept_ids("values", self.values))
        check_choice("family", self.family, DOMAINS)
        check_number("from_day", self.from_day, -CENTURY, CENTURY)
        if isinstance(self.to_day, str):
            check_choice("to_day", self.to_day, ["discharge"])
        else:
            check_number("to_day", self.to_day, self.from_day, CENTURY)
        if self.values and not DOMAINS[self.family].has_values:
            raise InputError(f"A {self.family} has no values; a measurement does.")


@dataclass(frozen=True)
class Cohort:
    """The stays to study, and the timed outcomes to look for in them.

    Attributes:
        name: For people only.
        visit_concepts: The visits that are hospital stays.
        min_hours: The shortest stay. One that is still open always passes.
        admitted_from: The first date of admission.
        admitted_until: The last date of admission.
        min_age: The lowest age at admission, in whole years.
        max_age: The highest.
        cohort_id: Keep stays that overlap an entry with this
            ``cohort_definition_id`` in an OHDSI cohort table.
        cohort_table: That table's name.
        cohort_schema: Its schema in a database, if not that of the other tables.
        include: Named rules, each a `Criterion` or a list of which one must hold.
        exclude: Named rules in the same form, of which none may hold.
        outcomes: Named concept sets, besides ventilation and icu.

    Example:
        >>> cohort = Cohort(
        ...     min_age=65,
        ...     include={"Pneumonia": Criterion([255848])},
        ...     outcomes={"ecmo": [4052536]},
        ... )
    """

    name: str = "custom"
    visit_concepts: Any = concepts.HOSPITAL_VISITS
    min_hours: float = 24
    admitted_from: Any = None
    admitted_until: Any = None
    min_age: int | None = None
    max_age: int | None = None
    cohort_id: int | None = None
    cohort_table: str = "cohort"
    cohort_schema: str | None = None
    include: Mapping[str, Any] = field(default_factory=dict)
    exclude: Mapping[str, Any] = field(default_factory=dict)
    outcomes: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        checked: dict[str, Any] = {
            "visit_concepts": ConceptSet.of(self.visit_concepts),
            "admitted_from": _date("admitted_from", self.admitted_from),
            "admitted_until": _date("admitted_until", self.admitted_until),
            "cohort_table": str(self.cohort_table),
            "include": {n: _any_of(c) for n, c in _named("include", self.include)},
            "exclude": {n: _any_of(c) for n, c in _named("exclude", self.exclude)},
            "outcomes": {
                n: ConceptSet.of(c) for n, c in _named("outcomes", self.outcomes)
            },
        }
        check_number("min_hours", self.min_hours, 0, 24 * CENTURY)
        lowest = {"min_age": 0, "max_age": self.min_age or 0, "cohort_id": 0}
        for name, low in lowest.items():
            if getattr(self, name) is not None:
                checked[name] = check_whole(name, getattr(self, name), low, 2**63 - 1)
        for name, value in checked.items():
            object.__setattr__(self, name, value)
        if (self.admitted_from or date.min) > (self.admitted_until or date.max):
            raise InputError("admitted_until is before admitted_from.")
        if taken := {"stay", "mortality"} & set(self.outcomes):
            raise InputError(
                f"The outcome name {taken.pop()!r} is built in; choose another."
            )

    @classmethod
    def of(cls, cohort: Any) -> "Cohort":
        """A cohort from itself, its name, a YAML file or its attributes by name."""
        if isinstance(cohort, cls):
            return cohort
        if isinstance(cohort, Mapping):
            return from_mapping(cls, cohort)
        if isinstance(cohort, Path) or str(cohort).lower().endswith((".yml", ".yaml")):
            return cls.from_yaml(cohort)
        return COHORTS[check_choice("cohort", cohort, COHORTS)]

    @classmethod
    def from_yaml(cls, path: str | Path) -> "Cohort":
        """Read a file whose keys are this class's attributes."""
        path = Path(path).expanduser()
        try:
            fields = yaml.load(path.read_bytes(), _NoRepeats)
            if not isinstance(fields, dict):
                raise InputError("it must hold lines such as 'min_age: 18'.")
            return from_mapping(cls, {"name": path.stem} | fields)
        except (OSError, yaml.YAMLError, ValueError) as error:
            raise InputError(f"The cohort file {path}: {error}") from None

    @property
    def criteria(self) -> list[Criterion]:
        """Every criterion of every rule."""
        rules = [*self.include.values(), *self.exclude.values()]
        return [criterion for rule in rules for criterion in rule]

    @property
    def timed_outcomes(self) -> dict[str, ConceptSet]:
        """The built-in outcomes, and this cohort's own."""
        return concepts.OUTCOMES | dict(self.outcomes)

    @property
    def ancestors(self) -> list[int]:
        """Every concept whose descendants this cohort needs."""
        sets = [self.visit_concepts, *self.timed_outcomes.values()]
        sets += [criterion.concepts for criterion in self.criteria]
        return sorted({i for concept_set in sets for i in concept_set.ancestors})


class _NoRepeats(yaml.SafeLoader):
    """Plain YAML keeps the last of two equal keys, and would lose a rule unseen."""

    def construct_mapping(self, node: Any, deep: bool = False) -> dict:
        keys = [str(key.value) for key, _ in node.value]
        if twice := [key for key in keys if keys.count(key) > 1]:
            raise InputError(f"the key {twice[0]!r} appears twice.")
        return super().construct_mapping(node, deep)


def _date(name: str, value: Any) -> date | None:
    if isinstance(value, datetime):
        return value.date()
    try:
        return None if value is None else date.fromisoformat(str(value))
    except ValueError:
        raise InputError(f"{name}={value!r} must be a date like 2020-03-31.") from None


def _named(name: str, value: Any) -> list[tuple[str, Any]]:
    if not isinstance(value or {}, Mapping):
        raise InputError(f"{name} must give each entry a name, as in 'name: entry'.")
    return [(str(key), item) for key, item in (value or {}).items()]


def _any_of(rule: Any) -> tuple[Criterion, ...]:
    criteria = rule if isinstance(rule, list | tuple) else [rule]
    if not criteria or not all(isinstance(c, Criterion | Mapping) for c in criteria):
        raise InputError(
            "A rule is a criterion, such as {concepts: [255848], family: condition}, "
            "or a list of them."
        )
    return tuple(
        from_mapping(Criterion, c) if isinstance(c, Mapping) else c for c in criteria
    )


def _covid(to_day: float | str) -> list[Criterion]:
    return [
        Criterion(concepts.COVID_TEST, "measurement", -14, to_day, concepts.POSITIVE),
        Criterion(concepts.COVID_DIAGNOSIS, "condition", -7, to_day),
    ]


COHORTS = {
    "inpatient": Cohort("inpatient"),
    "covid": Cohort(
        "covid",
        admitted_from="2020-01-01",
        min_age=18,
        include={"Positive test or COVID-19 diagnosis before admission": _covid(0)},
    ),
    "srd": Cohort(
        "srd",
        include={
            "Influenza, pneumonia or ARDS": Criterion(concepts.RESPIRATORY_DISEASE)
        },
        exclude={"COVID-19 before or during the stay": _covid("discharge")},
    ),
}
