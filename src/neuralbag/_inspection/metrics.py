"""The usual metrics of predictions against their targets, as plain numbers and lists."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import Loss

THRESHOLDS = (0.01, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.9, 0.95, 0.99)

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


def confusion_matrix(
    choices: NDArray[np.intp], targets: NDArray[Any], weights: Floats | None, n_classes: int
) -> NDArray[Any]:
    """A row for each true class, and a column for each predicted one."""
    return np.bincount(targets * n_classes + choices, weights, n_classes**2).reshape(n_classes, n_classes)


def threshold_table(
    probabilities: Floats, positive: NDArray[np.bool_], weights: Floats, also: Iterable[float] = ()
) -> list[Cut]:
    """Precision and recall at each of THRESHOLDS, from one class's probabilities and its rows."""
    return [cut_at(at, probabilities >= at, positive, weights) for at in sorted({*THRESHOLDS, *also})]


def cut_at(threshold: float, chosen: NDArray[np.bool_], positive: NDArray[np.bool_], weights: Floats) -> Cut:
    flagged, wanted, found = (float(np.sum(weights * rows)) for rows in (chosen, positive, chosen & positive))
    shares = _share(found, flagged), _share(found, wanted), _share(2 * found, flagged + wanted)
    return Cut(threshold, flagged / float(weights.sum()), *shares)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None
