"""Joined and stacked files give what one clean file gives, and lose no row unseen."""

import json

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardship import InputError, join_tables, measure_poverty, read_table, run_study, stack_tables
from hardship.tables import categories, numbers

HOMES = pl.DataFrame({"cluster": [1, 1, 2, 2], "hh": ["01", "02", "01", "02"], "damp": [1, 0, 0, 1]})
PERSONS = pl.DataFrame(
    {"cluster": [2, 1, 1, 2, 1], "hh": ["02", "01", "02", "01", "01"], "ill": [0, 1, 0, 0, 1]}
)
KEY = "cluster,hh"


@given(
    st.lists(st.tuples(st.integers(0, 2), st.integers(0, 3)), min_size=1), st.randoms(use_true_random=False)
)
def test_a_join_equals_a_look_up_in_a_dict(keys, random):
    homes = {
        (a, b): 10 * a + b for a in range(3) for b in range(4) if random.random() < 0.7 or (a, b) == keys[0]
    }
    right = pl.DataFrame([(*key, value) for key, value in homes.items()], ["A", "other", "v"], orient="row")
    left = pl.DataFrame(keys, ["a", "b"], orient="row")
    kept = join_tables(left, right, on="a,b=other", unmatched="keep")
    assert kept.frame.rows() == [(*key, homes.get(key)) for key in keys]
    dropped = join_tables(left, right, on="a,b=other", unmatched="drop")
    assert dropped.frame.rows() == [(*key, homes[key]) for key in keys if key in homes]
    assert sum(dropped.left_out.values()) == len(keys) - len(dropped)
    spare = len(homes.keys() - set(keys))
    assert [f", {spare} belong to no row" in note for note in dropped.notes] == [True] * bool(spare)


def test_lost_zeros_and_letter_case_do_not_part_two_files(tmp_path):
    HOMES.with_columns(pl.col("hh").cast(pl.Float64)).rename(str.upper).write_parquet(tmp_path / "h.parquet")
    PERSONS.write_csv(tmp_path / "p.csv")
    found = join_tables(tmp_path / "p.csv", tmp_path / "h.parquet", on=KEY)
    assert found.frame["hh", "DAMP"].rows() == [("02", 1), ("01", 1), ("02", 0), ("01", 0), ("01", 1)]


@pytest.mark.parametrize(
    ("homes", "on", "message"),
    [
        (HOMES, "hh", r"repeats a key: hh = '01' \(2 rows\)"),
        (HOMES[1:], KEY, r"no match for 2 rows .* cluster / hh = '1 / 01' \(2 rows\)"),
        (HOMES.with_columns(pl.col("cluster") + 5), KEY, "No row of .* has a match"),
        (HOMES.with_columns(hh=pl.Series(["1", "01", "2", "02"])), "cluster=hh", "stores ids as numbers"),
        (HOMES, "clusters", "Did you mean 'cluster'"),
        (HOMES, "hh,hh", "twice"),
    ],
)
def test_faulty_keys_are_named(homes, on, message):
    with pytest.raises(InputError, match=message):
        join_tables(PERSONS, homes, on=on)


def test_a_column_of_both_files_must_agree_or_gain_a_suffix():
    homes, persons = HOMES.with_columns(year=2020, w=2.5), PERSONS.with_columns(year=2020, w=1.5)
    found = join_tables(persons, homes, on=KEY)
    assert set(numbers(found.select(["year"]), "year")) == {2020}
    with pytest.raises(InputError, match=r"both have a column 'w', and it differs in 5 rows, as in 1\.5 and"):
        measure_poverty(found, items="damp", weight="w")
    assert join_tables(persons, homes, on=KEY, suffix="_hh").frame["w", "w_hh"].row(0) == (1.5, 2.5)


def test_stacked_files_keep_their_own_decimals_zeros_and_columns(tmp_path):
    (tmp_path / "s_2019.csv").write_text("ward;income;old\n01;1,5;1\n12;2,25;0\n")
    (tmp_path / "s_2020.csv").write_text("Income,WARD\n3.5,1\n1200.25,12\n")
    found = stack_tables(tmp_path / "s_*.csv", origin="year")
    expected = [
        ("01", 1.5, 1, 2019),
        ("12", 2.25, 0, 2019),
        ("01", 3.5, None, 2020),
        ("12", 1200.25, None, 2020),
    ]
    assert found.frame.rows() == expected
    assert read_table(tmp_path / "s_*.csv").frame.rows() == [row[:3] for row in expected]
    (tmp_path / "s_2020.tsv").write_text("income\tward\n3.5\t1\n")
    with pytest.raises(InputError, match="the same data twice"):
        read_table(tmp_path / "s_*")
    with pytest.raises(InputError, match="not files of one kind"):
        stack_tables([tmp_path / "s_2019.csv", HOMES])


def test_one_files_decimal_mark_does_not_spread_to_another(tmp_path):
    files = {
        "words": "id;income\n1;1.234\n2;refused\n3;0,5\n",
        "clean": "id;income\n4;1.234,5\n5;2,125\n",
        "open": "id;income\n6;1.234\n7;950\n",
        "points": "id,income\n8,12.5\n",
    }
    for name, text in files.items():
        (tmp_path / f"{name}.csv").write_text(text)

    def incomes(*names):
        found = stack_tables([tmp_path / f"{name}.csv" for name in names])
        return read_table(found, missing="refused")["income"].to_list()

    assert incomes("words", "clean", "points") == [1234, None, 0.5, 1234.5, 2.125, 12.5]
    assert incomes("open", "clean") == [1234, 950, 1234.5, 2.125]
    with pytest.raises(InputError, match=r"open\.csv: .* '1\.234' .* --decimal"):
        incomes("open", "points")
    pd.DataFrame({"id": [6, 7], "rooms": [1, 2]}).to_stata(tmp_path / "homes.dta", write_index=False)
    with pytest.raises(InputError, match="--decimal"):
        numbers(join_tables(tmp_path / "open.csv", tmp_path / "homes.dta", on="id"), "income")


def test_ids_that_look_like_fractions_stay_apart():
    persons = pl.DataFrame({"home": ["7.1", "7.10", "7.2"], "id": [1, 2, 3]})
    homes = pl.DataFrame({"id": ["7.10", "7.2"], "damp": [1, 0]})
    found = join_tables(persons, homes, on="home=id", unmatched="keep")
    assert found.cells.rows() == [("7.1", 1, None), ("7.10", 2, 1), ("7.2", 3, 0)]


def test_a_pattern_keeps_whole_names_and_refuses_a_copy(tmp_path):
    for quarter in (1, 2):
        (tmp_path / f"s_2019.q{quarter}.csv").write_text(f"a,b\n{quarter},0\n")
    assert stack_tables(tmp_path / "s_*", origin="at")["at"].to_list() == ["2019.q1", "2019.q2"]
    (tmp_path / "s_2019.q2 - Copy.csv").write_text("a,b\n2,0\n")
    with pytest.raises(InputError, match="the same data twice"):
        read_table(tmp_path / "s_*.csv")


def test_codes_that_change_their_meaning_between_rounds(tmp_path):
    for name, regions, marked in (("a", ["North", "South"], {"rooms": [9]}), ("b", ["South", "North"], {})):
        pyreadstat.write_sav(
            pl.DataFrame({"region": [1.0, 2.0], "rooms": [9.0, 3.0]}).to_pandas(),
            tmp_path / f"{name}.sav",
            variable_value_labels={"region": dict(enumerate(regions, 1))},
            missing_ranges=marked,
        )
    with pytest.raises(InputError, match=r"code 1 for 'South', which is 'North' in a\.sav"):
        stack_tables(tmp_path / "*.sav")
    found = stack_tables(tmp_path / "*.sav", by_label="region")
    regions = categories(found, "region")
    assert [regions.labels[code] for code in regions.codes] == ["North", "South", "South", "North"]
    np.testing.assert_array_equal(numbers(found, "rooms"), [np.nan, 3, 9, 3])


STUDY = """
household = ["cluster", "hh"]
items = ["damp", "ill"]

[file]
read = "persons_*.csv"
origin = "year"

[[file.join]]
read = { 2019 = "h19.csv", 2020 = "h20.csv" }
origin = "year"
on = ["year", "cluster", "hh"]
unmatched = "drop"

[measure]
time = "year"
cutoff = "1/2"
"""


@pytest.fixture
def rounds(tmp_path):
    rng, whole = np.random.default_rng(1), []
    for year in (19, 20):
        homes = pl.DataFrame(
            {"cluster": np.arange(300) // 10, "hh": np.arange(300) % 10, "damp": rng.random(300) < 0.3}
        )
        persons = homes[rng.integers(0, 300, 900)].with_columns(ill=pl.col("damp") ^ (rng.random(900) < 0.2))
        homes[20:].write_csv(tmp_path / f"h{year}.csv")
        persons.drop("damp").write_csv(tmp_path / f"persons_20{year}.csv")
        whole.append(persons.with_columns(year=2000 + year))
    (tmp_path / "study.toml").write_text(STUDY)
    return pl.concat(whole)


def test_a_study_stacks_joins_and_counts(rounds, tmp_path):
    page = run_study(tmp_path / "study.toml").read_text()
    kept = rounds.filter(pl.col("cluster") > 1)
    direct = measure_poverty(kept, household=KEY, items="damp,ill", time="year", cutoff="1/2").estimates
    found = pl.read_csv(next((tmp_path / "out/private").rglob("*estimates.csv")))
    np.testing.assert_allclose(found["estimate", "se"], direct["estimate", "se"])
    assert f"about {round(rounds.height - kept.height + 0.1, -1):.0f} with no match in a joined file" in page
    record = json.loads((tmp_path / "out/private/run.json").read_text())["analyses"]["measure"]
    assert len(record["inputs"]) == 4

    (tmp_path / "study.toml").write_text(STUDY.replace('"drop"', '"error"'))
    with pytest.raises(InputError, match="has no match for"):
        run_study(tmp_path / "study.toml")
    (tmp_path / "study.toml").write_text(STUDY.replace("on = ", "key = ").replace("h19", "h18"))
    with pytest.raises(InputError, match=r"(?s)\[\[file.join\]\]: on is required.*no option 'key'"):
        run_study(tmp_path / "study.toml")


def test_the_command_saves_a_joined_file(rounds, tmp_path, command):
    files, out = (tmp_path / "persons_2019.csv", tmp_path / "h19.csv"), tmp_path / "joined.parquet"
    status, printed = command("join", *files, "--on", KEY, "--unmatched", "drop", "--out", out)
    kept = rounds.filter(pl.col("cluster") > 1, year=2019)
    assert status == 0
    assert f"{900 - kept.height} with no match" in printed
    assert pl.read_parquet(out)["cluster", "hh"].rows() == kept["cluster", "hh"].rows()
    assert command("join", *files, "--out", out)[0] == 2


def test_dotted_ids_keep_their_spelling(tmp_path):
    ids = [f"7.{n}" for n in range(1, 120)]
    for name, own in {"homes": ids, "persons": ids[::-1]}.items():
        pl.DataFrame({"hh": own, name: own}).write_csv(tmp_path / f"{name}.csv")
    joined = join_tables(tmp_path / "persons.csv", tmp_path / "homes.csv", on="hh").cells
    assert joined["hh"].to_list() == joined["homes"].to_list() == ids[::-1]
    (tmp_path / "more.csv").write_text("hh,homes\n8.1,1\n8.125,2\n")
    stacked = stack_tables([tmp_path / "homes.csv", tmp_path / "more.csv"]).cells
    assert stacked["hh"].to_list() == [*ids, "8.1", "8.125"]
