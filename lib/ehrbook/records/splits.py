"""Splitting by patient, before anything is fitted."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from ..checks import InputError, check_number, check_seed
from .tables import Records


@dataclass(frozen=True, repr=False, eq=False)
class Split:
    """Three disjoint sets of patient ids, each in random order."""

    train: pd.Index
    validation: pd.Index
    test: pd.Index

    @property
    def held_out(self) -> pd.Index:
        """The patients who must stay out of everything that is fitted."""
        return self.validation.append(self.test)


def split_patients(
    records: Records, seed: int = 0, validation: float = 0.2, test: float = 0.2
) -> Split:
    """Deal patients at random into training, validation and test sets.

    All stays of a patient fall on one side. The order of rows does not matter.
    """
    check_number("validation", validation, 0, 1)
    check_number("test", test, 0, 1)
    if validation + test >= 1:
        raise InputError(
            "validation + test must be below 1, to leave some to train on."
        )
    patients = pd.Index(records.stays.patient_id).unique().sort_values()
    rng = np.random.default_rng(check_seed(seed))
    patients = patients[rng.permutation(len(patients))]
    n_test = round(test * len(patients))
    n_held_out = n_test + round(validation * len(patients))
    return Split(patients[n_held_out:], patients[n_test:n_held_out], patients[:n_test])
