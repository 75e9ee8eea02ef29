"""What the random weights apply to, and the order that the expert's priorities put them in."""

from fractions import Fraction

import numpy as np
import polars as pl

from hardship.analyses.classes.indicators import Population
from hardship.analyses.classes.options import ClassesOptions
from hardship.analyses.classes.packed import Packed
from hardship.analyses.classes.patterns import content_order
from hardship.analyses.classes.ranking import Ranking, Weightings
from hardship.errors import InputError, listing
from hardship.tables import Table
from hardship.tables.spelling import fold


def _dimensions(people: Population) -> list[str]:
    rules = people.rules.indicators.values() if people.rules else ()
    return sorted({rule.dimension for rule in rules if rule.dimension})


def _levels(options: ClassesOptions, catalogue: Table) -> list[list[str]]:
    return [[entry] if catalogue.has(entry) else entry.split("+") for entry in options.priorities]


def by_dimension(people: Population, options: ClassesOptions) -> bool:
    """Whether weights are drawn by dimension: on request, or because the priorities name dimensions."""
    dimensions, catalogue = set(map(fold, _dimensions(people))), people.catalogue()
    named = [name for level in _levels(options, catalogue) for name in level]
    if options.weighting == "dimensions" and not dimensions:
        raise InputError("--weighting dimensions needs a dimension for each indicator in the rules file.")
    return options.weighting == "dimensions" or any(
        fold(name) in dimensions and not catalogue.has(name) for name in named
    )


def _shares(people: Population) -> np.ndarray:
    """Each indicator's share (dimensions, indicators) of its dimension's weight."""
    assert people.rules
    rules = [people.rules.indicators[name] for name in people.names]
    parts = np.array(
        [[float(Fraction(r.weight)) * (r.dimension == name) for r in rules] for name in _dimensions(people)]
    )
    return parts / parts.sum(axis=1, keepdims=True)


def _tiers(options: ClassesOptions, catalogue: Table) -> np.ndarray | None:
    tier: dict[str, int] = {}
    levels = _levels(options, catalogue)
    for place, level in enumerate(levels):
        named = catalogue.match(level)
        if twice := [name for name in named if name in tier]:
            raise InputError(f"--priorities names {listing(twice)} twice. Give each one place.")
        tier |= dict.fromkeys(named, place)
    return np.array([tier.get(name, len(levels)) for name in catalogue.columns]) if levels else None


def build_ranking(people: Population, options: ClassesOptions) -> Ranking:
    degrees, mass, catalogue = people.completions.degrees, people.completions.mass, people.catalogue()
    if by_dimension(people, options):
        # Summed in double precision, so that equal shares of a dimension round to one number, and tie.
        sums = [sum(part[j] * degrees[j] for j in np.flatnonzero(part).tolist()) for part in _shares(people)]
        shares, names = np.array(sums, np.float32), _dimensions(people)
        order = content_order(shares, mass)
        degrees = Packed.of(shares[order], np.ones(len(order), bool))
        catalogue = Table("The list of dimensions", [names[d] for d in order], pl.DataFrame())
    weightings = Weightings(
        len(degrees.is_graded),
        options.draws,
        options.seed,
        options.distribution == "normalised",
        _tiers(options, catalogue),
    )
    tie_share = 0.5 if options.ties == "mid" else 0.0
    return Ranking(degrees, mass, weightings, tie_share, options.jobs, people.completions.turns)
