"""`measure_poverty`: from a table to its counting and income measures."""

from functools import partial

import numpy as np
import polars as pl

from hardship.compute.patterns import collapse
from hardship.errors import InputError, listing
from hardship.measure.counting import Patterns, counting_measures
from hardship.measure.income import NoLine, income_measures, read_lines
from hardship.measure.missing import missing_answers
from hardship.measure.options import MeasureOptions
from hardship.measure.result import Counting, Income, Poverty
from hardship.measure.sample import Sample, id_columns, positive, read_sample, with_usual_design
from hardship.measure.scheme import Scheme, read_scheme
from hardship.options import takes
from hardship.publish.guards import ALL
from hardship.publish.output import Usage
from hardship.rules.apply import Indicators, apply_rules, choose_rules, source_columns
from hardship.rules.items import choose_items
from hardship.tables import Source, Table, as_table, numbers, yes_no


def _usable(table: Table, sample: Sample, answered: np.ndarray, reason: str) -> tuple[np.ndarray, Usage]:
    """The rows to keep. Those without weight stay in the design, as PSUs that were drawn."""
    counts, dated, weighted = sample.design.counts, sample.period >= 0, sample.design.units > 0
    left_out = {
        "with no period": ~dated,
        reason: dated & ~answered,
        "with a weight of 0": dated & answered & ~weighted,
    }
    has_weight = np.bincount(sample.period[dated & answered & weighted], minlength=len(sample.times)) > 0
    keep = dated & answered & has_weight[sample.period]
    counted = {why: float(counts[rows].sum()) for why, rows in left_out.items()}
    return keep, Usage(float(counts.sum()) - sum(counted.values()), counted, skipped=table.skipped)


def _counting(
    table: Table, sample: Sample, scheme: Scheme, ruled: Indicators | None, options: MeasureOptions
) -> Counting:
    answers = yes_no(table, scheme.items)
    barred = None if ruled is None else ruled.barred
    seen, of_row = collapse(answers if barred is None else np.column_stack([answers, barred]))
    answers = seen[:, : len(scheme.items)]
    deprived, is_blank = (answers == 1).view(np.int8), answers < 0
    score, poor = scheme.passes(deprived)
    if barred is not None:
        poor &= seen[:, -1:] == 0
    answered = is_blank.sum(axis=1) < (1 if options.incomplete == "drop" else len(scheme.items))
    keep, usage = _usable(table, sample, answered[of_row], "with a missing item")
    if not usage.used:
        order = np.argsort(-(np.bincount(of_row) @ is_blank), kind="stable")[:3]
        raise InputError(
            f"{table.source}: no row has an answer to every item. Most often missing: "
            f"{listing(scheme.items[i] for i in order if is_blank[:, i].any())}. Leave those out with "
            "--exclude, or check --missing."
        )
    used = sample.take(keep)
    estimate = partial(
        counting_measures, patterns=Patterns(deprived, score, poor, of_row[keep]), scheme=scheme
    )
    levels, changes = estimate(used)
    missing = bounds = None
    if is_blank.any():
        dated = sample.period >= 0
        patterns = Patterns(deprived, score, poor, of_row[dated])
        missing, bounds = missing_answers(sample.take(dated), scheme, patterns, is_blank)
    rows = {}
    if options.id:
        rows = {"deprivation_score": np.where(keep, score[of_row], np.nan)}
        for cutoff, is_poor in zip(scheme.cutoffs, poor.T, strict=True):
            rows[f"poor_at_{cutoff.text}"] = np.where(keep, is_poor[of_row], np.nan)
    rules, graded = (None, []) if ruled is None else (ruled.rules, ruled.graded)
    return Counting(levels, changes, usage, used, estimate, rows, scheme, rules, graded, missing, bounds)


def _income(table: Table, sample: Sample, column: str, options: MeasureOptions) -> Income:
    lines, income = read_lines(options.line), numbers(table, column)
    if (absurd := np.abs(income) > 1e30).any():
        found = table.tally(table.column(column), absurd)
        raise table.fault(column, f"has {found}, which is no income. Correct it, or list it under --missing.")
    keep, usage = _usable(table, sample, ~np.isnan(income), "with no income figure")
    if not usage.used:
        raise table.fault(column, "has no income in any row that counts. Choose another --income.")
    if options.equivalence:
        income[keep] /= positive(table.take(np.flatnonzero(keep)), options.equivalence, "An equivalent size")
    used = sample.take(keep)
    estimate = partial(income_measures, income=income[keep], lines=lines)
    try:
        levels, changes, medians = estimate(used)
    except NoLine as fault:
        when = "" if str(fault) == ALL else f" in {fault}"
        raise table.fault(
            column,
            f"has a median of 0 or less{when}, so no line can be drawn from it. If 0 means no answer, add "
            f"--missing '{column}=0'; otherwise give a fixed --line.",
        ) from None
    rows = {}
    for line in lines if options.id else ():
        rows[f"below_{line.text}"] = np.full(len(income), np.nan)
        rows[f"below_{line.text}"][keep] = income[keep] < np.array([line.at(m) for m in medians])[used.period]
    return Income(levels, changes, usage, used, estimate, rows, lines, table.label(column))


def _narrowed(table: Table, needed: list[str], options: MeasureOptions) -> Table:
    """Only the needed columns, read in one pass. A register's equal rows are merged as they stream."""
    if options.id or options.weight or options.income or isinstance(table.stored, pl.DataFrame):
        return table.select(needed)
    return table.collapse(needed)


def run(frame: Source, options: MeasureOptions) -> Poverty:
    table = as_table(frame, options)
    income = [table.find(options.income)] if options.income else []
    rules, within, items = None, list[str](), list[str]()
    if options.rules is not None:
        rules = choose_rules(table, options.rules, options.items, options.exclude)
        options, within = with_usual_design(table, rules, options)
        table = as_table(table, options)
        items = source_columns(table, rules)
    elif options.counts_items:
        named = options.items or [item for members in options.dimensions.values() for item in members]
        items = choose_items(table, named, [*options.exclude, *income], options.by)
    needed = list(dict.fromkeys([*items, *income, *within, *table.match(options.key_columns())]))
    table = _narrowed(table, needed, options)
    sample = read_sample(table, options, within)
    pooled = [column for column in within if table.column(column).n_unique() > 1]
    if income and pooled and any(line.share for line in read_lines(options.line)):
        raise table.fault(
            pooled[0], "has several countries, and each has its own line. Measure one at a time."
        )
    counting = None
    if options.counts_items:
        ruled = None if rules is None else apply_rules(table, rules, binary=True)
        coded, names = (table, items) if ruled is None else (ruled.table, ruled.names)
        counting = _counting(coded, sample, read_scheme(coded, names, rules, options), ruled, options)
    labels = {column: table.label(column) for column in table.match(options.key_columns())}
    money = _income(table, sample, income[0], options) if income else None
    time = table.find(options.time) if options.time else None
    return Poverty(options, counting, money, id_columns(table, options, within), labels, time, sample.times)


@takes(MeasureOptions)
def measure_poverty(frame: Source, options: MeasureOptions) -> Poverty:
    """How much poverty is there? Alkire–Foster measures, Eurostat's rates and income poverty, by group
    and period, each with its design-based error and interval."""
    return run(frame, options)
