"""The saved model, and estimates from a later register.

It holds the slopes on a household's traits and each area's own shift, with their joint uncertainty as a few
factors.
"""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from pydantic import BaseModel, ConfigDict, Field, model_validator

from hardship.analyses.areas.options import AreasScoreOptions
from hardship.analyses.areas.parts import Amount, Chance, Depth, NormalIncome, Part
from hardship.analyses.areas.prediction import DRAWS, Figures, Response, of_areas, predict, profiles
from hardship.analyses.areas.reading.census import Census, Layout
from hardship.analyses.areas.reading.covariates import USUALLY_BLANK, compared_sets
from hardship.analyses.areas.reading.geography import match_areas
from hardship.analyses.areas.reading.outcome import NO_AREA
from hardship.analyses.areas.summary import Subject, Summary
from hardship.analyses.model import SavedModel
from hardship.analyses.result import Scores
from hardship.compute.parallel import generator
from hardship.errors import InputError, listing
from hardship.language import NOUNS
from hardship.learning.encoding import Encoded, Encoder
from hardship.learning.features import Kind
from hardship.sample import Grouping, Usage
from hardship.sample.areas import AreaMap, find_map
from hardship.tables import Table
from hardship.tables.spelling import fold

SCORING_SEED = 0
_FACTORS = 40
_SHIFT, _SHIFT_IN_PART, _WHOLE = 0.15, 0.6, 0.8
_PARTS: dict[str, type[Part]] = {
    "direct": Part,
    "chance": Chance,
    "depth": Depth,
    "amount": Amount,
    "normal income": NormalIncome,
}
_ORDERS = (["normal income"], ["chance"], ["chance", "depth"], ["chance", "depth", "amount"])


class _Stored(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, ser_json_inf_nan="strings", allow_inf_nan=False)


class SavedArea(_Stored):
    value: str
    name: str
    region: str
    fewest: float = Field(allow_inf_nan=True)
    top_two_share: float = Field(ge=0)
    """Those two are for the disclosure rule, as in `Populations`."""


class Usual(_Stored):
    """How a covariate was distributed in the census of the fit."""

    column: Encoded
    shares: list[float]
    blank: list[str]
    """The areas that had no values."""

    @classmethod
    def of(cls, column: Encoded, census: Census) -> Self:
        return cls(
            column=column,
            shares=(census.levels[column.name].sum(axis=0) / census.rows.sum()).round(3).tolist(),
            blank=census.blank_areas(column.name),
        )

    def newly_blank(self, census: Census) -> list[str]:
        found = census.blank_areas(self.column.name) if self.shares[-1] < USUALLY_BLANK else []
        return [area for area in found if area not in self.blank]

    def has_shifted(self, census: Census, is_whole: bool) -> bool:
        """Further than a year explains. A part of the country can differ far more, except in its blanks and
        unknown answers."""
        moved = np.abs(
            (np.array(self.of(self.column, census).shares) - self.shares) @ compared_sets(self.column)
        )
        allowed = np.append(np.full(len(moved) - 1, _SHIFT if is_whole else _SHIFT_IN_PART), _SHIFT)
        return bool((moved > allowed + 2 / np.sqrt(census.rows.sum())).any())


class SavedPart(_Stored):
    kind: str
    measure: str
    slopes: list[float]
    shifts: list[float]
    settings: dict[str, float]
    loadings: list[list[float]]
    """(areas, factors), of the deviations that areas share."""
    own: list[float]
    """The standard deviation of the rest."""

    @classmethod
    def of(cls, part: Part, deviations: np.ndarray) -> Self:
        scaled, settings = deviations / np.sqrt(deviations.shape[1]), asdict(part)
        if len(scaled) < scaled.shape[1]:
            sizes, axes = np.linalg.eigh(scaled @ scaled.T)
            loadings = (axes * np.sqrt(sizes.clip(0)))[:, -_FACTORS:]
        else:
            loadings = scaled @ np.linalg.eigh(scaled.T @ scaled)[1][:, -_FACTORS:]
        own = np.sqrt(((scaled**2).sum(axis=1) - (loadings**2).sum(axis=1)).clip(0))
        digits = 3 - int(np.floor(np.log10(max(np.abs(loadings).max(), 1e-300))))
        return cls(
            kind=next(name for name, kind in _PARTS.items() if kind is type(part)),
            measure=settings.pop("measure"),
            slopes=settings.pop("slopes").tolist(),
            shifts=settings.pop("shifts")[: len(own)].tolist(),
            settings=settings,
            loadings=loadings.round(digits).tolist(),
            own=own.round(digits).tolist(),
        )

    @property
    def part(self) -> Part:
        return _PARTS[self.kind](self.measure, np.array(self.slopes), np.array(self.shifts), **self.settings)


def _taken(
    values: Sequence[Any] | np.ndarray, saved: np.ndarray, like: Mapping[int, np.ndarray]
) -> np.ndarray:
    """The `saved` areas' values; for a new area, the mean of those that it is `like`."""
    known = np.array(values)
    found = known[saved]
    for area, others in like.items():
        found[area] = known[others].mean(axis=0)
    return found


def placed(
    parts: Sequence[SavedPart], saved: np.ndarray, like: Mapping[int, np.ndarray], seed: int
) -> tuple[list[Part], list[np.ndarray]]:
    """The parts for other areas, and draws of their deviations. A new area may be as far from its likes as
    areas usually are from one another."""
    rng, found, deviations = generator(seed, "draws"), [], []
    for one in parts:
        own, shared = _taken(one.own, saved, like), _taken(one.loadings, saved, like)
        own[list(like)] = np.sqrt(
            np.var(one.shifts) + np.mean(np.square(one.own) + np.square(one.loadings).sum(axis=1))
        )
        half = shared @ rng.standard_normal((shared.shape[1], DRAWS // 2))
        half += own[:, None] * rng.standard_normal(half.shape)
        found.append(replace(one.part, shifts=_taken(one.shifts, saved, like)))
        deviations.append(np.hstack([half, -half]))
    return found, deviations


@dataclass(frozen=True, repr=False)
class AreaScores(Scores):
    """A saved model's estimates from another register."""

    options: AreasScoreOptions
    subject: Subject
    summary: Summary
    fewest: np.ndarray
    top_two_share: np.ndarray
    squares: dict[str, float]
    new: list[str]
    """The areas that the model did not know."""
    usage: Usage
    shapes: AreaMap | None
    report: ClassVar[str] = "areas.report:scored_output"

    @property
    def areas(self) -> pl.DataFrame:
        return self.summary.of_areas

    @property
    def rows(self) -> pl.DataFrame:
        """A row for each area, with a column for each measure. The model says nothing of a household."""
        return self.areas.pivot("measure", index="area", values="estimate")


class Model(SavedModel):
    kind: Literal["areas"] = "areas"
    format: Literal[1] = 1
    subject: Subject
    area: str
    within: list[str]
    size: str | None
    population: str | None
    household: list[str]
    members: float = Field(gt=0)
    alike: float = Field(gt=0)
    is_telling: bool
    squares: dict[str, float] = Field(default_factory=dict)
    """For the disclosure rule, as in `Areas`."""
    areas: list[SavedArea] = Field(min_length=1)
    encoder: Encoder | None
    """None for a model of areas, whose slopes go with `indicators`."""
    usual: list[Usual]
    indicators: list[tuple[str, str | None]]
    kinds: dict[str, Kind]
    parts: list[SavedPart] = Field(min_length=1)
    offsets: dict[str, list[float]]
    """By measure, what benchmarking and the sampled households' own outcomes added to each area."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        kinds = [part.kind for part in self.parts]
        if kinds not in _ORDERS if self.encoder else set(kinds) != {"direct"}:
            raise ValueError("its parts do not belong together")
        try:
            parts = [saved.part for saved in self.parts]
        except TypeError:
            raise ValueError("a part has the wrong settings") from None
        width = len(self.encoder.terms) if self.encoder else len(self.indicators)
        by_area = [own for part in self.parts for own in (part.shifts, part.loadings, part.own)]
        by_area += self.offsets.values()
        measures = {"rate", "gap", "mean"} if kinds == _ORDERS[0] else {part.measure for part in parts}
        read = {column.name for column in self.encoder.columns} if self.encoder else set()
        faults = [
            any(len(own) != len(self.areas) for own in by_area),
            any(len(part.slopes) != width or not part.step > 0 for part in parts),
            any(len(set(map(len, part.loadings))) > 1 for part in self.parts),
            any(len(usual.shares) != len(usual.column.by_level) for usual in self.usual),
            {usual.column.name for usual in self.usual} != read,
            {name for name, _ in self.indicators} != set(self.kinds),
            set(self.offsets) != measures or not measures <= {"rate", "gap", "mean", "H", "M0"},
        ]
        if any(faults) or self.subject.noun not in NOUNS:
            raise ValueError("its parts differ in size")
        return self

    def _census(self, table: Table, options: AreasScoreOptions) -> Census:
        keys = [self.area, *self.within, *filter(None, [self.size, self.population])]
        # As in the fit, the codes for all answers spare the keys.
        spared = options.model_copy(update={"missing": dict.fromkeys(keys, ()) | options.missing})
        household = options.household or options.id or self.household * all(map(table.has, self.household))
        kinds = {usual.column.name: usual.column.kind for usual in self.usual}
        layout = Layout(self.area, self.within, self.size, self.population, kinds, self.kinds, household)
        return Census(
            replace(table, options=spared), layout, Encoder(columns=[one.column for one in self.usual])
        )

    def _check(self, census: Census, known: int, options: AreasScoreOptions) -> None:
        table, is_whole = census.table, known >= _WHOLE * len(self.areas)
        trusted = table.match(options.comparable)
        checked = [usual for usual in self.usual if table.find(usual.column.name) not in trusted]
        if shifted := [usual.column.name for usual in checked if usual.has_shifted(census, is_whole)]:
            raise InputError(
                f"{table.source}: the columns {listing(shifted, 20)} are coded or distributed otherwise than "
                "in the census of the fit. Recode them, or fit again. If the difference is real, name them "
                "under --comparable."
            )
        for usual in checked:
            if areas := usual.newly_blank(census):
                raise table.fault(
                    table.find(usual.column.name),
                    f"is blank in the areas {listing(areas, 20)}, whose households would all pass for "
                    "average. Fill it in, or name it under --comparable.",
                )

    def _figures(self, census: Census, parts: list[Part], deviations: list[np.ndarray], seed: int) -> Figures:
        if self.encoder is None:
            return of_areas(parts, census.indicators(self.indicators), deviations)
        found = profiles(parts, self.encoder, census.batches(), len(census.rows))
        response = Response(parts, found, [np.abs(own).max() for own in deviations])
        return predict(response, census.persons, deviations, seed, self.alike)

    def apply(self, *sources: Any, options: AreasScoreOptions) -> AreaScores:
        if len(sources) != 1:
            raise InputError("A model of areas is applied to one census or register.")
        if options.budget or options.carry:
            raise InputError("A model of areas does not rank households. Leave out --budget and --carry.")
        table, census = sources[0], self._census(sources[0], options)
        levels, (values, names, regions, fewest, top_two_share) = (
            census.geography.levels,
            zip(*(dict(one).values() for one in self.areas), strict=True),
        )
        known = Grouping(self.area, self.area, np.arange(len(values)), list(values), list(names))
        saved = match_areas(levels[0], table.source, known, "the model")
        self._check(census, int((saved >= 0).sum()), options)
        like, folded = {}, np.array(list(map(fold, regions)))
        for area in np.flatnonzero(saved < 0).tolist():
            is_near = folded == fold(levels[1].values[levels[1].codes[area]])
            like[area] = np.flatnonzero(is_near | ~is_near.any())
        figures = self._figures(census, *placed(self.parts, saved, like, SCORING_SEED), options.seed)
        moves = {measure: _taken(offsets, saved, like) for measure, offsets in self.offsets.items()}
        households = census.distinct.get("household", census.rows / self.members).astype(float)
        exposed = np.append(fewest, np.inf)[saved]
        left_out = {NO_AREA: census.without_area}
        return AreaScores(
            options,
            self.subject,
            Summary.of(figures, moves, census, households, self.is_telling),
            np.concatenate([np.bincount(level.codes, exposed) for level in levels]),
            np.append(top_two_share, 0)[saved],
            self.squares,
            [levels[0].names[area] for area in like],
            Usage(census.used, left_out, skipped=table.skipped, noun=self.subject.noun, notes=table.notes),
            find_map(options.map, levels[:1], options.map_key),
        )
