"""Which rows are held out, and fitting every model without them."""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from threadpoolctl import threadpool_limits

from hardship.compute.parallel import generator, seeded_map
from hardship.errors import InputError, listing, plural
from hardship.risk.card import PointsCard, fit_points
from hardship.risk.imputation import recovery
from hardship.risk.inputs import Inputs
from hardship.risk.options import MOST_FOLDS, Imputation, Recipe, RiskOptions
from hardship.risk.paper import Study, run_study
from hardship.risk.predictors import Predictor, fit_blends, predict
from hardship.risk.targets import Target
from hardship.risk.training import Training
from hardship.tables import categories, identifiers, periods, yes_no

MODEL, CARD, MEAN = "model", "points card", "mean"
IMPUTATIONS: dict[Imputation, str] = {
    "flags": "flags for gaps",
    "mean": "mean imputation",
    "model": "factor-model imputation",
    "multiple": "multiple imputation",
}
ALL_FEATURES, PAPER = "all features", "paper's recipe"
_LEAST_TRAINING = 20
_LEAST_EFFECTIVE = 15


@dataclass(frozen=True)
class Split:
    fold: np.ndarray
    """Per row with a target: its fold from 0, or −1 if it only ever trains."""
    labels: list[str]
    description: str


@dataclass(frozen=True)
class Variant:
    name: str
    recipe: Recipe
    impute: Imputation
    columns: np.ndarray


@dataclass(frozen=True)
class Fitted:
    """One target's final model, and what models fitted the same way predicted for rows they never saw."""

    target: Target
    data: Training
    split: Split
    predictor: Predictor
    card: PointsCard
    by_fold: list[Predictor]
    held_out: dict[str, np.ndarray]
    """By name of the model; NaN for a row that only ever trains."""
    judged: np.ndarray
    """The rows whose predictions had no part in any choice, and so may judge the model."""
    study: Study | None = None
    recovered: float | None = None
    """The share of the mean's squared error on hidden cells that factor-model imputation removes."""


def _fold_count(inputs: Inputs, options: RiskOptions) -> int | None:
    """None if the folds are a column."""
    given = options.folds or "5"
    if options.folds and (not given.isdecimal() or any(table.has(given) for table in inputs.keys.tables)):
        return None
    if not 2 <= int(given) <= MOST_FOLDS:
        raise InputError(f"--folds cannot be {given}: give a column, or a number from 2 to {MOST_FOLDS}.")
    return int(given)


def _given_split(inputs: Inputs, data: Training, options: RiskOptions, column: str) -> Split:
    table = inputs.keys.take(data.rows).table(column)
    name = table.find(column)
    identifiers(table, name)
    if options.time:
        coded = periods(table, name, options.waves)
        latest, last = coded.codes == coded.codes.max(), coded.labels[-1]
        split = Split(latest - 1, [last], f"the latest period, {last}, after fitting on the earlier ones")
    elif options.holdout:
        split = Split(yes_no(table, [name])[:, 0] - 1, ["holdout"], f"the test set marked in column {name}")
    else:
        folds = categories(table, name, most=MOST_FOLDS)
        split = Split(folds.codes, folds.values, f"each of the {len(folds.values)} folds in column {name}")
    if split.fold.min() == split.fold.max():
        raise table.fault(name, "has one value wherever the target is known, so no rows can be held out.")
    if options.group and not options.time:
        pairs = np.unique(np.column_stack([data.groups, split.fold]), axis=0)
        if parted := len(pairs) - len(np.unique(data.groups)):
            raise table.fault(
                name,
                f"parts the rows of one {options.group!r} {plural(parted, 'time')}, which would flatter the "
                "model. Give each group one fold, or let the folds be drawn.",
            )
    return split


def choose_split(inputs: Inputs, target: Target, data: Training, options: RiskOptions) -> Split:
    if data.size < _LEAST_EFFECTIVE and options.weight:
        raise InputError(
            f"The weights in column {options.weight!r} are so unequal that the rows with a known "
            f"{target.name!r} count as {data.size:.0f}: too few to judge a model. Check or trim the largest."
        )
    count = _fold_count(inputs, options)
    if column := options.time or options.holdout or (None if count else options.folds):
        split = _given_split(inputs, data, options, column)
    else:
        together = options.group or options.psu
        if together and len(np.unique(data.groups)) < 3:
            raise InputError(
                f"Column {together!r} has under 3 groups, too few for folds. Choose a finer --group."
            )
        fold = data.folds(count or 0, generator(options.seed, "folds"))
        kept = f", with each {together} in one fold" if together else ""
        labels = [str(number + 1) for number in range(fold.max() + 1)]
        split = Split(fold, labels, f"each of {len(labels)} random folds{kept}")
    for index, label in enumerate(split.labels):
        y = data.y[split.fold != index]
        if len(y) < _LEAST_TRAINING or len(y) - np.unique(y, return_counts=True)[1].max() < 3:
            raise InputError(
                f"{inputs.table.source}: without fold {listing([label])}, target {target.name!r} has too few "
                "cases to fit on. Spread the cases over the folds or periods, or use more folds."
            )
    return split


def _variants(inputs: Inputs, options: RiskOptions) -> list[Variant]:
    main = Variant(MODEL, options.recipe, options.impute, inputs.columns.chosen)
    variants = [main]
    if len(main.columns) < len(inputs.columns.features):
        variants.append(replace(main, name=ALL_FEATURES, columns=np.arange(len(inputs.columns.features))))
    if "imputation" in options.compare:
        variants += [
            replace(main, name=name, impute=way) for way, name in IMPUTATIONS.items() if way != main.impute
        ]
    if "paper" in options.compare:
        variants.append(replace(main, name=PAPER, recipe="paper"))
    return variants


@dataclass(frozen=True)
class _Job:
    data: Training
    split: Split
    variant: Variant
    index: int
    """The fold to hold out; the number of folds for the final model."""


@dataclass(frozen=True)
class _Done:
    predictor: Predictor | None
    card: PointsCard | None
    study: Study | None
    predictions: dict[str, np.ndarray]


def _yardsticks(
    train: Training, held: Training, options: RiskOptions
) -> tuple[PointsCard, dict[str, np.ndarray]]:
    card = fit_points(train, options.card_size, generator(options.seed, "card"))
    return card, {CARD: card.at(card.totals(held.values, held.rows)), MEAN: np.full(len(held), train.mean)}


def _run(jobs: list[_Job], options: RiskOptions, position: int, _: np.random.Generator) -> _Done:
    # A cluster's worker has not been limited by the caller.
    with threadpool_limits(1):
        return _fit(jobs[position], options)


def _fit(job: _Job, options: RiskOptions) -> _Done:
    data, variant, inside = (
        replace(job.data, columns=job.variant.columns),
        job.variant,
        job.split.fold == job.index,
    )
    train, held = data.take(~inside), data.take(inside)
    # Streams go by fold, so that a target's result depends on neither the other targets nor the comparisons.
    rng, study = generator(options.seed, "fit", job.index), None
    predictor: Predictor
    if variant.recipe == "paper":
        study = run_study(train, rng, options.components, jobs=1)
        predictor = study.model(study.choice(by_test=True))
    else:
        predictor = fit_blends(train, rng, variant.impute, options.imputations)
    predictions = {variant.name: predict(predictor, held.values, held.rows)}
    if variant.name != MODEL:
        return _Done(None, None, None, predictions)
    card, beside = _yardsticks(train, held, options)
    return _Done(predictor, card, study and replace(study, by_fold={}), predictions | beside)


def _gathered(split: Split, parts: list[tuple[int, dict[str, np.ndarray]]]) -> dict[str, np.ndarray]:
    held_out: dict[str, np.ndarray] = {}
    for index, predictions in parts:
        for name, predicted in predictions.items():
            held_out.setdefault(name, np.full(len(split.fold), np.nan))[split.fold == index] = predicted
    return held_out


def _paper_alone(inputs: Inputs, target: Target, options: RiskOptions) -> Fitted:
    """The paper's own protocol: its held-out third judges the best of the six fold models."""
    data, variants = inputs.training(target), _variants(inputs, options)
    choose_split(inputs, target, data, options)
    study, *others = (
        run_study(
            replace(data, columns=v.columns),
            generator(options.seed, "fit"),
            options.components,
            options.workers,
        )
        for v in variants
    )
    choice, test, count = study.choice(by_test=False), study.fold < 0, study.fold.max() + 1
    labels = [*(str(number + 1) for number in range(count)), "test"]
    split = Split(np.where(test, count, study.fold), labels, "a random third of the rows")
    card, beside = _yardsticks(data.take(~test), data.take(test), options)
    for variant, fitted in zip(variants, [study, *others], strict=True):
        beside[variant.name] = predict(
            fitted.model(fitted.choice(by_test=False)), data.values, data.rows[test]
        )
    held_out = _gathered(split, [(count, beside)])
    held_out[MODEL][~test] = study.validation[choice]
    by_fold: list[Predictor] = [*study.by_fold[choice], study.model(choice)]
    return Fitted(target, data, split, by_fold[-1], card, by_fold, held_out, test, replace(study, by_fold={}))


def _recovered(data: Training, split: Split, seed: int) -> float | None:
    held = split.fold == 0
    by_model, by_mean = recovery(data.take(~held), data.take(held), generator(seed, "hidden cells"))
    return 1 - by_model / by_mean if by_mean else None


def fit_targets(inputs: Inputs, options: RiskOptions) -> list[Fitted]:
    if options.recipe == "paper" and not (options.folds or options.time or options.holdout):
        return [_paper_alone(inputs, target, options) for target in inputs.targets]
    variants, jobs, plans = _variants(inputs, options), list[_Job](), []
    for target in inputs.targets:
        data = inputs.training(target)
        split = choose_split(inputs, target, data, options)
        count = len(split.labels)
        own = [_Job(data, split, variants[0], count)]
        own += [_Job(data, split, variant, index) for variant in variants for index in range(count)]
        plans.append((target, slice(len(jobs), len(jobs) + len(own))))
        jobs += own
    task = partial(_run, jobs, options)
    done = seeded_map(task, len(jobs), step="Fitting and testing", seed=options.seed, jobs=options.workers)

    fitted = []
    for target, span in plans:
        (final, *folds), (first, *rest) = done[span], jobs[span]
        assert final.predictor and final.card
        data, split = first.data, first.split
        held_out = _gathered(
            split, [(job.index, part.predictions) for job, part in zip(rest, folds, strict=True)]
        )
        by_fold = [part.predictor for part in folds if part.predictor]
        recovered = _recovered(data, split, options.seed) if "imputation" in options.compare else None
        # With one fixed test set, the study that never saw it is the one whose tables lead up to it.
        study = folds[0].study if len(split.labels) == 1 else final.study
        fitted.append(
            Fitted(
                target,
                data,
                split,
                final.predictor,
                final.card,
                by_fold,
                held_out,
                split.fold >= 0,
                study,
                recovered,
            )
        )
    return fitted
