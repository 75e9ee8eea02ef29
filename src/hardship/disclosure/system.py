"""The cells of a release and the equations among them, worked out from the rows.

Households that are alike in every declared set form an *inner cell*, and every figure is a sum of those.
Listing them all would cross each grouping with every item, so the sums are factored instead:

- Rows are split into *parts* by the analyses that use them. A figure is the sum of its parts, so two
  analyses that differ by a few rows differ by a small cell.
- Parts are also taken together: all those of one analysis, and those that it has beyond another. A cell
  that is small there is secret as a whole, however other analyses cut it up.
- In a part, each partition into groups is a *table*, with a cell for each group and each kind of thing
  that is counted (see `remainders`). Empty cells are there too: a reader does not know them to be empty.
- Two tables are tied by the groups that they share: districts add up to their region.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import permutations, product

import numpy as np
import polars as pl

from hardship.compute.patterns import collapse, renumbered
from hardship.disclosure.gauss import Vector
from hardship.disclosure.remainders import Algebra, algebra
from hardship.disclosure.rows import Population, Tally
from hardship.errors import check_limit
from hardship.options import DisclosureOptions

Mark = tuple[int, int]
"""A population, and one of its marks or amounts."""

_FEW_CROSSINGS, _BLOCK_CELLS, _MOST_PARTS = 200, 200_000, 500
# The inverse square of an income would pass for a rounding error. A power of 2 changes no digit.
_ABOVE_ROUNDING = 2.0**100


@dataclass
class System:
    """Lists with an entry for each cell, and what ties the cells together."""

    values: list[np.ndarray] = field(default_factory=list)
    households: list[np.ndarray] = field(default_factory=list)
    is_secret: list[np.ndarray] = field(default_factory=list)
    need: list[np.ndarray] = field(default_factory=list)
    """How far over its value a reader must think that a secret could be."""
    rank: list[np.ndarray] = field(default_factory=list)
    """That of the first figures of its kind."""
    group: list[np.ndarray] = field(default_factory=list)
    group_households: list[np.ndarray] = field(default_factory=list)
    identities: list[Vector] = field(default_factory=list)
    vectors: dict[int, Vector] = field(default_factory=dict)
    """Each row of the declared cells, as a sum."""
    size: int = 0
    groups: int = 0
    is_split: bool = False
    """Whether the analyses cut some file into several parts."""


@dataclass
class _Table:
    codes: np.ndarray
    """Per row of the part, its group."""
    groups: int
    wide: np.ndarray
    """The same for the rows of all parts that have its populations."""
    declared: list[tuple[pl.DataFrame, np.ndarray]]
    """The cells that figures name in it, each with its group here; −1 if this part has none of it."""
    marks: list[Mark] = field(default_factory=list)
    kinds: Algebra | None = None
    start: int = 0
    counted: list[Mark] = field(default_factory=list)
    """The marks that figures give for single groups of it, and not only for blocks of them."""

    def cells(self, kind: int) -> np.ndarray:
        assert self.kinds
        return self.start + np.arange(self.groups) * len(self.kinds.kinds) + kind

    def kind(self, mark: Mark) -> int | None:
        assert self.kinds
        return self.kinds.of_mark[self.marks.index(mark)]


class _Part:
    """The rows that one set of populations uses, with either their counts or their amounts."""

    def __init__(
        self,
        system: System,
        populations: dict[int, Population],
        places: dict[int, np.ndarray],
        own: np.ndarray,
        policy: DisclosureOptions,
        are_amounts: bool,
    ):
        """`places` are each population's rows in all parts that have these populations, and `own` marks this
        one's. How marks relate is learned from them all, since in a few rows anything can coincide."""
        self.system, self.populations, self.policy, self.are_amounts = (
            system,
            populations,
            policy,
            are_amounts,
        )
        self.pairs: dict[tuple[Mark, Mark], None] = {}
        """The whole and the part of each rate."""
        self.algebras: dict[tuple, Algebra] = {}
        self.cells: dict[int, int] = {}
        """For each row of the declared cells, this part's share of it."""
        self.places, self.own = places, slice(None) if own.all() else own
        first = max(populations, key=lambda number: populations[number].household is not None)
        rows, self.expected = populations[first], populations[first].expected
        units = rows.units[places[first]]
        self.units = units[self.own]
        self.household = None if rows.household is None else rows.household[places[first]][self.own]
        if are_amounts:
            pattern, self.patterns = np.arange(len(units)), places
        else:
            joint, pattern = collapse(np.array([p.pattern[places[n]] for n, p in populations.items()]).T)
            self.patterns = dict(zip(populations, joint.T, strict=True))
        self.pattern, self.by_pattern = pattern[self.own], np.bincount(pattern, units)

    def _tables(self, cells: pl.DataFrame, implied: list[np.ndarray]) -> list[_Table]:
        """The distinct partitions, from the finest. No figure names the `implied` ones."""
        tables: list[_Table] = []
        for (number, partition), declared in cells.group_by("population", "partition", maintain_order=True):
            wide = self.populations[number].partitions[partition][self.places[number]]
            present, codes = renumbered(wide[self.own])
            wanted = declared["group"].to_numpy()
            local = np.searchsorted(present, wanted)
            local[np.append(present, -1)[local] != wanted] = -1
            for table in (table for table in tables if table.groups == len(present)):
                same = np.empty(len(present), np.intp)
                same[codes] = table.codes
                if (same[codes] == table.codes).all():
                    table.declared.append((declared, np.where(local < 0, -1, same[local])))
                    break
            else:
                tables.append(_Table(codes, len(present), wide, [(declared, local)]))
        for wide in implied:
            present, codes = renumbered(wide[self.own])
            alike = (table for table in tables if table.groups == len(present))
            if all(len(collapse(np.array([table.codes, codes]).T)[0]) > len(present) for table in alike):
                tables.append(_Table(codes, len(present), wide, []))
        return sorted(tables, key=lambda table: -table.groups)

    def _algebra(self, marks: list[Mark]) -> Algebra:
        place = {mark: position for position, mark in enumerate(marks)}
        pairs = [
            (place[whole], place[part]) for whole, part in self.pairs if whole in place and part in place
        ]
        if (key := (*marks, None, *pairs)) not in self.algebras:
            columns = [
                (rows.amounts if self.are_amounts else rows.marks)[mark][self.patterns[number]]
                for number, mark in marks
                if (rows := self.populations[number])
            ]
            self.algebras[key] = algebra(
                [column * _ABOVE_ROUNDING for column in columns] if self.are_amounts else columns,
                pairs,
                self.by_pattern,
                self.policy.min_households,
                are_amounts=self.are_amounts,
                expected=self.expected,
            )
        return self.algebras[key]

    def _add_cells(self, table: _Table, ranks: dict[Mark, float]) -> None:
        system, kinds, least = self.system, table.kinds, self.policy.min_households
        assert kinds
        pattern = np.zeros_like(self.pattern) if self.are_amounts else self.pattern
        tally = Tally(table.codes, table.groups, pattern, self.units, self.household)
        households, values, need, rank = np.zeros((4, len(kinds.kinds), table.groups))
        is_dominated = np.zeros(households.shape, bool)
        first = np.full(len(kinds.kinds), np.inf)
        for mark, kind in zip(table.marks, kinds.of_mark, strict=True):
            if kind is not None:
                first[kind] = min(first[kind], ranks.get(mark, np.inf))
        rank[:] = np.array([max(first[kinds.own[term]] for term in terms) for terms in kinds.kinds])[:, None]
        for some, columns in _in_blocks(kinds):
            if self.are_amounts:
                households[some], values[some], top_two = tally.amounts(columns[:, self.own])
                need[some] = np.maximum(top_two / self.policy.dominance - values[some], 0)
                is_dominated[some] = need[some] > 0
            else:
                households[some], values[some] = tally.marks(columns, self.expected)
                step = 1 if self.expected else columns.min(axis=1, where=columns > 0, initial=1)[:, None]
                need[some] = np.maximum(least - households[some], 0) * step
        table.start, is_secret = system.size, (households < least) | is_dominated
        starts = table.cells(0)

        def add(identity: Vector, where: np.ndarray | slice) -> None:
            terms = identity.items()
            system.identities += [
                {at + kind: factor for kind, factor in terms} for at in starts[where].tolist()
            ]

        remote = list(kinds.remote)
        is_secret[remote] &= households[remote] > 0
        rank[remote] = np.inf
        for kind in kinds.incidental:
            add({kind: 1.0}, households[kind] == 0)
        for identity in kinds.identities:
            add(identity, slice(None))
        # Last, or each of the identities above would have to be put into thousands of these.
        for kind, identity in kinds.remote.items():
            add(identity, is_secret[kind])
        for listed, by_kind in (
            (system.values, values),
            (system.households, households),
            (system.is_secret, is_secret),
            (system.need, need),
            (system.rank, rank),
        ):
            listed.append(by_kind.T.ravel())
        # Whoever knows of a correction knows that it concerns few, so such a cell is a small group of its
        # own.
        is_own = np.isin(np.arange(len(kinds.kinds)), list(kinds.incidental))
        sizes = np.vstack([tally.marks(np.ones(len(self.by_pattern), bool))[0], households[is_own]])
        layer = is_own.cumsum() * is_own
        system.group.append((system.groups + layer * table.groups + np.arange(table.groups)[:, None]).ravel())
        system.group_households.append(sizes.ravel())
        system.size, system.groups = system.size + values.size, system.groups + sizes.size

    def _point(self, table: _Table) -> None:
        """Add this part's cell to each figure that names one. An empty cell that none names is known to be
        empty, like the share in a wave that a group skipped."""
        assert table.kinds
        named: dict[int, np.ndarray] = {}
        for declared, local in table.declared:
            present = declared.with_columns(local=local).filter(pl.col("local") >= 0)
            listed = present.group_by("population", "mark", maintain_order=True).agg("cell", "local")
            for number, mark, rows, groups in listed.iter_rows():
                if (kind := table.kind((number, mark))) is not None:
                    self.cells.update(zip(rows, table.cells(kind)[groups].tolist(), strict=True))
                    named.setdefault(kind, np.zeros(table.groups, bool))[groups] = True
        households = self.system.households[-1]
        for kind, is_named in named.items():
            cells = table.cells(kind)[~is_named]
            self.system.identities += [
                {cell: 1.0} for cell in cells[households[cells - table.start] == 0].tolist()
            ]

    def _equate(self, one: _Table, first: np.ndarray, other: _Table, second: np.ndarray) -> None:
        """In each block, the groups of one table add up to those of the other. The arrays give each
        group's block."""
        blocks = int(first.max()) + 1
        sums: list[list[tuple[int, bool]]] = [[] for _ in range(blocks)]
        for table, of in ((one, first), (other, second)):
            for cell, block in zip(table.cells(0).tolist(), of.tolist(), strict=True):
                sums[block].append((cell, table is one))
        common = filter(set(other.marks).__contains__, one.marks)
        for kind, again in dict.fromkeys((one.kind(mark), other.kind(mark)) for mark in common):
            if kind is not None and again is not None:
                self.system.identities += [
                    {cell + (kind if adds else again): 1.0 if adds else -1.0 for cell, adds in terms}
                    for terms in sums
                ]

    def _tie(self, whole: _Table, fine: _Table, coarse: _Table, edges: np.ndarray, codes: np.ndarray) -> None:
        """Through the groups' intersections where those are few, and else through the totals that they
        share."""
        if len(edges) == fine.groups:
            self._equate(fine, edges[:, 1], coarse, np.arange(coarse.groups))
        elif _nearly_nest(fine, coarse, edges):
            self._cross(fine, coarse, _Table(codes, len(edges), codes, [], fine.marks, fine.kinds), edges)
        else:
            if (blocks := _blocks(edges))[0].any():
                self._equate(fine, blocks[0], coarse, blocks[1])
            few = min(fine.groups * coarse.groups, 2 * (fine.groups + coarse.groups) + _FEW_CROSSINGS)
            is_sparse = len(edges) < few and not self._meet_by_chance(fine, coarse, edges)
            if is_sparse and (marks := _in_common(whole, fine, coarse)):
                crossing = _Table(codes, len(edges), codes, [], marks, self._algebra(marks))
                self._cross(fine, coarse, crossing, edges)

    def _meet_by_chance(self, fine: _Table, coarse: _Table, edges: np.ndarray) -> bool:
        """Each related file cuts further scraps off the rows, in which no reader can know which of its groups
        meet another file's. Crossing them all would take more time and memory than there is."""
        is_scrap = len(fine.codes) < min(len(fine.wide) / 2, self.policy.min_households * len(edges))
        return is_scrap and any(
            all(
                self.populations[cells["population"][0]].stands_for is not None for cells, _ in table.declared
            )
            for table in (fine, coarse)
        )

    def _cross(self, fine: _Table, coarse: _Table, crossing: _Table, edges: np.ndarray) -> None:
        self._add_cells(crossing, {})
        for side, table in enumerate((fine, coarse)):
            self._equate(crossing, edges[:, side], table, np.arange(table.groups))

    def add(self, cells: pl.DataFrame, implied: list[np.ndarray]) -> None:
        """A table gets the marks of the finer ones that add up to it, wholly or nearly."""
        tables = self._tables(cells, implied)
        if len(tables) > 1 and tables[-1].groups > 1:
            tables.append(_Table(np.zeros_like(tables[0].codes), 1, np.zeros_like(tables[0].wide), []))
        ties = []
        for position, table in enumerate(tables):
            for fine in tables[:position]:
                edges, codes = collapse(np.array([fine.codes, table.codes]).T)
                ties.append((fine, table, edges, codes))
                if is_within := len(edges) == fine.groups or _nearly_nest(fine, table, edges):
                    table.counted += fine.counted
                if is_within or _blocks(edges)[0].any():
                    table.marks += fine.marks
            ranks: dict[Mark, float] = {}
            for declared, _ in table.declared:
                found = declared.group_by("population", "mark", "whole", maintain_order=True)
                for number, mark, whole, rank in found.agg(pl.col("rank").min()).iter_rows():
                    ranks[number, mark] = min(rank, ranks.get((number, mark), rank))
                    table.counted += [(number, mark), (number, whole)]
                    if mark != whole:
                        self.pairs[(number, whole), (number, mark)] = None
            table.counted = list(dict.fromkeys(table.counted))
            table.marks = list(dict.fromkeys(table.marks + table.counted))
            table.kinds = self._algebra(table.marks)
            self._add_cells(table, ranks)
            self._point(table)
        for tie in ties:
            self._tie(tables[-1], *tie)


def _in_blocks(kinds: Algebra) -> Iterator[tuple[slice, np.ndarray]]:
    """The values (kinds, patterns), as many at a time as fit in the processor's cache."""
    step = max(1, _BLOCK_CELLS // kinds.base.shape[1])
    for start in range(0, len(kinds.kinds), step):
        some = slice(start, start + step)
        yield some, np.array([kinds.values(kind) for kind in range(len(kinds.kinds))[some]])


def _in_common(whole: _Table, *tables: _Table) -> list[Mark]:
    """Groups that cut across each other tell nothing of a mark that only one of them gives."""
    assert whole.kinds
    kind = dict(zip(whole.marks, whole.kinds.of_mark, strict=True))
    sides = [{own: mark for mark in table.counted if (own := kind[mark]) is not None} for table in tables]
    common = whole.kinds.in_common(*map(set, sides))
    return list(dict.fromkeys(mark for side in sides for own, mark in side.items() if own in common))


def _nearly_nest(fine: _Table, coarse: _Table, edges: np.ndarray) -> bool:
    """Whether the groups have so few intersections that one sum less another can be a single one. Any groups
    have few in a small part, so all rows decide."""
    if len(fine.wide) > len(fine.codes):
        edges = collapse(np.array([fine.wide, coarse.wide]).T)[0]
    first, second = (len(np.unique(side)) for side in edges.T)
    is_crossed = len(edges) == first * second > 16
    return len(edges) <= max(2 * (first + second), 16) and not is_crossed


def _blocks(edges: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For the groups on each side of these intersections, the smallest sets that have the same rows."""
    fine, coarse = (np.arange(side.max() + 1) for side in edges.T)
    while True:
        coarse[:] = len(fine)
        np.minimum.at(coarse, edges[:, 1], fine[edges[:, 0]])
        if (fine[edges[:, 0]] == coarse[edges[:, 1]]).all():
            present, fine = renumbered(fine)
            return fine, np.searchsorted(present, coarse)
        np.minimum.at(fine, edges[:, 0], coarse[edges[:, 1]])
        fine = fine[fine]


def _unions(sets: np.ndarray) -> list[np.ndarray]:
    """Of (parts, populations): the parts of each population, and those that it has beyond each other one.
    Two that do not nest as wholes may still do so in a small group."""
    own = np.unique(sets.T, axis=0)
    found = [*own, *(outer & ~inner for outer in own for inner in own)]
    return [parts for parts in np.unique(found, axis=0) if parts.sum() > 1]


def _implied(
    populations: dict[int, Population], position: np.ndarray
) -> Iterator[tuple[int, int, np.ndarray]]:
    """A population, one that lacks some of its rows, and on the former's rows the totals that their groups
    share. A reader knows a ward's region, also for the households that the chapter on regions left out."""
    for (one, ours), (other, theirs) in permutations(zip(populations, position, strict=True), 2):
        common = (ours >= 0) & (theirs >= 0)
        if 0 < common.sum() < len(populations[one].position):
            here, there = ours[common], theirs[common]
            own = [(of, *renumbered(of[here])) for of in populations[one].partitions if of.max() > 1]
            others = [renumbered(of[there])[1] for of in populations[other].partitions if of.any()]
            for (codes, present, first), second in product(own, others):
                blocks = _blocks(collapse(np.array([first, second]).T)[0])[0]
                if 0 < blocks.max() < len(present) - 1:
                    block = np.zeros(int(codes.max()) + 1, np.intp)
                    block[present] = blocks + 1
                    yield one, other, block[codes]


def _add_source(
    system: System, populations: dict[int, Population], cells: pl.DataFrame, policy: DisclosureOptions
) -> None:
    rows = max(int(population.position.max()) for population in populations.values()) + 1
    position = np.full((len(populations), rows), -1, np.int32)
    for places, population in zip(position, populations.values(), strict=True):
        places[population.position] = np.arange(len(population.position))
    sets, part_of_row = collapse((position >= 0).view(np.int8).T)
    sets = sets.astype(bool)
    check_limit(
        "patterns of which analyses leave a row out, each with a disclosure check of its own",
        len(sets),
        _MOST_PARTS,
        "Use fewer chapters, or let more of them keep the same rows, as by imputing blank answers.",
    )
    system.is_split |= len(sets) > 1
    larger = list(_implied(populations, position))

    def added(parts: np.ndarray) -> dict[int, int]:
        members = sets[parts].all(axis=0)
        if not members.any():
            return {}
        wider = np.flatnonzero(np.asarray(sets[:, members].all(axis=1))[part_of_row])
        places = {key: position[at, wider] for at, key in enumerate(populations) if members[at]}
        own, are_amounts = parts[part_of_row[wider]], cells["is_amount"][0]
        part = _Part(system, {key: populations[key] for key in places}, places, own, policy, are_amounts)
        implied = [
            codes[places[one]] for one, other, codes in larger if one in places and other not in places
        ]
        part.add(cells.filter(pl.col("population").is_in(list(places))), implied)
        return part.cells

    pieces = [added(np.arange(len(sets)) == part) for part in range(len(sets))]
    for piece in pieces:
        for row, cell in piece.items():
            system.vectors.setdefault(row, {})[cell] = 1.0
    for parts in _unions(sets):
        inside = [pieces[part] for part in np.flatnonzero(parts)]
        for cell, row in {cell: row for row, cell in added(parts).items()}.items():
            system.identities.append({piece[row]: 1.0 for piece in inside if row in piece} | {cell: -1.0})


def build(populations: Sequence[Population], cells: pl.DataFrame, policy: DisclosureOptions) -> System:
    """`cells` has a `cell` number, `population`, `partition`, `group`, `mark`, `rank` and `is_amount`; and
    the mark's `whole` if it is a rate's part, or else the mark again."""
    system = System()
    for are_amounts in (False, True):
        wanted = cells.filter(is_amount=are_amounts)
        numbers = [
            number
            for number in wanted["population"].unique(maintain_order=True)
            if len(populations[number].position)
        ]
        for source in dict.fromkeys(populations[number].source for number in numbers):
            alike = {
                number: populations[number] for number in numbers if populations[number].source == source
            }
            _add_source(system, alike, wanted, policy)
    return system
