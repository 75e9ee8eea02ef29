import numpy as np
import polars as pl
import pytest

from hardship import measure_poverty
from hardship.disclosure.release import release
from tests.measure.conftest import findings

VERDICTS = ["poorer_than_next", "poorer_than_everyone"]


def towns(*poor, size=400):
    """Towns with so many poor households, who lack `a` and have a low income."""
    is_poor = np.concatenate([np.arange(size) < count for count in poor])
    income = np.where(is_poor, 300, 2000) + np.random.default_rng(0).uniform(0, 400, len(is_poor))
    return pl.DataFrame({"a": is_poor, "y": income, "town": np.arange(len(poor)).repeat(size)})


def named(frame, **options):
    result = measure_poverty(frame, items="a", income="y", by="town", **options)
    tables = release(result.output().sheets, result.options)
    counted, earned = (
        [tables[name].data.filter(verdict)["group"].to_list() for verdict in VERDICTS]
        for name in ("by_group", "income_by_group")
    )
    assert counted == earned
    return counted


@pytest.mark.parametrize(
    ("poor", "expected"),
    [
        ((80, 90, 85), [[], []]),
        ((80, 140, 85), [["1"], ["1"]]),
        ((40, 140, 135), [[], ["1", "2"]]),
        # 2.4 errors above everyone: clear among two towns, and chance among thirty.
        ((80, 108), [["1"], ["1"]]),
        ((*[80] * 29, 100), [[], []]),
    ],
)
def test_a_group_is_named_only_where_chance_is_no_explanation(poor, expected):
    assert named(towns(*poor)) == expected


def test_a_difference_that_lies_in_a_few_psus_is_not_clear():
    frame = towns(80, 140, 85).with_columns(psu=pl.int_range(pl.len()) // 50)
    assert named(frame, psu="psu") == [[], []]


def test_a_withheld_rate_has_no_verdict():
    result = measure_poverty(towns(397, 100, 100, 90), items="a", by="town")
    assert result.tables["by_group"].filter("poorer_than_next")["group"].to_list() == ["0"]
    shown = release(result.output().sheets, result.options)["by_group"].data
    assert shown.filter(group="0").select("H", *VERDICTS).row(0) == (None, None, None)
    said = findings(result)["Which groups are poorest?"]
    assert "clearly above" not in said and "withheld, and could be higher" in said


def test_the_error_of_a_difference_allows_for_shared_psus_and_the_line(survey):
    frame = survey.filter(year=2015)
    design = {"weight": "weight", "strata": "stratum", "psu": "psu"}
    rates = measure_poverty(frame, income="income", by="area", **design).of_income.rates[0]()
    domains, slopes = rates.domains, rates.slopes
    first = rates.scores * (domains.of_cell == 0)
    # Each cell's scores, put on one of its rows, go through the design's own covariance.
    row = np.unique(domains.cell, return_index=True)[1]
    for group in (1, 2):
        by_cell = (
            rates.scores * (domains.of_cell == group) - first + (slopes[group] - slopes[0]) * rates.median
        )
        scores = np.zeros((frame.height, 1))
        scores[row, 0] = by_cell / domains.design.mass[row]
        assert rates._less(first, slopes[:1])[0, group] == pytest.approx(
            domains.design.covariance(scores).item()
        )


@pytest.mark.parametrize(("lead", "claim"), [(0.0, []), (0.2, ["b"])])
def test_an_item_is_said_to_add_most_only_if_it_clearly_does(lead, claim):
    lacks = np.random.default_rng(0).random((1000, 3)) < [0.4, 0.4 + lead, 0.1]
    result = measure_poverty(pl.DataFrame(lacks, list("abc")))
    assert result.tables["items"].filter("adds_most")["item"].to_list() == claim
    assert ("clearly more" in findings(result)["What do the poor lack?"]) == bool(claim)


def test_a_group_without_a_rate_counts_in_the_average_and_is_not_beaten():
    """Children were not asked `b`. They are all poor by `a`, which lifts everyone to 47%."""
    frame = towns(400, 40, 120).with_columns(b=pl.when(pl.col("town") > 0).then("a"))
    result = measure_poverty(frame, items="a,b", cutoff="1/2", by="town")
    found = result.tables["by_group"]
    assert found["H"].to_list() == [None, pytest.approx(0.1), pytest.approx(0.3)]
    assert not found["poorer_than_everyone"].any() and not found["poorer_than_next"].any()


def test_groups_that_share_their_households_are_compared_as_such():
    """1,000 couples, of which 300 are poor; and 100 single men and women, of whom 10 and 40 are."""
    poor = np.concatenate([np.arange(2000) < 600, np.arange(100) < 10, np.arange(100) < 40])
    frame = pl.DataFrame(
        {
            "a": poor,
            "y": np.where(poor, 300, 2000) + np.arange(2200) / 7,
            "town": np.append(np.tile([0, 1], 1000), np.repeat([0, 1], 100)),
            "home": np.append(np.arange(2000) // 2, 1000 + np.arange(200)),
        }
    )
    options = {"household": "home", "line": 1000}
    assert named(frame, **options) == [["1"], ["1"]]
    tests = measure_poverty(frame, items="a", income="y", by="town", **options).group_tests
    # Only the singles differ by chance: the error is about √(200 · 0.2)/1100, where two samples have 0.019.
    assert tests["se"].to_list() == pytest.approx([0.0057] * 2, abs=3e-4)
    assert (tests["p_value"] < 1e-4).all()
