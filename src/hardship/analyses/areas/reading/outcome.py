"""The survey: who is poor, and by how much."""

from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from hardship.analyses.areas.options import AreasOptions
from hardship.errors import InputError
from hardship.language import tr
from hardship.rules.apply import apply_rules, choose_rules, source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.rules.scheme import read_scheme
from hardship.sample import Sample, assign_roles, read_sample
from hardship.sample.follow_ups import check_sample_blanks
from hardship.sample.items import check_directions, choose_items
from hardship.sample.lines import line_column, read_income, read_lines, row_lines
from hardship.sample.reading import positive
from hardship.tables import Table, yes_no

LEAST_CASES = 10
NO_AREA = tr("with no area")


@dataclass(frozen=True)
class Outcome:
    """A value for each row. The first of `values` is 0 or 1, and leads the report."""

    kind: str
    """income, items or target."""
    label: str
    values: dict[str, np.ndarray]
    """By measure: rate, gap and mean; H and M0; or rate alone."""
    standing: np.ndarray | None = None
    """What the line or cut-off divides, higher for the worse off."""
    line: float | None = None
    """Where all have the same."""

    @property
    def lead(self) -> str:
        return next(iter(self.values))

    @property
    def poor(self) -> np.ndarray:
        return self.values[self.lead]

    def take(self, rows: np.ndarray) -> "Outcome":
        values = {name: column[rows] for name, column in self.values.items()}
        return replace(self, values=values, standing=None if self.standing is None else self.standing[rows])


@dataclass(frozen=True)
class Survey:
    sample: Sample
    outcome: Outcome
    sources: list[str]
    """The columns that would give the outcome away."""
    size: str | None

    @cached_property
    def persons(self) -> np.ndarray:
        """How many of the census's persons, or households, each row is."""
        sizes = positive(self.sample.table, self.size, "A household's size") if self.size else 1
        return sizes * self.sample.design.units

    @cached_property
    def members(self) -> np.ndarray:
        """The rows of each row's household."""
        household = self.sample.household
        return np.ones(len(self.sample)) if household is None else np.bincount(household)[household]

    @cached_property
    def row_weights(self) -> np.ndarray:
        """The sampling weights without the household's size."""
        design = self.sample.design
        return np.maximum(design.mass, 0) * design.units / np.maximum(self.persons, 1e-300)

    def stands_for(self, marked: np.ndarray) -> float:
        """How many of the census's rows the marked ones stand for, by the weights as given."""
        return float(self.sample.design.weight_scale * self.row_weights[marked].sum())

    def model_weights(self, area: np.ndarray) -> np.ndarray:
        """Weights for a pseudo-likelihood: in each area they add up to Kish's effective number of households.
        So an area counts for what its sample tells, and weights still undo unequal chances within it."""
        weights = self.row_weights / self.members
        of_household = weights * self.members / np.maximum(self.sample.design.units, 1)
        scale = np.bincount(area, weights) / np.maximum(np.bincount(area, weights * of_household), 1e-300)
        return weights * scale[area]


def _income(sample: Sample, options: AreasOptions) -> tuple[Outcome, dict[str, np.ndarray]]:
    table, column = sample.table, sample.table.find(options.income or "")
    income = read_income(table, column)
    if np.isnan(income).all():
        raise table.fault(column, "has no income in any row. Choose another --income.")
    if options.equivalence:
        known = ~np.isnan(income)
        income[known] /= positive(table.filter(known), options.equivalence, "An equivalent size")
    (line,) = read_lines(options.line, income[~np.isnan(income)], table)
    lines = row_lines(line, sample, income)
    if (lines <= 0).any():
        raise table.fault(
            column, "has a median of 0 or less, so no line follows from it. Give a fixed --line."
        )
    values = {"rate": 1.0 * (income < lines), "gap": np.maximum(1 - income / lines, 0), "mean": income}
    outcome = Outcome(
        "income", table.label(column), values, -income / lines, None if line.column else lines[0]
    )
    return outcome, {tr("with no income figure"): np.isnan(income + lines)}


def _items(
    sample: Sample, options: AreasOptions, items: list[str], rules: Rules | None
) -> tuple[Outcome, dict[str, np.ndarray]]:
    ruled = apply_rules(sample.table, rules, binary=True) if rules else None
    table, names = (ruled.table, ruled.names) if ruled else (sample.table, items)
    scheme, answers = read_scheme(table, names, rules, options), yes_no(without_keys(table), names)
    incomplete = options.incomplete or (rules.incomplete if rules else "auto")
    if incomplete == "auto":
        check_sample_blanks(sample, names, answers, ruled.rules if ruled else None)
    if not ruled:
        check_directions(without_keys(table), names, answers, sample.design.units)
    is_child = np.zeros(len(answers), bool) if not ruled or ruled.is_child is None else ruled.is_child
    score, poor = scheme.passes(np.maximum(answers, 0), is_child)
    blanks = answers < 0
    lacking = blanks.sum(axis=1) > 0
    if incomplete == "not-deprived":
        personal = np.delete(blanks, scheme.household_items, axis=1)
        lacking = (~(personal if personal.size else blanks)).sum(axis=1) == 0
    values = {"H": 1.0 * poor[:, 0], "M0": score * poor[:, 0]}
    outcome = Outcome("items", scheme.in_words(scheme.cutoffs[0]), values, score)
    return outcome, {tr("with a missing item"): lacking}


def _target(sample: Sample, options: AreasOptions) -> tuple[Outcome, dict[str, np.ndarray]]:
    column = sample.table.find(options.target or "")
    answers = yes_no(sample.table, [column])[:, 0]
    outcome = Outcome("target", sample.table.label(column), {"rate": 1.0 * (answers > 0)})
    return outcome, {tr("with a missing answer"): answers < 0}


def read_survey(table: Table, options: AreasOptions, covariates: list[str]) -> Survey:
    """The rows that have an area and an outcome, holding the columns in use and `covariates`."""
    rules, items = None, []
    if options.rules:
        rules = choose_rules(table, options.rules, options.items)
        items = source_columns(table, rules)
    elif options.counts_items:
        named = options.items or [item for members in options.dimensions.values() for item in members]
        items = choose_items(table, named, [name for name in options.exclude if table.matching(name)])
    line = line_column(table, options.line[0])
    sources = [table.find(name) for name in (options.income, options.target, line) if name]
    roles = assign_roles(table, rules=rules, answers=[*items, *sources])
    further = [options.area, *filter(None, [options.equivalence]), *covariates]
    sample = read_sample(roles, [*items, *sources, *further])
    read = (
        _income
        if options.income
        else _target
        if options.target
        else partial(_items, items=items, rules=rules)
    )
    outcome, lacking = read(sample, options)
    used = sample.leave_out({NO_AREA: sample.table.column(options.area).is_null().to_numpy(), **lacking})
    outcome = outcome.take(used.index)
    poor, others = (int(used.households(outcome.poor == side)[0]) if len(used) else 0 for side in (1, 0))
    if min(poor, others) < LEAST_CASES:
        raise InputError(
            f"{table.source} has {poor:,} households that count as poor and {others:,} that do not, among "
            f"those with an area and an outcome. A model needs {LEAST_CASES} of each. Check the line, "
            "cut-off or target."
        )
    size = (roles.named.size or roles.usual_size) if used.noun != used.unit else None
    return Survey(used, outcome, sources, size)
