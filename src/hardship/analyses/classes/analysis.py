"""`rank_classes`, and the whole analysis as the command runs it."""

from hardship.analyses.classes.explanation import read_constraints
from hardship.analyses.classes.indicators import read_population
from hardship.analyses.classes.options import STEPS, ClassesOptions
from hardship.analyses.classes.ranks import Ranks
from hardship.analyses.classes.result import Classes, with_steps
from hardship.analyses.classes.weighting import build_ranking
from hardship.api import takes
from hardship.learning.card.building import required_and_allowed
from hardship.sample.areas import read_map
from hardship.tables import Source, as_table


def _prepare(frame: Source, options: ClassesOptions) -> Classes:
    """Read and check everything, so that no fault waits behind the ranking."""
    people = read_population(as_table(frame, options), options)
    required_and_allowed(people.names, options, "indicators")
    area = people.sample.groupings[-1] if options.area else None
    skip = tuple(dict.fromkeys([*STEPS, *options.skip]))
    return Classes(
        people.sample.options.model_copy(update={"skip": skip}),
        Ranks(people, build_ranking(people, options), options.boundaries),
        read_map(options.map, area, options.map_key) if area and options.map is not None else None,
        read_constraints(people, options),
    )


@takes(ClassesOptions)
def rank_classes(frame: Source, options: ClassesOptions) -> Classes:
    """Rank households or persons under many random weightings, and put each in their most probable class.

    The result's `probabilities` are ready; `rows` adds the rank intervals. Ask it for the rest:
    `with_questionnaire()`, `with_classifier()`, `with_network()` and `rank_matrix()`.
    """
    result = _prepare(frame, options)
    result.ranks.count(every_stop=False)
    return result


def run(file: Source, options: ClassesOptions) -> Classes:
    result = _prepare(file, options)
    result.ranks.count(every_stop=True)
    return with_steps(result, [step for step in STEPS if step not in options.skip and result.is_learnable])
