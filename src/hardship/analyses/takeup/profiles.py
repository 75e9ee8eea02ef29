"""A feature that a test singles out, as a kind of household that a reader can picture: 'Age: under 40'."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.analyses.takeup.effects import association_p_values
from hardship.analyses.takeup.features import Covariates
from hardship.analyses.takeup.holdouts import Training
from hardship.analyses.takeup.predictor import PredictorFit
from hardship.learning.encoding import Encoder
from hardship.learning.features import Features
from hardship.sample.groups import UNKNOWN, band_names, round_quantiles
from hardship.survey import Design
from hardship.survey.significance import LEVEL

MOST_TRAITS, MOST_POSITIONS = 3, 2

_TIES, _KNIT, _CENTRAL = ("few_ties", "many_ties"), ("loose", "close_knit"), ("fringe", "central")
_CONTACTS, _NEAR = ("quiet_contacts", "busy_contacts"), ("far", "near")
# The low and the high end of each of POSITION, for the household and then for its neighbours.
_ENDS = (
    *(_TIES, _TIES, _KNIT, _CENTRAL, _CENTRAL, _CENTRAL, ("not_leader", "leader"), _NEAR[::-1]),
    *(_CONTACTS, _CONTACTS, _KNIT, _CONTACTS, _CONTACTS, _CONTACTS, _NEAR, _NEAR[::-1]),
)


@dataclass(frozen=True, eq=False)
class Profile:
    kind: str
    """'category', 'number' or 'contacts' for a trait of the household or its neighbours; else a position."""
    rows: np.ndarray
    """A mask of those who fit it."""
    is_higher: bool
    """Whether the outcome is more common among them."""
    column: str | None = None
    trait: str | None = None
    """The label of the column, or of the kind of tie."""
    value: str | None = None


def _upper_half(values: np.ndarray) -> np.ndarray:
    above = values > np.median(values)
    return above if above.any() else values == values.max()


def _of_number(values: np.ndarray, rises: bool, is_date: bool) -> tuple[np.ndarray, str]:
    """The keener side of a round number near the median, and its name."""
    if np.isin(values[~np.isnan(values)], (0, 1)).all():
        return values == rises, ("no", "yes")[rises]
    (edge,) = round_quantiles(values, 2) or [np.nanmax(values)]
    names = ("early", "late") if is_date else band_names([edge])
    return (values >= edge if rises else values < edge), names[rises]


def _of_trait(
    encoder: Encoder, traits: Features, term: int, x: np.ndarray, rises: bool, among_contacts: bool = False
) -> Profile:
    """`x` is the term's column of the design."""
    column, value = [
        (column, value)
        for column in encoder.columns
        for value in [*(column.level_labels if column.has_levels else [None]), *[UNKNOWN] * column.flag]
    ][term]
    if among_contacts or value is not None:
        return Profile(
            "contacts" if among_contacts else "category", x > 0, rises, column.name, column.label, value
        )
    rows, value = _of_number(traits.values[:, traits.names.index(column.name)], rises, column.kind == "date")
    return Profile("number", rows, True, column.name, column.label, value)


def _distinct(
    found: Iterable[tuple[object, Profile]], rows: np.ndarray, y: np.ndarray, design: Design, most: int
) -> list[Profile]:
    """The first profile of each subject whose own rate of `y`, among `rows`, differs clearly too: a trend
    need not show in two halves. Of a column's groups, one with a higher rate is preferred."""
    chosen: dict[object, Profile] = {}
    for subject, profile in found:
        fits, sign = 1.0 * profile.rows[rows, None], np.array([1 if profile.is_higher else -1])
        if np.ptp(fits) and association_p_values(fits, y, sign, design)[0] < LEVEL:
            first = chosen.setdefault(subject, profile)
            is_alike = (first.kind == "contacts") == (profile.kind == "contacts")
            if is_alike and profile.is_higher > first.is_higher:
                chosen[subject] = profile
    return list(chosen.values())[:most]


def joiner_profiles(
    fitted: PredictorFit, covariates: Covariates, train: Training, effects: pl.DataFrame, design: Design
) -> list[Profile]:
    """The strongest clear `effects`: traits first, and then positions in the network.

    `design` describes the training rows.
    """
    encoder, terms = fitted.predictor.encoder, len(fitted.predictor.encoder.terms)
    clear = effects.filter(pl.col("p_value") < LEVEL).sort("importance", descending=True, maintain_order=True)
    own, contacts, positions = (list[tuple[object, Profile]]() for _ in range(3))
    for index, rises in clear.select("index", pl.col("odds_ratio") > 1).rows():
        x, place = fitted.design[:, index], index - 2 * terms
        if place < 0:
            profile = _of_trait(encoder, covariates.traits, index % terms, x, rises, index >= terms)
            (own if index < terms else contacts).append((profile.column, profile))
        else:
            ends = _ENDS[place] if place < len(_ENDS) else _TIES
            tie = None if place < len(_ENDS) else covariates.relations[place - len(_ENDS)]
            positions.append((min(ends), Profile(ends[rises], _upper_half(x) == rises, True, trait=tie)))
    traits = _distinct(own + contacts, train.rows, train.truth, design, MOST_TRAITS)
    return traits + _distinct(positions, train.rows, train.truth, design, MOST_POSITIONS)


def typical_traits(
    chosen: np.ndarray, candidates: np.ndarray, encoder: Encoder, traits: Features, design: Design
) -> list[Profile]:
    """The traits that are clearly more common among the `chosen` than among the other `candidates`,
    strongest first."""
    terms, y = np.arcsinh(encoder.transform(traits)), chosen[candidates].astype(float)
    if not terms.shape[1] or y.all() or not y.any():
        return []
    rows = np.flatnonzero(candidates)
    x, design = terms[rows], design.take(rows)
    gap = (y - y.mean()) @ x / np.maximum(x.std(axis=0), 1e-300)
    is_clear = (association_p_values(x, y, np.sign(gap), design) < LEVEL) & (np.ptp(x, axis=0) > 0)
    order = [term for term in np.argsort(-np.abs(gap), kind="stable").tolist() if is_clear[term]]
    found = (_of_trait(encoder, traits, term, terms[:, term], bool(gap[term] > 0)) for term in order)
    return _distinct(((one.column, one) for one in found if one.is_higher), rows, y, design, MOST_TRAITS - 1)
