"""Class probabilities against NumPy.

python -m benchmarks.classes
"""

import numpy as np
import polars as pl

from benchmarks import harness
from hardship import rank_classes

INDICATORS, DRAWS = 99, 10_000
PEER = "NumPy: product and double argsort"


def people(n, graded=9, blank=0.0):
    """Answers that share one hidden level of hardship. Every person has a pattern of their own."""
    rng = np.random.default_rng(n)
    level, columns = rng.beta(2, 4, n), {}
    for j in range(INDICATORS):
        chance = level * rng.uniform(0.3, 1.2)
        answers = (
            rng.beta(1 + 3 * chance, 3).round(2) if j < graded else (rng.random(n) < chance).view(np.int8)
        )
        columns[f"q{j:02}"] = pl.Series(answers).set(pl.Series(rng.random(n) < blank), None)
    return pl.DataFrame(columns)


def with_numpy(degrees, draws):
    """The chance of the high and the low class. A draw's scores lie in a row, NumPy's faster layout."""
    weights = np.random.default_rng(0).dirichlet(np.ones(INDICATORS), draws)
    ranks = (-(weights @ degrees.T)).argsort(axis=1).argsort(axis=1)
    return (ranks < len(degrees) / 3).mean(axis=0), (ranks >= 2 * len(degrees) / 3).mean(axis=0)


def compare(n, peer_draws, repeats):
    frame = people(n)
    degrees, result = frame.to_numpy(), rank_classes(frame)
    ranking = result.ranks.ranking
    limits = ranking.limits(np.array([1 / 3, 2 / 3]))
    # Ours first: NumPy's BLAS threads keep the cores busy for a while after their last product.
    from_matrix = harness.seconds(lambda: ranking.within(limits), repeats, warm=False)
    from_frame = harness.seconds(lambda: rank_classes(frame).probabilities, repeats, warm=False)
    gap = np.abs(result.probabilities["p_high"].to_numpy() - with_numpy(degrees, peer_draws)[0]).mean()
    if gap > 0.5 / np.sqrt(peer_draws):
        raise SystemExit(f"The class probabilities differ from NumPy's by {gap:.3f} on average.")
    theirs = (
        harness.seconds(lambda: with_numpy(degrees, peer_draws), repeats, warm=False) * DRAWS / peer_draws
    )
    scaled = f"; NumPy timed on {peer_draws} draws and scaled" * (peer_draws < DRAWS)
    case = f"{n:,} × {INDICATORS}"
    harness.row(f"{case}, from the matrix", from_matrix, PEER, theirs, f"both sides draw the weights{scaled}")
    harness.row(f"{case}, from a frame", from_frame, PEER, theirs, f"`rank_classes`, with its checks{scaled}")


if __name__ == "__main__":
    harness.heading(f"Class probabilities under {DRAWS:,} random weightings, on simulated people.")
    compare(429, DRAWS, 21)
    compare(100_000, 200, 3)
