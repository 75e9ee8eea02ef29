"""The output of a fit, and of scoring new villages."""

from dataclasses import replace

import polars as pl

from hardship.analyses.takeup.diffusion.spread import Spread
from hardship.analyses.takeup.options import AnyOptions
from hardship.analyses.takeup.report.accuracy import accuracy_section, limited_section
from hardship.analyses.takeup.report.approach import approach_section
from hardship.analyses.takeup.report.columns import COLUMNS, GLOSSARY
from hardship.analyses.takeup.report.features import features_section
from hardship.analyses.takeup.report.forecast import forecast_section
from hardship.analyses.takeup.report.iteration import iteration_section
from hardship.analyses.takeup.report.joiners import joiners_section
from hardship.analyses.takeup.report.network import network_section
from hardship.analyses.takeup.report.paper import paper_section
from hardship.analyses.takeup.report.pictures import village_pictures
from hardship.analyses.takeup.report.seeding import forecasts_gain, seeding_section
from hardship.analyses.takeup.report.spread import spread_section
from hardship.analyses.takeup.result import Takeup
from hardship.analyses.takeup.rows import Predictions
from hardship.analyses.takeup.scores import TakeupScores
from hardship.language import tr
from hardship.report.output import Column, Output, Section


def _output(
    sections: list[Section], households: Predictions, spread: Spread | None, options: AnyOptions
) -> Output:
    villages, private = households.villages, households.private_tables()
    if households.seeding and spread and forecasts_gain(spread) and households.seeding.joiners.height:
        private["telling_by_village"] = households.seeding.joiners.drop("households")
    return Output(
        tr("Who will take up support?"),
        sections,
        villages.sample.usage,
        columns=COLUMNS | {"village": Column(villages.grouping.label if options.group else tr("Group"))},
        glossary=GLOSSARY,
        rows=households.rows(options),
        private_tables=private,
        private_files=village_pictures(households, options.seed),
    )


def fitted_output(result: Takeup) -> Output:
    validation, households, model = result.validation, result.households, result.model
    villages = households.villages
    known = float(villages.sample.households(villages.known)[0])
    sections = [
        joiners_section(villages, result.final, result.options.target),
        features_section(result.final, known),
        approach_section(result),
        accuracy_section(validation, villages, result.accuracy),
    ]
    if "limited" in validation.parts:
        sections.append(limited_section(villages, result.holdout_results))
    if model.spread:
        sections.append(seeding_section(households, model.spread, result.options.tell))
        sections.append(spread_section(validation, villages, model.spread, result.check))
    if "paper" in validation.parts:
        sections.append(
            paper_section(validation, villages, result.accuracy, result.holdout_results, result.final)
        )
        sections.append(
            iteration_section(
                validation, villages, result.holdout_results, households.columns["paper_partial"]
            )
        )
    output = _output([*sections, network_section(households, {})], households, model.spread, result.options)
    private = {**output.private_tables, "accuracy_by_split": result.accuracy_by_split}
    if result.check:
        shares = result.check.shares
        names = pl.Series(villages.network_names).gather(shares["village"])
        private["spread_by_village"] = shares.with_columns(village=names)
    tested = villages.sample.leave_out(
        {tr("without a known outcome, which still get a prediction"): ~villages.known}
    )
    return replace(output, usage=tested.usage, model=model, private_tables=private)


def scored_output(scores: TakeupScores) -> Output:
    households, options = scores.households, scores.options
    sections = [forecast_section(scores)]
    spread = households.spreads[0] if households.spreads else None
    if spread:
        sections.append(seeding_section(households, spread, options.tell))
    sections.append(network_section(households, scores.unseen, scores.relations))
    return _output(sections, households, spread, options)
