"""The output of a fit, and of a saved model on another register."""

from dataclasses import replace

from hardship.analyses.areas.model import AreaScores
from hardship.analyses.areas.report.checks import Checks
from hardship.analyses.areas.report.estimates import Estimated
from hardship.analyses.areas.report.methods import method_text
from hardship.analyses.areas.report.words import GLOSSARY, columns
from hardship.analyses.areas.result import Areas
from hardship.errors import listing
from hardship.language import tr, trn
from hardship.report import Output, Section
from hardship.sample import Usage


def _output(estimated: Estimated, sections: list[Section], usage: Usage, notes: list[str]) -> Output:
    return Output(
        tr("Where is poverty?"),
        sections,
        replace(usage, notes=[*usage.notes, *notes]),
        columns=columns(estimated.summary.geography.areas.label),
        glossary=GLOSSARY,
        shared_files=estimated.shared_files(),
        private_files=estimated.private_files(),
    )


def fitted_output(result: Areas) -> Output:
    sources, checks = result.sources, Checks(result)
    estimated = Estimated(
        result.summary,
        sources.subject,
        sources.fewest,
        result.top_two_share,
        result.squares,
        result.shapes,
        checks.counted,
    )
    sections = [*estimated.sections(method_text(result), checks.cautions()), checks.section()]
    output = _output(estimated, sections, sources.usage, checks.notes())
    return replace(output, model=result.model, private_tables=checks.private_tables())


def scored_output(scores: AreaScores) -> Output:
    estimated = Estimated(
        scores.summary, scores.subject, scores.fewest, scores.top_two_share, scores.squares, scores.shapes
    )
    cautions = [
        tr(
            "These figures follow changes in who lives in each area. They miss any other change since the "
            "survey, such as in prices or benefits."
        )
    ]
    if scores.new:
        cautions.append(
            trn(
                "{n} area is new to the model, so its figure is less sure.",
                "{n:,} areas are new to the model, so their figures are less sure.",
                len(scores.new),
            )
        )
    method = (
        "The saved model was applied without refitting. Each area keeps its own effect and its benchmark's "
        "adjustment; a new one takes the mean of its region's, with the spread of all as its error."
    )
    notes = [f"Areas that the model does not know: {listing(scores.new, 20)}."] * bool(scores.new)
    return _output(estimated, estimated.sections(method, cautions), scores.usage, notes)
