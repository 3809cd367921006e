"""The training loop: seeded, stopping early, on whichever device accelerate finds."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import torch
from accelerate import Accelerator
from accelerate.utils import send_to_device
from torch import Tensor, nn

from ..checks import InputError, check_number, check_seed, check_whole
from ..progress import progress


@dataclass(frozen=True)
class Schedule:
    """How long and how fast to train.

    Attributes:
        epochs: The most passes over the data.
        learning_rate: AdamW's rate.
        patience: Stop after this many epochs without a better validation loss.
        weight_decay: AdamW's decay, applied to matrices alone.
        anneal: Warm the rate up, then let it fall to zero by the last epoch.
        clip: The largest gradient norm.
    """

    epochs: int
    learning_rate: float
    patience: int = 15
    weight_decay: float = 0.0
    anneal: bool = False
    clip: float = 0.5

    def __post_init__(self) -> None:
        check_whole("epochs", self.epochs, 1, 100_000)
        check_number("learning_rate", self.learning_rate, 1e-8, 1)
        check_whole("patience", self.patience, 1)
        check_number("weight_decay", self.weight_decay, 0, 100)

    def rate(self, done: float) -> float:
        """The learning rate when the share `done` of training is over."""
        shape = min(done / 0.05, (1 - done) / 0.5, 1) if self.anneal else 1
        return self.learning_rate * shape


@contextmanager
def seeded(seed: int) -> Iterator[None]:
    """Make torch's random draws repeatable, and put its state back afterwards."""
    with torch.random.fork_rng(devices=range(torch.cuda.device_count())):
        torch.manual_seed(check_seed(seed))
        yield


def train(
    network: nn.Module,
    batches: Callable[[np.random.Generator], list[Any]],
    loss_of: Callable[[nn.Module, Any], Tensor],
    validation: list[Any],
    schedule: Schedule,
    seed: int,
    label: str = "Training",
) -> pd.DataFrame:
    """Train `network` in place, and leave it with its best weights.

    Args:
        network: What to train. Parameters that need no gradient stay as they are.
        batches: Draws one epoch's batches, with fresh order and masks.
        loss_of: The mean loss of a network on a batch.
        validation: Fixed batches of like size. With none, the last weights are kept.
        schedule: How long and how fast.
        seed: For the batches and for dropout.
        label: Shown on the progress bar.

    Returns:
        One row an epoch: ``epoch``, ``train_loss`` and ``validation_loss``.
    """
    accelerator = Accelerator()
    network.to(accelerator.device)
    model, optimizer = accelerator.prepare(network, _optimizer(network, schedule))
    rng = np.random.default_rng(check_seed(seed))
    log, best_loss, best_epoch, best_weights = [], math.inf, 0, None
    with seeded(seed), progress(None, label) as bar:
        for epoch in range(schedule.epochs):
            model.train()
            drawn, total = batches(rng), torch.zeros((), device=accelerator.device)
            bar.total = len(drawn) * schedule.epochs
            for step, batch in enumerate(drawn):
                done = (epoch + (step + 0.5) / len(drawn)) / schedule.epochs
                for group in optimizer.param_groups:
                    group["lr"] = schedule.rate(done)
                loss = loss_of(model, send_to_device(batch, accelerator.device))
                accelerator.backward(loss)
                accelerator.clip_grad_norm_(network.parameters(), schedule.clip)
                optimizer.step()
                optimizer.zero_grad()
                total += loss.detach()
                bar.update()
            train_loss = total.item() / len(drawn)
            if not math.isfinite(train_loss):
                raise InputError(
                    f"{label} diverged in epoch {epoch + 1}. "
                    f"Lower learning_rate from {schedule.learning_rate}."
                )
            losses = infer(network, validation, loss_of)
            validation_loss = float(np.mean(losses)) if losses else math.nan
            log.append((epoch + 1, train_loss, validation_loss))
            if validation_loss < best_loss:
                best_loss, best_epoch = validation_loss, epoch
                best_weights = {k: v.clone() for k, v in network.state_dict().items()}
            elif losses and epoch - best_epoch >= schedule.patience:
                break
    if best_weights is not None:
        network.load_state_dict(best_weights)
    network.eval()
    return pd.DataFrame(log, columns=["epoch", "train_loss", "validation_loss"])


@torch.no_grad()
def infer(
    network: nn.Module, batches: Iterable[Any], output_of: Callable[[Any, Any], Tensor]
) -> list[np.ndarray]:
    """`output_of` each batch, without dropout, on the device where the network is."""
    network.eval()
    device = next(network.parameters()).device
    outputs = (output_of(network, send_to_device(batch, device)) for batch in batches)
    return [output.float().cpu().numpy() for output in outputs]


def _optimizer(network: nn.Module, schedule: Schedule) -> torch.optim.Optimizer:
    learned = [p for p in network.parameters() if p.requires_grad]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in learned if p.ndim > 1]},
        {"params": [p for p in learned if p.ndim <= 1], "weight_decay": 0.0},
    ]
    return torch.optim.AdamW(
        groups, schedule.learning_rate, weight_decay=schedule.weight_decay, fused=True
    )
