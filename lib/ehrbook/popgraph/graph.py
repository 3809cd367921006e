"""Dealing patients into groups, and linking each to the most similar in its group."""

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data

from .design import GraphDesign
from .nodes import Nodes, NodeScaler
from .similarity import fingerprints, similarity


def deal(patients: pd.Series, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    """Deal samples, given their patients, into equal random groups of at most `size`.

    No group has a patient twice: the later sample would show the earlier its future.
    """
    patient = pd.factorize(patients, sort=True)[0]
    counts = np.bincount(patient)
    order = np.lexsort(
        (rng.random(len(patient)), rng.permutation(len(counts))[patient])
    )
    n_groups = max(-(-len(patient) // size), counts.max())
    return [order[g::n_groups] for g in range(n_groups)]


def nearest(alike: np.ndarray, k: int, order: np.ndarray) -> np.ndarray:
    """[A, k] each row's best columns, best first. Ties go to the first in `order`."""
    left, rows = alike[:, order], np.arange(len(alike))
    best = np.empty((len(alike), k), "int64")
    for rank in range(k):
        best[:, rank] = left.argmax(1)
        left[rows, best[:, rank]] = -np.inf
    return order[best]


def link(nodes: Nodes, scaler: NodeScaler, design: GraphDesign) -> Data:
    """The directed graph in which each patient points to the k most similar others.

    It has ``edge_index`` [2, N*k], patient by patient and nearest first;
    ``edge_attr`` [N*k, terms], the similarities in hundredths; ``in_degree`` [N];
    and ``bar`` [N], the similarity of each patient's k-th neighbour.
    """
    terms = similarity(nodes, nodes, scaler, design)
    alike = terms.mean(0)
    np.fill_diagonal(alike, -np.inf)
    graph = _graph(terms, alike, min(design.k, nodes.size - 1), nodes)
    graph.in_degree = torch.bincount(graph.edge_index[1], minlength=nodes.size)
    chosen = np.take_along_axis(alike, neighbours(graph), 1)
    graph.bar = torch.from_numpy(chosen.min(1, initial=1))
    return graph


def attach(
    visitors: Nodes, nodes: Nodes, graph: Data, scaler: NodeScaler, design: GraphDesign
) -> Data:
    """Links from held-out `visitors` to the `nodes` of `graph`, and none back.

    A visitor's in-degree counts those who would have chosen it as a neighbour.
    """
    terms = similarity(visitors, nodes, scaler, design)
    alike = terms.mean(0)
    links = _graph(terms, alike, min(design.k, nodes.size), nodes)
    links.in_degree = (torch.from_numpy(alike) > graph.bar).sum(1)
    return links


def neighbours(graph: Data) -> np.ndarray:
    """[N, k] whom each patient points to, nearest first."""
    k = graph.num_edges // graph.num_nodes
    return graph.edge_index[1].numpy().reshape(graph.num_nodes, k)


def _graph(terms: np.ndarray, alike: np.ndarray, k: int, targets: Nodes) -> Data:
    # Ties are broken by the patients' features, so the order of rows does not matter.
    target = nearest(alike, k, np.argsort(fingerprints(targets), kind="stable")).ravel()
    source = np.repeat(np.arange(len(alike)), k)
    return Data(
        edge_index=torch.tensor(np.stack([source, target])),
        edge_attr=torch.tensor(np.round(100 * terms[:, source, target].T)).long(),
        num_nodes=len(alike),
    )
