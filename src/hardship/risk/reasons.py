"""What moves the predictions: for each row, and over all rows."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.learning.features import Feature
from hardship.risk.predictors import Predictor, pieces
from hardship.risk.training import Training
from hardship.tables.spelling import looks_numeric

REASONS = 3
_SAMPLE = 5000


@dataclass(frozen=True)
class Explanation:
    reasons: np.ndarray
    """(REASONS, rows): the columns that raise each row's risk most; −1 where fewer raise it."""
    sums: np.ndarray
    """(7, columns), weighted: of |part|; then, where a value is given, of 1, x, part, x², part², x·part."""


def explain(
    predictor: Predictor, values: np.ndarray, rows: np.ndarray, sign: int, mass: np.ndarray | None = None
) -> Explanation:
    """The sums are left at zero without `mass`."""
    reasons, sums = np.full((REASONS, len(rows)), -1, np.int32), np.zeros((7, len(values)))
    used = np.unique(predictor.columns)
    for block in pieces(predictor, values, rows) if len(used) else ():
        parts = sign * predictor.contributions(values, rows[block])[used]
        if mass is not None:
            x = values[np.ix_(used, rows[block])].astype(float)
            given = ~np.isnan(x)
            x, own = np.nan_to_num(x, copy=False), parts * given
            sums[:, used] += [
                term @ mass[block] for term in (np.abs(parts), given, x, own, x * x, own * own, x * own)
            ]
        across = np.arange(parts.shape[1])
        for place in range(min(REASONS, len(used))):
            top = parts.argmax(0)
            reasons[place, block] = np.where(parts[top, across] > 0, used[top], -1)
            parts[top, across] = 0
    return Explanation(reasons, sums)


def directions(sums: np.ndarray, features: Sequence[Feature]) -> list[str]:
    """In words, whether a feature's part of the risk rises with its value."""
    with np.errstate(all="ignore"):
        x, part, xx, parts, cross = sums[2:] / sums[1]
        correlation = np.nan_to_num((cross - x * part) / np.sqrt((xx - x * x) * (parts - part * part)))
    words = np.select([correlation > 0.5, correlation < -0.5], ["higher", "lower"], "no one direction")
    return [
        "depends on the category" if f.kind == "category" else str(w)
        for f, w in zip(features, words, strict=True)
    ]


def riskiest_categories(
    predictor: Predictor, data: Training, features: Sequence[Feature], sign: int, least: int
) -> dict[int, str]:
    """Per categorical column, the category that adds most risk, among those of at least `least` rows."""
    columns = np.intersect1d(np.flatnonzero(data.categorical), predictor.columns)
    rows = data.rows[:: -(-len(data) // _SAMPLE)].copy()
    if not len(columns):
        return {}
    blocks = pieces(predictor, data.values, rows)
    parts = np.hstack([sign * predictor.contributions(data.values, rows[block])[columns] for block in blocks])
    found = {}
    for column, part in zip(columns.tolist(), parts, strict=True):
        codes = np.nan_to_num(data.values[column, rows], nan=-1).astype(np.intp) + 1
        counts = np.bincount(codes)
        if len(common := np.flatnonzero(counts >= least)) > 1:
            top = common[(np.bincount(codes, part)[common] / counts[common]).argmax()]
            found[column] = ["no answer", *features[column].labels][top]
    return found


def answer_labels(features: Sequence[Feature], value_labels: Mapping[str, Mapping[str, str]]) -> pl.DataFrame:
    """The words for each coded answer: `column`, `value` and `text`."""
    entries = []
    for column, feature in enumerate(features):
        entries += [(column, float(code), label) for code, label in enumerate(feature.labels)]
        coded = value_labels.get(feature.name, {}) if feature.kind == "number" else {}
        entries += [(column, float(code), text) for code, text in coded.items() if looks_numeric(code)]
    schema = {"column": pl.Int32, "value": pl.Float32, "text": pl.String}
    return pl.DataFrame(entries, schema, orient="row").unique(["column", "value"], keep="first")


def answers(
    features: Sequence[Feature], labels: pl.DataFrame, columns: np.ndarray, values: np.ndarray
) -> pl.Series:
    """Values of those columns, as a reader would know them."""
    dated = np.array([feature.kind == "date" for feature in features])[columns]
    cells = pl.DataFrame(
        {"column": columns.astype(np.int32), "value": values.astype(np.float32), "dated": dated}
    )
    value = pl.col("value").fill_nan(None)
    day = pl.when("dated").then(value).cast(pl.Int32).cast(pl.Date).cast(pl.String)
    text = pl.coalesce("text", day, value.cast(pl.String).str.strip_suffix(".0"), pl.lit("missing"))
    return (
        cells.join(labels, on=["column", "value"], how="left", maintain_order="left").select(text).to_series()
    )


def reason_columns(
    features: Sequence[Feature], labels: pl.DataFrame, values: np.ndarray, reasons: np.ndarray
) -> list[pl.Series]:
    """'Label: answer' for each of the reasons (REASONS, all rows)."""
    names, found = pl.Series([feature.label for feature in features]), []
    for place, columns in enumerate(reasons, 1):
        safe = np.maximum(columns, 0)
        text = names.gather(safe) + ": " + answers(features, labels, safe, values[safe, np.arange(len(safe))])
        found.append(text.set(pl.Series(columns < 0), None).alias(f"reason_{place}"))
    return found
