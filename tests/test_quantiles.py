"""Quantiles against those of known distributions."""

import warnings

import numpy as np
import pandas as pd
import pytest
from fault_tools import quick, strict
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import stats
from sklearn.metrics import mean_pinball_loss

from neuralbag import NeuralBagRegressor
from neuralbag._cli import run

pytestmark = strict
LEVELS = np.array([0.1, 0.5, 0.9])


def table(kind, n_rows, seed):
    """X, y and the true quantiles."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 2))

    def quantile(level):
        if kind == "mostly zeros":
            chance = 0.2 + 0.18 * X[:, :1]
            return stats.gamma.ppf(np.maximum(level - 1 + chance, 0) / chance, 2) * (2 + X[:, 1:])
        sign = np.sign(X[:, :1])  # the long tail is on one side, or on the other
        return X[:, 1:] + sign * (stats.expon.ppf(np.where(sign > 0, level, 1 - level)) - 1)

    return X, quantile(rng.random((n_rows, 1)))[:, 0], quantile(LEVELS)


@pytest.fixture(scope="module", params=["mostly zeros", "changing skew"])
def fitted(request):
    return request.param, quick(NeuralBagRegressor).fit(*table(request.param, 5000, 0)[:2])


def test_the_pinball_loss_nears_that_of_the_true_quantiles(fitted):
    (X, y, truth), model = table(fitted[0], 20_000, 1), fitted[1]
    for level, ours, true in zip(LEVELS, model.predict_quantiles(X, LEVELS).T, truth.T, strict=True):
        assert mean_pinball_loss(y, ours, alpha=level) < 1.03 * mean_pinball_loss(y, true, alpha=level)
        for half in (X[:, 0] < 0, X[:, 0] > 0):
            assert np.mean((y < ours)[half]) - 0.04 < level < np.mean((y <= ours)[half]) + 0.04


@given(st.lists(st.floats(1e-6, 1 - 1e-6), min_size=1, max_size=9), st.sampled_from([1, 50]))
def test_quantiles_never_cross_and_do_not_depend_on_each_other(fitted, levels, spread):
    X, model = spread * table(fitted[0], 50, 1)[0], fitted[1]
    warnings.filterwarnings("ignore", "Column .* is far out of range")
    found = model.predict_quantiles(X, levels)
    assert (np.diff(found[:, np.argsort(levels)]) >= 0).all()
    assert_allclose(found[:, 0], model.predict_quantiles(X, levels[:1])[:, 0], 1e-12)


def test_intervals_are_quantiles_also_in_onnx(fitted, tmp_path):
    X, model = table(fitted[0], 300, 1)[0], fitted[1]
    (lower, upper), predicted = model.predict_quantiles(X, [0.05, 0.95]).T, model.predict(X)
    expected = np.column_stack([np.minimum(lower, predicted), np.maximum(upper, predicted)])
    assert_allclose(model.predict_interval(X), expected, atol=1e-9)
    onnxruntime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "graph")
    found = onnxruntime.InferenceSession(tmp_path / "graph").run(None, {f"x{j}": X[:, j] for j in range(2)})
    assert_allclose(np.column_stack(found[1:]), expected, atol=1e-3)


@pytest.mark.parametrize("levels", [[], [0], [0.5, 1.0], [90], "median", [[0.5]], [np.nan]])
def test_other_levels_are_refused(fitted, levels):
    with pytest.raises(ValueError, match="between 0 and 1"):
        fitted[1].predict_quantiles(np.zeros((1, 2)), levels)


def test_the_command_line_writes_them(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    X, y, _ = table("changing skew", 100, 0)
    (X := pd.DataFrame(X).add_prefix("x")).to_csv("new.csv", index=False)
    model = quick(NeuralBagRegressor).fit(X, y)
    model.save("m")
    assert run(["predict", "m", "new.csv", "--quantiles", "0.1,0.5,0.9", "--out", "p.csv"]) == 0
    found = pd.read_csv("p.csv")[["quantile_0.1", "quantile_0.5", "quantile_0.9"]]
    assert_allclose(found, model.predict_quantiles(X, LEVELS), 1e-5)
