"""The network's section of docs/validity.md: `python -m benchmarks.network_validity [PART ...]`.

The tests run small versions of these worlds.
"""

import sys
from dataclasses import replace
from functools import cache, partial

import numpy as np
import polars as pl
from scipy.special import expit, logit

from benchmarks.simulated.network import truth
from benchmarks.validity import RUNS, heading, row, simulate
from hardship import fit_network
from hardship.analyses.network.joint import exact

DESIGNS = ("equal weights", "lognormal weights", "weights of 1 and 50", "oversampled cases", "rows in fours")


def frame(answers, **columns):
    items = {f"x{j}": pl.Series(column).replace(-1, None) for j, column in enumerate(answers.T)}
    return pl.DataFrame(items | columns)


def independent_sample(design, rows, rng):
    """Twelve items that are independent in the population, as a design would sample them."""
    shares = np.geomspace(0.02, 0.4, 12)
    answers = (rng.random((rows * (8 if design == "oversampled cases" else 1), 12)) < shares).astype(np.int8)
    if design == "rows in fours":
        return frame(np.repeat(answers[: rows // 4], 4, axis=0), unit=np.arange(rows) // 4), {"psu": "unit"}
    weights = np.ones(rows)
    if design == "lognormal weights":
        weights = rng.lognormal(0, 1, rows)
    elif design == "weights of 1 and 50":
        weights = np.where(rng.random(rows) < 0.1, 50.0, 1.0)
    elif design == "oversampled cases":
        weights = np.where(answers[:, :6].any(axis=1), 2.0, 20.0)
        kept = rng.random(len(answers)) < 1 / weights
        answers, weights = answers[kept], weights[kept]
    return frame(answers, w=weights), {"weight": "w"}


def false_edges(design, repeats, rng, rows=4000):
    """Mean false edges among 66 pairs: as fitted, and with the design effects set to one."""
    found = []
    for _ in range(repeats):
        data, options = independent_sample(design, rows, rng)
        network = fit_network(data, **options)
        naive = replace(network.estimator, design_effects=np.ones(12)).fit()
        found.append([np.count_nonzero(weights) / 2 for weights in (network.weights, naive.weights)])
    return np.mean(found, axis=0)


def with_gaps(answers, mechanism, rng):
    """A tenth of the cells missing: by chance, or far more often where two items that stay known are on."""
    chance = np.full(answers.shape, 0.1)
    if mechanism == "at random":
        known = [8, 9] if answers.shape[1] > 9 else [0, 1]
        chance *= np.where(answers[:, known].any(axis=1, keepdims=True), 4, 1)
        chance[:, known] = 0
        chance *= 0.1 / chance.mean()
    return np.where(rng.random(answers.shape) < chance, -1, answers)


def gap_errors(mechanism, repeats, rng, rows=6848):
    """RMS error of the weights, and false edges: from all rows, from complete rows, and before the gaps."""
    thresholds, weights = truth()
    upper, found = np.triu_indices(17, 1), []
    for _ in range(repeats):
        answers = exact.draw(thresholds, weights, rows, rng)
        gappy = frame(with_gaps(answers, mechanism, rng))
        fits = [fit_network(gappy), fit_network(gappy, gaps="drop"), fit_network(frame(answers))]
        estimates = np.array([fit.weights[upper] for fit in fits])
        errors = np.sqrt(((estimates - weights[upper]) ** 2).mean(axis=1))
        found.append([errors, np.count_nonzero(estimates[:, weights[upper] == 0], axis=1)])
    return np.mean(found, axis=0)


def aged_town(rows, rng):
    """Age alone drives x0 and x1; x2 and x3 share a true edge of 1."""
    age = rng.integers(18, 91, rows)
    by_age = rng.random((rows, 2)) < expit((age[:, None] - 70) / np.array([10, 8]))
    linked = exact.draw([-1.5, -1.5], [[0, 1], [1, 0]], rows, rng)
    return frame(np.column_stack([by_age, linked]).astype(np.int8), age=age)


def age_edges(repeats, rng, rows):
    """How often the edge caused by age is found without and with adjusting, and the true edge with it."""
    found = []
    for _ in range(repeats):
        town = aged_town(rows, rng)
        plain, adjusted = fit_network(town, exclude="age"), fit_network(town, adjust="age")
        found.append([plain.weights[0, 1] != 0, adjusted.weights[0, 1] != 0, adjusted.weights[2, 3] != 0])
    return np.mean(found, axis=0)


def small_truth():
    weights = np.zeros((6, 6))
    weights[[0, 1, 2, 3, 0, 1], [1, 2, 3, 4, 2, 5]] = 1.5, 1.0, 0.6, 0.35, -0.5, 0.25
    return logit(np.array([0.2, 0.1, 0.15, 0.3, 0.25, 0.4])), weights + weights.T


def trait_curves(items):
    """Thresholds and loadings."""
    return np.linspace(-3, -1, items), 1.3 + 0.4 * np.cos(2.0 * np.arange(items))


def from_needs(needs, rng, curves=trait_curves):
    """Answers to items that each follow a continuous need (rows, items)."""
    thresholds, loadings = curves(needs.shape[1])
    return (rng.random(needs.shape) < expit(thresholds + loadings * needs)).astype(np.int8)


@cache
def population(kind):
    """The true log odds ratios, and for up to 8 items the true change in other problems without each."""
    if kind == "town":
        return truth()[1], None
    if kind == "network":
        (thresholds, weights), states = small_truth(), exact.all_states(6)
        chances = np.exp(states @ thresholds + (states @ weights * states).sum(axis=1) / 2)
    else:
        (thresholds, loadings), states, needs = trait_curves(8), exact.all_states(8), np.linspace(-6, 6, 121)
        yes = expit(thresholds[:, None] + loadings[:, None] * needs)
        chances = np.exp(states @ np.log(yes) + (1 - states) @ np.log(1 - yes) - needs**2 / 2).sum(axis=1)
        # What the regressions converge to, though the population follows no network.
        everyone = frame(states.astype(int), n=np.round(1e9 * chances / chances.sum()))
        weights = fit_network(everyone, count="n").refit.estimate
    chances /= chances.sum()
    others, absent = states.sum(axis=1, keepdims=True) - states, chances[:, None] * (1 - states)
    return weights, (absent * others).sum(axis=0) / absent.sum(axis=0) - chances @ others


def sampled(design, rng):
    """The data, the options, and the kind of population."""
    if design == "17 services, many of them rare":
        return frame(exact.draw(*truth(), 6848, rng)), {}, "town"
    if design.startswith("one continuous need"):
        needs, psu, columns = rng.normal(size=(3000, 1)), np.arange(3000) // 100, {}
        if "PSUs" in design:
            needs = np.sqrt(0.8) * needs + np.sqrt(0.2) * rng.normal(size=(30, 1))[psu]
            columns = {"psu": psu, "weight": rng.lognormal(0, 0.5, 3000)}
        return frame(from_needs(needs.repeat(8, axis=1), rng), **columns), {c: c for c in columns}, "trait"
    answers = exact.draw(*small_truth(), 3000, rng)
    return frame(with_gaps(answers, "at random", rng) if "missing" in design else answers), {}, "network"


SAMPLES = (
    "a network of 6 items",
    "the same, a tenth missing",
    "17 services, many of them rare",
    "one continuous need",
    "one continuous need, 30 PSUs, weights",
)


def intervals(design, rng, what_ifs=True):
    data, options, kind = sampled(design, rng)
    network, (weights, changes) = fit_network(data, **options, jobs=1), population(kind)
    # Items are sorted by name.
    order = [int(item[1:]) for item in network.items]
    weights, refit, listed = weights[np.ix_(order, order)], network.refit, np.triu(network.weights) != 0
    bounded = listed & ~refit.separated & ~network.has_empty_cell
    found = {
        "covered": ((refit.low <= weights) & (weights <= refit.high))[bounded].sum(),
        "bounded": bounded.sum(),
        "listed": listed.sum(),
        "false": (listed & (weights == 0)).sum(),
        "true": np.count_nonzero(weights) // 2,
    }
    if what_ifs and changes is not None:
        removal = network.what_if().removal
        _, low, high = removal.total
        found |= {"what_if": np.mean((low <= changes) & (changes <= high)), "clear": removal.is_clear.any()}
    return found


def unlinked(design, rng):
    data, options = independent_sample(design, 4000, rng)
    network = fit_network(data, **options, jobs=1)
    found = {"link": network.weights.any()}
    if design == "lognormal weights":
        found["what_if"] = network.what_if().removal.is_clear.any()
    return found


def ranked(kind, rng):
    """One need, or a ring of equal edges among items from rare to common. A `hub` has more, one doubled."""
    weights = np.ones((8, 8))
    if kind == "need":
        answers = from_needs(rng.normal(size=(3000, 1)).repeat(8, axis=1), rng, lambda items: (-2, 1.3))
    else:
        weights = np.roll(np.eye(8), 1, axis=1)
        weights[4, [0, 7]] = kind == "hub"
        weights[4, 5] += kind == "hub"
        weights += weights.T
        answers = exact.draw(np.linspace(-3.5, -1.5, 8), weights, 3000, rng)
    refit = fit_network(frame(answers), jobs=1).refit
    true = weights[np.triu_indices(8, 1)][refit.compared]
    return {
        "strength": (refit.item_order[0] > 0).any(),
        "hub": (refit.item_order[0, 4] > 0).any(),
        "edge": (refit.edge_order > 0)[true[:, None] <= true].any(),
        "doubled": (refit.edge_order > 0)[true == 2].any(),
    }


def claimed(answers):
    network = fit_network(frame(answers), jobs=1)
    split = np.count_nonzero(np.bincount(network.communities) > 1)
    return {"walktrap": split, "claimed": min(split, network.dimensions)}


def grouped(traits, rows, rng):
    """Twelve items on so many needs, which correlate at 0.5."""
    needs = (rng.normal(size=(rows, traits)) + rng.normal(size=(rows, 1))) / np.sqrt(2)
    return claimed(from_needs(needs[:, np.arange(12) % traits], rng))


def graded(rows, rng):
    """Thirteen items from rare to common, which follow one need closely, as in a scale of food insecurity."""
    answers = rng.random((rows, 13)) < expit(2.5 * rng.normal(size=(rows, 1)) + np.linspace(-4, 2, 13))
    return claimed(answers.astype(int))


def print_links():
    heading("Samples have 3,000 to 7,000 rows unless stated. Coverage is over all the intervals shown.")
    for design in DESIGNS:
        found = simulate(design, partial(unlinked, design))
        row("any link", f"12 independent items, {design}", RUNS, false=found["link"].mean())
        if "what_if" in found.columns:
            row("a clear what-if", "the same", RUNS, false=found["what_if"].mean())
    for design in SAMPLES:
        # The what-ifs take most of a second in each run.
        found = simulate(design, partial(intervals, design, what_ifs=design in SAMPLES[:2]))
        total = found.sum().row(0, named=True)
        is_sparse = "need" not in design
        row(
            "links and their intervals",
            design,
            RUNS,
            total["covered"] / total["bounded"],
            total["false"] / total["listed"] if is_sparse else None,
            (total["listed"] - total["false"]) / total["true"],
            "shares of links",
        )
        if "what_if" in total:
            row("what-if totals", "the same", RUNS, total["what_if"] / RUNS, power=total["clear"] / RUNS)


def print_rankings():
    hub = simulate("hub", partial(ranked, "hub"))
    for kind, data in (("ring", "equal edges, items from rare to common"), ("need", "one need, equal items")):
        found = simulate(kind, partial(ranked, kind))
        power = [hub[name].mean() if kind == "ring" else None for name in ("hub", "doubled")]
        notes = ["2.5 times the strength", "one edge doubled"] if kind == "ring" else ["", ""]
        row("a problem is stronger", data, RUNS, None, found["strength"].mean(), power[0], notes[0])
        row("two links differ", "the same", RUNS, None, found["edge"].mean(), power[1], notes[1])


def print_communities():
    for rows in (1000, 10_000):
        one, three = (simulate(f"{k} needs in {rows}", partial(grouped, k, rows)) for k in (1, 3))
        note = f"three needs; walktrap alone splits one need in {(one['walktrap'] > 1).mean():.0%}"
        false, power = ((found["claimed"] > 1).mean() for found in (one, three))
        row("several communities", f"one need, {rows:,} rows", RUNS, None, false, power, note)
    found = simulate("graded", partial(graded, 10_000))
    note = f"walktrap alone splits it in {(found['walktrap'] > 1).mean():.0%}"
    false = (found["claimed"] > 1).mean()
    row("several communities", "one need, items from rare to common", RUNS, None, false, None, note)


def print_background():
    plain, adjusted, true = age_edges(RUNS, np.random.default_rng(1), 5000)
    note = f"a true link beside it; without `--adjust`, {plain:.0%} false"
    row("an adjusted link", "two items that age alone drives", RUNS, None, adjusted, true, note)


def print_gaps():
    print("\n| RMS error of weights, a tenth missing, 10 runs | all rows | complete rows | no gaps |")
    print("|---|--:|--:|--:|")
    for mechanism in ("completely at random", "at random"):
        errors = gap_errors(mechanism, 10, np.random.default_rng(1))[0]
        print(f"| {mechanism} | {' | '.join(f'{error:.3f}' for error in errors)} |")


PARTS = {
    "links": print_links,
    "rankings": print_rankings,
    "communities": print_communities,
    "background": print_background,
    "gaps": print_gaps,
}

if __name__ == "__main__":
    for part in sys.argv[1:] or PARTS:
        PARTS[part]()
