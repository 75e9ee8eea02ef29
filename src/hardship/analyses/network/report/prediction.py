"""Predictability in the held-out third, and the reach of screening."""

from itertools import product

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.network.estimation.prediction import MODELS, SCORES, Prediction
from hardship.analyses.network.report.common import by_item, top
from hardship.analyses.network.report.pairs import leading
from hardship.analyses.network.result import Network
from hardship.language import tr
from hardship.report import BREAKDOWN, DETAIL, Cell, Estimate, Figure, Rows, Section, Sheet, Tables, say
from hardship.report.targeting import reach_lines, targeting_sheet
from hardship.report.text import TOO_FEW, quoted, sentences

_NAMES = {"tpr": "TPR", "precision": "Precision", "f1": "F1", "auc": "AUC", "brier_skill": "Brier skill"}
# The first scores are the hits as a share of these marks; F1 is a function of such a share.
_BASES = {"tpr": "case", "precision": "flagged {}", "f1": "either {}"}


def _predictability_finding(tables: Tables) -> str:
    mean = tables["mean_predictability"].filter(pl.col("score") == "AUC").row(0, named=True)
    for best in top(tables["predictability"], "auc_graph"):
        return (
            f"“{best['label']}” is the easiest to tell from a household's other problems, with a score "
            f"(AUC) of {best['auc_graph']:.2f}, where 0.5 is chance and 1 is perfect. The mean is "
            f"{say(mean['graph'], '.2f')} for the graph, and {say(mean['logistic'], '.2f')} for a separate "
            "logistic regression of each problem."
        )
    return TOO_FEW


def _rarer(found: Prediction) -> np.ndarray:
    return np.minimum(found.cases, found.answered - found.cases)


def _scores_sheet(network: Network, found: Prediction, held_out: dict[str, Rows]) -> Sheet:
    columns, show = {}, {"Problem": "{label}"}
    guards: list[Cell | Estimate] = []
    for (k, score), (i, model) in product(enumerate(SCORES), enumerate(MODELS)):
        column = f"{score}_{model}"
        columns[column] = found.scores[i, k]
        show[f"{_NAMES[score]}: {'graph' if model == 'graph' else 'LR'}"] = f"{{{column}:z.2f}}"
        guards.append(Estimate([column], _rarer(found)))
        if score in _BASES:
            of, among, rank = f"hit {model}", _BASES[score].format(model), DETAIL + 1 + i
            guards += [
                Cell([column], rows, of, among, rank=rank, where=pl.col("item") == item)
                for item, rows in held_out.items()
            ]
    return Sheet(
        "predictability",
        tr("How well each problem is predicted in the held-out third"),
        by_item(network.coding, **columns),
        guards,
        show=show,
        order=[-pl.col("auc_graph")],
    )


def mean_scores(found: Prediction, least: int = 1) -> pl.DataFrame:
    """Each score's mean over the problems with `least` households on either side. As in the paper, a problem
    that is never predicted has a precision of 0."""
    scores = found.scores.copy()
    scores[:, : len(_BASES)] = np.nan_to_num(scores[:, : len(_BASES)])
    taken = (~np.isnan(scores)).all(axis=0) & (_rarer(found) >= max(least, 1))
    problems = taken.sum(axis=1)
    means = np.where(taken, scores, 0).sum(axis=2) / np.where(problems > 0, problems, np.nan)
    columns = {"score": list(_NAMES.values()), "problems": problems, **dict(zip(MODELS, means, strict=True))}
    return pl.DataFrame(columns).fill_nan(None)


def _means_sheet(network: Network, found: Prediction) -> Sheet:
    """A mean of rates, less those that are shown, would give the withheld ones. Those means stay private."""
    return Sheet(
        "mean_predictability",
        tr("Mean over the problems whose score can be shown"),
        mean_scores(found, network.options.min_households)[len(_BASES) :],
        [Estimate(["problems", *MODELS], network.responses.all_households)],
        show={
            "Score": "{score}",
            "Problems": "{problems}",
            "Graph": "{graph:.2f}",
            "Logistic regression": "{logistic:.2f}",
        },
    )


def predictability(network: Network, found: Prediction, held_out: dict[str, Rows]) -> Section:
    thresholds = (
        "refitted to the averaged edges" if network.options.thresholds == "recalibrated" else "left as fitted"
    )
    return Section(
        "How well can each problem be told from the others?",
        _predictability_finding,
        sheets=[_scores_sheet(network, found, held_out), _means_sheet(network, found)],
        is_technical=True,
        method=f"Both models were fitted to two thirds of the data, the graph's thresholds {thresholds}, "
        "and judged on the other third. The true positive rate (TPR), precision and F1 call a problem "
        "present from a chance of 0.5, which a rare problem seldom reaches. AUC and Brier skill (the drop "
        "in squared error from guessing the prevalence) stay useful there.",
    )


def _featured(network: Network, found: Prediction, tables: Tables) -> pl.DataFrame:
    """The rows of the target, or else of the problem that is easiest to find."""
    table = tables["screening"].filter(pl.col("reach").is_not_null().any().over("item"))
    items = [network.items[j] for j in network.coding.positions(network.options.target)]
    # Not by AUC: a problem that nearly everyone has can be ranked well, and still not be worth a search.
    # Nor by held-out reach: the best of many is mostly the luckiest.
    expected = found.expected_reach[np.abs(np.array(network.options.budgets) - 0.1).argmin()]
    distance = (pl.col("budget") - 0.1).abs()
    shown = table.drop_nulls("reach").filter(distance == distance.min())["item"]
    items = items or sorted(shown, key=lambda item: (-expected[network.items.index(item)].round(9), item))
    return table.filter(pl.col("item").is_in(items[:1]))


def _screening_finding(network: Network, found: Prediction, tables: Tables) -> str:
    rows = _featured(network, found, tables).drop_nulls("reach")
    if rows.is_empty():
        return TOO_FEW
    row = rows.sort((pl.col("budget") - 0.1).abs()).row(0, named=True)
    links = leading(tables["links"]).filter((pl.col("a") == row["item"]) | (pl.col("b") == row["item"]))
    signs = links.select(pl.when(a=pl.lit(row["item"])).then("label_b").otherwise("label_a")).to_series()[:3]
    problem = quoted([row["label"]])
    return sentences(
        tr(
            "{problem} is most strongly linked with {signs}.",
            problem=problem,
            signs=quoted(signs),
        )
        if len(signs)
        else "",
        tr(
            "Asking the {budget:.1~%} of {units} whose other problems point most to {problem} would reach "
            "about {reach:.0%} of those who have it. Asking at random would reach {budget:.1~%}.",
            budget=row["budget"],
            problem=problem,
            reach=row["reach"],
        ),
        tr("This was tried on a third of the data that was kept aside, so it is only a rough guide."),
    )


def screening(network: Network, found: Prediction, held_out: dict[str, Rows]) -> Section:
    table, budgets = found.targeting, np.array(network.options.budgets)
    targets = [network.items[j] for j in network.coding.positions(network.options.target)]
    position, needless = pl.col("budget").rank("dense") - 1, pl.col("selected") - pl.col("reached")
    is_typical = pl.col("budget") == budgets[np.abs(budgets - 0.1).argmin()]
    # The budget that the report quotes must not be withheld to cover another.
    rank = pl.when(is_typical).then(BREAKDOWN).otherwise(DETAIL)
    sheet = targeting_sheet(
        "screening",
        tr("Reach at each budget"),
        by_item(network.coding, table["position"]).hstack(table.drop("position")),
        cell=[Cell([], rows, rank=rank, where=pl.col("item") == item) for item, rows in held_out.items()],
        top=pl.format("top {}", position),
        need="case",
        reached=pl.format("reached {}", position),
        show={"Looking for": "{label}"},
        cases="the cases",
        names={"precision": "hit_rate"},
        # With the budget and the prevalence, either rate gives the other.
        guards=[Estimate(["reach", "hit_rate"], pl.min_horizontal("reached", "missed", needless))],
        shown_rows=pl.col("item").is_in(targets) if targets else is_typical,
        order=[] if targets else [-pl.col("reach").round(9)],
        most_rows=100 if targets else 10,
    )

    def draw(tables: Tables) -> charts.Chart | None:
        return reach_lines(_featured(network, found, tables), "label", tr("Share of the cases reached"))

    caption = tr("How many cases are reached by asking more {units}. The dashed line is asking at random.")
    return Section(
        tr("Whom should a service ask about another problem?"),
        lambda tables: _screening_finding(network, found, tables),
        figures=[Figure("screening", caption, draw)] if targets else [],
        is_technical=not targets,
        sheets=[sheet],
        method="Held-out households are ranked by their chance of the problem, given their other problems. "
        "The data hold recorded problems only, so unmet need that looks different will be missed. The "
        "command hardship score ranks new households with the saved model.",
    )
