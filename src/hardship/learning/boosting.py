"""XGBoost's trees, saved as JSON.

Every fit runs on one thread, so that its result never depends on the cores. XGBoost releases the GIL: run
folds side by side with `seeded_map`.
"""

import json
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any, Self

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


def _start(
    x: np.ndarray,
    y: np.ndarray,
    weights: np.ndarray | None,
    classes: int,
    seed: int,
    settings: dict[str, Any],
) -> tuple[dict[str, Any], "xgboost.DMatrix"]:
    xgboost = load_xgboost()
    objective: dict[str, Any] = {"objective": "binary:logistic" if classes else "reg:squarederror"}
    if classes > 2:
        objective = {"objective": "multi:softprob", "num_class": classes}
    binned = partial(xgboost.QuantileDMatrix, nthread=1, max_bin=settings.get("max_bin", 256))
    # XGBoost takes in weights on all cores, whatever `nthread` says, and it may have been loaded just now.
    with single_threaded():
        # Finding the bins is slow, and a large sample settles them.
        bins = binned(x[:: len(x) // _BIN_ROWS]) if len(x) > 5 * _BIN_ROWS else None
        rows = binned(x, y, weight=weights, ref=bins)
    return objective | {"nthread": 1, "seed": seed % 2**31, "verbosity": 0} | settings, rows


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
    settings, rows = _start(x, y, weights, classes, seed, settings)
    booster = load_xgboost().Booster(settings, [rows])
    for number in range(rounds):
        booster.update(rows, number)
    return booster


def fit_trees(x: np.ndarray, y: np.ndarray, weights: np.ndarray | None = None, **how: Any) -> Trees:
    """`boost`, in the form that is kept. For small trees, that takes as long as growing them."""
    return Trees.of(boost(x, y, weights, **how))


class Boosting:
    """Trees that grow a few rounds at a time on top of a given margin, watching other rows.

    The arguments are those of `boost`. The trees' own margin starts at zero: add it to the `offset`.
    """

    def __init__(
        self,
        x: np.ndarray,
        y: np.ndarray,
        weights: np.ndarray,
        *,
        offset: np.ndarray,
        watched: np.ndarray,
        classes: int,
        seed: int,
        **settings: Any,
    ) -> None:
        xgboost = load_xgboost()
        # The random stream belongs to the thread, so ensembles that take turns on it must each reseed it.
        settings |= {"seed_per_iteration": True, "base_score": 0.5 if classes else 0.0}
        settings, self._rows = _start(x, y, weights, classes, seed, settings)
        self._rows.set_base_margin(offset)
        self._watched = xgboost.DMatrix(watched, nthread=1)
        self._booster = xgboost.Booster(settings, [self._rows, self._watched])

    def grow(self, rounds: int) -> None:
        done = self._booster.num_boosted_rounds()
        for number in range(done, done + rounds):
            self._booster.update(self._rows, number)

    def watched_margin(self) -> np.ndarray:
        return self._booster.predict(self._watched, output_margin=True).astype(float)

    def trees(self, rounds: int) -> Trees:
        """Those of the first `rounds`."""
        return Trees.of(self._booster[:rounds])
