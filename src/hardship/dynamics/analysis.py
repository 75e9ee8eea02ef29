"""`fit_dynamics`, and the whole analysis as the command runs it."""

import numpy as np

from hardship.dynamics.fitting.estimate import MOST_PARAMETERS, Sample, estimate
from hardship.dynamics.group import GroupModel
from hardship.dynamics.inference.invariance import can_check
from hardship.dynamics.inference.selection import check_bootstrap_size
from hardship.dynamics.options import DynamicsOptions
from hardship.dynamics.reading.panel import Panel, read_panel
from hardship.dynamics.result import NOT_CONVERGED, NOT_IDENTIFIED, Dynamics
from hardship.dynamics.tabulating.classify import count_rule
from hardship.errors import InputError, check_limit, listing, plural
from hardship.options import takes
from hardship.publish.guards import ALL
from hardship.tables import Source


def _parameters(panel: Panel, states: int, transitions: str, groups: int = 1) -> int:
    """Without covariates."""
    steps = len(panel.waves.spans(transitions))
    return groups * (states - 1) * (1 + steps * states) + states * int((panel.categories - 1).sum())


def _is_identified(panel: Panel, states: int, transitions: str) -> bool:
    """A necessary condition: no more parameters than the table of all histories has free cells."""
    cells = np.log(panel.categories).sum() * panel.waves.observed.sum()
    return bool(np.log(_parameters(panel, states, transitions) + 1) <= cells + 1e-9)


def _check(panel: Panel, sample: Sample, options: DynamicsOptions) -> None:
    if max(options.states) > 1 and all(
        len(np.unique(answers[answers >= 0])) < 2 for answers in panel.patterns.T
    ):
        raise InputError(
            "Everyone gives the same answers, so there are no states to tell apart. Check --items."
        )
    cutoff, counted = count_rule(panel.items, options.cutoff)
    if cutoff > counted:
        raise InputError(
            f"--cutoff is {cutoff}, but only {plural(counted, 'item')} can be counted. Lower it."
        )
    if (options.persistent or 0) > (waves := int(panel.waves.observed.sum())):
        raise InputError(
            f"--persistent is {options.persistent}, but the panel has {plural(waves, 'wave')}. Lower it."
        )
    for side, predictors in ((sample.initial, panel.initial), (sample.transition, panel.transition)):
        if predictors and side.aliases is not None:
            terms = [term.column for term in predictors.encoder.terms]
            for tangled in side.aliases[side.aliases.sum(1) > 1]:
                names = dict.fromkeys(np.array(terms)[tangled[1 : 1 + len(terms)]])
                remedy = (
                    "from the waves. Add --transitions constant"
                    if tangled[1 + len(terms) :].any()
                    else "apart. Leave one out"
                )
                raise InputError(f"The effects of the covariates {listing(names)} cannot be told {remedy}.")
    sample.likelihood(max(options.states))  # refuses too many parameters
    if options.bootstrap:
        check_bootstrap_size(sample)


def _candidate(panel: Panel, sample: Sample, states: int, options: DynamicsOptions) -> GroupModel | str:
    if not _is_identified(panel, states, options.transitions):
        return NOT_IDENTIFIED
    fit = estimate(sample, states, options)
    return GroupModel(ALL, fit, panel, options) if fit.converged else NOT_CONVERGED


def _fit(panel: Panel, options: DynamicsOptions) -> Dynamics:
    sample = Sample.of(panel, options.transitions)
    _check(panel, sample, options)
    candidates = {states: _candidate(panel, sample, states, options) for states in options.states}
    if all(model == NOT_IDENTIFIED for model in candidates.values()):
        raise InputError(
            f"{plural(len(panel.items), 'item')} in {plural(int(panel.waves.observed.sum()), 'wave')} cannot "
            f"tell {options.states[0]} states apart. Add items or waves, or ask for fewer --states."
        )
    if all(isinstance(model, str) for model in candidates.values()):
        raise InputError(
            f"The fit did not converge in {plural(options.max_iterations, 'iteration')}, so there is no "
            "result. "
            "Raise --max-iterations, or try fewer --states or covariates."
        )
    return Dynamics(options, panel, candidates)


@takes(DynamicsOptions)
def fit_dynamics(frame: Source, options: DynamicsOptions) -> Dynamics:
    """Fit a latent Markov model of deprivation to a panel of households, long or wide."""
    return _fit(read_panel(frame, options), options)


def run(file: Source, options: DynamicsOptions) -> Dynamics:
    panel = read_panel(file, options)
    if options.invariance != "none" and can_check(panel, max(options.states)):
        size = _parameters(panel, max(options.states), "free", max(len(panel.groups), 1))
        check_limit("parameters in the check of invariance", size, MOST_PARAMETERS, "Add --invariance none.")
    return _fit(panel, options)
