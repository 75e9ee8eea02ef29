"""What the items say of the states: probabilities, sensitivity and specificity, weights and their tests."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import polars as pl
from scipy import linalg

from hardship.compute.parallel import generator
from hardship.dynamics.group import GroupModel
from hardship.dynamics.inference.sandwich import Function
from hardship.dynamics.inference.significance import probability_interval, wald_test, whitened_test
from hardship.dynamics.inference.variance import moments
from hardship.dynamics.scorecard import log_ratios
from hardship.dynamics.tabulating.classify import count_rule, lacking
from hardship.survey.variance import interval

_LEAST_EVENTS = 10
"""Effective answers in every cell, for a weight's error to be near enough to normal."""
DIGITS = {"log-odds": 2, "eq2": 3, "unsorted": 3}
"""Of a threshold. Figures that sum over all items are rounded, or they would betray a withheld one."""
_SUM_BINS, _POSTERIOR_BINS = 40, 25


def _evidence(model: GroupModel, answer: np.ndarray | int, item: np.ndarray) -> dict[str, np.ndarray]:
    """The households that ever gave an answer, or those that ever gave another if they are fewer."""
    rarer = np.minimum(*model.ever_answering)
    # The chances of an item's answers add up to 1, so its rarest is never withheld alone.
    for sides, categories in zip(rarer.T, model.panel.categories, strict=True):
        sides[np.argsort(sides[:categories], kind="stable")[:2]] = sides[:categories].min()
    return {"rarer": rarer[answer, item], "households": np.full(len(item), model.fit.sample.units)}


def _answers(model: GroupModel, first: int = 0) -> tuple[np.ndarray, np.ndarray, pl.DataFrame]:
    """Each item's answers from the `first` on, in the user's order: positions, labels and evidence."""
    items, (gave, _) = model.panel.items, model.ever_answering
    cells = [(c, j) for j in model.panel.shown for c in range(first, len(items[j].answers))]
    answer, item = np.array(cells, np.intp).reshape(-1, 2).T
    labels = pl.DataFrame(
        [(items[j].name, items[j].label, items[j].answers[c]) for c, j in cells],
        dict.fromkeys(["item", "label", "answer"], pl.String),
        orient="row",
    )
    return answer, item, labels.with_columns(gave=gave[answer, item], **_evidence(model, answer, item))


def probabilities(model: GroupModel, function: Function, answering: np.ndarray) -> pl.DataFrame:
    """Probabilities that are a function of θ, each out of `answering` weighted answers, with their errors."""
    inference, share = model.inference, function(model.fit.theta).ravel()
    se, naive = inference.errors(function)
    size = answering.ravel() * inference.effective_share
    low, high = probability_interval(share, se, size, inference.degrees_of_freedom)
    columns = {
        "estimate": np.where(np.isnan(naive), np.nan, share),
        "se": se,
        "ci_low": low,
        "ci_high": high,
        "se_model": naive,
    }
    return pl.DataFrame(columns, nan_to_null=True)


def responses(model: GroupModel) -> pl.DataFrame:
    """P(answer | state)."""
    answer, item, labels = _answers(model)
    found = probabilities(
        model, lambda theta: model.response_at(theta)[:, answer, item], model.answering[:, 0, item]
    )
    states = pl.DataFrame({"state": np.arange(model.fit.states) + 1, "in_state": model.state_sizes})
    return states.join(labels, how="cross", maintain_order="left_right").hstack(found)


def accuracy(model: GroupModel) -> pl.DataFrame:
    """Sensitivity, P(lacking | deprived), and specificity, P(not lacking | not deprived).

    An item is lacking at any answer but its best.
    """
    items = model.panel.items
    shown = [j for j in model.panel.shown if items[j].ordered]

    def both(theta: np.ndarray) -> np.ndarray:
        best = model.sides_at(theta)[:, 0, shown]
        return np.array([best[0], 1 - best[1]])

    found = probabilities(model, both, model.side_sizes[:, 0, shown])
    columns: dict[str, Any] = {
        "item": [items[j].name for j in shown],
        "label": [items[j].label for j in shown],
    }
    for side, name in ((1, "sensitivity"), (0, "specificity")):
        for key, suffix in (("estimate", ""), ("se", "_se"), ("ci_low", "_low"), ("ci_high", "_high")):
            columns[name + suffix] = found[key].slice(side * len(shown), len(shown))
    return pl.DataFrame(columns | _evidence(model, 0, np.array(shown)), nan_to_null=True)


def _log_odds(model: GroupModel) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """In the order of `_answers(model, 1)`: the weights, their Jacobian, and whether each can be tested."""
    answer, item, _ = _answers(model, 1)

    def weights(theta: np.ndarray) -> np.ndarray:
        ratios = log_ratios(model.sides_at(theta), model.side_sizes)
        return ratios[answer, item] - ratios[0, item]

    inference = model.inference
    events = (model.one_wave.sides() * model.side_sizes).min(0) * inference.effective_share
    jacobian = inference.jacobian(weights)
    variance = ((jacobian @ inference.covariance) * jacobian).sum(1)
    regular = (np.minimum(events[answer, item], events[0, item]) >= _LEAST_EVENTS) & (
        inference.degrees_of_freedom > 0
    )
    return weights(model.fit.theta), jacobian, regular & ~inference.undetermined(jacobian, variance)


def item_weights(model: GroupModel) -> pl.DataFrame:
    """The scorecard's points, and the log-odds weights with their errors."""
    answer, item, labels = _answers(model, 1)
    log_odds, jacobian, regular = _log_odds(model)
    se = np.where(
        regular, np.sqrt(((jacobian @ model.inference.covariance) * jacobian).sum(1).clip(0)), np.nan
    )
    low, high = interval(log_odds, se, model.inference.degrees_of_freedom)
    weights = model.card.weights
    columns = {
        "weight": weights[answer, item],
        "weight_share": weights[answer, item] / max(np.abs(weights[:-1]).max(0).sum(), 1e-300),
        "no_answer": weights[-1, item],
        "log_odds": log_odds,
        "se": se,
        "ci_low": low,
        "ci_high": high,
    }
    return labels.hstack(pl.DataFrame(columns, nan_to_null=True))


def weight_tests(pooled: GroupModel, groups: Sequence[GroupModel]) -> pl.DataFrame:
    """Tests that the items' log-odds weights are equal, and that the groups have the same weights.

    An item with more than two answers takes part in the first by its worst.
    """
    answer, item, _ = _answers(pooled, 1)
    worst = (answer == pooled.panel.categories[item] - 1) & np.array([i.ordered for i in pooled.panel.items])[
        item
    ]
    found: list[tuple[Any, ...]] = []
    estimates = [_log_odds(model) for model in (pooled, *groups)]
    for model, (weights, jacobian, regular) in zip((pooled, *groups), estimates, strict=True):
        contrast = np.diff(np.eye(len(weights))[regular & worst], axis=0)
        covariance = contrast @ jacobian @ model.inference.covariance @ jacobian.T @ contrast.T
        test = wald_test(contrast @ weights, covariance, model.inference.degrees_of_freedom)
        found.append(
            (model.label, "equal across items", int((regular & worst).sum()), *test, model.fit.sample.units)
        )
    if len(groups) > 1:
        own, jacobians, testable = (list(column) for column in zip(*estimates[1:], strict=True))
        # Groups may share PSUs and strata, so their errors are taken together.
        parts = [model.inference.influence(jacobians[i], i * len(answer)) for i, model in enumerate(groups)]
        covariance, plain = moments(pooled.panel.design, parts)
        by_group = linalg.block_diag(
            *(np.diff(np.eye(len(groups))[usable], axis=0) for usable in np.array(testable).T)
        )
        contrast = (
            by_group.reshape(len(by_group), len(answer), len(groups))
            .transpose(0, 2, 1)
            .reshape(len(by_group), len(covariance))
        )
        differences, covariance = contrast @ np.concatenate(own), contrast @ covariance @ contrast.T
        test = whitened_test(
            differences, covariance, contrast @ plain @ contrast.T, pooled.inference.degrees_of_freedom
        )
        compared = int((np.sum(testable, axis=0) > 1).sum())
        found.append((pooled.label, "equal across groups", compared, *test, pooled.fit.sample.units))
    columns = ["group", "hypothesis", "weights", "f", "df", "p_value", "households"]
    return pl.DataFrame(found, columns, schema_overrides={"df": pl.Float64}, orient="row").fill_nan(None)


def sums_and_posterior(model: GroupModel) -> tuple[pl.DataFrame, pl.DataFrame]:
    """Under the model of one wave: households by plain and by weighted sum, and the card's summary."""
    items, card, units = model.panel.items, model.card, model.fit.sample.units
    patterns, shares = model.one_wave.population(generator(model.options.seed, "Sums"))
    posterior, count, points = (
        model.one_wave.posterior(patterns),
        lacking(items, patterns)[0],
        card.scores(patterns),
    )
    width = max(np.ptp(points[shares > 1e-3 * shares.max()]), 1e-9) / _SUM_BINS
    tables = []
    for kind, sums, bins in (("plain", count, count), ("weighted", points, np.round(points / width))):
        cells = pl.DataFrame(
            {
                "bin": bins,
                "band": np.round(posterior * _POSTERIOR_BINS),
                "sum": sums * shares,
                "posterior": posterior * shares,
                "share": shares,
            }
        )
        cells = cells.group_by("bin", "band").sum().sort("bin", "band").filter(pl.col("share") > 1e-6)
        means = ((pl.col(name) / pl.col("share")).round(2) for name in ("sum", "posterior"))
        tables.append(
            cells.select(
                pl.lit(kind).alias("kind"),
                *means,
                pl.col("share").round_sig_figs(2),
                households=pl.col("share") * units,
            )
        )
    cutoff, _ = count_rule(items, model.options.cutoff)
    summary = {
        "threshold": round(card.threshold, DIGITS[model.options.scorecard]),
        "exact_threshold": card.threshold,
        "prevalence": model.one_wave.prevalence,
        "scorecard_agreement": round(shares @ ((points > card.threshold) == (posterior > 0.5)), 3),
        "count_agreement": round(shares @ ((count >= cutoff) == (posterior > 0.5)), 3),
        "households": units,
    }
    return pl.concat(tables), pl.DataFrame([summary])
