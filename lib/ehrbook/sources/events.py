"""Gathers events piece by piece into one compact table, in one canonical order."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from ..records import TIME, Report

#: Text as small numbers: an index for each row, and the text for each index.
Coded = tuple[np.ndarray, Sequence[str]]

_TEXT = ["family", "code", "unit"]
_TYPES = {"stay_row": "int32", "value": "float64", "billed": "bool"}
_TYPES |= {"occurred_at": TIME, "known_at": TIME} | dict.fromkeys(_TEXT, "int32")


def coded(texts: pa.Array | pa.ChunkedArray) -> Coded:
    """Number the distinct texts, with null as the empty text."""
    if isinstance(texts, pa.ChunkedArray):
        texts = texts.combine_chunks()
    encoded = pc.dictionary_encode(texts, null_encoding="encode")
    words = [
        "" if word is None else str(word) for word in encoded.dictionary.to_pylist()
    ]
    return encoded.indices.to_numpy(), words


def in_words(numbers: pd.Series, words: dict[int, str]) -> pd.Series:
    """A coded static feature as text; "unknown" for any other number, and for null."""
    return numbers.map(words).astype("str").fillna("unknown")


def finite(values: pa.ChunkedArray, table: str, report: Report) -> np.ndarray:
    """Values with NaN for none. An event whose value is not a number is kept."""
    numbers = pc.cast(values, pa.float64()).to_numpy()
    usable = np.isfinite(numbers)
    unusable = len(numbers) - usable.sum() - values.null_count
    report.count(table, "changed", "value is not a number: kept without it", unusable)
    return np.where(usable, numbers, np.nan)


class EventTable:
    """Events on their way into `Records`."""

    def __init__(self) -> None:
        self._columns = {name: np.empty(0, dtype) for name, dtype in _TYPES.items()}
        self._numbers: dict[str, dict[str, int]] = {name: {} for name in _TEXT}

    def add(
        self,
        stay_row: np.ndarray,
        family: str | Coded,
        code: str | Coded,
        occurred_at: np.ndarray,
        known_at: np.ndarray,
        value: np.ndarray | float = np.nan,
        unit: str | Coded = "",
        billed: np.ndarray | bool = False,
    ) -> None:
        """Add events; `stay_row` is the row of each one's stay."""
        columns = {"stay_row": stay_row, "value": value, "billed": billed}
        columns |= {"occurred_at": occurred_at, "known_at": known_at}
        for name, text in zip(_TEXT, (family, code, unit), strict=True):
            index, words = (0, [text]) if isinstance(text, str) else text
            numbers = self._numbers[name]
            ours = [numbers.setdefault(word, len(numbers)) for word in words]
            columns[name] = np.array(ours, dtype=np.int32)[index]
        # Growing each column in place leaves no freed pieces to litter the memory.
        start = len(self._columns["stay_row"])
        for name, data in columns.items():
            self._columns[name].resize(start + len(stay_row), refcheck=False)
            self._columns[name][start:] = data

    def to_frame(self, stay_ids: pd.Series) -> pd.DataFrame:
        """The events by stay, time and code. This uses the table up, to save memory."""
        columns, words = self._columns, {}
        for name in _TEXT:
            in_order = _alphabetical(columns[name], list(self._numbers[name]))
            columns[name], words[name] = in_order
        order = _canonical_order(columns)
        for name in _TYPES:
            columns[name] = columns[name][order]
        del order
        frame = {"stay_id": stay_ids.array.take(columns.pop("stay_row"))}
        for name, data in columns.items():
            frame[name] = (
                pd.Categorical.from_codes(data, words[name], validate=False)
                if name in _TEXT
                else data
            )
        return pd.DataFrame(frame, copy=False)


def _alphabetical(index: np.ndarray, words: list[str]) -> tuple[np.ndarray, pd.Index]:
    """Renumber the words that are in use in their sorted order."""
    in_use = np.zeros(len(words), dtype=bool)
    in_use[index] = True
    used = sorted(np.flatnonzero(in_use), key=words.__getitem__)
    rank = np.zeros(len(words), dtype=np.min_scalar_type(-len(used) - 2))
    rank[used] = np.arange(len(used))
    return rank[index], pd.Index([words[i] for i in used], dtype="str")


def _canonical_order(columns: dict[str, np.ndarray]) -> np.ndarray:
    """Sort on one number that packs stay, second and code; then settle its ties.

    Sorting on every column in turn gives the same order in ten times as long.
    """
    stay, code = columns["stay_row"], columns["code"]
    if not len(stay):
        return np.empty(0, dtype=np.intp)
    key, fraction = np.divmod(columns["occurred_at"].view(np.int64), 1_000_000)
    n_codes = 1 if fraction.any() else int(code.max()) + 1
    del fraction
    # Lay the stays end to end, so that a second's place also tells its stay.
    first = np.full(stay.max() + 1, key.max())
    last = np.full(stay.max() + 1, key.min())
    np.minimum.at(first, stay, key)
    np.maximum.at(last, stay, key)
    spans = np.maximum(last - first + 1, 0)
    key += (np.cumsum(spans) - spans - first)[stay]
    if n_codes > 1 and int(spans.sum()) * n_codes < 2**63:
        key *= n_codes
        key += code
    order = np.argsort(key)
    key = key[order]
    same = key[1:] == key[:-1]
    tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
    rows = order[tied]
    rest = ["billed", "known_at", "value", "unit", "family", "code", "occurred_at"]
    order[tied] = rows[np.lexsort([*(columns[name][rows] for name in rest), key[tied]])]
    return order
