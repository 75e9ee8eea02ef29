"""What every card promises: its length, its whole points, its round cuts and their direction."""

import gzip
import json
from contextlib import suppress
from decimal import Decimal
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize

from benchmarks import cards_accuracy
from hardship import InputError, fit_dynamics, fit_risk, load, rank_classes
from hardship.learning.card.building import Builder
from hardship.learning.card.card import Question, add_up
from hardship.learning.card.offers import Offer, round_between, round_cuts
from hardship.learning.points import Moments, one_way_slopes
from tests.cards.conftest import RULES, survey
from tests.cards.readers import Form, Page, Said
from tests.damage import damage
from tests.pages import printed_pages

TESTS = Path(__file__).parents[1]
RULED = {"rules": RULES, "yes": "warm=no", "id": "key"}


def card_of(analysis, **options):
    if analysis == "risk":
        return fit_risk(survey(), target="debt", id="key", folds=2, **options).model.targets[0].card
    if analysis == "classes":
        return rank_classes(survey(), draws=100, folds=2, **RULED, **options).with_questionnaire().model.card
    return fit_dynamics(survey(), pairs="none", starts=1, **RULED, **options).model.card


@pytest.mark.parametrize("analysis", ["risk", "classes", "dynamics"])
def test_a_card_has_the_questions_asked_for(analysis):
    free = card_of(analysis, card_size=3).names
    wanted = [name for name in ("rooms", "age", "skips", "rent", "tenure") if name not in free][:2]
    names = card_of(analysis, card_size=4, card_require=wanted, card_forbid=free).names
    assert len(free) == 3 and len(names) == 4 and set(wanted) < set(names) and not set(free) & set(names)
    assert len(card_of(analysis, card_size=30).names) == (15 if analysis == "risk" else 11)
    for options, message in (
        ({"card_require": "rnet"}, "Did you mean 'rent'"),
        ({"card_require": "rent", "card_forbid": "r*"}, "both name 'rent'"),
        ({"card_require": "r*", "card_size": 1}, "Require fewer"),
        ({"card_forbid": "*"}, "leaves none"),
    ):
        with pytest.raises(InputError, match=message):
            card_of(analysis, **options)


@given(st.floats(-1e6, 1e6), st.floats(1e-4, 1e6))
def test_no_rounder_number_parts_two_values(low, width):
    cut = round_between(low, low + width)
    assert low < cut <= low + width
    tenfold = Decimal(10) ** (Decimal(str(cut)).normalize().as_tuple().exponent + 1)
    assert (
        not cut
        or not Decimal(str(low)) < (Decimal(str(low + width)) / tenfold).to_integral("ROUND_FLOOR") * tenfold
    )


def test_cuts_are_round_and_spare_a_pile():
    rng = np.random.default_rng(0)
    prices = np.exp(rng.normal(0.7, 0.5, 3000)).astype(np.float32)
    assert all(len(f"{cut:g}".replace(".", "").strip("0")) <= 2 for cut in round_cuts(prices, np.ones(3000)))
    income = np.where(rng.random(3000) < 0.6, 0, np.exp(rng.normal(9, 1, 3000)))
    assert all(cut > 0 and cut % 100 == 0 for cut in round_cuts(income, np.ones(3000)))
    assert round_cuts(np.float32([0.7, 2.0300446, 0.65]), np.ones(3)) == [0.7, 2]


def test_points_run_one_way_even_where_the_outcome_does_not():
    rng = np.random.default_rng(0)
    rate, price = rng.integers(0, 6, 3000) / 2, rng.choice([1.3712, 2.0300446, 2.6619], 3000)
    chance = 0.1 + 0.08 * rate + 0.3 * (rate == 2) + 0.2 * (price == 2.0300446) + 0.1 * (price > 2.5)
    frame = pl.DataFrame({"rate": rate, "price": price, "debt": rng.random(3000) < chance})
    for question in fit_risk(frame, target="debt", card_size=2, folds=2).model.targets[0].card.questions:
        assert (np.diff(question.points[:-1]) > 0).all() and all(2 * cut % 1 == 0 for cut in question.cuts)


@given(st.integers(0, 2**32))
def test_one_way_steps_are_the_isotonic_regression(seed):
    rng = np.random.default_rng(seed)
    means, mass, steps = rng.normal(size=7), rng.uniform(1, 9, 7), np.tri(7)[:, 1:]
    fitted = steps @ one_way_slopes(Moments.of(steps, means, mass), np.ones(6))
    exact = optimize.isotonic_regression(means, weights=mass).x
    assert fitted == pytest.approx(exact - exact[0], abs=1e-6)


def test_points_recover_known_log_odds():
    rng, effects = np.random.default_rng(1), [np.array([0, 0.5, 1, 2]), np.array([1.5, 0, 0.7, 0.2])]
    levels = list(rng.integers(0, 4, (2, 40_000)))
    y = rng.logistic(size=40_000) < effects[0][levels[0]] + effects[1][levels[1]] - 2.5
    question, mass = Question(name="q", label="q", kind="number", cuts=(1, 2, 3)), np.array([1, 1, 1, 1, 0.0])
    offers = [Offer.free(question, mass, mass > 0, places) for places in (np.arange(4), None)]
    points = Builder(offers, levels, y * 1.0, np.ones(40_000)).logistic([0, 1]).points([0, 1])
    assert np.corrcoef(add_up(points, levels), effects[0][levels[0]] + effects[1][levels[1]])[0, 1] > 0.995
    assert [own[-1] for own in points] == pytest.approx([own[:-1].mean() for own in points], abs=1)


def test_a_secure_household_is_read_as_secure(tmp_path):
    fit_dynamics(survey(), items="fed,warm,gas", yes="fed=0,warm=no", pairs="none", starts=1).save(tmp_path)
    lines = Page(tmp_path / "share/scorecard.html").questions
    assert lines["fed"][0] == lines["warm"][0] == ("yes", 0) and lines["gas"][0] == ("no", 0)
    assert lines["fed"][1][0] == "no (a problem)" and lines["fed"][1][1] > 0


def test_a_card_with_a_rare_answer_is_whole_in_private_and_absent_from_share(tmp_path):
    frame = survey(300).with_columns(flood=pl.col("key") < 4)
    fit_dynamics(frame, items="gas,water,debt,flood", pairs="none", starts=1).save(tmp_path, language="nl")
    page = Page(tmp_path / "private/card.html")
    assert len(page.questions) == 4 and "één" in page.sheet.findtext("p[@class='about']")
    assert Page(tmp_path / "share/scorecard.html").questions == {}
    assert pl.read_csv(tmp_path / "share/tables/card.csv").is_empty()


def test_share_gives_a_rare_answer_by_its_code(tmp_path):
    frame = survey().with_columns(health=pl.when(pl.col("key") < 6).then(4).otherwise("health"))
    labels = {f"health={code}": words for code, words in enumerate(["good", "fair", "poor", "dying"], 1)}
    fit_risk(frame, target="debt", items="health", labels=labels, folds=2).save(tmp_path)
    assert "dying" in (tmp_path / "private/card.html").read_text("utf-8")
    assert not [file for file in tmp_path.glob("share/*.html") if "dying" in file.read_text("utf-8")]


def test_thirty_long_questions_take_two_pages_rather_than_small_type(tmp_path, open_page):
    rng = np.random.default_rng(0)
    x = rng.normal(size=(1500, 30))
    frame = pl.DataFrame((1000 * np.exp(x)).round(1)).with_columns(
        y=x.sum(1), place=rng.integers(100, 160, 1500)
    )
    labels = {f"column_{k}": f"Hoeveel gaf uw huishouden vorige maand uit aan post {k}?" for k in range(30)}
    options = {"categorical": "place", "card_require": "place", "labels": labels, "language": "nl"}
    fit_risk(frame, target="y", card_size=30, folds=2, **options).save(tmp_path)
    page = open_page(tmp_path / "private/card.html")
    assert len(printed_pages(page)) == 2 and page.locator(".box").count() == 31
    page.emulate_media(media="print")
    sizes = "parts => parts.map(part => parseFloat(getComputedStyle(part).fontSize) * 0.75)"
    assert min(page.locator("article *").evaluate_all(sizes)) >= 9
    assert "don't know" not in page.inner_text("body")


@pytest.mark.parametrize(
    ("model", "file"), [("risk/models/blend.json.gz", "risk"), ("dynamics/models/plain.json", "dynamics")]
)
def test_a_model_of_the_first_release_says_that_it_has_no_card(model, file, tmp_path):
    stored = (TESTS / model).read_bytes()
    (tmp_path / "model.json").write_bytes(gzip.decompress(stored) if model.endswith("gz") else stored)
    with pytest.raises(InputError, match="holds no points card: an earlier release saved it"):
        load(tmp_path).score(TESTS / file / "models/households.csv", using="card")


def test_scoring_names_what_it_cannot_read_and_lists_by_the_card(tmp_path):
    frame = survey()
    model = fit_risk(frame, target="debt", items="gas,rent,tenure", card_size=3, id="key", folds=2).model
    frame = frame["key", "gas", "rent", "tenure"]
    rows = model.score(frame, using="card", budget=50).rows
    assert rows.filter("selected")["points"].min() >= rows.filter(~pl.col("selected"))["points"].max()
    assert rows.filter("selected")["reason_1"].cast(pl.String).str.contains("^(gas|rent|tenure): ").all()
    for other in (
        pl.col("gas") == 1,
        pl.col("gas").replace_strict({0: "No", 1: "YES"}),
        pl.col("rent").cast(pl.Float32),
    ):
        assert model.score(frame.with_columns(other), using="card").rows["points"].equals(rows["points"])
    with pytest.raises(InputError, match="no column 'rent', which the card asks for"):
        model.score(frame.drop("rent"), using="card")
    with pytest.raises(InputError, match=r"'gas' has '2' .* not among the card's answers"):
        model.score(frame.with_columns(pl.col("gas") + 1), using="card")
    recoded = model.score(frame.with_columns(tenure=1), using="card").save(tmp_path)
    assert "an answer that the card does not list to “tenure”" in recoded.read_text("utf-8")


@settings(max_examples=25)
@given(st.randoms(use_true_random=False))
def test_a_damaged_card_scores_or_is_refused(case, tmp_path_factory, random):
    stored = json.loads((case.folder / "private/model.json").read_text("utf-8"))
    damage(stored.get("targets", [stored])[0], random, "card")
    (file := tmp_path_factory.getbasetemp() / "card.json").write_text(json.dumps(stored))
    with suppress(InputError):
        assert load(file).score(survey(40), using="card").rows.height == 40


def test_ten_questions_reach_the_poor_in_spain(shared):
    assert cards_accuracy.spain(shared)[0] >= 0.6


def test_a_long_file_in_pieces_gives_what_it_gives_whole(tmp_path, monkeypatch):
    model = rank_classes(survey(), draws=100, folds=2, min_answered=1, **RULED).with_questionnaire().model
    survey(3000).write_csv(tmp_path / "new.csv")
    whole = model.score(tmp_path / "new.csv", budget=0.2)
    monkeypatch.setattr("hardship.analyses.classes.model._MOST_HELD", 0)
    monkeypatch.setattr("hardship.tables.delimited._BLOCK", 1 << 15)
    pieces = model.score(tmp_path / "new.csv", budget=0.2)
    assert len(pieces.sample) <= 3 and pieces.rows.rows() == whole.rows.rows()
    assert pieces.tables["classes"].equals(whole.tables["classes"])
    assert pieces.output().usage.left_out == whole.output().usage.left_out != {}


def test_each_target_has_a_card_and_a_form_of_its_own(tmp_path):
    result = fit_risk(survey(), target="debt,rent", items="gas,rooms,savings", id="key", card_size=2, folds=2)
    result.save(tmp_path)
    rows = result.score(survey(40), using="card").rows
    for number, target in enumerate(["debt", "rent"]):
        page, form = (
            Page(tmp_path / "private/card.html", number),
            Form(tmp_path / f"private/card_{number + 1}.xlsx"),
        )
        assert list(form.fields) == list(page.questions)
        for row, total in zip(survey(40).to_dicts(), rows.filter(target=target)["points"], strict=True):
            assert page.total({name: Said(row[name]) for name in page.questions}) == total


def test_a_wide_panel_scores_by_card_as_the_long_one_does():
    waves = [survey(300, seed)["key", "gas", "water", "debt"] for seed in (1, 2)]
    long = pl.concat(wave.with_columns(year=2020 + k) for k, wave in enumerate(waves))
    result = fit_dynamics(long, id="key", time="year", pairs="none", starts=1, card_size=2)
    wide = long.pivot("year", index="key", values=result.model.card.names)
    expected = result.rows.sort("key", "year")["card_points"].to_list()
    for frame in (long, wide):
        rows = result.model.score(frame, using="card").rows
        assert rows.sort(rows.columns[:2])["points"].to_list() == expected
