"""From the user's table to a sample of patterns, with the items' names."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.model import SavedCodes
from hardship.analyses.network.data.background import learn_background, with_background
from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.options import NetworkOptions
from hardship.errors import InputError, check_limit, listing
from hardship.language import tr
from hardship.learning.encoding import Encoder
from hardship.options import ReadOptions
from hardship.rules.apply import apply_rules, choose_rules, source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.sample import Sample, assign_roles, read_sample
from hardship.sample.follow_ups import check_sample_blanks
from hardship.sample.items import choose_items
from hardship.sample.usage import Usage
from hardship.survey import Design
from hardship.tables import Table, as_table, yes_no
from hardship.tables.spelling import fold, natural_order, plain

MOST_ITEMS, MOST_HELD = 300, 10


@dataclass(frozen=True)
class Coding:
    """How the table was read. Items are in the order of their names, whatever the file's."""

    items: list[str]
    labels: list[str]
    groups: list[str | None] | None
    """The user's own group of each item, if any was given."""
    background: Encoder
    rules: Rules | None
    id: tuple[str, ...]
    usage: Usage
    codes: SavedCodes

    def positions(self, patterns: Sequence[str]) -> list[int]:
        return item_positions(self.items, patterns)


@dataclass(frozen=True)
class Rows:
    """The sample with its `answers` (rows, p), before equal rows are merged."""

    sample: Sample
    answers: np.ndarray
    coding: Coding
    drawn: Design | None = None
    """If rows of weight 0 were left out: the sample's design, followed by theirs."""

    @cached_property
    def patterns(self) -> tuple[Patterns, np.ndarray]:
        """The distinct patterns, and each row's position among them."""
        return with_background(self.answers, self.coding.background, self.sample.table)

    def responses(self) -> Responses:
        return Responses.of(*self.patterns, self.sample.design, self.sample.household)

    def as_drawn(self, patterns: Patterns, position: np.ndarray) -> Responses:
        """For design variances alone, in which a unit of weight 0 is still one that was drawn."""
        design = self.sample.design if self.drawn is None else self.drawn
        return Responses.of(patterns, np.pad(position, (0, len(design) - len(position)), mode="edge"), design)

    def take(self, marked: np.ndarray) -> "Rows":
        """The marked rows, as a sample of their own."""
        sample = part_of(self.sample, marked)
        usage = replace(sample.usage, skipped={}, notes=())
        return Rows(sample, self.answers[marked], replace(self.coding, usage=usage))


def part_of(sample: Sample, rows: np.ndarray) -> Sample:
    """A part may have one PSU in a stratum that has several. That is no fault of the design."""
    part = sample.take(rows)
    if sample.options.lonely_psu == "error":
        return replace(part, design=replace(part.design, lonely_psu="adjust"))
    return part


def item_positions(items: list[str], patterns: Sequence[str]) -> list[int]:
    return [items.index(name) for name in Table("The network", items, pl.DataFrame()).match(patterns)]


def _own_groups(given: object, items: list[str], labels: list[str]) -> list[str | None]:
    source = "--groups"
    if isinstance(given, Mapping):
        pairs = []
        for key, value in given.items():
            pairs += (
                [(item, key) for item in value] if isinstance(value, list | tuple | set) else [(key, value)]
            )
    else:
        table = as_table(given, ReadOptions())
        if len(table.columns) < 2:
            raise InputError(f"{table.source} needs two columns: each item's name, then its group.")
        source, pairs = table.source, list(zip(*table.cleaned(table.columns[:2]), strict=True))
    place = {fold(name): j for names in (labels, items) for j, name in enumerate(names)}
    groups: list[str | None] = [None] * len(items)
    spelling: dict[str, str] = {}
    for item, group in pairs:
        if item is None or group is None or (j := place.get(fold(plain(item)))) is None:
            continue
        name = spelling.setdefault(fold(plain(group)), plain(group))
        if groups[j] not in (None, name):
            raise InputError(f"{source} puts {items[j]!r} in {listing([groups[j], name])}. Keep one group.")
        groups[j] = name
    if not any(groups):
        raise InputError(f"{source} names none of the items ({listing(items)}). List each with its group.")
    return groups


def _left_out(sample: Sample, items: list[str], answers: np.ndarray, gaps: str) -> dict[str, np.ndarray]:
    """The rows to leave out, by reason."""
    reasons: dict[str, Any] = {}
    if answers.min() < 0:
        blank = answers < 0
        for item in np.array(items)[blank[sample.design.units > 0].all(axis=0)]:
            raise sample.table.fault(str(item), "has no answer in any row. Leave it out with --exclude.")
        reason = tr("with a missing answer") if gaps == "drop" else tr("with no answer at all")
        reasons[reason] = blank.any(axis=1) if gaps == "drop" else blank.all(axis=1)
    return reasons


def _in_use(sample: Sample, reasons: dict[str, np.ndarray]) -> tuple[Sample, Design | None]:
    """The rows to fit, and `Rows.drawn`."""
    sample = sample.leave_out(reasons)
    design, is_empty = sample.design, sample.design.units == 0
    if not is_empty.any():
        return sample, None
    order = np.append(np.flatnonzero(~is_empty), np.flatnonzero(is_empty & (design.counts > 0)))
    return replace(part_of(sample, ~is_empty), left_out=sample.usage.left_out), design.take(order)


def _check_items(table: Table, items: list[str], options: NetworkOptions) -> None:
    if len(items) < 2:
        raise InputError(
            f"{table.source}: a network needs at least two yes/no columns, and {len(items)} "
            f"{'is' if items else 'are'} left. Check --items and --exclude."
        )
    check_limit(f"items in {table.source}", len(items), MOST_ITEMS, "Choose fewer with --items.")
    item_positions(items, options.target)
    check_limit("items in --hold", len(item_positions(items, options.hold)), MOST_HELD, "Hold fewer fixed.")


def _as_waves(sample: Sample, options: NetworkOptions) -> Sample:
    """Where --by tells apart all rows that share an --id, they are a household's waves, not its members."""
    if options.household or options.unit or options.time or not options.by or sample.household is None:
        return sample
    pairs = len(sample.holders(sample.groupings[1].codes)[1])
    if sample.roles.is_person_file or pairs < sample.design.counts.sum():
        return sample
    return replace(sample, unit="households", noun="households")


def read_rows(table: Table, options: NetworkOptions) -> Rows:
    """Code the table. A file is streamed, keeping only its distinct rows."""
    adjust, searched = sorted(table.match(options.adjust)), table.match(options.subgroups)
    by = [options.by if table.crossed(options.by) else table.find(options.by)] if options.by else []
    for item in sorted(set(adjust) & set(options.items)):
        raise table.fault(item, "is named in both --items and --adjust. Take it out of one of them.")
    rules = choose_rules(table, options.rules, options.items, options.exclude) if options.rules else None
    names = rules.indicators if rules else choose_items(table, options.items, options.exclude, by + searched)
    items = sorted(set(names) - set(adjust), key=lambda item: (natural_order(fold(item)), item))
    _check_items(table, items, options)
    sources = source_columns(table, rules) if rules else items
    roles = assign_roles(table, rules=rules, answers=sources)
    ids = roles.named.id
    followed = ids if options.time else ()
    sample = read_sample(roles, [*sources, *adjust, *searched, *followed], by=by, merge=True)

    table, dimensions = sample.table, {}
    if rules:
        found = apply_rules(table, rules.only(items), binary=True)
        table, rules, dimensions = found.table, found.rules, found.dimensions
    answers = yes_no(without_keys(table), items)
    if options.gaps == "use":
        check_sample_blanks(sample, items, answers, rules)
    sample, drawn = _in_use(sample, _left_out(sample, items, answers, options.gaps))
    sample = _as_waves(sample, options)
    if sample.design.counts.sum() < 2:
        remedy = "Use --gaps use, or exclude the emptiest items." if options.gaps == "drop" else "Add rows."
        raise InputError(f"{table.source} has fewer than two rows that can be used. {remedy}")

    labels = [table.label(item) for item in items]
    given = dimensions if options.groups is None else options.groups
    groups = _own_groups(given, items, labels) if dimensions or options.groups is not None else None
    background = learn_background(sample.table, adjust, sample.design.counts)
    codes = SavedCodes.of(sample.table, [*sources, *adjust])
    coding = Coding(items, labels, groups, background, rules, ids, sample.usage, codes)
    return Rows(sample, answers[sample.index] if len(sample) < len(answers) else answers, coding, drawn)
