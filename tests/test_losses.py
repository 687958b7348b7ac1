"""Counts, costs and prices: each loss against scikit-learn's metric, and in every place a model goes."""

from functools import partial

import numpy as np
import pytest
from fault_tools import quick, strict
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from sklearn import metrics
from sklearn.ensemble import HistGradientBoostingRegressor

from neuralbag import Blocks, NeuralBagRegressor, load
from neuralbag._losses import loss_for
from neuralbag._oob.size import SizeTracker

pytestmark = strict
METRICS = {
    "squared_error": metrics.root_mean_squared_error,
    "absolute_error": metrics.mean_absolute_error,
    "squared_log_error": metrics.root_mean_squared_log_error,
    "poisson": metrics.mean_poisson_deviance,
    "gamma": metrics.mean_gamma_deviance,
    "tweedie": partial(metrics.mean_tweedie_deviance, power=1.5),
}
every_loss = pytest.mark.parametrize("loss", METRICS)


def costs(n_rows, seed=0, decades=0.4):
    """Positive and skewed, with the true mean."""
    rng = np.random.default_rng(seed)
    X = rng.uniform(-1, 1, (n_rows, 3))
    mean = 500 * 10 ** (decades * (X[:, 0] + X[:, 1] ** 2))
    return X, mean * rng.gamma(2, 0.5, n_rows), mean


@pytest.fixture(scope="module", params=METRICS)
def fitted(request):
    return request.param, quick(NeuralBagRegressor, loss=request.param, max_epochs=30).fit(*costs(2000)[:2])


@every_loss
@given(st.integers(0, 99))
def test_metrics_are_scikit_learns(loss, seed):
    actual, predicted, weights = np.random.default_rng(seed).lognormal(3, 2, (3, 30))
    actual[:5] *= loss == "gamma"
    found = loss_for(0, loss).metrics(predicted[:, None], actual, weights)
    assert next(iter(found.values())) == pytest.approx(
        METRICS[loss](actual, predicted, sample_weight=weights)
    )


def test_the_estimate_is_in_the_metrics_units_and_the_fit_nears_the_truth(fitted):
    (loss, model), (X, y, mean) = fitted, costs(20_000, 1)
    best = mean * {"absolute_error": 0.839, "squared_log_error": 0.763}.get(loss, 1)  # of a gamma of shape 2
    measured = METRICS[loss](y, model.predict(X))
    assert measured < 1.02 * METRICS[loss](y, best)
    assert abs(model.oob_loss_ - measured) < 3 * model.oob_loss_se_ < 0.15 * measured
    assert model.oob_score_ == pytest.approx(model.score(X, y), abs=0.06)
    assert model.epoch_curves_[0].losses.min() == pytest.approx(model.oob_loss_, rel=0.02)


def test_importance_and_the_size_curve_use_the_loss(fitted):
    (loss, model), (X, y, _) = fitted, costs(2000)
    shuffled = np.column_stack([np.roll(X[:, 0], 1), X[:, 1:]])
    rise = METRICS[loss](y, model.predict(shuffled)) - METRICS[loss](y, model.predict(X))
    assert model.oob_importance(X, y).importances_mean[0] == pytest.approx(rise, rel=0.25)
    power = 2 if loss.startswith("squared") else 1
    assert model.size_curve_.loss[-1] == pytest.approx(model.oob_loss_**power, rel=0.03)


def test_the_file_and_the_graph_give_the_same_predictions(fitted, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    (loss, model), X = fitted, 3 * costs(200, 1)[0]
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert loaded.loss == loss
    assert_array_equal(loaded.predict_quantiles(X, [0.2, 0.7]), model.predict_quantiles(X, [0.2, 0.7]))
    model.to_onnx(tmp_path / "graph")
    found = onnxruntime.InferenceSession(tmp_path / "graph").run(None, {f"x{j}": X[:, j] for j in range(3)})
    assert_allclose(
        np.column_stack(found), np.column_stack([model.predict(X), model.predict_interval(X)]), 1e-3, 0.1
    )


@every_loss
@pytest.mark.parametrize("how", ["groups", "time", "weights"])
def test_each_loss_works_with_groups_time_and_weights(loss, how):
    X, y, _ = costs(300)
    model = quick(
        NeuralBagRegressor, loss=loss, n_estimators=8, sampling=Blocks() if how == "time" else "folds"
    )
    model.fit(
        X,
        y,
        np.arange(300) % 3 if how == "weights" else None,
        np.arange(300) // 5 if how == "groups" else None,
    )
    assert 0 < model.oob_loss_ < model._model.info.estimate.constant_loss


def test_the_size_rule_sees_what_averaging_gains_under_another_loss():
    rng, deviance = np.random.default_rng(0), loss_for(0, "poisson").pointwise
    y, members = rng.poisson(5, 20_000) * 1.0, 5 * rng.gamma(50, 1 / 50, (8, 20_000))
    tracker = SizeTracker(y, None, 0, deviance)
    for member in members:
        tracker.add(np.arange(len(y)), member)
    curve = tracker.curve()
    assert curve.limit[-1] == pytest.approx(deviance(np.full(len(y), 5.0), y).mean(), rel=0.003)
    assert curve.limit[-1] + curve.variance[-1] / 2 == pytest.approx(curve.loss[1], rel=0.01)


@pytest.mark.parametrize(
    ("loss", "value"), [("poisson", -1), ("tweedie", -0.1), ("gamma", 0), ("squared_log_error", -1)]
)
def test_a_target_outside_the_domain_is_named(loss, value):
    X, y, _ = costs(50)
    with pytest.raises(ValueError, match=f"{value} in row 7 "):
        NeuralBagRegressor(loss=loss).fit(X, np.where(np.arange(50) == 7, value, y))


def test_by_default_a_target_that_spans_decades_is_positive_balanced_and_right_for_typical_rows():
    (X, y, _), (X_new, _, mean) = costs(1500, decades=1.5), costs(3000, 1, 1.5)
    model, peer = NeuralBagRegressor(random_state=0).fit(X, y), HistGradientBoostingRegressor().fit(X, y)
    predicted = model.predict(np.vstack([X_new, 100 * X_new]))
    assert predicted.min() > 0 and np.isfinite(predicted).all()
    # A row's scale is fitted without that row, so one fit's total wanders by most of a percent.
    fits = [model, *(NeuralBagRegressor(random_state=seed).fit(X, y) for seed in range(1, 5))]
    assert np.mean([fit.oob_prediction_.sum() for fit in fits]) == pytest.approx(y.sum(), rel=0.01)
    ours, theirs = (np.median(np.abs(each.predict(X_new) / mean - 1)) for each in (model, peer))
    assert ours < theirs
