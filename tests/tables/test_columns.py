"""Coded columns: right values, or an error that names the remedy."""

from dataclasses import replace
from datetime import date

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardship import InputError, read_table
from hardship.options import Options, SampleOptions
from hardship.rules.apply import apply_rules
from hardship.tables import as_table, categories, dates, identifiers, numbers, periods, typed, yes_no


def column(values, **options):
    return read_table(pl.DataFrame({"x": values}), **options)


def answers(values, labels=None, **options):
    table = replace(column(values, **options), value_labels={"x": labels} if labels else {})
    return yes_no(table, ["x"]).ravel().tolist()


@pytest.mark.parametrize(
    "values",
    [
        [1, 0, None],
        [1.0, 0.0, float("nan")],
        [True, False, None],
        ["1.0", "0,0", ""],
        ["TRUE", "false", "NA"],
        [" Yes", "NO ", None],
        ["Ja", "nee", "."],
        ["Y", "0", None],
    ],
)
def test_yes_no_spellings(values):
    assert answers(values) == [1, 0, -1]


def test_one_two_is_ambiguous_until_settled():
    for values in ([1, 2], [2, 2], [1, 2, 9]):
        with pytest.raises(InputError, match=r"'x'.*ambiguous.*--yes"):
            answers(values)
    assert answers([1, 2], yes=1) == [1, 0]
    assert answers([1, 2], yes="x=2") == [0, 1]
    assert answers([1, 2], {"1": "Yes", "2": "No, cannot afford it"}) == [1, 0]
    assert answers([1, 1], {"1": "No", "2": "Yes"}) == [0, 0]
    assert answers([0, 1], {"0": "Yes", "1": "No"}) == [1, 0]
    with pytest.raises(InputError, match="ambiguous"):
        answers([1, 2], {"1": "Male", "2": "Female"})


def test_a_general_yes_code_spares_plain_columns():
    assert answers([0, 1], yes=2) == [0, 1]
    assert answers([1, 1], yes=2) == [0, 0]
    assert answers(["yes", "no"], yes=2) == [1, 0]
    assert answers([0, 1], yes="2,3", no=1) == [0, 1]


def test_zero_can_mean_yes():
    assert answers([0, 1], yes="x=0") == answers([0, 1], yes=0) == [1, 0]
    assert answers([0, 0], yes=0) == [1, 1]
    assert answers(["yes", "no"], yes=0) == [1, 0]
    with pytest.raises(InputError, match="--yes 0 or --yes 2"):
        answers([0, 1], no=1)


def test_a_stray_code_is_named_with_its_count():
    with pytest.raises(InputError, match=r"'x'.*'9' \(2 rows\).*--missing 9"):
        answers([0, 1, 9, 9])
    assert answers([0, 1, 9, 9], missing=9) == [0, 1, -1, -1]
    for values, options in [([1, 2, 9], {"yes": 1}), ([1, 9], {"yes": 1}), ([1, 2, 3], {"yes": 1})]:
        with pytest.raises(InputError, match="--missing"):
            answers(values, **options)
    with pytest.raises(InputError, match="'8'"):
        answers([1, 2, 8], {"1": "Yes", "2": "No", "8": "No answer"})
    assert answers([1, 2, 3], yes="2,3", no=1) == [0, 1, 1]
    assert answers([1, 8], {"1": "Yes", "8": "Refused"}, missing="refused") == [1, -1]


def test_missing_codes_by_column_and_keys_spared():
    class Survey(Options, SampleOptions):
        pass

    frame = pl.DataFrame({"a": [-1, 8], "pp1": ["-1.0", "98"], "score": [-1, 98], "w": [-1, 8]})
    table = as_table(frame, Survey.parse({"missing": "-1,PP*=98,score=", "weight": "W"}))
    assert table.frame.rows() == [(None, None, -1, -1), (8, None, 98, 8)]
    assert table.choose([]) == ["a", "pp1", "score"]
    with pytest.raises(InputError, match="Did you mean 'score'"):
        read_table(frame, missing="scor=1")


def test_other_spellings_of_a_negative():
    for code in ("-9", "−9"):
        assert typed(column(["−9", "-9", "−2"], missing=code), ["x"])["x"].to_list() == [None, None, -2]
    for negative in ("(9)", "9-"):
        with pytest.raises(InputError, match="should hold numbers"):
            typed(column(["1", "2", negative]), ["x"])


def test_odd_column_names_are_not_patterns():
    table = read_table(pl.DataFrame([pl.Series(name, ["yes", "no"]) for name in ("*", "^a$", "a", "b[1]")]))
    assert yes_no(table.collapse(table.columns), table.columns).tolist() == [[1] * 4, [0] * 4]
    assert table.match(["b[1]"]) == ["b[1]"]


def test_a_word_among_numbers_is_an_error():
    table = column([*map(str, range(20)), "about 12"])
    for read in (lambda: numbers(table, "x"), lambda: typed(table, ["x"])):
        with pytest.raises(InputError, match=r"'about 12' \(1 row\).*--missing"):
            read()
    with pytest.raises(InputError, match="inf"):
        numbers(column([1.0, np.inf]), "x")


@given(
    st.lists(st.integers(-(10**11), 10**11), min_size=1, max_size=5),
    st.sampled_from([",.", ".,", " ,", "'."]),
)
def test_amounts_in_any_convention(cents, marks):
    text = [f"{value / 100:,.2f}".translate(str.maketrans(",.", marks)) for value in cents]
    assert numbers(column(text), "x").tolist() == [value / 100 for value in cents]


def test_categories_merge_spellings_and_sort_naturally():
    coded = categories(column(["Ward 10", "ward  2", "Ward 2", "Ward 2", None]), "x")
    assert (coded.labels, coded.codes.tolist()) == (["Ward 2", "Ward 10"], [1, 0, 0, 0, -1])
    assert categories(column(["10", "-1", "2.0", "2"]), "x").labels == ["-1", "2", "10"]


def test_ids_stay_text():
    assert identifiers(column(["007", "7", "1.10", "1.1"]), "x").to_list() == ["007", "7", "1.10", "1.1"]
    assert column(["007", "8"]).frame["x"].to_list() == ["007", "8"]
    for rounded in (["1.23457E+15"], [1.2345678901234567e17]):
        with pytest.raises(InputError, match="rounded"):
            identifiers(column(rounded), "x")


@pytest.mark.parametrize(
    "text",
    [
        *("2024-01-31", "2024/1/31", "20240131", "31/01/2024", "1/31/2024", "31.01.24", "31 Jan 2024"),
        *("January 31st, 2024", "31JAN2024", "31-Jan-24", "45322", "2024-01-31T10:00:00", "31-1-2024 0:00"),
    ],
)
def test_date_spellings(text):
    assert dates(column([text, None]), "x").to_list() == [date(2024, 1, 31), None]


def test_day_and_month_are_never_guessed():
    with pytest.raises(InputError, match=r"'01/02/2024'.*--date-order"):
        dates(column(["01/02/2024"]), "x")
    assert dates(column(["01/02/2024"], date_order="mdy"), "x")[0] == date(2024, 1, 2)
    assert dates(column(["01/02/2024", "13/02/2024"]), "x")[0] == date(2024, 2, 1)
    with pytest.raises(InputError, match="should hold dates"):
        dates(column(["13/02/2024", "02/13/2024"]), "x")


@pytest.mark.parametrize(
    ("values", "steps"),
    [
        ([2013, 2010, 2011], [1, 2]),
        (["wave 10", "Wave 2", "wave 3"], [1, 7]),
        (["Q1 2021", "2020 Q3", "2020Q4"], [1, 1]),
        (["Jan 2021", "Nov 2020", "Dec 2020"], [1, 1]),
        (["2012-01", "2011-11", "2011-12"], [1, 1]),
        (["2013-14", "2011-12", "2012-13"], [1, 1]),
        ([202101, 202011, 202012], [1, 1]),
        (["31/01/2022", "31/01/2020", "31/01/2021"], [12, 12]),
    ],
)
def test_periods_in_order(values, steps):
    coded = periods(column(values), "x")
    assert (coded.codes.tolist(), np.diff(coded.positions).tolist()) == ([2, 0, 1], steps)


def test_named_periods_need_an_order():
    table = column(["endline", "baseline", "midline"])
    with pytest.raises(InputError, match="order"):
        periods(table, "x")
    assert periods(table, "x", ("Baseline", "midline", "endline")).codes.tolist() == [2, 0, 1]


@pytest.mark.parametrize("options", [{"yes": "x=no"}, {"yes": "no"}, {"no": "x=yes"}, {"yes": "x=0"}])
def test_no_can_be_the_answer_that_counts(options):
    assert answers(["yes", "no"], **options) == answers([True, False], **options) == [0, 1]
    assert answers(["yes"], **options) == [0]


@pytest.mark.parametrize(
    ("cells", "code", "right"),
    [
        (["9.000", "9", "1.250,5"], "9", [9000, np.nan, 1250.5]),
        (["99.999", "1.250,5"], "99999", [np.nan, 1250.5]),
        (["$99,999", "1,250.50"], "99999", [np.nan, 1250.5]),
        (["999,9", "12,5"], "999.9", [np.nan, 12.5]),
        (["9.000", "1.25", "−9"], "9,-9", [np.nan, 1.25, np.nan]),
        (pl.Series([999.9, 99999999, 2.5], dtype=pl.Float32), "999.9,99999999", [np.nan, np.nan, 2.5]),
    ],
)
def test_a_missing_code_is_a_number_however_the_file_spells_it(cells, code, right):
    np.testing.assert_array_equal(numbers(column(cells, missing=code), "x"), right)


@pytest.mark.parametrize("label", ["DK / Missing", "Ei mitattu"])
def test_a_labelled_code_is_no_amount(label):
    assert numbers(column([0, 40, 995], labels={"x=995": "995 or more"}), "x").sum() == 1035
    labels = {"x=0": "None", "x=998": label}
    with pytest.raises(InputError, match=r"'998' \(1 row\), labelled .* --missing x=998"):
        numbers(column([0, 40, 998], labels=labels), "x")
    assert np.nansum(numbers(column([0, 40, 998], labels=labels, missing="998"), "x")) == 40
    assert numbers(column([0, 40, 998], labels=labels, missing="x="), "x").sum() == 1038
    listed = {"indicators": {"x": {"below": 30, "missing": [998]}}}
    assert apply_rules(column(["0", "40", "998"], labels=labels), listed).table["x"].to_list() == [1, 0, None]
    with pytest.raises(InputError, match="no amount"):
        apply_rules(column([0, 40, 998], labels=labels), {"indicators": {"x": {"below": 30}}})


def test_a_code_with_a_point_does_not_make_fractions_of_thousands(tmp_path):
    (path := tmp_path / "a.csv").write_text("code;income\n2.1;1.234\n2.2;12.000\n3.1;950\n")
    with pytest.raises(InputError, match="--decimal"):
        numbers(read_table(path), "income")
    assert numbers(read_table(path, decimal=","), "income").tolist() == [1234, 12000, 950]


def test_a_lone_column_may_have_decimal_commas(tmp_path):
    (path := tmp_path / "a.csv").write_text("income\n1,5\n20\n1200,25\n")
    assert numbers(read_table(path), "income").tolist() == [1.5, 20, 1200.25]
