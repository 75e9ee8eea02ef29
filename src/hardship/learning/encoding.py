"""From features to a design matrix, learned on training rows and saved with the model.

A category, or a number cut into bands, is first given a level, and its terms are then looked up by level.
Rows with the same levels have the same terms, so an analysis can collapse them before it makes the matrix.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Self

import numpy as np
from numpy.typing import DTypeLike
from pydantic import BaseModel, ConfigDict, SerializerFunctionWrapHandler, model_serializer, model_validator

from hardship.learning.features import Feature, Features, Kind, read_features
from hardship.tables import Table
from hardship.tables.spelling import fold

UNKNOWN = -1
"""The code of a category that is not among the known ones."""
_KNOTS = 5


def recode(feature: Feature, codes: np.ndarray, levels: Sequence[str]) -> np.ndarray:
    """Category codes as positions among `levels`, matched by spelling. NaN stays NaN."""
    place = {fold(level): position for position, level in enumerate(levels)}
    # A file may hold the labels where the training file held codes, or the other way round.
    spellings = zip(feature.values, feature.labels, strict=True)
    places = [place.get(fold(value), place.get(fold(label), UNKNOWN)) for value, label in spellings]
    return np.array([*places, np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)]


def read_as(
    table: Table,
    known: Sequence[Feature],
    usual: Mapping[str, float] | None = None,
    dtype: DTypeLike = np.float64,
) -> Features:
    """New rows under the kinds and the category codes of the `known` features."""
    read = read_features(table, {feature.name: feature.kind for feature in known}, usual=usual, dtype=dtype)
    for before, feature, cells in zip(known, read.columns, read.values.T, strict=True):
        if before.kind == "category":
            cells[:] = recode(feature, cells, before.values)
    return Features(list(known), read.values)


def without_rare(feature: Feature, cells: np.ndarray, rows: np.ndarray, least: int) -> Feature:
    """Recode as `UNKNOWN`, in place, the categories that under `least` of the `rows` have.

    The feature that is returned lacks their names, so that no saved model holds them.
    """
    codes = np.nan_to_num(cells, nan=-1).astype(np.intp)
    common = np.flatnonzero(np.bincount(codes[rows] + 1)[1:] >= least)
    renumbered = np.append(np.full(len(feature.values), UNKNOWN), np.nan)
    renumbered[common] = np.arange(len(common))
    cells[:] = renumbered[codes]
    values, labels = ([texts[code] for code in common.tolist()] for texts in (feature.values, feature.labels))
    return replace(feature, values=values, labels=labels)


class Term(NamedTuple):
    """One column of the design matrix."""

    column: str
    level: str | None
    """The category as the file spells it; None for a number or a flag for gaps."""
    label: str


class Encoded(BaseModel):
    """How one column enters the matrix."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    name: str
    label: str
    kind: Kind
    mean: float = 0.0
    sd: float = 1.0
    levels: list[str] = []
    """Categories with an indicator of their own."""
    level_labels: list[str] = []
    reference: str | None = None
    """The label of the category that the others are compared with, if there is one."""
    others: list[str] = []
    """Categories that were seen but have no indicator: the reference and the rare ones."""
    flag: bool = False
    """Whether gaps have an indicator."""
    cuts: list[float] = []
    """For a number in bands, the lowest value of each band after the first."""
    bands: list[list[float]] = []
    """For a number in bands, the terms of each band."""
    fill: list[float] | None = None
    """The terms of a gap, the flag aside. If given, an unknown category is a gap; otherwise it has zeros."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        width = len(self.terms) - self.flag
        if any(len(row) != width for row in self.bands) or len(self.fill or ()) not in (0, width):
            raise ValueError("the terms differ in number")
        if max(len(self.bands) - 1, 0) != len(self.cuts) or self.cuts != sorted(self.cuts):
            raise ValueError("the bands do not fit their cuts")
        if (self.bands and self.kind == "category") or not np.isfinite(self.cuts).all():
            raise ValueError("the bands are impossible")
        if not all(abs(term) <= 1 for row in [*self.bands, self.fill or []] for term in row):
            raise ValueError("a term is out of range")
        return self

    @model_serializer(mode="wrap")
    def _stored(self, dump: SerializerFunctionWrapHandler) -> dict[str, Any]:
        unused: dict[str, object] = {"cuts": [], "bands": [], "fill": None}
        return {name: part for name, part in dump(self).items() if (name, part) not in unused.items()}

    @property
    def has_levels(self) -> bool:
        return self.kind == "category" or bool(self.bands)

    def level(self, feature: Feature, values: np.ndarray) -> np.ndarray:
        """Each row's place in `by_level`."""
        if self.bands:
            return np.where(np.isnan(values), len(self.bands), np.searchsorted(self.cuts, values, "right"))
        own, known = len(self.levels), np.append(np.arange(len(feature.values)), np.nan)
        codes = recode(feature, known, [*self.levels, *self.others])
        places = np.where(codes == UNKNOWN, own + (self.fill is not None), np.minimum(codes, own))
        return np.nan_to_num(places, nan=own + 1).astype(np.intp)[
            np.nan_to_num(values, nan=-1).astype(np.intp)
        ]

    @property
    def by_level(self) -> np.ndarray:
        """A row of terms for each band, or for each of `levels` and then the rest; last, for a gap."""
        known = np.array(self.bands) if self.bands else np.eye(len(self.levels) + 1, len(self.levels))
        terms = np.zeros((len(known) + 1, len(self.terms)))
        terms[:-1, : known.shape[1]] = known
        terms[-1, : known.shape[1]], terms[-1, known.shape[1] :] = self.fill or 0, 1
        return terms

    @property
    def terms(self) -> list[Term]:
        terms = [] if self.has_levels else [Term(self.name, None, self.label)]
        for knot in range(len(self.bands[0]) if self.bands else 0):
            terms.append(Term(self.name, None, f"{self.label}: knot {knot + 1}"))
        for level, label in zip(self.levels, self.level_labels, strict=True):
            terms.append(Term(self.name, level, f"{self.label}: {label}"))
        return terms + [Term(self.name, None, f"{self.label}: missing")] * self.flag


class Encoder(BaseModel):
    """Numbers with their gaps filled by the mean, and an indicator per common category.

    Rare and unseen categories get no indicator, so with `reference` they count as the reference.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: list[Encoded]
    standardise: Literal[False] = False
    """Part of the saved format."""

    @classmethod
    def learn(
        cls,
        features: Features,
        weights: np.ndarray | None = None,
        *,
        counts: np.ndarray | None = None,
        least: int = 1,
        reference: bool = False,
        flags: bool = True,
        bands: int = 0,
    ) -> Self:
        """Learn from training rows: `features.take(rows)`. Empty and constant columns are left out.

        A category, or a column's gaps if `flags`, needs `least` units (`counts`, or rows) for an indicator.
        With `reference`, the commonest category has none.

        With `bands`, a number is cut into that many bands of equal weight, and enters as a broken line
        through their medians. Then a gap in any column, or an unknown category, stands at the terms' mean.
        """
        counts = np.ones(len(features)) if counts is None else counts
        weights = counts if weights is None else weights
        counts = counts * (weights > 0)
        columns = []
        for feature, values in zip(features.columns, features.values.T, strict=True):
            present = ~np.isnan(values) & (weights > 0)
            gaps, seen, mass = counts[~present].sum(), values[present], weights[present]
            flag = bool(flags and least <= gaps < counts.sum())
            if not len(seen) or (seen.min() == seen.max() and not flag):
                continue
            known = {"name": feature.name, "label": feature.label, "kind": feature.kind, "flag": flag}
            if feature.kind == "category":
                codes = seen.astype(np.intp)
                known |= _levels(feature, codes, mass, counts[present], least, reference, bool(bands))
            elif bands:
                known |= _banded(seen, mass, bands)
            else:
                mean = np.average(seen, weights=mass) if seen.min() < seen.max() else seen[0]
                known |= {"mean": mean, "sd": np.sqrt(np.average((seen - mean) ** 2, weights=mass)) or 1.0}
            columns.append(Encoded.model_validate(known))
        return cls(columns=columns)

    @property
    def terms(self) -> list[Term]:
        return [term for column in self.columns for term in column.terms]

    def read(self, table: Table) -> Features:
        """The encoder's columns from a new table, in any order. Absent ones are refused by name."""
        kinds: Mapping[str, Kind] = {column.name: column.kind for column in self.columns}
        usual = {one.name: one.cuts[len(one.cuts) // 2] if one.cuts else one.mean for one in self.columns}
        return read_features(table, kinds, usual=usual)

    def _paired(self, features: Features) -> Iterator[tuple[Encoded, Feature, np.ndarray]]:
        place = {name: position for position, name in enumerate(features.names)}
        for column in self.columns:
            yield column, features.columns[place[column.name]], features.values[:, place[column.name]]

    def transform(self, features: Features) -> np.ndarray:
        """The matrix (rows, terms)."""
        matrix = np.empty((len(features), len(self.terms)), order="F")
        targets = iter(matrix.T)
        for column, feature, values in self._paired(features):
            if column.has_levels:
                level = column.level(feature, values)
                for term in column.by_level.T:
                    term.take(level, out=next(targets), mode="clip")
                continue
            next(targets)[:] = np.where(np.isnan(values), column.mean, values)
            if column.flag:
                next(targets)[:] = np.isnan(values)
        return matrix

    def levels(self, features: Features) -> np.ndarray:
        """Each row's level (rows, columns), where the encoder was learned with `bands`."""
        most = max((len(column.by_level) for column in self.columns), default=1)
        found = [column.level(feature, values) for column, feature, values in self._paired(features)]
        return np.array(found, np.min_scalar_type(-most)).reshape(len(self.columns), len(features)).T

    def at(self, levels: np.ndarray) -> np.ndarray:
        """The matrix (rows, terms) of rows with these `levels`."""
        parts = [column.by_level[level] for column, level in zip(self.columns, levels.T, strict=True)]
        return np.hstack([np.empty((len(levels), 0)), *parts])

    def unseen(self, features: Features) -> dict[str, int]:
        """Per column, the rows whose category the training rows did not have."""
        rows = {
            column.name: int((recode(feature, values, [*column.levels, *column.others]) == UNKNOWN).sum())
            for column, feature, values in self._paired(features)
            if column.kind == "category"
        }
        return {name: count for name, count in rows.items() if count}


def _levels(
    feature: Feature,
    codes: np.ndarray,
    mass: np.ndarray,
    counts: np.ndarray,
    least: int,
    reference: bool,
    fill: bool,
) -> dict[str, object]:
    units = np.bincount(codes, counts)
    commonest = int(np.bincount(codes, mass).argmax()) if reference else None
    own = [code for code in np.flatnonzero(units >= least).tolist() if code != commonest]
    return {
        "levels": [feature.values[code] for code in own],
        "level_labels": [feature.labels[code] for code in own],
        "reference": None if commonest is None else feature.labels[commonest],
        "others": [feature.values[code] for code in np.setdiff1d(np.flatnonzero(units), own)],
        "fill": _single(np.bincount(codes, mass)[own] / mass.sum()) if fill else None,
    }


def _single(terms: np.ndarray) -> Any:
    """Rounded, so that kernels in single and in double precision see the same terms."""
    return terms.astype(np.float32).tolist()


def _banded(values: np.ndarray, mass: np.ndarray, count: int) -> dict[str, object]:
    """A linear spline in the bands' medians: a tent for each knot after the first."""
    distinct, position = np.unique(values, return_inverse=True)
    sizes = np.bincount(position, mass)
    midpoints = (sizes.cumsum() - sizes / 2) / sizes.sum()
    _, firsts, band = np.unique((midpoints * count).astype(int), return_index=True, return_inverse=True)
    totals = np.bincount(band, sizes)
    medians = distinct[np.searchsorted(sizes.cumsum(), totals.cumsum() - totals / 2)]
    knots = np.unique(np.quantile(medians, np.linspace(0, 1, _KNOTS), method="nearest"))
    tents = np.array([np.interp(medians, knots, peak) for peak in np.eye(len(knots))]).T[:, 1:]
    return {
        "cuts": distinct[firsts[1:]].tolist(),
        "bands": _single(tents),
        "fill": _single(totals @ tents / totals.sum()),
    }
