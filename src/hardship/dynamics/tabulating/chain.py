"""The parameters of the chain: probabilities or, with covariates, odds ratios."""

from functools import partial

import numpy as np
import polars as pl
from scipy import special

from hardship.dynamics.fitting.likelihood import Likelihood
from hardship.dynamics.fitting.sample import Side
from hardship.dynamics.group import GroupModel
from hardship.dynamics.reading.covariates import Predictors
from hardship.dynamics.tabulating.items import probabilities, responses
from hardship.survey.variance import interval

PARTS = ("initial", "transition")
CONSTANT = "(constant)"
# An error this large on the logit scale, per standard deviation, means that a term separates the outcomes.
_SEPARATED = 25


def _sides(model: GroupModel) -> list[tuple[Side, Predictors | None, list[str]]]:
    sample, panel = model.fit.sample, model.panel
    return [
        (sample.initial, panel.initial, panel.waves.labels[:1]),
        (sample.transition, panel.transition, panel.waves.spans(model.options.transitions)),
    ]


def _terms(model: GroupModel, predictors: Predictors, spans: list[str]) -> pl.DataFrame:
    """Each term's name, the step that its odds ratio is for, and the households on its rarer side."""
    households, everyone = model.fit.sample.histories.households, model.fit.sample.units
    index, units = predictors.index[:, households], model.panel.design.units[households]
    encoder = predictors.encoder
    columns = {column.name: column for column in encoder.columns}
    found: list[tuple[str | None, str, str, float, float]] = [(None, CONSTANT, CONSTANT, 1, everyone)]
    for term, values in zip(encoder.terms, encoder.transform(predictors.features).T, strict=True):
        column, usual = columns[term.column], (values == np.median(values[index[0]]))[index]
        is_dummy = np.isin(values, (0, 1)).all()
        rarer = min(units @ (~usual).any(0), units @ usual.any(0) if is_dummy else everyone)
        # Per unit of money, every odds ratio would read 1.00.
        per = 1.0 if is_dummy or 0.01 < column.sd < 100 else 10 ** np.floor(np.log10(column.sd))
        if term.level is None:
            name, label = term.column, term.label + f" (per {per:,.12g})" * bool(per != 1)
        else:
            name, label = f"{term.column}={term.level}", f"{term.label} (against {column.reference})"
        found.append((term.column, name, label, per, rarer))
    found += [(None, span, f"Step {span}", 1, everyone) for span in spans[1:]]
    names = dict.fromkeys(["covariate", "term", "label"], pl.String) | dict.fromkeys(
        ["per", "households"], pl.Float64
    )
    return pl.DataFrame(found, names, orient="row")


def _outcome(part: int, origin: int, state: int, states: int) -> str:
    if states == 2:
        return ("Entry", "Exit")[origin] if part else "Deprived at first"
    return f"State {origin + 1} to {state + 1}" if part else f"State {state + 1} at first"


def odds_ratios(model: GroupModel) -> pl.DataFrame:
    """The odds of a state against the first state, or of a move against staying, for a rise of `per`."""
    fit, inference, tables = model.fit, model.inference, []
    for part, (side, predictors, spans) in enumerate(_sides(model)):
        if predictors is None or side.aliases is None or side.basis is None:
            continue
        terms, coefficients = _terms(model, predictors, spans), fit.coefficients(part)
        se, naive = (
            errors.reshape(coefficients.shape) for errors in inference.errors(partial(fit.coefficients, part))
        )
        known = ~side.aliases.any(0) & (naive < _SEPARATED * np.linalg.norm(side.basis, axis=0))
        coefficients, se, naive = (np.where(known, values, np.nan) for values in (coefficients, se, naive))
        low, high = interval(coefficients, se, inference.degrees_of_freedom)
        per = terms["per"].to_numpy()
        with np.errstate(over="ignore", divide="ignore", invalid="ignore"):
            columns = {
                "odds_ratio": np.exp(coefficients * per),
                "ci_low": np.exp(low * per),
                "ci_high": np.exp(high * per),
                "p_value": 2
                * special.stdtr(max(inference.degrees_of_freedom, 1), -np.abs(coefficients / se)),
                "coefficient": coefficients,
                "se": se,
                "se_model": naive,
            }
        for j, k in np.ndindex(coefficients.shape[:2]):
            if j != k:
                labels = terms.select(
                    pl.lit(PARTS[part]).alias("block"),
                    pl.lit(_outcome(part, j, k, fit.states)).alias("outcome"),
                    pl.lit(j + 1 if part else None, pl.Int64).alias("from_state"),
                    pl.lit(k + 1, pl.Int64).alias("state"),
                    pl.all(),
                )
                tables.append(
                    labels.hstack(
                        pl.DataFrame({name: v[j, k] for name, v in columns.items()}, nan_to_null=True)
                    )
                )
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
