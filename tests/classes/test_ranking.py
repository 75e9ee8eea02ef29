import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from scipy import stats

from hardship import InputError, rank_classes
from hardship.analyses.classes.kernels import (
    add_within,
    count_reaching,
    place_scores,
    search_scores,
    tally_places,
)
from hardship.analyses.classes.packed import Packed
from hardship.analyses.classes.ranking import Weightings

CHANCES = ["p_high", "p_medium", "p_low"]


def scores_of(frame, result):
    """Every person's score (draws, people) under the result's weightings, in double precision."""
    weights = np.vstack(list(result.ranks.ranking.weightings))
    patterns, inverse = np.unique(frame[result.ranks.people.names].to_numpy(), axis=0, return_inverse=True)
    return (weights @ patterns.T)[:, inverse]


def positions(scores, mass, tie_share):
    higher, equal = (compare(scores[:, None, :], scores[:, :, None]) for compare in (np.greater, np.equal))
    return higher @ mass + tie_share * (equal @ mass)


@given(
    st.integers(0, 2**32), st.integers(1, 160), st.sampled_from([1, 2, 5, 1000]), st.sampled_from([0.0, 0.5])
)
def test_kernels_match_counting_every_pair(seed, n, levels, tie_share):
    rng = np.random.default_rng(seed)
    scores = (rng.integers(levels, size=(7, n)) ** rng.integers(1, 4)).astype(np.float32)
    mass = rng.integers(0, 4, n).astype(float) ** 3
    limits = np.sort(rng.integers(0, 2 * mass.sum() + 3, 6)) / 2 + 0.1
    cuts, counts = np.empty((7, 6), np.float32), np.zeros((6, n), np.uint16)
    search_scores(scores, mass, limits, tie_share, cuts)
    count_reaching(scores, cuts, counts)
    expected = (positions(scores, mass, tie_share) < limits[:, None, None]).sum(axis=1)
    assert np.array_equal(counts, expected)
    places, tally = np.empty((7, n), np.uint16), np.zeros((n, 7), np.uint16)
    place_scores(scores, mass, limits, tie_share, places)
    tally_places(places, tally)
    add_within(tally, np.arange(n), counts)
    assert np.array_equal(counts, 2 * expected)


@pytest.mark.parametrize(("yes_no", "graded", "draws"), [(32, 0, 64), (41, 4, 52), (90, 9, 1), (0, 3, 5)])
def test_packed_answers_score_as_their_matrix_does(yes_no, graded, draws):
    rng = np.random.default_rng(0)
    is_graded = rng.permutation(yes_no + graded) < graded
    degrees, weights = (
        rng.random(s, np.float32) for s in ((len(is_graded), 10_001), (draws, len(is_graded)))
    )
    degrees[~is_graded] = degrees[~is_graded].round()
    packed, scores = Packed.of(degrees, is_graded), np.empty((draws, 10_001), np.float32)
    packed.scorer()(weights, scores)
    assert np.array_equal(packed.dense(), degrees)
    np.testing.assert_allclose(scores, weights @ degrees.astype(float), rtol=1e-6)
    np.testing.assert_allclose(packed.sums(weights[0].astype(float)), weights[0] @ degrees.astype(float))


@pytest.mark.parametrize(("ties", "method"), [("mid", "average"), ("paper", "min")])
def test_rank_matrix_and_intervals_match_brute_force_with_ties(answers, ties, method):
    frame = answers(40, items=5)
    assert frame.is_duplicated().sum() > 10
    result = rank_classes(frame, draws=600, ties=ties)
    ranks = stats.rankdata(-scores_of(frame, result), method, axis=1)
    expected = np.maximum(1 - np.abs(ranks[:, :, None] - np.arange(1, 41)), 0).mean(axis=0)
    assert result.rank_matrix().drop("row").to_numpy() == pytest.approx(expected, abs=1e-12)
    quantiles = np.quantile(ranks, [0.025, 0.5, 0.975], axis=0, method="inverted_cdf")
    assert np.array_equal(result.rows["rank_low", "rank", "rank_high"].to_numpy().T, quantiles)


@pytest.mark.parametrize("ties", ["mid", "paper"])
def test_weighted_class_probabilities_match_brute_force(answers, ties):
    frame = answers(90).with_columns(w=np.random.default_rng(1).lognormal(size=90))
    frame = frame.with_columns(q0=pl.Series(np.arange(90) % 5 / 4))
    result = rank_classes(frame, weight="w", draws=700, boundaries="20%,0.55", ties=ties)
    scores, mass = scores_of(frame, result), frame["w"].to_numpy() / frame["w"].sum()
    drawn = np.digitize(positions(scores, mass, 0.5 * (ties == "mid")), [0.2, 0.55])
    drawn[(scores == 0) & (ties == "mid")] = 2
    expected = np.column_stack([(drawn == k).mean(axis=0) for k in range(3)])
    assert result.probabilities[CHANCES].to_numpy() == pytest.approx(expected, abs=1e-12)
    level = expected >= expected.max(axis=1, keepdims=True) - 0.03 * (ties == "mid") - 1e-12
    assert result.rows["class"].to_list() == [("high", "medium", "low")[k] for k in level.argmax(axis=1)]


def test_a_large_files_intervals_enclose_the_exact_ones_within_a_hundredth(answers):
    frame = answers(2550, items=14)
    result = rank_classes(frame, draws=200)
    ranks = stats.rankdata(-scores_of(frame, result), axis=1)
    low, median, high = np.quantile(ranks, [0.025, 0.5, 0.975], axis=0, method="inverted_cdf")
    for margin in (low - result.rows["rank_low"].to_numpy(), result.rows["rank_high"].to_numpy() - high):
        assert 0 <= margin.min() <= margin.max() <= 27
    assert np.abs(result.rows["rank"].to_numpy() - median).max() <= 14.5
    with pytest.raises(InputError, match="limit is 1,000"):
        result.rank_matrix()


def test_the_seventy_percent_who_lack_nothing_are_low(answers):
    poor = answers(900).filter(pl.sum_horizontal(pl.all()) > 0).head(300)
    frame = pl.concat([poor, poor.head(1).select(pl.all() * 0).sample(700, with_replacement=True)])
    for boundaries in ("1/3,2/3", "0.7,0.9"):
        rows = rank_classes(frame, draws=500, boundaries=boundaries).rows.tail(700)
        assert set(rows["class"]) == {"low"}
        assert set(rows["p_low"]) == {1}
    assert set(rank_classes(frame, draws=500, ties="paper").rows.tail(700)["class"]) == {"high"}


def test_tick_boxes_are_refused_until_their_blanks_have_a_meaning(answers):
    """Drawing their blanks from the answers given would make every one a yes."""
    frame = answers(200)
    ticked = frame.select(pl.all().replace(0, None))
    result = rank_classes(frame, draws=200)
    model = result.with_network().model
    for use in (rank_classes, model.score):
        with pytest.raises(InputError, match="as a tick box does"):
            use(ticked)
    assert_frame_equal(rank_classes(ticked, no="blank", draws=200).rows, result.rows)
    assert_frame_equal(model.score(ticked, no="blank").rows, model.score(frame).rows)
    with pytest.raises(InputError, match="should hold yes or no"):
        model.score(frame * 0.5)


def test_one_blank_does_not_make_poor_someone_who_otherwise_lacks_nothing(answers):
    poor = answers(900).filter(pl.sum_horizontal(pl.all()) > 0).head(250)
    clean = poor.head(1).select(pl.all() * 0)
    frame = pl.concat([poor, *[clean] * 749, clean.with_columns(q0=pl.lit(None, pl.Int64))])
    row = rank_classes(frame, draws=500).rows.row(-1, named=True)
    assert row["class"] == "low"
    assert 0 < row["p_high"] < 0.2
    assert row["rank"] > 600


def test_a_blank_lies_between_no_and_yes_and_follows_the_other_answers(answers):
    extra = [[1, 1, 0, 0, 0, 0, last, last] for last in (0, None, 1)] + [
        [1] * 3 + [None] * 5,
        [1] + [None] * 7,
    ]
    frame = answers(500)
    result = rank_classes(pl.concat([frame, pl.DataFrame(extra, frame.schema, orient="row")]), draws=500)
    no, blank, yes, all_it_answered, hardly_answered = result.rows.tail(5).to_dicts()
    assert no["rank"] > blank["rank"] > yes["rank"]
    assert all_it_answered["class"] == "high"
    assert (hardly_answered["class"], hardly_answered["p_high"], hardly_answered["answered"]) == (
        None,
        None,
        1,
    )
    assert result.output().usage.left_out["with too few answers for a class"] == 1


def test_results_depend_neither_on_the_names_nor_on_the_order_of_columns(answers):
    """With blanks, degrees, and two pairs of columns that are equally common."""
    frame = answers(400, items=7).with_columns(q1=pl.col("q0").shuffle(0), q2=pl.col("q3") * 0.5)
    frame = frame.with_columns(
        q4=pl.when(pl.int_range(400) % 7 > 0).then("q4"), q6=pl.col("q5").reverse(), g=np.arange(400) % 2
    )
    new_names = dict(zip(frame.columns[:7], "gfbedac", strict=True))

    def fit(data):
        result = rank_classes(data, by="g", draws=300, folds=2, lengths=2, jobs=1)
        return result.with_questionnaire().with_classifier().with_network()

    new_names = {old: 2 * new for old, new in new_names.items()}
    plain, other = fit(frame), fit(frame[frame.columns[::-1]].rename(new_names))
    assert_frame_equal(plain.rows, other.rows, check_exact=True)
    for name in ("groups", "accuracy", "card_classes"):
        assert_frame_equal(plain.tables[name], other.tables[name], check_exact=True)
    for name, columns in {"card": ["indicator", "label"], "network_arcs": ["from", "to"]}.items():
        renamed = plain.tables[name].with_columns(pl.col(columns).replace(new_names))
        assert_frame_equal(renamed, other.tables[name])


def test_an_even_chance_goes_to_the_poorer_class_whatever_the_seed():
    """Whichever of the two problems weighs more is high, and the other medium."""
    frame = pl.DataFrame([(1, 1)] * 10 + [(1, 0)] * 30 + [(0, 1)] * 31 + [(0, 0)] * 29, orient="row")
    found = pl.concat(rank_classes(frame, seed=seed, jobs=1).probabilities[10:71] for seed in range(8))
    assert found["p_high"].to_numpy() == pytest.approx(0.5, abs=0.015)
    assert set(found["class"]) == {"high"}


def test_results_do_not_depend_on_jobs_order_or_the_scale_of_the_weights(answers):
    frame = answers(300).with_columns(w=np.arange(300) % 7 + 1.0, key=np.arange(300))

    def fit(data, jobs):
        result = rank_classes(data, id="key", weight="w", draws=1500, jobs=jobs).with_questionnaire()
        return result.rows.sort("key"), result.model.card, result.questionnaire.accuracy.tolist()

    shuffled = frame.sample(fraction=1, shuffle=True, seed=1)[frame.columns[::-1]]
    plain, other = fit(frame, 1), fit(shuffled.with_columns(pl.col("w") * 0.37), 3)
    assert_frame_equal(plain[0], other[0], check_exact=True)
    assert plain[1:] == other[1:]


def test_counts_equal_repeated_rows(answers):
    frame = answers(120).with_columns(n=np.arange(120) % 4)
    repeats = np.repeat(np.arange(120), frame["n"])
    counted = rank_classes(frame, count="n", draws=500)
    repeated = rank_classes(frame.drop("n")[repeats], draws=500)
    assert_frame_equal(counted.rows.drop("row")[repeats], repeated.rows.drop("row"))
    assert counted.with_questionnaire().model == repeated.with_questionnaire().model


def test_weights_are_uniform_on_the_simplex_unless_normalised():
    simplex, normalised = (np.vstack(list(Weightings(6, 5000, 1, flag))) for flag in (False, True))
    assert simplex.sum(axis=1) == pytest.approx(1)
    assert stats.kstest(simplex[:, 2], stats.beta(1, 5).cdf).pvalue > 0.01
    uniform = np.random.default_rng(0).random((5000, 6))
    assert stats.ks_2samp(normalised[:, 2], uniform[:, 0] / uniform.sum(axis=1)).pvalue > 0.01


def test_priorities_match_rejecting_the_weightings_that_break_them(answers):
    result = rank_classes(answers(50, items=5), draws=4000, priorities="q3,q0+q4")
    drawn = np.vstack(list(result.ranks.ranking.weightings))[:, np.argsort(result.ranks.people.names)]
    free = np.random.default_rng(0).dirichlet(np.ones(5), 120_000)

    def in_order(w):
        return (w[:, 3] >= w[:, [0, 4]].max(axis=1)) & (w[:, [0, 4]].min(axis=1) >= w[:, [1, 2]].max(axis=1))

    assert in_order(drawn).all()
    assert drawn.mean(axis=0) == pytest.approx(free[in_order(free)].mean(axis=0), abs=0.01)


def test_dimensions_weigh_the_same_however_many_indicators_they_have(answers):
    frame = answers(200, items=4)
    rules = {"indicators": {f"q{j}": {"dimension": "money" if j else "health"} for j in range(4)}}
    reduced = frame.select(health="q0", money=pl.mean_horizontal("q1", "q2", "q3"))
    for options in ({"weighting": "dimensions"}, {"priorities": "money"}):
        result = rank_classes(frame, rules=rules, draws=500, **options)
        expected = rank_classes(reduced, draws=500, priorities=options.get("priorities", ()))
        assert_frame_equal(result.rows.drop("answered"), expected.rows.drop("answered"))
