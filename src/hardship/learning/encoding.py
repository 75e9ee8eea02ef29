"""From features to a design matrix, learned on training rows and saved with the model."""

from collections.abc import Mapping
from typing import NamedTuple, Self

import numpy as np
from pydantic import BaseModel, ConfigDict

from hardship.learning.features import Feature, Features, Kind, read_features
from hardship.tables import Table
from hardship.tables.spelling import fold


def recode(feature: Feature, codes: np.ndarray, levels: list[str], unknown: float) -> np.ndarray:
    """Category codes as positions among `levels`, matched by spelling. NaN stays NaN."""
    place = {fold(level): position for position, level in enumerate(levels)}
    # A file may hold the labels where the training file held codes, or the other way round.
    spellings = zip(feature.values, feature.labels, strict=True)
    places = [place.get(fold(value), place.get(fold(label), unknown)) for value, label in spellings]
    return np.array([*places, np.nan])[np.nan_to_num(codes, nan=-1).astype(np.intp)]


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

    @property
    def terms(self) -> list[Term]:
        terms = [] if self.kind == "category" else [Term(self.name, None, self.label)]
        for level, label in zip(self.levels, self.level_labels, strict=True):
            terms.append(Term(self.name, level, f"{self.label}: {label}"))
        return terms + [Term(self.name, None, f"{self.label}: missing")] * self.flag


class Encoder(BaseModel):
    """Numbers with their gaps filled by the mean, and an indicator per common category.

    Rare and unseen categories get no indicator, so with `reference` they count as the reference.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    columns: list[Encoded]
    standardise: bool = False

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
        standardise: bool = False,
    ) -> Self:
        """Learn from training rows: `features.take(rows)`. Empty and constant columns are left out.

        A category, or a column's gaps if `flags`, needs `least` units (`counts`, or rows) for an indicator.
        With `reference`, the commonest category has none. `standardise` applies to numbers alone.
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
                known |= _levels(feature, seen.astype(np.intp), mass, counts[present], least, reference)
            else:
                mean = np.average(seen, weights=mass) if seen.min() < seen.max() else seen[0]
                known |= {"mean": mean, "sd": np.sqrt(np.average((seen - mean) ** 2, weights=mass)) or 1.0}
            columns.append(Encoded.model_validate(known))
        return cls(columns=columns, standardise=standardise)

    @property
    def terms(self) -> list[Term]:
        return [term for column in self.columns for term in column.terms]

    def read(self, table: Table) -> Features:
        """The encoder's columns from a new table, in any order. Absent ones are refused by name."""
        kinds: Mapping[str, Kind] = {column.name: column.kind for column in self.columns}
        return read_features(table, kinds)

    def transform(self, features: Features) -> np.ndarray:
        """The matrix (rows, terms)."""
        place = {name: position for position, name in enumerate(features.names)}
        matrix = np.empty((len(features), len(self.terms)), order="F")
        targets = iter(matrix.T)
        for column in self.columns:
            feature, values = features.columns[place[column.name]], features.values[:, place[column.name]]
            if column.kind == "category":
                codes = recode(feature, values, column.levels, -1)
                for code in range(len(column.levels)):
                    next(targets)[:] = codes == code
            else:
                filled = np.where(np.isnan(values), column.mean, values)
                next(targets)[:] = (filled - column.mean) / column.sd if self.standardise else filled
            if column.flag:
                next(targets)[:] = np.isnan(values)
        return matrix

    def unseen(self, features: Features) -> dict[str, int]:
        """Per column, the rows whose category the training rows did not have."""
        known = {c.name: [*c.levels, *c.others] for c in self.columns if c.kind == "category"}
        rows = {
            feature.name: int((recode(feature, values, known[feature.name], -1) == -1).sum())
            for feature, values in zip(features.columns, features.values.T, strict=True)
            if feature.name in known
        }
        return {name: count for name, count in rows.items() if count}


def _levels(
    feature: Feature, codes: np.ndarray, mass: np.ndarray, counts: np.ndarray, least: int, reference: bool
) -> dict[str, object]:
    units = np.bincount(codes, counts)
    commonest = int(np.bincount(codes, mass).argmax()) if reference else None
    own = [code for code in np.flatnonzero(units >= least).tolist() if code != commonest]
    return {
        "levels": [feature.values[code] for code in own],
        "level_labels": [feature.labels[code] for code in own],
        "reference": None if commonest is None else feature.labels[commonest],
        "others": [feature.values[code] for code in np.setdiff1d(np.flatnonzero(units), own)],
    }
