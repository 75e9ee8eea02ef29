"""Every format, and files as people save them, give the clean file's cells."""

import gzip

import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardship import InputError, read_table
from hardship.options import ReadOptions, split_commas
from hardship.tables import as_table, categories, delimited, identifiers, numbers, yes_no

CLEAN = "id,région,income,debt\n001,Nörd,1234.5,yes\n002,Süd,22000.25,no\n003,Süd,,no\n004,Nörd,0.125,yes\n"
SEMICOLONS = CLEAN.replace(",", ";").replace(".", ",")
FRAME = pd.DataFrame(
    {
        "id": ["001", "002", "003", "004"],
        "région": ["Nörd", "Süd", "Süd", "Nörd"],
        "income": [1234.5, 22000.25, np.nan, 0.125],
        "debt": ["yes", "no", "no", "yes"],
    }
)


def assert_clean(table):
    assert identifiers(table, "id").to_list() == ["001", "002", "003", "004"]
    regions = categories(table, "région")
    assert (regions.labels, regions.codes.tolist()) == (["Nörd", "Süd"], [0, 1, 1, 0])
    np.testing.assert_array_equal(numbers(table, "income"), [1234.5, 22000.25, np.nan, 0.125])
    assert yes_no(table, ["debt"]).ravel().tolist() == [1, 0, 0, 1]


def saved(tmp_path, content, name="data.csv"):
    path = tmp_path / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


VARIANTS = {
    "clean": CLEAN,
    "tabs": CLEAN.replace(",", "\t"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS,
    "thousands points": SEMICOLONS.replace("1234,5", "1.234,5").replace("22000", "22.000"),
    "thousands spaces": SEMICOLONS.replace("22000", "22\u00a0000"),
    "thousands commas": CLEAN.replace("22000.25", '"22,000.25"'),
    "currency": CLEAN.replace("1234.5", "€ 1234.5"),
    "Windows": SEMICOLONS.replace("\n", "\r\n").encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "UTF-16": CLEAN.replace(",", "\t").encode("utf-16"),
    "title": "Debts, by region\n\n" + CLEAN,
    "padded title": "Debts;;;\n;;;\n" + SEMICOLONS,
    "export details": "Exported,2024-01-01\nBy,system\n\n" + CLEAN,
    "separator hint": "sep=;\n" + SEMICOLONS,
    "group names above the header": "Who,,What,\n" + CLEAN,
    "empty rows": CLEAN.replace("\n002", "\n\n,,,\n   \n002") + "\n\n,,,\n",
    "labelled total and mean": CLEAN + "Total (n = 4),,23234.875,\nAverage:,,7744.96,\n",
    "two exports joined": CLEAN.replace("003,", "\ufeffid,région,income,debt\n003,"),
    "Polish total": CLEAN + "Ogółem,,23234.875,\n",
    "total and footnote": CLEAN + "Total,,23234.875,\nSource: our own register\n",
    "spaces": CLEAN.replace(",", " , "),
    "quotes after spaces": CLEAN.replace(",Süd", ', "Süd"'),
    "letter case": CLEAN.replace("id,région", "ID,RÉGION").replace("5,yes", "5,YES"),
    "decomposed accents": CLEAN.replace("é", "e\u0301").replace("3,Süd", "3,Su\u0308d"),
    "trailing separator": CLEAN.replace("\n", ",\n"),
    "row numbers from R": "".join(f'"{n or ""}",{line}\n' for n, line in enumerate(CLEAN.splitlines())),
    "NA": CLEAN.replace("Süd,,", "Süd,NA,"),
    "no final line end": CLEAN.rstrip(),
}


@pytest.mark.parametrize("variant", VARIANTS)
def test_text_variants(tmp_path, variant):
    assert_clean(read_table(saved(tmp_path, VARIANTS[variant])))


@pytest.mark.parametrize("variant", VARIANTS)
def test_blocks_may_end_anywhere(tmp_path, monkeypatch, variant):
    monkeypatch.setattr(delimited, "_BLOCK", 7)
    assert_clean(read_table(saved(tmp_path, VARIANTS[variant])))


@pytest.mark.parametrize(
    ("place", "encoding"), [("Côte d'Azur", "cp1252"), ("Łódź Śląsk", "cp1250"), ("Стара Загора", "cp1251")]
)
def test_an_accent_far_into_a_windows_file(tmp_path, monkeypatch, place, encoding):
    monkeypatch.setattr(delimited, "_BLOCK", 4096)
    text = "place,debt\n" + "North,1\n" * 3000 + f"{place},0\n"
    assert read_table(saved(tmp_path, text.encode(encoding)))["place"][-1] == place


@pytest.mark.parametrize("name", ["d.tsv.gz", "d.parquet", "d.XLSX", "d.sav", "d.dta", "d.xpt"])
def test_formats(tmp_path, name):
    path = tmp_path / name
    ascii_names = FRAME.rename(columns={"région": "region"})
    {
        "d.tsv.gz": lambda: path.write_bytes(gzip.compress(CLEAN.replace(",", "\t").encode())),
        "d.parquet": lambda: FRAME.to_parquet(path),
        "d.XLSX": lambda: FRAME.to_excel(path, index=False, startrow=3, startcol=1, engine="openpyxl"),
        "d.sav": lambda: pyreadstat.write_sav(FRAME, path),
        "d.dta": lambda: pyreadstat.write_dta(ascii_names, path),
        "d.xpt": lambda: pyreadstat.write_xport(ascii_names, path),
    }[name]()
    table = read_table(path)
    assert_clean(table.with_columns(table[table.columns[1]].alias("région")))


@pytest.mark.parametrize(
    "frame", [FRAME, FRAME.set_index("id"), FRAME.convert_dtypes(), pl.from_pandas(FRAME)]
)
def test_frames(frame):
    assert_clean(read_table(frame))


def test_labels_and_user_missing_codes_carry_over(tmp_path):
    path = tmp_path / "survey.sav"
    pyreadstat.write_sav(
        pd.DataFrame({"id": [17, 18, 19], "q1": [1, 2, 9]}),
        path,
        column_labels={"q1": "In arrears"},
        variable_value_labels={"q1": {1: "No", 2: "Yes", 9: "Refused"}},
        missing_ranges={"q1": [9]},
    )
    for table in (read_table(path), read_table(read_table(path).to_pandas())):
        assert table.label("q1") == "In arrears"
        assert yes_no(table, ["q1"]).ravel().tolist() == [0, 1, -1]
        assert identifiers(table, "id").to_list() == ["17", "18", "19"]


def test_stata_tagged_missing_values(tmp_path):
    frame = pd.DataFrame({"x": [1, 0, "a", np.nan]})
    pyreadstat.write_dta(frame, tmp_path / "d.dta", missing_user_values={"x": ["a"]})
    assert read_table(tmp_path / "d.dta")["x"].to_list() == [1, 0, None, None]


def test_labels_from_a_codebook(tmp_path):
    codebook = saved(tmp_path, "name,label\nDEBT,Has debts\nother,Unused\nrégion=Süd,South\n", "labels.csv")
    table = read_table(saved(tmp_path, CLEAN), labels=codebook)
    assert (table.label("debt"), categories(table, "région").labels) == ("Has debts", ["Nörd", "South"])


def test_workbook_numbers_keep_every_digit(tmp_path):
    weights = [1.234567891234e-7, 1 / 3]
    pd.DataFrame({"w": weights, "x": [1, 2]}).to_excel(tmp_path / "d.xlsx", index=False)
    np.testing.assert_allclose(numbers(read_table(tmp_path / "d.xlsx"), "w"), weights, rtol=1e-14)


def test_sheets(tmp_path):
    path = tmp_path / "d.xlsx"
    book = openpyxl.Workbook()
    book.active.append(["Read me first"])
    for year in (2019, 2020):
        sheet = book.create_sheet(str(year))
        for row in [["year", "debt"], *[[year, 1]] * 5]:
            sheet.append(row)
        book.save(path)
        if year == 2019:
            assert read_table(path)["year"].to_list() == [2019] * 5
    with pytest.raises(InputError, match=r"'2019', '2020'.*--sheet"):
        read_table(path)
    assert read_table(path, sheet=2020)["year"][0] == 2020


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "d.csv", "is empty"),
        ("a,b\n", "d.csv", "no rows"),
        ("0,1,0\n1,1,0\n", "d.csv", "no header"),
        ("a,b,c\n1,0,1\n1,0", "d.csv", "line 3 has 2 cells"),
        ("a,b,c\n1,0,1\n1,0,1\n1,0,1,1\n0,0,0\n", "d.csv", "line 4 has 4 cells"),
        ("a,b\n1,1,0\n2,0,0\n", "d.csv", "line 2 has 3 cells"),
        ("name,,street\nAnn,Lee,High St\nBo,Ek,Mill Rd\n", "d.csv", "names in row 1 or in row 2"),
        ("a,b\nkg,euro\n1,2\n3,4\n", "d.csv", "second header row"),
        (gzip.compress(CLEAN.encode() * 50)[:-20], "d.csv.gz", "cut off"),
        (b"PAR1 and no more", "d.parquet", "cannot be read"),
        (CLEAN, "d.xlsx", "cannot be read"),
        (CLEAN, "d.sav", "cannot be read"),
        (CLEAN, "d.xpt", "cut off"),
        (CLEAN, "d.rds", "not in a format"),
    ],
)
def test_damaged_files_name_the_cause(tmp_path, content, name, message):
    with pytest.raises(InputError, match=message):
        read_table(saved(tmp_path, content, name))


def test_an_open_decimal_mark_is_never_guessed(tmp_path):
    path = saved(tmp_path, "id;income\n1;1.234\n2;950\n")
    with pytest.raises(InputError, match=r"'income'.*'1\.234'.*--decimal"):
        numbers(read_table(path), "income")
    assert numbers(read_table(path, decimal=","), "income").tolist() == [1234, 950]
    assert numbers(read_table(path, decimal="."), "income").tolist() == [1.234, 950]
    settled = saved(tmp_path, "id;income;weight\n1;1.234;0,5\n2;950;2\n")
    assert numbers(read_table(settled), "income").tolist() == [1234, 950]


def test_a_very_wide_file(tmp_path):
    names = [f"a_rather_long_name_{n}" for n in range(8000)]
    table = read_table(saved(tmp_path, ";".join(names) + ("\n" + ";".join(["1,5"] * 8000)) * 3))
    assert table.shape == (3, 8000) and numbers(table, names[-1]).tolist() == [1.5] * 3


def test_quoted_text_may_hold_anything(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 5)
    table = read_table(saved(tmp_path, 'note,debt\n"a;b,\nc;d ""e""",1\n5" disk,0\nplain,1\n'))
    assert table.frame.rows() == [('a;b,\nc;d "e"', 1), ('5" disk', 0), ("plain", 1)]


def test_skipped_lines_are_counted(tmp_path):
    table = read_table(saved(tmp_path, CLEAN.replace("\n002", "\n,,,\n002") + "Total,,1,\n"))
    assert table.skipped == {"empty row": 1, "total row": 1}


def test_a_last_answer_that_reads_like_a_total_is_data(tmp_path):
    assert len(read_table(saved(tmp_path, "health,age\naverage,50\ngood,61\naverage,70\n"))) == 3


def test_a_folder_of_parquet_parts_is_one_table(tmp_path):
    frame = pl.DataFrame({"debt": [1, 0, 1], "year": [2020, 2020, 2021]})
    for (year,), part in frame.partition_by("year", as_dict=True, include_key=False).items():
        part.write_parquet(tmp_path / f"d.parquet/year={year}/part-0.parquet", mkdir=True)
    (tmp_path / "d.parquet/._SUCCESS.crc").write_text("x")
    assert read_table(tmp_path / "d.parquet").frame.equals(frame)
    (tmp_path / "empty.parquet").mkdir()
    with pytest.raises(InputError, match=r"empty\.parquet"):
        read_table(tmp_path / "empty.parquet")


def test_a_name_with_a_comma_can_be_listed(tmp_path):
    table = read_table(saved(tmp_path, '"rent, arrears",food,car\n1,0,1\n'))
    assert table.choose(split_commas('food, "Rent, arrears"')) == ["food", "rent, arrears"]
    with pytest.raises(InputError, match="double quotes"):
        table.choose(split_commas("rent, arrears,food"))


def test_a_one_letter_label_is_no_missing_tag(tmp_path):
    frame = pl.DataFrame({"sex": [1, 2, 2]})
    pyreadstat.write_dta(frame, tmp_path / "d.dta", variable_value_labels={"sex": {1: "M", 2: "F"}})
    assert categories(read_table(tmp_path / "d.dta"), "sex").codes.tolist() == [0, 1, 1]


def test_twin_names_are_not_picked_in_silence(tmp_path):
    table = read_table(saved(tmp_path, "debt,debt,food\nyes,no,no\nno,no,yes\n"))
    with pytest.raises(InputError, match=r"debt \(\d\)"):
        table.find("debt")


def test_collapsing_a_stream_keeps_every_row(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 50)
    table = as_table(saved(tmp_path, "a,b\n" + "1,0\n0,0\n1,0\n" * 40 + "9,0\n" * 3), ReadOptions())
    collapsed = table.collapse(["a"])
    assert dict(zip(collapsed["a"], collapsed.repeats, strict=True)) == {1: 80, 0: 40, 9: 3}
    with pytest.raises(InputError, match=r"'9' \(3 rows\)"):
        yes_no(collapsed, ["a"])


def test_real_files(shared):
    formats = shared / "data" / "formats"
    usda = read_table(formats / "usda_PovertyEstimates.xlsx")
    assert usda["FIPStxt"][2] == "01001"
    electric = read_table(formats / "electric.sav")
    days = categories(electric, "DAYOFWK")
    assert (days.labels[0], len(days.labels), (days.codes < 0).sum()) == ("SUNDAY", 7, 130)
    assert read_table(formats / "nhanes_DEMO_F.XPT").shape == (10537, 43)
    assert read_table(formats / "de_poverty_risk_rates.xlsx")["2005"][0] == 14.7
    with pytest.raises(InputError, match="second header row"):
        read_table(formats / "de_pensioner_poverty_semicolon_cp1252.csv")
    households = read_table(shared / "data" / "karnataka" / "household_nodes.csv.gz")
    assert "None" in categories(households, "latrine").labels


@given(st.lists(st.sampled_from([*'ab01,;\t"\n\n\r .-', "é", "\0", "total", "NA"]), max_size=60))
def test_any_text_gives_a_table_or_a_message(tmp_path_factory, pieces):
    path = saved(tmp_path_factory.getbasetemp(), "".join(pieces), "fuzz.csv")
    try:
        table = read_table(path)
    except InputError as error:
        assert "fuzz.csv" in str(error)
    else:
        assert table.frame.columns == table.columns and len(table) > 0


@pytest.mark.parametrize("suffix", ["xlsx", "csv.gz"])
def test_a_file_with_damaged_bytes_gives_a_table_or_a_message(tmp_path, suffix):
    frame = pl.DataFrame({"id": [f"h{n}" for n in range(40)], "a": [0.0, 1.0] * 20, "b": [1.5, None] * 20})
    write = {
        "xlsx": frame.write_excel,
        "csv.gz": lambda path: frame.write_csv(path, compression="gzip"),
    }
    write[suffix](path := tmp_path / f"fuzz.{suffix}")
    assert read_table(path).frame.equals(frame)
    whole, rng, refused = np.frombuffer(path.read_bytes(), np.uint8), np.random.default_rng(0), 0
    for _ in range(60):
        damaged = whole.copy()
        damaged[rng.integers(len(whole), size=3)] = rng.integers(256, size=3)
        path.write_bytes(damaged.tobytes())
        try:
            assert len(read_table(path).frame)
        except InputError as error:
            assert path.name in str(error)
            refused += 1
    assert refused


@pytest.mark.parametrize("suffix", ["sav", "dta", "parquet", "csv"])
def test_chosen_columns_come_alone_and_in_the_order_asked(tmp_path, suffix):
    frame, path = pl.DataFrame({"a": [1, 2], "b": [None, 4], "c": [None, 6]}), tmp_path / f"d.{suffix}"
    writer = getattr(pyreadstat, f"write_{suffix}", None) or getattr(pl.DataFrame, f"write_{suffix}")
    writer(frame, path)
    assert as_table(path, ReadOptions()).select(["c", "b"]).frame.rows() == [(None, None), (6, 4)]


def test_an_spss_header_that_crashes_the_library_is_refused(tmp_path):
    frame = pl.DataFrame({"id": ["h1"], "a": [1.0], "b": [2.0]})
    pyreadstat.write_sav(frame, path := tmp_path / "d.sav", variable_value_labels={"a": {0: "no", 1: "yes"}})
    content = bytearray(path.read_bytes())
    content[213] = 158  # the second variable's type
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"d\.sav.*damaged"):
        read_table(path)


def test_chosen_columns_are_held_compactly_and_read_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 2000)
    lines = [f"{n % 2},{n % 2 if n < 900 else 'yes'},0{n % 3},{n}.5,{'ab'[n % 2]}" for n in range(1000)]
    table = as_table(saved(tmp_path, "\n".join(["a,late,code,amount,word", *lines])), ReadOptions())
    chosen = table.select(table.columns)
    assert chosen.cells.schema["a"] == pl.Int8 and chosen.cells.schema["word"] == pl.Categorical
    assert chosen.frame.rows() == table.frame.rows()
    for name in table.columns:
        ours, theirs = categories(chosen, name), categories(table, name)
        assert (ours.labels, ours.codes.tolist()) == (theirs.labels, theirs.codes.tolist())


def test_the_head_spans_blocks_and_leaves_the_rest_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 500)
    path = saved(tmp_path, "a,b\n" + "".join(f"{n},1\n" for n in range(5000)) + "1,2,3\n")
    assert as_table(path, ReadOptions()).head(700)["a"].to_list() == list(range(700))
