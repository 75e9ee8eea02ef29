"""The estimated network, and all that follows from the estimate alone."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hardship.analyses.network import graph
from hardship.analyses.network.data.reading import Coding, Rows
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.data.shares import known_shares
from hardship.analyses.network.estimation.dimensions import correlations, dimensions
from hardship.analyses.network.estimation.estimator import Completed, Estimator
from hardship.analyses.network.estimation.field import Field
from hardship.analyses.network.estimation.refit import Refit, refit
from hardship.analyses.network.joint import checking, exact
from hardship.analyses.network.joint.checking import Observed
from hardship.analyses.network.joint.distribution import Joint
from hardship.analyses.network.lasso.elasso import Regressions
from hardship.analyses.network.layout import fruchterman_reingold
from hardship.analyses.network.options import NetworkOptions
from hardship.compute.parallel import generator
from hardship.compute.progress import advance
from hardship.errors import InputError


@dataclass(frozen=True, repr=False, eq=False)
class Fit:
    """Arrays follow `items`."""

    options: NetworkOptions
    rows: Rows
    estimator: Estimator
    data: Completed
    regressions: Regressions

    @classmethod
    def of(cls, rows: Rows, options: NetworkOptions) -> Self:
        advance("Estimating the network")
        estimator = Estimator.of(rows.responses(), options.gamma, options.rule, options.seed)
        if options.select == "cv":
            estimator = checking.cross_validated(estimator, options.seed, options.workers)
        data = estimator.complete()
        lassos = estimator.lassos(data, jobs=options.workers)
        return cls(options, rows, replace(estimator, starts=lassos.starts), data, lassos.select())

    def __repr__(self) -> str:
        edges = np.count_nonzero(self.weights) // 2
        return f"<Network: {len(self.items)} items, {edges} edges, {self.responses.size:,.0f} rows>"

    @property
    def coding(self) -> Coding:
        return self.rows.coding

    @property
    def items(self) -> list[str]:
        return self.coding.items

    @property
    def responses(self) -> Responses:
        return self.estimator.responses

    @property
    def noun(self) -> str:
        """What the shares are of: households or persons."""
        return self.coding.usage.noun

    @cached_property
    def parameters(self) -> Field:
        return self.estimator.field(self.regressions)

    @property
    def weights(self) -> np.ndarray:
        """The symmetric matrix of edges, as log odds ratios."""
        return self.parameters.weights

    @property
    def thresholds(self) -> np.ndarray:
        """The regressions' own intercepts. `joint.field.thresholds` are the recalibrated ones."""
        return self.parameters.thresholds

    @property
    def edges(self) -> pl.DataFrame:
        """One row for each non-zero edge. `tables["edges"]` adds the refits and intervals."""
        a, b = np.nonzero(np.triu(self.weights))
        names = pl.Series(self.items)
        found = pl.DataFrame({"a": names[a], "b": names[b], "weight": self.weights[a, b]})
        unbounded = pl.Series("unbounded", self.has_empty_cell[a, b])
        odds_ratio = pl.when(~unbounded).then(pl.col("weight").exp()).alias("odds_ratio")
        return found.with_columns(odds_ratio, unbounded).sort(-pl.col("weight").abs(), maintain_order=True)

    @cached_property
    def prevalence(self) -> np.ndarray:
        """The weighted shares (p), with the likely answers behind gaps. NaN where nobody answers."""
        sample = self.responses
        is_filled = (sample.patterns.values < 0).any(axis=0) & (sample.rarer > 1)
        return np.where(is_filled, self.data.prevalence, known_shares(sample))

    @cached_property
    def has_empty_cell(self) -> np.ndarray:
        """The edges (p, p) where an answer to one item settles the other: their odds ratio has no bound."""
        empty = self.responses.cells == 0
        above, below = empty[0, 1] | empty[1, 0], empty[0, 0] | empty[1, 1]
        return (above & (self.weights > 0)) | (below & (self.weights < 0))

    @cached_property
    def refit(self) -> Refit:
        return refit(self.estimator, self.data, self.weights, self.options.seed, self.options.workers)

    @cached_property
    def communities(self) -> np.ndarray:
        return graph.communities(self.weights)

    @cached_property
    def dimensions(self) -> int:
        """How many distinct groups, at the least, the data support among the linked problems."""
        rows = self.responses.size / self.estimator.design_effects.mean()
        linked = np.flatnonzero(self.weights.any(axis=1))
        return dimensions(correlations(self.data, linked), self.data.prevalence[linked], rows)

    @cached_property
    def layout(self) -> np.ndarray:
        return fruchterman_reingold(self.weights, self.options.seed)

    @cached_property
    def observed(self) -> Observed:
        return Observed.of(self.data, self.parameters)

    @cached_property
    def joint(self) -> Joint:
        """The joint model, with thresholds that give the observed prevalences."""
        return self.observed.joint(self.parameters, generator(self.options.seed, "joint"))

    @cached_property
    def unshrunk(self) -> Joint:
        """The joint model on the same edges without the lasso, whose shrinkage understates dependence."""
        return self.observed.joint(
            self.observed.unshrunk(self.weights), generator(self.options.seed, "joint")
        )

    def simulate(self, rows: int, seed: int | None = None) -> pl.DataFrame:
        """Households drawn exactly from the joint model."""
        if rows < 0:
            raise InputError(f"Cannot simulate {rows} rows. Ask for 0 or more.")
        joint, rng = self.joint, generator(self.options.seed if seed is None else seed, "simulate")
        # Under weights, a lone share can pass 1 by a rounding error.
        counts = rng.multinomial(rows, joint.shares / joint.shares.sum())
        parts = zip(joint.field.tendencies(joint.profiles), counts, strict=True)
        answers = np.vstack([exact.draw(tendencies, self.weights, size, rng) for tendencies, size in parts])
        return pl.DataFrame(answers[rng.permutation(rows)], self.items, orient="row")
