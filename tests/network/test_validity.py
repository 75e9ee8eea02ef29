"""Small, seeded versions of the simulations, and intervals against independent code."""

from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm

from benchmarks import network_validity as simulations
from benchmarks.network_validity import frame, small_truth
from benchmarks.validity import simulate
from hardship import fit_network
from hardship.analyses.network.estimation.selection import selective_interval
from hardship.analyses.network.joint import exact
from hardship.survey.design import Design


@pytest.fixture
def rng():
    return np.random.default_rng(7)


@pytest.mark.parametrize("design", simulations.DESIGNS[1:])
def test_the_design_breeds_no_false_edges(design, rng):
    corrected, naive = simulations.false_edges(design, 20, rng)
    assert corrected <= 0.2
    assert naive > 3 * corrected or design == "oversampled cases"


def test_weights_undo_selection_and_keep_true_edges(rng):
    answers = exact.draw(*small_truth(), 200_000, rng)
    weights = np.where(answers[:, 0] & answers[:, 5], 2.0, 8.0)
    kept = rng.random(len(answers)) < 1 / weights
    data = frame(answers[kept], w=weights[kept])
    assert fit_network(data, exclude="w").weights[0, 5] > 1
    np.testing.assert_allclose(fit_network(data, weight="w").weights, small_truth()[1], atol=0.15)


@pytest.mark.parametrize("mechanism", ["completely at random", "at random"])
def test_rows_with_gaps_bring_edges_closer_to_the_truth(mechanism, rng):
    (used, dropped, whole), false = simulations.gap_errors(mechanism, 1, rng)
    assert used < min(0.75 * dropped, 1.25 * whole) and false[0] <= 2


def test_gaps_that_depend_on_known_answers_leave_no_bias(rng):
    thresholds, weights = small_truth()
    answers = exact.draw(thresholds, weights, 200_000, rng)
    gappy = answers.copy()
    gappy[(answers[:, 0] & answers[:, 4] == 1) & (rng.random(len(answers)) < 0.7), 2] = -1
    assert fit_network(frame(gappy), gaps="drop").weights[0, 4] < -1
    network = fit_network(frame(gappy))
    np.testing.assert_allclose(network.weights, weights, atol=0.06)
    assert network.tables["prevalence"].filter(item="x2")["share"][0] == pytest.approx(
        answers[:, 2].mean(), abs=0.002
    )


def test_items_never_asked_together_get_no_edge(rng):
    answers = exact.draw(*small_truth(), 20_000, rng)
    answers[:10_000, 0] = answers[10_000:, 1] = -1
    weights = fit_network(frame(answers), missing="blank").weights
    assert weights[0, 1] == 0 and weights[2, 3] > 0.4


def test_an_edge_caused_by_age_disappears_on_adjusting(rng):
    assert simulations.age_edges(5, rng, 20_000).tolist() == [1, 0, 1]


def test_refit_matches_a_cluster_robust_regression(rng):
    """With two items both regressions give one slope, so the pair's error is a single regression's."""
    answers = np.repeat(exact.draw([-1, -1], [[0, 1.2], [1.2, 0]], 1500, rng), 2, axis=0)
    weights, units = rng.lognormal(0, 0.5, 3000), np.arange(3000) // 30
    refit = fit_network(frame(answers, w=weights, unit=units), weight="w", psu="unit").refit
    model = sm.GLM(answers[:, 0], sm.add_constant(answers[:, 1]), sm.families.Binomial())
    model = sm.GLM(model.endog, model.exog, model.family, var_weights=weights)
    slopes = model.fit().params
    totals = np.array([model.score_obs(slopes)[units == unit].sum(axis=0) for unit in range(100)])
    bread = np.linalg.inv(model.hessian(slopes))
    assert refit.estimate[0, 1] == pytest.approx(slopes[1], abs=1e-4)
    assert refit.se[0, 1] == pytest.approx(
        np.sqrt((bread @ totals.T @ totals @ bread)[1, 1] * 100 / 99), rel=1e-4
    )


@pytest.mark.parametrize("design", [simulations.SAMPLES[k] for k in (0, 2, 4)])
def test_the_intervals_of_the_chosen_links_cover(design):
    found = simulate(design, partial(simulations.intervals, design, what_ifs=False), 30)
    assert 0.92 <= found["covered"].sum() / found["bounded"].sum() <= 0.98


def test_what_if_intervals_cover():
    assert (
        0.9
        <= simulate("what if", partial(simulations.intervals, simulations.SAMPLES[0]), 25)["what_if"].mean()
        < 1
    )


@pytest.mark.parametrize("mean", [0, 2, 3.5, 12])
def test_a_selective_interval_covers_at_every_true_size(mean, rng):
    z = rng.normal(mean, 1, 1_000_000)
    z = z[np.abs(z) + rng.normal(0, 0.7, len(z)) > 3]
    low, high = selective_interval(z, np.full(len(z), 1.959964), 3, 0.7)
    assert np.mean((low <= mean) & (mean <= high)) == pytest.approx(0.95, abs=0.006)


def test_the_charted_interval_is_the_refits_and_not_the_shrunken_spread(rng):
    edges = fit_network(frame(exact.draw(*small_truth(), 3000, rng))).bootstrap(40).tables["edges"]
    np.testing.assert_allclose(np.exp(edges["ci_high"]), edges["refit_high"])
    assert (edges["spread_low"] < edges["weight"]).all() and edges["weight"][0] < edges["spread_high"][0]


def test_only_real_differences_in_strength_are_named():
    equal, hub = (simulate(kind, partial(simulations.ranked, kind), 30).mean() for kind in ("ring", "hub"))
    assert max(equal["strength"][0], equal["edge"][0]) <= 0.14 and min(hub["hub"][0], hub["doubled"][0]) > 0.8


def test_one_need_makes_no_communities_and_three_make_three():
    one, three = (simulate("needs", partial(simulations.grouped, k, 3000), 10) for k in (1, 3))
    assert one["walktrap"].max() > 1 and (one["claimed"] == 1).all() and three["claimed"].median() == 3


def test_rare_and_common_signs_of_one_need_make_no_communities():
    found = simulate("graded", partial(simulations.graded, 5000), 10)
    assert found["walktrap"].max() > 1 and (found["claimed"] == 1).all()


def test_a_what_if_counts_the_backgrounds_in_which_everyone_has_the_problem():
    """Having x0 adds 0.5 to the share with x1. In the north, all have x0."""
    rows = [
        (0, 0, "south"),
        (0, 1, "south"),
        (1, 0, "south"),
        (1, 1, "south"),
        (1, 0, "north"),
        (1, 1, "north"),
    ]
    data = pl.DataFrame(rows, ["x0", "x1", "side"], orient="row")[
        np.repeat(range(6), [80, 20, 30, 70, 60, 140])
    ]
    assert fit_network(data, adjust="side").what_if().removal.change[0, 0, 1] == pytest.approx(
        -0.5 * 300 / 400
    )


def test_noise_gets_no_what_if(rng):
    network = fit_network(
        simulations.independent_sample("equal weights", 3000, rng)[0], exclude="w"
    ).what_if()
    assert network.tables["what_if"]["fewer"].max() > 0
    (section,) = (part for part in network.output().sections if part.sheets[0].name == "what_if")
    assert "no clear drop" in section.finding(network.tables)


def test_the_bootstrap_repeats_the_filling_of_gaps_and_follows_clusters(rng):
    answers = exact.draw([-1, -1, -1], [[0, 1.5, 0], [1.5, 0, 1], [0, 1, 0]], 4000, rng)
    gappy = answers.copy()
    gappy[2000:, 0] = -1
    doubled = frame(np.repeat(answers[:2000], 2, axis=0), home=np.arange(4000) // 2)
    networks = [
        fit_network(frame(answers[:2000])),
        fit_network(frame(gappy), missing="blank"),
        fit_network(doubled, id="home"),
    ]
    half, *others = (network.bootstrap(120).replicates.edges[:, 0].std() for network in networks)
    assert others == pytest.approx([half, half], rel=0.2)


def test_subsamples_and_folds_take_whole_units_without_replacement(rng):
    counts, psu = rng.integers(1, 50, 200).astype(float), np.arange(200) // 5
    taken = Design(counts).subsample(0.3, rng) * counts
    assert taken.sum() == pytest.approx(round(0.3 * counts.sum())) and (taken <= counts + 1e-9).all()
    folds = np.array(Design(counts, psu=psu).fold_factors(10, rng))
    assert (folds.sum(axis=0) == 1).all() and (folds.sum(axis=1) == 20).all()
    assert (folds.reshape(10, 40, 5).std(axis=2) == 0).all()
