"""Compiled walks over a network in compressed rows: `indptr` (n + 1,) and sorted `indices` (arcs,).

igraph is not used here for its speed: on a million households, its betweenness and distances from 128 sources
take eight times as long as all the centralities do with these kernels.
"""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hardship.compute.kernel import bare_kernel, vector_kernel

# Keeps the count of a path from vanishing beside the far larger counts of a lattice.
_FEWEST_PATHS = 1e-250
_FITS_IN_CACHE = 100_000


def _prefetch_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pointer, word = ir.IntType(8).as_pointer(), ir.IntType(32)
    kind = ir.FunctionType(ir.VoidType(), [pointer, word, word, word])
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    address = builder.bitcast(builder.gep(data, [arguments[1]]), pointer)
    # To read, into every level of the cache, as data.
    flags = word(0), word(3), word(1)
    builder.call(builder.module.declare_intrinsic("llvm.prefetch", [pointer], kind), [address, *flags])


_prefetch: Any = intrinsic(lambda _, array, place: (types.void(array, types.intp), _prefetch_code))
"""Start fetching `array.flat[place]` from memory, without waiting for it."""


@vector_kernel
def _gather(
    indptr: np.ndarray,
    indices: np.ndarray,
    rows: np.ndarray,
    state: np.ndarray,
    sign: float,
    sums: np.ndarray,
) -> None:
    """For each of `rows`, sum the size of its neighbours' entries of `state` (n, lanes) with this `sign`."""
    lanes = state.shape[1]
    for place in range(len(rows)):
        if state.size > _FITS_IN_CACHE and place + 2 < len(rows):
            for arc in range(indptr[rows[place + 2]], indptr[rows[place + 2] + 1]):
                for lane in range(0, lanes, 8):
                    _prefetch(state, indices[arc] * lanes + lane)
        for lane in range(lanes):
            sums[place, lane] = 0.0
        for arc in range(indptr[rows[place]], indptr[rows[place] + 1]):
            neighbour = np.uint32(indices[arc])
            for lane in range(lanes):
                sums[place, lane] += max(sign * state[neighbour, lane], 0.0)


@vector_kernel
def shortest_paths(indptr: np.ndarray, indices: np.ndarray, sources: np.ndarray, sums: np.ndarray) -> None:
    """Add to `sums` (n, 4) each source's distance, its square, its dependency and its square.

    The dependency of source s on v is 2 Σ_t σ_st(v)/σ_st · d(s,v)/d(s,t). Over all sources it adds up to
    Brandes's sum; in a sample, the ratio of distances keeps a source's neighbours from being overrated.

    The sources are searched together, each in its own SIMD lane. On the way out, `state` holds σ, rescaled
    by level so that it cannot overflow. On the way back, it holds minus what v owes to each of its paths.
    """
    size, lanes = len(sums), len(sources)
    state, gathered = np.zeros((size, lanes)), np.empty((size, lanes))
    distance, scales = np.zeros((size, lanes), np.int32), np.empty((size + 1, lanes))
    # Level l is members[ends[l]:ends[l + 1]]: the households at that distance from any source.
    members, ends = np.empty(size * (lanes + 1) + 1, np.int32), np.zeros(size + 2, np.int32)
    reached, listed = np.zeros(size, np.int32), np.zeros(size, np.int32)
    for lane in range(lanes):
        members[lane], state[sources[lane], lane], scales[0, lane] = sources[lane], 1.0, 1.0
        reached[sources[lane]] += 1
    level, ends[1] = 0, lanes
    while ends[level + 1] > ends[level]:
        level += 1
        begin = end = kept = ends[level]
        for v in members[ends[level - 1] : begin]:
            for arc in range(indptr[v], indptr[v + 1]):
                w = members[end] = indices[arc]
                end += (listed[w] < level) & (reached[w] < lanes)
                listed[w] = level
        if 50 * (end - begin) > size:
            # Taking a wide level in order of memory saves most of the cache misses.
            end = begin
            for w in range(size):
                members[end] = w
                end += (listed[w] == level) & (reached[w] < lanes)
        _gather(indptr, indices, members[begin:end], state, 1.0, gathered)
        for lane in range(lanes):
            scales[level, lane] = _FEWEST_PATHS
        for place in range(end - begin):
            w, arrivals = members[begin + place], 0
            for lane in range(lanes):
                arrives = (state[w, lane] == 0) & (gathered[place, lane] > 0)
                paths = (
                    max(gathered[place, lane] / scales[level - 1, lane], _FEWEST_PATHS) if arrives else 0.0
                )
                state[w, lane] += paths
                distance[w, lane] += arrives * level
                scales[level, lane] = max(scales[level, lane], paths)
                arrivals += arrives
            sums[w, 0] += arrivals * level
            sums[w, 1] += arrivals * level * level
            reached[w] += arrivals
            members[kept] = w
            kept += arrivals > 0
        ends[level + 1] = kept
    for away in range(level - 1, 0, -1):
        own = members[ends[away] : ends[away + 1]]
        _gather(indptr, indices, own, state, -1.0, gathered)
        for place in range(len(own)):
            v, total, squares = own[place], 0.0, 0.0
            for lane in range(lanes):
                here, paths = distance[v, lane] == away, state[v, lane]
                through = gathered[place, lane] * paths / scales[away, lane] if here else 0.0
                state[v, lane] = -(1.0 / away + through) / paths if here else paths
                total += through
                squares += through * through
            sums[v, 2] += 2.0 * away * total
            sums[v, 3] += 4.0 * away * away * squares


@bare_kernel
def leading_eigenvectors(
    indptr: np.ndarray,
    indices: np.ndarray,
    starts: np.ndarray,
    work: int,
    vector: np.ndarray,
    following: np.ndarray,
) -> float:
    """Fill `vector` (n,), given as ones, with each village's unit eigenvector: power iteration on A + I.

    A village stops when no entry moves by 1e-12, or after `work` arcs. Returns the largest last move.
    `following` (n,) is scratch.
    """
    worst = 0.0
    for village in range(len(starts) - 1):
        first, last = starts[village], starts[village + 1]
        moved = 0.0
        for _ in range(min(20_000, max(100, work // (indptr[last] - indptr[first] + 1)))):
            squares = 0.0
            for v in range(first, last):
                total = vector[v]
                # Unsigned indices spare the test for negative ones, which costs more than the sum.
                for arc in range(np.uint32(indptr[v]), np.uint32(indptr[v + 1])):
                    total += vector[np.uint32(indices[arc])]
                following[v] = total
                squares += total * total
            moved, scale = 0.0, squares**-0.5
            for v in range(first, last):
                value = following[v] * scale if following[v] > 1e-100 else 0.0
                moved = max(moved, abs(value - vector[v]))
                vector[v] = value
            if moved < 1e-12:
                break
        worst = max(worst, moved)
    return worst


@bare_kernel
def short_walks(
    indptr: np.ndarray,
    indices: np.ndarray,
    values: np.ndarray,
    origins: np.ndarray,
    goals: np.ndarray,
    scratch: np.ndarray,
    walks: np.ndarray,
) -> None:
    """Fill `walks` (3, pairs) with the entries (origin, goal) of S, S² and S³, for symmetric S = `values`.

    `scratch` is (n,) zeros, and is left so.
    """
    for pair in range(len(origins)):
        origin, goal = origins[pair], goals[pair]
        for arc in range(indptr[goal], indptr[goal + 1]):
            scratch[indices[arc]] = values[arc]
        two, three = 0.0, 0.0
        for arc in range(indptr[origin], indptr[origin + 1]):
            middle, rest = indices[arc], 0.0
            two += values[arc] * scratch[middle]
            if indptr[middle + 1] - indptr[middle] <= 16 * (indptr[goal + 1] - indptr[goal]):
                for second in range(indptr[middle], indptr[middle + 1]):
                    rest += values[second] * scratch[indices[second]]
            else:
                # Bisect a hub's row: reading it once for each of its neighbours would take degree² steps.
                for third in range(indptr[goal], indptr[goal + 1]):
                    low, high = indptr[middle], indptr[middle + 1] - 1
                    while low < high:
                        half = (low + high) // 2
                        if indices[half] < indices[third]:
                            low = half + 1
                        else:
                            high = half
                    if indices[low] == indices[third]:
                        rest += values[low] * values[third]
            three += values[arc] * rest
        walks[0, pair], walks[1, pair], walks[2, pair] = scratch[origin], two, three
        for arc in range(indptr[goal], indptr[goal + 1]):
            scratch[indices[arc]] = 0.0
