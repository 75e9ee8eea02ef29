import polars as pl
import pytest

from hardship import read_table
from hardship.errors import InputError
from hardship.learning.encoding import Encoder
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
