import math
from dataclasses import replace

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import ehrbook as eb
from ehrbook.popgraph.features import Hidden, features, interpolate, measured
from ehrbook.popgraph.masking import Pretext, binary_error, squared_error
from ehrbook.popgraph.network import Group
from ehrbook.popgraph.nodes import summarise

CASES = [("icu", t) for t in ("static", "feature", "block", "patient", "treatment")]
CASES += [("clinic", "static"), ("clinic", "patient")]


@given(st.lists(st.none() | st.floats(-5, 5, width=32), min_size=1, max_size=30))
def test_interpolation_agrees_with_numpy(values):
    x = np.array(values, "float32")
    at = np.flatnonzero(~np.isnan(x))
    expected = np.interp(range(len(x)), at, x[at]) if len(at) else np.zeros(len(x))
    series = torch.tensor(x)[None, :, None]
    filled = interpolate(series.nan_to_num(), measured(series))
    assert filled.flatten().tolist() == pytest.approx(expected, abs=1e-5)


def rewritten(nodes, where):
    """Other values, and none missing, at the places in `where`."""
    series = nodes.series.masked_fill(where.series, 4.0)
    treatments = nodes.treatments ^ where.treatments
    return nodes._make(
        [
            nodes.levels.where(~where.levels, (nodes.levels == 0).long()),
            nodes.numbers.masked_fill(where.numbers, 4.0),
            series,
            treatments,
            summarise(series, treatments),
        ]
    )


@pytest.mark.parametrize(("parts", "task"), CASES, indirect=["parts"])
def test_a_hidden_value_moves_the_loss_and_no_input(read, parts, small, rng, task):
    design = replace(small, time_tokens=8, scores_as_levels=True)
    scaler, nodes = read(parts[0], design)
    pretext = Pretext.fit(task, nodes, scaler)
    hidden = pretext.hide(task, nodes, rng)
    changed = rewritten(nodes, hidden)
    assert not all(map(torch.equal, features(nodes, 8), features(changed, 8)))
    group = Group(scaler.transform(parts[1]), scaler, design)
    before, after = (group.visitors(n, hidden) for n in (nodes, changed))
    assert all(map(torch.equal, before.features, after.features))
    assert before.structure.neighbours.equal(after.structure.neighbours)
    assert before.structure.paths.labels.equal(after.structure.paths.labels)

    output = torch.randn(nodes.size, sum(pretext.sizes(task, nodes)), generator=rng)
    loss = pretext.loss(task, output, nodes, hidden)
    visible = rewritten(nodes, Hidden(*(~part for part in hidden)))
    assert pretext.loss(task, output, visible, hidden) == loss
    assert pretext.loss(task, output, changed, hidden) != loss


def test_losses_by_hand():
    truth, hidden = torch.tensor([1, math.nan, 3, 5]), torch.tensor([1, 1, 1, 0]).bool()
    assert squared_error(torch.zeros(4), truth, hidden) == (1 + 9) / 2
    assert squared_error(torch.zeros(4), truth, torch.tensor(False)) == 0
    on = torch.tensor([1, 0, 0, 1]).bool()
    expected = math.log(2) * (1 + 0.25 + 0.25) / 3
    assert binary_error(torch.zeros(4), on, hidden, 0.25) == pytest.approx(expected)


def test_masks_have_the_papers_shapes(read, icu_parts, small, rng):
    scaler, nodes = read(icu_parts[0], small)
    pretext = Pretext.fit("mix", nodes, scaler)
    assert pretext.tasks == ["feature", "block", "patient", "treatment"]
    assert nodes.series.shape[1:] == (8, 56)
    assert (pretext.hide("feature", nodes, rng).series.sum(2) == 17).all()
    blocks = pretext.hide("block", nodes, rng).series
    assert (blocks.sum(1) == 2).all()
    assert ((blocks[:, 1:] & blocks[:, :-1]).sum(1) == 1).all()
    assert blocks[:, 0].any() and blocks[:, -1].any()
    patients = pretext.hide("patient", nodes, rng).series
    assert patients.sum() == round(nodes.size / 10)


def test_some_statics_can_be_kept_visible(read, clinic_parts, small, rng):
    scaler, nodes = read(clinic_parts[0], small)
    pretext = Pretext.fit(None, nodes, scaler, never_hide=["age", "sex"])
    hidden = pretext.hide("static", nodes, rng)
    assert not hidden.numbers[:, 0].any() and not hidden.levels[:, 0].any()
    assert hidden.numbers[:, 1:].float().mean() == pytest.approx(0.3, abs=0.05)
    with pytest.raises(eb.InputError, match="Did you mean 'sex'"):
        Pretext.fit(None, nodes, scaler, never_hide=["Sex"])
    with pytest.raises(eb.InputError, match="lack what task='block' hides"):
        Pretext.fit("block", nodes, scaler)
