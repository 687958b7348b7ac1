"""Each loss's metrics, against scikit-learn's."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn import metrics

from neuralbag._inspection.metrics import confusion_matrix, metrics_of, threshold_table
from neuralbag._losses import LogLoss, SquaredError

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_numbers_by_hand(unit):
    targets, predictions = np.array([1.0, 3, 5]) * unit, np.array([2.0, 3, 2]) * unit
    found = metrics_of(SquaredError(), predictions, targets, np.array([2.0, 1, 1]))
    assert found.pop("r2") == pytest.approx(0)
    assert found == pytest.approx({"rmse": (11 / 4) ** 0.5 * unit, "mae": 5 / 4 * unit}, rel=1e-12, abs=0)


def test_what_is_undefined_is_none():
    assert metrics_of(SquaredError(), np.zeros(3), np.ones(3), np.ones(3))["r2"] is None
    found = metrics_of(LogLoss(2), np.array([[0.5, 0.5], [0.25, 0.75]]), np.zeros(2, int), np.ones(2))
    assert found["roc_auc"] is found["average_precision"] is None


@given(st.integers(0, 999), st.sampled_from([2, 4]))
def test_classes_with_ties_weights_and_an_absent_class(seed, n_classes):
    rng, present = np.random.default_rng(seed), [0, 1, 3][:n_classes]
    probabilities = rng.dirichlet(np.ones(n_classes), 12)[rng.integers(12, size=80)]
    targets, weights = rng.choice(present, 80), rng.uniform(0.1, 3, 80)
    ranked = present if n_classes > 2 else [np.bincount(targets, weights).argmin()]
    labelled, likeliest = {"labels": range(n_classes), "sample_weight": weights}, probabilities.argmax(axis=1)

    def mean(metric):
        return np.mean([metric(targets == c, probabilities[:, c], sample_weight=weights) for c in ranked])

    assert metrics_of(LogLoss(n_classes), probabilities, targets, weights) == pytest.approx(
        {
            "log_loss": metrics.log_loss(targets, probabilities, **labelled),
            "accuracy": metrics.accuracy_score(targets, likeliest, sample_weight=weights),
            "roc_auc": mean(metrics.roc_auc_score),
            "average_precision": mean(metrics.average_precision_score),
        }
    )
    expected = metrics.confusion_matrix(targets, likeliest, **labelled)
    assert confusion_matrix(likeliest, targets, weights, n_classes) == pytest.approx(expected)


def test_thresholds_are_inclusive():
    rng = np.random.default_rng(0)
    stated, weights = rng.integers(10, size=200) / 10, rng.uniform(1, 2, 200)
    positive = rng.random(200) < stated / 2
    for cut in threshold_table(stated, positive, weights):
        pair = positive, stated >= cut.threshold
        assert cut.recall == pytest.approx(metrics.recall_score(*pair, sample_weight=weights))
        if cut.threshold > 0.9:
            assert cut.precision is None
        else:
            assert cut.precision == pytest.approx(metrics.precision_score(*pair, sample_weight=weights))
