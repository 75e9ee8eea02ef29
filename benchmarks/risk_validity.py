"""Risk's section of docs/validity.md: `python -m benchmarks.risk_validity [worlds] [drift]`.

`cfpb` gives the accuracy on real data in docs/risk.md.
"""

import json
import sys
from copy import deepcopy
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain

import joblib
import numpy as np
import polars as pl
from scipy import special

from benchmarks import harness
from benchmarks import risk_means_validity as means
from benchmarks.simulated.risk import challenge
from benchmarks.validity import RUNS, heading, row, simulate
from hardship import fit_risk
from hardship.analyses.risk.disparities import clear_gaps, underrated
from hardship.analyses.risk.drift import Drawn, Profile
from hardship.analyses.risk.evaluation import Evaluation
from hardship.analyses.risk.learners.predictors import fit_predictor, predict
from hardship.analyses.risk.report.calibration import face_value
from hardship.analyses.risk.report.comparison import comparison_sentence
from hardship.learning.evaluation import Ranking, auc
from hardship.learning.features import Feature
from hardship.survey import Design


@dataclass(frozen=True)
class World:
    """Weighted households in villages of ten. The villages differ in risk for reasons that no column holds.

    Strain, age and tenure matter in proportion to `signal`. The columns noise_* never do, nor do the
    districts, which cut across villages, or the regions, which are made of them.
    """

    villages: int = 50
    signal: float = 1.0
    amount: bool = False
    """A log-normal debt, in place of yes or no."""
    later: bool = False
    """Half of the villages come from a later year, on which the model is judged."""
    rise: float = 0.0
    """What the later year adds to everyone's log-odds."""
    drop: str = ""
    """The expert's list."""

    def draw(self, rng, villages=None):
        """The table, and each row's true mean."""
        villages = villages or self.villages
        village = np.arange(10 * villages) // 10
        rows, shared = len(village), rng.normal(size=(4, villages))[:, village]
        strain, age = 0.6 * shared[0] + 0.8 * rng.normal(size=rows), rng.integers(18, 90, rows)
        tenure, year = rng.choice(["own", "rent", "social"], rows), 2024 + village % 2
        risk = self.signal * (0.9 * strain + 0.9 * (age < 35) + 0.8 * (tenure == "rent") - 0.5)
        risk += 0.7 * shared[1] + self.rise * (year - 2024)
        mean = 1000 * np.exp(risk / 2) if self.amount else special.expit(risk - 1.2)
        columns = {
            "y": mean * rng.lognormal(-(SIGMA**2) / 2, SIGMA, rows)
            if self.amount
            else rng.random(rows) < mean,
            "village": village,
            "w": rng.gamma(4, size=rows),
            "year": year,
            "district": rng.integers(0, 12, rows),
            "region": village // 2 % 10,
            "strain": strain,
            "age": age,
            "tenure": tenure,
            "noise_income": np.where(rng.random(rows) < 0.1, np.nan, rng.lognormal(size=rows)),
            "noise_scale": rng.integers(1, 6, rows),
            "noise_rare": rng.random(rows) < 0.04,
            "noise_faith": rng.choice(list("abcdef"), rows),
            "noise_distance": shared[2],
            "noise_school": shared[3] > 0,
        }
        return pl.DataFrame(columns, nan_to_null=True), mean

    def fit(self, frame):
        held_out = {"time": "year"} if self.later else {"exclude": "year"}
        design = {"psu": "village", "weight": "w", "audit": "district,region", "drop": self.drop}
        return fit_risk(frame, target="y", **held_out, **design, jobs=1)


SIGMA = 0.6
WORLDS = {
    "noise": World(villages=40, signal=0),
    "cases": World(drop="noise_faith,noise_school"),
    "amount": World(amount=True),
    "later": World(villages=400, later=True),
}


def _unfair(result):
    (one,), budgets = result.evaluations, [result.options.budget]
    table = result.stacked(lambda one: chain(*(one.fairness(audit, budgets) for audit in result.audits)))
    return any(
        [*(clear_gaps(table, rate) for rate in ("miss", "false_alarm")), underrated(table, one.target.sign)]
    )


def _miscalibrated(result):
    return "Do not take" in face_value(result, [result.fits[0].target], {"calibration": result.calibration})


def _expert_matters(result):
    others = result.accuracy.filter(~pl.col("model").is_in(["points card", "mean"]))
    return "skill does change" in comparison_sentence(others, result.fits[0].target)


def claims(result):
    """What the report and its appendix would say, with nothing withheld. Reasons are among the drivers."""
    (fitted,), features = result.fits, result.inputs.columns.features
    drivers = {features[column].name for column in result._named(fitted.target)}
    card = {features[column].name for column in fitted.card.asked if result.has_card(fitted.target)}
    return {
        "skill": result.beats_mean(fitted.target),
        "any named": bool(drivers or card),
        "noise driver": any(name.startswith("noise") for name in drivers),
        "noise on card": any(name.startswith("noise") for name in card),
        "drivers": np.mean([name in drivers for name in ("strain", "age", "tenure")]),
        "strongest driver": "strain" in drivers,
        "card": "strain" in card,
        "miscalibrated": _miscalibrated(result),
        "unfair": _unfair(result),
        "expert matters": _expert_matters(result),
    }


def _covered(world, result, rng):
    """Whether the intervals hold what the final model and card achieve in 20,000 new households."""
    frame, mean = world.draw(rng, 2000)
    (fitted,), y = result.fits, frame["y"].to_numpy()
    values = result.model.read(result.model.codes.open(frame, result.options))
    predicted = {"model": result.model.predictions(values)["y"]}
    predicted["points card"] = fitted.card.predict(values, np.arange(len(y)))
    noise = np.mean(mean**2 * np.expm1(SIGMA**2) if world.amount else mean * (1 - mean))
    found, of_mean = {}, noise + np.mean((mean - fitted.data.mean) ** 2)
    for name, guess in predicted.items():
        scores = result.accuracy.filter(model=name).row(0, named=True)
        skill = 1 - (noise + np.mean((mean - guess) ** 2)) / of_mean
        found[f"{name} covers"] = scores["skill_low"] <= skill <= scores["skill_high"]
    need = y >= np.quantile(y, 0.8) if world.amount else y
    truth = {
        "auc": auc(need, predicted["model"]),
        "reach": Ranking(predicted["model"], None, 0).selected(0.2)[need].mean(),
    }
    scores = result.accuracy.row(0, named=True)
    scores |= result.stacked(Evaluation.targeting).filter(model="model", budget=0.2).row(0, named=True)
    return found | {name: scores[f"{name}_low"] <= truth[name] <= scores[f"{name}_high"] for name in truth}


def _planted(result, frame, risen, rng):
    """The later year's powers. The model learned from the earlier year alone, so it need not be refitted."""
    (fitted,), y = result.fits, risen["y"].to_numpy().astype(float)
    changed = replace(fitted, target=replace(fitted.target, y=y), data=replace(fitted.data, y=y))
    # A trait that 30% of those in need have, and 20% of the others.
    holds = rng.random(len(frame)) < 0.2 + 0.1 * frame["y"].to_numpy()
    audit = replace(result.audits[0], codes=np.where(holds, 0, 1 + result.audits[0].codes % 11))
    kept = np.flatnonzero([feature.name != "tenure" for feature in result.inputs.columns.features])
    without, _ = fit_predictor(replace(fitted.data.take(~fitted.tested), columns=kept), rng, result.options)
    held_out = fitted.held_out | {"no tenure": predict(without, fitted.data.values, fitted.data.rows)}
    return {
        "risen": _miscalibrated(replace(result, fits=[changed])),
        "planted": _unfair(replace(result, audits=[audit, result.audits[1]])),
        "dropped": _expert_matters(replace(result, fits=[replace(fitted, held_out=held_out)])),
    }


def findings(world, rng):
    risen = replace(world, rise=0.4).draw(deepcopy(rng))[0] if world.later else None
    frame = world.draw(rng)[0]
    result = world.fit(frame)
    if world.later:
        return claims(result) | _planted(result, frame, risen, rng)
    return claims(result) | (_covered(world, result, rng) if world.signal else {})


def cfpb_options(shared):
    """The survey's file, and the options that give its stored features, missing codes and folds."""
    folder = shared / "data" / "cfpb_fwb_2016"
    outcomes = json.loads((folder / "baselines.json").read_text())["outcomes"]
    missing = {"*": [-1, -2, -3, -4, -5], "KHscore": [], "EMPLOY": [99], "SNAP": [8], "FRAUD2": [8]}
    return folder / "NFWBS_PUF_2016_data.csv.gz", {
        "outcomes": folder / "folds_and_outcomes.csv",
        "id": "PUF_ID",
        "folds": "fold",
        "target": list(outcomes),
        "items": outcomes["fwb_score"]["features"],
        "missing": missing | {"*RANGES": [98, 99], "MORTGAGE": [98, 99]},
    }


def cfpb():
    file, options = cfpb_options(harness.SHARED)
    for found in fit_risk(file, **options).accuracy.filter(pl.col("model") != "mean").to_dicts():
        print(f"{found['target']}, {found['model']}: skill {found['skill']:.4f}, AUC {found['auc']:.3f}")


def shuffled(rows, features, *, binary, seed, folds=5):
    """The model's scores for a target that was shuffled among the rows of a wide survey."""
    rng = np.random.default_rng(seed)
    frame, _ = challenge(rng, rows, features)
    y = rng.permutation(np.arange(rows) < rows // 5 if binary else rng.gamma(2, size=rows))
    result = fit_risk(frame.with_columns(y=y), target="y", id="challengeID", missing=-9, folds=folds)
    return result.accuracy.row(0, named=True)


def drifted(sample, shift, rng):
    """Whether any of five features is said to have drifted, when the first has moved by `shift`."""
    village = np.arange(1000) // 25
    old, new = rng.normal(size=(2, 5, 1000))
    design = Design(np.ones(1000))
    if sample == "villages":
        old, new = (0.8 * rng.normal(size=(5, 40))[:, village] + 0.6 * own for own in (old, new))
        design = replace(design, psu=village)
    if sample == "oversampled":
        old[0] -= 0.5
        design = replace(design, weights=np.exp(0.5 * old[0]))
    new[0] += shift
    profiles = (Profile.learn(Feature("x", "x", "number"), one, Drawn.of(design)) for one in old.astype("f4"))
    pairs = zip(profiles, new.astype("f4"), strict=True)
    return any(profile.compared(one, 5)["drifted"] for profile, one in pairs)


DATA = {
    "noise": "pure noise: 400 households in 40 villages that differ in risk",
    "cases": "yes/no, 500 households in 50 villages",
    "amount": "a log-normal amount, the same design",
    "later": "yes/no, judged on 2,000 households of a later year",
}


def rates_of(name, runs=RUNS):
    """How often each claim is made in one world."""
    world = partial(findings, WORLDS[name]) if name in WORLDS else partial(means.findings, means.WORLDS[name])
    return simulate(name, world, runs).mean().row(0, named=True)


def worlds():
    names = [*WORLDS, *means.WORLDS]
    rates = dict(zip(names, joblib.Parallel(-1)(map(joblib.delayed(rates_of), names)), strict=True))

    def line(claim, name, note="", **columns):
        row(claim, DATA[name], RUNS, note=note, **{key: rates[name][of] for key, of in columns.items()})

    heading(
        "Households are weighted and clustered. Three of the nine features matter, and two of the others "
        "belong to the village. Sentences are judged with nothing withheld. An interval should hold what the "
        "final model achieves in 20,000 new households. The corrections for skewed amounts were chosen on "
        "these runs."
    )
    line("a model that beats the mean", "noise", false="skill")
    line("any driver, reason or line on the card", "noise", false="any named")
    for name in ("cases", "amount", "later"):
        note = f"power is for the strongest; {rates[name]['drivers']:.0%} over all three"
        line("a driver or reason", name, note, false="noise driver", power="strongest driver")
        line("a line on the card", name, false="noise on card", power="card")
    for name in ("cases", "amount"):
        line("the model's skill", name, "power: it beats the mean", covers="model covers", power="skill")
        line("the card's skill", name, covers="points card covers")
        line("the AUC", name, covers="auc")
        line("the share reached by a fifth", name, covers="reach")
    for name in ("noise", "cases", "amount"):
        line("predictions that are off", name, "any such finding counts as false", false="miscalibrated")
    note = "planted: log-odds 0.4 higher that year"
    line("predictions that are off", "later", note, false="miscalibrated", power="risen")
    for name in ("noise", "cases", "amount"):
        line("a gap between groups", name, "12 like districts and 10 like regions", false="unfair")
    note = "planted: a trait of 30% of those in need and 20% of the others"
    line("a gap between groups", "later", note, false="unfair", power="planted")
    line("the expert's list changes skill", "cases", "it drops two noise features", false="expert matters")
    line("the expert's list changes skill", "later", "it drops tenure", power="dropped")
    means.report(rates)


def drift():
    samples = {
        "simple": "1,000 independent households, twice",
        "villages": "40 villages of 25, then 40 others",
        "oversampled": "a weighted survey that favours the poor, then a register",
    }
    heading("\nDrift in scoring, over five features. For power, one moves by 0.8 standard deviations.")
    for name, data in samples.items():
        world = lambda rng, name=name: {str(by): drifted(name, by, rng) for by in (0, 0.8)}  # noqa: E731
        false, power = simulate(name, world).mean().row(0)
        row("a feature has drifted", data, RUNS, false=false, power=power)


if __name__ == "__main__":
    parts = {"worlds": worlds, "drift": drift, "cfpb": cfpb}
    for name in sys.argv[1:] or ("worlds", "drift"):
        parts[name]()
