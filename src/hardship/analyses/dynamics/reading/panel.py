"""From a file to a checked panel: answers by wave, the design, groups and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import compress

import numpy as np

from hardship.analyses.dynamics.options import DynamicsOptions
from hardship.analyses.dynamics.reading.cohorts import Cohorts, answering, full_waves, groups_taking_part
from hardship.analyses.dynamics.reading.covariates import MOST_TERMS, Predictors, Profiles
from hardship.analyses.dynamics.reading.grid import (
    Grid,
    Layout,
    in_chosen_waves,
    lay_out,
    read_grid,
    with_indicators,
)
from hardship.analyses.dynamics.reading.items import MOST_ITEMS, Item, check_scales, read_items
from hardship.analyses.dynamics.reading.units import left_out, sample_of_ids
from hardship.analyses.dynamics.reading.waves import Waves
from hardship.analyses.model import SavedCodes
from hardship.compute.patterns import renumbered
from hardship.errors import InputError, check_limit, listing
from hardship.learning.card.reading import spelled
from hardship.learning.features import read_features
from hardship.options import EVERY_COLUMN, SampleOptions
from hardship.rules.apply import choose_rules, source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.sample import Roles, Sample, assign_roles
from hardship.sample.areas import AreaMap, find_map
from hardship.sample.follow_ups import check_blanks
from hardship.sample.items import check_directions, choose_items
from hardship.survey import Design
from hardship.survey.intervals import student
from hardship.tables import Source, Table, as_table
from hardship.tables.spelling import fold

MOST_GROUPS = 100
# A correlation is known well enough from these many.
_IDS_FOR_DIRECTIONS, _ANSWERS_FOR_DIRECTIONS = 20_000, 4000


@dataclass(frozen=True)
class Domain:
    """What the intervals of everyone, or of one group, must allow for."""

    critical_value: float
    degrees_of_freedom: float
    """0 where there are too few PSUs for any error."""
    effective_size: float

    @property
    def inflation(self) -> float:
        """The factor by which a variance from few PSUs falls short. `critical_value` already has it."""
        return float(self.critical_value / student(self.degrees_of_freedom)) ** 2


@dataclass(frozen=True)
class Panel:
    """Arrays over "households" have an entry for each id in use. With --household, those are persons."""

    sample: Sample
    options: DynamicsOptions
    """With the roles that the rules or the data supplied."""
    file_rows: np.ndarray
    """A row of the file for each id, left out or not."""
    items: list[Item]
    """Sorted by name, so that the order of the columns changes nothing."""
    patterns: np.ndarray
    """(R, J): the distinct answers, −1 for none. The first pattern is blank."""
    seen: np.ndarray
    """(T, households): rows of `patterns`."""
    waves: Waves
    spelled: Table
    """The answers as the file spells them, for the card's wording."""
    time: str | None = None
    shown: Sequence[int] = ()
    """The items' positions, in the order in which the user gave them."""
    by: str | None = None
    """The label of the column of groups."""
    groups: Sequence[str] = ()
    group: np.ndarray | None = None
    areas: AreaMap | None = None
    initial: Predictors | None = None
    transition: Predictors | None = None
    rules: Rules | None = None
    codes: SavedCodes = field(default_factory=SavedCodes)
    """Under the names that the columns have in long form."""

    @property
    def design(self) -> Design:
        return self.sample.design

    @cached_property
    def categories(self) -> np.ndarray:
        return np.array([len(item.answers) for item in self.items])

    @property
    def has_differing_answers(self) -> bool:
        answered = self.patterns >= 0
        return bool((answered & (self.patterns < self.patterns.max(0))).any())

    @property
    def shape(self) -> tuple[int, int, int]:
        """Groups (one without `by`), waves and items."""
        return max(len(self.groups), 1), len(self.waves), len(self.items)

    @cached_property
    def group_sizes(self) -> np.ndarray:
        """Unweighted households."""
        return self.sample.households(None, self.group, self.shape[0])

    def members(self, group: int | None = None) -> np.ndarray:
        return np.arange(len(self.sample)) if group is None else np.flatnonzero(self.group == group)

    def _answering(self, weights: np.ndarray) -> np.ndarray:
        if self.group is None:
            return np.array([[weights @ (seen > 0)] for seen in self.seen])
        return answering(self.seen > 0, weights, self.group)

    @cached_property
    def answering(self) -> np.ndarray:
        """(T, groups): the weight of those who answered."""
        return self._answering(self.design.mass)

    @cached_property
    def took_part(self) -> np.ndarray:
        """(T, groups)."""
        return groups_taking_part(self._answering(self.design.units))

    @cached_property
    def stays(self) -> np.ndarray:
        """(T, groups): until the last wave in which each took part."""
        return np.logical_or.accumulate(self.took_part[::-1])[::-1]

    @cached_property
    def groups_in(self) -> dict[str, set[str]]:
        """By wave, the groups that took part."""
        waves = zip(self.waves.labels, self.took_part, strict=True)
        return {label: set(compress(self.groups, present)) for label, present in waves}

    @cached_property
    def full(self) -> np.ndarray:
        """Per wave, whether it speaks for everyone."""
        return full_waves(self.answering, self.took_part)

    @property
    def full_labels(self) -> list[str]:
        return list(compress(self.waves.labels, self.full))

    @property
    def spell_waves(self) -> np.ndarray:
        """Per wave, whether it counts towards persistence."""
        return self.full if self.full.sum() > 1 else self.waves.observed

    @cached_property
    def everyone(self) -> Domain:
        size = float(self.sample.effective_households()[0])
        return Domain(self.design.critical_value, self.design.degrees_of_freedom, size)

    @cached_property
    def domains(self) -> list[Domain]:
        """One for each group, from its own PSUs."""
        found = self.design.domains(self.group, self.shape[0], alike=np.zeros(len(self.sample), np.intp))
        freedom = found.degrees_of_freedom * (found.psus > 1)
        sizes = self.sample.effective_households(None, self.group, self.shape[0])
        return list(map(Domain, found.critical_values, freedom, sizes))

    def evidence(self, members: np.ndarray) -> np.ndarray:
        """What each of some ids adds to a count of households, for the disclosure rules.

        The n persons of a household add 1/n each. So a sum over any of them is at most the number of
        households that they belong to, and is that number where members answer alike.
        """
        units = self.design.units[members]
        if self.sample.household is None:
            return units
        household = self.sample.household[members]
        return units / np.maximum(np.bincount(household, units), 1)[household]

    def ever_answering(self, households: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(C, J) twice: the households that gave each answer in some wave, and those that gave another."""
        gave, other = np.zeros((2, self.categories.max(), len(self.items)))
        seen, units = self.seen[:, households], self.evidence(households)
        for j, answers in enumerate(self.patterns.T):
            bits = np.bitwise_or.reduce(np.where(answers < 0, 0, 1 << answers.clip(0).astype(np.int32))[seen])
            for c in range(self.categories[j]):
                gave[c, j], other[c, j] = units @ (bits & 1 << c > 0), units @ (bits & ~(1 << c) > 0)
        return gave, other


def _with_groups(panel: Panel) -> Panel:
    """Groups too small to show are pooled before the fit: they could not carry a chain of their own."""
    if not panel.options.by:
        return panel
    grouping = panel.sample.pooled(panel.sample.groupings[1], panel.options)
    used, group = renumbered(grouping.codes)
    what = f"groups in column {grouping.column!r} of {panel.sample.table.source}"
    check_limit(what, len(used), MOST_GROUPS, "Merge them into fewer, or choose another column.")
    areas = find_map(panel.options.map, panel.sample.groupings[1:], panel.options.map_key)
    names = [grouping.names[code] for code in used]
    return replace(panel, by=grouping.label, groups=names, group=group, areas=areas)


def _item_names(layout: Layout, covariates: list[str], options: DynamicsOptions) -> list[str]:
    table, by = layout.table, options.grouping
    if layout.stems:
        given = set(map(fold, options.items))
        named = [stem for stem in layout.stems if stem not in table.key_columns or fold(stem) in given]
        if options.items and (unclear := set(layout.stems).intersection(table.match(by)).difference(named)):
            problem = "forms groups, and also fits a pattern in --items"
            raise table.fault(min(unclear), f"{problem}. Add it to --items by name, or to --exclude.")
        return choose_items(table, named, (), by) if named else []
    names = choose_items(table, options.items, options.exclude, by)
    if both := [name for name in names if name in covariates and name in options.items]:
        raise table.fault(both[0], "is both an item and a covariate. Leave it out of one of them.")
    return [name for name in names if name not in covariates]


def _open(source: Source, options: DynamicsOptions) -> tuple[Roles, Grid, list[str], Rules | None, list[str]]:
    """The columns that are needed, in long form with their roles; the items; the waves not chosen."""
    table = as_table(source, options, only_input=False)
    items, exclude = ((), ()) if options.rules else (options.items, options.exclude)
    barred = [*exclude, *options.covariate_patterns]
    layout = lay_out(table, options, items, barred, bool(options.rules), options.grouping)
    table = layout.table
    table.match({*options.missing, *options.yes, *options.no} - {EVERY_COLUMN})  # refuses a misspelt column
    covariates = table.match(options.covariate_patterns)
    rules = choose_rules(table, options.rules, options.items, options.exclude) if options.rules else None
    names = list(rules.indicators) if rules else _item_names(layout, covariates, options)
    if not names:
        raise InputError(f"{table.source}: no items are left. Name them with --items.")
    check_limit("items", len(names), MOST_ITEMS, "Choose fewer with --items.")
    answers = source_columns(table, rules) if rules else names
    # Without an id, the years that a rules file names are rounds whose numbers repeat, and not a panel.
    roles = assign_roles(table, rules=rules, answers=answers, timed=bool(options.id), time=layout.time)
    if ids := {*roles.named.id[-1:], *roles.named.household[-1:]}.intersection(covariates):
        raise table.fault(min(ids), "is an id, so it explains nothing. Leave it out of the covariates.")
    needed = [*answers, *roles.columns, *table.match([*options.grouping, *options.bands]), *covariates]
    roles = roles.on(roles.table.select([*needed, *filter(None, [layout.row])]))
    table, unchosen = in_chosen_waves(roles.table, roles.named.time, options.waves)
    roles = roles.on(table)
    return roles, read_grid(roles, layout.row, options.waves), names, rules, unchosen


def _answers(
    raw: Table, table: Table, grid: Grid, names: list[str], rules: Rules | None, options: DynamicsOptions
) -> tuple[list[Item], np.ndarray, np.ndarray]:
    """`Panel.items`, `patterns` and `seen`. `table` is `raw` with the indicators of any rules."""
    items, answers = read_items(table, sorted(names), options.categories)
    check_blanks(raw, sorted(names), answers, np.ones(len(answers), np.int32), grid.wave, rules)
    patterns, seen = grid.patterns(answers)
    for item, column in zip(items, patterns.T, strict=True):
        if column.max() < 0:
            raise table.fault(item.name, "has no answer in any row. Leave it out with --exclude.")
        # A region or a household's size would pass for an item.
        if not options.items and (item.assumed or not item.ordered):
            raise table.fault(
                item.name,
                f"is not yes or no: it has {listing(item.answers, 4)}. Name the items with --items, or leave "
                "this one out with --exclude.",
            )
    if not any(item.ordered for item in items):
        name = items[0].name
        raise table.fault(
            name,
            f"has the answers {listing(items[0].answers)}, whose order is not evident. List them from least "
            f"to most deprived: --categories '{name}=A,{name}=B'.",
        )
    return items, patterns, seen


def _profiles(table: Table, grid: Grid, options: DynamicsOptions) -> Profiles | None:
    if not (columns := sorted(table.match(options.covariate_patterns))):
        return None
    features = read_features(table, columns, categorical=table.match(options.categorical))
    for name, values in zip(features.names, features.values.T, strict=True):
        if np.isnan(values[0]) and np.isnan(values).all():
            raise table.fault(name, "is blank in every row. Leave it out of the covariates.")
    return Profiles.of(features, grid)


def _observed(table: Table, id: Sequence[str], counted: np.ndarray) -> tuple[slice, np.ndarray]:
    """The waves from the first to the last in which a household counts, and whether one does in each."""
    observed = np.asarray(counted.any(1))
    if not (waves := np.flatnonzero(observed)).size:
        raise InputError(
            f"{table.source}: no household has an answer, a weight above 0 and all its covariates."
        )
    if len(waves) > 1 and counted.sum(0, np.uint8).max() < 2:
        raise table.fault(
            id[-1],
            "has no household that answers in two waves, so transitions cannot be seen. Choose the --id that "
            "stays the same across waves, or analyse one wave.",
        )
    span = slice(waves[0], waves[-1] + 1)
    return span, observed[span]


def _predictors(
    table: Table, profiles: Profiles, patterns: Sequence[str], units: np.ndarray
) -> Predictors | None:
    wanted, index = table.match(patterns), profiles.index
    if not wanted:
        return None
    if not len(index):
        raise InputError(
            f"{table.source} has one wave, so there are no transitions to explain by covariates."
        )
    positions = [position for position, name in enumerate(profiles.features.names) if name in wanted]
    predictors = Predictors.learn(profiles.features.select(positions), index, units)
    remedy = "Group the categories of a covariate into fewer, or leave it out."
    check_limit("covariates and their categories", len(predictors.encoder.terms), MOST_TERMS, remedy)
    return predictors


def _check_directions(table: Table, panel: Panel) -> None:
    """Every item must rise with deprivation. A rules file has said so already."""
    if panel.rules:
        return
    some = slice(None, None, -(-len(panel.sample) // _IDS_FOR_DIRECTIONS))
    seen, units = panel.seen[:, some], panel.design.units[some]
    given = np.bincount(seen.ravel(), np.tile(units, len(seen)), len(panel.patterns))
    binary = [j for j, item in enumerate(panel.items) if item.values is None]
    given[0] = 0  # the blank pattern
    drawn = given * min(1, _ANSWERS_FOR_DIRECTIONS / max(given.sum(), 1))
    check_directions(table, [panel.items[j].name for j in binary], panel.patterns[:, binary], drawn)
    check_scales(table, panel.items, panel.patterns, given, units.sum())


def read_panel(source: Source, options: DynamicsOptions) -> Panel:
    roles, grid, names, rules, unchosen = _open(source, options)
    table = roles.table
    codes = SavedCodes.of(table, set(table.columns) - (table.key_columns - set(names)) - set(grid.id))
    answered = without_keys(with_indicators(table, rules, grid.wave) if rules else table)
    items, patterns, seen = _answers(table, answered, grid, names, rules, options)
    profiles = _profiles(table, grid, options)
    sample = sample_of_ids(table, grid, roles, options.grouping, options.wave_weight).leave_out(
        left_out(seen, profiles)
    )
    design, kept = sample.design, sample.index
    seen = seen if len(kept) == seen.shape[1] else seen[:, kept]
    span, observed = _observed(table, grid.id, (seen > 0) & (design.units > 0))
    in_file = np.flatnonzero((grid.rows >= 0).any(1)).tolist()
    held = set((span.start + np.flatnonzero(observed)).tolist())
    unanswered = [grid.labels[t] for t in in_file if t not in held]
    # The table's own options hold codes for the stems of a wide file, which the user did not give.
    settled = {role: getattr(roles.options, role) for role in (*SampleOptions.model_fields, "time")}
    panel = Panel(
        sample=sample,
        options=options.model_copy(update=settled),
        file_rows=grid.rows.max(0),
        items=items,
        patterns=patterns,
        seen=seen[span],
        waves=Waves(grid.labels[span], observed, unchosen, unanswered),
        spelled=spelled(without_keys(table), source_columns(table, rules) if rules else names),
        time=grid.time,
        shown=[sorted(names).index(name) for name in names],
        rules=rules,
        codes=codes,
    )
    _check_directions(answered, panel)
    if profiles:
        index, both = profiles.index[span].take(kept, 1), options.covariates
        first = (*both, *options.initial_covariates)
        moving = (*(both if len(index) > 1 else ()), *options.transition_covariates)
        cohorts = Cohorts.of(panel.seen, design.units, None, own=options.has_cohorts)
        at_entry = replace(profiles, index=index).at_entry(cohorts.start[cohorts.cohort])
        panel = replace(
            panel,
            initial=_predictors(table, at_entry, first, design.units),
            transition=_predictors(table, replace(profiles, index=index[1:]), moving, design.units),
        )
    return _with_groups(panel)
