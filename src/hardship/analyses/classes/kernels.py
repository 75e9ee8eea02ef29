"""Ranks without sorting: who falls within each of some limits of the ranking, and how often.

A score's position is the mass of higher scores plus `tie_share` of the mass of equal ones. Scores 9, 7, 7, 2
of mass 1 have the positions 0.5, 2, 2, 3.5 at a tie share of a half, so three are within a limit of 2.5.
`scores` are float32 (draws, n) from zero up, `mass` is (n,), and `limits` (k,) rise.
"""

import numpy as np

from hardship.compute.kernel import bare_kernel, inner_kernel, kernel, vector_kernel

_MOST_BINS = 32_768
_OPEN = 1 << 15
"""Marks a bin in which a limit falls."""
_TILE = 1024


@inner_kernel
def _select(values: np.ndarray, masses: np.ndarray, size: int, limit: float, tie_share: float) -> float:
    """The cut from which a score's position is under `limit`: a weighted quickselect in the first `size`
    values, which it reorders."""
    while True:
        pivot = values[size // 2]
        above, tied, higher, lower = 0.0, 0.0, 0, 0
        for i in range(size):
            above += masses[i] * (values[i] > pivot)
            tied += masses[i] * (values[i] == pivot)
            higher += values[i] > pivot
            lower += values[i] < pivot
        upward = limit < above and higher > 0
        if not upward:
            if limit < above + tied or lower == 0:
                return pivot if above + tie_share * tied < limit else np.nextafter(pivot, np.float32(2e38))
            limit -= above + tied
        kept = 0
        for i in range(size):
            value = values[i]
            values[kept], masses[kept] = value, masses[i]
            kept += (value > pivot) if upward else (value < pivot)
        size = kept


@kernel
def place_scores(
    scores: np.ndarray, mass: np.ndarray, limits: np.ndarray, tie_share: float, places: np.ndarray
) -> None:
    """Fill uint16 `places` (draws, n) with the number of limits that each position has reached.

    A histogram settles that for whole bins. Only the members of a bin that holds a limit are examined.
    """
    n, k = scores.shape[1], len(limits)
    bins = min(n, _MOST_BINS)
    bin_mass, before = np.empty(bins + 1, np.float64), np.empty(k, np.float64)
    first, beyond, place_of = np.empty(k, np.uint32), np.empty(k, np.uint32), np.empty(bins + 1, np.uint16)
    members, following = np.empty(n, np.uint32), np.empty(n, np.uint32)
    member_values, member_masses = np.empty(n, np.float32), np.empty(n, np.float64)
    values, masses = np.empty(n, np.float32), np.empty(n, np.float64)
    # Floats from zero up order as their bits do, and a maximum of integers runs in SIMD lanes.
    bits, value_bits = scores.view(np.int32), values.view(np.int32)
    for draw in range(len(scores)):
        row, row_bits, place = scores[draw], bits[draw], places[draw]
        highest = np.int32(0)
        for i in range(n):
            highest = max(highest, row_bits[i])
        value_bits[0] = highest
        top = values[0]
        scale = np.float32(bins / max(top, 1e-30))
        for i in range(n):
            place[i] = np.int32((top - row[i]) * scale)
        for b in range(bins + 1):
            bin_mass[b] = 0.0
        for i in range(n):
            bin_mass[place[i]] += mass[i]
        # A bin with limits goes by the first of them, which heads the list of its members.
        j, above = np.uintp(0), 0.0
        for b in range(bins + 1):
            place_of[b], start = j, j
            while j < k and limits[j] <= above + bin_mass[b]:
                first[j] = n
                j += np.uintp(1)
            if j > start:
                place_of[b], beyond[start], before[start] = _OPEN + start, j, above
            above += bin_mass[b]
        count = np.uintp(0)
        for i in range(n):
            place[i] = found = place_of[place[i]]
            members[count] = i
            count += np.uintp(found >= _OPEN)
        for member in range(count):
            i = members[member]
            place[i] = own = np.uint16(place[i] - _OPEN)
            member_values[member], member_masses[member] = row[i], mass[i]
            following[member], first[own] = first[own], member
        for head in range(j):
            for limit in range(head, beyond[head] if first[head] < n else head):
                size, at, room = 0, first[head], limits[limit] - before[head]
                if following[at] == n:
                    place[members[at]] += tie_share * member_masses[at] >= room
                    continue
                while at < n:
                    values[size], masses[size] = member_values[at], member_masses[at]
                    size, at = size + 1, following[at]
                cut, at = _select(values, masses, size, room, tie_share), first[head]
                while at < n:
                    place[members[at]] += member_values[at] < cut
                    at = following[at]


@bare_kernel
def tally_places(places: np.ndarray, tally: np.ndarray) -> None:
    """Add to `tally` (n, k + 1) the number of draws at each place."""
    draws, n = places.shape
    whole = draws - draws % 4
    for start in range(0, n, _TILE):
        some = range(np.uintp(start), np.uintp(min(start + _TILE, n)))
        # Four draws a pass find a pattern's counts still in the cache.
        for draw in range(0, whole, 4):
            for i in some:
                for step in range(4):
                    tally[i, places[draw + step, i]] += 1
        for draw in range(whole, draws):
            for i in some:
                tally[i, places[draw, i]] += 1


@bare_kernel
def add_within(tally: np.ndarray, columns: np.ndarray, counts: np.ndarray) -> None:
    """Add the draws within each limit to these `columns` of `counts` (k, any)."""
    for start in range(0, len(tally), 128):
        for j in range(len(counts)):
            for i in range(np.uintp(start), np.uintp(min(start + 128, len(tally)))):
                counts[j, np.uintp(columns[i])] += tally[i, j]
                tally[i, j + 1] += tally[i, j]


@vector_kernel
def search_scores(
    scores: np.ndarray, mass: np.ndarray, limits: np.ndarray, tie_share: float, cuts: np.ndarray
) -> None:
    """Fill `cuts` (draws, k), so that position < limits[j] exactly where score ≥ cuts[draw, j]. For a few
    limits that is quicker than `place_scores`, since every pass runs in SIMD lanes.

    This is a bracketed root search for the weighted quantile. `low` and `high` are scores that enclose it. A
    pass over the row adds up the mass above a probe. If that exceeds the limit, `low` moves up to the next
    score; otherwise `high` moves down. The search ends when they meet. The first probe is the mean of the
    earlier draws' cuts, relative to the sum of the scores. Later ones interpolate linearly (regula falsi),
    with bisection if that is slow. Floats from zero up order as their bits do, so bits are compared.
    """
    n, total = scores.shape[1], mass.sum()
    bits, guesses = scores.view(np.int32), np.zeros(len(limits), np.float64)
    values = np.empty(3, np.float32)
    marks = values.view(np.int32)
    low, high, next_probe = 0, 1, 2
    for draw in range(len(scores)):
        row, row_bits = scores[draw], bits[draw]
        highest, scale = np.int32(0), np.float32(1e-30)
        for i in range(n):
            highest = max(highest, row_bits[i])
            scale += row[i]
        for j in range(len(limits)):
            marks[low], marks[high], values[next_probe] = 0, highest, guesses[j] * scale
            reaching, above, passes = total, 0.0, 0
            while marks[low] < marks[high]:
                probe = np.int32(min(max(marks[next_probe], marks[low]), marks[high] - 1))
                # A distance on the wrong side of the probe wraps round, and so is never the least.
                weight, down, up = 0.0, np.uint32(probe), np.uint32(highest)
                for i in range(n):
                    weight += mass[i] if row_bits[i] > probe else 0.0
                    down = min(down, np.uint32(probe - row_bits[i]))
                    up = min(up, np.uint32(row_bits[i] - probe - 1))
                if weight > limits[j]:
                    marks[low], reaching = probe + 1 + up, weight
                else:
                    marks[high], above = probe - down, weight
                passes += 1
                step = 0.5 if passes > 5 and passes % 2 else (limits[j] - above) / (reaching - above)
                values[next_probe] = values[high] - step * (values[high] - values[low])
            marks[low] += above + tie_share * (reaching - above) >= limits[j]
            cuts[draw, j] = values[low]
            guesses[j] += (values[low] / scale - guesses[j]) / (draw + 1)


@vector_kernel
def count_reaching(scores: np.ndarray, cuts: np.ndarray, counts: np.ndarray) -> None:
    """Add to `counts` (k, n) the number of draws with scores[draw, i] ≥ cuts[draw, j]."""
    draws, n = scores.shape
    last = draws - 1
    never = np.float32(np.inf)
    for start in range(0, n, _TILE):
        stop = min(start + _TILE, n)
        # Four draws a pass quarter the writes; past the end, a cut that nobody reaches pads them.
        for draw in range(0, draws, 4):
            a, b = scores[draw, start:stop], scores[min(draw + 1, last), start:stop]
            c, d = scores[min(draw + 2, last), start:stop], scores[min(draw + 3, last), start:stop]
            for j in range(len(counts)):
                cut_a = cuts[draw, j]
                cut_b = cuts[draw + 1, j] if draw + 1 < draws else never
                cut_c = cuts[draw + 2, j] if draw + 2 < draws else never
                cut_d = cuts[draw + 3, j] if draw + 3 < draws else never
                tally = counts[j, start:stop]
                for i in range(stop - start):
                    tally[i] += (a[i] >= cut_a) + (b[i] >= cut_b) + (c[i] >= cut_c) + (d[i] >= cut_d)
