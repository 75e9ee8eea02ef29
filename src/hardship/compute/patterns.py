"""Collapse equal rows, so that work grows with the distinct ones."""

import math

import numpy as np


def _by_sorting(codes: np.ndarray, low: int, high: int) -> tuple[np.ndarray, np.ndarray]:
    bits = len(codes).bit_length()
    if (high - low).bit_length() + bits > 62:
        return np.unique(codes, return_inverse=True)
    # Sorting codes with their place in the low bits is several times as fast as an argsort.
    packed = (codes.astype(np.int64) - low) << bits | np.arange(len(codes))
    packed.sort()
    ordered, positions = packed >> bits, np.empty(len(codes), np.intp)
    is_new = np.concatenate([[True], ordered[1:] != ordered[:-1]])
    positions[packed & ((1 << bits) - 1)] = is_new.cumsum() - 1
    return ordered[is_new] + low, positions


def renumbered(codes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The integers that occur, in rising order, and the same array as positions among them."""
    low, high = (int(codes.min()), int(codes.max())) if codes.size else (0, 0)
    room = 4 * codes.size + 1024
    if high - low >= room:
        distinct, positions = _by_sorting(codes.ravel(), low, high)
        return distinct, positions.reshape(codes.shape)
    # Codes that lie close together need no sort.
    low = 0 if low >= 0 and high < room else low
    keys = codes.astype(np.intp, copy=False)
    keys = keys - low if low else keys
    seen = np.zeros(high - low + 1, np.bool_)
    seen[keys] = True
    present = np.flatnonzero(seen)
    number = np.empty(len(seen), np.intp)
    number[present] = np.arange(len(present))
    return present + low, number.take(keys)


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
            present, keys = renumbered(keys)
            span = len(present)
        keys *= base
        keys += column
        if low:
            keys -= low
        span *= base
    present, inverse = renumbered(keys)
    example = np.empty(len(present), np.intp)
    example[inverse] = np.arange(len(codes))
    return np.ascontiguousarray(codes[example]), inverse
