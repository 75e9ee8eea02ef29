"""Subgroup selectors: conditions on one background column, such as "age from 65", and their conjunctions."""

from dataclasses import dataclass
from itertools import compress, pairwise

import numpy as np

from hardship.compute.patterns import collapse
from hardship.errors import check_limit
from hardship.language import Message, tr
from hardship.sample import Sample
from hardship.tables import Table, categories, numbers, typed

MOST_CANDIDATES, MOST_CATEGORIES = 10_000, 100
_BANDS, _MOST_CODES = 5, 12


@dataclass(frozen=True)
class Condition:
    column: int
    text: str
    """As the tables have it, in every language."""
    words: str
    """As a page says it."""
    cells: np.ndarray
    """Which cells meet it."""


@dataclass(frozen=True)
class Candidate:
    conditions: list[Condition]
    cells: np.ndarray

    @property
    def description(self) -> str:
        return " and ".join(condition.text for condition in self.conditions)


def _cuts(values: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Round numbers near the quintiles. An exact quantile would be one household's value."""
    low, *inner, high = np.quantile(
        values, np.arange(1, _BANDS) / _BANDS, weights=counts, method="inverted_cdf"
    )
    spread = high - low or np.ptp(values) / 10
    step = max(10 ** np.floor(np.log10(spread / 4)), float((values == np.round(values)).all()))
    cuts = np.unique((np.floor(np.array([low, *inner, high]) / step) + 1) * step).round(12)
    return cuts[cuts <= values.max()] if cuts[0] <= values.max() else cuts[:1] - step


def _levels(table: Table, column: str, counts: np.ndarray) -> tuple[np.ndarray, dict[str, tuple[str, range]]]:
    """Each row's level, -1 for a blank; and by its text, each condition's words and levels."""
    label, cells = table.label(column), typed(table, [column]).to_series()
    if not cells.count():
        raise table.fault(column, "is empty, so it describes no subgroup. Take it out of --subgroups.")
    is_number = cells.dtype.is_numeric() and len(table.value_labels.get(column, ())) < 3
    found: dict[str, tuple[str, range]] = {}

    def add(text: str, words: str, start: int, stop: int) -> None:
        found[f"{label} {text}"] = (
            Message(("{label}: {words}",), {"label": label, "words": words}),
            range(start, stop),
        )

    if not is_number or cells.drop_nulls().n_unique() <= _MOST_CODES:
        coded = categories(table, column, most=MOST_CATEGORIES)
        levels, names = coded.codes, list(enumerate(coded.labels))
        inner = names[1:-1] if is_number else []
        for k, name in names:
            add(f"= {name}", name, k, k + 1)
        for k, name in inner:
            add(f"up to {name}", tr("up to {high}", high=name), 0, k + 1)
        for k, name in inner:
            add(f"from {name}", tr("{low} or more", low=name), k, len(names))
    else:
        values = numbers(table, column)
        known = ~np.isnan(values)
        cuts = _cuts(values[known], counts[known])
        levels = np.where(known, np.searchsorted(cuts, values, "right"), -1)
        spec = ",.12g" if np.abs(cuts).max() >= 1e4 else ".12g"
        edges = [
            (k, format(cut, spec), Message((f"{{cut:{spec}}}",), {"cut": cut}))
            for k, cut in enumerate(cuts.tolist(), 1)
        ]
        for k, cut, said in edges:
            add(f"under {cut}", tr("under {high}", high=said), 0, k)
        for k, cut, said in edges:
            add(f"from {cut}", tr("{low} or more", low=said), k, len(cuts) + 1)
        for (k, low, start), (_, high, end) in pairwise(edges):
            add(f"{low} to under {high}", tr("{low} to under {high}", low=start, high=end), k, k + 1)
    add("unknown", tr("(unknown)"), -1, 0)
    return levels, found


@dataclass(frozen=True)
class Selectors:
    """A cell is one combination of levels. `traits` (cells, d) has an indicator for each level."""

    cell: np.ndarray
    """Per row."""
    sizes: np.ndarray
    traits: np.ndarray
    conditions: list[Condition]
    sample: Sample

    @classmethod
    def of(cls, sample: Sample, columns: list[str]) -> "Selectors":
        table, counts = sample.table, sample.design.counts
        read = [_levels(table, column, counts) for column in columns]
        levels, cell = collapse(np.array([codes for codes, _ in read]).T)
        conditions = [
            Condition(k, text, words, (levels[:, k] >= taken.start) & (levels[:, k] < taken.stop))
            for k, (_, named) in enumerate(read)
            for text, (words, taken) in named.items()
        ]
        traits = np.hstack([column[:, None] == np.unique(column) for column in levels.T], dtype=float)
        return cls(cell, np.bincount(cell, counts), traits, conditions, sample)

    def _distinct(self, found: list[Candidate], among: np.ndarray, fewest: int) -> list[Candidate]:
        """Those that no earlier one equals, or is the rest of, but for under `fewest` households."""
        sample, total = self.sample, self.sizes @ among
        held = sample.households(None, self.cell, len(self.sizes))
        largest = 1 if sample.household is None else np.bincount(sample.household, sample.design.counts).max()
        # Only subgroups of nearly the same size can be so alike.
        reach, sizes = fewest * largest, np.array([self.sizes @ candidate.cells for candidate in found])
        kept = np.zeros(len(found), bool)
        for k, candidate in enumerate(found):
            sides = (candidate.cells, sizes[k]), (among & ~candidate.cells, total - sizes[k])
            between = (
                cells ^ found[j].cells
                for cells, size in sides
                for j in np.flatnonzero(kept & (np.abs(sizes - size) < reach))
            )
            # A household can be in several cells, so the cells' households do not add up.
            kept[k] = not any(
                self.sizes @ cells < reach
                and held[cells].max(initial=0) < fewest
                and sample.households(cells[self.cell])[0] < fewest
                for cells in between
            )
        return list(compress(found, kept))

    def candidates(self, among: np.ndarray, depth: int, least: int, fewest: int) -> list[Candidate]:
        """The subgroups of the cells `among` with `least` rows inside and outside.

        Descriptions that part the cells in the same way count once, under the shortest and then the smallest.
        So do those that differ by under `fewest` households: which of them won would give away their answers.
        """
        total, found = self.sizes @ among, dict[bytes, Candidate]()
        grown: list[tuple[list[Condition], np.ndarray]] = [([], among)]
        # Of equally large subgroups, the one with the rarer traits is first, whatever the columns are called.
        commonness = self.sizes * (self.traits @ (self.sizes @ self.traits))
        for _ in range(depth):
            shorter, grown = grown, []
            for parts, cells in shorter:
                for condition in self.conditions:
                    narrowed = cells & condition.cells
                    is_next = not parts or condition.column > parts[-1].column
                    if is_next and least <= self.sizes @ narrowed < self.sizes @ cells:
                        grown.append(([*parts, condition], narrowed))
                remedy = "Search fewer columns, lower --subgroup-depth or raise --min-subgroup."
                check_limit("or more subgroups to search", len(found) + len(grown), MOST_CANDIDATES, remedy)
            for parts, cells in sorted(grown, key=lambda e: (self.sizes @ e[1], commonness @ e[1])):
                if total - self.sizes @ cells >= least:
                    parting = np.packbits(cells[among] == cells[among][0]).tobytes()
                    found.setdefault(parting, Candidate(parts, cells))
        return self._distinct(list(found.values()), among, fewest)
