"""What the joint model implies when a problem is removed, or when some items are held fixed."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import entr

from hardship.compute.parallel import seeded_map
from hardship.network.accuracy import Bootstrap
from hardship.network.checking import Observed
from hardship.network.joint import Joint, calibrate

# Dependence is measured between whole patterns up to this many items, and between counts beyond.
_MOST_PATTERN_ITEMS = 20
_COSTLY_REPLICATES = 50


def changes(joint: Joint) -> np.ndarray:
    """Entry [j, k] is the change in k's prevalence if nobody had j; the diagonal is 0.

    Lowering j's threshold until j is rarer by a share r, in every background, brings r times this change.
    """
    change = joint.without() - joint.prevalence
    np.fill_diagonal(change, 0)
    return np.where(np.abs(change) < 1e-12, 0.0, change)


def _replicate(observed: Observed, whole: list, index: int, rng: np.random.Generator) -> np.ndarray:
    field, wanted, mass = whole[index]
    shares = np.bincount(observed.type_of, mass) / mass.sum()
    return changes(calibrate(field, observed.types, shares, wanted, rng, effort=0.2))


def replicated_changes(
    observed: Observed, joint: Joint, bootstrap: Bootstrap, seed: int, jobs: int | None
) -> np.ndarray:
    """`changes` (replicates, p, p) in the bootstrap's first replicates."""
    is_costly = len(joint.shares) * 2 ** len(joint.prevalence) > 2**23
    whole = bootstrap.whole[: _COSTLY_REPLICATES if is_costly else None]
    task = partial(_replicate, observed, whole)
    return np.array(seeded_map(task, len(whole), step="Repeating the what-ifs", seed=seed, jobs=jobs))


def interval(estimate: np.ndarray, replicates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The normal interval, stretched on one side by the bootstrap's estimate of the penalty's bias."""
    margin, corrected = 1.96 * replicates.std(axis=0, ddof=1), 2 * estimate - replicates.mean(axis=0)
    return np.minimum(estimate, corrected) - margin, np.maximum(estimate, corrected) + margin


@dataclass(frozen=True)
class Dependence:
    """Mutual information in nats between two sets of items, before and once others are held fixed."""

    before: float
    after: float
    between_patterns: bool


def _information(table: np.ndarray, draws: int | None) -> float:
    """I(first; second | held) in a table (held, second, first), less its first-order bias if sampled."""
    margins = ((table.sum(axis=1), 1), (table.sum(axis=2), 1), (table, -1), (table.sum(axis=(1, 2)), -1))
    bias = 0.0 if draws is None else 0.5 / draws
    return float(sum(sign * (entr(part).sum() + bias * np.count_nonzero(part)) for part, sign in margins))


def dependence(joint: Joint, first: np.ndarray, second: np.ndarray, held: np.ndarray) -> Dependence:
    """For three disjoint sets of positions. The background is always held fixed."""
    items = len(first) + len(second) + len(held)
    patterns = joint.draws is None and items + np.log2(len(joint.shares)) <= _MOST_PATTERN_ITEMS
    codes, shape, unit = np.zeros(len(joint.prevalence), np.int64), [], 1
    for members, whole in ((first, patterns), (second, patterns), (held, True)):
        codes[members] = unit * (2 ** np.arange(len(members)) if whole else 1)
        shape.append(2 ** len(members) if whole else len(members) + 1)
        unit *= shape[-1]
    draws = None if joint.draws is None else joint.draws.shape[1]
    found = np.zeros(2)
    for background, share in enumerate(joint.shares):
        table = joint.distribution(codes, background).reshape(shape[::-1])
        found += share * np.array([_information(t, draws) for t in (table.sum(axis=0, keepdims=True), table)])
    before, after = np.where(found > 1e-12, found, 0.0)
    return Dependence(float(before), float(after), patterns)
