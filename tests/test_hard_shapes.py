"""Tables whose shape plain networks miss, beside the better of boosted trees and a lasso."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingRegressor
from sklearn.linear_model import LassoCV, LinearRegression
from sklearn.metrics import root_mean_squared_error

from neuralbag import NeuralBagRegressor, load
from neuralbag._encoding.encoding import learn_encoding
from neuralbag._encoding.views import learn_views
from neuralbag._fit.portfolio import QUICK


def errors(X, y, n_rows, *peers, plain=None):
    """Ours, and the best peer's on `plain` or on X."""
    tables = [X, *[X if plain is None else plain] * len(peers)]
    found = [
        root_mean_squared_error(y[n_rows:], model.fit(own[:n_rows], y[:n_rows]).predict(own[n_rows:]))
        for model, own in zip([NeuralBagRegressor(random_state=0), *peers], tables, strict=True)
    ]
    return found[0], min(found[1:])


@pytest.mark.filterwarnings("error:Column")  # new rows have the code as often
@pytest.mark.parametrize(("code", "share"), [(999_999, 0.3), (-1e12, 0.6), (999, 0.3)])
def test_a_code_for_missing_erases_no_column(code, share):
    rng = np.random.default_rng(0)
    ages, coded = rng.uniform(18, 80, 2000), rng.random(2000) < share
    y = np.where(coded, 0, 5 * np.sin(ages / 10)) + rng.normal(0, 0.5, 2000)
    X = np.column_stack([np.where(coded, code, ages), rng.normal(size=2000)])
    ours, theirs = errors(X, y, 1000, HistGradientBoostingRegressor())
    assert ours < 1.25 * theirs


def test_ordered_grades_keep_their_order():
    rng = np.random.default_rng(0)
    codes, names = rng.integers(100, size=1300), [f"grade {k}" for k in rng.permutation(100)]
    X, y = (
        pd.DataFrame({"grade": pd.Categorical.from_codes(codes, names, True)}),
        codes / 10 + rng.normal(size=1300),
    )
    ours, theirs = errors(X, y, 300, LinearRegression(), plain=codes[:, None])
    assert ours < 1.1 * theirs


def test_three_columns_among_two_thousand():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(600, 2000))
    ours, theirs = errors(X, X[:, :3] @ [2, -1.5, 1] + rng.normal(0, 0.5, 600), 100, LassoCV(cv=3, eps=0.02))
    assert ours < 1.25 * theirs


def test_five_columns_among_a_thousand():
    rng = np.random.default_rng(0)
    X = rng.uniform(size=(2000, 1001))
    a, b, c, d, e = X.T[:5]
    y = 10 * np.sin(np.pi * a * b) + 20 * (c - 0.5) ** 2 + 10 * d + 5 * e + rng.normal(size=2000)
    ours, theirs = errors(X, y, 1000, HistGradientBoostingRegressor(), plain=X[:, :100])  # an easier task
    assert ours < 1.25 * theirs


def test_a_target_that_follows_a_heavy_tailed_number():
    rng = np.random.default_rng(0)
    x = np.exp(2 * rng.normal(size=3000))
    x = x[x <= x[:1000].max()]
    ours, theirs = errors(x[:, None], x + rng.normal(0, 0.3, len(x)), 1000, LinearRegression())
    assert ours < 1.25 * theirs


def test_beyond_the_training_range_the_line_is_followed_or_the_intervals_say_so():
    rng = np.random.default_rng(0)
    x = np.r_[rng.uniform(0, 10, 500), rng.uniform(10, 20, 500)]
    y = 3 * x + rng.normal(size=1000)
    lower, upper = (
        NeuralBagRegressor(random_state=0).fit(x[:500, None], y[:500]).predict_interval(x[500:, None]).T
    )
    assert np.mean((lower <= y[500:]) & (y[500:] <= upper)) > 0.8


def test_views_are_ranks_lines_counts_and_crosses():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(
        {"x": rng.lognormal(0, 1.5, 3000), "a": rng.zipf(1.5, 3000) % 12, "b": rng.integers(4, size=3000)}
    )
    encoding = learn_encoding(X, ["a", "b"])
    inputs = encoding.encode(X)
    wide = learn_views(encoding, inputs, ["ranks", "linear", "counts", "crosses"]).widen(inputs)
    expected = [np.log(X.x), X.x, np.log(X.a.map(X.a.value_counts()))]
    for found, wanted, least in zip(wide.numbers.T[1:], expected, (0.995, 0.99999, 0.99999), strict=True):
        assert np.corrcoef(found, wanted)[0, 1] > least and abs(found.mean()) < 0.05 < 0.9 < found.std() < 1.1
    assert (X.assign(cross=wide.codes[:, 2]).groupby("cross")[["a", "b"]].nunique().loc[1:] == 1).all(
        axis=None
    )


def test_every_view_goes_through_the_file_and_the_graph(tmp_path):
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.lognormal(size=400), "a": rng.integers(12, size=400).astype(str)})
    X["b"] = pd.Categorical.from_codes(rng.integers(4, size=400), list("dcba"), ordered=True)
    network = replace(QUICK, views=("scaled", "ranks", "linear", "counts", "crosses"))
    model = NeuralBagRegressor(networks=[network], n_estimators=4, random_state=0).fit(X, X.x + X.b.cat.codes)
    views, X = model._model.ensemble.views, X.assign(x=3 * X.x - 1)
    assert views.ranks and views.linear and views.counts and views.crosses
    model.save(tmp_path / "model")
    assert (load(tmp_path / "model").predict(X) == model.predict(X)).all()
    onnxruntime = pytest.importorskip("onnxruntime")
    model.to_onnx(tmp_path / "graph")
    feed = {"x": X.x.to_numpy(), "a": X.a.to_numpy(object), "b": X.b.to_numpy(object)}
    assert_allclose(
        onnxruntime.InferenceSession(tmp_path / "graph").run(None, feed)[0], model.predict(X), atol=1e-3
    )
