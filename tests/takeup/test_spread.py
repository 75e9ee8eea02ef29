from dataclasses import replace
from itertools import combinations

import networkx as nx
import numpy as np
import polars as pl
import pytest
from scipy import optimize

from benchmarks.simulated import takeup as synthetic
from hardship.analyses.takeup.diffusion.influence import STRATEGIES, Cascade
from hardship.analyses.takeup.diffusion.likelihood import (
    _HIGHEST,
    _LOWEST,
    Likelihood,
    _profile,
)
from hardship.analyses.takeup.diffusion.spread import PASS_RATES, likeliest_paths, tie_chance, unheard
from hardship.analyses.takeup.reading.panel import Steps
from hardship.synthetic.ties import OUTSIDE_RATE


def cascade_of(network, willing, rate, periods):
    ties, everyone = network.matrix(tie_chance(network, rate)), np.ones(len(network), bool)
    return Cascade(ties, willing, network.leader, everyone, np.ones(periods))


def test_message_passing_is_exact_on_a_path(network_of):
    network = network_of(nx.path_graph(4), [0])
    # Word is k steps along after t periods if at least k of t tries succeeded.
    expected = [1, 1 - 0.7**3, 3 * 0.3**2 * 0.7 + 0.3**3, 0.3**3]
    np.testing.assert_allclose(1 - unheard(network, network.leader, 0.3, 3)[3], expected)


def test_simulation_agrees_with_message_passing_on_a_tree(network_of):
    network, rng = network_of(nx.random_labeled_tree(40, seed=1), [0, 20]), np.random.default_rng(0)
    willing = rng.random(40)
    simulated = cascade_of(network, willing, 0.3, 5).joiners(np.tile([0, 20], (20_000, 1)), rng).mean(axis=0)
    np.testing.assert_allclose(
        simulated, (1 - unheard(network, network.leader, 0.3, 5)[1:]) @ willing, rtol=0.015
    )


def test_the_chosen_pair_is_near_the_best_of_all_pairs(network_of):
    network, rng = network_of(nx.random_labeled_tree(16, seed=3)), np.random.default_rng(0)
    willing = rng.random(16) ** 2

    def worth(pair):
        return ((1 - unheard(network, np.isin(np.arange(16), pair), 0.3, 3)) @ willing)[1:].mean()

    chosen = cascade_of(network, willing, 0.3, 3).choose(2, rng)
    assert worth(chosen) >= 0.97 * max(map(worth, combinations(range(16), 2)))


def test_the_choice_spreads_over_hamlets_where_the_best_connected_crowd_into_one(network_of):
    network = network_of(nx.disjoint_union_all([nx.complete_graph(12), nx.star_graph(9), nx.star_graph(9)]))
    seed_sets = cascade_of(network, np.full(32, 0.5), 0.4, 3).advise(3, np.random.default_rng(0))
    assert sorted(seed_sets.chosen)[0] < 12 and sorted(seed_sets.chosen)[1:] == [12, 22]
    reach = dict(zip(STRATEGIES, seed_sets.joiners[:, -1], strict=True))
    assert reach["chosen"] > reach["random"] > reach["best_connected"] and np.isnan(reach["leaders"])


def test_those_who_hear_from_outside_count_whoever_is_told(network_of):
    network = network_of(nx.empty_graph(10))
    village = replace(cascade_of(network, np.full(10, 0.5), 0.3, 2), unreached=np.array([0.4, 0.1]))
    joiners = dict(zip(STRATEGIES, village.advise(2, np.random.default_rng(0)).joiners, strict=True))
    np.testing.assert_allclose(joiners["nobody"], [0.5 * 10 * 0.6, 0.5 * 10 * 0.9])
    np.testing.assert_allclose(joiners["chosen"], [0.5 * (2 + 8 * 0.6), 0.5 * (2 + 8 * 0.9)])


def test_the_likelihoods_gradient_and_maximum_equal_those_by_differences():
    rng, village = np.random.default_rng(0), np.repeat([0, 1], 20)
    timing = Steps(np.array([0, 0, 1]), np.array([0, 1, 0]), np.array([1, 3, 2]), np.array([4.0, 2, 5]))
    silence = np.cumprod(rng.uniform(0.6, 1, (4, 40)), axis=0)
    truth, traits = rng.integers(0, 2, 40), np.vstack([np.ones(40), *rng.normal(size=(2, 40))])
    likelihood = Likelihood(truth, traits, village, np.array([3, 2]), np.array([-0.4, 0.3]), timing, silence)
    point = np.array([-0.3, 0.8, -0.2, 0.1, 0.4, 0.5])
    differences = optimize.approx_fprime(point, lambda at: likelihood.evaluate(at)[0].sum())
    np.testing.assert_allclose(likelihood.evaluate(point)[1], differences, rtol=1e-4)
    bounds = optimize.Bounds(_LOWEST, _HIGHEST)
    best = optimize.minimize(lambda at: -likelihood.evaluate(at)[0].sum(), point, bounds=bounds, tol=1e-12)
    assert likelihood.maximise(point)[1].sum() == pytest.approx(-best.fun, abs=1e-4)


def test_ripples_in_a_flat_profile_rule_out_no_rate():
    ripples = np.random.default_rng(0).normal(size=(len(PASS_RATES), 1)) * np.full(20, 1e-3)
    assert _profile(ripples, 1)[1] == (0, 1)


@pytest.mark.parametrize("dilution", [0, 1])
def test_outreach_that_thins_with_a_villages_size_is_found(fit, dilution):
    rng = np.random.default_rng(0)
    sizes = np.tile([50, 100, 400], 8)
    village = np.repeat(np.arange(24), sizes)
    heard = 1 - np.exp(-0.7 * (sizes[village] / 100) ** -dilution)
    place, joined = np.arange(len(village)), rng.random(len(village)) < 0.6 * heard
    nodes = pl.DataFrame(
        {"household": place, "village": village, "joined": joined, "leader": place % 10 == 0}
    )
    nodes = nodes.with_columns(
        joined=pl.when("leader").then(rng.random(len(nodes)) < 0.6).otherwise("joined")
    )
    edges = pl.DataFrame({"source": place[1:], "target": place[:-1]})
    result = fit(nodes, edges, skip="paper,limited", tell=1)
    assert result.model.spread.dilution == pytest.approx(dilution, abs=0.2)
    assert not result.model.spread.is_shown


def test_likeliest_paths_lead_back_to_the_nearest_leader(network_of):
    network = network_of(nx.disjoint_union(nx.path_graph(6), nx.empty_graph(1)), [0, 5])
    paths = likeliest_paths(network, network.leader, 0.2)
    assert paths["hears_from"].tolist() == [-1, 0, 1, 4, 5, -1, -1]
    assert paths["first_told"].tolist() == [0, 0, 0, 5, 5, 5, -1]
    np.testing.assert_array_equal(paths["steps"], [0, 1, 2, 2, 1, 0, np.nan])
    np.testing.assert_allclose(paths["path_probability"], [1, 0.2, 0.04, 0.04, 0.2, 1, 0])


@pytest.mark.parametrize("timed", [False, True])
def test_the_fit_recovers_the_rates_of_a_simulation(fit, timed):
    nodes, edges, panel = synthetic.simulate(24, 120, np.random.default_rng(5))
    result = fit(nodes, edges, skip="paper,limited,tell", panel=panel if timed else None)
    spread = result.model.spread
    assert spread.is_shown
    assert 0.05 <= spread.supported[0] < synthetic.PASS_RATE < spread.supported[1] <= 0.2
    assert spread.outside_rate == pytest.approx(OUTSIDE_RATE, abs=0.015) and spread.launch_share < 0.05
    if timed:
        curve = result.tables["panel"]
        assert (curve["observed"] - curve["modelled"]).abs().max() < 0.015


def test_without_leaders_the_rate_is_said_to_be_assumed(villages, fit, tmp_path):
    result = fit(*villages[:2], leader=None, exclude="leader", tell=3)
    assert result.model.spread.supported is None
    assert (
        result.rows.group_by("village").agg(pl.col("tell_first").count())["tell_first"].to_list() == [3] * 6
    )
    page = result.save(tmp_path).read_text()
    assert "could not be tested" in page and "no gain can be promised" in page
    assert "assumed" in (tmp_path / "share" / "appendix.html").read_text()
    given = fit(*villages[:2], leader=None, exclude="leader", tell=3, pass_rate=0.2)
    assert "telling" in given.tables and "telling" not in result.tables
