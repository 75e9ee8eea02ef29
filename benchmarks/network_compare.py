"""The speed of comparing groups, beside the same fits in IsingFit; and of subgroups and onsets."""

import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks import harness
from hardship import fit_network
from hardship.synthetic.network import town

PERMUTATIONS = 1000
# The two groups' sizes, and how many permutations IsingFit is timed on.
CASES = {(62_196, 62_196): 2, (1000, 50_000): 2, (3424, 3424): 3}


def compare(data, **options):
    return fit_network(data, by="group", **options).compare()


def main(folder):
    rng = np.random.default_rng(1)
    harness.heading(
        f"Comparing two groups on 17 simulated services with {PERMUTATIONS:,} permutations or replicates, "
        "warm, from the frame. IsingFit runs on one core, and its time is scaled up from a few permutations."
    )
    for sizes, timed in CASES.items():
        data = town(sum(sizes), rng, social_housing=sum(sizes) < 10_000)
        data.write_csv(folder / "rows.csv")
        theirs = None
        if harness.has_r("IsingFit"):
            theirs = PERMUTATIONS * float(
                harness.rscript("network_compare.R", folder / "rows.csv", sizes[0], timed)
            )
        data, name = data.with_columns(group=np.repeat([0, 1], sizes)), "{:,} and {:,} rows".format(*sizes)
        compare(data, test="permutation", permutations=19)
        run = partial(compare, data, test="permutation", permutations=PERMUTATIONS, jobs=1)
        ours, note = harness.seconds(run, 1, warm=False), f"one core; the peer is scaled from {timed}"
        harness.row(f"permutation test, {name}", ours, "IsingFit", theirs, note)
        harness.row(f"default test, {name}", harness.seconds(partial(compare, data), 3))

    rows = 124_392
    data = town(rows, rng, social_housing=False).with_columns(
        age=rng.integers(18, 95, rows),
        type=rng.choice(list("ABCDE"), rows),
        district=rng.integers(0, 10, rows),
    )
    network, found = fit_network(data, subgroups="age,type,district"), []
    ours = harness.seconds(lambda: found.append(network.subgroups().search), 1, warm=False)
    harness.row(f"{len(found[0].subgroups[0].round.candidates):,} subgroups of {rows:,} rows", ours)

    waves = [town(20_000, rng)]
    for _ in range(2):
        # Most problems last, and each makes the start of the next in the list likelier.
        last = waves[-1].to_numpy()
        now = rng.random(last.shape) < np.where(last, 0.7, 0.01 + 0.04 * np.roll(last, 1, axis=1))
        waves.append(pl.DataFrame(now.astype(np.int8), waves[0].columns, orient="row"))
    data = pl.concat(wave.with_row_index("id").with_columns(year=year) for year, wave in enumerate(waves))
    ours = harness.seconds(partial(fit_network(data, id="id", time="year").onsets, 200), 1, warm=False)
    harness.row("onset network, 20,000 households in 3 waves, 200 replicates", ours)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        main(Path(temporary))
