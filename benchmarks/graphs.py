"""Graph training steps at the paper's sizes, beside a plain dense version.

The baseline follows the published recipe: a tensor of every edge on every shortest
path, and torch's stock transformer layers. It computes with the library's weights, so
that outputs and gradients can be compared. Both sides find their paths beforehand.

Run it with ``python -m benchmarks.graphs``.
"""

import time
from collections import deque
from collections.abc import Callable

import numpy as np
import pandas as pd
import torch
from torch import Tensor, nn
from torch.func import functional_call
from torch.nn import functional as F
from torch_geometric.data import Data

import ehrbook as eb
from ehrbook.popgraph import PAPER_CLINIC, PAPER_ICU, GraphDesign, NodeScaler
from ehrbook.popgraph.features import Features
from ehrbook.popgraph.graphormer import MAX_DEGREE, N_LABELS
from ehrbook.popgraph.layers import Block
from ehrbook.popgraph.masking import Pretext
from ehrbook.popgraph.network import GraphNetwork, Group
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


def training_steps(
    samples: eb.Samples, design: GraphDesign
) -> tuple[Callable[[], None], Callable[[], None], float]:
    """One pre-training step of ours, one of the baseline's, and how far they differ."""
    scaler = NodeScaler.fit(samples, design)
    nodes = scaler.transform(samples).take(slice(design.group_size))
    group, pretext = Group(nodes, scaler, design), Pretext.fit(None, nodes, scaler)
    task, masks = pretext.tasks[0], torch.Generator().manual_seed(0)
    network = GraphNetwork(scaler, design, {task: sum(pretext.sizes(task, nodes))})
    optimizer = torch.optim.AdamW(network.parameters(), 1e-4, fused=True)
    paths = dense_paths(group.graph)

    def ours(batch: tuple) -> Tensor:
        return network(batch, task, nodes.size)

    def dense(batch: tuple) -> Tensor:
        bias = dense_bias(network, *paths)
        return dense_forward(network, batch[0], group.graph, bias, task)

    def step(forward: Callable[[tuple], Tensor]) -> None:
        hidden = pretext.hide(task, nodes, masks)
        pretext.loss(task, forward(group.batch(hidden)), nodes, hidden).backward()
        optimizer.step()
        optimizer.zero_grad()

    network.eval()
    gap = largest_gap(network, ours(group.batch()), dense(group.batch()))
    network.train()
    return lambda: step(ours), lambda: step(dense), gap


def icu_steps() -> tuple[Callable[[], None], Callable[[], None], float]:
    """`training_steps` on 500 ICU stays."""
    records = eb.simulate_icu(scale=0.03)
    stays = eb.make_samples(records, "long_stay", 24, window_hours=1, first_only=True)
    return training_steps(stays, PAPER_ICU)


def clinic_steps() -> tuple[Callable[[], None], Callable[[], None], float]:
    """`training_steps` on the 564 patients of the memory clinic."""
    visits = eb.make_samples(eb.simulate_memory_clinic(), "diagnosis", history=0)
    return training_steps(visits, PAPER_CLINIC)


def main(repeats: int = 3) -> pd.DataFrame:
    """The best of a few alternating runs of each side, in CPU seconds."""
    rows = {}
    for name, make in [
        ("ICU graph step", icu_steps),
        ("Static graph step", clinic_steps),
    ]:
        *sides, gap = make()
        seconds = np.empty((repeats, 2))
        for run, side in np.ndindex(seconds.shape):
            started = time.process_time()
            sides[side]()
            seconds[run, side] = time.process_time() - started
        ours, dense = seconds.min(0)
        rows[name] = {"ours": ours, "dense": dense, "ratio": dense / ours, "gap": gap}
    return pd.DataFrame(rows).T


if __name__ == "__main__":
    print(main())
