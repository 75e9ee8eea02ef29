"""Whether the data show that word passes along ties: spread against the same model without spread."""

import numpy as np
from scipy import special

from hardship.analyses.takeup.exposure import Exposure
from hardship.learning.glm import fit_glm, fit_shifts
from hardship.survey import Design

# On standardised slopes and on the villages' levels. Shrinking more would leave confounding behind.
_RIDGE = 1.0
# One shared trait attains the bound, and taking the best of many balances flatters the excess over it.
# Chosen on simulated villages.
_SLACK = 1.4
_BALANCES = np.geomspace(0.01, 100, 81)


def _residuals(x: np.ndarray, y: np.ndarray, village: np.ndarray) -> np.ndarray:
    """Of a logistic regression with a level for each village."""
    log_odds = fit_glm(x, y, ridge=_RIDGE * x.var(axis=0)).log_odds(x)
    return y - special.expit(log_odds + fit_shifts(log_odds, y, group=village, ridge=_RIDGE)[village])


def _p_values(scores: np.ndarray, contrasts: np.ndarray, design: Design) -> np.ndarray:
    """Of t tests that each of `contrasts` (tests, k) of the sums of `scores` (n, k) is no more than zero."""
    variance = ((contrasts @ design.covariance(scores)) * contrasts).sum(axis=1)
    statistic = contrasts @ scores.sum(axis=0) / np.sqrt(np.maximum(variance, 1e-300))
    return np.where(variance > 0, special.stdtr(max(design.degrees_of_freedom, 1), -statistic), 1.0)


def spread_p_value(
    exposure: Exposure,
    rows: np.ndarray,
    controls: np.ndarray,
    outcome: np.ndarray,
    village: np.ndarray,
    design: Design,
) -> float | None:
    """The one-sided p-value of a score test that word does not pass. None without leaders or others.

    The arguments after `rows` describe those rows. `controls` holds traits and position, but nothing about
    leaders. A leader counts even if its `outcome` is unknown.

    Without spread, joining follows traits, degree and village. Let r be the residual of that model, among
    those who were not told first. Spread adds take-up near the leaders, so its score is leader′Kr, where K
    weighs the households one and two steps apart. But the well connected are near a leader anyhow, and are
    more often leaders. So `leader` is replaced by its residual u on the same controls, which sets each leader
    against households like it, and u′Kr is centred if either regression is right.

    That fails if leaders were picked for something unrecorded that neighbours share and that goes with
    joining. By Cauchy–Schwarz such a trait explains at most √(u′Ku · r′Kr), which is the least of
    (u′Ku / b + b · r′Kr) / 2 over the balances b > 0. So the score must clearly exceed one of those too.
    That holds even where leaders do not seem to cluster: a weak preference for the trait moves the score by
    its size, but u′Ku only by its square.
    """
    leader = exposure.network.leader[rows]
    others = ~leader & ~np.isnan(outcome)
    if not (leader.any() and others.any()):
        return None
    u, r = _residuals(controls, leader.astype(float), village), np.zeros(len(leader))
    r[others] = _residuals(controls[others], outcome[others], village[others])

    def around(values: np.ndarray) -> np.ndarray:
        everyone = np.zeros(len(exposure.network))
        everyone[rows] = values
        return exposure.sums(everyone)[rows, :2].sum(axis=1)

    def likeness(values: np.ndarray, among: np.ndarray) -> np.ndarray:
        # Residuals add up to zero in a village of n, which gives unrelated ones a correlation of −1/(n − 1).
        centring = around(1.0 * among) / np.maximum(np.bincount(village, among)[village] - 1, 1)
        return values * (around(values) + centring * values)

    scores = np.column_stack([u * around(r), likeness(u, np.ones(len(u), bool)), likeness(r, others)])
    bounded = np.column_stack([np.ones(len(_BALANCES)), -_SLACK / _BALANCES / 2, -_SLACK * _BALANCES / 2])
    plain, *beyond = _p_values(scores, np.vstack([[1, 0, 0], bounded]), design)
    return float(max(plain, min(beyond)))
