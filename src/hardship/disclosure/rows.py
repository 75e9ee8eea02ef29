"""The rows behind published figures: their groups, what is counted in them, and the amounts that they
hold."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hardship.compute.patterns import collapse
from hardship.sample import Grouping, Sample
from hardship.survey.sampling import summing

_DENSE = 50_000


@dataclass(frozen=True, eq=False)
class Rows:
    """What a `Cell` guard points into. Its names only look arrays up: how figures relate follows from
    those."""

    sample: Sample
    groupings: Mapping[str, Grouping]
    marks: Mapping[str, np.ndarray]
    """By name, a value of 0 or more for each pattern: true for the poor, say, or their deprivation score."""
    pattern: np.ndarray | None
    """Each row's pattern; None if `marks` are by row."""
    amounts: Mapping[str, np.ndarray]
    """By name, a sum of money for each row; 0 where the row does not count."""
    expected: bool
    """Whether the marks are a model's probabilities, which are added up to count households. The n members
    of a household must then have 1/n of theirs each."""

    @classmethod
    def of(
        cls,
        sample: Sample,
        groupings: Sequence[Grouping] = (),
        marks: Mapping[str, np.ndarray] | None = None,
        *,
        pattern: np.ndarray | None = None,
        amounts: Mapping[str, np.ndarray] | None = None,
        expected: bool = False,
    ) -> Self:
        """Everyone is a grouping without being listed."""
        by_column = {grouping.column: grouping for grouping in (Grouping.everyone(len(sample)), *groupings)}
        return cls(sample, by_column, marks or {}, pattern, amounts or {}, expected)


class Population(NamedTuple):
    """The same as plain arrays, with only what figures use, and only the rows that carry weight."""

    source: str
    """Populations with one source are rows of one table."""
    position: np.ndarray
    identity: np.ndarray
    """A hash of each row's ids, or else of its cells, by which a later release finds it again."""
    has_ids: bool
    is_merged: bool
    units: np.ndarray
    household: np.ndarray | None
    partitions: list[np.ndarray]
    """Each has every row's group."""
    pattern: np.ndarray
    marks: list[np.ndarray]
    """Each has a value for every pattern. The first is 1 for everyone."""
    amounts: list[np.ndarray]
    expected: bool
    files: Sequence[str] = ()
    """Of a stacked or joined table: the source that each of its files is when read alone."""
    place: np.ndarray | None = None
    """(2, rows): each row's file among those, and its position there."""
    home: np.ndarray | None = None
    """A hash of each row's household and period, and of the names of their columns."""
    joined: Sequence[np.ndarray] = ()
    """As in `Table`."""
    stands_for: int | None = None
    """Where these repeat another population, as on its households' members: its number in the declaration."""

    def in_files(self) -> tuple[Sequence[str], np.ndarray]:
        """`files` and `place`, of any table."""
        if self.place is None:
            return [self.source], np.array([np.zeros_like(self.position), self.position])
        return self.files, self.place


class Tally:
    """Counts the households and sums the values of many columns, in the groups of one partition."""

    def __init__(
        self,
        group: np.ndarray,
        groups: int,
        pattern: np.ndarray,
        units: np.ndarray,
        household: np.ndarray | None,
    ):
        self._groups, self._group, self._units, self._household = groups, group, units, household
        holder, self._of_holder = group, None
        if household is not None:
            pairs, holder = collapse(np.array([group, household]).T)
            self._of_holder = summing(pairs[:, 0], groups)
        self._holder = holder
        self._pattern, self._patterns = pattern, int(pattern.max()) + 1
        self._shape = groups if self._of_holder is None else len(pairs), self._patterns

    @cached_property
    def _table(self) -> np.ndarray | sparse.csr_array:
        """The units (holders, patterns)."""
        if (size := self._shape[0] * self._shape[1]) <= max(len(self._units), _DENSE):
            keys = self._holder * self._patterns + self._pattern
            return np.bincount(keys, self._units, size).reshape(self._shape)
        return sparse.coo_array((self._units, (self._holder, self._pattern)), self._shape).tocsr()

    def _summed(self, values: np.ndarray) -> np.ndarray:
        # A product is several times as fast on floats that lie in its own order.
        if isinstance(self._table, np.ndarray) or values.ndim == 1:
            return self._table @ values.astype(float, copy=False).T
        return np.array([self._table @ column for column in values.astype(float, copy=False)]).T

    def marks(self, values: np.ndarray, expected: bool = False) -> tuple[np.ndarray, np.ndarray]:
        """Of values (columns, patterns), or of one column: by group, the households with a value other than
        0, and the total."""
        values = values[..., : self._patterns]
        totals, is_held = self._summed(values), values != 0
        is_plain = expected or values.dtype == bool or np.array_equal(values, is_held)
        present = totals if is_plain else self._summed(is_held)
        if self._of_holder is not None:
            present, totals = self._of_holder @ np.minimum(present, 1), self._of_holder @ totals
        # So that the order of a sum never decides whether ten shares of households reach the threshold.
        return present.T.round(9), totals.T

    @cached_property
    def _by_group(self) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
        """The holders in the order of their groups, how many households each is, and the groups that have
        any, with their starts."""
        group = self._group if self._of_holder is None else self._of_holder.indices
        order = np.argsort(group.astype(np.min_scalar_type(self._groups)), kind="stable")
        present = np.flatnonzero(sizes := np.bincount(group))
        copies = self._units[order] if self._of_holder is None else np.ones(len(order))
        return order, copies, present, (sizes.cumsum() - sizes)[present]

    def amounts(self, values: np.ndarray) -> np.ndarray:
        """Of amounts (columns, rows), as (3, columns, groups): the households that hold any, the absolute
        total, and the two largest."""
        (order, copies, present, starts), held = self._by_group, np.abs(values)
        if self._of_holder is not None:
            held = np.array([np.bincount(self._holder, column * self._units) for column in held])
        held, found = held.take(order, axis=1), np.zeros((3, len(held), self._groups))
        largest = np.maximum.reduceat(held, starts, axis=1)
        is_largest = held == np.repeat(largest, np.diff(starts, append=len(order)), axis=1)
        households, totals, ties = (
            np.add.reduceat(part * copies, starts, axis=1) for part in (held > 0, held, is_largest)
        )
        held[is_largest] = 0
        second = np.where(ties > 1, largest, np.maximum.reduceat(held, starts, axis=1))
        found[:, :, present] = households, totals, largest + second
        return found
