"""Whom a budget reaches and misses."""

from collections.abc import Iterator, Sequence
from functools import partial

import polars as pl

from hardship import charts
from hardship.analyses.risk.evaluation import BY_CHANCE, Evaluation, Record
from hardship.analyses.risk.report import errors
from hardship.analyses.risk.report.calibration import face_value
from hardship.analyses.risk.report.cells import Tested
from hardship.analyses.risk.report.common import (
    MOST_ROWS,
    figure_each,
    need_in_words,
    outcome_column,
    reach_row,
    selection_key,
    sentence_each,
    setting,
    targets,
    with_skill,
)
from hardship.analyses.risk.report.headings import MODELS, WORDS
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Target
from hardship.analyses.risk.validation import CARD, MODEL
from hardship.language import estimate, say, tr
from hardship.report import DETAIL, HEADLINE, Figure, Section, Tables
from hardship.report.targeting import TIES, reach_lines, targeting_sheet
from hardship.report.text import percent, quoted, ranked, sentences

_WITHHELD = tr("The share that a budget would reach is withheld, to protect privacy.")
_REACHED = tr("Share of those in need who are reached")


def _beats_lottery(row: Record) -> bool:
    return (row["reach_low"] or 0) > row["budget"]


def _cost_of_size(result: Risk, tables: Tables, target: Target, budget: float) -> Iterator[str]:
    if not result.inputs.by_persons(target):
        return
    yield tr(
        "To reach more people, households rank by their risk times their size. So those who live alone may "
        "be passed over, however great their need."
    )
    if (row := reach_row(tables, target, budget, BY_CHANCE)) and row["budget"] == budget:
        yield tr("Ranking by risk alone would reach {reach:.0%}.", reach=row["reach"])


def _wrongly_included(target: Target, row: Record) -> str:
    if not target.poverty or row["precision"] is None:
        return ""
    return tr("Of the {units} selected, {share:.0%} are not poor.", share=1 - row["precision"])


def _reached(result: Risk, target: Target, row: Record) -> Iterator[str]:
    yield need_in_words(result, target)
    places = {
        "budget": percent(row["budget"]),
        "reach": estimate(row["reach"], row["reach_low"], row["reach_high"], ".0%"),
        "missed": 1 - round(100 * row["reach"]) / 100,
    }
    if result.inputs.counts_households:
        yield tr(
            "Helping the first {budget} of households would reach {reach} of the {units} in need, and miss "
            "the other {missed:.0%}.",
            **places,
        )
    else:
        yield tr(
            "Helping the {budget} of {units} most at risk would reach {reach} of those in need, and miss the "
            "other {missed:.0%}.",
            **places,
        )


def _one_outcome(result: Risk, tables: Tables) -> Iterator[str]:
    (target,) = targets(result)
    if not (row := reach_row(tables, target, result.options.budget)):
        yield _WITHHELD
        return
    budget = percent(row["budget"])
    yield from _reached(result, target, row)
    card = reach_row(tables, target, row["budget"], CARD) if "card" in tables else None
    if not _beats_lottery(row):
        yield tr("That is not clearly more than the {budget} that a lottery would reach.", budget=budget)
    elif card and card["budget"] == row["budget"]:
        yield tr(
            "That is clearly more than a lottery's {budget}; the short points card would reach {reach:.0%}.",
            budget=budget,
            reach=card["reach"],
        )
    else:
        yield tr("That is clearly more than the {budget} that a lottery would reach.", budget=budget)
    yield _wrongly_included(target, row)
    yield from _cost_of_size(result, tables, target, row["budget"])


def _at_budget(budget: float, tables: Tables) -> pl.DataFrame:
    return ranked(tables["targeting"].filter(model=MODEL, budget=budget), "reach")


def _several_outcomes(result: Risk, tables: Tables) -> Iterator[str]:
    if not (rows := _at_budget(result.options.budget, tables).drop_nulls("reach").to_dicts()):
        yield _WITHHELD
        return
    best, budget = rows[0], percent(result.options.budget)
    target = next(t for t in targets(result) if t.name == best["target"])
    yield from _reached(result, target, best)
    yield from _cost_of_size(result, tables, target, best["budget"])
    if unclear := [row["label"] for row in rows if not _beats_lottery(row)]:
        outcomes = quoted(unclear, len(unclear))
        yield tr(
            "For {outcomes}, a lottery might do as well, by reaching {budget}.",
            outcomes=outcomes,
            budget=budget,
        )
    else:
        yield tr(
            "For every outcome that can be shown, the reach is clearly more than a lottery's {budget}.",
            budget=budget,
        )


def reach_finding(result: Risk, tables: Tables) -> str:
    told = _one_outcome if len(result.fits) == 1 else _several_outcomes
    # The mean comes true by construction, but predictions may lack skill just because they are off.
    judged = [t for t in targets(result) if result.biases[t.name] or with_skill(tables, t) is not False]
    return sentences(*told(result, tables), face_value(result, judged, tables))


def _detail(result: Risk, data: pl.DataFrame, target: Target) -> str:
    budget, of = result.options.budget, " of households" * result.inputs.counts_households
    data = data.drop_nulls(["reach", "precision"]).sort((pl.col("budget") - budget).abs())
    if (own := data.filter(model=MODEL)).is_empty():
        return ""
    row = own.row(0, named=True)
    card = data.filter(model=CARD, budget=row["budget"])["reach"]
    beside = f"; the points card reaches {card[0]:.0%}" if len(card) else ""
    return (
        f"For “{target.label}”, offering support to the {percent(row['budget'])}{of} at highest risk reaches "
        f"{row['reach']:.0%} of those in need{beside}. Of those offered it, {row['precision']:.0%} are in "
        "need."
    )


def _lines(result: Risk, data: pl.DataFrame, target: Target) -> charts.Chart | None:
    data = data if result.has_card(target) else data.filter(pl.col("model") != CARD)
    names = {name: str(say(MODELS[name])) for name in (MODEL, CARD, BY_CHANCE)}
    across = tr("Share of all households that is selected") if result.inputs.counts_households else ""
    return reach_lines(data.with_columns(pl.col("model").replace(names)), "model", _REACHED, across)


def _by_outcome(budget: float, tables: Tables) -> charts.Chart | None:
    return charts.bars(
        _at_budget(budget, tables),
        "label",
        "reach",
        _REACHED,
        spec=".0%",
        low="reach_low",
        high="reach_high",
        reference=budget,
        reference_name=tr("a lottery"),
    )


def _map(result: Risk, target: Target, tables: Tables) -> charts.Chart | None:
    assert result.areas
    rows = tables["fairness"].filter(target=target.name, audit=result.areas.column)
    return charts.area_map(result.areas, rows, "selection", tr("Share selected"), spec=".0%")


def _figures(result: Risk, among: Sequence[Target]) -> list[Figure]:
    budget, is_alone = result.options.budget, len(among) == 1

    def caption(target: Target) -> str:
        return tr(
            "{outcome}: who is reached at each budget, with 95% intervals. The dashed line is a lottery.",
            outcome=target.label,
        )

    figures = figure_each(
        among, "targeting", caption, partial(_lines, result), among[0] if is_alone else None
    )
    if not is_alone:
        title = tr("Who is reached for each outcome, with 95% intervals.")
        figures.append(Figure("targeting", title, partial(_by_outcome, budget)))
    if result.areas:
        target = next((target for target in among if result.beats_mean(target)), among[0])
        title = tr(
            "{outcome}: where the {budget} most at risk live. Differences between areas may be chance.",
            outcome=target.label,
            budget=setting(budget),
        )
        figures.append(
            Figure("selection_map", title, partial(_map, result, target), not result.beats_mean(target))
        )
    return figures


def _method(result: Risk) -> str:
    inputs = result.inputs
    by_persons = any(map(inputs.by_persons, inputs.targets))
    return sentences(
        f"Held-out rows are ranked by their prediction{', times their household size' * by_persons}.",
        TIES,
        "--priority chance leaves size out, which reaches fewer persons and more small households."
        * by_persons,
        "As on a list, a household ranks as its neediest member and is selected whole." * inputs.by_neediest,
        "A budget is a share of households, and all other shares are of persons." * inputs.counts_households,
        "Budgets and shares are weighted; the numbers count rows." * inputs.sample.design.is_weighted,
        "The intervals take the line as given."
        if result.options.line
        else "Where a low value is the hardship, name the outcome under --low-is-worse.",
    )


def targeting(result: Risk, tested: Tested) -> Section:
    data, key = result.stacked(Evaluation.targeting), selection_key(result)
    main = pl.when(pl.col("budget") == result.options.budget).then(HEADLINE).otherwise(DETAIL)
    sheet = targeting_sheet(
        "targeting",
        tr("Whom each budget reaches and misses"),
        data.select(pl.exclude("^n_.*$")),
        cell=tested.cells([], rank=pl.when(pl.col("model") == MODEL).then(main).otherwise(DETAIL + 1)),
        top="top " + key,
        need="need",
        reached="reached " + key,
        show=outcome_column(result),
        counts=True,
        shown_rows=pl.col("model") == MODEL,
        most_rows=MOST_ROWS,
        words=WORDS,
    )
    return Section(
        tr("Whom would a budget reach, and whom would it miss?"),
        partial(reach_finding, result),
        figures=_figures(result, targets(result)),
        sheets=[sheet, *errors.sheets(result, tested)],
        detail=sentence_each(targets(result), "targeting", partial(_detail, result)),
        method=_method(result),
    )
