"""Contexts as rows of tokens: batching them by length, and hiding codes."""

import numpy as np
from scipy import sparse

from ..training import minibatches

PAD, MASK, CLS = 0, 1, 2
FIRST_CODE = 3  # code number i of the vocabulary is token FIRST_CODE + i
MAX_CODES = 510  # with CLS and MASK, BERT's 512 slots
COMMON_CODES, RARE_CODES = 512, 256  # on each step's shortlist


def by_length(
    lengths: np.ndarray, size: int, rng: np.random.Generator | None = None
) -> list[np.ndarray]:
    """Batches of rows of nearly equal length, so that little is padded.

    With `rng`, the batches and their order are random.
    """
    if rng is None:
        return minibatches(np.argsort(lengths, kind="stable"), size)
    batches = minibatches(np.argsort(lengths + rng.random(len(lengths))), size)
    return [batches[i] for i in rng.permutation(len(batches))]


def code_tokens(contexts: sparse.csr_array, rows: np.ndarray) -> np.ndarray:
    """[B, n] the tokens of these contexts, padded to the longest among them."""
    start = contexts.indptr[rows]
    lengths = (contexts.indptr[rows + 1] - start).clip(max=MAX_CODES)
    slot = np.arange(lengths.max(initial=0))
    filled = slot < lengths[:, None]
    tokens = np.full(filled.shape, PAD, "int64")
    tokens[filled] = contexts.indices[(start[:, None] + slot)[filled]] + FIRST_CODE
    return tokens


def hide_codes(
    codes: np.ndarray, share: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Deal each row of `codes` [B, n] into visible and hidden ones, at random.

    At least one code is hidden, and at least one stays visible.
    """
    lengths = (codes != PAD).sum(1, keepdims=True)
    n_visible = lengths - np.round(share * lengths).clip(1, lengths - 1)
    order = np.where(codes == PAD, 1, rng.random(codes.shape)).argsort(1)
    shuffled = np.take_along_axis(codes, order, 1)  # padding stays last
    is_visible = np.arange(codes.shape[1]) < n_visible
    visible = np.where(is_visible, shuffled, PAD)[:, : int(n_visible.max())]
    hidden = np.where(is_visible, PAD, shuffled)[:, int(n_visible.min()) :]
    return visible, hidden


def shortlist(
    hidden: np.ndarray, n_codes: int, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The codes whose logits a training step computes, in place of all V.

    Most codes are rare, and matter only through their share of the softmax's sum.
    A random few stand in for them, each weighted by how many it stands for.

    Returns:
        `hidden` renumbered within the list, the [C] codes, and their [C] log weights.
    """
    exact = np.arange(n_codes) < COMMON_CODES
    exact[hidden[hidden != PAD] - FIRST_CODE] = True
    rare = np.flatnonzero(~exact)
    drawn = rng.choice(rare, min(len(rare), RARE_CODES), replace=False)
    codes = np.r_[np.flatnonzero(exact), drawn]
    log_weights = np.zeros(len(codes), "float32")
    log_weights[exact.sum() :] = np.log(max(len(rare) / RARE_CODES, 1))
    place = np.cumsum(exact) - 1 + FIRST_CODE
    renumbered = np.where(hidden == PAD, PAD, place[(hidden - FIRST_CODE).clip(0)])
    return renumbered, codes, log_weights
