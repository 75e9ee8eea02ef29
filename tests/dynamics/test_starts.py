"""The default starts reach the best fit."""

import numpy as np
import polars as pl
import pytest

from hardship import fit_dynamics


@pytest.mark.parametrize("seed", range(1, 7))
def test_states_that_one_lasting_item_makes_are_found_from_any_seed(seed):
    """Six items follow one chain, and make a local optimum. `idle` follows another, and makes the best."""
    rng, waves = np.random.default_rng(1), 5

    def chain(share, kept):
        states = [rng.random(1500) < share]
        for _ in range(waves - 1):
            states.append(np.where(rng.random(1500) < kept, states[-1], rng.random(1500) < share))
        return np.array(states).T.ravel()

    ill, idle = chain(0.3, 0.9), chain(0.35, 0.85)
    given = rng.random((len(ill), 6)) < np.where(ill, 0.45, 0.1)[:, None]
    home, wave = np.divmod(np.arange(len(ill)), waves)
    data = pl.DataFrame(given, list("abcdef"), orient="row").with_columns(idle=idle, home=home, wave=wave)
    result = fit_dynamics(data, id="home", time="wave", pairs="none", invariance="none", seed=seed)
    assert ((result.rows["p_deprived"].to_numpy() > 0.5) == idle).mean() > 0.99
