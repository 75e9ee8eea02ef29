"""Replicate weights: the variance is Σ_r c_r·(θ_r − θ)², where θ_r is the estimate under replicate r.

This is `svrVar` in R's survey. The methods differ only in the scales c_r.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hardship.compute.patterns import collapse

JACKKNIVES = ("jk1", "jk2", "jkn")
_BLOCK_CELLS = 1_000_000


def usual_scale(method: str, count: int, rho: float = 0) -> float:
    """The c that all replicates of a method share. Under jkn, each also has its stratum's (n − 1)/n."""
    return {
        "brr": 1 / count,
        "fay": 1 / (count * (1 - rho) ** 2),
        "jk1": (count - 1) / count,
        "sdr": 4 / count,
        "bootstrap": 1 / (count - 1),
    }.get(method, 1.0)


def row_blocks(rows: int, columns: int) -> Iterator[slice]:
    """Slices that keep an array of (block, columns) within the processor's cache."""
    step = max(1, _BLOCK_CELLS // max(columns, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def rank(changes: np.ndarray) -> int:
    """Of the factors 1 + changes. As in R, what lies under 1e-5 of their size is rounding."""
    gram, found = np.zeros((changes.shape[1],) * 2), 0
    for done, rows in enumerate(row_blocks(*changes.shape), 1):
        factors = 1 + changes[rows].astype(float)
        gram += factors.T @ factors
        if done.bit_count() == 1 or rows.stop >= len(changes):
            found = int((np.linalg.eigvalsh(gram) > 1e-10 * gram.diagonal().max()).sum())
        if found == len(gram):
            break
    return found


@dataclass(frozen=True)
class Replicates:
    """In replicate r, row i of the design has the mass mass[i]·(1 + changes[row[i], r]), which may be
    negative."""

    changes: np.ndarray
    """(rows as read, replicates), row-major. Parts of the sample share it, so it is never copied. It is
    float32 where it is large."""
    row: np.ndarray
    scales: np.ndarray
    """The c_r."""
    method: str
    degrees_of_freedom: int
    on_mean: bool = False
    """Whether θ is the mean of the replicated estimates, and not the estimate itself."""
    by_round: bool = False
    """Whether the periods were drawn independently, so that their replicates have nothing in common."""
    has_named_psus: bool = False

    def __len__(self) -> int:
        return len(self.scales)

    def take(self, rows: np.ndarray) -> Self:
        return replace(self, row=self.row[rows])

    def shifts(self, values: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
        """How far each replicate moves the totals (replicates, groups, k) of weighted values (rows, k)."""
        from hardship.survey.kernels import add_changes  # Other designs are spared numba's import.

        totals = np.zeros((groups, values.shape[1], len(self)))
        values = np.ascontiguousarray(values, float)
        add_changes(self.changes, self.row, np.ascontiguousarray(group, np.intp), values, totals)
        return np.moveaxis(totals, -1, 0)

    def deviations(self, shifts: np.ndarray) -> np.ndarray:
        """From θ_r − θ (replicates, ...), the Z for which V = Z′Z. As in R, a replicate in which an estimate
        is undefined adds nothing to its variance."""
        roots = np.sqrt(self.scales).reshape(-1, *[1] * (shifts.ndim - 1))
        counted = np.isfinite(shifts) & (roots > 0)
        shifts = np.where(counted, shifts, 0)
        if self.on_mean:
            shifts -= counted * (shifts.sum(axis=0) / np.maximum(counted.sum(axis=0), 1))
        return roots * shifts

    def _hashed(self, levels: bool) -> np.ndarray:
        """Per row, a number that is equal for equal changes; or, with `levels`, for changes that go clearly
        down, or stay, in the same replicates."""
        keys = np.random.default_rng(0).integers(1, 2**36, len(self))
        # A replicate of mean 1 and variance 1 lowers a PSU by 1, and the others in proportion.
        depth = 1 if self.method in JACKKNIVES else min(self.scales.sum() ** -0.5, 1)
        hashes = np.empty(len(self.row), np.int64)
        for rows in row_blocks(len(self.row), len(self)):
            changes = self.changes[self.row[rows]]
            if levels:
                # Under jk2, half of the PSUs are only ever doubled.
                changes = (changes < -0.6 * depth) + 2 * (self.method == "jk2") * (changes > 0.6)
            else:
                changes = changes.astype(np.float32).view(np.int32)
            hashes[rows] = changes @ keys >> 3
        return hashes

    def kinds(self) -> np.ndarray:
        """Codes that are equal for rows with the same factors, whatever the order of the file."""
        return collapse(self._hashed(levels=False)[:, None])[1]

    def units(self) -> np.ndarray:
        """Codes of the PSUs, as far as the replicates show them: rows that go down together. A row that
        never does is a unit of its own."""
        hashes = self._hashed(levels=True)
        alone = hashes == 0
        return collapse(np.where(alone, -alone.cumsum(), hashes)[:, None])[1]
