"""From one or two tables to features, targets and a sample, with the rows in an order of our own."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.risk.audit import read_audits
from hardship.analyses.risk.columns import (
    ID_LIKE,
    Columns,
    choose_columns,
    read_columns,
    refuse_weights,
    row_ids,
)
from hardship.analyses.risk.learners.training import Training
from hardship.analyses.risk.options import INCOME_PER, RiskOptions
from hardship.analyses.risk.outcomes import Outcomes
from hardship.analyses.risk.priority import Homes, SavedHomes
from hardship.analyses.risk.targets import (
    Target,
    against_line,
    check_shared,
    check_target,
    find_targets,
    read_targets,
)
from hardship.analyses.risk.transfers import Transfers
from hardship.errors import InputError, check_limit
from hardship.language import tr
from hardship.lists.selection import refuse_twins
from hardship.sample import ALL, Grouping, Roles, Sample, assign_roles, read_sample
from hardship.sample.keys import key_codes, nested
from hardship.sample.lines import line_column, own_lines
from hardship.sample.recognition import find_households, peek
from hardship.survey import Design
from hardship.tables import Source, Table, as_table, identifiers

MOST_UNITS = 20_000_000


@dataclass(frozen=True)
class Inputs:
    """Rows with a target come first, sorted by id. The sample and the targets cover only those."""

    source: str
    keys: Table
    """The sample's rows of the columns that options name."""
    sample: Sample
    """Its groupings after the first are the audits."""
    order: np.ndarray
    """Each row's place in the file. A row with a count occurs that often."""
    ids: pl.DataFrame
    """In the file's order: the id, the household and the period, or else a row number."""
    columns: Columns
    targets: list[Target]
    homes: Homes | None
    """For all rows, where the figures count persons and a budget counts households."""
    saved_homes: SavedHomes | None
    transfers: Transfers | None

    @property
    def by_neediest(self) -> bool:
        """Whether rows are members with outcomes of their own, so that a list takes each household whole,
        at the rank of its neediest member."""
        sample, options = self.sample, self.sample.options
        # A list knows nothing of a --group.
        has_members = sample.household is not None and bool(options.household or not options.group)
        return self.homes is None and sample.unit == "persons" and has_members

    @property
    def counts_households(self) -> bool:
        """Whether a budget is a share of households, while the other figures are shares of persons."""
        return self.homes is not None or self.by_neediest

    def by_persons(self, target: Target) -> bool:
        """Whether households rank by their chance times their size."""
        return self.homes is not None and target.binary and self.sample.options.by_persons

    def training(self, target: Target) -> Training:
        design, columns, rows = self.sample.design, self.columns, np.flatnonzero(~np.isnan(target.y))
        parts = (rows, target.y[rows], design.mass[rows], design.fold_units[rows])
        return Training(
            columns.values, columns.categorical, columns.chosen, *parts, target.binary, self.sample.household
        )


def _settle_roles(table: Table, targets: list[str], options: RiskOptions) -> tuple[Roles, tuple[str, ...]]:
    """Who the rows are, and any evident id of households that --group makes needless."""
    if not options.group or options.household:
        return assign_roles(table, answers=targets), ()
    roles = assign_roles(table, household=(options.group,))
    return roles, find_households(roles.table, (), roles.named.household)


def _read_sample(roles: Roles, options: RiskOptions) -> tuple[Sample, np.ndarray]:
    """A row for each unit, so that a count's units can fall into different folds; and its source row."""
    table, named, units = roles.table, roles.named, np.arange(len(roles.table))
    if named.count:
        design = read_sample(roles.on(table, id=(), household=()), []).design
        check_limit("rows, with their counts,", int(design.counts.sum()), MOST_UNITS, "Use --weight instead.")
        units = design.expanded()[1]
        repeated = named.id and key_codes(table, named.id).max() + 1 < len(table)
        roles = roles.on(table := table.take(units), count=None, id=named.id if repeated else ())
    if not options.group:
        return read_sample(roles, table.columns), units

    group, changed = key_codes(table, [options.group]), dict[str, Any]()
    inside_households = (
        options.household and nested(group, key_codes(table, named.household)).max() == group.max()
    )
    if not (named.psu or inside_households):
        changed["psu"] = (table.find(options.group),)
    if not options.household:
        # A group may be far larger than a household, or span PSUs, and still counts as one.
        changed |= {"household": (), "id": ()}
    sample = read_sample(roles.on(table, **changed), table.columns)
    household = sample.household if options.household else group
    return replace(sample, design=sample.design.keeping_together(group), household=household), units


def _placed(sample: Sample, keys: Table, rows: np.ndarray, options: RiskOptions) -> Sample:
    """The sample as `rows` of the whole file, by which a study matches and pools its analyses alike."""
    groupings = [Grouping.everyone(len(keys)), *read_audits(keys, options)]
    sample = replace(sample, groupings=[grouping.take(rows) for grouping in groupings])
    if options.count:
        # The units of one row are in different folds, so they are rows of a table of their own.
        return sample
    named, counts = sample.roles.named, np.ones(len(keys))
    counts[rows], household = sample.design.units, None
    if sample.household is not None:
        key = named.household or ([options.group] if options.group else named.id)
        codes = key_codes(keys, key, key)
        household = (
            np.where(codes < 0, codes.max() + 1 + np.arange(len(keys)), codes) + sample.household.max() + 1
        )
        # A row without an outcome joins its housemates who have one.
        joined = np.arange(household.max() + 1)
        joined[household[rows]] = sample.household
        household = joined[household]
        household[rows] = sample.household
    sample, everyone = replace(sample, roles=sample.roles.on(keys), index=rows), np.arange(len(keys))
    whole: dict[str, Any] = {
        "design": Design(counts),
        "household": household,
        "period": 0 * everyone,
        "times": [ALL],
    }
    return replace(sample, as_read=replace(sample, index=everyone, groupings=groupings, **whole))


def _by_id(table: Table, ids: Sequence[str], keys: Sequence[str]) -> np.ndarray:
    """The rows in the order of their keys, if there is an id, so that the file's order plays no part."""
    ranks = [
        identifiers(table, name, blanks=name not in ids).rank("dense").to_numpy() for name in keys if ids
    ]
    return np.lexsort(ranks[::-1]) if ranks else np.arange(len(table))


def _homes(sample: Sample, keys: Table, order: np.ndarray) -> tuple[Homes | None, SavedHomes | None]:
    """The households that a budget counts, under --size or in a means test on rows of persons."""
    named, options = sample.roles.named, sample.options
    has_members = sample.unit == "persons" and sample.household is not None
    if not (named.size or (options.line and has_members)):
        if options.priority:
            raise InputError("--priority needs the size of each household. Name its column with --size.")
        return None, None
    read = partial(SavedHomes.read, table=keys, household=named.household or named.id, time=named.time)
    mass, size = sample.design.mass, read(SavedHomes(column=named.size, usual=1)).size[order[: len(sample)]]
    saved = SavedHomes(column=named.size, usual=max(round(mass.sum() / (mass / size).sum(), 1), 0.1))
    return read(saved).take(order), saved


def read_inputs(source: Source, options: RiskOptions) -> Inputs:
    whole = as_table(source, options, only_input=options.outcomes is None)
    outcomes = None if options.outcomes is None else Outcomes.open(whole, options)
    tables = [whole, outcomes.table] if outcomes else [whole]
    owners = find_targets(tables, options.target)
    # Of a column in both tables, the outcomes' is the target and the features' is anything else.
    theirs = [n for t in tables[1:] for n in t.columns if owners.get(n) is t or not whole.has(n)]

    peeked = whole
    if outcomes:
        peeked = peek(whole, whole.columns)
        peeked = outcomes.beside(peeked, outcomes.places(peeked), theirs)
    roles, spare_ids = _settle_roles(peeked, list(owners), options)
    whole = replace(whole, options=roles.options, stored=whole.batches)
    barred = {whole.find(n): "also in the outcomes" for t in tables[1:] for n in t.columns if whole.has(n)}
    barred |= dict.fromkeys(spare_ids, ID_LIKE)
    barred = {name: why for name, why in barred.items() if name not in whole.key_columns}
    line = line_column(peeked, options.line[0]) if options.line else None
    if line and whole.has(line) and line not in options.items:
        barred[whole.find(line)] = "the poverty line"
    choice = choose_columns(
        whole, options, barred | {whole.find(n): "target" for n in owners if whole.has(n)}
    )

    # These are read beside the keys, but may be features too.
    beside = {line, *(peeked.find(name) for name in (options.area, options.category) if name)}
    if options.income_per and options.income_per not in INCOME_PER and peeked.has(options.income_per):
        beside.add(peeked.find(options.income_per))
    if twice := sorted(set(owners) & beside):
        raise peeked.fault(twice[0], "is named both as a target and by another option. Choose one.")
    named = {*whole.key_columns, *roles.columns, *beside}.difference(*whole.replicate_series.values())
    own = [name for name in whole.columns if name in named or owners.get(name) is tables[0]]
    features = whole.select(list(dict.fromkeys([*choice.candidates, *own])))
    keys = replace(features, stored=features.cells).select(own)
    held = {name: keys if owner is tables[0] else owner for name, owner in owners.items()}
    targets, unmatched = read_targets(held, tables, options), 0
    if outcomes:
        places = outcomes.places(keys)
        targets, unmatched = outcomes.aligned(targets, held, keys, places, options.unmatched == "skip")
        named = {*roles.table.key_columns, *roles.columns, *beside}
        keys = outcomes.beside(keys, places, [name for name in theirs if name in named])
    if line:
        blank = np.isnan(own_lines(keys, line))
        targets = [replace(target, y=np.where(blank, np.nan, target.y)) for target in targets]

    ids = row_ids(keys, roles.named.id, roles.options.household, roles.named.time)
    by_id = _by_id(keys, roles.named.id, ids.columns)
    known_rows = by_id[np.any([~np.isnan(target.y) for target in targets], axis=0)[by_id]]
    if not len(known_rows):
        check_target(held[targets[0].name], targets[0])
    sample, units = _read_sample(roles.on(keys.take(known_rows)), options)
    sample.leave_out()  # Refuses a lone PSU now, and not after the fit.
    rows, others = known_rows[units], by_id[~np.isin(by_id, known_rows, kind="table")]
    left_out = {
        tr("without a known outcome, which still get a prediction"): len(others),
        tr("in the outcomes whose id matches nothing"): unmatched,
    }
    used, order = sample.table, np.append(rows, others)
    keys = replace(keys, source=whole.source)
    homes, saved_homes = _homes(sample, keys, order)
    if homes and homes.members is not None:
        # The rows make the household's size, and so its priority.
        home = [name for name in (roles.named.time, *roles.named.household) if name and name in ids.columns]
        refuse_twins(ids, roles.named.id, home if roles.options.household else (), keys)
        for target in targets:
            check_shared(held[target.name], replace(target, y=target.y[order]), homes.members, options)
    targets = [replace(t, y=np.where(sample.design.mass > 0, t.y[rows], np.nan)) for t in targets]
    if options.line:
        targets = [against_line(held[target.name], target, sample, peeked) for target in targets]
    for target in targets:
        check_target(held[target.name], target)
    if options.priority and not any(target.binary for target in targets):
        raise InputError("--priority ranks by a chance, so it needs a yes/no target or a --line.")
    transfers = Transfers.read(sample, homes, options) if options.transfer else None
    sample = _placed(replace(sample, left_out=left_out), keys, rows, options)
    columns = read_columns(features, choice, order, sample)
    refuse_weights(whole, choice, columns, options)
    return Inputs(whole.source, used, sample, order, ids, columns, targets, homes, saved_homes, transfers)
