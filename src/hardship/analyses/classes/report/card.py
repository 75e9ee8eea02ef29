"""The points card."""

import polars as pl

from hardship.analyses.classes.questionnaire import Questionnaire
from hardship.analyses.classes.report.cells import holders
from hardship.analyses.classes.report.learners import card_finding
from hardship.analyses.classes.report.words import CLASS_NAMES
from hardship.analyses.classes.result import Classes
from hardship.language import tr
from hardship.report import Estimate, Named, Section, Sheet, Tables
from hardship.report.card.printed import UNTOLD, Printed
from hardship.report.card.wording import in_a_row, in_english
from hardship.report.text import pick, sentences
from hardship.rules.items import without_keys

_TITLE = tr("The points card")


def points_card(result: Classes, fitted: Questionnaire) -> Section:
    n = fitted.training.drawn_from(result.sample).households()[0]
    # A card has points for each question, and two cut-offs.
    spare = n - len(fitted.card.questions) - 2
    # A part of a card would add up wrongly, so one rare question takes all of it.
    fewest = min(map(holders(result, fitted.training).__getitem__, fitted.card.names))

    def is_released(tables: Tables) -> bool:
        return pick(tables["card"], "points") is not None

    def about(tables: Tables) -> str:
        what = tr("The card tells whether someone is among the worst off, in between, or among the best off.")
        return sentences(what, card_finding(result, fitted, tables) if is_released(tables) else UNTOLD)

    table = without_keys(result.sample.table)
    printed = Printed(fitted.card, table, _TITLE, about, is_released=is_released, class_words=CLASS_NAMES)
    listed = [in_a_row(asked.lines[:-1]) for asked in printed.asked]
    questions = printed.lines.group_by(indicator="name", label="question", maintain_order=True).agg(
        points=pl.max("points"), no_answer=pl.last("points")
    )
    questions.insert_column(2, pl.Series("answers", list(map(in_english, listed))))
    sheets = [
        Sheet(
            "card",
            tr("Questions of the points card"),
            questions,
            [Estimate(["answers", "points", "no_answer"], n, spare), Named(fewest)],
            show={"Question": "{label}", "Points go to": "{answers}", "No answer": "{no_answer}"},
            most_rows=len(questions),
            words={"answers": dict(zip(questions["answers"], listed, strict=True))},
        ),
        Sheet(
            "card_classes",
            tr("From the total to the class"),
            printed.scale.rename({"total_low": "from", "total_high": "to"}).reverse(),
            [Estimate(["from", "to"], n, spare), Named(fewest)],
            show={"Total": "{from} to {to}", "Class": "{class}"},
            words={"class": CLASS_NAMES},
        ),
    ]
    return Section(_TITLE, printed.finding, sheets=sheets, is_technical=True, page="card", cards=[printed])
