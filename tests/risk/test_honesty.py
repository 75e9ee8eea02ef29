"""Nothing about a held-out row reaches its prediction, and nothing arbitrary changes a result."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy import special
from sklearn import metrics

from benchmarks.risk_validity import cfpb_options, shuffled
from hardship import fit_risk
from hardship.analyses.risk.evaluation import skill_interval
from hardship.analyses.risk.learners.card import Brief, Candidate, fit_points
from hardship.learning.card.card import Question
from hardship.learning.glm import fit_glm


@pytest.mark.parametrize("impute", ["flags", "multiple"])
def test_a_fold_learns_nothing_from_its_own_rows(households, settings, impute):
    frame, settings = households(200), settings | {"impute": impute, "imputations": 2}
    held, others = pl.col("part") == 0, pl.col("key") != "h0000"
    changed = frame.with_columns(
        debt=pl.when(held).then(1 - pl.col("debt")).otherwise("debt"),
        w=pl.when(held).then(0.5).otherwise("w"),
        strain=pl.when(held & others).then(1000 * pl.col("strain")).otherwise("strain"),
    )
    before, after = (fit_risk(data, **settings).rows for data in (frame, changed))
    for column in ("prediction", "card_prediction"):
        assert before[column][0] == pytest.approx(after[column][0], abs=1e-6)
    assert before["prediction"][1] != pytest.approx(after["prediction"][1], abs=1e-3)


def test_order_cores_and_the_scale_of_weights_change_nothing(households, settings, fitted):
    frame = households().sample(fraction=1, shuffle=True, seed=1).with_columns(pl.col("w") * 1024)
    again = fit_risk(frame.select(reversed(frame.columns)), **settings, jobs=1)
    assert again.rows["key"].equals(frame["key"])
    assert_frame_equal(again.rows.sort("key"), fitted.rows, check_exact=True)


def test_scores_match_scikit_learn_on_the_private_rows(households, fitted):
    frame, predicted = households(), fitted.rows["prediction"]
    y, w, part = (frame[name].to_numpy() for name in ("debt", "w", "part"))
    mean = np.array([np.average(y[part != p], weights=w[part != p]) for p in (0, 1)])[part]
    found = fitted.accuracy.row(0, named=True)
    errors = [metrics.mean_squared_error(y, guess, sample_weight=w) for guess in (predicted, mean)]
    assert (found["mse"], found["skill"]) == pytest.approx((errors[0], 1 - errors[0] / errors[1]))
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, predicted, sample_weight=w))
    classes = fitted.tables["classes"].head(2).select("precision", "recall", "f1").to_numpy().T
    expected = metrics.precision_recall_fscore_support(y, predicted >= 0.5, sample_weight=w)[:3]
    assert classes == pytest.approx(np.array(expected))

    ranked = frame.with_columns(predicted).sort("prediction", descending=True)
    ranked = ranked.with_columns(top=(pl.col("w").cum_sum() - pl.col("w") / 2) / w.sum() < 0.2)
    needy = ranked.filter(debt=1)
    reach = fitted.tables["targeting"].filter(model="model", budget=0.2)["reach"].item()
    assert reach == pytest.approx(np.average(needy["top"], weights=needy["w"]))
    women, others = fitted.tables["fairness"].row(0, named=True), ranked.filter(debt=0, sex="f")
    needy = needy.filter(sex="f")
    assert women["miss"] == pytest.approx(np.average(~needy["top"], weights=needy["w"]))
    assert women["false_alarm"] == pytest.approx(np.average(others["top"], weights=others["w"]))


def test_intervals_match_the_bootstrap(households, fitted):
    rng, frame, p = np.random.default_rng(0), households(), fitted.rows["card_prediction"].to_numpy()
    y, w = frame["debt"].to_numpy(), frame["w"].to_numpy()
    draws = rng.multinomial(len(y), np.full(len(y), 1 / len(y)), 2000) * w
    skill = 1 - draws @ (y - p) ** 2 / (draws @ (y - np.average(y, weights=w)) ** 2)
    cases, others = draws[:, y == 1], draws[:, y == 0]
    beats = (1 + np.sign(p[y == 1, None] - p[y == 0])) / 2
    auc = ((cases @ beats) * others).sum(1) / cases.sum(1) / others.sum(1)
    # The bootstrap holds the predictions fixed, as if every fold had given the same model.
    (fit,) = fitted.fits
    found = replace(fitted, fits=[replace(fit, by_fold=fit.by_fold[:1] * 2)]).accuracy.row(1, named=True)
    assert fitted.accuracy["auc_low"][1] < found["auc_low"]
    for name, replicates in (("skill", skill), ("auc", auc)):
        assert found[f"{name}_high"] - found[f"{name}_low"] == pytest.approx(
            3.93 * replicates.std(), rel=0.08
        )


def test_the_skill_interval_covers_a_leave_one_out_line_in_both_tails():
    rng, share, size = np.random.default_rng(0), 0.15, 300
    x = rng.normal(size=(2000, size))
    y = share**0.5 * x + rng.normal(0, (1 - share) ** 0.5, x.shape)
    cross, squares = (x * y).sum(1, keepdims=True), (x * x).sum(1, keepdims=True)
    truth = share - ((cross / squares)[:, 0] - share**0.5) ** 2
    errors = (y - x * (cross - x * y) / (squares - x * x)) ** 2
    left = errors.sum(1) / (y**2).sum(1)
    se = np.linalg.norm(errors - left[:, None] * y**2, axis=1) / (y**2).sum(1)
    margins = 1.97 * np.hypot(se, 2 * left / size)
    low, high = np.array(list(map(skill_interval, 1 - left, margins))).T
    above, below = (high < truth).mean(), (low > truth).mean()
    assert max(above, below) < 0.035 and above + below > 0.02


@pytest.mark.parametrize(("features", "binary"), [(10, True), (1500, True), (1500, False)])
def test_a_shuffled_target_has_no_skill(features, binary):
    found = shuffled(150, features, binary=binary, seed=0, folds=3)
    assert found["skill_low"] <= 0 and -0.1 < found["skill"] < 0.03


def test_groups_stay_together_so_twins_cannot_vouch_for_each_other():
    rng = np.random.default_rng(0)
    homes = pl.DataFrame(rng.normal(size=(60, 8))).with_columns(y=rng.normal(size=60), home=np.arange(60))
    frame = pl.concat([homes] * 5)
    assert fit_risk(frame, target="y", exclude="home", unit="households", folds=2).accuracy["skill"][0] > 0.5
    grouped = fit_risk(frame, target="y", group="home", folds=3)
    assert grouped.accuracy["skill_low"][0] < 0
    assert grouped.rows.group_by(frame["home"]).agg(pl.col("fold").n_unique())["fold"].max() == 1


def test_the_latest_period_is_held_out_and_the_next_is_predicted(households):
    waves = [households(100, seed).with_columns(year=2020 + seed) for seed in range(3)]
    frame = pl.concat([*waves[:2], waves[2].with_columns(debt=pl.lit(None, pl.Int64))])
    result = fit_risk(frame, target="debt", id="key", time="year")
    summary = result.rows.group_by("year", "fold", maintain_order=True).agg(pl.col("prediction").count())
    assert summary.rows() == [(2020, "training", 0), (2021, "2021", 100), (2022, None, 100)]
    assert result.accuracy["rows"][0] == 100


def test_a_count_is_the_same_as_repeated_rows(households):
    frame = households(80).select("strain", "debt", n=1 + pl.col("part"))
    repeated = frame[np.repeat(np.arange(80), frame["n"])].drop("n")
    counted = fit_risk(frame, target="debt", count="n", folds=2)
    assert_frame_equal(counted.accuracy, fit_risk(repeated, target="debt", folds=2).accuracy)


def test_the_cfpb_survey_is_predicted_as_well_as_by_the_best_baseline(shared):
    file, options = cfpb_options(shared)
    found = fit_risk(file, **options | {"target": "utilities_shut_off"}).accuracy.row(0, named=True)
    assert found["rows"] == 6366
    assert found["skill"] >= 0.373 - 0.003


def test_a_model_that_is_the_mean_but_for_rounding_has_no_skill(fitted):
    (fit,) = fitted.fits
    mean = fit.held_out["mean"]
    nudged = replace(fit, held_out=fit.held_out | {"model": mean + 1e-9 * (fit.data.y - mean)})
    found = replace(fitted, fits=[replace(nudged, by_fold=fit.by_fold[:1] * 2)]).accuracy.row(0, named=True)
    assert found["skill_low"] <= found["skill"] == 0


def test_a_skewed_amount_is_learned_as_a_product_and_judged_by_the_jackknife():
    first, second, luck = np.random.default_rng(0).normal(size=(3, 600))
    mean = np.exp(0.7 * (first + second))
    y = mean * np.exp(0.4 * luck - 0.08)
    result = fit_risk(pl.DataFrame({"first": first, "second": second, "y": y}), target="y", folds=3)
    predicted, low = result.rows["prediction"].to_numpy(), mean < np.quantile(mean, 0.1)
    assert 0.7 < predicted[low].mean() / mean[low].mean() < 1.6 and predicted.min() > 0

    (one,) = result.evaluations
    tops, bases = ((y - one.predicted[name]) ** 2 for name in ("model", "mean"))
    jackknife = ((tops.sum() - tops) / (bases.sum() - bases)).std() * np.sqrt(len(y) - 1)
    assert 1.96 < one._compared(tops, bases, 0)[1] / jackknife < 3.2


def test_a_long_card_from_few_households_prints_chances_that_come_true(training):
    rng, slopes = np.random.default_rng(0), []
    questions = (Question(name=f"x{j}", label="x", kind="number") for j in range(25))
    brief = Brief(dict(enumerate(map(Candidate, questions))), size=10)
    for _ in range(4):
        x = rng.normal(size=(3150, 25))
        y = rng.random(len(x)) < special.expit(1.5 * x[:, 0] + x[:, 1] - 2)
        home = np.repeat(np.arange(len(x)), 3)
        data = replace(training(x[home], y[home]), groups=home, household=home)
        card, new = fit_points(data.take(home < 150), brief, rng), data.take(home >= 150)
        log_odds = special.logit(card.predict(new.values, new.rows))
        slopes.append(fit_glm(log_odds[:, None], new.y).slopes[0])
    assert 0.8 < np.mean(slopes) < 1.3
