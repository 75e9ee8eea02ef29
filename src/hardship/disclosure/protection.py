"""Which figures of a whole release may stand together."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

import numpy as np
import polars as pl

from hardship.compute.threads import single_threaded
from hardship.disclosure.bounds import Bounds, Entries, shuttle
from hardship.disclosure.figures import EVERYONE, Declaration, Role
from hardship.disclosure.gauss import Knowledge, Vector
from hardship.disclosure.members import with_members
from hardship.disclosure.sheet import WITHHELD
from hardship.disclosure.system import System, build
from hardship.options import DisclosureOptions

RELEASED, COVERING, ROUNDED = "released", "withheld to cover another", "released rounded"
_MOST_ROUNDS = 6


def _entries(vectors: Sequence[Vector]) -> Entries:
    rows = np.repeat(np.arange(len(vectors)), np.fromiter(map(len, vectors), np.intp, len(vectors)))
    cells = np.fromiter(chain.from_iterable(vectors), np.intp, len(rows))
    return rows, cells, np.fromiter(chain.from_iterable(map(dict.values, vectors)), float, len(rows))


@dataclass(frozen=True)
class _Pass:
    refused: dict[int, int]
    """By figure, the cell that it would have given away."""
    rounded: set[int]
    equations: list[Vector]
    known: np.ndarray


class _Protection:
    def __init__(self, system: System, figures: pl.DataFrame, cells: pl.DataFrame, least: int):
        self.system, self.least = system, least
        # Beside exact sums, a rounded rate's limits could pin a small count.
        self.may_round = not figures.filter("passes")["is_exact"].any()
        self.values, self.need, self.rank = map(np.concatenate, (system.values, system.need, system.rank))
        self.households, self.group = (
            np.concatenate(part).tolist() for part in (system.households, system.group)
        )
        self.group_households = np.concatenate(system.group_households).tolist()
        self.secret_from = np.where(np.concatenate(system.is_secret), -np.inf, np.inf).tolist()
        is_size = (pl.col("mark") == EVERYONE) & ~pl.col("is_amount")
        offered = cells.filter("passes").sort(
            ~pl.col("is_earlier"),
            # Sizes as figures, then as the bases of rates, then all else.
            pl.when(is_size).then(pl.col("role") == Role.WHOLE).otherwise(2),
            "rank",
            "analysis",
            -pl.col("out_of"),
            -pl.col("households"),
            "cell",
        )
        is_base = is_size & (pl.col("role") == Role.WHOLE)
        self.offered = offered.select("cell", "figure", "rank", "is_earlier", is_base.alias("is_base")).rows()
        self.readers = [self._reader(empty=[])]
        # Where analyses overlap, a second reader knows which cells are empty. Many are so by definition, such
        # as the top class among those with a blank, and the rows cannot tell which.
        if cells["population"].n_unique() > 1:
            self.readers.append(self._reader(np.flatnonzero(np.array(self.households) == 0).tolist()))

    def keep_secret(self, vector: Vector, households: float, rank: float) -> None:
        """Make a cell of this sum."""
        identity = vector | {len(self.households): -1.0}
        self.households.append(households)
        self.secret_from.append(rank)
        self.group.append(len(self.group_households))
        self.group_households.append(households)
        for reader in self.readers:
            reader.learn(reader.reduced(identity))

    def _reader(self, empty: list[int]) -> Knowledge:
        system = self.system
        reader = Knowledge(self.households, self.group, self.group_households, self.secret_from, self.least)
        if system.is_split:
            offered = (system.vectors.get(cell, {}) for cell, *_ in self.offered)
            sums = {tuple(vector): vector for vector in offered}.values()
            reader.assume(chain(({cell: 1.0} for cell in empty), system.identities), sums)
        else:
            reader.solved |= {cell: {} for cell in empty}
            for identity in system.identities:
                reader.learn(reader.reduced(identity))
        return reader

    def offer(self) -> _Pass:
        readers, equations = [reader.copy() for reader in self.readers], list(self.system.identities)
        answers: dict[tuple[int, ...], int | None] = {}

        def tell(vector: Vector, rank: float, is_out: bool) -> int | None:
            """Let the readers learn a sum, or return the secret that it would give away."""
            news = []
            for reader in readers:
                news.append(reduced := reader.reduced(vector))
                if not is_out and (secret := reader.betrayed(reduced, rank)) is not None:
                    return secret
            for reader, reduced in zip(readers, news, strict=True):
                reader.learn(reduced)
            if len(vector) > 1:
                equations.append(vector)
            return None

        refused: dict[int, int] = {}
        rounded: set[int] = set()
        vectors = self.system.vectors
        for cell, figure, rank, is_earlier, is_base in self.offered:
            if figure in refused or not (vector := vectors.get(cell)):
                continue
            # Many tables repeat a sum.
            if (key := tuple(vector)) not in answers:
                answers[key] = tell(vector, rank, is_earlier)
            if (secret := answers[key]) is not None:
                # A rate only hints at its base. Where the exact base would tell too much, it is rounded.
                if is_base:
                    rounded.add(figure)
                if not (is_base and self.may_round):
                    refused[figure] = secret
        known = np.zeros(len(self.households), bool)
        known[readers[0].known()] = True
        return _Pass(refused, rounded, equations, known[: len(self.values)])

    def run(self) -> tuple[_Pass, Bounds]:
        """Offer the figures. Where a secret's upper bound shows it to be one, keep secret the sum that limits
        it, and offer them again."""
        tried: set[frozenset[int]] = set()
        for _ in range(_MOST_ROUNDS):
            found = self.offer()
            bounds = shuttle(_entries(found.equations), self.values, found.known)
            exposed = np.flatnonzero((bounds.rise < self.need - 1e-6) & ~found.known & np.isfinite(self.rank))
            before = len(tried)
            for cell in exposed[np.argsort(self.rank[exposed], kind="stable")].tolist():
                equation = found.equations[bounds.limited_by[cell]]
                unknown = {other: factor for other, factor in equation.items() if not found.known[other]}
                if frozenset(unknown) not in tried:
                    tried.add(frozenset(unknown))
                    self.keep_secret(unknown, self.least, self.rank[cell])
            if len(tried) == before:
                break
        return found, bounds


def _stacked(declarations: Sequence[Declaration], earlier: int) -> tuple[pl.DataFrame, pl.DataFrame]:
    """All figures and cells, numbered across the analyses."""
    figures, cells, again, count, populations = [], [], [], 0, 0
    for analysis, declared in enumerate(declarations):
        number = pl.col("figure") + count
        place = {"analysis": pl.lit(analysis), "is_earlier": pl.lit(analysis >= len(declarations) - earlier)}
        figures.append(declared.figures.with_columns(number, pl.col("population") + populations, **place))
        cells.append(declared.cells.with_columns(number))
        again += [
            (populations + rows.stands_for, new)
            for new, rows in enumerate(declared.populations, populations)
            if rows.stands_for is not None
        ]
        count, populations = count + declared.figures.height, populations + len(declared.populations)
    listed = pl.concat(figures)
    given_away = (
        pl.concat(cells).join(listed, on="figure", maintain_order="left").with_columns(is_again=False)
    )
    repeated = (
        given_away.filter(population=own).with_columns(population=pl.lit(new, pl.Int64), is_again=True)
        for own, new in again
    )
    given_away = pl.concat([given_away, *repeated]).sort("figure", maintain_order=True).with_row_index("cell")
    whole = pl.when(role=Role.PART).then("whole").otherwise("mark")
    return listed, given_away.with_columns(is_amount=pl.col("role") == Role.AMOUNT, whole=whole)


def _divided_by_a_secret(figures: pl.DataFrame, found: _Pass) -> np.ndarray:
    """The groups' shares of a total that may not be known exactly. Even rounded, they would reveal it."""
    number = pl.col("figure")
    is_inexact = number.is_in(found.rounded) | (number.is_in(set(found.refused)) & pl.col("is_size"))
    return figures.filter("is_share", "passes", is_inexact.any().over("population"))["figure"].to_numpy()


@single_threaded()
def protect(
    declarations: Sequence[Declaration], policy: DisclosureOptions, earlier: Sequence[Declaration] = ()
) -> list[pl.DataFrame]:
    """Each analysis's figures with a `decision`, and for a withheld count what a reader can tell of it:
    `at_least` and `at_most`. The figures that pass in the `earlier` declarations are out already."""
    everything = with_members([*declarations, *earlier])
    figures, cells = _stacked(everything, len(earlier))
    decision = np.where(figures["passes"], RELEASED, WITHHELD).astype(object)
    limits = np.full((3, figures.height), np.nan)
    system = System()
    if policy.secondary and policy.min_households > 1 and figures["passes"].any():
        system = build([rows for declared in everything for rows in declared.populations], cells, policy)
    if system.size:
        protection = _Protection(system, figures, cells, policy.min_households)
        found, bounds = protection.run()
        decision[list(found.rounded)] = ROUNDED
        decision[_divided_by_a_secret(figures, found)] = COVERING
        decision[list(found.refused)] = COVERING
        limits[2, list(found.refused)] = [protection.households[cell] for cell in found.refused.values()]
        parts = cells.filter(
            pl.col("figure").is_in(np.flatnonzero((decision == WITHHELD) | (decision == COVERING))),
            role=Role.PART,
            is_again=False,
        )
        rows, summed, _ = _entries([system.vectors.get(cell, {}) for cell in parts["cell"]])
        ends = protection.values - bounds.fall, protection.values + bounds.rise
        limits[:2, parts["figure"]] = [np.bincount(rows, end[summed], parts.height) for end in ends]
    decided = figures.with_columns(
        decision=pl.Series(decision.tolist(), dtype=pl.String),
        at_least=limits[0],
        at_most=limits[1],
        covers=limits[2],
    )
    return [decided.filter(analysis=analysis) for analysis in range(len(declarations))]
