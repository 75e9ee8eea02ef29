"""Items that overlap, households that join late, and uneven waves."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special

from benchmarks.dynamics_validity import answering, by_household, fitted, paths
from hardship import InputError
from hardship.analyses.dynamics.fitting.bundles import Bundles
from hardship.analyses.dynamics.model import Model
from hardship.analyses.dynamics.scorecard import OneWave
from hardship.analyses.dynamics.tabulating.chain import odds_ratios
from tests.dynamics.test_command import findings

HOUSEHOLD, YEAR = pl.col("household"), pl.col("year")


def with_blanks(data, rng):
    return data.with_columns(
        data[name].set(pl.Series(rng.random(data.height) < 0.1), None) for name in ("x0", "x1")
    )


def test_the_fit_and_its_errors_are_those_of_a_sum_over_paths_and_blanks():
    rng = np.random.default_rng(0)
    state = np.vstack([paths(rng, 700, 2), paths(rng, 200, 2, 0.7)])
    data = with_blanks(answering(rng, state, 0.7).drop("x5"), rng)
    data = data.with_columns(pl.when((HOUSEHOLD <= 700) | (YEAR == 1)).then(pl.col("^x.$")))
    weights, is_late = rng.lognormal(0, 0.4, 900), np.arange(900) >= 700
    result = fitted(by_household(data, w=weights), weight="w")
    assert result.pairs["item", "other"].rows() == [("x0", "x1")]
    answers = data.select("^x.$").to_numpy().reshape(900, 2, 5)

    def logliks(theta):
        (first, entry, leaving, later), rest = (
            special.expit(theta[:4]),
            special.expit(theta[4:10]).reshape(2, 1, 1, 3),
        )
        pair = special.softmax(np.c_[np.zeros(2), theta[10:].reshape(2, 3)], 1)
        shown = np.where(answers[..., 2:] == 1, rest, np.where(answers[..., 2:] == 0, 1 - rest, 1)).prod(3)
        allowed = [
            (answers[..., 0] != 1 - a) & (answers[..., 1] != 1 - b) for a, b in product((0, 1), repeat=2)
        ]
        shown = shown * np.tensordot(pair, np.array(allowed, float), 1)
        start, step = [1 - first, first], [[1 - entry, entry], [leaving, 1 - leaving]]
        early = sum(start[j] * shown[j, :, 0] * step[j][k] * shown[k, :, 1] for j, k in np.ndindex(2, 2))
        return np.log(np.where(is_late, [1 - later, later] @ shown[:, :, 1], early))

    def scores(theta):
        return np.array([logliks(theta + step) - logliks(theta - step) for step in 1e-5 * np.eye(16)]) / 2e-5

    guess = np.repeat([-1.0, -2, 0, -2, 0], [4, 3, 3, 3, 3])
    theta = optimize.minimize(lambda x: -weights @ logliks(x), guess, jac=lambda x: -scores(x) @ weights).x
    assert result.loglik == pytest.approx(weights @ logliks(theta) / weights.mean())
    inverse = np.linalg.inv(optimize.approx_fprime(theta, lambda x: scores(x) @ weights, 1e-5))
    se, wanted = (
        np.sqrt(np.diag(inverse @ np.cov(scores(theta) * weights) @ inverse) * 900),
        special.expit(theta),
    )
    rates = result.rates.filter(
        pl.col("measure").is_in(["deprived", "entry", "exit"]), pl.col("wave").is_in(["0", "all"])
    )
    late = result.standard_errors().filter(block="initial", wave="1", state=2)
    found = pl.concat([rates["estimate", "se"], late["estimate", "se"]])
    np.testing.assert_allclose(found["estimate"], wanted[:4], atol=1e-5)
    np.testing.assert_allclose(found["se"], (se * wanted * (1 - wanted))[:4], rtol=2e-3)


@pytest.fixture(scope="module")
def survey():
    """A pair with blanks, a poorer cohort, and interviews in months 0, 2 and 3."""
    rng = np.random.default_rng(1)
    state = np.vstack([paths(rng, 2500), np.pad(paths(rng, 800, 2, 0.5), ((0, 0), (2, 0)))])
    data = with_blanks(answering(rng, state, 0.8), rng).with_columns(g=HOUSEHOLD % 2, z=HOUSEHOLD % 3)
    return data.filter(YEAR != 1, (HOUSEHOLD <= 2500) | (YEAR >= 2))


@pytest.mark.parametrize("covariates", [(), "z"])
def test_the_saved_model_gives_the_fitted_classes(survey, covariates):
    result = fitted(survey, covariates=covariates)
    assert result.rows.filter(HOUSEHOLD > 2500, year="0")["p_deprived"].count() == 0
    scored = Model.model_validate_json(result.model.model_dump_json()).score(survey).rows
    np.testing.assert_allclose(
        scored["p_deprived", "points"], result.rows.drop_nulls("state")["p_deprived", "points"], atol=2e-7
    )
    if covariates:
        joined = odds_ratios(result.pooled).filter(label="Joined in 2").row(0, named=True)
        assert joined["ci_low"] < 3 < joined["ci_high"]


def test_the_report_names_the_pair_and_shows_only_waves_that_took_place(survey):
    tables, text = findings(fitted(survey, by="g"))
    assert "twice: “x0” and “x1”" in text and "1 to 2 steps apart" in text
    assert set(tables["flows"]["from_wave", "wave"].rows()) == {("0", "2"), ("2", "3")}
    entry = tables["entry_exit"].filter(group="all", measure="entry")
    assert entry["wave"].to_list() == ["all", "0 to 2", "2 to 3", "all, per step", "0 to 2, per step"]
    np.testing.assert_allclose(entry["estimate"][1:], [0.16, 0.1, 0.1, 0.1], atol=0.025)
    assert tables["invariance"].filter(across="group")["item"].to_list()[:2] == ["x0 + x1", "x2"]


def test_everyones_figures_depend_neither_on_groups_nor_on_names(survey):
    rates = fitted(survey).rates
    assert fitted(survey, by="g").rates.filter(group="all").equals(rates)
    renamed = fitted(survey.rename({"x0": "x9"})).rates
    np.testing.assert_allclose(renamed["estimate", "se"], rates["estimate", "se"], rtol=1e-4)


def test_waves_can_be_chosen_but_a_slip_is_refused(survey):
    chosen, cut = fitted(survey, waves="2,3"), survey.filter(YEAR > 0)
    assert chosen.rates.equals(fitted(cut).rates)
    assert "Waves left out by choice: 0." in chosen.output().sections[0].method
    assert chosen.model.score(survey, waves="2,3").rows.height == cut.height
    wide = survey.pivot("year", index="household", values=[f"x{j}" for j in range(6)])
    assert fitted(wide, time=None, items="x0,x1,x2,x3,x4,x5", waves="2,3").loglik == pytest.approx(
        chosen.loglik
    )
    with pytest.raises(InputError, match="'3'"):
        fitted(survey, waves="0,2,33")


def test_two_copies_of_an_item_share_its_weight():
    single = np.array([[0.9, 0.1], [0.3, 0.7]])
    response = np.zeros((2, 4, 2))
    response[:, [0, 3], 0] = response[:, :2, 1] = single
    model = OneWave(response, np.array([0.7, 0.3]), np.array([False, True]), Bundles.of([2, 2, 2], [(0, 1)]))
    wanted = np.outer(np.log(single[1] / single[0]), [0.5, 0.5, 1])
    np.testing.assert_allclose(model.log_odds(np.full((2, 1, 3), 1e9)), wanted, rtol=1e-6)


@pytest.mark.parametrize("items", [3, 4])
@pytest.mark.parametrize("correlation", [0, 0.7])
def test_the_pair_is_found_among_few_items_and_no_other(items, correlation):
    rng = np.random.default_rng(2)
    result = fitted(answering(rng, paths(rng, 4000), correlation), items=[f"x{j}" for j in range(items)])
    assert result.pairs["item", "other"].rows() == [("x0", "x1")] * (correlation > 0)


def test_one_fortune_does_not_set_the_step_of_an_odds_ratio(survey):
    savings = pl.when(HOUSEHOLD == 1).then(5e8).otherwise(HOUSEHOLD % 50 * 100.0)
    ratios = odds_ratios(fitted(survey.with_columns(savings=savings), initial_covariates="savings").pooled)
    assert ratios.filter(covariate="savings")["label"].to_list() == ["savings (per 1,000)"]


@pytest.fixture(scope="module")
def linked():
    """A register gives `z` in every year. At the first interview, it multiplies the odds by 6."""
    rng, size = np.random.default_rng(5), 3000
    start, z = np.arange(size) % 3, rng.random((size, 4)) < 0.4
    state = np.zeros(z.shape, int)
    for t in range(4):
        moved = np.where(state[:, t - 1], 0.7, 0.1)
        state[:, t] = rng.random(size) < np.where(start == t, special.expit(np.log(6) * z[:, t] - 1.5), moved)
    data = answering(rng, state, 0).with_columns(z=1 * z.ravel(), prices=100 + YEAR**2)
    return data.with_columns(pl.when(pl.Series(start.repeat(4)) <= YEAR).then(pl.col("^x.$")))


def test_a_late_cohorts_first_state_goes_with_its_covariates_at_entry(linked):
    result = fitted(linked, covariates="z")
    ratio = odds_ratios(result.pooled).filter(block="initial", term="z").row(0, named=True)
    assert ratio["ci_low"] < 6 < ratio["ci_high"]
    assert result.loglik == pytest.approx(fitted(linked.drop_nulls(), covariates="z").loglik)
    scored = result.model.score(linked).rows
    np.testing.assert_allclose(scored["p_deprived"], result.rows["p_deprived"], atol=2e-7)


def test_a_covariate_of_the_wave_does_not_take_the_cohorts_effect(linked):
    result = fitted(linked, covariates="z,prices", transitions="constant")
    first = odds_ratios(result.pooled).filter(block="initial").drop_nulls("odds_ratio")
    assert "prices" not in first["term"] and {"z", "1", "2"} <= set(first["term"])
    scored = result.model.score(linked).rows
    np.testing.assert_allclose(scored["p_deprived"], result.rows["p_deprived"], atol=2e-7)
