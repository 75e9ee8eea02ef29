"""The points card of each outcome."""

from functools import partial

import polars as pl

from hardship.analyses.risk.card import household_rule
from hardship.analyses.risk.report.common import (
    evidence,
    need_in_words,
    outcome_column,
    outcome_format,
    reach_row,
    targets,
    with_skill,
)
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Target
from hardship.analyses.risk.validation import CARD, TargetFit
from hardship.language import estimate, tr
from hardship.learning.card.card import Card
from hardship.report import Estimate, Named, Section, Sheet, Tables
from hardship.report.card.printed import UNTOLD, Printed
from hardship.report.text import percent, pick, quoted, sentences


def _predicts(target: Target) -> str:
    outcome = quoted([target.label])
    if target.poverty:
        return tr("The card gives the chance of being below the poverty line: {outcome}.", outcome=outcome)
    if target.binary:
        return tr("The card gives the chance of a “yes” to {outcome}.", outcome=outcome)
    if target.levels:
        return tr(
            "The card gives the level to expect for {outcome}, from 1 for {first} to {count} for {last}.",
            outcome=outcome,
            first=quoted(target.levels[:1]),
            count=len(target.levels),
            last=quoted(target.levels[-1:]),
        )
    return tr("The card gives the value to expect for {outcome}.", outcome=outcome)


def _about(result: Risk, target: Target, tables: Tables) -> str:
    how_well = UNTOLD
    if row := reach_row(tables, target, result.options.budget, CARD):
        how_well = tr(
            "In a test on cases that played no part in making it, offering support to the {budget} that it "
            "puts first reached {reach} of those in need.",
            budget=percent(row["budget"]),
            reach=estimate(row["reach"], row["reach_low"], row["reach_high"], ".0%"),
        )
    doubt = tr("It does not clearly predict better than chance.") * (
        with_skill(tables, target, CARD) is False
    )
    if target.sign < 0 and household_rule(result.inputs, target):
        what = tr("The card gives the chance of a “no” to {outcome}.", outcome=quoted([target.label]))
        return sentences(what, how_well, doubt)
    is_evident = target.poverty or (target.binary and target.sign > 0)
    need = "" if is_evident else need_in_words(result, target)
    members = tr("Fill in a card for each member. The highest of their totals counts for the household.")
    return sentences(_predicts(target), need, members * result.inputs.by_neediest, how_well, doubt)


def _without_rare_words(result: Risk, fitted: TargetFit, card: Card) -> Card:
    """A scale has a line for each of its codes, but share/ names only those that enough households gave."""
    questions = []
    for (column, asked), question in zip(fitted.card.asked.items(), card.questions, strict=True):
        if asked.is_scale:
            shown = {*result.inputs.columns.shown[column].values(), "yes", "no"}
            pairs = zip(question.values, question.labels, strict=True)
            words = tuple(
                label if label in shown else tr("code {codes}", codes=code) for code, label in pairs
            )
            question = question.model_copy(update={"labels": words})
        questions.append(question)
    return card.model_copy(update={"questions": tuple(questions)})


def _printed(result: Risk, fitted: TargetFit, card: Card) -> Printed:
    target, inputs = fitted.target, result.inputs
    heading = tr("Expected level") if target.levels else tr("Expected value")
    return Printed(
        card,
        inputs.sample.table,
        tr("Points card for {outcomes}", outcomes=quoted([target.label])),
        partial(_about, result, target),
        is_released=lambda tables: pick(tables["card"], "points", target=target.name) is not None,
        prediction=tr("Chance") if target.binary else heading,
        spec=".0%" if target.binary else ",.10~f",
        household=household_rule(inputs, target),
        shared=_without_rare_words(result, fitted, card),
    )


def points_card(result: Risk) -> Section:
    cards = {
        fitted.target.name: _printed(result, fitted, card)
        for fitted in result.fits
        if (card := result.cards.get(fitted.target.name))
    }
    if not cards:
        none = "No single question clearly predicts better than chance, so there is no card."
        return Section("A points card to use on paper", lambda _: none, is_technical=True)
    among = [target for target in targets(result) if target.name in cards]

    def stacked(part: str) -> pl.DataFrame:
        keys = ({"target": pl.lit(target.name), "label": pl.lit(target.label)} for target in among)
        tables = zip((getattr(card, part) for card in cards.values()), keys, strict=True)
        return pl.concat(table.with_columns(**own).select(*own, *table.columns) for table, own in tables)

    lines, scale, spec = (
        stacked("lines").rename({"name": "feature"}),
        stacked("scale"),
        outcome_format(result),
    )
    tested = "" if result.options.card_size else ", each for adding more than chance would"
    return Section(
        tr("Points card for {outcomes}", outcomes=quoted([target.label for target in among], 3)),
        lambda _: sentences(*map(_predicts, among)),
        sheets=[
            Sheet(
                "card",
                tr("Points"),
                lines,
                [Named(evidence(result)), Estimate(["points"], n=evidence(result))],
                show=outcome_column(result)
                | {"Question": "{question}", "Answer": "{answer}", "Points": "{points}"},
                most_rows=len(lines),
                words={
                    "answer": {code: words for card in cards.values() for code, words in card.words.items()}
                },
            ),
            Sheet(
                "card_scale",
                tr("From the total to a prediction"),
                scale,
                [Estimate(scale.columns[2:], n=evidence(result))],
                show=outcome_column(result)
                | {
                    "Total": "{total_low} to {total_high}",
                    "Prediction": f"{{prediction_low:{spec}}} – {{prediction_high:{spec}}}",
                },
                most_rows=len(scale),
            ),
        ],
        method=f"Questions are chosen one by one{tested}. "
        "Their points come from a logistic regression in which each amount works one way, and are rounded "
        "to whole numbers. The card's accuracy in this report comes from cards made in the same way without "
        "the held-out rows.",
        is_technical=True,
        page="points_card",
        cards=list(cards.values()),
    )
