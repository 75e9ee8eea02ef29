"""Terms: simple functions of one column each, from which the learners build their predictions."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from pydantic import model_validator

from hardship.risk.kernels import EQUAL, GAP, RAMP, RAW, expand
from hardship.risk.stored import Integers, Singles, Stored, check_lengths
from hardship.risk.training import Training

LEAST_ROWS = 5
"""A category, or a column's gaps, need this many training rows for a term of their own."""
_KNOTS = np.array([0.005, 0.1, 0.3, 0.5, 0.7, 0.9, 0.995])
_SHORT_SCALE = 12
_BLOCK_CELLS = 2_000_000
# A bend must earn its place against the straight line, and a rare indicator against a common one.
_BEND_SCALE = 0.6
_LEAST_SPREAD = 0.2


def blocks(length: int, width: int) -> Iterator[slice]:
    """Cut `length` into pieces that stay small at `width` cells each."""
    step = max(16, _BLOCK_CELLS // max(width, 1))
    return (slice(start, start + step) for start in range(0, length, step))


class Terms(Stored):
    """One entry per term; `kernels.expand` gives their meaning."""

    column: Integers
    kind: Integers
    low: Singles
    high: Singles
    centre: Singles

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        check_lengths(self.column, self.kind, self.low, self.high, self.centre)
        if (self.column < 0).any() or ((self.kind == RAMP) & (self.high <= self.low)).any():
            raise ValueError("a term is impossible")
        return self

    @classmethod
    def of(cls, column: np.ndarray, kind: Any, low: Any = 0, high: Any = 0, centre: Any = 0) -> Self:
        parts = np.broadcast_arrays(column, kind, low, high, centre)
        return cls(**{name: part.copy() for name, part in zip(cls.model_fields, parts, strict=True)})

    @classmethod
    def join(cls, parts: Sequence["Terms"]) -> Self:
        return cls.of(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.model_fields))

    def __len__(self) -> int:
        return len(self.column)

    def take(self, which: np.ndarray | slice) -> "Terms":
        return Terms.of(*(getattr(self, name)[which] for name in Terms.model_fields))

    def centred(self, centre: np.ndarray | float) -> "Terms":
        return Terms.of(self.column, self.kind, self.low, self.high, centre)

    def matrix(self, values: np.ndarray, rows: np.ndarray) -> np.ndarray:
        """The terms (terms, rows) of some rows of `values` (columns, all rows)."""
        out = np.empty((len(self), len(rows)), np.float32)
        expand(values, rows, self.column, self.kind, self.low, self.high, self.centre, out)
        return out

    def moments(self, data: Training) -> np.ndarray:
        """The weighted means of the terms and of their squares (2, terms)."""
        moments, shares = np.zeros((2, len(self))), data.shares.astype(np.float32)
        for block in blocks(len(self), len(data)):
            matrix = self.take(block).matrix(data.values, data.rows)
            moments[:, block] = matrix @ shares, np.square(matrix, out=matrix) @ shares
        return moments

    def add_to_columns(self, parts: np.ndarray, totals: np.ndarray) -> None:
        """Add `parts` (terms, rows) to their columns' `totals` (columns, rows)."""
        for column, part in zip(self.column, parts, strict=True):
            totals[column] += part


def _propose(columns: np.ndarray, ordered: np.ndarray, categorical: np.ndarray) -> tuple[Terms, Terms]:
    """The plain terms and the bends of some columns, from their sorted values (columns, rows), gaps last."""
    known = ~np.isnan(ordered)
    present, height = known.sum(1), ordered.shape[1]

    def quantiles(shares: np.ndarray) -> np.ndarray:
        places = np.round(shares * np.maximum(present - 1, 0)[:, None]).astype(np.intp)
        return np.take_along_axis(ordered, places, 1)

    starts = known.copy()
    starts[:, 1:] &= ordered[:, 1:] != ordered[:, :-1]
    distinct = starts.sum(1)
    owner, place = np.nonzero(starts)
    value = ordered[owner, place]
    last = np.diff(owner, append=-1) != 0
    run = np.where(last, present[owner], np.roll(place, -1)) - place
    scale = ~categorical & (distinct > 2)
    short = scale & (distinct <= _SHORT_SCALE)

    # The straight line stops at fences, so that one wild value cannot flatten it.
    least, low, high, most = quantiles(np.array([0, 0.01, 0.99, 1])).T
    reach = np.where(high > low, (high - low) / 2, np.inf)
    low, high = np.maximum(least, low - reach), np.minimum(most, high + reach)
    line = ~categorical & (distinct > 1)
    level = categorical[owner] & (run >= LEAST_ROWS) & (distinct[owner] > 1)
    gaps = np.minimum(present, height - present) >= LEAST_ROWS
    plain = [
        Terms.of(columns[line], RAMP, low[line], high[line]),
        Terms.of(columns[owner[level]], EQUAL, value[level]),
        Terms.of(columns[gaps], GAP),
    ]

    # Answers on a short scale may be out of order, and a long one may have spikes, such as 0 or 999.
    step = np.flatnonzero(short[owner] & ~last)
    knots = quantiles(_KNOTS)
    long, knot = np.nonzero((scale & ~short)[:, None] & (knots[:, 1:] > knots[:, :-1]))
    common = np.where(short[owner], (place > 0) & ~last, scale[owner] & (run >= 0.05 * present[owner]))
    common &= run >= 2 * LEAST_ROWS
    bends = [
        Terms.of(columns[owner[step]], RAMP, value[step], value[step + 1]),
        Terms.of(columns[long], RAMP, knots[long, knot], knots[long, knot + 1]),
        Terms.of(columns[owner[common]], EQUAL, value[common]),
    ]
    return Terms.join(plain), Terms.join(bends)


@dataclass(frozen=True)
class Basis:
    """All the terms that some training rows support. The target plays no part in them."""

    terms: Terms
    """In the order of their columns, and centred, so that a gap stands at the mean."""
    bend: np.ndarray
    spread: np.ndarray
    """What a penalty divides each term by."""

    @classmethod
    def learn(cls, data: Training) -> Self:
        parts, bend = [Terms.of(data.columns[:0], RAMP)], [np.zeros(0, bool)]
        for block in blocks(len(data.columns), len(data)):
            columns = data.columns[block]
            cells = Terms.of(columns, RAW).matrix(data.values, data.rows)
            plain, bends = _propose(columns, np.sort(cells), data.categorical[columns])
            parts += [plain, bends]
            bend += [np.zeros(len(plain), bool), np.ones(len(bends), bool)]
        terms = Terms.join(parts)
        order = np.argsort(terms.column, kind="stable")
        return cls.measure(terms.take(order), np.concatenate(bend)[order], data)

    @classmethod
    def measure(cls, terms: Terms, bend: np.ndarray, data: Training) -> Self:
        """Centre terms and find their spread."""
        columns, place = np.unique(terms.column, return_inverse=True)
        gaps, (first, second) = Terms.of(columns, GAP).moments(data)[0], terms.moments(data)
        centre = first / np.where(terms.kind == GAP, 1, np.maximum(1 - gaps[place], 1e-6))
        spread = np.sqrt(np.maximum(second - first * centre, 0) + _LEAST_SPREAD**2)
        return cls(terms.centred(np.minimum(centre, 1)), bend, spread / np.where(bend, _BEND_SCALE, 1))

    def take(self, which: np.ndarray) -> "Basis":
        return Basis(self.terms.take(which), self.bend[which], self.spread[which])

    def relevance(self, data: Training) -> np.ndarray:
        """How strongly each term goes with the target on its own."""
        residuals = (data.shares * (data.y - data.mean)).astype(np.float32)
        pull = np.zeros(len(self.terms))
        for block in blocks(len(self.terms), len(data)):
            pull[block] = self.terms.take(block).matrix(data.values, data.rows) @ residuals
        return np.abs(pull) / self.spread


def strongest(scores: np.ndarray, most: int) -> np.ndarray:
    """The positions of the `most` highest scores, in their own order."""
    return np.sort(np.argsort(-scores, kind="stable")[:most])
