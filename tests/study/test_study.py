"""Study files: faults at once, reuse that is never stale, recovery from a kill, and drafts that run."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulated.network import town
from hardship import InputError, analyses, run_study
from hardship.study.file import read_study
from hardship.study.run import jobs_of
from hardship.tables import workbook

STUDY = """
file = "town.csv"
id = "hh"
items = ["Debt relief", "Financial support", "General*"]

[measure]
cutoff = "2/4"

[network]
bootstrap = 20
stability = 0
"""


@pytest.fixture
def study(tmp_path):
    frame = town(1500, np.random.default_rng(1)).with_row_index("hh")
    frame.write_csv(tmp_path / "town.csv")
    (tmp_path / "study.toml").write_text(STUDY)
    return tmp_path / "study.toml"


@pytest.fixture
def ran(monkeypatch):
    """The analyses that were computed, not reused."""
    names, run = [], analyses.run
    monkeypatch.setattr(analyses, "run", lambda name, *rest: names.append(name) or run(name, *rest))
    return names


def released(out):
    files = (path for path in out.rglob("*") if path.is_file() and "." not in path.parent.name)
    return {path.relative_to(out).as_posix(): path.read_bytes() for path in files}


def test_a_study_equals_its_commands_and_reuses_only_what_is_unchanged(study, ran, command):
    out, data = study.parent / "out", study.parent / "town.csv"
    run_study(study)
    first = released(out)
    items = ["--items", "Debt relief,Financial support,General*", "--id", "hh"]
    assert command("measure", data, *items, "--cutoff", "2/4", "--out", study.parent / "alone")[0] == 0
    alone = (study.parent / "alone/private/tables/estimates.csv").read_bytes()
    assert first["private/measure/tables/estimates.csv"] == alone
    record = json.loads(first["private/run.json"])
    assert record["analyses"]["network"]["settings"]["seed"] == 2021 and "numba" in record["versions"]

    def rerun(**options):
        ran.clear()
        run_study(study, **options)
        return ran

    assert rerun(jobs=1) == [] and released(out) == first
    study.write_text(STUDY.replace("2/4", "1/4"))
    assert rerun() == ["measure"]
    # The same size, and one household's answer changed.
    data.write_text(data.read_text().replace("\n0,0", "\n0,1", 1))
    assert rerun() == ["measure", "network"]
    for file in (out / "private/.cache").iterdir():
        file.write_bytes(file.read_bytes()[:100])
    study.write_text(STUDY.split("[network]")[0])
    assert rerun() == ["measure"]
    assert not [name for name in released(out) if "network" in name]


def test_folders_in_a_pattern_are_part_of_the_input(tmp_path):
    def inputs():
        return jobs_of(read_study(tmp_path / "study.toml", {}))[0].description["inputs"]

    (tmp_path / "study.toml").write_text('[measure.file]\nread = "*/homes.parquet"\norigin = "year"')
    (part := tmp_path / "2019/homes.parquet/part.parquet").parent.mkdir(parents=True)
    seen = []
    for answer in (0, 1):
        pl.DataFrame({"damp": [answer, 1]}).write_parquet(part)
        seen.append(inputs())
    (tmp_path / "2019").rename(tmp_path / "2018")
    assert seen[0] != seen[1] != inputs()


def test_a_study_opens_a_workbook_once(study, monkeypatch):
    pl.read_csv(study.parent / "town.csv").write_excel(study.parent / "town.xlsx")
    study.write_text(STUDY.replace(".csv", ".xlsx").split("[network]")[0])
    opened, read = [], workbook.read_workbook
    monkeypatch.setattr(workbook, "read_workbook", lambda *given: opened.append(given) or read(*given))
    run_study(study)
    assert len(opened) == 1


def test_empty_items_on_a_linked_table_are_not_taken_for_none(study):
    households = pl.read_csv(study.parent / "town.csv").select("hh", "Debt relief")
    households.write_csv(study.parent / "households.csv")
    households.head(500).select("hh").write_csv(study.parent / "care.csv")
    linked = """
        [link]
        start = 2020-01-01
        end = 2020-12-31
        population = {file = "households.csv", household = "hh"}
        registers.care = {file = "care.csv", household = "hh", absence = "no"}
        [measure]
        """
    for line, expected in (("", {"care"}), ("items = []", {"care", "Debt relief"})):
        study.write_text(linked + line)
        run_study(study)
        assert (
            set(pl.read_csv(study.parent / "out/private/measure/tables/indicators.csv")["item"]) == expected
        )


# Dies without any clean-up when the network's part is about to be stored.
KILLED = """
import os, sys
from hardship import run_study
parts = iter(range(10))
def watch(event, arguments):
    if event == "os.rename" and ".part" in str(arguments[0]) and next(parts):
        os._exit(9)
sys.addaudithook(watch)
run_study(sys.argv[1])
"""


def test_a_killed_run_loses_nothing_and_the_next_completes_it(study, ran):
    out = study.parent / "out"
    run_study(study)
    earlier = released(out)
    # Else the network's figures cost measure some of its own, and it is drawn again for that.
    study.write_text("seed = 5\nsecondary = false\n" + STUDY)
    assert subprocess.call([sys.executable, "-c", KILLED, study]) == 9
    assert released(out) == earlier
    ran.clear()
    run_study(study)
    assert ran == ["network"]
    run_study(study, study.parent / "fresh")
    assert released(out) == released(study.parent / "fresh") != earlier


def test_all_faults_are_reported_at_once(study, ran, command):
    study.write_text(
        """
        file = "town.csv"
        sead = 3
        [network]
        gama = 0.5
        items = ["Debt releif"]
        min_households = 3
        [measure]
        file = "twon.csv"
        lonely_psu = "ignore"
        [dynamic]
        [link]
        start = 2020-01-01
        end = 2020-12-31
        population = {file = "town.csv", household = "hhh"}
        registers.debt = {file = "town.csv", household = "hh"}
        """
    )
    status, printed = command("run", study)
    assert status == 2 and ran == []
    for hint in ("'seed'", "'gamma'", "'Debt relief'", "'town.csv'", "'dynamics'", "'hh'"):
        assert f"Did you mean {hint}?" in printed
    for fault in ("9 faults", "lonely_psu cannot be 'ignore'", "absence is required", "whole release"):
        assert fault in printed


KEYS = st.sampled_from(
    [
        "file",
        "items",
        "missing",
        "seed",
        "rules",
        "analysis",
        "start",
        "registers",
        "population",
        "out",
        "labels",
    ]
)
VALUES = st.recursive(
    st.sampled_from(["", "x", "link:x", "\0", "*", ".", -1, 1.5, True]),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(KEYS, inner, max_size=3),
    max_leaves=6,
)


@given(st.dictionaries(KEYS | st.sampled_from(["link", "network", "takeup", "a b"]), VALUES, max_size=4))
def test_any_study_file_is_read_or_refused(tmp_path_factory, content):
    import tomli_w

    path = tmp_path_factory.getbasetemp() / "fuzz.toml"
    path.write_text(tomli_w.dumps(content))
    try:
        assert read_study(path, {}).steps
    except InputError as error:
        assert "fuzz.toml" in str(error)


def test_a_study_file_of_the_first_format_is_read(shared):
    study = read_study(Path(__file__).parents[2] / "docs/examples/cfpb_study.toml", {})
    assert [step.analysis for step in study.steps] == ["measure", "network", "risk"]
    assert {step.options.weight for step in study.steps} == {"finalwt"}


def test_a_draft_runs_as_it_is_and_is_never_overwritten(study, command):
    data = study.parent / "town.csv"
    frame = pl.read_csv(data).select("Debt relief", "Financial support", "Absenteeism")
    frame.with_row_index("hh_id").with_columns(weight=1.5, age=pl.int_range(pl.len()) % 60).write_csv(data)
    assert "exists already" in command("init", data, "--out", study)[1]
    draft = study.parent / "drafts/study.toml"
    assert command("init", data, "--out", draft, "--missing", "9")[0] == 0
    content = tomllib.loads(draft.read_text())
    assert (content["id"], content["weight"], content["items"]) == ("hh_id", "weight", frame.columns)
    assert [step.name for step in read_study(draft, {}).steps] == ["measure", "classes", "network"]


def test_a_draft_takes_no_follow_up_question_as_an_item(tmp_path, command):
    (data := tmp_path / "d.csv").write_text("debt,damp,debt_rent\n" + "1,0,1\n1,1,0\n0,0,\n0,1,\n0,0,\n" * 9)
    assert command("init", data, "--out", draft := tmp_path / "study.toml")[0] == 0
    assert tomllib.loads(text := draft.read_text())["items"] == ["debt", "damp"]
    assert "follow-up questions are: 'debt_rent'" in text


def test_a_draft_takes_no_asset_or_region_that_goes_with_a_problem(tmp_path, command):
    (data := tmp_path / "d.csv").write_text(
        "debt,q7,Motorcycle,Cellphone,region1\n" + "1,1,1,1,1\n0,0,0,0,0\n" * 20
    )
    assert command("init", data, "--out", draft := tmp_path / "study.toml")[0] == 0
    assert tomllib.loads(draft.read_text())["items"] == ["debt", "q7"]


def test_a_draft_finds_the_design_by_its_labels(tmp_path, command):
    labels = {"e1": "Factor expansión regional", "e2": "Factor de expansión comunal"}
    labels |= {"s": "Estrato (comuna, zona)", "u": "Unidad primaria de muestreo", "t": "Estrato para tarifa"}
    frame = pl.DataFrame(dict.fromkeys(labels, range(30))).to_pandas()
    frame.to_stata(data := tmp_path / "casen.dta", version=118, variable_labels=labels)
    draft = tmp_path / "study.toml"
    assert command("init", data, "--out", draft)[0] == 0
    content = tomllib.loads(text := draft.read_text("utf-8"))
    assert (content["strata"], content["psu"]) == ("s", "u")
    assert "weight" not in content and "one of 'e1', 'e2'" in text


def test_a_draft_names_the_weights_of_the_cps(tmp_path, command):
    pl.DataFrame(dict.fromkeys(["ASECWTH", "ASECWT"], range(30))).write_csv(data := tmp_path / "cps.csv")
    assert command("init", data, "--out", draft := tmp_path / "study.toml")[0] == 0
    assert "one of 'ASECWTH', 'ASECWT'" in draft.read_text("utf-8")


@pytest.mark.parametrize("weight", ["hv005", "PONDERA"])
def test_a_draft_takes_the_weight_of_the_dhs_and_the_eph(tmp_path, command, weight):
    pl.DataFrame({weight: range(1, 30), "debt": [0, 1] * 14 + [1]}).write_csv(data := tmp_path / "d.csv")
    assert command("init", data, "--out", draft := tmp_path / "study.toml")[0] == 0
    assert tomllib.loads(draft.read_text("utf-8"))["weight"] == weight


@pytest.mark.parametrize(
    ("columns", "roles"),
    [
        ({"V005": 1}, {}),
        ({"v005": 100_000}, {"weight": "v005"}),
        ({"hv005": 100_000, "height_for_age": 1}, {"weight": "hv005"}),
        ({"weight": 1, "height": 1}, {}),
        ({"cluster_id": 1}, {"psu": "cluster_id"}),
        ({"strata_id": 1, "upm_id": 1}, {"strata": "strata_id", "psu": "upm_id"}),
        ({"village_id": 1}, {}),
        ({"household_id": 1, "ea_id": 1}, {"id": "household_id", "psu": "ea_id"}),
        ({"cluster_id": 1, "ea_id": 1}, {"psu": "cluster_id"}),
        ({"FACTOR": 1, "EST_DIS": 1, "UPM": 1}, {"weight": "FACTOR", "strata": "EST_DIS", "psu": "UPM"}),
        ({"factor07": 1, "estrato": 1}, {"weight": "factor07"}),
        ({"factor07": 1, "facpob07": 1}, {}),
        ({"factor": 1}, {}),
        ({"hhid": 1, "clusterid": 1}, {"id": "hhid", "psu": "clusterid"}),
    ],
    ids=str,
)
def test_a_draft_tells_the_design_from_its_namesakes(tmp_path, command, columns, roles):
    frame = pl.DataFrame({name: range(step, 30 * step, step) for name, step in columns.items()})
    frame.with_columns(debt=pl.Series([0, 1] * 14 + [1])).write_csv(data := tmp_path / "d.csv")
    draft = tmp_path / "study.toml"
    assert command("init", data, "--out", draft)[0] == 0
    content = tomllib.loads(draft.read_text("utf-8"))
    assert {role: content[role] for role in ("id", "weight", "strata", "psu") if role in content} == roles


@pytest.mark.parametrize(("other", "id"), [("year", "household_id"), ("age", None)])
def test_a_draft_takes_no_id_that_starts_again_in_each_village(tmp_path, command, other, id):
    halves = [1] * 15 + [2] * 15
    frame = {"household_id": [*range(15)] * 2, "village_id": halves, other: halves, "debt": [0, 1] * 15}
    pl.DataFrame(frame).write_csv(data := tmp_path / "d.csv")
    assert command("init", data, "--out", draft := tmp_path / "study.toml")[0] == 0
    assert tomllib.loads(draft.read_text("utf-8")).get("id") == id


def test_a_run_may_share_its_name_with_an_option(study):
    study.write_text(STUDY.replace("[measure]", '[income]\nanalysis = "measure"'))
    assert [step.name for step in read_study(study, {}).steps] == ["income", "network"]


LINKED = """
missing = [8, 9]
yes = 0
[link]
start = 2020-01-01
end = 2020-12-31
[link.population]
file = "homes.csv"
household = "hh"
yes = { owner = 0, tenure = 1 }
[link.registers.debt]
file = "debt.csv"
household = "hh"
absence = "no"
summary = ["any", "count"]
[measure]
rules = { indicators = { debt = {}, debt_count = { at_least = 3 }, owner = {}, tenure = {} } }
"""


def test_codes_hold_for_the_populations_columns_and_spare_the_linked_ones(tmp_path):
    homes = {"hh": range(10, 20), "owner": [0] + [1] * 9, "tenure": [1] * 3 + [0] * 7}
    pl.DataFrame(homes).write_csv(tmp_path / "homes.csv")
    pl.DataFrame({"hh": [10] * 8 + [11]}).write_csv(tmp_path / "debt.csv")
    (tmp_path / "study.toml").write_text(LINKED)
    run_study(tmp_path / "study.toml")
    found = pl.read_csv(tmp_path / "out/private/measure/tables/indicators.csv").filter(measure="uncensored")
    expected = {"debt": 0.2, "debt_count": 0.1, "owner": 0.1, "tenure": 0.3}
    assert dict(found["item", "estimate"].iter_rows()) == pytest.approx(expected)
