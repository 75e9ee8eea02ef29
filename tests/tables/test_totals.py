"""Totals are known by adding up, and data is never taken for one."""

import numpy as np
import pandas as pd
import polars as pl
import pytest

from hardship import InputError, read_table
from hardship.tables import delimited
from hardship.tables.totals import find_totals

RNG = np.random.default_rng(0)
TOWN = pd.DataFrame(
    {
        "id": [f"H{n}" for n in range(300)],
        "district": ["D0"] + ["D1"] * 99 + ["D2"] * 120 + ["D3"] * 80,
        "income": RNG.lognormal(10, 0.5, 300).round(2),
        "debt": RNG.integers(0, 2, 300),
    }
)


def sums(part, **cells):
    return pd.DataFrame([{"income": round(part.income.sum(), 2), "debt": part.debt.sum(), **cells}])


def by_district(row, above=False):
    parts = ([part, row(part, name)] for name, part in TOWN.groupby("district"))
    return [piece for pair in parts for piece in (pair[::-1] if above else pair)]


NAMED = by_district(lambda part, name: sums(part, district=f"{name} Total"))
FILES = {
    "AutoSum": [TOWN, sums(TOWN)],
    "of one column": [TOWN, sums(TOWN)[["debt"]]],
    "Total, All": [TOWN, sums(TOWN, id="Total", district="All")],
    "in Swahili": [TOWN, sums(TOWN, id="Jumla", district="Zote")],
    "Somme": [TOWN, sums(TOWN, id="Somme")],
    "at the top": [sums(TOWN, id="All", district="All"), TOWN],
    "with later rows below": [TOWN[:200], sums(TOWN[:200]), TOWN[200:]],
    "and a mean": [TOWN, sums(TOWN), pd.DataFrame([{"id": "Mean", "income": TOWN.income.mean()}])],
    "subtotals": NAMED,
    "and a grand total": [*NAMED, sums(TOWN, district="Grand Total")],
    "and AutoSum": [*NAMED, sums(pd.concat(NAMED))],
    "unlabelled subtotals": by_district(lambda part, name: sums(part, district=name)),
    "in every cell": by_district(lambda part, name: sums(part, id="Subtotal", district=name)),
    "in Swahili in every cell": by_district(lambda part, name: sums(part, id=name, district=f"Jumla {name}"))[
        2:
    ],
    "above their rows": by_district(lambda part, name: sums(part, district=name), above=True),
}


def saved(path, parts, **options):
    frame = pd.concat(parts)[TOWN.columns]
    getattr(frame, "to_csv" if path.suffix == ".csv" else "to_excel")(path, index=False, **options)
    return path


@pytest.mark.parametrize("kind", FILES)
@pytest.mark.parametrize(
    ("name", "options"), [("d.csv", {"sep": ";", "decimal": ","}), ("q.csv", {"quoting": 1}), ("d.xlsx", {})]
)
def test_totals_are_left_out_and_counted(tmp_path, kind, name, options):
    table = read_table(saved(tmp_path / name, FILES[kind], **options))
    data = pd.concat(FILES[kind]).query("id in @TOWN.id")
    assert table["income"].to_list() == data.income.tolist()
    assert table.skipped == {"total row": sum(map(len, FILES[kind])) - len(data)}
    assert "totals" in table.notes[0]


@pytest.mark.parametrize("kind", ["AutoSum", "in Swahili", "and a mean", "and a grand total"])
@pytest.mark.parametrize("block", [1500, 3000])
def test_totals_in_a_file_that_streams(tmp_path, monkeypatch, kind, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    try:
        assert read_table(saved(tmp_path / "d.csv", FILES[kind]))["id"].to_list() == TOWN.id.tolist()
    except InputError as fault:
        assert kind == "and a grand total" and "has subtotals" in str(fault)


@pytest.mark.parametrize("cells", [{"district": "D1 Total"}, {}, {"id": "Jumla", "district": "Zote"}])
@pytest.mark.parametrize("block", [1500, 2200, 3000])
def test_a_total_whose_terms_lie_in_other_batches_is_refused(tmp_path, monkeypatch, cells, block):
    monkeypatch.setattr(delimited, "_BLOCK", block)
    more = [TOWN.assign(id=TOWN.id + ending) for ending in "ab"]
    for parts in ([TOWN, sums(TOWN, **cells), *more], [sums(TOWN, **cells), TOWN]):
        with pytest.raises(InputError, match="has subtotals among its rows"):
            read_table(saved(tmp_path / "d.csv", parts))
    assert len(read_table(saved(tmp_path / "d.csv", [TOWN.replace("D2", "Somme"), *more]))) == 900


def test_a_subtotal_that_does_not_add_up_is_refused(tmp_path):
    stale = [*NAMED[:3], NAMED[3].assign(income=5.0, debt=500), *NAMED[4:]]
    means = by_district(
        lambda part, name: sums(part, district=f"{name} Average").assign(income=9.5, debt=0.5)
    )
    for parts in (stale, means):
        with pytest.raises(InputError, match=r"does not add up: 'D\d (Total|Average)'"):
            read_table(saved(tmp_path / "d.csv", parts))


@pytest.mark.parametrize("name", ["Somme", "Suma", "Total Care"])
def test_a_place_called_somme_is_data(tmp_path, name):
    (path := tmp_path / "d.csv").write_text(f"place,poor,all\nAin,10,200\nAube,30,100\n{name},90,900\n")
    assert read_table(path)["place"][-1] == name


def test_a_refusal_after_nine_ones_is_data():
    assert not find_totals("", pl.DataFrame({"a": [1, 0] * 9 + [9], "b": [0, 1] * 9 + [9]}))


@pytest.mark.parametrize("seed", range(4))
def test_chance_makes_no_totals(seed):
    rng = np.random.default_rng(seed)
    for _ in range(50):
        rows = int(rng.choice([3, 6, 12, 40, 300]))
        kinds = [
            np.arange(1, rows + 1),
            rng.integers(0, 2, rows),
            rng.geometric(0.6, rows),
            rng.geometric(0.3, rows) * (rng.random(rows) < 0.2) * 100,
            rng.pareto(1, rows).round(),
            np.ones(rows),
        ]
        cells = np.array([kinds[kind] for kind in rng.integers(0, 6, rng.integers(1, 12))], float)
        cells[rng.random(cells.shape) < rng.choice([0, 0.02, 0.3])] = np.nan
        assert not find_totals("", pl.DataFrame(cells.T, orient="row").fill_nan(None))


def test_a_third_member_is_not_the_total_of_the_first_two(tmp_path):
    family = "{0},1,4,41\n{0},2,1,{1}\n{0},3,,6\n"
    (tmp_path / "p.csv").write_text("hh,line,job,age\n" + "".join(family.format(n, n) for n in range(20, 60)))
    assert len(read_table(tmp_path / "p.csv")) == 120


def test_subtotals_of_equal_groups_are_left_out(tmp_path):
    ward = "{0}1,W{0},50,\n{0}2,W{0},50,\n{0}3,W{0},50,\nSubtotal,W{0},150,\n"
    (tmp_path / "d.csv").write_text("id,ward,grant,note\n" + "".join(map(ward.format, range(1, 9))))
    assert read_table(tmp_path / "d.csv")["grant"].to_list() == [50] * 24


@pytest.mark.parametrize("step", [1, -1])
@pytest.mark.parametrize("asked", ["all", "households"])
def test_a_household_among_its_members_is_no_total(tmp_path, step, asked):
    lines, rng = ["hh,person,income,debt"], np.random.default_rng(1)
    for home in range(40):
        incomes = rng.integers(500, 3000, 3)
        members = [f"{home},{n},{own},{n % 2 if asked == 'all' else ''}" for n, own in enumerate(incomes, 1)]
        lines += [*members, f"{home},,{incomes.sum()},{home % 2}"][::step]
    (tmp_path / "d.csv").write_text("\n".join(lines))
    with pytest.raises(InputError, match=r"40 rows that add up .* of their own in 'debt'"):
        read_table(tmp_path / "d.csv")


def test_a_third_visit_is_not_the_total_of_the_first_two(tmp_path):
    visits = "{0},12,{1},1\n{0},24,{1},1\n{0},36,,1\n"
    (tmp_path / "p.csv").write_text(
        "hh,month,pay,debt\n" + "".join(visits.format(n, 7 * n) for n in range(50, 90))
    )
    assert len(read_table(tmp_path / "p.csv")) == 120
