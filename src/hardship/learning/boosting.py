"""XGBoost's trees, saved as JSON.

Every fit runs on one thread, so that its result never depends on the cores. XGBoost releases the GIL: run
folds side by side with `seeded_map`.
"""

import json
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
from pydantic import BaseModel, ConfigDict

from hardship.compute.libraries import load_xgboost
from hardship.compute.threads import single_threaded
from hardship.errors import InputError

if TYPE_CHECKING:
    import xgboost


_BIN_ROWS = 20_000
_DAMAGED = "The trees in the saved model are damaged. Fit the model again."


class Trees(BaseModel):
    """A fitted ensemble. Use it as a field of a saved model."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    ensemble: str
    """XGBoost's own JSON model, as text: its parser tells 1.0 from 1, which other JSON tools may not keep."""

    @classmethod
    def of(cls, booster: "xgboost.Booster") -> Self:
        return cls(ensemble=booster.save_raw("json").decode())

    @property
    def width(self) -> int:
        """The columns that it reads. Opening a model so needs no XGBoost, which takes 130 MB."""
        try:
            return int(json.loads(self.ensemble)["learner"]["learner_model_param"]["num_feature"])
        except (ValueError, LookupError, TypeError):
            raise InputError(_DAMAGED) from None

    @cached_property
    def booster(self) -> "xgboost.Booster":
        xgboost = load_xgboost()
        try:
            json.loads(self.ensemble)
            return xgboost.Booster({"nthread": 1}, model_file=bytearray(self.ensemble.encode()))
        except ValueError:
            raise InputError(_DAMAGED) from None

    def predict(self, x: np.ndarray, *, margin: bool = False) -> np.ndarray:
        """Values or probabilities (rows,), or class probabilities (rows, classes); log-odds if `margin`."""
        return self.booster.inplace_predict(x, predict_type="margin" if margin else "value").astype(float)

    def contributions(self, x: np.ndarray, *, exact: bool = True) -> np.ndarray:
        """Each column's part of the margin, then the constant: (rows, k + 1), or (rows, classes, k + 1).

        Exact parts are Shapley values. The others follow each row's path, and are many times as fast.
        """
        xgboost = load_xgboost()
        rows = xgboost.DMatrix(x, nthread=1)
        return self.booster.predict(rows, pred_contribs=True, approx_contribs=not exact)

    def importance(self, kind: str = "weight") -> np.ndarray:
        return importance(self.booster, kind)


def importance(booster: "xgboost.Booster", kind: str = "weight") -> np.ndarray:
    """Per column, its number of splits ('weight') or its 'total_gain'."""
    scores = np.zeros(booster.num_features())
    for name, score in booster.get_score(importance_type=kind).items():
        scores[int(name[1:])] = np.sum(score)
    return scores


def training_rows(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    bins: int,
    *,
    like: np.ndarray | None = None,
    offset: np.ndarray | None = None,
) -> "xgboost.DMatrix":
    """`x` in `bins`, which any number of ensembles can share. Finding the bins takes as long as 40 trees, so
    a few rows `like` these may settle them."""
    binned = partial(load_xgboost().QuantileDMatrix, nthread=1, max_bin=bins)
    # XGBoost takes in weights on all cores, whatever `nthread` says, and it may have been loaded just now.
    with single_threaded():
        edges = None if like is None else binned(like)
        return cast("xgboost.DMatrix", binned(x, y, weight=weights, base_margin=offset, ref=edges))


def _booster(
    rows: list["xgboost.DMatrix"], classes: int, seed: int, settings: dict[str, Any]
) -> "xgboost.Booster":
    objective: dict[str, Any] = {"objective": "binary:logistic" if classes else "reg:squarederror"}
    if classes > 2:
        objective = {"objective": "multi:softprob", "num_class": classes}
    booster = load_xgboost().Booster(
        objective | {"nthread": 1, "seed": seed % 2**31, "verbosity": 0} | settings, rows
    )
    # Our columns have no names. Comparing them in every round is a third of a small tree's time.
    booster._assign_dmatrix_features = lambda _: None
    return cast("xgboost.Booster", booster)


def boost(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None = None,
    *,
    classes: int,
    rounds: int,
    seed: int = 0,
    **settings: Any,
) -> "xgboost.Booster":
    """Boost on `x` (rows, k), where NaN is missing.

    `classes` is 0 for a continuous `y`, 2 for 0/1, or more for codes from zero. `settings` are XGBoost's own
    (`max_depth`, `eta`, ...). Penalties count in units of weight, so pass weights that average about 1.
    """
    like = x[:: len(x) // _BIN_ROWS] if len(x) > 5 * _BIN_ROWS else None
    rows = training_rows(x, y, weights, settings.get("max_bin", 256), like=like)
    booster = _booster([rows], classes, seed, settings)
    for number in range(rounds):
        booster.update(rows, number)
    return booster


def fit_trees(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, **how: Any) -> Trees:
    """`boost`, in the form that is kept. For small trees, that takes as long as growing them."""
    return Trees.of(boost(x, y, weights, **how))


class Boosting:
    """Trees that grow a few rounds at a time on top of a given margin, watching other rows.

    `rows` come from `training_rows`, and the settings are those of `boost`. The trees' own margin starts at
    zero: add it to the rows' offset.
    """

    def __init__(
        self, rows: "xgboost.DMatrix", watched: np.ndarray, *, classes: int, seed: int, **settings: Any
    ) -> None:
        # The random stream belongs to the thread, so ensembles that take turns on it must each reseed it.
        settings |= {"seed_per_iteration": True, "base_score": 0.5 if classes else 0.0}
        self._rows, self._watched = rows, load_xgboost().DMatrix(watched, nthread=1)
        self._booster = _booster([rows, self._watched], classes, seed, settings)

    def grow(self, rounds: int) -> None:
        done = self._booster.num_boosted_rounds()
        for number in range(done, done + rounds):
            self._booster.update(self._rows, number)

    def watched_margin(self) -> np.ndarray:
        return self._booster.predict(self._watched, output_margin=True, validate_features=False).astype(float)

    def trees(self, rounds: int) -> Trees:
        """Those of the first `rounds`."""
        return Trees.of(self._booster[:rounds])
