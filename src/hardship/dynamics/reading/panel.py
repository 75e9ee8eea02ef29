"""From a file to a checked panel: answers by wave, the design, groups and covariates."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import polars as pl
from narwhals.dependencies import is_pandas_dataframe

from hardship.dynamics.options import DynamicsOptions
from hardship.dynamics.reading.cells import floats, narrowed
from hardship.dynamics.reading.covariates import MOST_TERMS, Predictors, Profiles
from hardship.dynamics.reading.grid import Grid, lay_out, read_grid, with_indicators
from hardship.dynamics.reading.items import MOST_ITEMS, Item, read_items
from hardship.dynamics.reading.waves import Waves
from hardship.errors import InputError, check_limit, listing
from hardship.learning.features import read_features
from hardship.options import EVERY_COLUMN
from hardship.publish.guards import ALL
from hardship.publish.model import SavedModel
from hardship.publish.output import Usage
from hardship.rules.apply import choose_rules, source_columns
from hardship.rules.model import Rules
from hardship.survey.design import Design, read_design
from hardship.tables import Source, Table, as_table, categories, numbers

MOST_GROUPS = 100
UNKNOWN = "(unknown)"


@dataclass(frozen=True)
class Panel:
    items: list[Item]
    """Sorted by name, so that the order of the columns changes nothing."""
    patterns: np.ndarray
    """(R, J): the distinct answers, −1 for none. The first pattern is blank."""
    seen: np.ndarray
    """(T, households): rows of `patterns`."""
    waves: Waves
    design: Design
    ids: pl.Series
    time: str | None = None
    shown: Sequence[int] = ()
    """The items' positions, in the order in which the user gave them."""
    groups: Sequence[str] = ()
    group: np.ndarray | None = None
    initial: Predictors | None = None
    transition: Predictors | None = None
    rules: Rules | None = None
    codes: dict[str, dict[str, tuple[str, ...]]] = field(default_factory=dict)
    """The missing, yes and no codes, under the names that the columns have in long form."""
    usage: Usage = field(default_factory=lambda: Usage(0))

    @cached_property
    def categories(self) -> np.ndarray:
        return np.array([len(item.answers) for item in self.items])

    def members(self, group: int | None = None) -> np.ndarray:
        return np.arange(len(self.ids)) if group is None else np.flatnonzero(self.group == group)

    def ever_answering(self, households: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(C, J) twice: the households that gave each answer in some wave, and those that gave another."""
        gave, other = np.zeros((2, self.categories.max(), len(self.items)))
        seen, units = self.seen[:, households], self.design.units[households]
        for j, answers in enumerate(self.patterns.T):
            bits = np.bitwise_or.reduce(np.where(answers < 0, 0, 1 << answers.clip(0).astype(np.int32))[seen])
            for c in range(self.categories[j]):
                gave[c, j], other[c, j] = units @ (bits & 1 << c > 0), units @ (bits & ~(1 << c) > 0)
        return gave, other


def _first(grid_rows: np.ndarray, *preferences: np.ndarray) -> np.ndarray:
    """Each household's first row that meets the earliest preference it can, or else its first row."""
    rows = np.full(grid_rows.shape[1], -1, grid_rows.dtype)
    for wanted in (*preferences, grid_rows >= 0):
        for row, fits in zip(grid_rows, wanted, strict=True):
            np.copyto(rows, row, where=(rows < 0) & fits)
            if rows.min() >= 0:
                return rows
    return rows


def _per_household(table: Table, grid: Grid, options: DynamicsOptions) -> Table:
    """One row per household, with the first value that it has in each column of the design and of --by."""
    columns = {}
    for name in filter(None, (options.strata, options.psu, options.by, options.count, options.weight)):
        name, rows = table.find(name), grid.rows
        if options.weight and name == table.find(options.weight):
            weights = grid.spread(floats(table, name), np.nan)
            if options.wave_weight == "last":
                rows, weights = rows[::-1], weights[::-1]
            # Choosing a faulty weight lets the design refuse it.
            chosen = _first(rows, weights < 0, weights > 0, weights == 0)
        else:
            chosen = _first(rows, grid.spread(table.column(name).is_not_null().to_numpy(), False))
        columns[name] = table.cells.get_column(name).gather(chosen)
    if options.count:
        counts = grid.spread(numbers(table, options.count), np.nan)
        if (varies := np.fmax.reduce(counts) > np.fmin.reduce(counts)).any():
            raise table.fault(
                table.find(options.count),
                f"changes over waves for household {listing(grid.ids.filter(varies), 1)}. A count says how "
                "many "
                "households share a whole history; for sampling weights, use --weight.",
            )
    return replace(table, stored=pl.DataFrame(list(columns.values()) or [grid.ids]), columns=list(columns))


def _design(households: Table, options: DynamicsOptions) -> Design:
    """`read_design`, without reading again weights that are plainly sound."""
    if options.weight and (weights := floats(households, households.find(options.weight))).min() > 0:
        return replace(read_design(households, options.model_copy(update={"weight": None})), weights=weights)
    return read_design(households, options)


def _groups(table: Table, column: str) -> tuple[list[str], np.ndarray]:
    coded = categories(table, column, most=MOST_GROUPS)
    labels = [f"{label} (group)" if label == ALL else label for label in coded.labels]
    blank = coded.codes < 0
    return [*labels, *[UNKNOWN] * bool(blank.any())], np.where(blank, len(labels), coded.codes)


def _open(
    source: Source, options: DynamicsOptions
) -> tuple[Table, Grid, str | None, list[str], Rules | None]:
    """The columns that are needed in long form, with the time column's name and those of the items."""
    named = [*options.named_columns(), *options.categorical]
    if is_pandas_dataframe(source) and options.time and options.items and not options.rules:
        # Converting text columns that nobody asked for would take longer than the fit.
        named += [*options.missing, *options.yes, *options.no, *options.categories]
        if source.columns.is_unique and all(name in source.columns for name in named):
            source = source.drop(columns=[name for name in source.columns if name not in named])
    table = as_table(source, options, only_input=False)
    items, exclude = ((), ()) if options.rules else (options.items, options.exclude)
    layout = lay_out(table, options.id, options, items, [*exclude, *options.covariate_patterns])
    table = layout.table
    table.match({*options.missing, *options.yes, *options.no} - {EVERY_COLUMN})
    covariates = table.match(options.covariate_patterns)
    rules = choose_rules(table, options.rules, options.items, options.exclude) if options.rules else None
    if rules:
        names = list(rules.indicators)
    elif layout.stems:
        names = table.choose(layout.stems)
    else:
        names = table.choose(items, exclude)
        if both := [name for name in names if name in covariates and name in items]:
            raise table.fault(both[0], "is both an item and a covariate. Leave it out of one of them.")
        names = [name for name in names if name not in covariates]
    if not names:
        raise InputError(f"{table.source}: no items are left. Name them with --items.")
    check_limit("items", len(names), MOST_ITEMS, "Choose fewer with --items.")
    keys = [layout.id, layout.time, *options.key_columns(), *covariates]
    table = narrowed(table, source_columns(table, rules) if rules else names, keys)
    grid = read_grid(table, layout.id, layout.time, options.waves)
    return with_indicators(table, rules, grid.wave) if rules else table, grid, layout.time, names, rules


def _predictors(
    table: Table, profiles: Profiles, patterns: Sequence[str], index: np.ndarray, units: np.ndarray
) -> Predictors | None:
    wanted = table.match(patterns)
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


def read_panel(source: Source, options: DynamicsOptions) -> Panel:
    table, grid, time, names, rules = _open(source, options)
    items, answers = read_items(table, sorted(names), options.categories)
    if not any(item.ordered for item in items):
        raise table.fault(
            items[0].name,
            f"has the answers {listing(items[0].answers)}, whose order is not evident. List them from least "
            "to "
            f"most deprived: --categories '{items[0].name}=A,{items[0].name}=B'.",
        )
    patterns, seen = grid.patterns(answers)
    del answers
    for item, column in zip(items, patterns.T, strict=True):
        if column.max() < 0:
            raise table.fault(item.name, "has no answer in any row. Leave it out with --exclude.")

    households = _per_household(table, grid, options)
    everyone = _design(households, options)
    usable = seen.any(0)
    left_out = {"with no answer in any wave": everyone.counts @ ~usable}
    if columns := sorted(table.match(options.covariate_patterns)):
        features = read_features(table, columns, categorical=table.match(options.categorical))
        for name in np.array(features.names)[np.isnan(features.values).all(0)]:
            raise table.fault(str(name), "is blank in every row. Leave it out of the covariates.")
        profiles = Profiles.of(features, grid)
        left_out["with a covariate that is blank in every wave"] = everyone.counts @ (
            usable & ~profiles.complete
        )
        usable &= profiles.complete
    left_out["with a weight of 0"] = (everyone.counts - everyone.units) @ usable
    kept = np.flatnonzero(usable)
    design = everyone
    if not usable.all():
        design, seen, households = everyone.take(kept), seen[:, kept], households.take(kept)
    counted = (seen > 0) & (design.units > 0)
    if not (occupied := np.flatnonzero(counted.any(1))).size:
        raise InputError(
            f"{table.source}: no household has an answer, a weight above 0 and all its covariates."
        )
    span = slice(occupied[0], occupied[-1] + 1)
    if len(occupied) > 1 and counted.sum(0).max() < 2:
        raise table.fault(
            grid.ids.name,
            "has no household that answers in two waves, so transitions cannot be seen. Choose the --id that "
            "stays the same across waves, or analyse one wave.",
        )
    groups, group = _groups(households, options.by) if options.by else ([], None)
    panel = Panel(
        items,
        patterns,
        seen[span],
        Waves(grid.labels[span], counted[span].max(1)),
        design,
        grid.ids if usable.all() else grid.ids.gather(kept),
        time,
        [sorted(names).index(name) for name in names],
        groups,
        group,
        rules=rules,
        codes=SavedModel.codes_of(table.options),
        usage=Usage(float(design.units.sum()), left_out, "households", table.skipped),
    )
    if not columns:
        return panel
    index, both = profiles.index[span][:, kept], options.covariates
    moving = (*(both if len(index) > 1 else ()), *options.transition_covariates)
    return replace(
        panel,
        initial=_predictors(table, profiles, (*both, *options.initial_covariates), index[:1], design.units),
        transition=_predictors(table, profiles, moving, index[1:], design.units),
    )
