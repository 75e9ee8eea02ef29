"""The estimates themselves: tables, maps and the ranking."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.areas.report.words import MEASURES, spec_of, title_of
from hardship.analyses.areas.summary import Subject, Summary
from hardship.disclosure.guards import Estimate, Guard, Modelled
from hardship.disclosure.modelled import POPULATION_FACTOR, Populations
from hardship.estimates import FIGURES
from hardship.language import estimate, tr, trn
from hardship.report import ALL, Figure, Named, Private, Section, Sheet, Tables
from hardship.report.facts import Basis, Fact, Finding, Topic
from hardship.report.text import TOO_FEW, first_known, largest_first, quoted, ranked, sentences
from hardship.sample.areas import AreaMap

_GEOJSON, _LIKELY, _MOST_NAMED = "areas.geojson", 0.5, 20
_RANKS = ["rank_low", "rank_high", "poorest_tenth"]


@dataclass(frozen=True)
class Estimated:
    summary: Summary
    subject: Subject
    fewest: np.ndarray
    top_two_share: np.ndarray
    squares: dict[str, float]
    shapes: AreaMap | None
    counted: Callable[[pl.DataFrame], list[Guard]] = lambda _: []
    """For some rows of the summary's table, guards on those that repeat a figure of the survey."""

    @cached_property
    def _populations(self) -> Populations:
        households = np.concatenate([found[self.summary.lead].households for found in self.summary.found])
        levels = [level.codes for level in self.summary.geography.levels]
        return Populations(levels, households, self.fewest, self.summary.incomes, self.top_two_share)

    @property
    def _spec(self) -> str:
        return spec_of(self.summary.lead)

    def _sheet(self, name: str, title: str, rows: pl.DataFrame, keys: list[str]) -> Sheet:
        measure, node = pl.col("measure"), rows["node"]
        scale = (
            pl.when(measure == "poor").then("population")
            .when(measure == "mean").then(pl.col("estimate").abs())
            .when(measure.is_in(["gap", "M0"])).then(0.3)
            .otherwise(1)
        )  # fmt: skip
        guards: list[Guard | Named] = [
            Modelled(
                [*FIGURES, "population"], self._populations, node, scale, measure.is_in(["mean", "gap"])
            ),
            # Variances are pooled, so a fortune anywhere is in every area's error.
            *(
                Estimate(FIGURES[1:], rows["households"], top_two_share=share, where=measure == name)
                for name, share in self.squares.items()
            ),
            Named(rows["households"]),
            *self.counted(rows),
        ]
        spec = self._spec.replace("~", "")
        return Sheet(
            name,
            title,
            rows.select(*keys, "measure", *FIGURES, "population"),
            guards,
            show={key.title(): f"{{{key}}}" for key in keys}
            | {
                "Estimate": f"{{estimate:{spec}}}",
                "95% interval": f"{{ci_low:{spec}}} to {{ci_high:{spec}}}",
            },
            shown_rows=measure == self.summary.lead,
            words={"measure": MEASURES, "area": {ALL: tr("Everyone")}, "level": {ALL: tr("Everyone")}},
        )

    def _lead(self, tables: Tables, name: str = "areas") -> pl.DataFrame:
        return tables[name].filter(measure=self.summary.lead)

    def _level(self, whole: dict[str, float]) -> Fact:
        value, low, high = (whole[name] for name in ("estimate", "ci_low", "ci_high"))
        figure = estimate(value, low, high, self._spec)
        if self.subject.kind == "income":
            text = tr("In all, an estimated {share} of {units} live below the poverty line.", share=figure)
        elif self.subject.kind == "items":
            text = tr("In all, an estimated {share} of {units} are poor by what they lack.", share=figure)
        else:
            text = tr(
                "In all, {name} is estimated at {figure}.", name=quoted([self.subject.label]), figure=figure
            )
        return Fact(Topic.LEVEL, text, Basis.OTHER, value=value, low=low, high=high)

    def _where(self, known: pl.DataFrame, average: float | None, withheld: int) -> Fact:
        column = self.summary.geography.areas.label
        label = tr("{column}, modelled", column=column)
        if not self.summary.is_telling:
            text = tr(
                "By {column}, the model does not clearly beat the regional or overall average, so no map or "
                "ranking is drawn.",
                column=quoted([column]),
            )
            return Fact(Topic.WHERE, text, is_clear=False, label=label, is_modelled=True)
        top = known.row(0, named=True)
        places = {
            "column": quoted([column]),
            "area": quoted([top["area"]]),
            "name": quoted([self.subject.label]),
        }
        places["figure"] = estimate(top["estimate"], top["ci_low"], top["ci_high"], self._spec)
        if self.subject.kind == "income":
            highest = tr(
                "By {column}, the model finds a low income most common in {area}, at {figure}.", **places
            )
        elif self.subject.kind == "items":
            highest = tr("By {column}, the model finds poverty most common in {area}, at {figure}.", **places)
        else:
            highest = tr("By {column}, the model finds {name} highest in {area}, at {figure}.", **places)
        above = [] if average is None else known.filter(pl.col("ci_low") > average)["area"].to_list()
        sure = tr("No area is clearly above the average.") * (average is not None)
        if above:
            sure = trn(
                "{n} area is clearly above the average.",
                "{n:,} areas are clearly above the average.",
                len(above),
            )
        unseen = trn(
            "The figure of {n} area is withheld, and could be higher.",
            "The figures of {n:,} areas are withheld, and could be higher.",
            withheld,
        )
        return Fact(
            Topic.WHERE,
            sentences(highest, sure, unseen * bool(withheld)),
            figure="map" if self.shapes else "ranking",
            is_clear=bool(above),
            value=top["estimate"],
            low=top["ci_low"],
            high=top["ci_high"],
            names=above[:1],
            label=label,
            is_modelled=True,
        )

    def _finding(self, cautions: Sequence[str], tables: Tables) -> Finding:
        known = largest_first(self._lead(tables), "estimate")
        whole = first_known(self._lead(tables, "regions").filter(level=ALL), "estimate")
        parts: list[str | Fact] = [self._level(whole)] if whole else []
        if known.is_empty():
            return [*parts, TOO_FEW]
        parts.append(
            self._where(
                known, whole["estimate"] if whole else None, len(self.summary.geography) - known.height
            )
        )
        return [*parts, *cautions]

    def _map(self, tables: Tables) -> charts.Chart | None:
        assert self.shapes
        data, title = self._lead(tables), title_of(self.subject)
        # Among many areas, names would hide the shades.
        named = set(
            largest_first(data, "estimate")["area"].head(data.height if data.height <= _MOST_NAMED else 4)
        )
        return charts.area_map(
            self.shapes, data, "estimate", title, spec=self._spec, label="area", pools=False, named=named
        )

    def _margins(self, tables: Tables) -> charts.Chart | None:
        assert self.shapes
        data = self._lead(tables).with_columns(estimate=(pl.col("ci_high") - pl.col("ci_low")) / 2)
        title = tr("Margin of error, either way")
        return charts.area_map(
            self.shapes, data, "estimate", title, spec=self._spec, label="area", pools=False, named=()
        )

    def _ranking(self, tables: Tables) -> charts.Chart | None:
        whole = first_known(self._lead(tables, "regions").filter(level=ALL), "estimate")
        return charts.bars(
            ranked(self._lead(tables), "estimate"),
            "area",
            "estimate",
            title_of(self.subject),
            spec=self._spec,
            low="ci_low",
            high="ci_high",
            dots=True,
            reference=whole["estimate"] if whole else None,
            reference_name=tr("Everyone"),
            tallest=240,
        )

    def _ranks_finding(self, tables: Tables) -> str:
        known = largest_first(
            self._lead(tables).join(tables["ranks"], on="area", maintain_order="left"), "estimate"
        )
        if not (top := first_known(known, "rank_low")):
            return TOO_FEW
        places = {"area": quoted([top["area"]]), "low": top["rank_low"], "high": top["rank_high"]}
        places["areas"] = len(self.summary.geography)
        likely = largest_first(known, "poorest_tenth").filter(pl.col("poorest_tenth") > _LIKELY)["area"]
        return sentences(
            tr("Among the {areas:,} areas, {area} is in place {low:,}.", **places)
            if top["rank_low"] == top["rank_high"]
            else tr(
                "Among the {areas:,} areas, {area} could be anywhere from place {low:,} to {high:,}.",
                **places,
            ),
            tr("More likely than not among the poorest tenth: {names}.", names=quoted(likely))
            if len(likely)
            else tr("No area is more likely than not to be among the poorest tenth."),
            tr("Where the lines in the chart overlap, the order may be chance."),
        )

    def _ranks(self, ranks: pl.DataFrame) -> Section:
        nodes = np.arange(ranks.height)
        guards: list[Guard | Named] = [
            Modelled(_RANKS[:2], self._populations, nodes, None, is_relative=True),
            Modelled(
                _RANKS[2:],
                self._populations,
                nodes,
                0.003 * self._populations.households[nodes],
                is_relative=True,
            ),
            Named(self._populations.households[nodes]),
            # A gap in the ranks would place a withheld area.
            Private(["rank"]),
        ]
        show = {
            "Area": "{area}",
            "Rank, 95% interval": "{rank_low} to {rank_high}",
            "Poorest tenth": "{poorest_tenth:.0%}",
        }
        order = [-pl.col("poorest_tenth"), pl.col("rank_high"), pl.col("rank_low")]
        return Section(
            tr("Which areas are poorest?"),
            self._ranks_finding,
            figures=[
                Figure(
                    "ranking",
                    tr("The areas with the highest modelled figures, with 95% intervals."),
                    self._ranking,
                )
            ],
            sheets=[
                Sheet(
                    "ranks",
                    tr("Each area's place among all"),
                    ranks,
                    guards,
                    show=show,
                    order=order,
                    most_rows=20,
                )
            ],
            method="The areas are ranked in each joint draw of their true values, with 1 for the highest. "
            "The interval holds the middle 95% of an area's ranks, and the chance is the share of draws in "
            "which it is in the first tenth, rounded up.",
        )

    def sections(self, method: str, cautions: Sequence[str]) -> list[Section]:
        summary, maps = self.summary, []
        if self.shapes and summary.is_telling:
            maps = [
                Figure("map", tr("The modelled figure for each area."), self._map),
                Figure(
                    "margins",
                    tr("How far off each area's figure may be. Darker is less sure."),
                    self._margins,
                ),
            ]
        is_area = pl.col("node") < len(summary.geography)
        sheets = [
            self._sheet("areas", tr("Estimates by area"), summary.table.filter(is_area), ["area"]),
            self._sheet(
                "regions", tr("Estimates for larger areas"), summary.table.filter(~is_area), ["level", "area"]
            ),
        ]
        rule = (
            f" An area is withheld if it has under {POPULATION_FACTOR} times the threshold in households, "
            "if two sampled households dominate its income, or if the survey covers half of it and the rule "
            "for counts fails; others go so that it cannot be found by subtraction."
        )
        finding = partial(self._finding, cautions)
        first = Section(
            tr("How do the areas differ?"), finding, figures=maps, sheets=sheets, method=method + rule
        )
        return [first] if summary.ranks is None else [first, self._ranks(summary.ranks)]

    def _joined(self, tables: Tables, whole: bool = False) -> bytes:
        assert self.shapes
        wide = tables["areas"].unique("area", maintain_order=True).select("area", "population")
        for (measure,), rows in tables["areas"].group_by("measure", maintain_order=True):
            names = dict(
                zip(FIGURES, (f"{measure}{end}" for end in ("", "_se", "_low", "_high")), strict=True)
            )
            wide = wide.join(rows.select("area", *FIGURES).rename(names), on="area", maintain_order="left")
        if "ranks" in tables:
            wide = wide.join(tables["ranks"].drop("withheld", strict=False), on="area", maintain_order="left")
        return self.shapes.joined(wide, "area", whole=whole)

    def shared_files(self) -> dict[str, Callable[[Tables], bytes]]:
        return {_GEOJSON: self._joined} if self.shapes else {}

    def private_files(self) -> dict[str, Callable[[], bytes]]:
        tables = {"areas": self.summary.of_areas} | (
            {} if self.summary.ranks is None else {"ranks": self.summary.ranks}
        )
        return {_GEOJSON: partial(self._joined, tables, whole=True)} if self.shapes else {}
