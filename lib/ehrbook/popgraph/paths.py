"""Shortest paths, kept as trees: a path is its parent path and one more edge.

So a sum along every path costs one addition a pair, and no tensor of shape
[N, N, hops, features] is ever made.
"""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data

from .graph import neighbours

MAX_HOPS = 20
#: The pairs that have no path, whose biases come first in the list of biases.
SELF, FAR, VIRTUAL = range(3)


class Paths(NamedTuple):
    """One shortest path from each of A patients to each of N that it can reach.

    The paths are listed by length. Item h of a list is about those of h + 1 hops.
    """

    parent: list[Tensor]  # the path that each extends, among those one hop shorter
    edge: list[Tensor]  # each one's last edge, as a row of `labels`
    labels: Tensor  # [E, terms] the distinct edge labels
    pair: Tensor  # [A, 1 + N] SELF, FAR, VIRTUAL, or 3 + the number of the path

    def hops(self) -> Tensor:
        """[A, N] the length of each path; -1 where there is none."""
        lengths = [torch.full_like(e, h + 1) for h, e in enumerate(self.edge)]
        return torch.cat([torch.tensor([0, -1, -1]), *lengths])[self.pair[:, 1:]]


def shortest_paths(graph: Data, visitors: Data | None = None) -> Paths:
    """Search breadth first from every patient of `graph` at once, or from `visitors`.

    Of equally short paths, the one that first turns to a nearer neighbour is kept.
    Column 0 is the virtual node, and so is row 0 unless there are visitors.
    """
    start = graph if visitors is None else visitors
    n, n_sources = graph.num_nodes, start.num_nodes
    both = torch.cat([start.edge_attr, graph.edge_attr]).numpy()
    labels, label = np.unique(both, axis=0, return_inverse=True)
    ahead, label_ahead = neighbours(start), label.ravel()[: start.num_edges]

    pair = np.full(n_sources * n, FAR, "int32")
    if visitors is None:
        pair[:: n + 1] = SELF
    first_claim = np.full(n_sources * n, np.iinfo("int64").max)
    source = end = np.arange(n_sources)  # of the paths found last
    parents, edges, n_found = [], [], VIRTUAL + 1
    for _ in range(MAX_HOPS):
        k = ahead.shape[1]
        cell = (source[:, None] * n + ahead[end]).ravel()
        claims = np.flatnonzero(pair[cell] == FAR)
        if len(claims) == 0:
            break
        np.minimum.at(first_claim, cell[claims], claims)
        won = claims[first_claim[cell[claims]] == claims]
        pair[cell[won]] = np.arange(n_found, n_found + len(won))
        n_found += len(won)
        parent, rank = np.divmod(won, k)
        parents.append(torch.from_numpy(parent))
        edges.append(torch.from_numpy(label_ahead[end[parent] * k + rank]))
        source, end = source[parent], ahead[end[parent], rank]
        ahead, label_ahead = neighbours(graph), label.ravel()[start.num_edges :]

    virtual = ((int(visitors is None), 0), (1, 0))
    pair = np.pad(pair.reshape(n_sources, n), virtual, constant_values=VIRTUAL)
    return Paths(parents, edges, torch.tensor(labels), torch.tensor(pair).long())
