import itertools
import json
from functools import partial

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from benchmarks import network_compare_validity as cases
from benchmarks.network_compare_validity import CHAIN, chain, changed, stacked
from hardship import fit_network
from hardship.analyses.network.compare.permutation import between, contrasts, tally
from hardship.analyses.network.compare.score import p_values
from hardship.analyses.network.data.responses import Patterns, Responses
from hardship.analyses.network.estimation.estimator import Estimator
from hardship.analyses.network.estimation.selection import false_discovery_rates
from hardship.analyses.network.lasso.path import EXACT
from hardship.errors import InputError
from hardship.survey.design import Design
from hardship.survey.permutation import Permutation


def unmerged(answers, design=None, household=None):
    patterns, position = Patterns.of(answers, np.zeros(len(answers), np.intp), np.empty((1, 0)))
    return Responses(patterns, position, design or Design(np.ones(len(answers))), household)


def compared(data, **options):
    return fit_network(data, **{"by": "group", "permutations": 199, "jobs": 1} | options).compare()


def edge_tests(data, **options):
    return compared(data, **options).tables["group_edge_tests"].sort("group", "a", "b")


@pytest.fixture(scope="module")
def planted():
    rng = np.random.default_rng(1)
    return stacked([chain(-2.5, 20_000, rng), chain(-1.8, 3000, rng, changed(CHAIN, (1, 5), 1.2))])


@pytest.fixture(scope="module")
def planted_tests(planted):
    return edge_tests(planted)


def on_the_brink(estimator, inside):
    """A group's network, and the same with one regression at a point where a slope has barely entered."""
    data = estimator.complete(inside)
    lassos = estimator.lassos(data, whole=EXACT)
    yield lassos.select().edges()
    best, slopes = lassos.paths.chosen[:, 0], np.abs(lassos.paths.coefficients[:, :, 1:])
    for j, k in np.argwhere(((slopes > 0) & (slopes < 2e-4)).any(axis=2)):
        yield lassos.at(np.where(np.arange(len(best)) == j, k, best)).edges()


def test_the_permutation_test_replays_r(shared):
    folder = shared / "reference/network/verbagg10_resampling"
    stored = json.loads((folder / "expected.json").read_text())
    nodes, expected = stored["nodes"], stored["nct"]
    answers = pl.read_csv(folder / "data.csv.gz").select(nodes).to_numpy().astype(np.int8)
    estimator = Estimator.of(unmerged(answers))
    first, *shuffled = (
        np.bincount(rows, minlength=len(answers)).astype(float)
        for rows in [expected["group1_rows0"], *expected["permutation_group1_rows0"]]
    )
    np.testing.assert_allclose(estimator.fit(first).weights, expected["weights1"], atol=0.01)
    np.testing.assert_allclose(estimator.fit(1 - first).weights, expected["weights2"], atol=0.01)
    permuted = np.array([contrasts(estimator, inside) for inside in shuffled])

    # R stops its fits early, so in one permutation it misses a slope of 0.0001 and takes another point.
    wanted = np.column_stack([expected["M_perm"], expected["S_perm"]])
    (other,) = np.flatnonzero((np.abs(np.abs(permuted[:, :2]) - wanted) > 0.01).any(axis=1))
    sides = (list(on_the_brink(estimator, inside)) for inside in (shuffled[other], 1 - shuffled[other]))
    moved = np.array([between(one, two) for one, two in itertools.product(*sides)])
    misses = np.abs(np.abs(moved[:, :2]) - wanted[other]).max(axis=1)
    assert misses.min() < 0.01

    found = tally(contrasts(estimator, first), permuted, len(nodes))
    assert found.structure == pytest.approx(expected["M"], abs=0.01)
    assert p_values(found.structure, found.replicates) == pytest.approx(expected["M_p"])
    assert found.strength.p[0] == pytest.approx(expected["S_p"])
    pairs = [frozenset((nodes[a], nodes[b])) for a, b in zip(*np.triu_indices(len(nodes), 1), strict=True)]
    edge_p = {frozenset((test["node1"], test["node2"])): test["p"] for test in expected["edge_tests"]}
    np.testing.assert_allclose(found.edges.p, [edge_p[pair] for pair in pairs])

    permuted[other] = moved[misses.argmin()]
    found = tally(
        between(np.array(expected["weights1"]), np.array(expected["weights2"])), permuted, len(nodes)
    )
    assert abs(found.strength.difference[0]) == pytest.approx(expected["S"])
    for k, measure in enumerate(("strength", "expected_influence")):
        tests = found.centralities[measure]
        np.testing.assert_allclose(tests.p, np.array(expected["centrality_p"])[:, k])
        np.testing.assert_allclose(tests.difference, np.array(expected["centrality_difference"])[:, k])


def test_one_edge_is_the_three_way_interaction_of_a_log_linear_model():
    cells = np.array([[g, a, b] for g in (0, 1) for a in (0, 1) for b in (0, 1)])
    counts = np.array([4000, 500, 300, 90, 700, 60, 80, 45])
    g, a, b = cells.T
    design = np.column_stack([g * 0 + 1, g, a, b, g * a, g * b, a * b, g * a * b])
    null = sm.GLM(counts, design[:, :-1], sm.families.Poisson()).fit()
    interaction = np.linalg.solve(design, np.log(counts))[-1]
    data = pl.DataFrame({"group": g, "a": a, "b": b, "n": counts})
    found = edge_tests(data, count="n", test="score").row(0, named=True)
    assert found["z"] ** 2 == pytest.approx(null.deviance, rel=0.01)
    assert (found["difference"], found["se"]) == pytest.approx(
        (interaction, np.sqrt((1 / counts).sum())), rel=0.01
    )


def test_a_planted_difference_is_found_and_its_neighbours_are_not_blamed(planted):
    tables = compared(planted).tables
    differing = tables["group_edge_tests"].filter("differs")
    assert differing.select("a", "b", "together").rows() == [("x01", "x05", "more")]
    assert differing["ratio_low"][0] < np.exp(1.2) < differing["ratio_high"][0]
    assert tables["group_tests"].select("group", "against", "structure_p").rows() == [("1", "0", 1 / 200)]


def test_a_difference_is_clear_if_its_interval_excludes_1():
    rng = np.random.default_rng(0)
    parts = [chain(-2, 3000, rng), chain(-2, 3000, rng, changed(CHAIN, (0, 4), 0.7))]
    found = edge_tests(stacked(parts), fdr=0.5).filter("differs")
    assert set(found["clear"]) == {True, False}
    assert found["clear"].equals((found["ratio_low"] > 1) | (found["ratio_high"] < 1))


def test_stronger_edges_show_in_global_strength_and_in_their_items():
    rng, weights = np.random.default_rng(2), CHAIN.copy()
    weights[:3, :3] *= 1.7
    data = stacked([chain(-2, 20_000, rng), chain(-2.4, 20_000, rng, weights)])
    usual = compared(data).tables["group_centrality_tests"].filter("differs", measure="Strength")
    assert "x01" in usual["item"] and set(usual["item"]) <= {"x00", "x01", "x02"}
    tables = compared(data, test="score").tables
    assert tables["group_tests"]["strength_p"][0] < 0.001 < tables["group_tests"]["strength_difference"][0]
    central = tables["group_centrality_tests"].filter("differs", measure="Strength")
    assert set(central["item"]) == {"x00", "x01", "x02"}
    assert central.filter(item="x01")["difference"][0] == pytest.approx(0.7, abs=0.15)


@pytest.mark.parametrize(
    "case",
    [cases.one_edge, cases.five_groups, cases.weighted, cases.clustered, cases.paired, cases.gaps],
    ids=lambda case: case.__name__,
)
def test_edge_statistics_are_standard_normal_when_edges_are_equal(case):
    z = []
    for seed in range(40 if case is cases.one_edge else 4):
        data, options = case(np.random.default_rng(seed))
        z += [
            found.edges.z for found in compared(data, test="score", **options).comparison.differences.values()
        ]
    z = np.concatenate(z)
    assert abs(z.mean()) < 0.35
    assert 0.75 < z.std() < 1.25


def test_ignoring_clusters_or_age_would_raise_false_alarms():
    rng = np.random.default_rng(3)
    for (data, _), options in ((cases.clustered(rng), {"psu": "psu"}), (cases.aged(rng), {"adjust": "age"})):
        naive, right = edge_tests(data, items="x*", test="score"), edge_tests(data, **options)
        assert (right["z"] ** 2).mean() < 1.5 < (naive["z"] ** 2).mean()


def test_only_the_permutation_test_takes_prevalences_for_edges():
    runs = [np.random.default_rng(seed) for seed in range(24)]
    by_score = sum(cases.rejections(cases.one_edge, rng)["structure"] for rng in runs)
    permuting = partial(cases.one_edge, test="permutation", permutations=19)
    assert by_score <= 3 < 7 <= sum(cases.rejections(permuting, rng)["structure"] for rng in runs)


@pytest.mark.parametrize("need", ["normal", "skewed", "classes"])
def test_a_merely_poorer_group_is_not_linked_differently(need):
    def rejected(**given):
        case = partial(cases.poorer, need=need, rows=30_000, **given)
        return np.mean([list(cases.rejections(case, np.random.default_rng(s)).values()) for s in range(5)], 0)

    assert rejected().max() <= 0.2 and rejected(test="score")[1] >= 0.8
    assert rejected(planted=0.6)[0] == 1


def test_reversing_items_changes_no_allowance_for_need():
    data, _ = cases.poorer(np.random.default_rng(0))
    turned = data.with_columns(pl.col("x00", "x03") == 0)
    np.testing.assert_allclose(edge_tests(turned)["z"].abs(), edge_tests(data)["z"].abs(), atol=0.02)


def test_a_gap_in_prevalence_is_named_only_if_it_is_clear():
    def finding(shift):
        result = compared(cases.poorer(np.random.default_rng(1), shift=shift)[0])
        (section,) = (part for part in result.output().sections if part.title.endswith("in each group?"))
        return section.finding(result.tables)

    assert finding(0).startswith("No problem") and finding(0.5).startswith("The widest clear gap")


def test_pairing_sharpens_the_test():
    data, options = cases.paired(np.random.default_rng(4))
    assert (edge_tests(data, **options)["se"] < 0.75 * edge_tests(data, items="x*")["se"]).all()


def test_copies_of_a_household_add_no_evidence(planted):
    few = planted.sample(5000, seed=1).with_row_index("id")
    once, thrice = (edge_tests(pl.concat([few] * k), id="id", test="score") for k in (1, 3))
    np.testing.assert_allclose(thrice["z"], once["z"], atol=0.03)
    once, thrice = (edge_tests(pl.concat([few] * k), id="id") for k in (1, 3))
    assert (thrice["z"] ** 2).sum() < 1.05 * (once["z"] ** 2).sum()


def test_order_counts_scale_and_jobs_change_nothing(planted, planted_tests):
    weight = pl.when(pl.col("group") == 0).then(250.0).otherwise(3.0)
    for data, options in [
        (planted.sample(fraction=1, shuffle=True, seed=1).select(planted.columns[::-1]), {"jobs": 2}),
        (planted.group_by(pl.all()).len(), {"count": "len"}),
        (planted.with_columns(w=weight), {"weight": "w"}),
    ]:
        np.testing.assert_allclose(edge_tests(data, **options)["z"], planted_tests["z"], atol=1e-3)


def test_swapping_the_groups_flips_the_signs(planted, planted_tests):
    swapped = edge_tests(planted.with_columns(group=1 - pl.col("group")))
    np.testing.assert_allclose(swapped["z"], -planted_tests["z"], atol=1e-3)


def test_a_groups_network_is_that_of_its_own_rows(planted):
    alone = fit_network(planted.filter(group=1).drop("group"))
    np.testing.assert_allclose(compared(planted).comparison.networks["1"].weights, alone.weights, atol=1e-9)


def test_group_prevalences_are_domain_estimates():
    data, options = cases.clustered(np.random.default_rng(6))
    data = data.with_columns(w=1.0 + pl.col("psu") % 4)
    found = compared(data, weight="w", **options).tables["group_prevalence"].filter(group="1", item="x03")
    inside = data.filter(group=1)
    share = np.average(inside["x03"], weights=inside["w"])
    totals = inside.group_by("psu").agg(total=(pl.col("w") * (pl.col("x03") - share)).sum())["total"]
    se = np.sqrt(60 / 59 * (totals**2).sum()) / inside["w"].sum()
    assert found.select("share", "se").row(0) == pytest.approx((share, se))


@pytest.mark.parametrize("test", ["trait", "score", "permutation"])
def test_rare_absent_unasked_and_duplicate_items_raise_no_alarm(test):
    rng = np.random.default_rng(5)
    row, small = pl.int_range(pl.len()), pl.col("group") == 1
    data = stacked([chain(-2, 3000, rng, CHAIN[:4, :4]), chain(-2, 200, rng, CHAIN[:4, :4])]).with_columns(
        never=pl.lit(0),
        once=row == 3100,
        absent=~small & (row % 9 == 0),
        unasked=pl.when(~small).then(row % 7 == 0),
        copy=pl.col("x00"),
    )
    edges = compared(data, test=test, permutations=19).tables["group_edge_tests"]
    assert not edges["differs"].any()
    if test != "permutation":
        assert edges.filter(pl.col("a").is_in(["never", "unasked", "absent"]))["p"].is_null().all()


@pytest.mark.parametrize("groups", [2, 3])
def test_an_item_that_one_group_was_not_asked_leaves_the_others_comparable(planted, groups):
    group = pl.when(pl.col("group") == 0).then(pl.int_range(pl.len()) % (groups - 1) * 2).otherwise(1)
    data = planted.with_columns(pl.when(pl.col("group") == 0).then("x07"), group=group)
    found = edge_tests(data).filter(group="1")
    assert found.filter("differs").select("a", "b").rows() == [("x01", "x05")]
    assert found["p"].is_null().to_list() == (found["b"] == "x07").to_list()


def test_permuting_paired_and_clustered_rows_finds_a_planted_difference():
    data, options = cases.paired(np.random.default_rng(7), planted=4)
    data = data.with_columns(psu=pl.col("id") // 20, w=1 + pl.col("id") % 3)
    found = edge_tests(data, test="permutation", permutations=39, psu="psu", weight="w", **options)
    assert found.filter(a="x00", b="x04").select("together", "p").row(0) == ("more", 1 / 40)
    assert found["p"].median() > 0.3


@pytest.mark.parametrize(
    ("blank", "small", "wanted"),
    [
        (7, 5, {"0": 19_988, "1 + (small groups)": 3012}),
        (7, 40, {"0": 19_953, "1": 3000, "(small groups)": 47}),
        (50, 5, {"0": 19_945, "1 + (small groups)": 3005}),
    ],
)
def test_small_groups_are_pooled_and_many_blanks_left_out(planted, blank, small, wanted):
    row = pl.int_range(pl.len())
    named = pl.when(row < small).then(pl.format("typo {}", row % 4)).when(row >= small + blank)
    result = compared(planted.with_columns(group=named.then(pl.col("group").cast(pl.String))))
    usage = result.comparison.usage
    assert dict(result.tables["groups"].select("group", "rows").rows()) == wanted
    assert usage.used == sum(wanted.values()) == len(planted) - usage.left_out.get("with no group", 0)


def test_the_strength_test_allows_for_thresholds_that_lean_towards_each_psu():
    """Against a jackknife that fits the thresholds again without each PSU."""
    data, options = cases.clustered(np.random.default_rng(1), psus=24)
    result = compared(data, **options, test="score")
    answers, group, psu = (
        data.select(result.items).to_numpy(),
        data["group"].to_numpy(),
        data["psu"].to_numpy(),
    )
    terms, feature = sm.add_constant(answers), (answers @ np.sign(result.weights) * answers).sum(axis=1) / 2
    chance = sm.Logit(group, terms).fit(disp=0).predict()
    direction = sm.WLS(feature, terms, chance * (1 - chance)).fit().resid
    left_out = np.empty(len(data))
    for rows in psu == np.arange(24)[:, None]:
        left_out[rows] = sm.Logit(group[~rows], terms[~rows]).fit(disp=0).predict(terms[rows])
    score = (group - chance) @ direction
    plain, jackknife = (
        score / np.linalg.norm(np.bincount(psu, (group - fitted) * direction))
        for fitted in (chance, left_out)
    )
    z = result.comparison.differences["1"].strength.z[0]
    assert abs(z - jackknife) < abs(z - plain) / 2


def test_faults_name_their_remedy(planted):
    with pytest.raises(InputError, match=r"'group' needs two groups.*only '0'"):
        compared(planted.head(20_010))
    with pytest.raises(InputError, match="no column 'grop'"):
        compared(planted, by="grop", items="x*")
    with pytest.raises(InputError, match="by='district'"):
        fit_network(planted).compare()


def test_limits_are_refused(planted):
    many = planted.with_columns(group=pl.format("area {}", pl.int_range(pl.len()) % 101))
    with pytest.raises(InputError, match=r"101 groups.*the limit is 100"):
        compared(many)
    with pytest.raises(InputError, match=r"101 categories.*the limit is 100"):
        fit_network(many, subgroups="group").subgroups()
    with pytest.raises(InputError, match=r"121 items.*the limit is 120"):
        compared(stacked(np.zeros((2, 40, 121), np.int8)))


def test_a_group_called_all_is_not_taken_for_everyone(planted):
    named = planted.with_columns(pl.col("group").replace_strict({0: "all", 1: "some"}))
    assert list(compared(named).comparison.networks) == ["all (group)", "some"]


@given(st.lists(st.one_of(st.floats(0, 1), st.just(np.nan)), min_size=1, max_size=30))
def test_false_discovery_rates_match_scipy(values):
    p = np.array(values)
    known, found = ~np.isnan(p), false_discovery_rates(p)
    assert np.isnan(found[~known]).all()
    np.testing.assert_allclose(found[known], stats.false_discovery_control(p[known]) if known.any() else [])


def shuffles(psu, inside, household=None):
    design = Design(np.ones(len(psu)), psu=psu)
    shuffle, rng = Permutation.of(design, household, inside.astype(int), inside), np.random.default_rng(0)
    return np.array([shuffle.draw(rng) for _ in range(300)])


def test_permutations_keep_psus_whole():
    drawn = shuffles(np.repeat(np.arange(10), 4), np.arange(40) < 12).reshape(300, 10, 4)
    assert (drawn == drawn[:, :, :1]).all()
    assert (drawn.sum(axis=(1, 2)) == 12).all()
    np.testing.assert_allclose(drawn.mean(axis=0), 0.3, atol=0.1)


def test_permutations_stay_within_a_psu_that_holds_both_groups():
    drawn = shuffles(np.repeat(np.arange(10), 4), np.arange(40) % 4 == 0).reshape(300, 10, 4)
    assert (drawn.sum(axis=2) == 1).all()
    np.testing.assert_allclose(drawn.mean(axis=0), 0.25, atol=0.1)


def test_permutations_swap_a_households_rows_in_step_with_its_psu():
    rows = np.arange(40)
    drawn = shuffles(rows // 8, rows % 2 == 0, rows // 2).reshape(300, 5, 4, 2)
    assert (drawn.sum(axis=3) == 1).all()
    assert (drawn == drawn[:, :, :1]).all()
    np.testing.assert_allclose(drawn.mean(axis=0), 0.5, atol=0.1)
