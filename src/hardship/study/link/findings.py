"""What linking came across, for the report and for the analyst to chase."""

from collections import Counter, defaultdict
from dataclasses import dataclass, field

import numpy as np
import polars as pl

MOST_EXAMPLES = 10_000
READ = "rows read"


@dataclass
class Findings:
    counts: Counter[tuple[str, str]] = field(default_factory=Counter)
    """By source and finding."""
    examples: dict[tuple[str, str], set[str]] = field(default_factory=lambda: defaultdict(set))

    def add(self, source: str, finding: str, count: int | np.integer) -> None:
        if count:
            self.counts[source, finding] += int(count)

    def add_ids(self, source: str, finding: str, ids: pl.Series) -> None:
        self.add(source, finding, len(ids))
        known = self.examples[source, finding]
        if len(ids) and len(known) < MOST_EXAMPLES:
            known.update(ids.drop_nulls().unique().cast(pl.String).sort().head(MOST_EXAMPLES - len(known)))

    def table(self) -> pl.DataFrame:
        sources = list(dict.fromkeys(source for source, _ in self.counts))
        rows = [(*key, count) for key, count in self.counts.items()]
        rows.sort(key=lambda row: (sources.index(row[0]), row[1] != READ, row[1]))
        return pl.DataFrame(
            rows, {"source": pl.String, "finding": pl.String, "count": pl.Int64}, orient="row"
        )

    def ids(self) -> pl.DataFrame:
        rows = sorted((*key, value) for key, values in self.examples.items() for value in values)
        return pl.DataFrame(rows, dict.fromkeys(("source", "finding", "id"), pl.String), orient="row")
