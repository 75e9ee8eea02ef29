"""The graph, the prevalences and the communities."""

from typing import Any

import numpy as np
import polars as pl

from hardship.errors import plural
from hardship.network import graph as graphs
from hardship.network.data.design_effects import total_variance
from hardship.network.estimation.accuracy import percentiles
from hardship.network.layout import labels_above
from hardship.network.result import Network
from hardship.network.sections.common import (
    MOST_BARS,
    TOO_FEW,
    by_item,
    by_pair,
    edge_evidence,
    joined,
    prevalence_guards,
    quoted,
    top,
)
from hardship.network.sections.drawing import draw_graph
from hardship.publish import Estimate, Figure, Named, Private, Section, Sheet, Tables, charts
from hardship.survey.variance import share_interval


def community_numbers(network: Network) -> pl.Series:
    """From 1; null for an item on its own."""
    found = network.communities
    return pl.Series("community", found + 1).set(pl.Series(np.bincount(found)[found] == 1), None)


def _edge_sheet(network: Network) -> Sheet:
    options, refit, weights = network.options, network.refit, network.weights
    a, b = pairs = np.nonzero(np.triu(weights))
    unbounded = (network.has_empty_cell | refit.separated)[pairs]
    least = np.log(options.min_odds_ratio)
    clear = (
        np.where(weights > 0, refit.low > least, refit.high < -least)[pairs] | network.has_empty_cell[pairs]
    )

    def odds(values: np.ndarray) -> np.ndarray:
        return np.where(unbounded, np.nan, np.exp(np.clip(values[pairs], -700, 700)))

    notes = np.select([unbounded, ~refit.valid[pairs]], ["unbounded", "interval ignores the selection"], "")
    model = {"weight": weights[pairs], "odds_ratio": odds(weights), "unbounded": unbounded}
    model["drawn"] = clear | (options.draw == "all")
    refitted = {
        "refit_odds_ratio": odds(refit.estimate),
        "refit_low": odds(refit.low),
        "refit_high": odds(refit.high),
        "refit_log_se": np.where(unbounded, np.nan, refit.se[pairs]),
    }
    if network.removal is not None:
        refitted["what_if_weight"] = network.unshrunk.field.weights[pairs]
    if network.replicates is not None:
        replicates = network.replicates.edges[:, weights[np.triu_indices(len(weights), 1)] != 0]
        low, high = percentiles(replicates) if len(a) else (np.empty(0), np.empty(0))
        model |= {"ci_low": low, "ci_high": high, "share_of_replicates": (replicates != 0).mean(axis=0)}
    data = by_pair(network.coding, a, b, **model, **refitted, note=pl.Series(notes.tolist(), dtype=pl.String))
    evidence = edge_evidence(network.sample, weights)[pairs]
    return Sheet(
        "edges",
        "The edges, strongest first",
        data,
        [
            Named(evidence),
            Estimate(list(model), evidence),
            # With the prevalences, an unshrunk odds ratio would give away all four cells.
            Estimate(
                list(refitted), np.where(unbounded, evidence, network.sample.cells.min(axis=(0, 1))[pairs])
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
        most_rows=30,
    )


def _graph_finding(network: Network, tables: Tables) -> str:
    edges, summary = tables["edges"], tables["network"].row(0, named=True)
    if summary["edges"] is None:
        return TOO_FEW
    if not summary["edges"]:
        return "No two problems are directly linked: the data give no sufficient evidence for any edge."
    text = (
        f"With all other problems held fixed, {summary['edges']:,} of the {summary['pairs']:,} pairs "
        f"{'is' if summary['edges'] == 1 else 'are'} directly linked."
    )
    for row in top(edges.filter(pl.col("weight") > 0, "drawn"), "odds_ratio"):
        text += (
            f" The strongest link joins “{row['label_a']}” and “{row['label_b']}”: having one goes with "
            f"{row['refit_odds_ratio'] or row['odds_ratio']:,.1f} times the odds of the other."
        )
    drawn, withheld = int(edges["drawn"].sum()), summary["edges"] - len(edges)
    if weak := len(edges) - drawn:
        text += (
            f" The graph shows the {drawn:,} that clearly pass an odds ratio of "
            f"{network.options.min_odds_ratio:g} or its inverse, and leaves out {weak:,} that are weaker or "
            "less certain; the table keeps those."
        )
    if withheld:
        text += f" Withheld because few households drive them: {plural(withheld, 'edge')}."
    if len(unbounded := edges.filter("unbounded")):
        pairs = joined((f"“{a}” with “{b}”" for a, b in unbounded.select("label_a", "label_b").rows()), 3)
        text += (
            " Some answers settle another perfectly, which often comes from a rule or a duplicate column: "
            f"{pairs}. Such an edge is dashed, and its odds ratio is unbounded."
        )
    return text


def _graph_method(network: Network) -> str:
    options, design = network.options, network.sample.design
    criterion = (
        f"the extended BIC with γ = {options.gamma:g}" if options.select == "ebic" else "cross-validation"
    )
    parts = [
        f"Each problem is predicted from all others by a lasso logistic regression, chosen by {criterion} "
        f"(eLasso). An edge needs {'both' if options.rule == 'and' else 'either'} of its two regressions, "
        "and its weight is their mean log odds ratio. The lasso shrinks weights, so each edge is also "
        "refitted without it, with an interval that follows the sampling design and, unless noted, allows "
        "for the selection of edges. Edges are associations, not causes."
    ]
    if background := network.coding.background:
        parts.append(f"Every edge is adjusted for {joined((part.column for part in background), 20)}.")
    if design.weights is not None or design.psu is not None:
        parts.append("The evidence for an edge is divided by the design effect of the weights and clusters.")
    if options.gaps == "use" and network.sample.has_gaps:
        parts.append("Rows with gaps are used, on the assumption that answers are missing at random.")
    return " ".join(parts)


def graph(network: Network) -> Section:
    sample, regressions, upper = network.sample, network.regressions, np.triu_indices(len(network.items), 1)
    weights = network.weights[upper]
    totals: dict[str, Any] = {
        "items": len(network.items),
        "pairs": len(weights),
        "edges": np.count_nonzero(weights),
    }
    totals |= {"positive_edges": np.count_nonzero(weights > 0)}
    summary = pl.DataFrame([{name: int(total) for name, total in totals.items()}])
    summary = summary.with_columns(global_strength=np.abs(weights).sum())
    nodes = by_item(
        network.coding,
        community=community_numbers(network),
        x=network.layout[:, 0],
        y=network.layout[:, 1],
        label_above=labels_above(network.layout, network.weights),
        fitted=regressions.fitted,
        threshold=regressions.thresholds,
        penalty=regressions.penalties,
        ebic=regressions.criteria,
        design_effect=network.estimator.design_effects,
    )
    figure = Figure(
        "graph",
        "Problems that are directly linked. A wider line is a stronger link. Colours and numbers mark the "
        "communities; distances are only a guide.",
        lambda tables: draw_graph(tables["nodes"], tables["edges"].filter("drawn")),
    )
    node_guards = [
        Estimate(["community", "x", "y", "label_above"], sample.rarer),
        Private(["fitted", "threshold", "penalty", "ebic", "design_effect"]),
    ]
    return Section(
        "Which problems are directly linked?",
        lambda tables: _graph_finding(network, tables),
        figures=[figure],
        sheets=[
            _edge_sheet(network),
            Sheet("nodes", "The problems and their places in the graph", nodes, node_guards),
            Sheet(
                "network",
                "The network in totals",
                summary,
                [Estimate(summary.columns, sample.all_households)],
            ),
        ],
        method=_graph_method(network),
    )


def _prevalence_finding(tables: Tables) -> str:
    known = tables["prevalence"].drop_nulls("share")
    if known.is_empty():
        return TOO_FEW
    first, last = known.row(0, named=True), known.row(-1, named=True)
    text = f"The commonest problem is “{first['label']}”, at {first['share']:.1%}."
    return text + (
        f" The rarest that can be shown is “{last['label']}”, at {last['share']:.1%}." * (len(known) > 1)
    )


def prevalence(network: Network) -> Section:
    sample, data = network.sample, network.data
    values, known = sample.patterns.values, sample.patterns.values >= 0
    answered = sample.mass @ known
    among_known = sample.mass @ (values == 1) / answered
    share = data.mass @ data.patterns.values / data.mass.sum()
    share = np.where(known.all(axis=0) | (sample.rarer <= 1), among_known, share)
    se = np.sqrt(total_variance(sample, (values - among_known) * known / answered))
    low, high = share_interval(share, se, sample.design.degrees_of_freedom)
    cases = sample.cells[1, 1].diagonal()
    table = by_item(
        network.coding,
        households=cases.astype(np.int64),
        share=share,
        se=se,
        ci_low=low,
        ci_high=high,
        gaps=(sample.counts @ ~known).astype(np.int64),
    )
    # The model check publishes the number of problems per household, whose mean is the prevalences' sum.
    figures = ["households", "share", "se", "ci_low", "ci_high"]
    guards = prevalence_guards(sample, figures, summed=network.candidates is not None)
    show = {"Problem": "{label}", "Households in the data": "{households:,}", "Share": "{share:.1%}"}
    sheet = Sheet(
        "prevalence",
        "Households with each problem",
        table,
        [*guards, Private(["gaps"])],
        show=show | {"95% interval": "{ci_low:.1%} to {ci_high:.1%}"},
        order=[-pl.col("share")],
    )

    def draw(tables: Tables) -> Any:
        shown = tables["prevalence"].head(MOST_BARS)
        return charts.bars(shown, "label", "share", "Share", format="~%", low="ci_low", high="ci_high")

    return Section(
        "How common is each problem?",
        _prevalence_finding,
        figures=[Figure("prevalence", "The share with each problem, and its 95% interval.", draw)],
        sheets=[sheet],
        method="Shares are weighted where weights are given, and count the likely answers behind any gaps. "
        "An item whose rarer answer occurs at most once is set aside, and has no edges.",
    )


def _communities_finding(tables: Tables) -> str:
    members = tables["communities"].drop_nulls("community").sort("community", maintain_order=True)
    groups = members.group_by("community", maintain_order=True).agg("label").rows()
    if not groups:
        return "No community of linked problems can be shown."
    count = "one community" if len(groups) == 1 else f"{len(groups)} communities"
    text = f"The linked problems form {count}."
    summary = tables["grouping"].row(0, named=True)
    if (agreement := summary.get("adjusted_rand")) is not None:
        word = "equal" if agreement == 1 else "largely match" if agreement > 0.6 else "partly match"
        text += f" They {word if agreement > 0.2 else 'hardly match'} your own grouping"
        text += f" (adjusted Rand index {agreement:.2f}, where 1 is equal and 0 is chance)."
    return "\n".join([text, *(f"{number}: {quoted(labels, 10)}." for number, labels in groups[:12])])


def communities(network: Network) -> Section:
    found, own, weights = network.communities, network.coding.groups, network.weights
    table = by_item(network.coding, community=community_numbers(network))
    summary, show = {"modularity": graphs.modularity(weights, found)}, {}
    if own is not None:
        table = table.with_columns(own_group=pl.Series(own, dtype=pl.String))
        show = {"Problem": "{label}", "Community found": "{community}", "Your group": "{own_group}"}
        given = np.flatnonzero([group is not None for group in own])
        codes = np.unique([group for group in own if group is not None], return_inverse=True)[1]
        summary["own_modularity"] = graphs.modularity(weights[np.ix_(given, given)], codes)
        summary["adjusted_rand"] = graphs.adjusted_rand(found[given], codes) if len(given) > 1 else np.nan
    totals = pl.DataFrame([summary]).fill_nan(None)
    guard = Estimate(["community"], network.sample.rarer)
    return Section(
        "Which problems form communities?",
        _communities_finding,
        sheets=[
            Sheet(
                "communities",
                "Each problem's community",
                table,
                [guard],
                show=show,
                order=[pl.col("community")],
            ),
            Sheet(
                "grouping",
                "How well the groupings fit",
                totals,
                [Estimate(list(summary), network.sample.all_households)],
            ),
        ],
        method="Walktrap: random walks of four steps along the edges tend to stay inside a community. All "
        "edges count, by their absolute weight, and the grouping with the best modularity is kept.",
    )
