"""Complementary suppression by Gaussian elimination (Langsrud 2024, as in R's GaussSuppression).

Figures are offered in order of importance. Each is a sum of cells. Eliminating what is already known
leaves what the figure would newly tell; if that is a secret, or concerns too few households, the figure is
refused. So a figure is never lost to one that comes after it.

With districts of 3, 40 and 50 poor households, a + b + c and b are accepted. Then c reduces to −a, and is
refused.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from copy import copy
from heapq import heappop, heappush
from math import inf
from typing import Self

import numpy as np

Vector = dict[int, float]

_ZERO = 1e-7
# Far above any rounding error: to watch a cell in vain only costs time.
_NEARLY_ZERO = 1e-5


def _proportional(one: Vector, other: Vector) -> bool:
    if len(one) != len(other) or one.keys() != other.keys():
        return False
    first = next(iter(one))
    ratio = other[first] / one[first]
    return all(abs(other[cell] - ratio * factor) <= _ZERO * abs(other[cell]) for cell, factor in one.items())


class _Echelon:
    """Each equation solves a cell in terms of those that are solved later, or never. The later ones are not
    put back into it, which keeps it short."""

    def __init__(self, priority: Sequence[int]):
        self._priority = priority
        self._rows: list[tuple[int, Vector]] = []
        self._place: dict[int, int] = {}

    def reduced(self, vector: Vector) -> Vector:
        rows, place, found = self._rows, self._place, vector.copy()
        waiting = sorted(place[cell] for cell in vector if cell in place)
        while waiting:
            cell, terms = rows[heappop(waiting)]
            if abs(factor := found.pop(cell)) > _ZERO:
                for other, weight in terms.items():
                    if other in found:
                        found[other] += factor * weight
                    else:
                        found[other] = factor * weight
                        if other in place:
                            heappush(waiting, place[other])
        return {cell: factor for cell, factor in found.items() if abs(factor) > _ZERO}

    def add(self, vectors: Iterable[Vector]) -> None:
        for reduced in filter(None, map(self.reduced, vectors)):
            pivot = max(reduced, key=self._priority.__getitem__)
            scale, self._place[pivot] = -reduced.pop(pivot), len(self._rows)
            self._rows.append((pivot, {cell: factor / scale for cell, factor in reduced.items()}))

    def following(self, sums: Iterable[Vector]) -> list[int]:
        """The solved cells that these sums would give. They are 0 in a random solution where the sums are."""
        told = copy(self)
        told._rows, told._place = self._rows.copy(), self._place.copy()
        told.add(sums)
        values = np.random.default_rng(0).normal(size=len(self._priority)).tolist()
        largest = list(map(abs, values))
        for cell, terms in reversed(told._rows):
            values[cell] = sum(factor * values[other] for other, factor in terms.items())
            largest[cell] = max((abs(factor) * largest[other] for other, factor in terms.items()), default=0)
        return [cell for cell in self._place if abs(values[cell]) <= _NEARLY_ZERO * (1 + largest[cell])]


class Knowledge:
    """What a reader can derive, in reduced echelon form: some cells in terms of the others, less a known
    number."""

    def __init__(
        self,
        households: Sequence[float],
        group: Sequence[int],
        group_households: Sequence[float],
        secret_from: Sequence[float],
        least: int,
    ):
        """Per cell: its households, the group that it lies in, and the rank from which figures must keep it
        secret (infinite for a cell that is no secret)."""
        self._households, self._group, self._group_households = households, group, group_households
        self._secret_from, self._least = secret_from, least
        self.solved: dict[int, Vector] = {}
        self._users: defaultdict[int, set[int]] = defaultdict(set)
        self._assumed: _Echelon | None = None

    def assume(self, identities: Iterable[Vector], sums: Iterable[Vector]) -> None:
        """Start from these identities, with only `sums` to come. Only the cells that would follow from
        all of those are then kept up to date, and in small parts they are few."""
        # Secrets are solved for last, and the largest of them first, as in `_pivot`.
        order = np.lexsort((self._households, np.array(self._secret_from) == inf))
        self._assumed = assumed = _Echelon(np.argsort(order).tolist())
        assumed.add(identities)
        for user in assumed.following(sums):
            self.solved[user] = assumed.reduced({user: 1.0})
            for cell in self.solved[user]:
                self._users[cell].add(user)

    def copy(self) -> Self:
        other = copy(self)
        other.solved = {cell: terms.copy() for cell, terms in self.solved.items()}
        other._users = defaultdict(set, {cell: users.copy() for cell, users in self._users.items()})
        return other

    def reduced(self, vector: Vector) -> Vector:
        solved = self.solved
        if self._assumed:
            vector = self._assumed.reduced(vector)
        if len(vector) == 1:
            ((cell, factor),) = vector.items()
            if factor == 1:
                return solved.get(cell, vector).copy()
        found: Vector = {}
        for cell, factor in vector.items():
            if (terms := solved.get(cell)) is None:
                found[cell] = found.get(cell, 0) + factor
            else:
                for other, weight in terms.items():
                    found[other] = found.get(other, 0) + factor * weight
        return {cell: factor for cell, factor in found.items() if abs(factor) > _ZERO}

    def _concerns_few(self, vector: Vector) -> bool:
        """A sum is small if its cells are. A difference says that only where the groups themselves are
        small."""
        is_sum = all(factor > 0 for factor in vector.values()) or all(
            factor < 0 for factor in vector.values()
        )
        by_group: dict[int, float] = {}
        for cell in vector:
            group, most = self._group[cell], self._group_households[self._group[cell]]
            by_group[group] = min(by_group.get(group, 0) + self._households[cell], most) if is_sum else most
        return sum(by_group.values()) < self._least

    def betrayed(self, reduced: Vector, rank: float) -> int | None:
        """A secret cell that a figure of this rank would give away, alone or with other small ones."""
        if not reduced:
            return None
        secret_from = self._secret_from
        if all(secret_from[cell] <= rank for cell in reduced) and (
            len(reduced) == 1 or self._concerns_few(reduced)
        ):
            return max(reduced, key=self._households.__getitem__)
        # A secret that equals this vector has every one of its cells, so the least used one will do.
        for user in self._users[min(reduced, key=lambda cell: len(self._users[cell]))]:
            if secret_from[user] <= rank and _proportional(self.solved[user], reduced):
                return user
        return None

    def _pivot(self, reduced: Vector) -> int:
        """Secrets are solved for last, so that what is left of a later figure is in terms of them. Among the
        others, the least used keeps the rows short, and the smallest is the last to be offered itself."""
        users, households, secret_from = self._users, self._households, self._secret_from
        best, fewest = None, 0
        for cell in reduced:
            if secret_from[cell] == inf:
                used = len(users[cell])
                if best is None or used < fewest or (used == fewest and households[cell] < households[best]):
                    best, fewest = cell, used
        return max(reduced, key=households.__getitem__) if best is None else best

    def learn(self, reduced: Vector) -> None:
        """Solve for one of its cells, and put that into all that is known."""
        if not reduced:
            return
        users, solved = self._users, self.solved
        pivot = self._pivot(reduced) if len(reduced) > 1 else next(iter(reduced))
        scale = -reduced[pivot]
        terms = [(cell, factor / scale, users[cell]) for cell, factor in reduced.items() if cell != pivot]
        for user in users.pop(pivot, ()):
            row = solved[user]
            weight = row.pop(pivot)
            for cell, factor, used_by in terms:
                if cell not in row:
                    if not -_ZERO <= (value := weight * factor) <= _ZERO:
                        row[cell] = value
                        used_by.add(user)
                elif -_ZERO <= (value := row[cell] + weight * factor) <= _ZERO:
                    del row[cell]
                    used_by.discard(user)
                else:
                    row[cell] = value
        solved[pivot] = row = {}
        for cell, factor, used_by in terms:
            row[cell] = factor
            used_by.add(pivot)

    def known(self) -> list[int]:
        """The cells whose value follows exactly."""
        return [cell for cell, terms in self.solved.items() if not terms]
