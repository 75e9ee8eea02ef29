"""The demo, from raw registers to the pages in a browser, held to the truth about its town."""

import json
import re
import subprocess
import sys
import zipfile

import numpy as np
import polars as pl
import pytest

from hardship import run_study
from hardship.compute.parallel import generator
from hardship.report.chapter import Chapter
from hardship.report.facts import Basis, Topic
from hardship.synthetic import demo, services
from hardship.synthetic.town import ITEMS, YEARS, Town
from tests.golden import saved_tables
from tests.pages import check_layout, printed_pages

# Shared servers cap the address space.
CAPPED = """
import sys
if sys.platform == "linux":
    import resource
    resource.setrlimit(resource.RLIMIT_AS, (8 * 10**9,) * 2)
from hardship.cli.main import main
main(sys.argv[1:])
"""
TOWN = Town.draw(generator(demo.SEED, "town"))
COLUMNS = {"District": "district", "Household type": "type"}


@pytest.fixture(scope="module")
def out(tmp_path_factory):
    folder = tmp_path_factory.mktemp("demo")
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, "demo", "--out", folder], capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    assert all(word in done.stdout for word in ("simulated", "brief.html", "dashboard.html"))
    return folder


def facts_in(out):
    indexes = (
        json.loads(zipfile.ZipFile(file).read("index.json")) for file in out.glob("private/.cache/*.zip")
    )
    facts = [fact for index in indexes for fact in Chapter.restored(index["chapter"]).facts]
    return list({fact.text: fact for fact in facts}.values())


def poor(town, basis):
    """(households, years). The worst-off class has no truth of its own, but must point where hardship is."""
    if basis == Basis.INCOME:
        return town.income < 0.6 * np.median(town.income, axis=0)
    return town.lacks.sum(axis=2) >= 3 if basis == Basis.ITEMS else town.in_hardship


def is_near(fact, truth):
    """Of a dozen 95% intervals one may miss, but not by half as much again."""
    return abs(fact.value - truth) <= 0.75 * (fact.high - fact.low)


def is_true(fact, town):
    state, traits = poor(town, fact.basis), town.households
    match fact.topic:
        case Topic.LEVEL if fact.basis == Basis.RANKING:
            # The classes aim at thirds, and equal answers keep them from it.
            return 0.2 < fact.value < 0.45
        case Topic.LEVEL if fact.basis == Basis.OTHER:
            return is_near(fact, poor(town, Basis.INCOME)[:, -1].mean())
        case Topic.WHERE if fact.is_modelled:
            is_poor = poor(town, Basis.INCOME)[:, -1]
            own = is_poor[(town.wards == fact.names[0]).to_numpy()].mean()
            return is_near(fact, own) and own > is_poor.mean()
        case Topic.LEVEL:
            return is_near(fact, state[:, -1].mean())
        case Topic.CHANGE:
            first, last = (state[:, YEARS.index(int(year))].mean() for year in fact.names)
            return is_near(fact, 100 * (last - first)) and (
                not fact.is_clear or fact.value * (last - first) > 0
            )
        case Topic.WHERE | Topic.WHO:
            shares = dict(
                traits.with_columns(p=state[:, -1]).group_by(COLUMNS[fact.label]).agg(pl.mean("p")).rows()
            )
            own = shares[fact.names[0]]
            is_highest = own == max(shares.values()) or "above every other" not in fact.text
            is_above = own > state[:, -1].mean() or not fact.is_clear
            return is_highest and is_above and (fact.basis == Basis.RANKING or is_near(fact, own))
        case Topic.MOVEMENT:
            return abs(fact.value - town.in_hardship[:, 1:][~town.in_hardship[:, :-1]].mean()) < 0.01
        case Topic.LACKS if fact.basis == Basis.ITEMS:
            shares = town.lacks[state[:, -1], -1].mean(axis=0)
            return fact.names[0] == list(ITEMS)[shares.argmax()] and abs(fact.value - shares.max()) < 0.05
        case Topic.LACKS | Topic.LINKS:
            labels = [label for label, *_ in services.SERVICES.values()]
            places = [labels.index(name) for name in fact.names]
            if fact.topic == Topic.LACKS:
                return places[0] == town.uses.mean(axis=0).argmax()
            return services.truth()[1][places[0], places[1]] > 1
        case Topic.RISK:
            return bool(fact.names) and set(fact.names) <= {*ITEMS, "income", "jobless", "tenure", "district"}
        case Topic.TAKEUP:
            named = set(fact.names) & set(traits.columns)
            return bool(named) and named <= {"tenure", "jobless"}
    raise AssertionError(f"No truth is known for: {fact.text}")


def sentences_in(text):
    return re.split(r"(?<=[.?]) (?=[A-Z“\d])", text.strip())


def test_every_sentence_of_the_brief_is_true_of_the_town(out, open_page):
    facts, page = facts_in(out), open_page(out / "share/brief.html")
    assert [fact.text for fact in facts if not is_true(fact, TOWN)] == []
    assert {fact.topic for fact in facts} == set(Topic) - {Topic.MONEY}

    rate = poor(TOWN, Basis.ITEMS).mean(axis=0)
    level, trend, places = sentences_in(page.inner_text(".message"))
    assert abs(int(re.search(r"(\d+)%", level)[1]) - 100 * rate[-1]) < 2.5
    assert trend == "That is less than in 2021." and rate[-1] < rate[0]
    assert places == "The share is clearly above average in “Harbour” and “Lone parent”."

    # What is no fact says why rates differ, or that a second analysis, whose facts are true too, agrees.
    of_facts = {sentence for fact in facts for sentence in sentences_in(fact.text)}
    said = [
        sentence for text in page.locator(".finding").all_inner_texts() for sentence in sentences_in(text)
    ]
    joining = "table differ|Not everyone on a low|its own line|no poverty rate|the same (way|answer)"
    assert [s for s in said if s not in of_facts and not re.search(joining, s)] == []
    has_low_income, goes_without = (poor(TOWN, basis)[:, -1] for basis in (Basis.INCOME, Basis.ITEMS))
    assert (has_low_income & ~goes_without).any() and (goes_without & ~has_low_income).any()
    questions = ["How many?", "Rising or falling?", "Where?", "Who?", "What goes with it?"]
    assert page.locator("h2").all_inner_texts()[:5] == questions
    assert 2 <= page.locator("svg").count() <= 4 and len(printed_pages(page)) == 2


def test_where_nothing_differs_or_changes_the_brief_says_so(open_page, tmp_path):
    town = Town.draw(generator(demo.SEED, "town"), differs=False)
    study = {name: table for name, table in demo.analyses().items() if name in ("measure", "dynamics")}
    run_study(demo.write_study(tmp_path, demo.town_files(town), study))
    compared = [fact for fact in facts_in(tmp_path) if fact.topic in (Topic.CHANGE, Topic.WHERE, Topic.WHO)]
    assert len(compared) >= 7 and [fact.text for fact in compared if fact.is_clear] == []
    page = open_page(tmp_path / "share/brief.html")
    assert page.inner_text(".message").endswith(
        "no clear change since 2021. No area or group that can be shown is clearly above average."
    )
    assert not re.search("rose|fell by|most common in", page.inner_text("main"))


def test_the_pages_fit_their_reader(out, open_page):
    check_layout(open_page, out)
    page = open_page(out / "share/report.html")
    assert "simulated" in page.inner_text(".notice")
    assert page.locator("main h2").count() == 9, "seven questions, the registers and the glossary"
    assert len(printed_pages(page)) <= 19 and len(page.inner_text("body").split()) <= 4800
    jargon = r"\bM0\b|FGT|AUC|odds ratio|squared error|\bnats?\b|\bp [<=]|(?<![\w-])--[a-z]|\.csv"
    assert re.findall(jargon, page.inner_text("main")) == []
    open_page(out / "private/dashboard.html")


def test_the_tables_are_as_stored(out, golden):
    labels = [label for label, *_ in services.SERVICES.values()]
    np.testing.assert_array_equal(pl.read_csv(out / "private/link/households.csv")[labels], TOWN.uses)
    golden({f"demo-{analysis}": tables for analysis, tables in saved_tables(out).items()})


def test_the_demo_does_not_overwrite_an_edited_study(command, tmp_path):
    (tmp_path / "study.toml").write_text("# my own study")
    assert "may hold your edits" in command("demo", "--out", tmp_path)[1]
