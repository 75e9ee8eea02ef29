"""Risk and take-up models saved by earlier releases, whole and damaged."""

import gzip
import json
from contextlib import suppress
from pathlib import Path

import numpy as np
import polars as pl
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hardship import InputError, load
from tests.damage import damage

TESTS = Path(__file__).parent
INPUTS = {"risk": ["households.csv"], "takeup": ["nodes.csv", "edges.csv"]}
STORED = {
    "risk": ["blend", "model", "multiple", "paper", "numeric"],
    "takeup": ["logistic", "forest", "boosting"],
}
MODELS = [(kind, name) for kind, names in STORED.items() for name in names]


def stored(kind, name):
    return json.loads(gzip.decompress((TESTS / kind / "models" / f"{name}.json.gz").read_bytes()))


def scored(kind, model, folder):
    (folder / "model.json").write_text(json.dumps(model))
    return load(folder).score(*(TESTS / kind / "models" / file for file in INPUTS[kind])).rows


@pytest.mark.parametrize(("kind", "name"), MODELS)
def test_stored_models_give_their_stored_predictions(tmp_path, kind, name):
    expected = pl.read_csv(TESTS / kind / "models" / f"{name}.csv")
    np.testing.assert_allclose(
        scored(kind, stored(kind, name), tmp_path)[expected.columns], expected, atol=1e-5
    )


@settings(max_examples=120)
@given(st.randoms(use_true_random=False))
def test_a_damaged_model_scores_or_is_refused(tmp_path_factory, random):
    kind, name = random.choice(MODELS)
    with suppress(InputError):
        rows = scored(kind, damage(stored(kind, name), random), tmp_path_factory.getbasetemp())
        assert rows["prediction" if kind == "risk" else "p_none"].is_finite().all()
