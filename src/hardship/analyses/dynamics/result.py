"""A fitted latent Markov model. Errors, tests and tables are computed when first asked for."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hardship.analyses.dynamics.card import PointsCard
from hardship.analyses.dynamics.fitting.data import ModelData
from hardship.analyses.dynamics.fitting.estimate import (
    Fit,
    GroupFit,
    estimate,
    numbered_as,
    refit,
    side_by_side,
)
from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.inference import selection
from hardship.analyses.dynamics.inference.invariance import (
    LEAST_ITEMS,
    Invariance,
    can_check,
    check_invariance,
)
from hardship.analyses.dynamics.inference.rates import rates
from hardship.analyses.dynamics.inference.sandwich import Inference
from hardship.analyses.dynamics.model import Model
from hardship.analyses.dynamics.options import DynamicsOptions
from hardship.analyses.dynamics.reading.panel import Panel
from hardship.analyses.dynamics.reading.units import rows_by_wave
from hardship.analyses.dynamics.tabulating import chain as chain_tables
from hardship.analyses.dynamics.tabulating import classify
from hardship.analyses.dynamics.tabulating import invariance as invariance_tables
from hardship.analyses.dynamics.tabulating.items import overlaps
from hardship.analyses.result import Result
from hardship.errors import InputError
from hardship.sample.groups import ALL

LEAST_HOUSEHOLDS_IN_GROUP = 100
FITTED, NOT_CONVERGED, NOT_IDENTIFIED = "fitted", "did not converge", "too few items or waves"
_BOOTSTRAP = {"states": int, "against": int, "ratio": float, "replicates": int, "p_value": float}


def ragged(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """A table in which the rows of models that failed lack some columns."""
    fullest = max(rows, key=len)
    return pl.DataFrame(rows, list(fullest)).fill_nan(None)


def summary(model: GroupModel | str) -> dict[str, Any]:
    """How well a model fits and how its search went, or why there is none."""
    if isinstance(model, str):
        return {"status": model}
    fit = model.fit
    return {
        "status": FITTED,
        "loglik": fit.loglik,
        "parameters": fit.likelihood.parameters,
        **selection.criteria(model.inference),
        "entropy": selection.entropy(fit),
        "beats_one_state": selection.beats_one_state(model.inference),
        "starts": fit.starts,
        "starts_at_best": fit.starts_at_best,
        "iterations": fit.iterations,
    }


def _stacked(by_group: dict[str, pl.DataFrame]) -> pl.DataFrame:
    tables = [table.select(pl.lit(label).alias("group"), pl.all()) for label, table in by_group.items()]
    return pl.concat(tables, how="vertical_relaxed")


@dataclass(repr=False, eq=False)
class Dynamics(Result):
    """States run from least to most deprived: from 0 in arrays, and from 1 in tables."""

    report: ClassVar[str] = "dynamics.report:output"

    options: DynamicsOptions
    panel: Panel
    candidates: dict[int, GroupModel | str]
    """For each number of states, the model of everyone, or why there is none."""
    _bootstraps: dict[int, pl.DataFrame] = field(default_factory=dict)

    def __repr__(self) -> str:
        return f"<Dynamics: {self.states} states, {len(self.panel.waves)} waves, loglik {self.loglik:.3f}>"

    @cached_property
    def pooled(self) -> GroupModel:
        """The candidate with the lowest design-corrected BIC."""
        fitted = [model for model in self.candidates.values() if isinstance(model, GroupModel)]
        if len(fitted) == 1:
            return fitted[0]
        return min(fitted, key=lambda model: selection.criteria(model.inference)["bic_design"])

    @property
    def states(self) -> int:
        return self.pooled.fit.states

    @property
    def loglik(self) -> float:
        return self.pooled.fit.loglik

    @property
    def initial(self) -> np.ndarray:
        """P(state in the first wave); with covariates, its mean over households."""
        return self.pooled.fit.mean_chain(self.pooled.fit.theta)[0, 0]

    @property
    def transition(self) -> np.ndarray:
        """(step, from, to); with covariates, the mean over households."""
        return self.pooled.fit.mean_chain(self.pooled.fit.theta)[1:]

    @property
    def response(self) -> dict[str, np.ndarray]:
        """Per item, P(answer | state) as (state, answer)."""
        table, items = self.pooled.response_at(self.pooled.fit.theta), self.panel.items
        return {items[j].name: table[:, : len(items[j].answers), j] for j in self.panel.shown}

    @cached_property
    def pairs(self) -> pl.DataFrame:
        """The items that overlap, and so are modelled jointly, with their correlation within a state."""
        return overlaps(self.pooled)

    @cached_property
    def fit(self) -> pl.DataFrame:
        """One row for each number of states."""
        rows = [
            {"states": states, "chosen": model is self.pooled} | summary(model)
            for states, model in self.candidates.items()
        ]
        return ragged(rows)

    def _own_model(self, pooled: GroupModel, group: int) -> GroupModel | str:
        if self.panel.group_sizes[group] < LEAST_HOUSEHOLDS_IN_GROUP:
            return f"fewer than {LEAST_HOUSEHOLDS_IN_GROUP} households"
        data = ModelData.of(self.panel, self.options.transitions, group).bundled(pooled.bundles)
        fit = estimate(data, pooled.fit.states, self.options)
        if not fit.converged:
            return NOT_CONVERGED
        model = GroupModel(numbered_as(fit, pooled.fit.point.counts[2]), self.panel, group)
        is_distinct = fit.states == 1 or selection.beats_one_state(model.inference)
        return model if is_distinct else "no distinct states"

    @cached_property
    def groups(self) -> dict[str, GroupModel | str]:
        """For each level of `by`, its own model with the same number of states, or why there is none."""
        labels = self.panel.groups
        tasks = [partial(self._own_model, self.pooled, group) for group in range(len(labels))]
        size = self.pooled.fit.data.histories.seen.size // max(len(labels), 1)
        found = side_by_side(tasks, "Fitting each group", size, self.options.jobs)
        return dict(zip(labels, found, strict=True))

    @property
    def models(self) -> list[GroupModel]:
        """The pooled model, then each group's."""
        return [self.pooled, *(model for model in self.groups.values() if isinstance(model, GroupModel))]

    def by_model(self, table: Callable[[GroupModel], pl.DataFrame]) -> pl.DataFrame:
        """A table of the pooled model, and then of each group's own."""
        return _stacked({model.label: table(model) for model in self.models})

    def by_group(self, table: Callable[[GroupModel, GroupFit], pl.DataFrame]) -> pl.DataFrame:
        """A table of everyone, and then of each group under the joint model."""
        parts = {ALL: self.pooled.part}
        if self.panel.groups:
            parts.update(zip(self.panel.groups, self.joint.parts, strict=True))
        return _stacked({label: table(self.pooled, part) for label, part in parts.items()})

    def _with_chains_by_group(self, transitions: str) -> Fit:
        pooled = self.pooled.fit
        initial, transition, response = pooled.point.counts
        counts = [initial.sum(2, keepdims=True), transition.sum(2, keepdims=True), response]
        return refit(pooled.data.by_group(self.panel, transitions), counts, self.options.max_iterations)

    @cached_property
    def joint(self) -> Fit:
        """Each group with its own shares and moves, but with states that mean the same in all.

        The groups' rates come from this. A group's own model would find a "deprived" state even where
        nobody is deprived.
        """
        fit = self._with_chains_by_group(self.options.transitions)
        if not fit.converged:
            raise InputError(
                f"The model of the groups of {self.options.by!r} did not converge. Raise --max-iterations, "
                "or try fewer groups or --states."
            )
        return fit

    @cached_property
    def model(self) -> Model:
        """What `score` applies to new households."""
        return Model.of(self.pooled, self.card.card)

    @cached_property
    def card(self) -> PointsCard:
        self._need_states()
        return PointsCard.of(self.pooled)

    def _need_states(self) -> None:
        if self.states == 1:
            raise InputError("With one state, nobody is more deprived than anyone else. Ask for --states 2.")

    def standard_errors(self) -> pl.DataFrame:
        """The pooled model's parameters, with sandwich errors and 95% intervals.

        `se_model` reads the weights as counts, as LMest does.
        """
        return chain_tables.parameters(self.pooled)

    def _carried(self, fit: Fit) -> float:
        """What those who gave no answer in the last full wave add to its share deprived."""
        last, poor = np.flatnonzero(self.panel.full)[-1], self.pooled.definitions.deprived
        carried = whole = 0.0
        for part in fit.parts:
            mass = part.likelihood.histories.mass * part.likelihood.histories.present[last]
            carried += (mass * ~part.answered[last]) @ part.posterior[last, poor].sum(0)
            whole += mass.sum()
        return float(carried / whole)

    @cached_property
    def _rates(self) -> tuple[list[pl.DataFrame], bool]:
        """Everyone's and each group's, and whether everyone's are those of the groups together.

        The pooled model carries drop-outs on by everyone's moves, which is wrong where one group loses more
        than another. A gap that does not come from drop-outs is no reason: the sum of many small groups
        overstates a rare move. The joint model has no covariates, and leaves out a group that skips a wave.
        """
        self._need_states()
        panel, definitions = self.panel, self.pooled.definitions
        (pooled,) = rates(self.pooled.inference, definitions, panel, [])
        if not panel.groups:
            return [pooled], False
        inference = Inference(self.joint, panel.design, self.options.jobs)
        together, *groups = rates(inference, definitions, panel, panel.domains)
        carried = abs(self._carried(self.pooled.fit) - self._carried(self.joint))
        gap = (pl.col("estimate") - together["estimate"]).abs().clip(0, carried) > pl.col("se") / 2
        is_unbroken = (panel.took_part == panel.stays)[definitions.interviews].all()
        is_comparable = is_unbroken and not self.options.covariate_patterns
        is_whole = together["se"].null_count() <= pooled["se"].null_count()
        is_off = bool(is_comparable and is_whole and pooled.filter(gap, measure="change").height)
        return [together if is_off else pooled, *groups], is_off

    @property
    def sums_the_groups(self) -> bool:
        """Whether everyone's rates come from the groups' joint model, as the pooled one misses the change."""
        return self._rates[1]

    @cached_property
    def rates(self) -> pl.DataFrame:
        """By group: shares deprived and in each state, entry, exit, transitions, flows, spells and change."""
        return _stacked(dict(zip([ALL, *self.panel.groups], self._rates[0], strict=True)))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Each id and wave under the pooled model: posteriors, local and Viterbi states, points."""
        self._need_states()
        panel, model = self.panel, self.pooled
        classifier = classify.Classifier(
            panel.items, model.definitions.deprived, model.weights, self.card.card
        )
        data = model.fit.data
        classes = classifier.classes(
            data.histories, model.fit.point.lookups, model.part.posterior, panel.patterns
        )
        if data.cohorts.counted is not None:
            classes = classify.classed_where(classes, (data.cohorts.counted | (panel.seen > 0)).T.ravel())
        if not panel.waves.observed.all():
            classes = classes.filter(np.tile(panel.waves.observed, len(panel.sample)))
        return rows_by_wave(panel.sample, panel.time, panel.waves.interviews, classes)

    @cached_property
    def checked(self) -> Invariance | str:
        """The invariance tests, or why there are none."""
        if not can_check(self.panel, self.states) or len(self.pooled.bundles) < LEAST_ITEMS:
            return f"it takes two states, {LEAST_ITEMS} items that do not overlap, and two groups or waves"
        is_joint = self.panel.groups and self.options.transitions == "free"
        null = self.joint if is_joint else self._with_chains_by_group("free")
        return check_invariance(self.panel, null, self.options.max_iterations) or "a fit did not converge"

    def _invariance(self) -> Invariance:
        if isinstance(self.checked, str):
            raise InputError(f"Invariance cannot be checked: {self.checked}.")
        return self.checked

    def _record(self, **steps: Any) -> None:
        """A step that was asked for joins the options, so that `tables`, `save` and run.json have it."""
        if any(getattr(self.options, name) != value for name, value in steps.items()):
            self.options = self.options.model_copy(update=steps)
            vars(self).pop("_worded", None)

    def invariance(self) -> pl.DataFrame:
        """Item by item, whether groups or waves answer differently in the same state."""
        table = invariance_tables.tests_table(self.pooled, self._invariance())
        if self.options.invariance == "none":
            self._record(invariance="tests")
        return table

    @cached_property
    def penalty(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The shifts that survive the group and fused penalty, and the strengths that BIC chose among."""
        every_item = self.options.invariance == "all"
        tables = invariance_tables.penalty_tables(self.pooled, self._invariance(), every_item)
        self._record(invariance="all" if every_item else "flagged")
        return tables

    def _bootstrap_tests(self, options: DynamicsOptions) -> pl.DataFrame:
        fits = {k: model.fit for k, model in self.candidates.items() if isinstance(model, GroupModel)}
        found = []
        for states, more in fits.items():
            fewer = fits.get(states - 1) or (states > 1 and estimate(more.data, states - 1, options))
            if fewer and fewer.converged:
                ratio, p_value = selection.bootstrap_test(fewer, more, self.panel.design, options)
                found.append((states, states - 1, ratio, options.bootstrap, p_value))
        return pl.DataFrame(found, _BOOTSTRAP, orient="row")

    def bootstrap(self, replicates: int | None = None) -> pl.DataFrame:
        """Test each number of states against one fewer, by a parametric bootstrap.

        By default there are as many replicates as the `bootstrap` option says, or else 99. The result
        keeps the latest table, and `save` writes it.
        """
        if replicates == 0:
            raise InputError("The bootstrap needs replicates. Ask for 19 or more, such as .bootstrap(99).")
        replicates = replicates or self.options.bootstrap or 99
        if replicates not in self._bootstraps:
            options = DynamicsOptions.parse(dict(self.options) | {"bootstrap": replicates})
            self._bootstraps[replicates] = self._bootstrap_tests(options)
        self._record(bootstrap=int(replicates))
        return self._bootstraps[replicates]
