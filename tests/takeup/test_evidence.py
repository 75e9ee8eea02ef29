"""The report claims word of mouth, a gain or a driver only where there is one."""

import numpy as np
import polars as pl
import pytest

from benchmarks.takeup_validity import SIMULATED, WORLDS, World, findings
from hardship.analyses.takeup.analysis import prepare_validation
from hardship.analyses.takeup.options import TakeupOptions
from hardship.report.facts import text_of

TELL = "Does word of mouth matter, and whom should we tell first?"


def sentences(result):
    return {section.title: text_of(section.finding(result.tables)) for section in result.output().sections}


@pytest.mark.parametrize("world", ["sociable", "trusting", "weakly", "earliest"])
def test_likeness_among_neighbours_is_not_taken_for_word_of_mouth(world):
    runs = pl.DataFrame([findings(WORLDS[world], np.random.default_rng(run)) for run in range(6)])
    assert runs["spread shown"].sum() <= 1 and not runs["noise named"].any()


def test_pure_noise_gets_no_driver_and_no_promise_also_when_scored(fit):
    drawn = WORLDS["noise"].draw(np.random.default_rng(0))
    result = fit(*drawn, **SIMULATED, tell=3)
    assert sentences(result)["What goes with joining?"].startswith("No trait")
    assert "No group of households" in sentences(result)["Who joins?"]
    assert "clearly more" not in sentences(result)["Whom should we approach?"]
    assert result.model.spread.supported[0] == 0
    for one in (result, result.model.score(*drawn)):
        assert sentences(one)[TELL].endswith("no gain can be promised.")
        assert not {"telling", "telling_by_village"} & set(one.tables)
        assert one.rows["tell_first"].count() > 0


def test_real_spread_and_a_real_driver_are_found(fit):
    result = fit(*World(pass_rate=0.1, trait=1).draw(np.random.default_rng(0)), **SIMULATED, tell=3)
    said, (low, high) = sentences(result), result.model.spread.supported
    named = result.tables["effects"].filter(pl.col("p_value") < 0.05)["feature"]
    assert "x" in named and not named.str.starts_with("noise").any()
    assert said["What goes with joining?"].startswith("The strongest signs")
    assert 0.05 < low < 0.1 < high < 0.2 and "95% interval" in said["How does word spread?"]
    assert "In a simulation" in said[TELL] and "“x: " in said["Who joins?"]


def test_leaders_without_a_known_outcome_still_show_spread(fit):
    nodes, edges = World(pass_rate=0.1, trait=1).draw(np.random.default_rng(0))
    nodes = nodes.with_columns(joined=pl.when(~pl.col("leader")).then("joined"))
    spread = fit(nodes, edges, **SIMULATED, skip="paper,limited,tell").model.spread
    assert spread.is_shown and spread.supported[0] < 0.1 < spread.supported[1]


def test_the_neighbourhoods_of_one_network_keep_most_ties_inside():
    options = TakeupOptions.parse(SIMULATED | {"group": None, "jobs": 1})
    network = prepare_validation(*WORLDS["one"].draw(np.random.default_rng(0)), options)[1].network
    part = network.neighbourhoods(20, np.random.default_rng(0))
    assert (np.bincount(part) > 10).sum() >= 15
    assert (part[network.owners] == part[network.indices]).mean() > 0.75
