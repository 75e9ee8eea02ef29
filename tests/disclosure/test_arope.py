"""The three parts of AROPE overlap in seven ways, which add up to them and to AROPE itself."""

from itertools import product

import numpy as np
import pytest

from hardship import measure_poverty, stack_tables
from hardship.synthetic import silc

PARTS = {"income": "at_risk_of_poverty", "deprivation": "severe_deprivation", "work": "low_work_intensity"}
WAYS = np.array(list(product([0, 1], repeat=3))[1:])


def ways_of(measure):
    if measure in PARTS.values():
        return WAYS[:, list(PARTS.values()).index(measure)]
    if measure.startswith("only_") or measure == "all_three":
        return (np.array([name in measure or measure == "all_three" for name in PARTS]) == WAYS).all(axis=1)
    return np.full(len(WAYS), measure == "arope")


@pytest.mark.parametrize("homes", [200, 400])
def test_no_small_overlap_follows_from_the_others(tables, homes):
    files = silc.cross_section(np.random.default_rng(homes), homes)
    result = measure_poverty(stack_tables(list(files.values())), arope="2030")
    (found,) = result.exclusion
    marks = np.array([found.marks[name][0] for name in PARTS.values()]).T
    way = (marks[:, None] == WAYS).all(axis=2)
    unions = np.array(list(product([0, 1], repeat=len(WAYS)))[1:])
    secrets = [one for one in unions if 0 < len(set(found.sample.household[way @ one > 0])) < 10]

    def derived(**policy):
        table = tables.released(result.output().sheets, **policy)["arope_2030"].drop_nulls("estimate")
        known = np.array([ways_of(name) for name in table["measure"]], float)
        return sum(np.linalg.matrix_rank([*known, one]) == np.linalg.matrix_rank(known) for one in secrets)

    assert derived() == 0 < derived(secondary=False)
