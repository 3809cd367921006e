"""What is predicted, when, and from how much history."""

from dataclasses import dataclass

import numpy as np

from ..checks import check_number, check_whole


def hours(count: float) -> np.timedelta64:
    """A length of time at the resolution of `Records`."""
    return np.timedelta64(round(count * 3600e6), "us")


@dataclass(frozen=True)
class Task:
    """The arguments of `make_samples`, which a fitted model remembers."""

    outcome: str
    history: int
    lookahead_days: float
    window_hours: float
    first_only: bool = False
    classes: tuple[str, ...] = ("0", "1")  # what label 0, 1, ... stands for

    def __post_init__(self) -> None:
        checked = {
            "history": check_whole("history", self.history, 0, 1000),
            "lookahead_days": check_number(
                "lookahead_days", self.lookahead_days, 0.01, 3650
            ),
            "window_hours": check_number("window_hours", self.window_hours, 0.25, 8784),
            "classes": tuple(self.classes),
        }
        for name, value in checked.items():
            object.__setattr__(self, name, value)

    @property
    def name(self) -> str:
        """The task's name in tables, such as ``stay_3d``."""
        return f"{self.outcome}_{self.lookahead_days:g}d"

    @property
    def window(self) -> np.timedelta64:
        """The length of one window."""
        return hours(self.window_hours)

    @property
    def lookahead(self) -> np.timedelta64:
        """How far past the prediction time a label looks."""
        return hours(24 * self.lookahead_days)
