"""What is checked before any map, and what a saved model checks."""

import json

import numpy as np
import polars as pl
import pyreadstat
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import hardship
from benchmarks.simulated.areas import country, surveyed
from hardship import InputError

PADDED = pl.col("area").cast(pl.String).str.zfill(3)


def test_covariates_that_differ_are_named_and_left_out(estimate, files, fitted):
    survey, census = files
    assert set(fitted.tables["covariates"]["status"]) == {"used"}
    other = census.with_columns(
        pl.col("age") * 12, pl.col("tenure").replace("tenant", "renter"), car=1 - pl.col("car")
    )
    result = estimate(survey, other)
    statuses = dict(
        result.tables["covariates"].filter(pl.col("status") != "used").select("column", "status").rows()
    )
    assert statuses == {
        "age": "coded differently",
        "tenure": "coded differently",
        "car": "distributed differently",
    }
    assert_frame_equal(result.areas, estimate(survey, census, exclude="age,tenure,car").areas)
    assert "the census disagree on them: “age”, “car” and “tenure”" in result._repr_html_()
    kept = estimate(survey, other, comparable="car").tables["covariates"]
    assert kept.filter(column="car")["status"].item() == "used"


def test_a_column_that_a_whole_area_lacks_is_left_out_or_refused(estimate, files, fitted):
    survey, census = files
    smallest = census["area"].value_counts().sort("count", "area")["area"][0]
    gaps = census.with_columns(pl.when(pl.col("area") != smallest).then("work"))
    result = estimate(survey, gaps)
    assert_frame_equal(result.areas, estimate(survey, census, exclude="work").areas)
    assert f"blank in the areas '{smallest}'" in " ".join(result.output().usage.notes)
    with pytest.raises(InputError, match=f"'work' is blank in the areas '{smallest}'"):
        fitted.model.score(gaps)
    assert estimate(survey, gaps, comparable="work").model.score(gaps).areas.height == 96


def test_a_census_that_is_only_a_sample_is_noticed(estimate, files, fitted):
    third = files[1].gather_every(3)
    assert "only a sample" in estimate(files[0], third)._repr_html_() and not fitted.sources.is_census_short
    assert not estimate(files[0], third.with_columns(n=3), population="n").sources.is_census_short
    with pytest.raises(InputError, match=r"far fewer rows than the survey.*--population"):
        estimate(files[0], files[1].gather_every(20))


def test_value_labels_match_the_words_of_the_other_file(estimate, files, fitted, tmp_path):
    coded = files[0].with_columns(tenure=(pl.col("tenure") == "tenant") + 1.0)
    pyreadstat.write_sav(
        coded, tmp_path / "s.sav", variable_value_labels={"tenure": {1: "Owner", 2: "Tenant"}}
    )
    result = estimate(tmp_path / "s.sav", files[1])
    assert result.tables["covariates"].filter(column="tenure")["status"].item() == "used"
    assert_allclose(result.areas["estimate"], fitted.areas["estimate"], rtol=0.05)


@pytest.mark.parametrize(
    "of_survey, of_census, options, message",
    [
        ([], [PADDED], {}, r"'area' has '1', '2'.* has '001', '002'.*leading zeros"),
        ([pl.col("area") + 12], [], {}, r"areas of 19 that .* lacks: '25'"),
        (
            [],
            [pl.int_range(pl.len()).mod(2).alias("region")],
            {},
            "'region' has several values for the areas '1'",
        ),
        ([], [pl.col("area").mod(2).alias("odd")], {"within": "region,odd"}, "cuts across"),
        ([], [pl.lit(None, pl.String).alias("area")], {}, "'area' is blank in every row"),
        ([], [pl.col("size") - 1], {}, "'size' has '0'"),
        ([], [], {"line": 10}, "could be an amount"),
        ([], [], {"line": 900_000}, "0 that do not"),
        ([], [], {"items": "car"}, "--covariates"),
        ([], [], {"transformation": "log"}, "needs --method ebp"),
        (
            [pl.when(pl.int_range(pl.len()) == 5).then(-3e8).otherwise("income").alias("income")],
            [],
            {"method": "ebp"},
            "far from normal",
        ),
        ([], [], {"exclude": "agee"}, "Did you mean 'age'"),
        (
            [pl.int_range(pl.len()).alias("id")],
            [pl.int_range(pl.len()).floordiv(3).alias("id")],
            {"id": "id"},
            "3.0 rows",
        ),
    ],
)
def test_faults_are_named(estimate, files, of_survey, of_census, options, message):
    with pytest.raises(InputError, match=message):
        estimate(files[0].with_columns(of_survey), files[1].with_columns(of_census), **options)


def test_an_area_that_the_census_lacks_and_blank_cells_simply_work(estimate, files):
    survey, census = files
    gone, row = survey["area"][0], pl.int_range(pl.len())
    census = census.filter(pl.col("area") != gone).with_columns(pl.when(row % 500 > 0).then("area"))
    survey = survey.with_columns(pl.when(row % 100 > 0).then("income"), pl.when(row % 450 != 1).then("area"))
    result = estimate(survey, census.with_columns(pl.when(row % 99 > 0).then("rooms")))
    assert result.areas["area"].n_unique() == 23 and result.areas["estimate"].is_finite().all()
    assert result.output().usage.left_out == {"with no area": 2, "with no income figure": 9}
    assert "1 area of the survey is not in the census" in result._repr_html_()


def test_a_model_that_is_no_better_than_the_regions_draws_no_ranking(estimate, tmp_path):
    rng = np.random.default_rng(0)
    population = country(24, 1500, rng, differ=0)
    population = population.with_columns(pl.col("income") * (1 + pl.col("region") / 6))
    result = estimate(*surveyed(population, 2000, rng, covered=1), line=14_000)
    assert "ranks" not in result.tables and result.areas.height == 96
    assert "no map or ranking is drawn" in result.save(tmp_path).read_text("utf-8")
    assert not (tmp_path / "share/figures/ranking.svg").exists()


@pytest.fixture(scope="module")
def stored(fitted):
    return json.loads(fitted.model.model_dump_json())


def opened(stored, folder):
    (folder / "model.json").write_text(json.dumps(stored))
    return hardship.load(folder)


def test_a_saved_model_follows_next_years_register(fitted, stored, files, tmp_path):
    model, census = opened(stored, tmp_path), files[1]
    same = model.score(census).areas
    assert_allclose(same["estimate"], fitted.areas["estimate"], rtol=0.002)
    assert 1 < np.median(same["se"] / fitted.areas["se"]) < 1.25
    closure = (pl.col("area") == 3) & (pl.col("work") == "employed")
    split = (pl.col("area") == 5) & (pl.int_range(pl.len()) % 2 == 0)
    later = census.with_columns(
        work=pl.when(closure).then(pl.lit("jobless")).otherwise("work"),
        area=pl.when(split).then(99).otherwise("area"),
    )
    scores = model.score(later)
    before, after = (
        dict(own.filter(measure="rate").select("area", "estimate").rows()) for own in (same, scores.areas)
    )
    assert after["3"] > before["3"] + 0.1 and after["4"] == pytest.approx(before["4"], abs=0.003)
    errors = dict(scores.areas.filter(measure="rate").select("area", "se").rows())
    assert scores.new == ["99"] and errors["99"] > errors["5"]
    for changed, message in ((pl.col("age") * 12, "'age' are coded"), (PADDED, "leading zeros")):
        with pytest.raises(InputError, match=message):
            model.score(census.with_columns(changed))


@pytest.mark.parametrize(
    "damage",
    [
        lambda model: model["areas"].pop(),
        lambda model: model["parts"].reverse(),
        lambda model: model["parts"][0]["slopes"].pop(),
        lambda model: model["parts"][1]["settings"].pop("least"),
        lambda model: model["parts"][2]["loadings"][3].pop(),
        lambda model: model["offsets"].pop("gap"),
        lambda model: model["usual"].pop(),
    ],
)
def test_a_damaged_model_is_refused(stored, damage, tmp_path):
    copy = json.loads(json.dumps(stored))
    damage(copy)
    with pytest.raises(InputError, match="damaged"):
        opened(copy, tmp_path)
