import re
import tomllib

import polars as pl
import pytest

from hardship.rules.model import read_rules


@pytest.fixture
def survey(tmp_path):
    rows = 80
    frame = pl.DataFrame(
        {
            "id": range(rows),
            'cold "home"': ["Yes", "no", "Refused", None] * 20,
            "tenure": [1, 2, 3, 3] * 20,
            "age band": ["18-59", "60-75"] * 40,
            "rent": [*range(300, 300 + rows - 1), 9999],
            "remarks": [f"remark {number}x" for number in range(rows)],
        }
    )
    frame.write_csv(tmp_path / "survey.csv")
    return tmp_path / "survey.csv"


def test_a_draft_lists_every_value_and_judges_only_yes_and_no(command, survey, tmp_path):
    assert command("rules", survey, "--id", "id", "--out", tmp_path / "r.toml")[0] == 0
    drafted = tomllib.loads((tmp_path / "r.toml").read_text())["indicators"]
    assert list(drafted) == ['cold "home"', "tenure", "age band", "rent"]
    cold = drafted['cold "home"']
    assert (cold["deprived"], cold["not_deprived"], cold["missing"]) == (["Yes"], ["no"], ["Refused"])
    assert drafted["tenure"]["undecided"] == [1, 2, 3]
    assert drafted["age band"]["undecided"] == ["18-59", "60-75"]
    assert (drafted["rent"]["valid"], drafted["rent"]["undecided"]) == ([300, 378], ["300 to 378", 9999])


def test_a_draft_is_refused_until_it_is_decided(command, survey, tmp_path):
    path = tmp_path / "r.toml"
    command("rules", survey, "--items", "cold*,rent", "--out", path)
    status, printed = command("rules", survey, "--check", path)
    assert status == 2 and "[indicators.rent]" in printed and "undecided" in printed
    path.write_text(re.sub(r"\nundecided = \[[^]]*\]", "\nabove = 339\nmissing = [9999]", path.read_text()))
    status, printed = command("rules", survey, "--check", path)
    assert status == 0
    assert re.search(r'cold "home" +0.50 +50%\nrent +0.49 +1%', printed)


def test_an_edited_file_is_never_overwritten(command, survey, tmp_path):
    (tmp_path / "r.toml").write_text("mine")
    assert command("rules", survey, "--out", tmp_path / "r.toml")[0] == 2
    assert (tmp_path / "r.toml").read_text() == "mine"


def test_a_preset_can_be_copied(command, tmp_path):
    assert command("rules", "--preset", "eurostat13", "--out", tmp_path / "r.toml")[0] == 0
    assert read_rules(tmp_path / "r.toml") == read_rules("eurostat13")


@pytest.mark.parametrize("name", ["nhanes_older_adults/nhanes_2007_age50plus.csv.gz", "formats/electric.sav"])
def test_a_draft_of_real_data_covers_it(command, shared, tmp_path, name):
    path = tmp_path / "r.toml"
    assert command("rules", shared / "data" / name, "--out", path)[0] == 0
    decided = path.read_text().replace("deprived = []\nnot_deprived = []\n", "")
    path.write_text(re.sub(r"\nvalid = .*", "", decided).replace("\nundecided = [", "\ndeprived = ["))
    status, printed = command("rules", shared / "data" / name, "--check", path)
    assert status == 0, printed
