"""The pre-training tasks: what each hides, and how a guess is scored."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Generator, Tensor
from torch.nn import functional as F

from ..checks import InputError, check_choice
from .features import Hidden, measured
from .nodes import Nodes, NodeScaler

#: The share that each task hides: of values, series, the history, patients, treatments.
SHARES = {"static": 0.3, "feature": 0.3, "block": 0.25, "patient": 0.1, "treatment": 1}
TASKS = (*SHARES, "mix")


def some(n: int, of: int, share: float, rng: Generator) -> Tensor:
    """[n, of] true at a random `share` of each row, and at least once."""
    rank = torch.rand(n, of, generator=rng).argsort(1)
    return rank < max(round(share * of), 1)


def hide_features(nodes: Nodes, share: float, rng: Generator) -> Hidden:
    """Hide whole series: some of each patient's measurements and treatments."""
    series, treatments = (
        some(nodes.size, grid.shape[2], share, rng)[:, None, :]
        for grid in (nodes.series, nodes.treatments)
    )
    return Hidden(series=series, treatments=treatments)


def hide_blocks(nodes: Nodes, share: float, rng: Generator) -> Hidden:
    """Hide one stretch of time in every series, a different one in each."""

    def blocks(n: int, history: int, columns: int) -> Tensor:
        length = max(round(share * history), 1)
        start = torch.randint(history - length + 1, (n, 1, columns), generator=rng)
        window = torch.arange(history)[:, None]
        return (start <= window) & (window < start + length)

    return Hidden(
        series=blocks(*nodes.series.shape), treatments=blocks(*nodes.treatments.shape)
    )


@dataclass(frozen=True, repr=False, eq=False)
class Pretext:
    """The pre-training tasks that suit one data set, with the weights of their losses.

    Attributes:
        tasks: One task, or those that ``"mix"`` draws from.
        share: How much to hide; None for each task's entry in `SHARES`.
        over_time: Whether the records have series or treatments.
        maskable: [D] and [C] the discrete and continuous statics that may be hidden.
        level_weights: For each discrete static, the inverse frequency of its levels.
        off_weight: Of a window without a treatment, and of a history without it.
    """

    tasks: Sequence[str]
    share: float | None
    over_time: bool
    maskable: tuple[Tensor, Tensor]
    level_weights: list[Tensor]
    off_weight: tuple[float, float]

    @classmethod
    def fit(
        cls,
        task: str | None,
        nodes: Nodes,
        scaler: NodeScaler,
        share: float | None = None,
        never_hide: Sequence[str] = (),
    ) -> "Pretext":
        """Check that the training `nodes` have what `task` hides."""
        statics = (list(scaler.n_levels), scaler.number_names)
        if isinstance(never_hide, str):
            raise InputError(f"never_hide must be a list, such as [{never_hide!r}].")
        for name in never_hide:
            check_choice("never_hide", name, [*statics[0], *statics[1]] or ["nothing"])
        levels, numbers = (
            torch.tensor([name not in never_hide for name in names], dtype=torch.bool)
            for names in statics
        )
        over_time = nodes.summaries.shape[1] > 0
        static = bool(levels.any() or numbers.any())
        possible = {
            "feature": over_time,
            "block": over_time and scaler.history > 1,
            "static": static,
            "patient": over_time or static,
            "treatment": len(scaler.treatments) > 0,
        }
        suited = [name for name in possible if possible[name]]
        if not suited:
            raise InputError("never_hide leaves no feature to hide.")
        task = check_choice("task", suited[0] if task is None else task, TASKS)
        if task not in (*suited, "mix"):
            raise InputError(
                f"These samples lack what task={task!r} hides. "
                f"Choose one of {', '.join(suited)}, mix."
            )
        mixed = [name for name in suited if name != "static" or not over_time]
        weights = [
            1 / torch.bincount(column[column >= 0], minlength=n).clamp(min=1)
            for column, n in zip(nodes.levels.T, scaler.n_levels.values(), strict=True)
        ]
        off = _odds(nodes.treatments), _odds(nodes.treatments.any(1))
        tasks = mixed if task == "mix" else [task]
        return cls(tasks, share, over_time, (levels, numbers), weights, off)

    def on_statics(self, task: str) -> bool:
        """Whether a task restores static features, or else series."""
        return task == "static" or not self.over_time

    def hide(self, task: str, nodes: Nodes, rng: Generator) -> Hidden:
        """Draw a fresh mask."""
        share = SHARES[task] if self.share is None else self.share
        if task == "feature":
            return hide_features(nodes, share, rng)
        if task == "block":
            return hide_blocks(nodes, share, rng)
        if task == "treatment":
            return Hidden(treatments=torch.tensor(True))
        if task == "static":
            draws = (
                torch.rand(nodes.size, len(m), generator=rng) for m in self.maskable
            )
            pairs = zip(draws, self.maskable, strict=True)
            return Hidden(*((draw < share) & may for draw, may in pairs))
        patients = some(1, nodes.size, share, rng).T  # [N, 1]
        if self.over_time:
            return Hidden(series=patients[..., None], treatments=patients[..., None])
        return Hidden(*(patients & may for may in self.maskable))

    def sizes(self, task: str, nodes: Nodes) -> list[int]:
        """How a task's outputs divide: first the numbers, then each set of logits."""
        if task == "treatment":
            return [0, nodes.treatments.shape[2]]
        if self.on_statics(task):
            return [nodes.numbers.shape[1], *map(len, self.level_weights)]
        return [nodes.series.shape[1:].numel(), nodes.treatments.shape[1:].numel()]

    def loss(self, task: str, output: Tensor, nodes: Nodes, hidden: Hidden) -> Tensor:
        """The loss on the values that were hidden and had really been measured."""
        values, *logits = output.split(self.sizes(task, nodes), 1)
        if task == "treatment":
            ever = nodes.treatments.any(1)
            return binary_error(logits[0], ever, hidden.treatments, self.off_weight[1])
        if not self.on_statics(task):
            return squared_error(values, nodes.series, hidden.series) + binary_error(
                logits[0], nodes.treatments, hidden.treatments, self.off_weight[0]
            )
        scored = nodes.levels.where(hidden.levels, -1).T
        entropies = [
            F.cross_entropy(guess, truth, weight.to(guess.device), ignore_index=-1)
            for guess, truth, weight in zip(
                logits, scored, self.level_weights, strict=True
            )
            if (truth >= 0).any()
        ]
        entropy = sum(entropies) / max(len(entropies), 1)
        return (squared_error(values, nodes.numbers, hidden.numbers) + entropy) / 2


def squared_error(guess: Tensor, truth: Tensor, hidden: Tensor) -> Tensor:
    """The mean squared error where a value was both hidden and measured."""
    scored = measured(truth) * hidden.float()
    error = (guess.reshape(truth.shape) - truth.nan_to_num()) * scored
    return (error * error).sum() / scored.sum().clamp(min=1)


def binary_error(
    logits: Tensor, on: Tensor, hidden: Tensor, off_weight: float
) -> Tensor:
    """The mean cross-entropy of hidden treatments, where "off" counts for less."""
    truth, scored = on.float(), hidden.float().expand_as(on)
    weight = scored * (off_weight + (1 - off_weight) * truth)
    total = F.binary_cross_entropy_with_logits(
        logits.reshape(on.shape), truth, weight, reduction="sum"
    )
    return total / scored.sum().clamp(min=1)


def _odds(on: Tensor) -> float:
    """The weight that lets "off" count as much as "on" in all, from 0.1 to 1."""
    n_on = int(on.count_nonzero())
    return min(max(n_on / max(on.numel() - n_on, 1), 0.1), 1.0)
