"""The reach that a saved network expects among new households."""

import polars as pl

from hardship import charts
from hardship.analyses.network.report.columns import SCORING
from hardship.analyses.network.screening import Screened
from hardship.language import tr
from hardship.learning.evaluation import Ranking, evaluate
from hardship.report import Estimate, Figure, Output, Section, Sheet, Tables
from hardship.report.targeting import reach_lines, targeting_sheet
from hardship.report.text import TOO_FEW, quoted, sentences


def _reach(screened: Screened, budgets: list[float]) -> Sheet:
    responses = screened.responses
    rows = []
    for j, (item, label) in enumerate(zip(screened.items, screened.labels, strict=True)):
        candidates = screened.answers[:, j] != 1
        chance, weight = screened.chances[:, j], responses.mass * candidates
        ranking = Ranking(chance, weight, screened.options.seed)
        for budget in budgets if weight.any() else ():
            chosen = ranking.chances(budget) * (weight > 0)
            row = {"item": item, "label": label, "budget": budget, "lowest_chance": chance[chosen > 0].min()}
            households = {"selected": responses.households(chosen[:, None])[0]}
            rows.append(
                row | evaluate(chance, chosen, weight, counts=responses.counts * candidates) | households
            )
    learned = pl.col("item").replace_strict(screened.items, screened.learned_from, return_dtype=pl.Float64)
    is_rare = learned < screened.options.min_households
    numbers = ["budget", "lowest_chance", "share", "reach", "precision", "selected", "reached", "missed"]
    return targeting_sheet(
        "reach",
        tr("Expected reach at each budget"),
        pl.DataFrame(rows, {"item": pl.String, "label": pl.String} | dict.fromkeys(numbers, pl.Float64)),
        show={"Looking for": "{label}", "Ask from a chance of": "{lowest_chance:.1%}"},
        cases="the expected cases",
        names={"precision": "hit_rate"},
        guards=[
            Estimate(["lowest_chance"], "selected"),
            # However many are scored, their chances only repeat what the model learned.
            Estimate(["lowest_chance", "reach", "hit_rate"], learned, where=is_rare),
        ],
        most_rows=120,
    )


def _typical(tables: Tables) -> pl.DataFrame:
    """Each problem at the released budget nearest to a tenth, best reach first."""
    known = tables["reach"].drop_nulls("reach")
    distance = (pl.col("budget") - 0.1).abs()
    return known.filter(distance == distance.min()).sort("reach", descending=True, maintain_order=True)


def _finding(tables: Tables) -> str:
    for row in _typical(tables).head(1).to_dicts():
        return sentences(
            tr(
                "Among {units} with no record of {problem}, asking the {budget:.1~%} at the top of the list "
                "should reach about {reach:.0%} of the expected cases. Asking at random would reach "
                "{budget:.1~%}.",
                problem=quoted([row["label"]]),
                budget=row["budget"],
                reach=row["reach"],
            ),
            tr("That holds only if the unknown cases resemble those on record."),
        )
    return TOO_FEW


def _chart(tables: Tables) -> charts.Chart | None:
    featured = _typical(tables).head(4).select("item")
    rows = featured.join(tables["reach"], on="item", maintain_order="left_right")
    return reach_lines(rows, "label", tr("Share of the expected cases reached"))


def output(screened: Screened) -> Output:
    caption = tr("How many cases are reached by asking more {units}. The dashed line is asking at random.")
    section = Section(
        tr("Whom should a service ask first?"),
        _finding,
        figures=[Figure("reach", caption, _chart)],
        sheets=[_reach(screened, sorted(set(screened.options.budgets)))],
        method="A household's chance is that of households with the same other problems under the saved "
        "network. Gaps are summed out. Households that already have the problem are not ranked. The reach "
        "is what the model expects, and assumes that unrecorded cases resemble recorded ones.",
    )
    return Output(
        tr("Screening for problems not yet on record"),
        [section],
        screened.usage,
        columns=SCORING,
        rows=screened.rows,
    )
