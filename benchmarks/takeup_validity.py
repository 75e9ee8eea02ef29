"""Take-up's section of docs/validity.md: `python -m benchmarks.takeup_validity`.

With the argument `karnataka`, it gives the accuracy on real villages in docs/takeup.md.
"""

import sys
from dataclasses import dataclass
from functools import partial

import numpy as np
import polars as pl
from scipy import special

import hardship
from benchmarks.takeup import COLUMNS, DATA, LEARNERS, karnataka
from benchmarks.validity import RUNS, heading, row, simulate
from hardship.analyses.takeup.analysis import fit_final, prepare_validation
from hardship.analyses.takeup.effects import stronger_tie
from hardship.analyses.takeup.options import TakeupOptions
from hardship.survey.significance import LEVEL

SIMULATED = {"id": "id", "target": "joined", "group": "village", "leader": "leader"}
PERIODS = 6


@dataclass(frozen=True)
class World:
    """Households lie in a square and tie to those nearby, the sociable more often. Effects are in log-odds.

    Without a `pass_rate`, nobody influences anybody. The columns noise_* never matter.
    """

    villages: int = 20
    size: int = 80
    trait: float = 0.0
    """The effect of the column x, whose mean differs by village."""
    sociability: float = 0.0
    """The effect of an unrecorded trait that also brings ties."""
    homophily: float = 0.0
    """The effect of an unrecorded trust that neighbours share."""
    village_effect: float = 0.0
    leaders: str = "random"
    """Or picked for their ties (central), for x (wealthy), for their trust (trusting), or among the joiners
    (earliest)."""
    preference: float = 1.0
    """How much that counts in picking them, against chance."""
    castes: int = 0
    """If given, ties and trust follow so many castes, and not the place."""
    told_effect: float = 0.0
    """What being told first adds for the leaders themselves."""
    pass_rate: float = 0.0
    kin_effect: float = 0.0
    """The effect of an unrecorded trait that pairs of kin share."""
    one_network: bool = False
    """Random ties join the villages, and the file does not say who lives where."""

    def _field(self, distance, rng):
        """A standard normal value for each household, alike among neighbours."""
        kernel = np.exp(-((distance / 0.2) ** 2))
        return kernel @ rng.normal(size=self.size) / np.sqrt((kernel**2).sum(axis=1))

    def _pick(self, merit, rng):
        return (-merit - rng.normal(size=self.size)).argsort().argsort() < max(self.size // 13, 1)

    def _heard(self, ties, leader, rng):
        strength = ties / max(ties[ties > 0].mean(), 1)
        heard = leader.copy()
        for _ in range(PERIODS):
            heard |= rng.random(self.size) > (1 - self.pass_rate) ** (strength @ heard)
        return heard | (rng.random(self.size) < 0.15)

    def _village(self, number, rng):
        n, place = self.size, rng.random((self.size, 2))
        distance, sociable = np.hypot(*(place[:, None] - place).T), rng.normal(size=n)
        if self.castes:
            caste = rng.integers(0, self.castes, n)
            distance = np.where(caste[:, None] == caste, 0.14, 0.45)
        chance = 0.72 * np.exp(-distance / 0.12 + (sociable[:, None] + sociable) / 2)
        source, target = np.nonzero(np.triu(rng.random((n, n)) < chance, 1))
        relation = rng.choice(["advice", "kin", "money", "visits"], len(source), p=[0.4, 0.3, 0.25, 0.05])
        ties = np.zeros((n, n))
        ties[source, target] = ties[target, source] = 1
        trust, x = self._field(distance, rng), (self._field(distance, rng) + rng.normal(size=n)) / 2**0.5
        merit = {"central": 2 * np.log1p(ties.sum(axis=1)), "wealthy": x, "trusting": trust}
        leader = self._pick(self.preference * merit.get(self.leaders, 0), rng)
        x, kin, shared = x + 0.7 * rng.normal(), relation == "kin", np.zeros(n)
        np.add.at(shared, np.append(source[kin], target[kin]), np.tile(rng.normal(size=kin.sum()), 2))
        log_odds = self.trait * x + self.sociability * sociable + self.homophily * trust
        log_odds += self.village_effect * rng.normal() + self.told_effect * leader + self.kin_effect * shared
        if self.pass_rate:
            joined = (rng.random(n) < special.expit(log_odds)) & self._heard(ties, leader, rng)
        else:
            joined = rng.random(n) < special.expit(log_odds - 1.2)
        if self.leaders == "earliest":
            leader = self._pick(10 * joined, rng)
        columns = {
            "id": number * n + np.arange(n),
            "village": np.full(n, number),
            "leader": leader,
            "joined": joined,
            "x": x,
            "noise_income": rng.lognormal(size=n),
            "noise_street": self._field(distance, rng),
            "noise_village": np.full(n, rng.normal()),
            "noise_faith": rng.choice(["a", "b", "c", "rare"], n, p=[0.5, 0.3, 0.18, 0.02]),
        }
        ends = {"source": number * n + source, "target": number * n + target, "relation": relation}
        return pl.DataFrame(columns), pl.DataFrame(ends)

    def draw(self, rng):
        """The households and their ties."""
        nodes, edges = map(
            pl.concat, zip(*(self._village(k, rng) for k in range(self.villages)), strict=True)
        )
        if not self.one_network:
            return nodes, edges
        source, target = rng.integers(0, len(nodes), (2, len(nodes) // 10))
        bridges = pl.DataFrame({"source": source, "target": target, "relation": "advice"})
        return nodes.drop("village"), pl.concat([edges, bridges])


WORLDS = {
    "noise": World(),
    "sociable": World(trait=0.5, sociability=0.6, leaders="central", told_effect=1),
    "trusting": World(homophily=1, leaders="trusting"),
    "weakly": World(homophily=1, leaders="trusting", preference=0.4),
    "earliest": World(homophily=1, leaders="earliest"),
    "castes": World(villages=12, size=120, castes=6, homophily=1.5, leaders="trusting", preference=0.3),
    "few": World(villages=6, trait=0.5, sociability=0.6, village_effect=0.5),
    "one": World(homophily=1, village_effect=0.7, one_network=True),
    "kin": World(kin_effect=1.5),
    "spread": World(pass_rate=0.1, trait=0.5),
    "one spread": World(pass_rate=0.1, trait=0.5, one_network=True),
    "confounded": World(pass_rate=0.05, trait=0.5, sociability=0.6, homophily=0.7, village_effect=0.5),
}


def findings(world, rng):
    """What the report would claim of one draw. The model of all known outcomes decides all of it."""
    # The test of spread does not use the fitted rate, so the costly search is left out where there is none.
    options = SIMULATED | {
        "skip": "paper",
        "repeats": 1,
        "jobs": 1,
        "group": None if world.one_network else "village",
        "pass_rate": None if world.pass_rate else 0.1,
    }
    villages, validation = prepare_validation(*world.draw(rng), TakeupOptions.parse(options))
    final = fit_final(validation, villages.sample)[0]
    named, ties = final.effects.filter(pl.col("p_value") < LEVEL)["feature"], final.relations
    pair = stronger_tie(ties)
    found = {
        "spread shown": final.spread.is_shown,
        "any feature named": len(named) > 0,
        "noise named": named.str.starts_with("noise").any(),
        "x named": "x" in named,
        "kinds of tie differ": pair is not None,
        "kin named": pair is not None and pair[0] == "kin",
        "tie intervals hold 1": ((ties["low"] <= 1) & (ties["high"] >= 1)).mean(),
    }
    if world.pass_rate:
        low, high = final.spread.supported
        found |= {
            "mean pass rate": final.spread.pass_rate,
            "its interval covers": low <= world.pass_rate <= high,
        }
    return found


DATA_IN_WORDS = {
    "noise": "pure noise",
    "sociable": "no influence; the sociable join more, and lead more often",
    "trusting": "no influence; neighbours share a trust that brings joining and leading",
    "weakly": "no influence; that trust counts only a little in leading",
    "earliest": "no influence; neighbours are alike, and the first joiners are called leaders",
    "castes": "no influence; twelve villages of 120, where castes share ties and such a trust",
    "few": "no influence; six villages that differ",
    "one": "no influence; one network, in which neighbours are alike",
    "kin": "no influence; kin share a trait",
    "spread": "a pass rate of 10%",
    "one spread": "a pass rate of 10%, in one network",
    "confounded": "a pass rate of 5%, with the sociable joining more and neighbours alike",
}
FEWER_RUNS = {"kin": 60, "spread": 100, "one spread": 60, "confounded": 100}


def worlds():
    runs = dict.fromkeys(WORLDS, RUNS) | FEWER_RUNS
    rates = {
        name: simulate(name, partial(findings, world), runs[name]).mean().row(0, named=True)
        for name, world in WORLDS.items()
    }

    def line(claim, name, note="", **columns):
        found = {key: rates[name][of] for key, of in columns.items()}
        row(claim, DATA_IN_WORDS[name], runs[name], note=note, **found)

    heading(
        "Twenty villages of 80 households, with six leaders each and four kinds of tie, one of them rare. "
        "Four of the five traits never matter; one of those is shared by neighbours, and one by the village."
    )
    without_spread = ("noise", "sociable", "trusting", "few", "one")
    for name in (*without_spread, "weakly", "earliest", "castes"):
        line("word of mouth, and a gain from seeding", name, false="spread shown")
    for name in ("spread", "one spread", "confounded"):
        line("word of mouth, and a gain from seeding", name, power="spread shown")
    line("the pass rate", "confounded", covers="its interval covers")
    line("any feature that goes with joining", "noise", false="any feature named")
    for name in without_spread[1:]:
        power = {"power": "x named"} if WORLDS[name].trait else {}
        line("a trait that goes with joining", name, false="noise named", **power)
    line("the odds ratio of a kind of tie", "noise", covers="tie intervals hold 1")
    for name in (*without_spread, "confounded"):
        line("kinds of tie that differ", name, false="kinds of tie differ")
    line("kinds of tie that differ", "kin", "with kin named as saying more", power="kin named")


UNSEEN_IN_DESIGN = [24, 33, 42, 45, 47, 48, 50, 62, 65, 72, 75]
"""The villages that were set aside while the default's features were chosen."""


def on_splits(nodes, edges, splits, **options):
    """Each split's crossover accuracy, and the rest of its scores."""
    quick = {"skip": "limited,spread", "folds": 2, "repeats": 1}
    result = hardship.fit_takeup(nodes, edges, **(COLUMNS | quick | options), splits=splits)
    scores = result.tables["accuracy_by_split"].filter(scheme="given", sampling="none")
    return scores.with_columns(pl.col("split").rank("dense"))


def means(scores):
    return scores.group_by("model", maintain_order=True).agg(
        pl.col("optimistic_accuracy", "accuracy", "overprediction").mean()
    )


def accuracy(nodes, edges, baselines):
    villages, rng, stored = (
        nodes["village"].unique().sort().to_numpy(),
        np.random.default_rng(7),
        baselines["train_villages"],
    )
    fresh = [rng.choice(villages, 22, replace=False) for _ in range(20)]
    scores = on_splits(nodes, edges, [*stored, *fresh, np.setdiff1d(villages, UNSEEN_IN_DESIGN)])
    for title, first, last in (
        ("20 stored splits", 1, 20),
        ("20 fresh splits", 21, 40),
        ("11 villages unseen in design", 41, 41),
    ):
        print(title, means(scores.filter(pl.col("split").is_between(first, last))))
    compared = on_splits(nodes, edges, stored[:5], compare=f"{LEARNERS},forest,boosting")
    print("Other learners, on the first 5 stored splits", means(compared))


def spread(nodes, edges):
    panel = DATA / "village_takeup_panel.csv"
    result = hardship.fit_takeup(
        nodes, edges, **COLUMNS, repeats=1, panel=panel, panel_share="dynamicMF_empirical"
    )
    tables = result.tables
    print(tables["limited"], tables["spread"], tables["panel"], sep="\n")
    print("Pass rates by fold:", [held.spread.pass_rate for held in result.holdout_results if held.spread])
    published = (
        pl.read_csv(panel)
        .filter(pl.col("t") > 0)
        .select((pl.col("dynamicMF_simulated") - pl.col("dynamicMF_empirical")) ** 2)
    )
    print("Error of the simulated curves in the panel's file:", published.mean().item() ** 0.5)


def housemates():
    """Persons who inherit their household's outcome, with housemates kept out and let in."""
    people = pl.read_csv(DATA / "individual_nodes.csv.gz", infer_schema_length=None)
    people = people.filter(surveyed=1, in_study_43=1, has_edges_file=1)
    columns = {"id": "pid", "target": "household_takeup", "group": "village", "leader": "household_leader"}
    quick = {
        "items": "resp_gend,age,religion,caste,educ,workflag,savings",
        "skip": "limited,spread",
        "repeats": 1,
    }
    for household in ("hhid", "pid"):
        result = hardship.fit_takeup(
            people,
            DATA / "individual_edges.csv.gz",
            **columns,
            **quick,
            household=household,
            listed_only=True,
        )
        full = result.accuracy.filter(scheme="folds", sampling="none", model="full")[
            "optimistic_accuracy"
        ].item()
        print(f"The paper's full model on persons, with --household {household}: {full:.3f}")


def real_villages():
    nodes, edges, baselines = karnataka()
    with pl.Config(
        tbl_rows=40, tbl_cols=12, float_precision=4, tbl_hide_column_data_types=True, tbl_width_chars=140
    ):
        accuracy(nodes, edges, baselines)
        spread(nodes, edges)
    housemates()


if __name__ == "__main__":
    for name in sys.argv[1:] or ["worlds"]:
        {"worlds": worlds, "karnataka": real_villages}[name]()
