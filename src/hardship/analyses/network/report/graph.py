"""The graph and its edges."""

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.network.report.common import (
    bootstrap_columns,
    by_item,
    by_pair,
    edge_evidence,
    log_interval,
    odds_ratios,
    shown_weights,
    top,
)
from hardship.analyses.network.report.communities import community_numbers
from hardship.analyses.network.report.drawing import (
    TOGETHER,
    clusters,
    draw_graph,
    evident_withheld,
    rest_note,
    way,
)
from hardship.analyses.network.report.pairs import SIZE, Filled, Pairs, leading, pair_bars
from hardship.analyses.network.result import Network
from hardship.errors import plural
from hardship.language import tr, trn
from hardship.report import Estimate, Figure, Named, Private, Rows, Section, Sheet, Tables
from hardship.report.facts import Fact, Finding, Topic
from hardship.report.text import TOO_FEW, joined, quoted, sentences

_NOTES = {
    "unbounded": tr("unbounded"),
    "interval ignores the selection": tr("interval ignores the selection"),
}


def _verdicts(network: Network) -> dict[str, np.ndarray]:
    """For each edge, whether its interval passes the least odds ratio, and whether it is drawn."""
    refit, weights, least = network.refit, network.weights, np.log(network.options.min_odds_ratio)
    passes = np.where(weights > 0, refit.low > least, refit.high < -least) | network.has_empty_cell
    clear = passes[np.nonzero(np.triu(weights))]
    return {"drawn": clear | (network.options.draw == "all"), "clear": clear}


def drawn_pairs(network: Network) -> Pairs:
    """The first of a pair is the problem whose answers vary less, which gives the wider difference."""
    a, b = pairs = np.nonzero(np.triu(network.weights))
    variance = (network.prevalence * (1 - network.prevalence)).round(12)
    given, other = np.where(variance[a] <= variance[b], [a, b], [b, a])
    edges = pl.DataFrame({"weight": network.weights[pairs], **_verdicts(network)})
    evidence = edge_evidence(network.responses, network.weights)[pairs]
    filled = None
    if network.responses.has_gaps:
        answers, size = network.data.patterns.answers, len(network.items)
        # `answers` has a yes before a no.
        mass = (
            ((answers.T * network.data.mass) @ answers).reshape(2, size, 2, size).swapaxes(1, 2)[::-1, ::-1]
        )
        filled = Filled(mass[..., given, other], network.responses.cells[..., given, other], leaves_out=False)
    return Pairs.of(network.coding, network.responses, given, other, edges, evidence, filled)


def _edge_sheet(network: Network) -> Sheet:
    options, refit, weights = network.options, network.refit, network.weights
    a, b = pairs = np.nonzero(np.triu(weights))
    unbounded = (network.has_empty_cell | refit.separated)[pairs]

    def odds(values: np.ndarray) -> np.ndarray:
        return odds_ratios(values[pairs], unbounded)

    notes = np.select([unbounded, ~refit.valid[pairs]], ["unbounded", "interval ignores the selection"], "")
    model = {"weight": weights[pairs], "odds_ratio": odds(weights), "unbounded": unbounded}
    model |= _verdicts(network)
    refitted = {
        "refit_odds_ratio": odds(refit.estimate),
        "refit_low": odds(refit.low),
        "refit_high": odds(refit.high),
        "refit_log_se": np.where(unbounded, np.nan, refit.se[pairs]),
        **log_interval(refit.low[pairs], refit.high[pairs], unbounded),
    }
    if network.removal is not None:
        refitted["unshrunk_weight"] = network.unshrunk.field.weights[pairs]
    if network.replicates is not None:
        linked = weights[np.triu_indices(len(weights), 1)] != 0
        model |= bootstrap_columns(network.replicates.edges[:, linked], network.replicates.inclusion[linked])
    data = by_pair(network.coding, a, b, **model, **refitted, note=pl.Series(notes.tolist(), dtype=pl.String))
    evidence = edge_evidence(network.responses, weights)[pairs]
    return Sheet(
        "edges",
        tr("All links in the model, by weight"),
        data,
        [
            Named(evidence),
            Estimate(list(model), evidence),
            # With the prevalences, an unshrunk odds ratio would give away all four cells.
            Estimate(
                list(refitted), np.where(unbounded, evidence, network.responses.cells.min(axis=(0, 1))[pairs])
            ),
        ],
        show={
            "Problem": "{label_a}",
            "Other problem": "{label_b}",
            "Odds ratio in the model": "{odds_ratio:,.2f}",
            "Without shrinkage": "{refit_odds_ratio:,.2f}",
            "95% interval": "{refit_low:,.2f} to {refit_high:,.2f}",
            "Drawn": "{drawn}",
            **({"Note": "{note}"} if any(notes[evidence >= options.min_households]) else {}),
        },
        order=[-pl.col("weight").abs()],
        most_rows=15,
        words={"note": _NOTES},
    )


def _strongest(tables: Tables) -> Fact:
    links = leading(tables["links"])
    known = links.drop_nulls("size").to_dicts()
    if links.is_empty():
        text = tr("No two problems that can be shown clearly come together more than chance can explain.")
        return Fact(Topic.LINKS, text, is_clear=False)
    first = known[0] if known else links.row(0, named=True)
    places = {"first": quoted([first["label_a"]]), "second": quoted([first["label_b"]])}
    shares = {"share": first["share_with"], "rest": first["share_without"]}
    if not known:
        text = tr("{first} and {second} are clearly linked, but the shares are withheld.", **places)
    elif len(known) < len(links) or _withheld(tables):
        text = tr(
            "The strongest link that can be shown: {share:.1~%} of {units} with {first} also have {second}, "
            "against {rest:.1~%} of the rest.",
            **places,
            **shares,
        )
    elif _runner_up(tables["links"]):
        text = tr(
            "One of the strongest links: {share:.1~%} of {units} with {first} also have {second}, against "
            "{rest:.1~%} of the rest.",
            **places,
            **shares,
        )
    else:
        text = tr(
            "The strongest link: {share:.1~%} of {units} with {first} also have {second}, against "
            "{rest:.1~%} of the rest.",
            **places,
            **shares,
        )
    return Fact(
        Topic.LINKS,
        sentences(text, tr("That is more than chance can explain, but it does not prove a cause.")),
        figure="strongest_links",
        value=first["share_with"],
        low=first["share_with_low"],
        high=first["share_with_high"],
        names=(first["a"], first["b"]),
    )


def _runner_up(links: pl.DataFrame) -> str:
    """Named unless the first link is clearly ahead, by the margins of their four shares."""
    margins = [
        (pl.col(f"share_{side}_high") - pl.col(f"share_{side}_low")) / 2 for side in ("with", "without")
    ]
    both = leading(links).drop_nulls("size").head(2).with_columns(variance=margins[0] ** 2 + margins[1] ** 2)
    if len(both) < 2 or (both["size"][0] - both["size"][1]) ** 2 > both["variance"].sum():
        return ""
    return tr(
        "The link between {pair} may be as strong.", pair=quoted(both.select("label_a", "label_b").row(1))
    )


def _withheld(tables: Tables) -> int:
    return (tables["network"]["edges"][0] or 0) - len(tables["edges"])


def _withheld_note(tables: Tables) -> str:
    count = _withheld(tables)
    text = trn("{n} more possible link is withheld.", "{n:,} more possible links are withheld.", count)
    return text if count else ""


def _finding(tables: Tables) -> Finding:
    edges, pairs = tables["edges"], tables["network"]["pairs"][0]
    if pairs is None:
        return TOO_FEW
    clear, groups = int(edges["clear"].sum()), clusters(tables)
    count = trn(
        "{n} pair of problems is clearly linked.", "{n:,} pairs of problems are clearly linked.", clear
    )
    parts: list[str | Fact] = [count if clear else "", _withheld_note(tables), _strongest(tables)]
    parts.append(_runner_up(tables["links"]))
    if doubtful := int(edges["drawn"].sum()) - clear:
        parts.append(
            trn(
                "The graph also has {n} less certain link.",
                "The graph also has {n:,} less certain links.",
                doubtful,
            )
        )
    if clear and groups > 1:
        parts.append(
            tr(
                "The problems form at least {count} clusters; the graph’s colours show the best split.",
                count=groups,
            )
        )
    for pair in edges.filter("unbounded").select("label_a", "label_b").head(1).rows():
        parts.append(
            tr(
                "The link between {pair} is so tight that it may come from a rule or a double question.",
                pair=quoted(pair),
            )
        )
    return parts


def _draw(tables: Tables) -> charts.Chart | None:
    links = pl.concat([tables["links"].select("a", "b", "way", SIZE), evident_withheld(tables)])
    beyond = int(tables["edges"]["drawn"].sum()) - len(tables["links"])
    unseen = (
        ""
        if _withheld(tables) <= len(links) - len(tables["links"])
        else tr("Some withheld links cannot be drawn.")
    )
    return draw_graph(tables, links, sentences(unseen, rest_note(beyond)))


def _draw_weights(tables: Tables) -> charts.Chart | None:
    edges = tables["edges"].filter("drawn").select("a", "b", way("weight"), size=pl.col("weight").abs())
    return draw_graph(tables, pl.concat([edges, evident_withheld(tables)])) if len(edges) else None


def _detail(network: Network, tables: Tables) -> str:
    edges, summary = tables["edges"], tables["network"].row(0, named=True)
    if summary["edges"] is None:
        return TOO_FEW
    if not summary["edges"]:
        return "No two problems are directly linked: the data give no sufficient evidence for any link."
    text = (
        f"With all other problems held fixed, {summary['edges']:,} of the {summary['pairs']:,} pairs "
        f"{'is' if summary['edges'] == 1 else 'are'} directly linked."
    )
    for row in top(edges.filter(pl.col("weight") > 0, "drawn"), "odds_ratio"):
        text += (
            f" The largest weight joins “{row['label_a']}” and “{row['label_b']}”: having one goes with "
            f"{row['odds_ratio']:,.1f} times the odds of the other in the model."
        )
    drawn, withheld = int(edges["drawn"].sum()), summary["edges"] - len(edges)
    if weak := len(edges) - drawn:
        text += (
            f" The graph shows the {drawn:,} that clearly pass an odds ratio of "
            f"{network.options.min_odds_ratio:g} or its inverse, and leaves out {weak:,} that are weaker or "
            "less certain; the table keeps those."
        )
    if withheld:
        text += f" Withheld because few households are involved: {plural(withheld, 'link')}."
    if len(unbounded := edges.filter("unbounded")):
        pairs = joined((f"“{a}” with “{b}”" for a, b in unbounded.select("label_a", "label_b").rows()), 3)
        text += (
            " Some answers settle another perfectly, which often comes from a rule or a duplicate column: "
            f"{pairs}. The odds ratio of such a link is unbounded."
        )
    return text


def _graph_method(network: Network) -> str:
    options, design = network.options, network.responses.design
    criterion = (
        f"the extended BIC with γ = {options.gamma:g}" if options.select == "ebic" else "cross-validation"
    )
    parts = [
        f"Each problem is predicted from all others by a lasso logistic regression, chosen by {criterion} "
        f"(eLasso). A link, or edge, needs {'both' if options.rule == 'and' else 'either'} of its two "
        "regressions, and its weight is their mean log odds ratio. The lasso shrinks weights, so each edge "
        "is also refitted without it, with an interval that follows the sampling design and, unless noted, "
        "allows for the selection of edges. Links are associations, not causes. The report counts the edges "
        "whose interval passes the least odds ratio. It ranks them by the difference in the share with the "
        "second problem, between those with and without the first; those shares hold nothing else fixed."
    ]
    if background := network.coding.background.columns:
        parts.append(f"Every edge is adjusted for {joined((part.name for part in background), 20)}.")
    if design.is_weighted or design.is_clustered:
        parts.append("The evidence for an edge is divided by the design effect of the weights and clusters.")
    if options.gaps == "use" and network.responses.has_gaps:
        parts.append("Rows with gaps are used, on the assumption that answers are missing at random.")
    return " ".join(parts)


def _node_sheet(network: Network) -> Sheet:
    regressions = network.regressions
    drawing = {
        "community": community_numbers(network),
        "x": network.layout[:, 0],
        "y": network.layout[:, 1],
    }
    fit = {
        "fitted": regressions.fitted,
        "threshold": regressions.thresholds,
        "penalty": regressions.penalties,
        "ebic": regressions.criteria,
        "design_effect": network.estimator.design_effects,
    }
    guards = [Estimate(list(drawing), network.responses.rarer), Private(list(fit))]
    data = by_item(network.coding, **drawing, **fit)
    return Sheet("nodes", tr("The problems and their places in the graph"), data, guards)


def totals_table(network: Network, summed: np.ndarray) -> pl.DataFrame:
    weights = network.weights[np.triu_indices(len(network.items), 1)]
    counts = {
        "items": len(network.items),
        "pairs": len(weights),
        "edges": int(np.count_nonzero(weights)),
        "positive_edges": int(np.count_nonzero(weights > 0)),
    }
    return pl.DataFrame([counts]).with_columns(global_strength=np.abs(summed).sum() / 2)


def _totals_sheet(network: Network) -> Sheet:
    data = totals_table(network, shown_weights(network))
    guards = [Estimate(data.columns, network.responses.all_households)]
    return Sheet("network", tr("The network in totals"), data, guards)


def graph(network: Network, links: Pairs, rows: Rows) -> Section:
    figures = [
        Figure(
            "strongest_links",
            tr("The strongest links: the widest gaps between {units} with and without the first problem."),
            lambda tables: pair_bars(tables["links"], tr("Share with the second problem")),
        ),
        Figure(
            "graph", tr("The linked problems. A wider line is a stronger link; distances mean little."), _draw
        ),
        Figure(
            "graph_weights",
            "The graph with widths that follow the weights.",
            _draw_weights,
            is_technical=True,
        ),
    ]
    title, least = tr("The links, strongest first"), network.options.min_households
    table = links.sheet("links", title, rows, ("Problem", "Share with"), TOGETHER, least)
    return Section(
        tr("Which problems are linked?"),
        _finding,
        figures=figures,
        sheets=[table, _edge_sheet(network), _node_sheet(network), _totals_sheet(network)],
        detail=lambda tables: _detail(network, tables),
        method=_graph_method(network),
    )
