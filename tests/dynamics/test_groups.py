"""Groups on one yardstick, and the rates that share/ must hold back."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from scipy import optimize, special

from benchmarks.simulated.dynamics import ITEMS, panel
from hardship import fit_dynamics
from hardship.disclosure.release import release
from tests.dynamics.test_command import findings

KEYS = {"id": "household", "time": "year", "items": list(ITEMS), "starts": 2, "jobs": 1, "invariance": "none"}
HOUSEHOLD, YEAR = pl.col("household"), pl.col("year")


def stacked(**groups):
    return pl.concat(
        data.with_columns(HOUSEHOLD + 100_000 * number, g=pl.lit(name))
        for number, (name, data) in enumerate(groups.items())
    )


def released(result):
    return {
        name: table.data
        for name, table in release(
            result.output().sheets, result.options.model_copy(update={"exact": ("all",)})
        ).items()
    }


def test_a_group_in_which_nobody_is_deprived_is_not_found_deprived():
    rng = np.random.default_rng(0)
    rich = panel(rng, 400, initial=(1, 0), transition=np.eye(2))
    data = stacked(town=panel(rng, 2000), rich=rich)
    result = fit_dynamics(data, **KEYS, by="g")
    for group in ("town", "rich"):
        truth = (data.filter(g=group)["state"] == 2).to_numpy().reshape(-1, 4).mean(0)
        np.testing.assert_allclose(
            result.rates.filter(measure="deprived", group=group)["estimate"], truth, atol=0.02
        )
    assert result.tables["thresholds"].filter(group="rich")["share"].max() < 0.02
    assert result.groups["rich"] == "no distinct states"
    assert set(result.tables["sensitivity"]["group"]) == {"all", "town"}


def test_the_groups_rates_and_errors_are_those_of_the_joint_likelihood():
    """Against a likelihood summed over paths, maximised and differentiated by brute force."""
    rng, items = np.random.default_rng(1), {"a": (0.1, 0.8), "b": (0.2, 0.7), "c": (0.1, 0.6)}
    data = stacked(x=panel(rng, 300, 2, items=items), y=panel(rng, 400, 2, items=items, initial=(0.4, 0.6)))
    weights = rng.lognormal(0, 0.4, 700)
    result = fit_dynamics(
        data.with_columns(w=np.repeat(weights, 2)), **KEYS | {"items": "a,b,c"}, by="g", weight="w"
    )
    answers, group = data.select(*items).to_numpy().reshape(-1, 2, 3), np.repeat([0, 1], [300, 400])

    def logliks(theta):
        (first, entry, leaving), lacking = (
            special.expit(theta[:6].reshape(3, 2))[:, group],
            special.expit(theta[6:]),
        )
        chances = lacking.reshape(2, 1, 1, 3)
        shown = np.where(answers, chances, 1 - chances).prod(3)
        start, step = [1 - first, first], [[1 - entry, entry], [leaving, 1 - leaving]]
        paths = product((0, 1), repeat=2)
        return np.log(sum(start[j] * shown[j, :, 0] * step[j][k] * shown[k, :, 1] for j, k in paths))

    def scores(theta):
        return np.array([logliks(theta + step) - logliks(theta - step) for step in 1e-5 * np.eye(12)]) / 2e-5

    guess = np.repeat([0.0, -2, -2, -2, 1], [2, 2, 2, 3, 3])
    theta = optimize.minimize(lambda x: -weights @ logliks(x), guess, jac=lambda x: -scores(x) @ weights).x
    inverse = np.linalg.inv(optimize.approx_fprime(theta, lambda x: scores(x) @ weights, 1e-5))
    se = np.sqrt(np.diag(inverse @ np.cov(scores(theta) * weights) @ inverse) * 700)[:6]
    wanted = special.expit(theta[:6])
    rates = result.rates.filter(pl.col("group") != "all", pl.col("wave").is_in(["2021", "all"]))
    found = pl.concat(rates.filter(measure=measure) for measure in ("deprived", "entry", "exit"))
    np.testing.assert_allclose(found["estimate"], wanted, atol=1e-5)
    np.testing.assert_allclose(found["se"], se * wanted * (1 - wanted), rtol=1e-3)


def test_a_group_that_joins_late_has_no_earlier_rates():
    rng = np.random.default_rng(2)
    data = stacked(old=panel(rng, 500), new=panel(rng, 500).filter(pl.col("year") > 2022))
    rates = fit_dynamics(data, **KEYS, by="g").rates.filter(measure="deprived", group="new")
    assert rates["estimate"].is_null().to_list() == [True, True, False, False]


def test_small_groups_are_pooled_and_a_group_without_weight_has_no_rate():
    label = pl.when(HOUSEHOLD > 160).then(pl.lit("large")).when(HOUSEHOLD > 100).then(pl.lit("middle"))
    label = (
        label.when(HOUSEHOLD > 60)
        .then(pl.lit("weightless"))
        .otherwise(pl.format("hamlet {}", HOUSEHOLD % 12))
    )
    data = panel(np.random.default_rng(3), 600).with_columns(g=label, w=(label != "weightless").cast(pl.Int8))
    result = fit_dynamics(data, **KEYS | {"invariance": "all"}, by="g", weight="w")
    assert result.tables["group_fits"]["group", "households"].rows() == [
        ("large", 440),
        ("middle", 60),
        ("weightless", 0),
        ("(small groups)", 60),
    ]
    first = result.tables["deprivation"].filter(wave="2021")
    assert first["estimate"].is_null().to_list() == [False, False, False, True, False]
    assert "hamlet" not in "".join(table.write_csv() for table in released(result).values())


def test_answers_without_states_are_called_so():
    data = panel(np.random.default_rng(4), 500, initial=(0, 1), transition=np.eye(2))
    result = fit_dynamics(data, **KEYS)
    assert "set no households apart" in result.output().sections[0].finding(released(result)).text


def flow_bounds(tables, waves, states):
    """The least and the most that each flow can be, given all released rates of one model."""
    cell = np.eye((len(waves) - 1) * states**2).reshape(len(waves) - 1, states, states, -1)
    in_state = np.concatenate([cell[:1].sum(2), cell.sum(1)])
    steps = {f"{before} to {waves[t + 1]}": cell[t] for t, before in enumerate(waves[:-1])} | {
        "all": cell.sum(0)
    }
    exact = [
        (cell[0].sum((0, 1)), 1),
        *((row, 0) for row in np.concatenate(cell[1:].sum(2) - cell[:-1].sum(1))),
    ]
    stated = []
    for name in ("states", "deprivation", "entry_exit", "transitions", "flows"):
        for row in tables[name].drop_nulls("estimate").to_dicts():
            j, k, wave = row.get("from_state", 0) - 1, row.get("state", states) - 1, row["wave"]
            if name == "entry_exit":
                origin, end = (slice(-1), slice(-1, None))[:: 1 if row["measure"] == "entry" else -1]
                part, whole = steps[wave][origin, end].sum((0, 1)), steps[wave][origin].sum((0, 1))
            elif name == "transitions":
                part, whole = steps[wave][j, k], steps[wave][j].sum(0)
            else:
                t = waves.index(wave)
                part, whole = cell[t - 1, j, k] if name == "flows" else in_state[t, k], exact[0][0]
            stated.append(part - row["estimate"] * whole)
    limits = np.array([*stated, *np.negative(stated)]), np.full(2 * len(stated), 1e-5)
    sums, values = zip(*exact, strict=True)
    return np.array(
        [
            [sign * optimize.linprog(sign * flow, *limits, sums, values).fun for sign in (1, -1)]
            for flow in cell.reshape(-1, cell.shape[-1])
        ]
    )


@pytest.mark.parametrize("states", [2, 3])
def test_a_rare_move_does_not_follow_from_the_released_rates(states):
    rng = np.random.default_rng(5)
    if states == 2:
        data = panel(rng, 270)
    else:
        moves = ((0.7, 0.29, 0.01), (0.2, 0.6, 0.2), (0.15, 0.15, 0.7))
        items = dict(zip(ITEMS, [(0.05, 0.9, 0.9), (0.05, 0.1, 0.9), (0.05, 0.5, 0.9)] * 3, strict=True))
        data = panel(rng, 900, items=items, initial=(0.4, 0.3, 0.3), transition=moves)
    result = fit_dynamics(data, **KEYS, states=states)
    tables, flows = released(result), result.tables["flows"]
    bounds = flow_bounds(tables, result.panel.waves.labels, states) * data["household"].n_unique()
    is_rare = (flows["part"] < 10).to_numpy()
    assert is_rare.any() and tables["flows"]["estimate"].count() > 0
    assert (np.ptp(bounds[is_rare], axis=1) > 10).all()
    assert tables["deprivation"]["estimate"].null_count() == 0


def test_a_group_that_skips_a_wave_costs_no_other_share():
    rng = np.random.default_rng(8)
    data = stacked(a=panel(rng, 3000), b=panel(rng, 3000), c=panel(rng, 3000).filter(pl.col("year") != 2023))
    tables = released(fit_dynamics(data, **KEYS, by="g"))
    shares, moves = tables["deprivation"], tables["entry_exit"].drop_nulls("estimate")
    assert moves.filter(group="c")["wave"].to_list() == ["all"] * 2 + ["2021 to 2022"] * 2
    assert moves.filter(pl.col("group") != "c").height == 24
    assert shares.filter(group="c")["wave"].to_list() == ["2021", "2022", "2024"]
    assert shares["estimate"].count() == 15


def test_the_scorecard_does_not_give_away_a_withheld_share():
    data = panel(
        np.random.default_rng(7), 300, 1, items=dict.fromkeys(ITEMS, (0.1, 0.95)), initial=(0.98, 0.02)
    )
    result = fit_dynamics(data, **KEYS)
    assert result.rates.filter(measure="deprived")["part"].item() < 10
    tables = released(result)
    assert tables["weight_threshold"]["prevalence", "threshold"].row(0) == (None, None)
    assert tables["sensitivity"]["sensitivity"].count() == tables["deprivation"]["estimate"].count() == 0


def test_a_rate_withheld_in_one_group_is_covered_by_another():
    rng = np.random.default_rng(6)
    rich = panel(rng, 200, initial=(0.98, 0.02), transition=np.eye(2))
    data = stacked(city=panel(rng, 2000), town=panel(rng, 1000), rich=rich)
    shares = released(fit_dynamics(data, **KEYS, by="g"))["deprivation"]
    assert set(shares.drop_nulls("estimate")["group"]) == {"all", "city"}


def test_a_whole_that_lies_outside_its_parts_is_explained():
    result = fit_dynamics(
        stacked(a=panel(np.random.default_rng(9), 900), b=panel(np.random.default_rng(10), 900)),
        **KEYS,
        by="g",
    )
    tables, section = released(result), result.output().sections[2]
    for whole, is_outside in ((0.0835, False), (0.085, True)):
        figures = pl.col("group").replace_strict({"all": whole, "a": 0.083, "b": 0.084})
        shown = tables | {"entry_exit": tables["entry_exit"].with_columns(estimate=figures)}
        assert ("not their average" in section.detail(shown)) == is_outside


def true_share(data, year):
    return (data.filter(year=year)["state"] == 2).mean()


@pytest.mark.parametrize(("by", "cohorts"), [(None, "none"), ("g", "own")])
def test_a_late_wave_of_one_country_does_not_speak_for_everyone(by, cohorts):
    rng = np.random.default_rng(9)
    late = panel(rng, 1000, transition=((0.7, 0.3), (0.1, 0.9)))
    data = stacked(late=late, **{name: panel(rng, 1000).filter(YEAR < 2024) for name in "abc"})
    result = fit_dynamics(data, **KEYS, by=by, cohorts=cohorts)
    rates, earlier = result.rates.filter(group="all"), fit_dynamics(data.filter(YEAR < 2024), **KEYS).rates
    last = rates.filter(measure="deprived", wave="2024")["estimate"].item()
    if by:  # else the others pass for drop-outs
        assert last == pytest.approx(true_share(late, 2024), abs=0.03)
    summary = (pl.col("measure") == "change") | (pl.col("wave") == "all")
    assert rates.filter(summary)["wave"].equals(earlier.filter(summary)["wave"])
    np.testing.assert_allclose(
        rates.filter(summary)["estimate"], earlier.filter(summary)["estimate"], atol=5e-3
    )
    assert result.rows.filter(year="2024")["p_deprived"].count() == (1000 if by else 4000)
    text = findings(result)[1]
    assert text.startswith("In 2023, ") and "Too few took part in 2024" in text


@pytest.mark.parametrize(
    ("kept", "by", "headline"), [(0.45, None, 2024), (0.45, "g", 2024), (0.3, None, 2021)]
)
def test_heavy_drop_out_of_the_poor_does_not_lower_the_later_figures(kept, by, headline):
    rng = np.random.default_rng(15)
    data = panel(rng, 8000).with_columns(g=(HOUSEHOLD % 2).cast(str))
    first = data.filter(year=2021)
    chance = 0.8 ** first.select(pl.sum_horizontal(list(ITEMS))).to_series().to_numpy()
    stay = first["household"].filter(rng.random(8000) < kept * chance / chance.mean())
    result = fit_dynamics(data.filter((YEAR == 2021) | HOUSEHOLD.is_in(stay.to_list())), **KEYS, by=by)
    shares = result.rates.filter(measure="deprived", wave="2024")["estimate"]
    np.testing.assert_allclose(shares, true_share(data, 2024), atol=0.03)
    lasting = ((data["state"] == 2).to_numpy().reshape(-1, 4).sum(1) >= 3).mean()
    np.testing.assert_allclose(result.rates.filter(measure="persistent")["estimate"], lasting, atol=0.03)
    assert result.rows["p_deprived"].count() == data.height
    assert findings(result)[1].startswith(f"In {headline}, ")


@pytest.mark.parametrize("by", [None, "g"])
def test_the_few_who_stay_do_not_stand_in_for_those_who_left(by):
    rng = np.random.default_rng(18)
    data = panel(rng, 12_000).with_columns(g=(HOUSEHOLD % 2).cast(str))
    before = data.filter(year=2023)
    chance = 0.7 ** before.select(pl.sum_horizontal(list(ITEMS))).to_series().to_numpy()
    stay = before["household"].filter(rng.random(12_000) < 0.08 * chance / chance.mean())
    result = fit_dynamics(data.filter((YEAR < 2024) | HOUSEHOLD.is_in(stay.to_list())), **KEYS, by=by)
    shares = result.rates.filter(measure="deprived", wave="2024")["estimate"]
    np.testing.assert_allclose(shares, true_share(data, 2024), atol=0.05)


@pytest.mark.parametrize("waves", [2, 4])
def test_a_figure_of_the_first_cohort_alone_says_so(waves):
    rng = np.random.default_rng(19)
    first, later = panel(rng, 500, waves, initial=(0.4, 0.6)), panel(rng, 1500, waves).filter(YEAR > 2021)
    for data, times in ((first, 0), (stacked(first=first, later=later), 2 if waves == 2 else 1)):
        text = findings(fit_dynamics(data, **KEYS))[1]
        assert text.count("leaves out those who joined the survey after 2021") == times


@pytest.mark.parametrize("by", [None, "g"])
def test_the_change_after_a_pilot_is_from_the_first_full_wave(by):
    data = panel(np.random.default_rng(16), 4000, transition=((0.8, 0.2), (0.1, 0.9)))
    data = data.with_columns(g=(HOUSEHOLD % 4).cast(str))
    result = fit_dynamics(data.filter((YEAR > 2021) | (HOUSEHOLD % 20 == 0)), **KEYS, by=by)
    change = result.rates.filter(measure="change").row(0, named=True)
    assert change["from_wave"] == "2022" and "from 2022 to 2024" in findings(result)[1]
    assert change["estimate"] == pytest.approx(true_share(data, 2024) - true_share(data, 2022), abs=0.02)


def test_small_groups_that_leave_do_not_cost_everyone_the_last_wave():
    data = panel(np.random.default_rng(17), 3000).with_columns(g=(HOUSEHOLD % 20).clip(0, 3).cast(str))
    result = fit_dynamics(data.filter((YEAR < 2023) | (HOUSEHOLD % 20 > 1)), **KEYS, by="g")
    assert findings(result)[1].startswith("In 2024, ")


def test_a_group_that_has_left_is_not_carried_on_by_the_others():
    rng = np.random.default_rng(10)
    poor = panel(rng, 1000, initial=(0.1, 0.9), transition=np.eye(2)).filter(YEAR < 2024)
    data = stacked(a=panel(rng, 1500), b=panel(rng, 1500), poor=poor)
    result = fit_dynamics(data, **KEYS, by="g")
    last = result.rates.filter(group="all", measure="deprived", wave="2024")["estimate"].item()
    assert last == pytest.approx(true_share(data, 2024), abs=0.02)
    tables, text = findings(result)
    level = result.output().sections[0].finding(tables)[0]
    assert all("leaves out the groups that did not take part" in said for said in (text, level.short))


def test_stragglers_do_not_keep_a_rotation_group_in_the_panel():
    data, joined = panel(np.random.default_rng(11), 3000), HOUSEHOLD % 3 + 2021
    result = fit_dynamics(data.filter(YEAR.is_between(joined, joined + 1) | (HOUSEHOLD == 3)), **KEYS)
    assert result.rates.filter(measure="persistent")["whole"].item() == 0
    assert released(result)["persistence"]["estimate"].count() == 0
    assert result.rows.filter(HOUSEHOLD % 3 == 0, year="2024")["p_deprived"].count() == 1


@pytest.mark.parametrize("benefit", [(0.01, 0.85), (0.1, 0.25)])
def test_the_report_says_if_one_item_makes_the_states(benefit):
    items = dict.fromkeys("abc", (0.1, 0.25)) | {"benefit": benefit}
    data = panel(np.random.default_rng(12), 20_000, items=items)
    text = findings(fit_dynamics(data, **KEYS | {"items": list(items)}))[1]
    assert ("almost wholly by one question, “benefit”" in text) == (benefit[1] > 0.5)


def test_threads_change_no_figure(monkeypatch):
    monkeypatch.setattr("hardship.analyses.dynamics.fitting.estimate._LEAST_FOR_THREADS", 0)
    rng = np.random.default_rng(13)
    data = stacked(a=panel(rng, 600), b=panel(rng, 600, shifts={"No holiday": 1.0}))
    one, three = (fit_dynamics(data, **KEYS | {"jobs": jobs}, by="g") for jobs in (1, 3))
    assert one.penalty[0].height and one.penalty[1].equals(three.penalty[1])
    assert one.rates.equals(three.rates) and one.invariance().equals(three.invariance())
    assert [model.fit.loglik for model in one.models] == [model.fit.loglik for model in three.models]


@pytest.mark.parametrize("is_real", [False, True])
def test_a_rise_that_newcomers_bring_is_not_claimed(is_real):
    rng = np.random.default_rng(14)
    moves = {"transition": ((0.8, 0.2), (0.1, 0.9)) if is_real else ((0.95, 0.05), (0.12, 0.88))}
    later = panel(rng, 3000, initial=(0.7, 0.3) if is_real else (0.3, 0.7), **moves).filter(YEAR > 2021)
    text = findings(fit_dynamics(stacked(first=panel(rng, 1000, **moves), later=later), **KEYS))[1]
    assert ("rose" in text, "joined after 2021" in text) == (is_real, not is_real)


def with_a_poor_third(staying, hamlet=0):
    """Nothing changes: 70% of 800 households are deprived and 15% of 1,600. Some of the 800 leave."""
    rng, size, waves = np.random.default_rng(2), 2400, 4
    number = np.arange(size)
    poor = np.where(number < 800, 0.7, 0.15)
    entry, leaving = 0.15 * poor / (1 - poor), np.full(size, 0.15)
    moves = np.array([[1 - entry, entry], [leaving, 1 - leaving]]).transpose(2, 0, 1)
    frame = panel(rng, size, waves, initial=np.c_[1 - poor, poor], transition=moves)
    kept = ((number < staying) | (number >= 800))[:, None] | (np.arange(waves) < 2)
    frame = frame.with_columns(region=np.repeat(np.where(number < 800, "a", "b"), waves)).filter(kept.ravel())
    if hamlet:
        gone = panel(rng, hamlet, 2).with_columns(HOUSEHOLD + 100_000, region=pl.lit("c"))
        frame = pl.concat([frame, gone])
    return fit_dynamics(frame, **KEYS, by="region")


def test_forty_stragglers_do_not_keep_a_group_in_everyones_share():
    result = with_a_poor_third(40)
    last = result.panel.waves.labels[-1]
    share = result.rates.filter(group="all", measure="deprived", wave=last)["estimate"].item()
    assert result.panel.groups_in[last] == {"b"}
    assert share == pytest.approx(0.15, abs=0.025)


@pytest.mark.parametrize("staying", [800, 400, 120])
def test_a_poor_groups_drop_out_is_no_fall_for_everyone(staying):
    result = with_a_poor_third(staying)
    everyone, poor, others = result.rates.filter(measure="deprived", wave=result.panel.waves.labels[-1])[
        "estimate"
    ]
    assert everyone == pytest.approx(0.7 / 3 + 0.15 * 2 / 3, abs=0.025)
    assert everyone == pytest.approx((poor + 2 * others) / 3, abs=1e-9 if staying < 800 else 0.005)
    assert result.sums_the_groups == (staying < 800)
    assert "no clear change" in findings(result)[1]


@pytest.mark.parametrize("others", [[], ["c"]])
def test_a_group_that_has_left_is_no_cover_for_a_withheld_one(others):
    rng = np.random.default_rng(4)
    groups = {name: panel(rng, 1500, 3) for name in ["a", *others]}
    last = groups["a"]["year"].max()
    groups["a"] = groups["a"].filter((last > YEAR) | (HOUSEHOLD.min() + 120 > HOUSEHOLD))
    rare = panel(rng, 300, 3).with_columns(
        (HOUSEHOLD.min() + 3 > HOUSEHOLD).cast(pl.Int8).alias(item) for item in ITEMS
    )
    groups["b"] = rare.cast(groups["a"].schema)
    result = fit_dynamics(stacked(**groups), **KEYS, by="g")
    exact = result.rates.filter(measure="deprived", wave=str(last))
    shown = set(released(result)["deprivation"].filter(wave=str(last)).drop_nulls("estimate")["group"])
    assert "b" not in shown
    assert not shown >= {"all", *others}
    assert exact.filter(group="all")["whole"].item() == 300 + 1500 * len(others)


def test_a_hamlet_that_has_left_does_not_bring_back_the_bias_of_drop_out():
    result = with_a_poor_third(120, hamlet=25)
    everyone = result.rates.filter(group="all", measure="deprived")["estimate"][-1]
    assert everyone == pytest.approx(0.7 / 3 + 0.15 * 2 / 3, abs=0.025)


@pytest.mark.parametrize("seed", range(3))
def test_without_drop_out_many_small_groups_leave_everyones_entry_as_it_is(seed):
    rng, groups, size = np.random.default_rng(seed), 36, 80
    poor = np.repeat(np.linspace(0.2, 0.95, groups), size)
    state, waves = rng.random(len(poor)) < poor, []
    chances = np.array([[0.44, 0.86, 0.22, 0.53, 0.01], [0.98, 0.97, 0.66, 0.98, 0.24]])
    for year in range(2020, 2023):
        answers = pl.DataFrame(1 * (rng.random((len(poor), 5)) < chances[1 * state]), list("vwxyz"))
        waves.append(answers.with_columns(household=np.arange(len(poor)), year=year))
        state = rng.random(len(poor)) < np.where(state, 0.955, 0.015)
    frame, keys = pl.concat(waves).with_columns(g=HOUSEHOLD // size), KEYS | {"items": list("vwxyz")}
    plain, grouped = (
        fit_dynamics(frame, **keys, **by).rates.filter(group="all", measure="entry")["estimate"][0]
        for by in ({}, {"by": "g"})
    )
    assert grouped == pytest.approx(plain)


@pytest.mark.parametrize("seed", [0, 1])
def test_states_with_equal_item_sums_keep_their_numbers_in_every_group(seed):
    """The middle states lack different items, but equally many. Each is common in one group."""
    rng, group = np.random.default_rng(seed), np.arange(2000) % 2
    lacking = np.repeat([[0.1, 0.1], [0.9, 0.1], [0.1, 0.9], [0.9, 0.9]], 3, 1)
    state = (rng.random((2000, 1)) > np.array([[0.35, 0.63, 0.65], [0.35, 0.37, 0.65]])[group]).sum(1)
    data = pl.DataFrame(1 * (rng.random((2000, 6)) < lacking[state]), list("abcdef"), orient="row")
    options = {"states": 4, "deprived_from": 3, "starts": 3, "pairs": "none", "invariance": "none"}
    result = fit_dynamics(data.with_columns(g=group), by="g", **options)
    by_rows = result.rows["p_deprived"].to_numpy().reshape(-1, 2).mean(0)
    np.testing.assert_allclose(result.rates.filter(measure="deprived")["estimate"][1:], by_rows, atol=0.05)
    everyone, *groups = result.tables["responses"].filter(answer="yes")["estimate"].to_numpy().reshape(3, -1)
    assert np.abs(groups - everyone).max() < 0.4
