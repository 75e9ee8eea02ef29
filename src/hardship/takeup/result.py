"""What `fit_takeup` returns."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import polars as pl

from hardship.publish.output import Output, Usage
from hardship.publish.result import Result
from hardship.takeup import paper_sections, sections, summaries, village_sections, word_sections
from hardship.takeup.actions import Telling
from hardship.takeup.model import Model
from hardship.takeup.options import TakeupOptions
from hardship.takeup.spread import Spread
from hardship.takeup.trial import Study, Trial
from hardship.takeup.villages import Villages


@dataclass(frozen=True, repr=False, eq=False)
class Takeup(Result):
    options: TakeupOptions
    model: Model
    """Fitted on all known outcomes. Its `score(nodes, edges)` predicts new villages."""
    villages: Villages
    study: Study
    trials: list[Trial]
    columns: dict[str, np.ndarray]
    """Held-out predictions, in the network's order."""
    slopes: dict[str, pl.DataFrame]
    selected: list[str]
    spreads: list[Spread]
    """Each village's spread model, fitted without it."""
    telling: Telling | None

    def __repr__(self) -> str:
        villages = self.villages
        return f"<Takeup: {len(villages.network):,} households in {len(villages.names):,} villages>"

    @cached_property
    def rows(self) -> pl.DataFrame:
        """One row per household, in the order of the node table."""
        return village_sections.household_rows(self.villages, self.columns, self.telling, self.options)

    @cached_property
    def accuracy(self) -> pl.DataFrame:
        """Each model's scores on held-out villages, by scheme: folds, test, vault and given."""
        return summaries.accuracy(self.study, self.trials)

    def output(self) -> Output:
        study, trials, villages = self.study, self.trials, self.villages
        centrality, spread = study.around.centrality, self.model.spread
        private = village_sections.private_tables(villages, centrality, self.spreads, self.telling)
        private["accuracy_by_split"] = summaries.by_split(trials)
        found = [
            sections.accuracy_section(study, self.accuracy),
            sections.decision_section(study, summaries.decisions(study, self.columns)),
        ]
        telling = word_sections.telling_section(self.telling, spread) if self.telling and spread else None
        found += [telling] if telling else []
        found.append(sections.features_section(self.slopes["effects"], self.slopes["relations"]))
        if "limited" in study.parts:
            found.append(sections.limited_section(study, summaries.limited(trials)))
        if spread:
            check = summaries.panel_check(study, trials, villages.names) if study.hearing.panel else None
            check = None if check is None or check.is_empty() else check
            private |= {} if check is None else {"panel_by_village": check}
            by_fold = [trial.spread.pass_rate for trial in trials if trial.spread]
            found.append(word_sections.spread_section(study, spread, by_fold, check))
        if "paper" in study.parts:
            grid = summaries.ica_grid(study, trials, self.columns["paper_partial"])
            found += [
                paper_sections.models_section(
                    study, self.accuracy, trials, self.selected, self.slopes["effects"]
                ),
                paper_sections.iteration_section(study, trials, grid),
            ]
        tested = Usage(int(study.known.sum()), {"with an unknown outcome": int((~study.known).sum())})
        found = [section if section is telling else replace(section, usage=tested) for section in found]
        found.append(village_sections.network_section(villages, centrality, {}, self.columns["p_none"]))
        return Output(
            "Who will take up support?",
            found,
            village_sections.usage(villages),
            rows=self.rows,
            model=self.model,
            private_tables=private,
            private_files=self.telling.pictures if self.telling else {},
        )
