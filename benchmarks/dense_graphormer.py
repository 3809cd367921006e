"""The graph network as published: a dense path tensor, and torch's stock layers.

It computes with the library's weights, so that outputs and gradients can be compared.
"""

from collections import deque

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch_geometric.data import Data

from ehrbook.popgraph.features import Features
from ehrbook.popgraph.graphormer import MAX_DEGREE, N_LABELS
from ehrbook.popgraph.layers import Block
from ehrbook.popgraph.network import GraphNetwork
from ehrbook.popgraph.paths import FAR, MAX_HOPS, SELF, VIRTUAL


def dense_paths(graph: Data) -> tuple[Tensor, Tensor]:
    """[N, N] hops, -1 if far, and [N, N, longest, terms] edge labels, -1 as padding."""
    n = graph.num_nodes
    leaving: list[list[tuple[int, int]]] = [[] for _ in range(n)]
    for edge, (i, j) in enumerate(graph.edge_index.T.tolist()):
        leaving[i].append((j, edge))
    hops, edges = np.full((n, n), -1), np.full((n, n, MAX_HOPS), -1)
    for source in range(n):
        path_to: dict[int, list[int]] = {source: []}
        queue = deque([source])
        while queue:
            i = queue.popleft()
            for j, edge in leaving[i]:
                if j not in path_to and len(path_to[i]) < MAX_HOPS:
                    path_to[j] = [*path_to[i], edge]
                    queue.append(j)
        for j, path in path_to.items():
            hops[source, j], edges[source, j, : len(path)] = len(path), path
    labels = F.pad(graph.edge_attr, (0, 0, 0, 1), value=-1)
    return torch.tensor(hops), labels[edges[:, :, : hops.max()]]


def stock_layer(
    ours: Block, x: Tensor, rates: tuple[float, float], bias: Tensor | None = None
) -> Tensor:
    """torch's own layer with the weights of `ours`: pre-norm if there is a `bias`."""
    first, _, second = ours.feed_forward
    with torch.device("meta"):
        layer = nn.TransformerEncoderLayer(
            first.in_features,
            ours.heads,
            first.out_features,
            rates[0],
            "gelu",
            batch_first=True,
            norm_first=bias is not None,
        )
    layer.dropout = nn.Identity()  # the paper has none inside the feed-forward block
    layer.self_attn.dropout = rates[1]
    parts = {"self_attn.out_proj": ours.out, "linear1": first, "linear2": second}
    parts |= {"norm1": ours.norm1, "norm2": ours.norm2}
    weights = {}
    for kind in ("weight", "bias"):
        weights |= {f"{name}.{kind}": getattr(p, kind) for name, p in parts.items()}
        stacked = [getattr(p, kind) for p in (ours.query, ours.key, ours.value)]
        weights[f"self_attn.in_proj_{kind}"] = torch.cat(stacked)
    return functional_call(layer.train(ours.training), weights, (x, bias))


def dense_bias(network: GraphNetwork, hops: Tensor, labels: Tensor) -> Tensor:
    """[heads, 1 + N, 1 + N] b[hops] + the mean over a path of E(edge) W[hop]."""
    tables = network.backbone.bias
    rows = torch.where(
        labels < 0, 0, 1 + labels + N_LABELS * torch.arange(labels.shape[3])
    )
    padded = F.pad(tables.label.weight, (0, 0, 1, 0))
    edges = F.embedding(rows, padded, padding_idx=0).mean(3)  # [N, N, longest, heads]
    along = torch.einsum("ijpe,peh->ijh", edges, tables.hop[: labels.shape[2]])
    spatial = torch.cat([tables.no_path.weight, tables.distance.weight])
    entry = torch.where(hops > 0, VIRTUAL + hops, torch.where(hops == 0, SELF, FAR))
    entry = F.pad(entry, (1, 0, 1, 0), value=VIRTUAL)
    along = F.pad(along / hops.clamp(min=1)[..., None], (0, 0, 1, 0, 1, 0))
    return (F.embedding(entry, spatial) + along).permute(2, 0, 1)


def dense_forward(
    network: GraphNetwork, given: Features, graph: Data, bias: Tensor, head: str
) -> Tensor:
    """[N, outputs] the whole network, layer by stock layer."""
    design, training, parts = network.design, network.training, []
    for name, branch in network.embedding.branches.items():
        x = getattr(given, name)
        if name in ("series", "treatments"):
            x = F.dropout(x, design.token_dropout, training)
            x = branch.norm(branch.embed(x) + branch.position.weight)
            x = F.dropout(x, design.time_dropout, training)
            for layer in branch.layers:
                x = stock_layer(layer, x, (design.time_dropout, design.time_dropout))
            parts.append(x.mean(1))
        else:
            parts.append(branch(x))
    backbone, x = network.backbone, torch.cat(parts, 1)
    tables = (backbone.out_degree, backbone.in_degree)
    for table, ends in zip(tables, graph.edge_index, strict=True):
        x = x + table(torch.bincount(ends, minlength=len(x)).clamp(max=MAX_DEGREE))
    x = F.dropout(torch.cat([backbone.virtual.weight, x]), design.dropout, training)
    for layer in backbone.layers:
        rates = (design.dropout, design.attention_dropout)
        x = stock_layer(layer, x[None], rates, bias)[0]
    return network.heads[head](network.norm(x[1:]))


def largest_gap(network: GraphNetwork, ours: Tensor, dense: Tensor) -> float:
    """The largest difference in outputs or gradients, relative to their size."""
    probe = torch.randn(ours.shape, generator=torch.Generator().manual_seed(0))
    sides = []
    for output in (ours, dense):
        gradients = torch.autograd.grad(
            (output * probe).sum(), list(network.parameters()), materialize_grads=True
        )
        sides.append([output.detach(), torch.cat([g.flatten() for g in gradients])])
    return max(
        float((a - b).abs().max() / b.abs().max()) for a, b in zip(*sides, strict=True)
    )
