"""`measure_poverty`: from a table to its counting and income measures."""

from functools import partial

from hardship.analyses.measure.answers import Answers
from hardship.analyses.measure.exclusion.conditions import (
    PRESETS,
    condition_columns,
    silc_keys,
)
from hardship.analyses.measure.exclusion.results import measure_exclusion, measure_persistence
from hardship.analyses.measure.income.prices import price_columns
from hardship.analyses.measure.income.reading import income_columns, read_data
from hardship.analyses.measure.income.tables import Measurer
from hardship.analyses.measure.options import MeasureOptions
from hardship.analyses.measure.parts import Income
from hardship.analyses.measure.result import Poverty
from hardship.api import takes
from hardship.rules.apply import apply_rules, choose_rules, source_columns
from hardship.rules.model import read_rules
from hardship.rules.scheme import read_scheme
from hardship.sample import Sample, assign_roles, read_sample
from hardship.sample.areas import find_map
from hardship.sample.items import choose_items
from hardship.tables import Source, as_table
from hardship.tables.silc.variables import completed


def _income(sample: Sample, options: MeasureOptions) -> Income:
    data = read_data(sample, options)
    measurer = Measurer(data)
    levels, changes, terms, rates = measurer.measured(data.sample)
    lines = data.lines if options.names_rows else ()
    rows = {f"below_{line.text}": terms[f"gap {line.text}"] > 0 for line in lines}
    return Income(levels, changes, terms, rates, data.sample, measurer.measured, rows, measurer)


def run(frame: Source, options: MeasureOptions) -> Poverty:
    table = as_table(frame, options)
    table = completed(table) if options.is_silc else table
    conditions = [column for target in options.arope for column in condition_columns(table, target)]
    conditions += silc_keys(table) if options.is_silc else []
    income = income_columns(table, options)
    named = options.items or [item for members in options.dimensions.values() for item in members]
    choose = partial(choose_items, named=named, exclude=[*options.exclude, *income], by=options.breakdowns)
    rules = (
        None if options.rules is None else choose_rules(table, options.rules, options.items, options.exclude)
    )
    items = source_columns(table, rules) if rules else choose(table) if named else []
    usual = rules or (read_rules(PRESETS["2020"]) if options.is_silc else None)
    roles = assign_roles(table, rules=usual, answers=[*items, *income], timed=True)
    if options.counts_items and not items:
        items = choose(roles.table)
    chosen = options.incomplete or (rules.incomplete if rules else "auto")
    incomplete = chosen.replace("auto", "impute")
    heaping = options.heaping or (usual and usual.heaping) or "spread"
    options = roles.options.model_copy(
        update={"incomplete": incomplete, "heaping": heaping if income else None}
    )
    sample = read_sample(
        roles,
        [
            *items,
            *income,
            *conditions,
            *filter(None, [options.equivalence, options.line_by]),
            *price_columns(table, options),
        ],
        by=options.breakdowns,
        years=options.years,
        merge=not (options.names_rows or options.weight or income),
    )
    area = table.find(options.area) if options.area else None
    areas = find_map(
        options.map, [by for by in sample.groupings if area in (None, by.column)], options.map_key
    )
    counting = None
    if options.counts_items:
        ruled = apply_rules(sample.table, rules, binary=True) if rules else None
        coded, names = (ruled.table, ruled.names) if ruled else (sample.table, items)
        scheme = read_scheme(coded, names, rules, options)
        counting = Answers(coded, sample, scheme, ruled, options, chosen != "auto").measure(incomplete)
    earned = _income(sample, options) if income else None
    exclusion = (
        [measure_exclusion(sample, target, earned, options) for target in options.arope] if earned else []
    )
    persistence = None if options.longitudinal is None else measure_persistence(sample, options)
    area = areas.column if areas else area
    return Poverty(options, counting, earned, sample.times, area, areas, exclusion, persistence)


@takes(MeasureOptions)
def measure_poverty(frame: Source, options: MeasureOptions) -> Poverty:
    """How much poverty is there? Alkire–Foster measures, Eurostat's rates and income poverty, by group
    and period, each with its design-based error and interval."""
    return run(frame, options)
