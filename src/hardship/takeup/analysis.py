"""`fit_takeup`: predict held-out villages, fit the final model, and advise whom to tell first."""

from typing import Any

import numpy as np
from threadpoolctl import threadpool_limits

from hardship.compute.parallel import generator, seeded_map, worker_count
from hardship.compute.progress import advance
from hardship.errors import InputError
from hardship.learning.features import Features, read_features
from hardship.options import FILE, takes
from hardship.tables import Source, as_table
from hardship.takeup.actions import tell_first
from hardship.takeup.centrality import measure_centrality
from hardship.takeup.features import Surroundings
from hardship.takeup.model import Model
from hardship.takeup.options import TakeupOptions
from hardship.takeup.panel import read_panel
from hardship.takeup.paper import select_terms
from hardship.takeup.predictor import LARGE, fit_predictor
from hardship.takeup.result import Takeup
from hardship.takeup.spread import Hearing
from hardship.takeup.summaries import effects, relation_weights
from hardship.takeup.trial import Study, Trial
from hardship.takeup.validation import plan_splits, units
from hardship.takeup.villages import Villages, read_villages

# Each split holds its own feature matrix, so no more than this many cells run at a time.
_SIDE_BY_SIDE = 60_000_000


def _parts(options: TakeupOptions, households: int) -> frozenset[str]:
    """What is run besides the predictions. An option that needs a part brings it back."""
    skipped = set(options.skip or ["all" if households > LARGE else "none"])
    parts = set() if "all" in skipped else {"paper", "limited", "spread", "tell"} - skipped
    parts -= {"tell"} if "spread" in skipped else set()
    parts |= {"paper"} if options.compare else set()
    parts |= {"spread", "tell"} if options.tell else set()
    return frozenset(parts if options.panel is None else parts | {"spread"})


def _traits(villages: Villages, options: TakeupOptions) -> Features:
    table, target = villages.table, villages.table.find(options.target)
    joiners, known = int(np.nansum(villages.outcome)), int(villages.known.sum())
    if joiners in (0, known):
        raise table.fault(
            target,
            f"has {joiners:,} who joined and {known - joiners:,} who did not, and a model needs both. "
            "A blank is read as unknown: write 0 for those who did not join.",
        )
    items = [
        name
        for name in table.choose(options.items, options.exclude)
        if name not in (target, villages.household_column)
    ]
    traits = read_features(table, items, categorical=table.match(options.categorical))
    _refuse_copies(villages, traits, target)
    return traits


def _refuse_copies(villages: Villages, traits: Features, target: str) -> None:
    """A column that is filled in for joiners alone, such as a loan's size, is the outcome in disguise."""
    joined = villages.outcome[villages.known] == 1
    if min(joined.sum(), (~joined).sum()) < 30:
        return
    for name, values in zip(traits.names, traits.values.T, strict=True):
        filled = np.nan_to_num(values[villages.known], nan=np.inf)
        usual = filled == np.quantile(filled[~joined], 0.5, method="lower")
        if usual[~joined].mean() > 0.99 and usual[joined].mean() < 0.01:
            raise InputError(
                f"{villages.table.source}: column {name!r} gives {target!r} away, as it has one value for "
                f"those who did not join and others for those who did. Leave it out with --exclude {name}."
            )


def prepare_study(nodes: Source, edges: Any, options: TakeupOptions) -> tuple[Villages, Study]:
    """Read and check everything, and then measure the graphs."""
    advance("Reading the villages")
    table = as_table(nodes, options)
    villages = read_villages(table, edges, options, one_network=options.across == "keep")
    network, traits, unit = villages.network, _traits(villages, options), units(villages, options)
    splits = plan_splits(villages, unit, options)
    panel = None if options.panel is None else read_panel(options, villages.names)
    centrality = measure_centrality(network, pivots=options.pivots, seed=options.seed, jobs=options.workers)
    around = Surroundings(
        network, centrality, traits, network.relations if len(network.relations) > 1 else []
    )
    hearing = Hearing(network, options.pass_rate, options.spread_periods, panel)
    settings = options.model_copy(update=dict.fromkeys(options.marked(FILE)))
    return villages, Study(
        villages.outcome, around, unit, splits, hearing, _parts(options, len(network)), settings
    )


def _held_out(trials: list[Trial], final: dict[str, np.ndarray]) -> dict[str, np.ndarray]:
    """Each household's columns from the fold that held it out, or else from the `final` model."""
    columns = dict(final)
    for trial in trials:
        for name, values in trial.predictions.items():
            columns.setdefault(name, np.full(len(final["p_none"]), np.nan))[trial.rows] = values
    return columns


def _analyse(nodes: Source, edges: Any, options: TakeupOptions) -> Takeup:
    villages, study = prepare_study(nodes, edges, options)
    around, network = study.around, study.network
    rng = generator(options.seed, "final model")
    train, encoder = study.prepare(villages.known, rng)
    advance("Fitting the model")
    fitted = fit_predictor(around, encoder, train, options.learner, rng)
    predictor = fitted.predictor
    columns = predictor.predict(predictor.inference(around, fitted.design), villages.outcome)
    spread = None
    if "spread" in study.parts:
        spread, columns["p_willing"], joined = study.fit_spread(fitted, train)
        columns["p_spread"] = study.hearing.at_the_end(joined)
    slopes = {"effects": effects(fitted, around, train), "relations": relation_weights(fitted, around)}
    jobs = options.cluster or min(worker_count(options.jobs), max(1, _SIDE_BY_SIDE // fitted.design.size))
    del fitted

    trials = seeded_map(
        study.run, len(study.splits), step="Testing on held-out villages", seed=options.seed, jobs=jobs
    )
    columns = _held_out(trials, columns)
    spreads, telling = [], None
    if spread:
        spreads = [spread] * len(network.sizes)
        for trial in trials if len(spreads) > 1 else ():
            for village in np.unique(network.village[trial.rows]):
                spreads[village] = trial.spread or spread
        if "tell" in study.parts:
            telling = tell_first(villages, columns["p_willing"], spreads, spread.periods, options)
    selected = []
    if "paper" in study.parts:
        x = encoder.transform(around.traits.take(train.rows))
        selected = [
            encoder.terms[term].label
            for term in select_terms(x, train.outcome[train.rows], options.demographics)
        ]
    model = Model(
        codes=Model.codes_of(villages.table.options),
        columns={name: getattr(options, name) for name in ("id", "group", "leader", "target")}
        | {"household": villages.household_column},
        one_network=options.across == "keep",
        pivots=options.pivots,
        predictor=predictor,
        spread=spread,
    )
    return Takeup(options, model, villages, study, trials, columns, slopes, selected, spreads, telling)


def run(nodes: Source, edges: Any, options: TakeupOptions) -> Takeup:
    # The matrices are small and the splits run side by side; one BLAS thread also fixes the order of sums.
    with threadpool_limits(1, "blas"):
        return _analyse(nodes, edges, options)


@takes(TakeupOptions)
def fit_takeup(nodes: Source, edges: Any, options: TakeupOptions) -> Takeup:
    """Predict who will take up support from their traits, their ties and who else joined.

    `nodes` has a row for each household, and `edges` a row for each tie. The result's `rows` has `p_none`
    and `p_ica`, which use no outcome from the household's village, and `p_full`, which uses all but its own.
    """
    return run(nodes, edges, options)
