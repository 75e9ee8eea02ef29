"""The paper's iterative classification, and its grid of weights and thresholds."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse, special

from hardship.analyses.takeup.graph.adjacency import VillageGraph
from hardship.analyses.takeup.paper.regressions import Regression
from hardship.compute.kernel import bare_kernel

DAMPINGS = (0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.8, 1.0)
STARTS = ("partial", "leaders")
MOST_ROUNDS = 50


@bare_kernel
def _classify_iteratively(
    indptr: np.ndarray,
    indices: np.ndarray,
    ranges: np.ndarray,
    fixed: np.ndarray,
    slopes: np.ndarray,
    start: np.ndarray,
    settled: np.ndarray,
    damping: float,
    cut: float,
    tolerance: int,
    rounds: int,
    log_odds: np.ndarray,
    joined: np.ndarray,
    count: np.ndarray,
) -> None:
    """The paper's iterative classification in the villages `ranges` (k, 2), from the classes `start` (n,).

    With c joined neighbours out of d, pull = slopes · (c > 0, c, c/d). Each round sets `log_odds` (n,) to
    `fixed` + damping·pull + (1 − damping)·last round's, and classes all households at once by `cut`,
    except the `settled`. `joined` and `count` (n,) are scratch.
    """
    for village in range(len(ranges)):
        first, last = ranges[village, 0], ranges[village, 1]
        for v in range(first, last):
            joined[v], count[v], log_odds[v] = False, 0, 0.0
        for turn in range(rounds + 1):
            changed = 0
            for v in range(first, last):
                now = start[v] if turn == 0 or settled[v] else log_odds[v] >= cut
                if now != joined[v]:
                    joined[v] = now
                    changed += 1
                    for arc in range(indptr[v], indptr[v + 1]):
                        count[indices[arc]] += 1 if now else -1
            if turn == rounds or (turn > 0 and changed <= tolerance):
                break
            weight = 1.0 if turn == 0 else damping
            for v in range(first, last):
                newest = fixed[v]
                if count[v] > 0:
                    newest += slopes[0] + count[v] * (slopes[1] + slopes[2] / (indptr[v + 1] - indptr[v]))
                log_odds[v] += weight * (newest - log_odds[v])


@dataclass(frozen=True)
class Iteration:
    """Iterative classification with a partial and a full model, in the villages of the households `rows`."""

    network: VillageGraph
    neighbours: sparse.csr_array
    x: np.ndarray
    rows: np.ndarray
    partial: Regression
    full: Regression
    tolerance: int

    @cached_property
    def p_partial(self) -> np.ndarray:
        return self.partial.predict(self.x)

    @cached_property
    def _fixed(self) -> np.ndarray:
        return self.full.intercept + self.x[:, :-3] @ self.full.slopes[:-3]

    @cached_property
    def _ranges(self) -> np.ndarray:
        return self.network.starts[self.network.villages_of(self.rows)[:, None] + np.arange(2)]

    def run(
        self, start: str, damping: float, threshold: float | None = None, outcome: np.ndarray | None = None
    ) -> np.ndarray:
        """The last round's probabilities for `rows`. By default each model classes at its own threshold.

        Households whose `outcome` is given keep it.
        """
        first = self.network.leader
        if start == "partial":
            first = self.p_partial >= (threshold or self.partial.threshold)
        settled = np.zeros(len(first), bool) if outcome is None else ~np.isnan(outcome)
        log_odds = np.empty(len(self.x))
        _classify_iteratively(
            self.neighbours.indptr,
            self.neighbours.indices,
            self._ranges,
            self._fixed,
            self.full.slopes[-3:],
            first if outcome is None else np.where(settled, outcome == 1, first),
            settled,
            damping,
            special.logit(threshold or self.full.threshold),
            self.tolerance,
            MOST_ROUNDS,
            log_odds,
            np.empty(len(first), bool),
            np.empty(len(first), np.int32),
        )
        return special.expit(log_odds[self.rows])


def threshold_grid(base_rate: float) -> np.ndarray:
    """Twelve round thresholds that reach well past the base rate."""
    step = next((step for step in (0.005, 0.01, 0.02, 0.04) if 5 * step >= base_rate), 0.08)
    return np.round(step * np.arange(1, 13), 3)


def confusion_grid(iteration: Iteration, outcome: np.ndarray, thresholds: np.ndarray) -> np.ndarray:
    """Joiners and others flagged by iterative classification: (DAMPINGS, thresholds, 2)."""
    truth = outcome[iteration.rows]
    classes = np.column_stack([truth == 1, truth == 0]).astype(float)
    flagged = [[iteration.run("partial", damping, cut) >= cut for cut in thresholds] for damping in DAMPINGS]
    return np.array(flagged) @ classes
