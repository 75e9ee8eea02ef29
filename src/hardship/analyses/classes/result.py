"""The result of `rank_classes`."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
import polars as pl

from hardship.analyses.classes.classifier import Classifier, fit_classifier
from hardship.analyses.classes.explanation import Constraints, Explanation, explain
from hardship.analyses.classes.groups import BoundaryError, breakdown, equal_shares_test
from hardship.analyses.classes.model import Model
from hardship.analyses.classes.options import CLASSES, ClassesOptions
from hardship.analyses.classes.questionnaire import Askable, Questionnaire, fit_cards, fit_questionnaire
from hardship.analyses.classes.ranks import MOST_FOR_MATRIX, Ranks
from hardship.analyses.classes.rows import class_names, probability_columns
from hardship.analyses.classes.training import TrainingSet
from hardship.analyses.model import SavedCodes
from hardship.analyses.result import Result
from hardship.compute.parallel import worker_count
from hardship.compute.threads import single_threaded
from hardship.errors import InputError, check_limit
from hardship.rules.apply import source_columns
from hardship.sample import Grouping, Sample
from hardship.sample.areas import AreaMap
from hardship.sample.groups import POOL, UNKNOWN
from hardship.sample.keys import with_keys
from hardship.survey.significance import LEVEL

LEAST_TO_LEARN = 30
UNLEARNABLE = (
    f"A questionnaire, classifier or network needs {LEAST_TO_LEARN} households, in at least two classes "
    "and two PSUs."
)


@dataclass(frozen=True, repr=False, eq=False)
class Classes(Result):
    """Each row's class. Every `with_` step returns a new result; `options.skip` lists those not taken."""

    report: ClassVar[str] = "classes.report:output"

    options: ClassesOptions
    ranks: Ranks
    map: AreaMap | None
    constraints: Constraints
    questionnaire: Questionnaire | None = None
    classifier: Classifier | None = None
    explanation: Explanation | None = None

    def __repr__(self) -> str:
        return (
            f"<Classes: {self.ranks.size:,} {self.sample.unit}, {len(self.ranks.people.names):,} indicators>"
        )

    @property
    def sample(self) -> Sample:
        """The rows that have a class."""
        return self.ranks.people.sample

    @property
    def groupings(self) -> list[Grouping]:
        return self.sample.groupings[1 : -1 if self.options.area else None]

    @property
    def area(self) -> Grouping | None:
        return self.sample.groupings[-1] if self.options.area else None

    def _per_row(self, **columns: np.ndarray) -> pl.DataFrame:
        ranks = self.ranks
        pattern, numbers = ranks.people.file_pattern, probability_columns(ranks.probabilities) | columns
        series = (pl.Series(name, values[pattern], nan_to_null=True) for name, values in numbers.items())
        return with_keys(self.sample.keys, pl.DataFrame([class_names(ranks.classes[pattern]), *series]))

    @cached_property
    def probabilities(self) -> pl.DataFrame:
        """Each row's class, and its probability of each class."""
        return self._per_row()

    @cached_property
    def rows(self) -> pl.DataFrame:
        """The same, with the median rank, its 95% interval and the number of indicators answered."""
        low, median, high = self.ranks.intervals
        answered = (~self.ranks.people.blank).sum(axis=0)
        return self._per_row(rank=median, rank_low=low, rank_high=high, answered=answered)

    @cached_property
    def _boundary_error(self) -> BoundaryError:
        return BoundaryError.of(self.ranks)

    @cached_property
    def _breakdowns(self) -> list[tuple[Grouping, pl.DataFrame]]:
        """Those made so far: where no group is pooled, share/ and private/ have the same table."""
        return []

    def _breakdown(self, grouping: Grouping) -> pl.DataFrame:
        for known, table in self._breakdowns:
            if known is grouping:
                return table
        self._breakdowns.append((grouping, breakdown(self.ranks, self._boundary_error, grouping)))
        return self._breakdowns[-1][1]

    def broken_down(self, groupings: list[Grouping]) -> pl.DataFrame:
        tables = [self._breakdown(grouping) for grouping in groupings]
        return pl.concat(tables) if tables else pl.DataFrame()

    def groups_differ(self, grouping: Grouping) -> bool | None:
        """Whether the named groups' shares in the high class differ beyond chance; None without errors."""
        p = equal_shares_test(self.ranks, grouping, ~np.isin(grouping.names, [UNKNOWN, POOL]))
        return None if np.isnan(p) else p < LEVEL

    @cached_property
    def groups(self) -> pl.DataFrame:
        """The classes in each group of `by` and `bands`, with design-based errors."""
        return self.broken_down(self.groupings)

    @cached_property
    def areas(self) -> pl.DataFrame:
        """The same for each `area`."""
        return self.broken_down([self.area] if self.area else [])

    def rank_matrix(self) -> pl.DataFrame:
        """Each row's probability of each rank, from the poorest (`rank_1`) on."""
        people = max(self.ranks.size, len(self.ranks.people.file_pattern))
        check_limit("rows for a full rank matrix", people, MOST_FOR_MATRIX, "Use the intervals in `rows`.")
        matrix = self.ranks.matrix()[self.ranks.people.file_pattern]
        names = [f"rank_{rank + 1}" for rank in range(self.ranks.size)]
        return with_keys(self.sample.keys, pl.DataFrame(matrix, names, orient="row").fill_nan(None))

    @property
    def unused_class(self) -> str | None:
        """The one class that nobody is in, as when a large tie spans it. That says nothing of any person,
        so its zeros need no cover from the other two classes' figures."""
        ranks, people = self.ranks, self.ranks.people
        used = np.union1d(
            ranks.classes[people.mass > 0], ranks.completed_classes[people.completions.mass > 0]
        )
        empty = set(range(3)) - set(used)
        return CLASSES[empty.pop()] if len(empty) == 1 else None

    @cached_property
    def is_learnable(self) -> bool:
        classes = self.ranks.classes[self.ranks.people.mass > 0]
        design = self.sample.design
        is_one_psu = design.is_clustered and not np.ptp(design.fold_units[design.units > 0])
        return bool(self.sample.households()[0] >= LEAST_TO_LEARN and np.ptp(classes) and not is_one_psu)

    @property
    def learners(self) -> dict[str, Questionnaire | Classifier]:
        """The questionnaire and the classifier, as far as they have been added."""
        fitted = {"questionnaire": self.questionnaire, "classifier": self.classifier}
        return {name: fit for name, fit in fitted.items() if fit}

    def _training(self) -> TrainingSet:
        if not self.is_learnable:
            raise InputError(UNLEARNABLE)
        return TrainingSet.of(self.ranks, self.options.folds, self.options.seed)

    def _with(self, step: str, **fitted: Any) -> "Classes":
        skip = tuple(part for part in self.options.skip if part != step)
        return replace(self, options=self.options.model_copy(update={"skip": skip}), **fitted)

    def with_questionnaire(self) -> "Classes":
        """Add the shortest points card that reaches `accuracy` out of fold."""
        training = self._training()
        fitted = fit_questionnaire(
            training, Askable.of(self.ranks.people, training, self.options), self.options
        )
        return self._with("questionnaire", questionnaire=fitted)

    def with_classifier(self) -> "Classes":
        """Add the paper's boosted classifier, tested at each of `lengths`."""
        return self._with("classifier", classifier=fit_classifier(self._training(), self.options))

    def with_network(self) -> "Classes":
        """Add the Bayesian network over the class and the indicators that a questionnaire would ask first."""
        training, free = (
            self._training(),
            self.options.model_copy(update={"card_require": (), "card_forbid": ()}),
        )
        askable = Askable.of(self.ranks.people, training, free)
        length = np.array([min(self.options.network_items, len(askable.questions))])
        main = [
            askable.questions[j].name
            for j in next(fit_cards(training, askable, askable.levels, length)).chosen
        ]
        return self._with("network", explanation=explain(self.ranks, main, self.constraints, self.options))

    def query(self, answers: dict[str, Any] | None = None, /, **named: Any) -> dict[str, float]:
        """P(class | these answers) from the Bayesian network, as in `query(cold_home="yes")`."""
        explanation = self.explanation or self.with_network().explanation
        assert explanation
        return explanation.network.query(answers, **named)

    @property
    def model(self) -> Model | Any:
        """What `score` applies to new people; None until something has been added to score with."""
        if not (self.questionnaire or self.classifier or self.explanation):
            return None
        people = self.ranks.people
        table, named = self.sample.roles.table, self.sample.roles.named
        read = source_columns(table, people.rules) if people.rules else people.names
        return Model(
            codes=SavedCodes.of(table, read),
            id=list(named.id),
            household=list(named.household),
            unit=self.sample.unit,
            indicators=people.names,
            graded=[name for name, is_graded in zip(people.names, people.graded, strict=True) if is_graded],
            rules=people.rules,
            min_answered=self.options.min_answered,
            card=self.questionnaire.card if self.questionnaire else None,
            classifier=self.classifier.trees if self.classifier else None,
            network=self.explanation.network if self.explanation else None,
        )


@single_threaded()
def with_steps(result: Classes, steps: list[str]) -> Classes:
    """The card's time goes on Python, which one core can run while the boosted trees grow on the others.

    BLAS is held throughout, or the one part would resize its threads under the other's sums.
    """
    if "classifier" in steps and worker_count(result.options.jobs) > 1:
        with ThreadPoolExecutor(1) as pool:
            rest = pool.submit(with_steps, result, [step for step in steps if step != "classifier"])
            classifier = result.with_classifier().classifier
        return rest.result()._with("classifier", classifier=classifier)
    for step in steps:
        result = getattr(result, f"with_{step}")()
    return result
