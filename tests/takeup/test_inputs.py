import numpy as np
import polars as pl
import pyreadstat
import pytest
from polars.testing import assert_frame_equal

from benchmarks.simulated.takeup import simulate
from hardship.errors import InputError
from hardship.options import ReadOptions
from hardship.sample.recognition import find_households
from hardship.tables import as_table


def predictions(result):
    return result.rows.sort("village", pl.col("household").cast(int)).select("p_none", "p_ica", "p_full")


@pytest.fixture(scope="module")
def plain(villages, fit):
    return predictions(fit(*villages[:2]))


def test_loops_repeats_reversals_order_and_jobs_change_nothing(villages, fit, plain):
    nodes, edges, _ = villages
    reverse = edges.rename({"source": "target", "target": "source"}).select(edges.columns)
    messy = pl.concat([reverse, edges.head(200), edges.head(50).with_columns(target="source")])
    shuffled = nodes.sample(fraction=1, shuffle=True, seed=1).select(reversed(nodes.columns))
    result = fit(shuffled.to_pandas(), messy.sample(fraction=1, shuffle=True, seed=1).to_pandas(), jobs=2)
    assert result.rows["household"].cast(int).equals(shuffled["household"])
    assert_frame_equal(predictions(result), plain, abs_tol=1e-9)


def test_the_papers_selection_ignores_the_order_of_columns(villages, fit):
    nodes = villages[0].with_columns(twin=pl.col("roof"))
    one, other = (fit(frame, villages[1], skip="limited,spread,tell") for frame in (nodes, nodes[:, ::-1]))
    assert_frame_equal(one.tables["selection"], other.tables["selection"])


def test_missing_codes_spare_the_ids_of_ties(villages, fit, plain):
    assert_frame_equal(predictions(fit(*villages[:2], missing="38,-1")), plain)


def test_leaders_may_be_ticks_among_blanks(villages, fit, plain):
    nodes = villages[0].with_columns(pl.col("leader").replace(0, None))
    assert_frame_equal(predictions(fit(nodes, villages[1])), plain)


def test_odd_villages_simply_work(villages, fit, tmp_path):
    nodes, edges, _ = villages
    village = pl.col("village")
    nodes = nodes.with_columns(
        leader=pl.col("leader") * (village != "Village 1"),
        joined=pl.when(village == "Village 3").then(1).otherwise(pl.col("joined") * (village != "Village 2")),
    )
    nodes = pl.concat([nodes, nodes.head(1).with_columns(village=pl.lit("<all alone>"))])
    edges = edges.filter(
        village != "Village 4", (village != "Village 5") | (pl.col("source") // 9 == pl.col("target") // 9)
    )
    result = fit(nodes, edges, skip="none", folds=7, compare="pcr,svm_rbf")
    found = result.rows.select("p_none", "p_ica", "p_full", "p_spread", "paper_full").to_numpy()
    assert ((found >= 0) & (found <= 1)).all()
    assert result.save(tmp_path).exists()


def test_two_villages_work_when_one_has_no_joiner_and_there_are_no_traits(villages, fit):
    nodes, edges, _ = villages
    nodes = nodes.filter(pl.col("village") <= "Village 2").select(
        "village", "household", "leader", joined=pl.col("joined") * (pl.col("village") == "Village 1")
    )
    result = fit(nodes, edges, listed_only=True, skip="none", compare="pcr,svm_linear,svm_rbf,boosting")
    assert np.isfinite(result.rows.select("p_none", "p_ica", "p_full").to_numpy()).all()
    assert result.output().sections


def test_ties_may_name_by_label_the_villages_that_a_labelled_file_codes(villages, fit, plain, tmp_path):
    nodes, edges, _ = villages
    coded = nodes.with_columns(pl.col("village").str.tail(1).cast(int)).to_pandas()
    labels = {"village": {code: f"Village {code}" for code in range(1, 7)}}
    pyreadstat.write_sav(coded, tmp_path / "nodes.sav", variable_value_labels=labels)
    assert_frame_equal(predictions(fit(tmp_path / "nodes.sav", edges)), plain, abs_tol=1e-9)


def test_a_condition_of_joining_is_not_taken_for_the_outcome(villages, fit):
    nodes, edges, _ = villages
    eligible = (pl.col("joined") == 1) | (pl.col("household") % 4 == 0)
    assert fit(nodes.with_columns(eligible=eligible), edges).tables["effects"]["feature"][0] == "eligible"


@pytest.mark.parametrize("years", [5, 30])
def test_the_year_of_joining_is_not_taken_for_the_household(fit, years):
    nodes, edges, _ = simulate(25, 40, np.random.default_rng(0))
    joined = pl.Series(np.random.default_rng(1).random(len(nodes)) < 0.65)
    year = pl.when("joined").then(pl.col("household") % years + 1).otherwise(years + 1)
    nodes = nodes.with_columns(joined=joined).with_columns(year=year)
    with pytest.raises(InputError, match="'year' gives 'joined' away"):
        fit(nodes, edges)
    assert fit(nodes, edges, exclude="year").options.household == ()


def test_households_are_found_where_the_poor_have_the_first_numbers():
    rng, (village, number) = np.random.default_rng(0), np.divmod(np.arange(600), 10)
    answers = {f"q{k}": rng.random(600) < np.where(number < 5, 0.85, 0.15) for k in range(5)}
    homes = pl.DataFrame({"village": village, "dwelling": number + 1, **answers})
    persons = as_table(homes[np.repeat(np.arange(600), rng.integers(1, 6, 600))], ReadOptions())
    assert find_households(persons, list(answers), ["village"]) == ("dwelling",)
    with pytest.raises(InputError, match=r"'dwelling'.*--household"):
        find_households(persons.select(["village", "dwelling", "q0"]), ["q0"], ["village"])


def test_a_sampling_weight_is_no_trait_unless_it_is_named(villages, fit, plain):
    nodes, edges = villages[0].with_columns(weight=1 + pl.col("household") % 7), villages[1]
    with pytest.raises(InputError, match=r"'weight'.*sampling weights.*--exclude weight"):
        fit(nodes, edges)
    assert_frame_equal(predictions(fit(nodes, edges, exclude="weight")), plain)
    assert "weight" in fit(nodes, edges, items="*,weight").tables["effects"]["feature"]


def test_ids_and_villages_that_lost_their_leading_zeros_keep_their_ties(villages, fit):
    nodes, edges = (one.with_columns(pl.col("village").str.tail(1).cast(int)) for one in villages[:2])
    padded = nodes.with_columns(pl.col("village", "household").cast(str).str.zfill(2))
    found, expected = (fit(one, edges, listed_only=True, splits=[[1, 2]]) for one in (padded, nodes))
    assert_frame_equal(found.tables["network"], expected.tables["network"])
    assert_frame_equal(predictions(found), predictions(expected), abs_tol=1e-9)


def test_pairs_without_a_tie_are_not_read_as_ties(villages, fit, plain):
    nodes, edges, _ = villages
    pairs = nodes.select("village", source="household").join(
        nodes.select("village", target="household"), "village"
    )
    with pytest.raises(InputError, match=r"'lends'.* is 0, no or blank in"):
        fit(nodes, pairs.with_columns(lends=pl.col("source") == pl.col("target") + 1))
    with pytest.raises(InputError, match=r"'lends'.* is 0, no or blank in"):
        fit(nodes, pairs.with_columns(lends=pl.when(pl.col("source") == pl.col("target") + 1).then(1)))
    with pytest.raises(InputError, match=r"'weight'.* is 0, no or blank in"):
        fit(nodes, edges.with_columns(weight=(pl.col("source") % 3).cast(str) + ".00"))
    assert_frame_equal(predictions(fit(nodes, edges.with_columns(weight=2, wave=0))), plain)


def test_a_column_of_one_and_two_is_not_called_yes_against_no(villages, fit):
    nodes = villages[0].with_columns(phone=pl.col("household") % 2, radio=1 + pl.col("household") // 2 % 2)
    per = dict(fit(nodes, villages[1]).tables["effects"].select("feature", "per").rows())
    assert per["phone"] == per["Is a leader"] == "yes against no"
    assert per["radio"] == "the higher value against the lower"


def test_a_blank_leaves_an_odds_ratio_one_of_yes_against_no(villages, fit):
    nodes, edges, _ = villages
    phone = (np.random.default_rng(0).random(len(nodes)) < 0.2 + 0.4 * nodes["joined"].to_numpy()).tolist()
    whole, gapped = (
        fit(nodes.with_columns(phone=pl.Series(cells).cast(int)), edges)
        .tables["effects"]
        .filter(feature="phone")
        .row(0, named=True)
        for cells in (phone, [None, *phone[1:]])
    )
    assert gapped["per"] == "yes against no"
    assert gapped["odds_ratio"] == pytest.approx(whole["odds_ratio"], rel=0.05)


def test_duplicate_ids_are_counted_and_named(villages, fit):
    nodes, edges, _ = villages
    with pytest.raises(
        InputError, match="2 duplicate ids in 4 rows: '1 in village Village 1', '2 in village"
    ):
        fit(pl.concat([nodes, nodes.head(2)]), edges)
    with pytest.raises(InputError, match="name the villages with --group"):
        fit(nodes, edges, group=None)
    with pytest.raises(InputError, match="needs the column 'village'"):
        fit(nodes, edges.drop("village"))


def test_ties_to_unknown_ids_are_counted_and_named_or_left_out(villages, fit, plain):
    nodes, edges, _ = villages
    stray = pl.concat([edges, edges.head(3).with_columns(target=pl.Series([998, 999, 999]))])
    with pytest.raises(
        InputError, match=r"3 ties to 2 unknown ids.*'998 in village Village 1'.*--listed-only"
    ):
        fit(nodes, stray)
    result = fit(nodes, stray, listed_only=True)
    assert_frame_equal(predictions(result), plain)
    assert dict(result.tables["network"].rows())["rows with an unlisted id, left out"] == 3
    with pytest.raises(InputError, match="No tie matches at all"):
        fit(nodes, edges.with_columns(pl.col("source") + 1000), listed_only=True)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({"joined": pl.col("joined").replace(0, None)}, {}, "--no joined=blank"),
        ({"joined": pl.lit(1)}, {}, "a model needs both"),
        (
            {"joined": pl.when(pl.col("village") == "Village 1").then("joined")},
            {},
            "known in only one village",
        ),
        ({"loan": pl.when(pl.col("joined") == 1).then("household")}, {}, "'loan' gives 'joined' away"),
        (
            {"loan": pl.when(pl.col("joined") == 1, pl.col("household") % 5 > 0).then("rooms")},
            {},
            "'loan' gives",
        ),
        ({"why_not": pl.when(pl.col("joined") == 0).then("work")}, {}, "'why_not' gives 'joined' away"),
        ({"village": pl.col("village").replace("Village 2", None)}, {}, "'village' is blank"),
        ({}, {"leader": "joined"}, "must be different columns"),
        ({}, {"budget": 0.2, "miss_cost": 3}, "either --budget or the costs"),
        ({}, {"splits": [["Village 9"]]}, "'Village 9'"),
        ({}, {"ends": "source"}, "Name two columns"),
        ({}, {"weight": "rooms"}, "no option 'weight'"),
        (
            {},
            {"panel": pl.DataFrame({"village": "Village 1", "t": [1], "share": [12]})},
            "shares from 0 to 1",
        ),
        (
            {},
            {"panel": pl.DataFrame({"village": "Village 1", "t": [2008], "share": [0.1]})},
            "Count the periods",
        ),
        (
            {},
            {"panel": pl.DataFrame({"village": "Village 1", "t": [1, 1], "share": 0.1})},
            "repeats 'period 1",
        ),
    ],
)
def test_faults_name_their_remedy(villages, fit, change, options, message):
    with pytest.raises(InputError, match=message):
        fit(villages[0].with_columns(**change), villages[1], **options)


def matrix_of(own, ids):
    matrix, place = np.zeros((len(ids), len(ids)), int), {one: row for row, one in enumerate(ids)}
    for source, target in own.select("source", "target").rows():
        matrix[place[source], place[target]] = 1
    return matrix


def test_adjacency_matrices_with_key_files_equal_the_edge_list(villages, fit, plain, tmp_path):
    nodes, edges, _ = villages
    for (village,), own in edges.group_by("village"):
        ids, suffix = (
            nodes.filter(village=village)["household"].shuffle(0).to_list(),
            village.replace(" ", "_"),
        )
        (tmp_path / f"key_HH_{suffix}.csv").write_text("\n".join(map(str, ids)))
        for (relation,), ties in own.group_by("relation"):
            np.savetxt(tmp_path / f"adj_{relation}_HH_{suffix}.csv", matrix_of(ties, ids), "%d", ",")
    assert_frame_equal(predictions(fit(nodes, tmp_path)), plain, abs_tol=1e-9)
    visits = fit(nodes, tmp_path / "adj_visits_*.csv", keys=tmp_path / "key_*.csv")
    assert_frame_equal(predictions(visits), predictions(fit(nodes, edges.filter(relation="visits"))))

    (tmp_path / "key_HH_Village_2.csv").write_text("1\n2\n")
    with pytest.raises(InputError, match="its key lists 2 ids"):
        fit(nodes, tmp_path)
    (tmp_path / "key_HH_Village_2.csv").unlink()
    with pytest.raises(InputError, match="needs one key file"):
        fit(nodes, tmp_path)
    with pytest.raises(InputError, match="give its key file with --keys"):
        fit(nodes, tmp_path / "adj_visits_HH_Village_1.csv")


def test_matrices_in_memory_equal_the_edge_list(villages, fit):
    nodes, edges, _ = villages
    keys = {village: own["household"].to_list() for (village,), own in nodes.group_by("village")}
    matrices = {village: matrix_of(edges.filter(village=village), ids) for village, ids in keys.items()}
    assert_frame_equal(
        predictions(fit(nodes, matrices, keys=keys)), predictions(fit(nodes, edges, relation=""))
    )


def test_an_id_may_have_several_columns_which_the_ties_share(villages, fit, plain):
    nodes, edges, _ = villages
    assert_frame_equal(predictions(fit(nodes, edges, id="village,household")), plain)
    # The same households twice, in two districts whose villages and ids are spelled alike.
    nodes, edges = (pl.concat(one.with_columns(district=k) for k in (1, 2)) for one in (nodes, edges))
    result = fit(nodes, edges, id="district,household")
    assert result.rows.columns[:3] == ["district", "household", "village"]
    alone = fit(*villages[:2]).tables["centrality"]["degree"].to_list()
    assert result.tables["centrality"]["degree"].to_list() == alone * 2
    assert not any("district" in name for name in result.tables["effects"]["feature"])
    assert result.model.score(nodes, edges).rows.height == nodes.height
    with pytest.raises(InputError, match="needs the column 'district'"):
        fit(nodes, edges.drop("district"), id="district,household")


def test_a_village_spelled_in_two_ways_is_one_cluster(villages, fit, plain):
    nodes, edges, _ = villages
    lower = pl.when(pl.col("household") % 2 == 0).then(pl.col("village").str.to_lowercase())
    result = fit(nodes.with_columns(village=lower.otherwise("village")), edges)
    assert result.households.villages.sample.design.degrees_of_freedom == 5
