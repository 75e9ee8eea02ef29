"""Rebuild docs/validity.md: `python -m benchmarks.validity`, or `python -m benchmarks.validity network`.

Each analysis's `NAME_validity.py` prints its section. A *world* is a function of a random generator that
draws one data set, runs the default analysis, and returns what the report would claim of it.
"""

import sys

import polars as pl

from benchmarks import harness
from benchmarks.condense import HEADER, LEAST_COVER, LEAST_POWER, MOST_FALSE, RUNS, condensed
from hardship.compute.parallel import generator
from hardship.compute.threads import single_threaded

SECTIONS = {
    "measure": "Measure",
    "income": "Income",
    "counts": "Counts",
    "designs": "Survey designs",
    "silc": "EU-SILC",
    "classes": "Classes",
    "dynamics": "Dynamics",
    "network": "Network",
    "network_compare": "Network groups",
    "risk": "Risk",
    "takeup": "Take-up",
    "areas": "Areas",
}
OPENING = f"""# Validity

How often the default methods are right on simulated data whose truth is known. Most of the data break an
assumption of the model, as real data do. A 95% interval should *cover* the truth in 93–97% of runs. A
*false finding* is a claim that is untrue of the data's source, and should be made in about 5% of runs or
fewer. *Power* is how often the same claim is made when a stated effect is planted. There are {RUNS} runs
unless stated, so a rate near 5% or 95% is itself uncertain by 2.5 points either way.

Rows that say the same are merged into their range. A weak one stands alone: coverage under {LEAST_COVER}% or
false findings over {MOST_FALSE}%, both in bold, or power under {LEAST_POWER}%. `make validity` rebuilds this
page, with fixed seeds; `python -m benchmarks.NAME_validity` prints a section's rows unmerged.

"""


def simulate(name, world, runs=RUNS):
    """A row for each run of `world(rng)`, which returns a dictionary. The name seeds the runs."""
    with single_threaded():
        return pl.DataFrame([world(generator(0, name, run)) for run in range(runs)], infer_schema_length=None)


def heading(text):
    print(f"{text}\n\n{HEADER}", end="")


def row(claim, data, runs, covers=None, false=None, power=None, note=""):
    """Print one line of the table. A rate is a number, or several, of which the range is shown."""

    def cell(rates):
        if rates is None:
            return ""
        rates = sorted(rates) if hasattr(rates, "__iter__") else [rates]
        return "–".join(dict.fromkeys(f"{100 * rate:.1f}" for rate in (rates[0], rates[-1]))) + "%"

    print(
        f"| {claim} | {data} | {runs:,} | {cell(covers)} | {cell(false)} | {cell(power)} | {note} |",
        flush=True,
    )


if __name__ == "__main__":
    for name in sys.argv[1:] or SECTIONS:
        printed = harness.printed_by(f"{name}_validity")
        section = f"`python -m benchmarks.validity {name}`\n\n{condensed(printed)}"
        harness.rewrite("validity.md", OPENING, SECTIONS.values(), {SECTIONS[name]: section})
