"""Against the stored answers of IsingFit, qgraph, igraph and bootnet."""

import json

import numpy as np
import polars as pl
import pytest
from scipy.special import expit
from sklearn.metrics import adjusted_rand_score

from hardship import fit_network
from hardship.analyses.network import graph
from hardship.analyses.network.estimation import accuracy
from hardship.analyses.network.lasso.elasso import fit_lassos
from hardship.analyses.network.lasso.path import EXACT
from hardship.analyses.network.lasso.regressors import Regressors
from tests.reference import reference

CASES = [
    "synthetic_6848",
    "synthetic_124392",
    "cfpb_hardship",
    "verbagg",
    "indo_rct",
    "big5_60",
    "banking_crises",
]
VARIANTS = [
    "tight_AND_gamma0",
    "tight_AND_gamma0.5",
    "tight_OR_gamma0",
    "tight_OR_gamma0.25",
    "tight_OR_gamma0.5",
]


def read_case(case):
    folder = reference(f"network/{case}")
    return pl.read_csv(folder / "data.csv.gz"), json.loads((folder / "expected.json").read_text())


def floats(values):
    return np.array([np.nan if isinstance(value, str) else value for value in values], float)


def assert_same_graph_measures(weights, expected):
    names = ["strength", "expected_influence", "closeness_auto", "betweenness_auto"]
    np.testing.assert_allclose(
        graph.centralities(weights), [floats(expected[name]) for name in names], atol=1e-9
    )
    found = graph.communities(weights)
    assert adjusted_rand_score(found, np.array(expected["walktrap_membership"])) == 1
    assert graph.modularity(weights, found) == pytest.approx(expected["walktrap_modularity"])


@pytest.mark.parametrize(
    ("case", "variant"),
    [(case, "tight") for case in CASES]
    + [(case, v) for case in ("synthetic_6848", "verbagg") for v in VARIANTS],
)
def test_matches_isingfit(case, variant):
    frame, expected = read_case(case)
    fit = expected["fits"][variant]
    network = fit_network(frame, gamma=fit["gamma"], rule=fit["rule"])
    order = [network.items.index(node) for node in expected["nodes"]]
    weights, wanted = network.weights[np.ix_(order, order)], np.array(fit["weights"], float)
    assert ((weights != 0) == (wanted != 0)).all()
    np.testing.assert_allclose(weights, wanted, atol=1e-4 if case == "banking_crises" else 1e-5, rtol=0)

    assert [
        node for node, j in zip(expected["nodes"], order, strict=True) if network.regressions.fitted[j]
    ] == fit["fitted_nodes"]
    thresholds = dict(zip(expected["nodes"], fit["thresholds"], strict=True))
    for node, penalty in zip(fit["fitted_nodes"], fit["lambda"], strict=True):
        # Two other countries are identical, and R splits Denmark's slope between them by rounding.
        if node != "Denmark":
            j = network.items.index(node)
            assert network.thresholds[j] == pytest.approx(thresholds[node], abs=1e-5)
            assert network.regressions.penalties[j] == pytest.approx(penalty, rel=1e-8)
    assert_same_graph_measures(wanted, fit["graph"])


def test_whole_paths_match_glmnet():
    frame, expected = read_case("verbagg")
    lassos = fit_lassos(Regressors.of(frame.to_numpy()), np.ones(len(frame)), whole=EXACT)
    for j, wanted in enumerate(expected["fits"]["tight"]["paths"]):
        points = [lassos.at(k) for k in range(lassos.paths.lengths[j])]
        assert [np.count_nonzero(point.slopes[j]) for point in points] == wanted["df"]
        np.testing.assert_allclose([point.criteria[j] for point in points], wanted["ebic"], atol=1e-4)


def test_shortest_paths_equal_igraphs_where_many_tie():
    rng = np.random.default_rng(0)
    batch = np.triu(rng.choice([0, 1, 1 / 3, -0.5], (20, 14, 14), p=[0.75, 0.1, 0.1, 0.05]), 1)
    batch, sides = batch + batch.mT, np.arange(14) // 7
    for weights, found in zip(batch, graph.centralities(batch), strict=True):
        theirs, sizes = graph.as_graph(weights)
        np.testing.assert_allclose(found[3], theirs.betweenness(weights=1 / sizes), atol=1e-12)
        ends = {"sources": range(7), "targets": range(7, 14)}
        across = 2 * np.array(theirs.betweenness(weights=1 / sizes, **ends))
        np.testing.assert_allclose(graph.bridges(weights, sides)[3], across, atol=1e-12)
        distances, known = np.array(theirs.distances(weights=1 / sizes)), ~np.isnan(found[2])
        np.testing.assert_allclose(1 / found[2, known], distances.sum(1, where=distances < np.inf)[known])


def test_disconnected_graph():
    expected = json.loads(reference("network/disconnected_graph.json").read_text())
    assert_same_graph_measures(np.array(expected["weights"], float), expected["graph"])


@pytest.fixture(scope="module")
def resampling():
    frame, expected = read_case("verbagg10_resampling")
    return frame.to_numpy().astype(np.int8), expected


def in_bootnet_order(weights):
    return weights[np.tril_indices(len(weights), -1)]


@pytest.mark.parametrize("kind", ["nonparametric", "case_dropping"])
def test_replicates_replay(resampling, kind):
    """R stopped early, so a replicate may differ where two points' eBIC nearly tie. Each such is checked."""
    answers, expected = resampling
    values, ties = expected[kind]["values"], 0
    for index, rows in enumerate(expected[kind]["rows0"]):
        counts = np.bincount(rows, minlength=len(answers)).astype(float)
        weights, wanted = (
            fit_lassos(Regressors.of(answers), counts).select().edges(),
            np.array(values["edge"][index]),
        )
        if np.abs(in_bootnet_order(weights) - wanted).max() > 0.011:
            ties += 1
            assert is_explained_by_a_near_tie(answers, counts, wanted), index
            continue
        strength, influence, closeness, _ = graph.centralities(weights)
        np.testing.assert_allclose(strength, values["strength"][index], atol=0.05)
        np.testing.assert_allclose(influence, values["expectedInfluence"][index], atol=0.05)
        if not np.isnan(closeness).any():
            np.testing.assert_allclose(closeness, values["closeness"][index], rtol=0.02)
    assert ties == {"nonparametric": 10, "case_dropping": 4}[kind]


def is_explained_by_a_near_tie(answers, counts, wanted):
    """Whether R's edges follow from moving one regression to another point of our own path, and R's tolerance
    can account for the move: the two eBICs nearly tie, or at either point a slope is about to enter."""
    best = fit_lassos(Regressors.of(answers), counts).select()
    # Under separation the likelihood is flat, and R stops well short of the optimum.
    is_separated = np.maximum(np.abs(best.slopes), np.abs(best.slopes.T)) > 8
    tolerance = np.where(in_bootnet_order(is_separated), 0.06, 0.011)
    share = counts @ answers / counts.sum()
    lassos = fit_lassos(Regressors.of(answers), counts, whole=EXACT)
    for j, length in enumerate(lassos.paths.lengths):
        coefficients, points = lassos.paths.coefficients[j, :length], lassos.paths.points[j, :length]
        slopes, chosen = coefficients[:, 1:], lassos.paths.chosen[j, 0]
        residuals = answers[:, j] - expit(coefficients[:, :1] + slopes @ answers.T)
        pull = np.abs(residuals * counts @ answers) / counts.sum() / np.sqrt(share * (1 - share))
        pull[:, j] = 0
        on_the_brink = np.where(
            slopes == 0, pull > 0.99 * points["penalty"][:, None] / counts.sum(), np.abs(slopes) < 3e-3
        ).any(axis=1)
        criteria = points["deviance"] + lassos.costs[j, 0] * np.count_nonzero(slopes, axis=1)
        for k in np.flatnonzero((criteria < criteria[chosen] + 0.05) | on_the_brink | on_the_brink[chosen]):
            moved = best.slopes.copy()
            moved[j] = slopes[k] * (np.abs(slopes[k]) > 3e-3)
            edges = in_bootnet_order((moved + moved.T) / 2 * (moved * moved.T != 0))
            if (np.abs(edges - wanted) < tolerance).all():
                return True
    return False


def test_intervals_and_difference_tests_replay(resampling):
    stored = resampling[1]["nonparametric"]
    for measure in ("edge", "strength"):
        replicates, ids = np.array(stored["values"][measure]), stored["ids"][measure]
        bounds = dict(zip(ids, accuracy.percentiles(replicates).T, strict=True))
        rows = [row for row in stored["summary"] if row["type"] == measure]
        np.testing.assert_allclose(
            [bounds[row["id"]] for row in rows], [(r["q2.5"], r["q97.5"]) for r in rows]
        )
        a, b, low, high = accuracy.differences(replicates)
        ours = {(ids[j], ids[k]): pair for j, k, *pair in zip(a, b, low, high, strict=True)}
        tests = [test for test in stored[f"{measure}_difference_tests"] if (test["id2"], test["id1"]) in ours]
        assert len(tests) == 45
        for test in tests:
            low, high = ours[test["id2"], test["id1"]]
            assert (low, high) == pytest.approx((test["lower"], test["upper"]))
            assert (low * high > 0) == test["significant"]


@pytest.mark.parametrize(("key", "least"), [("cs", 0.7), ("cs_cor0.5", 0.5)])
def test_cs_coefficients_replay(resampling, key, least):
    answers, expected = resampling
    stored = expected["case_dropping"]
    dropped = np.array([1 - len(rows) / len(answers) for rows in stored["rows0"]])
    for measure, replicates in stored["values"].items():
        full = np.array(stored["sample"][measure], float)
        found = np.array([accuracy.correlation(full, np.array(one, float)) for one in replicates])
        passing = [
            level
            for level in np.unique(dropped)
            if accuracy.cs_coefficient(dropped[dropped == level], found[dropped == level], least)
        ]
        # bootnet takes the largest level that passes; here every smaller one must pass too.
        assert max(passing, default=0) == pytest.approx(stored[key][measure])
        unbroken = [level for k, level in enumerate(passing) if level == np.unique(dropped)[k]]
        assert accuracy.cs_coefficient(dropped, found, least) == max(unbroken, default=0)


@pytest.mark.parametrize("case", ["synthetic_6848", "verbagg", "big5_60"])
def test_a_replicates_quick_search_finds_what_the_thorough_one_does(case):
    estimator, rng = fit_network(read_case(case)[0]).estimator, np.random.default_rng(0)
    resamples = estimator.resampled([rng] * 10)
    quick, thorough = (one.edges(resamples) for one in (estimator.quick, estimator))
    either = (quick != 0) | (thorough != 0)
    assert (np.abs(quick - thorough)[either] < 0.01).mean() > 0.99
    assert (quick != thorough).any()
