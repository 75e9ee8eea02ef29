"""Linking against a day-by-day implementation, on registers with moves, births, gaps and overlaps."""

from collections import defaultdict
from datetime import date, timedelta

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardship import InputError
from hardship.study.link.build import Link, link_registers
from hardship.study.link.options import Members, Population, Register, Window
from hardship.tables import delimited

START, END = date(2019, 11, 20), date(2020, 7, 10)
DAYS = [START + timedelta(n) for n in range((END - START).days + 1)]


def generated(seed):
    rng = np.random.default_rng(seed)

    def day():
        return START + timedelta(int(rng.integers(-6, 28)) * 10 + int(rng.integers(2)))

    def spell():
        first, last = sorted([day(), day()])
        return first, None if rng.random() < 0.25 else last

    people = [(f"{n:03}", day() if rng.random() < 0.3 else None) for n in range(12)]
    spells = [("000", "h0", START, None)]
    spells += [(f"{rng.integers(1, 14):03}", f"h{rng.integers(5)}", *spell()) for _ in range(30)]
    records = [("000", START, START, 1.0, "a"), ("000", START, START, 1.0, "b")]
    records += [
        (
            f"{rng.integers(15):03}",
            *spell(),
            None if rng.random() < 0.03 else float(rng.integers(-5, 50)),
            "ab"[rng.integers(2)],
        )
        for _ in range(60)
    ]
    people[0] = ("000", None)
    return people, spells, records


def household_on(day, person, people, spells):
    born = dict(people)
    if person not in born or day < (born[person] or day):
        return None
    current = [s for s in spells if s[0] == person and s[2] <= day <= (s[3] or day)]
    latest = min(
        current,
        key=lambda s: (-max(s[2], born[person] or s[2]).toordinal(), s[3] or date.max, s[1]),
        default=None,
    )
    return latest and latest[1]


def by_hand(people, spells, records, period_of, events, spread, absence):
    homes = {(person, day): household_on(day, person, people, spells) for person, _ in people for day in DAYS}
    members, touched = defaultdict(float), defaultdict(lambda: defaultdict(int))
    for (_, day), home in homes.items():
        if home:
            members[home, period_of(day)] += 1 / sum(period_of(other) == period_of(day) for other in DAYS)
    for number, (person, first, last, _, service) in enumerate(records):
        for day in DAYS:
            if first <= day <= (first if events else last or day) and (home := homes.get((person, day))):
                touched[home, period_of(day), service][number] += 1
    rows = {}
    for cell, size in members.items():
        rows[cell] = {"members": size}
        for service in "ab":
            days = touched[*cell, service]
            values = [records[n][3] for n in days]
            parts = [
                d / (((records[n][2] or END) - records[n][1]).days + 1) if spread else 1
                for n, d in days.items()
            ]
            found = {
                "": int(bool(days)),
                "_count": len(days),
                "_sum": None if None in values else sum(v * p for v, p in zip(values, parts, strict=True)),
                "_max": None if None in values else max(values, default=0),
            } | ({} if events else {"_days": sum(days.values())})
            rows[cell] |= {service + k: v if days or absence == "no" else None for k, v in found.items()}
    return rows


@settings(max_examples=25)
@given(
    st.integers(0, 10**6), st.sampled_from(["events", "whole", "spread"]), st.sampled_from(["no", "unknown"])
)
def test_linking_matches_a_plain_implementation(seed, kind, absence):
    people, spells, records = generated(seed)
    dated = dict.fromkeys(["from", "to"], pl.Date)
    timing = {"date": "from"} if kind == "events" else {"start": "from", "end": "to", "spell_amount": kind}
    register = Register(
        file=pl.DataFrame(
            records, ["p", "from", "to", "amount", "service"], schema_overrides=dated, orient="row"
        ),
        person="p",
        value="amount",
        split="service",
        absence=absence,
        summary=["any", "count", "sum", "max", *([] if kind == "events" else ["days"])],
        **timing,
    )
    population = pl.DataFrame(people, {"p": pl.String, "born": pl.Date}, orient="row")
    members = pl.DataFrame(spells, ["p", "h", "from", "to"], schema_overrides=dated, orient="row")
    link = Link(
        Window(start=START, end=END, period="quarter"),
        Population(file=population, person="p", birth="born"),
        Members(file=members, person="p", household="h", start="from", end="to"),
        {"care": register},
    )
    tables = link_registers(link).tables
    for name, period_of in [
        ("households", lambda day: None),
        ("panel", lambda day: f"{day.year} Q{(day.month + 2) // 3}"),
    ]:
        expected = by_hand(people, spells, records, period_of, kind == "events", kind == "spread", absence)
        found = {(row.pop("h"), row.pop("period", None)): row for row in tables[name].cells.to_dicts()}
        assert found.keys() == expected.keys()
        for cell, row in expected.items():
            assert found[cell] == pytest.approx(row, abs=1e-6), cell


HOUSEHOLDS = "hh;ward\n01;North\n02;South\n03;South\n03;South\n04;North\n"
MEMBERS = """bsn,hh,from,to
007,01,2010-01-01,2020-06-01
007,02,2020-06-01,
008,01,2010-01-01,
008,01,2010-01-01,
009,03,2010-01-01,2020-02-01
009,03,2020-01-01,2020-03-01
010,99,2010-01-01,
"""


@pytest.fixture
def link(tmp_path):
    def build(register, name="debt.csv", members=MEMBERS, households=HOUSEHOLDS, **options):
        for file, text in {"households.csv": households, "members.csv": members, name: register}.items():
            if text:
                (tmp_path / file).write_text(text)
        options = {"person": "bsn", "date": "day", "absence": "no"} | options
        return link_registers(
            Link(
                Window(start="2020-01-01", end="2020-12-31"),
                Population(file=tmp_path / "households.csv", household="hh"),
                Members(file=tmp_path / "members.csv", person="bsn", household="hh", start="from", end="to"),
                {"debt": Register(file=tmp_path / name, **options)},
            )
        )

    return build


def debts(linked):
    return dict(linked.tables["households"].cells.select("hh", "debt").iter_rows())


def test_findings_and_households_that_used_nothing(link):
    register = "bsn,day\n007,2020-06-01\n007,2020-06-01\n555,2020-01-05\n"
    register += "x,2020-01-05\n009,2020-09-09\n008,2019-01-01\n008,\n"
    linked = link(register)
    assert debts(linked) == {"01": 0, "02": 1, "03": 0, "04": None}
    assert linked.tables["households"]["ward"].to_list() == ["North", "South", "South", "North"]
    counts = {
        (source, finding.split(",")[0].split(":")[0]): n
        for (source, finding), n in linked.findings.counts.items()
    }
    assert counts == {
        ("population", "rows read"): 5,
        ("population", "duplicate rows"): 1,
        ("population", "households with no member in the window"): 1,
        ("members", "rows read"): 7,
        ("members", "duplicate spells"): 1,
        ("members", "spells in households not in the population"): 1,
        ("members", "persons with overlapping spells"): 1,
        ("debt", "rows read"): 7,
        ("debt", "records that repeat another"): 1,
        ("debt", "records whose id matches nobody"): 2,
        ("debt", "records"): 1,
        ("debt", "records outside the window"): 1,
        ("debt", "records without a date"): 1,
    }
    assert {"555", "x"} <= set(linked.findings.ids()["id"])


def test_ids_match_across_formats(link, tmp_path):
    pyreadstat.write_sav(pd.DataFrame({"bsn": [7.0], "day": [date(2020, 2, 2)]}), tmp_path / "debt.sav")
    assert debts(link(None, "debt.sav"))["01"] == 1
    both = MEMBERS + "7,03,2010-01-01,\n"
    assert debts(link("bsn,day\n7,2020-02-02\n", members=both)) == {"01": 0, "02": 0, "03": 1, "04": None}
    with pytest.raises(InputError, match="stores ids as numbers"):
        link(None, "debt.sav", members=both)


def test_day_or_month_first_is_settled_by_the_whole_file(link, monkeypatch):
    monkeypatch.setattr(delimited, "_BLOCK", 30)
    register = "bsn,day\n" + "007,03/07/2020\n" * 120
    with pytest.raises(InputError, match="date-order"):
        link(register)
    assert debts(link(register + "009,25/12/2020\n"))["02"] == 1
    assert debts(link(register + "009,12/25/2020\n"))["01"] == 1
    assert debts(link(register, date_order="mdy"))["01"] == 1


def test_a_register_of_households_with_a_selection(link):
    register = "hh,day,status\n4,2020-02-02,Granted\n1,2020-02-02,refused\n"
    linked = link(register, person=None, household="hh", where={"status": "granted"})
    assert debts(linked) == {"01": 0, "02": 0, "03": 0, "04": 1}
    with pytest.raises(InputError, match="never holds 'grnted'"):
        link(register, person=None, household="hh", where={"status": "grnted"})


def test_a_population_of_persons_needs_no_spells():
    people = pl.DataFrame({"p": ["a", "b", "c"], "h": [1, 1, 2], "ward": ["N", "N", "S"], "age": [40, 9, 70]})
    register = Register(file=pl.DataFrame({"p": ["A", "b"]}), person="p", absence="no", summary="count")
    population = Population(file=people, person="p", household="h")
    linked = link_registers(Link(Window(start=START, end=END), population, None, {"care": register}))
    assert linked.tables["households"].cells.rows() == [("1", "N", 2.0, 2), ("2", "S", 1.0, 0)]


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"register": "bsn,day\n555,2020-02-02\n"}, "no id matches"),
        ({"register": "bsn,day\n007,1999-02-02\n"}, "no record falls in the window"),
        ({"register": "bsn,day\n007,soon\n"}, "'day' should hold dates, but has 'soon'"),
        ({"households": HOUSEHOLDS + "01;West\n"}, "duplicate ids: '01'"),
        ({"members": MEMBERS + "011,01,2020-05-05,2020-01-01\n"}, "end before they start"),
    ],
)
def test_faults_are_named(link, changes, message):
    with pytest.raises(InputError, match=message):
        link(**{"register": "bsn,day\n007,2020-02-02\n"} | changes)


@pytest.mark.parametrize("end", ["", "9999-12-31", "31-12-2999"])
def test_a_far_end_is_a_spell_that_goes_on(link, end):
    spells = {"date": None, "start": "from", "end": "to", "spell_amount": "spread"}
    linked = link(f"bsn,from,to,eur\n008,2020-03-01,{end},600\n", value="eur", summary="sum", **spells)
    assert linked.tables["households"]["debt_sum"][0] == 600


def test_an_amount_without_dates_is_not_spread(link):
    options = {"person": None, "household": "hh", "date": None, "spell_amount": "spread"}
    linked = link("hh,eur\n01,600\n", value="eur", summary="sum", **options)
    assert linked.tables["households"]["debt_sum"][0] == 600


@pytest.mark.parametrize("day", ["25/01/65", "25-Jan-65", "25jan65"])
def test_a_start_in_the_last_century_is_not_taken_for_one_to_come(link, day):
    members = f"bsn,hh,from,to\n007,01,{day},\n008,02,25/01/10,\n"
    with pytest.raises(InputError, match=f"{day}.*four digits"):
        link("bsn,day\n008,2020-06-01\n", members=members)
