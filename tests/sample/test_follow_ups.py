"""Blanks that mean "does not apply" are not filled in as if the answer were unknown."""

import numpy as np
import polars as pl
import pytest

import hardship
from hardship import InputError, measure_poverty
from hardship.cli.main import main

ROWS = 1200
ANALYSES = {
    "measure": measure_poverty,
    "classes": hardship.rank_classes,
    "dynamics": hardship.fit_dynamics,
    "network": hardship.fit_network,
}


@pytest.fixture(scope="module")
def full():
    rng = np.random.default_rng(0)
    need = 1.5 * rng.normal(size=ROWS)
    return pl.DataFrame({item: (rng.logistic(size=ROWS) < need - 1).astype(int) for item in "abcdef"})


def blanked(frame, columns, where):
    return frame.with_columns(frame[column].set(pl.Series(where), None) for column in columns)


def headcount(frame, **options):
    return measure_poverty(frame, **options).estimates["estimate"][0]


@pytest.mark.parametrize("name", ANALYSES)
def test_follow_ups_stop_every_analysis(full, name):
    with pytest.raises(InputError, match=r"follow-up questions are: 'e', 'f'.*--no blank.*--missing blank"):
        ANALYSES[name](blanked(full, "ef", full["a"] == 0))


def test_each_remedy_gives_its_own_reading(full):
    frame = blanked(full, "ef", np.arange(ROWS) % 4 == 0)
    with pytest.raises(InputError, match="up to 25%"):
        headcount(frame)
    assert headcount(frame, no="blank") == pytest.approx((frame.sum_horizontal() >= 2).mean())
    assert headcount(frame, missing="blank") == headcount(frame, incomplete="impute")
    assert headcount(frame, missing="blank") == pytest.approx(headcount(full), abs=0.015)


def test_a_few_blanks_count_if_an_answer_rules_the_question_out(full):
    gate = (full["a"] & full["b"] & full["c"]).alias("a")
    with pytest.raises(InputError, match="questions are: 'f'"):
        headcount(blanked(full.with_columns(gate), "f", gate == 1))


def test_rules_must_say_what_the_blanks_mean(full):
    frame = blanked(full, "f", full["a"] == 0)

    def rules(**said):
        return {"indicators": {item: {"deprived": [1], "not_deprived": [0], **said} for item in "abcdef"}}

    with pytest.raises(InputError, match="set blank = 0"):
        headcount(frame, rules=rules())
    assert headcount(frame, rules=rules(blank=0)) < headcount(frame, rules=rules(blank="missing"))


def test_non_response_and_unasked_items_pass(full):
    rng, half = np.random.default_rng(1), np.arange(ROWS) % 2
    spotty = full.with_columns(column.set(pl.Series(rng.random(ROWS) < 0.3), None) for column in full)
    assert headcount(spotty) == pytest.approx(headcount(full), abs=0.02)
    for role in ({"by": "country"}, {"time": "year"}):
        stacked = blanked(full, "f", half == 1).with_columns(pl.Series(*role.values(), half + 2020))
        assert headcount(stacked, **role) == pytest.approx(headcount(full), abs=0.04)


@pytest.mark.parametrize(("cutoff", "said"), [("2/6", "which raises the share"), ("3/6", "notably lower")])
def test_the_brief_says_that_imputing_raises_the_headline(full, tmp_path, cutoff, said):
    blanked(full, "def", np.arange(ROWS) % (4 if cutoff == "2/6" else 150) > 0).write_csv(tmp_path / "d.csv")
    options = ["--missing", "blank", "--cutoff", cutoff, "--out", str(tmp_path / "out")]
    main(["measure", str(tmp_path / "d.csv"), *options])
    for page in ("report", "brief"):
        assert said in (tmp_path / "out" / "share" / f"{page}.html").read_text()
