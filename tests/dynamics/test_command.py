"""The command, its report, and scoring with the saved model."""

import json
import pickle
import re

import numpy as np
import polars as pl
import pytest

from benchmarks.simulated.dynamics import ITEMS, example, panel
from hardship import InputError, fit_dynamics, load
from hardship.analyses.dynamics.model import Model
from hardship.analyses.dynamics.tabulating.chain import odds_ratios
from hardship.disclosure.release import release
from hardship.report.facts import Fact, Topic, parts_of, text_of

EXAMPLE = example(np.random.default_rng(0))
DATA = EXAMPLE.files["panel.csv"]
OPTIONS = {name: value for name, value in EXAMPLE.options.items() if name != "file"}
YEAR = pl.col("year")


@pytest.fixture(scope="module")
def result():
    return fit_dynamics(DATA, **OPTIONS, starts=2)


@pytest.fixture(scope="module")
def folder(result, tmp_path_factory):
    return result.save(tmp_path_factory.mktemp("dynamics")).parents[1]


def saved(data, **options):
    result = fit_dynamics(
        data, **{"id": "household", "time": "year", "items": list(ITEMS), "starts": 1} | options
    )
    return result, Model.model_validate_json(result.model.model_dump_json())


def findings(result):
    output = result.output()
    tables = {name: table.data for name, table in release(output.sheets, result.options).items()}
    for figure in (figure for section in output.sections for figure in section.figures):
        figure.draw(tables)
    return tables, " ".join(
        text_of(say(tables)) for s in output.sections for say in (s.finding, s.detail) if say
    )


def facts(result):
    """What the brief can quote."""
    tables = findings(result)[0]
    said = (part for section in result.output().sections for part in parts_of(section.finding(tables)))
    return {fact.topic: fact.text for fact in said if isinstance(fact, Fact)}


def test_the_brief_keeps_the_caveats_of_its_findings(result):
    plain = facts(result)
    assert "do not mean the same in every group" in plain.get(Topic.WHO, plain.get(Topic.WHERE))
    assert "gave no answers" not in plain[Topic.LEVEL] and "varied" not in plain[Topic.MOVEMENT]

    data, item = panel(np.random.default_rng(4), 1500), next(iter(ITEMS))
    first, last = data["year"].min(), data["year"].max()
    stays = pl.col("household") % 5 >= YEAR - first
    data = data.filter(stays).with_columns(
        pl.when((first == YEAR) & (pl.col("household") % 2 == 0)).then(1).otherwise(item).alias(item),
        year=YEAR + (last == YEAR),
    )
    blank = data.filter(year=first).select("household", year=YEAR - first + last + 2)
    gappy = saved(pl.concat([data, blank], how="diagonal"))[0]
    said = facts(gappy)
    assert "gave no answers then" in said[Topic.LEVEL]
    assert "do not mean the same in every period" in said[Topic.CHANGE]
    assert "time between interviews varied" in said[Topic.MOVEMENT]
    assert any(f"having no answers: {last + 2}." in section.method for section in gappy.output().sections)


def test_the_report_states_the_planted_findings(folder, open_page):
    report = open_page(folder / "share" / "report.html").inner_text("body")
    assert "“No car” do not mean the same in every group" in report and "every period" not in report
    assert re.search("falling in is [^“]* for “Nobody in work: yes”", report)
    text = open_page(folder / "share" / "appendix.html").inner_text("body")
    assert "answer differently from group to group on No car," in text
    assert "No item is clearly answered differently from wave to wave" in text
    assert "Entry: the clearest link is with Nobody in work" in text
    assert len(list(folder.glob("share/figures/*.svg"))) == 13


def test_the_scorecard_prints_on_one_page(folder, open_page):
    page = open_page(folder / "share" / "scorecard.html")
    assert page.locator(".questions > li").count() == len(ITEMS)
    assert page.pdf(format="A4").count(b"/Type /Page\n") == 1


def test_results_pickle_after_they_were_shown_and_saved(result, folder):
    scores = load(folder).score(DATA)
    for original in (result, scores):
        original._repr_html_()
        assert pickle.loads(pickle.dumps(original)).rows.equals(original.rows)


def test_steps_that_were_asked_for_are_saved_and_recorded(tmp_path):
    result, _ = saved(DATA.head(1200), invariance="none", jobs=1)
    assert not {"bootstrap", "invariance"} & set(result.tables)
    table, tests = result.bootstrap(3), result.invariance()
    result.save(tmp_path)
    settings = json.loads((tmp_path / "private" / "run.json").read_text())["settings"]
    assert (settings["bootstrap"], settings["invariance"]) == (3, "tests")
    assert pl.read_csv(tmp_path / "private" / "tables" / "bootstrap.csv").equals(table)
    assert pl.read_csv(tmp_path / "private" / "tables" / "invariance.csv").height == tests.height


def test_the_command_on_real_data(command, shared, tmp_path):
    file = shared / "data" / "panels" / "nlsy_teen_poverty_long.csv.gz"
    options = [
        "--id",
        "id",
        "--time",
        "wave",
        "--items",
        "pov",
        "--states",
        "1-2",
        "--transitions",
        "constant",
    ]
    status, printed = command(
        "dynamics",
        file,
        *options,
        "--covariates",
        "black",
        "--bootstrap",
        3,
        "--starts",
        2,
        "--out",
        tmp_path,
    )
    assert status == 0, printed
    fit = pl.read_csv(tmp_path / "private" / "tables" / "fit.csv")
    poor = pl.read_csv(file)["pov"]
    assert fit["loglik"][0] == pytest.approx(
        poor.sum() * np.log(poor.mean()) + (1 - poor).sum() * np.log(1 - poor.mean())
    )
    assert fit["states", "parameters", "chosen"].rows() == [(1, 1, False), (2, 8, True)]
    assert pl.read_csv(tmp_path / "private" / "rows.csv").height == len(poor)


def test_the_score_command_gives_the_fitted_posteriors(command, result, folder, tmp_path):
    DATA.sample(fraction=1, shuffle=True, seed=0).write_csv(tmp_path / "new.csv")
    status, printed = command("score", folder, tmp_path / "new.csv", "--out", tmp_path / "out")
    assert status == 0, printed
    scored, fitted = (
        pl.read_csv(tmp_path / "out" / "private" / "rows.csv"),
        result.rows.filter(pl.col("answered") > 0),
    )
    assert scored["household", "year"].equals(DATA["household", "year"])
    np.testing.assert_allclose(
        scored["p_deprived", "viterbi_state", "points"],
        fitted["p_deprived", "viterbi_state", "points"],
        atol=2e-7,
    )


def test_one_interview_is_scored_as_the_scorecard_does(folder):
    model = load(folder)
    rows = model.score(DATA.filter(year=2024).select(*ITEMS)).rows
    np.testing.assert_allclose(
        1 / (1 + np.exp(model.threshold - rows["points"].to_numpy())), rows["p_deprived"], atol=1e-4
    )
    assert (
        model.score(DATA.select(*ITEMS).clear(1)).rows["p_deprived", "state", "points"].row(0) == (None,) * 3
    )


def test_later_waves_go_on_with_the_last_transitions():
    data = panel(np.random.default_rng(1), 800, 6)
    result, model = saved(data.filter(YEAR < 2024))
    rows = model.score(data.filter(year=2026, household=1)).rows
    prior = result.initial @ result.transition[0] @ np.linalg.matrix_power(result.transition[1], 4)
    joint = prior * np.prod([result.response[item][:, data[item][5]] for item in ITEMS], axis=0)
    assert rows["p_deprived"].item() == pytest.approx(joint[1] / joint.sum(), abs=1e-7)
    with pytest.raises(InputError, match="whole number of steps after"):
        model.score(data.with_columns(YEAR - 3))


def test_a_model_from_a_wide_file_scores_either_layout():
    data = panel(np.random.default_rng(2), 500).drop("state").with_columns(-pl.col(*ITEMS) + 2)
    wide = data.pivot("year", index="household")
    result, model = saved(wide, time=None, yes={"*_20*": 1})
    for rows in (model.score(wide).rows, model.score(data, time="year").rows):
        assert rows["p_deprived"].to_list() == result.rows["p_deprived"].to_list()


def test_rules_are_saved_with_the_model(tmp_path):
    data = panel(np.random.default_rng(3), 500).with_columns(income=1000 - 600 * pl.col("No savings"))
    rules = '[indicators.low]\ncolumn = "income"\nbelow = 500\n'
    rules += "".join(
        f'[indicators.i{j}]\ncolumn = "{name}"\ndeprived = [1]\nnot_deprived = [0]\n'
        for j, name in enumerate(list(ITEMS)[:3])
    )
    (tmp_path / "rules.toml").write_text(rules)
    result, model = saved(data, items=(), rules=tmp_path / "rules.toml")
    assert result.loglik == pytest.approx(saved(data, items=list(ITEMS)[:4])[0].loglik)
    assert model.score(data).rows.equals(result.rows)


def test_a_child_takes_after_its_household_in_the_same_wave(tmp_path):
    rules = '[children]\nage = ["age"]\nhousehold = ["home"]\nunder = 16\nadults_share = 0.5\n'
    for j, name in enumerate(list(ITEMS)[:4]):
        rules += (
            f'[indicators.i{j}]\ncolumn = "{name}"\ndeprived = [1]\nnot_deprived = [0]\npersonal = true\n'
        )
    (tmp_path / "rules.toml").write_text(rules)
    adults = panel(np.random.default_rng(5), 300).with_columns(home="household", age=40)
    children = adults.with_columns(pl.col("household") + 1000, pl.col("age") - 30, pl.col(*ITEMS) * None)
    result, _ = saved(
        pl.concat([adults, children], how="vertical_relaxed"), items=(), rules=tmp_path / "rules.toml"
    )
    assert result.rows["lacking"].to_list() == 2 * adults.select(list(ITEMS)[:4]).sum_horizontal().to_list()


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (DATA.drop("No car"), "no column 'No car'"),
        (DATA.drop("Tenure"), "lacks 'Tenure'"),
        (DATA.with_columns(Tenure=pl.lit("Lodger")), "'Tenure' has a category that the model has not seen"),
        (DATA.with_columns(pl.col("No car") * 7), "'No car' should hold yes or no"),
        (DATA.drop("household"), "--id"),
    ],
)
def test_a_file_that_does_not_fit_the_model_is_refused(folder, data, message):
    with pytest.raises(InputError, match=message):
        load(folder).score(data)


@pytest.mark.parametrize(
    "damage",
    [{"steps": [0, 1, 5]}, {"shares": [0.5, 0.9]}, {"weights": [[1.0]]}, {"initial": {"values": []}}],
)
def test_a_damaged_model_is_refused(folder, tmp_path, damage):
    stored = json.loads((folder / "private" / "model.json").read_text())
    (tmp_path / "model.json").write_text(json.dumps(stored | damage))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_rare_answers_groups_and_categories_stay_out_of_share():
    few = pl.col("household") <= 3
    data = panel(np.random.default_rng(4), 900).with_columns(
        rare=few,
        heat=pl.when(few)
        .then(pl.lit("SECRET"))
        .otherwise(pl.format("level {}", pl.col("household") % 3 // 2)),
        g=pl.when(few).then(pl.lit("SECRET")).otherwise(pl.format("g{}", pl.col("household") % 2)),
    )
    result, _ = saved(data.with_columns(x="g"), items=[*ITEMS, "rare", "heat"], by="g", covariates="x")
    tables, text = findings(result)
    assert "SECRET" in result.tables["responses"]["answer"]
    assert "SECRET" not in text + "".join(table.write_csv() for table in tables.values())
    assert tables["responses"].filter(item="heat", group="all", state=1)["estimate"].count() == 1
    for name, column in (("sensitivity", "sensitivity"), ("responses", "estimate"), ("scorecard", "points")):
        assert tables[name].filter(item="rare")[column].count() == 0
    assert tables["sensitivity"].filter(item="No savings", group="all")["sensitivity"].count() == 1


def test_an_odds_ratio_goes_with_a_chance_that_rests_on_few_movers():
    kind = (
        pl.when(pl.col("household") <= 30)
        .then(pl.lit("z"))
        .otherwise(pl.format("k{}", pl.col("household") % 2))
    )
    result, _ = saved(
        panel(np.random.default_rng(4), 1500).with_columns(x=kind), items=list(ITEMS), covariates="x"
    )
    tables, _ = findings(result)
    assert tables["chances"].filter(outcome="entry", value="z")["chance"].to_list() == [None]
    moves = tables["odds_ratios"].filter(pl.col("from_state") == 1, covariate="x")
    withheld = moves.filter(pl.col("odds_ratio").is_null())["term"]
    assert moves.height == 2 and withheld.to_list() == ["x=z"]


def test_no_constant_gives_back_a_rate_of_few_movers():
    rng = np.random.default_rng(5)
    still = panel(rng, 600, transition=((0.998, 0.002), (0.004, 0.996))).with_columns(g=pl.lit("still"))
    moving = panel(rng, 1500).with_columns(pl.col("household") + 600, g=pl.lit("moving"))
    data = pl.concat([still, moving]).with_columns(x=pl.col("household") % 2)
    result, _ = saved(data, items=list(ITEMS), covariates="x", by="g")
    moves = findings(result)[0]["odds_ratios"].filter(block="transition")
    assert moves.filter(group="moving")["odds_ratio"].null_count() == 0
    assert moves.filter(group="still").height and not moves.filter(group="still")["odds_ratio"].count()
    exact = odds_ratios(result.groups["still"]).filter(block="transition").drop_nulls("se")
    assert exact.height and (exact["se"] >= exact["se_model"]).all()


@pytest.mark.parametrize("waves", [2, 3])
def test_the_way_out_does_not_give_back_a_rare_way_in(waves):
    rng, items = np.random.default_rng(0), {f"x{j}": (0.04, 0.85) for j in range(6)}
    data = panel(rng, 800, waves, items=items, initial=(0.5, 0.5), transition=((0.99, 0.01), (0.3, 0.7)))
    if waves == 3:  # only the first step's entry is rare
        falls = (YEAR == 2023) & (pl.col("household") % 3 == 0)
        data = data.with_columns(pl.col(*items) | falls.cast(pl.Int8))
    result, _ = saved(data.with_columns(x=pl.col("household") % 2), items=list(items), covariates="x")
    tables, _ = findings(result)
    assert tables["entry_exit"].filter(wave="2021 to 2022")["estimate"].to_list() == [None, None]
    assert tables["chances"].filter(outcome="exit")["chance"].count() == (waves == 3)
    constants = tables["odds_ratios"].filter(pl.col("covariate").is_null(), outcome="Exit")
    assert constants["coefficient"].to_list() == [None] * (waves - 1)


def test_a_list_tells_apart_chances_that_round_to_one():
    items = {f"x{j}": (0.03, 0.75) for j in range(8)}
    data = panel(np.random.default_rng(6), 2000, items=items)
    model = fit_dynamics(data, id="household", time="year", items=list(items), starts=2).model
    rows = model.score(data, budget=40).rows.filter(year="2024")
    assert rows.filter(p_deprived=1)["lacking"].min() < 8 <= rows.filter("selected")["lacking"].min()


@pytest.mark.parametrize(
    "options", [{"by": "Area", "covariates": "Tenure"}, {"states": "1-3", "deprived_from": 2}, {"states": 1}]
)
def test_a_report_with_everything_withheld_has_no_figure(options):
    keys = {"id": "household", "time": "year", "items": list(ITEMS), "starts": 1, "invariance": "tests"}
    _, text = findings(fit_dynamics(DATA.head(3000), **keys, **options, min_households=10**8))
    assert "%" not in text
