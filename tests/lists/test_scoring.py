"""`score --budget` with every kind of model, and the workbook."""

import gzip
import pickle
from pathlib import Path

import numpy as np
import openpyxl
import polars as pl
import pytest

import hardship
from hardship.lists import workbook

TESTS = Path(__file__).parents[1]
NAMES = ["=SUM(A1:A9)", "{=1+1}", "http://example.org", "007", "Zoë <b>"]


def stored(name, folder):
    file = TESTS / name
    content = gzip.decompress(file.read_bytes()) if file.suffix == ".gz" else file.read_bytes()
    (folder / "model.json").write_bytes(content)
    return hardship.load(folder)


def sheets(folder):
    book = openpyxl.load_workbook(folder / "private/list.xlsx")
    assert not any(cell.data_type == "f" or cell.hyperlink for s in book for row in s.rows for cell in row)
    return {sheet.title: list(sheet.values) for sheet in book}


@pytest.fixture
def screened():
    frame = pl.read_csv(TESTS / "network/models/households.csv")
    return frame.with_columns(
        id=np.arange(frame.height) + 10**17, name=pl.Series(np.resize(NAMES, frame.height))
    )


def test_the_command_writes_the_list(screened, command, tmp_path):
    screened.write_csv(tmp_path / "new.csv")
    (tmp_path / "labels.csv").write_text("column,label\nname,Naam\ntenure=rents,Huurder\n", "utf-8")
    given = [
        TESTS / "network/models/plain.json",
        tmp_path / "new.csv",
        "--id",
        "id",
        "--out",
        tmp_path / "out",
    ]
    status, printed = command("score", *given, "--budget", "10")
    assert status == 2 and "With --target, name one of" in printed
    options = ["--target", "x3", "--carry", "name,tenure", "--labels", tmp_path / "labels.csv"]
    status, printed = command("score", *given, "--budget", "10", *options, "--language", "nl")
    assert (
        status == 0 and "Selected: 10 of" in printed and "list.xlsx" in printed and "never for ref" in printed
    )

    rows = pl.read_csv(tmp_path / "out/private/rows.csv")
    assert rows.columns[:5] == ["id", "name", "tenure", "rank", "selected"]
    assert rows["name"][0] == "'=SUM(A1:A9)"
    top = rows.filter("selected").sort("rank")
    assert top["chance"].min() >= rows.filter(~pl.col("selected"))["chance"].max()
    answers = screened.join(top["id", "reason_1"].drop_nulls(), on="id").rows(named=True)
    assert answers and all(row[row["reason_1"]] == 1 and row["x3"] != 1 for row in answers)

    about, (headings, *lines), _ = sheets(tmp_path / "out").values()
    assert "nooit" in about[0][0] and any("2021" in line for (line,) in about)
    assert headings[:4] == ("Rang", "id", "Naam", "tenure")
    wanted = top["rank", "id"].join(screened, on="id", maintain_order="left")
    assert [line[:3] for line in lines] == [(r, str(i), n) for r, i, n in wanted["rank", "id", "name"].rows()]
    assert "Huurder" in {line[3] for line in lines}
    assert not any(b"SUM(" in file.read_bytes() for file in (tmp_path / "out/share").rglob("*.*"))


def test_a_list_too_long_for_a_sheet_is_whole_in_parts(screened, tmp_path, monkeypatch):
    monkeypatch.setattr(workbook, "MOST_ROWS", 3)
    monkeypatch.setattr(workbook, "MOST_IN_PART", 4)
    scores = hardship.load(TESTS / "network/models/plain.json").score(
        screened, id="id", target="x3", budget=10
    )
    scores.save(tmp_path)
    parts = [pl.read_csv(tmp_path / f"private/list-{n}.csv")["id"] for n in (1, 2, 3)]
    assert pl.concat(parts).equals(scores.rows.filter("selected").sort("rank")["id"])
    book = sheets(tmp_path)
    assert list(book) == ["Read first", "Budget"] and "list-3.csv" in book["Read first"][-1][0]


@pytest.mark.parametrize(
    ("given", "selected", "first"),
    [({}, "6 of 60 persons", "Persons"), ({"household": "home"}, "3 of 30 households", "Households")],
)
def test_a_list_is_of_persons_unless_their_households_are_known(given, selected, first, tmp_path):
    answers = pl.DataFrame(np.random.default_rng(0).integers(2, size=(60, 4)), list("abcd"))
    model = hardship.rank_classes(answers, unit="persons", draws=50, folds=2).with_questionnaire().model
    scores = model.score(answers.with_columns(home=np.arange(60) // 2), budget="10%", **given)
    scores.save(tmp_path)
    about, _, budget = sheets(tmp_path).values()
    said = str([about, scores.selection.drawn.notes])
    assert said.count(f"Selected: {selected}.") == 2 and budget[0][1] == first
    assert ("household" in said) == bool(given)


def test_weights_are_refused(screened):
    with pytest.raises(hardship.InputError, match="takes no --weight"):
        hardship.load(TESTS / "network/models/plain.json").score(
            screened, target="x3", budget=3, weight="age"
        )


def test_takeup_spends_the_budget_on_those_who_have_yet_to_choose(tmp_path):
    model, edges = stored("takeup/models/logistic.json.gz", tmp_path), TESTS / "takeup/models/edges.csv"
    nodes = pl.read_csv(TESTS / "takeup/models/nodes.csv").reverse()
    nodes = nodes.with_columns(pl.when(pl.col("household") % 3 == 0).then("joined"))
    scores = model.score(nodes, edges, budget="25%", carry="roof")
    rows = scores.rows
    assert rows["roof"].equals(nodes["roof"]) and rows["rank"].is_null().equals(nodes["joined"].is_not_null())
    assert rows["selected"].sum() == 5 and (rows["selected"] == (rows["approach"] == 1)).all()
    assert rows.drop_nulls("rank").sort("rank")["p_full"].is_sorted(descending=True)
    assert scores.tables["forecast"]["approached"][0] == pytest.approx(5 / 20)
    said = rows.hstack(nodes["work", "rooms"]).unpivot(
        pl.selectors.starts_with("reason"), index=["roof", "work", "rooms"]
    )
    traits = [
        (row, *row["value"].split(": ")) for row in said.drop_nulls().rows(named=True) if ": " in row["value"]
    ]
    assert traits and all(str(row[column]) == answer for row, column, answer in traits)


def top(rows, column):
    """Whether the ranks follow the column, and the selected are the first."""
    ranked = rows.drop_nulls("rank").sort("rank")
    return ranked[column].is_sorted(descending=True) and ranked["selected"].is_sorted(descending=True)


def test_risk_lists_households_whole_whatever_the_order_of_the_rows(tmp_path):
    model = stored("risk/models/blend.json.gz", tmp_path)
    frame = pl.read_csv(TESTS / "risk/models/households.csv").with_row_index("n")
    frame = frame.with_columns(home=pl.col("n") // 2)
    options = {"id": "n", "household": "home", "budget": 4, "target": model.targets[0].name}
    scores, again = (model.score(rows, **options) for rows in (frame, frame.reverse()))
    assert scores.rows.equals(again.rows.reverse()) and scores.drift.height
    homes = scores.rows.group_by("home").agg(pl.max("priority"), pl.mean("rank", "selected"))
    assert top(homes, "priority") and homes["selected"].sum() == 4 and set(homes["selected"]) == {0, 1}


@pytest.mark.parametrize("using", ["questionnaire", "classifier", "network"])
def test_classes_rank_in_every_way_and_list_the_unranked_apart(using, tmp_path):
    model = hardship.load(TESTS / "classes/models/plain.json")
    frame = pl.read_csv(TESTS / "classes/models/people.csv").with_row_index("n")
    frame = frame.with_columns(pl.when(pl.col("n") > 1).then(pl.col(model.indicators)))
    scores = model.score(frame, id="n", using=using, budget=8)
    assert pickle.loads(pickle.dumps(scores)).rows.equals(scores.rows)
    rows = scores.rows
    by = pl.col("points") if using == "questionnaire" else 2 * pl.col("p_high") + pl.col("p_medium")
    assert top(rows.with_columns(by=by), "by") and rows["rank"].is_null().equals(rows["class"].is_null())
    reasons = rows.filter("selected")["n", "reason_1"].rows()
    assert len(reasons) == 8 and all(
        frame[n, text.split(":")[0]] not in (None, 0, "no") for n, text in reasons
    )
    if using == "questionnaire":
        scores.save(tmp_path)
        book = sheets(tmp_path)
        assert {"0", "1"} <= {line[0] for line in book["Not ranked"]} and "Worst off" in book["Selected"][1]


@pytest.mark.parametrize("using", ["model", "card"])
def test_a_panel_is_listed_alike_in_long_and_in_wide_form(using):
    rng = np.random.default_rng(1)
    is_poor, homes = rng.random(150) < 0.3, pl.DataFrame({"id": range(150), "town": np.arange(150) % 3})
    waves = [
        homes.with_columns(
            year=year, **{f"q{c}": (rng.random(150) < 0.1 + 0.7 * is_poor) * 1 for c in "abcd"}
        )
        for year in (2021, 2022, 2023)
    ]
    long = pl.concat(waves).sample(fraction=1, shuffle=True, seed=1)
    model = hardship.fit_dynamics(long, id="id", time="year", items="q*", pairs="none").model
    options = {"budget": "20%", "per": "town", "using": using}
    rows = model.score(long, **options, waves="2021,2022", carry="qa").rows
    assert set(rows.drop_nulls("rank")["year"].cast(pl.String)) == {"2022"} and rows["selected"].sum() == 30
    assert (rows["town"] == rows["id"] % 3).all()
    assert top(rows.filter(town=1), "p_deprived" if using == "model" else "points")
    said = rows.filter("selected").select(
        "qa", said=pl.any_horizontal(pl.col("^reason_.$") == "qa: a problem")
    )
    assert said["said"].any() and (said.filter("said")["qa"] == 1).all()

    wide = long.pivot("year", index=["id", "town"])
    found = [set(model.score(frame, **options).rows.filter("selected")["id"]) for frame in (long, wide)]
    assert found[0] == found[1]
    nameless = wide.with_columns(name=pl.format("n{}", "id")).drop("id")
    first, second = (
        model.score(frame, **options, carry="name").rows.filter("selected")["name"].sort()
        for frame in (nameless, nameless.reverse())
    )
    assert first.equals(second) and len(first) == 30


def test_members_are_never_parted_for_want_of_a_column(screened):
    network = hardship.load(TESTS / "network/models/plain.json")
    persons = (
        pl.concat([screened.with_row_index("household")] * 2)
        .sort("household")
        .with_columns(id=pl.int_range(pl.len()))
    )
    rows = network.score(persons, id="id", target="x3", budget=3).rows
    assert rows["selected"].sum() == 6 and rows.filter("selected")["household"].n_unique() == 3
    classes = hardship.load(TESTS / "classes/models/plain.json").model_copy(update={"household": ["hh"]})
    with pytest.raises(hardship.InputError, match="lacks 'hh', which named the households"):
        classes.score(TESTS / "classes/models/people.csv", budget=3)


def test_a_panel_that_households_join_and_leave_is_listed(tmp_path):
    rng, ids = np.random.default_rng(2), np.arange(300)
    chance = 0.1 + 0.7 * (rng.random(300) < 0.3)
    first, second, third = (
        pl.DataFrame({"id": ids, "year": year} | {f"q{c}": (rng.random(300) < chance) * 1 for c in "abcd"})
        for year in (2021, 2022, 2023)
    )
    panel = pl.concat([first.head(180), second, third.tail(250)])
    model = hardship.fit_dynamics(panel, id="id", time="year", items="q*", pairs="none", cohorts="own").model
    scores = model.score(panel, budget=60)
    scores.save(tmp_path)
    deprived = scores.rows.group_by("year").agg((pl.col("p_deprived") > 0.5).sum()).sort("year")
    assert scores.tables["deprivation"]["deprived"].to_list() == deprived["p_deprived"].to_list()
    gone = scores.rows.filter("selected", pl.col("id") < 50).height
    assert len(model.cohorts) == 2 and gone
    assert any(f"in the last period: {gone}." in line for (line,) in sheets(tmp_path)["Read first"])


def test_members_are_selected_together_once_their_id_is_named_as_the_household(screened, tmp_path):
    model = stored("risk/models/blend.json.gz", tmp_path)
    frame = pl.read_csv(TESTS / "risk/models/households.csv").with_columns(n=pl.int_range(pl.len()) // 2)
    network = hardship.load(TESTS / "network/models/plain.json")
    for saved, rows, target in (
        (model, frame, model.targets[0].name),
        (network, pl.concat([screened.with_row_index("n")] * 2), "x3"),
    ):
        with pytest.raises(hardship.InputError, match="add --household n,"):
            saved.score(rows, id="n", target=target, budget=4)
        assert saved.score(rows, id="n", household="n", target=target, budget=4).rows["selected"].sum() == 8


@pytest.fixture(scope="module")
def members():
    """Two areas of 100 households of three, in two years. All numbers start again."""
    row, (x, luck) = np.arange(1200), np.random.default_rng(0).normal(size=(2, 1200))
    keys = {"area": row // 600, "home": row % 600 // 6, "member": row % 6 // 2, "year": 2023 + row % 2}
    frame = pl.DataFrame(keys | {"x": x, "income": 1000 * np.exp(luck - x)})
    named = {"id": "member", "household": "home", "time": "year", "items": "x"}
    return frame, hardship.fit_risk(frame.filter(area=0), target="income", line=500, **named).model


def test_a_household_that_left_competes_though_its_members_numbers_live_on(members):
    frame, model = members
    stayed = frame.filter((pl.col("home") >= 30) | (pl.col("year") == 2023), area=0)
    rows = model.score(stayed, budget="20%").rows
    assert rows["rank"].max() == 100 and rows["selected"].sum() == 60


def test_strangers_and_periods_with_one_number_are_not_listed_as_one_household(members):
    frame, model = members
    for rows in (frame, frame.filter(area=0).drop("year")):
        with pytest.raises(hardship.InputError, match="more than once in household '0'"):
            model.score(rows, budget="20%")
    assert model.score(frame, budget="20%", household="area,home").rows["rank"].max() == 200


def test_a_list_needs_the_whole_key_of_households_or_to_be_told_that_it_has_none(members):
    frame, model = members
    with pytest.raises(hardship.InputError, match="lacks 'area', which named the households"):
        model.model_copy(update={"household": ["area", "home"]}).score(frame.drop("area"), budget=5)
    assert model.score(frame["x"].to_frame(), budget=5, unit="households").rows["selected"].sum() == 5


def test_a_member_who_recurs_swells_no_household_in_a_means_test_but_may_train_a_model(members, tmp_path):
    pooled, named = members[0].filter(area=0), {"id": "member", "household": "home", "items": "x", "folds": 2}
    with pytest.raises(hardship.InputError, match="more than once in household '0'"):
        hardship.fit_risk(pooled, target="income", line=500, **named)
    assert hardship.fit_risk(pooled, target="income", **named).output().roster()
