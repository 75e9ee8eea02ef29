"""From a result to the report's tables and sections."""

from typing import TYPE_CHECKING

import polars as pl

from hardship.publish import Output, Usage
from hardship.risk.sections import accuracy, paper, reach, workings

if TYPE_CHECKING:
    from hardship.risk.result import Risk


def _usage(result: "Risk") -> Usage:
    inputs = result.inputs
    used = int((inputs.design.mass > 0).sum())
    left_out = {
        "without a known outcome, which still get a prediction": len(inputs.order) - len(inputs.design),
        "with a weight of zero": len(inputs.design) - used,
        "in the outcomes whose id matches nothing": inputs.unmatched,
    }
    return Usage(used, left_out, skipped=inputs.table.skipped)


def report(result: "Risk") -> Output:
    sections = [
        accuracy.verdict(result),
        accuracy.calibration(result),
        reach.targeting(result),
        reach.fairness(result),
        workings.drivers(result),
        workings.points_card(result),
        accuracy.comparison(result),
        *paper.sections(result),
        workings.columns(result),
        workings.model_card(result),
    ]
    private = {}
    if result.audits:
        by_budget = [reach.by_group(result, budget) for budget in sorted(set(result.options.budgets))]
        private["fairness_by_budget"] = pl.concat(
            by_budget or [reach.by_group(result)], how="vertical_relaxed"
        )
    return Output(
        "Who is at risk?",
        [section for section in sections if section],
        _usage(result),
        rows=result.rows,
        model=result.model,
        private_tables=private,
    )
