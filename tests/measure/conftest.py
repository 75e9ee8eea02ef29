import numpy as np
import polars as pl
import pytest


@pytest.fixture
def survey():
    """Three waves; PSUs are numbered within strata, and each area has part of every PSU."""
    rng, rows = np.random.default_rng(3), 1800
    need = rng.normal(size=rows)
    return pl.DataFrame(
        {
            **{item: (rng.logistic(size=rows) < need - 0.5).astype(int) for item in "abcd"},
            "income": np.exp(10 - 0.3 * need + rng.normal(0, 0.4, rows)),
            "weight": rng.uniform(1, 4, rows),
            "stratum": rng.integers(0, 4, rows),
            "psu": rng.integers(0, 6, rows),
            "area": rng.choice(["north", "south", "west"], rows),
            "year": rng.choice([2015, 2019, 2021], rows),
        }
    )
