"""What users bring: awkward columns, designs, orders and mistakes."""

import networkx as nx
import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.metrics import adjusted_rand_score, roc_auc_score

from benchmarks.network_validity import frame, small_truth
from hardship import fit_network
from hardship.analyses.network import graph
from hardship.analyses.network.joint import exact
from hardship.compute.parallel import generator
from hardship.disclosure.release import release
from hardship.errors import InputError
from hardship.report.facts import text_of

ANSWERS = exact.draw(*small_truth(), 3000, np.random.default_rng(0))
DATA = frame(ANSWERS)
ROW = pl.int_range(3000)


def whole(data, **options):
    return fit_network(data, **options).bootstrap(8).stability(19).predictability().check().what_if()


AWKWARD = {
    "two columns": DATA.select("x0", "x1"),
    "constant columns": DATA.with_columns(never=0, always=1, once=ROW == 5),
    "only constants": pl.DataFrame({"a": [0] * 30, "b": [1] * 30}),
    "one item that varies": DATA.select("x0", never=0),
    "a rare service": DATA.with_columns(rare=ROW < 2),
    "no edges": frame((np.random.default_rng(1).random((500, 4)) < 0.3).astype(np.int8)),
    "disconnected": DATA.select("x0", "x1", y0=pl.col("x0").reverse(), y1=pl.col("x1").reverse()),
    "duplicates": DATA.with_columns(copy="x0", opposite=1 - pl.col("x1")),
    "three rows": DATA.head(3),
    "more items than rows": frame((np.random.default_rng(2).random((12, 15)) < 0.4).astype(np.int8)),
    "an item that is nearly all gaps": DATA.head(300).with_columns(
        x5=pl.when(pl.int_range(300) < 3).then("x5")
    ),
}


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_input_simply_works(case):
    network = whole(AWKWARD[case], **({"missing": "x5=blank"} if "nearly all gaps" in case else {}))
    output = network.output()
    assert np.isfinite(network.weights).all()
    assert len(output.exact_tables["edges"]) == np.count_nonzero(network.weights) // 2
    tables = {name: table.data for name, table in release(output.sheets, network.options).items()}
    for section in output.sections:
        text = text_of(section.finding(tables))
        assert text.endswith(".") and "nan" not in text.split()
        assert not section.detail or "nan" not in section.detail(tables).split()
        for figure in section.figures:
            figure.draw(tables)


def test_perfect_prediction_is_marked_and_gets_no_odds_ratio():
    majority = pl.sum_horizontal("x3", "x4", "x5") >= 2
    data = DATA.with_columns(copy="x0", subset=(pl.col("x2") == 1) & (ROW % 2 == 0), majority=majority)
    edges = fit_network(data).tables["edges"]
    marked = edges.filter("unbounded")
    assert {("copy", "x0"), ("subset", "x2"), ("majority", "x3")} <= set(marked.select("a", "b").rows())
    assert marked["odds_ratio"].is_null().all() and marked["refit_high"].is_null().all()
    assert not edges.filter(a="x1", b="x2")["unbounded"].item()


def assert_same_tables(one, other):
    assert one.keys() == other.keys()
    for name in one:
        assert_frame_equal(one[name], other[name], abs_tol=1e-7)


def test_order_of_rows_and_columns_jobs_and_counts_change_nothing(tmp_path):
    wanted = whole(DATA, jobs=1).tables
    shuffled = DATA.sample(fraction=1, shuffle=True, seed=1).select(reversed(DATA.columns))
    shuffled.with_row_index("home").write_csv(tmp_path / "rows.csv")
    assert_same_tables(whole(tmp_path / "rows.csv", id="home", jobs=2).tables, wanted)
    assert_same_tables(whole(DATA.group_by(DATA.columns).len("n"), count="n").tables, wanted)
    assert_same_tables(whole(DATA.to_pandas().assign(w=2.5), weight="w").tables, wanted)


def test_the_scale_of_weights_changes_nothing():
    data = DATA.with_columns(
        w=np.random.default_rng(1).lognormal(size=3000), unit=ROW // 30, layer=ROW // 300
    )
    options = {"weight": "w", "psu": "unit", "strata": "layer"}
    assert_same_tables(
        whole(data.with_columns(pl.col("w") * 1e6), **options).tables, whole(data, **options).tables
    )


def test_rows_left_out_are_counted():
    gappy = ANSWERS.copy()
    gappy[:40, 0] = gappy[40:45] = -1
    data = frame(gappy, w=np.arange(3000) < 2997)
    dropped = fit_network(data, gaps="drop", weight="w")
    assert dropped.coding.usage.left_out == {"with a weight of 0": 3, "with a missing answer": 45}
    np.testing.assert_array_equal(dropped.weights, fit_network(DATA[45:2997]).weights)
    assert fit_network(data, weight="w").coding.usage.used == 2992


def test_households_with_several_rows_count_once_for_disclosure():
    network = fit_network(frame(np.repeat(ANSWERS, 3, axis=0), home=np.arange(9000) // 3), id="home")
    np.testing.assert_array_equal(network.responses.cells, fit_network(DATA).responses.cells)


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        (DATA.select("x0"), {}, "at least two yes/no columns"),
        (DATA.with_columns(x1=pl.lit(None, pl.Int8)), {}, "'x1' has no answer"),
        (
            DATA.with_columns(x1=pl.when(ROW < 4).then(9).otherwise("x1")),
            {},
            r"'x1'.*'9' \(4 rows\).*--missing 9",
        ),
        (DATA.head(1), {}, "fewer than two rows"),
        (DATA, {"hold": "x9"}, "no column 'x9'"),
        (DATA, {"target": "x0,x1"}, "--target"),
        (DATA, {"groups": {"rent": "housing"}}, "names none of the items"),
        (DATA, {"groups": {"a": ["x0"], "b": ["x0"]}}, "Keep one group"),
        (
            DATA.with_columns(street=pl.format("s{}", ROW)),
            {"adjust": "street"},
            "categories in column 'street'",
        ),
        (frame(np.zeros((2, 301), np.int8)), {}, "limit is 300"),
        (frame(np.zeros((2, 12), np.int8)), {"hold": "x*"}, "limit is 10"),
        (
            DATA.with_columns(street=pl.format("s{}", ROW % 55), school=pl.format("s{}", ROW % 56)),
            {"adjust": "street,school"},
            "limit is 100",
        ),
    ],
)
def test_faults_name_their_remedy(data, options, message):
    with pytest.raises(InputError, match=message):
        fit_network(data, **options)


def test_held_out_scores_match_a_fit_to_the_other_rows():
    network = fit_network(DATA).predictability()
    sample = network.responses
    test = sample.design.subsample(1 / 3, generator(network.options.seed, "holdout")) * sample.counts
    assert test.sum() == pytest.approx(1000)
    model = fit_network(frame(sample.patterns.values, n=np.round(sample.counts - test)), count="n").model
    chances = model.field.log_odds(sample.patterns).round(9)
    for j, item in enumerate(network.items):
        wanted = roc_auc_score(sample.patterns.values[:, j], chances[:, j], sample_weight=test)
        assert network.tables["predictability"].filter(item=item)["auc_graph"][0] == pytest.approx(wanted)


def test_own_grouping_is_compared():
    network = fit_network(
        DATA, groups={"X0": "Money", "x1": "money ", "x2": "Care", "x3": "Care", "x4": "Care"}
    )
    wanted = adjusted_rand_score([0, 0, 1, 1, 1], network.communities[:5])
    assert network.tables["grouping"]["adjusted_rand"][0] == pytest.approx(wanted)


def test_bridge_centrality_matches_networkx():
    rng = np.random.default_rng(3)
    upper = np.triu(rng.normal(size=(9, 9)) * (rng.random((9, 9)) < 0.5), 1)
    weights, membership = upper + upper.T, np.arange(9) // 3
    peer = nx.from_numpy_array(np.divide(1, np.abs(weights), where=weights != 0, out=np.zeros((9, 9))))
    passed, distances = np.zeros(9), np.zeros(9)
    for a, b in zip(*np.nonzero(membership[:, None] != membership), strict=True):
        length, route = nx.single_source_dijkstra(peer, a, b)
        passed[route[1:-1]] += 0.5
        distances[a] += length / 6
    _, _, closeness, betweenness = graph.bridges(weights, membership)
    np.testing.assert_allclose([closeness, betweenness], [1 / distances, passed])
