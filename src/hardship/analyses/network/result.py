"""A fitted network, and what more can be asked of it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from hardship.analyses.network.compare.comparison import Comparison
from hardship.analyses.network.compare.subgroups import Search
from hardship.analyses.network.estimation import accuracy
from hardship.analyses.network.estimation.accuracy import BOOTSTRAP, STABILITY, Bootstrap, Stability
from hardship.analyses.network.estimation.prediction import Prediction, predictability
from hardship.analyses.network.fit import Fit
from hardship.analyses.network.joint import checking
from hardship.analyses.network.joint.checking import Candidate
from hardship.analyses.network.joint.what_if import WhatIf, what_if
from hardship.analyses.network.model import Model
from hardship.analyses.network.options import NetworkOptions
from hardship.analyses.network.temporal import Temporal
from hardship.analyses.result import Result
from hardship.compute.parallel import T
from hardship.errors import InputError

# The default replicates are cut, to no less than a tenth, where together they would pass this much work:
# a minute of one core, or a few where most answers are a yes.
_MOST_WORK = 1.4e11


@dataclass(frozen=True, repr=False, eq=False)
class Network(Fit, Result):
    """Arrays follow `items`. Each further step returns a new result, so that steps can be chained:
    `fit_network(frame).bootstrap().stability().predictability().check().what_if().save("out")`."""

    report: ClassVar[str] = "network.report:output"

    replicates: Bootstrap | None = None
    dropping: Stability | None = None
    prediction: Prediction | None = None
    candidates: list[Candidate] | None = None
    removal: WhatIf | None = None
    comparison: "Comparison[Network] | Any" = None
    search: Search | Any = None
    temporal: Temporal | Any = None
    """These three are None without their options. `Any` spares a script that gave them the check."""

    def _with(self, **parts: Any) -> "Network":
        """A copy with more in it, which keeps whatever has been computed from the fit alone."""
        extended = replace(self, **parts)
        vars(extended).update(vars(self) | parts)
        return extended

    def _replicates(self, name: str, given: int | None, usual: int) -> tuple[int, NetworkOptions]:
        """How many replicates to run, and the options that record it."""
        count = getattr(self.options if given is None else NetworkOptions.parse({name: given}), name)
        if count is None:
            share = np.clip(_MOST_WORK / (self.estimator.work * (BOOTSTRAP + STABILITY)), 0.1, 1)
            count = int(usual * np.ceil(10 * share) / 10)
        return count, self.options.model_copy(update={name: count})

    def bootstrap(self, replicates: int | None = None) -> "Network":
        """Add intervals, the share of replicates that hold each edge, and difference tests."""
        count, options = self._replicates("bootstrap", replicates, BOOTSTRAP)
        if self.replicates is not None and len(self.replicates.edges) == count:
            return self
        found = (
            accuracy.bootstrap(self.estimator, self.weights, count, options.seed, options.workers)
            if count
            else None
        )
        return self._with(replicates=found, options=options)

    def stability(self, replicates: int | None = None) -> "Network":
        """Add how well centralities hold when cases are dropped, with the CS coefficients."""
        count, options = self._replicates("stability", replicates, STABILITY)
        if self.dropping is not None and len(self.dropping.dropped) == count:
            return self
        found = None
        if count:
            found = accuracy.stability(self.estimator, self.weights, count, options.seed, options.workers)
        return self._with(dropping=found, options=options)

    def predictability(self) -> "Network":
        """Add how well each item is predicted in a held-out third, and the reach of screening."""
        options = self.options
        if self.responses.design.psu_count < 2:
            return self
        budgets, recalibrate = sorted(set(options.budgets)), options.thresholds == "recalibrated"
        found = predictability(self.estimator, recalibrate, budgets, options.seed, options.workers)
        return self._with(prediction=found)

    def check(self) -> "Network":
        """Add the sweep over γ, cross-validation, joint likelihoods, and observed against implied shares."""
        options = self.options
        found = checking.compare_models(
            self.estimator, self.observed, options.gammas, options.seed, options.workers
        )
        return self._with(candidates=found)

    def what_if(self) -> "Network":
        """Add the implied effect of removing each problem, with intervals, and the bridges."""
        found = what_if(self.estimator, self.observed, self.options.seed, self.options.workers)
        return self._with(removal=found)

    def compare(self) -> "Network":
        """This result, whose `comparison` has the networks of the groups in `by` and their tests."""
        _require(self.comparison, "by='district'")
        return self

    def subgroups(self) -> "Network":
        """This result, whose `search` has the exceptional subgroups of the columns in `subgroups`."""
        _require(self.search, "subgroups=['age', 'household_type']")
        return self

    def onsets(self, replicates: int | None = None) -> "Network":
        """Add a bootstrap by household to `temporal`: which problem comes before the start of which."""
        count, options = self._replicates("bootstrap", replicates, BOOTSTRAP)
        temporal = _require(self.temporal, "id='household', time='year'")
        # One option counts both bootstraps, and the network's own takes precedence.
        recorded = options if self.replicates is None else self.options
        return self._with(
            temporal=temporal.bootstrapped(count, options.seed, options.workers), options=recorded
        )

    @cached_property
    def model(self) -> Model:
        """What `save` writes as model.json; its `score(frame)` screens new households."""
        return Model.of(self)


def _require(part: T | None, example: str) -> T:
    if part is None:
        raise InputError(f"This step needs more options. Fit with fit_network(frame, {example}).")
    return part
