"""Who the rows are: members of households, ids, a rules file's design, and items that point the wrong way."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from hardship import InputError, rank_classes
from hardship.analyses.classes.explanation import _are_associated
from hardship.disclosure.release import release
from hardship.language import Language, speaking
from hardship.report.facts import text_of

QUICK = {"items": "q*", "draws": 100, "jobs": 1, "exact": "all"}


def members(households, each):
    """A row for each member, who repeats the household's answers."""
    return households.with_row_index("home")[np.repeat(np.arange(len(households)), each)]


def shared(result):
    return {name: table.data for name, table in release(result.output().sheets, result.options).items()}


def findings(result):
    """With the appendix's details."""
    output, tables = result.output(), shared(result)
    parts = [part for section in output.sections for part in (section.finding, section.detail) if part]
    with speaking(Language(noun=output.usage.noun)):
        return " ".join(text_of(part(tables)) for part in parts)


@pytest.mark.parametrize("named", [{"household": "home"}, {"id": "home"}, {}])
def test_members_add_no_precision_and_are_held_out_together(answers, named):
    homes = answers(200, items=14).with_columns(place=np.arange(200) % 2)
    one, four = (
        rank_classes(homes, by="place", **QUICK),
        rank_classes(members(homes, 4), by="place", **named, **QUICK),
    )
    figures = ["high_share", "high_se", "low_share", "low_se"]
    assert_frame_equal(one.groups[figures], four.groups[figures])
    training = four.with_questionnaire().questionnaire.training
    assert len(set(zip(four.sample.household[training.rows], training.fold, strict=True))) == 200
    assert one.with_network().explanation.arcs.equals(four.with_network().explanation.arcs)
    assert "of households" in findings(one) and "of persons" not in findings(one)
    assert "of persons" in findings(four) and "of households" not in findings(four)


def test_folds_keep_psus_whole(answers):
    frame = answers(300).with_columns(village=np.arange(300) // 50)
    training = rank_classes(frame, psu="village", **QUICK).with_questionnaire().questionnaire.training
    assert len(set(zip(frame["village"][training.rows], training.fold, strict=True))) == training.folds == 6


def test_the_disclosure_rules_count_households(answers):
    """The hamlet has 48 persons in 8 households. The village has 24 households, so under 10 in a class."""
    place = ["hamlet"] * 8 + ["village"] * 24 + ["north"] * 184 + ["south"] * 184
    frame = members(answers(400, items=14).with_columns(place=pl.Series(place)), 6)
    result = rank_classes(frame, household="home", by="place", **QUICK).with_network()
    groups = shared(result)["groups"]
    assert groups["group"].to_list() == ["north", "south", "village + (small groups)"]
    cells = groups.select("^(high|medium|low)_people$").to_numpy()
    assert np.isnan(cells[2]).any() and np.nanmin(cells) >= 6 * 10
    queries = shared(result)["network_queries"].join(result.explanation.queries, "answers", suffix="_exact")
    fewest = queries.select(pl.min_horizontal("^.*_people$")).to_series()
    assert fewest.is_between(10, 59).any()
    for name in ("high", "medium", "low"):
        assert queries.filter(pl.col(f"{name}_people") < 60)[f"p_{name}"].is_null().all()
    assert queries["p_high"].count() > len(queries) / 2


def test_a_few_large_households_release_nothing_and_teach_nothing(answers):
    result = rank_classes(members(answers(15, items=14), 12), household="home", **QUICK)
    assert shared(result)["classes"]["share"].is_null().all()
    with pytest.raises(InputError, match="30 households"):
        result.with_questionnaire()


def test_scoring_counts_households_too(answers):
    fitted = rank_classes(members(answers(200), 2), household="home", **QUICK).with_questionnaire()
    scores = fitted.model.score(members(answers(15, seed=1), 12), exact="all")
    assert scores.tables["classes"]["people"].max() >= 60
    assert shared(scores)["classes"]["share"].is_null().all()
    assert scores.rows["home"].n_unique() == 15


@pytest.mark.parametrize("name", ["rank", "class", "answered"])
def test_the_id_keeps_its_name(answers, name):
    frame = answers(60).with_columns(pl.int_range(100, 160).alias(name))
    result = rank_classes(frame, id=name, **QUICK).with_questionnaire()
    for rows in (result.rows, result.model.score(frame).rows):
        assert rows[name].to_list() == frame[name].to_list()
    assert f"{name}_" in result.rows.columns


def test_a_rules_files_design_holds(answers):
    frame = answers(200).with_columns(w=np.arange(200) % 9 + 1, v=np.arange(200) % 20, g=np.arange(200) % 3)
    rules = {"indicators": {f"q{j}": {} for j in range(8)}}
    named = rank_classes(frame, rules=rules, by="g", weight="w", psu="v", **QUICK)
    ruled = rank_classes(frame, rules=rules | {"design": {"weight": "w", "psu": "v"}}, by="g", **QUICK)
    assert_frame_equal(ruled.groups, named.groups)
    assert_frame_equal(ruled.rows, named.rows)
    assert not rank_classes(frame, rules=rules, **QUICK).rows.equals(named.rows)


def test_size_weights_households_as_their_members_would(answers):
    homes = answers(150).with_columns(n=np.arange(150) % 5 + 1)
    sized = rank_classes(homes, size="n", **QUICK)
    listed = rank_classes(members(homes, homes["n"]), household="home", **QUICK)
    assert_frame_equal(sized.tables["classes"][["share"]], listed.tables["classes"][["share"]])
    assert "of persons" in findings(sized)


def test_an_item_that_runs_against_the_others_is_refused_until_its_direction_is_given(answers):
    frame = answers(1500, items=10)
    owned = frame.with_columns(q3=1 - pl.col("q3"))
    with pytest.raises(InputError, match=r"'q3' runs against.*--yes 'q3=0'"):
        rank_classes(owned, **QUICK)
    assert_frame_equal(
        rank_classes(owned, yes="q3=0", no="q3=1", **QUICK).rows, rank_classes(frame, **QUICK).rows
    )


def test_a_share_of_zero_has_an_interval(answers):
    frame = answers(600).with_columns(fine=pl.sum_horizontal(pl.all()) == 0)
    row = rank_classes(frame, by="fine", **QUICK).groups.sort("people").row(0, named=True)
    assert row["high_share"] == row["high_ci_low"] == 0
    assert row["high_ci_high"] == pytest.approx(1 - 0.025 ** (1 / row["people"]), rel=0.05)


def test_a_lone_psu_that_blanks_leave_behind_is_an_error_on_request(answers):
    frame = answers(120).with_columns(v=np.arange(120) % 6, h=np.arange(120) % 3)
    frame = frame.with_columns(pl.when(pl.col("v") > 0).then("^q.*$"))
    with pytest.raises(InputError, match="single PSU"):
        rank_classes(frame, psu="v", strata="h", lonely_psu="error", **QUICK)


def test_counted_rows_release_what_their_units_would(answers):
    frame = answers(150).with_columns(n=np.arange(150) % 4 + 1)
    counted = shared(rank_classes(frame, count="n", **QUICK).with_questionnaire())
    listed = shared(
        rank_classes(frame[np.repeat(np.arange(150), frame["n"])].drop("n"), **QUICK).with_questionnaire()
    )
    for name in ("classes", "accuracy", "card_recovery"):
        assert_frame_equal(counted[name], listed[name])
    assert counted["accuracy"]["questionnaire"].count() > 3


def test_members_add_no_precision_through_their_households_blanks(answers):
    given = answers(300).to_numpy().astype(float)
    given[::2][np.random.default_rng(0).random((150, 8)) < 0.35] = np.nan
    homes = pl.DataFrame(given, answers(1).columns).with_columns(place=np.arange(300) % 2)
    one, six = (
        rank_classes(members(homes, each), by="place", household="home", **QUICK).groups for each in (1, 6)
    )
    alone = rank_classes(homes, by="place", **QUICK).groups
    for other in (one, six):
        assert_frame_equal(alone["high_share", "high_se"], other["high_share", "high_se"])


def test_large_households_do_not_make_two_rare_problems_seem_associated(answers):
    people = rank_classes(members(answers(500, items=14), 8), household="home", **QUICK).ranks.people
    pairs = np.random.default_rng(0).random((200, 2, len(people.mass))) < 0.05
    assert np.mean([_are_associated(people, *pair.astype(np.int8), pairs=1) for pair in pairs]) <= 0.05
