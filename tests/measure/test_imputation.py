import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.measure_validity import with_blanks
from hardship import measure_poverty
from hardship.measure import imputation

FIGURES = ["estimate", "se"]


@pytest.fixture
def answers():
    """Complete answers, and the same with blanks that are far commoner among those who lack `a`."""
    rng, rows = np.random.default_rng(5), 20_000
    need = 1.5 * rng.normal(size=rows)
    full = pl.DataFrame({item: (rng.logistic(size=rows) < need - 1).astype(int) for item in "abcdef"})
    chance = np.where(full["a"], 0.25, 0.02)
    return full, full.with_columns(full[c].set(pl.Series(rng.random(rows) < chance), None) for c in "bcdef")


@pytest.mark.parametrize("most_patterns", [20_000, 300])
def test_by_default_untypical_complete_rows_do_not_set_the_figures(answers, most_patterns, monkeypatch):
    monkeypatch.setattr(imputation, "_PATTERNS_TO_FIT", most_patterns)
    true, found = (measure_poverty(frame, cutoff="2/6,4/6") for frame in answers)
    dropped = measure_poverty(answers[1], cutoff="2/6,4/6", incomplete="drop")
    assert true.estimates["estimate"][0] - dropped.estimates["estimate"][0] > 0.1
    assert found.counting.usage.used == 20_000
    for table in ("estimates", "indicators"):
        expected = getattr(true, table)["estimate"].to_numpy()
        assert getattr(found, table)["estimate"].to_numpy() == pytest.approx(expected, abs=0.007)


def test_blanks_at_random_are_left_out_as_in_official_practice(answers):
    rng, full = np.random.default_rng(0), answers[0]
    frame = full.with_columns(cells.set(pl.Series(rng.random(len(cells)) < 0.05), None) for cells in full)
    assert_frame_equal(measure_poverty(frame).estimates, measure_poverty(frame.drop_nulls()).estimates)


def test_imputed_figures_ignore_order_counts_and_the_scale_of_weights(answers):
    frame = answers[1].with_columns(w=1 + pl.col("a"))
    expected = measure_poverty(frame, weight="w").estimates[FIGURES]
    shuffled = frame.sample(fraction=1, shuffle=True, seed=1).select(*"fcadeb", pl.col("w") * 1000)
    counted = frame.group_by(pl.all()).len()
    for other in (measure_poverty(shuffled, weight="w"), measure_poverty(counted, weight="w", count="len")):
        assert_frame_equal(other.estimates[FIGURES], expected, rel_tol=1e-9)


def test_no_row_is_called_poor_on_a_guess():
    frame = pl.DataFrame({"id": range(5), "a": [1, 0, 1, 0, None], "b": [1, 0, None, None, None]})
    rows = measure_poverty(frame, id="id", cutoff="1/2", incomplete="impute").rows
    assert rows["poor_at_1/2"].to_list() == [1, 0, 1, None, None]
    score = rows["deprivation_score"]
    assert score[:2].to_list() == [1, 0] and 0 < score[3] < 0.5 < score[2] < 1 and score[4] is None


def test_an_item_that_a_wave_did_not_ask_is_not_made_up(survey):
    frame = survey.with_columns(a=pl.when(pl.col("year") != 2019).then("a"))
    result = measure_poverty(frame, items="a,b,c", time="year", incomplete="impute")
    assert result.counting.times == ["2015", "2021"]


def test_intervals_cover_with_blanks():
    coverage = dict(with_blanks(25).select("rule", "coverage").iter_rows())
    assert coverage["auto"] >= 0.8 and coverage["drop"] < 0.2
