"""Pretending that only a few patients have labels."""

import numpy as np
import pandas as pd

from ..checks import InputError, check_seed, check_whole
from ..samples import Samples


def label_budget(
    train: Samples, validation: Samples, n_labels: int, seed: int = 0
) -> tuple[Samples, Samples]:
    """Keep `n_labels` patients in all: validation labels have to be paid for too.

    Both sets shrink alike and keep their mix of classes. Training keeps a patient of
    each class, and validation at least one patient. With one seed, a larger budget
    holds every patient of a smaller one.
    """
    rng = np.random.default_rng(check_seed(seed))
    queues = [_in_turn(part, rng) for part in (train, validation)]
    total = sum(map(len, queues))
    n_classes = len(np.unique(train.labels))
    if validation.n_patients == 0:
        raise InputError("validation has no samples.")
    n_labels = check_whole("n_labels", n_labels, n_classes + 1, total)
    n_validation = round(n_labels * len(queues[1]) / total)
    n_validation = min(max(n_validation, 1), n_labels - n_classes)
    return (
        train.select(queues[0][: n_labels - n_validation]),
        validation.select(queues[1][:n_validation]),
    )


def _in_turn(samples: Samples, rng: np.random.Generator) -> pd.Index:
    """The patients in a random order, any start of which has the classes' true mix."""
    label = pd.Series(samples.labels).groupby(samples.index.patient_id).first()
    label = label.iloc[rng.permutation(len(label))]
    by_class = label.groupby(label.to_numpy())
    turn = by_class.cumcount() / by_class.transform("size")
    return turn.sort_values(kind="stable").index
