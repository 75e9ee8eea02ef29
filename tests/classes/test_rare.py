"""share/ says nothing of an indicator that a few households hold."""

import numpy as np
import polars as pl
import pytest
from scipy.special import expit

from hardship.analyses.classes.analysis import run
from hardship.analyses.classes.options import ClassesOptions
from tests.classes.test_sample import shared


def ranked(holders, members=1, **options):
    """Those evicted have two other problems, so the eviction decides their class."""
    rng = np.random.default_rng(1)
    given = rng.random((600, 5)) < expit(1.5 * rng.normal(size=(600, 1)) - 0.8)
    held = np.isin(np.arange(600), np.flatnonzero(given.sum(axis=1) == 2)[:holders])
    frame = pl.DataFrame(given, list("abcde"), orient="row").with_columns(evicted=held)
    homes = pl.concat([frame.with_row_index("home")] * members)
    return run(homes, ClassesOptions(items=frame.columns, household="home", draws=300, folds=3, **options))


@pytest.mark.parametrize(("holders", "members"), [(3, 1), (9, 1), (9, 3), (14, 1)])
def test_the_card_the_trees_and_the_network_need_ten_holders(holders, members):
    result = ranked(holders, members, card_size=6)
    tables, is_shown = shared(result), holders >= 10
    assert "evicted" in result.questionnaire.card.names
    assert (tables["card"].height > 0) == (tables["card_classes"].height > 0) == is_shown
    splits = tables["importance"].drop_nulls("splits")
    assert ("evicted" in splits["indicator"]) == is_shown
    assert splits["share"].sum() == pytest.approx(1, abs=0.03)
    assert ("evicted=yes" in tables["network_queries"]["answers"]) == is_shown
    arcs = tables["network_arcs"]
    assert arcs.height and ("evicted" in {*arcs["from"], *arcs["to"]}) == is_shown


def test_a_card_without_the_rare_question_and_a_required_arrow_are_shared():
    result = ranked(9, card_size=5, card_forbid="evicted", require="evicted>a")
    tables = shared(result)
    assert tables["card"].height == 5
    assert tables["network_arcs"].filter(source="expert")["from"].to_list() == ["evicted"]
    figures = [figure for section in result.output().sections for figure in section.figures]
    assert next(figure for figure in figures if figure.name == "network").draw(tables)
