import json
import pickle
import random
from xml.etree import ElementTree

import numpy as np
import polars as pl
import pytest
from openpyxl import load_workbook
from polars.testing import assert_frame_equal

import hardship
from benchmarks.simulated.takeup import simulate
from hardship.analyses.takeup.options import TakeupOptions
from hardship.analyses.takeup.rows import approach
from hardship.errors import InputError

PREDICTIONS = ["p_none", "p_ica", "p_full", "p_spread"]


def test_the_command_writes_a_report_with_every_section_and_a_picture_per_village(
    villages, command, open_page, tmp_path
):
    files = [tmp_path / name for name in ("nodes.csv", "edges.csv", "panel.csv")]
    for table, file in zip(villages, files, strict=True):
        table.with_columns(pl.col("village").replace("Village 1", "<b>&../x")).write_csv(file)
    columns = ["--id", "household", "--target", "joined", "--group", "village", "--leader", "leader"]
    status, printed = command(
        "takeup",
        *files[:2],
        *columns,
        "--panel",
        files[2],
        "--folds",
        2,
        "--repeats",
        1,
        "--out",
        tmp_path / "out",
    )
    assert status == 0, printed
    private = tmp_path / "out" / "private"
    assert {"household", *PREDICTIONS} <= set(pl.read_csv(private / "rows.csv").columns)
    pictures = [ElementTree.parse(file) for file in (private / "villages").iterdir()]
    assert len(pictures) == 6
    text = open_page(tmp_path / "out" / "share" / "appendix.html").inner_text("body")
    for words in (
        "whom should we tell first?",
        "private/villages/",
        "optimistic",
        "iterative classification",
    ):
        assert words in text
    status, printed = command(
        "score", tmp_path / "out", *files[:2], "--tell", 2, "--out", tmp_path / "scores"
    )
    assert status == 0, printed
    assert pl.read_csv(tmp_path / "scores" / "private" / "rows.csv")["tell_first"].count() == 12


def test_the_report_copes_when_everything_is_withheld(villages, fit, tmp_path):
    result = fit(*villages[:2], panel=villages[2], skip="none", min_households=10**8)
    assert "Too few households" in result.save(tmp_path).read_text()
    assert not list((tmp_path / "share").glob("figures/*"))


@pytest.mark.parametrize("learner", ["logistic", "forest"])
def test_a_saved_model_scores_a_new_village_as_the_fit_did(villages, fit, tmp_path, learner):
    nodes, edges, _ = villages
    new = pl.col("village") == "Village 6"
    result = fit(
        nodes.with_columns(pl.when(~new).then("joined")), edges, skip="paper,limited,tell", learner=learner
    )
    (tmp_path / "model.json").write_text(result.model.model_dump_json())
    # The ties of all villages are given, and their ids overlap with the new village's.
    scored = hardship.load(tmp_path).score(nodes.filter(new).drop("joined"), edges, listed_only=True).rows
    assert_frame_equal(scored[PREDICTIONS], result.rows.filter(new)[PREDICTIONS], abs_tol=1e-6)


@pytest.fixture(scope="module")
def larger(fit):
    """A fit on enough households to learn from the neighbours."""
    return fit(*simulate(16, 150, np.random.default_rng(2))[:2], skip="paper,spread")


def test_scoring_uses_the_outcomes_known_so_far(villages, larger):
    nodes, edges, _ = villages
    half, tenth = pl.col("household") % 2 == 0, pl.col("household") % 10 == 0
    hopeful, bleak = (
        larger.model.score(nodes.with_columns(joined=pl.when(half).then(value)), edges).rows
        for value in (~tenth, tenth)
    )
    assert hopeful["p_none"].equals(bleak["p_none"]) and hopeful["p_ica"].equals(bleak["p_ica"])
    assert hopeful["p_full"].mean() > bleak["p_full"].mean() + 0.05


def test_plans_for_a_programme_under_way_hold_only_those_yet_to_choose(villages, fit, tmp_path):
    nodes, edges, _ = villages
    model = fit(nodes, edges, tell=3, pass_rate=0.9).model
    decided = (pl.col("household") % 3 > 0) | (pl.col("village") == "Village 1")
    under_way = nodes.with_columns(joined=pl.when(decided).then("joined"))
    plan = model.score(under_way, edges, tell=3, budget=0.2)
    waiting = plan.rows.filter(pl.col("joined").is_null())
    assert waiting["tell_first"].count() == plan.rows["tell_first"].count() == 15
    total = plan.tables["forecast"].row(0, named=True)
    assert total["candidates"] == waiting.height
    assert total["expected"] == pytest.approx(waiting["p_full"].mean())
    assert total["approached"] == pytest.approx(0.2, abs=0.01)
    # At this rate word reaches nearly all, so about the willing among those waiting join.
    simulated = plan.tables["telling"].filter(strategy="chosen")["take_up"].max()
    assert simulated == pytest.approx(waiting["p_willing"].mean(), rel=0.1)
    assert "20% of those who have yet to choose" in plan.save(tmp_path).read_text()
    assert model.score(under_way, edges).rows.drop_nulls("joined")["approach"].sum() == 0

    over = model.score(nodes, edges, tell=3)
    assert over.rows.drop_nulls("tell_first")["joined"].to_list() == [0] * 18
    assert "telling" not in over.tables
    assert over.tables["forecast"]["expected"][0] == pytest.approx(over.rows["p_ica"].mean())


def test_a_roll_of_joiners_gets_a_list_but_no_chances(villages, larger, tmp_path):
    nodes, edges, _ = villages
    roll = nodes.with_columns(joined=pl.when(pl.col("joined") == 1).then(1))
    for options in ({}, {"missing": "blank"}):
        with pytest.raises(InputError, match=r"'joined'.*nobody who declined.*--no joined=blank"):
            larger.model.score(roll, edges, **options)
    nodes, edges, _ = simulate(3, 300, np.random.default_rng(3))
    joiner, last = pl.col("joined") == 1, pl.col("village") == "Village 3"
    mixed = nodes.with_columns(joined=pl.when(joiner | ~last).then("joined"))
    with pytest.raises(InputError, match=r"nobody who declined in the villages '?Village 3'?,"):
        larger.model.score(mixed, edges)
    begun = mixed.with_columns(joined=pl.when(~last | ((joiner & last).cum_sum() <= 5)).then("joined"))
    assert larger.model.score(begun, edges).rows.filter(last)["joined"].sum() == 5

    roll = nodes.with_columns(joined=pl.when(joiner).then(1))
    plan = larger.model.score(roll, edges, no="joined=blank", budget=0.2)
    assert plan.rows.equals(larger.model.score(nodes, edges, budget=0.2).rows)
    plan.save(tmp_path)
    listed = str([list(sheet.values) for sheet in load_workbook(tmp_path / "private" / "list.xlsx")])
    assert "Reason 1" in listed and "Chance of joining" not in listed


def test_scoring_reads_the_ties_as_the_fit_did(villages, fit):
    nodes, edges, _ = villages
    model = fit(nodes, edges, relation="").model
    assert_frame_equal(model.score(nodes, edges).rows, model.score(nodes, edges.drop("relation")).rows)
    own_names = edges.rename({"relation": "kind", "source": "asks", "target": "asked"}).with_columns(wave=1)
    model = fit(nodes, own_names, relation="kind", ends="asks,asked").model
    assert_frame_equal(model.score(nodes, own_names).rows, fit(nodes, edges).model.score(nodes, edges).rows)


def test_the_forecast_of_a_lone_household_cannot_be_had_from_the_total(villages, whole, tmp_path):
    nodes, edges, _ = villages
    nodes = pl.concat([nodes, nodes.head(1).with_columns(village=pl.lit("Lone farm"))])
    whole.model.score(nodes, edges, exact="all").save(tmp_path)
    shared = pl.read_csv(tmp_path / "share" / "tables" / "forecast.csv")
    assert shared.height == 7 and shared["rows"][1:].sum() == shared["rows"][0] == len(nodes)
    assert "Lone farm" not in (tmp_path / "share" / "report.html").read_text()


def test_neither_a_few_late_joiners_nor_a_few_unknown_outcomes_can_be_worked_out(villages, fit, tmp_path):
    nodes, edges, _ = villages
    sizes = nodes.group_by("village").len()
    # Ten join in each village in the first period, and one more in the second: six in all.
    panel = pl.concat(sizes.select("village", t=t, share=(9 + t) / pl.col("len")) for t in (1, 2))
    nodes = nodes.with_columns(pl.when(pl.int_range(pl.len()) >= 3).then("joined"))
    fit(nodes, edges, panel=panel, exact="all").save(tmp_path)
    assert pl.read_csv(tmp_path / "share" / "tables" / "panel.csv")["observed"].null_count() >= 1
    assert pl.read_csv(tmp_path / "private" / "tables" / "rows_used.csv")["count"].to_list() == [
        len(nodes) - 3,
        3,
    ]
    counts = pl.read_csv(tmp_path / "share" / "tables" / "network.csv")
    assert counts.filter(what="households with an unknown outcome")["count"].count() == 0


def test_ties_at_a_budget_follow_the_seed():
    def flagged(seed):
        options = TakeupOptions.parse({"id": "id", "target": "joined", "budget": "20%", "seed": seed})
        return approach({"p": np.full(50, 0.3)}, "p", np.zeros(50, bool), options).tolist()

    assert sum(flagged(1)) == sum(flagged(2)) == 10
    assert flagged(1) == flagged(1) != flagged(2)


def test_pictures_and_other_learners_repeat_and_leave_the_global_generators_alone(villages, fit):
    before = random.getstate(), pickle.dumps(np.random.get_state())
    files = fit(*villages[:2], tell=2, compare="pcr,svm_linear,svm_rbf").output().private_files
    draw = next(iter(files.values()))
    assert draw() == draw()
    assert (random.getstate(), pickle.dumps(np.random.get_state())) == before


def test_results_pickle_after_they_were_shown(villages, whole):
    for result in (whole, whole.model.score(*villages[:2])):
        result._repr_html_()
        copy = pickle.loads(pickle.dumps(result))
        assert_frame_equal(copy.rows, result.rows)
        assert_frame_equal(copy.tables["network"], result.tables["network"])


def test_scoring_refuses_absent_columns_and_damaged_models(villages, whole, tmp_path):
    nodes, edges, _ = villages
    with pytest.raises(InputError, match="'roof'"):
        whole.model.score(nodes.drop("roof"), edges)
    with pytest.raises(InputError, match="weighs the relations"):
        whole.model.score(nodes, edges.drop("relation"))
    stored = json.loads(whole.model.model_dump_json())
    stored["predictor"]["full"]["slopes"].pop()
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        hardship.load(tmp_path)


def test_costs_and_budgets_set_the_threshold(villages, fit):
    result = fit(*villages[:2], miss_cost=3)
    rows = result.rows
    assert rows["approach"].cast(bool).equals(rows["p_full"] >= 0.25)
    cost = (3 * rows["joined"] * (1 - rows["approach"]) + (1 - rows["joined"]) * rows["approach"]).mean()
    assert result.tables["approach"].filter(model="p_full")["cost"].item() == pytest.approx(cost)
    rows = fit(*villages[:2], budget=0.2).rows.sort("p_full", descending=True)
    assert rows["approach"].to_list() == [1] * (places := round(len(rows) / 5)) + [0] * (len(rows) - places)


def test_folds_hold_out_whole_villages_and_the_vault_is_apart(whole):
    assert whole.rows.group_by("village").agg(pl.col("fold").n_unique())["fold"].max() == 1
    last = whole.validation.splits[-1]
    assert (last.train.astype(int) + last.tests["test"] + last.tests["vault"] == 1).all()


def test_repeated_folds_differ_and_own_splits_may_be_a_table(villages, fit):
    own = pl.DataFrame({"split": [1, 1, 2], "village": ["Village 1", "village 2", "Village 3"]})
    result = fit(*villages[:2], repeats=3, splits=own)
    assert len({split.train.tobytes() for split in result.validation.splits[:6]}) > 2
    sizes = dict(villages[0]["village"].value_counts().rows())
    assert [split.train.sum() for split in result.validation.splits[-2:]] == [
        sizes["Village 1"] + sizes["Village 2"],
        sizes["Village 3"],
    ]


def test_accuracy_grows_with_the_outcomes_known_and_the_mean_stays_right(larger):
    limited = larger.tables["limited"]
    auc = limited["auc"].to_list()
    assert auc[0] < auc[3] < auc[-1] and auc[-1] > auc[0] + 0.02
    assert limited["overprediction"].abs().max() < 0.02


def test_the_relation_that_carries_take_up_gets_the_largest_weight(fit):
    rng, n = np.random.default_rng(0), 3000
    joined = np.repeat(rng.random(n // 2) < 0.3, 2) ^ (rng.random(n) < 0.2)
    nodes = pl.DataFrame({"household": np.arange(n), "village": np.arange(n) // 100, "joined": joined})
    ends = {"kin": np.arange(n) ^ 1} | {
        name: np.arange(n) // 100 * 100 + rng.integers(0, 100, n) for name in "ab"
    }
    edges = pl.concat(
        pl.DataFrame({"source": np.arange(n), "target": target, "relation": name})
        for name, target in ends.items()
    )
    best, second, _ = fit(nodes, edges, leader=None).tables["relations"].rows(named=True)
    assert best["relation"] == "kin" and best["low"] > second["high"]


def test_what_goes_to_a_cluster_holds_no_village_name(whole):
    assert b"Village 1" not in pickle.dumps(whole.validation.run)
