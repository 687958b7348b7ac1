import json

import numpy as np
import pytest
from sklearn import metrics

from neuralbag._inspection.metrics import measures, threshold_table

pytestmark = pytest.mark.filterwarnings("error")


@pytest.mark.parametrize("unit", [1, 1e200, 1e-200])
def test_numbers_by_hand_without_the_unanswered_row(unit):
    targets, answers = np.array([1.0, 3, 9, 5]) * unit, np.array([2.0, 3, np.nan, 2]) * unit
    found = measures(targets, answers, None, np.array([2.0, 1, 1, 1]))
    expected = {"rmse": (11 / 4) ** 0.5 * unit, "mae": 5 / 4 * unit, "r2": 0}
    assert found["r2"] == pytest.approx(expected.pop("r2"))
    assert {name: found[name] for name in expected} == pytest.approx(expected, rel=1e-12, abs=0)


def test_what_is_undefined_is_none():
    assert measures(np.ones(3), np.zeros(3), None)["r2"] is None
    assert set(measures(np.ones(3), np.full(3, np.nan), None).values()) == {None}
    found = measures(np.zeros(2), np.array([[0.5, 0.5], [0.25, 0.75]]), np.array(["a", "b"]))
    assert found["roc_auc"] is found["average_precision"] is None
    assert found["confusion_matrix"] == [[1, 1], [0, 0]]


def test_an_absent_class_is_left_out_of_the_means():
    rng = np.random.default_rng(0)
    answers, targets = rng.dirichlet(np.ones(4), 60).astype(np.float32), rng.choice([0, 1, 3], 60)
    found = json.loads(json.dumps(measures(targets, answers, np.arange(4))))
    pairs = [answers[targets == c, c][:, None] > answers[targets != c, c] for c in (0, 1, 3)]
    assert found["roc_auc"] == pytest.approx(np.mean([pair.mean() for pair in pairs]))
    assert found["log_loss"] == pytest.approx(-np.log(answers[np.arange(60), targets]).mean())
    assert np.sum(found["confusion_matrix"], axis=1).tolist() == np.bincount(targets).tolist()


def test_thresholds_are_inclusive_and_for_the_rarer_class():
    rng = np.random.default_rng(0)
    first, weights = rng.integers(10, size=200) / 10, rng.uniform(1, 2, 200)
    targets, answers = 1 * (rng.random(200) > first / 2), np.column_stack([first, 1 - first])
    for cut in threshold_table(targets, answers, weights=weights):
        pair = targets == 0, first >= cut.threshold
        assert cut.recall == pytest.approx(metrics.recall_score(*pair, sample_weight=weights))
        if cut.threshold > 0.9:
            assert cut.precision is None
        else:
            assert cut.precision == pytest.approx(metrics.precision_score(*pair, sample_weight=weights))
    expected = metrics.average_precision_score(targets == 0, first)
    assert measures(targets, answers, np.arange(2))["average_precision"] == pytest.approx(expected)
