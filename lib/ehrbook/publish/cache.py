"""Results that chapters share, keyed by settings, input data and library code."""

import functools
import hashlib
import os
import shutil
from collections.abc import Callable, Mapping
from dataclasses import fields, is_dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import platformdirs
from filelock import FileLock

LIBRARY = Path(__file__).parent.parent
_COMPUTING = (
    "duckdb",
    "lightgbm",
    "numpy",
    "pandas",
    "scikit-learn",
    "torch",
    "transformers",
)


def cache_folder() -> Path:
    """``EHRBOOK_CACHE`` if it is set, else the user's usual place for caches."""
    named = os.environ.get("EHRBOOK_CACHE")
    return Path(named).resolve() if named else platformdirs.user_cache_path("ehrbook")


@functools.cache
def library_version(drawing: bool = False) -> str:
    """A digest of the library's files and of the versions of what it computes with."""
    files = {
        path.relative_to(LIBRARY).as_posix(): path.read_bytes()
        for path in sorted(LIBRARY.rglob("*"))
        if path.is_file()
        and "__pycache__" not in path.parts
        and (drawing or path.parent.name not in ("plots", "recorded"))
    }
    return digest([files, [metadata.version(name) for name in _COMPUTING]])


def digest(value: Any) -> str:
    """A short name that changes whenever the content of `value` does."""
    if is_dataclass(value):
        content = [
            type(value).__name__,
            *(getattr(value, f.name) for f in fields(value)),
        ]
        fitted: Any = value
        if hasattr(fitted, "threshold"):  # a fitted model is more than its settings
            content.append(fitted._state())
        return digest(content)
    if isinstance(value, pd.DataFrame | pd.Series | pd.Index):
        rows = pd.util.hash_pandas_object(value).to_numpy()
        return digest([list(getattr(value, "columns", [])), rows])
    if hasattr(value, "state_dict"):  # a network
        return digest({k: v.cpu().numpy() for k, v in value.state_dict().items()})
    if isinstance(value, np.ndarray):
        value = repr((value.shape, value.dtype)).encode() + value.tobytes()
    elif isinstance(value, Mapping):
        value = [(key, digest(item)) for key, item in value.items()]
    elif isinstance(value, set | frozenset):
        value = sorted(map(digest, value))
    elif isinstance(value, list | tuple):
        value = [item if isinstance(item, str) else [digest(item)] for item in value]
    raw = value if isinstance(value, bytes) else repr(value).encode()
    return hashlib.sha256(raw).hexdigest()[:20]


def cached(name: str, key: Any, make: Callable[[Path], Any]) -> Path:
    """The folder that `make` fills, made now unless it was made for this `key` before.

    An entry gets its final name only when it is complete, so an interrupted run leaves
    nothing that a later one would trust. Runs side by side wait for each other.
    """
    root = cache_folder()
    root.mkdir(mode=0o700, parents=True, exist_ok=True)
    entry = root / f"{name}-{digest([library_version(), key])}"
    with FileLock(f"{entry}.lock"):
        if not entry.exists():
            draft = Path(f"{entry}.draft")
            shutil.rmtree(draft, ignore_errors=True)
            draft.mkdir()
            make(draft)
            draft.rename(entry)
    return entry
