"""share/ says nothing of a problem that a few households have."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from hardship import fit_network
from hardship.disclosure.release import release


@pytest.mark.parametrize("holders", [3, 9, 14])
def test_scoring_many_households_shares_no_chance_that_was_learned_from_few(holders):
    rng = np.random.default_rng(1)
    given = rng.random((600, 5)) < expit(1.5 * rng.normal(size=(600, 1)) - 0.8)
    held = np.isin(np.arange(600), np.argsort(-given.sum(axis=1), kind="stable")[:holders])
    frame = pl.DataFrame(given, list("abcde"), orient="row")
    model = fit_network(frame.with_columns(evicted=held), bootstrap=0, stability=0).model
    scores = model.score(frame, target="evicted")
    reach = release(scores.output().sheets, scores.options)["reach"].data
    assert reach.select(pl.any_horizontal(pl.col("lowest_chance", "reach").is_not_null()).any()).item() == (
        holders >= 10
    )
