"""The page on validity merges its rows without hiding a weak one."""

from benchmarks.condense import HEADER, condensed


def test_sound_rows_merge_into_their_range_and_weak_ones_stay():
    printed = HEADER + (
        "| a rate | towns | 300 | 94.0–95.3% |  |  | bias -0.5 |\n"
        "| a gap | the same | 300 | 96.1% |  |  | bias +0.2 |\n"
        "| a rate | the same, with blanks | 900 | 91.0–95.0% |  |  | bias +2.0 |\n"
        "| a gap | the same | 900 | 92.0% |  |  | bias +3.0 |\n"
    )
    assert condensed(printed).splitlines() == [
        "Data: (1) towns; (2) as (1), with blanks.",
        "",
        "| the report gives | data | runs | covers | note |",
        "|---|---|---|---|---|",
        "| a rate; a gap | 1 |  | 94.0–96.1% | bias -0.5 to +0.2 |",
        "| a rate | 2 | 900 | **91.0–95.0%** | bias +2.0 |",
        "| a gap | 2 | 900 | **92.0%** | bias +3.0 |",
    ]
