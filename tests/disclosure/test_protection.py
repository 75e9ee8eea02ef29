"""Complementary suppression on plain tables, and an intruder with linear programming who knows how they
add up."""

import itertools

import numpy as np
import polars as pl
import pytest
from scipy.optimize import linprog

from hardship.disclosure.figures import declare
from hardship.disclosure.gauss import Knowledge
from hardship.disclosure.protection import _Protection, _stacked, protect
from hardship.disclosure.system import build
from hardship.errors import InputError
from hardship.options import Options


def missing(table, column="n"):
    return table.filter(pl.col(column).is_null())["group"].to_list()


def test_too_few_inside_or_outside_is_withheld(tables):
    rows = tables.rows(tables.districts([0, 9, 10, 190, 191, 200]), ["district"], ["poor"])
    assert missing(tables.released([tables.counts(rows)], secondary=False)["counts"]) == list("ABEF")
    assert missing(
        tables.released([tables.counts(rows)], secondary=False, min_households=5)["counts"]
    ) == list("AF")


@pytest.mark.parametrize(
    ("poor", "withheld"),
    [
        ([3, 40, 50], "AB"),
        ([0, 40, 50], "AB"),
        ([199, 40, 50], "AB"),
        ([6, 7, 40, 50], "AB"),
        ([1, 3, 40, 50], "ABC"),
    ],
)
def test_the_smallest_other_district_covers_unless_the_small_ones_do(tables, poor, withheld):
    rows = tables.rows(tables.districts(poor), ["district"], ["poor"])
    assert missing(tables.released([tables.counts(rows)])["counts"]) == list(withheld)


def test_nesting_follows_from_the_rows(tables):
    frame = tables.districts([1, 60, 70, 20, 50, 45], region=list("NNNSSS"))
    assert missing(
        tables.released([tables.counts(tables.rows(frame, ["region", "district"], ["poor"]))])["counts"]
    ) == ["A", "B"]


def test_a_few_households_over_a_border_are_not_given_away(tables):
    frame = tables.districts([30, 60, 70, 50], region=list("NNSS"))
    moved = (pl.col("district") == "A") & pl.col("place").is_in([0, 100])
    frame = frame.with_columns(region=pl.when(moved).then(pl.lit("S")).otherwise("region"))
    found = tables.released([tables.counts(tables.rows(frame, ["region", "district"], ["poor"]))])["counts"]
    for column in ("n", "size"):
        gone = set(missing(found, column))
        assert gone & {"N", "A", "B"} and gone & {"S", "C", "D"}


def test_a_later_cutoff_never_costs_the_first_its_figure(tables):
    frame = tables.districts([30, 40, 50, 60], severe=[28, 20, 4, 25]).with_columns(
        severe=pl.col("place") < pl.col("severe")
    )
    rows = tables.rows(frame, ["district"], ["poor", "severe"])
    found = tables.released([tables.counts(rows, rank=(pl.col("mark") == "severe") * 1)])["counts"]
    assert missing(found.filter(mark="poor")) == []
    assert missing(found.filter(mark="severe")) == ["A", "C"]


def test_a_mean_score_does_not_give_away_the_highest_level(tables):
    frame = pl.DataFrame({"score": np.repeat([0, 2, 3], [300, 97, 3])}).with_columns(poor=pl.col("score") > 0)
    rows = tables.rows(frame, [], ["poor", "score"])
    sheets = [
        tables.counts(rows, "rate", ["poor"], rank=0),
        tables.counts(rows, "mean", ["poor"], also=["score"]),
    ]
    found = tables.released(sheets)
    assert (missing(found["rate"]), missing(found["mean"])) == ([], ["all"])


def test_two_analyses_that_differ_by_one_row_do_not_give_it_away(tables):
    rng = np.random.default_rng(0)
    frame = tables.districts([60, 70, 80]).with_columns(
        debt=rng.random(600) < 0.3, rent=rng.random(600) < 0.3
    )
    for row in (0, 150):
        first = tables.rows(frame, ["district"], ["poor", "debt"], keep=np.arange(600) != row)
        second = tables.rows(frame, ["district"], ["poor", "rent"])
        sheets = [tables.counts(first, "first")], [tables.counts(second, "second")]
        # Its other rates stand only while rounding hides their base.
        for exact, lost in (((), []), ("all", ["all", "A"])):
            found = tables.released(*sheets, exact=exact)
            assert missing(found["first"]) == [] and missing(found["second"].filter(mark="rent")) == lost
            assert missing(found["second"].filter(mark="poor")) == ["all", "A"]
            assert missing(found["second"].filter(mark="poor"), "size") == ["all", "A"]


def test_a_small_difference_stays_secret_when_another_chapter_cuts_it_in_two(tables):
    frame = tables.districts([24, 60, 70], 70 * np.array([1, 3, 3]), severe=[15, 30, 30]).with_columns(
        severe=pl.col("place") < pl.col("severe"), debt=pl.col("place") % 3 == 0
    )
    both = tables.rows(frame, ["district"], ["poor", "severe"])
    rank = (pl.col("mark") == "severe") * 1
    for dropped in ([0], [20], [0, 20, 50]):
        other = tables.rows(frame, [], ["debt"], keep=~np.isin(np.arange(frame.height), dropped))
        found = tables.released([tables.counts(both, rank=rank)], [tables.counts(other, "other")])["counts"]
        assert missing(found.filter(mark="poor")) == [] and "A" in missing(found.filter(mark="severe"))


def test_a_mean_score_and_its_error_do_not_give_away_the_lowest_level(tables):
    score = np.repeat([0, 2, 3, 4], [300, 3, 50, 60])
    frame = pl.DataFrame({"poor": score > 0, "excess": np.maximum(score - 2, 0)})
    rows = tables.rows(frame.with_columns(squared=pl.col("excess") ** 2), [], ["poor", "excess", "squared"])
    mean = tables.counts(rows, "mean", ["poor"], also=["excess"], rank=0)
    found = tables.released([mean, tables.counts(rows, "error", ["poor"], also=["excess", "squared"])])
    assert (missing(found["mean"]), missing(found["error"])) == ([], ["all"])


def test_a_dominated_amount_is_withheld_and_covered_by_enough(tables):
    frame = tables.districts([0] * 4, sizes=[50, 40, 3000, 3000], debt=[100.0, 110, 1000, 1100])
    frame = frame.with_columns(
        debt=pl.when(pl.int_range(pl.len()) == 0).then(5e5).otherwise(pl.col("debt") + pl.col("place"))
    )
    sheet = tables.means(tables.rows(frame, ["district"], amounts=["debt"]), "debt")
    assert missing(tables.released([sheet], secondary=False)["means"], "mean") == ["A"]
    assert set(missing(tables.released([sheet])["means"], "mean")) & {"C", "D"}
    assert missing(tables.released([sheet], dominance=1)["means"], "mean") == []


def test_households_are_counted_not_their_members(tables):
    frame = tables.districts([36, 80, 120]).with_columns(home=pl.int_range(pl.len()) // 4)
    for options, withheld in (({}, []), ({"household": "home"}, ["A", "B"])):
        rows = tables.rows(frame, ["district"], ["poor"], **options)
        assert missing(tables.released([tables.counts(rows)])["counts"]) == withheld


def test_the_checker_is_told_how_closely_a_cell_can_be_bounded(tables):
    sheet = tables.counts(tables.rows(tables.districts([3, 40, 50]), ["district"], ["poor"]))
    (decided,) = protect([declare([sheet], Options())], Options())
    assert (
        decided.filter(pl.col("decision") != "released").select("at_least", "at_most").rows() == [(0, 43)] * 2
    )


def test_figures_are_rounded_to_a_few_households_unless_asked_for(tables):
    def shown(poor, **policy):
        sheet = tables.counts(tables.rows(tables.districts([poor], 1500), [], ["poor"]))
        return tables.released([sheet], **policy)["counts"].select("n", "rate").row(0)

    assert {shown(poor, exact=()) for poor in (299, 300, 301)} == {(300, 0.2)}
    assert shown(301, exact="rate") == (300, pytest.approx(301 / 1500, rel=1e-5))
    assert shown(304, round_to=10) == (300, 0.2)


def recovered(tables, seed, **policy):
    """The counts under the threshold that follow from a release of nested and crossed groups and three
    classes."""
    rng = np.random.default_rng(seed)
    size = rng.integers(300, 1500)
    district, age = rng.choice(8, size, p=rng.dirichlet(np.full(8, 3))), rng.integers(0, 3, size)
    level = (rng.random((size, 2)) < rng.uniform(0.05, 0.5, 8)[district, None]).sum(axis=1)
    columns = {"district": district, "region": district // 3, "age": age, "both": district // 3 * 3 + age}
    marks = {"some": level >= 1, "severe": level == 2, "just one": level == 1}
    by = [name for name in columns if rng.random() < 0.7] or ["district"]
    sheet = tables.counts(tables.rows(pl.DataFrame(columns | marks), by, list(marks)[: rng.integers(1, 4)]))
    shown = tables.released([sheet], **policy)["counts"]

    d, a, k = np.array(list(itertools.product(range(8), range(3), range(3)))).T
    groups = {"district": d, "region": d // 3, "age": a, "both": d // 3 * 3 + a}
    kinds = {"some": k >= 1, "severe": k == 2, "just one": k == 1, "none": k == 0, "any": k >= 0}
    truth = np.bincount((district * 3 + age) * 3 + level, minlength=72)

    def inside(line):
        return True if line["by"] == "all" else groups[line["by"]] == int(line["group"])

    known = [
        (inside(line) & kinds[kind], line[column])
        for line in shown.to_dicts()
        for column, kind in (("n", line["mark"]), ("size", "any"))
        if line[column] is not None
    ]
    equations, values = np.array([row for row, _ in known], float), [value for _, value in known]
    secrets = {tuple(inside(line) & kind) for line in sheet.data.to_dicts() for kind in kinds.values()}
    small = [cell for cell in np.array(list(secrets), float) if cell @ truth < 10]
    return [
        cell @ truth
        for cell in small
        if -linprog(-cell, A_eq=equations, b_eq=values).fun < cell @ truth + 1 - 1e-6
    ]


def test_an_intruder_recovers_no_small_count(tables):
    assert [found for seed in range(25) if (found := recovered(tables, seed))] == []
    assert sum(bool(recovered(tables, seed, secondary=False)) for seed in range(6)) >= 3


@pytest.mark.parametrize("left_out", [0, 30])
def test_groups_that_cut_across_each_other_are_not_crossed_for_every_mark(tables, left_out):
    """Such cells tell nothing, and made a study of 1,500 households take over five minutes."""
    rng = np.random.default_rng(0)
    marks = {f"m{k}": rng.random(600) < 0.4 for k in range(20)}
    frame = pl.DataFrame(marks | {name: rng.integers(0, 12, 600) for name in ("ward", "band")})
    by_ward = tables.rows(frame, ["ward"], list(marks))
    by_band = tables.rows(frame, ["band"], ["m0"], keep=np.arange(600) >= left_out)
    by_tenth = tables.rows(frame.with_columns(pl.col("band").shuffle(0)), ["band"], ["m1"])
    declared = declare([tables.counts(rows) for rows in (by_ward, by_band, by_tenth)], Options())
    system = build(declared.populations, _stacked([declared], 0)[1], Options())
    # For each of the 41 kinds of cell, one crossing would take about 140.
    assert 41 * 12 < system.size < 41 * 140


def test_the_rows_that_a_chapter_lacks_are_protected_in_its_larger_groups(tables):
    """Wards A and B make up zone N, whose chapter lacks 3 + 4 of their poor. The other wards cross zones."""
    frame = tables.districts([30, 14, 45, 55, 14, 30], 60, ward=list("ABCCDE"), zone=list("NNSWWS"))
    place = frame["place"].to_numpy()
    keep = (place >= np.repeat([3, 4, 12, 12, 12, 5], 60)) & (place < np.repeat([56, 56, 60, 56, 56, 56], 60))
    released = tables.released(
        [tables.counts(tables.rows(frame, ["ward"], ["poor"]), "wards")],
        [tables.counts(tables.rows(frame, ["zone"], ["poor"], keep=keep), "zones")],
    )
    shown = [set(table.drop_nulls("n")["group"]) for table in released.values()]
    assert shown == [{"all", *"ABCDE"}, {"all", "W"}]


@pytest.mark.parametrize("seed", [2, 3, 24, 31])
def test_chapters_that_nest_only_within_a_district_do_not_show_its_few_rows_left_out(tables, seed):
    """The first lacks 2 rows that the second has, and the third cuts up what the second lacks."""
    frame, rng = tables.districts([20, 25, 30, 25, 20, 30], 70), np.random.default_rng(seed)
    kept = [rng.permutation(420) >= left_out for left_out in (2, 42, 105)]
    chapters = (tables.rows(frame, ["district"], ["poor"], keep=keep) for keep in kept)
    first, second, _ = tables.released(
        *([tables.counts(rows, str(k))] for k, rows in enumerate(chapters))
    ).values()
    for district in set(first.drop_nulls("size")["group"]) & set(second.drop_nulls("size")["group"]):
        one, other = (keep[frame["district"].to_numpy() == district] for keep in kept[:2])
        assert (other & ~one).any() or not 0 < (one & ~other).sum() < 10


def chapters_with_gaps(tables, chapters, gaps, size=600):
    """Each has its own item, grouping and rows."""
    rng = np.random.default_rng(0)
    frames = (
        pl.DataFrame({"ward": rng.integers(0, 5, size), "poor": rng.random(size) < 0.3})
        for _ in range(chapters)
    )
    frame = pl.concat(
        [own.rename(lambda name, k=k: f"{name}{k}") for k, own in enumerate(frames)], how="horizontal"
    )
    rows = (
        tables.rows(frame, [f"ward{k}"], [f"poor{k}"], keep=rng.random(size) > gaps) for k in range(chapters)
    )
    return [declare([tables.counts(own)], Options()) for own in rows]


def test_the_cells_of_small_parts_are_not_kept_up_to_date(tables):
    declared = chapters_with_gaps(tables, 5, 0.1)
    figures, cells = _stacked(declared, 0)
    system = build([rows for own in declared for rows in own.populations], cells, Options())
    for reader in _Protection(system, figures, cells, 10).readers:
        assert sum(map(bool, reader.solved.values())) < system.size / 10


@pytest.mark.parametrize("seed", range(20))
def test_assumed_identities_give_away_the_same_cells_as_learned_ones(seed):
    rng = np.random.default_rng(seed)
    vectors = [
        {int(cell): float(rng.choice([1, -1, 1 / 3])) for cell in rng.choice(40, rng.integers(1, 4), False)}
        for _ in range(35)
    ]
    households = rng.integers(0, 30, 40).tolist()
    secret_from = [-np.inf if count < 10 else np.inf for count in households]
    quick, plain = (Knowledge(households, range(40), households, secret_from, 0) for _ in range(2))
    quick.assume(vectors[:20], vectors[20:])
    for identity in vectors[:20]:
        plain.learn(plain.reduced(identity))
    for vector in vectors[20:]:
        (is_safe,) = {reader.betrayed(reader.reduced(vector), 0) is None for reader in (quick, plain)}
        for reader in (quick, plain) if is_safe else ():
            reader.learn(reader.reduced(vector))
        assert set(quick.known()) == set(plain.known())


def test_too_many_patterns_of_rows_left_out_are_refused(tables):
    with pytest.raises(InputError, match=r"patterns of which .* the limit is 500\. Use fewer chapters"):
        protect(chapters_with_gaps(tables, 12, 0.4, size=3000), Options())
