"""The estimates against a population whose truth is known."""

import numpy as np
import polars as pl
import pytest
from numpy.testing import assert_allclose
from polars.testing import assert_frame_equal

import hardship
from benchmarks.areas import spain
from benchmarks.simulated.areas import LINE, NAMED, country, surveyed, truth
from hardship.analyses.areas.benchmarking import _room
from hardship.analyses.areas.reading import census as reading

ERROR = pl.col("estimate") - pl.col("truth")
COVERS = pl.col("truth").is_between(pl.col("ci_low") - 1e-9, pl.col("ci_high") + 1e-9)


def beside_truth(result, population):
    return result.areas.join(truth(population), on=["area", "measure"])


def of_persons(frame, figure):
    weight = pl.col("size") * (pl.col("weight") if "weight" in frame.columns else 1)
    return frame.select((figure * weight).sum() / weight.sum()).item()


def test_every_area_gets_every_measure_and_beats_its_direct_estimate(fitted, population):
    assert fitted.tables["areas"].columns[:6] == ["area", "measure", "estimate", "se", "ci_low", "ci_high"]
    assert fitted.areas["measure"].value_counts(sort=True)["count"].to_list() == [24] * 4
    found = beside_truth(fitted, population)
    assert (population["income"] <= 0).any() and found.select(COVERS.mean()).item() > 0.88
    rates = found.filter(measure="rate").join(fitted.tables["direct"], on="area").drop_nulls("direct")
    model, direct = rates.select((ERROR**2).mean(), ((pl.col("direct") - pl.col("truth")) ** 2).mean()).row(0)
    assert rates.height == 19 and model < 0.6 * direct
    wide = fitted.areas.pivot("measure", index=["area", "population"], values="estimate")
    assert_allclose(wide["poor"], wide["rate"] * wide["population"])
    assert wide["population"].sum() == population["size"].sum()


def test_levels_add_up_to_the_surveys_reliable_figures(estimate):
    population = country(18, 900, np.random.default_rng(2)).with_columns(half=pl.col("region") // 3)
    survey, census = surveyed(population, 4000, np.random.default_rng(2), covered=1)
    survey = survey.filter((pl.col("region") > 1) | (pl.int_range(pl.len()) % 30 == 0))
    survey = survey.with_columns(weight=pl.when(region=1).then(30).otherwise(1))
    result = estimate(survey, census, within="half,region", line=13_000)
    regions = result.tables["regions"]
    assert regions["level"].unique(maintain_order=True).to_list() == ["region", "half", "all"]
    assert result.tables["benchmarks"].filter(level="region", measure="rate")["reliable"].to_list() == [
        False,
        True,
        True,
    ]
    for measure, figure in (("rate", pl.col("income") < 13_000), ("mean", pl.col("income"))):
        own = regions.filter(measure=measure)
        assert own["estimate"][-1] == pytest.approx(of_persons(survey, figure), rel=1e-9)
        assert own["estimate"][2] == pytest.approx(of_persons(survey.filter(region=3), figure), rel=0.02)
        areas = result.areas.filter(measure=measure)
        assert np.average(areas["estimate"], weights=areas["population"]) == pytest.approx(
            own["estimate"][-1]
        )
    one = (
        estimate(survey, census, line=13_000)
        .tables["regions"]
        .filter(level="region", measure="rate")["estimate"]
    )
    assert one[1] == pytest.approx(of_persons(survey.filter(region=2), pl.col("income") < 13_000), rel=1e-9)
    free = estimate(survey, census, line=13_000, benchmark="none").tables["benchmarks"]
    assert (free["before"] == free["after"]).all() and (free["before"] != free["survey"]).all()


@pytest.mark.parametrize("is_drawn", [True, False])
def test_the_weights_say_whether_the_survey_stands_for_large_areas_that_it_lacks(estimate, is_drawn):
    population = country(24, 900, np.random.default_rng(2), differ=2)
    survey, census = surveyed(population, 4000, np.random.default_rng(2), covered=0.6)
    seen = survey["area"].unique().cast(pl.String)
    if is_drawn:
        survey = survey.with_columns(weight=len(census) / len(survey))
    result = estimate(survey, census, line=13_000)
    regions = result.tables["benchmarks"].filter(level="region", measure="rate")
    assert regions["reliable"].any() != is_drawn
    areas = result.areas.filter(pl.col("area").is_in(seen.implode()) | is_drawn, measure="rate")
    assert np.average(areas["estimate"], weights=areas["population"]) == pytest.approx(
        of_persons(survey, pl.col("income") < 13_000), rel=1e-9
    )


def test_regions_are_not_said_to_add_up_once_the_whole_has_moved_them(estimate):
    population = country(18, 900, np.random.default_rng(2), differ=2)
    survey, census = surveyed(population, 4000, np.random.default_rng(2), covered=1)
    assert estimate(survey, census, line=13_000, benchmark="nation").benchmarks.are_met
    tilted = survey.with_columns(pl.col("weight") * pl.col("region") ** 2)
    assert not estimate(tilted, census, line=13_000).benchmarks.are_met


def test_the_benchmark_spares_a_small_area_its_own_luck():
    rng = np.random.default_rng(0)
    draws = rng.normal(0, 0.01, 4000) + rng.normal(0, [[0.01], [0.01], [0.15]], (3, 4000))
    persons = np.array([1000, 1000, 5])
    room = _room(draws, persons, 1.0, np.ones(3, bool))
    covariances = 0.01**2 * persons.sum() + np.array([0.01, 0.01, 0.15]) ** 2 * persons
    assert_allclose(room / 4000, covariances, rtol=0.4)


def test_one_fortune_is_no_benchmark_and_widens_every_mean(estimate, files, fitted):
    survey = files[0].with_columns(income=pl.when(pl.int_range(pl.len()) == 0).then(6e6).otherwise("income"))
    census = files[1].with_columns(n=100)
    result = estimate(survey, census, population="n")
    whole = dict(result.tables["benchmarks"].filter(level="all").select("measure", "reliable").rows())
    assert whole == {"rate": True, "gap": True, "mean": False}
    mean, clean = (one.tables["regions"].filter(level="all", measure="mean") for one in (result, fitted))
    assert mean["ci_low"].item() < clean["estimate"].item() < 0.9 * mean["estimate"].item()


def test_ranks_agree_with_the_estimates(fitted):
    ranks = fitted.areas.filter(measure="rate").join(fitted.tables["ranks"], on="area").sort("rank")
    assert ranks["estimate"].is_sorted(descending=True) and ranks["poorest_tenth"].sum() == pytest.approx(3)
    assert ranks.select(pl.col("rank").is_between("rank_low", "rank_high").all()).item()
    assert ranks["poorest_tenth"][0] > 0.5 > ranks["poorest_tenth"][6] and ranks["rank_low"][-1] > 10


@pytest.mark.parametrize("left_out", [0, 2])
def test_a_survey_of_nearly_everyone_gives_nearly_the_truth(estimate, population, files, left_out):
    survey = population.drop("household").filter(pl.int_range(pl.len()) % 100 >= left_out)
    found = beside_truth(estimate(survey, files[1], weight=None), population)
    assert found.filter(measure="rate").select(ERROR.abs().max()).item() < (0.025 if left_out else 1e-9)
    assert found.filter(measure="rate")["se"].max() < (0.02 if left_out else 1e-9)
    assert found.select(COVERS.mean()).item() > 0.88


def test_weights_undo_an_informative_sample(estimate, population):
    survey, census = surveyed(population, 2000, np.random.default_rng(3), covered=1, informative=True)
    options = {"benchmark": "none", "comparable": "*"}
    biases = [
        beside_truth(estimate(survey, census, weight=weight, **options), population)
        .filter(measure="rate")
        .select(ERROR.mean())
        .item()
        for weight in ("weight", None)
    ]
    assert abs(biases[0]) < 0.03 and biases[1] < -0.05


def test_clusters_widen_the_intervals_also_through_replicate_weights(estimate):
    rng = np.random.default_rng(4)
    survey, census = surveyed(country(12, 2000, rng, clustered=0.4), 1800, rng, covered=1, in_block=20)
    halves = rng.choice([0.5, 1.5], (survey["block"].max() + 1, 60))[survey["block"]]
    replicated = survey.hstack(
        pl.DataFrame(halves * survey["weight"].to_numpy()[:, None], [f"rep{r}" for r in range(60)])
    )
    fay = {"replicate_weights": "rep*", "replicate_method": "fay", "rho": 0.5}
    poor = {"income": None, "line": None, "target": "poor", "benchmark": "none"}
    naive, by_psu, by_replicates = (
        estimate(frame.with_columns(poor=pl.col("income") < LINE), census, **poor, **design)
        .areas["se"][:12]
        .mean()
        for frame, design in ((survey, {}), (survey, {"psu": "block"}), (replicated, fay))
    )
    assert by_psu > 1.05 * naive and by_replicates > 1.05 * naive


def test_h_and_m0_come_from_items_or_rules(estimate, population, files):
    rng = np.random.default_rng(5)
    need = 1 - population["income"].to_numpy() / 12_000
    lacking = population.with_columns(
        **{item: (need + rng.normal(0, 0.4, len(need)) > 0.2) * 1 for item in "abc"}
    )
    survey = surveyed(lacking, 900, rng)[0]
    counting = {"income": None, "line": None, "cutoff": "2/3"}
    result = estimate(survey, files[1], **counting, items="a,b,c")
    rules = {"indicators": {item: {"deprived": [1], "not_deprived": [0]} for item in "abc"}}
    assert_frame_equal(result.areas, estimate(survey, files[1], **counting, rules=rules).areas)
    score, size = pl.sum_horizontal("a", "b", "c") / 3, pl.col("size")
    true = lacking.group_by(pl.col("area").cast(pl.String)).agg(
        H=((score > 0.5) * size).sum() / size.sum(), M0=((score > 0.5) * score * size).sum() / size.sum()
    )
    found = result.areas.join(
        true.unpivot(index="area", variable_name="measure", value_name="truth"), on=["area", "measure"]
    )
    assert found.height == 48 and found.select(COVERS.mean()).item() > 0.85
    assert found.select((ERROR**2).mean().sqrt()).item() < 0.07


def test_fay_herriot_also_takes_households(estimate, files, population):
    found = beside_truth(estimate(*files, method="fay-herriot", covariates="education,car"), population)
    assert found.height == 72 and found.select(COVERS.mean()).item() > 0.8
    with pytest.raises(hardship.InputError, match="too few"):
        estimate(files[0].filter(pl.col("area") < 9), files[1], method="fay-herriot")


def test_nothing_depends_on_columns_jobs_or_batches(estimate, files, fitted, monkeypatch):
    monkeypatch.setattr(reading, "_BATCH_ROWS", 2500)
    monkeypatch.setattr(reading, "_KEPT_CELLS", 0)
    survey, census = (frame.select(frame.columns[::-1]).rename({"age": "zz", "work": "a"}) for frame in files)
    again = estimate(survey, census.reverse(), jobs=2)
    assert_frame_equal(again.areas, fitted.areas, rel_tol=1e-5)
    assert_frame_equal(again.tables["ranks"], fitted.tables["ranks"])


def test_a_census_of_counts_equals_its_rows(estimate, files):
    census = files[1].select("area", "region", "size", "work", "tenure")
    counted = estimate(files[0], census.group_by(pl.all()).len(), population="len")
    assert_frame_equal(counted.areas, estimate(files[0], census).areas, rel_tol=1e-5)


def test_on_spains_samples_it_has_half_of_emdis_squared_error(shared):
    population, samples = spain()
    census, parts = population.drop("income"), []
    # `python -m benchmarks.areas accuracy` has all 20.
    for survey in samples[:5]:
        rates = beside_truth(
            hardship.estimate_areas(survey, census, **NAMED, id="household", jobs=1), population
        )
        parts.append(
            rates.filter(measure="rate").with_columns(sampled=pl.col("area").is_in(set(survey["area"])))
        )
    found = pl.concat(parts)
    errors = dict(found.group_by("sampled").agg((ERROR**2).mean().sqrt()).rows())
    assert found.height == 5 * 53 and errors[True] <= 0.031 and errors[False] <= 0.039
    assert 0.93 < found.select(COVERS.mean()).item() < 0.995
