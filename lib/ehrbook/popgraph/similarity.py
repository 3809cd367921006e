"""How alike two patients are: one or more terms from 0 to 1, which are averaged.

Each pair is worked out on its own, in double precision, so that a patient's links do
not depend on who else is in the batch.
"""

import hashlib

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import expit

from .design import GraphDesign
from .nodes import Nodes, NodeScaler

N_TERMS = 3  # the most that `similarity` returns


def series_similarity(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """[A, B] similarity, from summaries shaped [A, series, 4] and [B, series, 4]."""
    distance = np.zeros((len(ours), len(theirs)))
    for f in range(ours.shape[1]):
        distance += cdist(ours[:, f], theirs[:, f])
    return 1 - expit(distance / ours.shape[1])


def static_similarity(
    ours: Nodes, theirs: Nodes, scaler: NodeScaler, design: GraphDesign
) -> list[np.ndarray]:
    """[A, B] for each kind of static feature that the records have.

    The kinds are categories, stepped scores and continuous measures: the paper's
    demographic, cognitive and imaging terms.
    """
    a, b = scaler.raw_numbers(ours), scaler.raw_numbers(theirs)

    def gap(name: str) -> np.ndarray:
        return np.abs(a[name].to_numpy()[:, None] - b[name].to_numpy())

    def distance(units: dict[str, float]) -> np.ndarray:  # a missing value is skipped
        return np.sqrt(sum(np.fmax(gap(n) / unit, 0) ** 2 for n, unit in units.items()))

    terms = []
    level_a, level_b = ours.levels.numpy(), theirs.levels.numpy()
    matches = [
        (level_a[:, [j]] == level_b[:, j]) & (level_b[:, j] >= 0)
        for j, name in enumerate(scaler.n_levels)
        if name not in scaler.stepped_levels
    ]
    # The slack undoes the rounding that standardising brought.
    matches += [gap(name) <= most + 1e-4 for name, most in design.within.items()]
    if matches:
        terms.append(sum(matches, np.zeros(1)) / len(matches))
    span = {name: high - low or 1.0 for name, (low, high) in scaler.ranges.items()}
    if scores := dict(scaler.steps):
        farthest = np.linalg.norm([span[name] / scores[name] for name in scores])
        terms.append(np.maximum(1 - distance(scores) / farthest, 0))
    if measures := [n for n in span if n not in scores and n not in design.within]:
        terms.append(1 - expit(distance({name: span[name] for name in measures})))
    return terms


def similarity(
    ours: Nodes, theirs: Nodes, scaler: NodeScaler, design: GraphDesign
) -> np.ndarray:
    """[terms, A, B] by the series if the records have any, else by the statics."""
    if design.edges == "shuffled":
        a, b = (fingerprints(n).view("uint16") / 2**16 for n in (ours, theirs))
        return series_similarity(a.reshape(-1, 1, 4), b.reshape(-1, 1, 4))[None]
    if ours.summaries.shape[1]:
        return series_similarity(ours.summaries.numpy(), theirs.summaries.numpy())[None]
    return np.stack(static_similarity(ours, theirs, scaler, design))


def fingerprints(nodes: Nodes) -> np.ndarray:
    """[N] a number that looks random, but depends on a patient's features alone."""
    parts = [nodes.levels, nodes.numbers.nan_to_num(np.inf), nodes.summaries]
    parts.append(nodes.treatments.sum(1))
    rows = np.hstack([part.flatten(1).float().numpy() for part in parts])
    digests = (hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
    return np.frombuffer(b"".join(digests), "uint64")
