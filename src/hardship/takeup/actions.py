"""From probabilities to lists: whom to approach, and whom to tell first."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl

from hardship.learning.scores import selected
from hardship.publish.folder import safe_name
from hardship.takeup.options import ActionOptions
from hardship.takeup.pictures import LARGEST_PICTURE, village_picture
from hardship.takeup.seeding import STRATEGIES, advise_villages
from hardship.takeup.spread import Spread, likeliest_paths
from hardship.takeup.ties import AnyOptions
from hardship.takeup.villages import Villages


def costs(options: ActionOptions) -> tuple[float, float] | None:
    """Of a miss and of a false alarm, if either is given."""
    if options.miss_cost or options.alarm_cost:
        return options.miss_cost or 1.0, options.alarm_cost or 1.0
    return None


def approach(
    columns: Mapping[str, np.ndarray], model: str, known: np.ndarray, options: ActionOptions
) -> np.ndarray:
    """Who passes the threshold that the budget, the costs or else the training villages' crossover sets."""
    probability = columns[model]
    if options.budget:
        # Households whose outcome is known must not use up the budget of those still to be approached.
        flagged = np.zeros(len(known), bool)
        for rows in filter(np.any, (known, ~known)):
            flagged[rows] = selected(probability[rows], options.budget) > 1 - 1e-9
        return flagged
    if given := costs(options):
        return probability >= given[1] / sum(given)
    return probability >= columns[f"{model}_threshold"]


@dataclass(frozen=True)
class Telling:
    order: np.ndarray
    """Per household, its place on its village's list; 0 if it is not on it."""
    reach: pl.DataFrame
    """By village, strategy and period: the expected joiners reached, and its error from simulation."""
    pictures: Mapping[str, Callable[[], bytes]]
    too_large: int
    """Households in villages that are too large to advise."""


def paths_table(
    villages: Villages, spreads: list[Spread], told: np.ndarray
) -> tuple[np.ndarray, dict[str, pl.Series]]:
    """Each household's most probable informant, as a row number, and the paths as columns."""
    network = villages.network
    paths = likeliest_paths(network, told, np.array([spread.pass_rate for spread in spreads]))
    ids = villages.keys.to_series().extend_constant(None, 1)
    columns = {name: ids.gather(paths[name]) for name in ("hears_from", "first_told")}
    columns["steps"] = pl.Series(paths["steps"], nan_to_null=True).cast(pl.Int32)
    return paths["hears_from"], columns | {"path_probability": pl.Series(paths["path_probability"])}


def tell_first(
    villages: Villages, willing: np.ndarray, spreads: list[Spread], periods: int, options: AnyOptions
) -> Telling:
    """`spreads` has each village's model, and `willing` each household's probability of joining once told."""
    network, ids = villages.network, villages.keys.to_series()
    advice = advise_villages(network, willing, spreads, periods, options.tell, options.seed, options.workers)
    order, records, pictures = np.zeros(len(network), np.int32), [], {}
    advised = {index: one for index, one in enumerate(advice) if one}
    for index, one in advised.items():
        order[network.starts[index] + one.chosen] = np.arange(1, len(one.chosen) + 1)
    informant = paths_table(villages, spreads, order > 0)[0]
    for index, one in advised.items():
        name, size = villages.network_names[index], int(network.sizes[index])
        mean, error = one.reach.mean(axis=1), one.reach.std(axis=1, ddof=1) / np.sqrt(one.reach.shape[1])
        records += [
            (name, size, len(one.chosen), strategy, period, mean[row, period], error[row, period])
            for row, strategy in enumerate(STRATEGIES)
            for period in range(periods + 1)
            if not np.isnan(mean[row, period])
        ]
        if size <= LARGEST_PICTURE:
            draw = partial(
                village_picture,
                network,
                index,
                f"village {name}" if name.isdigit() else name,
                ids,
                willing,
                order,
                informant,
                options.seed,
            )
            pictures[f"villages/{safe_name(name)}.svg"] = draw
    schema = {
        "village": str,
        "households": int,
        "told": int,
        "strategy": str,
        "period": int,
        "joiners": float,
        "se": float,
    }
    too_large = int(sum(size for size, one in zip(network.sizes, advice, strict=True) if one is None))
    return Telling(order, pl.DataFrame(records, schema, orient="row"), pictures, too_large)
