"""What each feature looked like in training, and whether new rows still look like that."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from pydantic import Field, NonNegativeFloat, model_validator
from scipy import special

from hardship.analyses.risk.columns import answer_codes
from hardship.analyses.risk.learners.stored import Stored, check_lengths
from hardship.analyses.risk.learners.terms import inner_range, strongest
from hardship.learning.encoding import UNKNOWN
from hardship.learning.features import Feature, Kind
from hardship.survey import Design

NOTABLE = 0.1
"""The population stability index from which a shift is worth a look."""
_FALSE_ALARMS = 0.01
_MOST_BINS = 20
_SAMPLE = 200_000


@dataclass(frozen=True)
class Drawn:
    """Up to 200,000 training rows, with their design as sampled and as weighted, where that is not simple."""

    rows: np.ndarray
    clustered: Design | None
    weighted: Design | None

    @classmethod
    def of(cls, design: Design) -> Self:
        rows = np.flatnonzero(design.mass > 0)
        rows = rows[:: -(-len(rows) // _SAMPLE)]
        own = replace(design.take(rows), lonely_psu="adjust")
        return cls(
            rows, replace(own, weights=None) if own.is_clustered else None, own if own.is_weighted else None
        )


class Baseline(Stored):
    """A feature's training rows per bin, and how much more they vary than independent rows would."""

    counts: list[NonNegativeFloat]
    design_effect: float = Field(1.0, ge=1)

    @classmethod
    def learn(cls, bins: np.ndarray, size: int, design: Design) -> Self:
        """The design effect is Σλ²/Σλ, over the eigenvalues λ of the bins' covariance against a simple
        sample's: the scale of Rao and Scott's second-order correction. Without clusters, it is Kish's."""
        shares = np.bincount(bins, design.mass, size) / design.mass.sum()
        effect = len(bins) * np.square(design.mass / design.mass.sum()).sum()
        if design.is_clustered:
            scores = (np.eye(size) - shares)[:, shares > 0] / np.sqrt(shares[shares > 0]) / design.mass.sum()
            relative = len(bins) * design.covariance(scores, pattern=bins)
            effect = np.sum(relative**2) / max(np.trace(relative), 1e-300)
        # Rounded to whole rows, so that no household's weight can be read from it.
        return cls(counts=(shares * len(bins)).round().tolist(), design_effect=max(round(effect, 2), 1))

    def shift(self, tally: np.ndarray) -> tuple[float, float]:
        """The population stability index, and the p-value of a G test. The new rows are taken to be as
        clustered as the old."""
        counts = np.array([self.counts, tally], float)
        counts = counts[:, counts.any(0)]
        if counts.shape[1] < 2 or not counts.any(1).all():
            return 0.0, 1.0
        sizes, pooled = counts.sum(1)[:, None], counts.sum(0) / counts.sum()
        old, new = (counts + pooled) / (sizes + 1)
        statistic = 2 * special.xlogy(counts, counts / (sizes * pooled)).sum() / self.design_effect
        return float((new - old) @ np.log(new / old)), special.chdtrc(counts.shape[1] - 1, max(statistic, 0))


class Profile(Stored):
    name: str
    label: str
    kind: Kind
    levels: list[str]
    """A category's common levels, or a number's common values that have a label."""
    labels: list[str]
    rare: float = 0.0
    """The share of the training rows whose category was too rare to be kept."""
    edges: list[float]
    """For a number, where each bin ends; for a category, the codes that have a bin of their own."""
    counts: list[int]
    """Unweighted training rows per bin; then the rest, then the gaps."""
    design_effect: float = Field(1.0, ge=1)
    """That of the `counts`, from their clusters."""
    weighted: Baseline | None = None
    """The population that a weighted sample stands for."""

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        check_lengths(self.levels, self.labels)
        if not np.isfinite(answer_codes(self.feature)).all():
            raise ValueError("a labelled value is not a number")
        if len(self.counts) != len(self.edges) + 2 or min(self.counts) < 0:
            raise ValueError("its bins do not fit their counts")
        if self.weighted:
            check_lengths(self.counts, self.weighted.counts)
        if self.edges != sorted(self.edges):
            raise ValueError("its bins are out of order")
        return self

    @classmethod
    def learn(cls, feature: Feature, values: np.ndarray, design: Drawn) -> Self:
        values = values[design.rows]
        edges = seen = np.sort(values[~np.isnan(values)])
        rare = 0.0
        if feature.kind == "category":
            rows = np.bincount(seen[seen != UNKNOWN].astype(np.intp))
            edges, rare = strongest(rows, _MOST_BINS), float(np.mean(values == UNKNOWN))
        elif len(seen):
            # The outer bins show values beyond the usual range, such as a code that was not declared.
            low, high = inner_range(seen[None])
            tenths = np.clip(seen[np.arange(11) * (len(seen) - 1) // 10], low, high)
            edges = np.unique(np.append(tenths, np.nextafter(low, -np.inf)))
        bare = cls(
            name=feature.name,
            label=feature.label,
            kind=feature.kind,
            levels=list(feature.values),
            labels=list(feature.labels),
            rare=rare,
            edges=edges.tolist(),
            counts=[0] * (len(edges) + 2),
        )
        bins, size = bare.bins(values), len(bare.counts)
        learned: dict[str, Any] = {"counts": np.bincount(bins, minlength=size).tolist()}
        if design.clustered:
            learned["design_effect"] = Baseline.learn(bins, size, design.clustered).design_effect
        if design.weighted:
            learned["weighted"] = Baseline.learn(bins, size, design.weighted)
        return bare.model_copy(update=learned)

    @property
    def feature(self) -> Feature:
        return Feature(self.name, self.label, self.kind, self.levels, self.labels)

    def bins(self, values: np.ndarray) -> np.ndarray:
        edges = np.array(self.edges, np.float32)
        bins = np.searchsorted(edges, values)
        if self.kind == "category":
            bins[np.append(edges, -2)[bins] != values] = len(edges)
        bins[np.isnan(values)] = len(edges) + 1
        return bins

    def _shift(self, tally: np.ndarray, features: int) -> tuple[float, bool]:
        """The population stability index, and whether it is both notable and beyond chance.

        Chance is corrected for the number of `features`. New rows may be a register or a sample drawn like
        the last, so they have drifted only if unlike both the weighted and the unweighted training rows.
        """
        sampled = Baseline(counts=list(self.counts), design_effect=self.design_effect)
        indices, chances = zip(*(one.shift(tally) for one in (sampled, self.weighted) if one), strict=True)
        return min(indices), bool(min(indices) >= NOTABLE and max(chances) < _FALSE_ALARMS / features)

    def compared(self, values: np.ndarray, features: int) -> dict[str, Any]:
        """This feature's row of the drift table."""
        tally = np.bincount(self.bins(values), minlength=len(self.counts))
        shift, drifted = self._shift(tally, features)
        unknown = int((values == UNKNOWN).sum()) if self.kind == "category" else 0
        apart = [int(sum(own) - max(own)) for own in (self.counts, tally.tolist())]
        return {
            "feature": self.name,
            "label": self.label,
            "shift": shift,
            "drifted": drifted,
            # Rare categories are not saved, so some unknown ones are expected where training had those.
            "unseen": unknown > 2 * self.rare * len(values),
            "unseen_rows": unknown,
            # Rows outside a file's commonest bin, and outside the training's.
            "fewer_apart": min(apart),
            "more_apart": max(apart[0], int(tally.sum() - tally[np.argmax(self.counts)])),
        }
