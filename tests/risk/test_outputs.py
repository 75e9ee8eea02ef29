"""The report, the saved model and the estimators."""

import json
import pickle
import subprocess
import sys

import numpy as np
import polars as pl
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from hardship import InputError, fit_risk, load
from hardship.analyses.risk.leakage import find_leakage
from hardship.analyses.risk.learners import paper
from hardship.analyses.risk.learners.training import Training
from hardship.disclosure.release import release
from hardship.report.facts import text_of
from hardship.risk.estimator import RiskClassifier, RiskRegressor

WHO = "Which households run the most risk?"


def findings(result, **policy):
    output = result.output()
    released = release(output.sheets, result.options.model_copy(update=policy))
    tables = {name: table.data for name, table in released.items()}
    for section in output.sections if policy else ():
        for figure in section.figures:
            assert figure.draw(tables) is None
    return {section.title: text_of(section.finding(tables)) for section in output.sections}


def reloaded(result, tmp_path):
    (tmp_path / "model.json").write_text(result.model.model_dump_json())
    return load(tmp_path)


def test_the_command_writes_a_report_and_a_model(command, open_page, households, fitted, tmp_path):
    households().write_csv(tmp_path / "homes.csv")
    options = [
        "--target",
        "debt",
        "--id",
        "key",
        "--weight",
        "w",
        "--folds",
        "part",
        "--audit",
        "sex",
        "--missing=-9",
    ]
    assert command("risk", tmp_path / "homes.csv", *options, "--out", tmp_path / "out")[0] == 0
    rows = pl.read_csv(tmp_path / "out/private/rows.csv")
    assert rows["prediction"].to_numpy() == pytest.approx(fitted.rows["prediction"].to_numpy())
    assert rows["fold"].equals(households()["part"])
    assert rows.sort("prediction")["reason_1"][-1].startswith("strain: ")
    text = open_page(tmp_path / "out/share/report.html").inner_text("body")
    assert "those with higher “strain” and those with “rent” for “tenure”." in text
    appendix = (tmp_path / "out/share/appendix.html").read_text("utf-8")
    assert "sex: f" in appendix and "h0001" not in text + appendix
    assert 'href="points_card.html"' in (tmp_path / "out/share/report.html").read_text("utf-8")

    assert command("score", tmp_path / "out", tmp_path / "homes.csv", "--out", tmp_path / "new")[0] == 0
    assert pl.read_csv(tmp_path / "new/private/rows.csv")["prediction"].equals(
        fitted.predict(households())["debt"]
    )


def test_drivers_point_the_right_way(fitted):
    assert fitted.drivers.select("feature", "riskier").rows()[:2] == [
        ("strain", "higher"),
        ("tenure", "rent"),
    ]


def test_the_saved_card_gives_the_cards_predictions(households, fitted):
    (fit,) = fitted.fits
    scored = fitted.score(households(), using="card").rows["prediction"].to_numpy()
    assert scored == pytest.approx(fit.card.predict(fit.data.values, fit.data.rows), rel=1e-5)
    assert len(np.unique(scored)) > 5


def test_the_card_words_its_answers_and_covers_every_total():
    rng = np.random.default_rng(0)
    savings, benefit = rng.integers(1, 6, 900), rng.integers(0, 2, 900)
    debt = rng.random(900) < 0.45 - 0.4 * (savings >= 4) + 0.4 * benefit
    frame = pl.DataFrame({"savings": savings, "benefit": benefit, "debt": debt}).to_pandas()
    bands = ["none", "under $100", "$100 to $999", "$1,000 to $4,999", "$5,000 or more"]
    frame.attrs["value_labels"] = {"savings": {str(code): band for code, band in enumerate(bands, 1)}}
    result = fit_risk(frame, target="debt", folds=2)
    card, scale = result.tables["card"], result.tables["card_scale"]
    lines = dict(card["answer", "points"].rows())
    assert lines["no"] == 0 < lines["yes"]
    assert next(points for answer, points in lines.items() if "$5,000 or more" in answer) == 0
    assert next(points for answer, points in lines.items() if "none" in answer) > 10
    assert (scale["total_low"][0], scale["total_high"][-1]) == (
        0,
        card.group_by("feature").max()["points"].sum(),
    )
    assert result.drivers.filter(feature="benefit")["riskier"].item() == "yes"
    assert "benefit: yes" in result.rows["reason_1"]


def test_the_first_sentence_says_when_the_model_is_useless(households, settings):
    result = fit_risk(households(), **settings, items="noise")
    assert findings(result)[WHO].startswith("For “debt”, the data do not clearly show who is at risk.")


def test_target_leakage_is_named(households, settings, fitted):
    frame = households().with_columns(bailiff=pl.when(pl.col("debt") == 1).then(pl.col("strain")))
    said = findings(fit_risk(frame, **settings))[WHO]
    assert said.startswith("Warning: “bailiff” alone all but gives away “debt”")
    assert fitted.leakage == {"debt": []}


def test_a_group_that_the_features_do_not_serve_is_named(households, settings):
    frame = households(800).with_columns(strain=pl.when(pl.col("sex") == "m").then("strain").otherwise(-0.1))
    result = fit_risk(frame, **settings, budget=0.3)
    assert "clearly missed more often in “sex: f”" in findings(result)["Is it fair between groups?"]


def test_low_values_can_be_the_hardship(households, settings):
    frame = households().with_columns(debt=-pl.col("strain") + pl.col("w"))
    result = fit_risk(frame, **settings, low_is_worse="debt")
    assert result.tables["targeting"].filter(model="model", budget=0.2)["reach"].item() > 0.6
    assert result.drivers["riskier"][0] == "higher"


def test_alternatives_are_compared_on_the_same_rows(households, settings):
    result = fit_risk(households(200), **settings, drop="strain", compare="imputation", imputations=2)
    table = result.tables["comparison"]
    assert len(table) == 5 and table.filter(model="all features")["gain_low"].item() > 0
    assert table["gain"].to_numpy() == pytest.approx((table["skill"] - table["skill"][0]).to_numpy())
    assert not any("%" in finding for finding in findings(result, min_households=10**8).values())


@pytest.fixture
def short_boosting(monkeypatch):
    monkeypatch.setitem(paper.BOOSTING, "rounds", 20)


def test_the_papers_recipe_decomposes_once_per_fold_and_rebuilds_its_tables(
    households, short_boosting, monkeypatch, open_page, tmp_path
):
    calls, decompose = [], paper.decompose
    monkeypatch.setattr(paper, "decompose", lambda x, *rest: calls.append(len(x)) or decompose(x, *rest))
    result = fit_risk(households(450), target="debt", id="key", recipe="paper", components="1,3,5")
    assert calls == [250] * 6
    assert result.rows["fold"].value_counts().sort("fold")["count"].to_list() == [50] * 6 + [150]
    tables, test = result.tables, result.rows.filter(fold="test")
    assert tables["paper_components"]["mse"].item() == tables["paper_search"]["mse"].min()
    assert (len(tables["paper_balancing"]), len(tables["paper_folds"])) == (6, 12)
    errors = ((test["prediction"] >= 0.5) != (test["observed"] == 1)).mean()
    assert pytest.approx(errors) in tables["paper_scores"].select("baseline_mse", "pca_mse").row(0)
    text = open_page(result.save(tmp_path).with_name("appendix.html")).inner_text("body")
    assert all(name in text for name in ("Table 1", "Table 2", "Table 3", "Figure 2", "Figure 3"))
    assert not any("%" in finding for finding in findings(result, min_households=10**8).values())


@pytest.mark.parametrize(
    "options", [{}, {"impute": "model"}, {"impute": "multiple", "imputations": 2}, {"recipe": "paper"}]
)
def test_a_loaded_model_predicts_exactly_as_the_fitted_one(households, short_boosting, tmp_path, options):
    frame = households(200).with_columns(debt=pl.when(pl.int_range(200) < 150).then("debt"))
    result = fit_risk(frame, target="debt", id="key", holdout="part", missing=-9, **options)
    new = frame.tail(50).drop("debt").reverse()
    scored = reloaded(result, tmp_path).score(new.select(reversed(new.columns))).rows
    columns = ["key", "prediction", "reason_1"]
    assert scored[columns].equals(result.rows.tail(50).reverse()[columns])


def test_a_model_with_components_survives_saving(households, short_boosting, training):
    x = households(120).select("strain", "w", "noise").to_numpy()
    data = training(x, x[:, 0])
    model = paper.run_search(data, np.random.default_rng(0), [3], 1).with_components
    again = paper.PaperModel.model_validate_json(model.model_dump_json())
    assert (again.predict(data.values, data.rows) == model.predict(data.values, data.rows)).all()
    assert np.abs(again.contributions(data.values, data.rows)).sum(1).argmax() == 0


def test_scoring_reports_drift_and_refuses_missing_columns(households, fitted):
    new = households(seed=1)
    assert list(findings(fitted.score(new)).values()) == [
        "No characteristic has clearly shifted since the model was made."
    ]
    moved = new.with_columns(pl.col("strain") + 1, new["tenure"].str.to_uppercase().scatter(0, "boat"))
    scores = fitted.score(moved)
    drift = scores.tables["drift"]
    assert drift.filter("drifted")["feature"].to_list() == ["strain"]
    assert drift.filter("unseen").select("feature", "unseen_rows").rows() == [("tenure", 1)]
    assert scores.rows["prediction"].is_between(0, 1).all()
    assert len(fitted.score(new.head(1)).rows) == 1
    with pytest.raises(InputError, match="lacks 'strain', 'tenure'"):
        fitted.score(new.drop("strain", "tenure"))


@pytest.mark.parametrize("damage", [{"column": 99}, {"column": -1}, {"low": "x"}, {"centre": None}])
def test_a_damaged_model_is_refused(fitted, tmp_path, damage):
    stored = json.loads(fitted.model.model_dump_json())
    for part, value in damage.items():
        stored["targets"][0]["predictor"]["members"][0]["blend"]["margin"]["terms"][part][0] = value
    (tmp_path / "model.json").write_text(json.dumps(stored))
    with pytest.raises(InputError, match="damaged"):
        load(tmp_path)


def test_the_estimators_work_in_scikit_learn(households):
    frame = households(200).to_pandas()
    x, y = frame[["strain", "tenure", "noise"]], frame["debt"].map({0: "clear", 1: "debt"})
    classifier = RiskClassifier(missing=-9)
    assert cross_val_score(classifier, x, y, cv=2, scoring="roc_auc").min() > 0.7
    fitted = pickle.loads(pickle.dumps(clone(classifier).fit(x, y, sample_weight=frame["w"])))
    assert (fitted.predict(x[x.columns[::-1]]) == y).mean() > 0.7
    pipeline = make_pipeline(StandardScaler(), RiskRegressor())
    assert cross_val_score(pipeline, frame[["strain", "noise"]], frame["strain"] ** 2, cv=2).min() > 0.7


@pytest.mark.parametrize("kind", ["rare step", "many categories", "gap"])
def test_leakage_is_found_in_any_shape(kind):
    rng, rows = np.random.default_rng(0), np.arange(12_000)
    amount, trade = rng.normal(size=len(rows)), rng.integers(500, size=len(rows))
    x, y = {
        "rare step": (amount, amount >= np.sort(amount)[-15]),
        "many categories": (trade, trade % 3 == 0),
        "gap": (np.where(trade < 50, np.nan, amount), trade < 50),
    }[kind]
    values, is_category = np.array([rng.normal(size=len(x)), x], "f4"), np.array([False, x is trade])
    data = Training(values, is_category, np.arange(2), rows, 1.0 * y, np.ones(len(x)), rows, binary=True)
    assert [leak.column for leak in find_leakage(data, rng)] == [1]


def test_the_command_loads_neither_scikit_learn_nor_pandas(households, tmp_path):
    households().write_csv(tmp_path / "rows.csv")
    command = ["-X", "importtime", "-m", "hardship", "risk", "rows.csv", "--target", "debt", "--folds", "2"]
    done = subprocess.run(
        [sys.executable, *command], cwd=tmp_path, capture_output=True, text=True, check=True
    )
    loaded = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert "xgboost" in loaded and not loaded & {"sklearn.base", "pandas", "scipy.stats"}


def test_a_clear_ranking_is_not_called_useless_for_its_squared_error():
    (strain, luck), later = np.random.default_rng(0).normal(size=(2, 1200)), np.arange(1200) % 2
    frame = pl.DataFrame({"strain": strain, "later": later, "y": strain + luck > 1.8 * later})
    result = fit_risk(frame, target="y", holdout="later")
    found, said = result.accuracy.row(0, named=True), findings(result)
    assert found["skill_low"] < 0 and found["auc_low"] > 0.75 and result.cards
    assert "higher “strain”" in said[WHO] and "should not be used" not in " ".join(said.values())
    assert "at face value: they are too high" in " ".join(said.values())
