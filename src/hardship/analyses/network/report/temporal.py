"""Which problem comes before the start of which."""

from functools import partial

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.network.estimation.accuracy import BOOTSTRAP
from hardship.analyses.network.report.cells import onset_rows
from hardship.analyses.network.report.common import (
    bootstrap_columns,
    by_item,
    by_pair,
    driving_households,
    log_interval,
    odds_ratios,
    replicates_text,
    top,
)
from hardship.analyses.network.report.drawing import as_links, fitting, rest_note
from hardship.analyses.network.report.pairs import SIZE, Filled, Pairs, leading
from hardship.analyses.network.result import Network
from hardship.analyses.network.temporal import Temporal
from hardship.errors import plural
from hardship.language import tr, trn
from hardship.report import Cell, Estimate, Figure, Named, Rows, Section, Sheet, Tables
from hardship.report.text import TOO_FEW, quoted, sentences
from hardship.sample.groups import group_name

_WAYS = {"more": tr("starts more often"), "less": tr("starts less often")}


def _cells(temporal: Temporal) -> np.ndarray:
    """Households (2, 2, edges): entry [u, v] answered u to the earlier problem, and then v to the later."""
    steps, (a, b) = temporal.steps, np.nonzero(temporal.weights)
    before, after = steps.responses.patterns.values[:, a], steps.after[:, b]
    return np.array(
        [[steps.responses.households((before == u) & (after == v)) for v in (0, 1)] for u in (0, 1)]
    )


def _filled(temporal: Temporal, cells: np.ndarray) -> Filled | None:
    """A gap in the earlier problem is shared out like the known answers of those with the same outcome."""
    steps, (a, b) = temporal.steps, np.nonzero(temporal.weights)
    before, after, mass = steps.responses.patterns.values[:, a], steps.after[:, b], steps.responses.mass
    if (before >= 0).all():
        return None
    known = np.array([[mass @ ((before == u) & (after == v)) for v in (0, 1)] for u in (0, 1)])
    totals = np.array([mass @ (after == v) for v in (0, 1)])
    return Filled(known * totals / np.maximum(known.sum(axis=0), 1e-300), cells, leaves_out=True)


def _edge_sheet(network: Network, temporal: Temporal) -> tuple[Sheet, Pairs]:
    a, b = np.nonzero(temporal.weights)
    weights, cells, least = temporal.weights[a, b], _cells(temporal), np.log(network.options.min_odds_ratio)
    unbounded = np.where(weights > 0, cells[0, 1] * cells[1, 0], cells[0, 0] * cells[1, 1]) == 0
    evidence = driving_households(cells, weights)
    refit, (low, high) = temporal.refit, temporal.bounds
    clear = np.where(weights > 0, low > least, high < -least) | unbounded
    odds = partial(odds_ratios, unbounded=unbounded)
    model = {"weight": weights, "odds_ratio": odds(weights), "unbounded": unbounded}
    model |= {"drawn": clear | (network.options.draw == "all"), "clear": clear}
    refitted = {"refit_odds_ratio": odds(refit), "refit_low": odds(low), "refit_high": odds(high)}
    refitted |= log_interval(low, high, unbounded)
    show = {"Earlier problem": "{label_a}", "Problem that starts": "{label_b}"}
    show |= {"Odds ratio in the model": "{odds_ratio:,.2f}", "Without shrinkage": "{refit_odds_ratio:,.2f}"}
    show |= {"95% interval": "{refit_low:,.2f} to {refit_high:,.2f}"}
    if temporal.replicates is not None:
        drawn, design = temporal.replicates, temporal.steps.responses.design
        model |= bootstrap_columns(design.stretched(weights, drawn), (drawn != 0).mean(axis=0))
        show |= {"In replicates": "{share_of_replicates:.0%}"}
    table = Sheet(
        "onset_edges",
        tr("All arrows in the model, by weight"),
        by_pair(network.coding, a, b, **model, **refitted),
        [Named(evidence), Estimate(list(model), evidence), Estimate(list(refitted), cells.min(axis=(0, 1)))],
        show=show | {"Drawn": "{drawn}"},
        order=[-pl.col("weight").abs()],
        most_rows=15,
    )
    later, filled = b + len(network.items), _filled(temporal, cells)
    return table, Pairs.of(network.coding, temporal.steps.responses, a, later, table.data, evidence, filled)


def _rate_sheet(network: Network, temporal: Temporal, rows: Rows) -> Sheet:
    sample, after = temporal.steps.responses, temporal.steps.after
    exposed = sample.mass @ (after >= 0)
    rates = sample.mass @ (after == 1) / np.where(exposed > 0, exposed, np.nan)
    guard = Cell(["onset_rate"], rows, pl.format("started {}", "item"), pl.format("lacked {}", "item"))
    return Sheet(
        "onset_rates",
        tr("How often each problem starts"),
        by_item(network.coding, onset_rate=rates),
        [guard],
        show={
            "Problem": "{label}",
            f"Starts by the next wave, among {network.noun} without it": "{onset_rate:.1%}",
        },
        order=[-pl.col("onset_rate")],
    )


def _finding(tables: Tables) -> str:
    edges, total = tables["onset_edges"], tables["onset_network"]["arrows"][0]
    if total is None:
        return TOO_FEW
    links, hidden = leading(tables["onset_links"]), total - len(edges)
    unseen = trn("{n} more possible link is withheld.", "{n:,} more possible links are withheld.", hidden)
    if links.is_empty():
        text = tr("No problem that can be shown clearly comes before the start of another.")
        return sentences(text, unseen if hidden else "")
    row = links.row(0, named=True)
    places = {"first": quoted([row["label_a"]]), "second": quoted([row["label_b"]])}
    if row["size"] is None:
        text = tr(
            "{first} clearly comes before the start of {second}, but the shares are withheld.", **places
        )
    else:
        text = tr(
            "The strongest early sign that can be shown is {first}. Of {units} with it, {share:.1~%} newly "
            "have {second} in the next period, against {rest:.1~%} of the rest.",
            share=row["share_with"],
            rest=row["share_without"],
            **places,
        )
    sure = tr("That is more than chance can explain, but it does not prove a cause.")
    return sentences(text, sure, unseen if hidden else "")


def _detail(tables: Tables) -> str:
    edges, total = tables["onset_edges"], tables["onset_network"]["arrows"][0]
    if total is None:
        return TOO_FEW
    drawn = int(edges["drawn"].sum())
    text = "No problem that can be shown clearly comes before the start of another."
    if drawn:
        text = (
            f"With the other problems held fixed, {plural(drawn, 'arrow')} {'runs' if drawn == 1 else 'run'} "
        )
        text += "from a problem in one wave to the start of another in the next."
    rising = edges.filter(pl.col("weight") > 0, "drawn")
    for row in top(rising, "refit_odds_ratio"):
        text += (
            f" The largest odds ratio: after “{row['label_a']}”, the odds that “{row['label_b']}” "
            f"starts are {row['refit_odds_ratio']:,.1f} times as high."
        )
    heralds = rising.group_by("label_a", maintain_order=True).agg("label_b", count=pl.len())
    for row in top(heralds.filter(pl.col("count") > 1), "count"):
        later = quoted(row["label_b"])
        text += f" The broadest early sign is “{row['label_a']}”, which comes before {later}."
    if drawn and (weak := len(edges) - drawn):
        text += (
            f" The graph leaves out {weak:,} more that {'is' if weak == 1 else 'are'} weaker or less certain."
        )
    if withheld := total - len(edges):
        text += f" Withheld because few households drive them: {plural(withheld, 'arrow')}."
    return text


def _draw(tables: Tables) -> charts.Chart | None:
    links, items = fitting(tables["onset_links"].with_columns(SIZE))
    labels = dict(tables["nodes"].select("item", "label").rows())
    nodes = [charts.Node(group_name(labels[item])) for item in items]
    note = rest_note(int(tables["onset_edges"]["drawn"].sum()) - len(links))
    return charts.arcs(nodes, as_links(links, items, _WAYS), directed=True, note=note)


def section(network: Network, temporal: Temporal) -> Section:
    totals = pl.DataFrame({"arrows": [int(np.count_nonzero(temporal.weights))]})
    households = temporal.steps.responses.all_households
    intervals = "Intervals follow the sampling design, and allow for the selection of arrows. "
    if temporal.replicates is not None:
        count = replicates_text(len(temporal.replicates), BOOTSTRAP, "bootstrap")
        intervals += f"The lasso was repeated in {count} of whole households or PSUs. "
    edges, links = _edge_sheet(network, temporal)
    rows = onset_rows(network, links.marks)
    caption = tr(
        "An arrow runs from a problem to one that starts a period later. A wider arrow is a stronger sign."
    )
    return Section(
        tr("Which problem comes first?"),
        _finding,
        figures=[Figure("onsets", caption, _draw)],
        detail=_detail,
        sheets=[
            links.sheet(
                "onset_links",
                tr("The early signs, strongest first"),
                rows,
                ("Earlier problem", "Start of"),
                _WAYS,
                network.options.min_households,
            ),
            edges,
            _rate_sheet(network, temporal, rows),
            Sheet("onset_network", tr("The number of arrows"), totals, [Estimate(["arrows"], households)]),
        ],
        method="Among the households without a problem, its start by the next wave is predicted from the "
        "other problems by a lasso logistic regression, chosen by the extended BIC with γ = "
        f"{network.options.gamma:g}. The rate of starts may differ between waves. "
        f"{intervals}Coming first is not causing: a lasting trait of the "
        "household can bring on both problems.",
        usage=temporal.usage,
    )
