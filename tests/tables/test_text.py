"""Quotes, header rows, encodings and decimal marks in text files."""

import csv
import io
import zipfile

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hardship
from hardship import InputError, read_table
from hardship.options import ReadOptions
from hardship.tables import as_table, delimited, numbers, typed

ROWS = [[f"H{n}", str(n % 2), str(n % 3), "ok"] for n in range(300)]


@pytest.fixture(params=[1 << 23, 700])
def saved(request, tmp_path, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", request.param)
    monkeypatch.setattr(delimited, "_HEAD_BLOCK", request.param)

    def save(content, name="data.csv"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


def joined(rows, separator=","):
    return "".join(separator.join(row) + "\n" for row in rows)


@pytest.mark.parametrize("separator", ",\t")
@pytest.mark.parametrize("column", [0, 3])
@pytest.mark.parametrize(
    "strays",
    [
        {5: '"no'},
        {250: '"no'},
        {299: '"no'},
        {250: '"no', 251: '5"'},
        {220: '"no', 280: '"so'},
        {220: '"a', 290: 'b"'},
    ],
)
def test_a_stray_quote_is_named_by_its_line(saved, separator, column, strays):
    rows = [list(row) for row in ROWS]
    for row, text in strays.items():
        rows[row][column] = text
    with pytest.raises(InputError, match=f"line {min(strays) + 2} opens a quote"):
        read_table(saved(joined([["id", "a", "b", "note"], *rows], separator)))


def test_a_stray_quote_far_from_the_end_of_a_long_file(saved):
    with pytest.raises(InputError, match="line 3 opens a quote"):
        read_table(saved('id,note\n1,ok\n2,"no\n' + "3,a rather long note\n" * 9000))


def test_inches_are_no_quotes(saved):
    rows = [[*row[:3], '5" disk' if n % 100 == 30 else "ok"] for n, row in enumerate(ROWS)]
    assert read_table(saved(joined([["id", "a", "b", "note"], *rows]))).cells.rows() == list(map(tuple, rows))


@given(
    st.lists(st.text('ab,;"\n é', min_size=1, max_size=6).map("<{}>".format), min_size=1, max_size=30),
    st.sampled_from([9, 60, 1 << 20]),
)
def test_what_the_csv_module_writes_comes_back(tmp_path_factory, notes, block):
    rows = [(str(n), note, "1", "0", "1", "0", "x") for n, note in enumerate(notes)]
    csv.writer(text := io.StringIO()).writerows([list("abcdefg"), *rows])
    (path := tmp_path_factory.getbasetemp() / "notes.csv").write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(delimited, "_BLOCK", block)
        assert read_table(path).cells.rows() == rows


@pytest.mark.parametrize(
    "content",
    [
        '"town" "debt" "rent"\n"1" "New York" 1 2.5\n"2" "The \\"Hague\\"" 0 NA\n',
        '"town" "debt" "rent"\n"New York" 1 2,5\n"The \\"Hague\\"" 0 NA\n',
        '"town"\t"debt"\t"rent"\n"7"\t"New York"\t1\t2.5\n"3"\t"The \\"Hague\\""\t0\tNA\n',
        '"town","debt","rent"\n"1","New York",1,2.5\n"2","The \\"Hague\\"",0,NA\n',
        'town\tdebt\trent\n1\tNew York\t1\t2.5\n2\tThe "Hague"\t0\tNA\n',
    ],
)
def test_write_table_of_r(saved, content):
    frame = read_table(saved(content, "d.txt")).frame
    assert frame["town", "debt", "rent"].rows() == [("New York", 1, 2.5), ('The "Hague"', 0, None)]


def test_spaces_part_columns_only_in_a_table(saved):
    assert read_table(saved("a b c\n1 5 0 x\n2 6 1 y\n"))["a"].to_list() == [5, 6]
    assert read_table(saved("survey wave\nwave 1\nwave 2\n")).columns == ["survey wave"]


QUESTIONS = ["Who?", "Any debts?", "Rooms?", "Notes?"]


@pytest.mark.parametrize(
    ("extra", "label"),
    [
        ([QUESTIONS, [f'"{{""ImportId"":""QID{n}""}}"' for n in range(4)]], "Any debts?"),
        ([["Response ID", *QUESTIONS[1:]]], "Any debts?"),
        ([["#id", "#indicator+debt", "", ""]], "a"),
    ],
)
def test_the_header_rows_of_survey_tools(saved, extra, label):
    table = read_table(saved(joined([["ResponseId", "a", "b", "note"], *extra, *ROWS])))
    assert (table.cells.rows(), table.label("a")) == (list(map(tuple, ROWS)), label)


@pytest.mark.parametrize("extra", [[QUESTIONS], [QUESTIONS, ["text", "0/1", "count", "text"]]])
@pytest.mark.parametrize("words", [{}, {"0": "No", "1": "Yes", "2": "Maybe"}])
def test_other_header_rows_are_named(saved, extra, words):
    rows = [[words.get(cell, cell) for cell in row] for row in ROWS]
    with pytest.raises(InputError, match="second header row: row 2"):
        read_table(saved(joined([["id", "a", "b", "note"], *extra, *rows])))


def test_a_zipped_file(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "d.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        for name in ("export/d.csv", "__MACOSX/export/._d.csv", "README.txt"):
            archive.writestr(name, "a,b\n1,0\n" if name == "export/d.csv" else "other")
    assert read_table(path).frame.rows() == [(1, 0)]
    with zipfile.ZipFile(path, "a") as archive:
        archive.writestr("e.csv", "a,b\n1,0\n")
    with pytest.raises(InputError, match=r"'export/d\.csv', 'e\.csv'"):
        read_table(path)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *(
            ("cp1252", words)
            for words in ["Oslo,Tromsø", "año,región", "Città", "België", "don’t", "Sí,No", "Liège"]
        ),
        *[("cp1250", "Kraków,Gdańsk"), ("cp1254", "İstanbul,Muğla")],
        *[("gbk", "北京,上海"), ("shift_jis", "東京,大阪"), ("cp1256", "القاهرة,أسوان")],
        *[("cp1251", "Стара Загора"), ("cp1253", "Αθήνα,Πάτρα")],
    ],
)
def test_an_encoding_is_named_with_a_word_that_shows_it(saved, encoding, words):
    names = words.split(",")
    table = read_table(saved(joined([["town", "a"], *([name, "1"] for name in names * 50)]).encode(encoding)))
    assert table["town"].to_list() == names * 50
    (note,) = table.notes
    assert any(name in note for name in names if not name.isascii())


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        *[("cp1252", "Málaga,A Coruña"), ("cp1252", "Forlì,Cantù"), ("cp850", "Köln,München")],
        *[("cp1257", "Šiauliai,Panevėžys"), ("mac_roman", "Zürich,Genève")],
    ],
)
def test_words_that_leave_the_encoding_open_are_not_garbled(saved, encoding, words):
    names = words.split(",")
    path = saved(joined([["town", "a"], *([name, "1"] for name in names * 50)]).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        read_table(path)
    assert read_table(path, encoding=encoding)["town"].to_list() == names * 50


@pytest.mark.parametrize("word", ["é", "£100", "BMÖ", "ID3 café", "MZé", "SÃO", "北", "x\0\0"])
def test_one_word_is_enough_to_know_utf8(saved, word):
    table = read_table(saved("town,a\n" + f"{word},1\n" * 200))
    assert (table.cells["town"][0], table.notes) == (word, [])


def test_a_cell_may_be_longer_than_the_csv_module_allows(saved):
    outline, limit = "4.9 52.3, " * 20_000, csv.field_size_limit()
    table = read_table(saved(f'town,outline\nEde,"{outline}"\nEpe,"{outline}"\n'))
    assert (table.cells["outline"][1], csv.field_size_limit()) == (outline, limit)


def test_a_file_that_ends_in_zero_bytes_has_lost_its_rows(saved):
    with pytest.raises(InputError, match="not written to its end"):
        read_table(saved("a,b\n" + "1,0\n" * 300 + "\0" * 4096))


def test_pounds_in_a_western_file(saved):
    assert read_table(saved("a,b\n£100,1\n£200,0\n".encode("cp1252")))["a"].to_list() == [100, 200]


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-8-sig"])
def test_unicode_needs_no_note(saved, encoding):
    table = read_table(saved(("town,a\r\n" + "Muğla,1\r\n" * 200).encode(encoding)))
    assert (table.cells.rows(), table.notes) == ([("Muğla", "1")] * 200, [])


def test_an_open_encoding_is_asked_for(saved):
    path = saved("town,a\nMuğla,1\n".encode("cp1254"))
    with pytest.raises(InputError, match="--encoding cp1254 gives 'Muğla'"):
        read_table(path)
    assert read_table(path, encoding="cp1254")["town"][0] == "Muğla"
    with pytest.raises(InputError, match="mixes encodings"):
        read_table(saved("town,a\nKöln,1\n".encode() + "Süd,0\n".encode("cp1252")))


@pytest.mark.parametrize("cells", [["1.234", "950"], ["1", '"1,125"'], ["12.500", "22.026"]])
def test_a_comma_file_does_not_settle_the_decimal_mark(saved, cells):
    path = saved(joined([["list", "x"], *(['"1,2"', cell] for cell in cells)]))
    with pytest.raises(InputError, match="--decimal"):
        numbers(read_table(path), "x")


@pytest.mark.parametrize("other", ["0.987", "2.5", "1234.567", "1.2345"])
def test_ordinary_decimals_need_no_option(saved, other):
    content = "id,x\n" + "a,1.234\n" * 300 + f"b,{other}\n"
    assert numbers(read_table(saved(content)), "x")[-2:].tolist() == [1.234, float(other)]


def test_recurring_spellings_are_typed_as_all_cells_would_be(saved, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 1 << 23)
    path = saved("a;b;c\n" + "2,5; yes;1\n;no;#REF!\n" * 12_000)
    table = as_table(path, ReadOptions()).select(list("abc"))
    assert table.cells.dtypes == [pl.Categorical] * 3
    assert typed(table, ["a", "b"]).rows() == [(2.5, "yes"), (None, "no")] * 12_000
    with pytest.raises(InputError, match=r"'#REF!' \(12,000 rows\)"):
        typed(table, ["c"])


def test_weights_to_three_decimals_need_no_option(saved):
    path = saved("a,b,w\n" + "1,1,3.000\n0,0,1.000\n" * 20)
    rate = hardship.measure_poverty(path, weight="w").estimates.filter(measure="H")
    assert rate["estimate"][0] == pytest.approx(0.75)


def test_empty_lines_count_towards_the_line_in_a_message(saved):
    with pytest.raises(InputError, match="line 1202 has 3 cells"):
        read_table(saved("a,b\n" + "1,0\n\n0,1\n" * 400 + "1,0,1\n"))


def test_a_short_first_table_is_not_taken_for_a_title(saved):
    table = read_table(saved("Debts\na,b\n1,2\n3,4\n\na,b\n5,6\n7,8\n"))
    assert table["a"].to_list() == [1, 3, 5, 7]
    assert table.skipped == {"title row": 1, "empty row": 1, "repeated header": 1}
    with pytest.raises(InputError, match="two tables, from rows 1 and 5"):
        read_table(saved("a,b\n1,2\n3,4\n\nc,d\n5,6\n7,8\n"))


@pytest.mark.parametrize(
    "text",
    [
        "name,,debt,cold\nAnn,North,yes,no\nBo,South,no,yes\nCy,East,no,yes\n",
        "name,\nAnn,yes\nBo,no\nCy,yes\n",
        "name,debt,cold,\nAnn,yes,no,\nBo,no,no,\nCy,maybe,never,call back\nDi,no,no,\n",
        "Problems,,\nname,Rent,Food\nAnn,Rent,\nBo,Rent,Food\n",
        "Who,Has,\nname,debt,cold\nAnn,yes,no\nBo,no,no\n",
    ],
)
def test_a_header_among_words_is_found(saved, text):
    assert read_table(saved(text))["name"][0] == "Ann"


def test_headings_are_no_households(saved):
    rows = [",".join(row) for row in ROWS]
    lines = ["id,a,b,c", "North,,,", *rows[:150], "Ward 3,,,", "H900,,,", *rows[150:]]
    table = read_table(saved("\n".join(lines)))
    assert (len(table), table.skipped) == (301, {"heading": 2})
    assert len(read_table(saved("name,a,b\nAnn,x,\nMary Jo,,\nBo,,x\n"))) == 3


def test_a_missing_code_may_have_the_other_decimal_mark(saved):
    table = read_table(saved("id;income\n1;-9.0\n2;1,5\n3;2,5\n"), missing="-9")
    assert pl.Series(numbers(table, "income"), nan_to_null=True).to_list() == [None, 1.5, 2.5]


@pytest.mark.parametrize(
    "first",
    [[f"k{n}Qx" for n in range(100, 140)] + ["kRtbQx"], ["studio", *"1234" * 10, "studio"]],
    ids=["random ids", "answers"],
)
def test_a_household_that_ticked_nothing_is_no_heading(saved, first):
    lines = ["key,a,b", *(f"{cell},x," for cell in first[:-1]), f"{first[-1]},,", f"{first[1]},,x"]
    assert len(read_table(saved("\n".join(lines)))) == len(first) + 1


@pytest.mark.parametrize("first", [["HH 8", "HH 9", "HH 10"], ["New York", "Ohio", "New York"]])
def test_a_last_household_that_ticked_nothing_is_no_footnote(saved, first):
    lines = ["key,a,b", f"{first[0]},x,", f"{first[1]},,x", f"{first[2]},,", "Source: our survey,,"]
    assert read_table(saved("\n".join(lines))).frame["key"].to_list() == first


def test_tick_boxes_that_repeat_their_name_leave_a_title_a_title(saved):
    table = read_table(saved("Survey,,\nname,Rent,Food\nAnn,Rent,NA\nBo,0,Food\nCy,Rent,Food\n"))
    assert table.columns == ["name", "Rent", "Food"]
