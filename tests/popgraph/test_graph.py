import math

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from scipy.sparse import csgraph
from torch_geometric.data import Data
from torch_geometric.utils import to_scipy_sparse_matrix

import ehrbook as eb
from ehrbook.popgraph import link
from ehrbook.popgraph.graph import attach, deal, nearest, neighbours
from ehrbook.popgraph.nodes import summarise
from ehrbook.popgraph.paths import MAX_HOPS, shortest_paths
from ehrbook.popgraph.similarity import series_similarity, similarity
from ehrbook.records import EVENT_COLUMNS

NAN = math.nan


def table(**columns):
    """Samples with just these static features."""
    stays = pd.DataFrame(columns).rename_axis("stay_id").reset_index()
    at = pd.Timestamp("2020-01-01")
    stays = stays.assign(
        patient_id=stays.stay_id, admitted_at=at, discharged_at=at, died=False
    )
    events = pd.DataFrame(columns=EVENT_COLUMNS)
    return eb.make_samples(eb.Records(stays, events), "mortality", 0)


def test_summaries_skip_gaps_and_give_a_series_never_measured_the_mean():
    series = torch.tensor([[[1, NAN], [NAN, NAN], [3, NAN]]])
    summary = summarise(series, torch.zeros(1, 3, 0))
    assert summary.tolist() == [[[2, 1, 1, 3], [0, 0, 0, 0]]]


def test_series_similarity_by_hand():
    ours = np.array([[[3, 4, 0, 0], [1, 0, 0, 0]]])  # 5 and 1 from zero
    expected = 1 - 1 / (1 + math.exp(-3))
    assert series_similarity(ours, 0 * ours).item() == pytest.approx(expected)
    assert series_similarity(ours, ours).item() == 0.5


@pytest.mark.parametrize("as_levels", [False, True])
def test_static_similarity_by_hand(read, as_levels):
    samples = table(
        sex=["f", "f", "m", None],
        age=[70.0, 72.0, 80.0, 60.0],
        score=[0.0, 1.5, 2.0, NAN],  # in steps of 0.5
        scan=[10.0, 15.0, 20.0, 10.001],
    )
    design = eb.GraphDesign(within={"age": 2}, scores_as_levels=as_levels)
    scaler, nodes = read(samples, design)
    terms = similarity(nodes, nodes, scaler, design)
    assert terms[:, 0, 1] == pytest.approx([1, 1 / 4, 1 / (1 + math.exp(0.5))], 1e-5)
    assert terms[:2, 0, 3] == pytest.approx([0, 1])
    assert terms[0, 3, 3] == 0.5  # two missing values are no match
    assert nodes.levels.shape[1] == 1 + as_levels


@given(st.integers(0, 99), st.integers(1, 8), st.integers(1, 5))
def test_nearest_agrees_with_sorting_despite_ties(seed, n, k):
    rng = np.random.default_rng(seed)
    alike, order = rng.integers(0, 3, (n, 6)).astype(float), rng.permutation(6)
    expected = [sorted(order, key=lambda j: -row[j])[:k] for row in alike]
    assert nearest(alike, k, order).tolist() == expected


@given(st.lists(st.integers(0, 30), min_size=1, max_size=80), st.integers(2, 20))
def test_groups_are_even_hold_every_sample_and_no_patient_twice(patients, size):
    groups = deal(pd.Series(patients), size, np.random.default_rng(0))
    sizes = [len(group) for group in groups]
    assert sorted(np.concatenate(groups)) == list(range(len(patients)))
    assert max(sizes) <= min(size, min(sizes) + 1)
    assert [len({patients[i] for i in group}) for group in groups] == sizes


@pytest.mark.parametrize("n", [1, 2, 4, 9])
def test_duplicate_patients_and_fewer_than_k(read, n):
    scaler, nodes = read(table(sex=["f"] * n, age=[50] * n), eb.GraphDesign())
    graph = link(nodes, scaler, eb.GraphDesign())
    assert graph.validate() and not graph.has_self_loops()
    assert [len(set(row)) for row in neighbours(graph)] == [min(5, n - 1)] * n
    assert (shortest_paths(graph).hops()[1:].diagonal() == 0).all()


def test_hops_agree_with_scipy(read, parts):
    design = eb.GraphDesign(k=2)
    scaler, nodes = read(parts[0], design)
    graph = link(nodes, scaler, design)
    matrix = to_scipy_sparse_matrix(graph.edge_index, num_nodes=nodes.size)
    expected = csgraph.shortest_path(matrix.tocsr(), unweighted=True)
    assert np.isinf(expected).any()
    hops = shortest_paths(graph).hops()[1:].numpy()
    assert (hops == np.where(expected > MAX_HOPS, -1, expected)).all()
    assert (graph.in_degree.numpy() == matrix.toarray().sum(0)).all()


def test_a_long_way_round_counts_as_far():
    ring = torch.arange(30)
    edges = torch.stack([ring, ring.roll(-1)])
    graph = Data(edge_index=edges, edge_attr=ring[:, None], num_nodes=30)
    assert shortest_paths(graph).hops()[1].tolist() == [*range(21), *[-1] * 9]


def test_a_visitor_has_the_links_that_it_would_have_as_a_member(read, parts):
    design = eb.GraphDesign()
    scaler, nodes = read(parts[0], design)
    members, visitors = nodes.take(slice(50)), nodes.take(slice(50, 60))
    links = attach(visitors, members, link(members, scaler, design), scaler, design)
    for i in range(visitors.size):
        joined = link(members.join(visitors.take([i])), scaler, design)
        assert (neighbours(links)[i] == neighbours(joined)[-1]).all()
        assert links.in_degree[i] == joined.in_degree[-1]


def test_shuffled_edges_link_patients_who_are_not_alike(read, clinic_parts):
    train, agreement = clinic_parts[0], {}
    for edges in ("nearest", "shuffled"):
        design = eb.GraphDesign(edges=edges)
        scaler, nodes = read(train, design)
        i, j = link(nodes, scaler, design).edge_index.numpy()
        agreement[edges] = (train.labels[i] == train.labels[j]).mean()
    chance = ((np.bincount(train.labels) / len(train)) ** 2).sum()
    assert agreement["shuffled"] == pytest.approx(chance, abs=0.07)
    assert agreement["nearest"] > chance + 0.1
