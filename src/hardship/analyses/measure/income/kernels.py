"""Walks over rows that are sorted by part and income, under many sets of weights at once.

In set r, sorted row i weighs mass[i]·(1 + changes[row[i], r]). Part p has the rows from `starts[p]` to
`starts[p + 1]`. One walk leaves running sums at a *mark* every `STRIDE` rows and at the end of each part,
whose marks begin at `marks[p]`. A quantile, or a total below a point, then needs at most `STRIDE` more rows.
"""

import numpy as np

from hardship.compute.kernel import kernel, vector_kernel

STRIDE = 256
# A cumulative share this close to p counts as equal, so that the weights' scale cannot move a quantile.
_EQUAL = 1e-11


@kernel
def _first_from(rising: np.ndarray, start: int, end: int, point: float) -> int:
    """The first place in a range whose value is not below the point. numpy's takes seconds to compile."""
    while start < end:
        middle = (start + end) // 2
        start, end = (start, middle) if rising[middle] >= point else (middle + 1, end)
    return start


@kernel
def walk(
    mass: np.ndarray,
    changes: np.ndarray,
    row: np.ndarray,
    starts: np.ndarray,
    marks: np.ndarray,
    features: np.ndarray,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`features` (k, sorted rows) begin with 1 and the income.

    Returns their running sums (marks, k, sets); the highest running weight so far (marks, sets), which
    negative weights part from the running weight; and ΣΣ w_i·w_j·max(y_i, y_j) (parts, sets).
    """
    sets, count = changes.shape[1], len(features)
    sums, peaks = np.zeros((marks[-1], count, sets)), np.zeros((marks[-1], sets))
    pairs, four = np.zeros((len(starts) - 1, sets)), np.zeros((4, sets))
    for part in range(len(starts) - 1):
        for mark in range(marks[part] + 1, marks[part + 1]):
            first = starts[part] + (mark - marks[part] - 1) * STRIDE
            last = min(first + STRIDE, starts[part + 1]) - 1
            for r in range(sets):
                peaks[mark, r] = peaks[mark - 1, r]
                for f in range(count):
                    sums[mark, f, r] = sums[mark - 1, f, r]
            # Four rows at a time spare three quarters of the sums' traffic, and overlap the cache misses.
            for i in range(first, last + 1, 4):
                j, k, m = min(i + 1, last), min(i + 2, last), min(i + 3, last)
                for n in range(4):
                    own, weight = row[min(i + n, last)], mass[i + n] if i + n <= last else 0.0
                    for r in range(sets):
                        four[n, r] = weight * (1.0 + changes[own, r])
                a, b, c, d = features[1, i], features[1, j], features[1, k], features[1, m]
                for r in range(sets):
                    t0 = sums[mark, 0, r]
                    t1 = t0 + four[0, r]
                    t2 = t1 + four[1, r]
                    t3 = t2 + four[2, r]
                    t4 = t3 + four[3, r]
                    sums[mark, 0, r] = t4
                    peaks[mark, r] = max(max(max(t1, t2), max(t3, t4)), peaks[mark, r])
                    pairs[part, r] += (a * four[0, r] * (t0 + t1) + b * four[1, r] * (t1 + t2)) + (
                        c * four[2, r] * (t2 + t3) + d * four[3, r] * (t3 + t4)
                    )
                for f in range(1, count):
                    a, b, c, d = features[f, i], features[f, j], features[f, k], features[f, m]
                    for r in range(sets):
                        sums[mark, f, r] += (a * four[0, r] + b * four[1, r]) + (
                            c * four[2, r] + d * four[3, r]
                        )
    return sums, peaks, pairs


@kernel
def quantiles(
    mass: np.ndarray,
    changes: np.ndarray,
    row: np.ndarray,
    starts: np.ndarray,
    marks: np.ndarray,
    income: np.ndarray,
    sums: np.ndarray,
    peaks: np.ndarray,
    shares: np.ndarray,
) -> np.ndarray:
    """Per part and set, the first income whose cumulative share passes `shares`, or the midpoint where it
    equals it."""
    found = np.zeros(shares.shape)
    for part in range(len(shares)):
        last, first_mark, last_mark = starts[part + 1] - 1, marks[part], marks[part + 1] - 1
        for r in range(shares.shape[1]):
            total = sums[last_mark, 0, r]
            if not (total > 0 and shares[part, r] > -np.inf):
                found[part, r] = np.nan
                continue
            low, high = total * (shares[part, r] - _EQUAL), total * (shares[part, r] + _EQUAL)
            passed = _first_from(peaks[:, r], first_mark + 1, last_mark, low) - first_mark - 1
            i = starts[part] + passed * STRIDE
            running = sums[first_mark + passed, 0, r] + mass[i] * (1.0 + changes[row[i], r])
            for target in (low, high):
                while running < target and i < last:
                    i += 1
                    running += mass[i] * (1.0 + changes[row[i], r])
                found[part, r] += income[i] / 2
    return found


@kernel
def places(income: np.ndarray, starts: np.ndarray, points: np.ndarray, found: np.ndarray) -> None:
    """Per part and set, fill in the first sorted row whose income is not below the point."""
    for part in range(len(points)):
        for r in range(points.shape[1]):
            found[part, r] = _first_from(income, starts[part], starts[part + 1], points[part, r])


@kernel
def totals_before(
    mass: np.ndarray,
    changes: np.ndarray,
    row: np.ndarray,
    starts: np.ndarray,
    marks: np.ndarray,
    feature: np.ndarray,
    sums: np.ndarray,
    ends: np.ndarray,
) -> np.ndarray:
    """Per part and set, a feature's total over the rows before `ends`. `sums` (marks, sets) are its own."""
    found = np.zeros(ends.shape)
    for part in range(len(ends)):
        for r in range(ends.shape[1]):
            end = ends[part, r]
            if end == starts[part + 1]:
                found[part, r] = sums[marks[part + 1] - 1, r]
                continue
            passed = (end - starts[part]) // STRIDE
            total = sums[marks[part] + passed, r]
            for i in range(starts[part] + passed * STRIDE, end):
                total += feature[i] * mass[i] * (1.0 + changes[row[i], r])
            found[part, r] = total
    return found


@vector_kernel
def add_scores(
    scores: np.ndarray, feature: np.ndarray, starts: np.ndarray, ends: np.ndarray, slopes: np.ndarray
) -> None:
    """Add each part's slope times the feature to the scores of its rows before `ends`."""
    for part in range(len(slopes)):
        slope = slopes[part]
        if slope != 0:
            own, values = scores[starts[part] : ends[part]], feature[starts[part] : ends[part]]
            for i in range(len(own)):
                own[i] += slope * values[i]


@kernel
def running_totals(values: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """A cumulative sum that starts anew in each part."""
    found = np.zeros(len(values))
    for part in range(len(starts) - 1):
        total = 0.0
        for i in range(starts[part], starts[part + 1]):
            total += values[i]
            found[i] = total
    return found


@kernel
def gaussian_sums(
    income: np.ndarray, mass: np.ndarray, starts: np.ndarray, points: np.ndarray, widths: np.ndarray
) -> np.ndarray:
    """Per part, Σ mass·exp(−½·((income − point)/width)²) over the incomes within eight widths."""
    found = np.zeros(len(points))
    for part in range(len(points)):
        start, end, point, width = starts[part], starts[part + 1], points[part], widths[part]
        if not (width > 0 and point > -np.inf):
            continue
        total, last, height = 0.0, np.nan, 0.0
        start = _first_from(income, start, end, point - 8 * width)
        for i in range(start, _first_from(income, start, end, point + 8 * width)):
            # The members of a household have one income, and lie side by side.
            if income[i] != last:
                last, height = income[i], np.exp(-0.5 * ((income[i] - point) / width) ** 2)
            total += mass[i] * height
        found[part] = total
    return found


@kernel
def first_members(household: np.ndarray, households: int, starts: np.ndarray) -> np.ndarray:
    """1 for the first row of each household in each part, and otherwise 0."""
    found, last_part = np.zeros(len(household)), np.zeros(households)
    for part in range(1, len(starts)):
        for i in range(starts[part - 1], starts[part]):
            found[i] = last_part[household[i]] != part
            last_part[household[i]] = part
    return found


@kernel
def parts_below(
    chance: np.ndarray, low: np.ndarray, high: np.ndarray, starts: np.ndarray, at: np.ndarray
) -> np.ndarray:
    """Per row, Σ chance·(the part of a range from `low` to `high` that lies below its part's `at`)."""
    found = np.zeros(chance.shape[1])
    for step in range(len(chance)):
        for part in range(len(at)):
            for i in range(starts[part], starts[part + 1]):
                inside = (at[part] - low[step, i]) / (high[step, i] - low[step, i])
                found[i] += chance[step, i] * (0.0 if inside < 0 else 1.0 if inside > 1 else inside)
    return found


@kernel
def totals_by(code: np.ndarray, mass: np.ndarray, values: np.ndarray, size: int) -> np.ndarray:
    """Σ mass·value for each code."""
    found = np.zeros(size)
    for i in range(len(code)):
        found[code[i]] += mass[i] * values[i]
    return found


@vector_kernel
def products(mass: np.ndarray, left: np.ndarray, right: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Σ mass·left·right in each part."""
    found = np.zeros(len(starts) - 1)
    for part in range(len(found)):
        start, end = starts[part], starts[part + 1]
        a, b, c, total = mass[start:end], left[start:end], right[start:end], 0.0
        for i in range(len(a)):
            total += a[i] * b[i] * c[i]
        found[part] = total
    return found


@vector_kernel
def power_sums(totals: np.ndarray, copies: np.ndarray, starts: np.ndarray) -> np.ndarray:
    """Per part, the sums of the second to fourth powers of the PSUs' scores. Each of the `totals` is that of
    so many `copies` of one PSU."""
    found = np.zeros((len(starts) - 1, 3))
    for part in range(len(found)):
        own, times = totals[starts[part] : starts[part + 1]], copies[starts[part] : starts[part + 1]]
        second = third = fourth = 0.0
        for j in range(len(own)):
            each = own[j] / (times[j] if times[j] > 1 else 1.0)
            second += own[j] * each
            third += own[j] * each * each
            fourth += own[j] * each * each * each
        found[part, 0], found[part, 1], found[part, 2] = second, third, fourth
    return found
