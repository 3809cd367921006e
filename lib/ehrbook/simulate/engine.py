"""The hidden state of a patient, as a Markov chain in continuous time.

One table of rates, `moves`, is all the physiology there is. Drawing from it gives
a patient's course, and summing over it gives the exact probability of any outcome,
so the simulated records and their true risks cannot disagree.
"""

from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import bicgstab
from scipy.special import gammaln, xlogy

from .diseases import DISEASES, Disease

DAY = 24 * 60  # the simulator's clock ticks in minutes
_FOREVER = 400  # days, by which practically every stay has ended


class State(NamedTuple):
    """Arrays of levels. An organ at 0 is well, and at its top level has failed."""

    frailty: np.ndarray  # 0-6, fixed for the stay; 3 is average
    advancing: np.ndarray  # 1 while the disease gains ground, 0 in recovery
    lungs: np.ndarray  # 0-4
    circulation: np.ndarray  # 0-3
    kidneys: np.ndarray  # 0-3
    inflammation: np.ndarray  # 0-3
    ventilated: np.ndarray  # 0 or 1
    icu: np.ndarray  # 0 or 1


LEVELS = (7, 2, 5, 4, 4, 4, 2, 2)
N_STATES = int(np.prod(LEVELS))
#: The two ways out, numbered after the states: fit to go home, and dead.
READY, DEAD = N_STATES, N_STATES + 1
#: Every state, in the order of its number.
STATES = State(*np.indices(LEVELS, dtype=np.int8).reshape(len(LEVELS), -1))


def number(state: State) -> np.ndarray:
    """The number of each state. A level past either end counts as that end."""
    return np.ravel_multi_index(state, LEVELS, mode="clip")


def moves(s: State, d: Disease) -> list[tuple[np.ndarray, dict[str, int] | int]]:
    """Everything that can happen next: its rate per day, and what it changes."""
    # The frail heal more slowly, and an advancing disease hits them harder.
    frail = s.frailty - 3.0
    vigour = np.exp(-d.frailty_cost * np.tanh(0.3 + frail / 1.5))
    attack = s.advancing * np.exp(0.2 * frail) * (0.5 + 0.3 * s.inflammation)
    heal = (0.07 + d.healing * vigour) * np.where(s.advancing, 0.15, 1.0)
    # What the staff decide on.
    failing = np.choose(s.lungs, [0, 0, 0, 0.05, 1])
    intubate = d.intubation * failing * (1 - s.ventilated)
    alarms = 1.0 * (s.lungs > 2) + (s.circulation > 1)
    unstable = 0.05 * (s.lungs + s.circulation) + alarms
    stable = (s.lungs < 3) & (s.circulation < 2)
    # The ways out.
    burden = s.lungs + s.circulation + 0.5 * (s.kidneys + s.inflammation)
    on_ward = (1 - s.ventilated) * (1 - s.icu)
    fit = on_ward * np.where(s.advancing, 0.1, 1.0) * np.exp(-1.1 * burden)
    peril = np.exp(0.6 * (burden - 5) + 0.25 * frail - 0.3 * s.ventilated)
    return [
        ((0.07 + d.turn * vigour) * s.advancing, {"advancing": -1}),
        (d.relapse * (1 - s.advancing), {"advancing": +1}),
        (0.4 * s.advancing, {"inflammation": +1}),
        (d.lung_attack * attack, {"lungs": +1}),
        (0.15 * d.lung_attack * attack, {"lungs": +2}),
        (d.shock_attack * attack * (1 + (s.lungs > 2)), {"circulation": +1}),
        (0.03 * attack + 0.12 * s.circulation, {"kidneys": +1}),
        (1.2 * heal, {"inflammation": -1}),
        (heal, {"lungs": -1}),
        ((1.5 * heal + 0.3) * (1 + 0.3 * s.icu), {"circulation": -1}),
        (0.7 * heal, {"kidneys": -1}),
        (intubate * d.icu_beds, {"ventilated": +1, "icu": +1}),
        (intubate * (1 - d.icu_beds), {"ventilated": +1}),
        ((0.15 + 1.5 * heal) * stable, {"ventilated": -1}),
        (d.icu * unstable, {"icu": +1}),
        (0.7 * stable * (1 - s.ventilated), {"icu": -1}),
        (d.discharge * np.sqrt(vigour) * fit, READY),
        (d.death * peril, DEAD),
    ]


class Chain:
    """The moves of one disease, tabulated for every state."""

    def __init__(self, disease: Disease) -> None:
        rates, targets = [], []
        for rate, change in moves(STATES, disease):
            if isinstance(change, dict):
                moved = {k: getattr(STATES, k) + step for k, step in change.items()}
                targets.append(number(STATES._replace(**moved)))
            else:
                targets.append(np.full(N_STATES, change))
            rates.append(rate)
        self.targets = np.column_stack(targets)  # [states, moves]
        # A move past the end of a scale goes nowhere.
        real = self.targets != np.arange(N_STATES)[:, None]
        self.rates = np.column_stack(rates) * real
        self.total = self.rates.sum(axis=1)
        self._thresholds = self.rates.cumsum(axis=1) / self.total[:, None]

    def draw(self, state: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        """Run patients from `state` until each is READY or DEAD.

        Returns:
            Rows of (patient, minute, state), sorted, from minute 0 to the way out.
        """
        who, minute = np.arange(len(state)), np.zeros(len(state), dtype=np.int64)
        steps = [np.column_stack([who, minute, state])]
        while len(who):
            wait = rng.exponential(DAY / self.total[state])
            minute = minute + np.maximum(1, wait.round()).astype(np.int64)
            below = self._thresholds[state, :-1] <= rng.random((len(who), 1))
            state = self.targets[state, below.sum(axis=1)]
            steps.append(np.column_stack([who, minute, state]))
            going = state < N_STATES
            who, minute, state = who[going], minute[going], state[going]
        path = np.concatenate(steps)
        return path[np.argsort(path[:, 0], kind="stable")]

    def chance(
        self, goal: np.ndarray, state: np.ndarray, days: np.ndarray
    ) -> np.ndarray:
        """The exact probability of reaching `goal` within `days`, from each `state`.

        A clock ticks at the fastest rate of any state, and each tick makes one move
        or none. The answer is the chance of arriving within k ticks, averaged over
        the Poisson number of ticks (this is known as uniformisation).

        Args:
            goal: A flag for each state, and for READY and DEAD.
            state: State numbers, one a patient.
            days: The horizon of each patient.
        """
        clock = self.total.max()
        tick = self._matrix(self.rates / clock)
        rest = 1 - self.total / clock
        ticks, kind = np.unique(clock * days.clip(0, _FOREVER), return_inverse=True)
        most = ticks.max(initial=0)
        arrived, answer = goal.astype(float), np.zeros(len(state))
        for k in range(int(most + 6 * most**0.5 + 10)):
            poisson = np.exp(xlogy(k, ticks) - ticks - gammaln(k + 1))
            answer += poisson[kind] * arrived[state]
            after = tick @ arrived + rest * arrived[:N_STATES]
            arrived[:N_STATES] = np.maximum(after, goal[:N_STATES])
        return answer

    def chance_of_death(self) -> np.ndarray:
        """For every state, the probability that the stay ends in death."""
        jump = self._matrix(self.rates / self.total[:, None])
        at_once = jump[:, [DEAD]].toarray().ravel()
        system = sparse.eye_array(N_STATES) - jump[:, :N_STATES]
        return bicgstab(system, at_once, rtol=1e-10)[0]

    def _matrix(self, weights: np.ndarray) -> sparse.csr_array:
        rows, columns = np.nonzero(weights)
        entries = (weights[rows, columns], (rows, self.targets[rows, columns]))
        return sparse.csr_array(entries, shape=(N_STATES, N_STATES + 2))


@cache
def chain(disease: str) -> Chain:
    """The chain of a disease named in `DISEASES`."""
    return Chain(DISEASES[disease])


def arrive(d: Disease, frailty: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw states at admission. One shared severity makes organs fail together."""
    n = len(frailty)
    severity = rng.normal(0.25 * (frailty - 3.0), 0.9)
    lungs, circulation, kidneys, inflammation = (
        np.round(mean + 0.5 * severity + rng.normal(0, 0.6, n)).astype(int)
        for mean in d.arrival
    )
    advancing = rng.random(n) < d.advancing + 0.1 * severity
    ventilated = rng.random(n) < d.arrives_ventilated * (1 + 0.4 * severity.clip(-2))
    organs = lungs, circulation, kidneys, inflammation
    return number(State(frailty, advancing, *organs, ventilated, np.zeros(n, int)))
