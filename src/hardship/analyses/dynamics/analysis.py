"""`fit_dynamics`, and the whole analysis as the command runs it."""

import numpy as np

from hardship.analyses.dynamics.fitting.data import MOST_PARAMETERS, ChainColumns, ModelData
from hardship.analyses.dynamics.fitting.estimate import estimate
from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.inference.invariance import can_check
from hardship.analyses.dynamics.inference.overlap import needed, overlapping
from hardship.analyses.dynamics.inference.selection import check_bootstrap_size
from hardship.analyses.dynamics.options import DynamicsOptions
from hardship.analyses.dynamics.reading.covariates import Predictors
from hardship.analyses.dynamics.reading.panel import Panel, read_panel
from hardship.analyses.dynamics.result import NOT_CONVERGED, NOT_IDENTIFIED, Dynamics
from hardship.analyses.dynamics.tabulating.classify import count_rule
from hardship.api import takes
from hardship.errors import InputError, check_limit, listing, plural
from hardship.learning.card.building import required_and_allowed
from hardship.tables import Source

MOST_MOVES = 5000


def _parameters(panel: Panel, states: int, transitions: str, groups: int = 1) -> int:
    """Without covariates."""
    steps = len(panel.waves.spans(transitions))
    return groups * (states - 1) * (1 + steps * states) + states * int((panel.categories - 1).sum())


def _is_identified(panel: Panel, states: int, transitions: str) -> bool:
    """A necessary condition: no more parameters than the table of all histories has free cells."""
    cells = np.log(panel.categories).sum() * panel.waves.observed.sum()
    return bool(np.log(_parameters(panel, states, transitions) + 1) <= cells + 1e-9)


def _check_options(panel: Panel, options: DynamicsOptions) -> None:
    if max(options.states) > 1 and not panel.has_differing_answers:
        raise InputError(
            "Everyone gives the same answers, so there are no states to tell apart. Check --items."
        )
    required_and_allowed([item.name for item in panel.items], options, "items")
    cutoff, counted = count_rule(panel.items, options.cutoff)
    if cutoff > counted:
        raise InputError(
            f"--cutoff is {cutoff}, but only {plural(counted, 'item')} can be counted. Lower it."
        )
    if (options.persistent or 0) > (waves := int(panel.spell_waves.sum())):
        has = plural(waves, "wave" if waves == panel.waves.observed.sum() else "full wave")
        raise InputError(f"--persistent is {options.persistent}, but the panel has {has}. Lower it.")


def _check_covariates(side: ChainColumns, predictors: Predictors | None) -> None:
    if predictors is None or side.aliases is None:
        return
    terms = [term.column for term in predictors.encoder.terms]
    for tangled in side.aliases[side.aliases.sum(1) > 1]:
        names = listing(dict.fromkeys(np.array(terms)[tangled[1 : 1 + len(terms)]]))
        with_waves = tangled[1 + len(terms) :].any()
        remedy = "from the waves. Add --transitions constant" if with_waves else "apart. Leave one out"
        raise InputError(f"The effects of the covariates {names} cannot be told {remedy}.")


def _check_size(panel: Panel, data: ModelData, options: DynamicsOptions) -> None:
    (groups, waves, _), states = panel.shape, max(options.states)
    data.likelihood(states)  # refuses too many parameters
    remedy = "Use --transitions constant, or fewer groups or states."
    check_limit(
        "parameters", _parameters(panel, states, options.transitions, groups), MOST_PARAMETERS, remedy
    )
    remedy = "Use fewer of one of them."
    check_limit("groups × waves × states²", groups * waves * states**2, MOST_MOVES, remedy)
    if options.bootstrap:
        check_bootstrap_size(data)


def _candidate(panel: Panel, data: ModelData, states: int, options: DynamicsOptions) -> GroupModel | str:
    if not _is_identified(panel, states, options.transitions):
        return NOT_IDENTIFIED
    fit = estimate(data, states, options)
    # With two states the search for pairs is exact, so only further states can make one needless.
    if states > 2 and data.answers.bundles.joint and (fewer := needed(fit)) != data.answers.bundles:
        fit = estimate(data.bundled(fewer), states, options)
    return GroupModel(fit, panel) if fit.converged else NOT_CONVERGED


def _fit(panel: Panel) -> Dynamics:
    options = panel.options
    data = ModelData.of(panel, options.transitions)
    _check_options(panel, options)
    _check_covariates(data.initial, panel.initial)
    _check_covariates(data.transition, panel.transition)
    if options.pairs == "auto":
        data = data.bundled(overlapping(panel, data.histories))
    _check_size(panel, data, options)
    candidates = {states: _candidate(panel, data, states, options) for states in options.states}
    if all(model == NOT_IDENTIFIED for model in candidates.values()):
        raise InputError(
            f"{plural(len(panel.items), 'item')} in {plural(int(panel.waves.observed.sum()), 'wave')} cannot "
            f"tell {options.states[0]} states apart. Add items or waves, or ask for fewer --states."
        )
    if all(isinstance(model, str) for model in candidates.values()):
        raise InputError(
            f"The fit did not converge in {plural(options.max_iterations, 'iteration')}, so there is no "
            "result. Raise --max-iterations, or try fewer --states or covariates."
        )
    return Dynamics(options, panel, candidates)


@takes(DynamicsOptions)
def fit_dynamics(frame: Source, options: DynamicsOptions) -> Dynamics:
    """Fit a latent Markov model of deprivation to a panel of households, long or wide."""
    return _fit(read_panel(frame, options))


def run(file: Source, options: DynamicsOptions) -> Dynamics:
    panel = read_panel(file, options)
    if options.invariance != "none" and can_check(panel, max(options.states)):
        size = _parameters(panel, max(options.states), "free", panel.shape[0])
        check_limit("parameters in the check of invariance", size, MOST_PARAMETERS, "Add --invariance none.")
    return _fit(panel)
