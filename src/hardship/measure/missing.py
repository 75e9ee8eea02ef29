"""How much is missing, and how far it could move the headcount."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from hardship.measure.counting import Patterns, Totals
from hardship.measure.sample import Sample
from hardship.measure.scheme import Scheme


@dataclass(frozen=True)
class Missing:
    by_item: pl.DataFrame
    """Per period, the households that lack each answer."""
    bounds: pl.DataFrame
    """Per period and cut-off, the lowest and highest H that any filling of the blanks would give."""


def missing_answers(sample: Sample, scheme: Scheme, patterns: Patterns) -> Missing:
    _, domains = next(sample.domains(patterns.of_row))
    totals = Totals(sample, domains, patterns)
    incomplete = np.asarray(patterns.is_blank.any(axis=1, keepdims=True))
    surely, possibly = patterns.poor, patterns.possibly_poor(scheme)
    everyone = totals.households(np.ones_like(incomplete))
    with np.errstate(invalid="ignore"):
        lowest, highest = (
            domains.totals(totals.weighted(poor)) / domains.totals(totals.everyone)
            for poor in (surely, possibly)
        )
    counts = [totals.households(flags) for flags in (surely, ~possibly, incomplete)]
    by_item = {
        "time": np.repeat(sample.times, len(scheme.items)),
        "item": scheme.items * len(sample.times),
        "households": everyone.repeat(len(scheme.items)).astype(np.int64),
        "missing": totals.households(patterns.is_blank).ravel().astype(np.int64),
    }
    bounds = {
        "time": np.repeat(sample.times, len(scheme.cutoffs)),
        "cutoff": [cutoff.text for cutoff in scheme.cutoffs] * len(sample.times),
        "lowest": lowest.ravel(),
        "highest": highest.ravel(),
        "cases": np.minimum(np.minimum(counts[0], counts[1]), counts[2]).ravel().astype(np.int64),
    }
    return Missing(pl.DataFrame(by_item), pl.DataFrame(bounds).fill_nan(None))
