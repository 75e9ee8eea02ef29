"""One fitted model, of everyone or of one group, with what follows from it."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate

import numpy as np

from hardship.analyses.dynamics.fitting.bundles import Bundles
from hardship.analyses.dynamics.fitting.estimate import Fit, GroupFit
from hardship.analyses.dynamics.inference.rates import RateDefinitions
from hardship.analyses.dynamics.inference.sandwich import Function, Inference
from hardship.analyses.dynamics.reading.panel import Domain, Panel
from hardship.analyses.dynamics.scorecard import ItemWeights, OneWave, item_weights
from hardship.compute.parallel import generator
from hardship.sample import ALL

_FEW_MOVERS = 30


@dataclass(frozen=True)
class GroupModel:
    fit: Fit
    panel: Panel
    group: int | None = None

    @property
    def label(self) -> str:
        return ALL if self.group is None else self.panel.groups[self.group]

    @property
    def domain(self) -> Domain:
        return self.panel.everyone if self.group is None else self.panel.domains[self.group]

    @cached_property
    def households(self) -> float:
        """Unweighted, for the disclosure rules."""
        return float(
            self.panel.sample.households()[0] if self.group is None else self.panel.group_sizes[self.group]
        )

    @property
    def effective_share(self) -> float:
        """Kish's effective sample size over the actual one."""
        return self.domain.effective_size / self.fit.data.units

    def errors(self, function: Function) -> tuple[np.ndarray, np.ndarray]:
        """`Inference.errors`, without sandwich errors where the PSUs are too few."""
        sandwich, naive = self.inference.errors(function)
        return np.where(self.domain.degrees_of_freedom > 0, sandwich, np.nan), naive

    def errors_of_moves(self, function: Function, movers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """`errors` of values that each rest on so many `movers`. With few, the sandwich collapses to 0."""
        sandwich, naive = self.errors(function)
        return np.where(movers < _FEW_MOVERS, np.maximum(sandwich, naive), sandwich), naive

    @cached_property
    def inference(self) -> Inference:
        return Inference(self.fit, self.panel.design, self.panel.options.jobs)

    @cached_property
    def definitions(self) -> RateDefinitions:
        states, panel = self.fit.states, self.panel
        deprived = np.arange(1, states + 1) >= min(panel.options.deprived_from or states, states)
        persistent = panel.options.persistent or math.ceil(0.75 * panel.spell_waves.sum())
        return RateDefinitions(
            panel.waves, panel.options.transitions, deprived, persistent, panel.spell_waves
        )

    @cached_property
    def part(self) -> GroupFit:
        return self.fit.parts[0]

    @property
    def bundles(self) -> Bundles:
        return self.fit.data.answers.bundles

    @cached_property
    def answering(self) -> np.ndarray:
        """(K, 1, J): the expected weighted answers to each item in each state, over all waves."""
        return self.fit.point.counts[2].sum(1, keepdims=True)[:, :, self.bundles.of_item]

    @cached_property
    def ever_answering(self) -> tuple[np.ndarray, np.ndarray]:
        return self.panel.ever_answering(self.fit.data.histories.households)

    @cached_property
    def in_state(self) -> np.ndarray:
        """(waves with anyone, K): the expected households, unweighted."""
        histories = self.fit.data.histories
        units = histories.present * histories.total(self.panel.evidence(histories.households))
        return np.einsum("tkh,th->tk", self.part.posterior, units)[units.any(1)]

    @property
    def on_side(self) -> np.ndarray:
        """(T, 2): the same, not deprived and deprived."""
        deprived = self.definitions.deprived
        return self.in_state @ np.column_stack([~deprived, deprived])

    @cached_property
    def one_wave(self) -> OneWave:
        mass = self.fit.data.histories.mass
        shares = (self.part.posterior @ mass)[self.part.answered @ mass > 0].sum(0)
        model = OneWave(
            self.fit.point.tables[2], shares / shares.sum(), self.definitions.deprived, self.bundles
        )
        return model.at_prevalence(self.panel.options.prevalence)

    @cached_property
    def side_sizes(self) -> np.ndarray:
        """`answering` summed over the states that are not deprived, and over those that are."""
        deprived = self.definitions.deprived
        return np.array([self.answering[~deprived].sum(0), self.answering[deprived].sum(0)])

    @cached_property
    def weights(self) -> ItemWeights:
        rng = generator(self.panel.options.seed, "Item weights")
        return item_weights(self.one_wave, self.side_sizes, self.panel.options.scorecard, rng)

    def one_wave_at(self, theta: np.ndarray) -> OneWave:
        """As a function of θ. Where a side holds several states, their mix moves too."""
        moved = replace(self.one_wave, response=self._by_bundle(theta))
        if self.fit.states > 2:
            moved = replace(moved, shares=moved.shares * self._visits(theta) / self._fitted_visits)
        return moved

    def _visits(self, theta: np.ndarray) -> np.ndarray:
        return np.sum(list(accumulate(self.fit.mean_chain(theta), np.matmul)), 0)[0] + 1e-12

    @cached_property
    def _fitted_visits(self) -> np.ndarray:
        return self._visits(self.fit.theta)

    def response_at(self, theta: np.ndarray) -> np.ndarray:
        """(K, C, J)."""
        return self.bundles.by_item(self._by_bundle(theta))

    def _by_bundle(self, theta: np.ndarray) -> np.ndarray:
        likelihood = self.fit.likelihood
        return likelihood.response.table(likelihood.split(theta)[2])
