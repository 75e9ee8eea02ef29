"""One survey with every kind of question, and a card on it from each analysis."""

from dataclasses import dataclass, field
from datetime import date, timedelta
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from hardship import fit_dynamics, fit_risk, rank_classes
from tests.cards.readers import Said

HEALTH = {"1": "good", "2": "fair", "3": "poor, or worse"}
SCHOOL = {"1": "none", "2": "primary", "3": "secondary", "4": "college", "5": "doctorate"}
FLOOR = {"11": "earth", "12": "dung", "21": "planks", "34": "cement"}
TENURE = ["owned", "rented", "with the parents' <b>", "${hut}"]
LABELLED = {"health": HEALTH, "school": SCHOOL, "floor": FLOOR}
UNKNOWN = Said(-9, "don't know")
RULES = {
    "missing": [-9],
    "indicators": {
        "rent": {"label": "High rent", "zero_at": 200, "one_at": 950, "valid": [0, 5000]},
        "savings": {"zero_at": 5, "one_at": 0, "not_deprived": [77]},
        "rooms": {"label": "Few rooms", "at_most": 2},
        "age": {"label": "Old", "at_least": 60, "blank": 0},
        "health": {"label": "Ill", "deprived": [3], "degrees": {"2": 0.5}, "not_deprived": [1]},
        "tenure": {"deprived": TENURE[2:], "not_deprived": TENURE[:2]},
        "skips": {"label": "Skips meals", "deprived": [1], "not_deprived": [2], "blank": 0},
        "cold": {"label": "Cold home", "column": "warm"},
        "bills": {"label": "Arrears", "column": ["gas", "water"]},
        "school": {"label": "Little schooling", "zero_at": 4, "one_at": 1},
        "floor": {"label": "Bare floor", "deprived": ["10-19"], "not_deprived": ["20-39"]},
    },
}


def survey(rows=700, seed=0):
    rng = np.random.default_rng(seed)
    need = rng.normal(size=rows)

    def noisy():
        return need + rng.normal(size=rows)

    frame = pl.DataFrame(
        {
            "key": np.arange(rows),
            "rent": np.exp(6 + 0.3 * noisy()).round(2),
            "savings": (2.5 - noisy()).clip(0, 5).round(2),
            "rooms": (3.5 - noisy()).round().clip(1, 9).astype(int),
            "age": (50 + 10 * noisy()).round().astype(int),
            "moved": [date(2015, 1, 1) + timedelta(int(700 * x)) for x in noisy()],
            "health": np.digitize(noisy(), [0, 1]) + 1,
            "tenure": np.array(TENURE)[np.digitize(noisy(), [-0.5, 0.6, 1.5])],
            "skips": 2 - (noisy() > 0.5),
            "warm": np.where(noisy() > 0.5, "no", "yes"),
            "gas": (noisy() > 1) * 1,
            "water": (noisy() > 1) * 1,
            "fed": (noisy() < 0.5) * 1,
            "damp": np.digitize(noisy(), [0, 1]) / 2,
            "debt": noisy() > 0.7,
            "school": 4 - np.digitize(noisy(), [-1, 0, 1]),
            "floor": np.array([34, 21, 12, 11])[np.digitize(noisy(), [-1, 0, 1])],
        }
    )
    answers = pl.exclude("key", "debt", "fed")
    return frame.with_columns(
        pl.when(pl.int_range(rows).shuffle(k) >= 30).then(pl.col(name))
        for k, name in enumerate(frame.select(answers).columns)
    )


def _amounts(*values):
    return [Said(value) for value in values] + [Said(None), Said(-9)]


def _listed(*pairs):
    return [Said(*pair) for pair in pairs] + [Said(None), UNKNOWN]


# Every cut that a card could have on these scales, and values just beside them.
_STEPS = (-0.001, 0.0, 0.001)
ANSWERS = {
    "rent": _amounts(*(base + step for base in range(10, 1200, 10) for step in _STEPS), 0.0, 4999.0),
    "savings": _amounts(*(min(abs(round(k / 10 + step, 3)), 5.0) for k in range(51) for step in _STEPS), 77),
    "rooms": _amounts(*range(12), 2.5),
    "age": _amounts(*range(10, 100), 59.99),
    "moved": [Said(None)]
    + [Said(date(y, m, 1) - timedelta(k)) for y in range(2008, 2023) for m in range(1, 13) for k in (0, 1)],
    **{
        column: _listed(*((int(code), words) for code, words in labels.items()))
        for column, labels in LABELLED.items()
    },
    "tenure": _listed(*((words,) for words in TENURE)),
    "skips": _listed((1, "1"), (2, "2")),
    "warm": _listed(("yes",), ("no",)),
    "fed": _listed((0, "no"), (1, "yes")),
    "gas": _listed((0, "no"), (1, "yes")),
    "bills": _listed((0, "no"), (1, "yes")),
    "damp": _amounts(*(k / 20 for k in range(21))),
}


@dataclass(frozen=True)
class Case:
    folder: Path
    answers: dict = field(repr=False)
    """By column, those that the card must take."""


_MADE = {}


def _case(name):
    frame = survey()
    given = {
        "id": "key",
        "missing": "-9",
        "labels": {f"{name}={code}": words for name in LABELLED for code, words in LABELLED[name].items()},
    }
    plain = {"yes": "warm=no,fed=0,skips=1"}
    if name == "risk":
        items = ["rent", "savings", "rooms", "age", "moved", "health", "tenure", "warm", "gas"]
        result = fit_risk(frame, target="debt", items=items, card_size=9, folds=2, **given)
        return result, {"tenure": [*ANSWERS["tenure"], Said("a boat")]}
    if name == "classes":
        items = ["warm", "fed", "gas", "skips", "damp"]
        result = rank_classes(
            frame,
            items=items,
            card_size=5,
            min_answered=0.5,
            draws=200,
            folds=2,
            skip="dashboard",
            **given,
            **plain,
        )
        return result.with_questionnaire(), {}
    if name == "classes by rules":
        result = rank_classes(
            frame, rules=RULES, yes="warm=no", card_size=11, draws=200, folds=2, skip="dashboard", **given
        )
        return result.with_questionnaire(), {}
    given |= {"pairs": "none", "starts": 2, "invariance": "none"}
    if name == "dynamics":
        items, order = ["warm", "fed", "gas", "skips", "health", "tenure"], {"tenure": TENURE, "health": []}
        return fit_dynamics(frame, items=items, categories=order, **given, **plain), {}
    return fit_dynamics(frame, rules=RULES, yes="warm=no", **given), {}


@pytest.fixture(
    scope="package", params=["risk", "classes", "classes by rules", "dynamics", "dynamics by rules"]
)
def case(request, tmp_path_factory):
    if request.param not in _MADE:
        (result, answers), folder = _case(request.param), tmp_path_factory.mktemp("card")
        result.save(folder)
        _MADE[request.param] = Case(folder, ANSWERS | answers)
    return _MADE[request.param]
