"""The dynamics section of docs/validity.md: `python -m benchmarks.dynamics_validity [PART ...]`."""

import sys
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit, logit, ndtri

from benchmarks.simulated.dynamics import ITEMS, panel
from benchmarks.validity import RUNS, heading, row, simulate
from hardship import fit_dynamics
from hardship.analyses.dynamics.report.groups import Leader
from hardship.analyses.dynamics.tabulating import chain as chain_tables
from hardship.analyses.dynamics.tabulating import items as item_tables
from hardship.analyses.dynamics.tabulating.chances import chances as gaps

WAVES = 4
CHAINS = {
    1: ((1.0,), ((1.0,),)),
    2: ((0.7, 0.3), ((0.92, 0.08), (0.15, 0.85))),
    3: ((0.5, 0.3, 0.2), ((0.85, 0.1, 0.05), (0.15, 0.75, 0.1), (0.05, 0.15, 0.8))),
}
BETWEEN = (0.05, 0.75, 0.03, 0.3, 0.002, 0.002, 0.005, 0.03, 0.06)
SLOPES = {"Deprived at first": 0.8, "Entry": 0.6, "Exit": -0.5}
TOWNS = (3, 5, 8)
SIX = np.array([[0.15, 0.15, 0.05, 0.08, 0.1, 0.05], [0.6, 0.6, 0.5, 0.55, 0.7, 0.45]])
DESIGN = {"id": "household", "time": "year", "items": list(ITEMS), "jobs": 1}
DESIGN |= {"weight": "weight", "strata": "stratum", "psu": "psu"}


def chain(along):
    """Each household's initial and transition probabilities, given its covariate."""
    initial, transition = map(np.array, CHAINS[2])
    starts = logit([initial[1], transition[0, 1], transition[1, 0]])
    first, entry, leaving = expit(starts[:, None] + np.outer(list(SLOPES.values()), along))
    moves = np.array([[1 - entry, entry], [leaving, 1 - leaving]]).transpose(2, 0, 1)
    return np.column_stack([1 - first, first]), moves


def survey(rng, states=2, psus=120, planted=None, covariate=False, poorer_group=False):
    """Twenty strata and about 21 households a PSU. Those in the first state are sampled at 60% of the rate.

    Weights also vary at random, and 7% of households drop out after each wave.
    """
    psu = np.repeat(np.arange(psus), 30)
    region, x = psu // 20 % 3, rng.random(len(psu)) < 0.4
    initial, transition = map(np.array, CHAINS[states])
    if covariate or poorer_group:
        initial, transition = chain(x if covariate else region - 1)
    items = {
        name: [(middle,), (low, high), (low, middle, high)][states - 1]
        for (name, (low, high)), middle in zip(ITEMS.items(), BETWEEN, strict=True)
    }
    where = {"group": (region == 1)[:, None], "wave": np.arange(WAVES) == 2}
    shifts = planted and {"In arrears": 0.8 * where[planted]}
    data = panel(
        rng, len(psu), WAVES, items=items, initial=initial, transition=transition, shifts=shifts, psu=psu
    )
    rate = np.where(data["state"].to_numpy()[::WAVES] == 1, 0.6, 1)
    about = {
        "psu": psu,
        "stratum": psu % 20,
        "region": region,
        "x": x.astype(int),
        "weight": rng.lognormal(0, 0.5, len(psu)) / rate,
    }
    stays = rng.random((len(psu), WAVES)) < np.c_[rate, np.full((len(psu), WAVES - 1), 0.93)]
    data = data.with_columns(pl.Series(name, np.repeat(values, WAVES)) for name, values in about.items())
    return data.filter(np.logical_and.accumulate(stays, axis=1).ravel())


def true_rates(along=0):
    """Of households whose covariate is `along`."""
    initial, transition = (np.array(part[0]) for part in chain(np.array([along])))
    paths = np.array(list(product((0, 1), repeat=WAVES)))
    chance = initial[paths[:, 0]] * transition[paths[:, :-1], paths[:, 1:]].prod(1)
    spells = paths.sum(1)
    return {
        "deprived": chance @ paths,
        "entry": transition[0, 1],
        "exit": transition[1, 0],
        "never": chance @ (spells == 0),
        "sometimes": chance @ ((spells > 0) & (spells < 3)),
        "persistent": chance @ (spells >= 3),
    }


def covered(table, truth):
    return (table["ci_low"].to_numpy() <= truth) & (truth <= table["ci_high"].to_numpy())


def figures(rng):
    """Per kind of figure, whether each interval of a clustered, weighted survey held the truth."""
    chances = np.array(list(ITEMS.values()))
    common = chances[:, 0] >= 0.01
    result = fit_dynamics(survey(rng), **DESIGN, starts=1)
    hits = {name: covered(result.rates.filter(measure=name), truth) for name, truth in true_rates().items()}
    by_state = covered(result.standard_errors().filter(answer="yes"), chances.T.ravel()).reshape(2, -1)
    weights = covered(item_tables.item_weights(result.pooled), np.diff(logit(chances)).ravel())
    result = fit_dynamics(survey(rng, covariate=True), **DESIGN, covariates="x", starts=1)
    odds = chain_tables.odds_ratios(result.pooled).filter(term="x")
    found = {
        "the share deprived": hits["deprived"],
        "entry and exit": np.append(hits["entry"], hits["exit"]),
        "never, sometimes, persistent": np.hstack([hits["never"], hits["sometimes"], hits["persistent"]]),
        "common items": by_state[:, common].ravel(),
        "rare items (0.2% and 2%)": by_state[:, ~common].ravel(),
        "item weights": weights[common],
        "odds ratios": covered(odds, np.exp(list(SLOPES.values()))),
    }
    return {name: hits.mean() for name, hits in found.items()}


def towns(rng):
    """The same for the rates of towns with few PSUs."""
    town = np.repeat([*TOWNS, 0], [*TOWNS, 40])
    psu = np.repeat(np.arange(len(town)), 40)
    data = by_household(panel(rng, len(psu), WAVES, psu=psu), psu=psu, town=town[psu])
    data = by_household(data, weight=rng.lognormal(0, 0.3, len(psu)))
    rates = fit_dynamics(data, **DESIGN | {"strata": None}, by="town", starts=1).rates
    return {
        town: np.hstack(
            [covered(rates.filter(group=town, measure=m), p) for m, p in true_rates().items()]
        ).mean()
        for town in map(str, TOWNS)
    }


def number_of_states(states, rng):
    result = fit_dynamics(survey(rng, states), **DESIGN, states=f"1-{states + 1}", starts=2)
    return {"more": result.states > states, "right": result.states == states, "pair": len(result.pairs) > 0}


def alarms(result, planted=None):
    """Whether the invariance tests name the planted item or any other."""
    tested = set(result.invariance().filter(verdict="differs")["item", "across"].rows())
    return {"found": planted in tested, "false": bool(tested - {planted}), "pair": len(result.pairs) > 0}


def regions(planted, rng):
    """Three regions that differ in how poor they are, in the clustered survey."""
    result = fit_dynamics(survey(rng, planted=planted, poorer_group=True), **DESIGN, by="region", starts=1)
    found = alarms(result, ("In arrears", planted))
    if not planted:
        found["weights"] = item_tables.weight_tests(result.pooled, result.models[1:])["p_value"][-1] <= 0.05
    return found


def by_household(data, **columns):
    return data.with_columns(
        pl.Series(name, values[data["household"] - 1]) for name, values in columns.items()
    )


def long(answers):
    """A frame from (households, waves, items)."""
    household, year = np.indices(answers.shape[:2]).reshape(2, -1)
    items = {f"x{j}": answers[:, :, j].ravel().astype(np.int8) for j in range(answers.shape[2])}
    return pl.DataFrame({"household": household + 1, "year": year} | items)


def paths(rng, households, waves=WAVES, first=0.25):
    """Entry is 10% and exit 30%, so that a quarter stay deprived."""
    state = np.empty((households, waves), int)
    state[:, 0] = rng.random(households) < first
    for t in range(1, waves):
        state[:, t] = rng.random(households) < np.where(state[:, t - 1], 0.7, 0.1)
    return state


def answering(rng, state, overlap=0.0, habit=0.0):
    """Six items. The noise of the first two has the correlation `overlap`; a share `habit` of it lasts."""
    noise = rng.normal(size=(*state.shape, SIX.shape[1]))
    noise = noise * np.sqrt(1 - habit) + rng.normal(size=noise[:, :1].shape) * np.sqrt(habit)
    noise[:, :, 1] = overlap * noise[:, :, 0] + np.sqrt(1 - overlap**2) * noise[:, :, 1]
    return long(noise < ndtri(SIX)[state])


def fitted(data, **options):
    return fit_dynamics(
        data, **{"id": "household", "time": "year", "items": "x*", "jobs": 1, "starts": 1} | options
    )


def held(result, **truths):
    """For each name, whether the interval of a (measure, wave, truth) holds it, and the estimate."""
    found = {}
    for name, (measure, wave, truth) in truths.items():
        rate = result.rates.filter(group="all", measure=measure, wave=wave)
        found |= {name: covered(rate, truth).item(), f"mean {name}": rate["estimate"].item()}
    return found


def moves(result):
    return held(result, entry=("entry", "all", 0.1), exit=("exit", "all", 0.3))


def overlap(correlation, rng):
    result = fitted(answering(rng, paths(rng, 1500), correlation))
    named = set(result.pairs["item", "other"].rows())
    planted = {("x0", "x1")} if correlation else set()
    return moves(result) | {"found": bool(named & planted), "false": bool(named - planted)}


def uneven(rng):
    """Interviews in months 0, 5 and 6 of a monthly chain."""
    data = answering(rng, paths(rng, 1500, 7)).filter(pl.col("year").is_in([0, 5, 6]))
    return held(
        fitted(data),
        entry=("entry", "0 to 5", 0.25 * (1 - 0.6**5)),
        exit=("exit", "0 to 5", 0.75 * (1 - 0.6**5)),
        last=("entry", "5 to 6", 0.1),
    )


def late(rng):
    """500 households, half of them deprived, join 1,500 in the third wave."""
    state = np.vstack([paths(rng, 1500), np.pad(paths(rng, 500, 2, 0.5), ((0, 0), (2, 0)))])
    data = answering(rng, state).filter((pl.col("household") <= 1500) | (pl.col("year") >= 2))
    return held(
        fitted(data),
        before=("deprived", "1", 0.25),
        entry=("entry", "1 to 2", 0.1),
        after=("deprived", "2", 0.3125),
    )


def rotation(rng):
    """Groups of 400 are in for two waves, out for two and in for two more. A few come a wave late."""
    data, household = answering(rng, paths(rng, 5200, 8)), pl.col("household")
    since = pl.col("year") + 5 - household % 13
    result = fitted(data.filter(since.is_in([0, 1, 4, 5]) | ((since == 6) & (household % 100 == 0))))
    return moves(result) | held(result, deprived=("deprived", "7", 0.25))


def drop_out(cause, rng):
    """After each wave 20% leave, against 5% of the others, of those who had the `cause` in that wave."""
    state = paths(rng, 1500)
    data = answering(rng, state)
    has_cause = state if cause == "state" else data["x0"].to_numpy().reshape(state.shape)
    stays = np.logical_and.accumulate(rng.random(state.shape) > np.where(has_cause, 0.2, 0.05), axis=1)
    result = fitted(data.filter(np.pad(stays[:, :-1], ((0, 0), (1, 0)), constant_values=True).ravel()))
    return moves(result) | held(result, deprived=("deprived", "3", 0.25))


def habits(rng):
    result = fitted(answering(rng, paths(rng, 1500), habit=0.3))
    return moves(result) | {"pair": len(result.pairs) > 0}


def stayers(rng):
    """Not Markov: half the households never leave their first state."""
    state = paths(rng, 1500)
    state[::2] = state[::2, :1]
    persistent = (
        0.25 + 0.25 * 0.7**3 + 0.25 * 0.7**2 * 0.3 + 0.5 * 0.7 * 0.3 * 0.1 + 0.75 * 0.1 * 0.7**2
    ) / 2
    truths = {"entry": 0.05, "exit": 0.15, "persistent": persistent}
    return held(fitted(answering(rng, state)), **{name: (name, "all", p) for name, p in truths.items()})


def trend(first, rng):
    """So many start deprived. A share of 25% stays as it is, and any other moves towards that."""
    change = fitted(answering(rng, paths(rng, 1500, first=first))).rates.filter(measure="change")
    return {
        "covers": covered(change, (0.25 - first) * (1 - 0.6**3)).item(),
        "claimed": not covered(change, 0).item(),
    }


def traits(slope, rng):
    """The gaps in entry and exit by a trait that moves their logits by `slope` times `SLOPES`."""
    x = rng.random(1500) < 0.4
    initial, transition = chain(slope * x)
    data = by_household(panel(rng, len(x), initial=initial, transition=transition), x=x.astype(int))
    found = gaps(fitted(data, items=list(ITEMS), transition_covariates="x", initial_covariates="x").pooled)
    found, truth = (
        found.filter(pl.col("outcome") != "first"),
        np.diff(chain(np.array([0, slope]))[1], axis=0)[0],
    )
    hits = covered(found.select(ci_low="gap_low", ci_high="gap_high"), truth[[0, 1], [1, 0]])
    return {"entry": hits[0], "exit": hits[1], "claimed": found["p_value"].min() * 2 < 0.05}


def wards(poorest, rng):
    """Twelve wards of 150 households in two waves. A quarter start deprived, but in one ward `poorest`."""
    ward = np.arange(1800) % 12
    data = by_household(answering(rng, paths(rng, 1800, 2, np.where(ward, 0.25, poorest))), ward=ward)
    shares = fitted(data, by="ward").rates.filter(measure="deprived", wave="1")
    leader = Leader.of(shares, 12)
    return {"claimed": leader.above_everyone or leader.above_next}


def trait(poorer, shift, slopes, rng, households=2000):
    """No states: a continuous trait, on which half the households are `poorer` by so many deviations."""
    group, level = np.arange(households) % 2, rng.normal(size=(households, 3))
    for t in (1, 2):
        level[:, t] = 0.8 * level[:, t - 1] + 0.6 * level[:, t]
    logits = np.linspace(-3, -0.5, 6) + np.multiply.outer(
        level + poorer * group[:, None], np.resize(slopes, 6)
    )
    logits[:, :, 3] += shift * group[:, None]
    result = fitted(by_household(long(rng.random(logits.shape) < expit(logits)), group=group), by="group")
    found = alarms(result, ("x3", "group") if shift else None)
    if not shift:
        found["weights"] = item_tables.weight_tests(result.pooled, result.models[1:])["p_value"][-1] <= 0.05
    return found


def means(name, world, *settings, runs=RUNS):
    return simulate(f"dynamics {name} {settings}", partial(world, *settings), runs).mean().row(0, named=True)


def mean_moves(found):
    return f"mean entry {found['mean entry']:.1%}, exit {found['mean exit']:.1%}"


def print_overlap():
    heading(
        "Six items, 1,500 households and four waves; 10% enter and 30% leave in each step. Every fit has one "
        "start. The least correlation that counts as an overlap was fixed before these runs."
    )
    for correlation in (0, 0.3, 0.5, 0.8, 0.95):
        found = means("overlap", overlap, correlation)
        data = f"two items' noise has a correlation of {correlation}"
        power = found["found"] if correlation else None
        covers = found["entry"], found["exit"]
        row("entry and exit; a named pair", data, RUNS, covers, found["false"], power, mean_moves(found))


def print_waves():
    found = means("uneven", uneven)
    covers, note = (
        (found["entry"], found["exit"], found["last"]),
        f"0 to 5: {mean_moves(found)}; true 23.1%, 69.2%",
    )
    row("entry and exit between interviews", "interviews in months 0, 5 and 6", RUNS, covers, note=note)
    found = means("late", late)
    covers, note = (found["before"], found["entry"], found["after"]), f"mean entry {found['mean entry']:.1%}"
    row("entry; the shares before and after", "500 poorer households join in wave 3", RUNS, covers, note=note)
    found = means("rotation", rotation)
    covers, data = (found["entry"], found["exit"], found["deprived"]), "a 2-2-2 rotation over eight waves"
    row("entry, exit, the last share", data, RUNS, covers, note=mean_moves(found))
    for cause, who in (("answer", "who report one problem"), ("state", "who are deprived, seen or not")):
        found = means("drop-out", drop_out, cause)
        covers, data = (
            (found["entry"], found["exit"], found["deprived"]),
            f"20% drop out of those {who}, 5% of others",
        )
        note = f"mean last share {found['mean deprived']:.1%}; true 25%"
        row("entry, exit, the last share", data, RUNS, covers, note=note)
    found = means("habits", habits)
    data = "30% of each item's noise is a lasting habit"
    row(
        "entry and exit; a named pair",
        data,
        RUNS,
        (found["entry"], found["exit"]),
        found["pair"],
        note=mean_moves(found),
    )
    found = means("stayers", stayers)
    covers, note = (found["entry"], found["exit"], found["persistent"]), f"{mean_moves(found)}; true 5%, 15%"
    row("entry, exit, persistence", "half the households never move", RUNS, covers, note=note)


def print_claims():
    still, falling = (means("trend", trend, first) for first in (0.25, 0.3))
    data, covers = "the share stays at 25%; or falls from 30% to 26%", (still["covers"], falling["covers"])
    row("the change from first to last", data, RUNS, covers, still["claimed"], falling["claimed"])
    idle, real = (means("traits", traits, slope) for slope in (0, 1))
    data, covers = "a trait without effect; or entry 14% against 8%", (real["entry"], real["exit"])
    row("a gap in the chances", data, RUNS, covers, idle["claimed"], real["claimed"])
    false, power = (
        means("wards", wards, p, runs=runs)["claimed"] for p, runs in ((0.25, RUNS), (0.6, RUNS // 5))
    )
    note = f"power from {RUNS // 5} runs with one ward at 46% against 25%"
    row("a group stands out", "twelve equal wards of 150, two waves", RUNS, None, false, power, note)


def print_trait():
    heading(
        "\nNo states, but a continuous trait: six items, two groups of 1,000 and three waves. A planted "
        "item's logit is 0.8 higher in one group. An alarm for any item, across groups or waves, is a "
        "false finding."
    )
    for poorer, slopes in ((0.5, (1.5,)), (1, (1.5,)), (1, (1, 1.5, 2))):
        clean = means("trait", trait, poorer, 0, slopes)
        power = means("trait", trait, poorer, 0.8, slopes, runs=RUNS // 5)["found"]
        data = f"a group poorer by {poorer} SD; slopes {', '.join(map(str, slopes))}"
        note = f"power from {RUNS // 5} runs; a pair is named in {clean['pair']:.1%}"
        row("an item is answered differently", data, RUNS, false=clean["false"], power=power, note=note)
    row("item weights differ between groups", data, RUNS, false=clean["weights"])


def print_survey():
    heading(
        "\nSurveys of about 2,600 households in four waves and 120 PSUs, with drop-out, likeness within "
        "PSUs, and weights that depend on the state. Coverage is the mean over the figures of a kind."
    )
    for name, covers in means("figures", figures).items():
        row(name, "two states", RUNS, covers)
    for psus, covers in means("towns", towns).items():
        row("a town's rates", f"{psus} PSUs of 40 households", RUNS, covers)


def print_tests():
    clean, few = means("regions", regions, None), RUNS // 5
    power = [means("regions", regions, planted, runs=few)["found"] for planted in ("group", "wave")]
    data = "three regions, unequally poor"
    note = f"0.8 on one logit in a region or a wave, {few} runs each; a pair is named in {clean['pair']:.1%}"
    row("an item is answered differently", data, RUNS, false=clean["false"], power=power, note=note)
    row("item weights differ between groups", data, RUNS, false=clean["weights"])
    for states in CHAINS:
        found = means("states", number_of_states, states, runs=few // 2)
        note = f"a pair is named in {found['pair']:.1%}"
        row(
            "the number of states",
            f"{states} true",
            few // 2,
            false=found["more"],
            power=found["right"],
            note=note,
        )


if __name__ == "__main__":
    parts = [print_overlap, print_waves, print_claims, print_trait, print_survey, print_tests]
    for part in parts:
        if part.__name__.removeprefix("print_") in sys.argv[1:] or not sys.argv[1:]:
            part()
