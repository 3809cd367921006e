"""Chapters that read a hospital's records: the simulated one, or the user's."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

import ehrbook as eb

from ..checks import InputError, check_choice
from ..models.calibration import best_threshold
from ..records import Records
from ..samples import Samples
from .chapter import Chapter
from .parameters import Rule, optional, several, text, whole
from .results import Scoreboard

COHORTS = ("covid", "srd", "inpatient")


def cohort_rule(name: str, value: Any) -> str:
    """The name of a built-in cohort, or the path of a YAML file that defines one."""
    value = text(name, value)
    if not value.lower().endswith((".yml", ".yaml")):
        return check_choice(name, value, COHORTS)
    if not Path(value).expanduser().is_file():
        raise InputError(f"{name}={value!r}: there is no such file.")
    return value


def simulated_hospital(chapter: Chapter, **dials: Any) -> Path:
    """The folder of the simulated hospital for a chapter's profile and seed."""
    scale = chapter.pick(0.15, 1.0, 1.0)
    settings: dict[str, Any] = {"seed": chapter.seed, "scale": scale, **dials}
    entry = chapter.cached(
        "hospital", settings, lambda to: eb.simulate_hospital(to / "omop", **settings)
    )
    return entry / "omop"


class HospitalChapter(Chapter):
    """A chapter that also takes ``source``, ``schema``, ``cohort``, ``visit_concepts``.

    Attributes:
        cohort: The cohort to study. Unless it is set, that is ``covid`` in the
            simulated hospital and ``inpatient`` in the user's.
        origin: How to label results: "synthetic" or "your data".
        dataset: The same with the cohort's name, for ``results.csv``.
    """

    def __init__(self, namespace: dict[str, Any], **rules: Rule) -> None:
        reading = {
            "source": text,
            "schema": optional(text),
            "cohort": optional(cohort_rule),
            "visit_concepts": optional(several(whole(0))),
        }
        super().__init__(namespace, **reading | rules)
        self._source = namespace["source"]
        self._options = {
            name: namespace[name]
            for name in ("schema", "visit_concepts")
            if namespace[name] is not None
        }
        default = "inpatient" if self.private else "covid"
        self.cohort: str = namespace["cohort"] or default
        self.origin = "your data" if self.private else "synthetic"
        self.dataset = (
            f"{'user' if self.private else 'synthetic'}_{Path(self.cohort).stem}"
        )
        self._records: dict[str, Records] = {}

    @cached_property
    def source(self) -> str | Path:
        """Where the OMOP tables are."""
        return self._source or simulated_hospital(self)

    def read(self, cohort: str | None = None) -> Records:
        """The records of a cohort, by default the chapter's. They may be empty."""
        cohort = cohort or self.cohort
        if cohort not in self._records:
            self._records[cohort] = eb.read_omop(self.source, cohort, **self._options)
        return self._records[cohort]

    def records(self, cohort: str | None = None) -> Records:
        """As `read`, but a cohort without stays stops the chapter."""
        records = self.read(cohort)
        if records.stays.empty:
            rule = records.attrition.query("stays == 0").rule.iloc[0]
            raise InputError(
                f"The cohort {cohort or self.cohort!r} is empty after the rule "
                f"{rule!r}. Chapter 02 shows why; set cohort or visit_concepts."
            )
        return records

    def report(self, records: Records) -> pd.DataFrame:
        """``records.report``, fit to show."""
        report = records.report
        if self.private:  # the attrition has these, with small counts merged
            removed = report.action.isin(["dropped", "merged"])
            report = report[~(removed & (report.table == "visit_occurrence"))]
        return self.counts(report.reset_index(drop=True), "rows")

    def true_risk(self, samples: Samples) -> pd.DataFrame | None:
        """The simulator's true risks as predictions; None where it has none."""
        simulated = ("stay", "mortality", "ventilation", "icu")
        if self.private or samples.outcome not in simulated:
            return None
        return samples.index.assign(score=eb.load_truth(self.source).risk(samples))

    def score_truth(
        self, board: Scoreboard, parts: Sequence[Samples], **run: Any
    ) -> None:
        """Put the true risk on the `board`, if it is known, as `score` does a model."""
        train, validation, test = parts
        seen, tested = self.true_risk(validation), self.true_risk(test)
        if seen is not None and tested is not None:
            threshold = best_threshold(seen.score.to_numpy(), validation.labels == 1)
            alerts = tested.assign(alert=tested.score >= threshold)
            n_labels = train.n_patients + validation.n_patients
            run = {"task": test.task.name, "n_labels": n_labels, **run}
            board.add(alerts, model="true risk", **run)
