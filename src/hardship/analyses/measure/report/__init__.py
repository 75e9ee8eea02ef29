"""The report of `measure`."""

from dataclasses import replace

import polars as pl

from hardship.analyses.measure.report.counting import counting_sections
from hardship.analyses.measure.report.counting_sheets import CountingSheets
from hardship.analyses.measure.report.exclusion import exclusion_sections, persistence_section
from hardship.analyses.measure.report.exclusion_sheets import exclusion_columns
from hardship.analyses.measure.report.income import income_sections
from hardship.analyses.measure.report.words import COLUMNS, GLOSSARY
from hardship.analyses.measure.result import Poverty
from hardship.language import tr
from hardship.report import Output


def _exact_tables(poverty: Poverty) -> dict[str, pl.DataFrame]:
    """What private/ holds beside or in place of the shared tables: every figure, with no group pooled."""
    exact = {"estimates": poverty.estimates}
    if counting := poverty.counting:
        exact["indicators"] = poverty.indicators
        if poverty.options.breakdowns:
            exact |= {"groups": poverty.groups, "by_group": CountingSheets(poverty, counting).by_group().data}
        if counting.scheme.dimensions:
            exact["dimensions"] = poverty.dimensions
        if len(counting.times) > 1:
            exact |= {"changes": poverty.changes, "indicator_changes": poverty.indicator_changes}
        if counting.degrees.cutoffs:
            exact["degrees"] = poverty.degrees
            exact |= {"degree_changes": poverty.degree_changes} if len(counting.times) > 1 else {}
        if counting.robustness(poverty.area):
            exact |= {"rankings": poverty.rankings, "robustness": poverty.robustness}
        if counting.missing:
            exact |= {"missing_answers": counting.missing.by_item, "bounds": counting.missing.bounds}
    if income := poverty.of_income:
        exact["income"] = income.levels
        if len(income.times) > 1:
            exact["income_changes"] = income.changes
            splits = {"growth_split": poverty.growth_split, "group_split": poverty.group_split}
            found = {"growth_incidence": poverty.growth_incidence} | splits
            exact |= {name: table for name, table in found.items() if table.height}
    if poverty.exclusion:
        exact["arope"] = poverty.arope
        exact |= {"arope_changes": poverty.arope_changes} if poverty.arope_changes.height else {}
    if poverty.persistence:
        exact["persistent"] = poverty.persistent
    if any(part and part.tests is not None for part in (poverty.counting, poverty.of_income)):
        exact["group_tests"] = poverty.group_tests
    if any(part.totals for part in poverty.parts):
        exact["totals"] = poverty.totals
        if poverty.total_changes.height:
            exact["total_changes"] = poverty.total_changes
    return exact


def output(exact: Poverty) -> Output:
    counting = exact.counting and exact.counting.pooled(exact.options)
    income = exact.of_income and exact.of_income.pooled(exact.options)
    exclusion = [part.pooled(exact.options) for part in exact.exclusion]
    poverty = replace(exact, counting=counting, of_income=income, exclusion=exclusion)
    sections = list(exclusion_sections(poverty)) if exclusion else []
    sections += counting_sections(poverty, counting) if counting else ()
    if income:
        sections += income_sections(poverty, income)
    if exact.persistence:
        sections.append(persistence_section(poverty, exact.persistence.pooled(exact.options)))
    usage = next(part.usage for part in (*exclusion, counting, income) if part)
    if counting and counting.raised_by_imputing:
        note = (
            "Missing answers were estimated, which notably raises the share in poverty: see the table bounds."
        )
        usage = replace(usage, notes=[*usage.notes, note])
    tables = _exact_tables(exact)
    return Output(
        tr("How much poverty is there?"),
        sections,
        usage,
        columns=COLUMNS | exclusion_columns(),
        glossary=GLOSSARY,
        rows=exact.rows,
        private_tables=tables,
    )
