"""Constraints hold for any input, even where the rows say the opposite."""

import warnings

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick, strict, target_for
from hypothesis import given
from hypothesis import strategies as st
from sklearn.base import is_classifier

from neuralbag import Network, NeuralBagClassifier, NeuralBagRegressor, Periodic, load

pytestmark = strict
GRADES = pd.CategoricalDtype([f"grade {k}" for k in (3, 1, 4, 0, 5, 9, 2, 6, 8, 7)], ordered=True)
SIGNS = {"debt": 1, "day": -1, "grade": 1}
SWEEPS = {
    "debt": np.sinh(np.linspace(-15, 15, 300)),
    "day": pd.date_range("2015-01-01", "2030-01-01", periods=300),
    "grade": pd.Categorical(GRADES.categories, dtype=GRADES),
}


def table(n_rows, seed):
    rng = np.random.default_rng(seed)
    debt, free, day, grade = *rng.normal(size=(2, n_rows)), *rng.integers([[1000], [10]], size=(2, n_rows))
    X = pd.DataFrame({"debt": np.where(free > 2, np.nan, debt), "free": free})
    X["day"], X["grade"] = (
        pd.to_datetime(18_000 + day, unit="D"),
        pd.Categorical.from_codes(grade, dtype=GRADES),
    )
    X["shop"] = rng.integers(12, size=n_rows).astype(str)
    return X, np.exp(np.sin(3 * debt) + debt * free / 2 + np.sin(day / 58) + grade % 3 / 2)


@pytest.fixture(scope="module", params=["default", "classes", "gamma", "own networks", "torch"])
def model(request, tmp_path_factory):
    own = [Network(embedding=Periodic()), Network(hidden=()), Network(hidden=(2,), activation="tanh")]
    settings = {
        "gamma": {"loss": "gamma"},
        "own networks": {"networks": own, "combine": "best"},
        "torch": {"networks": own[:1], "device": "torch:cpu", "max_epochs": 2},
    }.get(request.param, {})
    if request.param == "torch":
        pytest.importorskip("torch")
    kind = NeuralBagClassifier if request.param == "classes" else NeuralBagRegressor
    (X, y), path = table(500, 0), tmp_path_factory.mktemp("monotone") / "model"
    model = quick(kind, **{"networks": None, "n_estimators": 8, "monotonic_cst": SIGNS} | settings)
    model.fit(X, target_for(model, y)).save(path)
    return load(path)


@given(st.integers(1, 999), st.sampled_from(list(SIGNS)), st.sampled_from([1, 30]))
def test_a_prediction_never_moves_the_wrong_way(model, seed, column, spread):
    warnings.filterwarnings("ignore", "Column")  # the sweeps leave the training range on purpose
    rows = table(1, seed)[0].iloc[[0] * len(SWEEPS[column])]
    rows = rows.assign(**{"free": rows.free * spread, column: SWEEPS[column]})
    predicted = model.predict_proba(rows)[:, 1] if is_classifier(model) else model.predict(rows)
    assert model.monotonic_cst == SIGNS
    assert (SIGNS[column] * np.diff(predicted) >= -1e-6 * np.abs(predicted).max()).all()


def test_a_constrained_model_bends_both_ways_and_leaves_other_columns_free():
    rng = np.random.default_rng(0)
    X = rng.uniform(-2, 2, (2000, 3))
    y = np.tanh(3 * X[:, 0]) - X[:, 1] ** 3 / 4 + np.sin(2 * X[:, 2])
    model = NeuralBagRegressor(monotonic_cst=[1, -1, 0], max_epochs=40, random_state=0).fit(
        X[:1000], y[:1000]
    )
    assert model.score(X[1000:], y[1000:]) > 0.99


@pytest.mark.parametrize(
    ("constraints", "message"),
    [
        ({"dept": 1}, "'dept', which is not a column"),
        ({"debt": 2}, "holds 2"),
        ([1, 0], "2 entries for 5 columns"),
        ({"shop": 1}, "'shop', whose levels have no order"),
        ("debt", "not allowed"),
    ],
)
def test_impossible_constraints_are_refused(constraints, message):
    with pytest.raises(ValueError, match=message):
        NeuralBagRegressor(monotonic_cst=constraints).fit(*table(100, 0))


def test_three_classes_have_no_direction():
    with pytest.raises(ValueError, match="a number or two classes"):
        NeuralBagClassifier(monotonic_cst={"debt": 1}).fit(table(99, 0)[0], np.arange(99) % 3)
