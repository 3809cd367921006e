from dataclasses import replace

import numpy as np
import pytest
import torch
from torch_geometric.data import Data

from ehrbook.popgraph.features import features
from ehrbook.popgraph.graph import attach
from ehrbook.popgraph.layers import dropout
from ehrbook.popgraph.network import GraphNetwork, Group
from ehrbook.popgraph.paths import FAR
from ehrbook.training import seeded


def lively(scaler, design):
    """A network whose every weight is large enough to matter."""
    with seeded(0):
        network = GraphNetwork(scaler, design, {"out": 3}).eval()
        for weight in network.parameters():
            weight.data += 0.2 * torch.randn_like(weight)
    return network


@pytest.mark.parametrize("k", [1, 2, 5])
def test_outputs_and_gradients_equal_the_dense_formula(dense, read, parts, small, k):
    design = replace(small, k=k, time_layers=2)
    scaler, nodes = read(parts[0], design)
    group, network = Group(nodes, scaler, design), lively(scaler, design)
    assert (group.structure.paths.pair == FAR).any()
    bias = dense.dense_bias(network, *dense.dense_paths(group.graph))
    plain = dense.dense_forward(network, group.batch()[0], group.graph, bias, "out")
    ours = network(group.batch(), "out", nodes.size)
    assert dense.largest_gap(network, ours, plain) < 1e-4
    torch.testing.assert_close(network(group.batch(), "out", 7), ours[:7])


def test_a_visitor_is_a_dense_node_to_which_nobody_attends(dense, read, parts, small):
    scaler, nodes = read(parts[0], small)
    members, visitor = nodes.take(slice(40)), nodes.take([41])
    group, network = Group(members, scaler, small), lively(scaler, small)
    with torch.no_grad():  # a visitor's degree is tested with its links
        network.backbone.in_degree.weight.zero_()
    links = attach(visitor, members, group.graph, scaler, small)
    leaving = links.edge_index + torch.tensor([[40], [0]])
    graph = Data(
        edge_index=torch.cat([group.graph.edge_index, leaving], 1),
        edge_attr=torch.cat([group.graph.edge_attr, links.edge_attr]),
        num_nodes=41,
    )
    bias = dense.dense_bias(network, *dense.dense_paths(graph)).clone()
    bias[:, :-1, -1] = -torch.inf
    given = features(members.join(visitor), small.time_tokens)
    plain = dense.dense_forward(network, given, graph, bias, "out")[-1:]
    ours = network(group.batch(), "out", 0, group.visitors(visitor))
    torch.testing.assert_close(ours, plain, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("backbone", ["graphormer", "gcn", "gat", "none"])
def test_order_and_company_do_not_matter(read, parts, small, backbone):
    design = replace(small, backbone=backbone)
    scaler, nodes = read(parts[0], design)
    network, order = lively(scaler, design), np.random.default_rng(0).permutation(50)
    group, shuffled = (Group(nodes.take(r), scaler, design) for r in (slice(50), order))
    torch.testing.assert_close(
        network(group.batch(), "out", 50)[order], network(shuffled.batch(), "out", 50)
    )
    visitors = nodes.take(slice(50, 70))
    together = network(group.batch(), "out", 0, group.visitors(visitors))
    alone = network(shuffled.batch(), "out", 0, shuffled.visitors(visitors.take([3])))
    torch.testing.assert_close(alone[0], together[3])
    strangers = Group(nodes.take(slice(70, 90)), scaler, design)
    elsewhere = network(strangers.batch(), "out", 0, strangers.visitors(visitors))
    assert torch.allclose(elsewhere, together) == (backbone == "none")


def test_ties_do_not_make_the_order_matter(read, icu_parts, small):
    scaler, nodes = read(icu_parts[0], small)
    nodes = nodes._replace(summaries=0 * nodes.summaries)  # every pair is tied
    order = np.random.default_rng(0).permutation(nodes.size)
    first, second = (
        Group(n, scaler, small).structure.neighbours for n in (nodes, nodes.take(order))
    )
    assert (first.numpy()[order] == order[second]).all()


def test_dropout_keeps_the_mean_and_follows_the_seed():
    ones = torch.ones(301, 333)
    with seeded(1):
        first, second = dropout(ones, 0.4, True), dropout(ones, 0.4, True)
    with seeded(1):
        assert dropout(ones, 0.4, True).equal(first) and not first.equal(second)
    assert (first == 0).float().mean() == pytest.approx(0.4, abs=0.01)
    assert first.mean() == pytest.approx(1, abs=0.01)
    assert dropout(ones, 0.4, False).equal(ones)
