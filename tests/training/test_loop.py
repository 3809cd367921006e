import numpy as np
import pytest
import torch
from torch import nn

import ehrbook as eb
from ehrbook.training import Schedule, minibatches, seeded, train

X = torch.linspace(-1, 1, 32)[:, None]


def squared_error(network, batch):
    return (network(batch[0]) - batch[1]).square().mean()


def line(validation, schedule, seed=0, dropout=0.0):
    """Pull a slope from 0 towards 2."""
    network = nn.Sequential(nn.Dropout(dropout), nn.Linear(1, 1, bias=False))
    nn.init.zeros_(network[1].weight)

    def batches(rng):
        return [(X[rows], 2 * X[rows]) for rows in minibatches(rng.permutation(32), 8)]

    log = train(network, batches, squared_error, validation, schedule, seed)
    return network[1].weight.item(), log


def test_stops_early_with_the_best_weights_not_the_last():
    slope, log = line([(X, X)], Schedule(500, 0.02, patience=4))
    assert slope == pytest.approx(1, abs=0.06)
    assert len(log) == log.validation_loss.idxmin() + 1 + 4
    best = (slope - 1) ** 2 * X.square().mean().item()
    assert best == pytest.approx(log.validation_loss.min(), rel=1e-3)


def test_without_validation_it_runs_to_the_end():
    slope, log = line([], Schedule(60, 0.05, patience=1, anneal=True))
    assert len(log) == 60
    assert slope == pytest.approx(2, abs=0.02)


def test_the_seed_decides_everything_and_touches_nothing_else():
    before = torch.get_rng_state()
    with seeded(5):
        slopes = [line([], Schedule(3, 0.05), s, dropout=0.5)[0] for s in (1, 1, 2)]
    assert slopes[0] == slopes[1] != slopes[2]
    assert torch.equal(before, torch.get_rng_state())


def test_a_loss_that_is_not_finite_is_an_error():
    with pytest.raises(eb.InputError, match="diverged"):
        train(
            nn.Linear(1, 1),
            lambda _: [(X, X / 0)],
            squared_error,
            [],
            Schedule(2, 0.1),
            0,
        )


@pytest.mark.parametrize("n", [0, 1, 8, 9, 100])
def test_minibatches_lose_nothing(n):
    batches = minibatches(np.arange(n), 8)
    assert [i for batch in batches for i in batch] == list(range(n))
    assert all(0 < len(batch) <= 8 for batch in batches)
