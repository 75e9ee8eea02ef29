"""The command, its report, and screening with the saved model."""

import json
import pickle

import numpy as np
import polars as pl
import pytest

from benchmarks.network_validity import aged_town, frame, small_truth
from hardship import fit_network, load
from hardship.analyses.network.joint import exact
from hardship.disclosure.release import release
from hardship.errors import InputError
from hardship.report.facts import text_of


def test_real_survey_gives_its_56_edges_and_a_clean_report(shared, command, open_page, tmp_path):
    data = shared / "reference/network/cfpb_hardship/data.csv.gz"
    status, printed = command("network", data, "--out", tmp_path, "--bootstrap", 20, "--stability", 19)
    assert status == 0, printed
    assert len(pl.read_csv(tmp_path / "private/tables/edges.csv")) == 56
    page = open_page(tmp_path / "share/appendix.html")
    assert "56 of the 190 pairs" in page.inner_text("body")
    figures = {file.stem for file in (tmp_path / "share/figures").iterdir()}
    assert figures >= {"graph", "prevalence", "edge_intervals", "strongest_edges", "stability"}
    assert len(load(tmp_path).items) == 20


def released(network):
    output = network.output()
    tables = {name: table.data for name, table in release(output.sheets, network.options).items()}
    return output, tables


def test_nothing_is_released_about_a_rare_service():
    answers = exact.draw(*small_truth(), 4000, np.random.default_rng(0))
    rare = (answers.sum(axis=1) >= 5) & (np.cumsum(answers.sum(axis=1) >= 5) <= 8)
    network = fit_network(frame(answers, shelter=rare)).bootstrap(10).predictability().check().what_if()
    output, tables = released(network)
    assert "shelter" in output.exact_tables["edges"]["a"]
    for name, table in tables.items():
        about = table.filter(pl.any_horizontal(pl.lit(False), pl.col(pl.String) == "shelter"))
        figures = about.select(pl.selectors.numeric() | pl.selectors.boolean()).drop("budget", strict=False)
        assert all(column.is_null().all() for column in figures), name
    assert not any("shelter" in text_of(section.finding(tables)) for section in output.sections)
    # The mean number of problems, and the likelihood without edges, would each give the count away.
    assert tables["prevalence"]["share"].null_count() == 1
    bands = tables["problem_counts"]
    start = int(bands["problems"][-1].removesuffix(" or more"))
    assert (answers.sum(axis=1) + rare > start).sum() >= 10
    assert bands["observed"].sum() == pytest.approx(1, abs=0.005)
    assert tables["models"].filter(edges=0)["loglik"].is_null().all()


def test_every_section_copes_when_all_is_withheld():
    data = frame(exact.draw(*small_truth(), 2000, np.random.default_rng(0)))
    network = (
        fit_network(data, min_households=10**8).bootstrap(5).stability(19).predictability().check().what_if()
    )
    output, tables = released(network)
    for section in output.sections:
        assert not any(character.isdigit() for character in text_of(section.finding(tables)))
        assert all(figure.draw(tables) is None for figure in section.figures)


def test_replicates_that_are_cut_are_reported(monkeypatch):
    monkeypatch.setattr("hardship.analyses.network.result._MOST_WORK", 1)
    data = frame(exact.draw(*small_truth(), 500, np.random.default_rng(0))[:, :3])
    methods = " ".join(
        section.method for section in fit_network(data).bootstrap().stability().output().sections
    )
    assert "100 replicates (fewer than the usual 1,000" in methods
    assert "250 replicates (fewer than the usual 2,500" in methods


def test_weak_edges_are_counted_and_not_drawn():
    data = frame(exact.draw(*small_truth(), 300_000, np.random.default_rng(0)))
    output, tables = released(fit_network(data, min_odds_ratio=1.5))
    assert tables["edges"]["drawn"].to_list() == [True] * 4 + [False] * 2
    assert "leaves out 2" in output.sections[1].detail(tables)
    assert fit_network(data, min_odds_ratio=1.5, draw="all").tables["edges"]["drawn"].all()


@pytest.fixture(scope="module")
def town():
    rows = aged_town(5000, np.random.default_rng(0))
    return rows.with_columns(home=pl.format("00{}", pl.int_range(5000)), kind=pl.int_range(5000) % 3)


def test_scoring_ranks_households_without_the_target(town, command, tmp_path):
    model = fit_network(town, id="home", adjust="age,kind", target="x0").model
    (tmp_path / "model.json").write_text(model.model_dump_json())
    town.write_csv(tmp_path / "new.csv")
    status, printed = command(
        "score", tmp_path / "model.json", tmp_path / "new.csv", "--out", tmp_path / "out"
    )
    assert status == 0, printed
    rows = pl.read_csv(tmp_path / "out/private/rows.csv", schema_overrides={"home": pl.String})
    assert rows["home"].equals(town["home"])
    assert rows["chance"].is_null().equals(town["x0"] == 1)
    assert town["age"].filter(rows["rank"] <= 50).min() > 80

    blind = model.score(town.drop("x0")).rows["chance"]
    assert blind.mean() == pytest.approx(town["x0"].mean(), abs=1e-6)
    np.testing.assert_allclose(blind.filter(town["x0"] == 0), rows["chance"].drop_nulls(), atol=1e-9)
    chances = np.sort(rows["chance"].drop_nulls())[::-1]
    reach = pl.read_csv(tmp_path / "out/private/tables/reach.csv").filter(budget=0.1)["reach"][0]
    assert reach == pytest.approx(
        np.interp(0.1 * len(chances), np.arange(1, len(chances) + 1), chances.cumsum()) / chances.sum()
    )
    with pytest.raises(InputError, match="lacks the model's 'x1', 'age'"):
        model.score(town.drop("x1", "age"))
    assert (
        model.score(town.with_columns(pl.col("kind").replace(2, 7))).rows["unknown_background"].sum() == 1666
    )
    with pytest.raises(InputError, match="'kind' mostly has categories that the model never saw"):
        model.score(town.with_columns(pl.col("kind") + 10))


@pytest.mark.parametrize(
    "damage",
    [
        {"thresholds": [0.0]},
        {"weights": np.triu(np.ones((4, 4)), 1).tolist()},
        {"background": {"columns": []}},
    ],
)
def test_a_damaged_model_is_refused(town, tmp_path, damage):
    stored = fit_network(town, id="home", adjust="age,kind").model.model_dump()
    (tmp_path / "model.json").write_text(json.dumps(stored | damage))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path / "model.json")


def test_the_function_acts_on_its_options_and_records_its_steps(town):
    network = fit_network(town, exclude="home,age", by="kind", permutations=19, bootstrap=3, budgets="20%")
    assert len(network.replicates.edges) == 3 and network.dropping is None
    assert list(network.comparison.networks) == ["0", "1", "2"]
    assert network.comparison.networks["0"].options.bootstrap is None
    options = network.bootstrap(5).stability(19).options
    assert (options.bootstrap, options.stability, options.budgets) == (5, 19, (0.2,))


def test_results_pickle_after_their_report_is_made(town):
    panel = town.with_columns(home=pl.int_range(5000) // 2, year=pl.int_range(5000) % 2)
    network = fit_network(panel, id="home", time="year", by="kind", subgroups="age", permutations=19)
    for result in (network, network.model.score(town)):
        tables = result.tables
        copied = pickle.loads(pickle.dumps(result)).tables
        assert tables and all(copied[name].equals(table) for name, table in tables.items())
