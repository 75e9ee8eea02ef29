"""What the covariates' odds ratios mean in chances: average predictive margins (Graubard and Korn, 1999).

Give everyone who could make a move one value of a covariate, leave their other covariates as they are, and
average the model's chance of the move. Do the same with another value. The gap's error is by the delta
method, for a population that is made up as the sample is.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from hardship.analyses.dynamics.fitting.blocks import softmax
from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.reading.covariates import Predictors
from hardship.survey import t_interval

_MOST_PROFILES = 5000
_COLUMNS: dict[str, Any] = dict.fromkeys(
    ["outcome", "covariate", "label", "value", "against", "kind"], pl.String
)
_COLUMNS |= dict.fromkeys(["chance", "chance_against", "named", "fewest"], pl.Float64)


@dataclass(frozen=True)
class _Comparison:
    """Two values of one covariate. Each array has a row for either."""

    labels: dict[str, str]
    terms: list[int]
    """The covariate's rows of the design."""
    values: np.ndarray
    """(2, terms)."""
    has: np.ndarray
    """(2, profiles)."""


def _comparisons(predictors: Predictors, terms: np.ndarray, mass: np.ndarray) -> Iterator[_Comparison]:
    """A category against the reference; a number's mean above its average against its mean below."""
    encoder = predictors.encoder
    for column in encoder.columns:
        rows = [row for row, term in enumerate(encoder.terms, 1) if term.column == column.name]
        own, names = terms[rows], {"covariate": column.name, "label": column.label}
        for level, label in enumerate(column.level_labels):
            labels = names | {"value": label, "against": column.reference or "", "kind": "category"}
            values = np.array([np.arange(len(rows)) == level, np.zeros(len(rows))])
            yield _Comparison(labels, rows, values, np.array([own[level] == 1, ~own.any(0)]))
        if not column.has_levels and np.ptp(own):
            is_high = own[0] > np.average(own[0], weights=mass)
            has = np.array([is_high, ~is_high])
            sides = ("yes", "no", "yes/no") if np.isin(own, (0, 1)).all() else ("high", "low", "number")
            labels = names | dict(zip(("value", "against", "kind"), sides, strict=True))
            yield _Comparison(labels, rows, (has * mass @ own.T) / (has @ mass).clip(1e-300)[:, None], has)


def _margin(
    coefficients: np.ndarray, terms: np.ndarray, at_risk: np.ndarray, ends: np.ndarray
) -> tuple[float, np.ndarray]:
    """The mean chance of the states `ends` among `at_risk` (rows, profiles), and its gradient."""
    chances, weights = softmax(coefficients @ terms), at_risk / (at_risk.sum() + 1e-300)
    own = chances[:, ends].sum(1)
    slopes = weights[:, None] * chances * (ends[:, None] - own[:, None])
    return float((weights * own).sum()), slopes @ terms.T


def _answering(model: GroupModel, part: int) -> np.ndarray:
    """(rows, K, profiles): unweighted households, each by its share of the waves and of the steps."""
    fit, panel = model.fit, model.panel
    histories, first = fit.data.histories, fit.data.initial.columns
    answered = model.part.answered.sum(0) / panel.waves.observed.sum()
    units = histories.total(panel.evidence(histories.households)) * answered
    moves = replace(histories, mass=units).expect(*fit.point.lookups)[1]
    return moves[:, :, first:] / (len(panel.waves) - 1) if part else moves[:, :, :first].sum(0, keepdims=True)


def _of_part(model: GroupModel, part: int, predictors: Predictors) -> pl.DataFrame:
    fit, panel, poor = model.fit, model.panel, model.definitions.deprived
    steps = panel.waves.steps(panel.options.transitions)[:, None] if part else fit.data.cohorts.cohort[None]
    terms, route = predictors.profiles(fit.data.histories.households, steps)
    coefficients, at_risk, units = (
        fit.coefficients(part),
        fit.point.counts[part].sum(1),
        _answering(model, part),
    )
    mass = np.bincount(route.ravel(), np.tile(panel.design.mass[fit.data.histories.households], len(route)))
    start = "first" if len(panel.waves) > 1 else "deprived"
    outcomes = {"entry": (~poor, poor), "exit": (poor, ~poor)} if part else {start: (np.ones(1, bool), poor)}
    rows: list[dict[str, Any]] = []
    gradients, movers = [], []
    for outcome, (origins, ends) in outcomes.items():
        some, weights = _thinned(at_risk * origins[:, None])
        sides = np.array([units[origins][:, states].sum((0, 1)) for states in (ends, ~ends)])
        for comparison in _comparisons(predictors, terms, mass):
            moved, margins = terms[:, some].copy(), []
            for values in comparison.values:
                moved[comparison.terms] = values[:, None]
                margins.append(_margin(coefficients, moved, weights, ends))
            (chance, above), (against, below) = margins
            gradients.append((above - below).ravel())
            movers.append(fit.point.counts[part][origins][:, ends].sum())
            figures = {
                "chance": chance,
                "chance_against": against,
                "fewest": (comparison.has @ sides.T).min(),
            }
            figures["named"] = (comparison.has @ units.sum((0, 1))).min()
            rows.append({"outcome": outcome} | comparison.labels | figures)
    slopes = np.reshape(gradients, (len(rows), coefficients.size))
    table, domain = pl.DataFrame(rows, _COLUMNS), model.domain
    se, _ = model.errors_of_moves(
        lambda theta: slopes @ fit.coefficients(part, theta).ravel(), np.array(movers)
    )
    gap = (table["chance"] - table["chance_against"]).to_numpy()
    low, high = t_interval(gap, se, domain.critical_value)
    statistic = np.abs(gap) / se.clip(1e-300) / np.sqrt(domain.inflation)
    p_value = 2 * special.stdtr(max(domain.degrees_of_freedom, 1), -statistic)
    return table.with_columns(gap=gap, gap_se=se, gap_low=low, gap_high=high, p_value=p_value).fill_nan(None)


def _thinned(at_risk: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The profiles to average over, with their weights: a systematic sample, if there are many."""
    mass = at_risk.sum(0)
    if len(mass) <= _MOST_PROFILES:
        return np.arange(len(mass)), at_risk
    some = np.searchsorted(mass.cumsum(), (np.arange(_MOST_PROFILES) + 0.5) / _MOST_PROFILES * mass.sum())
    return some, at_risk[:, some] / mass[some].clip(1e-300)


def chances(model: GroupModel) -> pl.DataFrame:
    """`fewest` is the households on the rarest side of the outcome at either value."""
    parts = enumerate((model.panel.initial, model.panel.transition))
    return pl.concat(_of_part(model, part, predictors) for part, predictors in parts if predictors)
