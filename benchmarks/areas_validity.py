"""The Areas section of docs/validity.md. Name worlds to run only those, and a number for fewer runs."""

import sys
from functools import partial

import polars as pl

import hardship
from benchmarks import validity
from benchmarks.simulated.areas import LINE, NAMED, country, surveyed, truth

WORLDS = {
    "plain": ("48 areas of 400 households, 1,500 sampled in 80% of them", (48, 400), {}, 1500, {}),
    "clusters": (
        "the same, 10 from each block; blocks differ by 15% in income, and the poor answer half as often",
        (48, 400),
        {"clustered": 0.15},
        1700,
        {"in_block": 10, "informative": True},
    ),
    "hamlets": ("200 areas of 50 households, 600 sampled", (200, 60), {}, 600, {"covered": 1}),
    "few": ("12 areas of 1,000 households, 600 sampled in 9", (12, 1000), {}, 600, {"covered": 0.75}),
    "alike": ("24 areas of 2,500 households that differ only by chance", (24, 2500), {"differ": 0}, 1500, {}),
}


def _covers(value, low="ci_low", high="ci_high"):
    return pl.col(value).is_between(pl.col(low) - 1e-9, pl.col(high) + 1e-9)


def world(shape, kind, size, design, rng):
    """A new country in each run. The census has no blocks."""
    population = country(*shape, rng, **kind)
    survey, census = surveyed(population, size, rng, **design)
    psu = "block" if "in_block" in design else None
    result = hardship.estimate_areas(survey, census, **NAMED, psu=psu, jobs=1)
    sampled = pl.col("area").is_in(survey["area"].cast(pl.String).implode())
    areas = result.areas.join(truth(population), on=["area", "measure"]).with_columns(sampled=sampled)
    regions = result.summary.table.filter(level="region").join(
        truth(population, "region"), on=["area", "measure"]
    )
    rates = areas.filter(measure="rate")
    parts = {"sampled": rates.filter("sampled"), "unsampled": rates.filter(sampled=False), "regions": regions}
    parts |= {measure: areas.filter(measure=measure) for measure in ("gap", "mean")}
    found = {name: part.select(_covers("truth").mean()).item() for name, part in parts.items()}
    found["error"] = ((rates["estimate"] - rates["truth"]) ** 2).mean()
    found["ranked"] = result.summary.ranks is not None
    found["left_out"] = any("differently" in verdict.status for verdict in result.sources.verdicts)
    if found["ranked"]:
        ranks = rates.join(result.summary.ranks, on="area").with_columns(
            first=pl.col("truth").rank("min", descending=True),
            last=pl.col("truth").rank("max", descending=True),
        )
        found["rank"] = ranks.select(
            ((pl.col("last") >= pl.col("rank_low")) & (pl.col("first") <= pl.col("rank_high"))).mean()
        ).item()
        likely = ranks.filter(pl.col("poorest_tenth") > 0.5)
        found |= {
            "stated": likely["poorest_tenth"].sum(),
            "right": (likely["first"] <= -(-ranks.height // 10)).sum(),
        }
        whole = result.summary.found[-1]["rate"].estimate[0]
        above = ranks.filter(pl.col("ci_low") > whole)
        overall = truth(population.with_columns(area=0)).filter(measure="rate")["truth"].item()
        found |= {"above": above.height, "wrongly": (above["truth"] <= overall).sum()}
    return found


def miscoded(rng):
    """The census counts a room more for half of the homes, and spells a tenure otherwise."""
    survey, census = surveyed(country(24, 200, rng), 1000, rng)
    census = census.with_columns(
        pl.col("rooms") + (rng.random(census.height) < 0.5), pl.col("tenure").replace("tenant", "renter")
    )
    result = hardship.estimate_areas(
        survey.with_columns(poor=pl.col("income") < LINE), census, area="area", target="poor", jobs=1
    )
    return {verdict.column: "differently" in verdict.status for verdict in result.sources.verdicts}


def main(chosen):
    runs = next((int(name) for name in chosen if name.isdigit()), validity.RUNS)
    names = [name for name in chosen if not name.isdigit()] or [*WORLDS, "miscoded"]
    validity.heading(
        "Each run draws a new country, whose incomes are normal on no scale and whose area effects have "
        "heavy tails. The truth is each area's own figure among all its households."
    )
    for name in (name for name in names if name in WORLDS):
        data, *settings = WORLDS[name]
        found = validity.simulate(f"areas {name}", partial(world, *settings), runs)
        mean, total = found.mean().row(0, named=True), found.sum().row(0, named=True)
        note = (
            f"sampled {mean['sampled']:.1%}, others {mean['unsampled']:.1%}; error {mean['error'] ** 0.5:.3f}"
        )
        validity.row("an area's rate", data, runs, [mean["sampled"], mean["unsampled"]], note=note)
        validity.row(
            "its gap and mean; a region's figures",
            "the same",
            runs,
            [mean[key] for key in ("gap", "mean", "regions")],
        )
        if name == "alike":
            validity.row("a map and ranking", "the same", runs, false=mean["ranked"])
            continue
        note = (
            f"ranked in {mean['ranked']:.0%} of runs; of those called likely to be in the poorest tenth, "
            f"{total['stated']:.0f} were expected there and {total['right']} were"
        )
        validity.row(
            "its rank; areas above average",
            "the same",
            runs,
            mean["rank"],
            total["wrongly"] / total["above"],
            mean["ranked"],
            note,
        )
        validity.row("a covariate that differs between the files", "the same", runs, false=mean["left_out"])
    if "miscoded" in names:
        found = validity.simulate("areas miscoded", miscoded, runs)
        others = found.select(pl.any_horizontal(pl.exclude("rooms", "tenure")).mean()).item()
        data = "1,000 sampled; the census adds a room to half of the homes, and renames a tenure"
        validity.row(
            "a covariate that differs between the files",
            data,
            runs,
            false=others,
            power=found.select("rooms", "tenure").mean().row(0),
        )


if __name__ == "__main__":
    main(sys.argv[1:])
