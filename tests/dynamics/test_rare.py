"""share/ says nothing of items that a few households have."""

import numpy as np
import polars as pl
import pytest

from hardship import fit_dynamics
from hardship.analyses.dynamics.report.items import overlap_sentence
from hardship.disclosure.release import release


@pytest.mark.parametrize("holders", [9, 14])
def test_an_overlap_is_told_only_of_items_that_enough_households_have(holders):
    rng = np.random.default_rng(1)
    home, wave = np.repeat(np.arange(500), 3), np.tile(np.arange(3), 500)
    poor = np.where(rng.random(1500) < 0.2, rng.random(1500) < 0.3, home % 3 == 0)
    given = rng.random((1500, 5)) < np.where(poor, 0.8, 0.1)[:, None]
    held = (home < holders) & (wave > 0)
    frame = pl.DataFrame(given, list("abcde"), orient="row").with_columns(evicted=held, homeless=held)
    panel = frame.with_columns(home=home, wave=wave)
    result = fit_dynamics(panel, id="home", time="wave", items=frame.columns, states=2, starts=2)
    assert "evicted" in result.pairs["item"]
    tables = release(result.output().sheets, result.options)
    told = (
        "evicted" in tables["pairs"].data["item"],
        "evicted + homeless" in tables["invariance"].data["item"],
        bool(overlap_sentence(result)),
    )
    assert told == (holders >= 10,) * 3
