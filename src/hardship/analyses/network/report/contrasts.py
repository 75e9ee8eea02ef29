"""The report's one section on groups and subgroups. The tests behind it have sections in the appendix."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import polars as pl

from hardship import charts
from hardship.analyses.network.compare.subgroups import LEVEL
from hardship.analyses.network.report.drawing import COLOURS, rest_note
from hardship.analyses.network.report.groups import widest_gaps
from hardship.analyses.network.report.subgroups import subgroup_words
from hardship.analyses.network.result import Network
from hardship.charts.style import FAINT
from hardship.language import local, tr, trn
from hardship.report import Figure, Section, Tables
from hardship.report.text import TOO_FEW, quoted, ranked, sentences
from hardship.sample.groups import group_name

_MOST_SERIES, _MOST_NAMED, _MOST_PAIRS, _MOST_SIDES = 4, 2, 8, 6


@dataclass(frozen=True)
class _Side:
    """A group or subgroup that clearly differs, with the released tests of its pairs."""

    name: str
    edges: pl.DataFrame
    shift: float
    """Of all its links together; 0 if that is not clear."""


def _shift(row: dict[str, Any]) -> float:
    p = row["strength_p_adjusted"]
    return (row["strength_difference"] or 0) if p is not None and p <= LEVEL else 0


def _groups(network: Network, tables: Tables) -> Iterator[_Side]:
    for row in tables["group_tests"].to_dicts() if network.comparison else ():
        if row["structure_p_adjusted"] <= LEVEL or _shift(row):
            name = quoted([f"{network.comparison.label}: {group_name(row['group'])}"])
            yield _Side(name, tables["group_edge_tests"].filter(group=row["group"]), _shift(row))


def _subgroups(network: Network, tables: Tables) -> Iterator[_Side]:
    for row in tables["subgroups"].filter("exceptional").to_dicts() if network.search else ():
        name = local(subgroup_words(network.search)[row["subgroup"]])
        yield _Side(name, tables["subgroup_edges"].filter(rank=row["rank"]), _shift(row))


def _how(side: _Side) -> str:
    for row in side.edges.filter("clear").head(1).to_dicts():
        places = {"group": side.name, "pair": quoted([row["label_a"], row["label_b"]])}
        if row["together"] == "more":
            return tr("For {group}, the link between {pair} is clearly stronger than for the rest.", **places)
        return tr("For {group}, the link between {pair} is clearly weaker than for the rest.", **places)
    if side.shift > 0:
        return tr(
            "For {group}, the links as a whole are clearly stronger than for the rest.", group=side.name
        )
    if side.shift < 0:
        return tr("For {group}, the links as a whole are clearly weaker than for the rest.", group=side.name)
    return tr("For {group}, the links clearly differ, but no single one can be named.", group=side.name)


def _hows(sides: list[_Side]) -> str:
    named = sides[:_MOST_NAMED]
    counts = [int(side.edges["clear"].sum()) for side in sides]
    rest = sum(counts) - sum(map(bool, counts[:_MOST_NAMED]))
    more = trn("{n} more difference is clear.", "{n:,} more differences are clear.", rest) if rest else ""
    return sentences(*map(_how, named), more)


def _gap_text(label: str, tables: Tables) -> str:
    gaps, column = widest_gaps(tables), quoted([label])
    if gaps.is_empty():
        return TOO_FEW
    row = gaps.row(0, named=True)
    if not row["clear"]:
        return tr(
            "By {column}, no problem that can be shown is clearly more common in one group.", column=column
        )
    problem, most, least = (quoted([row[name]]) for name in ("label", "most", "least"))
    text = tr(
        "By {column}, the widest clear gap is in {problem}: {high:.1~%} of {units} in the group "
        "{most}, against {low:.1~%} in {least}.",
        column=column,
        problem=problem,
        high=row["high"],
        most=most,
        low=row["low"],
        least=least,
    )
    is_short = tables["group_prevalence"]["share"].has_nulls()
    return sentences(text, tr("Withheld figures could hide a wider gap.") if is_short else "")


def _group_text(network: Network, tables: Tables) -> str:
    tests = tables["group_tests"]
    if sides := list(_groups(network, tables)):
        return _hows(sides)
    if not tests["edges_tested"].sum():
        return tr("The links of these groups cannot be compared.")
    return tr("The groups show no clear difference in how the problems are linked.")


def _subgroup_text(network: Network, tables: Tables) -> str:
    found, columns = tables["subgroups"], quoted(network.search.labels)
    if found.is_empty() or found["rank"][0] != 1:
        return TOO_FEW
    if not (sides := list(_subgroups(network, tables))):
        return tr("A search by {columns} found no subgroup whose links clearly differ.", columns=columns)
    if {side.name for side in sides} <= {side.name for side in _groups(network, tables)}:
        return tr("A search by {columns} found no further subgroup that stands out.", columns=columns)
    opening = trn(
        "A search by {columns} found {n} subgroup that stands out.",
        "A search by {columns} found {n:,} subgroups that stand out.",
        len(sides),
        columns=columns,
    )
    return sentences(opening, _hows(sides))


def _finding(network: Network, tables: Tables) -> str:
    parts = []
    if network.comparison is not None:
        parts.append(sentences(_gap_text(network.comparison.label, tables), _group_text(network, tables)))
    if network.search is not None:
        parts.append(_subgroup_text(network, tables))
    return "\n".join(dict.fromkeys(map(local, parts)))


def _draw_shares(tables: Tables) -> charts.Chart | None:
    """The problems with the widest gaps; of many groups, only the first problem."""
    gaps, shares = widest_gaps(tables), tables["group_prevalence"]
    if gaps.is_empty():
        return None
    look: dict[str, Any] = {"spec": ".1~%", "low": "ci_low", "high": "ci_high"}
    if shares["group"].n_unique() > _MOST_SERIES:
        title = tr("Share of {units} with {problem}", problem=quoted(gaps["label"][:1]))
        return charts.bars(
            ranked(shares.filter(item=gaps["item"][0]), "share"), "group", "share", title, **look
        )
    order = pl.concat([gaps.select("item"), shares.select("item")]).unique(maintain_order=True)
    shares = order.join(shares, on="item", maintain_order="left_right")
    return charts.bars(shares, "label", "share", tr("Share of {units}"), series="group", **look)


def _draw_differences(network: Network, tables: Tables) -> charts.Chart | None:
    sides = [*_groups(network, tables), *_subgroups(network, tables)]
    sides = [side for side in sides if side.edges["clear"].any()][:_MOST_SIDES]
    differing = [pair for side in sides for pair in side.edges.filter("clear").select("a", "b").rows()]
    pairs = list(dict.fromkeys(differing))
    # The sentences say all there is to say of so few.
    if len(differing) <= min(len(sides), _MOST_NAMED):
        return None
    cells = []
    for side in sides:
        for a, b in pairs[:_MOST_PAIRS]:
            row = side.edges.filter(a=a, b=b).row(0, named=True)
            verdict = row["clear"] and (1 if row["together"] == "more" else -1)
            cells.append((side.name, quoted([row["label_a"], row["label_b"]]), verdict))
    data = pl.DataFrame(
        [
            (str(side), str(pair), None if verdict is None else float(verdict))
            for side, pair, verdict in cells
        ],
        {"side": pl.String, "pair": pl.String, "verdict": pl.Float64},
        orient="row",
    )
    verdicts = [
        (1.0, tr("stronger link"), COLOURS["more"]),
        (-1.0, tr("weaker link"), COLOURS["less"]),
        (0.0, tr("no clear difference"), FAINT),
    ]
    rest = rest_note(len(pairs) - _MOST_PAIRS)
    return charts.heatmap(data, "side", "pair", "verdict", rest, "", "", categories=verdicts)


def section(network: Network) -> Section:
    usage = (network.comparison or network.coding).usage
    shares = Figure(
        "group_prevalence",
        tr("The problems that differ most between the groups, with 95% intervals."),
        _draw_shares,
    )
    links = Figure(
        "group_differences",
        tr("The links in which a group clearly differs from the rest."),
        lambda tables: _draw_differences(network, tables),
    )
    return Section(
        tr("Do groups differ?"),
        lambda tables: _finding(network, tables),
        figures=[shares, links] if network.comparison else [links],
        method="The tests are in the sections that follow. The report names a group only if the test of its "
        "structure or of its global strength passes at 5%.",
        usage=None if usage.used == network.coding.usage.used else usage,
    )
