"""The parameters of the chain: probabilities or, with covariates, odds ratios."""

from functools import partial
from typing import Any

import numpy as np
import polars as pl
from scipy import special

from hardship.analyses.dynamics.fitting.data import ChainColumns
from hardship.analyses.dynamics.fitting.likelihood import Likelihood
from hardship.analyses.dynamics.group import GroupModel
from hardship.analyses.dynamics.reading.covariates import Predictors
from hardship.analyses.dynamics.tabulating.items import probabilities, responses
from hardship.survey import t_interval

PARTS = ("initial", "transition")
CONSTANT = "(constant)"
# An error this large on the logit scale, per standard deviation, means that a term separates the outcomes.
_SEPARATED = 25
_TERMS = {"covariate": str, "term": str, "label": str, "per": float, "households": float}


def _sides(model: GroupModel) -> list[tuple[ChainColumns, Predictors | None, list[str]]]:
    data, panel = model.fit.data, model.panel
    return [
        (data.initial, panel.initial, [panel.waves.labels[t] for t in data.cohorts.start]),
        (data.transition, panel.transition, panel.waves.spans(model.panel.options.transitions)),
    ]


def _round_step(values: np.ndarray) -> float:
    """Per unit of money, every odds ratio would read 1.00. The spread is robust, so it betrays no fortune."""
    distances = np.abs(values - np.median(values))
    spread = 1.5 * np.median(distances[distances > 0]) if distances.any() else 1.0
    return 1.0 if 0.01 < spread < 100 else float(10 ** np.floor(np.log10(spread)))


def _terms(model: GroupModel, predictors: Predictors, spans: list[str], kind: str) -> pl.DataFrame:
    """Each term's name, the step that its odds ratio is for, and the households on its rarer side."""
    households, everyone = model.fit.data.histories.households, model.households
    index, units = predictors.index[:, households], model.panel.evidence(households)
    encoder = predictors.encoder
    rows: list[dict[str, Any]] = [{"term": CONSTANT, "label": CONSTANT}]
    columns = {column.name: column for column in encoder.columns}
    for term, values in zip(encoder.terms, encoder.transform(predictors.features).T, strict=True):
        column, is_dummy = columns[term.column], np.isin(values, (0, 1)).all()
        usual = (values == np.quantile(values[index[0]], 0.5, method="lower"))[index]
        rarer = min(units @ (~usual).any(0), units @ usual.any(0) if is_dummy else everyone)
        per = 1.0 if is_dummy else _round_step(values[index])
        if term.level is not None:
            name, label = f"{term.column}={term.level}", f"{term.label} (against {column.reference})"
        else:
            name, label = term.column, term.label if per == 1 else f"{term.label} (per {per:,.12g})"
        rows.append({"covariate": term.column, "term": name, "label": label, "per": per, "households": rarer})
    rows += [{"term": span, "label": f"{kind} {span}"} for span in spans[1:]]
    return pl.DataFrame([{"per": 1.0, "households": everyone} | row for row in rows], _TERMS)


def _outcome(part: int, origin: int, state: int, states: int) -> str:
    if states == 2:
        return ("Entry", "Exit")[origin] if part else "Deprived at first"
    return f"State {origin + 1} to {state + 1}" if part else f"State {state + 1} at first"


def _effects(model: GroupModel, part: int, side: ChainColumns, per: np.ndarray) -> dict[str, np.ndarray]:
    """Columns of figures, each (from, to, terms)."""
    assert side.aliases is not None and side.basis is not None
    coefficients, domain = model.fit.coefficients(part), model.domain
    movers = np.broadcast_to(model.fit.point.counts[part].sum(2, keepdims=True), coefficients.shape)
    errors = model.errors_of_moves(partial(model.fit.coefficients, part), movers.ravel())
    se, naive = np.reshape(errors, (2, *coefficients.shape))
    known = ~side.aliases.any(0) & (naive < _SEPARATED * np.linalg.norm(side.basis, axis=0))
    coefficients, se, naive = np.where(known, [coefficients, se, naive], np.nan)
    low, high = t_interval(coefficients, se, domain.critical_value)
    with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
        return {
            "odds_ratio": np.exp(coefficients * per),
            "ci_low": np.exp(low * per),
            "ci_high": np.exp(high * per),
            "p_value": 2
            * special.stdtr(
                max(domain.degrees_of_freedom, 1), -np.abs(coefficients / se) / np.sqrt(domain.inflation)
            ),
            "coefficient": coefficients,
            "se": se,
            "se_model": naive,
        }


def odds_ratios(model: GroupModel) -> pl.DataFrame:
    """The odds of a state against the first state, or of a move against staying, for a rise of `per`."""
    states, tables = model.fit.states, []
    for part, (side, predictors, spans) in enumerate(_sides(model)):
        if predictors is None:
            continue
        terms = _terms(model, predictors, spans, "Step" if part else "Joined in")
        effects = _effects(model, part, side, terms["per"].to_numpy())
        for j, k in np.ndindex(states if part else 1, states):
            if j == k:
                continue
            labels = terms.select(
                pl.lit(PARTS[part]).alias("block"),
                pl.lit(_outcome(part, j, k, states)).alias("outcome"),
                pl.lit(j + 1 if part else None, pl.Int64).alias("from_state"),
                pl.lit(k + 1, pl.Int64).alias("state"),
                pl.all(),
            )
            figures = pl.DataFrame({name: values[j, k] for name, values in effects.items()}, nan_to_null=True)
            tables.append(labels.hstack(figures))
    return pl.concat(tables)


def _by_wave(likelihood: Likelihood, part: int, theta: np.ndarray) -> np.ndarray:
    return likelihood.blocks[part].table(likelihood.split(theta)[part]).transpose(2, 0, 1)


def parameters(model: GroupModel) -> pl.DataFrame:
    """Every probability and coefficient with its error."""
    fit, tables = model.fit, []
    for part, (side, predictors, spans) in enumerate(_sides(model)):
        if predictors is None and side.columns:
            counts = fit.point.counts[part]
            sizes = np.broadcast_to(counts.sum(1, keepdims=True), counts.shape).transpose(2, 0, 1)
            found = probabilities(model, partial(_by_wave, fit.likelihood, part), sizes)
            labels = [
                (PARTS[part], spans[t], j + 1 if part else None, k + 1) for t, j, k in np.ndindex(sizes.shape)
            ]
            names = {"block": pl.String, "wave": pl.String, "from_state": pl.Int64, "state": pl.Int64}
            tables.append(pl.DataFrame(labels, names, orient="row").hstack(found))
    errors = ["se", "se_model"]
    if (model.panel.initial or model.panel.transition) and fit.states > 1:
        logits = odds_ratios(model).with_columns(
            pl.col("ci_low", "ci_high").log() / pl.col("per"), estimate="coefficient"
        )
        tables.append(
            logits.select("block", "from_state", "state", "term", "estimate", "ci_low", "ci_high", *errors)
        )
    tables.append(responses(model).drop("label").with_columns(block=pl.lit("response")))
    keys = ["block", "wave", "from_state", "state", "term", "item", "answer"]
    table = pl.concat(tables, how="diagonal")
    return table.select(
        *(key for key in keys if key in table.columns), "estimate", "se", "ci_low", "ci_high", "se_model"
    )
