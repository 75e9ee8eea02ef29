"""Secondary suppression: withhold more, until no withheld or small cell follows from what is left.

A cell is safe once there is a witness: another table of non-negative counts that agrees with every
published figure and in which the cell differs. A small cell must reach the threshold in its witness, so
that a reader cannot even conclude that it is small. Linear programming finds the witness that needs the
fewest further figures withheld.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

import numpy as np
from numpy.typing import ArrayLike
from scipy import sparse

from hardship.options import DisclosureOptions
from hardship.publish.ledger import AMOUNT, Cell, Entry, Place
from hardship.publish.relations import Relations

_TOLERANCE = 1e-6
_SHORTFALL_COST = 1e8
_HEADLINE_COST = 200
_FEW_LEVELS = 8
_CELLS_AT_ONCE = 200


def _witness(relations: Relations, cost: np.ndarray, targets: np.ndarray, needs: np.ndarray) -> np.ndarray:
    """The cheapest change to all cells that keeps every equation and moves each target by its need.

    Minimises Σ cost·|change| plus a heavy price on any shortfall. Cells of infinite cost stay put.
    """
    from scipy.optimize import linprog

    free = np.flatnonzero(np.isfinite(cost))
    count, equations = len(free), relations.matrix[:, free]
    equations = equations[np.unique(equations.indices)]
    rows = np.arange(len(targets))
    moved = sparse.csc_array((np.sign(needs), (rows, targets)), shape=(len(rows), len(cost)))[:, free]
    idle = sparse.csc_array((equations.shape[0], len(rows)))
    upper = np.concatenate([np.full(count, np.inf), relations.households[free], np.full(len(rows), np.inf)])
    solution = linprog(
        np.concatenate([cost[free], cost[free], _SHORTFALL_COST / np.abs(needs)]),
        A_ub=-sparse.hstack([moved, -moved, sparse.eye_array(len(rows))]),
        b_ub=-np.abs(needs),
        A_eq=sparse.hstack([equations, -equations, idle]),
        b_eq=np.zeros(equations.shape[0]),
        bounds=np.column_stack([np.zeros_like(upper), upper]),
        method="highs-ds",
    )
    if not solution.success:
        raise RuntimeError(f"Secondary suppression failed, so nothing is released: {solution.message}")
    change = np.zeros(len(cost))
    change[free] = solution.x[:count] - solution.x[count : 2 * count]
    return change


def _apart(matrix: sparse.csc_array, cells: np.ndarray) -> np.ndarray:
    """As many of the cells as share no equation, so that their witnesses do not compete."""
    taken: set[int] = set()
    chosen = []
    for cell in cells:
        equations = matrix.indices[matrix.indptr[cell] : matrix.indptr[cell + 1]].tolist()
        if taken.isdisjoint(equations):
            taken.update(equations)
            chosen.append(cell)
    return np.array(chosen)


class _Search:
    """The figures withheld so far, and the cells that have their witness."""

    def __init__(self, entries: Sequence[Entry], least: int, withheld: np.ndarray) -> None:
        self.relations = relations = Relations(entries)
        self.withheld = withheld
        self.parts = np.array([relations.index[entry.part] for entry in entries])
        self.wholes = np.array([relations.index[entry.whole or entry.part] for entry in entries])
        self.excesses = np.array([relations.index[entry.excess or entry.part] for entry in entries])
        self.published = self.marked([self.parts, self.wholes])
        # Figures about everyone go last, after any number of figures about groups.
        overall = np.isin(self.wholes, relations.fixed)
        self.headline = self.marked([self.parts[overall], self.excesses[overall]])
        # An excess counts steps, not households.
        steps = np.array([any(name == AMOUNT for name, _ in pairs) for pairs in relations.conditions])
        self.small = (relations.households < least) & (~steps | self.marked(self.parts))
        self.needs = np.where(self.small, least - relations.households, -1)
        self.safe = np.diff(relations.matrix.indptr) == 0
        pairs = [(total, part) for total, parts in relations.sums.items() for part in parts]
        self.sums, self.summed = np.array(pairs, int).reshape(-1, 2).T
        self.safe[[*relations.fixed, *relations.sums]] = True
        # A cell withheld in one table must not stand in another, but a rate of 100% spares its group's size.
        sizes = self.marked(self.wholes[self.wholes != self.parts])
        self.hide(self.small | (self.marked(self.parts[withheld]) & ~sizes))

    def marked(self, cells: ArrayLike) -> np.ndarray:
        return np.isin(np.arange(len(self.relations.index)), cells)

    def hide(self, cells: np.ndarray) -> None:
        cells = cells | self.marked(self.parts[cells[self.excesses]])
        self.withheld |= cells[self.parts] | cells[self.wholes]

    def costs(self) -> np.ndarray:
        """What moving each cell would take out of the release: nothing if it is unpublished."""
        shown = ~self.withheld
        given_away = np.concatenate([cells[shown] for cells in (self.parts, self.wholes, self.excesses)])
        figures = np.bincount(given_away, minlength=len(self.small))
        cost = figures * np.log(2 + self.relations.households) * np.where(self.headline, _HEADLINE_COST, 1)
        cost[self.relations.fixed] = np.inf
        cost[self.sums[figures[self.summed] > 0]] = np.inf
        return cost

    def exposed(self, cost: np.ndarray) -> np.ndarray:
        secret = self.small.copy()
        secret[self.parts[self.withheld]] = True
        return np.flatnonzero(secret & ~self.safe & (cost == 0))

    def attempt(self, cost: np.ndarray, targets: np.ndarray) -> bool:
        """Find one witness, withhold what it moves, and say whether it made any target safe."""
        # A trace of cost keeps the change away from cells that it does not need.
        change = _witness(self.relations, cost + 1e-3, targets, self.needs[targets])
        self.hide(np.abs(change) > _TOLERANCE)
        self.safe |= np.where(self.small, change >= self.needs - _TOLERANCE, np.abs(change) > _TOLERANCE)
        return bool(self.safe[targets].any())

    def protect(self, within: np.ndarray) -> None:
        """Find witnesses for the exposed cells among those marked, moving no others if that can be."""
        while len(targets := self.exposed(cost := np.where(within, self.costs(), np.inf))):
            # Many cells cover for one another; only the others cost a further figure.
            free_only = np.where(cost == 0, 0, np.inf)
            while len(targets) > 1 and self.attempt(free_only, targets):
                targets = self.exposed(cost)
            if len(targets) and not self.attempt(cost, batch := _apart(self.relations.matrix, targets)):
                for cell in batch:
                    self.protect_alone(cell, within)

    def protect_alone(self, cell: int, within: np.ndarray) -> None:
        for allowed in (within, True):
            if not self.safe[cell]:
                self.attempt(np.where(allowed, self.costs(), np.inf), np.array([cell]))
        # It now has all the cover that the grand totals allow.
        self.safe[cell] = True

    def neighbourhoods(self) -> Iterator[np.ndarray]:
        """A few levels of a variable at a time, with the totals, so that time grows as the tables do."""
        levels = Counter(name for name, _ in {pair for pairs in self.relations.conditions for pair in pairs})
        wide = {name for name, count in levels.items() if count > _FEW_LEVELS and name != AMOUNT}
        numbers: dict[tuple[str, str], int] = {("", ""): 0}
        widest = (
            max(
                (pair for pair in pairs if pair[0] in wide),
                key=lambda pair: levels[pair[0]],
                default=("", ""),
            )
            for pairs in self.relations.conditions
        )
        owner = np.array([numbers.setdefault(pair, len(numbers)) for pair in widest])
        for name in sorted(wide):
            members = np.array([number for pair, number in numbers.items() if pair[0] == name], int)
            pieces = min(np.isin(owner, members).sum() // _CELLS_AT_ONCE, len(members) // 4) + 1
            for start in range(pieces):
                hidden = np.bincount(owner, self.relations.households * (self.costs() == 0) * self.published)
                cover = members[np.argsort(-hidden[members], kind="stable")[:2]]
                yield np.isin(owner, [0, *members[start::pieces], *cover])
        yield np.ones(len(owner), bool)


def _by_population(entries: Sequence[Entry]) -> list[list[Entry]]:
    """Analyses count the same households if some group, or everyone, has the same size in both."""
    by_analysis = defaultdict(list)
    for entry in entries:
        by_analysis[entry.place.analysis].append(entry)
    populations: list[tuple[set[Cell], list[Entry]]] = []
    for own in by_analysis.values():
        groups = {entry.whole or entry.part for entry in own}
        alike = [population for population in populations if not groups.isdisjoint(population[0])]
        populations = [population for population in populations if groups.isdisjoint(population[0])]
        earlier = [entry for _, others in alike for entry in others]
        populations.append((groups.union(*(sizes for sizes, _ in alike)), earlier + own))
    return [members for _, members in populations]


def suppress(entries: Sequence[Entry], policy: DisclosureOptions) -> set[Place]:
    """The places to withhold although they pass the primary rules."""
    places: set[Place] = set()
    for population in _by_population(entries) if policy.secondary else ():
        failing = np.array([not entry.passes for entry in population])
        if failing.all():
            continue
        search = _Search(population, policy.min_households, failing.copy())
        for cells in search.neighbourhoods() if len(search.exposed(search.costs())) else ():
            search.protect(cells)
        places.update(population[row].place for row in np.flatnonzero(search.withheld & ~failing))
    return places
