from functools import partial

import numpy as np
import pytest

import hardship
from benchmarks.simulated.areas import NAMED, country, surveyed


@pytest.fixture(scope="session")
def population():
    return country(24, 250, np.random.default_rng(1), differ=2)


@pytest.fixture(scope="session")
def files(population):
    """The survey and the census."""
    return surveyed(population, 900, np.random.default_rng(1))


@pytest.fixture(scope="session")
def estimate():
    return partial(hardship.estimate_areas, **NAMED, jobs=1)


@pytest.fixture(scope="session")
def fitted(estimate, files):
    return estimate(*files)
