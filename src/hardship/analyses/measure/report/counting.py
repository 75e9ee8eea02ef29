"""The report on the counting measures."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from hardship.analyses.measure.parts import Counting
from hardship.analyses.measure.report import methods
from hardship.analyses.measure.report.counting_sheets import CountingSheets, definitions, leading
from hardship.analyses.measure.report.lacks import few_poor, lacks_section
from hardship.analyses.measure.report.mpi import degree_sentences, ranking_sentence, robustness_section
from hardship.analyses.measure.report.rates import SHARE, Rate, is_unreliable
from hardship.analyses.measure.report.words import cutoff_words
from hardship.analyses.measure.result import Poverty
from hardship.language import estimate, local, say, tr
from hardship.report.facts import Basis, Fact, Finding, Topic, parts_of
from hardship.report.output import Section, Tables
from hardship.report.text import TOO_FEW, first_known, period, quoted, sentences
from hardship.rules.scheme import Scheme

_NOTABLE_SPAN = 0.025


def _meaning(scheme: Scheme) -> str:
    cutoff, items = scheme.cutoffs[0], len(scheme.items)
    if items == 1:
        return tr("Poor here means {item}.", item=quoted(scheme.labels))
    if scheme.is_even:
        count = scheme.items_needed(cutoff)
        return tr("Poor here means lacking at least {count} of {items} items.", count=count, items=items)
    return tr(
        "Poor here means lacking at least {share:.1~%} of {items} weighted items.",
        share=float(cutoff.share),
        items=items,
    )


def _bounds(counting: Counting, tables: Tables) -> dict[str, float]:
    row = counting.missing and first_known(tables["bounds"].filter(leading(counting)), "lowest")
    return {"low": row["lowest"], "high": row["highest"]} if row else {}


def _headline(rate: Rate, counting: Counting, tables: Tables) -> Finding:
    if not (row := rate.latest(tables)):
        return Fact(Topic.LEVEL, local(TOO_FEW), Basis.ITEMS, is_clear=False)
    value, time, scheme = row["estimate"], period(rate.time), counting.scheme
    share = estimate(value, row["ci_low"], row["ci_high"])
    if rate.poverty.options.time:
        level = tr("In {time}, the share of {units} in poverty was {share}.", time=time, share=share)
        short = tr("In {time}, {share} of {units} were poor.", time=time, share=say(value, SHARE))
    else:
        level = tr("The share of {units} in poverty is {share}.", share=share)
        short = tr("{share} of {units} are poor.", share=say(value, SHARE))
    name = scheme.cutoffs[0].name
    asides = [tr("This is called {name}.", name=quoted([name]))] if name else []
    bounds = _bounds(counting, tables)
    if counting.raised_by_imputing:
        # The bounds are withheld where few are surely poor, which is when the reader most needs to know.
        doubt = tr("Missing answers were estimated. On the answers given alone, the share is notably lower.")
        if bounds:
            doubt = tr(
                "Missing answers were estimated, which raises the share. It could be anywhere from "
                "{low:.0%} to {high:.0%}.",
                **bounds,
            )
        asides.insert(0, doubt)
    elif bounds and max(bounds["high"], value) - min(bounds["low"], value) > _NOTABLE_SPAN:
        if counting.incomplete == "drop" and not bounds["low"] <= value <= bounds["high"]:
            short = tr("Between {low:.0%} and {high:.0%} of the {units} asked are poor.", **bounds)
            doubt = tr(
                "With the {units} left out for missing answers, it is {low:.0%} to {high:.0%}.", **bounds
            )
        else:
            doubt = tr("Missing answers could put it anywhere from {low:.0%} to {high:.0%}.", **bounds)
        asides.insert(0, doubt)
    return [
        rate.level(row, level, short, _meaning(scheme), *asides[:1]),
        *asides[1:],
        *degree_sentences(counting, tables),
    ]


def _indices(counting: Counting, tables: Tables) -> str:
    if not (row := first_known(tables["summary"].filter(leading(counting)), "A")):
        return ""
    said = (
        f"On average the poor lack {row['A']:.0%} of the items, so the poverty index M0 is {row['M0']:.3f}."
    )
    return sentences(said, "That is unreliable." * (is_unreliable(row) or few_poor(counting, tables)))


def _bounds_finding(rate: Rate, counting: Counting, tables: Tables) -> str:
    if not (bounds := _bounds(counting, tables)):
        return "Some answers are missing. Their possible effect rests on too few households to be shared."
    when = f" in {period(rate.time)}" * bool(rate.poverty.options.time)
    return (
        f"Some answers are missing. Whatever they are, the share of {counting.usage.noun} in poverty{when} "
        f"lies between {bounds['low']:.0%} and {bounds['high']:.0%} in the sample."
    )


def counting_sections(poverty: Poverty, counting: Counting) -> Iterator[Section]:
    sheets = CountingSheets(poverty, counting)
    rate = Rate(Basis.ITEMS, poverty, counting, cutoff_words(counting.scheme), tr("Share in poverty"))
    yield Section(
        tr("How many are poor?"),
        partial(_headline, rate, counting),
        figures=rate.level_figures(),
        sheets=[sheets.summary(), sheets.estimates(), *sheets.numbers(), *sheets.degrees()],
        detail=partial(_indices, counting),
        method=methods.counting_method(poverty, counting),
    )
    if len(counting.times) > 1:
        yield Section(
            tr("Is poverty rising or falling?"),
            rate.trend,
            figures=rate.trend_figures(),
            sheets=[sheets.changes()],
            method=methods.CHANGES,
        )
    if compared := [
        *rate.comparison(tr("Where is poverty most common?"), rate.areas),
        *rate.comparison(tr("Which groups are poorest?"), rate.groups),
    ]:
        first = replace(compared[0], sheets=[sheets.by_group(), *sheets.differences()])
        if tried := counting.robustness(poverty.area):
            ranking = partial(ranking_sentence, counting, tried[0].label)
            first = replace(
                first, finding=lambda tables: [*parts_of(compared[0].finding(tables)), ranking(tables)]
            )
        yield replace(first, method=methods.groups_method(counting))
        yield from compared[1:]
        if tried:
            yield robustness_section(counting, tried[1], tried[0].label)
    yield lacks_section(rate, counting, [sheets.items(), definitions(counting)])
    if counting.missing:
        yield Section(
            "Could missing answers change this?",
            partial(_bounds_finding, rate, counting),
            sheets=[sheets.bounds(counting.missing)],
            method=methods.BOUNDS,
            is_technical=True,
        )
