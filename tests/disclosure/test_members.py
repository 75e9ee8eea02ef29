"""A chapter on households, beside one on their members."""

from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from hardship import join_tables, measure_poverty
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
