"""A recurrent network on each window's codes and values, trained from scratch."""

from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn

from ..samples import Samples
from ..training.supervised import Batcher, NeuralModel


class RecurrentNetwork(nn.Module):
    """Windows -> dense 32 -> bidirectional GRU 64, whose first state is the statics."""

    def __init__(
        self,
        n_codes: int,
        n_values: int,
        n_statics: int,
        n_outputs: int,
        dropout: float,
    ) -> None:
        super().__init__()
        # Summing the rows of the codes present is a linear map of the multi-hot vector.
        self.codes = nn.EmbeddingBag(max(n_codes, 1), 32, mode="sum")
        nn.init.normal_(self.codes.weight, std=0.02)
        self.values = nn.Linear(n_values + 1, 32)
        self.first_state = nn.Linear(n_statics + 1, 2 * 64)
        self.gru = nn.GRU(32, 64, batch_first=True, bidirectional=True)
        self.dropout = nn.Dropout(dropout)
        self.output = nn.Linear(2 * 64, n_outputs)

    def forward(
        self,
        statics: Tensor,
        values: Tensor,
        position: Tensor,
        codes: Tensor,
        starts: Tensor,
    ) -> Tensor:
        """[B, S], [B, H, 2M], [B, H] and all codes, window by window -> logits."""
        elapsed = position.log1p()[..., None]
        x = self.codes(codes, starts).unflatten(0, position.shape)
        x = (x + self.values(torch.cat([values, elapsed], 2))).relu()  # [B, H, 32]
        state = self.first_state(torch.cat([statics, elapsed[:, 0]], 1))
        state = state.unflatten(1, (2, -1)).transpose(0, 1).contiguous()
        last = self.gru(self.dropout(x), state)[1]  # [2, B, 64]
        return self.output(self.dropout(last.transpose(0, 1).flatten(1)))


@dataclass(kw_only=True, eq=False)
class GRUModel(NeuralModel):
    """The GRU baseline of the TransMED paper, stopped on the validation loss."""

    SETTINGS = ((1e-3, 1.0, 0.3), (3e-4, 0.1, 0.3), (1e-3, 5.0, 0.5), (3e-3, 3.0, 0.3))

    def _new_network(self, dropout: float) -> nn.Module:
        n_codes, n_series = (
            len(self.modalities.vocabulary),
            len(self.modalities.values.series),
        )
        return RecurrentNetwork(
            n_codes, 2 * n_series, self._n_statics, self._n_outputs, dropout
        )

    def _batcher(self, samples: Samples) -> Batcher:
        statics, values, position, seen = self._besides_codes(samples)
        contexts = self.modalities.vocabulary.contexts(samples.windows)

        def batch(rows: np.ndarray) -> tuple[Tensor, ...]:
            windows = seen[rows]
            chosen = contexts[windows.numpy().ravel()]
            bags = (
                torch.from_numpy(a).long() for a in (chosen.indices, chosen.indptr[:-1])
            )
            return statics[rows], values[windows], position[windows], *bags

        return batch
