"""From a result to the report's tables and sections."""

from functools import partial

from hardship.analyses.risk.report import (
    accuracy,
    calibration,
    card,
    comparison,
    dashboard,
    drivers,
    errors,
    fairness,
    model_card,
    money,
    paper,
    targeting,
)
from hardship.analyses.risk.report.cells import Tested, unless_dominated
from hardship.analyses.risk.report.headings import headings
from hardship.analyses.risk.result import Risk
from hardship.language import tr
from hardship.report import Output


def output(result: Risk) -> Output:
    tested = Tested(result)
    sections = [
        model_card.model_card(result),
        drivers.drivers(result),
        targeting.targeting(result, tested),
        card.points_card(result),
        money.money(result),
        fairness.fairness(result, tested),
        accuracy.verdict(result, tested),
        calibration.calibration(result, tested),
        comparison.comparison(result, tested),
        *paper.sections(result, tested),
        model_card.columns(result),
    ]
    return Output(
        tr("Who is at risk?"),
        unless_dominated(result, [section for section in sections if section]),
        result.inputs.sample.usage,
        columns=headings(result),
        glossary={
            tr("poverty gap"): tr(
                "How far the incomes of the poor fall short of the line, all added up. Closing it would end "
                "income poverty."
            ),
            tr("points card"): tr(
                "A few questions with points to add up by hand. The total gives a rougher prediction, "
                "without a computer."
            ),
        },
        rows=result.rows,
        model=result.model,
        roster=partial(dashboard.roster, result),
        private_tables=fairness.exact_tables(result)
        | errors.exact_errors(result)
        | money.group_order(result)
        | {"contributions": result.contributions},
    )
