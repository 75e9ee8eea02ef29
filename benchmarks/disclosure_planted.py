"""One household planted in every analysis: `python -m benchmarks.disclosure_planted [CASE…]`.

Linear programming covers sums. This covers all else, such as quantiles and models, by trying it out. A
household gets a fortune that dwarfs everyone's total, and then three times that. A figure of share/ that
grows with it would give it away. The household also has an id and a category of its own, which no table may
name.
"""

import sys
from itertools import product

import numpy as np
import polars as pl
from scipy.special import expit

import hardship
from hardship.disclosure.release import release

HOMES, ONLY_ONE = 1500, "Lighthouse"
FORTUNES = (3e8, 9e8)


def town(fortune, planted="income"):
    """The first household has the fortune. It lives in a small ward."""
    rng = np.random.default_rng(0)
    ward = np.append(np.zeros(60, int), rng.integers(1, 12, HOMES - 60))
    need = rng.normal(size=HOMES) + rng.normal(0, 0.4, 12)[ward]
    lacks = rng.random((HOMES, 5)) < expit(1.3 * need[:, None] - 0.8)
    amounts = {
        "income": np.exp(10 - 0.4 * need + rng.normal(0, 0.3, HOMES)).round(),
        "savings": np.exp(9 - 0.6 * need + rng.normal(0, 0.5, HOMES)).round(),
    }
    amounts[planted][0] = fortune
    tenure = np.where(need + rng.normal(size=HOMES) > 0, "Tenant", "Owner").tolist()
    return pl.DataFrame(lacks * 1, schema=list("abcde")).with_columns(
        **amounts,
        home=pl.Series([f"{ONLY_ONE} 1", *(f"H{number}" for number in range(1, HOMES))]),
        tenure=pl.Series([ONLY_ONE, *tenure[1:]]),
        ward=np.char.add("W", ward.astype(str)),
        region=np.char.add("R", (ward % 3).astype(str)),
        size=rng.integers(1, 5, HOMES),
    )


def _two_years(rows):
    rng = np.random.default_rng(1)
    changed = (pl.col(item) ^ pl.Series(1 * (rng.random(HOMES) < 0.15)) for item in "abcde")
    growth = pl.Series(rng.lognormal(0.02, 0.1, HOMES))
    later = rows.with_columns(*changed, income=(pl.col("income") * growth).round(), year=2021)
    return pl.concat([rows.with_columns(year=2020), later])


def _measure(rows, **options):
    return hardship.measure_poverty(rows, id="home", income="income", by="ward,region,tenure", **options)


def _changes(rows):
    """Only the second year has the fortune."""
    is_before = (pl.col("year") == 2020) & pl.col("home").str.contains(ONLY_ONE)
    years = _two_years(rows).with_columns(income=pl.when(is_before).then(20_000).otherwise("income"))
    return _measure(years, time="year", line="60%,12000")


def _risk(rows, target, **options):
    return hardship.fit_risk(
        rows, id="home", target=target, items="b,c,d,savings,tenure", audit="region", **options
    )


def _areas(rows, **options):
    census = pl.concat([rows.select("ward", "region", "savings", "tenure", "b")] * 4)
    return hardship.estimate_areas(
        rows, census, id="home", area="ward", within="region", income="income", line="12000", **options
    )


def _dynamics(rows):
    options = {"covariates": "savings,tenure", "starts": 2, "invariance": "none"}
    return hardship.fit_dynamics(_two_years(rows), id="home", time="year", items="a,b,c,d,e", **options)


def _network(rows):
    options = {"adjust": "savings", "subgroups": "savings,tenure", "permutations": 20}
    return hardship.fit_network(rows, id="home", items="a,b,c,d,e", bootstrap=0, stability=0, **options)


def _takeup(rows):
    rows = rows.sort("ward").select("home", "ward", "a", "savings", "tenure", "size")
    ties = pl.concat(
        rows.select(source="home", target=pl.col("home").shift(step).over("ward")) for step in (1, 2, 7)
    )
    return hardship.fit_takeup(rows, ties.drop_nulls(), id="home", target="a", group="ward", repeats=1)


CASES = {
    "measure": ("income", _measure),
    "changes": ("income", _changes),
    "risk-amount": ("income", lambda rows: _risk(rows, "income")),
    "risk-line": (
        "income",
        lambda rows: _risk(rows, "income", line="12000", transfer=2000, income_per="household"),
    ),
    "risk-feature": ("savings", lambda rows: _risk(rows, "a")),
    "risk-amount-feature": ("savings", lambda rows: _risk(rows, "income")),
    "risk-paper": ("income", lambda rows: _risk(rows, "income", recipe="paper")),
    "areas": ("income", _areas),
    "areas-ebp": ("income", lambda rows: _areas(rows, method="ebp")),
    "areas-fh": ("income", lambda rows: _areas(rows, method="fay-herriot")),
    "areas-feature": ("savings", _areas),
    "dynamics": ("savings", _dynamics),
    "network": ("savings", _network),
    "takeup": ("savings", _takeup),
}


def given_away(case, sign=1):
    """How many figures were compared; and those that follow the fortune, or name the household."""
    planted, analyse = CASES[case]
    results = [analyse(town(sign * fortune, planted)) for fortune in FORTUNES]
    first, second = (release(result.output().sheets, result.options) for result in results)
    compared, found = 0, []
    for name, table in first.items():
        if ONLY_ONE in table.data.write_csv():
            found.append(f"{name} names the household")
        texts = table.data.select(~pl.selectors.numeric()).drop("withheld").columns
        copy = pl.int_range(pl.len()).over(texts) if texts else pl.int_range(pl.len())
        one, other = (data.with_columns(copy=copy) for data in (table.data, second[name].data))
        both = one.join(other, [*texts, "copy"], suffix=" after", nulls_equal=True)
        for column in one.select(pl.selectors.numeric()).drop("copy", "iterations", strict=False).columns:
            before, after = pl.col(column), pl.col(f"{column} after")
            pairs = both.drop_nulls([column, f"{column} after"])
            compared += pairs.height
            # In proportion to the fortune or its square, or inversely.
            moved = pairs.filter((after / before).abs().log(3).abs().is_between(0.7, 2.3))
            found += [f"{name}.{column}: {row}" for row in moved.select(*texts, before, after).rows()]
    return compared, found


def main(cases):
    for case, (kind, sign) in product(cases or CASES, {"fortune": 1, "debt": -1}.items()):
        try:
            compared, found = given_away(case, sign)
        except hardship.InputError as refusal:
            print(f"{case}, {kind}: {refusal}")
        else:
            print(f"{case}, {kind}: {len(found)} of {compared:,} figures", *found, sep="\n    ")


if __name__ == "__main__":
    main(sys.argv[1:])
