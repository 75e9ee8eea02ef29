"""Models that an earlier release saved, from the demo's simulated town: every release must open them."""

import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyreadstat
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from polars.testing import assert_frame_equal

from hardship import InputError, load, rank_classes
from tests.damage import damage

MODELS = Path(__file__).parent / "models"
WAYS = ("questionnaire", "classifier", "network")


@pytest.mark.parametrize("using", WAYS)
@pytest.mark.parametrize("name", ["rules", "plain"])
def test_stored_models_give_their_stored_predictions(name, using):
    rows = load(MODELS / f"{name}.json").score(MODELS / "people.csv", using=using).rows
    stored = pl.read_csv(MODELS / "predictions.csv", infer_schema_length=None).filter(model=name, using=using)
    assert_frame_equal(rows, stored[rows.columns], check_dtypes=False, abs_tol=1e-5)


def test_a_studys_folder_names_its_models(tmp_path):
    (folder := tmp_path / "private" / "classes").mkdir(parents=True)
    (folder / "model.json").write_bytes((MODELS / "plain.json").read_bytes())
    with pytest.raises(InputError, match=r"one of its models: .*classes"):
        load(tmp_path)
    assert load(folder).kind == "classes"


@settings(max_examples=120)
@given(st.randoms(use_true_random=False))
def test_a_damaged_model_scores_or_is_refused(tmp_path_factory, random):
    """The model holds a rules file too, so this also damages rules."""
    model = json.loads((MODELS / "rules.json").read_text())
    part = random.choice([*model, *WAYS, *["rules"] * 6])
    damage(model, random, part)
    file = tmp_path_factory.getbasetemp() / "damaged.json"
    file.write_text(json.dumps(model))
    with suppress(InputError):
        rows = load(file).score(MODELS / "people.csv", using=part if part in WAYS else None).rows
        assert rows.height == 40
        assert set(rows["class"]) <= {"high", "medium", "low", None}


@pytest.mark.parametrize("rules", [None, {"indicators": {"a": {}, "b": {}, "c": {"above": 1}}}])
def test_bare_codes_mean_what_they_meant_in_the_labelled_file(tmp_path, rules):
    frame = pd.DataFrame(np.random.default_rng(0).integers(1, 3, (200, 3)), columns=list("abc"))
    labels = {name: {1: "No", 2: "Yes"} for name in frame}
    pyreadstat.write_sav(frame, tmp_path / "x.sav", variable_value_labels=labels, missing_ranges={"c": [9]})
    model = rank_classes(tmp_path / "x.sav", rules=rules, draws=200, questions=3).with_questionnaire().model
    rows = model.score(pl.DataFrame({"a": [1, 1], "b": [1, 1], "c": [1, 9]})).rows
    assert rows["class", "answered"].rows() == [("low", 3), ("low", 2)]
