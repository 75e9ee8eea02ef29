import numpy as np
import polars as pl
import pytest
import svy

from hardship import measure_poverty
from hardship.survey.design import Design
from hardship.survey.domains import Domains
from hardship.survey.variance import covariance


def test_covariance_matches_svy(survey):
    frame = survey.with_columns(psu=pl.col("stratum") * 10 + pl.col("psu"))
    theirs = svy.Sample(frame, svy.Design(stratum="stratum", psu="psu", wgt="weight")).estimation.mean(
        "income"
    )
    design = Design(np.ones(frame.height), *(frame[name].to_numpy() for name in ("weight", "stratum", "psu")))
    scores = (frame["income"].to_numpy() - theirs.estimates[0].est) / design.mass.sum()
    assert np.sqrt(covariance(scores[:, None], design)[0, 0]) == pytest.approx(
        theirs.estimates[0].se, rel=1e-10
    )


def test_merging_rows_with_equal_answers_matches_svy(survey):
    sample = svy.Sample(survey, svy.Design(stratum="stratum", wgt="weight"))
    theirs = sorted((each.est, each.se) for each in sample.estimation.mean("a", by="area").estimates)
    result = measure_poverty(survey, items="a,b,c", by="area", weight="weight", strata="stratum")
    ours = result.indicators.filter(measure="uncensored", item="a", by="area").sort("estimate")
    np.testing.assert_allclose(ours["estimate", "se"].to_numpy(), theirs, rtol=1e-10)
    singly = measure_poverty(
        survey.with_row_index(), items="a,b,c", by="area", weight="weight", strata="stratum", psu="index"
    )
    np.testing.assert_allclose(result.groups["se"], singly.groups["se"], rtol=1e-10)


@pytest.mark.parametrize("rule", ["adjust", "certainty", "average"])
@pytest.mark.parametrize("clustered", [True, False])
def test_all_domains_at_once_equal_each_alone(rule, clustered):
    rng, rows, groups, periods = np.random.default_rng(0), 600, 3, 3
    group, period, strata = (rng.integers(0, size, rows) for size in (groups, periods, 4))
    # Under `average`, only a lone PSU that reaches into every domain weighs the same on each.
    lone = strata == 0 if clustered else (np.arange(rows) == 0) & (rule != "average")
    strata[lone] = 4
    counts = np.where(lone, 1, rng.integers(1, 4, rows)).astype(float)
    psu = np.where(lone, 0, rng.integers(0, 5, rows)) if clustered else None
    design = Design(counts, rng.uniform(1, 3, rows), strata, psu, rule)
    domains = Domains(design, group, groups, period, periods)

    def centred(labels):
        values = rng.normal(size=rows)
        return values - (np.bincount(labels, design.mass * values) / np.bincount(labels, design.mass))[labels]

    own, common, slopes = centred(domains.of_row), centred(period), rng.normal(size=(domains.size, 1))
    found = domains.covariances(domains.cell_totals(own[:, None]), slopes, domains.cell_totals(common))
    scores = [
        own * (domains.of_row == d) + slopes[d] * common * (period == d // groups)
        for d in range(domains.size)
    ]
    full = covariance(np.array(scores).T, design).reshape(periods, groups, periods, groups)
    np.testing.assert_allclose(found[..., 0], [np.diag(full[t, :, u]) for t, u in domains.pairs])
