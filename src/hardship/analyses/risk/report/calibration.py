"""Whether the predictions come true."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import polars as pl

from hardship import charts
from hardship.analyses.risk.evaluation import Record
from hardship.analyses.risk.report.cells import Tested
from hardship.analyses.risk.report.common import (
    figure_each,
    outcome_column,
    outcome_format,
    sentence_each,
    targets,
    with_interval,
)
from hardship.analyses.risk.report.headings import WORDS
from hardship.analyses.risk.result import Risk
from hardship.analyses.risk.targets import Target
from hardship.analyses.risk.validation import MODEL
from hardship.language import tr
from hardship.report import (
    DETAIL,
    Estimate,
    Private,
    Public,
    Section,
    Sheet,
    Tables,
)
from hardship.report.sheets import interval_cell
from hardship.report.text import quoted


def _calibration_chart(data: pl.DataFrame, target: Target) -> charts.Chart | None:
    spec, what = (".0%", "share") if target.binary else (",.3~f", "mean")
    own = pl.col("model") == MODEL
    data = data.with_columns(pl.when(own).then(end).alias(end) for end in ("observed_low", "observed_high"))
    return charts.lines(
        data,
        "predicted",
        "observed",
        f"Predicted {what}",
        f"Observed {what}",
        x_spec=spec,
        spec=spec,
        low="observed_low",
        high="observed_high",
        series="model",
        zero=target.binary,
        diagonal=True,
    )


def _bands(result: Risk, data: pl.DataFrame, target: Target) -> pl.DataFrame:
    """The exact figures of the bands that `data` releases. Rounding an interval would distort the test.
    The intervals are widened for the training sample's own error."""
    shown = data.filter(target=target.name, model=MODEL).drop_nulls(["predicted", *with_interval("observed")])
    bands = result.calibration.join(shown, on=["target", "model", "band"], how="semi")
    widening = next(one.training_widening for one in result.evaluations if one.target is target)
    observed, ends = pl.col("observed"), pl.col("observed_low", "observed_high")
    return bands.with_columns((ends - observed) * widening + observed)


def _furthest_off(data: pl.DataFrame, target: Target) -> Record | None:
    """Of the bands whose prediction is clearly off, the worst."""
    # Wider than the 95% interval, because one of ten bands would often fall outside that by chance.
    observed = pl.col("observed")
    low, high = (observed + 1.45 * (pl.col(end) - observed) for end in ("observed_low", "observed_high"))
    # A large file shows errors that are too small to matter.
    matters = (pl.col("predicted") - observed).abs() > 0.02 * (observed.max() - observed.min())
    if target.binary:
        # Rounding for release moves a rate by up to four households, and the table must bear it out.
        low, high = low - 4 / pl.col("rows"), high + 4 / pl.col("rows")
    elif (data["observed"] > 0).all():
        # A band that lacks the few large amounts understates its mean and its error alike. So its relative
        # error counts as at least that of the usual band, and on the log scale.
        spread = (high / observed - 1) * pl.col("rows").sqrt()
        high = observed * (pl.max_horizontal(spread, spread.median()) / pl.col("rows").sqrt()).exp()
    off = data.filter(matters & ~pl.col("predicted").is_between(low, high))
    return off.sort((pl.col("predicted") - observed).abs()).row(-1, named=True) if len(off) else None


def face_value(result: Risk, among: Sequence[Target], tables: Tables) -> str:
    """The report's one sentence on calibration."""
    biases = result.biases
    judged = [(t, bands) for t in among if len(bands := _bands(result, tables["calibration"], t))]
    off = [target for target, bands in judged if biases[target.name] or _furthest_off(bands, target)]
    if not off:
        sentence = tr("The predictions can be taken at face value, as far as these data show.")
        return sentence if among and len(judged) == len(among) else ""
    outcomes, signs = quoted([target.label for target in off], len(off)), {biases[t.name] for t in off}
    if signs == {1}:
        return tr(
            "Do not take the predictions of {outcomes} at face value: they are too high.", outcomes=outcomes
        )
    if signs == {-1}:
        return tr(
            "Do not take the predictions of {outcomes} at face value: they are too low.", outcomes=outcomes
        )
    return tr(
        "Do not take the predictions of {outcomes} at face value: some are clearly off.", outcomes=outcomes
    )


def _calibration_sentence(result: Risk, data: pl.DataFrame, target: Target) -> str:
    if (bands := _bands(result, data, target)).is_empty():
        return ""
    worst = _furthest_off(bands, target)
    if not worst and (bias := result.biases[target.name]):
        return f"For “{target.label}”, the predictions are too {'high' if bias > 0 else 'low'} on the whole."
    if not worst:
        return f"For “{target.label}”, the predictions show no clear departure from what was observed."
    worst = data.filter(model=MODEL, band=worst["band"]).row(0, named=True)
    spec = ".1%" if target.binary else ",.0f" if abs(worst["observed"]) >= 100 else ".3g"
    return (
        f"For “{target.label}”, the predictions are off in places: where the model predicts "
        f"{worst['predicted']:{spec}}, the outcome averages {worst['observed']:{spec}}."
    )


def calibration(result: Risk, tested: Tested) -> Section:
    data, spec = result.calibration, outcome_format(result)
    band: dict[str, Any] = {"by": pl.format("band of the {}", "model"), "group": pl.col("band")}
    band["rank"] = DETAIL + (pl.col("model") != MODEL) * 2
    sheet = Sheet(
        "calibration",
        tr("Predicted and observed, from the lowest predictions to the highest"),
        data,
        [
            Public(["band"]),
            *tested.cells(["rows"], **band),
            Estimate(["predicted"], n="n_households"),
            # One household can dominate a band's variance though not its squares, where the mean is large.
            *tested.outcome(with_interval("observed"), "square", pl.format("error {}", "model"), **band),
            Private(["n_households"]),
        ],
        show=outcome_column(result)
        | {
            "Rows": "{rows:,}",
            "Predicted": f"{{predicted:{spec}}}",
            "Observed": interval_cell("observed", spec),
        },
        shown_rows=pl.col("model") == MODEL,
        most_rows=20,
        words=WORDS,
    )
    sentence = partial(_calibration_sentence, result)
    caption = "on the dashed line, predictions come true. The band is the model's 95% interval."
    return Section(
        "Can the predictions be taken at face value?",
        sentence_each(targets(result), "calibration", sentence),
        figures=figure_each(targets(result), "calibration", caption, _calibration_chart),
        sheets=[sheet],
        is_technical=True,
        method="The held-out rows are cut into tenths by their prediction. Neighbouring tenths are joined "
        "until each has enough households with and without the outcome to be shown.",
    )
