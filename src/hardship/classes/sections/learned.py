"""The report on what was learned from the classes: the questionnaire, the classifier and the network."""

from typing import Any

import numpy as np
import polars as pl

from hardship.classes.classifier import Classifier
from hardship.classes.explanation import Explanation
from hardship.classes.indicators import Population
from hardship.classes.options import CLASSES
from hardship.classes.questionnaire import Questionnaire
from hardship.classes.result import Classes
from hardship.classes.sample import MOST_PEOPLE
from hardship.classes.sections.charts import class_bars, network_diagram
from hardship.classes.structure import MOST_PARENTS
from hardship.errors import plural
from hardship.publish import Count, Estimate, Figure, Named, Private, Public, Section, Sheet, Tables, say
from hardship.publish.charts import bars, lines
from hardship.tables.spelling import plain

_WITHHELD = "Too few people are behind these figures to publish them."
_METHODS = {"questionnaire": "Points card", "classifier": "Boosted trees"}


def _scoring_answers(people: Population, question: int, points: int) -> str:
    """Which answers earn a question's points, in the file's own codes and labels."""
    name = people.names[question]
    if people.rules is None:
        return "the degree from 0 to 1, times the points" if people.graded[question] else "yes"
    rule = people.rules.indicators[name]
    labels = people.table.value_labels.get(rule.column[0], {})
    parts = ["yes"] * rule.is_yes_no
    parts += [f"{kind.replace('_', ' ')} {plain(limit)}" for kind, limit in rule.thresholds.items()]
    if rule.zero_at is not None and rule.one_at is not None:
        span = rule.one_at - rule.zero_at
        step = f"{float(f'{abs(span) / max(points, 1):.4g}'):,.10g}"
        side = "above" if span > 0 else "below"
        parts.append(f"1 point for every {step} {side} {plain(rule.zero_at)}, up to {points}")
    if rule.deprived:
        parts.append(" or ".join(labels.get(code, code) for code in rule.deprived))
    degrees = {labels.get(code, code): degree for code, degree in rule.degrees.items() if degree}
    blank = people.rules.blank if rule.blank is None else rule.blank
    degrees |= {} if isinstance(blank, str) else {"not asked": blank}
    parts += [
        f"{answer}: {plural(int(degree * points + 0.50001), 'point')}" for answer, degree in degrees.items()
    ]
    joined = {"any": "the highest of", "all": "the lowest of", "mean": "the mean of"}[rule.combine]
    source = rule.column[0] if len(rule.column) == 1 else f"{joined} {', '.join(rule.column)}"
    is_evident = source == people.table.label(name) or (rule.is_yes_no and len(rule.column) == 1)
    return ("" if is_evident else f"{source}: ") + "; ".join(parts)


def _card(result: Classes, fitted: Questionnaire) -> Section:
    people, card, n = result.ranks.people, fitted.card, len(fitted.sample.classes)
    questions = pl.DataFrame(
        {
            "indicator": [people.names[j] for j in card.questions],
            "label": [people.table.label(people.names[j]) for j in card.questions],
            "answers": [_scoring_answers(people, *q) for q in zip(card.questions, card.points, strict=True)],
            "points": card.points,
            "no_answer": card.blank_points,
        }
    )
    starts = [card.high_from, card.medium_from, 0]
    ends = [int(card.points.sum()), card.high_from - 1, card.medium_from - 1]
    ends = [min(end, ends[0]) for end in ends]
    bands = pl.DataFrame({"class": CLASSES, "from": starts, "to": ends}).filter(
        pl.col("from") <= pl.col("to")
    )
    show = {
        "Question": "{label}",
        "Points go to": "{answers}",
        "Points": "{points}",
        "No answer": "{no_answer}",
    }
    sheets = [
        Sheet(
            "card",
            "Questions",
            questions,
            [Estimate(["points", "no_answer"], n), Named(n)],
            show=show | {"Score": "____"},
            most_rows=len(questions),
        ),
        Sheet(
            "card_classes",
            "From the total to the class",
            bands,
            [Estimate(["from", "to"], n), Named(n)],
            show={"Total": "{from} to {to}", "Class": "{class}"},
        ),
    ]
    return Section(
        "The points card",
        lambda tables: (
            "Write down the points for each answer, rounded to a whole number; any other answer scores 0. "
            "Add them up, and read off the class."
            if tables["card"].height
            else _WITHHELD
        ),
        sheets=sheets,
        method="The card estimates the class from a few answers, and can be wrong, most often for a total "
        f"near a boundary. Give no class if fewer than {result.options.min_answered:.0%} of the questions "
        "are answered.",
        page="card",
    )


def _recovery(fitted: Questionnaire) -> Sheet:
    sample = fitted.sample
    member = sample.classes == np.arange(3)[:, None]
    found = member & (fitted.predictions == sample.classes)
    data = pl.DataFrame(
        {
            "class": CLASSES,
            "people": member.sum(axis=1),
            "recovered": found.sum(axis=1),
            "share": found @ sample.weights / np.maximum(member @ sample.weights, 1e-300),
        }
    )
    among = [("tested class", pl.col("class"))]
    return Sheet(
        "card_recovery",
        "How much of each class the card finds",
        data.filter(pl.col("people") > 0),
        [
            Private(["people", "recovered"]),
            Count(["share"], "recovered", "people", [("found in " + pl.col("class"), "yes")], among),
        ],
        show={"Class": "{class}", "Given that class by the card": "{share:.1%}"},
    )


def _accuracy(result: Classes, fits: dict[str, Questionnaire | Classifier]) -> Section:
    options, card, most = result.options, result.questionnaire, len(result.ranks.people.names)
    lengths = np.unique(np.concatenate([fit.lengths for fit in fits.values()]))
    curves = {name: dict(zip(fit.lengths, fit.accuracy.tolist(), strict=True)) for name, fit in fits.items()}
    chosen = len(card.card.questions) if card else 0
    n = len(next(iter(fits.values())).sample.classes)
    data = pl.DataFrame({"questions": lengths} | {k: [c.get(n) for n in lengths] for k, c in curves.items()})
    sheet = Sheet(
        "accuracy",
        "Classes recovered, among people that the method had not seen",
        data.with_columns(chosen=pl.col("questions") == chosen),
        [Public(["questions"]), Estimate([*fits, "chosen"], n)],
        show={"Questions": "{questions}"} | {_METHODS[name]: f"{{{name}:.1%}}" for name in fits},
        shown_rows=pl.col("questions").is_in([*options.lengths, most]) | pl.col("chosen"),
    )

    def finding(tables: Tables) -> str:
        rows = tables["accuracy"]
        if (full := rows.row(-1, named=True))["chosen"] is None:
            return _WITHHELD
        whole = " and ".join(f"{say(full[name], '.0%')} by the {_METHODS[name].lower()}" for name in fits)
        text = f"With all {plural(most, 'indicator')}, the share of classes recovered is {whole}."
        for row in rows.filter("chosen").to_dicts():
            found = tables["card_recovery"].filter(pl.col("class") == "high")["share"].max()
            sentences = [
                "" if card and card.reached else f"No card reaches the {options.accuracy:.0%} asked for.",
                f"A card of {plural(row['questions'], 'question')} puts {row['questionnaire']:.0%} of people "
                "in the same class as the full ranking does.",
                "" if found is None else f"It finds {say(found, '.0%')} of the high class.",
            ]
            text = " ".join([*filter(None, sentences), text])
        return text

    def draw(tables: Tables) -> Any:
        long = tables["accuracy"].unpivot(list(fits), index="questions")
        long = long.with_columns(pl.col("variable").replace(_METHODS))
        titles = ("Number of questions", "Classes recovered")
        return lines(long, "questions", "value", *titles, y_format=".0%", series="variable", zero=False)

    return Section(
        "How few questions are enough?",
        finding,
        figures=[Figure("accuracy", "Accuracy against the number of questions.", draw)],
        sheets=[sheet, *([_recovery(card)] if card else [])],
        method=f"{options.folds} folds, with the questions chosen inside each: by forward selection for the "
        f"card, and by their number of splits for the boosted trees. At most {MOST_PEOPLE:,} people are "
        "used. The classes come from the same answers, so accuracy says how well a few questions stand in "
        "for all of them, not whether the classes are true.",
    )


def _importance(result: Classes, fitted: Classifier) -> Section:
    people, splits, n = result.ranks.people, fitted.trees.importance("weight"), len(fitted.sample.classes)
    data = {"indicator": people.names, "label": people.labels, "splits": splits.astype(np.int64)}
    sheet = Sheet(
        "importance",
        "Splits in the boosted trees",
        pl.DataFrame(data | {"share": splits / max(splits.sum(), 1)}),
        [Estimate(["splits", "share"], n)],
        show={"Indicator": "{label}", "Splits": "{splits:,}", "Share": "{share:.1%}"},
        order=[-pl.col("splits")],
        most_rows=10,
    )

    def finding(tables: Tables) -> str:
        top = tables["importance"].drop_nulls("splits").head(3)["label"]
        return f"The trees split most often on: {'; '.join(top)}." if len(top) else _WITHHELD

    def draw(tables: Tables) -> Any:
        return bars(tables["importance"].head(10), "label", "share", "Share of all splits", format=".0%")

    return Section(
        "Which indicators do the boosted trees use?",
        finding,
        figures=[Figure("importance", "The ten indicators with the most splits.", draw)],
        sheets=[sheet],
        method="XGBoost with its default settings. A count of splits favours indicators with many values, "
        "so it is a poor guide to which questions to ask.",
    )


def _coarse(queries: pl.DataFrame, least: int) -> pl.DataFrame:
    """A chance from the network is close to a rate in the file, so it is rounded to a step that spans about
    `least` people. No small count then follows from subtracting it from another figure."""
    people = pl.col("people")
    step = pl.when(people >= 100 * least).then(0.01).when(people >= 20 * least).then(0.05).otherwise(0.1)
    high, low = ((pl.col(name) / step).round() * step for name in ("p_high", "p_low"))
    return queries.with_columns(p_high=high, p_medium=(1 - high - low).round(2).clip(0), p_low=low)


def _network(result: Classes, fitted: Explanation) -> Section:
    arcs = Sheet("network_arcs", "Arcs of the network", fitted.arcs, [Named(result.ranks.size)])
    counts = [f"{name}_people" for name in CLASSES]
    fewest = pl.min_horizontal(f"{name}_people" for name in CLASSES if name != result.unused_class)
    high = pl.min_horizontal("high_people", pl.col("people") - pl.col("high_people"))
    queries = Sheet(
        "network_queries",
        "Chance of each class, given some answers",
        _coarse(fitted.queries, result.options.min_households),
        # The three sum to 1, so medium and low stand or fall together.
        [Private(["people", *counts]), Estimate(["p_high"], high), Estimate(["p_medium", "p_low"], fewest)],
        show={"Given": "{label}"} | {name.capitalize(): f"{{p_{name}:.0%}}" for name in CLASSES},
        order=[pl.col("kind") != "asked", pl.col("kind") == "no", -pl.col("p_high")],
    )

    def finding(tables: Tables) -> str:
        rows = tables["network_queries"].drop_nulls("p_high")
        told = [*rows.filter(kind="yes").head(1).to_dicts(), *rows.filter(kind="asked").head(3).to_dicts()]
        sentences = (
            f"Given “{row['label']}”, the chance of the high class is about {row['p_high']:.0%}."
            for row in told
        )
        return "\n".join(sentences) or _WITHHELD

    def chances(tables: Tables) -> Any:
        return class_bars(
            tables["network_queries"].filter(kind="yes"), "label", "p_{}", "Chance of each class"
        )

    return Section(
        "What do a few answers say about the class?",
        finding,
        figures=[
            Figure(
                "network",
                "The Bayesian network. An arrow is a dependence, not a cause.",
                lambda tables: network_diagram(fitted.network, tables["network_arcs"]),
            ),
            Figure("network_queries", "The chance of each class when one deprivation is known.", chances),
        ],
        sheets=[queries, arcs],
        method="The network links the class to the indicators that a questionnaire would ask first, and to "
        f"any that the expert named. It has the best BIC of all networks with at most {MOST_PARENTS} parents "
        "a node that keep to the required and forbidden arcs. A graded indicator is cut into yes and no. "
        "Chances are rounded to 5 or 10 points where few people gave the answers.",
    )


def learned_sections(result: Classes) -> list[Section]:
    card, trees = result.questionnaire, result.classifier
    fits = {name: fit for name, fit in zip(_METHODS, (card, trees), strict=True) if fit}
    return [
        *([_accuracy(result, fits)] if fits else []),
        *([_card(result, card)] if card else []),
        *([_importance(result, trees)] if trees else []),
        *([_network(result, result.explanation)] if result.explanation else []),
    ]
