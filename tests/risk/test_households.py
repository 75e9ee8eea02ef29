"""Persons in households, and households in villages, are held out whole and counted once."""

import json
import pickle
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hardship import InputError, fit_risk
from hardship.analyses.risk.inputs import read_inputs
from hardship.analyses.risk.learners.card import Brief, Candidate, fit_points
from hardship.analyses.risk.options import RiskOptions
from hardship.disclosure.release import release
from hardship.learning.card.card import Question
from hardship.tables import Table


@pytest.fixture(scope="module")
def persons():
    """The outcome is the household's, and pure noise."""
    rng = np.random.default_rng(0)
    home = np.repeat(np.arange(150), rng.integers(1, 6, 150))
    return pl.DataFrame(
        {
            "person": np.arange(len(home)),
            "household_id": home + 770_000,
            "age": rng.integers(18, 90, len(home)),
            "income": rng.lognormal(10, 0.5, 150).round()[home],
            "rent": rng.lognormal(6, 0.3, 150).round()[home],
            "arrears": (rng.random(150) < 0.3).astype(int)[home],
        }
    )


@pytest.fixture(scope="module")
def placed(persons):
    home = pl.col("household_id") - 770_000
    return persons.with_columns(village=home // 5, district=home // 25, number=home % 5)


@pytest.fixture(scope="module")
def recognised(persons):
    return fit_risk(persons, id="person", target="arrears", folds=3)


def read(frame, **options):
    return read_inputs(frame, RiskOptions.parse({"target": "arrears"} | options))


def is_whole(fold, units):
    return len(set(zip(units, fold, strict=True))) == len(set(units))


def test_an_evident_household_is_held_out_whole_and_noise_has_no_skill(persons, recognised):
    assert recognised.options.household == ("household_id",)
    assert is_whole(recognised.rows["fold"], persons["household_id"])
    assert recognised.accuracy["skill_low"][0] < 0 and recognised.accuracy["skill"][0] < 0.05
    usage = recognised.output().usage
    assert (usage.used, usage.households, usage.noun) == (len(persons), 150, "persons")


def test_a_household_s_id_reaches_neither_the_model_nor_share(recognised):
    assert [feature.name for feature in recognised.model.features] == ["age", "income", "rent"]
    tables = release(recognised.output().sheets, recognised.options)
    assert not any(",7700" in table.data.write_csv() for table in tables.values())
    assert recognised.rows.columns[:2] == ["person", "household_id"]


def test_scored_rows_count_their_households_once_and_results_pickle(persons, recognised):
    scores = recognised.score(persons.head(20))
    assert scores.households == persons["household_id"].head(20).n_unique() < 10
    assert release(scores.output().sheets, scores.options)["drift"].data["shift"].count() == 0
    assert pickle.loads(pickle.dumps(scores)).rows.equals(scores.rows)
    assert pickle.loads(pickle.dumps(recognised)).rows.equals(recognised.rows)


def test_persons_without_an_id_of_their_households_are_refused(persons):
    with pytest.raises(InputError, match="--household"):
        read(persons.drop("household_id"))


@pytest.mark.parametrize(
    "options",
    [{"items": "age,income"}, {"exclude": "household_id"}, {"id": "household_id", "exclude": "person"}],
)
def test_the_household_is_found_among_columns_that_are_no_features(persons, options):
    assert read(persons, **options).sample.households()[0] == 150


@pytest.mark.parametrize("side", ["household_id", "arrears"])
def test_the_household_is_found_in_either_of_two_tables(persons, side):
    outcomes = persons.select(*{"person", "arrears", side}).reverse()
    inputs = read(persons.drop("arrears", side), outcomes=outcomes, id="person")
    assert inputs.sample.households()[0] == 150
    assert is_whole(inputs.sample.household, persons["household_id"][inputs.order])


@pytest.mark.parametrize(
    ("options", "coarsest", "households"),
    [
        ({"psu": "village", "group": "household_id"}, "village", 150),
        ({"psu": "village", "household": "number"}, "village", 150),
        ({"household": "village,number"}, "household_id", 150),
        ({"group": "village", "household": "number"}, "village", 150),
        ({"psu": "village", "group": "district", "household": "household_id"}, "district", 150),
        ({"psu": "village", "group": "district"}, "district", 6),
        ({"group": "district"}, "district", 6),
        ({"group": "person", "household": "household_id"}, "household_id", 150),
    ],
)
def test_outer_and_inner_folds_respect_the_coarsest_unit_named(placed, options, coarsest, households):
    inputs, rng = read(placed, **options), np.random.default_rng(0)
    data, units = inputs.training(inputs.targets[0]), placed[coarsest].to_numpy()
    outer = data.folds(3, rng)
    assert is_whole(outer, units) and is_whole(data.take(outer > 0).folds(3, rng), units[outer > 0])
    assert len(set(data.groups)) == len(set(units))
    assert inputs.sample.households()[0] == households
    assert inputs.columns.roles["household_id"] != "feature"


def test_inside_a_single_village_the_inner_folds_keep_households(placed):
    inputs = read(placed, psu="district", household="household_id")
    data = inputs.training(inputs.targets[0]).take(placed["district"].to_numpy() == 0)
    assert is_whole(data.folds(3, np.random.default_rng(0)), placed["household_id"][data.rows])


def test_a_second_id_of_the_households_is_no_feature(persons):
    frame = persons.with_columns(address=pl.format("{} High Street", "household_id"), home="household_id")
    roles = read(frame, household="home").columns.roles
    assert roles["address"] == roles["household_id"] == "looks like an id" and roles["income"] == "feature"


def test_given_folds_may_not_part_a_household_and_say_if_they_part_a_psu(placed):
    options = {"target": "arrears", "items": "age", "holdout": "test"}
    with pytest.raises(InputError, match="parts the rows of one 'household_id'"):
        fit_risk(placed.with_columns(test=pl.col("person") % 2), **options)
    result = fit_risk(placed.with_columns(test=pl.col("number") == 0), **options, psu="village")
    assert "PSUs are on both sides" in " ".join(section.method for section in result.output().sections)
    assert "same sampling areas" in " ".join(result.tables["model_card"]["statement"])


def test_the_card_asks_nothing_that_sets_a_few_large_households_apart(training):
    flood, rng = np.arange(300) < 30, np.random.default_rng(0)
    data = training(flood[:, None], 5 * flood + rng.normal(size=300))
    homes = np.where(flood, np.arange(300) // 10, np.arange(300))
    brief = Brief({0: Candidate(Question(name="flood", label="flood", kind="number"))})
    lines = [len(fit_points(d, brief, rng).asked) for d in (data, replace(data, household=homes))]
    assert lines == [1, 0]


def test_an_id_of_several_columns_joins_the_outcomes_and_the_scores(placed):
    homes = placed.unique("household_id", maintain_order=True).select("village", "number", "rent", "arrears")
    outcomes = homes.drop("rent").reverse()
    result = fit_risk(
        homes.drop("arrears"), outcomes=outcomes, id="village,number", target="arrears", folds=2
    )
    assert result.rows.select("village", "number", arrears="observed").equals(homes.drop("rent"))
    assert json.loads(result.model.model_dump_json())["id"] == ["village", "number"]
    assert result.score(homes).rows.columns[:2] == ["village", "number"]


def test_only_the_columns_in_use_are_held(persons, tmp_path, monkeypatch):
    persons.write_csv(tmp_path / "persons.csv")
    held, cells = set(), Table.cells.func

    def spy(table):
        found = cells(table)
        held.update(found.columns if found.height == len(persons) else ())
        return found

    monkeypatch.setattr(Table.cells, "func", spy)
    inputs = read(tmp_path / "persons.csv", items="age", household="household_id")
    assert held == {"age", "household_id", "arrears"}
    assert inputs.columns.roles["rent"] == "not chosen"


def test_the_report_s_budget_takes_households_whole_as_a_list_does(persons):
    rng = np.random.default_rng(1)
    frame = persons.with_columns(ill=pl.col("age") + pl.Series(rng.normal(0, 15, len(persons))) > 70)
    result = fit_risk(frame.drop("arrears"), id="person", target="ill", folds=2)
    rows = result.rows
    first = rows.group_by("household_id").agg(pl.max("prediction")).top_k(30, by="prediction")
    listed = rows.join(first, "household_id", "semi")
    (told,) = result.tables["targeting"].filter(model="model", budget=0.2).to_dicts()
    assert told["selected"] == len(listed) > 0.22 * len(rows)
    assert told["reach"] == pytest.approx(listed["observed"].sum() / rows["observed"].sum())


def test_a_group_takes_no_place_of_a_budget(placed):
    assert not read(placed.drop("household_id"), id="person", group="village", unit="persons").by_neediest


@pytest.mark.parametrize("home", ["household_id", "folio", "village,number"])
def test_the_household_is_found_inside_the_id_of_its_members(placed, home):
    member = pl.int_range(pl.len()).over("household_id")
    frame = placed.select(*{*home.split(",")} - {"folio"}, "age", "rent", "arrears", member=member)
    frame = frame.with_columns(folio=placed["household_id"]) if home == "folio" else frame
    sample = read(frame, id=f"{home},member").sample
    assert sample.unit == "persons" and sample.household.max() + 1 == 150


@pytest.mark.parametrize("id", ["district,hhid", "hhid,district", "village,hhid"])
def test_households_whose_numbers_start_again_stay_apart(placed, id):
    frame = placed.unique("household_id", maintain_order=True).with_columns(hhid=pl.col("household_id") % 25)
    frame = frame.select(*id.split(","), "income", "rent", "arrears").sample(fraction=1, shuffle=True, seed=0)
    assert read(frame, id=id).sample.household is None


@pytest.mark.parametrize("id", ["lane,hhno", "segment,number"])
def test_neighbours_who_share_an_outcome_are_no_housemates(id):
    place, rng = np.arange(900) // 6, np.random.default_rng(0)
    frame = pl.DataFrame([place, np.arange(900) % 6], id.split(","))
    frame = frame.with_columns(rent=rng.random(900), arrears=rng.integers(2, size=150)[place])
    assert read(frame, id=id).sample.household is None


@pytest.mark.parametrize(
    ("id", "unit"), [("hhid,member", "persons"), ("pid,hhid", "persons"), ("hhid,visit", "households")]
)
def test_the_name_of_an_id_s_other_column_tells_members_from_waves(persons, id, unit):
    (other,) = {*id.split(",")} - {"hhid"}
    own = pl.Series(np.random.default_rng(0).integers(2, size=len(persons)))
    frame = persons.select(
        "age",
        pl.int_range(pl.len()).over("household_id").alias(other),
        hhid="household_id",
        arrears=own if unit == "persons" else "arrears",
    )
    sample = read(frame, id=id).sample
    assert sample.unit == unit and sample.household.max() + 1 == 150


def test_an_evident_weight_is_no_feature_unless_it_is_named(persons):
    frame = persons.with_columns(hh_weight=pl.col("rent") / 7)
    with pytest.raises(InputError, match="Add --weight hh_weight"):
        read(frame)
    for given in ({"weight": "hh_weight"}, {"exclude": "hh_weight"}, {"drop": "hh_weight"}, {"items": "age"}):
        assert read(frame, **given).columns.roles["hh_weight"] != "feature"
    assert read(frame, items="*,hh_weight").columns.roles["hh_weight"] == "feature"
