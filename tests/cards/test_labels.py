"""A range of codes is asked in its value labels."""

import numpy as np
import polars as pl

from hardship.options import ReadOptions
from hardship.rules.degrees import labelled_degrees
from hardship.rules.model import Rules
from hardship.tables import as_table


def test_a_range_offers_no_second_dont_know():
    labels = {"floor=11": "earth", "floor=12": "dung", "floor=34": "cement", "floor=98": "Don't know"}
    table = as_table(pl.DataFrame({"floor": np.tile([11, 34], 5)}), ReadOptions.parse({"labels": labels}))

    def offered(*deprived):
        rule = {"deprived": ["11-19", *deprived], "not_deprived": ["20-99"]}
        return labelled_degrees(
            table, "floor", "floor", Rules.model_validate({"indicators": {"floor": rule}})
        )

    assert offered() == {"11": 1, "12": 1, "34": 0}
    assert offered(98) == offered() | {"98": 1}
