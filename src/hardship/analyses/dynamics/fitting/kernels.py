"""The compiled loops of the latent Markov model.

K states, T waves, H distinct histories, J items, C categories, R distinct answer patterns.
The callers make the arrays, which spares the time to compile that.
"""

import numpy as np

from hardship.compute.kernel import bare_vector_kernel

# Histories pass in blocks, with the history as the innermost index, so that the loops fill SIMD lanes.
LANES = 256
_LEAST_EMISSION = 1e-200
_LEAST_PRODUCT = 1e-100


@bare_vector_kernel
def emissions(
    patterns: np.ndarray, context: np.ndarray, slots: np.ndarray, response: np.ndarray, emission: np.ndarray
) -> None:
    """Fill `emission` (K, R) with P(pattern | state), the items' product of response[k, 1 + answer, slot].

    `patterns` (R, J) has −1 for no answer. Item j of pattern r uses column slots[context[r], j] of
    `response` (K, 1 + C, slots), whose ones for no answer spare the loop a branch that is hard to predict.
    """
    for k in range(len(response)):
        for r in range(len(patterns)):
            product, own = 1.0, context[r]
            for j in range(patterns.shape[1]):
                product *= response[k, np.uint8(patterns[r, j] + 1), slots[own, j]]
            emission[k, r] = product + _LEAST_EMISSION


@bare_vector_kernel
def tally_answers(
    patterns: np.ndarray, context: np.ndarray, slots: np.ndarray, shown: np.ndarray, answers: np.ndarray
) -> None:
    """Add the counts by pattern, `shown` (K, R), to `answers` (K, 1 + C, slots), with no answer first."""
    for k in range(len(shown)):
        for r in range(len(patterns)):
            count, own = shown[k, r], context[r]
            for j in range(patterns.shape[1]):
                answers[k, np.uint8(patterns[r, j] + 1), slots[own, j]] += count


@bare_vector_kernel
def forward_backward(
    route: np.ndarray,
    seen: np.ndarray,
    mass: np.ndarray,
    chain: np.ndarray,
    emission: np.ndarray,
    moves: np.ndarray,
    shown: np.ndarray,
    pairs: np.ndarray,
    work: np.ndarray,
    step: np.ndarray,
) -> float:
    """Return Σ mass·log P(history), and add the expected counts to `moves` and `shown`.

    History h enters wave t by the matrix chain[:, :, route[t, h]], the first wave from a notional state 0,
    and shows pattern seen[t, h]. With α_t = (α_t−1·chain) ∘ e_t / c_t and β_t−1 = chain·(e_t ∘ β_t) / c_t,
    P(j at t − 1, k at t | history) = α_t−1[j]·chain[j, k]·e_t[k]·β_t[k] / c_t. That times the mass goes
    to `moves` (shaped as `chain`) and, unless it is empty, to `pairs` (T, K, K, H). α_t ∘ β_t goes to
    `shown` (shaped as `emission`). `work` (2, T + 1, K, LANES) and `step` (T + 2, K, K, LANES) are scratch.
    """
    waves, histories = seen.shape
    states = len(emission)
    alpha, emitted, beta = work[0], work[1], work[1, waves]
    scale, product, differs = beta[0], step[waves, 0, 0], step[waves + 1, 0, 0]
    loglik = 0.0
    for first in range(0, histories, LANES):
        n = LANES if first + LANES < histories else histories - first
        weight = mass[first:]
        for i in range(n):
            alpha[0, 0, i] = product[i] = 1.0
        for t in range(waves):
            way, pattern = route[t, first:], seen[t, first:]
            others = 0
            for i in range(n - 1):
                others += way[i + 1] != way[i]
            for i in range(n):
                scale[i] = 0.0
            differs[t] = others
            for k in range(states):
                now = alpha[t + 1, k]
                for i in range(n):
                    now[i] = 0.0
                    emitted[t, k, i] = emission[k, pattern[i]]
                for j in range(states if t else 1):
                    if others:
                        for i in range(n):
                            step[t, j, k, i] = chain[j, k, way[i]]
                        for i in range(n):
                            now[i] += step[t, j, k, i] * alpha[t, j, i]
                    else:
                        shared = chain[j, k, way[0]]
                        for i in range(n):
                            now[i] += shared * alpha[t, j, i]
                for i in range(n):
                    now[i] *= emitted[t, k, i]
                    scale[i] += now[i]
            small = 0
            for i in range(n):
                product[i] *= scale[i]
                small += product[i] < _LEAST_PRODUCT
                scale[i] = 1.0 / scale[i]
            for k in range(states):
                for i in range(n):
                    alpha[t + 1, k, i] *= scale[i]
                    emitted[t, k, i] *= scale[i]
            # A logarithm costs as much as a wave, so it waits until the product might underflow.
            if small or t == waves - 1:
                for i in range(n):
                    loglik += weight[i] * np.log(product[i])
                    product[i] = 1.0

        for k in range(states):
            for i in range(n):
                beta[k, i] = weight[i]
        for t in range(waves - 1, -1, -1):
            way, pattern = route[t, first:], seen[t, first:]
            for i in range(n):
                for k in range(states):
                    shown[k, pattern[i]] += alpha[t + 1, k, i] * beta[k, i]
            for k in range(states):
                for i in range(n):
                    emitted[t, k, i] *= beta[k, i]
                    beta[k, i] = 0.0
            for j in range(states if t else 1):
                for k in range(states):
                    # Each step's probability gives way to its flow, which is all that is still needed.
                    flow = step[t, j, k]
                    if differs[t]:
                        for i in range(n):
                            onward = flow[i] * emitted[t, k, i]
                            beta[j, i] += onward
                            flow[i] = onward * alpha[t, j, i]
                    else:
                        shared, total = chain[j, k, way[0]], 0.0
                        for i in range(n):
                            onward = shared * emitted[t, k, i]
                            beta[j, i] += onward
                            flow[i] = onward * alpha[t, j, i]
                            total += flow[i]
                        moves[j, k, way[0]] += total
                    if len(pairs):
                        kept = pairs[t, j, k, first:]
                        for i in range(n):
                            kept[i] = flow[i]
            if 4 * differs[t] > n:
                for j in range(states if t else 1):
                    for i in range(n):
                        for k in range(states):
                            moves[j, k, way[i]] += step[t, j, k, i]
            elif differs[t]:
                # Adding to one place again and again is slow, so each run of one column is summed first.
                start = 0
                for end in range(1, n + 1):
                    if end == n or way[end] != way[start]:
                        for j in range(states if t else 1):
                            for k in range(states):
                                total = 0.0
                                for at in range(np.uint64(start), np.uint64(end)):
                                    total += step[t, j, k, at]
                                moves[j, k, way[start]] += total
                        start = end
    return loglik


@bare_vector_kernel
def lbfgs_direction(
    direction: np.ndarray,
    curvature: np.ndarray,
    steps: np.ndarray,
    changes: np.ndarray,
    stored: int,
    factors: np.ndarray,
) -> None:
    """Turn a gradient into the L-BFGS `direction`, by the two-loop recursion from the diagonal 1/`curvature`.

    `steps` and `changes` (memory, P) are rings that have taken `stored` steps and falls in the gradient,
    each pair scaled to an inner product of 1. `factors` (memory,) is scratch.
    """
    memory, size = steps.shape
    oldest = stored - memory if stored > memory else 0
    for age in range(stored - 1, oldest - 1, -1):
        m, factor = age % memory, 0.0
        for p in range(size):
            factor += steps[m, p] * direction[p]
        for p in range(size):
            direction[p] -= factor * changes[m, p]
        factors[m] = factor
    for p in range(size):
        direction[p] /= curvature[p]
    for age in range(oldest, stored):
        m = age % memory
        factor = factors[m]
        for p in range(size):
            factor -= changes[m, p] * direction[p]
        for p in range(size):
            direction[p] += factor * steps[m, p]
