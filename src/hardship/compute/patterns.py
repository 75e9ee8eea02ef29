"""Collapse equal rows, so that work grows with the distinct ones."""

import math

import numpy as np


def _relabel(keys: np.ndarray, span: int) -> tuple[np.ndarray, int]:
    """Number the keys (all below `span`) from zero, keeping their order."""
    if span > 4 * len(keys) + 1024:
        distinct, inverse = np.unique(keys, return_inverse=True)
        return inverse, len(distinct)
    seen = np.zeros(span, np.bool_)
    seen[keys] = True
    present = np.flatnonzero(seen)
    number = np.empty(span, np.intp)
    number[present] = np.arange(len(present))
    return number[keys], len(present)


def collapse(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The distinct rows of an integer array (n, p) in lexical order, and each row's position among them.

    Sum weights by pattern with `np.bincount(inverse, weights)`. A column-major input is fastest.
    """
    if not len(codes):
        return codes, np.zeros(0, np.intp)
    lows = [int(column.min()) for column in codes.T]
    bases = [int(column.max()) - low + 1 for column, low in zip(codes.T, lows, strict=True)]
    # Narrow keys are quicker, and enough for most tables of answers.
    is_narrow = codes.itemsize <= 2 and math.prod(bases) < 2**30
    keys: np.ndarray = np.zeros(len(codes), np.int32 if is_narrow else np.int64)
    span = 1
    for column, low, base in zip(codes.T, lows, bases, strict=True):
        if span * base >= 2**62:
            keys, span = _relabel(keys, span)
        keys *= base
        keys += column
        if low:
            keys -= low
        span *= base
    inverse, count = _relabel(keys.astype(np.intp, copy=False), span)
    example = np.empty(count, np.intp)
    example[inverse] = np.arange(len(codes))
    return np.ascontiguousarray(codes[example]), inverse
