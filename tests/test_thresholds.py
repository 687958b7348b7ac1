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
from neuralbag._inspection.decisions import tenths
from neuralbag._model.tradeoff import learn_tradeoff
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


@given(st.integers(0, 999), st.sampled_from(["f1", "balanced_accuracy", COSTS]), st.integers(0, 1))
def test_no_other_line_is_better_under_ties_and_weights(seed, rule, positive):
    rng = np.random.default_rng(seed)
    scores, weights = rng.integers(8, size=40) / 8, rng.uniform(0.1, 3, 40)
    actual = np.append([True, False], rng.random(38) < scores[2:])
    of_second, codes = (scores, 1 * actual) if positive else (1 - scores, 1 - actual)
    tradeoff = learn_tradeoff(of_second, codes, weights, weights > 0, 0.5, 1)
    chosen = tradeoff.best(threshold_from(rule), positive)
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
    model = quick(NeuralBagClassifier, threshold=0.1, pos_label=["no", "yes"][positive])
    model.fit(X, Y).to_onnx(tmp_path / "model.onnx")
    feed = {f"x{j}": X[:, j].copy() for j in range(3)}
    labels = onnxruntime.InferenceSession(tmp_path / "model.onnx").run(["label"], feed)[0]
    assert_array_equal(labels, model.predict(X))
    assert_array_equal(labels == model.classes_[positive], model.predict_proba(X)[:, positive] >= 0.1)
    assert model.threshold_ == 0.1


FRAUD = np.where(Y == "yes", "fraud", "legit")


@pytest.mark.parametrize("rule", ["f1", "balanced_accuracy", COSTS])
def test_a_rule_never_serves_the_commoner_class_unasked(rule):
    with pytest.raises(ValueError, match=r"would serve 'legit'.* pos_label='fraud'"):
        quick(NeuralBagClassifier, threshold=rule).fit(X, FRAUD)
    model = quick(NeuralBagClassifier, threshold=rule, pos_label="fraud").fit(X, FRAUD)
    scores, actual = model.oob_decision_function_[:, 0], FRAUD == "fraud"
    best = max(worth(rule, actual, scores >= line, None) for line in scores[actual])
    assert worth(rule, actual, scores >= model.threshold_, None) == pytest.approx(best)
    assert metrics.recall_score(FRAUD, model.predict(X), pos_label="fraud") > 0.5
    found = model.explain(X[:3])
    assert found.base_values + found["values"].sum(axis=1) == pytest.approx(model.predict_proba(X[:3])[:, 0])


@pytest.mark.parametrize("labels", [(0, 1), (-1, 1), (False, True), (0.0, 1.0)])
def test_one_and_true_are_positive_even_when_commoner(labels):
    y = np.where(Y == "yes", *labels)
    model = quick(NeuralBagClassifier, threshold="f1", max_epochs=2).fit(X, y)
    assert_array_equal(model.predict(X) == 1, model.predict_proba(X)[:, 1] >= model.threshold_)


def test_a_pos_label_that_is_no_class_is_refused():
    with pytest.raises(ValueError, match=r"pos_label='Fraud' is not among the classes \['fraud', 'legit'\]"):
        NeuralBagClassifier(pos_label="Fraud").fit(X, FRAUD)


@pytest.mark.parametrize("rule", [0.1, "f1", COSTS, None])
def test_set_threshold_gives_the_model_of_a_fit_with_that_rule(rule, tmp_path):
    refitted = quick(NeuralBagClassifier, threshold=rule, pos_label="fraud").fit(X, FRAUD)
    quick(NeuralBagClassifier, threshold=0.7, pos_label="fraud").fit(X, FRAUD).save(tmp_path / "model")
    load(tmp_path / "model").set_threshold(rule).save(tmp_path / "model")
    model = load(tmp_path / "model")
    assert (model.threshold, model.threshold_) == (rule, pytest.approx(refitted.threshold_))
    assert model.oob_score_ == pytest.approx(refitted.oob_score_)
    assert model._model.info.metrics == pytest.approx(refitted._model.info.metrics)
    assert_array_equal(model.predict(X), refitted.predict(X))
    with pytest.raises(AttributeError, match=r"Call set_threshold\(0.1\)"):
        model.threshold_ = 0.1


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
