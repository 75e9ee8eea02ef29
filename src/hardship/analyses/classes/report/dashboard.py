"""The classes in the dashboard. The page gets the counts of draws at every stop of its sliders, and applies
the rule that gives rows.csv its classes."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import numpy as np
import polars as pl

from hardship.analyses.classes.embedding import embed
from hardship.analyses.classes.membership import LEAST_KNOWN, standing_variance
from hardship.analyses.classes.ranks import PERCENTS, Ranks
from hardship.analyses.classes.report.words import CLASS_COLOURS, CLASS_NAMES
from hardship.analyses.classes.result import Classes
from hardship.analyses.classes.training import draw_people
from hardship.compute.parallel import generator
from hardship.compute.progress import advance, remark
from hardship.language import tr
from hardship.report import Column
from hardship.report.dashboard.packing import Packed, pack
from hardship.report.dashboard.roster import every_row, roster_of
from hardship.report.dashboard.views import LEFT_OUT, View
from hardship.report.roster import Roster

_MOST_COUNTS, _MOST_COMPLETIONS = 20_000_000, 5_000_000
_DETAILS = {
    "rank": Column(tr("Rank")),
    "rank_low": Column(tr("Rank, from")),
    "rank_high": Column(tr("Rank, to")),
}


def _stops(ranks: Ranks) -> np.ndarray:
    """In the finest steps that keep the page quick to open."""
    completions = len(ranks.ranking.mass)
    step = next((step for step in (1, 2, 5) if completions * 100 / step <= _MOST_COUNTS), 10)
    return np.union1d(PERCENTS[step - 1 :: step], ranks.boundaries)


def _blanks(ranks: Ranks) -> dict[str, Any] | None:
    """Each pattern's completions, and how many `times` of all that were `drawn` each came up. Whole numbers
    keep a class at a tie from turning on the last digit."""
    if (chances := ranks.people.completions.chances) is None:
        return None
    parts = np.unique(chances.data)
    drawn = next(times for times in range(1, 1000) if np.allclose(parts * times, (parts * times).round()))
    return {
        "starts": pack(chances.indptr),
        "completions": pack(chances.indices),
        "times": pack((chances.data * drawn).round().astype(np.int16)),
        "drawn": drawn,
        "standing": pack(ranks.standing.astype(np.float32)),
        "variance": standing_variance(ranks),
        "leastVariance": LEAST_KNOWN * standing_variance(ranks),
    }


def _points(result: Classes) -> dict[str, Any] | None:
    ranks, options = result.ranks, result.options
    if not options.points:
        return None
    advance("Drawing the t-SNE view")
    rows = draw_people(ranks.people, options.points, generator(options.seed, "dashboard"))
    patterns, sampled = np.unique(ranks.people.pattern[rows], return_counts=True)
    degrees = ranks.people.completions.expected(ranks.ranking.degrees, patterns)
    return {
        "patterns": patterns.tolist(),
        "places": embed(ranks.ranking.weightings, degrees).round(4).tolist(),
        "sampled": sampled.tolist(),
        "people": ranks.people.units[patterns].tolist(),
        "ranks": ranks.intervals[:, patterns].T.tolist(),
        "note": tr(
            "A t-SNE view of the scores under all {draws:,} weightings. It shows {count:,} of the {total:,} "
            "in the file; any others are left out at random. Those with the same answers share a larger dot. "
            "The axes and the gaps between clusters have no meaning.",
            draws=ranks.draws,
            count=len(rows),
            total=ranks.size,
        ),
    }


def _up_to(ranks: Ranks, stops: np.ndarray) -> Packed:
    """The draws (stops, completions) that each stop adds to the one before."""
    counts = ranks.at_stops[np.searchsorted(ranks.stops, stops)]
    return pack(np.diff(counts, axis=0, prepend=counts.dtype.type(0)) * ranks.can_be_poor)


def _view(result: Classes) -> View:
    ranks, people, stops = result.ranks, result.ranks.people, _stops(result.ranks)
    ranks.count(every_stop=True)
    low, median, high = ranks.intervals.astype(np.float32)[:, people.file_pattern]
    with ThreadPoolExecutor(1) as pool:
        up_to = pool.submit(_up_to, ranks, stops)
        blanks, points = _blanks(ranks), _points(result)
    note = tr(
        "Shares allow for what those with blanks might have answered, as in the report. The list gives each "
        "their likeliest class."
    )
    return View(
        "classes",
        tr("Poverty classes"),
        np.where(people.ranked[people.file_pattern], people.file_pattern, LEFT_OUT),
        levels=dict(zip(CLASS_NAMES.values(), CLASS_COLOURS, strict=True)),
        stops=stops.tolist(),
        sliders={
            tr("The worst-off class ends at"): ranks.boundaries[0],
            tr("The class in between ends at"): ranks.boundaries[1],
        },
        details=pl.DataFrame(dict(zip(_DETAILS, (median, low, high), strict=True)), nan_to_null=True),
        columns=_DETAILS,
        option="--boundaries",
        notes=[note] * bool(blanks),
        data={
            "draws": ranks.draws,
            "margin": ranks.margin,
            "patterns": len(people.mass),
            "upTo": up_to.result(),
            "blanks": blanks,
            "points": points,
        },
    )


def roster(result: Classes) -> Roster | None:
    if len(result.ranks.ranking.mass) > _MOST_COMPLETIONS:
        remark(f"No dashboard: it holds at most {_MOST_COMPLETIONS:,} patterns of answers. Use rows.csv.")
        return None
    advance("Preparing the dashboard")
    sample = result.sample
    return roster_of(sample, sample.keys, [_view(result)], result.map, *every_row(sample))
