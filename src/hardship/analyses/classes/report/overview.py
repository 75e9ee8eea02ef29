"""The three classes, for everyone."""

from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.classes.indicators import Population
from hardship.analyses.classes.options import CLASSES
from hardship.analyses.classes.ranks import LEVEL_WITHIN
from hardship.analyses.classes.report.cells import SURE
from hardship.analyses.classes.report.words import CLASS_NAMES
from hardship.analyses.classes.result import UNLEARNABLE, Classes
from hardship.analyses.classes.weighting import by_dimension
from hardship.charts import Chart, bars
from hardship.errors import plural
from hardship.language import local, tr
from hardship.report import HEADLINE, Cell, Figure, Public, Rows, Section, Sheet, Tables
from hardship.report.facts import Basis, Fact, Finding, Topic
from hardship.report.text import TOO_FEW, percent, pick

_DISTRIBUTIONS = {
    "simplex": "evenly over all possible weights",
    "normalised": "as uniform numbers divided by their sum",
}
_TIES = {
    "mid": "Equal scores share their middle rank, and whoever lacks nothing is low. Of two classes whose "
    f"chances lie within {100 * LEVEL_WITHIN:.0f} points, the poorer is given.",
    "paper": "Equal scores all take the poorest of their ranks, even if they lack nothing.",
}


def _method(result: Classes) -> str:
    options, people = result.options, result.ranks.people
    first, second = map(percent, options.boundaries)
    target = "their dimensions" if by_dimension(people, options) else "them"
    sentences = [
        f"{result.sample.unit.capitalize()} are ranked on {plural(len(people.names), 'indicator')} under",
        f"{plural(options.draws, 'random weighting')} of {target},",
        f"drawn {_DISTRIBUTIONS[options.distribution]}.",
        options.priorities and f"Weights fall in this order: {', '.join(options.priorities)}, any others.",
        f"In each ranking the poorest {first} are high and those up to {second} are medium; each gets "
        "the class that they fall in most often. The classes are relative: they say who is poorer, not "
        "how many are poor. The report calls them worst off, in between and best off.",
        "Ranks and shares use the survey weights." if options.weight else "No survey weights are used.",
        "Each household counts once for each member." if result.sample.noun != result.sample.unit else None,
        _TIES[options.ties],
        "Blanks are drawn several times from the answers of similar rows. Shares count every draw, so they "
        "can differ from the numbers given each class."
        if people.completions.chances is not None
        else None,
        "Figures are rounded, so the three classes may not add up to the whole.",
        None if result.is_learnable else UNLEARNABLE,
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _indicators(people: Population) -> Sheet:
    data = {"indicator": people.names, "label": people.labels}
    if people.rules:
        rules = [people.rules.indicators[name] for name in people.names]
        data["dimension"] = [rule.dimension or "" for rule in rules]
        data["deprived"] = [rule.in_words() for rule in rules]
    return Sheet("indicators", tr("The indicators used"), pl.DataFrame(data).sort("indicator"), [])


def level(share: float, text: str) -> Fact:
    label = tr("In the worst-off class of a ranking")
    short = tr("{share:.0%} of {units} are in the worst-off class.", share=share)
    return Fact(Topic.LEVEL, text, Basis.RANKING, figure="classes", value=share, label=label, short=short)


def _draw(tables: Tables) -> Chart | None:
    names = {code: local(name) for code, name in CLASS_NAMES.items()}
    data = tables["classes"].with_columns(pl.col("class").replace(names))
    return bars(data, "class", "share", tr("Share of {units}"), spec=".0%")


CLASSES_FIGURE = Figure("classes", tr("The three classes."), _draw)


def _finding(result: Classes, tables: Tables) -> Finding:
    table, aim = tables["classes"], result.ranks.boundaries[0]
    high, medium, low = (pick(table, "share", **{"class": name}) for name in CLASSES)
    if high is None:
        return TOO_FEW
    text = tr(
        "Ranked by their hardships, {share:.0%} of {units} fall in the worst-off class. That is no poverty "
        "rate: the class is meant to hold the poorest {aim}, as nearly as the answers allow.",
        share=high,
        aim=percent(round(aim, 2) if aim > 0.1 else aim),
    )
    parts: list[str | Fact] = [level(high, text)]
    if None in (medium, low):
        parts.append(tr("The share of at least one other class is withheld."))
    elif result.unused_class == "medium":
        parts.append(
            tr(
                "Nobody is in between, as many gave the same answers: the other {low:.0%} are best off.",
                low=low,
            )
        )
    else:
        parts.append(
            tr("Another {medium:.0%} are in between, and {low:.0%} are best off.", medium=medium, low=low)
        )
    if (sure := pick(table, "sure_share", **{"class": "high"})) is not None:
        parts.append(
            tr(
                "Of the worst off, {sure:.0%} stay in that class under at least four in five ways of "
                "weighing the hardships.",
                sure=sure,
            )
        )
    return parts


def overview(result: Classes, rows: Rows, *copies: Rows) -> Section:
    ranks, mass = result.ranks, result.ranks.people.mass
    units, unit = ranks.people.units, result.sample.unit.capitalize()
    member, sure = (np.array([rows.marks[kind + name] for name in CLASSES]) for kind in ("", "sure "))
    data = pl.DataFrame(
        {
            "class": CLASSES,
            "people": (member @ units).astype(np.int64),
            "share": np.bincount(ranks.completed_classes, ranks.people.completions.mass, 3) / mass.sum(),
            "sure_people": (sure @ units).astype(np.int64),
            "sure_share": sure @ mass / np.where(member @ mass > 0, member @ mass, np.nan),
        },
        nan_to_null=True,
    )
    # The medium class has a boundary on both sides, so hardly anyone is sure of it.
    has_sure = pl.col("class") != "medium"
    data = data.with_columns(pl.when(has_sure).then(pl.col("sure_people", "sure_share")))
    name, is_used = pl.col("class"), pl.col("class").ne_missing(result.unused_class)
    guards: list[Public | Cell] = [Public(data.columns[1:], where=~is_used)]
    for each in (rows, *copies):
        guards += [
            Cell(["people", "share"], each, name, rank=HEADLINE, where=is_used & (name == "high")),
            Cell(["people", "share"], each, name, rank=HEADLINE + 0.5, where=is_used & (name != "high")),
            Cell(["sure_people", "sure_share"], each, "sure " + name, name, where=is_used & has_sure),
        ]
    sheet = Sheet(
        "classes",
        tr("The three classes"),
        data,
        guards,
        show={
            "Class": "{class}",
            f"{unit} in the file": "{people:,}",
            "Share": "{share:.1%}",
            f"In this class under {SURE:.0%} or more of the weightings": "{sure_share:.1%}",
        },
        words={"class": CLASS_NAMES},
    )

    def detail(tables: Tables) -> str:
        if (sure := pick(tables["classes"], "sure_share", **{"class": "high"})) is None:
            return ""
        return (
            f"Within the high class, {sure:.0%} rank among the poorest {percent(ranks.boundaries[0])} under "
            f"at least {SURE:.0%} of the weightings. For the rest, it depends on which problems count most"
            + ("." if ranks.people.completions.chances is None else ", or on unanswered questions.")
        )

    return Section(
        tr("Who is in which class?"),
        partial(_finding, result),
        figures=[CLASSES_FIGURE],
        sheets=[sheet, _indicators(ranks.people)],
        detail=detail,
        method=_method(result),
    )
