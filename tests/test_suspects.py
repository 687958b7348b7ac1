import json

import numpy as np
import pandas as pd
import pytest
from sklearn import datasets

from neuralbag import Blocks, Network, NeuralBagClassifier, NeuralBagRegressor
from neuralbag._inspection import suspects as _suspects
from neuralbag._inspection.sample import training_sample
from neuralbag._inspection.suspects import suspects_in

pytestmark = pytest.mark.filterwarnings("ignore:.*near the cap", "ignore:.*left out by no bag")


def suspects(X, y, classes=False, max_epochs=20, **settings):
    kind = NeuralBagClassifier if classes else NeuralBagRegressor
    networks = [Network(hidden=(16,))]
    model = kind(networks=networks, n_estimators=4, max_epochs=max_epochs, random_state=0, **settings)
    model = model.fit(X, y)._model
    return {(found.column, found.kind) for found in suspects_in(model, training_sample(model, X, y))}


@pytest.fixture
def any_model(monkeypatch):
    """Check the columns however little the model learned, so that one epoch will do."""
    monkeypatch.setattr(_suspects, "_LEFT_BY_MODEL", np.inf)


def test_a_function_of_the_target_and_identifiers_are_found():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"area": rng.normal(size=400), "id": np.arange(400), "key": [f"k{i}" for i in range(400)]}
    )
    y = np.exp(X["area"] / 2 + rng.normal(size=400) / 4)
    X["tax"] = (0.2 * y + rng.normal(size=400) / 1000).round(3)
    assert suspects(X, y) == {("tax", "leak"), ("id", "identifier"), ("key", "identifier")}


@pytest.mark.parametrize("kind", ["level", "gap", "number"])
def test_a_column_that_gives_a_rare_class_away_is_found(kind):
    rng = np.random.default_rng(0)
    X, y = pd.DataFrame({"age": rng.normal(size=800)}), rng.random(800) < 0.05
    X["after"] = {
        "level": np.where(y, "closed", rng.choice(["open", "new"], 800)),
        "gap": np.where(y, rng.random(800), np.nan),
        "number": y * rng.uniform(1, 9, 800),
    }[kind]
    assert suspects(X, y, classes=True) == {("after", "leak")}


def test_in_time_order_a_lag_is_no_leak_and_a_copy_is(any_model):
    levels = np.cumsum(np.random.default_rng(0).normal(0.5, size=1001))
    X, y = pd.DataFrame({"lag": levels[:-1], "copy": -levels[1:]}), levels[1:]
    assert suspects(X, y, max_epochs=1, sampling=Blocks(50, 1)) == {("copy", "leak")}


def test_copied_rows_and_a_sorted_target_raise_no_alarm(any_model):
    rng = np.random.default_rng(0)
    X, y = np.column_stack([rng.normal(size=50), rng.integers(2, size=50)]), np.arange(50) // 25
    assert not suspects(X.repeat(70, axis=0), y.repeat(70), classes=True, max_epochs=1)


@pytest.mark.parametrize("name", ["iris", "wine", "breast_cancer", "digits", "diabetes"])
def test_no_alarm_on_scikit_learns_tables(any_model, name):
    assert not suspects(*getattr(datasets, f"load_{name}")(return_X_y=True), name != "diabetes", max_epochs=1)


def test_no_alarm_on_real_tables(any_model, shared):
    for entry in json.loads((shared / "tables" / "index.json").read_text()):
        X = pd.read_csv(shared / "tables" / entry["file"])
        y = X.pop(entry["target"])
        assert not suspects(X, y, entry["task"] != "regression", max_epochs=1), entry["name"]
