"""No prediction may rest on what it predicts. Equality here is to the last bit."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal

from benchmarks.simulated.takeup import simulate

WITHOUT_OUTCOMES = ["p_none", "p_ica"]


def flipped(nodes, rows):
    return nodes.with_columns(
        joined=pl.when(pl.int_range(pl.len()).is_in(rows)).then(1 - pl.col("joined")).otherwise("joined")
    )


@pytest.fixture(scope="module")
def tangled(villages):
    """Unique ids, ties across villages, self-loops, and some unknown outcomes."""
    nodes, edges, _ = villages
    nodes = nodes.with_columns(
        household=pl.format("{}/{}", "village", "household"),
        joined=pl.when(pl.int_range(pl.len()) % 9 != 4).then("joined"),
    )
    edges = edges.select(
        "relation", *(pl.format("{}/{}", "village", end).alias(end) for end in ("source", "target"))
    )
    ids = nodes["household"]
    more = pl.DataFrame(
        {"relation": "visits", "source": pl.concat([ids, ids]), "target": pl.concat([ids, ids.shuffle(1)])}
    )
    return nodes, pl.concat([edges, more])


@pytest.mark.parametrize(
    "options",
    [{}, {"across": "keep"}, {"group": None, "exclude": "village"}, {"learner": "boosting"}],
    ids=str,
)
def test_flipping_its_own_outcome_never_changes_a_households_predictions(tangled, fit, options):
    nodes, edges = tangled
    before = fit(nodes, edges, **options).rows
    for row in [7] if "learner" in options else [7, 100, 300]:
        after = fit(flipped(nodes, [row]), edges, **options).rows
        assert after["joined"][row] != before["joined"][row]
        assert_frame_equal(after[row].drop("joined"), before[row].drop("joined"), check_exact=True)
        same_fold = before["fold"] == before["fold"][row]
        assert (after["p_full"] != before["p_full"]).filter(same_fold).any()


@pytest.mark.parametrize("across", ["drop", "keep"])
@pytest.mark.parametrize("every", [1, 25])
def test_flipping_outcomes_in_a_village_never_changes_its_predictions_without_outcomes(
    tangled, fit, across, every
):
    nodes, edges = tangled
    inside = nodes["village"] == "Village 3"
    changed = flipped(nodes, inside.arg_true().to_list()[::every])
    before, after = (fit(table, edges, across=across, skip="limited").rows for table in (nodes, changed))
    columns = [*WITHOUT_OUTCOMES, "p_spread", "paper_partial", "paper_ica_partial", "paper_ica_leaders"]
    columns += ["tell_first"] * (across == "drop")
    assert_frame_equal(after.filter(inside)[columns], before.filter(inside)[columns], check_exact=True)
    assert (after["p_none"] != before["p_none"]).any()


def test_the_papers_full_model_never_sees_a_households_own_outcome(tangled, fit):
    nodes, edges = tangled
    before, after = (
        fit(table, edges, skip="limited,spread").rows["paper_full"] for table in (nodes, flipped(nodes, [7]))
    )
    assert before[7] == after[7]


def test_an_unknown_outcome_is_not_read_as_no(fit):
    nodes, edges, _ = simulate(8, 150, np.random.default_rng(1))
    last, rate = pl.col("village") == "Village 8", nodes["joined"].mean()
    blanked = nodes.with_columns(pl.when(~last, pl.col("household") % 3 > 0).then("joined"))
    result = fit(blanked, edges)
    assert result.rows["p_full"].filter(blanked["joined"].is_null()).mean() == pytest.approx(rate, abs=0.04)
    new = result.rows.filter(last)
    assert (
        new["joined"].is_null().all() and new["fold"].is_null().all() and new["p_full"].equals(new["p_ica"])
    )
    as_no = result.model.score(blanked.fill_null(0), edges).rows.filter(last)
    assert as_no["p_full"].mean() < new["p_full"].mean() - 0.05


@pytest.fixture(scope="module")
def persons(villages):
    """Three housemates to a household, all tied to each other, with an outcome that is pure chance."""
    nodes, edges, _ = villages
    rng = np.random.default_rng(3)
    nodes = nodes.with_columns(joined=rng.random(len(nodes)) < 0.4).cast({"joined": int})
    people = pl.concat([nodes.with_columns(person=3 * pl.col("household") + k) for k in range(3)])
    home = [
        nodes.select(
            "village", source=3 * pl.col("household") + k, target=3 * pl.col("household") + (k + 1) % 3
        )
        for k in range(3)
    ]
    away = edges.select("village", pl.col("source", "target") * 3 + pl.Series(rng.integers(0, 3, len(edges))))
    return people, pl.concat([*home, away])


def test_housemates_who_share_an_outcome_are_recognised_and_never_used(persons, fit):
    def accuracy(result):
        return result.accuracy.filter(scheme="folds", model="p_full")["optimistic_accuracy"].item()

    people, ties = persons
    guarded = fit(people, ties, id="person")
    assert guarded.model.household == ("household",)
    assert accuracy(guarded) < 0.6 < 0.85 < accuracy(fit(people, ties, id="person", household="person"))
    family = (people["village"] == "Village 2") & (people["household"] == 5)
    after = fit(flipped(people, family.arg_true().to_list()), ties, id="person").rows
    assert after["p_full"].filter(family).equals(guarded.rows["p_full"].filter(family))


@pytest.mark.parametrize(
    "options", [{"across": "keep"}, {"group": None, "exclude": "village"}, {"folds": 2}], ids=str
)
def test_the_share_without_oneself_is_not_mistaken_for_a_signal(tangled, fit, options):
    """With one network, or villages of equal take-up, that share mirrors a household's own outcome."""
    nodes, edges = tangled
    luck = pl.Series(np.random.default_rng(0).random(len(nodes)))
    nodes = nodes.with_columns(luck=luck).with_columns(
        joined=pl.col("luck").rank().over("village") <= pl.len().over("village") * 0.3
    )
    accuracy = fit(nodes.drop("luck"), edges, **options).accuracy.filter(scheme="folds", model="p_full")
    assert accuracy["skill"].item() > -0.1 and accuracy["auc"].item() < 0.6


def test_disclosure_counts_households_where_rows_are_persons(persons, fit, tmp_path):
    people, ties = persons
    # Eighteen persons, but six households.
    people = people.with_columns(
        faith=pl.when(pl.col("household") == 1).then(pl.lit("Rare")).otherwise(pl.lit("Usual"))
    )
    result = fit(people, ties, id="person")
    assert "faith: Rare" in result.tables["effects"]["feature"]
    assert "Rare" not in (result.save(tmp_path).parent / "tables" / "effects.csv").read_text()


@pytest.mark.parametrize(
    ("few", "usual", "blanks"),
    [([1, 1, 1], 0, 30), ([1, 2, 5], 0, 0), ([-1, 1, 1], 0, 0), ([7, 8, 9], None, 0)],
)
def test_a_number_that_sets_three_households_apart_is_not_published(
    villages, fit, tmp_path, few, usual, blanks
):
    nodes, edges, _ = villages
    rare = pl.Series(few + [usual] * (len(nodes) - len(few) - blanks) + [None] * blanks)
    result = fit(nodes.with_columns(rare=rare), edges)
    assert "rare" in result.tables["effects"]["feature"]
    shared = pl.read_csv(result.save(tmp_path).parent / "tables" / "effects.csv")["feature"]
    assert "rooms" in shared
    assert not {"rare", "rare, among neighbours"} & set(shared)


def test_a_kind_of_tie_is_not_published_on_the_strength_of_the_undecided(villages, fit, tmp_path):
    nodes, edges, _ = villages
    first = nodes.head(20)
    chain = first.select(
        "village", source="household", target=pl.col("household").shift(), relation=pl.lit("rare")
    )
    # Of the twenty who have such a tie, two have chosen.
    nodes = nodes.with_columns(pl.when(~pl.int_range(pl.len()).is_between(2, 19)).then("joined"))
    result = fit(nodes, pl.concat([edges, chain.drop_nulls()], how="diagonal_relaxed"))
    assert result.tables["relations"].filter(relation="rare")["evidence"].item() == 2
    tables = result.save(tmp_path).parent / "tables"
    for name in ("effects.csv", "relations.csv"):
        shared = (tables / name).read_text()
        assert "visits" in shared and "rare" not in shared


def test_one_large_household_is_not_a_count_to_publish(persons, fit, tmp_path):
    people, ties = persons
    # Thirty persons with an unknown outcome, all of one household.
    large = (pl.col("village") == "Village 1") & (pl.col("household") <= 10)
    people = people.with_columns(
        pl.when(~large).then("joined"), household=pl.when(large).then(1).otherwise("household")
    )
    result = fit(people, ties, id="person", household="household", items="household,rooms")
    assert dict(result.tables["network"].rows())["persons with an unknown outcome"] == 30
    shared = pl.read_csv(result.save(tmp_path).parent / "tables" / "network.csv")
    assert shared.filter(what="persons with an unknown outcome")["count"].count() == 0
    assert not any("household" in name for name in result.tables["effects"]["feature"])
    assert (
        result.output().usage.households
        == people.drop_nulls("joined").select("village", "household").n_unique()
    )
