"""The report names a driver, a gap or a drift only where there is one."""

from dataclasses import replace
from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest

from benchmarks.risk_validity import WORLDS, World, claims, drifted
from hardship import fit_risk
from hardship.analyses.risk.report.calibration import _furthest_off, face_value
from hardship.analyses.risk.report.targeting import reach_finding
from hardship.sample import Grouping


def test_pure_noise_gets_no_driver_no_card_and_no_reason_also_when_scored():
    frame = WORLDS["noise"].draw(np.random.default_rng(0))[0]
    result = WORLDS["noise"].fit(frame)
    assert len(result.contributions) > 0 and not claims(result)["any named"]
    assert result.score(frame).rows["reason_1"].count() == 0


@pytest.fixture(scope="module")
def later():
    world = World(villages=300, later=True, rise=0.5)
    frames = [world.draw(np.random.default_rng(seed))[0] for seed in range(8)]
    return [(frame, result := world.fit(frame), claims(result)) for frame in frames]


def test_real_drivers_are_named_and_the_noise_beside_them_is_seldom(later):
    found = pl.DataFrame([claimed for *_, claimed in later]).sum().row(0, named=True)
    assert all(result.contributions["feature"].str.starts_with("noise").any() for _, result, _ in later)
    # At a level of 5%, three or more false findings in eight runs have a chance of 0.6%.
    assert found["noise driver"] <= 2 and found["noise on card"] <= 2
    assert found["strongest driver"] == found["card"] == 8 and found["drivers"] >= 0.8 * 8


def test_scoring_gives_only_the_drivers_as_reasons(later):
    frame, result, _ = later[0]
    reasons = result.score(frame).rows.select("^reason_.$").unpivot()["value"].drop_nulls()
    named = set(result.drivers["feature"])
    assert set(reasons.str.extract("^(.*?):")) == named < set(result.contributions["feature"])


def test_a_general_rise_is_called_a_fault_of_calibration(later):
    low = [result for _, result, found in later if result.biases == {"y": -1} and found["miscalibrated"]]
    assert len(low) >= 6
    assert "at face value: they are too low" in reach_finding(low[0], low[0].tables)


def test_a_feature_that_matters_only_beside_another_is_a_driver():
    need, prices, noise = np.random.default_rng(0).normal(size=(3, 300))
    frame = pl.DataFrame({"y": need + noise / 2, "spending": need + prices, "prices": prices})
    assert set(fit_risk(frame, target="y", folds=2).drivers["feature"]) == {"spending", "prices"}


def test_many_like_groups_show_no_gap(households, settings):
    result, names = (
        fit_risk(households(3000), **settings | {"folds": None}, holdout="part"),
        list("abcdefghijklmno"),
    )
    gaps = 0
    for seed in range(6):
        codes = np.random.default_rng(seed).integers(0, 15, 3000)
        gaps += claims(replace(result, audits=[Grouping("ward", "Ward", codes, names, names)]))["unfair"]
    assert gaps <= 1


@pytest.mark.parametrize("sample", ["villages", "oversampled"])
def test_another_sample_of_the_same_population_has_not_drifted(sample):
    same, moved = ([drifted(sample, by, np.random.default_rng(k)) for k in range(30)] for by in (0, 1))
    assert sum(same) <= 1 and sum(moved) >= 25


def test_a_model_of_serial_dates_scores_written_ones_alike():
    rng = np.random.default_rng(0)
    days = rng.integers(0, 3650, 150)
    frame = pl.DataFrame({"moved": days + 41640, "y": days / 1000 + rng.normal(size=150)})
    result = fit_risk(frame, target="y", folds=2)
    written = [int((date(2014, 1, 1) + timedelta(int(day))).strftime("%Y%m%d")) for day in days]
    expected = result.predict(frame)
    assert result.predict(pl.DataFrame({"moved": written})).equals(expected) and expected["y"].std() > 0.5


def test_a_band_that_lacks_the_large_amounts_is_not_called_off(fitted):
    def off(predicted):
        bands = {"observed": [700.0, 2000], "observed_low": [520.0, 1500], "observed_high": [880.0, 2500]}
        data = pl.DataFrame(bands | {"predicted": [predicted, 2000.0], "rows": 50})
        return _furthest_off(data, replace(fitted.fits[0].target, binary=False))

    assert off(990.0) is None and off(1100.0)["observed"] == 700


def test_rounding_for_release_does_not_make_predictions_seem_off(fitted):
    exact, among = fitted.tables["calibration"], [fitted.fits[0].target]
    moved = exact.with_columns(pl.col("observed", "observed_low", "observed_high") + 0.5)
    assert "can be taken at face value" in face_value(fitted, among, {"calibration": moved})


def test_a_band_whose_amounts_happen_to_be_alike_is_not_called_off(fitted):
    target, observed = replace(fitted.fits[0].target, binary=False), 100.0 * np.arange(1, 11)
    margin = observed * np.where(np.arange(10) == 4, 0.1, 0.25)
    ends = {"observed_low": observed - margin, "observed_high": observed + margin}
    bands = pl.DataFrame({"observed": observed, "rows": 50} | ends)
    assert not _furthest_off(bands.with_columns(predicted=1.3 * observed), target)
    assert _furthest_off(bands.with_columns(predicted=1.5 * observed), target)
