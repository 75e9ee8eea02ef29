"""Patterns of answers in little memory, and their scores under a block of weightings."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
import polars as pl

from hardship.compute.kernel import bare_kernel
from hardship.compute.patterns import renumbered

BLOCK = 64
"""The most weightings that are scored at once."""
_TILE = 128
_LEAST_PATTERNS, _LEAST_YES_NO = 10_000, 32
"""From these on, looking sums up is quicker than a matrix product."""
_BITS = np.unpackbits(np.arange(256, dtype=np.uint8)[:, None], axis=1, bitorder="little").astype(np.float32)


@bare_kernel
def _look_up(
    codes: np.ndarray,
    tables: np.ndarray,
    graded: np.ndarray,
    weights: np.ndarray,
    tile: np.ndarray,
    scores: np.ndarray,
) -> None:
    """Fill `scores` (draws, n). `tables` (bytes, 256, `BLOCK`) has the sums that each byte can stand for.

    A pass takes four bytes, or three graded indicators. Zeros pad `tables` and `weights` (graded, `BLOCK`).
    """
    draws, n = scores.shape
    last, last_graded = len(codes) - 1, len(graded) - 1
    for start in range(0, n, _TILE):
        size = min(_TILE, n - start)
        for i in range(size):
            for d in range(BLOCK):
                tile[i, d] = 0
        for g in range(0, len(codes), 4):
            for i in range(size):
                at = np.uintp(start + i)
                a, b = codes[g, at], codes[min(g + 1, last), at]
                c, e = codes[min(g + 2, last), at], codes[min(g + 3, last), at]
                for d in range(BLOCK):
                    tile[i, d] += (
                        tables[g, a, d] + tables[g + 1, b, d] + tables[g + 2, c, d] + tables[g + 3, e, d]
                    )
        for d in range(draws):
            row = scores[d, start:]
            for i in range(size):
                row[i] = tile[i, d]
        for d in range(draws):
            row = scores[d, start:]
            for g in range(0, len(graded), 3):
                x, y = graded[g, start:], graded[min(g + 1, last_graded), start:]
                z = graded[min(g + 2, last_graded), start:]
                u, v, w = weights[g, d], weights[g + 1, d], weights[g + 2, d]
                for i in range(size):
                    row[i] += u * x[i] + v * y[i] + w * z[i]


def _aligned(*shape: int) -> np.ndarray:
    """An empty float32 array that starts at a cache line, so that no SIMD load spans two."""
    room = np.empty(math.prod(shape) + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: len(room) - 16].reshape(shape)


@dataclass(frozen=True)
class Packed:
    """Degrees (indicators, patterns), with eight yes/no answers to a byte. An index gives an indicator's."""

    codes: np.ndarray
    graded: np.ndarray
    """Float32 (graded indicators, patterns)."""
    is_graded: np.ndarray

    @classmethod
    def of(cls, degrees: np.ndarray, is_graded: np.ndarray) -> Self:
        """A yes/no answer that is blank becomes no."""
        plain = np.flatnonzero(~is_graded)
        codes = np.zeros((-(-len(plain) // 8), degrees.shape[1]), np.uint8)
        for place, j in enumerate(plain):
            codes[place // 8] |= (degrees[j] == 1).view(np.uint8) * np.uint8(1 << place % 8)
        return cls(codes, degrees[is_graded], is_graded)

    def _place(self, indicator: int) -> int:
        return int((self.is_graded[:indicator] == self.is_graded[indicator]).sum())

    def __getitem__(self, indicator: int) -> np.ndarray:
        place = self._place(indicator)
        if self.is_graded[indicator]:
            return self.graded[place]
        return (self.codes[place // 8] >> place % 8 & 1).astype(np.float32)

    def fill(self, indicator: int, patterns: np.ndarray, degrees: np.ndarray) -> None:
        """Answer the blanks of some patterns."""
        place = self._place(indicator)
        if self.is_graded[indicator]:
            self.graded[place, patterns] = degrees
        else:
            self.codes[place // 8, patterns] |= degrees.astype(np.uint8) << place % 8

    def dense(self) -> np.ndarray:
        return np.array([self[j] for j in range(len(self.is_graded))])

    def take(self, patterns: np.ndarray) -> "Packed":
        return Packed(self.codes.take(patterns, 1), self.graded.take(patterns, 1), self.is_graded)

    def distinct(self) -> tuple["Packed", np.ndarray]:
        """The distinct patterns, in the order of their first appearance, and each pattern's place."""
        frame = pl.DataFrame(
            {str(j): row for j, row in enumerate([*self.codes, *self.graded.view(np.int32)])}
        )
        first = frame.with_row_index().select(pl.first("index").over(frame.columns))
        examples, place = renumbered(first.to_series().to_numpy())
        return self.take(examples), place

    def any(self) -> np.ndarray:
        return np.asarray(self.codes.any(axis=0) | self.graded.any(axis=0))

    def _tables(self, weights: np.ndarray, count: int) -> np.ndarray:
        """The sums (`count` bytes, 256, k) under `weights` (indicators, k)."""
        padded = np.zeros((8 * count, weights.shape[1]), weights.dtype)
        padded[: len(weights) - len(self.graded)] = weights[~self.is_graded]
        return np.asarray(_BITS @ padded.reshape(count, 8, weights.shape[1]))

    def sums(self, weights: np.ndarray) -> np.ndarray:
        """The scores under one weighting, in double precision."""
        total = np.einsum("j,ji->i", weights[self.is_graded], self.graded)
        for table, codes in zip(self._tables(weights[:, None], len(self.codes)), self.codes, strict=True):
            total += table[:, 0].take(codes)
        return np.asarray(total)

    def scorer(self) -> Callable[[np.ndarray, np.ndarray], object]:
        """A function that fills float32 scores (draws, patterns), given weights (draws, indicators)."""
        yes_no = len(self.is_graded) - len(self.graded)
        if self.codes.shape[1] < _LEAST_PATTERNS or yes_no < max(_LEAST_YES_NO, len(self.graded)):
            dense = self.dense()
            return lambda weights, scores: np.matmul(weights, dense, out=scores)

        # A row length that is no power of two spreads a column over the cache.
        tables, tile = _aligned(-(-len(self.codes) // 4) * 4, 256, BLOCK), _aligned(_TILE, BLOCK + 16)

        def score(weights: np.ndarray, scores: np.ndarray) -> None:
            wide = np.pad(weights, ((0, BLOCK - len(weights)), (0, 0))).T
            tables[:] = self._tables(wide, len(tables))
            graded = np.ascontiguousarray(np.pad(wide[self.is_graded], ((0, 2), (0, 0))))
            _look_up(self.codes, tables, self.graded, graded, tile, scores)

        return score
