"""Summaries in share/ must not give away the figures that are withheld beside them."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from benchmarks.network_validity import frame, small_truth
from hardship import fit_network
from hardship.analyses.network.joint import exact
from hardship.disclosure.release import release


def shared_tables(network):
    return {name: table.data for name, table in release(network.output().sheets, network.options).items()}


@pytest.fixture(scope="module")
def town():
    """Linked problems, one that is nearly a copy of x0, and one that only 4 households have with x1."""
    rng = np.random.default_rng(0)
    answers = exact.draw(*small_truth(), 4000, rng)
    near = answers[:, 0] ^ (rng.random(4000) < 0.05)
    apart = np.where(answers[:, 1] == 1, answers[:, 1].cumsum() <= 4, rng.random(4000) < 0.2)
    return frame(answers, near=near, apart=apart)


def test_a_few_gaps_withhold_no_link_and_hide_no_small_cell(town):
    rng = np.random.default_rng(1)
    shares = pl.col("share_with", "share_without")

    def links(rate):
        gappy = town.select(pl.when(pl.Series(rng.random(4000) > rate)).then(name) for name in town.columns)
        return shared_tables(fit_network(gappy))["links"]

    is_small = pl.any_horizontal(pl.col("a", "b") == "apart")
    assert links(0.002).filter(~is_small).select(shares.is_not_null().all()).row(0) == (True, True)
    assert links(0.1).filter(is_small).select(shares.is_null()).rows() == [(True, True)]


def test_shared_means_give_no_withheld_score_back(town):
    network = fit_network(town, exact="all").predictability()
    tables = shared_tables(network)
    assert 0 < tables["predictability"]["tpr_graph"].null_count() < len(network.items)
    assert tables["mean_predictability"]["score"].to_list() == ["AUC", "Brier skill"]
    assert tables["mean_predictability"]["graph"][0] == pytest.approx(
        tables["predictability"]["auc_graph"].mean(), abs=1e-5
    )
    exact_mean = network.tables["mean_predictability"].filter(score="TPR")["graph"][0]
    assert exact_mean == pytest.approx(network.tables["predictability"]["tpr_graph"].mean())


def test_no_classification_rate_resolves_one_household(town):
    network = fit_network(town).predictability()
    shared = shared_tables(network)["predictability"].sort("item")["tpr_graph"].to_numpy()
    assert np.isfinite(shared).sum() >= 2
    steps = shared[np.isfinite(shared)] / 0.005
    assert network.prediction.cases.max() < 1200
    np.testing.assert_allclose(steps, steps.round())


def test_held_out_counts_are_those_of_the_third_alone(town):
    found = fit_network(town).predictability().prediction
    assert [part.counts @ part.is_case for part in found.tested] == pytest.approx(found.cases)
    assert [part.counts.sum() for part in found.tested] == pytest.approx([4000 / 3] * 8, abs=1)


def test_the_sums_do_not_count_the_few_households_with_every_problem():
    rng = np.random.default_rng(1)
    answers = rng.random((1000, 4)) < expit(0.7 * rng.normal(size=(1000, 1)) - 2)
    answers[0] = True
    assert answers.all(axis=1).sum() == 1
    tables = shared_tables(fit_network(frame(answers.astype(int)), exact="all").check().what_if())
    assert tables["prevalence"]["households"].null_count() == 0
    # Each published figure as a sum of the 16 patterns' counts: that of 1111 must not follow from them.
    states = exact.all_states(4)
    problems, known = states.sum(axis=1), [*states.T, *(a * b for a in states.T for b in states.T)]
    for band in tables["problem_counts"].drop_nulls("observed")["problems"]:
        known.append((problems >= int(band[0])) & (problems <= (4 if "more" in band else int(band[-1]))))
    assert np.linalg.matrix_rank([*known, problems == 4]) > np.linalg.matrix_rank(known)
    assert tables["problem_counts"]["observed"].count() >= 2


def test_strengths_give_no_withheld_edge_back(town):
    rare = town["x1"] * (town["x1"].cum_sum() <= 9)
    network = fit_network(town.with_columns(rare=rare), exact="all").bootstrap(5).what_if()
    tables = shared_tables(network)
    shown = tables["edges"]
    assert network.edges.filter(a="rare", b="x1").height > shown.filter(a="rare", b="x1").height
    assert tables["network"]["global_strength"][0] == pytest.approx(shown["weight"].abs().sum(), rel=1e-4)
    own = shown.filter((pl.col("a") == "x1") | (pl.col("b") == "x1"))["weight"].abs().sum()
    assert tables["centrality"].filter(item="x1")["strength"][0] == pytest.approx(own, rel=1e-4)
    assert network.tables["centrality"].filter(item="x1")["strength"][0] > own + 0.5
    assert tables["centrality_differences"].filter(a="x1")["difference"].is_null().all()


def test_a_what_if_total_does_not_give_away_its_withheld_pair(town):
    network = fit_network(town).what_if()
    tables = shared_tables(network)
    assert tables["what_if_pairs"].filter(a="x1", b="apart")["change"].is_null().all()
    shared, true = (found["what_if"].filter(item="x1") for found in (tables, network.tables))
    assert shared["fewer"][0] % 5 == shared["ci_low"][0] % 5 == 0
    assert 0 < abs(shared["fewer"][0] - true["fewer"][0]) <= 2.5
    pairs = network.tables["what_if_pairs"].filter(a="x1")
    assert true["fewer"][0] == pytest.approx(-1000 * pairs["change"].sum())


@pytest.mark.parametrize("others", [0, 3])
def test_a_lone_edge_does_not_give_away_a_small_cell_of_its_pair(others):
    """Three households have x0 without x1. The weight and the prevalences would say so."""
    pair = np.repeat([[1, 1], [1, 0], [0, 1], [0, 0]], [200, 3, 300, 2497], axis=0)
    rest = exact.draw(*small_truth(), 3000, np.random.default_rng(1))[:, :others]
    network = fit_network(frame(np.hstack([pair, rest]))).bootstrap(5).check().what_if()
    assert network.edges.filter(pl.col("a").is_in(["x0", "x1"]))["b"].to_list() == ["x1"]
    tables = shared_tables(network)
    assert "x0" not in tables["edges"]["a"]
    hidden = [
        tables["edge_intervals"].filter(a="x0", b="x1")["weight"],
        tables["what_if_pairs"].filter(a="x0", b="x1")["change"],
        tables["centrality_differences"].filter(a="x0")["difference"],
        tables["models"]["loglik"],
    ]
    assert all(column.is_null().all() for column in hidden)
    assert tables["centrality"].filter(item="x0")["strength"][0] == 0
    assert others or len(tables["problem_counts"]) == 1


def test_groups_that_share_households_still_cover_one_another():
    rng, households = np.random.default_rng(0), 600
    waves = [
        pl.DataFrame({item: rng.random(households) < 0.3 for item in "abc"}).with_columns(
            id=np.arange(households), wave=wave
        )
        for wave in range(3)
    ]
    waves[0] = waves[0].with_columns(a=pl.col("id") < 4)
    result = fit_network(pl.concat(waves), id="id", by="wave").compare()
    tables = release(result.output().sheets, result.options)
    overall, by_wave = (tables[name].data.filter(item="a") for name in ("prevalence", "group_prevalence"))
    assert overall["share"].null_count() + by_wave["share"].null_count() >= 2


def test_a_few_gaps_withhold_no_early_sign():
    rng = np.random.default_rng(0)
    first = rng.random((4000, 2)) < 0.3
    later = first | (rng.random((4000, 2)) < 0.1 + 0.3 * first[:, ::-1])
    panel = frame(
        np.vstack([first, later]).astype(int), id=np.tile(range(4000), 2), wave=np.repeat([1, 2], 4000)
    )
    panel = panel.with_columns(pl.when(pl.int_range(8000) >= 20).then("x0"))
    links = shared_tables(fit_network(panel, id="id", time="wave"))["onset_links"]
    np.testing.assert_allclose(links.select("share_with", "share_without"), [[0.4, 0.1]] * 2, atol=0.04)
