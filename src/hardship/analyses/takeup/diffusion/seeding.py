"""Each village's list of whom to tell first, against other ways of picking."""

from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hardship.analyses.takeup.diffusion.influence import STRATEGIES, Cascade, SeedSet
from hardship.analyses.takeup.diffusion.spread import Spread, tie_chance
from hardship.analyses.takeup.options import AnyOptions
from hardship.analyses.takeup.reading.villages import Villages
from hardship.compute.parallel import seeded_map

LARGEST_VILLAGE = 10_000


@dataclass(frozen=True)
class Seeding:
    order: np.ndarray
    """Per household, its place on its village's list; 0 if it is not on it."""
    joiners: pl.DataFrame
    """By village, strategy and period: the expected joiners among the candidates, and its error."""
    left_out: bool
    """Whether some village was too large to advise."""


def pass_rates(spreads: list[Spread]) -> np.ndarray:
    return np.array([spread.pass_rate for spread in spreads])


def _advise(villages: list[Cascade], tell: int | None, index: int, rng: np.random.Generator) -> SeedSet:
    return villages[index].advise(tell, rng)


def _joiners_table(
    villages: Villages, candidates: np.ndarray, advised: np.ndarray, seed_sets: list[SeedSet], periods: int
) -> pl.DataFrame:
    network = villages.network
    households = villages.sample.households(candidates[:, None], network.village, len(network.sizes))
    which, strategy, period = np.indices((len(advised), len(STRATEGIES), periods)).reshape(3, -1)
    columns = {
        "village": pl.Series(villages.network_names).gather(advised[which]),
        "rows": network.by_village(candidates).astype(int)[advised[which]],
        "households": households.ravel()[advised[which]],
        "told": np.array([len(one.chosen) for one in seed_sets], int)[which],
        "strategy": pl.Series(STRATEGIES).gather(strategy),
        "period": period + 1,
        "joiners": np.ravel([one.joiners for one in seed_sets]),
        "se": np.ravel([one.error for one in seed_sets]),
    }
    return pl.DataFrame(columns).drop_nans("joiners")


def plan_seeding(
    villages: Villages,
    candidates: np.ndarray,
    willing: np.ndarray,
    spreads: list[Spread],
    periods: int,
    options: AnyOptions,
) -> Seeding:
    """`spreads` has each village's model, and `willing` each household's probability of joining once told.

    Only `candidates` are picked and counted as joiners, but anyone passes word on.
    """
    network, willing = villages.network, willing * candidates
    ties, is_small = (
        network.matrix(tie_chance(network, pass_rates(spreads))),
        network.sizes <= LARGEST_VILLAGE,
    )
    advised = np.flatnonzero(is_small & (network.by_village(candidates) > 0))
    models = []
    for index in advised:
        own = slice(*network.starts[index : index + 2])
        unreached = spreads[index].unreached(network.sizes[[index]], periods)[1:, 0]
        models.append(Cascade(ties[own, own], willing[own], network.leader[own], candidates[own], unreached))
    advise, step = partial(_advise, models, options.tell), "Choosing whom to tell"
    seed_sets = seeded_map(advise, len(models), step=step, seed=options.seed, jobs=options.workers)

    order = np.zeros(len(network), np.int32)
    for index, one in zip(advised, seed_sets, strict=True):
        order[network.starts[index] + one.chosen] = np.arange(1, len(one.chosen) + 1)
    return Seeding(
        order, _joiners_table(villages, candidates, advised, seed_sets, periods), not is_small.all()
    )
