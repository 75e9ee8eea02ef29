"""Collapse equal rows, so that work grows with the distinct ones."""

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
    keys, span = np.zeros(len(codes), np.int64), 1
    if not len(codes):
        return codes, keys
    for column in codes.T:
        low = int(column.min())
        base = int(column.max()) - low + 1
        if span * base >= 2**62:
            keys, span = _relabel(keys, span)
        keys *= base
        keys += column
        if low:
            keys -= low
        span *= base
    inverse, count = _relabel(keys, span)
    example = np.empty(count, np.intp)
    example[inverse] = np.arange(len(codes))
    return np.ascontiguousarray(codes[example]), inverse
