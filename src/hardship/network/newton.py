"""The pieces of one proximal Newton step for a logistic lasso."""

import numpy as np

from hardship.compute.kernel import vector_kernel
from hardship.network.regressors import Regressors

# Added to the Hessian's diagonal, in proportion, so that collinear predictors can still be factored.
_JITTER = 1e-11


@vector_kernel
def evaluate(
    regressors: Regressors,
    outcome: np.ndarray,
    weights: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    work: np.ndarray,
) -> float:
    """Return Σ w·(log(1 + e^η) − y·η) at η = Xβ, for X (m, P). `work` is (m).

    Fills `gradient` (P) and `curvature` (m) = w·p·(1 − p). The exponential and the logarithm are series,
    good to 1e-13, because calls to the C library would keep the loop out of SIMD lanes.
    """
    columns, starts, ones = regressors.columns, regressors.column_starts, regressors.ones
    size, rows = columns.shape
    for i in range(rows):
        work[i] = 0.0
    for j in range(size):
        slope = beta[j]
        if slope != 0.0 and starts[j] < starts[j + 1]:
            for a in range(starts[j], starts[j + 1]):
                work[ones[a]] += slope
        elif slope != 0.0:
            for i in range(rows):
                work[i] += slope * columns[j, i]
    loss = 0.0
    for i in range(rows):
        eta = work[i]
        u = -min(abs(eta), 40.0) / 128
        t = 1 / 720 + u * (1 / 5040 + u * (1 / 40320 + u * (1 / 362880 + u / 3628800)))
        t = 1 + u * (1 + u * (1 / 2 + u * (1 / 6 + u * (1 / 24 + u * (1 / 120 + u * t)))))
        t *= t
        t *= t
        t *= t
        t *= t
        t *= t
        t *= t
        t *= t
        # Now t = e^−|η|, and log(1 + t) = 2·atanh(s) with s = t / (2 + t).
        both = 1 / ((1 + t) * (2 + t))
        larger, s = both * (2 + t), both * (1 + t) * t
        z = s * s
        log = 1 / 13 + z * (1 / 15 + z * (1 / 17 + z * (1 / 19 + z * (1 / 21 + z * (1 / 23 + z / 25)))))
        log = 1 + z * (1 / 3 + z * (1 / 5 + z * (1 / 7 + z * (1 / 9 + z * (1 / 11 + z * log)))))
        loss += weights[i] * (2 * s * log + max(eta, 0.0) - outcome[i] * eta)
        curvature[i] = weights[i] * t * larger * larger
        work[i] = weights[i] * ((larger if eta > 0 else t * larger) - outcome[i])
    for j in range(size):
        total = 0.0
        if starts[j] < starts[j + 1]:
            for a in range(starts[j], starts[j + 1]):
                total += work[ones[a]]
        else:
            for i in range(rows):
                total += work[i] * columns[j, i]
        gradient[j] = total
    return loss


@vector_kernel
def fill_hessian(
    regressors: Regressors, curvature: np.ndarray, ridge: np.ndarray, hessian: np.ndarray, work: np.ndarray
) -> None:
    """Fill `hessian` (P, P) with X′·diag(curvature)·X + diag(ridge). `work` is (m)."""
    columns, starts, indices, values = (
        regressors.columns,
        regressors.starts,
        regressors.indices,
        regressors.values,
    )
    size, rows = columns.shape
    dense_rows = 0 if len(indices) else rows
    for j in range(size):
        for i in range(dense_rows):
            work[i] = curvature[i] * columns[j, i]
        for k in range(j + 1):
            total = 0.0
            for i in range(dense_rows):
                total += work[i] * columns[k, i]
            hessian[j, k] = total
    for i in range(rows - dense_rows):
        first = starts[i]
        for a in range(first, starts[i + 1]):
            scaled, row = curvature[i] * values[a], indices[a]
            for b in range(first, a + np.uint64(1)):
                hessian[row, indices[b]] += scaled * values[b]
    for j in range(size):
        hessian[j, j] = hessian[j, j] * (1 + _JITTER) + ridge[j] + 1e-30
        for k in range(j):
            hessian[k, j] = hessian[j, k]


@vector_kernel
def solve_quadratic(
    hessian: np.ndarray,
    gradient: np.ndarray,
    anchor: np.ndarray,
    penalty: np.ndarray,
    beta: np.ndarray,
    active: np.ndarray,
    count: int,
    factor: np.ndarray,
    factored: int,
    work: np.ndarray,
) -> int:
    """Move `beta` to the exact minimum of g′d + d′Hd/2 + Σ penalty·|β|, where d = β − anchor.

    An active-set method. `active[:count]` lists the non-zero and the unpenalised coefficients, and the new
    count is returned. The first `factored` rows of `factor` hold their Cholesky factor, with its diagonal
    inverted; it is complete on return. An infinite penalty bars a predictor. `work` is (3, P).
    """
    size = len(beta)
    slope, step, sign = work[0], work[1], work[2]
    for j in range(size):
        sign[j] = np.sign(beta[j])
    solved = False
    for _ in range(50 * size):
        moved = 0.0
        for j in range(size):
            step[j] = beta[j] - anchor[j]
            moved = max(moved, abs(step[j]))
        for j in range(size):
            if (sign[j] == 0.0) == solved or (penalty[j] == 0.0 and not solved):
                total = gradient[j]
                for k in range(size):
                    total += hessian[j, k] * step[k]
                slope[j] = total
        if solved:
            # The slack keeps a copy of an active predictor from entering through rounding alone.
            entering, worst = -1, 1 + 1e-9
            for j in range(size):
                if sign[j] == 0.0 and penalty[j] > 0.0:
                    excess = (abs(slope[j]) - 4 * _JITTER * hessian[j, j] * moved) / penalty[j]
                    if excess > worst:
                        entering, worst = j, excess * (1 + 1e-9)
            if entering < 0:
                break
            active[count], sign[entering] = entering, -np.sign(slope[entering])
            count += 1
            solved = False
            continue
        for a in range(count):
            j = active[a]
            if a >= factored:
                for b in range(a + 1):
                    total = hessian[j, active[b]]
                    for c in range(b):
                        total -= factor[a, c] * factor[b, c]
                    if b < a:
                        factor[a, b] = total * factor[b, b]
                    else:
                        factor[a, a] = 1 / np.sqrt(max(total, _JITTER * hessian[j, j]))
            total = -slope[j] - penalty[j] * sign[j]
            for c in range(a):
                total -= factor[a, c] * step[c]
            step[a] = total * factor[a, a]
        factored = count
        share, leaving = 1.0, -1
        for a in range(count - 1, -1, -1):
            step[a] *= factor[a, a]
            move, j = step[a], active[a]
            for c in range(a):
                step[c] -= factor[a, c] * move
            if penalty[j] > 0.0 and (beta[j] + share * move) * sign[j] < 0.0:
                share, leaving = -beta[j] / move, a
        for a in range(count):
            beta[active[a]] += share * step[a]
        solved = leaving < 0
        if not solved:
            beta[active[leaving]] = sign[active[leaving]] = 0.0
            count -= 1
            factored = leaving
            for a in range(leaving, count):
                active[a] = active[a + 1]
    return count
