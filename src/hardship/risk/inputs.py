"""From one or two tables to features, targets and a design, with the rows in an order of our own."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from hardship.errors import InputError, check_limit, listing, plural
from hardship.options import EVERY_COLUMN
from hardship.risk.columns import Columns, read_columns
from hardship.risk.options import RiskOptions
from hardship.risk.targets import Target, check_target, read_target
from hardship.risk.training import Training
from hardship.survey.design import Design, read_design
from hardship.tables import Source, Table, as_table, identifiers, unique_identifiers
from hardship.tables.categories import distinct
from hardship.tables.row_ids import as_given

MOST_TARGETS = 30
MOST_UNITS = 20_000_000


@dataclass(frozen=True)
class Keys:
    """The columns that are no features, for some rows, from whichever table has them."""

    tables: list[Table]
    rows: list[np.ndarray]
    """Per table, the rows meant."""

    def table(self, *names: str) -> Table:
        """A table of just these columns."""
        parts = []
        for name in names:
            owners = [pair for pair in zip(self.tables, self.rows, strict=True) if pair[0].has(name)]
            table, rows = owners[0] if owners else (self.tables[0], self.rows[0])
            parts.append((table, table.cells.get_column(table.find(name)).gather(rows)))
        cells = pl.DataFrame(list({column.name: column for _, column in parts}.values()))
        source = " and ".join(dict.fromkeys(table.source for table, _ in parts))
        return replace(parts[0][0], source=source, stored=cells, columns=cells.columns)

    def take(self, which: np.ndarray) -> "Keys":
        return Keys(self.tables, [rows[which] for rows in self.rows])


@dataclass(frozen=True)
class Inputs:
    """Rows with a target come first, sorted by id. The design, groups, keys and targets cover only those."""

    table: Table
    order: np.ndarray
    """Each row's place in the file. A row with a count occurs that often."""
    ids: pl.DataFrame
    """In the file's order: the id and the period, or a row number."""
    columns: Columns
    targets: list[Target]
    design: Design
    groups: np.ndarray
    keys: Keys
    unmatched: int

    def training(self, target: Target) -> Training:
        rows = np.flatnonzero(~np.isnan(target.y))
        parts = (rows, target.y[rows], self.design.mass[rows], self.groups[rows])
        return Training(
            self.columns.values, self.columns.categorical, self.columns.chosen, *parts, target.binary
        )


def _row_keys(table: Table, id_: str, time: str | None) -> pl.DataFrame:
    if not time:
        return unique_identifiers(table, id_).to_frame()
    ids = identifiers(table, id_)
    keys = pl.DataFrame([ids, identifiers(table, time)])
    if (repeated := keys.is_duplicated()).any():
        problem = f"has duplicate ids within one period: {table.tally(ids, repeated)}."
        raise table.fault(ids.name, f"{problem} Keep one row for each id and period.")
    return keys


def _join(table: Table, outcomes: Table, options: RiskOptions) -> tuple[np.ndarray, np.ndarray]:
    """Each row's place among the outcomes (−1 if none), and the outcomes that match no row."""
    assert options.id
    time = options.time if options.time and table.has(options.time) else None
    if time and not outcomes.has(time):
        raise InputError(
            f"{outcomes.source} has no column {time!r}. With --time, outcomes need their period."
        )
    left, right = (
        _row_keys(side, options.id, time).select(key=pl.concat_str(pl.all(), separator=" in "))
        for side in (table, outcomes)
    )
    place = left.join(right.with_row_index(), on="key", how="left", maintain_order="left")["index"]
    if not place.count():
        raise InputError(
            f"No id in column {options.id!r} of {outcomes.source} matches one in {table.source}. The first "
            f"has {listing(right['key'].head(3))}, the second {listing(left['key'].head(3))}. Write them "
            "the same way in both, leading zeros included, or name another column with --id."
        )
    return place.cast(pl.Int64).fill_null(-1).to_numpy(), ~right["key"].is_in(
        left["key"].implode()
    ).to_numpy()


def _target_columns(tables: list[Table], patterns: tuple[str, ...]) -> dict[str, int]:
    """Per column, which table has it; the outcomes come first."""
    found: dict[str, int] = {}
    for pattern in patterns:
        side = next((i for i in reversed(range(len(tables))) if tables[i].matching(pattern)), len(tables) - 1)
        names = tables[side].match([pattern])
        if keys := [name for name in names if name in tables[side].key_columns and tables[side].has(pattern)]:
            raise tables[side].fault(keys[0], "is named both as a target and by another option. Choose one.")
        found |= {name: side for name in names if name not in tables[side].key_columns}
    return found


def _among_targets(tables: list[Table], patterns: tuple[str, ...], targets: dict[str, int]) -> set[str]:
    named = set(_target_columns(tables, patterns))
    if strangers := named - set(targets):
        raise InputError(f"{listing(sorted(strangers))} is not a target. Name one of {listing(targets)}.")
    return named


def read_inputs(source: Source, options: RiskOptions) -> Inputs:
    table = as_table(source, options, only_input=options.outcomes is None)
    tables, places, spare = [table], [np.arange(len(table))], np.zeros(0, bool)
    if options.outcomes is not None:
        outcomes = as_table(options.outcomes, options.model_copy(update={"sheet": None}), only_input=False)
        coded = {*options.missing, *options.yes, *options.no} - {EVERY_COLUMN}
        table.match(pattern for pattern in coded if not outcomes.matching(pattern))
        place, spare = _join(table, outcomes, options)
        tables, places = [table, outcomes], [*places, place]
    time = options.time if options.time and table.has(options.time) else None
    ids = _row_keys(table, options.id, time) if options.id else pl.DataFrame({"row": places[0] + 1})

    sides = _target_columns(tables, options.target)
    if not sides:
        raise InputError(
            f"--target {listing(options.target)} fits only ids, weights or folds. Name an outcome."
        )
    check_limit("targets", len(sides), MOST_TARGETS, "Run them in several parts.")
    continuous, low = (_among_targets(tables, p, sides) for p in (options.continuous, options.low_is_worse))
    targets, orphans = [], np.zeros(len(spare), bool)
    for name, side in sides.items():
        y, binary = read_target(tables[side], name, continuous=name in continuous)
        orphans |= side > 0 and spare & ~np.isnan(y)
        y = np.where(places[-1] < 0, np.nan, y[places[side]])
        targets.append(Target(name, tables[side].label(name), binary, -1 if name in low else 1, y))
    if orphans.any() and options.unmatched == "error":
        lost = identifiers(tables[-1], options.id or "")
        raise tables[-1].fault(
            lost.name,
            f"has {plural(int(orphans.sum()), 'id')} with no match in {table.source}: "
            f"{listing(lost.filter(orphans).head(3))}. Correct them, or leave them out with --unmatched "
            "skip.",
        )

    by_id = np.lexsort([key.rank("dense").to_numpy() for key in reversed(ids.get_columns())])
    has_target = np.logical_or.reduce([~np.isnan(target.y) for target in targets])
    known, rest = by_id[has_target[by_id]], by_id[~has_target[by_id]]
    if not len(known):
        check_target(tables[-1], targets[0])
    keys = Keys(tables, places).take(known)
    sampling = [name for name in (options.weight, options.count, options.strata, options.psu) if name]
    design = read_design(keys.table(*sampling), options) if sampling else Design(np.ones(len(known)))
    # The units of a counted row must be free to fall into different folds.
    check_limit("rows, with their counts,", int(design.counts.sum()), MOST_UNITS, "Use --weight instead.")
    units = np.repeat(np.arange(len(known)), design.counts.astype(np.intp))
    rest = np.append(rest, known[design.counts == 0])
    known, keys = known[units], keys.take(units)
    design = replace(design.take(units), counts=np.ones(len(units)))
    targets = [replace(t, y=np.where(design.mass > 0, t.y[known], np.nan)) for t in targets]
    for target in targets:
        check_target(tables[sides[target.name]], target)

    groups = np.arange(len(known))
    if options.group:
        groups = distinct(identifiers(keys.table(options.group), options.group))[1].astype(np.intp)
        design = design if options.psu else replace(design, psu=groups)
    elif design.psu is not None:
        groups = design.psu
    elif options.id and time:
        groups = distinct(ids.to_series().gather(known))[1].astype(np.intp)

    outcome_columns = [name for other in tables[1:] for name in other.columns if table.has(name)]
    barred = {table.find(name): "also in the outcomes" for name in outcome_columns}
    barred = {name: role for name, role in barred.items() if name not in table.key_columns}
    barred |= {table.find(name): "target" for name in sides if table.has(name)}
    order = np.append(known, rest)
    columns = read_columns(table, options, barred, order, len(known))
    if options.id:
        ids = ids.with_columns(as_given(table, ids.to_series()))
    return Inputs(table, order, ids, columns, targets, design, groups, keys, int(orphans.sum()))
