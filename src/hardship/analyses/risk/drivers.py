"""Which features may be named as drivers and reasons: those whose part of the predictions holds on new rows.

A model also leans a little on features that fitted its training rows by luck. So each feature's part of the
held-out predictions must rise with the outcome, either alone, which suits features that say the same, or net
of the rest of the prediction, which suits one that matters only beside others. Both tests of every feature
share a level of 5% (Bonferroni).
"""

from collections.abc import Mapping

import numpy as np

from hardship.analyses.risk.learners.predictors import pieces
from hardship.analyses.risk.learners.terms import blocks
from hardship.analyses.risk.learners.training import Training
from hardship.analyses.risk.validation import TargetFit
from hardship.learning.association import association_p_values

_ROWS, _CASES, _CELLS = 30_000, 2000, 30_000_000


def _held_out_parts(fitted: TargetFit, data: Training, used: np.ndarray) -> np.ndarray:
    """The centred parts (used, rows) of the margins, each from the model that never saw the row."""
    fold = fitted.split.fold[np.searchsorted(fitted.data.rows, data.rows)]
    parts = np.zeros((len(used), len(data)), np.float32)
    for index, model in enumerate(fitted.by_fold):
        own = np.flatnonzero(fold == index)
        for block in pieces(model, data.values, own):
            parts[:, own[block]] = model.contributions(data.values, data.rows[own[block]])[used]
    parts -= (parts @ data.shares.astype(np.float32))[:, None]
    return parts


def driver_p_values(
    fitted: TargetFit, rng: np.random.Generator, without: Mapping[int, np.ndarray] | None = None
) -> np.ndarray:
    """Per feature, adjusted for the number of tests; 1 for one that no fold's model uses.

    `without` gives, by feature, rows that are no evidence for it.
    """
    data = fitted.data.take(fitted.tested)
    used = np.unique(np.concatenate([model.columns for model in fitted.by_fold])).astype(np.intp)
    rarer = min(data.y.mean(), 1 - data.y.mean()) if data.binary else 1
    data = data.sample(min(max(_ROWS, int(_CASES / max(rarer, 1e-9))), _CELLS // max(len(used), 1)), rng)
    parts, y, p_values = _held_out_parts(fitted, data, used), data.y - data.mean, np.ones(len(data.values))
    margin = parts.sum(axis=0, dtype=float)
    for place, column in enumerate(used.tolist()):
        if without and column in without:
            kept = ~np.isin(data.rows, without[column])
            mean = parts[place] @ (data.shares * kept) / max(data.shares @ kept, 1e-300)
            parts[place] = (parts[place] - mean) * kept
    for block in blocks(len(used), 4 * len(data)):
        own = parts[block].astype(float)
        rest = margin - own
        along = rest * data.shares / (rest**2 @ data.shares + 1e-300)[:, None]
        net, residuals = (one - (one * along).sum(axis=1, keepdims=True) * rest for one in (own, y))
        p_values[used[block]] = np.minimum(
            association_p_values(own, y, data.shares, data.groups),
            association_p_values(net, residuals, data.shares, data.groups),
        )
    return np.minimum(2 * len(data.columns) * p_values, 1)
