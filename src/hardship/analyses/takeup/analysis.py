"""`fit_takeup`: predict held-out villages, fit the final model, and advise whom to tell first."""

from dataclasses import replace
from typing import Any

import numpy as np

from hardship.analyses.model import SavedCodes
from hardship.analyses.takeup.cross_validation import CrossValidation, HoldoutResult
from hardship.analyses.takeup.diffusion.check import check_spread
from hardship.analyses.takeup.diffusion.evidence import spread_p_value
from hardship.analyses.takeup.diffusion.seeding import plan_seeding
from hardship.analyses.takeup.diffusion.spread import Diffusion, Spread
from hardship.analyses.takeup.effects import feature_effects, relation_weights
from hardship.analyses.takeup.features import Covariates, without_leaders
from hardship.analyses.takeup.graph.centrality import measure_centrality
from hardship.analyses.takeup.holdouts import plan_splits, units
from hardship.analyses.takeup.learners import width
from hardship.analyses.takeup.model import Model
from hardship.analyses.takeup.options import TakeupOptions
from hardship.analyses.takeup.paper.regressions import select_terms
from hardship.analyses.takeup.predictor import LARGE, fit_predictor
from hardship.analyses.takeup.profiles import joiner_profiles, typical_traits
from hardship.analyses.takeup.reading.panel import read_panel
from hardship.analyses.takeup.reading.traits import read_traits
from hardship.analyses.takeup.reading.villages import Villages, read_villages
from hardship.analyses.takeup.result import FinalFit, Takeup
from hardship.analyses.takeup.rows import Predictions
from hardship.api import takes
from hardship.compute.parallel import generator, seeded_map, worker_count
from hardship.compute.progress import advance
from hardship.options import FILE
from hardship.sample import Sample
from hardship.tables import Source, as_table

# Each split holds its own feature matrix, so no more than this many cells run at a time.
_SIDE_BY_SIDE = 80_000_000
_NEIGHBOURHOODS = 20


def _parts(options: TakeupOptions, households: int) -> frozenset[str]:
    """What is run besides the predictions. An option that needs a part brings it back."""
    skipped = set(options.skip or ["all" if households > LARGE else "none"])
    parts = set() if "all" in skipped else {"paper", "limited", "spread", "tell"} - skipped
    parts -= {"tell"} if "spread" in skipped else set()
    parts |= {"paper"} if options.compare else set()
    parts |= {"spread", "tell"} if options.tell else set()
    return frozenset(parts if options.panel is None else parts | {"spread"})


def prepare_validation(nodes: Source, edges: Any, options: TakeupOptions) -> tuple[Villages, CrossValidation]:
    """Read and check everything, and then measure the graphs."""
    advance("Reading the villages")
    table = as_table(nodes, options)
    villages = read_villages(table, edges, options, one_network=options.across == "keep")
    network, traits, unit = villages.network, read_traits(villages, options), units(villages, options)
    splits = plan_splits(villages, unit, options)
    panel = None if options.panel is None else read_panel(options, villages.groups)
    centrality = measure_centrality(network, pivots=options.pivots, seed=options.seed, jobs=options.workers)
    relations = network.relations if len(network.relations) > 1 else []
    covariates = Covariates(network, centrality, traits, relations)
    diffusion = Diffusion(network, options.pass_rate, options.spread_periods, panel)
    settings = options.model_copy(update=dict.fromkeys(options.marked(FILE)))
    return villages, CrossValidation(
        villages.outcome, covariates, unit, splits, diffusion, _parts(options, len(network)), settings
    )


def fit_final(validation: CrossValidation, sample: Sample) -> tuple[FinalFit, dict[str, np.ndarray]]:
    """The model of all known outcomes, and its columns for the households that no fold holds out."""
    advance("Fitting the model")
    covariates, options = validation.covariates, validation.options
    rng = generator(options.seed, "final model")
    train, encoder = validation.prepare(validation.known, rng)
    fitted = fit_predictor(covariates, encoder, train, options.learner, rng)
    columns, spread, selected, village = {}, None, [], validation.unit
    if not options.group:
        # Neighbours are alike in one network too, so its neighbourhoods are the clusters of the tests.
        village = validation.network.neighbourhoods(_NEIGHBOURHOODS, generator(options.seed, "centres"))
        sample = replace(sample, design=replace(sample.design, psu=village))
    if (unseen := ~np.isin(validation.unit, validation.unit[validation.known])).any():
        for name, values in validation.predict(fitted, unseen)[0].items():
            columns[name] = np.full(len(unseen), np.nan)
            columns[name][unseen] = values
    if "spread" in validation.parts:
        spread, willing = validation.fit_spread(fitted, train)
        rows = np.union1d(train.rows, np.flatnonzero(~validation.known & ~unseen))
        controls, outcome = without_leaders(encoder, fitted.design[rows]), validation.outcome[rows]
        design = sample.take(rows).design
        spread = spread.tested(
            spread_p_value(covariates.exposure, rows, controls, outcome, village[rows], design)
        )
        columns |= {"p_willing": willing, "p_spread": validation.diffusion.joined(spread, willing)[-1]}
    if "paper" in validation.parts:
        terms = select_terms(
            encoder.transform(covariates.traits.take(train.rows)), train.truth, options.demographics
        )
        selected = [encoder.terms[term].label for term in terms]
    effects, relations = (
        feature_effects(fitted, covariates, train, sample),
        relation_weights(fitted, covariates, train, sample),
    )
    profiles = joiner_profiles(fitted, covariates, train, effects, sample.take(train.rows).design)
    final = FinalFit(fitted.predictor, spread, effects.drop("index"), relations, selected, profiles, sample)
    return final, columns


def _village_spreads(
    validation: CrossValidation, holdout_results: list[HoldoutResult], final: Spread
) -> list[Spread]:
    """Each village's spread model: that of the fold which held it out whole, or else the `final` one."""
    spreads = [final] * len(validation.network.sizes)
    for result in holdout_results:
        if result.spread and len(spreads) > 1:
            for village in validation.network.villages_of(result.rows):
                spreads[village] = result.spread
    return spreads


def run(nodes: Source, edges: Any, options: TakeupOptions) -> Takeup:
    villages, validation = prepare_validation(nodes, edges, options)
    final, columns = fit_final(validation, villages.sample)
    cells = len(validation.network) * width(final.predictor.full)
    jobs = options.cluster or min(worker_count(options.jobs), max(1, _SIDE_BY_SIDE // cells))
    holdout_results = seeded_map(
        validation.run,
        len(validation.splits),
        step="Testing on held-out villages",
        seed=options.seed,
        jobs=jobs,
    )
    for result in holdout_results:
        for name, values in result.predictions.items():
            columns.setdefault(name, np.full(len(validation.network), np.nan))[result.rows] = values
    spreads, check, seeding, typical = [], None, None, []
    everyone = np.ones(len(validation.network), bool)
    if final.spread:
        spreads = _village_spreads(validation, holdout_results, final.spread)
        check = check_spread([result.shares for result in holdout_results if result.shares is not None])
        if "tell" in validation.parts:
            seeding = plan_seeding(
                villages, everyone, columns["p_willing"], spreads, final.spread.periods, options
            )
            encoder, traits = final.predictor.encoder, validation.covariates.traits
            typical = typical_traits(seeding.order > 0, everyone, encoder, traits, final.sample.design)
    table = villages.sample.table
    model = Model(
        codes=SavedCodes.of(table, set(table.columns) - set(table.match(options.id))),
        id=options.id,
        household=villages.sample.options.household,
        columns={name: getattr(options, name) for name in ("group", "leader", "target", "relation")},
        ends=options.ends,
        one_network=options.across == "keep",
        pivots=options.pivots,
        predictor=final.predictor,
        spread=final.spread,
    )
    households = Predictions(
        villages, validation.covariates.centrality, columns, spreads, seeding, typical, everyone
    )
    return Takeup(villages.sample.options, model, households, validation, holdout_results, final, check)


@takes(TakeupOptions)
def fit_takeup(nodes: Source, edges: Any, options: TakeupOptions) -> Takeup:
    """Predict who will take up support from their traits, their ties and who else joined.

    `nodes` has a row for each household, and `edges` a row for each tie. The result's `rows` has `p_none`
    and `p_ica`, which use no outcome from the household's village, and `p_full`, which uses all but its own.
    """
    return run(nodes, edges, options)
