"""The rows of a set of logistic regressions, and the pass over them that eight regressions share."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hardship.analyses.network.lasso.lanes import (
    LANES,
    add_to,
    aligned,
    load,
    marked,
    store,
    where_positive,
    zeros,
)
from hardship.compute.kernel import bare_kernel

# The outcomes that one word of marks holds.
GROUP = 32
# Rows go through each stage of a pass this many at a time: short loops overlap better in the processor.
_RUN = 128


class Listed(NamedTuple):
    """Row i has the free terms `background[profile[i]]`, and a 1 in terms `ones[starts[i] : starts[i + 1]]`.

    Positions are unsigned, which spares the kernels numba's check for negative indices.
    """

    starts: np.ndarray
    ones: np.ndarray
    profile: np.ndarray
    background: np.ndarray


class Pass(NamedTuple):
    """One regression in each lane: its coefficients `beta` (P), and `masks` (2) for its two bits of a mark.

    A pass leaves the `loss` (1), the `gradient` (P) and the lower triangle of the `hessian`, row by row.
    """

    beta: np.ndarray
    masks: np.ndarray
    loss: np.ndarray
    gradient: np.ndarray
    hessian: np.ndarray
    by_row: np.ndarray
    by_term: np.ndarray
    terms: np.ndarray

    @classmethod
    def empty(cls, size: int) -> "Pass":
        ends = np.cumsum([size, 1, size, size * (size + 1) // 2, 2 * _RUN, size]).tolist()
        cells = aligned(ends[-1], LANES)
        beta, *others = (cells[start:end] for start, end in zip([0, *ends], ends, strict=False))
        return cls._make([beta, np.zeros((2, LANES), np.uint64), *others, np.zeros(size, np.uint32)])


@dataclass(frozen=True)
class Regressors:
    """The P terms are a constant, the unpenalised covariates (together `free`), and the 0/1 predictors.

    The rows are held in the `order` of their background and their number of ones, which makes a pass's
    branches predictable. Outcomes come in groups of one `width`. In `marks` (groups, m), bit j tells that a
    row is a case of the group's outcome j, and bit `GROUP` + j that it is at risk.
    """

    listed: Listed
    order: np.ndarray
    predictors: sparse.csr_array
    outcomes: np.ndarray | None
    marks: np.ndarray
    width: int

    @classmethod
    def of(
        cls,
        predictors: np.ndarray,
        covariates: np.ndarray | None = None,
        profile: np.ndarray | None = None,
        outcomes: np.ndarray | None = None,
    ) -> "Regressors":
        """From 0/1 `predictors` (m, p), and `covariates` on a scale of about one: (m, c), or by `profile`.

        `outcomes` (m, t) are 1, 0, or -1 for a row that is not at risk. Without them, each predictor is
        regressed on the others.
        """
        # The kernels check no index, so the rows' counts must be those of the ones that are listed.
        (rows, size), predictors = predictors.shape, predictors == 1
        if profile is None:
            profile = np.zeros(rows, np.intp) if covariates is None else np.arange(rows)
        covariates = np.empty((1, 0)) if covariates is None else covariates
        background = np.ascontiguousarray(np.column_stack([np.ones(len(covariates)), covariates]))
        counts = predictors.sum(axis=1, dtype=np.int16)
        order = np.lexsort((counts, profile.astype(np.min_scalar_type(len(background)))))
        predictors, starts = predictors[order], np.append(0, counts[order].cumsum(dtype=np.int64))
        ones = np.flatnonzero(predictors) % size
        parts = (part.astype(np.uint32) for part in (starts, ones + background.shape[1], profile[order]))
        listed = Listed._make([*parts, background])

        outcomes = None if outcomes is None else outcomes[order]
        answers = predictors if outcomes is None else outcomes
        bits = np.zeros((-(-answers.shape[1] // GROUP), rows, 2, GROUP), bool)
        width = -(-answers.shape[1] // len(bits))
        for number, group in enumerate(bits):
            part = answers[:, number * width : (number + 1) * width]
            group[:, 0, : part.shape[1]], group[:, 1, : part.shape[1]] = part == 1, part >= 0
        marks = np.packbits(bits, bitorder="little").view("<u8").reshape(bits.shape[:2])
        table = sparse.csr_array((np.ones(len(ones)), ones, starts), (rows, size))
        return cls(listed, order, table.T, outcomes, marks, width)

    @property
    def free(self) -> int:
        return self.listed.background.shape[1]

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of outcomes and of terms."""
        size = self.predictors.shape[0]
        return size if self.outcomes is None else self.outcomes.shape[1], self.free + size

    def totals(self, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Under `weights` (…, m), each outcome's rows (…, t), cases (…, t) and ones (…, t or 1, p)."""
        weights = weights.take(self.order, axis=-1)[..., None, :]
        if self.outcomes is not None:
            weights = weights * (self.outcomes.T >= 0)
        ones = (self.predictors @ weights.reshape(-1, len(self.order)).T).T.reshape(*weights.shape[:-1], -1)
        cases = ones[..., 0, :] if self.outcomes is None else (weights * (self.outcomes.T == 1)).sum(axis=-1)
        return np.broadcast_to(weights.sum(axis=-1), cases.shape), cases, ones

    def evaluate(
        self, weights: np.ndarray, outcomes: np.ndarray, coefficients: np.ndarray, curved: bool = False
    ) -> tuple[np.ndarray, np.ndarray]:
        """The losses of these `outcomes` (k) at `coefficients` (k, P); if `curved`, Hessians (k, P, P)."""
        size, weights = self.shape[1], weights[self.order].astype(float)
        rows, found = np.flatnonzero(weights).astype(np.uint32), Pass.empty(size)
        weights, terms = weights[rows], np.arange(size if curved else 0)
        low, high = np.minimum.outer(terms, terms), np.maximum.outer(terms, terms)
        losses, hessians = np.empty(len(outcomes)), np.empty((len(outcomes), *low.shape))
        for group, marks in enumerate(self.marks):
            members = np.flatnonzero(outcomes // self.width == group)
            masks = np.uint64(1) << (outcomes[members] % self.width + [[0], [GROUP]]).astype(np.uint64)
            for start in range(0, len(members), LANES):
                part = members[start : start + LANES]
                found.beta[:, : len(part)] = coefficients[part].T
                found.masks[:, : len(part)] = masks[:, start : start + LANES]
                evaluate(self.listed, marks, rows, weights, found, curved)
                losses[part] = found.loss[0, : len(part)]
                if curved:
                    hessians[part] = found.hessian[high * (high + 1) // 2 + low, : len(part)].T
        return losses, hessians


@bare_kernel
def evaluate(
    listed: Listed, marks: np.ndarray, rows: np.ndarray, weights: np.ndarray, found: Pass, curved: bool
) -> None:
    """The loss Σ w·(log(1 + e^η) − y·η) over these `rows`, at η = Xβ, with its derivatives. The Hessian's
    rows for the predictors are filled only if `curved`.

    The exponential and the logarithm are series, good to 1e-13, because the C library has no lanes.
    """
    starts, ones, profile, background = listed
    beta, masks, total_loss, gradient, hessian, by_row, by_term, terms = found
    size, free = len(beta), background.shape[1]
    for j in range(size):
        store(gradient, j, zeros())
    for pair in range(len(hessian) if curved else free * (free + 1) >> 1):
        store(hessian, pair, zeros())
    loss, first = zeros(), 0
    while first < len(rows):
        own, used, base = background[profile[rows[first]]], 0, zeros()
        for j in range(free):
            if own[j] != 0.0:
                base, terms[used] = base + own[j] * load(beta, j), j
                used += 1
        count, most = 0, min(_RUN, len(rows) - first)
        while count < most and profile[rows[first + count]] == profile[rows[first]]:
            i, eta = rows[first + count], base
            for a in range(starts[i], starts[i + 1]):
                eta = eta + load(beta, ones[a])
            store(by_row, 2 * count, eta)
            count += 1
        for r in range(count):
            eta = load(by_row, 2 * r)
            u = max(min(eta, 0.0 - eta), -40.0) * (1 / 128)
            v = u * u
            even = 1 / 2 + v * (1 / 24 + v * (1 / 720 + v * (1 / 40320 + v * (1 / 3628800))))
            odd = 1 / 6 + v * (1 / 120 + v * (1 / 5040 + v * (1 / 362880)))
            t = 1.0 + u + v * (even + u * odd)
            for _ in range(7):
                t = t * t
            store(by_row, 2 * r + 1, t)
        residuals = curvatures = zeros()
        for r in range(count):
            eta, t, mark = load(by_row, 2 * r), load(by_row, 2 * r + 1), marks[rows[first + r]]
            outcome, weight = marked(masks, 0, mark), marked(masks, 1, mark) * weights[first + r]
            # Now t = e^−|η|, and log(1 + t) = 2·atanh(s) with s = t / (2 + t).
            both = 1.0 / ((1.0 + t) * (2.0 + t))
            larger, s = both * (2.0 + t), both * ((1.0 + t) * t)
            z = s * s
            v = z * z
            even = 1.0 + v * (1 / 5 + v * (1 / 9 + v * (1 / 13 + v * (1 / 17 + v * (1 / 21 + v * (1 / 25))))))
            odd = 1 / 3 + v * (1 / 7 + v * (1 / 11 + v * (1 / 15 + v * (1 / 19 + v * (1 / 23)))))
            loss = loss + weight * (2.0 * s * (even + z * odd) + (max(eta, 0.0) - outcome * eta))
            residual = weight * (where_positive(eta, larger, t * larger) - outcome)
            curvature = weight * t * larger * larger
            residuals, curvatures = residuals + residual, curvatures + curvature
            store(by_row, 2 * r, residual)
            store(by_row, 2 * r + 1, curvature)
        for r in range(count):
            i, residual, curvature = rows[first + r], load(by_row, 2 * r), load(by_row, 2 * r + 1)
            start = starts[i]
            for a in range(start, starts[i + 1]):
                k = np.int64(ones[a])
                add_to(gradient, k, residual)
                if curved:
                    add_to(by_term, k, curvature)
                    for b in range(start, a):
                        add_to(hessian, (k * (k + 1) >> 1) + np.int64(ones[b]), curvature)
        # The run's rows share their free terms, which therefore multiply whole sums.
        for a in range(used):
            k = np.int64(terms[a])
            add_to(gradient, k, own[k] * residuals)
            for b in range(a + 1):
                add_to(hessian, (k * (k + 1) >> 1) + np.int64(terms[b]), own[k] * own[terms[b]] * curvatures)
        for j in range(free, size if curved else 0):
            curvature, row = load(by_term, j), j * (j + 1) >> 1
            store(by_term, j, zeros())
            add_to(hessian, row + j, curvature)
            for b in range(used):
                add_to(hessian, row + np.int64(terms[b]), own[terms[b]] * curvature)
        first += count
    store(total_loss, 0, loss)
