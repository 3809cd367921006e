"""Backbones to hold the Graphormer against: message passing, and no graph at all."""

from typing import Any

import torch
from torch import Tensor, nn
from torch_geometric.nn import GATConv, GCNConv

from .design import GraphDesign
from .graphormer import Structure
from .layers import dropout


class MessagePassing(nn.Module):
    """The Graphormer's layers, in which a patient hears only its k neighbours.

    With the backbone ``"none"`` it hears only itself, so the depth stays the same.
    """

    def __init__(self, width: int, design: GraphDesign) -> None:
        super().__init__()
        self.rate, self.alone = design.dropout, design.backbone == "none"
        mixer = {
            "gcn": lambda: GCNConv(width, width),
            "gat": lambda: GATConv(width, width // design.heads, design.heads),
            "none": lambda: nn.Linear(width, width),
        }[design.backbone]
        depth = range(design.layers)
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in depth)
        self.mixers = nn.ModuleList(mixer() for _ in depth)
        self.feed_forwards = nn.ModuleList(
            nn.Sequential(
                nn.LayerNorm(width),
                nn.Linear(width, width),
                nn.GELU(),
                nn.Linear(width, width),
            )
            for _ in depth
        )

    def forward(self, x: Tensor, structure: Structure, n: int) -> tuple[Tensor, Any]:
        """[n, F] the states of the first `n` patients, and what visitors link to."""
        return self._spread(x, structure.neighbours)[:n], (x, structure.neighbours)

    def visit(
        self, x: Tensor, structure: Structure, memory: Any
    ) -> tuple[Tensor, None]:
        """[A, F] the visitors' states. Messages flow to them, and never from them."""
        members, links = memory
        states = self._spread(torch.cat([members, x]), links, structure.neighbours)
        return states[len(members) :], None

    def _spread(self, x: Tensor, *links: Tensor) -> Tensor:
        k = [part.shape[1] for part in links for _ in range(len(part))]
        receiver = torch.repeat_interleave(torch.tensor(k, device=x.device))
        edges = torch.stack([torch.cat([part.flatten() for part in links]), receiver])
        x = dropout(x, self.rate, self.training)
        layers = zip(self.norms, self.mixers, self.feed_forwards, strict=True)
        for norm, mixer, feed_forward in layers:
            heard = mixer(norm(x)) if self.alone else mixer(norm(x), edges)
            x = x + dropout(heard, self.rate, self.training)
            x = x + dropout(feed_forward(x), self.rate, self.training)
        return x
