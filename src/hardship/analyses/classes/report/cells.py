"""The rows behind the report's figures, as the disclosure rules take them."""

import numpy as np

from hardship.analyses.classes.options import CLASSES
from hardship.analyses.classes.result import Classes
from hardship.analyses.classes.training import TrainingSet
from hardship.report import Rows

SURE = 0.8


def ranked_rows(result: Classes) -> Rows:
    """Everyone with a class, in pooled groups. The marks are 'high', 'sure high', and for each query of the
    network 'given a=yes' and 'high given a=yes'."""
    ranks, sample, marks = result.ranks, result.sample, class_marks(result.ranks.classes)
    gave = result.explanation.gave if result.explanation else {}
    for k, name in enumerate(CLASSES):
        marks[f"sure {name}"] = marks[name] & (ranks.probabilities[k] >= SURE)
        marks |= {f"{name} given {answers}": marks[name] & marked for answers, marked in gave.items()}
    marks |= {f"given {answers}": marked for answers, marked in gave.items()}
    groupings = [sample.pooled(grouping, result.options) for grouping in sample.groupings[1:]]
    return Rows.of(sample, groupings, marks, pattern=ranks.people.pattern)


def tested_rows(result: Classes, ranked: Rows) -> Rows:
    """Those who were held out. Beside 'high' and 'sure high', the marks are 'found high', and 'classifier 5'
    for those whom that method gives their own class with five questions."""
    training = next(iter(result.learners.values())).training
    patterns = result.ranks.people.pattern[training.rows]
    marks = {kind + name: ranked.marks[kind + name][patterns] for kind in ("", "sure ") for name in CLASSES}
    for name, fit in result.learners.items():
        is_right = fit.predictions == training.classes
        marks |= {f"{name} {length}": right for length, right in zip(fit.lengths, is_right, strict=True)}
    if result.questionnaire:
        right = marks[f"questionnaire {len(result.questionnaire.card.questions)}"]
        marks |= {f"found {name}": marks[name] & right for name in CLASSES}
    pattern = np.argsort(training.rows, kind="stable")
    return Rows.of(training.drawn_from(result.sample), marks=marks, pattern=pattern)


def holders(result: Classes, training: TrainingSet) -> dict[str, int]:
    """By indicator, the training households that it sets apart."""
    drawn, order = training.drawn_from(result.sample), np.argsort(training.rows, kind="stable")
    columns = zip(result.ranks.people.names, training.answers.T, strict=True)
    return {name: 0 if np.isnan(x).all() else int(drawn.set_apart(x[order, None])[0]) for name, x in columns}


def class_marks(classes: np.ndarray) -> dict[str, np.ndarray]:
    return {name: classes == k for k, name in enumerate(CLASSES)}
