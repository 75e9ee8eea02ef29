"""How well the questionnaire and the classifier recover the classes."""

from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.classes.classifier import Classifier
from hardship.analyses.classes.options import CLASSES
from hardship.analyses.classes.questionnaire import Questionnaire
from hardship.analyses.classes.report.cells import holders
from hardship.analyses.classes.report.words import CLASS_NAMES
from hardship.analyses.classes.result import Classes
from hardship.analyses.classes.training import MOST_PEOPLE
from hardship.charts import Chart, bars, lines
from hardship.disclosure.guards import Derived, Guard
from hardship.errors import plural
from hardship.language import say, tr
from hardship.report import DETAIL, Cell, Estimate, Figure, Private, Public, Rows, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, joined, percent, pick, sentences

_METHODS = {"questionnaire": "Points card", "classifier": "Boosted trees"}


def _recovery(fitted: Questionnaire, tested: Rows) -> Sheet:
    training = fitted.training
    member, found = (np.array([tested.marks[kind + name] for name in CLASSES]) for kind in ("", "found "))
    data = pl.DataFrame(
        {
            "class": CLASSES,
            "people": member.sum(axis=1),
            "recovered": found.sum(axis=1),
            "share": found @ training.weights / np.maximum(member @ training.weights, 1e-300),
        }
    )
    return Sheet(
        "card_recovery",
        tr("How much of each class the card finds"),
        data.filter(pl.col("people") > 0),
        [
            Private(["people", "recovered"]),
            Cell(["share"], tested, "found " + pl.col("class"), pl.col("class")),
        ],
        show={"Class": "{class}", "Given that class by the card": "{share:.1%}"},
        words={"class": CLASS_NAMES},
    )


def card_finding(result: Classes, card: Questionnaire, tables: Tables) -> str:
    rows, total = tables["accuracy"].filter("chosen"), len(result.ranks.people.names)
    if rows.is_empty():
        return TOO_FEW
    count, right = rows["questions"][0], rows["questionnaire"][0]
    found = pick(tables["card_recovery"], "share", pl.col("class") == "high")
    if right is None:
        length = tr(
            "The points card has {count} of the {total} questions. How often it gives the right class "
            "is withheld.",
            count=count,
            total=total,
        )
    else:
        length = tr(
            "With {count} of the {total} questions, a points card gives about {right:.0%} of {units} the "
            "same class as the full ranking.",
            count=count,
            total=total,
            right=right,
        )
    short = tr("No card is as good as the {aim} that was asked for.", aim=percent(result.options.accuracy))
    return sentences(
        length,
        None if found is None else tr("It finds {found:.0%} of the worst off.", found=found),
        None if right is None else tr("This was tested on {units} that played no part in making the card."),
        None if card.reached else short,
    )


def _card_curve(tables: Tables) -> Chart | None:
    rows = tables["accuracy"]
    titles = tr("Number of questions"), tr("Same class as in the full ranking")
    chosen = pick(rows, "questions", pl.col("chosen"))
    return lines(rows, "questions", "questionnaire", *titles, x_spec="d", spec=".0%", x_reference=chosen)


def _both_curves(result: Classes, tables: Tables) -> Chart | None:
    data = pl.concat(
        tables["accuracy"]
        .filter(pl.col("questions").is_in(fit.lengths.tolist()))
        .select("questions", share=name, method=pl.lit(_METHODS[name]))
        for name, fit in result.learners.items()
    )
    titles = "Number of questions", "Classes recovered"
    return lines(data, "questions", "share", *titles, x_spec="d", spec=".0%", series="method", zero=False)


def accuracy(result: Classes, tested: Rows) -> Section:
    fits = result.learners
    options, card, most = result.options, result.questionnaire, len(result.ranks.people.names)
    lengths = np.unique(np.concatenate([fit.lengths for fit in fits.values()]))
    curves = {name: dict(zip(fit.lengths, fit.accuracy.tolist(), strict=True)) for name, fit in fits.items()}
    training = next(iter(fits.values())).training
    chosen = len(card.card.questions) if card else 0
    length = pl.col("questions").cast(pl.String)
    rank = DETAIL + (~pl.col("chosen")).cast(pl.Int8)
    cells = [
        Cell([name], tested, f"{name} " + length, rank=rank, where=pl.col(name).is_not_null())
        for name in fits
    ]
    data = pl.DataFrame({"questions": lengths} | {k: [c.get(n) for n in lengths] for k, c in curves.items()})
    sheet = Sheet(
        "accuracy",
        tr("Classes recovered, by number of questions"),
        data.with_columns(chosen=pl.col("questions") == chosen),
        [Public(["questions"]), Estimate(["chosen"], tested.sample.households()[0]), *cells],
        show={"Questions": "{questions}"} | {_METHODS[name]: f"{{{name}:.1%}}" for name in fits},
        shown_rows=pl.col("questions").is_in([*options.lengths, most]) | pl.col("chosen"),
    )

    def with_all(tables: Tables) -> str:
        full = {_METHODS[name].lower(): tables["accuracy"][name].last() for name in fits}
        whole = joined(f"{say(share, '.0%')} for the {name}" for name, share in full.items())
        return f"With all {plural(most, 'indicator')}, the share of classes recovered is {whole}."

    figures = []
    if card:
        caption = tr(
            "How often a card of each length is right. The dashed line marks the card that was chosen."
        )
        figures.append(Figure("accuracy", caption, _card_curve))
    if result.classifier:
        caption = "Accuracy against the number of questions, by method."
        figures.append(
            Figure("accuracy_by_method", caption, partial(_both_curves, result), is_technical=True)
        )
    return Section(
        tr("How few questions are enough?"),
        partial(card_finding, result, card) if card else with_all,
        figures=figures,
        detail=with_all if card else None,
        is_technical=not card,
        sheets=[sheet, *([_recovery(card, tested)] if card else [])],
        method=f"{training.folds} folds, with the questions chosen inside each: by forward selection for the "
        f"card, and by their number of splits for the boosted trees. At most {MOST_PEOPLE:,} "
        f"{result.sample.unit} are used. The classes come from the same answers, so accuracy says how well a "
        "few questions stand in for all of them, not whether the classes are true.",
    )


def importance(result: Classes, fitted: Classifier) -> Section:
    people, splits, n = (
        result.ranks.people,
        fitted.trees.importance("weight"),
        fitted.training.drawn_from(result.sample).households()[0],
    )
    data = {"indicator": people.names, "label": people.labels, "splits": splits.astype(np.int64)}
    guards: list[Guard] = [Estimate(["splits", "share"], n)]
    held = pl.col("indicator").replace_strict(own := holders(result, fitted.training))
    if min(own.values()) < result.options.min_households:
        guards = [
            Estimate(["splits"], n),
            Estimate(["splits"], held, where=held < result.options.min_households),
            # Shares of all splits would give the withheld ones back.
            Derived(["share"], pl.col("splits") / pl.col("splits").sum().clip(1)),
        ]
    sheet = Sheet(
        "importance",
        tr("Splits in the boosted trees"),
        pl.DataFrame(data | {"share": splits / max(splits.sum(), 1)}),
        guards,
        show={"Indicator": "{label}", "Splits": "{splits:,}", "Share": "{share:.1%}"},
        order=[-pl.col("splits")],
        most_rows=10,
    )

    def finding(tables: Tables) -> str:
        top = tables["importance"].drop_nulls("splits").head(3)["label"]
        return f"The trees split most often on: {'; '.join(top)}." if len(top) else TOO_FEW

    def draw(tables: Tables) -> Chart | None:
        return bars(tables["importance"].head(10), "label", "share", "Share of all splits", spec=".0%")

    return Section(
        "Which indicators do the boosted trees use?",
        finding,
        figures=[Figure("importance", "The ten indicators with the most splits.", draw)],
        sheets=[sheet],
        method="XGBoost with its default settings. A count of splits favours indicators with many values, "
        "so it is a poor guide to which questions to ask.",
        is_technical=True,
    )
