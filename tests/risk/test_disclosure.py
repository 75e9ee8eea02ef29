"""Neither share/ nor the saved model singles out a household."""

import numpy as np
import polars as pl
import pytest

from hardship import fit_risk
from hardship.disclosure.release import release

ROW = pl.int_range(pl.len())


def released(result):
    """Unrounded, since suppression alone must hold."""
    policy = result.options.model_copy(update={"exact": ("all",)})
    return {name: table.data for name, table in release(result.output().sheets, policy).items()}


def as_text(tables):
    return "".join(table.write_csv() for table in tables.values())


def test_small_audit_groups_are_pooled_and_cost_no_other_group_its_figures(households, settings):
    origin = pl.when(ROW < 3).then(pl.lit("Atlantis")).when(ROW < 6).then(None).otherwise("sex")
    result = fit_risk(households(800).with_columns(sex=origin), **settings)
    shared = released(result)
    assert "Atlantis" not in as_text(shared)
    assert sum(group.endswith("+ (small groups)") for group in shared["fairness"]["group"]) == 1
    assert shared["fairness"]["rows"].sum() == 800 and shared["fairness"]["miss"].count() == 2
    assert result.tables["fairness"]["group"].to_list() == ["Atlantis", "f", "m", "(unknown)"]


def test_the_many_rows_of_one_household_do_not_make_its_answers_common(households):
    own = ROW < 40
    frame = households().with_columns(
        home=pl.when(own).then(0).otherwise(ROW),
        tenure=pl.when(own).then(pl.lit("lighthouse")).otherwise("tenure"),
        sex=pl.when(own).then(pl.lit("keeper")).otherwise("sex"),
        debt=pl.when(own).then(1).otherwise("debt"),
    )
    options = {"target": "debt", "id": "key", "audit": "sex", "folds": 2}
    by_row, by_home = (
        as_text(released(fit_risk(frame, **options, **more)))
        for more in ({"exclude": "home", "unit": "households"}, {"group": "home"})
    )
    assert "lighthouse" in by_row and "keeper" in by_row
    assert "lighthouse" not in by_home and "keeper" not in by_home


def test_the_card_keeps_all_its_lines_in_share(households):
    frame = households(200).with_columns(flood=ROW < 7, debt=pl.col("strain") + 9 * (ROW < 7))
    result = fit_risk(frame, target="debt", id="key", folds=2)
    assert len(released(result)["card"]) == len(result.tables["card"]) > 0


def test_an_error_that_one_amount_dominates_is_withheld(households):
    frame = households(200).with_columns(debt=pl.when(ROW == 0).then(1e6).otherwise("strain"))
    result = fit_risk(frame, target="debt", id="key", folds=2)
    assert np.sqrt(200 * result.accuracy["mse"][2]) == pytest.approx(1e6, rel=0.02)
    assert released(result)["accuracy"]["mse"].count() == 0


@pytest.mark.parametrize("impute", ["flags", "model"])
def test_the_model_holds_no_rare_category_and_no_extreme_value(households, impute):
    frame = households(200).with_columns(
        tenure=pl.when(ROW < 4).then(pl.lit("lighthouse")).otherwise("tenure"),
        wealth=pl.when(ROW == 0).then(7654321).otherwise(ROW % 2 * 1000),
        debt=pl.when(ROW == 1).then(12.3456).otherwise("strain"),
    )
    result = fit_risk(frame, target="debt", id="key", folds=2, impute=impute)
    saved = result.model.model_dump_json()
    assert "social" in saved and not any(text in saved for text in ("lighthouse", "7654321", "12.345"))
    scores = result.score(frame)
    assert not scores.tables["drift"]["unseen"].any() and not scores.tables["drift"]["drifted"].any()


def test_a_rate_needs_ten_households_however_many_rows_they_have(households):
    # In group "f" three households are in debt, with twelve rows each.
    is_case = (ROW < 36) | ((ROW >= 400) & (pl.col("debt") == 1))
    frame = households(1200).with_columns(
        home=pl.when(ROW < 36).then(ROW // 12).otherwise(ROW),
        sex=pl.when(ROW < 400).then(pl.lit("f")).when(ROW < 800).then(pl.lit("m")).otherwise(pl.lit("x")),
        debt=is_case.cast(int),
    )
    options = {"target": "debt", "id": "key", "audit": "sex", "folds": 2}
    by_row, by_home = (
        released(fit_risk(frame, **options, **more))["fairness"]["observed"]
        for more in ({"exclude": "home", "unit": "households"}, {"group": "home"})
    )
    assert by_row[0] == 0.09 and by_row.null_count() == 0
    assert by_home[0] is None and by_home.null_count() == 2


def test_an_interval_does_not_give_away_the_amount_that_dominates_its_squares(households):
    frame = households(600).with_columns(debt=pl.when(ROW == 7).then(150).otherwise(10 + pl.col("strain")))
    result = fit_risk(frame, target="debt", id="key", audit="sex", folds=2)
    shared, exact = released(result), result.tables["calibration"].filter(model="model")
    widest = (exact["observed_high"] - exact["observed"]).arg_max()
    bands = shared["calibration"].filter(model="model")
    assert bands["observed_high"][widest] is None and bands["observed_high"].count() >= 5
    assert shared["fairness"].filter(group=frame["sex"][7])["excess_high"].item() is None


def test_the_errors_of_near_certain_predictions_do_not_count_the_few_misclassified(households):
    frame = households(600).with_columns(
        flag="debt", debt=pl.when(ROW < 3).then(1 - pl.col("debt")).otherwise("debt")
    )
    result = fit_risk(frame, target="debt", id="key", folds=2)
    shared = released(result)
    assert 600 * result.accuracy["mse"][0] == pytest.approx(3, abs=0.7)
    assert shared["accuracy"].select("mse", "skill", "auc").row(0) == (None, None, None)
    assert shared["classes"].filter(model="model")["recall"].count() == 0
    assert shared["leakage"]["feature"].to_list() == ["flag"] and "skill" not in shared["leakage"].columns


def test_groups_are_pooled_on_the_whole_file_as_in_the_other_analyses(households):
    hamlet = ROW >= 397
    frame = households().with_columns(
        sex=pl.when(hamlet).then(pl.lit("x")).otherwise("sex"), debt=pl.when(~hamlet).then("debt")
    )
    result = fit_risk(frame.reverse(), target="debt", id="key", audit="sex", folds=2)
    smaller = frame.filter(~hamlet)["sex"].value_counts(sort=True)["sex"][-1]
    assert f"{smaller} + (small groups)" in released(result)["fairness"]["group"]
    assert result.inputs.sample.index.tolist() == list(range(399, 2, -1))


@pytest.mark.parametrize(("holders", "blanks"), [(9, 0), (9, 60), (14, 60)])
def test_a_driver_is_named_only_if_enough_households_hold_it(holders, blanks):
    rng = np.random.default_rng(1)
    age = rng.normal(50, 12, 1500).round()
    frame = pl.DataFrame({"age": age, "poor": rng.random(1500) < 1 / (1 + np.exp(2.5 + (age - 50) / 12))})
    held = ROW.lt(holders)
    frame = frame.with_columns(evicted=pl.when(ROW.lt(1500 - blanks)).then(held), poor=pl.col("poor") | held)
    result = fit_risk(frame, target="poor")
    assert "evicted" in result.drivers["feature"]
    assert ("evicted" in released(result)["drivers"]["feature"]) == (holders >= 10)


def with_few(holders):
    rng = np.random.default_rng(1)
    frame = pl.DataFrame({"age": rng.normal(50, 12, 600).round(), "luck": rng.normal(size=600)})
    return frame.with_columns(evicted=holders > ROW)


@pytest.mark.parametrize("holders", [9, 14])
def test_leakage_and_drift_name_a_column_only_if_enough_households_hold_it(holders):
    frame = with_few(holders).with_columns(debt=pl.col("luck") + 30 * pl.col("evicted")).drop("luck")
    result = fit_risk(frame, target="debt")
    assert result.leakage["debt"]
    assert ("evicted" in released(result)["leakage"]["feature"]) == (holders >= 10)
    drift = released(result.model.score(with_few(60)))["drift"].filter(feature="evicted")
    assert drift["drifted"].item() and drift["shift"].count() == (holders >= 10)
    drift = released(result.model.score(with_few(0)))["drift"].filter(feature="evicted")
    assert (drift["drifted"].count(), drift["shift"].count()) == (holders >= 10, 0)


@pytest.mark.parametrize("holders", [9, 30])
def test_a_rare_category_makes_no_driver_of_its_column(holders):
    usual = pl.when(ROW % 2 == 0).then(pl.lit("own")).otherwise(pl.lit("rent"))
    tenure = pl.when("evicted").then(pl.lit("squat")).otherwise(usual)
    frame = with_few(holders).select("age", tenure=tenure, poor=pl.col("evicted") | (pl.col("luck") > 2.2))
    result = fit_risk(frame, target="poor")
    assert "tenure" in result.drivers["feature"]
    assert ("tenure" in released(result)["drivers"]["feature"]) == (holders >= 10)
