"""What `estimate_areas` returns."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar, Self

import numpy as np
import polars as pl

from hardship.analyses.areas.benchmarking import Benchmarks
from hardship.analyses.areas.direct import Direct
from hardship.analyses.areas.estimation import Estimation
from hardship.analyses.areas.model import SCORING_SEED, Model, SavedArea, SavedPart, Usual, placed
from hardship.analyses.areas.options import AreasOptions
from hardship.analyses.areas.reading.census import Census
from hardship.analyses.areas.reading.covariates import Verdict
from hardship.analyses.areas.reading.outcome import Survey
from hardship.analyses.areas.summary import Subject, Summary
from hardship.analyses.areas.validation import Validation
from hardship.analyses.model import SavedCodes
from hardship.analyses.result import Result
from hardship.disclosure.guards import share_of_squares
from hardship.sample import Usage
from hardship.sample.areas import AreaMap

NEARLY_COUNTED = 0.5
"""From this share of its households in the survey, an area's figure is mostly a count."""


@dataclass(frozen=True)
class Sources:
    """The two files, as they were understood."""

    survey: Survey | None
    """None for a table of direct estimates."""
    area: np.ndarray
    """Of each of its rows."""
    strays: list[str]
    """Its areas that the census lacks."""
    usage: Usage
    census: Census
    households: np.ndarray
    verdicts: list[Verdict]
    direct: Direct
    subject: Subject

    def sampled(self, codes: np.ndarray, marked: np.ndarray | bool = True) -> np.ndarray:
        """The survey's households with a marked row, in each group of areas."""
        if self.survey is None:
            return np.zeros(codes.max() + 1)
        known = self.area < len(codes)
        group = codes[np.where(known, self.area, 0)]
        return self.survey.sample.households(known & marked, group, codes.max() + 1)

    @property
    def is_census_short(self) -> bool:
        """Whether the survey's weights suggest that the census is a sample. Far larger ones are only on
        another scale."""
        if self.survey is None:
            return False
        rows = self.census.rows
        return bool(1.5 < self.survey.stands_for(self.area < len(rows)) / rows.sum() < 1000)

    @cached_property
    def fewest(self) -> np.ndarray:
        """As in `Populations`, for the areas of all levels."""
        found, poor = [], self.survey is not None and self.survey.outcome.poor > 0
        for level in self.census.geography.levels:
            is_counted = self.sampled(level.codes) >= NEARLY_COUNTED * np.bincount(
                level.codes, self.households
            )
            fewer = np.minimum(
                self.sampled(level.codes, poor), self.sampled(level.codes, np.logical_not(poor))
            )
            found.append(np.where(is_counted, fewer, np.inf))
        return np.concatenate(found)


@dataclass(frozen=True, repr=False)
class Areas(Result):
    """Estimates for every area. `tables` has `areas`, `regions`, `ranks` and the checks."""

    options: AreasOptions
    sources: Sources
    estimation: Estimation
    benchmarks: Benchmarks | None
    validation: Validation
    summary: Summary
    shapes: AreaMap | None
    report: ClassVar[str] = "areas.report:fitted_output"

    @classmethod
    def of(
        cls,
        options: AreasOptions,
        sources: Sources,
        estimation: Estimation,
        benchmarks: Benchmarks | None,
        validation: Validation,
        shapes: AreaMap | None,
    ) -> Self:
        # A survey that covers most households tells the areas apart without any model.
        is_telling = validation.is_better or bool(np.isfinite(sources.fewest[-1]))
        moves = benchmarks.moves if benchmarks else {}
        summary = Summary.of(estimation.figures, moves, sources.census, sources.households, is_telling)
        return cls(options, sources, estimation, benchmarks, validation, summary, shapes)

    @property
    def areas(self) -> pl.DataFrame:
        """`area`, `measure`, `estimate`, `se`, `ci_low`, `ci_high` and `population`."""
        return self.summary.of_areas

    @cached_property
    def top_two_share(self) -> np.ndarray:
        """By area, the part of its estimated income, or else of its gap, that is due to two sampled
        households: as their own, or because they dominate its sample and lift it far above the usual area."""
        survey, area, persons = self.sources.survey, self.sources.area, self.summary.persons[0]
        shares, groups = np.zeros(len(persons)), max(len(persons), area.max() + 1)
        if survey is None:
            return shares
        for measure in survey.outcome.values.keys() & {"mean", "gap"}:
            held = np.abs(survey.outcome.values[measure]) * survey.persons
            each = held / np.maximum(survey.sample.design.units, 1)
            of_sample = survey.sample.top_two_share(each, area, groups)[: len(persons)]
            size = np.maximum(np.abs(self.summary.found[0][measure].estimate), 1e-100)
            own = (
                of_sample
                * np.bincount(area, held, groups)[: len(persons)]
                / np.maximum(persons * size, 1e-100)
            )
            # A gap can be far above the usual by the number of poor alone. Only losses take it towards 1.
            usual = np.median(size) if measure == "mean" else 0.1
            shares = np.maximum.reduce([shares, own, np.minimum(of_sample, 1 - usual / size)])
        return shares.clip(0, 1)

    @cached_property
    def squares(self) -> dict[str, float]:
        """By measure that is an amount, the part of the whole survey's squares that two households hold."""
        survey = self.sources.survey
        values = survey.outcome.values if survey else {}
        return {
            measure: round(share_of_squares(survey.sample, values[measure]), 3)
            for measure in ("gap", "mean")
            if survey and measure in values
        }

    @cached_property
    def model(self) -> Model:
        """To apply to a later register."""
        sources, estimation, census = self.sources, self.estimation, self.sources.census
        layout, geography = census.layout, census.geography
        parts = [SavedPart.of(*pair) for pair in zip(estimation.parts, estimation.deviations, strict=True)]
        # By the draws of `score`, so that it gives the same estimates on the same census.
        unseen = estimation.unseen(placed(parts, np.arange(len(geography)), {}, SCORING_SEED)[1])
        region = geography.levels[1]
        used = {column.name for column in estimation.encoder.columns} if estimation.encoder else set()
        exposure = sources.fewest, self.top_two_share.round(2)
        areas = zip(geography.areas.values, geography.areas.names, region.codes, *exposure, strict=False)
        columns = [*used, *(name for name, _ in estimation.indicators)]
        return Model(
            codes=SavedCodes.of(census.table, columns),
            subject=sources.subject,
            area=layout.area,
            within=[level.column for level in geography.regions],
            size=layout.size,
            population=layout.population,
            household=layout.household,
            members=float(census.rows.sum() / sources.households.sum()),
            alike=estimation.alike,
            is_telling=self.summary.is_telling,
            squares=self.squares,
            areas=[
                SavedArea(value=v, name=n, region=region.values[r], fewest=f, top_two_share=t)
                for v, n, r, f, t in areas
            ],
            encoder=estimation.encoder,
            usual=[Usual.of(column, census) for column in census.counted if column.name in used],
            indicators=estimation.indicators,
            kinds={name: layout.indicators[name] for name, _ in estimation.indicators},
            parts=parts,
            offsets={
                name: (self.summary.found[0][name].estimate - own).tolist() for name, own in unseen.items()
            },
        )
