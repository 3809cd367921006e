"""Progress bars for long work."""

from collections.abc import Iterable
from typing import Any

from tqdm import tqdm


def progress(items: Iterable[Any] | None, label: str, total: int | None = None) -> tqdm:
    """A text bar, which needs no widget in JupyterLab.

    It appears once the work has taken a second and clears itself at the end.
    The book build turns it off with ``TQDM_DISABLE=1``.
    """
    return tqdm(items, desc=label, total=total, leave=False, delay=1, mininterval=0.5)
