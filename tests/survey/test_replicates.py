import numpy as np
import pytest

from hardship.survey.design import Design
from hardship.survey.replicates import rao_wu
from hardship.survey.variance import covariance

ROWS = np.arange(120)
DESIGNS = {
    "two PSUs a stratum": Design(np.ones(120), 1 + ROWS % 7.0, ROWS // 20, ROWS // 10),
    "strata alone": Design(np.ones(120), None, ROWS % 3),
    "counts": Design(ROWS % 4.0, 1 + ROWS % 7.0, ROWS % 3),
}


@pytest.mark.parametrize("name", DESIGNS)
def test_replicates_have_the_design_variance(name):
    design, rng = DESIGNS[name], np.random.default_rng(1)
    values = rng.normal(size=120) + ROWS // 10 % 3
    totals = [rao_wu(design, rng) * design.mass @ values for _ in range(4000)]
    variance = covariance(values[:, None], design).item()
    assert np.var(totals) == pytest.approx(variance, rel=0.08)
    assert np.mean(totals) == pytest.approx(design.mass @ values, abs=4 * np.sqrt(variance / 4000))
