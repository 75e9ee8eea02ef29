"""The command, boundaries, and what may be shared."""

import json

import numpy as np
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.simulated.areas import NAMED, country, surveyed
from hardship import InputError
from hardship.disclosure.modelled import Populations
from hardship.options import DisclosureOptions
from hardship.sample import Grouping
from hardship.sample.areas import read_map


def squares(areas, side=0.01, origin=(5, 52)):
    corners = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])
    features = [
        {
            "type": "Feature",
            "properties": {"code": f"{area + 1:02}", "note": "a secret"},
            "geometry": {
                "type": "Polygon",
                "coordinates": [((corners + divmod(area, 4)) * side + origin).tolist()],
            },
        }
        for area in range(areas)
    ]
    return {"type": "FeatureCollection", "features": features}


def test_the_command_maps_withholds_and_scores(files, command, tmp_path):
    survey, census = files
    small = census["area"].value_counts().sort("count", "area")["area"].to_list()
    hamlet = next(area for area in small if area not in survey["area"])
    census = census.filter((pl.col("area") != hamlet) | (pl.int_range(pl.len()).over("area") < 30))
    paths = tmp_path / "survey.csv", tmp_path / "census.parquet", tmp_path / "map.json"
    survey.write_csv(paths[0]), census.write_parquet(paths[1]), paths[2].write_text(json.dumps(squares(25)))
    options = [f"--{name}={value}" for name, value in NAMED.items()]
    out, later = tmp_path / "out", tmp_path / "later"
    assert command("areas", *paths[:2], *options, "--map", paths[2], "--out", out)[0] == 0
    assert command("score", out, paths[1], "--out", later)[0] == 0
    assert "does not rank households" in command("score", out, paths[1], "--budget=9", "--out", later)[1]

    region = set(census.filter(region=(hamlet - 1) // 6 + 1)["area"])
    for folder in (later, out):
        shared = pl.read_csv(folder / "share/tables/areas.csv")
        hidden = set(shared.filter(pl.col("estimate").is_null())["area"])
        assert hamlet in hidden and len(hidden) == 2 and hidden <= region
        ranks = pl.read_csv(folder / "share/tables/ranks.csv")
        assert (
            "rank" not in ranks.columns and set(ranks.filter(pl.col("rank_low").is_null())["area"]) == hidden
        )
    texts = [(out / part / "areas.geojson").read_text() for part in ("share", "private")]
    assert "secret" not in texts[0] and "secret" in texts[1]
    open_, closed = ([feature["properties"] for feature in json.loads(text)["features"]] for text in texts)
    assert [one["rate"] for one in open_] == [*shared.filter(measure="rate")["estimate"], None]
    assert closed[hamlet - 1]["rate"] > 0 and open_[hamlet - 1]["poor_high"] is None
    assert {"map.svg", "margins.svg", "ranking.svg"} <= {
        file.name for file in (out / "share/figures").iterdir()
    }
    assert "finds a low income most common" in (out / "share/brief.html").read_text("utf-8")


def test_where_the_survey_covers_an_area_the_rule_for_counts_holds(estimate, population, files, tmp_path):
    is_rich = (pl.col("area") == 2) & (pl.int_range(pl.len()).over("area") > 2)
    everyone = population.with_columns(
        income=pl.when(is_rich).then(pl.col("income").abs() + 20_000).otherwise("income")
    )
    estimate(everyone.drop("household"), files[1], weight=None).save(tmp_path)
    ranks = pl.read_csv(tmp_path / "share/tables/ranks.csv")
    assert ranks.height > 10 and not ranks["rank_low"].count() + ranks["poorest_tenth"].count()
    shared = pl.read_csv(tmp_path / "share/tables/areas.csv")
    few = (
        everyone.group_by("area")
        .agg(poor=(pl.col("income") < 9600).sum())
        .filter(pl.col("poor") < 10)["area"]
    )
    assert 2 in few and shared.filter(pl.col("area").is_in(few.implode()))["estimate"].is_null().all()
    assert shared["estimate"].is_not_null().mean() > 0.4


def test_an_area_whose_mean_would_show_a_fortune_is_withheld(estimate, tmp_path):
    rng = np.random.default_rng(6)
    survey, census = surveyed(country(12, 600, rng), 3000, rng, covered=1)
    row = pl.int_range(pl.len()).over("area")
    survey = survey.filter((pl.col("area") != 1) | (row < 5))
    survey = survey.with_columns(income=pl.when(pl.int_range(pl.len()) == 0).then(2e7).otherwise("income"))
    census = census.filter((pl.col("area") != 1) | (row < 60))
    result = estimate(survey, census, size=None)
    assert result.areas.filter(measure="mean")["estimate"][0] * 60 == pytest.approx(2e7, rel=0.1)
    for name, one in (("fit", result), ("later", result.model.score(census))):
        one.save(tmp_path / name)
        means = pl.read_csv(tmp_path / name / "share/tables/areas.csv").filter(measure="mean")
        assert means.filter(area=1)["estimate"].is_null().all() and means["estimate"].count() >= 8


@given(
    st.lists(
        st.tuples(st.sampled_from([5, 30, 60, 500]), st.integers(0, 5), st.booleans()),
        min_size=2,
        max_size=14,
    )
)
def test_no_withheld_area_follows_from_the_sums(areas):
    sizes, district, is_exposed = np.array(areas).T
    levels = [
        np.unique(codes, return_inverse=True)[1]
        for codes in (np.arange(len(sizes)), district, district // 2, 0 * sizes)
    ]
    members = np.vstack([np.eye(codes.max() + 1)[codes].T for codes in levels])
    fewest = np.full(len(members), np.inf)
    fewest[: len(sizes)][is_exposed & (sizes == 60) > 0] = 3
    is_rich = is_exposed & (sizes == 500)
    incomes, fortunes = sizes + 3500 * is_rich, 3500 * is_rich
    hidden = Populations(levels, members @ sizes, fewest, incomes, fortunes / incomes).withheld(
        DisclosureOptions()
    )[1]
    known = members[~hidden]
    secret = (members @ sizes < 50) | (fewest < 10)
    secret |= np.sort(members * fortunes)[:, -2:].sum(axis=1) > 0.85 * (members @ incomes)
    assert hidden[secret].all() and hidden.any() == secret.any()
    for row in members[secret] if len(known) else ():
        assert np.linalg.matrix_rank(np.vstack([known, row])) > np.linalg.matrix_rank(known)


@pytest.mark.parametrize("name", ["wards.shp", "wards.gpkg"])
def test_projected_boundaries_come_through_the_extra(name, tmp_path):
    pyogrio = pytest.importorskip("pyogrio")
    (tmp_path / "m.json").write_text(json.dumps(squares(8, 1000, (155_000, 463_000))))
    about, _, shapes, fields = pyogrio.raw.read(tmp_path / "m.json")
    pyogrio.raw.write(
        tmp_path / name, shapes, fields, about["fields"], geometry_type="Polygon", crs="EPSG:28992"
    )
    names = [str(area + 1) for area in range(8)]
    areas = Grouping("ward", "ward", np.arange(8), names, names)
    found = read_map(tmp_path / name, areas, None)
    assert found.key == "code" and [shape.group for shape in found.shapes] == list(range(8))
    # The origin of the Dutch grid is the tower of Amersfoort.
    corners = np.array(found.content["features"][0]["geometry"]["coordinates"][0])
    np.testing.assert_allclose(corners.min(axis=0), [5.3872, 52.1552], atol=2e-3)
    (tmp_path / name).write_bytes(b"no map")
    with pytest.raises(InputError, match="not a shapefile or GeoPackage"):
        read_map(tmp_path / name, areas, None)


def test_the_pages_fit_their_reader(estimate, files, check_pages):
    census = files[1].with_columns(pl.col("age") * 12)
    check_pages(estimate(files[0], census, map=squares(24)), census.columns)
