"""The groups' section of docs/validity.md: `python -m benchmarks.network_compare_validity [PART ...]`."""

import sys
from functools import partial

import numpy as np
import polars as pl
from scipy.special import expit, ndtr

from benchmarks.network_validity import from_needs
from benchmarks.simulated.network import SERVICES, truth
from benchmarks.validity import RUNS, heading, row, simulate
from hardship import fit_network
from hardship.analyses.network.compare.score import p_values
from hardship.analyses.network.estimation.selection import false_discovery_rates
from hardship.analyses.network.joint.exact import draw
from hardship.analyses.network.report import comparison
from hardship.analyses.network.report.groups import standing_out

POOR, TOWN = truth(social_housing=True)
RICH = truth(social_housing=False)[0]
DEBT_AND_SUPPORT = list(SERVICES).index("Debt"), list(SERVICES).index("FinSup")
CHAIN = np.eye(8, k=1) + np.eye(8, k=-1)


def frame(answers, **columns):
    names = [f"x{j:02}" for j in range(answers.shape[1])]
    return pl.DataFrame(answers, names, orient="row").with_columns(**columns)


def changed(weights, pair, by):
    weights = weights.copy()
    weights[pair] = weights[pair[::-1]] = weights[pair] + by
    return weights


def chain(threshold, rows, rng, weights=CHAIN):
    return draw(np.full(len(weights), threshold), weights, rows, rng)


def stacked(parts):
    return pl.concat(frame(part, group=pl.lit(group)) for group, part in enumerate(parts))


def towns(rng, small=POOR, large=RICH, planted=0.0):
    weights = changed(TOWN, DEBT_AND_SUPPORT, planted)
    return stacked([draw(large, TOWN, 50_000, rng), draw(small, weights, 1000, rng)]), {}


def one_edge(rng, **options):
    """Prevalences of 14% and 5%."""
    edge = CHAIN[:2, :2] * 1.5
    return stacked([chain(-2.13, 50_000, rng, edge), chain(-3.08, 1000, rng, edge)]), options


def five_groups(rng):
    sizes = {-3.5: 1000, -3.0: 10_000, -2.5: 2000, -2.0: 5000, -1.5: 10_000}
    return stacked([chain(threshold, rows, rng) for threshold, rows in sizes.items()]), {}


def weighted(rng):
    """Households with problems are sampled more often, and the small group five times as often."""
    data = stacked([chain(-2.5, 12_000, rng), chain(-1.8, 2400, rng)])
    chance = np.where(data["x00"] + data["x01"] > 0, 0.8, 0.3) * rng.uniform(0.3, 1.2, len(data))
    data = data.with_columns(w=np.where(data["group"] == 0, 5, 1) / chance)
    return data.filter(rng.random(len(data)) < chance), {"weight": "w"}


def clustered(rng, psus=60, nested=True):
    """Each PSU has thresholds and edges of its own. A third of the PSUs, or of each, is the second group."""
    parts = []
    for psu in range(psus):
        own = np.triu(CHAIN * rng.normal(1, 0.7, CHAIN.shape))
        group = np.full(100, psu % 3 == 0) if nested else np.arange(100) % 3 == 0
        answers = chain(rng.normal(-2, 0.3), 100, rng, own + own.T)
        parts.append(frame(answers, group=group.astype(int), psu=pl.lit(psu)))
    return pl.concat(parts), {"psu": "psu"}


def paired(rng, planted=0.0):
    """Four in five households keep their answers, and the others draw new ones."""
    first, fresh = chain(-2, 2000, rng), chain(-2, 2000, rng, changed(CHAIN, (0, 4), planted))
    data = stacked([first, np.where(rng.random((2000, 1)) < 0.8, first, fresh)])
    return data.with_columns(id=np.tile(np.arange(2000), 2)), {"id": "id"}


def gaps(rng):
    parts = [chain(-2.8, 20_000, rng), chain(-1.8, 2000, rng)]
    parts = [
        np.where(rng.random(p.shape) < rate, np.nan, p) for p, rate in zip(parts, (0.05, 0.15), strict=True)
    ]
    return stacked(parts), {}


def aged(rng, **options):
    """Age raises every problem, and one group is older: unadjusted, its edges do differ."""
    sizes = [(9000, 500, 500), (1000, 1000, 1000)]
    data = stacked([np.vstack([chain(age - 3.5, n, rng) for age, n in enumerate(row)]) for row in sizes])
    return data.with_columns(age=np.repeat([0, 1, 2] * 2, np.ravel(sizes))), options


def poorer(rng, rows=4000, need="normal", spread=1.0, shift=1.0, planted=0.0, groups=2, **options):
    """One need drives six items by the same curves everywhere, and the last group's is higher by `shift`."""
    group = np.arange(rows) % groups
    needs = (rng.gamma(3, size=rows) - 3) / np.sqrt(3) if need == "skewed" else rng.normal(size=rows)
    needs = needs * spread**group + shift * group / (groups - 1)
    if need == "classes":
        needs = 2.0 * (rng.random(rows) < 0.15 + 0.35 * group) + rng.normal(-0.5, 0.4, rows)
    odds = np.linspace(-3, -1, 6) + 1.3 * needs[:, None]
    answers = rng.random(odds.shape) < (ndtr(odds / 1.7) if need == "probit" else expit(odds))
    if planted:
        answers[:, 5] = rng.random(rows) < expit(odds[:, 5] + planted * answers[:, 3] * (group == groups - 1))
    return frame(answers.astype(np.int8), group=group), options


def three_needs(rng):
    group = np.arange(6000) % 2
    needs = 0.8 * rng.normal(size=(6000, 3)) + 0.6 * rng.normal(size=(6000, 1)) + group[:, None]
    return frame(from_needs(np.tile(needs, 3), rng), group=group), {}


def poorer_year(rng, planted=0.0):
    """The same households twice. Their need lasts, and all of it rises by 1."""
    lasting = 0.8 * rng.normal(size=(2000, 1))
    needs = np.vstack([lasting + 0.6 * rng.normal(size=(2000, 1)) + year for year in (0, 1)])
    answers, year = from_needs(needs.repeat(6, axis=1), rng), np.arange(4000) // 2000
    answers[:, 5] = rng.random(4000) < expit(1.3 * needs[:, 0] - 1 + planted * answers[:, 3] * year)
    return frame(answers, group=year, id=np.arange(4000) % 2000), {"id": "id"}


def compared(case, rng):
    data, options = case(rng)
    return fit_network(
        data, by="group", seed=int(rng.integers(1e9)), jobs=1, **{"permutations": 399} | options
    )


def rejections(case, rng):
    """Whether the tests of structure and of global strength reject, and whether any edge does."""
    found = compared(case, rng).comparison.differences.values()
    structure = p_values(max(d.structure for d in found), np.max([d.replicates for d in found], axis=0))
    strength, edges = (
        false_discovery_rates(np.concatenate([getattr(d, name).p for d in found]))
        for name in ("strength", "edges")
    )
    return {
        "structure": structure <= 0.05,
        "strength": (strength <= 0.05).any(),
        "edge": (edges <= 0.05).any(),
    }


def picked_difference(rng, planted=0.7):
    """The intervals of the edges that are said to differ, where one differs by little enough to be missed."""
    parts = [chain(-2, 3000, rng), chain(-1.8, 3000, rng, changed(CHAIN, (0, 4), planted))]
    network = compared(lambda _: (stacked(parts), {}), rng)
    edges = comparison.edge_sheet(network, network.comparison).data.filter("differs")
    true = np.exp(planted * ((edges["a"] == "x00") & (edges["b"] == "x04")).to_numpy())
    covered = (edges["ratio_low"].to_numpy() <= true) & (true <= edges["ratio_high"].to_numpy())
    clear = edges["clear"].to_numpy()
    false, found = (clear & (true == 1)).any(), (clear & (true > 1)).any()
    return {"shown": len(edges), "covered": covered.sum(), "false": false, "found": found}


def prevalence_gap(rng, planted=0.0):
    """Five groups of 12 PSUs, whose needs differ by chance, but for `planted` in the first."""
    psu = np.arange(3000) // 50
    needs = 0.9 * rng.normal(size=3000) + 0.4 * rng.normal(size=60)[psu] + planted * (psu % 5 == 0)
    data = frame(from_needs(needs[:, None].repeat(6, axis=1), rng), group=psu % 5, psu=psu)
    network = fit_network(data, by="group", psu="psu", test="score", permutations=19, jobs=1)
    return {"gap": standing_out(network.comparison.prevalences(network.rows)).any()}


def backgrounds(rng, planted=0.0, each=600):
    """Age and household type move all thresholds. Young single parents may have one more edge."""
    parts = []
    for age, old in enumerate(("young", "middle", "old")):
        for kind, household in enumerate(("single parent", "couple", "single")):
            weights = changed(CHAIN, (0, 4), planted * (age == kind == 0))
            answers = chain(-1.6 - 0.5 * age - 0.3 * kind, 3 * each, rng, weights)
            district = rng.choice(list("ABCD"), len(answers))
            parts.append(
                frame(answers, age=pl.lit(old), type=pl.lit(household), district=pl.Series(district))
            )
    return pl.concat(parts)


def poorer_backgrounds(rng, planted=0.0):
    """The young and the single parents have more need. Young single parents may have one more edge."""
    age, kind = rng.integers(3, size=(2, 9000))
    needs = rng.normal(size=9000) + 0.5 * (2 - age - kind)
    answers, both = from_needs(needs[:, None].repeat(6, axis=1), rng), (age == 0) & (kind == 0)
    answers[:, 5] = rng.random(9000) < expit(1.3 * needs - 2 + planted * answers[:, 3] * both)
    names = np.array(["young", "middle", "old"])[age], np.array(["single parent", "couple", "single"])[kind]
    return frame(answers, age=pl.Series(names[0]), type=pl.Series(names[1]))


def subgroup_found(case, rng):
    result = fit_network(
        case(rng), items="x*", subgroups="age,type", permutations=399, seed=int(rng.integers(1e9)), jobs=1
    )
    found = [part.description for part in result.search.subgroups if part.p <= 0.05]
    return {"any": bool(found), "planted": found == ["age = young and type = single parent"]}


def panel(rng, lagged=1.0, households=3000, waves=4):
    """Problem 0 raises the log-odds that problem 1 starts. All starts grow commoner from wave to wave."""
    states = [chain(-2, households, rng, CHAIN[:6, :6])]
    for wave in range(1, waves):
        starts = np.full((households, 6), -3.0 + 0.3 * wave)
        starts[:, 1] += lagged * states[-1][:, 0]
        states.append((rng.random(starts.shape) < np.where(states[-1], 0.7, expit(starts))).astype(np.int8))
    ids = np.arange(households)
    return pl.concat(frame(state, id=ids, year=pl.lit(2020 + wave)) for wave, state in enumerate(states))


def arrows(rng, lagged, dropping=False):
    """With `dropping`, households leave far more often after a wave with several problems."""
    data = panel(rng, lagged)
    if dropping:
        leaves = rng.random(len(data)) < np.where(data.select("^x.*$").sum_horizontal() > 1, 0.5, 0.1)
        data = data.with_columns(leaves=leaves).filter(
            pl.col("leaves").shift(fill_value=False).cum_sum().over("id") == 0
        )
    temporal = fit_network(data, items="x*", id="id", time="year", jobs=1).temporal
    (low, high), planted, least = temporal.bounds, np.flatnonzero(temporal.weights) == 1, np.log(1.25)
    true, drawn = lagged * planted, (low > least) | (high < -least)
    return {
        "shown": len(true),
        "covered": ((low <= true) & (true <= high)).sum(),
        "false": (drawn & (true == 0)).any(),
        "found": (drawn & planted).any(),
    }


def needy_panel(rng, households=2000):
    """Three waves of six problems that all follow one lasting need, and so all herald one another."""
    needs, ids = rng.normal(size=(households, 1)).repeat(6, axis=1), np.arange(households)
    data = pl.concat(frame(from_needs(needs, rng), id=ids, year=pl.lit(year)) for year in (2020, 2021, 2022))
    return fit_network(data, id="id", time="year", jobs=1).temporal


def heralds(true, rng):
    temporal = needy_panel(rng)
    (low, high), own = temporal.bounds, true[temporal.weights != 0]
    return {"shown": len(own), "covered": ((low <= own) & (own <= high)).sum()}


# Each case without a difference, and with one: an edge that is higher by so much in one group.
NEEDS = {
    "one need, a group poorer by 1 SD": (poorer, 1),
    "the same with `--test score`": (partial(poorer, test="score"), 1),
    "the need is skewed": (partial(poorer, need="skewed"), 1),
    "the need is in two classes": (partial(poorer, need="classes"), 1),
    "probit curves, 40,000 rows": (partial(poorer, need="probit", rows=40_000), 0.5),
    "five groups, up to 1.5 SD poorer": (partial(poorer, groups=5, shift=1.5, rows=6000), 1.5),
    "the same households in a poorer year": (poorer_year, 1),
    "three needs, all higher": (three_needs, None),
}
NETWORKS = {
    "17 services, a poorer 1,000 beside 50,000": (towns, 1.5),
    "one edge, prevalences of 5% and 14%": (one_edge, None),
    "five groups, prevalences from 3% to 37%": (five_groups, None),
    "weights that depend on answers and group": (weighted, None),
    "60 PSUs, each within a group": (clustered, None),
    "5% and 15% of answers missing": (gaps, None),
    "one group older, with `--adjust`": (partial(aged, adjust="age"), None),
}
_POWER_RUNS = 100


def print_cases(cases):
    for name, (case, planted) in cases.items():
        false, power, note = simulate(name, partial(rejections, case)).mean().row(0), None, ""
        if planted:
            found = simulate(
                f"{name}, planted", partial(rejections, partial(case, planted=planted)), _POWER_RUNS
            )
            power, note = found["structure"].mean(), f"one edge higher by {planted}"
        row("groups are linked differently", name, RUNS, None, false, power, note)


def print_needs():
    heading(
        "For groups, false findings range over three claims: the structure differs, global strength does, or "
        f"some edge does. Their power is the first claim's, in {_POWER_RUNS} runs. The default's allowance "
        "for need was tuned on data like (1) to (8), with other seeds."
    )
    print_cases(NEEDS)
    case = partial(poorer, shift=0, spread=1.5)
    power = simulate("spread", partial(rejections, case), _POWER_RUNS)["strength"].mean()
    row("a group's links are stronger", "its need is 1.5 times as spread", _POWER_RUNS, power=power)


def print_figures():
    found = simulate("picked", picked_difference)
    covers = found["covered"].sum() / found["shown"].sum()
    false, power = found["false"].mean(), found["found"].mean()
    row("a link's difference", "one edge higher by 0.7", RUNS, covers, false, power)
    false, power = (
        simulate(f"gap {by}", partial(prevalence_gap, planted=by))["gap"].mean() for by in (0, 0.7)
    )
    row("a gap in prevalence", "five groups of 12 PSUs", RUNS, None, false, power, "one poorer by 0.7 SD")


def print_subgroups():
    cases = {
        "one need, backgrounds up to 2 SD apart": poorer_backgrounds,
        "a network whose thresholds vary": partial(backgrounds, each=300),
    }
    for name, case in cases.items():
        false = simulate(name, partial(subgroup_found, case))["any"].mean()
        found = simulate(f"{name}, planted", partial(subgroup_found, partial(case, planted=1.5)), _POWER_RUNS)
        note = "exactly the ninth with an edge higher by 1.5"
        row("an exceptional subgroup", name, RUNS, None, false, found["planted"].mean(), note)


def print_onsets():
    for name, dropping in (("3,000 households, rising rates", False), ("the same, selective drop-out", True)):
        found = simulate(name, partial(arrows, lagged=1.0, dropping=dropping))
        covers = found["covered"].sum() / found["shown"].sum()
        row("an arrow", name, RUNS, covers, found["false"].mean(), found["found"].mean(), "log odds ratio 1")
    true = needy_panel(np.random.default_rng(0), 300_000).steps.unshrunk()[0]
    shown, covered = simulate("lasting need", partial(heralds, true)).sum().row(0)
    note = "the arrows are true as signs, though none is a cause"
    row("an arrow", "one lasting need", RUNS, covered / shown, power=shown / (30 * RUNS), note=note)


PARTS = {
    "needs": print_needs,
    "networks": partial(print_cases, NETWORKS),
    "figures": print_figures,
    "subgroups": print_subgroups,
    "onsets": print_onsets,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
