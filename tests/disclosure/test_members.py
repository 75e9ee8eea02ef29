"""A chapter on households, beside one on their members."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hardship import join_tables, measure_poverty
from hardship.disclosure.figures import declare
from hardship.disclosure.members import with_members
from hardship.disclosure.protection import _stacked
from hardship.disclosure.system import build
from hardship.options import Options
from hardship.sample.reading import merging


@pytest.fixture
def files(tables, tmp_path):
    """A has 3 poor households, and B covers it."""
    homes = tables.districts([3, 40, 30, 60], [200, 150, 300, 250], region=list("NSNS"))
    homes = homes.select("district", "region", a="poor", b="poor", home=pl.int_range(pl.len()))
    homes = homes.with_columns(size=1 + pl.col("home") % 3)
    members = homes[np.repeat(np.arange(homes.height), homes["size"])].drop("size")
    for name, frame in (("homes", homes), ("members", members), ("keys", members.select("home"))):
        frame.write_csv(tmp_path / f"{name}.csv")
    return tmp_path


def rates(tables, *chapters):
    """For each chapter, the groups whose rate it shows."""
    sheets = []
    for number, (source, options) in enumerate(chapters):
        with merging(False):
            result = measure_poverty(source, items="a,b", cutoff="1/2", **options)
        own = [sheet for sheet in result.output().sheets if sheet.name == "estimates"]
        sheets.append([replace(sheet, name=str(number)) for sheet in own])
    released = tables.released(*sheets, exact=()).values()
    return [set(table.filter(measure="H").drop_nulls("estimate")["group"]) for table in released]


@pytest.mark.parametrize("is_joined", [True, False])
def test_members_do_not_give_back_what_their_households_withhold(tables, files, is_joined):
    """Each chapter is safe alone. But the members' region N, less the households' district C, is A."""
    persons = (
        join_tables(files / "keys.csv", files / "homes.csv", on="home")
        if is_joined
        else files / "members.csv"
    )
    named = {"size": "size"} | ({} if is_joined else {"id": "home"})
    chapters = (
        (files / "homes.csv", {"by": "district", **named}),
        (persons, {"by": "region", "household": "home"}),
    )
    assert [rates(tables, chapter) for chapter in chapters] == [[{"all", "C", "D"}], [{"all", "N", "S"}]]
    assert rates(tables, *chapters) == [{"all", "C", "D"}, {"all"}]
    assert rates(tables, *chapters[::-1]) == [{"all", "N", "S"}, {"all", "D"}]


def test_members_who_were_left_out_are_not_the_difference(tables, files):
    members = pl.read_csv(files / "members.csv").with_row_index("person")
    members.with_columns(a=pl.when(pl.col("person") != 2).then("a")).write_csv(files / "gap.csv")
    homes = files / "homes.csv", {"id": "home", "size": "size"}
    for name, shown in (("members", {"all"}), ("gap", set())):
        persons = files / f"{name}.csv", {"household": "home", "incomplete": "drop"}
        assert rates(tables, homes, persons) == [{"all"}, shown]


def test_two_files_of_the_same_households_are_related_by_their_ids(tables, files):
    pl.read_csv(files / "homes.csv").reverse().write_csv(files / "register.csv")
    chapters = (
        (files / "homes.csv", {"by": "district", "id": "home"}),
        (files / "register.csv", {"by": "region", "id": "home"}),
    )
    assert rates(tables, chapters[1]) == [{"all", "N", "S"}]
    assert rates(tables, *chapters) == [{"all", "C", "D"}, {"all"}]
    assert rates(tables, *chapters[::-1]) == [{"all", "N", "S"}, {"all", "D"}]


def unrelated(folder, number):
    """A chapter on other households, whose ids count from 0 too. A few have a blank."""
    rng, file = np.random.default_rng(number), folder / f"other{number}.csv"
    counts = {"ward": 12, "age": 4, "a": 2, "b": 2}
    frame = pl.DataFrame({name: rng.integers(count, size=900) for name, count in counts.items()})
    frame.with_columns(a=pl.when(pl.Series(rng.random(900) > 0.05)).then("a")).with_row_index(
        "home"
    ).write_csv(file)
    return file, {"by": ["ward", "age"], "id": "home", "incomplete": "drop"}


def test_the_first_and_last_of_many_files_are_related(tables, files):
    pl.read_csv(files / "homes.csv").reverse().write_csv(files / "register.csv")
    first, *_, last = rates(
        tables,
        (files / "homes.csv", {"by": "district", "id": "home"}),
        *((file, own | {"by": []}) for file, own in (unrelated(files, number) for number in range(2))),
        (files / "register.csv", {"by": "region", "id": "home"}),
    )
    assert first <= {"all", "C", "D"} and "C" in first and last == {"all"}


def test_files_with_equal_ids_cost_no_more_than_their_pairs(tmp_path):
    policy, declared = Options.parse({}), []
    for file, options in (unrelated(tmp_path, number) for number in range(6)):
        with merging(False):
            result = measure_poverty(file, items="a,b", cutoff="1/2", **options)
        declared.append(declare(result.output().sheets, policy))

    def cells(some):
        related = with_members(some)
        return build(
            [rows for one in related for rows in one.populations], _stacked(related, 0)[1], policy
        ).size

    assert cells(declared) < 2 * 15 * cells(declared[:2])
