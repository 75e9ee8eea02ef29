"""Blanks are drawn: hiding answers at random moves no share."""

from dataclasses import replace
from functools import partial

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from scipy.special import expit

from hardship import rank_classes
from hardship.analyses.classes import blanks, patterns
from hardship.analyses.classes.membership import Membership
from hardship.analyses.classes.ranks import HIGH

QUICK = {"items": "column_*", "unit": "households", "draws": 500, "jobs": 1}


def rare_problems(rng, group, shift):
    level = rng.normal(shift * group, 1.2)
    return (rng.random((len(group), 9)) < expit(level[:, None] + np.linspace(-4, -2, 9))).astype(float)


def skipped(rng, answers, rows):
    return np.where((rng.random(answers.shape) < 0.25) & rows[:, None], np.nan, answers)


@pytest.mark.parametrize("shift", [0, 1])
def test_a_group_that_skips_a_quarter_of_its_answers_keeps_its_shares(shift):
    rng, group = np.random.default_rng(0), np.arange(100_000) % 2
    whole = rare_problems(rng, group, shift)
    full, gappy = (
        rank_classes(pl.DataFrame(given).with_columns(g=group), by="g", **QUICK)
        for given in (whole, skipped(rng, whole, group == 1))
    )
    figures = ["high_share", "medium_share", "low_share"]
    assert gappy.groups[figures].to_numpy() == pytest.approx(full.groups[figures].to_numpy(), abs=0.007)
    assert gappy.tables["classes"]["share"][0] == pytest.approx(full.tables["classes"]["share"][0], abs=0.015)


def test_a_groups_error_gains_the_variance_of_drawing_its_blanks(monkeypatch):
    rng, group = np.random.default_rng(1), np.arange(600) % 2
    weights = rng.uniform(1, 5, 600)
    frame = pl.DataFrame(skipped(rng, rare_problems(rng, group, 1), group == 1))
    rank = partial(rank_classes, frame.with_columns(g=group, w=weights), by="g", weight="w", **QUICK)
    result = rank()
    errors = result.groups.sort("group")["high_se"].to_numpy()
    monkeypatch.setattr(Membership, "hidden_variance", lambda *_: 0.0)
    gained = errors**2 - rank().groups.sort("group")["high_se"].to_numpy() ** 2

    people = result.ranks.people
    drawn = np.array(
        [
            rng.choice(result.ranks.completed_classes, 4000, p=chances / chances.sum()) == HIGH
            for chances in people.completions.chances.toarray()[people.pattern[group == 1]]
        ]
    )
    spread = np.average(drawn, axis=0, weights=weights[group == 1]).var()
    assert spread > 0.05 * errors[1] ** 2
    assert gained == pytest.approx([0, spread], rel=0.08)


def test_nobodys_class_depends_on_the_breakdown():
    rng, group = np.random.default_rng(1), np.arange(600) % 2
    frame = pl.DataFrame(skipped(rng, rare_problems(rng, group, 1), group == 1)).with_columns(g=group)
    assert_frame_equal(rank_classes(frame, by="g", **QUICK).rows, rank_classes(frame, **QUICK).rows)


def test_a_blanks_chance_is_that_of_people_with_the_same_answers():
    """The first two questions overlap, and the third is unrelated."""
    rng = np.random.default_rng(2)
    whole = (rng.random((20_000, 3)) < [0.3, 0.1, 0.4]).astype(float)
    whole[:, 1] = np.where(rng.random(20_000) < 0.8, whole[:, 0], whole[:, 1])
    asked = [[1, np.nan, 0], [0, np.nan, 1]]
    people = rank_classes(pl.DataFrame(np.vstack([whole, asked])), yes=1, **QUICK).ranks.people
    drawn = people.completions.degrees[people.names.index("column_1")]
    assert people.completions.averaged(drawn)[people.pattern[-2:]] == pytest.approx([0.82, 0.02], abs=0.03)


def test_a_blank_degree_is_drawn_from_the_answers_given_also_in_a_large_file(monkeypatch):
    for module, name in ((blanks, "_MOST_FITTED"), (blanks, "_BLOCK"), (patterns, "_MOST_ADDED")):
        monkeypatch.setattr(module, name, 500)
    rng = np.random.default_rng(3)
    whole = (expit(rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 5))) * 8).round() / 8
    hidden = rng.random(whole.shape) < 0.15
    people = rank_classes(pl.DataFrame(np.where(hidden, np.nan, whole)), **QUICK).ranks.people
    drawn, degrees = people.completions, people.completions.degrees.dense()
    assert set(degrees[:, drawn.mass > 0].ravel()) <= set(whole.ravel())
    assert np.cov(degrees, aweights=drawn.mass).mean() == pytest.approx(np.cov(whole.T).mean(), rel=0.05)
    filled = drawn.expected(drawn.degrees, people.file_pattern)[np.argsort(people.names)].T
    is_used = hidden & people.ranked[people.file_pattern, None]
    assert ((filled - whole)[is_used] ** 2).mean() < 0.95 * whole.var()


def test_completed_files_that_take_turns_give_the_chances_of_one_ranking(answers, monkeypatch):
    monkeypatch.setattr(patterns, "_MOST_ADDED", 0)
    given = skipped(np.random.default_rng(4), answers(600, items=14).to_numpy(), np.arange(600) % 2 == 0)
    ranking = rank_classes(pl.DataFrame(given), **QUICK | {"draws": 4200}).ranks.ranking
    assert [(len(used) <= 600, round(mass.sum())) for used, mass in ranking.turns] == [(True, 600)] * 4
    limits = ranking.limits(np.array([1 / 3, 2 / 3, 1]))
    apart, together = (each.within(limits) / 4200 for each in (ranking, replace(ranking, turns=())))
    assert (apart[2] == 1).all()
    assert 0 < np.abs(apart - together)[:2].mean() < 0.01
    assert apart @ ranking.mass == pytest.approx(together @ ranking.mass, rel=0.005)


def test_a_fraction_of_one_household_gets_about_the_interval_of_none(answers):
    given, group = answers(3000, items=12).to_numpy().astype(float), np.arange(3000) < 200
    given[group] = np.arange(12) < 4
    given[0, 8:] = np.nan
    row = rank_classes(pl.DataFrame(given).with_columns(g=group), by="g", **QUICK).groups.sort("people")[0]
    assert 0 < row["high_share"].item() < 1 / 200
    assert row["high_ci_high"].item() == pytest.approx(0.02, abs=0.005)
