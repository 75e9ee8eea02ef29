"""Compiled walks over a network in compressed rows: `indptr` (n + 1,) and sorted `indices` (arcs,).

A village is the range of households from `first` up to `last`.
"""

import numpy as np

from hardship.compute.kernel import kernel


@kernel
def shortest_paths(
    indptr: np.ndarray,
    indices: np.ndarray,
    first: int,
    last: int,
    sources: np.ndarray,
    farthest: int,
    between: bool,
    sums: np.ndarray,
) -> None:
    """Add each source's part to `sums` (last − first, 4): distance up to `farthest`, its square, and, if
    `between`, dependency and its square.

    The dependency of source s on v is 2 Σ_t σ_st(v)/σ_st · d(s,v)/d(s,t). Over all sources it adds up to
    Brandes's sum; in a sample, the ratio of distances keeps a source's neighbours from being overrated.
    """
    size = last - first
    distance = np.empty(size, np.int32)
    queue = np.empty(size, np.int32)
    paths = np.empty(size, np.float64)
    owed = np.empty(size, np.float64)
    ends = np.empty(size + 1, np.int32)
    onward = np.empty((indptr[last] - indptr[first]) // 2 + 1, np.int32)
    for member in range(size):
        distance[member] = -1
        paths[member] = 0.0
    for source in sources:
        queue[0] = source - first
        distance[queue[0]] = 0
        paths[queue[0]] = 1.0
        head, tail, steps, level, largest, scale = 0, 1, 0, 0, 1.0, 1.0
        ends[0] = 0
        while head < tail:
            if distance[queue[head]] > level:
                # Path counts overflow in a large lattice, so each level hands them on rescaled.
                level, scale, largest = level + 1, 1.0 / largest, 1e-250
                if size > 2000 and 50 * (tail - head) > size:
                    # Taking a wide level in order of memory saves most of the cache misses.
                    tail = head
                    for member in range(size):
                        if distance[member] == level:
                            queue[tail] = member
                            tail += 1
            v, begin = queue[head], steps
            for arc in range(indptr[first + v], indptr[first + v + 1]):
                w = indices[arc] - first
                onward[steps] = w
                steps += int(np.uint32(distance[w]) > np.uint32(level))  # unseen, or one level on
            owed[v] = max(paths[v] * scale, 1e-250)
            for step in range(begin, steps):
                w = onward[step]
                if distance[w] < 0:
                    distance[w] = level + 1
                    queue[tail] = w
                    tail += 1
                paths[w] += owed[v]
                largest = max(largest, paths[w])
            head += 1
            ends[head] = steps
        for place in range(tail - 1, -1, -1):
            v = queue[place]
            away = float(min(distance[v], farthest))
            sums[v, 0] += away
            sums[v, 1] += away * away
            if between and place > 0:
                through = 0.0
                for step in range(ends[place], ends[place + 1]):
                    through += owed[onward[step]]
                through *= owed[v]
                owed[v] = (1.0 / distance[v] + through) / paths[v]
                through *= 2.0 * distance[v]
                sums[v, 2] += through
                sums[v, 3] += through * through
            distance[v] = -1
            paths[v] = 0.0


@kernel
def leading_eigenvectors(
    indptr: np.ndarray, indices: np.ndarray, starts: np.ndarray, work: int, vector: np.ndarray
) -> float:
    """Fill `vector` (n,), given as ones, with each village's unit eigenvector: power iteration on A + I.

    A village stops when no entry moves by 1e-12, or after `work` arcs. Returns the largest last move.
    """
    following = np.empty(len(vector), np.float64)
    worst = 0.0
    for village in range(len(starts) - 1):
        first, last = starts[village], starts[village + 1]
        moved = 0.0
        for _ in range(min(20_000, max(100, work // (indptr[last] - indptr[first] + 1)))):
            squares = 0.0
            for v in range(first, last):
                total = vector[v]
                for arc in range(indptr[v], indptr[v + 1]):
                    total += vector[indices[arc]]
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


@kernel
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


@kernel
def classify_iteratively(
    indptr: np.ndarray,
    indices: np.ndarray,
    ranges: np.ndarray,
    fixed: np.ndarray,
    slopes: np.ndarray,
    start: np.ndarray,
    settled: np.ndarray,
    damping: float,
    cut: float,
    tolerance: int,
    rounds: int,
    log_odds: np.ndarray,
) -> None:
    """The paper's iterative classification in the villages `ranges` (k, 2), from the classes `start` (n,).

    With c joined neighbours out of d, pull = slopes · (c > 0, c, c/d). Each round sets `log_odds` (n,) to
    `fixed` + damping·pull + (1 − damping)·last round's, and classes all households at once by `cut`,
    except the `settled`.
    """
    joined = np.empty(len(fixed), np.bool_)
    count = np.empty(len(fixed), np.int32)
    for village in range(len(ranges)):
        first, last = ranges[village, 0], ranges[village, 1]
        for v in range(first, last):
            joined[v], count[v], log_odds[v] = False, 0, 0.0
        for turn in range(rounds + 1):
            changed = 0
            for v in range(first, last):
                now = start[v] if turn == 0 or settled[v] else log_odds[v] >= cut
                if now != joined[v]:
                    joined[v] = now
                    changed += 1
                    for arc in range(indptr[v], indptr[v + 1]):
                        count[indices[arc]] += 1 if now else -1
            if turn == rounds or (turn > 0 and changed <= tolerance):
                break
            weight = 1.0 if turn == 0 else damping
            for v in range(first, last):
                newest = fixed[v]
                if count[v] > 0:
                    newest += slopes[0] + count[v] * (slopes[1] + slopes[2] / (indptr[v + 1] - indptr[v]))
                log_odds[v] += weight * (newest - log_odds[v])


@kernel
def pass_word(
    indptr: np.ndarray,
    indices: np.ndarray,
    chance: np.ndarray,
    sources: np.ndarray,
    horizons: np.ndarray,
    state: np.uint64,
    heard: np.ndarray,
    members: np.ndarray,
    ends: np.ndarray,
) -> int:
    """Simulate word of mouth in one village, once for each row of `sources` (runs, k), over `horizons`.

    In each period, everyone who has heard tells each neighbour with the arc's `chance`. `members` receives
    those who heard, run after run and in order of time; `ends` (runs, periods + 1) how far it is filled
    after each period. `heard` is (n,) False, and is left so. Returns the runs that had room.
    """
    filled = 0
    for run in range(len(sources)):
        if filled + len(heard) > len(members):
            return run
        begin = filled
        for source in sources[run]:
            heard[source] = True
            members[filled] = source
            filled += 1
        ends[run, 0] = filled
        for period in range(1, ends.shape[1]):
            for place in range(begin, filled if period <= horizons[run] else begin):
                v = members[place]
                for arc in range(indptr[v], indptr[v + 1]):
                    # Knuth's 64-bit congruential generator; only its top bits are used.
                    state = state * np.uint64(6364136223846793005) + np.uint64(1442695040888963407)
                    w = indices[arc]
                    if (np.int64(state >> np.uint64(24)) < chance[arc] * 2.0**40) & (not heard[w]):
                        heard[w] = True
                        members[filled] = w
                        filled += 1
            ends[run, period] = filled
        for place in range(begin, filled):
            heard[members[place]] = False
    return len(sources)
