"""The commands that take longest. `python -m benchmarks.slowest classes` runs one analysis alone."""

import sys

from benchmarks import classes, harness
from benchmarks.shapes import dynamics, network
from benchmarks.simulated import Example
from benchmarks.sweep import interfaces


def adjusted_survey(rows, rng):
    example = network.survey(rows, rng)
    return Example(example.files, {k: v for k, v in example.options.items() if k not in network.TENTH})


def many_services(rows, rng):
    return network.example(network.many_services(rows, rng))


def many_people(rows, rng):
    options = {"file": "people.csv", "skip": "questionnaire,classifier,network"}
    return Example({"people.csv": classes.people(rows, blank=0.02)}, options)


CASES = [
    ("network", "{:,} × 17 with gaps, weights and `--adjust`", adjusted_survey, 60_000),
    ("network", "{:,} × 100", many_services, 50_000),
    ("classes", "{:,} × 99 with 2% blanks, without the learned parts", many_people, 1_000_000),
    ("dynamics", "{:,} households in 27 countries", dynamics.countries, 500_000),
]

if __name__ == "__main__":
    harness.heading("Whole commands from CSV, with the default replicates and compiled kernels.")
    for name, case, make, rows in CASES:
        if name in (sys.argv[1:] or [name]):
            with interfaces(name, make, rows // 100) as (_, arguments, _):
                # Only to compile the kernels.
                harness.hardship(*arguments, *["--bootstrap=20", "--stability=20"] * (name == "network"))
            with interfaces(name, make, rows) as (_, arguments, _):
                elapsed, memory, _ = harness.hardship(*arguments)
            harness.row(f"{name}, {case.format(rows)}", elapsed, note=f"peak memory {memory:.1f} GB")
