"""What a new user waits for: the demo, and each command on a small file."""

import os
import statistics
import tempfile
from pathlib import Path

from benchmarks import harness
from benchmarks.sweep import interfaces, shapes_of
from hardship import analyses

ROWS = 2_000


def small_file(name):
    shape, (_, make) = next(iter(shapes_of(name).items()))
    with interfaces(name, make, ROWS) as (_, arguments, _):
        runs = [harness.hardship(*arguments, "--out", f"out{run}") for run in range(4)][1:]
    elapsed = statistics.median(run[0] for run in runs)
    harness.row(f"`hardship {name}`, {ROWS:,} rows", elapsed, note=f"{runs[0][1]:.1f} GB; shape {shape}")


def demo(folder):
    os.environ["NUMBA_CACHE_DIR"] = str(folder / "compiled")
    for case, out in (("cold", "first"), ("warm", "demo"), ("again, with every analysis reused", "demo")):
        elapsed, memory, _ = harness.hardship("demo", "--out", folder / out)
        harness.row(f"`hardship demo`, {case}", elapsed, note=f"{memory:.1f} GB")


if __name__ == "__main__":
    harness.heading(
        "Whole processes, with the default replicates and checks, and the report. A cold run compiles every "
        "kernel; all others load them from numba's cache. A command's time is the median of three."
    )
    harness.row("`hardship --help`", min(harness.hardship("--help")[0] for _ in range(3)))
    for name in analyses.NAMES:
        small_file(name)
    with tempfile.TemporaryDirectory() as scratch:
        demo(Path(scratch))
