"""Timing our code and its baseline in one run."""

import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import psutil


@dataclass
class Contest:
    """Two ways to do one job.

    Attributes:
        ours: Does the job.
        baseline: Does `baseline_share` of it, or is the seconds that it took.
        check: The evidence that both do the same.
        repeats: The best of this many runs counts.
    """

    ours: Callable[[], Any]
    baseline: Callable[[], Any] | float | None = None
    check: str = ""
    baseline_share: float = 1.0
    repeats: int = 1

    def run(self) -> dict[str, Any]:
        """CPU seconds and peak memory of each side, and how much faster ours is."""
        seconds, peak = measure(self.ours, self.repeats)
        row = {"seconds": seconds, "peak_mb": peak, "check": self.check}
        if callable(self.baseline):
            theirs, row["baseline_peak_mb"] = measure(self.baseline, self.repeats)
            row["baseline_seconds"] = theirs / self.baseline_share
        elif self.baseline:
            row["baseline_seconds"] = self.baseline
        return row | {"speed_up": row.get("baseline_seconds", float("nan")) / seconds}


def measure(work: Callable[[], Any], repeats: int) -> tuple[float, float]:
    """The least CPU time of `work`, and the most memory that the process held."""
    process, done, sizes, seconds = psutil.Process(), threading.Event(), [], []

    def watch() -> None:
        sizes.append(process.memory_info().rss)
        while not done.wait(0.02):
            sizes.append(process.memory_info().rss)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    for _ in range(repeats):
        started = time.process_time()
        work()
        seconds.append(time.process_time() - started)
    done.set()
    watcher.join()
    return min(seconds), max(sizes) / 1e6
