"""The report: the classes, their breakdowns and the map. `learned` has the rest."""

from functools import partial
from operator import is_
from typing import Any

import numpy as np
import polars as pl

from hardship.classes.indicators import Population
from hardship.classes.options import CLASSES
from hardship.classes.result import UNLEARNABLE, Classes
from hardship.classes.sections.charts import class_bars, shaded_map
from hardship.classes.sections.learned import learned_sections
from hardship.classes.weighting import by_dimension
from hardship.errors import plural
from hardship.publish import Count, Figure, Named, Public, Section, Sheet, Size, Tables, say
from hardship.publish.groups import POOL, UNKNOWN, Grouping, pooling_note

SURE = 0.8
_MOST_BARS = 30
_PARTS = ("people", "share", "se", "ci_low", "ci_high")


_DISTRIBUTIONS = {
    "simplex": "evenly over all possible weights",
    "normalised": "as uniform numbers divided by their sum",
}
_TIES = {
    "mid": "Equal scores share their middle rank, and whoever lacks nothing is low.",
    "paper": "Equal scores all take the poorest of their ranks, even if they lack nothing.",
}


def _percent(share: float) -> str:
    return f"{100 * share:.3g}%"


def _method(result: Classes) -> str:
    options, people = result.options, result.ranks.people
    first, second = map(_percent, options.boundaries)
    target = "their dimensions" if by_dimension(people, options) else "them"
    sentences = [
        f"People are ranked on {plural(len(people.names), 'indicator')} under",
        f"{plural(options.draws, 'random weighting')} of {target},",
        f"drawn {_DISTRIBUTIONS[options.distribution]}.",
        options.priorities and f"Weights fall in this order: {', '.join(options.priorities)}, any others.",
        f"In each ranking the poorest {first} are high and those up to {second} are medium; a person's class "
        "is the one they fall in most often. The classes are relative: they say who is poorer, not how many "
        "are poor.",
        "Ranks and shares use the survey weights." if options.weight else "No survey weights are used.",
        _TIES[options.ties],
        "A blank counts as the degree expected from the person's other answers.",
        None if result.is_learnable else UNLEARNABLE,
    ]
    return " ".join(sentence for sentence in sentences if sentence)


def _indicators(people: Population) -> Sheet:
    data = {"indicator": people.names, "label": people.labels}
    if people.rules:
        rules = [people.rules.indicators[name] for name in people.names]
        data["dimension"] = [rule.dimension or "" for rule in rules]
        data["deprived"] = [rule.in_words() for rule in rules]
    return Sheet("indicators", "The indicators used", pl.DataFrame(data), [])


def _overview(result: Classes) -> Section:
    ranks, mass = result.ranks, result.ranks.people.mass
    units = np.bincount(ranks.people.pattern, ranks.people.units)
    member = ranks.classes == np.arange(3)[:, None]
    sure = member & (ranks.probabilities >= SURE)
    data = pl.DataFrame(
        {
            "class": CLASSES,
            "people": (member @ units).astype(np.int64),
            "share": member @ mass / mass.sum(),
            "sure_people": (sure @ units).astype(np.int64),
            "sure_share": sure @ mass / np.where(member @ mass > 0, member @ mass, np.nan),
        },
        nan_to_null=True,
    )
    # The medium class has a boundary on both sides, so hardly anyone is sure of it.
    has_sure = pl.col("class") != "medium"
    data = data.with_columns(pl.when(has_sure).then(pl.col("sure_people", "sure_share")))
    is_class, is_used = [("class", pl.col("class"))], pl.col("class").ne_missing(result.unused_class)
    sheet = Sheet(
        "classes",
        "People in each class",
        data,
        [
            Public(data.columns[1:], where=~is_used),
            Count(["people", "share"], "people", ranks.size, is_class, where=is_used),
            Count(
                ["sure_people", "sure_share"],
                "sure_people",
                "people",
                [("sure of " + pl.col("class"), "yes")],
                is_class,
                where=is_used & has_sure,
            ),
        ],
        show={
            "Class": "{class}",
            "People in the file": "{people:,}",
            "Share": "{share:.1%}",
            f"In this class under {SURE:.0%} or more of the weightings": "{sure_share:.1%}",
        },
    )

    def figures(tables: Tables, column: str) -> dict[str, Any]:
        return dict.fromkeys(CLASSES) | dict(tables["classes"].select("class", column).iter_rows())

    def finding(tables: Tables) -> str:
        shares, sure = figures(tables, "share"), figures(tables, "sure_share")["high"]
        high, medium, low = (say(share, ".0%") for share in shares.values())
        text = (
            f"{high} of people are in the high poverty class; {medium} are medium and {low} are low."
            if None not in shares.values()
            else "Some classes are too small for all three shares to be published."
            + (f" The high class holds {high} of people." if shares["high"] is not None else "")
        )
        if result.unused_class and None not in shares.values():
            text += f" Nobody is {result.unused_class}, which happens when many people have the same answers."
        if sure is not None:
            text += (
                f" Within the high class, {sure:.0%} are clear cases: they rank among the poorest "
                f"{_percent(ranks.boundaries[0])} under at least {SURE:.0%} of the weightings. For the rest, "
                "it depends on which problems count most."
            )
        return text

    def draw(tables: Tables) -> Any:
        return class_bars(
            pl.DataFrame([{"who": "Everyone", **figures(tables, "share")}]), "who", "{}", "Share"
        )

    return Section(
        "Who is in which class?",
        finding,
        figures=[Figure("classes", "The three classes.", draw)],
        sheets=[sheet, _indicators(ranks.people)],
        method=_method(result),
    )


def _breakdown_sheet(name: str, title: str, data: pl.DataFrame, unused: str | None, **layout: Any) -> Sheet:
    among = [(pl.col("column"), pl.col("group"))]
    columns = {c: [f"{c}_{part}" for part in _PARTS] for c in CLASSES}
    guards = [
        Public(columns[c])
        if c == unused
        else Count(columns[c], f"{c}_people", "people", [("class", c)], among)
        for c in CLASSES
    ]
    is_several = data["column"].n_unique() > 1
    show = {"Breakdown": "{label}", "Group": "{group}"} if is_several else {"Group": "{group}"}
    show |= {
        "People in the file": "{people:,}",
        "High": "{high_share:.1%}",
        "95% interval": "{high_ci_low:.1%} to {high_ci_high:.1%}",
        "Medium": "{medium_share:.1%}",
        "Low": "{low_share:.1%}",
    }
    return Sheet(name, title, data, [Size(["people"], "people", among), *guards], show=show, **layout)


def _contrast(rows: pl.DataFrame, label: str) -> str:
    rows = rows.filter(~pl.col("group").is_in([UNKNOWN, POOL]))
    known = rows.drop_nulls("high_share").sort("high_share", "group")
    if known.height < 2:
        return f"By {label}, too few groups are large enough to compare."
    proviso = ", among the groups whose figure is not withheld" * (known.height < rows.height)
    least, most = known.row(0, named=True), known.row(-1, named=True)
    return (
        f"By {label}, the share in the high class runs from {least['high_share']:.0%} for “{least['group']}” "
        f"to {most['high_share']:.0%} for “{most['group']}”{proviso}."
    )


def _group_bars(sheet: str, column: str, tables: Tables) -> Any:
    rows = tables[sheet].filter(pl.col("column") == column)
    if rows.height > _MOST_BARS:
        rows = rows.sort("high_share", descending=True, nulls_last=True, maintain_order=True).head(_MOST_BARS)
    return class_bars(rows, "group", "{}_share", "Share of the group")


def _bars_figure(name: str, sheet: str, grouping: Grouping) -> Figure:
    caption = f"Classes by {grouping.label}."
    if len(grouping.names) > _MOST_BARS:
        caption += f" Only the {_MOST_BARS} groups with the largest share in the high class are drawn."
    return Figure(name, caption, partial(_group_bars, sheet, grouping.column))


_BREAKDOWN_METHOD = (
    "Everyone is ranked together, so a group's share in the high class can be compared with the overall "
    "share. Intervals allow for the sample design, and for the boundaries being drawn from the same sample."
)


def _pooled(
    result: Classes, groupings: list[Grouping], exact: pl.DataFrame
) -> tuple[list[Grouping], pl.DataFrame]:
    units = result.ranks.people.units
    pooled = [g.pooled(np.bincount(g.codes, units, len(g.names))[None], result.options) for g in groupings]
    return pooled, exact if all(map(is_, pooled, groupings)) else result.broken_down(pooled)


def _groups(result: Classes) -> Section:
    groupings, data = _pooled(result, result.groupings, result.groups)
    return Section(
        "Which groups are poorest?",
        lambda tables: "\n".join(
            _contrast(tables["groups"].filter(pl.col("column") == g.column), g.label) for g in groupings
        ),
        figures=[_bars_figure(f"groups_{i}", "groups", grouping) for i, grouping in enumerate(groupings, 1)],
        sheets=[_breakdown_sheet("groups", "Classes by group", data, result.unused_class, most_rows=80)],
        method=_BREAKDOWN_METHOD + pooling_note(data["group"].to_list()),
    )


def _areas(result: Classes, area: Grouping) -> Section:
    (area,), data = _pooled(result, [area], result.areas)
    sheets = [
        _breakdown_sheet("areas", "Classes by area", data, result.unused_class, order=[-pl.col("high_share")])
    ]
    figure, outlines = _bars_figure("areas", "areas", area), result.map
    method = _BREAKDOWN_METHOD + pooling_note(area.names)
    if outlines:
        group = {area.names[index]: index for index in outlines.matched}
        lost = data.filter(~pl.col("group").is_in([*group, POOL]), ~pl.col("group").str.starts_with(UNKNOWN))
        title, named = "Areas in the file that are not on the map", Named(lost["people"])
        if lost.height:
            sheets.append(Sheet("unmatched_areas", title, lost[["group"]], [named], show={"Area": "{group}"}))

        def draw(tables: Tables) -> Any:
            shares = tables["areas"].select("group", "high_share").drop_nulls().iter_rows()
            return shaded_map(outlines, {group[name]: share for name, share in shares if name in group})

        figure = Figure(
            "map", "Share in the high class. A grey area has nobody in the file, or is withheld.", draw
        )
        method += f" Areas are matched to the map on its property {outlines.key!r}."

    def finding(tables: Tables) -> str:
        lost = tables["unmatched_areas"].height if "unmatched_areas" in tables else 0
        return _contrast(tables["areas"], area.label) + f" Not on the map: {plural(lost, 'area')}." * bool(
            lost
        )

    return Section("Where do the poorest live?", finding, figures=[figure], sheets=sheets, method=method)


def sections(result: Classes) -> list[Section]:
    return [
        _overview(result),
        *([_groups(result)] if result.groupings else []),
        *([_areas(result, result.area)] if result.area else []),
        *learned_sections(result),
    ]
