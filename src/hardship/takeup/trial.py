"""One split: fit on the training villages, and test on the others."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from hardship.errors import check_limit
from hardship.learning.encoding import Encoder
from hardship.takeup import paper
from hardship.takeup.features import Surroundings
from hardship.takeup.network import Network
from hardship.takeup.options import TakeupOptions
from hardship.takeup.predictor import MODELS, Fitted, Inference, fit_predictor
from hardship.takeup.spread import Hearing, Spread
from hardship.takeup.validation import Split, Training, assess, training

KNOWN_SHARES = (0.0, 0.1, 0.2, 0.4, 0.6, 0.8)
MOST_TERMS = 600
MOST_CELLS = 150_000_000

Record = dict[str, Any]


@dataclass
class Trial:
    """What one split found. Only the first round of folds has more than `accuracy` and `selected`."""

    accuracy: list[Record] = field(default_factory=list)
    selected: list[str] = field(default_factory=list)
    dampings: dict[str, float] = field(default_factory=dict)
    rows: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    predictions: dict[str, np.ndarray] = field(default_factory=dict)
    """Columns for the households `rows`."""
    limited: list[Record] = field(default_factory=list)
    flagged: np.ndarray | None = None
    """From `paper.confusion_grid`."""
    spread: Spread | None = None
    curves: np.ndarray | None = None
    """The share (periods + 1, villages) that the spread model expects to have joined."""


def _with_share_known(
    infer: Callable[[np.ndarray], np.ndarray],
    outcome: np.ndarray,
    rows: np.ndarray,
    luck: np.ndarray,
    share: float,
) -> np.ndarray:
    """Predict each of `rows` while it is hidden and `share` of the outcomes are known, in as many turns as
    it takes to hide them all. `infer` gives probabilities for `rows`."""
    turn, probability = (luck[rows] / (1 - share)).astype(int), np.empty(len(rows))
    for index in np.unique(turn):
        hidden = (luck - index * (1 - share)) % 1 < 1 - share
        hidden[rows[turn == index]] = True
        probability[turn == index] = infer(np.where(hidden, np.nan, outcome))[turn == index]
    return probability


@dataclass(frozen=True, eq=False)
class Study:
    """What all splits share. It may travel to a cluster, so it holds no id."""

    outcome: np.ndarray
    around: Surroundings
    unit: np.ndarray
    splits: list[Split]
    hearing: Hearing
    parts: frozenset[str]
    options: TakeupOptions

    @property
    def network(self) -> Network:
        return self.around.network

    @property
    def known(self) -> np.ndarray:
        return ~np.isnan(self.outcome)

    def households(self, among: np.ndarray | bool = True) -> tuple[float, float]:
        """How many joined, and how many did not."""
        portion = self.network.portion * among
        return float(portion @ (self.outcome == 1)), float(portion @ (self.outcome == 0))

    @property
    def thresholds(self) -> np.ndarray:
        return paper.threshold_grid(float(np.nanmean(self.outcome)))

    def prepare(self, train: np.ndarray, rng: np.random.Generator) -> tuple[Training, Encoder]:
        chosen = training(self.outcome, self.unit, self.network.household, train, rng)
        encoder = Encoder.learn(self.around.traits.take(chosen.rows), least=self.options.min_category)
        remedy = "Choose fewer columns with --items, or raise --min-category."
        check_limit("demographic features", len(encoder.terms), MOST_TERMS, remedy)
        cells = len(train) * (len(encoder.terms) + len(self.around.relations))
        check_limit("households times features", cells, MOST_CELLS, remedy)
        return chosen, encoder

    def fit_spread(self, fitted: Fitted, train: Training) -> tuple[Spread, np.ndarray, np.ndarray]:
        """The model, the probability of joining once told, and that of having joined by each period."""
        willingness = fitted.predictor.willing(fitted.design)
        spread = self.hearing.fit(willingness, train.rows, train.outcome[train.rows])
        return spread, spread.willing(willingness), self.hearing.joined(spread, willingness)

    def _limited(
        self,
        inference: Inference,
        experiment: paper.Experiment | None,
        rows: np.ndarray,
        rng: np.random.Generator,
    ) -> list[tuple[str, float, np.ndarray]]:
        methods = {"probabilities": lambda outcome: inference.infer(outcome)[rows]}
        if experiment:
            run, damping = experiment.iteration.run, experiment.dampings["partial"]
            methods["classes"] = lambda outcome: run("partial", damping, outcome=outcome)
        luck = rng.random(len(self.unit))[self.network.household]
        return [
            (method, share, _with_share_known(infer, self.outcome, rows, luck, share))
            for method, infer in methods.items()
            for share in KNOWN_SHARES
        ]

    def run(self, index: int, rng: np.random.Generator) -> Trial:
        split, outcome, trial = self.splits[index], self.outcome, Trial()
        fit_rng, paper_rng, limited_rng = rng.spawn(3)
        rows = np.flatnonzero(np.logical_or.reduce(list(split.tests.values())))
        train, encoder = self.prepare(split.train, fit_rng)
        fitted = fit_predictor(self.around, encoder, train, self.options.learner, fit_rng)
        predictor = fitted.predictor
        inference = predictor.inference(self.around, fitted.design)
        predicted = predictor.predict(inference, outcome)
        columns = {name: values[rows] for name, values in predicted.items()}
        scored = [paper.Scored(name, "none", columns[name], columns[f"{name}_threshold"]) for name in MODELS]
        experiment = None
        if "paper" in self.parts:
            experiment = paper.run_experiment(
                self.around, encoder, train, outcome, rows, self.options, paper_rng
            )
            scored += experiment.scored
            trial.selected, trial.dampings = experiment.selected, experiment.dampings
        if split.fold is not None:
            trial.rows, trial.predictions = rows, columns
            columns["fold"] = np.full(len(rows), split.fold)
            if experiment:
                trial.flagged = paper.confusion_grid(experiment.iteration, outcome, self.thresholds)
                plain = {one.model: one.probability for one in scored if one.sampling == "none"}
                columns |= {
                    f"paper_{name}": plain[name]
                    for name in ("partial", "full", "ica_partial", "ica_leaders")
                    if name in plain
                }
            if "limited" in self.parts:
                tried = self._limited(inference, experiment, rows, limited_rng)
                tried.append(("probabilities", 1.0, columns["p_full"]))
                tried += [("classes", 1.0, columns["paper_full"])] if experiment else []
                trial.limited = [
                    {"method": method, "known_share": share}
                    | assess(outcome[rows], found, 0.5, predictor.base_rate)
                    for method, share, found in tried
                ]
            if "spread" in self.parts:
                trial.spread, willing, joined = self.fit_spread(fitted, train)
                network, p_spread = self.network, self.hearing.at_the_end(joined)
                trial.curves = network.village_mean(joined.T)[network.starts[:-1]].T
                columns |= {"p_willing": willing[rows], "p_spread": p_spread[rows]}
                scored.append(paper.Scored("spread", "none", p_spread[rows], train.threshold(p_spread)))
        for scheme, test in split.tests.items():
            own = test[rows]
            for model, sampling, probability, threshold in scored:
                cut = np.broadcast_to(threshold, len(rows))[own]
                trial.accuracy.append(
                    {"scheme": scheme, "split": index + 1, "model": model, "sampling": sampling}
                    | assess(outcome[rows[own]], probability[own], cut, predictor.base_rate)
                )
        return trial
