"""Distinct patterns of answers, in an order that owes nothing to the names or the order of the columns."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hardship.analyses.classes.blanks import Imputation
from hardship.analyses.classes.packed import Packed
from hardship.compute.patterns import collapse, renumbered
from hardship.compute.threads import single_threaded

BLANK = 2
"""Stands for no answer among degrees."""
_TIMES = (64, 32, 16, 8, 4)
"""Completions drawn of each pattern: the most for which the distinct ones stay within `_MOST_ADDED`."""
_MOST_ADDED = 12_000
_MOST_TRIED_CELLS, _MOST_DRAWN_CELLS = 10_000_000, 500_000_000


def content_order(degrees: np.ndarray, mass: np.ndarray) -> np.ndarray:
    """The rows of `degrees` (indicators, people), from the largest weighted sum down.

    Random weights, and every rule for ties, follow this order. Of two indicators that are level, the one that
    goes with commoner problems comes first. Failing that, the first person to tell them apart decides.
    """
    sums = np.einsum("ji,i->j", degrees, mass / mass.sum())
    company = np.einsum("ji,j->i", degrees, np.sqrt(sums))
    # Single precision drops the last bits, which depend on the order of the rows.
    keys = -np.array([sums, np.einsum("ji,i->j", degrees, mass / mass.sum() * np.sqrt(company))], np.float32)
    order = np.lexsort(keys[::-1])
    if np.diff(keys[:, order]).any(axis=0).all():
        return order
    return np.array(sorted(order, key=lambda j: (*keys[:, j], degrees[j].tobytes())))


def distinct(degrees: np.ndarray, order: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct columns of float32 `degrees[order]`, each column's place there, and the graded rows."""
    # Yes/no answers pack sixteen to a word; degrees are compared by their bits.
    words, graded = np.zeros((-(-len(order) // 16), degrees.shape[1]), np.uint32), np.empty(len(order), bool)
    for place, j in enumerate(order):
        codes = degrees[j].astype(np.uint8)
        graded[place] = (codes != degrees[j]).any()
        words[place // 16] |= codes.astype(np.uint32) << 2 * (place % 16)
    pattern = collapse(words.T)[1]
    if graded.any():
        # Only those who are still alike need their degrees compared.
        alike, finer = np.flatnonzero(np.bincount(pattern)[pattern] > 1), np.zeros_like(pattern)
        bits = [degrees[j, alike].view(np.int32) for j in order[graded]]
        finer[alike] = collapse(np.array([pattern[alike], *bits]).T)[1]
        pattern = collapse(np.array([pattern, finer]).T)[1]
    example = np.empty(pattern.max() + 1, np.intp)
    example[pattern] = np.arange(len(pattern))
    kept = np.empty((len(order), len(example)), np.float32)
    for row, j in zip(kept, order, strict=True):
        degrees[j].take(example, out=row, mode="clip")
    return kept, pattern, graded


@dataclass(frozen=True)
class Completions:
    """The patterns without blanks that are ranked: those in the file, and those drawn for the others."""

    degrees: Packed
    mass: np.ndarray
    chances: sparse.csr_array | None = None
    """(patterns, completions); None if there are no blanks, and so each pattern is its own completion."""
    turns: Sequence[tuple[np.ndarray, np.ndarray]] = ()
    """Where the completions are too many to rank together: each completed file's, with their mass."""

    @classmethod
    @single_threaded()
    def of(
        cls,
        degrees: np.ndarray,
        graded: np.ndarray,
        mass: np.ndarray,
        is_open: np.ndarray,
        households: float,
        rng: np.random.Generator,
    ) -> "Completions":
        """Draw the blanks of the patterns that are marked `is_open`. The others' blanks are never used."""
        packed = Packed.of(degrees, graded)
        if not is_open.any():
            return cls(packed, mass)
        # Members who repeat their household's answers earn the model no more types.
        model = Imputation.fit(degrees, graded, mass * (households / mass.sum()), rng)
        closed, gaps = np.flatnonzero(~is_open), np.flatnonzero(is_open)
        cells = len(gaps) * len(degrees)
        least = int(np.clip(_MOST_DRAWN_CELLS // cells, 1, _TIMES[-1]))
        for times in (*(times for times in _TIMES[:-1] if times * cells <= _MOST_TRIED_CELLS), least):
            row = np.append(closed, gaps.repeat(times))
            whole = packed.take(row)
            for indicator, blank, drawn in model.draw(degrees, gaps, times, rng):
                whole.fill(indicator, len(closed) + times * blank[:, None] + np.arange(times), drawn)
            whole, column = whole.distinct()
            if not (is_many := column.max() >= len(mass) + _MOST_ADDED):
                break
        chances = sparse.csr_array((np.where(is_open, 1 / times, 1.0)[row], (row, column)))
        turns = []
        for drawn in column[len(closed) :].reshape(-1, times).T if is_many else ():
            used, place = renumbered(np.append(column[: len(closed)], drawn))
            turns.append((used, np.bincount(place, np.append(mass[closed], mass[gaps]))))
        return cls(whole, mass @ chances, chances, turns)

    def averaged(self, values: np.ndarray) -> np.ndarray:
        """Each pattern's mean (…, patterns) of `values` (…, completions)."""
        return values if self.chances is None else (self.chances @ values.T).T

    def expected(self, degrees: Packed, patterns: np.ndarray) -> np.ndarray:
        """The mean (indicators, patterns) of the completions' `degrees`, for some `patterns`."""
        if self.chances is None:
            return degrees.take(patterns).dense()
        chances = self.chances[patterns]
        used = np.unique(chances.indices)
        return (chances[:, used] @ degrees.take(used).dense().T).T
