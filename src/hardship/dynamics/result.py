"""A fitted latent Markov model. Errors, tests and tables are computed when first asked for."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hardship.dynamics.fitting.estimate import Fit, Sample, estimate
from hardship.dynamics.group import GroupModel
from hardship.dynamics.inference import selection
from hardship.dynamics.inference.invariance import LEAST_ITEMS, Invariance, can_check, check_invariance
from hardship.dynamics.options import DynamicsOptions
from hardship.dynamics.reading.panel import Panel
from hardship.dynamics.tabulating import chain as chain_tables
from hardship.dynamics.tabulating import classify
from hardship.dynamics.tabulating import invariance as invariance_tables
from hardship.dynamics.tabulating.rates import rates
from hardship.errors import InputError
from hardship.publish.output import Output
from hardship.publish.result import Result

LEAST_HOUSEHOLDS_IN_GROUP = 100
FITTED, NOT_CONVERGED, NOT_IDENTIFIED = "fitted", "did not converge", "too few items or waves"


def ragged(rows: list[dict[str, Any]]) -> pl.DataFrame:
    """A table in which the rows of models that failed lack some columns."""
    longest = max(rows, key=len)
    return pl.DataFrame(rows, list(longest))


@dataclass(frozen=True, repr=False)
class Dynamics(Result):
    """States run from least to most deprived: from 0 in arrays, and from 1 in tables."""

    options: DynamicsOptions
    panel: Panel
    candidates: dict[int, GroupModel | str]
    """For each number of states, the model of everyone, or why there is none."""

    def __repr__(self) -> str:
        return f"<Dynamics: {self.states} states, {len(self.panel.waves)} waves, loglik {self.loglik:.3f}>"

    @cached_property
    def pooled(self) -> GroupModel:
        """The candidate with the lowest design-corrected BIC."""
        fitted = [model for model in self.candidates.values() if isinstance(model, GroupModel)]
        return (
            fitted[0]
            if len(fitted) == 1
            else min(fitted, key=lambda model: selection.criteria(model.inference)["bic_design"])
        )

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
        table, items = self.pooled.fit.point.tables[2], self.panel.items
        return {items[j].name: table[:, : len(items[j].answers), j] for j in self.panel.shown}

    @cached_property
    def fit(self) -> pl.DataFrame:
        """One row for each number of states."""
        rows = []
        for states, model in self.candidates.items():
            if isinstance(model, str):
                rows.append({"states": states, "chosen": False, "status": model})
                continue
            fit = model.fit
            rows.append(
                {"states": states, "loglik": fit.loglik, "parameters": fit.likelihood.parameters}
                | selection.criteria(model.inference)
                | {
                    "entropy": selection.entropy(fit),
                    "starts": fit.starts,
                    "starts_at_best": fit.starts_at_best,
                }
                | {"iterations": fit.iterations, "chosen": model is self.pooled, "status": FITTED}
            )
        return ragged(rows).fill_nan(None)

    @cached_property
    def groups(self) -> dict[str, GroupModel | str]:
        """For each level of `by`, its own model with the same number of states, or why there is none."""
        found: dict[str, GroupModel | str] = {}
        for group, label in enumerate(self.panel.groups):
            if self.panel.design.units[self.panel.members(group)].sum() < LEAST_HOUSEHOLDS_IN_GROUP:
                found[label] = f"fewer than {LEAST_HOUSEHOLDS_IN_GROUP} households"
                continue
            fit = estimate(Sample.of(self.panel, self.options.transitions, group), self.states, self.options)
            found[label] = (
                GroupModel(label, fit, self.panel, self.options) if fit.converged else NOT_CONVERGED
            )
        return found

    @property
    def models(self) -> list[GroupModel]:
        """The pooled model, then each group's."""
        return [self.pooled, *(model for model in self.groups.values() if isinstance(model, GroupModel))]

    def by_group(self, table: Callable[[GroupModel], pl.DataFrame]) -> pl.DataFrame:
        return pl.concat(
            [table(model).select(pl.lit(model.label).alias("group"), pl.all()) for model in self.models],
            how="vertical_relaxed",
        )

    def _need_states(self) -> None:
        if self.states == 1:
            raise InputError("With one state, nobody is more deprived than anyone else. Ask for --states 2.")

    def standard_errors(self) -> pl.DataFrame:
        """The pooled model's parameters, with sandwich errors and 95% intervals.

        `se_model` reads the weights as counts, as LMest does.
        """
        return chain_tables.parameters(self.pooled)

    @cached_property
    def rates(self) -> pl.DataFrame:
        """Shares deprived and in each state, entry and exit, transitions, flows and spells, by group."""
        self._need_states()
        return self.by_group(lambda model: rates(model.inference, model.definitions))

    @cached_property
    def rows(self) -> pl.DataFrame:
        """Each household and wave under the pooled model: posteriors, local and Viterbi states, points."""
        self._need_states()
        panel, model = self.panel, self.pooled
        waves = pl.Series(panel.time, panel.waves.labels) if panel.time else None
        arrays = model.fit.sample.histories, model.fit.lookups, panel.patterns
        return classify.household_rows(
            panel.ids, waves, *arrays, panel.items, model.definitions.deprived, model.card
        )

    @cached_property
    def checked(self) -> Invariance | str:
        """The invariance tests, or why there are none."""
        if not can_check(self.panel, self.states):
            return f"it takes two states, {LEAST_ITEMS} items, and two groups or waves"
        return (
            check_invariance(self.panel, self.pooled.fit, self.options.max_iterations)
            or "a fit did not converge"
        )

    def _invariance(self) -> Invariance:
        if isinstance(self.checked, str):
            raise InputError(f"Invariance cannot be checked: {self.checked}.")
        return self.checked

    def invariance(self) -> pl.DataFrame:
        """Item by item, whether groups or waves answer differently in the same state."""
        return invariance_tables.tests_table(self.pooled, self._invariance())

    @cached_property
    def penalty(self) -> tuple[pl.DataFrame, pl.DataFrame]:
        """The shifts that survive the group and fused penalty, and the strengths that BIC chose among."""
        return invariance_tables.penalty_tables(self.pooled, self._invariance())

    def bootstrap(self, replicates: int = 99) -> pl.DataFrame:
        """Test each number of states against one fewer, by a parametric bootstrap."""
        options = DynamicsOptions.parse(dict(self.options) | {"bootstrap": replicates})
        fits: dict[int, Fit] = {
            k: model.fit for k, model in self.candidates.items() if isinstance(model, GroupModel)
        }
        found = []
        for states, more in fits.items():
            fewer = fits.get(states - 1) or (states > 1 and estimate(more.sample, states - 1, options))
            if fewer and fewer.converged:
                ratio, p_value = selection.bootstrap_test(fewer, more, self.panel.design, options, replicates)
                found.append((states, states - 1, ratio, replicates, p_value))
        columns = {
            "states": pl.Int64,
            "against": pl.Int64,
            "ratio": pl.Float64,
            "replicates": pl.Int64,
            "p_value": pl.Float64,
        }
        return pl.DataFrame(found, columns, orient="row")

    @cached_property
    def _output(self) -> Output:
        from hardship.dynamics.sections import output

        return output(self)

    def output(self) -> Output:
        return self._output
