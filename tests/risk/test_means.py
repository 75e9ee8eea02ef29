"""A means test, and what the money would do."""

import numpy as np
import polars as pl
import pytest
from polars.testing import assert_frame_equal
from sklearn.linear_model import LogisticRegression

import hardship
from benchmarks.risk_means_validity import LINE, Means
from benchmarks.simulated.money import best_buys, hand_out
from hardship import InputError, fit_risk
from hardship.analyses.risk.money import FIGURES
from hardship.estimates import ratio
from hardship.report.facts import Topic
from tests.pages import english_left
from tests.risk.test_pages import facts

TEST = {"target": "income", "line": LINE, "size": "size", "weight": "w", "id": "key", "folds": "part"}
PAID = {"transfer": 2500, "income_per": "sqrt", "take_up": 0.8, "area": "region", "category": "tenure"}


@pytest.fixture(scope="module")
def homes():
    frame = Means().draw(np.random.default_rng(0), 75).with_row_index("key", 1000)
    return frame.with_columns(part=pl.col("key") % 2).drop("village")


def quick(frame, **options):
    return fit_risk(frame, learner=LogisticRegression(), **TEST | options)


@pytest.fixture(scope="module")
def paid(homes):
    return fit_risk(homes, **TEST, **PAID)


def arrays(homes, scale):
    given = {name: homes[name].to_numpy() for name in ("size", "income")}
    return given | {"weight": homes["w"].to_numpy(), "scale": scale, "line": LINE}


def test_errors_are_over_persons_and_budgets_over_households(homes, paid):
    rows = homes.with_columns(
        paid.rows["prediction"], poor=pl.col("income") < LINE, mass=pl.col("w") * pl.col("size")
    )
    assert paid.rows["observed"].cast(bool).equals(rows["poor"], check_names=False)
    rows = rows.sort(pl.col("prediction") * pl.col("size"), descending=True)
    ahead = (pl.col("w").cum_sum() - pl.col("w") / 2) / pl.col("w").sum()
    for budget in paid.options.all_budgets:
        marked = rows.with_columns(top=ahead < budget)
        for group, own in (("all", marked), ("3 to 4", marked.filter(pl.col("size").is_between(3, 4)))):
            poor, top, mass = (own[name].to_numpy() for name in ("poor", "top", "mass"))
            found = paid.tables["errors"].filter(model="model", budget=budget, group=group)
            assert found["exclusion"].item() == pytest.approx(np.average(~top[poor], weights=mass[poor]))
            assert found["inclusion"].item() == pytest.approx(np.average(~poor[top], weights=mass[top]))


def test_only_the_side_of_the_line_shapes_the_model(homes, paid):
    """So no skew, top code or loss can."""
    skewed = homes.with_columns(income=LINE * (pl.col("income") / LINE) ** 7)
    assert_frame_equal(fit_risk(skewed, **TEST).predict(homes), paid.predict(homes))


def test_score_ranks_as_the_report_does(homes, tmp_path):
    frame = homes.with_columns(size=pl.when(pl.col("size") == 6).then(9).otherwise("size")).drop("region")
    (tmp_path / "model.json").write_text(fit_risk(frame, **TEST, missing=9).model.model_dump_json())
    model = hardship.load(tmp_path / "model.json")
    rows = model.score(frame.drop("income")).rows
    np.testing.assert_allclose(rows["priority"], rows["prediction"] * frame["size"])
    assert rows["features_missing"].sum() == 0
    blank = model.score(frame.with_columns(size=None)).rows
    usual = np.average(frame["size"], weights=frame["w"])
    np.testing.assert_allclose(blank["priority"] / blank["prediction"], usual, atol=0.05)
    with pytest.raises(InputError, match=r"'size'.*above 0"):
        model.score(frame.with_columns(size=0))


@pytest.mark.parametrize("options", [{"priority": "chance"}, PAID | {"transfer_per": "person"}])
def test_size_can_be_left_out_of_the_order(homes, options):
    rows = quick(homes, **options).score(homes).rows
    assert rows["priority"].equals(rows["prediction"], check_names=False)


def test_lines_mean_what_they_mean_in_measure(homes):
    frame = homes.with_columns(whole=pl.col("income") * pl.col("size").sqrt(), scale=pl.col("size").sqrt())
    same = {"line": "60%", "equivalence": "scale", "size": "size", "weight": "w", "id": "key"}
    measured = hardship.measure_poverty(frame, income="whole", heaping="keep", **same)
    result = quick(frame.drop("income"), target="whole", **same)
    assert result.rows["observed"].cast(bool).to_list() == measured.output().rows["below_60%"].to_list()


def test_a_column_of_lines_is_no_feature_and_may_have_gaps(homes):
    frame = homes.with_columns(limit=pl.when(pl.col("key") > 1004).then(8000 + 2000 * pl.col("size")))
    result = quick(frame, line="limit")
    assert result.rows["observed"].cast(bool).to_list() == (frame["income"] < frame["limit"]).to_list()
    assert result.inputs.columns.roles["limit"] == "the poverty line"
    assert result.rows["priority"].null_count() == 0 and sum(result.output().usage.left_out.values()) == 5
    apart = frame.select("key", "income", "limit")
    assert_frame_equal(quick(frame.drop("income", "limit"), line="limit", outcomes=apart).rows, result.rows)


def test_rows_of_persons_give_what_rows_of_households_give(homes):
    persons = homes[np.repeat(np.arange(len(homes)), homes["size"])].with_row_index("person")
    options = TEST | PAID | {"id": "person", "household": "key", "size": None, "items": "assets,tenure"}
    learner = LogisticRegression(C=1e9, tol=1e-9)
    by_person = fit_risk(persons, learner=learner, **options)
    by_home = fit_risk(homes, learner=learner, **TEST | PAID | {"items": "assets,tenure"})
    # The lottery within an area differs, and the ends at which a number is clipped.
    for scheme, within in (("everyone", 1e-9), ("perfect knowledge", 1e-9), ("model", 0.01)):
        one, other = (r.money.filter(scheme=scheme).select(FIGURES) for r in (by_person, by_home))
        np.testing.assert_allclose(one, other, atol=within)
    scored = by_person.score(persons).rows
    np.testing.assert_allclose(scored["priority"], scored["prediction"] * persons["size"])


@pytest.mark.parametrize(
    ("options", "power"),
    [
        ({}, 0.5),
        ({"transfer_per": "person", "income_per": "person", "spend": 4e5, "population": 400}, 1),
        ({"income_per": "household", "spend": 9e5, "population": 500, "take_up": 1}, 0),
        ({"income_per": "adults", "budget": 0.05, "take_up": "1/3"}, 0.7),
    ],
)
def test_the_money_against_going_down_the_queue(homes, options, power):
    scale = homes["size"].to_numpy() ** power
    result = quick(homes.with_columns(adults=scale), **PAID | options)
    given, own, ranking = result.options, arrays(homes, scale), result.evaluations[0].ranking
    per_person, size, poor = given.transfer_per == "person", own["size"], own["income"] < LINE
    total = given.budget * given.take_up * 2500 * own["weight"].sum()
    total = given.spend / given.population * own["weight"].sum() if given.spend else total
    times = 1 if per_person else size
    scores = {
        "model": result.rows["prediction"].to_numpy() * times,
        "points card": result.rows["card_prediction"].to_numpy() * times,
        "perfect knowledge": best_buys(own, 2500, per_person),
    }
    for scheme, column in (("by area", "region"), ("by category", "tenure")):
        scores[scheme] = np.zeros(len(homes))
        for (part, group), _ in homes.group_by("part", column):
            others, is_own = (homes["part"] != part).to_numpy(), (homes[column] == group).to_numpy()
            w, base = own["weight"], own["weight"] * size / times
            rate, overall = ((w * size * poor)[r].sum() / base[r].sum() for r in (others & is_own, others))
            n = w[others & is_own].sum() ** 2 / (w[others & is_own] ** 2).sum()
            scores[scheme][~others & is_own] = (n * rate + 5 * overall) / (n + 5)
        places = homes.with_columns(score=scores[scheme]).select(pl.col("score").rank("dense").over("part"))
        scores[scheme] = places["score"].to_numpy().astype(float)
    assert result.money["scheme"].n_unique() == 6
    for row in result.money.to_dicts():
        order = ranking(scores[row["scheme"]], None).order if row["scheme"] in scores else None
        terms = (total, 2500, per_person, given.take_up)
        expected = hand_out(own, order, *terms, only_poor=row["scheme"] == "perfect knowledge")
        assert {name: row[name] for name in FIGURES} == pytest.approx(expected, abs=1e-9), row["scheme"]
        assert all(row[f"{name}_low"] - 1e-9 <= row[name] <= row[f"{name}_high"] + 1e-9 for name in FIGURES)


@pytest.mark.parametrize(("per", "power"), [("household", 0), ("person", 1)])
def test_no_payments_close_more_of_the_gap_than_perfect_knowledge(homes, per, power):
    money = quick(homes, weight=None, transfer=12_000, income_per=per, budget=0.05).money
    size, short = homes["size"].to_numpy(), np.maximum(LINE - homes["income"].to_numpy(), 0)
    most = np.sort(size * np.minimum(short, 12_000 / size**power))[-len(homes) // 20 :].sum() / (size @ short)
    assert money.filter(scheme="perfect knowledge")["gap_fall"].item() == pytest.approx(most)


def test_an_ample_sum_has_no_interval_that_would_tell_the_number_of_poor(homes):
    row = quick(homes, **PAID, budget=0.6).money.filter(scheme="perfect knowledge")
    assert row.select("reach", "reach_low", "reach_high").row(0) == (0.8, 0.8, 0.8)


def test_areas_that_are_held_out_whole_cannot_be_ranked(homes):
    villages = homes.with_columns(village=pl.col("key") // 8)
    with pytest.raises(InputError, match=r"'village'.*100% of .*lottery"):
        quick(villages, **PAID | {"area": "village"}, psu="village", folds=2)


@pytest.mark.parametrize("others", [0, None])
@pytest.mark.parametrize("options", [PAID, {"equivalence": "size"}])
def test_a_households_income_must_stand_beside_each_member(homes, options, others):
    persons = homes[np.repeat(np.arange(len(homes)), homes["size"])].with_row_index("person")
    is_adult = pl.int_range(pl.len()).over("key") < 2
    persons = persons.with_columns(income=pl.when(is_adult).then("income").otherwise(others))
    rows = {"id": "person", "household": "key", "size": None}
    with pytest.raises(InputError, match=rf"'income'.* {(homes['size'] > 2).sum()} households"):
        quick(persons, **rows | options)
    own = quick(persons, **rows, transfer=500, transfer_per="person", income_per="person")
    assert own.money["gap_fall"].min() > 0


def test_the_moneys_errors_against_a_bootstrap_of_the_queue(homes, paid):
    own, rng = arrays(homes, homes["size"].to_numpy() ** 0.5), np.random.default_rng(0)
    order, drawn = np.argsort(-paid.rows["priority"].to_numpy()), []
    for _ in range(300):
        weight = own["weight"] * rng.poisson(size=len(homes))
        drawn.append(hand_out(own | {"weight": weight}, order, 400 * weight.sum(), 2500, False, 0.8))
    money, spread = paid.spending["income"], pl.DataFrame(drawn).select(FIGURES[1:]).std().row(0)
    totals = money.schemes["model"].totals
    bases = np.column_stack([money.poor, totals[:, -1], np.ones(len(homes)), money.gap])
    se = ratio(paid.inputs.sample, totals[:, 1:-1], bases).se[0]
    np.testing.assert_allclose(se * [0.8, 1, 0.8, 0.8], spread, rtol=0.15)


def test_the_money_ignores_the_scale_of_weights_and_where_incomes_are_divided(homes):
    root = pl.col("size").sqrt()
    frame = homes.with_columns(w=1000 * pl.col("w"), income=pl.col("income") * root, scale=root)
    divided = quick(frame, **PAID | {"income_per": None, "equivalence": "scale"})
    assert_frame_equal(divided.money.drop("label"), quick(homes, **PAID).money.drop("label"), abs_tol=1e-7)
    assert divided.money["label"][0] == "income / scale < 11000"


def test_the_money_is_in_the_brief_as_arithmetic(paid, homes, open_page, greek, tmp_path):
    (fact,) = [fact for fact in facts(paid) if fact.topic == Topic.MONEY]
    assert fact.text.startswith("Offering 2,500 each to the 20% of households")
    assert fact.text.endswith("arithmetic on incomes at 80% take-up, not a forecast.")
    assert fact.value == pytest.approx(paid.money.filter(scheme="model")["gap_fall"].item(), abs=0.02)
    paid.save(tmp_path, language=greek)
    assert english_left(open_page, tmp_path, [homes.columns, homes["tenure"].unique().to_list()]) == {}


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"line": 900}, r"'income'.* below --line 900.*same unit"),
        ({"line": 10**9}, r"0 rows at or above"),
        ({"line": "11,000"}, "thousands separator"),
        ({"line": [9000, 11000]}, "one --line"),
        ({"line": "asets"}, r"--line cannot be 'asets'.*'assets'"),
        ({"line": "assets"}, r"'assets'.*above 0"),
        ({"line": "income"}, "both as a target"),
        ({"target": "rich", "line": "amount=1"}, "under three values"),
        ({"line": None, "transfer": 100}, "--transfer needs .* --line"),
        ({"line": None, "priority": "chance"}, "needs a yes/no target or a --line"),
        ({"size": None, "priority": "chance"}, "--size"),
        ({"take_up": 0.5}, "--take-up needs --transfer"),
        ({"transfer": 100}, "--equivalence COLUMN.*--income-per"),
        (PAID | {"transfer": "2.500"}, "thousands separator"),
        (PAID | {"income_per": "persons"}, "--income-per cannot be 'persons'.*'person'"),
        (PAID | {"size": None}, "--income-per sqrt needs the size"),
        (PAID | {"spend": 1e6}, "--population"),
        (PAID | {"spend": 1e6, "population": 100}, "to all of the 100 households"),
        (PAID | {"spend": 100, "population": 1e6}, "to under 0.1%"),
        (PAID | {"area": "regoin"}, "region"),
    ],
)
def test_what_cannot_be_meant_is_refused(homes, options, message):
    with pytest.raises(InputError, match=message):
        quick(homes.with_columns(rich=(pl.col("income") > LINE).cast(int)), **options)


def test_a_fifth_of_spanish_households_holds_most_of_the_poor(shared):
    frame = pl.read_csv(shared / "data/spain_areas/population.csv.gz").drop("area")
    train, test = frame.filter(pl.col("household") <= 6000), frame.filter(pl.col("household") > 6000)
    result = fit_risk(train, target="income", line=9600, size="size", id="household", folds=2)
    first = (result.predict(test)["income"] * test["size"]).arg_sort(descending=True)[: len(test) // 5]
    poor = test["size"] * (test["income"] < 9600)
    assert poor[first].sum() / poor.sum() >= 0.62


def test_a_small_scheme_is_not_said_to_close_nothing(homes):
    (fact,) = [fact for fact in facts(quick(homes, **PAID | {"transfer": 15})) if fact.topic == Topic.MONEY]
    assert 0.001 < fact.value < 0.005 and f"would close {fact.value:.1%} (" in fact.text


@pytest.mark.parametrize("divided", [{"equivalence": "adults"}, {"transfer": 100, "income_per": "sqrt"}])
def test_a_whole_households_line_is_never_held_against_a_divided_income(homes, divided):
    frame = homes.with_columns(adults=pl.col("size").sqrt(), basket=LINE * pl.col("size") ** 0.8)
    with pytest.raises(InputError, match="'basket' grows with the equivalent size"):
        quick(frame, line="basket", **divided)
