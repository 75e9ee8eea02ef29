"""The households that a model is fitted to, as the arrays that its likelihood takes."""

from dataclasses import dataclass, replace

import numpy as np

from hardship.analyses.dynamics.fitting.blocks import Block, Logits, Probabilities
from hardship.analyses.dynamics.fitting.bundles import Bundles
from hardship.analyses.dynamics.fitting.histories import Histories, indices, routes
from hardship.analyses.dynamics.fitting.likelihood import Answers, Likelihood
from hardship.analyses.dynamics.reading.cohorts import Cohorts
from hardship.analyses.dynamics.reading.covariates import Predictors, orthonormal_basis
from hardship.analyses.dynamics.reading.items import severity
from hardship.analyses.dynamics.reading.panel import Panel
from hardship.compute.patterns import renumbered
from hardship.errors import check_limit

MOST_PARAMETERS = 3000


@dataclass(frozen=True)
class ChainColumns:
    """The columns of the initial or the transition table: free ones, or covariate profiles."""

    columns: int
    route: np.ndarray
    """(waves covered, households or 1)."""
    basis: np.ndarray | None = None
    """Coefficients on the covariates' own scales are θ·basis."""
    design: np.ndarray | None = None
    aliases: np.ndarray | None = None
    """From `orthonormal_basis`."""

    @classmethod
    def of(
        cls, predictors: Predictors | None, steps: np.ndarray, households: np.ndarray, mass: np.ndarray
    ) -> "ChainColumns":
        """`steps` is shaped as `route`, and numbers the cohorts or the transition matrices."""
        if predictors is None:
            return cls(int(steps.max(initial=-1)) + 1, steps)
        terms, route = predictors.profiles(households, steps)
        basis, aliases = orthonormal_basis(terms, np.bincount(route.ravel(), np.tile(mass, len(route))))
        own = 1 + len(predictors.encoder.terms)
        # Covariates that are themselves dummies for the waves, or for a cohort, make ours needless.
        if aliases.diagonal()[own:].all() or len(steps) == 1:
            aliases[own:] &= np.eye(len(terms), dtype=bool)[own:]
        return cls(terms.shape[1], indices(route), basis, basis @ terms, aliases)

    def block(self, rows: int, states: int) -> Block:
        if self.design is None:
            return Probabilities(np.ones((rows, states, self.columns)))
        return Logits(rows, states, self.design)


def _routes(initial: ChainColumns, transition: ChainColumns, cohorts: Cohorts) -> np.ndarray:
    return routes(initial.route, transition.route + initial.columns, cohorts.start[cohorts.cohort])


def _while_groups_stay(cohorts: Cohorts, panel: Panel) -> Cohorts:
    """The other groups' moves say nothing of a group that has left.

    It stops in the joint model too, whose totals the disclosure rules take for everyone's.
    """
    if panel.group is None or cohorts.counted is None:
        return cohorts
    return replace(cohorts, counted=cohorts.counted & panel.stays[:, panel.group])


@dataclass(frozen=True)
class ModelData:
    """Some households, ready for a model with any number of states. It holds no ids."""

    histories: Histories
    answers: Answers
    initial: ChainColumns
    transition: ChainColumns
    cohorts: Cohorts
    categories: np.ndarray
    severity: np.ndarray
    """(C, J): what each answer adds to the sum by which states are ordered."""
    units: float
    """The households that count. The weights are rescaled to sum to this."""
    scale: float
    """The factor that rescaled them from the whole panel's."""

    @classmethod
    def of(cls, panel: Panel, transitions: str, group: int | None = None) -> "ModelData":
        households = panel.members(group)
        mass, units = panel.design.mass[households], float(panel.design.units[households].sum())
        scale = units / mass.sum()
        patterns, seen = panel.patterns, panel.seen if group is None else panel.seen[:, households]
        cohorts = Cohorts.of(seen, panel.design.units[households], None, own=panel.options.has_cohorts)
        if group is None:
            cohorts = _while_groups_stay(cohorts, panel)
        initial = ChainColumns.of(panel.initial, cohorts.cohort[None], households, mass)
        steps = panel.waves.steps(transitions)[:, None]
        transition = ChainColumns.of(panel.transition, steps, households, mass)
        if group is not None:
            used, seen = renumbered(seen)
            patterns = patterns[used]
        route = _routes(initial, transition, cohorts)
        return cls(
            histories=Histories.of(route, seen, mass * scale, households, cohorts.counted),
            answers=Answers.invariant(patterns, Bundles.of(panel.categories)),
            cohorts=cohorts,
            initial=initial,
            transition=transition,
            categories=panel.categories,
            severity=severity(panel.items),
            units=units,
            scale=scale,
        )

    def bundled(self, bundles: Bundles) -> "ModelData":
        return replace(self, answers=Answers.invariant(self.answers.patterns, bundles))

    def by_group(self, panel: Panel, transitions: str) -> "ModelData":
        """The panel without covariates, with a chain for each group and the same answers for all.

        Every pattern is marked by its group and wave, so that items can be set apart in them.
        """
        (groups, waves, _), bundles = panel.shape, self.answers.bundles
        group = np.zeros(len(panel.sample), np.intp) if panel.group is None else panel.group
        steps = panel.waves.steps(transitions)
        count = int(steps.max(initial=-1)) + 1
        cohorts = Cohorts.of(panel.seen, panel.design.units, group, own=panel.options.has_cohorts)
        cohorts = _while_groups_stay(cohorts, panel)
        initial, transition = (
            ChainColumns(len(cohorts.start), cohorts.cohort[None]),
            ChainColumns(groups * count, group * count + steps[:, None]),
        )
        contexts = group * waves + np.arange(waves)[:, None]
        used, seen = renumbered(contexts * len(panel.patterns) + panel.seen)
        context, pattern = np.divmod(used, len(panel.patterns))
        slots = np.tile(np.arange(len(bundles)), (groups * waves, 1))
        route = _routes(initial, transition, cohorts)
        return replace(
            self,
            histories=Histories.of(route, seen, panel.design.mass, panel.members(), cohorts.counted),
            answers=Answers(panel.patterns[pattern], indices(context), indices(slots), bundles),
            cohorts=cohorts,
            initial=initial,
            transition=transition,
        )

    def likelihood(self, states: int) -> Likelihood:
        blocks = self.initial.block(1, states), self.transition.block(states, states)
        likelihood = Likelihood(self.histories, self.answers, *blocks, self.answers.block(states))
        remedy = "Use --transitions constant, or fewer states, groups or covariates."
        check_limit("parameters", likelihood.parameters, MOST_PARAMETERS, remedy)
        return likelihood
