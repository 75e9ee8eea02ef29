"""A link in a lay reader's terms: the share with one problem, among those with and without the other."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl

from hardship import charts
from hardship.analyses.network.data.reading import Coding
from hardship.analyses.network.data.responses import Responses
from hardship.analyses.network.data.shares import conditional_shares
from hardship.analyses.network.report.common import TALL, by_pair, unless_rare
from hardship.language import tr
from hardship.report import Cell, Estimate, Named, Rows, Sheet
from hardship.report.sheets import Shown, sheet, with_ends
from hardship.report.text import quoted

MOST_PAIRS, _MOST_BARS = 150, 4
_SIDES = {"with": 1, "without": 0}
_GAP = pl.col("share_with") - pl.col("share_without")
SIZE = pl.when(way="more").then(_GAP).otherwise(-_GAP).round(9).clip(0).alias("size")
"""What links are ranked and drawn by: the difference between the shares, in the link's own direction."""


@dataclass(frozen=True)
class Filled:
    """The pairs' cross-tables (2, 2, pairs) in a file with gaps: their `mass` with the likely answers, and
    the `households` that gave both."""

    mass: np.ndarray
    households: np.ndarray
    leaves_out: bool
    """Whether the rows without the second answer are in no cell."""

    def shares(self, answer: int) -> np.ndarray:
        return (self.mass[answer, 1] / np.maximum(self.mass[answer].sum(axis=0), 1e-300)).clip(0, 1)

    def take(self, pairs: np.ndarray) -> "Filled":
        return Filled(self.mass[..., pairs], self.households[..., pairs], self.leaves_out)


@dataclass(frozen=True)
class Pairs:
    """The drawn links. In the `responses`, `given` and `other` are columns; in the `keys`, a and b."""

    responses: Responses
    given: np.ndarray
    other: np.ndarray
    keys: pl.DataFrame
    evidence: np.ndarray
    filled: Filled | None

    @classmethod
    def of(
        cls,
        coding: Coding,
        responses: Responses,
        given: np.ndarray,
        other: np.ndarray,
        edges: pl.DataFrame,
        evidence: np.ndarray,
        filled: Filled | None,
    ) -> Self:
        """Of `edges` with their weight, drawn and clear, those with the widest differences. Each costs the
        disclosure rules four cells."""
        drawn, sign = np.flatnonzero(edges["drawn"]), np.sign(edges["weight"].to_numpy())
        if len(drawn) > MOST_PAIRS:
            one, none = (
                filled.shares(k)[drawn]
                if filled
                else conditional_shares(responses, given[drawn], k, other[drawn]).estimate
                for k in (1, 0)
            )
            gaps = sign[drawn] * (one - none)
            drawn = np.sort(drawn[np.argsort(-gaps, kind="stable")[:MOST_PAIRS]])
        given, other = given[drawn], other[drawn]
        ways = pl.Series(np.where(sign[drawn] > 0, "more", "less").tolist(), dtype=pl.String)
        keys = by_pair(coding, given, other % len(coding.items), way=ways, clear=edges["clear"].gather(drawn))
        return cls(responses, given, other, keys, evidence[drawn], filled.take(drawn) if filled else None)

    @cached_property
    def marks(self) -> dict[str, np.ndarray]:
        """By pattern: 'with 0' is the base of the first link's share, and 'with 0 and other' its part."""
        values, marks = self.responses.patterns.values, {}
        for k, (a, b) in enumerate(zip(self.given, self.other, strict=True)):
            for side, answer in _SIDES.items():
                # Filled shares count a row with a gap, or those few rows could be had by subtraction.
                base = (values[:, a] == 1) == answer
                if self.filled is None or self.filled.leaves_out:
                    base &= values[:, b] >= 0
                marks[f"{side} {k}"], marks[f"{side} {k} and other"] = base, base & (values[:, b] == 1)
        return marks

    def sheet(
        self,
        name: str,
        title: str,
        rows: Rows,
        headings: tuple[str, str],
        ways: dict[str, str],
        least: int,
    ) -> Sheet:
        """`rows` must have the `marks`. Filled shares need the `least` households of a cell."""
        shares = []
        for side, answer in _SIDES.items():
            base = pl.format(f"{side} {{}}", pl.int_range(pl.len()))
            filled = self.filled.shares(answer) if self.filled else None
            found = conditional_shares(self.responses, self.given, answer, self.other, filled)
            cell = Cell([], rows, base + " and other", base)
            shares.append(
                Shown(found, with_ends(f"share_{side}"), f"Among those {side} the first", cell=cell)
            )
        guards: list[Named | Estimate] = [Named(self.evidence), Estimate(["way", "clear"], self.evidence)]
        if self.filled is not None:
            # Among the marks a gap counts as a no, which could hide a small cell.
            smallest = self.filled.households.min(axis=(0, 1))
            guards.append(
                unless_rare([name for shown in shares for name in shown.columns()], smallest, least)
            )
        return sheet(
            name,
            title,
            self.keys,
            {headings[0]: "{label_a}", headings[1]: "{label_b}", "Direct link": "{way}"},
            *shares,
            guards=guards,
            order=[~pl.col("clear"), pl.col("way") == "less", -SIZE],
            most_rows=15,
            words={"way": ways},
        )


def leading(links: pl.DataFrame) -> pl.DataFrame:
    """The clear positive links, strongest first, and last those whose shares are withheld."""
    return links.with_columns(SIZE).filter("clear", pl.col("size").fill_null(1) > 0, way="more")


def pair_bars(links: pl.DataFrame, title: str) -> charts.Chart | None:
    """The first few, and one that is withheld, if any is."""
    found = leading(links)
    found = pl.concat(
        [found.drop_nulls("size").head(_MOST_BARS), found.filter(pl.col("size").is_null()).head(1)]
    )
    pairs = [quoted(pair) for pair in found.select("label_a", "label_b").rows()]
    # Two items may have one label, and a chart's rows are told apart by their text.
    found = found.with_columns(pair=pl.Series([f"{k}. {p}" for k, p in enumerate(pairs, 1)], dtype=pl.String))
    names = {"with": tr("with the first problem"), "without": tr("without it")}
    long = pl.concat(
        found.select(
            "pair", pl.col(f"^share_{side}(_low|_high)?$").name.replace(f"_{side}", "")
        ).with_columns(side=pl.lit(str(name)))
        for side, name in names.items()
    )
    return charts.bars(
        long,
        "pair",
        "share",
        title,
        spec=".1~%",
        low="share_low",
        high="share_high",
        series="side",
        tallest=TALL,
    )
