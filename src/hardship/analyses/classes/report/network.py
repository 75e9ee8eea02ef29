"""The Bayesian network and its queries."""

from functools import partial

import polars as pl

from hardship.analyses.classes.explanation import FOR_FIT, Explanation
from hardship.analyses.classes.options import CLASSES
from hardship.analyses.classes.report.words import CLASS_COLOURS, CLASS_NAMES
from hardship.analyses.classes.result import Classes
from hardship.analyses.classes.structure import MOST_PARENTS
from hardship.charts import Chart, Link, Node, arcs, stacked
from hardship.charts.style import BLUE, GREY, INK, RED
from hardship.language import tr
from hardship.report import DETAIL, Cell, Figure, Named, Private, Public, Rows, Section, Sheet, Tables
from hardship.report.text import TOO_FEW

_SOURCES = {"data": tr("shown by the data"), "expert": tr("required"), FOR_FIT: tr("only improves the fit")}
_KINDS = {"asked": tr("asked for"), "yes": tr("yes"), "no": tr("no")}
_SAID = ("yes", "no")


def _diagram(fitted: Explanation, tables: Tables) -> Chart | None:
    """Parents stand above their children."""
    drawn = tables["network_arcs"].filter(pl.col("source") == "expert")
    named, answers = {*drawn["from"], *drawn["to"]}, set(tables["network_queries"]["answers"])
    nodes = [
        node
        for i in fitted.network.order()
        if (node := fitted.network.nodes[i]).name in named or not i or f"{node.name}=yes" in answers
    ]
    place, of_class = {node.name: i for i, node in enumerate(nodes)}, fitted.network.nodes[0].name
    links = []
    for a, b, source in tables["network_arcs"].select("from", "to", "source").iter_rows():
        if source == "expert":
            links.append(Link(place[a], place[b], "required by the expert", BLUE))
        elif source != FOR_FIT:
            kind = ("touches the class", RED) if of_class in (a, b) else ("between indicators", GREY)
            links.append(Link(place[a], place[b], *kind))
    dots = [Node(node.label, RED if node.name == of_class else INK) for node in nodes]
    return arcs(dots, links, directed=True) if links else None


def _chances(tables: Tables) -> Chart | None:
    data, parts = tables["network_queries"].filter(kind="yes"), {f"p_{c}": n for c, n in CLASS_NAMES.items()}
    return stacked(data, "label", parts, "Chance of each class", colours=CLASS_COLOURS, tallest=900)


def _holders(result: Classes, fitted: Explanation) -> dict[str, int]:
    """By indicator, the households that gave its rarer answer."""
    pattern, sample = result.ranks.people.pattern, result.sample
    return {
        node.name: min(int(sample.households(fitted.gave[f"{node.name}={one}"][pattern])[0]) for one in _SAID)
        for node in fitted.network.nodes[1:]
    }


def network(result: Classes, rows: Rows, fitted: Explanation) -> Section:
    noun, households = result.sample.noun, result.sample.households()[0]
    title, held = tr("Arrows of the Bayesian network"), _holders(result, fitted)
    ends = pl.min_horizontal(pl.col("from", "to").replace_strict(held, default=int(households)))
    behind = pl.when(pl.col("source") == "expert").then(int(households)).otherwise(ends)
    arrows = Sheet("network_arcs", title, fitted.arcs, [Named(behind)], words={"source": _SOURCES})
    # That an indicator is in the network at all says that it tells much about the class.
    singles = {f"{name}={one}": n for name, n in held.items() for one in _SAID}
    alone = pl.col("answers").replace_strict(singles, default=int(households))
    # A chance from the network all but equals a rate in the file, so it is guarded as that rate.
    given = "given " + pl.col("answers")
    chances_of = [
        Public([f"p_{name}"])
        if name == result.unused_class
        else Cell([f"p_{name}"], rows, f"{name} " + given, given, rank=DETAIL + (name != "high"))
        for name in CLASSES
    ]
    unused = {f"p_{result.unused_class}": 0.0} if result.unused_class else {}
    queries = Sheet(
        "network_queries",
        tr("Chance of each class, given some answers"),
        fitted.queries.with_columns(**unused),
        [Private(["people", *(f"{name}_people" for name in CLASSES)]), Named(alone), *chances_of],
        show={"Given": "{label}"} | {name.capitalize(): f"{{p_{name}:.0%}}" for name in CLASSES},
        order=[pl.col("kind") != "asked", pl.col("kind") == "no", -pl.col("p_high")],
        words={"kind": _KINDS},
    )

    def finding(tables: Tables) -> str:
        known = tables["network_queries"].drop_nulls("p_high")
        told = [*known.filter(kind="yes").head(1).to_dicts(), *known.filter(kind="asked").head(3).to_dicts()]
        sentences = (
            f"Given “{row['label']}”, about {row['p_high']:.0%} of {noun} are in the high class."
            for row in told
        )
        return " ".join(sentences) or TOO_FEW

    return Section(
        "What do a few answers say about the class?",
        finding,
        figures=[
            Figure(
                "network",
                "The Bayesian network. An arrow is a dependence, not a cause.",
                partial(_diagram, fitted),
            ),
            Figure("network_queries", "The chance of each class when one deprivation is known.", _chances),
        ],
        sheets=[queries, arrows],
        method="The network links the class to the indicators that a questionnaire would ask first, and to "
        f"any that the expert named. It has the best BIC of all networks with at most {MOST_PARENTS} parents "
        "a node that keep to the required and forbidden arcs. An arrow between two indicators is drawn "
        "only if a design-based test finds them associated. A graded indicator is cut into yes and no. "
        "Chances are rounded, the more so where few households gave the answers, and may not add up to 100%.",
        is_technical=True,
    )
