"""What goes with joining, read from the linear models."""

from operator import itemgetter

import numpy as np
import polars as pl
from scipy import special

from hardship.analyses.takeup.features import POSITION, Covariates, design_labels
from hardship.analyses.takeup.holdouts import Training
from hardship.analyses.takeup.predictor import PredictorFit
from hardship.language import tr
from hardship.learning.glm import fit_glm
from hardship.sample import Sample
from hardship.survey import Design
from hardship.survey.intervals import t_interval
from hardship.survey.significance import LEVEL, working_wald_test

# It keeps the weight of a rare relation finite, and moves no other.
_FAINT_RIDGE = 1.0
ALIKE_WITHIN = 1.25
"""Kinds of tie are alike if no end of their intervals is this many times another."""
COMPARISONS = (
    tr("yes against no"),
    tr("the higher value against the lower"),
    tr("one standard deviation more"),
)


def _recorded(fitted: PredictorFit, covariates: Covariates, rows: np.ndarray) -> np.ndarray:
    """These rows of the design, with NaN where a trait's gap was filled with the mean."""
    x, traits, term = fitted.design[rows], covariates.traits, 0
    for column in fitted.predictor.encoder.columns:
        if not column.has_levels:
            x[np.isnan(traits.values[rows, traits.names.index(column.name)]), term] = np.nan
        term += len(column.terms)
    return x


def association_p_values(x: np.ndarray, y: np.ndarray, direction: np.ndarray, design: Design) -> np.ndarray:
    """Per column, a score test that it is unrelated to joining, adjusted by Bonferroni for all the columns.

    The variance takes the villages as clusters. It is at least that of independent rows, because a rare
    category in which nobody joined varies too little across villages. An association against the
    `direction` of the adjusted odds ratio is no support for it, and gets 1.
    """
    scores = (x - x.mean(axis=0)) * (y - y.mean())[:, None]
    variance = np.maximum(design.covariance(scores, diagonal=True), len(y) * x.var(axis=0) * y.var())
    statistic = scores.sum(axis=0) * direction / np.sqrt(np.maximum(variance, 1e-300))
    tests = np.count_nonzero(np.ptp(x, axis=0))
    return np.minimum(2 * tests * special.stdtr(max(design.degrees_of_freedom, 1), -statistic), 1)


def feature_effects(
    fitted: PredictorFit, covariates: Covariates, train: Training, sample: Sample
) -> pl.DataFrame:
    """Odds ratios of the linear model without outcomes: per standard deviation, or between two values.

    `index` is the feature's column in the design.
    """
    x, encoder = fitted.design[train.rows], fitted.predictor.encoder
    recorded = _recorded(fitted, covariates, train.rows)
    low, high = np.nanmin(recorded, axis=0), np.nanmax(recorded, axis=0)
    two_valued = ~((low < recorded) & (recorded < high)).any(axis=0)
    is_indicator = two_valued & (low == 0) & np.isin(high, (1, np.arcsinh(1)))
    trained = sample.take(train.rows)
    own = trained.set_apart(recorded)
    # A category's name must not appear on the strength of its holders' neighbours.
    terms = len(encoder.terms)
    traits, position = own[:terms], own[2 * terms :][: len(POSITION)]
    ties = trained.set_apart(covariates.relation_counts[train.rows])
    holders = np.concatenate([traits, traits, position, position, ties])
    table = {
        "feature": list(map(str, design_labels(encoder, covariates.relations))),
        # In a column of 1 and 2, the higher value may well mean no.
        "per": np.select([is_indicator, two_valued], COMPARISONS[:2], COMPARISONS[2]),
        "odds_ratio": np.exp(fitted.none.slopes * np.where(two_valued, high - low, x.std(axis=0))),
        "importance": np.abs(fitted.none.slopes) * x.std(axis=0),
        "p_value": association_p_values(x, train.truth, np.sign(fitted.none.slopes), trained.design),
        "evidence": holders,
        "index": np.arange(len(holders)),
    }
    return pl.DataFrame(table).filter(pl.Series(high > low))


def relation_weights(
    fitted: PredictorFit, covariates: Covariates, train: Training, sample: Sample
) -> pl.DataFrame:
    """The odds ratio of one joining neighbour, through a tie of that one relation and of average weight.

    It comes from a logistic regression on the exposure along each relation and the log-odds without outcomes.
    The relations are not shrunk, which would bias the interval. Its errors take the villages as clusters.
    `p_equal` tests that all relations weigh the same.
    """
    steps, rows, trained = covariates.exposure.relation_steps, train.rows, sample.take(train.rows)
    design = trained.design
    table = pl.DataFrame(
        {
            "relation": pl.Series(covariates.relations, dtype=pl.String),
            "evidence": trained.households(covariates.relation_counts[rows] > 0)[0],
        }
    )
    log_odds = fitted.none.log_odds(fitted.design)
    joined = np.where(np.isnan(train.outcome), special.expit(log_odds), train.outcome) - train.truth.mean()
    tie = sum(step.sum() for step in steps) / max(sum(step.nnz for step in steps), 1)
    x = np.column_stack([log_odds, *(step @ joined / tie for step in steps)])[rows]
    fit = fit_glm(x, train.truth, ridge=_FAINT_RIDGE)
    bread = np.linalg.pinv(fit.information)[2:]
    scores = np.column_stack([np.ones(len(x)), x]) * (train.truth - fit.predict(x))[:, None]
    covariance, weight = design.covariance(scores @ bread.T), fit.slopes[1:]
    low, high = t_interval(weight, np.sqrt(np.diag(covariance)), design.critical_value)
    differences = np.diff(np.eye(len(weight)), axis=0)
    clustered, plain = (differences @ one @ differences.T for one in (covariance, bread[:, 2:]))
    p_equal = working_wald_test(differences @ weight, clustered, plain, design.degrees_of_freedom)[2]
    figures = {
        "odds_ratio": np.exp(weight),
        "low": np.exp(low),
        "high": np.exp(high),
        "p_equal": np.full(len(weight), p_equal),
    }
    return table.with_columns(**figures).select("relation", *figures, "evidence").fill_nan(None)


def stronger_tie(relations: pl.DataFrame) -> tuple[str, str] | None:
    """A relation that weighs more than another, if the joint test says that they differ and these two have
    intervals apart. Odds ratios alone would often single out a rare relation by chance."""
    known = relations.drop_nulls(["low", "high", "p_equal"]).filter(pl.col("p_equal") < LEVEL).to_dicts()
    if not known:
        return None
    best, worst = max(known, key=itemgetter("low")), min(known, key=itemgetter("high"))
    return (best["relation"], worst["relation"]) if best["low"] > worst["high"] else None


def are_ties_alike(relations: pl.DataFrame) -> bool:
    low, high = relations["low"].to_numpy(), relations["high"].to_numpy()
    return len(low) > 1 and bool(high.max() < ALIKE_WITHIN * low.min())
