import numpy as np
import polars as pl
import pytest

import hardship
from hardship import InputError
from hardship.estimates import amount, share
from hardship.options import Options, PeriodOptions, SampleOptions
from hardship.rules.model import Rules
from hardship.sample import Grouping, assign_roles, read_sample
from hardship.sample.items import check_directions, choose_items
from hardship.tables import as_table, yes_no

ITEMS = ["a", "b", "c"]


class Asked(Options, SampleOptions, PeriodOptions):
    pass


def sample_of(source, design=None, by=(), answers=ITEMS, merge=False, **options):
    rules = design and Rules.parse({"design": design, "indicators": {"a": {"deprived": [1]}}})
    roles = assign_roles(as_table(source, Asked.parse(options)), rules=rules, answers=answers, timed=True)
    return read_sample(roles, answers, by=by, merge=merge).leave_out()


def households(count=480, seed=0):
    rng = np.random.default_rng(seed)
    effect = rng.normal(size=count // 8).repeat(8) + rng.normal(size=count)
    return pl.DataFrame(
        {
            "cluster": np.arange(count) // 8,
            "number": np.arange(count) % 8 + 1,
            "serial": np.arange(count) + 1000,
        }
        | {"members": rng.integers(1, 6, count), "rent": rng.lognormal(6, 0.5, count).round(2)}
        | {name: (effect + rng.normal(size=count) > 0.5) * 1 for name in ITEMS}
    )


def persons(frame):
    rows = frame[np.arange(frame.height).repeat(frame["members"])]
    return rows.with_columns(age=np.random.default_rng(1).integers(0, 90, rows.height))


def first_share(sample):
    found = share(sample, yes_no(sample.table, ["a"])[:, 0] == 1)
    return found.estimate[0], found.se[0]


@pytest.mark.parametrize(
    "options",
    [
        {"household": "serial"},
        {"id": "serial"},
        {"household": "cluster,number"},
        {"id": "number", "psu": "cluster"},
        {},
    ],
    ids=str,
)
def test_persons_are_counted_as_their_households(options):
    frame = persons(households())
    usage = sample_of(frame, **options).usage
    assert (usage.used, usage.households, usage.unit, usage.noun) == (frame.height, 480, "persons", "persons")


def test_a_file_of_persons_equals_one_of_households_with_their_sizes():
    frame = households()
    sized = sample_of(frame, size="members")
    assert (sized.unit, sized.noun) == ("households", "persons")
    assert first_share(sized) == pytest.approx(first_share(sample_of(persons(frame), household="serial")))
    with pytest.raises(InputError, match="persons already"):
        sample_of(persons(frame), household="serial", size="members")


def test_households_are_recognised_whatever_their_name_and_the_order_of_rows(tmp_path):
    frame = persons(households()).rename({"serial": "x9"}).sample(fraction=1, shuffle=True, seed=0)
    frame.write_csv(tmp_path / "persons.csv")
    for source in (frame, tmp_path / "persons.csv"):
        sample = sample_of(source)
        assert sample.options.household == ("x9",) and "x9" in sample.usage.notes[-1]
    assert sample_of(frame.drop("x9"), psu="cluster").usage.households == 480
    assert sample_of(frame, unit="households").household is None


def test_a_column_named_as_the_household_needs_no_shared_answers():
    frame = persons(households()).rename({"serial": "HH_ID"}).with_columns(pl.col(ITEMS).shuffle(0))
    assert sample_of(frame).usage.households == 480


@pytest.mark.parametrize(
    ("dropped", "options", "remedy"),
    [
        (["serial"], {}, "'rent'.*--household"),
        (["serial", "rent"], {}, "--household CLUSTER,hh"),
        (["serial"], {"id": "hh"}, "--id CLUSTER,hh"),
    ],
)
def test_evident_persons_without_a_usable_id_are_refused(dropped, options, remedy):
    frame = persons(households()).drop(dropped)
    with pytest.raises(InputError, match=remedy):
        sample_of(frame.rename({"number": "hh"}) if "hh" in remedy else frame, **options)


def test_causes_and_scores_of_the_answers_are_not_taken_for_households():
    rng = np.random.default_rng(0)
    items = (rng.random((1500, 9)) < 0.4) * 1
    frame = pl.DataFrame(items, schema=list("abcdefghi")).with_columns(
        score=items @ rng.random(9),
        profile=pl.concat_str(pl.all(), separator="-"),
        income=rng.integers(100, 700, 1500),
        household=rng.integers(1, 6, 1500),
    )
    assert sample_of(frame, answers=list("abcdefghi")).household is None
    poor = frame.with_columns(poor=(pl.col("income") < 300) * 1).sort("poor")
    assert sample_of(poor, answers=["poor"]).household is None


@pytest.mark.parametrize("key", [pl.col("serial"), pl.format("H{}", "serial")], ids=["number", "text"])
@pytest.mark.parametrize("answers", [["rent"], [*ITEMS, "ill", "idle"]], ids=["amount", "personal items"])
def test_households_are_recognised_by_an_amount_and_among_personal_items(key, answers):
    frame = persons(households()).with_columns(serial=key, ill=pl.col("age") % 2, idle=pl.col("age") // 45)
    assert sample_of(frame, answers=answers).usage.households == 480


@pytest.mark.parametrize("spare", [["sex"], []])
def test_a_psu_that_is_named_like_a_household_is_the_household(spare):
    frame = persons(households()).with_columns(hhid="serial", sex=pl.col("age") % 3)
    assert sample_of(frame.select("hhid", *ITEMS, *spare), psu="hhid").usage.households == 480


@pytest.mark.parametrize("name", ["hhid", "household"])
@pytest.mark.parametrize("is_psu", [False, True])
def test_a_household_is_recognised_whose_other_rows_lie_far_down(name, is_psu):
    wave = households(4000).select(pl.col("serial").alias(name), *ITEMS)
    panel = pl.concat([wave.with_columns(year=year) for year in (2020, 2022)])
    assert sample_of(panel, **({"psu": name} if is_psu else {})).usage.households == 4000


def test_a_trait_of_members_does_not_part_a_psu_that_is_their_household():
    frame = persons(households()).select("serial", *ITEMS, relation=pl.col("age") % 3)
    with pytest.raises(InputError, match=r"'serial'.*--household"):
        sample_of(frame, psu="serial")


def test_neighbours_without_some_income_are_no_household():
    rng = np.random.default_rng(0)
    frame = households(1600).select("cluster", *ITEMS)
    has_farm = rng.random(1600) < 0.25
    frame = frame.with_columns(
        *(pl.col(name).first().over("cluster") for name in ITEMS),
        farm=pl.Series(rng.integers(1, 5000, 1600) * has_farm),
    )
    assert sample_of(frame, psu="cluster").household is None


@pytest.mark.parametrize("answers", [["rent", "line"], ["line"]], ids=str)
@pytest.mark.parametrize("are_persons", [True, False])
def test_what_a_whole_cluster_shares_shows_no_household(answers, are_persons):
    frame = households(2400).select(
        "members", "rent", hhid="serial", cluster=pl.col("serial") // (16 if are_persons else 20)
    )
    frame = frame.with_columns(line=500 + 200 * (pl.col("cluster") % 2))
    frame = persons(frame) if are_persons else frame.drop("hhid")
    schooling = np.random.default_rng(2).integers(0, 24 if are_persons else 8, frame.height)
    sample = sample_of(frame.with_columns(schooling=schooling), answers=answers, psu="cluster")
    assert sample.usage.households == (2400 if are_persons else None)


@pytest.mark.parametrize("are_persons", [True, False])
def test_those_who_differ_from_their_cluster_show_the_household(are_persons):
    frame = households(4000).select("members", "serial", cluster=pl.col("serial") // 20)
    is_exception = pl.Series(np.random.default_rng(3).random(4000) < 0.03)
    frame = frame.with_columns(no_power=((pl.col("cluster") % 2 == 0) ^ is_exception).cast(int))
    frame = persons(frame) if are_persons else frame
    frame = frame.with_columns(schooling=np.random.default_rng(2).integers(0, 24, frame.height))
    sample = sample_of(frame, answers=["no_power"], psu="cluster")
    assert sample.usage.households == (4000 if are_persons else None)


@pytest.mark.parametrize("cases", [0, 4])
def test_a_rare_answer_shows_the_household_beyond_the_first_rows(cases):
    frame = households(4000).select("serial", "members", "cluster")
    at = pl.int_range(4000)
    is_case = pl.when(at < 800).then((at % 100 == 50) & (at < 100 * cases)).otherwise(at % 40 == 0)
    head_age = np.random.default_rng(2).integers(20, 90, 4000)
    frame = persons(frame.with_columns(a=is_case.cast(int), head_age=head_age))
    assert sample_of(frame, answers=["a"], psu="cluster").usage.households == 4000


def test_a_rare_answer_shows_the_household_far_down_a_sorted_file():
    at = pl.int_range(12_000)
    is_case = (at > 11_000) & (at % 8 == 0)
    frame = persons(households(12_000).select("serial", "members", a=is_case.cast(int)))
    assert frame["a"][:20_000].sum() == 0
    assert sample_of(frame, answers=["a"]).usage.households == 12_000


def test_the_age_of_the_head_is_no_household_while_a_finer_column_may_be():
    rng, count = np.random.default_rng(2), 25_000
    cluster, risk = np.arange(count) // 20, (rng.random(count // 20) < 0.05) * 0.3
    added = {"a": (rng.random(count) < risk[cluster]) * 1, "head_age": rng.integers(25, 70, count)}
    frame = persons(households(count).select("serial", "members", cluster=cluster, **added))
    with pytest.raises(InputError, match="'serial' has equal values"):
        sample_of(frame.sample(fraction=1, shuffle=True, seed=2), answers=["a"], psu="cluster")


def test_members_who_only_resemble_each_other_are_refused():
    frame = persons(households())
    changed = np.random.default_rng(0).random(frame.height) < 0.15
    with pytest.raises(InputError, match=r"'serial'.*--household"):
        sample_of(frame.with_columns(pl.col("a") ^ pl.Series(changed * 1)), answers=["a"])


def test_sizes_are_refused_for_persons_whose_households_were_not_named():
    with pytest.raises(InputError, match="persons already"):
        sample_of(persons(households()), size="members")


def test_a_file_of_households_stays_one():
    rng = np.random.default_rng(0)
    frame = households(1600).drop("serial", "number")
    rare = frame.with_columns(
        pl.col(ITEMS) * pl.Series(rng.random(1600) < 0.3), cluster=pl.col("cluster") // 4
    )
    drawn = np.concatenate([np.sort(rng.choice(200, 8, replace=False)) for _ in range(200)])
    cases = {
        "a count of the items": (rare.with_columns(n=pl.sum_horizontal(ITEMS)), "cluster"),
        "a size named like an id": (frame.rename({"members": "hh_num"}), "cluster"),
        "numbers within unnamed clusters": (frame.drop("cluster").with_columns(hv002=drawn), None),
        "many without an amount": (frame.with_columns(debt=pl.col("rent") * pl.col("a") * pl.col("b")), None),
    }
    assert not [name for name, (rows, psu) in cases.items() if sample_of(rows, psu=psu).noun != "households"]


def test_clusters_with_common_answers_are_no_households():
    rng = np.random.default_rng(0)
    place = rng.permutation(np.arange(1000).repeat(25))
    frame = pl.DataFrame({"x9": place, "a": rng.integers(0, 2, 1000)[place]})
    assert sample_of(frame, answers=["a"]).household is None
    with pytest.raises(InputError, match="clusters with --psu"):
        sample_of(frame.sort("x9").gather_every(2), answers=["a"])


def test_persons_whose_numbers_restart_among_many_are_refused():
    rng = np.random.default_rng(0)
    drawn = np.concatenate([np.sort(rng.choice(200, 8, replace=False)) for _ in range(60)])
    with pytest.raises(InputError, match="CLUSTER,hv002"):
        sample_of(persons(households().with_columns(hv002=drawn)).drop("serial"))


def test_a_household_key_that_restarts_is_refused_though_most_of_its_numbers_are_rare():
    """Thirty towns number 40 households each, and a city 200."""
    home = np.concatenate([np.arange(count).repeat(3) for count in [40] * 30 + [200]])
    with pytest.raises(InputError, match="93 rows in the usual household"):
        sample_of(pl.DataFrame({"folio": home, "a": home % 2}), answers=["a"], household="folio")


def _members(joined=0):
    """600 households of two to five. The last `joined` have the numbers of the first."""
    rng = np.random.default_rng(0)
    home = np.arange(600).repeat(rng.integers(2, 6, 600))
    weight, income = rng.uniform(50, 150, (2, 600))[:, home]
    frame = pl.DataFrame({"home": home, "folio": home % (600 - joined), "w": weight, "income": income})
    return frame.with_columns(place=pl.int_range(pl.len()).over("home"), year=2020)


def _measured(frame):
    return hardship.measure_poverty(frame, household="folio", weight="w", income="income", line="70%")


@pytest.mark.parametrize("joined", [60, 300])
def test_a_household_key_that_joins_some_households_is_refused(joined):
    with pytest.raises(InputError, match=f"{joined} of them hold two sets of members"):
        _measured(_members(joined))


@pytest.mark.parametrize(
    "changes",
    [
        {"w": pl.col("w") + pl.col("place")},
        {"w": pl.col("w") + (pl.col("place") > 1)},
        {"w": pl.col("w") + ((pl.col("place") > 1) & (pl.len().over("home") == 4))},
        {"w": pl.col("w") + (pl.col("place") > 3)},
        {"w": pl.col("w") * (pl.col("place") < 2)},
        {"income": pl.col("income") + (pl.col("place") > 1)},
        {"folio": pl.col("home") % 540, "year": 2020 + pl.col("home") // 540},
    ],
    ids=[
        "by person",
        "by age",
        "few have children",
        "a lodger",
        "a subsample",
        "family incomes",
        "pooled waves",
    ],
)
def test_members_may_differ_in_their_weights_or_incomes(changes):
    frame = _members().with_columns(**changes)
    assert _measured(frame).of_income.sample.households()[0] == frame["folio"].n_unique()


@pytest.mark.parametrize("options", [{}, {"id": "hhid"}], ids=str)
def test_waves_are_no_persons_even_without_time(options):
    frame = pl.concat(households(seed=year).with_columns(year=year) for year in (2020, 2021))
    usage = sample_of(frame.rename({"serial": "hhid"}), **options).usage
    assert (usage.households, usage.unit, usage.noun) == (480, "rows", "households")


def test_a_share_of_nothing_is_bounded_by_households_not_members():
    frame = households(200).with_columns(members=4)
    found = share(sample_of(persons(frame), household="serial"), np.zeros(800, bool))
    assert found.ci_high[0] == pytest.approx(1 - 0.025 ** (1 / 200))


def test_the_waves_of_a_household_are_no_persons():
    frame = pl.concat(households().with_columns(year=year) for year in (2020, 2021))
    usage = sample_of(frame, id="serial", time="year").usage
    assert (usage.used, usage.households, usage.unit, usage.noun) == (960, 480, "rows", "households")


def test_merged_rows_keep_their_households(tmp_path):
    frame = persons(households()).drop("age", "rent")
    frame.write_csv(tmp_path / "persons.csv")
    whole, merged = (
        sample_of(frame, id="serial"),
        sample_of(tmp_path / "persons.csv", id="serial", merge=True),
    )
    assert len(merged) == 480 and merged.usage == whole.usage
    assert first_share(merged) == pytest.approx(first_share(whole))


USUAL = {
    "weight": "w",
    "psu": "cluster",
    "id": "serial",
    "within": "country",
    "size": "members",
    "time": "year",
}


def test_the_rules_give_the_design_and_shares_of_persons():
    frame = households().with_columns(w=pl.col("rent"), year=2020)
    named = sample_of(frame, weight="w", psu="cluster", size="members")
    for rows in (frame, persons(frame)):
        assert first_share(sample_of(rows, USUAL)) == pytest.approx(first_share(named))
    with pytest.raises(InputError, match="--size"):
        sample_of(frame.drop("members"), USUAL)


def test_each_country_keeps_its_own_clustering():
    italy = households().with_columns(country=pl.lit("IT"))
    austria = households(seed=1).with_columns(country=pl.lit("AT"), cluster=None)
    pooled = sample_of(pl.concat([italy, austria], how="vertical_relaxed"), USUAL, by=["country"])
    found = share(pooled, yes_no(pooled.table, ["a"])[:, 0] == 1, group=pooled.groupings[1].codes, groups=2)
    assert found.se == pytest.approx([first_share(sample_of(alone, USUAL))[1] for alone in (austria, italy)])
    assert pooled.usage.used == 960 and pooled.household is None


def test_blank_weights_are_refused_unless_they_mark_a_subsample():
    frame = households().with_columns(w=pl.when(pl.col("number") > 2).then(1.5))
    with pytest.raises(InputError, match="a blank"):
        sample_of(frame, weight="w")
    usage = sample_of(frame, {"subsample_weight": "w"}, weight="w").usage
    assert (usage.used, sum(usage.left_out.values())) == (360, 120)


@pytest.mark.parametrize("rounds", [None, "independent", "panel"])
def test_a_round_keeps_its_own_error_whatever_is_stacked_with_it(rounds):
    parts = [
        households(count, year).with_columns(year=year, stratum=pl.col("cluster") // per)
        for year, count, per in ((2006, 2400, 25), (2017, 1600, 10))
    ]
    design = {"strata": "stratum", "psu": "cluster"}
    both = sample_of(pl.concat(parts), time="year", rounds=rounds, id="serial", **design)
    domains, marked = both.domains(), yes_no(both.table, ["a"])
    sizes, cases = np.bincount(both.period), np.bincount(both.period, marked[:, 0])
    scores = (marked - (cases / sizes)[both.period, None]) / sizes[both.period, None]
    *own, shared = domains.covariances(domains.cell_totals(scores)).ravel()
    assert np.sqrt(own) == pytest.approx([first_share(sample_of(part, **design))[1] for part in parts])
    assert (shared == 0) == (rounds != "panel")


def test_a_lone_psu_is_refused_after_rows_are_left_out():
    frame = households().with_columns(stratum=pl.format("s{}", pl.col("cluster") // 2))
    sample = sample_of(frame, strata="stratum", psu="cluster", lonely_psu="error")
    with pytest.raises(InputError, match=r"'stratum'.*'s3'"):
        sample.leave_out({"with a missing answer": frame["cluster"].to_numpy() == 7})


def test_left_out_rows_count_once_and_keep_their_place():
    frame = households().rename({"serial": "rank"})
    first, second = (frame["number"].to_numpy() <= most for most in (1, 3))
    sample = sample_of(frame, id="rank").leave_out({"one": first, "two": second})
    assert (sample.usage.used, sample.usage.left_out) == (300, {"one": 60, "two": 120})
    rows = sample.rows({"rank": frame["number"].gather(sample.index)})
    assert rows["rank"].equals(frame["rank"])
    assert rows["rank_"].to_list() == [number if number > 3 else None for number in frame["number"]]


def test_a_change_in_the_set_of_groups_is_noticed():
    frame = households().with_columns(land=pl.col("cluster") % 3, hamlet=(pl.col("serial") < 1003) * 1)
    later = frame.filter(land=0, hamlet=0)
    stacked = pl.concat([frame.with_columns(year=1), frame.with_columns(year=2), later.with_columns(year=3)])
    sample = sample_of(stacked, time="year", by=["land", "hamlet"], id="serial")
    assert sample.changed_coverage(0, 1) == []
    assert [grouping.column for grouping in sample.changed_coverage(1, 2)] == ["land"]


def test_an_amount_is_dominated_by_households_not_rows():
    frame = persons(households()).with_columns(
        rent=pl.when(pl.col("serial") < 1002).then(1e6).otherwise("rent")
    )
    found = amount(sample_of(frame, household="serial"), frame["rent"].to_numpy())
    largest = frame.filter(pl.col("serial") < 1002)["rent"].sum() / frame["rent"].sum()
    assert (found.estimate[0], found.top_two_share[0]) == pytest.approx((frame["rent"].mean(), largest))


def test_bands_have_round_edges_and_plain_names():
    table = as_table(
        pl.DataFrame({"age": np.arange(1000) % 100, "debt": np.arange(1000.0).clip(900) - 900}), Options()
    )
    assert Grouping.banded(table, "age").names == [
        "under 20",
        "20 to 39",
        "40 to 59",
        "60 to 79",
        "80 or more",
    ]
    assert np.bincount(Grouping.banded(table, "debt").codes).tolist() == [901, 99]


@pytest.mark.parametrize("spelling", [(0, 1), ("no", "yes")])
def test_an_item_that_runs_against_the_others_is_refused_with_a_remedy_that_works(spelling):
    rng = np.random.default_rng(0)
    lacks = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 4)) > 0.8
    frame = pl.DataFrame(lacks[:, :3] * 1, schema=ITEMS).with_columns(
        fridge=np.array(spelling)[~lacks[:, 3] * 1]
    )

    def checked(**codes):
        table = as_table(frame, Options.parse(codes))
        answers = yes_no(table, frame.columns)
        check_directions(table, frame.columns, answers, np.ones(2000))
        return answers

    no, yes = spelling
    with pytest.raises(InputError, match=f"--yes 'fridge={no}' --no 'fridge={yes}'"):
        checked()
    np.testing.assert_array_equal(checked(yes=f"fridge={no}", no=f"fridge={yes}"), lacks)
    np.testing.assert_array_equal(checked(yes=f"fridge={yes}")[:, 3], ~lacks[:, 3])


def check(frame, **codes):
    table = as_table(frame, Options.parse(codes))
    check_directions(table, frame.columns, yes_no(table, frame.columns), np.ones(frame.height))


def test_an_asset_that_nearly_all_have_is_refused():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(20_000, 1)) + rng.normal(size=(20_000, 4))
    with pytest.raises(InputError, match="'tv' runs against"):
        check(pl.DataFrame(z[:, :3] > 0.8, schema=ITEMS).with_columns(tv=z[:, 3] < 4.2))


def test_confirming_the_problems_does_not_let_a_majority_of_assets_pass():
    rng = np.random.default_rng(0)
    lacks = rng.normal(size=(2000, 1)) + rng.normal(size=(2000, 5)) > 0.8
    frame = pl.DataFrame((lacks ^ [False, False, True, True, True]) * 1, schema=["a", "b", "x1", "x2", "x3"])
    with pytest.raises(InputError, match=r"'x1' runs against.*'a'.*'x3'"):
        check(frame, yes="a=1,b=1")
    check(frame, yes="x*=0", no="x*=1")


def test_an_item_that_also_forms_groups_is_never_dropped_in_silence():
    class Grouped(Asked):
        def key_columns(self):
            return ["a"]

    table = as_table(households(), Grouped())
    assert choose_items(table, ITEMS, (), ["a"]) == ITEMS
    with pytest.raises(InputError, match="add it to --items by name"):
        choose_items(table, ["?"], (), ["a"])
