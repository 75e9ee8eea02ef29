"""The default model beside a plain elastic net and plain boosting, on real and simulated outcomes.

`python -m benchmarks.risk_defaults [TASK ...]` prints the table of skills in docs/risk.md.
"""

import sys
import warnings
from functools import partial

import numpy as np
import polars as pl
import polars.selectors as cs
from scipy import special
from sklearn import ensemble, linear_model
from sklearn.compose import make_column_transformer
from sklearn.impute import SimpleImputer
from sklearn.model_selection import KFold
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder, StandardScaler, TargetEncoder

from benchmarks import harness
from hardship.learning.scores import skill
from hardship.risk.estimator import RiskClassifier, RiskRegressor

UNSEEN = 10_000


def read(name):
    return pl.read_csv(harness.SHARED / "data" / f"{name}.csv.gz", infer_schema_length=None)


def halves(frame, y, unit=None):
    """Two pairs of training and test rows. Rows of one `unit` stay together."""
    frame = frame.with_columns(y=y.cast(float)).drop_nulls("y")
    codes = frame[unit].rank("dense").to_numpy() - 1 if unit else np.arange(len(frame))
    first = np.random.default_rng(0).permutation(codes.max() + 1)[codes] % 2 == 0
    frame = frame.drop(unit or [])
    return [(frame.filter(side), frame.filter(~side)) for side in (first, ~first)]


def nhanes(y, related):
    frame = read("nhanes_older_adults/nhanes_2007_age50plus")
    return halves(frame.drop(cs.matches(f"^(SEQN|WT|SD|{related})")), frame.select(y).to_series())


def next_wave(name, unit, outcome):
    frame = read(f"panels/{name}").sort(unit, "wave")
    return halves(frame, pl.col(outcome).shift(-1).over(unit), unit)


def taiwan():
    frame = read("panels/taiwan_card_arrears_wide")
    return halves(frame[:, 1:-1], frame[:, -1])


def takeup():
    frame = read("karnataka/household_nodes").with_columns(pl.col("village").cast(str))
    return halves(frame.select("village", cs.by_index(range(4, 19))), frame["takeup"])


def savings():
    frame = read("karnataka/individual_nodes").filter(surveyed=1)
    answers = ["hhid", "resp_gend", "resp_status", "age", "educ", "workflag", "work_freq", "electioncard"]
    codes = pl.col("village", "caste", "subcaste", "occupation", "mothertongue").cast(str)
    saves = frame["savings"].cast(str)
    return halves(frame.select(*answers, codes), saves == saves.mode()[0], "hhid")


def linear(x, rng):
    return {}, rng.random(len(x)) < special.expit(x[:, :20].sum(1) / 8 - 1)


def interactions(x, rng):
    margin = 0.5 * x[:, 0] + 0.8 * x[:, 1] * x[:, 2] + 1.5 * (x[:, 3] > 0) * (x[:, 4] > 0.5) - 1.5
    return {}, rng.random(len(x)) < special.expit(margin)


def three_way(x, rng):
    margin = np.sin(2 * x[:, 0]) * x[:, 1] + 2 * (x[:, 2:5] > 0).all(1) + 0.2 * x[:, 5:9].sum(1) - 1.5
    return {}, rng.random(len(x)) < special.expit(margin)


def rare(x, rng):
    return {}, rng.random(len(x)) < special.expit(0.5 * x[:, :3].sum(1) + (x[:, 3] > 1) - 5.8)


def skewed(x, rng):
    return {"income": np.exp(1.5 * x[:, 5])}, np.exp(rng.normal(7 + 0.4 * x[:, 0] + 0.4 * x[:, 5], 1))


def mostly_zero(x, rng):
    owes = rng.random(len(x)) < special.expit(x[:, 0] + 0.5 * x[:, 1] - 1.5)
    return {}, owes * np.exp(rng.normal(7 + 0.3 * x[:, 2], 1))


def many_levels(x, rng):
    place = (400 * rng.random(len(x)) ** 2).astype(int)
    margin = rng.normal(0, 0.8, 400)[place] + 0.6 * x[:, 0] - 1
    return {"place": np.char.add("p", place.astype(str))}, rng.random(len(x)) < special.expit(margin)


def amount(x, rng):
    return {}, x[:, 0] + 0.5 * x[:, 1] + 0.5 * np.abs(x[:, 2]) + rng.normal(size=len(x))


def simulated(outcome, rows, runs=1):
    """Pairs of `rows` training rows and fresh test rows, with 30 correlated features, a third with gaps."""
    pairs = []
    for run in range(runs):
        rng = np.random.default_rng(run)
        x = 0.9 * rng.normal(size=(rows + UNSEEN, 30)) + 0.44 * rng.normal(size=(rows + UNSEEN, 1))
        extra, y = outcome(x, rng)
        x[:, ::3][rng.random(x[:, ::3].shape) < 0.1] = np.nan
        frame = pl.DataFrame(x).with_columns(**extra, y=1.0 * y).fill_nan(None)
        pairs.append((frame[:rows], frame[rows:]))
    return pairs


def _known(column, codes):
    return pl.when(pl.col(column).is_in(codes)).then(column)


TASKS = {
    "NHANES: food insecure": partial(nhanes, pl.col("FSDHH") > 2, "FS"),
    "NHANES: uninsured": partial(nhanes, _known("HIQ011", [1, 2]) == 2, "HIQ"),
    "NHANES: feeling down, 0 to 3": partial(nhanes, _known("DPQ020", [0, 1, 2, 3]), "DPQ"),
    "NHANES: income over poverty line": partial(nhanes, pl.col("INDFMPIR"), "IN"),
    "NLSY: poor next year": partial(next_wave, "nlsy_teen_poverty_long", "id", "pov"),
    "Pakistan: skips meals next wave": partial(
        next_wave, "pakistan_graduation_long", "id_hh", "fs_adultskip"
    ),
    "Pakistan: loans next wave": partial(next_wave, "pakistan_graduation_long", "id_hh", "loan_totalamt"),
    "Taiwan: card default": taiwan,
    "Karnataka: take-up": takeup,
    "Karnataka: savings": savings,
    "20 weak effects, 2,000 rows": partial(simulated, linear, 2000, 2),
    "interactions, 3,000 rows": partial(simulated, interactions, 3000, 2),
    "interactions, 50,000 rows": partial(simulated, interactions, 50_000),
    "curved and three-way, 150,000 rows": partial(simulated, three_way, 150_000),
    "1% cases, 5,000 rows": partial(simulated, rare, 5000, 3),
    "log-normal amount, 2,000 rows": partial(simulated, skewed, 2000, 3),
    "mostly zero amount, 2,000 rows": partial(simulated, mostly_zero, 2000, 3),
    "400 categories, 5,000 rows": partial(simulated, many_levels, 5000),
    "yes/no, 100 rows": partial(simulated, linear, 100, 8),
    "number, 60 rows": partial(simulated, amount, 60, 8),
}


def elastic_net(x, binary):
    numbers = make_pipeline(SimpleImputer(add_indicator=True), StandardScaler())
    levels = OneHotEncoder(handle_unknown="ignore", min_frequency=5)
    encoder = make_column_transformer((levels, x.select(cs.string()).columns), remainder=numbers)
    if not binary:
        return make_pipeline(encoder, linear_model.ElasticNetCV(alphas=30, cv=3, tol=1e-3))
    settings = {"l1_ratios": [0.5], "solver": "saga", "tol": 3e-3, "scoring": "neg_log_loss", "cv": 3}
    return make_pipeline(
        encoder, linear_model.LogisticRegressionCV(Cs=np.logspace(-2.5, 0.5, 7), random_state=0, **settings)
    )


def boosting(x, binary):
    levels = TargetEncoder(target_type="continuous", cv=KFold(5, shuffle=True, random_state=0))
    encoder = make_column_transformer((levels, x.select(cs.string()).columns), remainder="passthrough")
    kind = ensemble.HistGradientBoostingClassifier if binary else ensemble.HistGradientBoostingRegressor
    stopping = {"max_iter": 1000, "early_stopping": True, "validation_fraction": 0.2, "n_iter_no_change": 20}
    return make_pipeline(
        encoder, kind(learning_rate=0.05, max_depth=4, max_bins=63, random_state=0, **stopping)
    )


def default(_, binary):
    return RiskClassifier() if binary else RiskRegressor()


def predictions(learner, train, test):
    train = train.select(column for column in train if column.drop_nulls().n_unique() > 1)
    x, binary = train.drop("y"), train["y"].n_unique() == 2
    model, unseen = learner(x, binary).fit(x, train["y"].to_numpy()), test.select(x.columns)
    return model.predict_proba(unseen)[:, 1] if binary else model.predict(unseen)


def skills(train, test):
    """Of the default, the elastic net, boosting, and the mean of those two."""
    own, net, trees = (predictions(learner, train, test) for learner in (default, elastic_net, boosting))
    y = test["y"].to_numpy()
    return [skill(y, guess, train["y"].mean()) for guess in (own, net, trees, (net + trees) / 2)]


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    print("| outcome | default | elastic net | boosting | their mean |\n|---|--:|--:|--:|--:|")
    for name, task in TASKS.items():
        if any(word in name for word in sys.argv[1:] or [""]):
            found = np.mean([skills(*pair) for pair in task()], axis=0)
            print(f"| {name} | {' | '.join(f'{value:.3f}' for value in found)} |", flush=True)
