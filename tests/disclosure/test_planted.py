"""No figure of a model follows one household's fortune."""

import pytest

from benchmarks.disclosure_planted import CASES, given_away, town
from hardship.disclosure.release import release


@pytest.mark.parametrize(
    ("case", "sign"), [("measure", 1), ("risk-amount", 1), ("risk-paper", 1), ("areas", 1), ("areas-fh", -1)]
)
def test_no_figure_follows_a_fortune(case, sign):
    """The mean prediction of any group, times all households, was the fortune to within about 10%."""
    compared, found = given_away(case, sign)
    assert compared > 100 and found == []


def test_a_fortune_costs_its_area_the_mean_and_not_the_rate():
    result = CASES["areas"][1](town(2e7))
    areas = release(result.output().sheets, result.options)["areas"].data
    shown = {name: set(rows["area"]) for (name,), rows in areas.drop_nulls("estimate").group_by("measure")}
    assert len(shown["rate"]) == 12 and len(shown["mean"]) >= 4 and "W0" not in shown["mean"]
