"""The tables of `measure`, with what each figure rests on."""

from collections.abc import Sequence
from fractions import Fraction

import polars as pl

from hardship.measure.counting import HEADLINE
from hardship.measure.estimates import FIGURES
from hardship.measure.result import Counting, Income, Poverty
from hardship.publish.guards import ALL, Amount, Condition, Count, Estimate, Guard, Private, Public, Size
from hardship.publish.output import Sheet

DOMAIN = ["by", "group", "time"]
CELL = ["cutoff", *DOMAIN]
EVERYONE = pl.col("by") == ALL
POINTS = ("points", "points_low", "points_high")

_MEASURE = pl.col("measure")
_IS_MEAN = _MEASURE.is_in(["fgt1", "fgt2"])
_SCORE: Condition = ("deprivation score", pl.col("cutoff"))
_LACKS: Condition = (pl.col("item"), "yes")
_ENDS = (("_from", "from"), ("_to", "to"))
_EVIDENCE = ("households", "cases", "top_two_share")


def _figures(*measures: str) -> list[str]:
    return [measure + suffix for measure in measures for suffix in ("", "_se", "_low", "_high")]


def _wide(long: pl.DataFrame, keys: Sequence[str], measures: Sequence[str]) -> pl.DataFrame:
    """A row for each key and columns for each measure, with the first measure's evidence."""
    first, *others = (
        long.filter(measure=measure).rename(dict(zip(FIGURES, _figures(measure), strict=True)))
        for measure in measures
    )
    for measure, other in zip(measures[1:], others, strict=True):
        first = first.join(other.select(*keys, *_figures(measure)), keys, "left", maintain_order="left")
    return first.drop("measure")


def _sheet(name: str, title: str, data: pl.DataFrame, guards: Sequence[Guard], **layout: object) -> Sheet:
    evidence = [column for column in data.columns if column.startswith(_EVIDENCE)]
    return Sheet(name, title, data, [*guards, Private(evidence)], **layout)  # type: ignore[arg-type]


def _with_points(changes: pl.DataFrame, is_rate: pl.Expr) -> pl.DataFrame:
    ends = zip(("estimate", "ci_low", "ci_high"), POINTS, strict=True)
    shown = is_rate & (pl.col("kind") == "absolute")
    return changes.with_columns(pl.when(shown).then(100 * pl.col(old)).alias(new) for old, new in ends)


def _main_changes(changes: pl.DataFrame, *measures: str) -> pl.DataFrame:
    """Every change for everyone, and for groups the plain differences in these measures."""
    is_plain = (pl.col("kind") == "absolute") & ~pl.col("per_year")
    return changes.filter(EVERYONE | (is_plain & _MEASURE.is_in(measures)))


def _blurred(data: pl.DataFrame, income: Income) -> pl.DataFrame:
    """An exact median is one household's income. A fixed line is a setting, and needs no row."""
    fixed = [line.text for line in income.lines if not line.share]
    data = data.remove((_MEASURE == "line") & pl.col("line").is_in(fixed))
    is_median = _MEASURE.is_in(["median", "line", "median_gap"])
    return data.with_columns(
        pl.when(is_median).then(pl.col(name).round_sig_figs(3)).otherwise(name).alias(name)
        for name in FIGURES
    )


class Sheets:
    def __init__(self, poverty: Poverty):
        self.poverty = poverty
        self.period = {"Period": "{time}"} if poverty.time else {}

    def _among(self, time: str = "time") -> list[Condition]:
        periods = [(self.poverty.time, pl.col(time))] if self.poverty.time else []
        return [(pl.col("by"), pl.col("group")), *periods]

    def _poor(
        self, columns: Sequence[str], part: str = "cases", suffix: str = "", time: str = "time"
    ) -> Count:
        """A and M0 go with H, since any two give the third."""
        excess = f"cases_excess{suffix}" if part == "cases" else None
        whole, among = f"households{suffix}", self._among(time)
        return Count(columns, part + suffix, whole, [_SCORE], among, nested=True, excess=excess)

    def estimates(self) -> Sheet:
        title = "H, A and M0 for every cut-off, group and period"
        return _sheet("estimates", title, self.poverty.estimates, [self._poor(FIGURES)])

    def _headline(
        self, name: str, title: str, data: pl.DataFrame, show: dict[str, str], **layout: object
    ) -> Sheet:
        columns = [column for column in _figures(*HEADLINE, "poverty_share") if column in data.columns]
        guards: list[Guard] = [self._poor(columns)]
        if "population_share" in data.columns:
            guards.append(Size(_figures("population_share"), "households", self._among()))
        figures = {
            "Poor (H)": "{H:.1%}",
            "95% interval": "{H_low:.1%} to {H_high:.1%}",
            "Intensity (A)": "{A:.1%}",
            "M0": "{M0:.3f}",
        }
        if "population_share" in data.columns:
            figures |= {"Share of population": "{population_share:.1%}", "Share of M0": "{poverty_share:.1%}"}
        return _sheet(name, title, data, guards, show=show | figures, **layout)

    def summary(self, counting: Counting) -> Sheet:
        scheme = counting.scheme
        words = {
            c.text: scheme.in_words(c) + (f" ({c.name.lower()})" if c.name else "") for c in scheme.cutoffs
        }
        if len(set(words.values())) < len(words):
            words = {text: f"{phrase} ({text})" for text, phrase in words.items()}
        data = _wide(self.poverty.estimates.filter(EVERYONE), CELL, HEADLINE)
        data = data.with_columns(definition=pl.col("cutoff").replace_strict(words))
        show = self.period | {"Poor when lacking": "{definition}"}
        return self._headline(
            "summary", "Poverty at each cut-off", data.select("definition", *data.columns[:-1]), show
        )

    def by_group(self, counting: Counting) -> Sheet:
        levels = counting.levels.filter(~EVERYONE).drop("item", "dimension")
        sizes = _wide(levels, DOMAIN, ["population_share"]).select(*DOMAIN, *_figures("population_share"))
        data = _wide(levels, CELL, [*HEADLINE, "poverty_share"]).join(sizes, DOMAIN, maintain_order="left")
        data, show = self._labelled(data)
        return self._headline(
            "by_group", self._latest("Poverty by group", counting), data, show, shown_rows=leading(counting)
        )

    def _labelled(self, data: pl.DataFrame) -> tuple[pl.DataFrame, dict[str, str]]:
        data = data.with_columns(
            by_label=pl.col("by").replace(self.poverty.labels | {ALL: ""}),
            group_label=pl.col("group").replace(ALL, "Everyone"),
        )
        names = data.filter(~EVERYONE).get_column("by").n_unique()
        return data, ({"By": "{by_label}"} if names > 1 else {}) | {"Group": "{group_label}"}

    def _latest(self, title: str, measures: Counting | Income) -> str:
        return f"{title}, {measures.times[-1]}" if self.poverty.time else title

    def items(self, counting: Counting) -> Sheet:
        """For everyone, at the first cut-off. Small cells of groups would need these withheld as cover."""
        scheme, indicators = counting.scheme, self.poverty.indicators.filter(EVERYONE)
        raw = _wide(indicators, DOMAIN, ["uncensored"]).rename({"cases": "cases_uncensored"})
        poor = self.poverty.estimates.filter(measure="H").select(*CELL, cases_poor="cases")
        data = (
            _wide(
                indicators.filter(cutoff=scheme.cutoffs[0].text),
                [*CELL, "item"],
                ["censored", "contribution"],
            )
            .join(
                raw.drop("cutoff", "dimension", "households", "cases_excess"),
                [*DOMAIN, "item"],
                maintain_order="left",
            )
            .join(poor, CELL, maintain_order="left")
            .with_columns(label=pl.col("item").replace_strict(scheme.items, scheme.labels))
        )
        censored, among = _figures("censored", "contribution"), self._among()
        guards = [
            Count(_figures("uncensored"), "cases_uncensored", "households", [_LACKS], among),
            Count(censored, "cases", "households", [_LACKS, _SCORE], among, nested=True, summed_within=CELL),
            self._poor(censored, "cases_poor"),
        ]
        show = {
            "Item": "{label}",
            "Deprived": "{uncensored:.1%}",
            "Deprived and poor": "{censored:.1%}",
            "95% interval": "{censored_low:.1%} to {censored_high:.1%}",
            "Share of M0": "{contribution:.1%}",
        }
        title, shown = self._latest("Each item's part in poverty", counting), leading(counting)
        return _sheet(
            "items", title, data, guards, show=show, shown_rows=shown, order=[-pl.col("contribution")]
        )

    def _changes(
        self,
        name: str,
        title: str,
        data: pl.DataFrame,
        guards: Sequence[Guard],
        shown: pl.Expr,
        times: list[str],
    ) -> Sheet:
        data, groups = self._labelled(data)
        overall = (pl.col("from") == times[0]) & (pl.col("to") == times[-1])
        show = groups | {
            "From": "{from}",
            "To": "{to}",
            "Change in points": "{points:+.1f}",
            "95% interval": "{points_low:+.1f} to {points_high:+.1f}",
        }
        shown &= (pl.col("kind") == "absolute") & ~pl.col("per_year") & (EVERYONE | overall)
        return _sheet(name, title, data, [*guards, Public(["per_year"])], show=show, shown_rows=shown)

    def changes(self, counting: Counting) -> Sheet:
        # A change and one level give the other, so it is withheld with either.
        guards = [self._poor([*FIGURES, *POINTS], suffix=suffix, time=time) for suffix, time in _ENDS]
        data = _with_points(_main_changes(self.poverty.changes, "H", "M0"), _MEASURE == "H")
        shown = (_MEASURE == "H") & (pl.col("cutoff") == counting.scheme.cutoffs[0].text)
        return self._changes(
            "changes", "Change in the share who are poor", data, guards, shown, counting.times
        )

    def _income_guards(self, columns: Sequence[str], suffix: str = "", time: str = "time") -> list[Guard]:
        whole, cases, top = (name + suffix for name in ("households", "cases", "top_two_share"))
        of_poor = _MEASURE.is_in(["rate", "median_gap", "fgt1", "fgt2"])
        below = [("income below", pl.col("line"))]
        return [
            Count(columns, cases, whole, below, self._among(time), nested=True, where=of_poor),
            Size(columns, whole, self._among(time), where=~of_poor),
            Amount(columns, cases, top, where=_MEASURE.is_in(["gini", "quintile_ratio", "fgt1", "fgt2"])),
        ]

    def income(self, income: Income) -> list[Sheet]:
        """Everything; then for the report, the figures of everyone and the rate of each group."""
        data = _blurred(income.levels, income)
        guards = self._income_guards(FIGURES)
        names = {
            "rate": "Share below the line (FGT0)",
            "line": "Poverty line",
            "median_gap": "Median gap of the poor, as a share of the line",
            "fgt1": "Poverty gap index (FGT1)",
            "fgt2": "Poverty severity (FGT2)",
            "median": "Median income",
            "gini": "Gini coefficient",
            "quintile_ratio": "Income of the top fifth over that of the bottom fifth",
        }
        named = data.with_columns(
            figure=pl.concat_str(_MEASURE.replace_strict(names), "line", separator=", at ", ignore_nulls=True)
        )
        show = {
            "Figure": "{figure}",
            "Estimate": "{estimate:,.6g}",
            "95% interval": "{ci_low:,.6g} to {ci_high:,.6g}",
        }
        overall = named.filter(EVERYONE).with_columns(pl.col(FIGURES).round_sig_figs(3))
        latest = pl.col("time") == income.times[-1]
        sheets = [
            _sheet(
                "income_summary",
                self._latest("Income poverty and inequality", income),
                overall,
                guards,
                show=show,
                shown_rows=latest,
            )
        ]
        if self.poverty.options.by:
            rates, groups = self._labelled(data.filter(~EVERYONE, measure="rate"))
            show = groups | {
                "Below the line": "{estimate:.1%}",
                "95% interval": "{ci_low:.1%} to {ci_high:.1%}",
            }
            shown = latest & (pl.col("line") == income.lines[0].text)
            title = self._latest("Income poverty by group", income)
            sheets.append(_sheet("income_by_group", title, rates, guards, show=show, shown_rows=shown))
        if len(income.times) > 1:
            guards_of_ends = [g for end in _ENDS for g in self._income_guards([*FIGURES, *POINTS], *end)]
            # A change would give away a mean gap that is withheld to cover another group's.
            main = _main_changes(income.changes.remove(_IS_MEAN), "rate", "median", "gini")
            changes = _with_points(_blurred(main, income), _MEASURE == "rate")
            shown = (_MEASURE == "rate") & (pl.col("line") == income.lines[0].text)
            title = "Change in the share below the line"
            sheets.append(
                self._changes("income_changes", title, changes, guards_of_ends, shown, income.times)
            )
        which = [("measure", _MEASURE), ("line", pl.col("line"))]
        adding_up = Amount(FIGURES, "cases", "top_two_share", which, self._among(), where=_IS_MEAN)
        title = "All income figures, for every group and period"
        return [*sheets, _sheet("income", title, data, [*guards, adding_up])]

    def bounds(self, bounds: pl.DataFrame) -> Sheet:
        # Whole percents, rounded outward: exact bounds would count the few rows that the blanks decide.
        lowest, highest = ((pl.col(name) * 100).round(9) for name in ("lowest", "highest"))
        data = bounds.with_columns(lowest.floor() / 100, highest.ceil() / 100)
        show = self.period | {
            "Cut-off": "{cutoff}",
            "Poor, whatever the missing answers": "{lowest:.0%} to {highest:.0%}",
        }
        return _sheet(
            "bounds",
            "What missing answers could change",
            data,
            [Estimate(["lowest", "highest"], "cases")],
            show=show,
        )


def leading(counting: Counting) -> pl.Expr:
    """The rows that the report dwells on: the first cut-off, in the last period."""
    return (pl.col("cutoff") == counting.scheme.cutoffs[0].text) & (pl.col("time") == counting.times[-1])


def _fraction(weight: Fraction) -> str:
    return str(weight) if weight.denominator <= 10_000 else f"{float(weight):.4g}"


def definitions(counting: Counting) -> Sheet:
    scheme, rules = counting.scheme, counting.rules
    columns: dict[str, Sequence[object]] = {"item": scheme.items, "label": scheme.labels}
    show = {"Item": "{label}"}
    if scheme.dimensions:
        columns["dimension"], show["Dimension"] = (
            [scheme.dimensions[item] for item in scheme.items],
            "{dimension}",
        )
    if rules:
        columns["rule"] = [
            f"{', '.join(rule.column)}: {rule.in_words()}" for rule in rules.indicators.values()
        ]
        show["Deprived when"] = "{rule}"
    columns |= {
        "weight": [float(w) for w in scheme.weights],
        "exact_weight": [_fraction(w) for w in scheme.weights],
    }
    show["Weight"] = "{exact_weight}"
    is_plain = not rules and len(set(scheme.weights)) == 1
    return Sheet(
        "definitions",
        "Items and their weights",
        pl.DataFrame(columns),
        [Public(["weight"])],
        show={} if is_plain else show,
    )
