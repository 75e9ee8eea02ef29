"""What a reader can get by subtracting the things that are counted from one another, and how they add up.

A *mark* is a value for each row, such as 1 for the poor. If everyone who is poor at 4 items is poor at 3, the
difference is a mark too, and it can be small where neither is. This module finds such remainders from the
values alone, and every linear identity among marks and remainders.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

_ZERO = 1e-9
# In households: a column that differs from a sum of others in even one household is far above it.
_DEPENDENT = 1e-5
_BLOCK_CELLS, _MOST_STEPS = 4_000_000, 50_000_000
# Marks that differ in less than this part of their households are one thing, before and after a correction.
_CORRECTED = 0.03


@dataclass(frozen=True)
class Algebra:
    """The *kinds* of cell in any group: the distinct marks, then their remainders."""

    base: np.ndarray
    """(columns, patterns): the distinct marks, and any overlaps of nearly equal ones."""
    kinds: list[dict[int, float]]
    """Each as a combination of those columns."""
    own: dict[int, int]
    """Each column's own kind."""
    of_mark: list[int | None]
    """Each given mark's kind; None if it is 0 in every row."""
    incidental: set[int]
    """Remainders that hardly anyone is in. Where they are empty, they are no secret."""
    identities: list[dict[int, float]]
    """Combinations of kinds that are 0 in every row."""
    remote: dict[int, dict[int, float]]
    """Remainders that take a longer subtraction, each with its identity. They matter only where they are
    small, and not empty."""

    def values(self, kind: int) -> np.ndarray:
        return _combined(self.base, self.kinds[kind])

    def in_common(self, ours: set[int], theirs: set[int]) -> set[int]:
        """Of two sets of marks' kinds, those that a reader can subtract from the other set's: the poor are in
        common with the very poor, with two classes that make them up, and with the poor before a
        correction."""
        found, column = ours & theirs, {kind: column for column, kind in self.own.items()}
        sides = sorted(ours - theirs), sorted(theirs - ours)
        if not all(sides):
            return found
        sums = [
            {column[k]: f for k, f in one.items()} for one in self.identities if one.keys() <= column.keys()
        ]
        sums += [self.kinds[kind] for kind in self.incidental]
        sums += [self.kinds[kind] for kind in found]
        for pair in ({self.own[term] for term in terms} for terms in self.kinds if len(terms) == 2):
            if not any(map(pair.isdisjoint, sides)):
                found |= pair
        if not sums:
            return found
        given = np.zeros((len(sums), len(self.base)))
        for row, terms in zip(given, sums, strict=True):
            row[list(terms)] = list(terms.values())
        rest = _beyond(np.eye(len(self.base)), given / np.abs(given).max(axis=1, keepdims=True))
        first, second = (rest[[column[kind] for kind in side]] for side in sides)
        for side, own, other in zip(sides, (first, second), (second, first), strict=True):
            # A mark loses leverage if the other side gives a sum that it is in.
            before, after = ((_basis(rows.T) ** 2).sum(axis=0) for rows in (own, _beyond(own, other)))
            found.update(np.array(side)[before - after > _ZERO].tolist())
        return found


def _basis(rows: np.ndarray) -> np.ndarray:
    _, sizes, basis = np.linalg.svd(rows, full_matrices=False)
    return basis[sizes > 1e-6]


def _beyond(rows: np.ndarray, known: np.ndarray) -> np.ndarray:
    """What is left of each row after a regression on the known ones."""
    basis = _basis(known)
    return rows - rows @ basis.T @ basis


def _combined(base: Sequence[np.ndarray] | np.ndarray, terms: dict[int, float]) -> np.ndarray:
    if list(terms.values()) == [1]:
        return base[next(iter(terms))].astype(float)
    values = np.zeros(len(base[0]))
    for column, factor in terms.items():
        values += base[column] if factor == 1 else np.multiply(factor, base[column], dtype=float)
    return _cleaned(values)


def _cleaned(values: np.ndarray) -> np.ndarray:
    """Without rounding errors about 0, in place."""
    values *= np.abs(values) > _ZERO
    return values


class _Kinds:
    """Distinct columns, each with its support as packed bits, so that nesting is quick to test."""

    def __init__(self, households: np.ndarray):
        self.households = households
        self.base: list[np.ndarray] = []
        self.terms: list[dict[int, float]] = []
        self.supports: list[np.ndarray] = []
        self.sizes: list[float] = []
        self.own: dict[int, int] = {}
        self._probe = np.random.default_rng(0).random(len(households))
        self._known: dict[tuple[int, str] | bytes, int] = {}
        self._yes_no: set[int] = set()

    def add(self, values: np.ndarray, terms: dict[int, float] | None = None) -> int | None:
        support = values != 0
        if not support.any():
            return None
        packed = np.packbits(support).tobytes()
        bits = np.frombuffer(packed + bytes(-len(packed) % 8), np.uint64)
        is_yes_no = values.dtype == bool or (np.abs(values - support) < 1e-11).all()
        key = bits.tobytes() if is_yes_no else (int(support.sum()), f"{values @ self._probe:.11e}")
        if key not in self._known:
            if not terms:
                terms, self.own[len(self.base)] = {len(self.base): 1.0}, len(self.terms)
                self.base.append(values)
            self._append(key, terms, bits, float(self.households @ support))
        return self._known[key]

    def _append(
        self, key: tuple[int, str] | bytes, terms: dict[int, float], bits: np.ndarray, size: float
    ) -> None:
        self._known[key] = len(self.terms)
        if isinstance(key, bytes):
            self._yes_no.add(len(self.terms))
        self.terms.append(terms)
        self.supports.append(bits)
        self.sizes.append(size)

    def _yes_no_less(self, kind: int, others: Sequence[int]) -> int | None:
        """`less` on the packed bits: a kind of 0 and 1 loses each other one that lies within what is left."""
        bits, terms, size = self.supports[kind], dict(self.terms[kind]), self.sizes[kind]
        for other in others:
            if not (self.supports[other] & ~bits).any():
                bits, size = bits ^ self.supports[other], size - self.sizes[other]
                for column, factor in self.terms[other].items():
                    terms[column] = terms.get(column, 0) - factor
        if not bits.any():
            return None
        if (key := bits.tobytes()) not in self._known:
            self._append(key, terms, bits, size)
        return self._known[key]

    def values(self, kind: int) -> np.ndarray:
        return _combined(self.base, self.terms[kind])

    def inside(self, among: int) -> list[list[int]]:
        """For each of the first kinds, the others that are 0 wherever it is, largest first."""
        order = np.argsort([-size for size in self.sizes[:among]], kind="stable")
        supports, found = np.array([self.supports[kind] for kind in order]), []
        for kind in range(among):
            outside = ~self.supports[kind]
            likely = np.flatnonzero(~(supports[:, :8] & outside[:8]).any(axis=1) & (order != kind))
            found.append(order[likely[~(supports[likely] & outside).any(axis=1)]].tolist())
        return found

    def less(self, kind: int, others: Sequence[int], whole: bool = False) -> int | None:
        """The kind less each of the others in turn: once, or as often as leaves no value below 0."""
        if self._yes_no.issuperset([kind, *others]) and not (
            whole and (len(others) > 1 or (self.supports[others[0]] & ~self.supports[kind]).any())
        ):
            return self._yes_no_less(kind, others)
        values, terms = self.values(kind), dict(self.terms[kind])
        for other in others:
            taken = self.values(other)
            at = np.flatnonzero(taken != 0)
            if (times := 1.0 if whole else float((values[at] / taken[at]).min())) > _ZERO:
                values[at] = _cleaned(values[at] - times * taken[at])
                for column, factor in self.terms[other].items():
                    terms[column] = terms.get(column, 0) - times * factor
        return self.add(values, terms)

    def is_part(self, one: int, of: int) -> bool:
        """Of two marks: whether one equals the other wherever it is not 0. The first rows mostly tell."""
        part, whole = (self.base[next(iter(self.terms[kind]))] for kind in (one, of))
        return all(
            ((part[rows] == whole[rows]) | (part[rows] == 0)).all() for rows in (slice(999), slice(None))
        )

    def definition(self, kind: int) -> dict[int, float]:
        terms = self.terms[kind].items()
        return {self.own[column]: -factor for column, factor in terms if abs(factor) > _ZERO} | {kind: 1.0}

    def few(self, kind: int, least: int) -> float:
        """How many households may differ from a mark, in what is still that mark."""
        return max(least, _CORRECTED * self.sizes[kind])


def _gram(base: np.ndarray) -> np.ndarray:
    gram, step = np.zeros((len(base), len(base))), max(1, _BLOCK_CELLS // len(base))
    for start in range(0, base.shape[1], step):
        block = base[:, start : start + step].astype(float, copy=False)
        gram += block @ block.T
    return gram


def _dependencies(kinds: _Kinds, base: np.ndarray, are_amounts: bool) -> list[dict[int, float]]:
    """An identity for each column that a regression on smaller ones fits exactly."""
    own, found = kinds.own, []
    gram = _gram(base)
    scales = np.sqrt(gram.diagonal() / np.count_nonzero(base, axis=1))
    gram /= np.outer(scales, scales)
    # Sweeping a column (Goodnight 1979) leaves the others' coefficients on it, and their residual squares.
    swept: list[int] = []
    for column in sorted(own, key=lambda column: kinds.sizes[own[column]]):
        if gram[column, column] > _DEPENDENT:
            row = gram[column] / gram[column, column]
            gram -= np.outer(gram[:, column], row)
            gram[column] = row
            swept.append(column)
        else:
            factors = {
                other: float(f"{gram[other, column] * scales[column] / scales[other]:.9g}")
                for other in swept
                if abs(gram[other, column]) > 1e-6
            }
            # Columns that one fortune dominates fit each other, whatever the other households hold.
            held = base[column] != 0
            if not are_amounts or np.isclose(_combined(base, factors), base[column], 1e-3)[held].mean() > 0.5:
                found.append({own[other]: -f for other, f in factors.items()} | {own[column]: 1.0})
    return found


def _overlaps(kinds: _Kinds, least: int) -> None:
    """Two marks that all but agree, such as one item before and after a correction, nest around their
    overlap."""
    order = sorted(range(len(kinds.terms)), key=kinds.sizes.__getitem__)
    for position, one in enumerate(order):
        few = kinds.few(one, least)
        for other in order[position + 1 :]:
            if kinds.sizes[other] - kinds.sizes[one] >= few:
                break
            if np.bitwise_count(kinds.supports[one] ^ kinds.supports[other]).sum() < few < kinds.sizes[one]:
                first, second = kinds.values(one), kinds.values(other)
                if kinds.households @ (first != second) < few:
                    kinds.add(np.where(first == second, first, 0))


def _isolated(kinds: _Kinds) -> None:
    """What is left of the marks when the commonest patterns are eliminated (Gauss-Jordan), where it is a
    count. The number of poor, their total score and its squares so give the number at each of three."""
    width = len(kinds.households)
    if len(kinds.base) ** 2 * width > _MOST_STEPS:
        return
    order = np.argsort(-kinds.households, kind="stable")
    rows = np.hstack([np.array(kinds.base, float)[:, order], np.eye(len(kinds.base))])
    waiting = np.ones(len(rows), bool)
    while (left := np.flatnonzero((np.abs(rows[waiting, :width]) > 1e-7).any(axis=0))).size:
        column = rows[:, left[0]].copy()
        pivot = np.argmax(np.abs(column) * waiting)
        row = rows[pivot] / column[pivot]
        rows -= np.outer(column, row)
        rows[pivot], waiting[pivot] = row, False
    for row in rows[~waiting]:
        terms = {column: factor for column, factor in enumerate(row[width:].tolist()) if abs(factor) > 1e-7}
        if (values := _combined(kinds.base, terms)).min() >= 0:
            kinds.add(values, terms)


def _incidental(kinds: _Kinds, among: int, asked: set[int], least: int) -> set[int]:
    found = {
        kind
        for kind, terms in enumerate(kinds.terms[:among])
        if kind not in asked and kinds.sizes[kind] < min(kinds.few(kinds.own[term], least) for term in terms)
    }
    if found:
        # A rare mark may consist of such remainders, and its zeros are secret.
        outside = ~np.bitwise_or.reduce([kinds.supports[kind] for kind in found])
        for rare in (kinds.supports[kind] for kind in asked if not (kinds.supports[kind] & outside).any()):
            found = {kind for kind in found if not (kinds.supports[kind] & rare).any()}
    return found


def algebra(
    marks: Sequence[np.ndarray],
    pairs: Sequence[tuple[int, int]],
    households: np.ndarray,
    least: int,
    *,
    are_amounts: bool = False,
    expected: bool = False,
) -> Algebra:
    """`pairs` asks for differences, such as a rate's whole less its part. `households` is by pattern.

    Each mark loses each of the largest marks within it, and then all of them in turn. An amount loses only
    another that is the same wherever it is not 0, as the income of the poor is part of everyone's.
    """
    kinds = _Kinds(households)
    of_mark = [kinds.add(values) for values in marks]
    given = len(kinds.terms)
    # Probabilities are nowhere 0, so each would seem to lie within every other.
    if not expected:
        _overlaps(kinds, least)
    columns = 0 if expected else len(kinds.terms)
    asked = set(range(given))
    for outer, inner in ((of_mark[whole], of_mark[part]) for whole, part in pairs):
        if outer is not None and inner is not None and (rest := kinds.less(outer, [inner], True)) is not None:
            asked.add(rest)
    distant = []
    inside = kinds.inside(columns)
    sets = list(map(set, inside))
    smaller = [{other for other in own if kind not in sets[other]} for kind, own in enumerate(sets)]
    for kind in sorted(range(columns), key=kinds.sizes.__getitem__):
        within = inside[kind]
        if are_amounts:
            within = [other for other in within if kinds.is_part(other, kind)]
        deeper = set[int]().union(*(smaller[other] for other in within if other in smaller[kind]))
        for other in within:
            if other in deeper:
                distant.append((kind, other))
            else:
                kinds.less(kind, [other])
        if len(within) > 1:
            kinds.less(kind, within)
    near = len(kinds.terms)
    for kind, other in distant:
        kinds.less(kind, [other])
    if columns > 2 and not are_amounts:
        _isolated(kinds)
    base = np.array(kinds.base) if kinds.base else np.empty((0, len(households)))
    identities = [kinds.definition(kind) for kind in range(near) if kind not in kinds.own.values()]
    identities += _dependencies(kinds, base, are_amounts) if given else []
    remote = {kind: kinds.definition(kind) for kind in range(near, len(kinds.terms))}
    return Algebra(
        base, kinds.terms, kinds.own, of_mark, _incidental(kinds, near, asked, least), identities, remote
    )
