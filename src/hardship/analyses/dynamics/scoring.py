"""A saved model applied to new households."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hardship.analyses.card import CardScores, add_up, count_households, no_card
from hardship.analyses.dynamics.card import CHANCE, CLASSES
from hardship.analyses.dynamics.fitting.blocks import softmax
from hardship.analyses.dynamics.fitting.histories import Histories, joined, routes
from hardship.analyses.dynamics.fitting.likelihood import Answers
from hardship.analyses.dynamics.listing import by_chance
from hardship.analyses.dynamics.options import DynamicsScoreOptions
from hardship.analyses.dynamics.reading.covariates import Predictors, Profiles, at_start
from hardship.analyses.dynamics.reading.grid import (
    Grid,
    Layout,
    in_chosen_waves,
    lay_out,
    read_grid,
    with_indicators,
)
from hardship.analyses.dynamics.reading.items import read_items
from hardship.analyses.dynamics.reading.units import in_file_order, left_out, rows_by_wave, sample_of_ids
from hardship.analyses.dynamics.reading.waves import read_waves
from hardship.analyses.dynamics.scorecard import ItemWeights
from hardship.analyses.dynamics.stored import Chances, StoredParameters
from hardship.analyses.dynamics.tabulating.classify import Classifier, classed_where
from hardship.analyses.result import Scores
from hardship.errors import InputError, listing
from hardship.language import tr
from hardship.learning.card.reading import card_rules
from hardship.learning.features import read_features
from hardship.lists.priority import Priority
from hardship.report.output import Column
from hardship.rules.apply import source_columns
from hardship.rules.items import without_keys
from hardship.rules.model import Rules
from hardship.sample import ALL, Roles, Sample, assign_roles
from hardship.sample.keys import row_keys, with_keys
from hardship.tables import Table, as_table


@dataclass(frozen=True, repr=False)
class DynamicsScores(Scores):
    """New households under a saved model."""

    report: ClassVar[str] = "dynamics.report.scored:output"

    options: DynamicsScoreOptions
    sample: Sample
    labels: list[str]
    """Of the waves, or only `ALL` for a file without any."""
    classes: pl.DataFrame
    """Every wave of each id in the sample."""
    rows: pl.DataFrame
    """The file's own ids and waves."""
    ranking: Priority

    def priority(self) -> Priority:
        return self.ranking


def _with_keys(model: StoredParameters, table: Table, options: DynamicsScoreOptions) -> Table:
    """The table under the model's ids and waves, unless the options name others."""

    def saved(key: tuple[str, ...]) -> tuple[str, ...]:
        """A key of the model, less the columns that a file of one country or cluster does without."""
        return tuple(filter(table.has, key)) if key and table.has(key[-1]) else ()

    id = options.id or saved(model.id)
    time = options.time or (model.time if model.time and table.has(model.time) else None)
    if time and not id:
        raise InputError(
            f"{table.source} has waves in column {time!r}. Name the households' column with --id."
        )
    household = options.household or (() if options.unit == "households" else saved(model.household))
    unit = options.unit or ("persons" if model.unit == "persons" else None)
    settled = {"id": id, "time": time, "household": household, "unit": unit}
    options = options.model_copy(update=settled | {"waves": options.waves or model.order})
    return as_table(table, options, only_input=False)


def _lay_out(table: Table, names: list[str], rules: Rules | None, chosen: tuple[str, ...]) -> Layout:
    """In long form, with the items `names` in the `chosen` waves."""
    options: Any = table.options
    needed = names
    if rules:
        forms = [
            [column for column, _ in own] for name in names for own in rules.indicators[name].forms(name)
        ]
        needed = [next(filter(table.has, columns), columns[0]) for columns in forms]
    if all(map(table.has, needed)) and options.layout != "wide":
        options = options.model_copy(update={"layout": "long"})
    layout = lay_out(table, options, needed)
    return replace(layout, table=in_chosen_waves(layout.table, layout.time, chosen)[0])


def _open(model: StoredParameters, table: Table, options: DynamicsScoreOptions) -> tuple[Roles, Grid, Layout]:
    names = list(model.rules.indicators) if model.rules else [item.name for item in model.items]
    layout = _lay_out(_with_keys(model, table, options), names, model.rules, options.waves)
    table = layout.table
    answers = source_columns(table, model.rules) if model.rules else table.match(names)
    roles = assign_roles(table, answers=answers, time=layout.time)
    others = [*table.match(filter(table.has, model.covariates)), *filter(None, [layout.row])]
    roles = roles.on(roles.table.select([*answers, *roles.columns, *others]))
    return roles, read_grid(roles, layout.row, options.waves or model.order), layout


def _on_own_waves(
    model: StoredParameters, table: Table, grid: Grid, time: str, order: tuple[str, ...]
) -> Grid:
    """The new rows on the model's grid of waves, extended to their last wave."""
    present, own = np.flatnonzero((grid.rows >= 0).any(1)), np.flatnonzero(model.observed)
    names = [*(model.waves[t] for t in own), *(grid.labels[t] for t in present)]
    if set(names) <= set(model.waves):
        labels, places = model.waves, np.array([model.waves.index(name) for name in names])
    else:
        together = replace(table, stored=pl.DataFrame({time: names}), columns=[time])
        labels, places = read_waves(together, time, order)
    if (places[: len(own)] != own).any():
        raise table.fault(
            time,
            f"has the waves {listing(names[len(own) :])}, which are not among or a whole number of steps "
            f"after the model's {listing(model.waves)}. Score one wave at a time without this column, or "
            "fit the model again.",
        )
    rows = np.full((places[len(own) :].max() + 1, grid.rows.shape[1]), -1, np.int32)
    rows[places[len(own) :]] = grid.rows[present]
    return replace(grid, labels=labels[: len(rows)], rows=rows)


def _profiles(model: StoredParameters, table: Table, grid: Grid) -> Profiles | None:
    if not model.covariates:
        return None
    usual = {column.name: column.mean for encoder in model.encoders for column in encoder.columns}
    features = read_features(table, model.covariates, usual=usual)
    for encoder in model.encoders:
        for column, rows in encoder.unseen(features).items():
            problem = f"has a category that the model has not seen, in {rows:,} rows"
            raise table.fault(column, f"{problem}. Recode it, or fit the model again.")
    return Profiles.of(features, grid)


def _table(chances: Chances, steps: np.ndarray, profiles: Profiles | None) -> tuple[np.ndarray, np.ndarray]:
    """The probabilities, and the column that the households take in `steps` (waves, households or 1)."""
    values = np.array(chances.values)
    if chances.encoder is None or profiles is None or not len(steps):
        return values, steps
    predictors = Predictors(chances.encoder, profiles.features, profiles.index)
    terms, route = predictors.profiles(np.arange(profiles.index.shape[1]), steps)
    return softmax(values[:, :, : len(terms)] @ terms), route


def _cohorts(model: StoredParameters, seen: np.ndarray) -> np.ndarray:
    """Each household's cohort, or one for all.

    Those who answer in the file's first wave need not be new to the panel, so they follow the first cohort.
    """
    if len(model.cohorts) == 1:
        return np.zeros(1, np.intp)
    first = (seen > 0).argmax(0)
    is_new = np.isin(first, model.cohorts) & (first > seen.any(1).argmax())
    return np.searchsorted(model.cohorts, first) * is_new


def _chain(
    model: StoredParameters, profiles: Profiles | None, waves: int, cohort: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The chain and the routes through it. Past the model's last wave, its last transitions go on."""
    steps = np.array(model.steps)[np.arange(waves - 1).clip(max=len(model.steps) - 1)]
    start = np.take(model.cohorts, cohort)
    at_entry = profiles and replace(profiles, index=at_start(profiles.index, start))
    moving = profiles and replace(profiles, index=profiles.index[1:])
    initial, first = _table(model.initial, cohort[None], at_entry)
    transition, later = _table(model.transition, steps[:, None], moving)
    return joined(initial, transition), routes(first, later + initial.shape[2], start)


def score_by_card(model: StoredParameters, source: Table, options: DynamicsScoreOptions) -> CardScores:
    """Each interview on its own, from the card's questions alone."""
    if model.card is None:
        raise no_card()
    layout = _lay_out(
        _with_keys(model, source, options), model.card.names, card_rules(model.card, source), options.waves
    )
    table, time = layout.table, layout.time
    # Children take after the adults of the same wave, which the rules find under this option.
    settled = DynamicsScoreOptions.model_construct(**dict(table.options)).model_copy(update={"time": time})
    ids, household = table.match(settled.id), table.match(settled.household)
    row, waves = [layout.row] if layout.row else [], [time] if time else []
    (totals,), kept = add_up([model.card], replace(table, options=settled), [*ids, *household, *row], waves)
    keys = row_keys(kept, [*(ids or row), *household, *waves])
    shown = {"class": Column(tr("Class")), "prediction": Column(CHANCE, ".0%")}
    ranking = replace(totals.priority(shown, CLASSES), id=ids or row, household=household, time=time)
    ranking = replace(ranking, table=table)
    households = count_households(keys[household or ids or row]) if household or ids or row else len(kept)
    return CardScores(options, with_keys(keys, totals.columns), [totals], kept, households, ranking)


def score(model: StoredParameters, source: Table, options: DynamicsScoreOptions) -> DynamicsScores:
    roles, grid, layout = _open(model, source, options)
    table = roles.table
    answered = with_indicators(table, model.rules, grid.wave) if model.rules else table
    _, answers = read_items(without_keys(answered), model.items, {})
    profiles, cohort = None, np.zeros(1, np.intp)
    if grid.time and model.steps:
        grid = _on_own_waves(model, table, grid, grid.time, options.waves or model.order)
        profiles = _profiles(model, table, grid)
        patterns, seen = grid.patterns(answers)
        cohort = _cohorts(model, seen)
        chain, route = _chain(model, profiles, len(grid.labels), cohort)
    elif len(grid.labels) == 1:
        patterns, seen = grid.patterns(answers)
        chain, route = np.tile(np.c_[model.shares], (len(model.shares), 1, 1)), np.zeros((1, 1), np.intp)
    else:
        raise InputError(
            f"{table.source} has several waves, but the model has no transitions. Score one at a time."
        )
    sample = sample_of_ids(table, grid, roles).leave_out(left_out(seen, profiles))
    ids = np.arange(seen.shape[1])
    histories = Histories.of(route, seen, np.ones(len(ids)), ids)
    lookups = chain, Answers.invariant(patterns, model.bundles).emission(np.array(model.response))
    classifier = Classifier(
        model.items,
        np.array(model.deprived),
        ItemWeights(np.array(model.weights), model.threshold),
        model.card,
    )
    is_used = np.repeat(np.isin(ids, sample.index), len(seen))
    started = np.take(model.cohorts, np.broadcast_to(cohort, ids.shape))[:, None] <= np.arange(len(seen))
    posterior, is_known = histories.posterior(*lookups), is_used & started.ravel()
    classes = classed_where(classifier.classes(histories, lookups, posterior, patterns), is_known)
    in_file = grid.rows.T.ravel() >= 0
    rows = rows_by_wave(sample, grid.time, grid.labels, classes).filter(in_file)
    # Many chances round to 1, and a lot among those would pass over the most deprived.
    exact = posterior[:, classifier.deprived].sum(1).round(14).T[histories.members].ravel()
    need = pl.Series("p_deprived", np.where(is_known, exact, np.nan)[in_file], nan_to_null=True)
    return DynamicsScores(
        options,
        in_file_order(sample, grid.rows.max(0)),
        grid.labels if grid.time else [ALL],
        classes.filter(is_used),
        rows,
        by_chance(
            need, model.items, np.array(model.weights), answers, grid, roles.named.household, layout.table
        ),
    )
