"""The predictors of a regression, stored for speed."""

from typing import NamedTuple

import numpy as np

# Below these shares of non-zero cells, lists of them beat SIMD passes over whole columns.
_SPARSE_COLUMN, _SPARSE_ROWS = 0.15, 0.3


class Regressors(NamedTuple):
    """A constant, then the unpenalised covariates (together `free`), then the 0/1 predictors.

    `columns` (P, m) holds them all. A rare predictor also lists the rows of its ones, as
    `ones[column_starts[j] : column_starts[j + 1]]`. If few cells are non-zero, `starts`, `indices` and
    `values` hold the compressed sparse rows; otherwise they are empty.
    """

    columns: np.ndarray
    column_starts: np.ndarray
    ones: np.ndarray
    starts: np.ndarray
    indices: np.ndarray
    values: np.ndarray
    free: int

    @classmethod
    def of(cls, predictors: np.ndarray, covariates: np.ndarray | None = None) -> "Regressors":
        """From 0/1 predictors (m, p) and covariates (m, c) on a scale of about one."""
        rows, free = len(predictors), 1 if covariates is None else 1 + covariates.shape[1]
        columns = np.ones((free + predictors.shape[1], rows), np.float32)
        if covariates is not None:
            columns[1:free] = covariates.T
        columns[free:] = predictors.T
        present = columns != 0
        sizes = present.sum(axis=1)
        is_rare = (sizes < _SPARSE_COLUMN * rows) & (np.arange(len(columns)) >= free)
        ones = (np.flatnonzero(present[is_rare]) % rows).astype(np.uint32)
        by_row = np.ascontiguousarray(present.T[: rows if sizes.sum() < _SPARSE_ROWS * present.size else 0])
        indices = (np.flatnonzero(by_row) % len(columns)).astype(np.uint32)
        values = columns.T[: len(by_row)][by_row]
        return cls(
            columns, _starts(sizes * is_rare), ones, _starts(by_row.sum(axis=1)), indices, values, free
        )


def _starts(sizes: np.ndarray) -> np.ndarray:
    """Unsigned, which spares the kernels numba's check for negative indices."""
    return np.append(0, sizes.cumsum()).astype(np.uint64)
