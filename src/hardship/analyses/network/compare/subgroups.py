"""Exceptional subgroups: the combinations of backgrounds whose edges differ most from the rest's.

Every candidate is tested with the same random multipliers, so each replicate has a best candidate of its
own. Holding the real best against those allows for the search (Westfall and Young's max-T).
"""

from dataclasses import dataclass
from functools import partial

import numpy as np

from hardship.analyses.network.compare.comparison import check_items
from hardship.analyses.network.compare.differences import Tests, edge_tests, largest
from hardship.analyses.network.compare.score import ScoreTest, p_values
from hardship.analyses.network.compare.selectors import Candidate, Selectors
from hardship.analyses.network.compare.split import Split, unadjusted_for
from hardship.analyses.network.data.reading import Rows
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.fit import Fit
from hardship.compute.parallel import seeded_map
from hardship.errors import InputError, check_limit, listing
from hardship.sample import Grouping

LEVEL, MOST_FOUND = 0.05, 5
_MOST_CELLS = 50_000_000


@dataclass(frozen=True, repr=False)
class Round:
    """One search, among the rows that no earlier subgroup took. Arrays follow `candidates`, best first."""

    candidates: list[Candidate]
    rows: np.ndarray
    statistics: np.ndarray
    replicates: np.ndarray
    """Each replicate's largest statistic of any candidate."""

    def p(self, statistics: np.ndarray) -> np.ndarray:
        """The chance that a search among equal networks turns up as much."""
        return np.where(np.isnan(statistics), np.nan, p_values(np.abs(statistics), self.replicates[:, None]))


@dataclass(frozen=True, repr=False)
class Subgroup:
    """The best candidate of a round."""

    round: Round
    p: float
    edges: Tests
    strength: Tests
    inside: Responses
    outside: Responses

    @property
    def description(self) -> str:
        return self.round.candidates[0].description


@dataclass(frozen=True, repr=False)
class Search:
    labels: list[str]
    """Of the columns searched."""
    subgroups: list[Subgroup]
    """Those that are exceptional, then the first that is not."""
    grouping: Grouping
    """The rows by the rank of the subgroup that took them, from 1; the rest are in 0."""


def _test(
    test: ScoreTest, pooled: np.ndarray, masks: list[np.ndarray], among: np.ndarray, index: int, rng: object
) -> tuple[float, np.ndarray]:
    contrast = test.contrast(masks[index], among & ~masks[index])
    scores = contrast.edge_scores(contrast.strength_feature(pooled), screening=True)
    return largest(scores.z), scores.largest


def search(network: Fit, rows: Rows) -> Search:
    options = network.options
    check_items(network)
    table = rows.sample.table
    columns = sorted(table.match(options.subgroups))
    selectors = Selectors.of(rows.sample, columns)
    among = np.ones(len(selectors.sizes), bool)
    limits = options.subgroup_depth, options.min_subgroup, options.min_households
    candidates = selectors.candidates(among, *limits)
    if not candidates:
        raise InputError(
            f"{table.source}: no subgroup by {listing(columns)} has {options.min_subgroup:,} rows "
            "inside and outside it. Lower --min-subgroup, or search other columns."
        )
    rows, estimator = unadjusted_for(columns, rows, network.estimator, options.seed)
    what = "pairs of an answer pattern and a combination of backgrounds"
    check_limit(what, len(estimator.responses.patterns) * len(among), _MOST_CELLS, "Search fewer columns.")
    split = Split.of(rows, estimator, selectors.cell)
    test = ScoreTest.of(split, selectors.traits, network)

    found: list[Subgroup] = []
    rank = np.zeros(len(among), np.intp)
    while candidates:
        task = partial(_test, test, network.weights, [candidate.cells for candidate in candidates], among)
        results = seeded_map(
            task, len(candidates), step="Searching subgroups", seed=options.seed, jobs=options.workers
        )
        statistics, replicates = map(np.array, zip(*results, strict=True))
        order = np.argsort(-statistics, kind="stable")
        ranked = [candidates[k] for k in order]
        sizes = np.array([selectors.sizes @ candidate.cells for candidate in ranked])
        done = Round(ranked, sizes, statistics[order], replicates.max(axis=0))
        # A later round is held only if the earlier ones found something.
        p = max([float(done.p(done.statistics[:1])[0]), *(subgroup.p for subgroup in found)])
        inside, among = ranked[0].cells, among & ~ranked[0].cells
        contrast = test.contrast(inside, among)
        edges = edge_tests(contrast, contrast.edge_scores(screening=True))[0]
        strength = Tests.of(contrast.scores(contrast.strength_feature(network.weights)))
        sides = (rows.take(side[selectors.cell]).responses() for side in (inside, among))
        found.append(Subgroup(done, p, edges, strength, *sides))
        rank[inside] = len(found)
        if p > LEVEL or len(found) == MOST_FOUND:
            break
        candidates = selectors.candidates(among, *limits)
    names = [str(k) for k in range(len(found) + 1)]
    grouping = Grouping("the exceptional subgroup", "Subgroup", rank[selectors.cell], names, names)
    return Search([table.label(column) for column in columns], found, grouping)
