"""From a table's answers to distinct patterns of deprivation."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hardship.analyses.classes.options import ClassesOptions
from hardship.analyses.classes.patterns import BLANK, Completions, content_order, distinct
from hardship.analyses.classes.rows import TOO_FEW_ANSWERS
from hardship.compute.parallel import generator
from hardship.errors import InputError, check_limit, listing
from hardship.rules.apply import apply_rules, choose_rules, source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.sample import Sample, assign_roles, read_sample
from hardship.sample.follow_ups import check_sample_blanks
from hardship.sample.items import check_directions, choose_items
from hardship.tables import Table, numbers, typed, yes_no

MOST_INDICATORS = 1000
MOST_CELLS = 1_000_000_000


@dataclass(frozen=True)
class Population:
    """The rows of a file, and their distinct answer patterns."""

    sample: Sample
    """The rows with enough answers for a class."""
    names: list[str]
    """The indicators in `content_order`, so that neither their names nor their order changes anything."""
    labels: list[str]
    rules: Rules | None
    graded: np.ndarray
    """Per indicator, whether it has degrees between 0 and 1."""
    file_pattern: np.ndarray
    """The pattern of every row of the file, ranked or not."""
    degrees: np.ndarray
    """Float32 (indicators, patterns), with `BLANK` for no answer."""
    blank: np.ndarray
    ranked: np.ndarray
    """Per pattern, whether it has enough answers for a class."""
    mass: np.ndarray
    """Per pattern, its weight; 0 unless ranked. The sum is the number of units ranked."""
    completions: Completions

    @cached_property
    def pattern(self) -> np.ndarray:
        """The pattern of each row of the sample."""
        return self.file_pattern[self.sample.index]

    @cached_property
    def units(self) -> np.ndarray:
        """Per pattern, the sampled units that it adds to the ranking."""
        return np.bincount(self.pattern, self.sample.design.units, len(self.mass))

    def answers(self, patterns: np.ndarray) -> np.ndarray:
        """The degrees (patterns, indicators) as given: NaN where blank."""
        return np.where(self.blank[:, patterns], np.float32(np.nan), self.degrees[:, patterns]).T

    def catalogue(self, extra: Sequence[str] = ()) -> Table:
        """The indicators as the columns of an empty table, which matches the user's names and patterns."""
        return Table("The list of indicators", [*self.names, *extra], pl.DataFrame())


def _has_fractions(table: Table, name: str) -> bool:
    if table.cells.get_column(name).dtype.is_integer():
        return False
    cells = typed(table, [name]).to_series()
    return cells.dtype.is_float() and bool((cells != cells.floor()).any())


def _as_degrees(table: Table, name: str) -> np.ndarray:
    values = numbers(table, name)
    if (outside := (values < 0) | (values > 1)).any():
        raise table.fault(
            name,
            f"has {table.tally(table.column(name), outside)}, but deprivation runs from 0 to 1. Map raw "
            "answers with --rules (draft them with `hardship rules`), or leave the column out with "
            "--exclude.",
        )
    return values


def read_degrees(
    table: Table, names: Sequence[str], rules: Rules | None, graded: Collection[str] | None = None
) -> tuple[np.ndarray, Table]:
    """Float32 (indicators, rows), NaN where missing; and the table with any `rules` applied.

    Without rules, a column holds degrees if it is `graded`, or by default if it has fractions. Any other is
    read as yes/no.
    """
    degrees = np.empty((len(names), len(table)), np.float32)
    if rules:
        table = apply_rules(table, rules).table
        for row, name in zip(degrees, names, strict=True):
            row[:] = table.cells.get_column(name).to_numpy()
        return degrees, table
    answers, found = without_keys(table), [table.find(name) for name in names]
    if graded is None:
        graded = [name for name in names if _has_fractions(answers, name)]
    plain = [j for j, name in enumerate(names) if name not in graded]
    for j, codes in zip(plain, yes_no(answers, [found[j] for j in plain]).T, strict=True):
        degrees[j] = codes
        degrees[j, np.flatnonzero(codes < 0)] = np.nan
    for name in (name for name in names if name in graded):
        degrees[names.index(name)] = _as_degrees(answers, table.find(name))
    return degrees, table


def has_enough(blank: np.ndarray, min_answered: float) -> np.ndarray:
    """Per column of `blank` (questions, people), whether that share of the questions has an answer."""
    return len(blank) - blank.sum(axis=0, dtype=np.int32) >= min_answered * len(blank) - 1e-9


def _read(table: Table, options: ClassesOptions) -> tuple[Sample, list[str], Rules | None]:
    """Every row, the indicators' names, and any rules for them."""
    groups = table.match([*options.by, *options.bands, *filter(None, [options.area])])
    if options.rules is None:
        rules, roles = None, assign_roles(table, answers=table.choose(options.items, options.exclude))
        columns = names = choose_items(roles.table, options.items, options.exclude, groups)
    else:
        rules = choose_rules(table, options.rules, options.items, options.exclude)
        columns, names = source_columns(table, rules), list(rules.indicators)
        roles = assign_roles(table, rules=rules, answers=columns)
    check_limit("indicators", len(names), MOST_INDICATORS, "Choose some with --items.")
    area = [table.find(options.area)] if options.area else []
    sample = read_sample(roles, columns, by=[*options.by, *options.bands, *area])
    check_limit(f"answers in {table.source}", len(sample) * len(names), MOST_CELLS, "Use fewer indicators.")
    groupings = sorted(sample.groupings, key=lambda grouping: grouping.column in area)
    return replace(sample, groupings=groupings), sorted(names), rules


def read_population(table: Table, options: ClassesOptions) -> Population:
    whole, names, rules = _read(table, options)
    degrees, coded = read_degrees(whole.table, names, rules)
    check_sample_blanks(whole, names, degrees.T, rules)
    if rules is None:
        check_directions(coded, names, degrees.T, whole.design.units)
    np.abs(np.fmin(degrees, BLANK, out=degrees), out=degrees)
    order = content_order(degrees, whole.design.mass)
    names = [names[j] for j in order]
    degrees, pattern, graded = distinct(degrees, order)
    blank = degrees == BLANK
    ranked = has_enough(blank, options.min_answered)
    mass = np.bincount(pattern, whole.design.mass) * ranked
    if not mass.any():
        raise InputError(
            f"{table.source}: nobody has answered {options.min_answered:.0%} of the indicators. "
            "Check --missing, choose other --items, or lower --min-answered."
        )
    sample = whole.leave_out({TOO_FEW_ANSWERS: ~ranked[pattern]})
    mass *= sample.design.units.sum() / mass.sum()
    weightless = mass == 0
    if (unanswered := np.array([(row | weightless).all() for row in blank])).any():
        raise InputError(
            f"{table.source} has no answer at all in {listing(sorted(np.array(names)[unanswered]))}. "
            "Check --missing, or leave it out with --exclude."
        )
    is_open, rng = ranked & blank.any(axis=0), generator(options.seed, "blanks")
    drawn = Completions.of(degrees, graded, mass, is_open, sample.households()[0], rng)
    labels = [coded.label(name) for name in names]
    return Population(sample, names, labels, rules, graded, pattern, degrees, blank, ranked, mass, drawn)
