"""Thresholds against brute force over the out-of-bag probabilities, and wherever a model travels."""

from types import SimpleNamespace

import numpy as np
import pytest
from fault_tools import numbers, quick, strict
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal
from sklearn import metrics

from neuralbag import NeuralBagClassifier, load
from neuralbag._inspection.decisions import best_threshold, tenths
from neuralbag._parameters import threshold_from

pytestmark = strict
X, SCORES = numbers(900)
Y = np.where(SCORES + np.random.default_rng(1).normal(0, 0.7, 900) > 1.4, "yes", "no")
COSTS = {"false_positive": 1, "false_negative": 8}


def worth(rule, actual, flagged, weights):
    if rule == "f1":
        return metrics.f1_score(actual, flagged, sample_weight=weights, zero_division=0)
    if rule == "balanced_accuracy":
        return metrics.balanced_accuracy_score(actual, flagged, sample_weight=weights)
    return -np.average(1 * (flagged & ~actual) + 8 * (actual & ~flagged), weights=weights)


@given(st.integers(0, 999), st.sampled_from(["f1", "balanced_accuracy", COSTS]))
def test_no_other_line_is_better_under_ties_and_weights(seed, rule):
    rng = np.random.default_rng(seed)
    scores, weights = rng.integers(8, size=40) / 8, rng.uniform(0.1, 3, 40)
    actual = np.append([True, False], rng.random(38) < scores[2:])
    chosen = best_threshold(threshold_from(rule), scores, actual, weights)
    best = max(worth(rule, actual, scores >= line, weights) for line in np.arange(9) / 8)
    assert worth(rule, actual, scores >= chosen, weights) == pytest.approx(best)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_costs_choose_on_out_of_bag_rows_and_change_no_probability(class_weight, tmp_path):
    weights = np.arange(900) % 3
    plain, model = (
        quick(NeuralBagClassifier, class_weight=class_weight, threshold=rule).fit(X, Y, weights)
        for rule in (None, COSTS)
    )
    assert_array_equal(model.predict_proba(X), plain.predict_proba(X))
    scores, actual = model.oob_decision_function_[:, 1], Y == "yes"
    cost = -worth(COSTS, actual, scores >= model.threshold_, weights)
    assert cost == pytest.approx(min(-worth(COSTS, actual, scores >= line, weights) for line in scores))
    assert model._model.info.metrics["cost"] == pytest.approx(cost) and plain.threshold_ == 0.5
    assert model.oob_score_ == pytest.approx(
        np.average((scores >= model.threshold_) == actual, None, weights)
    )
    model.save(tmp_path / "model")
    loaded = load(tmp_path / "model")
    assert (loaded.threshold, loaded.threshold_) == (COSTS, model.threshold_)
    assert_array_equal(loaded.predict(X) == "yes", model.predict_proba(X)[:, 1] >= model.threshold_)


@pytest.mark.parametrize("positive", [0, 1])
def test_onnx_draws_the_same_line(positive, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    model = quick(NeuralBagClassifier, threshold=0.1)
    model._positive = positive
    model.fit(X, Y).to_onnx(tmp_path / "model.onnx")
    feed = {f"x{j}": X[:, j].copy() for j in range(3)}
    labels = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["label"], feed)[0]
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(labels == model.classes_[positive], model.predict_proba(X)[:, positive] >= 0.1)
    assert_array_equal(labels == "yes", model.predict_proba(X)[:, 1] >= model.threshold_)


@pytest.mark.parametrize(
    "rule", [1.5, np.nan, True, "F1", [0.2], {"false_positive": 1}, COSTS | {"false_positive": -1}, {1: 2}]
)
def test_a_wrong_rule_is_refused(rule):
    with pytest.raises(ValueError, match=r"threshold=.* is not allowed"):
        NeuralBagClassifier(threshold=rule).fit(X, Y)


def test_three_classes_have_no_threshold():
    with pytest.raises(ValueError, match="two classes, and the target has 3"):
        NeuralBagClassifier(threshold="f1").fit(X, np.arange(900) % 3)
    assert "lift" not in quick(NeuralBagClassifier).fit(X, np.arange(900) % 3)._model.info.metrics


def test_tied_rows_share_their_amount_among_the_tenths():
    counts = SimpleNamespace(target=SimpleNamespace(n_classes=0))
    found = tenths(counts, np.array([1.0, 5, 1, 1]), np.array([8.0, 2, 0, 0]), np.array([2.0, 2, 3, 3]))
    assert [tenth.predicted for tenth in found] == pytest.approx([5] * 2 + [1] * 8)
    assert [tenth.share_so_far for tenth in found] == pytest.approx(np.arange(1, 11) / 10)
