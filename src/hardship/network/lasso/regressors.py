"""The predictors of a regression, stored for speed."""

from typing import NamedTuple

import numpy as np

from hardship.compute.kernel import kernel

# Below these shares of non-zero cells, lists of them beat SIMD passes over whole columns.
_SPARSE_COLUMN, _SPARSE_ROWS = 0.15, 0.3


class Regressors(NamedTuple):
    """A constant, then the unpenalised covariates (together `free`), then the 0/1 predictors.

    `columns` (P, m) holds them all. A rare predictor also lists the rows of its ones, as
    `ones[column_starts[j] : column_starts[j + 1]]`. If few cells are non-zero, `row_starts`, `indices` and
    `values` hold the compressed sparse rows; otherwise the last two are empty. Positions are unsigned, which
    spares the kernels numba's check for negative indices.
    """

    columns: np.ndarray
    column_starts: np.ndarray
    ones: np.ndarray
    row_starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    free: int

    @classmethod
    def of(cls, predictors: np.ndarray, covariates: np.ndarray | None = None) -> "Regressors":
        """From 0/1 predictors (m, p) and covariates (m, c) on a scale of about one."""
        rows, free = len(predictors), 1 if covariates is None else 1 + covariates.shape[1]
        columns = np.empty((free + predictors.shape[1], rows), np.float32)
        columns[0] = 1
        if covariates is not None:
            columns[1:free] = covariates.T
        columns[free:] = np.ascontiguousarray(predictors.T)
        sizes = np.full(len(columns), rows)
        sizes[1:free], sizes[free:] = np.count_nonzero(columns[1:free], axis=1), columns[free:].sum(axis=1)
        listed = sizes * (sizes < _SPARSE_COLUMN * rows)
        listed[:free] = 0
        cells = sizes.sum() + 1 if sizes.sum() < _SPARSE_ROWS * columns.size else 0
        regressors = cls(
            columns,
            column_starts=np.append(0, listed.cumsum()).astype(np.uint64),
            ones=np.empty(listed.sum() + 1, np.uint32),
            row_starts=np.zeros(rows + 1, np.uint64),
            indices=np.empty(cells, np.uint32),
            values=np.empty(cells, np.float32),
            free=free,
        )
        _list_cells(regressors)
        return regressors

    @property
    def predictors(self) -> np.ndarray:
        return self.columns[self.free :]


def busiest_last(predictors: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The rows that have weight, by their number of ones, so that the sparse loops branch predictably."""
    used = np.flatnonzero(weights > 0)
    return used[np.argsort(np.einsum("ij->i", predictors)[used], kind="stable")]


@kernel
def _list_cells(regressors: Regressors) -> None:
    """Writing every cell, and keeping the non-zero ones, avoids branches. It needs one spare place."""
    columns, column_starts, ones, row_starts, indices, values, _ = regressors
    size, rows = columns.shape
    place = 0
    for j in range(size):
        for i in range(rows if column_starts[j] < column_starts[j + 1] else 0):
            ones[place] = i
            place += columns[j, i] != 0
    place = 0
    for i in range(rows if len(indices) else 0):
        for j in range(size):
            indices[place], values[place] = j, columns[j, i]
            place += columns[j, i] != 0
        row_starts[i + 1] = place
