"""Censuses for the sweep: a few large areas, many small ones, and a survey in clusters."""

from benchmarks.simulated import Example
from benchmarks.simulated.areas import NAMED, country, surveyed


def files(rows, rng, households, in_block=0):
    population = country(max(rows // households, 6), households, rng, clustered=0.1)
    survey, census = surveyed(population, min(max(rows // 20, 400), 20_000), rng, in_block=in_block)
    options = {"survey": "survey.csv", "census": "census.csv"} | NAMED
    return Example(
        {"survey.csv": survey, "census.csv": census}, options | ({"psu": "block"} if in_block else {})
    )


SHAPES = {
    "plain": (40_000, lambda rows, rng: files(rows, rng, 800)),
    "hamlets": (40_000, lambda rows, rng: files(rows, rng, 80)),
    "clusters": (100_000, lambda rows, rng: files(rows, rng, 2000, in_block=10)),
}
