"""Ridge logistic regression tuned on held-out villages, trees, and the learners that the paper compares."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict
from scipy import linalg, special

from hardship.learning.boosting import Trees, fit_trees
from hardship.learning.folds import splits
from hardship.learning.logistic import Logistic, fit_logistic
from hardship.learning.scores import log_loss

Predict = Callable[[np.ndarray], np.ndarray]

TREES = ("forest", "boosting")
_PENALTIES = 10 ** np.arange(0, 4.6, 0.5)
_FIRST_PENALTY = 100.0
_LANDMARKS = 200


class Linear(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    intercept: float
    slopes: list[float]

    @classmethod
    def of(cls, fit: Logistic) -> "Linear":
        return cls(intercept=fit.intercept, slopes=fit.slopes.tolist())


Learner = Linear | Trees


def width(learner: Learner) -> int:
    return len(learner.slopes) if isinstance(learner, Linear) else learner.booster.num_features()


def log_odds(learner: Learner, x: np.ndarray) -> np.ndarray:
    if isinstance(learner, Trees):
        return learner.predict(x, margin=True)
    return learner.intercept + x @ np.array(learner.slopes)


def given_first(learner: Learner, first: np.ndarray) -> Predict:
    """The log-odds as a function of the columns that follow `first`."""
    if isinstance(learner, Trees):
        return lambda rest: log_odds(learner, np.hstack([first, rest]))
    own, others = np.split(np.array(learner.slopes), [first.shape[1]])
    fixed = learner.intercept + first @ own
    return lambda rest: fixed + rest @ others


class Ridge(NamedTuple):
    fit: Logistic
    held_out: np.ndarray
    """Each training row's probability from the other inner folds."""


def tuned_ridge(x: np.ndarray, y: np.ndarray, inner: np.ndarray, relative: np.ndarray | float = 1.0) -> Ridge:
    """Choose the penalty on standardised slopes by log loss over the `inner` folds.

    Each fold's fit is one Newton step from a fit to all of them, so the search costs one pass over `x`.
    """
    variance = x.var(axis=0)
    first = fit_logistic(x, y, ridge=_FIRST_PENALTY * relative * variance)
    eta = first.log_odds(x)
    fitted = special.expit(eta)
    weight = np.maximum(fitted * (1 - fitted), 1e-6)
    z = np.column_stack([np.ones(len(y)), (x - x.mean(axis=0)) / np.sqrt(np.maximum(variance, 1e-24))])
    rooted, pull = z * np.sqrt(weight)[:, None], weight * eta + y - fitted
    gram, cross = rooted.T @ rooted, pull @ z
    shape = np.append(1e-12, np.broadcast_to(relative, x.shape[1]))
    held_out = np.empty((len(y), len(_PENALTIES)))
    for _, rows in splits(inner):
        own = rooted[rows]
        rest, target = gram - own.T @ own, cross - pull[rows] @ z[rows]
        slopes = [np.linalg.solve(rest + np.diag(penalty * shape), target) for penalty in _PENALTIES]
        held_out[rows] = special.expit(z[rows] @ np.array(slopes).T)
    best = int(np.argmin([log_loss(y, column) for column in held_out.T]))
    start = np.append(first.intercept, first.slopes)
    return Ridge(
        fit_logistic(x, y, ridge=_PENALTIES[best] * relative * variance, start=start), held_out[:, best]
    )


def rising_ridge(
    x: np.ndarray, y: np.ndarray, inner: np.ndarray, relative: np.ndarray | float, rising: np.ndarray
) -> Ridge:
    """`tuned_ridge` with no negative slope in the columns `rising`: it zeroes in `x` any that want one."""
    falling = rising[(y - y.mean()) @ x[:, rising] <= 0]
    while True:
        x[:, falling] = 0
        found = tuned_ridge(x, y, inner, relative)
        if not len(falling := rising[found.fit.slopes[rising] < 0]):
            return found


def grow(kind: str, x: np.ndarray, y: np.ndarray, seed: int, rising: np.ndarray | None) -> Trees:
    rate = float(np.clip(y.mean(), 1e-4, 1 - 1e-4))
    settings: dict[str, Any] = {
        "base_score": rate,
        "max_bin": 32,
        "colsample_bynode": 0.3,
        "min_child_weight": 20 * rate * (1 - rate),
    }
    if rising is not None and len(rising):
        settings["monotone_constraints"] = tuple(np.isin(np.arange(x.shape[1]), rising).astype(int).tolist())
    if kind == "forest":
        settings |= {"rounds": 1, "num_parallel_tree": 100, "eta": 1, "max_depth": 7, "subsample": 0.63}
    else:
        settings |= {"rounds": 100, "eta": 0.05, "max_depth": 3, "subsample": 0.8, "reg_lambda": 10}
    return fit_trees(x, y, classes=2, seed=seed, **settings)


def tested_trees(
    kind: str, x: np.ndarray, y: np.ndarray, inner: np.ndarray, seed: int, rising: np.ndarray | None = None
) -> tuple[Trees, np.ndarray]:
    """Trees, and held-out probabilities: on their own training rows, trees would misplace the threshold."""
    trees = grow(kind, x, y, seed, rising)
    held_out = trees.predict(x)
    for train, test in splits(inner):
        if len(train):
            held_out[test] = grow(kind, x[train], y[train], seed, rising).predict(x[test])
    return trees, held_out


def _principal_components(z: np.ndarray, y: np.ndarray) -> Predict:
    """Least squares on the components that hold 95% of the variance."""
    variances, axes = linalg.eigh(z.T @ z)
    kept = np.cumsum(variances) > 0.05 * variances.sum()
    slopes = axes[:, kept] @ (y @ z @ axes[:, kept] / variances[kept])
    return lambda rows: rows @ slopes


def _kernel_machine(kind: str, z: np.ndarray, y: np.ndarray, rng: np.random.Generator) -> Predict:
    """An SVM on Nyström's features, which approximate the kernel at a cost linear in the rows."""
    landmarks = z[rng.permutation(len(z))[:_LANDMARKS]]
    gamma, lengths = 1 / z.shape[1], (landmarks**2).mean(axis=1)

    def kernel(rows: np.ndarray) -> np.ndarray:
        if kind == "svm_poly":
            inner = rows @ (gamma * landmarks.T)
            inner += 1
            inner *= inner * inner
            return inner
        # All three terms of −γ‖row − landmark‖² in one product.
        left = np.column_stack([rows, (rows**2).mean(axis=1), np.ones(len(rows))])
        exponent = left @ np.vstack([2 * gamma * landmarks.T, -np.ones(len(lengths)), -lengths])
        return np.exp(exponent, out=exponent)

    variances, axes = linalg.eigh(kernel(landmarks))
    kept = variances > 1e-10 * variances.max()
    whitening = axes[:, kept] / np.sqrt(variances[kept])
    slopes = whitening @ support_vectors(kernel(z) @ whitening, y)[1:]
    return lambda rows: np.concatenate(
        [kernel(block) @ slopes for block in np.array_split(rows, len(rows) // 512 + 1)]
    )


def _linear_machine(z: np.ndarray, y: np.ndarray) -> Predict:
    slopes = support_vectors(z, y)[1:]
    return lambda rows: rows @ slopes


def support_vectors(z: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The (intercept, *slopes) that minimise ½‖slopes‖² + Σ c·max(0, 1 − margin)²; c balances classes."""
    sign, cost = 2 * y - 1, len(y) / 2 / np.where(y > 0, y.sum(), len(y) - y.sum())
    rooted = np.column_stack([np.ones(len(y)), z])
    rooted *= (sign * np.sqrt(cost))[:, None]
    goal, penalty = np.sqrt(cost), np.append(1e-9, np.full(z.shape[1], 0.5))

    def loss(beta: np.ndarray) -> float:
        return float((np.maximum(goal - rooted @ beta, 0) ** 2).sum() + penalty @ beta**2)

    beta, inside = np.zeros(len(penalty)), np.ones(len(y), bool)
    gram = rooted.T @ rooted + np.diag(penalty)
    for _ in range(100):
        step, before = np.linalg.solve(gram, (goal * inside) @ rooted) - beta, loss(beta)
        while (after := loss(beta + step)) > before:
            step /= 2
        beta = beta + step
        if before - after <= 1e-7 * before:
            break
        # Few rows cross the margin in a step, so the Hessian is mended rather than made anew.
        now = rooted @ beta < goal
        entered, left = rooted[now & ~inside], rooted[inside & ~now]
        gram += entered.T @ entered - left.T @ left
        inside = now
    return beta


def fit_rival(
    kind: str, x: np.ndarray, y: np.ndarray, inner: np.ndarray, rng: np.random.Generator
) -> tuple[Predict, np.ndarray]:
    """A function from features to probabilities, and the training rows' probabilities, for the threshold."""
    if kind in TREES:
        trees, held_out = tested_trees(kind, x, y, inner, int(rng.integers(2**31)))
        return trees.predict, held_out
    centre, spread = x.mean(axis=0), np.where(np.ptp(x, axis=0) > 0, x.std(axis=0), np.inf)
    z = (x - centre) / spread
    linear = {"pcr": _principal_components, "svm_linear": _linear_machine}
    score = linear[kind](z, y) if kind in linear else _kernel_machine(kind, z, y, rng)
    own = score(z)
    # Platt's scaling turns scores into probabilities, so that all learners are scored alike.
    scaling = fit_logistic(own[:, None], y, ridge=own.var())
    return lambda rows: scaling.predict(score((rows - centre) / spread)[:, None]), scaling.predict(
        own[:, None]
    )
