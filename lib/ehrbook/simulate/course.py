"""From the chain to whole stays: when each ends, and its state at any minute."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from .diseases import DISEASES
from .engine import DAY, DEAD, N_STATES, READY, STATES, arrive, chain

# Nobody is sent home at night. A patient who becomes fit between 19:00 and 19:00
# leaves on the second of those days, in turn, and mostly in the early afternoon.
_FIT_AT = np.array([-5, -2, 4, 13, 17, 19]) * 60
_LEAVES_AT = np.array([9, 11, 13, 16, 18, 19]) * 60


def departure(fit: np.ndarray) -> np.ndarray:
    """When a patient leaves who is fit to at minute `fit`, counted from a midnight."""
    days, minute = np.divmod(fit - _FIT_AT[0], DAY)
    leaves = np.interp(minute + _FIT_AT[0], _FIT_AT, _LEAVES_AT)
    return days * DAY + np.ceil(leaves).astype(np.int64)


def fit_by(gone: np.ndarray) -> np.ndarray:
    """The inverse of `departure`: by when one must be fit, to be `gone` by then."""
    days, minute = np.divmod(gone, DAY)
    return days * DAY + np.interp(minute, _LEAVES_AT, _FIT_AT)


def minutes(times: pd.Series) -> np.ndarray:
    """Timestamps as minutes since 1970."""
    return times.to_numpy().astype("datetime64[m]").astype(np.int64)


def timestamps(minute: np.ndarray) -> np.ndarray:
    """Minutes since 1970 as timestamps."""
    return (np.asarray(minute, dtype=np.int64) * 60_000_000).view("datetime64[us]")


def stream(seed: int, name: str, part: int = 0) -> np.random.Generator:
    """Random numbers for one purpose, so that no dial disturbs another's draws."""
    return np.random.default_rng([seed, part, *name.encode()])


def ranges(counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For counts [2, 3]: the owners [0, 0, 1, 1, 1] and the places [0, 1, 0, 1, 2]."""
    owner = np.repeat(np.arange(len(counts)), counts)
    return owner, np.arange(len(owner)) - (np.cumsum(counts) - counts)[owner]


@dataclass(frozen=True)
class Paths:
    """Each change of hidden state, sorted by stay and by minute since admission."""

    stay: np.ndarray
    minute: np.ndarray
    state: np.ndarray

    @cached_property
    def _keys(self) -> np.ndarray:
        return (self.stay.astype(np.int64) << 32) + self.minute

    def row_at(self, stay: np.ndarray, minute: np.ndarray) -> np.ndarray:
        """The row in force at each `minute` of each `stay`."""
        keys = (stay.astype(np.int64) << 32) + minute
        return np.searchsorted(self._keys, keys, side="right") - 1

    def levels(self, rows: np.ndarray) -> dict[str, np.ndarray]:
        """The states of these rows, by name. A way out keeps the levels before it."""
        state = self.state[rows]
        last = np.where(state < N_STATES, state, self.state[rows - 1])
        levels = {name: level[last] for name, level in STATES._asdict().items()}
        return levels | {"ready": state == READY}

    def spells(self, flag: str) -> pd.DataFrame:
        """The ``stay``, ``start`` and ``end`` of each spell with `flag` on."""
        on = np.append(getattr(STATES, flag), [0, 0])[self.state]
        change = np.diff(on, prepend=0)
        starts, ends = change > 0, change < 0  # every stay ends with the flag off
        spells = {"start": self.minute[starts], "end": self.minute[ends]}
        return pd.DataFrame({"stay": self.stay[starts], **spells})


class Admissions:
    """Collects stays, running the chain for each as it is admitted."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng
        self._paths: list[np.ndarray] = []
        self._count = 0

    def admit(self, stays: pd.DataFrame, short: bool = False) -> pd.DataFrame:
        """Give `stays` their courses.

        A course is redrawn until it lasts a day or more (or less, if `short`), which
        fixes the size of each cohort. Nothing later in a stay is selected on.

        Args:
            stays: ``disease``, ``frailty`` and ``clock``, the minute of the day.
            short: Whether these are the stays of under a day.

        Returns:
            `stays` with ``length`` in minutes and ``died``, indexed by stay number.
        """
        length, died = np.zeros(len(stays), np.int64), np.zeros(len(stays), bool)
        clock, frailty = stays.clock.to_numpy(), stays.frailty.to_numpy()
        for name, todo in stays.groupby("disease").indices.items():
            while len(todo):
                start = arrive(DISEASES[name], frailty[todo], self._rng)
                path = chain(name).draw(start, self._rng)
                _, end, way_out = path[path[:, 2] >= N_STATES].T
                died[todo] = way_out == DEAD
                leaves = departure(clock[todo] + end) - clock[todo]
                length[todo] = np.where(died[todo], end, leaves)
                kept = (length[todo] < DAY) if short else (length[todo] > DAY)
                path = path[kept[path[:, 0]]]
                path[:, 0] = self._count + todo[path[:, 0]]
                self._paths.append(path.astype(np.int32))
                todo = todo[~kept]
        numbers = self._count + np.arange(len(stays))
        self._count += len(stays)
        return stays.assign(length=length, died=died).set_axis(numbers)

    def paths(self) -> Paths:
        """The courses of everyone admitted so far."""
        path = np.concatenate(self._paths)
        return Paths(*path[np.argsort(path[:, 0], kind="stable")].T.copy())
