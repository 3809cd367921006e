"""Tells numbers from categories in the columns that a user's table of stays adds."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from ..checks import InputError
from ..records import Report
from .events import coded
from .files import RawTable, plain_name
from .loading import Column
from .spellings import tidy
from .workspace import Workspace

SEXES = {"f": "female", "m": "male"}
_FEW_CATEGORIES = 20
_TRUTHS = {"true": 1.0, "false": 0.0, "": np.nan}
_NUMBER = re.compile(r"[-+\u2212]?[\d.,' \u00a0\u202f]*\d[.,]?([eE][-+]?\d+)?|-?inf")
_DATE = re.compile(r"\d{1,4}([-/.])\d\d?\1\d{2,4}([ T]\d.*)?")


@dataclass(frozen=True)
class _Stacked(RawTable):
    """Many columns of another table as one, so that they are converted at once."""

    whole: Any = None
    headings: tuple[str, ...] = ()
    n_rows: int = 0

    def place(self, row: int, column: str) -> str:
        position, row = divmod(row - 1, self.n_rows)
        return self.whole.place(row + 1, self.headings[position])


def typed_columns(
    workspace: Workspace,
    raw: RawTable,
    texts: pd.DataFrame,
    headings: dict[str, str],
    report: Report,
) -> dict[str, Any]:
    """Each column of `texts` as numbers if it holds numbers, and else as tidy text."""
    columns, numeric = {}, []
    cells = pa.Table.from_pandas(texts, preserve_index=False)
    for slot, heading in headings.items():
        if raw.names[heading] not in raw.texts and _plain_numbers(cells[slot]):
            numeric.append(slot)
            continue
        index, words = coded(cells[slot])
        words = [tidy(word) for word in words]
        if {word.lower() for word in words} <= _TRUTHS.keys():
            columns[slot] = np.array([_TRUTHS[word.lower()] for word in words])[index]
        elif _holds_numbers(raw, heading, index, words):
            numeric.append(slot)
        else:
            usual = _usual_spellings(heading, index, words)
            respelt = (np.array(usual) != np.array(words))[index].sum()
            report.count("stays", "changed", f"another spelling of {heading}", respelt)
            columns[slot] = pd.array([word or None for word in usual], "str")[index]
    if numeric:
        pile = pa.concat_arrays([cells[slot].combine_chunks() for slot in numeric])
        workspace.share("cells", pa.table({"n": np.arange(len(pile)), "value": pile}))
        stacked = _Stacked(
            raw.label,
            "cells",
            {"n": "n", "value": "value"},
            whole=raw,
            n_rows=len(texts),
            headings=tuple(headings[slot] for slot in numeric),
        )
        workspace.load(
            "numbers", [stacked], {"n": Column("id"), "value": Column("number")}
        )
        values = workspace.frame(
            "SELECT value FROM numbers ORDER BY n"
        ).value.to_numpy()
        values = np.where(np.isfinite(values), values, np.nan)
        columns |= dict(
            zip(numeric, values.reshape(len(numeric), len(texts)), strict=True)
        )
    return columns


def _plain_numbers(texts: pa.ChunkedArray) -> bool:
    """A quick test that spares most columns a look at each of their values."""
    try:
        texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return False
    return True


def _usual_spellings(heading: str, index: np.ndarray, words: list[str]) -> list[str]:
    """Each word in its commonest letter case, so that ICU and icu are one category."""
    if plain_name(heading) == "sex":
        return [SEXES.get(word.lower(), word.lower()) for word in words]
    rarest_first = sorted(zip(np.bincount(index), words, strict=True))
    usual = {word.casefold(): word for _, word in rarest_first}
    return [usual[word.casefold()] for word in words]


def _holds_numbers(
    raw: RawTable, heading: str, index: np.ndarray, words: list[str]
) -> bool:
    if all(_DATE.fullmatch(word) for word in words if word):
        raise InputError(
            f"{raw.label}: {heading} holds dates, which cannot be an input or a label. "
            "Make it a number, such as an age, or leave it out with features=[...]."
        )
    other = np.array([bool(word) and not _NUMBER.fullmatch(word) for word in words])
    numbers = [word for word, no in zip(words, other, strict=True) if word and not no]
    # A few whole numbers may be categories, such as wards 1, 2 and ICU.
    few = len(numbers) <= _FEW_CATEGORIES and all(map(str.isdecimal, numbers))
    is_category = raw.texts.get(raw.names[heading])  # None unless typed as text
    may_be_categories = few and plain_name(heading) != "age"
    if is_category or len(numbers) < other.sum():
        return False
    if may_be_categories and (other.any() or is_category is not None):
        return False
    if other.any():
        raise InputError(
            f"{raw.place(int(other[index].argmax()) + 1, heading)} is not a number, "
            "unlike most of its column. Make it a number or leave it empty."
        )
    return True
