"""The exact tables of a take-up study."""

import numpy as np
import polars as pl

from hardship.learning.scores import classification
from hardship.takeup import paper
from hardship.takeup.actions import approach, costs
from hardship.takeup.features import NEARBY, POSITION, Surroundings, design_labels
from hardship.takeup.predictor import MODELS, Fitted
from hardship.takeup.trial import Study, Trial
from hardship.takeup.validation import Training

SCORES = ("accuracy", "sensitivity", "specificity", "optimistic_accuracy", "auc", "skill", "overprediction")


def by_split(trials: list[Trial]) -> pl.DataFrame:
    return pl.DataFrame([record for trial in trials for record in trial.accuracy]).fill_nan(None)


def accuracy(study: Study, trials: list[Trial]) -> pl.DataFrame:
    """Each model's scores, averaged over the splits of each scheme."""
    tested: dict[str, np.ndarray] = {}
    for split in study.splits:
        tested |= {scheme: tested.get(scheme, False) | test for scheme, test in split.tests.items()}
    evidence = {scheme: min(study.households(test)) for scheme, test in tested.items()}
    return (
        by_split(trials)
        .group_by("scheme", "model", "sampling", maintain_order=True)
        .agg(
            pl.col(SCORES).mean(),
            lowest=pl.col("accuracy").min(),
            highest=pl.col("accuracy").max(),
            splits=pl.col("accuracy").count(),
        )
        .with_columns(evidence=pl.col("scheme").replace_strict(evidence))
    )


def limited(trials: list[Trial]) -> pl.DataFrame:
    records = pl.DataFrame([record for trial in trials for record in trial.limited]).fill_nan(None)
    scores = pl.col("optimistic_accuracy", "auc", "skill", "overprediction")
    return records.group_by("method", "known_share", maintain_order=True).agg(scores.mean())


def ica_grid(study: Study, trials: list[Trial], p_partial: np.ndarray) -> pl.DataFrame:
    """Iterative classification against the partial model, by weight and threshold, over all folds."""
    known = study.known
    truth, flagged = (
        study.outcome[known],
        np.sum([t.flagged for t in trials if t.flagged is not None], axis=0),
    )
    damping, threshold = np.meshgrid(paper.DAMPINGS, study.thresholds, indexing="ij")
    cells = (
        np.concatenate([flagged, [truth.sum(), (1 - truth).sum()] - flagged], axis=2)
        * study.network.portion.mean()
    )
    columns = {"damping": damping, "threshold": threshold} | paper.outperformance(
        flagged, truth, p_partial[known]
    )
    return pl.DataFrame(
        {name: values.ravel() for name, values in (columns | {"evidence": cells.min(axis=2)}).items()}
    )


def effects(fitted: Fitted, around: Surroundings, train: Training) -> pl.DataFrame:
    """Odds ratios of the linear model without outcomes: per standard deviation, or for having a trait."""
    x, encoder = fitted.design[train.rows], fitted.predictor.encoder
    low, high = x.min(axis=0), x.max(axis=0)
    two_valued = ((x == low) | (x == high)).all(axis=0)
    portion = around.network.portion[train.rows]
    own = np.where(two_valued, np.minimum(portion @ (x == low), portion @ (x == high)), portion.sum())
    # A category's name must not appear on the strength of its holders' neighbours.
    terms = len(encoder.terms)
    traits, position = own[:terms], own[2 * terms :][: len(POSITION)]
    holders = np.concatenate([traits, traits, position, position, around.relation_holders])
    table = {
        "feature": design_labels(encoder, around.relations),
        "per": np.where(two_valued, "yes against no", "standard deviation"),
        "odds_ratio": np.exp(fitted.none.slopes * np.where(two_valued, high - low, x.std(axis=0))),
        "importance": np.abs(fitted.none.slopes) * x.std(axis=0),
        "evidence": holders,
    }
    return pl.DataFrame(table).filter(pl.Series(high > low))


def relation_weights(fitted: Fitted, around: Surroundings) -> pl.DataFrame:
    """The odds ratio of one joining neighbour, through a tie of that one relation and of average weight.

    The interval is the ridge fit's posterior one, in which the relations are shrunk towards each other.
    """
    steps, count = around.relation_steps, len(around.relations)
    contrasts = np.zeros((count, 1 + len(fitted.full.slopes)))
    contrasts[:, -count - len(NEARBY)] = 1
    contrasts[:, contrasts.shape[1] - count :] = np.eye(count)
    contrasts *= steps.data.mean() if steps.nnz else 0
    weight = contrasts[:, 1:] @ fitted.full.slopes
    error = np.sqrt(np.abs(np.diag(contrasts @ np.linalg.solve(fitted.full.information, contrasts.T))))
    return pl.DataFrame(
        {
            "relation": pl.Series(around.relations, dtype=pl.String),
            "odds_ratio": np.exp(weight),
            "low": np.exp(weight - 1.96 * error),
            "high": np.exp(weight + 1.96 * error),
            "evidence": around.relation_holders,
        }
    )


def decisions(study: Study, columns: dict[str, np.ndarray]) -> pl.DataFrame:
    """What the threshold would have done among the held-out households with a known outcome."""
    known, given = study.known, costs(study.options)
    truth, portion, records = study.outcome[known], study.network.portion[known], []
    for model in MODELS:
        flagged = approach(columns, model, known, study.options)[known]
        cells = np.bincount((2 * truth + flagged).astype(int), portion, 4)
        rates = classification(truth, flagged)
        records.append(
            {
                "model": model,
                "approached": flagged.mean(),
                "joiners_found": rates.recall,
                "hit_rate": rates.precision,
                "cost": np.mean(np.where(truth > 0, *given) * (flagged != truth)) if given else np.nan,
                "hits": cells[3],
                "flagged": cells[1] + cells[3],
                "evidence": cells.min(),
            }
        )
    return pl.DataFrame(records).fill_nan(None)


def panel_check(study: Study, trials: list[Trial], names: list[str]) -> pl.DataFrame:
    """Each held-out village's share by period: observed, modelled, and the training villages' average."""
    panel, network, parts = study.hearing.panel, study.network, []
    assert panel is not None
    for split, trial in zip(study.splits, trials, strict=True):
        if trial.curves is not None:
            own, others = (panel.of_villages(network.village[rows]) for rows in (trial.rows, split.train))
            length = len(trial.curves)
            totals, counts = (np.bincount(others.period, values, length) for values in (others.share, None))
            # Past the training villages' last period, their average stays where it was.
            last_seen = np.maximum.accumulate(np.where(counts > 0, np.arange(length), 0))
            columns = {
                "village": pl.Series(names).gather(own.village),
                "households": network.sizes[own.village],
                "period": own.period,
                "observed": own.share,
                "modelled": trial.curves[own.period, own.village],
                "training_average": (totals / np.maximum(counts, 1))[last_seen][own.period],
            }
            parts.append(pl.DataFrame(columns))
    return pl.concat(parts)
