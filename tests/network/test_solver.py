"""The lasso path against its optimality conditions, and against solving every point."""

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import example, given
from hypothesis import strategies as st
from scipy.special import expit

from benchmarks.simulated.network import truth
from hardship.analyses.network.joint.exact import draw
from hardship.analyses.network.lasso.elasso import fit_lassos
from hardship.analyses.network.lasso.path import EXACT, QUICK, WEAK_RIDGE, logistic
from hardship.analyses.network.lasso.regressors import Regressors


def awkward_answers(seed, rows, size):
    """Correlated items of very different prevalence, with a copy, a complement and a union among them."""
    rng = np.random.default_rng(seed)
    latent = rng.normal(size=(rows, 2)) @ rng.normal(size=(2, size)) + rng.normal(size=(rows, size))
    answers = (latent > rng.uniform(-1, 3, size)).astype(np.int8)
    derived = [answers[:, 0], 1 - answers[:, 1], answers[:, 0] | answers[:, 1]]
    return np.column_stack([answers, *derived[: seed % 4]]), rng


@given(st.integers(0, 10_000), st.integers(5, 400), st.integers(2, 9), st.booleans())
@example(6, 320, 6, False)  # An item and its complement must count as one slope.
def test_chosen_points_are_optimal_and_those_of_the_whole_path(seed, rows, size, adjusted):
    answers, rng = awkward_answers(seed, rows, size)
    weights = rng.integers(1, 6, rows).astype(float)
    covariates = rng.normal(size=(rows, 2 * adjusted)).astype(np.float32)
    regressors = Regressors.of(answers, covariates)
    # A start from other data, as in a resample, must not change the answer.
    starts = fit_lassos(regressors, weights[::-1] ** 2).starts if seed % 3 else None
    fast = fit_lassos(regressors, weights, [0, 0.5], starts=starts)
    slow = fit_lassos(regressors, weights, [0, 0.5], whole=EXACT)
    share = weights @ answers / weights.sum()
    for gamma in range(2):
        found, wanted = fast.select(gamma), slow.select(gamma)
        np.testing.assert_allclose(found.criteria, wanted.criteria, atol=1e-5)
        for j in np.flatnonzero(found.fitted):
            residuals = answers[:, j] - expit(
                found.thresholds[j] + covariates @ found.effects[j] + answers @ found.slopes[j]
            )
            score = (weights * residuals) @ answers / weights.sum()
            limit = found.penalties[j] * np.sqrt(share * (1 - share))
            others, active = found.fitted & (np.arange(len(share)) != j), found.slopes[j] != 0
            assert (np.abs(score) <= limit + 1e-9)[others].all()
            np.testing.assert_allclose(score[active], (limit * np.sign(found.slopes[j]))[active], atol=1e-9)
            np.testing.assert_allclose(
                (weights * residuals) @ covariates, WEAK_RIDGE * found.effects[j], atol=1e-6
            )


@pytest.mark.parametrize("rows", [300, 7000, 10_000_000])
def test_resamples_choose_the_points_of_the_whole_path(rows):
    rng = np.random.default_rng(rows)
    answers, counts = np.unique(draw(*truth(), 3000, rng), axis=0, return_counts=True)
    regressors, resamples = Regressors.of(answers), rng.multinomial(rows, counts / 3000, 12).astype(float)
    found = fit_lassos(regressors, resamples, starts=fit_lassos(regressors, counts * rows / 3000).starts)
    for weights, chosen, slopes in zip(resamples, found.paths.chosen, found.select().slopes, strict=True):
        whole = fit_lassos(regressors, weights, whole=EXACT)
        np.testing.assert_array_equal(chosen, whole.paths.chosen)
        np.testing.assert_allclose(slopes, whole.select().slopes, atol=1e-6)


@pytest.mark.parametrize("size", [20, 40])
def test_a_regression_does_not_depend_on_those_that_share_its_passes(size):
    answers, rng = awkward_answers(4, 500, size)
    regressors, resamples = Regressors.of(answers), rng.poisson(1, (3, 500)).astype(float)
    together = fit_lassos(regressors, resamples, search=QUICK).select().slopes
    for weights, slopes in zip(resamples, together, strict=True):
        alone = fit_lassos(regressors, weights, search=QUICK, threads=2).select()
        np.testing.assert_array_equal(alone.slopes, slopes)


def test_given_points_are_those_of_the_whole_path_as_far_as_it_goes():
    answers, rng = awkward_answers(4, 3000, 8)
    points, whole = rng.integers(0, 100, 8), fit_lassos(Regressors.of(answers), np.ones(3000), whole=EXACT)
    assert 0 < (points >= whole.paths.lengths).sum() < 8
    wanted = whole.at(np.minimum(points, whole.paths.lengths - 1))
    found = fit_lassos(Regressors.of(answers), np.ones(3000), points=points).select()
    np.testing.assert_allclose(found.slopes, wanted.slopes, atol=1e-7)


@pytest.mark.parametrize("terms", [0, 2])
def test_the_loss_and_the_hessian_are_those_of_their_formulas(terms):
    rng = np.random.default_rng(0)
    answers, profile = (rng.random((503, 35)) < 0.3).astype(np.int8), rng.integers(0, 3, 503)
    profiles, weights = rng.normal(size=(3, terms)) * np.eye(3, terms), rng.poisson(1, 503) * rng.random(503)
    # From log-odds near 0 to some beyond 40.
    coefficients = rng.normal(size=(35, 36 + terms)) * np.geomspace(0.01, 5, 35)[:, None]
    regressors = Regressors.of(answers, profiles, profile)
    losses, hessians = regressors.evaluate(weights, np.arange(35), coefficients, curved=True)
    x = np.column_stack([np.ones(503), profiles[profile], answers])
    for eta, outcome, loss, hessian in zip(coefficients @ x.T, answers.T, losses, hessians, strict=True):
        assert loss == pytest.approx(weights @ (np.logaddexp(0, eta) - outcome * eta), rel=2e-13)
        np.testing.assert_allclose(hessian, x.T * (weights * expit(eta) * expit(-eta)) @ x, rtol=1e-10)


def test_unpenalised_fit_matches_statsmodels():
    answers, rng = awkward_answers(4, 3000, 5)
    age = rng.normal(size=(3000, 1)).astype(np.float32)
    included = np.array([False, True, True, False, True])
    (found,) = logistic(
        Regressors.of(answers, age, outcomes=answers[:, :1]), np.ones(3000), included[None], 0.0
    )
    wanted = sm.Logit(answers[:, 0], np.column_stack([np.ones(3000), age, answers[:, included]])).fit(disp=0)
    np.testing.assert_allclose(found[[0, 1, 3, 4, 6]], wanted.params, atol=1e-7)
    assert not found[[2, 5]].any()


def test_separate_outcomes_use_only_their_rows_at_risk():
    answers, rng = awkward_answers(8, 2000, 5)
    outcomes = (rng.random((2000, 2)) < expit(2.0 * answers[:, :2] - 1)).astype(np.int8)
    at_risk = rng.random((2000, 2)) < 0.6
    found = fit_lassos(
        Regressors.of(answers, outcomes=np.where(at_risk, outcomes, -1)), np.ones(2000)
    ).select()
    for j, rows in enumerate(at_risk.T):
        alone = fit_lassos(
            Regressors.of(answers[rows], outcomes=outcomes[rows][:, [j]]), np.ones(rows.sum())
        ).select()
        assert alone.slopes[0, j] > 1
        np.testing.assert_allclose(found.slopes[j], alone.slopes[0], atol=1e-7)
