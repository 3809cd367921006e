"""How well a pre-trained network restores values that it has never seen."""

import numpy as np
import pandas as pd
import torch

from ..checks import InputError, check_seed
from ..samples import Samples
from ..training import minibatches
from .features import interpolate, measured, without
from .masking import Pretext
from .network import Group
from .pretraining import GraphEncoder


@torch.no_grad()
def imputation_error(
    encoder: GraphEncoder,
    samples: Samples,
    never_hide: tuple[str, ...] = (),
    seed: int = 0,
) -> pd.DataFrame:
    """Hide values of held-out `samples` as each pre-training task does, and guess them.

    The patients are linked by their visible values alone, so no edge hints at an
    answer. Static features in `never_hide` stay visible.

    Returns:
        For each task, the root mean squared error, in standard deviations, of the
        ``network``, the training ``mean``, and, for series, ``interpolation``.
    """
    encoder.check(samples)
    if samples.index.patient_id.isin(encoder.patients).any():
        raise InputError("The encoder was pre-trained on some of these patients.")
    network = encoder.network
    group = Group(encoder.reference, network.scaler, network.design)
    memory, everyone = (
        network.remember(group.batch()),
        network.scaler.transform(samples),
    )
    masks, rows = torch.Generator().manual_seed(check_seed(seed)), {}
    for task in (name for name in network.heads if name != "treatment"):
        pretext = Pretext.fit(task, group.nodes, network.scaler, None, never_hide)
        kind = "numbers" if pretext.on_statics(task) else "series"
        squares, count = pd.Series(dtype=float), 0
        for chunk in minibatches(np.arange(len(samples)), network.design.group_size):
            nodes = everyone.take(chunk)
            hidden = pretext.hide(task, nodes, masks)
            truth = getattr(nodes, kind)
            output = network.visit(group.visitors(nodes, hidden), memory, task)[0].cpu()
            guesses = {
                "network": output[:, : truth[0].numel()].reshape(truth.shape),
                "mean": torch.zeros_like(truth),
            }
            if kind == "series":
                seen = without(nodes, hidden).series
                guesses["interpolation"] = interpolate(
                    seen.nan_to_num(), measured(seen)
                )
            scored = getattr(hidden, kind) & ~truth.isnan()
            errors = {
                name: float((guess - truth)[scored].square().sum())
                for name, guess in guesses.items()
            }
            squares = pd.Series(errors) + (squares if len(squares) else 0)
            count += int(scored.sum())
        rows[task] = np.sqrt(squares / (count or np.nan))
    return pd.DataFrame(rows).T.rename_axis("task")
