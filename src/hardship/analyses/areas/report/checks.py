"""Whether the estimates can be trusted: held-out accuracy, the gain in precision, and what was left out."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.areas.reading.covariates import BLANK, BY_AREA, CODED, SPREAD, USED, Verdict
from hardship.analyses.areas.report.methods import CHECKS
from hardship.analyses.areas.report.words import HELD_OUT, PREDICTORS, STATUSES, spec_of
from hardship.analyses.areas.result import Areas
from hardship.analyses.areas.validation import MODEL, REGIONAL
from hardship.disclosure.guards import Guard
from hardship.errors import listing
from hardship.estimates import FIGURES, Estimates, share
from hardship.language import tr, trn
from hardship.report import (
    ALL,
    HEADLINE,
    Cell,
    Estimate,
    Figure,
    Private,
    Public,
    Rows,
    Section,
    Sheet,
    Tables,
)
from hardship.report.sheets import Shown, sheet, with_ends
from hardship.report.text import TOO_FEW, pick, quoted, sentences
from hardship.sample import Grouping
from hardship.sample.groups import band_names

_BANDS, _LEAST_IN_BAND, _BAND = 5, 150, "\0band"
_SAMPLE_SIZES = (10, 30, 100)


@dataclass(frozen=True)
class Checks:
    result: Areas

    @cached_property
    def _evidence(self) -> float:
        """The households behind a summary of the whole fit."""
        sources = self.result.sources
        return float(sources.survey.sample.households()[0] if sources.survey else sources.households.sum())

    @cached_property
    def _band(self) -> np.ndarray:
        """Groups of sampled areas by their held-out estimate, with like numbers of households; −1 for
        others."""
        sources, held_out = self.result.sources, self.result.validation.held_out
        sizes = np.nan_to_num(sources.direct.lead.households, nan=_LEAST_IN_BAND)
        order = np.argsort(held_out, kind="stable")[: np.isfinite(held_out).sum()]
        through, band = sizes[order].cumsum() - sizes[order] / 2, np.full(len(sizes), -1)
        bands = np.clip(sizes[order].sum() // _LEAST_IN_BAND, 1, _BANDS)
        band[order] = np.unique((through * bands // sizes[order].sum()), return_inverse=True)[1]
        return band

    @cached_property
    def _rows(self) -> Rows | None:
        sources = self.result.sources
        if sources.survey is None:
            return None
        *levels, _ = sources.census.geography.levels
        names = [str(number + 1) for number in range(self._band.max() + 1)]
        groupings = []
        for level in (*levels, Grouping(_BAND, _BAND, self._band, names, names)):
            # The rest, such as the areas that the census lacks, form a last group.
            codes = np.append(level.codes, -1)[np.minimum(sources.area, len(level.codes))]
            groupings.append(replace(level, codes=codes % (len(level.names) + 1), names=[*level.names, "\0"]))
        outcome = sources.survey.outcome
        marks = {"poor": outcome.poor > 0} | {
            name: outcome.values[name] for name in outcome.values.keys() & {"gap", "M0"}
        }
        amounts = {"mean": outcome.values["mean"]} if "mean" in outcome.values else {}
        return Rows.of(sources.survey.sample, groupings, marks, amounts=amounts)

    def counted(self, rows: pl.DataFrame) -> list[Guard]:
        """A benchmarked figure is the survey's own, and so nearly is that of an area which it mostly covers.
        The rules for sums over rows then hold as well."""
        result = self.result
        if self._rows is None or result.benchmarks is None:
            return []
        reliable = result.benchmarks.table.filter("reliable").select("level", "area")
        is_own = pl.Series(np.isfinite(result.sources.fewest[rows["node"]]))
        is_own |= rows.select(pl.struct("level", "area").is_in(reliable.to_struct().implode())).to_series()
        measure, covered = pl.col("measure"), pl.lit(is_own)
        further = pl.when(measure.is_in(["gap", "M0"])).then(measure)
        place: dict[str, Any] = {"by": pl.lit(rows["level"]), "group": pl.col("area"), "rank": HEADLINE}
        return [
            Cell(
                FIGURES, self._rows, of="poor", also=[further], where=covered & (measure != "mean"), **place
            ),
            Cell(FIGURES, self._rows, amounts=[measure], where=covered & (measure == "mean"), **place),
        ]

    def _against_survey(self) -> Sheet:
        sources, band = self.result.sources, self._band
        at, bands = np.flatnonzero(band >= 0), band.max() + 1
        weights = sources.direct.weights[at] / np.bincount(band[at], sources.direct.weights[at])[band[at]]
        model = np.bincount(band[at], weights * self.result.validation.held_out[at])
        households, cell = np.bincount(band[at], sources.households[at]), None
        if sources.survey and self._rows:
            codes = self._rows.groupings[_BAND].codes
            found = share(sources.survey.sample, sources.survey.outcome.poor, True, codes, bands + 1)[:bands]
            households, cell = (
                found.households,
                Cell([], self._rows, of="poor", by=_BAND, group=pl.col("band")),
            )
        else:
            direct = sources.direct.lead[at]
            mean, variance = (
                np.bincount(band[at], own) for own in (weights * direct.estimate, (weights * direct.se) ** 2)
            )
            found = Estimates.of(mean, np.sqrt(variance), 1.96, households)
        spec = spec_of(self.result.summary.lead).replace("~", "")
        return sheet(
            "against_survey",
            tr("The model against the survey, in areas that were hidden from it"),
            pl.DataFrame(
                {"band": [str(n + 1) for n in range(bands)], "areas": np.bincount(band[at]), "model": model}
            ),
            {"Group": "{band}", "Areas": "{areas}", "Model": f"{{model:{spec}}}"},
            Shown(found, with_ends("survey"), "Survey", spec, cell=cell),
            guards=[Public(["areas"]), Estimate(["model"], households)],
        )

    def _accuracy(self) -> Sheet:
        return Sheet(
            "accuracy",
            tr("Accuracy on hidden parts of the survey"),
            self.result.validation.accuracy,
            [Estimate(["rmse"], self._evidence), Private(["z"])],
            show={
                "Held out": "{held_out}",
                "Predictor": "{predictor}",
                "Root mean square difference": "{rmse:.4f}",
            },
            words={"held_out": HELD_OUT, "predictor": PREDICTORS},
        )

    @cached_property
    def _by_area(self) -> pl.DataFrame:
        result, direct = self.result, self.result.sources.direct
        model, variances = result.summary.found[0][result.summary.lead], direct.variances[result.summary.lead]
        columns = {"area": result.summary.geography.areas.names, "households": direct.lead.households}
        columns |= direct.lead.columns("direct", "direct_se", "direct_low", "direct_high")
        columns |= {"smoothed_se": np.sqrt(variances), "held_out": result.validation.held_out}
        found = pl.DataFrame(columns | model.columns("model", "model_se", None, None), nan_to_null=True)
        return found.with_columns(pl.col("households").cast(pl.Int64))

    def _precision(self) -> Sheet:
        names = ["0", *band_names([1, *_SAMPLE_SIZES], whole=True)[1:]]
        size = pl.sum_horizontal(pl.col("households") >= edge for edge in (1, *_SAMPLE_SIZES))
        figures = {"direct_error": pl.col("smoothed_se"), "model_error": pl.col("model_se")}
        figures["gain"] = pl.when(pl.col("model_se") > 1e-9).then(
            (pl.col("smoothed_se") / pl.col("model_se")) ** 2
        )
        summary = {"areas": pl.len().cast(pl.Int64)} | {
            name: figure.median() for name, figure in figures.items()
        }
        parts = [self._by_area.drop_nulls("direct").select(sample=pl.lit(ALL), **summary)]
        if self.result.sources.survey:
            by_size = self._by_area.group_by(sample=size).agg(**summary).sort("sample")
            parts.append(by_size.with_columns(pl.col("sample").replace_strict(dict(enumerate(names)))))
        return Sheet(
            "precision",
            tr("Precision of the survey alone and of the model"),
            pl.concat(parts),
            [Public(["areas"]), Estimate(list(figures), self._evidence)],
            show={
                "Households sampled": "{sample}",
                "Areas": "{areas}",
                "Direct error": "{direct_error:.3f}",
                "Model's error": "{model_error:.3f}",
                "Ratio of variances": "{gain:.1f}",
            },
            words={"sample": {ALL: tr("All sampled areas")}},
        )

    def _covariates(self) -> Sheet:
        schema = dict.fromkeys(Verdict._fields[:3], str) | dict.fromkeys(Verdict._fields[3:], float)
        return Sheet(
            "covariates",
            tr("What the model predicts from"),
            pl.DataFrame(self.result.sources.verdicts, schema, orient="row").sort("column"),
            [Private(["in_survey", "in_census"])],
            show={"Column": "{label}", "Use": "{status}"},
            words={"status": STATUSES},
        )

    def _with(self, *statuses: str) -> list[Verdict]:
        return sorted(one for one in self.result.sources.verdicts if one.status in statuses)

    def cautions(self) -> list[str]:
        """What a reader must know before looking at a map."""
        names = [one.label for one in self._with(CODED, SPREAD, BLANK)]
        text = tr(
            "Left out of the model, as the survey and the census disagree on them: {names}.",
            names=quoted(names),
        )
        smaller = tr(
            "The survey's weights stand for far more households than the census holds. If the census is only "
            "a sample, the numbers are too low and the intervals too short."
        )
        return [text] * bool(names) + [smaller] * self.result.sources.is_census_short

    def notes(self) -> list[str]:
        """For the terminal."""
        sources = self.result.sources
        notes = [
            f"Column {one.column!r} is {one.status} in the two files, and was left out"
            + (
                ""
                if one.in_survey is None
                else f": {one.in_survey:.0%} of the survey against {one.in_census:.0%}"
            )
            + ". Recode it, or keep it with --comparable."
            for one in self._with(CODED, SPREAD)
        ]
        census = sources.census
        notes += [
            f"Column {one.column!r} was left out, as the census has it blank in the areas "
            f"{listing(census.blank_areas(one.column), 20)}. Fill it in, or keep it with --comparable."
            for one in self._with(BLANK)
        ]
        if sources.is_census_short:
            notes.append(
                "The survey's weights add up to far more than the census. If that is a sample, name its "
                "weights with --population."
            )
        if sources.strays:
            notes.append(f"The census lacks the areas {listing(sources.strays, 20)}. They get no estimate.")
        notes.append(f"Census rows used: {census.used:,}. Left out, with no area: {census.without_area:,}.")
        return [*notes, *census.table.notes]

    def _finding(self, tables: Tables) -> str:
        result, accuracy = self.result, tables["accuracy"]
        first = accuracy.filter(held_out=accuracy["held_out"][0])
        if pick(first, "rmse", predictor=MODEL) is None:
            return TOO_FEW
        if not result.validation.is_better:
            verdict = tr(
                "On parts of the survey that were hidden from it, the model did not clearly beat a plain "
                "average."
            )
        elif REGIONAL in first["predictor"]:
            verdict = tr(
                "On parts of the survey that were hidden from it, the model was clearly closer than the "
                "regional average."
            )
        else:
            verdict = tr(
                "On parts of the survey that were hidden from it, the model was clearly closer than the "
                "overall average."
            )
        parts = [verdict]
        if (gain := pick(tables["precision"], "gain", sample=ALL)) and gain >= 1.5:
            parts.append(
                tr(
                    "For a typical area, it is as precise as a survey {times:,.0f} times as large.",
                    times=gain,
                )
            )
        if unsampled := int((~result.sources.direct.is_sampled).sum()):
            parts.append(
                trn(
                    "In {n} area nobody was asked, so its figure rests on the model alone.",
                    "In {n:,} areas nobody was asked, so their figures rest on the model alone.",
                    unsampled,
                )
            )
        if result.benchmarks and result.benchmarks.are_met:
            parts.append(
                tr("The figures add up to the survey's own, where those are reliable.")
                if result.benchmarks.is_represented.all()
                else tr(
                    "In the areas that the survey stands for, the figures add up to its own, where those "
                    "are reliable."
                )
            )
        if not self._with(USED, BY_AREA):
            parts.append(tr("No column of the census could be used to predict from."))
        if strays := len(result.sources.strays):
            parts.append(
                trn(
                    "{n} area of the survey is not in the census, and has no figure.",
                    "{n:,} areas of the survey are not in the census, and have no figure.",
                    strays,
                )
            )
        if result.sources.census.without_area:
            parts.append(tr("Some rows of the census have no area, and were left out."))
        return sentences(*parts)

    def _chart(self, tables: Tables) -> charts.Chart | None:
        data, spec = tables["against_survey"], spec_of(self.result.summary.lead)
        if data.height < 2:
            return None
        titles = tr("The model"), tr("The survey")
        ends: dict[str, Any] = {"low": "survey_low", "high": "survey_high"}
        return charts.lines(
            data, "model", "survey", *titles, x_spec=spec, spec=spec, diagonal=True, connect=False, **ends
        )

    def section(self) -> Section:
        caption = tr(
            "Areas that were hidden from the model, in groups by what it predicted for them. A good model's "
            "points lie near the dashed line."
        )
        has_bands = bool((self._band >= 0).any())
        return Section(
            tr("How far can the figures be trusted?"),
            self._finding,
            figures=[Figure("against_survey", caption, self._chart, is_technical=True)] if has_bands else [],
            sheets=[
                self._accuracy(),
                *([self._against_survey()] if has_bands else []),
                self._precision(),
                self._covariates(),
            ],
            method=CHECKS,
        )

    def private_tables(self) -> dict[str, pl.DataFrame]:
        result, parameters = self.result, self.result.estimation.parameters
        found = {
            "direct": self._by_area,
            "parameters": pl.DataFrame(
                {"parameter": list(parameters), "value": list(map(float, parameters.values()))}
            ),
        }
        return found | ({"benchmarks": result.benchmarks.table} if result.benchmarks else {})
