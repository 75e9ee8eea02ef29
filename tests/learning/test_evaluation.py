"""A ranking under a budget, against scikit-learn, hand counts and brute force."""

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn import metrics

from hardship.learning.evaluation import Ranking, auc, auc_influence, evaluate
from hardship.report.targeting import targeting_sheet

RNG = np.random.default_rng(0)
SCORE, WEIGHTS = RNG.random(200).round(1), RNG.gamma(2, 0.5, 200)
NEED = RNG.random(200) < SCORE


def test_auc_matches_scikit_learn_with_ties_and_weights():
    assert auc(NEED, SCORE, WEIGHTS) == pytest.approx(
        metrics.roc_auc_score(NEED, SCORE, sample_weight=WEIGHTS)
    )
    assert np.isnan(auc(np.zeros(5), np.arange(5))) and np.isnan(auc(np.zeros(0), np.zeros(0)))


def test_a_row_s_influence_is_the_derivative_of_the_auc_by_its_weight():
    area, influence = auc_influence(NEED, SCORE, WEIGHTS)
    moved = [auc(NEED, SCORE, WEIGHTS + 1e-6 * step) - area for step in np.eye(200)[:20]]
    assert influence[:20] / WEIGHTS.sum() == pytest.approx(np.array(moved) / 1e-6, abs=1e-7)


def test_the_seed_draws_the_lottery_and_the_chances_are_its_mean():
    score = np.array([1.0, 3, 1, 0])
    assert Ranking(score, None, 0).chances(0.5).tolist() == [0.5, 1, 0.5, 0]
    draws = [Ranking(score, None, seed).selected(0.5) for seed in range(400)]
    assert np.mean(draws, axis=0) == pytest.approx([0.5, 1, 0.5, 0], abs=0.07)
    assert (Ranking(score, None, 7).selected(0.5) == draws[7]).all()


@settings(max_examples=40, deadline=None, derandomize=True)
@given(st.lists(st.tuples(st.integers(0, 4), st.integers(1, 9)), min_size=1), st.floats(0.01, 0.99))
def test_the_selection_is_the_top_and_as_near_the_budget_as_can_be(rows, budget):
    score, weights = np.array(rows, float).T
    ranking = Ranking(score, weights, 1)
    chosen, goal = ranking.selected(budget), budget * weights.sum()
    assert score[chosen].min(initial=9) >= score[~chosen].max(initial=-1)
    reachable = np.append(0, weights[ranking.order].cumsum())
    assert abs(weights @ chosen - goal) == pytest.approx(np.abs(reachable - goal).min())
    assert weights @ ranking.chances(budget) == pytest.approx(goal)


def test_rates_are_weighted_and_numbers_are_not():
    need, chosen = np.array([[1, 1, 1, 0, 0, 0], [1, 1, 0, 1, 0, 0]], bool)
    row = evaluate(need, chosen, np.array([1.0, 2, 3, 1, 1, 2]))
    assert [row[name] for name in ("share", "reach", "precision")] == [0.4, 0.5, 0.75]
    assert [row[name] for name in ("selected", "reached", "missed", "n_selection_households")] == [3, 2, 1, 3]
    patterns = evaluate(np.array([1, 0]), np.array([0.5, 0.25]), np.ones(2), counts=np.array([20, 60]))
    assert (patterns["reached"], patterns["selected"], patterns["n_precision_households"]) == (10, 25, 10)


@pytest.mark.parametrize("need", [("poor", "yes"), None])
def test_the_sheet_guards_every_column_under_the_caller_s_names(need):
    ranking = Ranking(SCORE, WEIGHTS, 0)
    data = pl.DataFrame([{"budget": b} | evaluate(NEED, ranking.selected(b), WEIGHTS) for b in (0.2, 0.5)])
    sheet = targeting_sheet(
        "t", "T", data, top=("top", pl.col("budget")), need=need, names={"precision": "hit"}
    )
    assert list(sheet.show.values()) == ["{budget:.1%}", "{reach:.0%}", "{hit:.0%}"]


def test_the_lottery_does_not_part_housemates():
    household = np.tile(np.arange(30), 3)
    draws = np.array([Ranking(np.ones(90), None, seed, household).selected(0.35) for seed in range(200)])
    assert (draws == draws[:, household]).all() and set(draws.sum(axis=1)) == {30}
    assert draws.mean(axis=0) == pytest.approx(np.full(90, 1 / 3), abs=0.12)
