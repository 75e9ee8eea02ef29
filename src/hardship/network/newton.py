"""The pieces of one proximal Newton step for a logistic lasso."""

import numpy as np

from hardship.compute.kernel import kernel, vector_kernel

# Rows are taken in blocks that stay in the processor's cache between the two passes.
_BLOCK = 1024
# Added to the Hessian's diagonal, in proportion, so that collinear predictors can still be factored.
_JITTER = 1e-11


@vector_kernel
def evaluate(
    columns: np.ndarray,
    outcome: np.ndarray,
    weights: np.ndarray,
    beta: np.ndarray,
    gradient: np.ndarray,
    curvature: np.ndarray,
    work: np.ndarray,
) -> float:
    """Return Σ w·(log(1 + e^η) − y·η) at η = β·columns, for columns (P, m).

    Fills `gradient` (P) and `curvature` (m) = w·p·(1 − p). The exponential and the logarithm are series,
    good to 1e-13, because calls to the C library would keep the loop out of SIMD lanes.
    """
    size, rows = columns.shape
    loss = 0.0
    for j in range(size):
        gradient[j] = 0.0
    for first in range(0, rows, _BLOCK):
        last = min(first + _BLOCK, rows)
        y, w, v = outcome[first:last], weights[first:last], curvature[first:last]
        for i in range(last - first):
            work[i] = 0.0
        for j in range(size):
            slope, x = beta[j], columns[j, first:last]
            if slope != 0.0:
                for i in range(last - first):
                    work[i] += slope * x[i]
        for i in range(last - first):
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
            loss += w[i] * (2 * s * log + max(eta, 0.0) - y[i] * eta)
            v[i] = w[i] * t * larger * larger
            work[i] = w[i] * ((larger if eta > 0 else t * larger) - y[i])
        for j in range(size):
            total, x = 0.0, columns[j, first:last]
            for i in range(last - first):
                total += work[i] * x[i]
            gradient[j] += total
    return loss


@kernel
def fill_hessian(
    starts: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    curvature: np.ndarray,
    ridge: np.ndarray,
    hessian: np.ndarray,
) -> None:
    """Fill `hessian` (P, P) with X′·diag(curvature)·X + diag(ridge), for X as compressed sparse rows."""
    size = len(hessian)
    for j in range(size):
        for k in range(size):
            hessian[j, k] = 0.0
    for i in range(len(curvature)):
        first = starts[i]
        for a in range(first, starts[i + 1]):
            scaled, j = curvature[i] * values[a], indices[a]
            for b in range(first, a + np.uint64(1)):
                hessian[j, indices[b]] += scaled * values[b]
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
