from datetime import date, timedelta

import numpy as np
import polars as pl
import pytest
from pydantic import ValidationError

from hardship import read_table
from hardship.errors import InputError
from hardship.learning.encoding import Encoded, Encoder, read_as, without_rare
from hardship.learning.features import read_features

TRAINING = pl.DataFrame(
    {
        "age": [20, 40, None, None, 60],
        "tenure": ["rent", "Rent", "own", "own ", "rent"],
        "same": [1] * 5,
        "empty": [None] * 5,
        "since": ["1970-01-02", "1970-01-04"] * 2 + ["1970-01-03"],
    }
)


def learned():
    features = read_features(read_table(TRAINING), TRAINING.columns)
    return Encoder.model_validate_json(Encoder.learn(features, reference=True).model_dump_json())


def test_new_rows_are_encoded_as_the_training_rows_were():
    encoder = learned()
    assert [term.label for term in encoder.terms] == ["age", "age: missing", "tenure: own", "since"]
    new = pl.DataFrame({"Since": ["1970-01-11", None], "tenure": ["boat", "OWN"], "age": [None, "30"]})
    features = encoder.read(read_table(new))
    assert encoder.transform(features).tolist() == [[40, 1, 0, 10], [30, 0, 1, 2]]
    assert encoder.unseen(features) == {"tenure": 1}


def test_absent_columns_and_words_among_numbers_are_refused():
    with pytest.raises(InputError, match="lacks 'age', 'since'"):
        learned().read(read_table(TRAINING.select("tenure")))
    with pytest.raises(InputError, match="'age' should hold numbers"):
        learned().read(read_table(TRAINING.with_columns(age=pl.lit("old"))))


def test_bands_make_a_broken_line_and_gaps_stand_at_the_mean():
    frame = pl.DataFrame({"age": [*range(100), None], "kind": [1] * 60 + [2] * 41})
    features = read_features(read_table(frame), frame.columns, most_codes=12)
    learned = Encoder.learn(features, reference=True, bands=20)
    encoder = Encoder.model_validate_json(learned.model_dump_json())
    matrix, levels = encoder.transform(features), encoder.levels(features)
    assert (encoder.at(levels) == matrix).all()
    assert np.bincount(levels[:, 0]).tolist() == [5] * 20 + [1]
    # Tents that are weighted by their knots give back each band's median.
    assert 2 + matrix[:100, :4] @ [25, 50, 70, 95] == pytest.approx(np.arange(100) // 5 * 5 + 2)
    assert matrix[100, :5] == pytest.approx([*matrix[:100, :4].mean(0), 1])
    new = encoder.read(read_table(pl.DataFrame({"age": [-5, 500, 50], "kind": [7, 1, 2]})))
    assert encoder.transform(new)[:, [3, 5]] == pytest.approx(np.array([[0, 41 / 101], [1, 0], [0, 1]]))


@pytest.mark.parametrize(
    "damage", [{"cuts": [2, 1]}, {"cuts": [1]}, {"fill": [0, 0]}, {"fill": [float("nan")]}]
)
def test_damaged_bands_are_refused(damage):
    whole = {"name": "a", "label": "a", "kind": "number", "cuts": [1, 2], "bands": [[0], [0.5], [1]]}
    assert len(Encoded(**whole).terms) == 1
    with pytest.raises(ValidationError):
        Encoded(**whole | damage)


def test_rare_categories_lose_their_names_and_new_rows_get_the_same_codes():
    frame = pl.DataFrame({"town": ["b"] * 3 + ["a", None] + ["c"] * 2})
    features = read_features(read_table(frame), ["town"])
    known = without_rare(features.columns[0], features.values[:, 0], np.arange(7), 2)
    assert known.values == ["b", "c"]
    again = read_as(read_table(frame.reverse()), [known]).values[::-1, 0]
    np.testing.assert_array_equal([features.values[:, 0], again], [[0, 0, 0, -1, np.nan, 1, 1]] * 2)


def test_with_bands_an_unknown_category_is_a_gap_even_beside_a_single_known_one():
    features = read_features(read_table(pl.DataFrame({"box": ["a", "a", None], "n": 1})), ["box"])
    encoder = Encoder.model_validate_json(Encoder.learn(features, reference=True, bands=20).model_dump_json())
    new = encoder.read(read_table(pl.DataFrame({"box": ["a", "b", None], "n": 1})))
    assert encoder.transform(new).ravel().tolist() == [0, 1, 1]


DAYS = [date(2014, 1, 13) + timedelta(37 * step) for step in range(60)]
SERIALS = [(day - date(1899, 12, 30)).days for day in DAYS]
SPELLED = {layout: [day.strftime(layout) for day in DAYS] for layout in ("%Y-%m-%d", "%d%b%Y", "%b %d, %Y")}
SPELLED["whole numbers"] = [int(day.strftime("%Y%m%d")) for day in DAYS]
SPELLED["all in turn"] = [
    str(ways[step % 5]) for step, ways in enumerate(zip(*SPELLED.values(), SERIALS, strict=True))
]
SPELLED["serials but one"] = [*map(str, SERIALS[:-1]), str(DAYS[-1])]


@pytest.mark.parametrize("spelling", SPELLED)
def test_dates_mean_the_same_in_any_spelling_in_training_and_in_scoring(spelling):
    written, serials = (read_table(pl.DataFrame({"moved": cells})) for cells in (SPELLED[spelling], SERIALS))
    learned = read_features(written, ["moved"])
    assert learned.values[:, 0].tolist() == [(day - date(1970, 1, 1)).days for day in DAYS]
    assert (Encoder.learn(learned).read(serials).values == learned.values).all()
    assert Encoder.learn(read_features(serials, ["moved"])).read(written).values[:, 0].tolist() == SERIALS


@pytest.mark.parametrize(("spelling", "stray"), [("%Y-%m-%d", "soon"), ("whole numbers", 99999999)])
def test_a_stray_value_among_dates_is_refused(spelling, stray):
    with pytest.raises(InputError, match=f"should hold dates, but has '{stray}'"):
        read_features(read_table(pl.DataFrame({"moved": [*SPELLED[spelling], stray]})), ["moved"])


def test_amounts_and_codes_are_not_taken_for_dates():
    rng = np.random.default_rng(0)
    frame = pl.DataFrame({"rupiah": rng.integers(19_000_000, 21_000_000, 60), "income": SERIALS})
    frame = frame.with_columns(code=pl.format("0{}", "income"), zip=pl.format("{}-0001", "income"))
    kinds = [feature.kind for feature in read_features(read_table(frame), frame.columns).columns]
    assert kinds == ["number", "number", "category", "category"]


def test_a_labelled_code_is_no_amount():
    frame = pl.DataFrame({"age": [30, 998, 50], "minutes": [5, 20, 996]})
    labels = {"age=998": "Don't know", "minutes=996": "On the premises"}

    def read(**options):
        return read_features(read_table(frame, labels=labels, **options), frame.columns).values.T

    with pytest.raises(InputError, match=r"amounts of 'minutes'.*add --missing minutes=996\."):
        read()
    np.testing.assert_array_equal(read(missing="minutes=996"), [[30, np.nan, 50], [5, 20, np.nan]])
    np.testing.assert_array_equal(read(missing="minutes=,age="), frame.to_numpy().T)
