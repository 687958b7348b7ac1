"""The usual metrics of predictions against their targets, as plain numbers and lists."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import Loss

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
METRIC_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "rmsle": "RMSLE",
    "deviance": "mean deviance",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Cut:
    """What comes of predicting the positive class wherever its probability is at least `threshold`."""

    threshold: float
    flagged: float  # the share of rows predicted positive
    precision: float | None  # None if no row is flagged
    recall: float | None  # None if no row is positive
    f1: float | None


def metrics_of(loss: Loss, predictions: Floats, targets: NDArray[Any], weights: Floats) -> dict[str, Any]:
    """Of numbers, or of probabilities against class codes."""
    return loss.metrics(predictions.reshape(len(targets), -1), targets, weights)


def confusion_matrix(probabilities: Floats, targets: NDArray[Any], weights: Floats | None) -> NDArray[Any]:
    """A row for each true class, and a column for each likeliest one."""
    n_classes = probabilities.shape[1]
    cells = targets * n_classes + probabilities.argmax(axis=1)
    return np.bincount(cells, weights, n_classes**2).reshape(n_classes, n_classes)


def threshold_table(probabilities: Floats, positive: NDArray[np.bool_], weights: Floats) -> list[Cut]:
    """Precision and recall at each of THRESHOLDS, from one class's probabilities and its rows."""
    total, wanted, cuts = float(weights.sum()), float(weights[positive].sum()), []
    for threshold in THRESHOLDS:
        chosen = probabilities >= threshold
        flagged, found = float(weights[chosen].sum()), float(weights[chosen & positive].sum())
        shares = _share(found, flagged), _share(found, wanted), _share(2 * found, flagged + wanted)
        cuts.append(Cut(threshold, flagged / total, *shares))
    return cuts


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
