"""Temporal heads: from the statics and a few window vectors to an outcome."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from .layers import new_bert, run_bert

HEADS = ("feedforward", "gru", "attention")
LAST_POSITION = 30  # later windows share its position vector


class TemporalHead(nn.Module):
    """Reads H + 1 slots of width D: the statics first, then each window."""

    def __init__(
        self, kind: str, width: int, history: int, n_outputs: int, dropout: float
    ) -> None:
        super().__init__()
        self.kind, self.width = kind, width + width % 2  # two attention heads
        self.positions = nn.Embedding(LAST_POSITION + 2, self.width)
        nn.init.zeros_(self.positions.weight)
        mixed = (history + 1) * self.width
        if kind == "gru":
            self.gru = nn.GRU(self.width, 128, 4, batch_first=True, dropout=dropout)
            mixed = (history + 1) * 128
        elif kind == "attention":
            self.bert = new_bert(1, self.width, 2, 2, 4 * self.width)
            mixed = self.width
        self.output = nn.Sequential(
            nn.Linear(mixed, 64),
            nn.Dropout(dropout),
            nn.ReLU(),
            nn.Linear(64, n_outputs),
        )

    def forward(self, statics: Tensor, windows: Tensor, position: Tensor) -> Tensor:
        """[B, S], [B, H, d + 2M] and [B, H] windows since admission -> logits."""
        parts = (statics[:, None], windows)
        x = torch.cat([F.pad(p, (0, self.width - p.shape[2])) for p in parts], 1)
        slot = F.pad(position.clamp(max=LAST_POSITION) + 1, (1, 0))  # statics get 0
        x = x + self.positions(slot)  # [B, H + 1, D]
        if self.kind == "gru":
            x = self.gru(x)[0]
        elif self.kind == "attention":
            x = run_bert(self.bert, x, slot >= 0, n_outputs=1)
        return self.output(x.flatten(1))
