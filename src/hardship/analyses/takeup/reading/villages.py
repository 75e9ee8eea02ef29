"""The node table and its ties, checked and put in an order that does not depend on the files'."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.takeup.graph.adjacency import VillageGraph
from hardship.analyses.takeup.options import AnyOptions, TakeupOptions
from hardship.analyses.takeup.reading.ties import read_ties
from hardship.errors import InputError, check_limit, listing, plural
from hardship.language import tr
from hardship.sample import Grouping, Sample, assign_roles, read_sample
from hardship.sample.areas import AreaMap, find_map
from hardship.sample.recognition import weight_columns
from hardship.tables import Table, categories, identifiers, yes_no
from hardship.tables.categories import Categories
from hardship.tables.spelling import fold
from hardship.tables.yes_no import blank_answer

MOST_HOUSEHOLDS = 3_000_000
TIES_USED = tr("ties used")
_ACROSS = tr("rows that tie two areas, left out"), tr("rows that tie two areas, kept")
_MOST_HOUSEMATES = 200


@dataclass(frozen=True, eq=False)
class Villages:
    sample: Sample
    """The node table in the network's order. Its PSUs are the villages, if there are several."""
    traits: list[str]
    ids: pl.Series
    """What the ties call each row: the last column of --id."""
    groups: Categories
    """Each household's village, whether or not the network keeps the villages apart."""
    outcome: np.ndarray
    """1, 0, or NaN where unknown."""
    network: VillageGraph
    tie_counts: dict[str, int]
    grouping: Grouping
    """The villages as share/ may show them, with the small ones pooled."""
    areas: AreaMap | None

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.outcome)

    @property
    def candidates(self) -> np.ndarray:
        """Whom a saved model may list: those yet to choose or, if all outcomes are known, the non-joiners."""
        return self.outcome == 0 if self.known.all() else ~self.known

    @property
    def network_names(self) -> list[str]:
        """A name for each of the network's villages: just one, if ties across villages are kept."""
        names = self.groups.values
        return names if len(names) == len(self.network.sizes) else ["all"]

    @cached_property
    def households_by_village(self) -> np.ndarray:
        return self.sample.households(None, self.network.village, len(self.network.sizes))

    @property
    def largest_household(self) -> int:
        """Where only a number of rows is known, dividing by this gives the fewest households behind it."""
        return int(np.bincount(self.network.household).max())

    def evidence(self) -> float:
        """The households that joined or those that did not, whichever are fewer."""
        sides = np.column_stack([self.outcome == value for value in (0, 1)])
        return float(self.sample.households(sides).min())


def _read_groups(table: Table, column: str | None) -> tuple[Table, Categories]:
    """Each row's village, and the table with one spelling for each, as 'North' and 'north' are one PSU."""
    if not column:
        return table, Categories(np.zeros(len(table), np.int32), ["all"], ["all"])
    coded = categories(table, column)
    if blank := int((coded.codes < 0).sum()):
        raise table.fault(
            column, f"is blank in {plural(blank, 'row')}. Fill in the village, or remove those rows."
        )
    if table.cells[column].n_unique() > len(coded.values):
        spelled = pl.Series(column, coded.values).gather(coded.codes)
        table = replace(table, stored=table.cells.with_columns(spelled))
    return table, coded


def _refuse_duplicates(table: Table, keys: pl.DataFrame, groups: Categories, has_villages: bool) -> None:
    repeated = pl.DataFrame(
        [*keys.rename(lambda name: f"id {name}"), pl.Series("village", groups.codes)]
    ).is_duplicated()
    if repeated.any():
        named = keys.to_series(-1)
        if has_villages:
            named += " in village " + pl.Series(groups.values).gather(groups.codes)
        twice = named.filter(repeated).unique().sort()
        hint = "" if has_villages else " If ids start again in each village, name the villages with --group."
        raise table.fault(
            keys.columns[-1],
            f"has {plural(len(twice), 'duplicate id')} in {plural(int(repeated.sum()), 'row')}: "
            f"{listing(twice)}. Keep one row for each id.{hint}",
        )


def _refuse_weights(table: Table, traits: list[str], items: Sequence[str]) -> None:
    """A weight is no trait, unless `items` spell it out. Figures that ignore it are the user's choice."""
    for name in weight_columns(table):
        if name in traits and fold(name) not in map(fold, items) and table.column(name).n_unique() > 1:
            raise table.fault(
                name,
                "seems to hold sampling weights, which take-up cannot use. For unweighted figures, add "
                f"--exclude {name}; or, if it describes the household, name it in --items.",
            )


def _read_nodes(
    table: Table, options: AnyOptions, traits: Sequence[str] | None
) -> tuple[Sample, list[str], pl.DataFrame, Categories]:
    """The sample, its traits, its ids and its villages, ordered by village and id."""
    village, leader, target = (
        name and table.find(name) for name in (options.group, options.leader, options.target)
    )
    ids = [name for name in table.match(options.id) if name != village]
    roles = [*ids, *filter(None, [village, leader, target])]
    if not ids or len(set(roles)) < len(roles):
        raise InputError(
            f"--id, --group, --leader and --target must be different columns, not {listing(roles)}."
        )
    table, groups = _read_groups(table, village)
    keys = pl.DataFrame([identifiers(table, name) for name in ids])
    _refuse_duplicates(table, keys, groups, bool(village))

    key = (*ids, *filter(None, [village]))
    psu = key[-1:] if len(groups.values) > 1 else ()
    found = assign_roles(table, answers=[target] if target else [], id=key, psu=psu)
    if table.scoring:
        # The model's household may have been recognised, and then a blank in it is a household of its own.
        found = replace(found, may_be_blank=frozenset(found.named.household))
    if traits is None:
        assert isinstance(options, TakeupOptions)
        traits = found.table.choose(options.items, options.exclude)
        # Sorted, so that a tie in forward selection does not go by the order of the columns.
        traits = sorted(set(traits) - {target, *found.columns})
        _refuse_weights(table, traits, options.items)
    sample = read_sample(found, [*traits, *roles]).leave_out()
    by_id = np.lexsort([key.rank("dense") for key in keys.get_columns()[::-1]])
    order = by_id[np.argsort(groups.codes[by_id], kind="stable")]
    return sample.take(order), list(traits), keys[order], replace(groups, codes=groups.codes[order])


def _answers(table: Table, column: str | None, *, blanks_are_plain: bool) -> np.ndarray:
    """1, 0, or −1 for a blank. Unless `blanks_are_plain`, a column of one mark and blanks is refused."""
    if not column:
        return np.full(len(table), -1)
    column = table.find(column)
    if blanks_are_plain and blank_answer(table, column) is None:
        missing = table.options.missing
        missing = missing | {column: (*missing.get(column, ()), "blank")}
        table = replace(table, options=table.options.model_copy(update={"missing": missing}))
    return yes_no(table, [column])[:, 0]


def read_villages(
    table: Table, edges: Any, options: AnyOptions, *, one_network: bool, traits: Sequence[str] | None = None
) -> Villages:
    """With `one_network`, ties across villages are kept. By default the options choose the `traits`."""
    check_limit(f"households in {table.source}", len(table), MOST_HOUSEHOLDS, "Split the file by region.")
    if options.map is not None and not options.group:
        raise InputError("--map needs a column of areas. Name it with --group.")
    sample, traits, keys, groups = _read_nodes(table, options, traits)
    table, group = sample.table, groups.codes
    grouping = Grouping.of(
        table, table.find(options.group or options.id[-1]), group, groups.values, groups.labels
    )
    areas = find_map(options.map, [grouping], options.map_key)
    # In a file to score, blanks are usual. The model checks that they are not all the refusals.
    answers = _answers(table, options.target, blanks_are_plain=table.scoring)
    outcome = np.where(answers < 0, np.nan, answers.astype(float))
    leader = _answers(table, options.leader, blanks_are_plain=True) == 1
    household = np.arange(len(table)) if sample.household is None else sample.household
    check_limit(
        "rows in one household", int(np.bincount(household).max()), _MOST_HOUSEMATES, "Check --household."
    )

    ties = read_ties(edges, options, keys, groups)
    loops, across = ties.one == ties.other, group[ties.one] != group[ties.other]
    kept = ~loops if one_network else ~loops & ~across
    starts = np.append(0, len(table) if one_network else np.cumsum(np.bincount(group)))
    network = VillageGraph.of(
        starts, ties.one[kept], ties.other[kept], ties.kind[kept], ties.relations, leader, household
    )
    used = len(network.indices) // 2
    counts = {
        TIES_USED: used,
        tr("rows that repeat or reverse a tie, or add a relation to it"): int(kept.sum()) - used,
        tr("rows that tie a household to itself, left out"): int(loops.sum()),
        _ACROSS[one_network]: int(across.sum()),
        tr("rows with an unlisted id, left out"): ties.unlisted,
    }
    pooled = sample.pooled(grouping, options)
    return Villages(sample, traits, keys.to_series(-1), groups, outcome, network, counts, pooled, areas)
