"""The questions that both kinds of poverty rate answer: whether it moved, where it is high, and for whom.

Findings and charts see released tables, where any figure may be null and a row may be gone.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import polars as pl

from hardship.analyses.measure.parts import Measures
from hardship.analyses.measure.report.numbers import number_sentences, rounded_number
from hardship.analyses.measure.report.sheets import EVERYONE, MEASURE
from hardship.analyses.measure.result import Poverty
from hardship.charts import Chart, area_map, bars, lines
from hardship.disclosure.sheet import WITHHELD
from hardship.language import estimate, say, tr, trn
from hardship.report.facts import Basis, Fact, Topic, change, contrast
from hardship.report.output import Figure, Section, Tables
from hardship.report.text import first_known, period, quoted, sentences
from hardship.sample.groups import POOL, UNKNOWN, Grouping
from hardship.sample.population import is_register

SHARE = ".1~%"
MOST_BREAKDOWNS, _MOST_LINES = 8, 6
_ENDS: dict[str, Any] = {"spec": SHARE, "low": "ci_low", "high": "ci_high"}
_COMPETES = ~pl.col("group").is_in([UNKNOWN, POOL])
_RELIABLE = pl.col("reliability") == "ok"


def is_unreliable(row: Mapping[str, Any]) -> bool:
    return row.get("reliability") not in ("ok", None)


def caveat(row: Mapping[str, Any]) -> str:
    """What must follow a sentence that quotes this row's figure."""
    return tr("The share is unreliable, as it rests on too few answers.") * is_unreliable(row)


@dataclass(frozen=True)
class Rate:
    """The headcount ratio H, or the share below an income line. The first definition leads."""

    basis: Basis
    poverty: Poverty
    measures: Measures
    definitions: Mapping[str, str]
    """Each cut-off or line, in words."""
    title: str
    """Of its axis."""

    @property
    def _of_items(self) -> bool:
        return self.basis == Basis.ITEMS

    def _name(self, stem: str) -> str:
        return stem if self._of_items else f"income_{stem}"

    @property
    def _levels(self) -> str:
        return "estimates" if self._of_items else "income"

    @property
    def _key(self) -> str:
        return "cutoff" if self._of_items else "line"

    @property
    def _leads(self) -> pl.Expr:
        return pl.col(self._key) == next(iter(self.definitions))

    @property
    def time(self) -> str:
        return self.measures.times[-1]

    def dated(self, text: str) -> str:
        return tr("{what}, {time}", what=text, time=period(self.time)) if self.poverty.options.time else text

    @property
    def areas(self) -> list[Grouping]:
        return [by for by in self.measures.sample.groupings[1:] if by.column == self.poverty.area]

    @property
    def groups(self) -> list[Grouping]:
        return [by for by in self.measures.sample.groupings[1:] if by.column != self.poverty.area]

    def _rates(self, levels: pl.DataFrame) -> pl.DataFrame:
        return levels.filter(("H" if self._of_items else "rate") == MEASURE)

    def _of_everyone(self, tables: Tables) -> pl.DataFrame:
        """A row for each definition and period, also where the table left one out."""
        found = self._rates(tables[self._levels]).filter(EVERYONE)
        keys = pl.DataFrame({self._key: list(self.definitions)}).join(
            pl.DataFrame({"time": self.measures.times}), how="cross", maintain_order="left_right"
        )
        words = {text: say(definition) for text, definition in self.definitions.items()}
        return (
            keys.join(found, keys.columns, "left", maintain_order="left")
            .with_columns(definition=pl.col(self._key).replace_strict(words))
            .drop(WITHHELD)
        )

    def latest(self, tables: Tables) -> dict[str, Any] | None:
        """The leading rate, with the released `numbers` that go with it."""
        row = first_known(self._of_everyone(tables).filter(self._leads, time=self.time), "estimate")
        if row and (totals := tables.get(self._name("totals"))) is not None:
            row["numbers"] = totals.filter(self._leads, EVERYONE, time=self.time)
        return row

    def level(self, row: Mapping[str, Any], text: str, short: str, *asides: str) -> Fact:
        """The `text` gives the share, and its number or caveat must follow it directly. The brief has room
        for four charts, and those of trends and groups say more than the level's."""
        label = self.dated(next(iter(self.definitions.values())))
        number = None
        if is_unreliable(row):
            text, label = sentences(text, caveat(row)), tr("{what} (unreliable)", what=label)
            short = tr("The data are too thin to give a reliable share of {units} in poverty.")
        elif "numbers" in row:
            number = rounded_number(row["numbers"])
            text = sentences(text, number_sentences(row["numbers"], is_register(self.measures.sample)))
        return Fact(
            Topic.LEVEL,
            sentences(text, *asides),
            self.basis,
            figure=self._level_name * self._has_few_charts,
            value=row["estimate"],
            low=row["ci_low"],
            high=row["ci_high"],
            label=label,
            short=short,
            number=number,
            is_reliable=not is_unreliable(row),
        )

    @property
    def _level_name(self) -> str:
        return "cutoffs" if self._of_items else "income_lines"

    @property
    def _has_few_charts(self) -> bool:
        is_first = self._of_items or not (self.poverty.counting or self.poverty.exclusion)
        return is_first and len(self.areas + self.groups) + len(self.trend_figures()) < 2

    def _level_chart(self, tables: Tables) -> Chart | None:
        data = self._of_everyone(tables).filter(time=self.time)
        data = data.select("definition", "estimate", "^ci_.*$", "reliability")
        if data.height == 1:
            rest = data.with_columns(
                definition=pl.lit(str(tr("All others"))),
                estimate=1 - pl.col("estimate"),
                ci_low=1 - pl.col("ci_high"),
                ci_high=1 - pl.col("ci_low"),
            )
            data = pl.concat([data, rest])
        return bars(data, "definition", "estimate", tr("Share of all {units}"), **_ENDS)

    def level_figures(self) -> list[Figure]:
        caption = tr("{what}. The thin lines are 95% intervals.", what=self.dated(self.title))
        is_useful = len(self.definitions) > 1 or self._has_few_charts
        return [Figure(self._level_name, caption, self._level_chart)] * is_useful

    def _trend_chart(self, tables: Tables) -> Chart | None:
        data = self._of_everyone(tables).head(_MOST_LINES * len(self.measures.times))
        return lines(data, "time", "estimate", "", self.title, series="definition", **_ENDS)

    def trend_figures(self) -> list[Figure]:
        caption = tr("{what} over time. The shading shows the 95% interval.", what=self.title)
        is_trend = len(self.measures.times) > 1 and not self.measures.changed_coverage
        return [Figure(self._name("trend"), caption, self._trend_chart)] * is_trend

    def _change(self, tables: Tables, start: str) -> Fact:
        span = {"start": period(start), "end": period(self.time)}
        changes = tables[self._name("changes")].filter(
            self._leads, EVERYONE, pl.col("from") == start, ~pl.col("per_year"), to=self.time
        )
        if changed := self.measures.changed_coverage.get((start, self.time)):
            text = tr(
                "The data cannot show a trend: {start} and {end} do not cover the same groups of {columns}.",
                columns=quoted(by.label for by in changed),
                **span,
            )
        elif row := first_known(changes, "points"):
            ends = row["points_low"], row["points_high"]
            fact = change(self.basis, start, self.time, row["points"], *ends, self._name("trend"))
            if not is_unreliable(row):
                return fact
            doubt = tr("The figure of one or both periods is unreliable, and so is this difference.")
            return replace(fact, text=sentences(fact.text, doubt), is_reliable=False)
        else:
            text = tr("The change from {start} to {end} is withheld.", **span)
        return Fact(Topic.CHANGE, text, self.basis, is_clear=False, names=(start, self.time))

    def trend(self, tables: Tables) -> list[str | Fact]:
        """From the first period to the last; and the last step, if it clearly tells another story."""
        times = self.measures.times
        if len(times) < 2:
            return []
        whole, last = self._change(tables, times[0]), self._change(tables, times[-2])
        agrees = whole.is_clear and (whole.value or 0) * (last.value or 0) > 0
        return [whole, *[last.text] * (last.is_clear and last.is_reliable and not agrees)]

    def _ranked(self, tables: Tables, by: Grouping) -> pl.DataFrame:
        """The poorest first, then the withheld, then the blank group and the pool, which are not compared."""
        data = tables[self._name("by_group")].filter(self._leads, by=by.column, time=self.time)
        data = data.rename({"H": "estimate", "H_low": "ci_low", "H_high": "ci_high"}, strict=False)
        order = _COMPETES, "estimate", "poorer_than_next", "poorer_than_everyone"
        return data.sort(order, descending=True, nulls_last=True, maintain_order=True)

    def _compared(self, by: Grouping) -> int:
        """How many groups have a rate, shown or not."""
        rates = self._rates(self.measures.levels).filter(self._leads, _COMPETES, by=by.column, time=self.time)
        return rates["estimate"].count()

    def _figure_name(self, by: Grouping) -> str:
        number = [each.column for each in self.measures.sample.groupings].index(by.column)
        return f"{self._name('by_group')}_{number}"

    def _has_map(self, by: Grouping) -> bool:
        return bool(self.poverty.map) and by.column == self.poverty.area

    def _standing_of(self, column: str, row: Mapping[str, Any]) -> str:
        """For a group that does not have the highest figure."""
        share = estimate(row["estimate"], row["ci_low"], row["ci_high"])
        places = {"column": quoted([column]), "group": quoted([row["group"]]), "share": share}
        if not row["poorer_than_everyone"]:
            return tr("By {column}, no group with a reliable figure is clearly above average.", **places)
        if self.basis == Basis.EXCLUSION:
            return tr("By {column}, the risk is clearly above average in {group}, at {share}.", **places)
        if self.basis == Basis.INCOME:
            return tr("By {column}, a low income is clearly above average in {group}, at {share}.", **places)
        return tr("By {column}, poverty is clearly above average in {group}, at {share}.", **places)

    def _beside_unreliable(self, column: str, row: Mapping[str, Any], higher: pl.DataFrame) -> str:
        doubt = trn(
            "The figure for {groups} is as high or higher, but unreliable.",
            "The figures for {groups} are as high or higher, but unreliable.",
            higher.height,
            groups=quoted(higher["group"], 4),
        )
        return sentences(self._standing_of(column, row), doubt)

    def _above_average(self, column: str, top: Mapping[str, Any], row: Mapping[str, Any]) -> str:
        """For when the highest figure is a small group's, and unsure, but a lower one is clear."""
        return sentences(
            self._standing_of(column, row),
            tr(
                "The highest figure is {share} for {group}, but that is less sure.",
                share=say(top["estimate"], SHARE),
                group=quoted([top["group"]]),
            ),
        )

    def standing(self, tables: Tables, by: Grouping) -> list[str | Fact]:
        """A fact on the poorest group, then what else the tests of `comparison` support."""
        shown = self._ranked(tables, by).filter(_COMPETES).drop_nulls("estimate")
        compared, is_area = self._compared(by), by.column == self.poverty.area
        topic = Topic.WHERE if is_area else Topic.WHO
        if shown.is_empty() or compared < 2:
            text = tr("By {column}, too few groups can be shown to compare them.", column=quoted([by.label]))
            return [Fact(topic, text, self.basis, is_clear=False, label=by.label)]
        doubtful, shown = shown.filter(~_RELIABLE), shown.filter(_RELIABLE)
        if shown.is_empty():
            text = tr("By {column}, no group has a reliable figure.", column=quoted([by.label]))
            return [Fact(topic, text, self.basis, is_clear=False, label=by.label, is_reliable=False)]
        above = shown.filter("poorer_than_everyone")
        top, row = shown.row(0, named=True), (above if above.height else shown).row(0, named=True)
        withheld = compared - shown.height - doubtful.height
        is_pooled = any(name.endswith(POOL) for name in by.names)
        fact = contrast(
            self.basis,
            by.label,
            row["group"],
            (row["estimate"], row["ci_low"], row["ci_high"]),
            above_everyone=bool(above.height),
            # A small group inside the pool could be poorer still.
            above_next=bool(row["poorer_than_next"] and above.height and not is_pooled),
            withheld=withheld,
            is_area=is_area,
            figure=self._name("map") if self._has_map(by) else self._figure_name(by),
        )
        unseen = trn("{n} figure is withheld.", "{n:,} figures are withheld.", withheld) * bool(withheld)
        if (higher := doubtful.filter(pl.col("estimate") >= row["estimate"])).height:
            text = sentences(self._beside_unreliable(by.label, row, higher), unseen)
            fact = replace(fact, text=text, is_reliable=fact.is_clear)
        elif row != top:
            fact = replace(fact, text=sentences(self._above_average(by.label, top, row), unseen))
        also = tr("It is also clearly above average in {groups}.", groups=quoted(above["group"][1:], 4))
        pooled = tr("Groups that are too small to show are pooled, and could be higher.")
        return [fact, also * (above.height > 1), pooled * is_pooled]

    def spread(self, tables: Tables, groupings: Sequence[Grouping]) -> str:
        """For the appendix: the range of the rates, and how many groups it covers."""
        said = []
        for by in groupings:
            shown = self._ranked(tables, by).filter(_COMPETES).drop_nulls("estimate")
            rates, doubtful = shown["estimate"], shown.filter(~_RELIABLE).height
            if len(rates) > 1 and rates[0] > rates[-1]:
                said.append(
                    f"By {say(by.label)}, {len(rates)} of the {self._compared(by)} rates are shown, "
                    f"from {rates[-1]:.1%} to {rates[0]:.1%}."
                    + f" Of those, {doubtful} cannot be relied on."
                    * bool(doubtful)
                )
        return sentences(*said)

    def _bars(self, by: Grouping, tables: Tables) -> Chart | None:
        whole = (self.latest(tables) or {}).get("estimate")
        data, name = self._ranked(tables, by), tr("Average: {share:.1~%}", share=whole)
        return bars(data, "group", "estimate", self.title, reference=whole, reference_name=name, **_ENDS)

    def _map(self, by: Grouping, tables: Tables) -> Chart | None:
        assert self.poverty.map
        return area_map(self.poverty.map, self._ranked(tables, by), "estimate", self.title)

    def group_figures(self, by: Grouping) -> list[Figure]:
        what = self.dated(tr("{what} by {column}", what=self.title, column=quoted([by.label])))
        caption = tr("{what}. The thin lines are 95% intervals.", what=what)
        shaded = Figure(self._name("map"), tr("{what}. Darker is higher.", what=what), partial(self._map, by))
        return [
            *[shaded] * self._has_map(by),
            Figure(self._figure_name(by), caption, partial(self._bars, by)),
        ]

    def comparison(self, title: str, groupings: Sequence[Grouping]) -> list[Section]:
        """A section on these groupings, if there are any."""
        shown = groupings[:MOST_BREAKDOWNS]
        section = Section(
            title,
            lambda tables: [part for by in shown for part in self.standing(tables, by)],
            figures=[figure for by in shown for figure in self.group_figures(by)],
            detail=lambda tables: self.spread(tables, shown),
        )
        return [section] * bool(shown)
