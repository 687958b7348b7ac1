"""The usual measures of predictions against their targets, as plain numbers and lists."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import metrics

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)
_OF_NUMBERS = ("rmse", "mae", "r2")
_OF_CLASSES = ("log_loss", "accuracy", "roc_auc", "average_precision", "confusion_matrix")

Weights = NDArray[np.float64] | None


@dataclass(frozen=True)
class Cut:
    """What comes of predicting the positive class wherever its probability is at least `threshold`."""

    threshold: float
    flagged: float  # the share of rows predicted positive
    precision: float | None  # None if no row is flagged
    recall: float | None  # None if no row is positive
    f1: float | None


def measures(
    targets: NDArray[Any],
    answers: NDArray[np.float64],
    classes: NDArray[Any] | None,
    weights: Weights = None,
    positive: int | None = None,
) -> dict[str, Any]:
    """Measure numbers, or probabilities against class positions. What is undefined is None.

    Rows with a NaN answer are skipped. With two classes, average precision is that of the class at
    position `positive`, by default the rarer. With more, it and the ROC AUC are plain means over the
    classes that occur, each against the rest. The confusion matrix has a row for each true class.
    """
    targets, answers, weights = _answered(targets, answers, weights)
    if not len(targets):
        return dict.fromkeys(_OF_NUMBERS if classes is None else _OF_CLASSES)
    if classes is None:
        return _of_numbers(targets, answers, weights)
    return _of_classes(targets.astype(np.intp), answers, weights, positive)


def rarer_class(targets: NDArray[Any], weights: Weights = None) -> int:
    """The position of the rarer of two classes; the second if they tie."""
    first, second = np.bincount(np.asarray(targets, np.intp), weights, 2)
    return int(second <= first)


def threshold_table(
    targets: NDArray[Any],
    probabilities: NDArray[np.float64],
    positive: int | None = None,
    weights: Weights = None,
) -> list[Cut]:
    """Precision and recall at each of THRESHOLDS, for the class at position `positive` or the rarer."""
    targets, probabilities, weights = _answered(targets, probabilities, weights)
    if not len(targets):
        return []
    positive = rarer_class(targets, weights) if positive is None else positive
    weights = np.ones(len(targets)) if weights is None else weights
    of_positives = weights * (targets == positive)
    total, wanted, cuts = float(weights.sum()), float(of_positives.sum()), []
    for threshold in THRESHOLDS:
        chosen = probabilities[:, positive] >= threshold
        flagged, found = float(weights[chosen].sum()), float(of_positives[chosen].sum())
        shares = _share(found, flagged), _share(found, wanted), _share(2 * found, flagged + wanted)
        cuts.append(Cut(threshold, flagged / total, *shares))
    return cuts


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _answered(targets: Any, answers: Any, weights: Weights) -> tuple[NDArray[Any], NDArray[Any], Weights]:
    answers = np.asarray(answers, np.float64)
    kept = ~np.isnan(answers if answers.ndim == 1 else answers[:, 0])
    if weights is not None:
        kept &= np.asarray(weights) > 0
        weights = np.asarray(weights, np.float64)[kept]
    return np.asarray(targets)[kept], answers[kept], weights


def _of_numbers(targets: NDArray[Any], answers: NDArray[np.float64], weights: Weights) -> dict[str, Any]:
    # A power of two changes no digit, and keeps the squares of huge or tiny targets in range.
    unit = float(np.ldexp(0.5, np.frexp(max(np.abs(targets).max(), np.abs(answers).max()))[1]))
    pair = targets / unit, answers / unit
    return {
        "rmse": unit * float(metrics.root_mean_squared_error(*pair, sample_weight=weights)),
        "mae": unit * float(metrics.mean_absolute_error(*pair, sample_weight=weights)),
        "r2": float(metrics.r2_score(*pair, sample_weight=weights)) if np.ptp(pair[0]) else None,
    }


def _of_classes(
    targets: NDArray[np.intp], answers: NDArray[np.float64], weights: Weights, positive: int | None
) -> dict[str, Any]:
    labels, likeliest = np.arange(answers.shape[1]), answers.argmax(axis=1)
    ranked = np.unique(targets).tolist()
    if len(ranked) < 2:
        ranked = []
    elif len(labels) == 2:
        ranked = [rarer_class(targets, weights) if positive is None else positive]

    def against_the_rest(measure: Any) -> float | None:
        found = [measure(targets == code, answers[:, code], sample_weight=weights) for code in ranked]
        return float(np.mean(found)) if found else None

    exact = answers / answers.sum(axis=1, keepdims=True)  # float32's rounding would draw a warning
    confusion = metrics.confusion_matrix(targets, likeliest, labels=labels, sample_weight=weights)
    return {
        "log_loss": float(metrics.log_loss(targets, exact, labels=labels, sample_weight=weights)),
        "accuracy": float(np.average(targets == likeliest, weights=weights)),
        "roc_auc": against_the_rest(metrics.roc_auc_score),
        "average_precision": against_the_rest(metrics.average_precision_score),
        "confusion_matrix": confusion.tolist(),
    }
