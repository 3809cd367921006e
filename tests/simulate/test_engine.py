import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse
from scipy.sparse.linalg import expm_multiply

from ehrbook.simulate.course import departure, fit_by
from ehrbook.simulate.diseases import DISEASES
from ehrbook.simulate.engine import (
    DAY,
    DEAD,
    N_STATES,
    READY,
    STATES,
    State,
    chain,
    number,
)

ILL = number(State(4, 1, 3, 1, 1, 2, 0, 0))


def test_chance_equals_the_matrix_exponential():
    course = chain("covid")
    goal = np.append(STATES.ventilated, [0, 0]) > 0
    rates = course.rates * ~goal[:N_STATES, None]  # the goal is never left
    rows = np.repeat(np.arange(N_STATES), rates.shape[1])
    shape = (N_STATES + 2, N_STATES + 2)
    jumps = sparse.csr_array((rates.ravel(), (rows, course.targets.ravel())), shape)
    generator = jumps - sparse.diags_array(jumps.sum(axis=1))
    states = np.arange(0, N_STATES, 37)
    for days in (0.01, 3):
        expected = expm_multiply(generator * days, goal.astype(float))[states]
        found = course.chance(goal, states, np.full(len(states), days))
        np.testing.assert_allclose(found, expected, atol=1e-7)


@pytest.mark.parametrize("disease", ["covid", "critical illness"])
def test_drawn_courses_agree_with_the_exact_chances(disease):
    course, n = chain(disease), 10_000
    path = course.draw(np.full(n, ILL), np.random.default_rng(0))
    _, minute, way_out = path[path[:, 2] >= N_STATES].T
    assert len(way_out) == n
    ready = np.arange(N_STATES + 2) == READY
    for seen, exact in [
        (way_out == DEAD, course.chance_of_death()[ILL]),
        (
            (way_out == READY) & (minute < 10 * DAY),
            course.chance(ready, np.array([ILL]), np.array([10.0]))[0],
        ),
    ]:
        assert 0.02 < exact < 0.98
        assert seen.mean() == pytest.approx(exact, abs=4 * 0.5 / n**0.5)


@pytest.mark.parametrize("disease", DISEASES)
def test_worse_lungs_never_make_death_less_likely(disease):
    death = chain(disease).chance_of_death()
    assert ((death > 0) & (death < 1)).all()
    worse = number(STATES._replace(lungs=STATES.lungs + 2))
    on_ward = (STATES.lungs == 0) & (STATES.ventilated == 0)
    assert (death[worse] > death)[on_ward].all()


@given(st.integers(0, 10**8), st.integers(0, 2 * DAY))
def test_patients_leave_by_day_and_fit_by_inverts_that(fit, wait):
    leaves = departure(np.array([fit]))[0]
    assert fit <= leaves <= fit + DAY
    assert 9 * 60 <= leaves % DAY <= 19 * 60
    if fit % DAY != 19 * 60:  # the very minute that divides two days' departures
        assert (leaves <= fit + wait) == (
            fit <= fit_by(np.array([fit + wait]))[0] + 1e-6
        )
