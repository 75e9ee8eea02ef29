import numpy as np
import polars as pl
import pytest

from benchmarks.network_compare_validity import CHAIN, backgrounds, chain, changed, frame, poorer_backgrounds
from hardship import fit_network
from hardship.analyses.network.compare.selectors import Selectors
from hardship.analyses.network.options import NetworkOptions
from hardship.analyses.network.report.differences import given_the_picking
from hardship.errors import InputError
from hardship.sample import assign_roles, read_sample
from hardship.tables import as_table


def searched(data, columns, **options):
    return fit_network(data, **{"subgroups": columns, "permutations": 199, "jobs": 1} | options).subgroups()


def selectors_of(data):
    roles = assign_roles(as_table(data, NetworkOptions()))
    return Selectors.of(read_sample(roles, data.columns), sorted(data.columns))


def exceptional(result):
    return result.tables["subgroups"].filter("exceptional")["subgroup"].to_list()


@pytest.fixture(scope="module")
def planted():
    return backgrounds(np.random.default_rng(1), 1.2)


def test_a_planted_subgroup_is_found_with_its_edge_and_without_echoes(planted):
    result = searched(planted, "age,type,district")
    assert exceptional(result) == ["age = young and type = single parent"]
    edges = result.tables["subgroup_edges"].filter("differs")
    assert edges.select("a", "b", "together").rows() == [("x00", "x04", "more")]
    assert edges["difference"][0] == pytest.approx(1.2, abs=0.35)


@pytest.mark.parametrize("sign", [1, -1])
def test_an_edge_is_clear_only_if_its_interval_excludes_1(sign):
    z = sign * np.array([3.21, 3.7, 12.0, 1.0])
    ends = {"ratio_low": np.exp(0.2 * (z - 1.96)), "ratio_high": np.exp(0.2 * (z + 1.96))}
    edges = pl.DataFrame({"difference": 0.2 * z, "z": z, "differs": np.abs(z) > 3.2, **ends})
    edges = given_the_picking(edges, 3.2, 3.6)
    assert edges["clear"].to_list() == [False, True, True, False]
    # The joint interval's end just past the bar; the plain one far beyond it, or where nothing was picked.
    near = sign * np.log(edges["ratio_low" if sign > 0 else "ratio_high"]) / 0.2
    np.testing.assert_allclose(near, [3.21 - 3.6, 3.7 - 3.6, 12 - 1.96, 1 - 1.96], atol=1e-3)


def test_prevalences_alone_make_no_subgroup_exceptional():
    # Taken as one network, the rest of any subgroup would have edges that none of its parts has.
    rng = np.random.default_rng(2)
    parts = [frame(chain(-3.5 + age, 30_000, rng), age=pl.lit(f"age {age}")) for age in range(3)]
    assert exceptional(searched(pl.concat(parts), "age")) == []


def test_need_alone_makes_no_subgroup_exceptional():
    data = pl.concat(poorer_backgrounds(np.random.default_rng(seed)) for seed in range(8))
    assert exceptional(searched(data, "age,type")) == []
    assert exceptional(searched(data, "age,type", test="score"))


def test_significance_allows_for_the_search():
    best = searched(backgrounds(np.random.default_rng(3)), "age,type,district").search.subgroups[0]
    assert best.round.statistics[0] > 2.8
    assert best.p > 0.05


def test_two_subgroups_are_found_in_turn_and_a_number_is_cut_at_a_round_value():
    rng, parts = np.random.default_rng(4), []
    for band in range(5):
        for tenure in ("owner", "tenant"):
            weights = changed(changed(CHAIN, (0, 4), 1.2 * (band < 2)), (2, 7), -1.2 * (tenure == "tenant"))
            income = rng.uniform(9990 + 10_000 * band, 19_990 + 10_000 * band, 3000)
            parts.append(frame(chain(-1.8, 3000, rng, weights), income=income, tenure=pl.lit(tenure)))
    found = exceptional(searched(pl.concat(parts), "income,tenure", subgroup_depth=1))
    assert sorted(found) == ["income under 30,000", "tenure = owner"]


def test_order_jobs_and_adjusting_for_a_searched_column_change_nothing(planted):
    data = planted.drop("district")
    usual = searched(data, "age,type").search.subgroups[0]
    shuffled = data.sample(fraction=1, shuffle=True, seed=1).select(data.columns[::-1])
    other = searched(shuffled, "type,age", jobs=2).search.subgroups[0]
    np.testing.assert_allclose(other.round.statistics, usual.round.statistics, atol=1e-6)
    np.testing.assert_allclose(other.round.replicates, usual.round.replicates, atol=1e-4)
    adjusted = searched(data, "age,type", adjust="age").search.subgroups[0]
    np.testing.assert_allclose(adjusted.edges.z, usual.edges.z, atol=1e-6)


def test_each_candidate_is_what_its_description_says():
    rng = np.random.default_rng(5)
    data = pl.DataFrame({"size": rng.integers(1, 5, 2000), "sex": rng.choice(["f", "m", ""], 2000)})
    selectors = selectors_of(data)
    found = selectors.candidates(np.ones(len(selectors.sizes), bool), 2, 20, 10)
    words = {"up to": "<=", "from": ">=", "unknown": "= ''", "= f": "= 'f'", "= m": "= 'm'"}
    for candidate in found:
        query = candidate.description
        for word, sql in words.items():
            query = query.replace(word, sql)
        assert (
            candidate.cells[selectors.cell].tolist() == data.select(pl.sql_expr(query)).to_series().to_list()
        )
    # Three sexes; four sizes and two ranges, of which one is the other's rest; and their 3 × 8 pairs.
    assert len(found) == 3 + 5 + 3 * 8


def test_a_mostly_zero_amount_and_a_blank_are_conditions():
    data = pl.DataFrame({"debt": [0.0] * 900 + list(np.linspace(500, 9000, 60)) + [None] * 40})
    selectors = selectors_of(data)
    found = selectors.candidates(np.ones(len(selectors.sizes), bool), 1, 20, 10)
    assert sorted(selectors.sizes @ candidate.cells for candidate in found) == [40, 60, 900]


@pytest.mark.parametrize("rare", ["evicted", "was_evicted"])
@pytest.mark.parametrize(("holders", "members"), [(1, 1), (9, 1), (9, 3), (10, 1), (10, 3)])
def test_no_condition_leaves_out_only_a_few_households(rare, holders, members):
    """The evicted tenants go against the tenants' link, so the subgroup is better without them."""
    rng, row = np.random.default_rng(1), np.arange(1500)
    rents, given = row % 2 == 0, rng.random((1500, 4)) < 0.3
    given[:, 1] = np.where(rents & (rng.random(1500) < 0.5), given[:, 0], given[:, 1])
    given[0 : 2 * holders : 2] = [1, 0, 0, 0]
    evicted = np.where(rents, row < 2 * holders, row < 100)
    homes = pl.DataFrame(given, list("abcd"), orient="row").with_columns(
        home=row, tenure=np.where(rents, "rent", "own"), **{rare: evicted}
    )
    data = pl.concat([homes] * members)
    result = searched(data, ["tenure", rare], items="a,b,c,d", household="home")
    assert (rare in exceptional(result)[0]) == (holders >= 10)


@pytest.mark.parametrize("few", [9, 10])
@pytest.mark.parametrize("values", [["own", "rent", None], [1, 3, 2]])
def test_a_rare_answer_does_not_choose_between_a_subgroup_and_its_rest(values, few):
    selectors = selectors_of(pl.DataFrame({"x": [values[0]] * 300 + [values[1]] * 400 + [values[2]] * few}))
    found = selectors.candidates(np.ones(3, bool), 1, 20, 10)
    assert [selectors.sizes @ candidate.cells for candidate in found] == (
        [300] if few < 10 else [300, 310 if values[2] else 400]
    )


def test_the_names_of_columns_do_not_choose_between_alike_subgroups_of_one_size():
    cells = {(1, 1, 0): 200, (1, 0, 0): 3, (0, 1, 1): 3, (0, 0, 0): 400, (0, 0, 1): 100}
    rows, searched_rows = np.repeat(list(cells), list(cells.values()), axis=0), []
    for names in ("abc", "bac"):
        selectors = selectors_of(pl.DataFrame(rows, list(names), orient="row"))
        found = selectors.candidates(np.ones(len(cells), bool), 1, 20, 10)
        searched_rows.append([candidate.cells[selectors.cell].tolist() for candidate in found])
    assert len(searched_rows[0]) == 2
    assert searched_rows[0] == searched_rows[1]


def test_faults_name_their_remedy(planted):
    with pytest.raises(InputError, match="Lower --min-subgroup"):
        searched(planted, "age,type,district", min_subgroup=9000)
    with pytest.raises(InputError, match="'blank' is empty"):
        searched(planted.with_columns(blank=None), "blank", items="x*")
    rng = np.random.default_rng(0)
    many = planted.with_columns(**{f"z{k}": rng.normal(size=len(planted)) for k in range(6)})
    with pytest.raises(InputError, match="lower --subgroup-depth"):
        searched(many, "z*", items="x*", subgroup_depth=4)
