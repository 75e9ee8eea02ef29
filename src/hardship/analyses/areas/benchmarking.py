"""Make the areas add up to the survey's own figures, where those are reliable."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.analyses.areas.direct import psus_by_area
from hardship.analyses.areas.prediction import Figures, is_share
from hardship.analyses.areas.reading.census import Census
from hardship.analyses.areas.reading.outcome import Survey
from hardship.estimates import ratio, share

REGION_CV, NATION_CV = 0.1, 0.2
"""The largest coefficient of variation of a reliable rate."""
# Weights and a census may differ by this share for other reasons.
_LEAST_ADDED = 0.05
# A smaller difference in a share does not show on a page.
_SHOWN = 0.0005


@dataclass(frozen=True)
class Benchmarks:
    moves: dict[str, np.ndarray]
    """By measure, what is added to each area."""
    is_represented: np.ndarray
    """By area: whether the survey's figures stand for it."""
    table: pl.DataFrame
    """A row for each measure of each larger area: `level`, `area`, `measure`, `survey`, `before`, `after`,
    the rate's `cv`, and `reliable`."""

    @property
    def are_met(self) -> bool:
        """Whether there are reliable figures, and no higher level has moved a share off its own."""
        sure = self.table.filter("reliable")
        shares = sure.filter(pl.col("measure") != "mean")
        return not sure.is_empty() and bool(((shares["after"] - shares["survey"]).abs() < _SHOWN).all())


def represented(survey: Survey, area: np.ndarray, census: Census) -> tuple[np.ndarray, np.ndarray]:
    """By area: whether the survey stands for it, and whether only its weights show that.

    An area so large that the survey cannot have missed it by chance lay outside its frame. But a
    survey that first draws whole areas misses large ones too. Its weights then count their households.
    """
    rows = census.rows
    drawn = psus_by_area(survey, area, len(rows))
    inside = plain = (drawn > 0) | (drawn.sum() * rows / rows.sum() < np.log(20 * len(drawn)))
    counted = survey.stands_for(area < len(rows))
    for level in census.geography.levels[1:]:
        wider = inside | (np.bincount(level.codes, drawn) > 0)[level.codes]
        added = rows @ (wider & ~inside)
        if added > _LEAST_ADDED * counted and abs(rows @ wider - counted) < added / 2:
            inside = wider
    return inside, inside & ~plain


def _moved(
    values: np.ndarray, persons: np.ndarray, room: np.ndarray, target: float, measure: str
) -> np.ndarray:
    """Each area moves in proportion to its `room`, and a share stops at its bounds."""
    for _ in range(20):
        missing = target * persons.sum() - persons @ values
        if abs(missing) <= 1e-12 * abs(target) * persons.sum() or not persons @ room:
            break
        free = values + room * missing / (persons @ room)
        values = free.clip(0, None if measure == "gap" else 1) if is_share(measure) else free
        room = room * (values == free)
    return values


def _room(draws: np.ndarray, persons: np.ndarray, missing: float, is_free: np.ndarray) -> np.ndarray:
    """Each area's covariance with the total that is to move. So a small area, whose error is mostly its own
    households' luck, does not take the blame for the whole."""
    if abs(missing) > (persons * is_free) @ draws.std(axis=1):
        is_free = np.ones_like(is_free)
    total = (persons * is_free) @ draws
    return np.maximum(draws @ (total - total.mean()), 0) * is_free * (persons > 0)


def benchmark(figures: Figures, survey: Survey, area: np.ndarray, census: Census, scope: str) -> Benchmarks:
    """From the finest level up, a reliable figure moves the areas in it, as conditioning on it would.

    Areas that a finer level has fixed stay. Only if the others would move by more than one error do all share
    the difference: the survey's weights and the census then disagree on the regions' sizes.
    """
    sample, outcome, levels = survey.sample, survey.outcome, census.geography.levels
    inside, is_passed_over = represented(survey, area, census)
    persons, known = census.persons * inside, area < len(inside)
    values = dict(figures.estimates)
    is_fixed, parts = np.zeros(len(inside), bool), []

    def mean(codes: np.ndarray, own: np.ndarray) -> np.ndarray:
        totals = np.bincount(codes, persons)
        return np.bincount(codes, persons * own) / np.where(totals > 0, totals, np.nan)

    for level in levels[1:]:
        group, groups, is_nation = (
            level.codes[np.where(known, area, 0)],
            len(level.names),
            level is levels[-1],
        )
        rate = share(sample, outcome.poor, known, group, groups)
        size = np.fmin(
            sample.effective_households(known, group, groups),
            rate.estimate * (1 - rate.estimate) / np.maximum((rate.ci_high - rate.ci_low) / 3.92, 1e-12) ** 2,
        )
        # At the model's rate: the survey's own would favour the regions where it came out high by chance.
        expected = mean(level.codes, figures.estimates[outcome.lead])
        with np.errstate(all="ignore"):
            cv = np.sqrt((1 - expected) / (expected * size))
        is_wanted = scope == "regions" or (scope == "nation" and is_nation)
        most = NATION_CV if is_nation else REGION_CV
        # Where whole areas were drawn, a region's figure turns on which, and its error does not show that.
        is_whole = np.bincount(level.codes, is_passed_over) == 0
        reliable = is_wanted & (cv <= most) & (is_whole | is_nation)
        for measure, observed in outcome.values.items():
            found, own = ratio(sample, observed * known, known, group, groups), values[measure].copy()
            targets, is_sure = found.estimate, reliable
            if measure != outcome.lead:
                # One fortune or great loss can spoil a mean or a gap where the rate is sound.
                is_sure = reliable & ~(found.se > most * (1 + is_share(measure)) * np.abs(targets))
            for code in np.flatnonzero(is_sure):
                at = np.flatnonzero(level.codes == code)
                missing = persons[at] @ (targets[code] - own[at])
                room = _room(figures.draws[measure][at], persons[at], missing, ~is_fixed[at])
                own[at] = _moved(own[at], persons[at], room, targets[code], measure)
            values[measure] = own
            parts.append((level, measure, targets, cv, is_sure))
        is_fixed |= reliable[level.codes]
    table = pl.concat(
        pl.DataFrame(
            {"level": level.column, "area": level.names, "measure": measure, "survey": targets}
            | {
                "before": mean(level.codes, figures.estimates[measure]),
                "after": mean(level.codes, values[measure]),
            }
            | {"cv": np.where(np.isfinite(cv), cv, np.nan), "reliable": reliable},
            nan_to_null=True,
        )
        for level, measure, targets, cv, reliable in parts
    )
    return Benchmarks(
        {measure: own - figures.estimates[measure] for measure, own in values.items()}, inside, table
    )
