"""The metrics that `fit` and `evaluate` share, as JSON and as text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inspection.metrics import METRIC_NAMES, confusion_matrix, metrics_of
from .._inspection.sample import read_targets
from .._losses.classes import rarer_class
from .._model.model import Model
from .terminal import Page, figure

_MOST_CLASSES_SHOWN = 30


def metrics_json(
    model: Model, predictions: NDArray[np.float64], y: Any, weights: NDArray[np.float64] | None = None
) -> dict[str, Any]:
    """`y` holds numbers or labels. Rows whose prediction is NaN are skipped."""
    known = ~np.isnan(predictions.reshape(len(y), -1)[:, 0])
    targets, predictions = read_targets(model, y, len(y))[known], predictions[known]
    weights = None if weights is None else weights[known]
    found = metrics_of(
        model.target.loss, predictions, targets, np.ones(len(targets)) if weights is None else weights
    )
    if model.target.classes is None:
        return found
    labels, matrix = model.target.classes.tolist(), confusion_matrix(predictions, targets, weights)
    positive = labels[rarer_class(targets, weights)] if len(labels) == 2 else None
    return found | {"confusion_matrix": matrix.tolist(), "classes": labels, "positive": positive}


def metric_rows(found: dict[str, Any]) -> dict[str, list[str]]:
    """The name and the figure of each metric that the task has."""
    rows = {key: [name, figure(found[key])] for key in found if (name := METRIC_NAMES.get(key))}
    if found.get("positive") is not None:
        rows["average_precision"][0] += f" for {found['positive']}"
    return rows


def print_confusion(page: Page, found: dict[str, Any], title: str) -> None:
    if not (matrix := found.get("confusion_matrix")):
        return
    labels = list(map(str, found["classes"]))
    if len(labels) > _MOST_CLASSES_SHOWN:
        page.heading(f"{title}: too large to show for {len(labels):,} classes; --json has it")
        return
    page.heading(f"{title}: actual classes down, predicted across")
    page.table([[label, *map(figure, row)] for label, row in zip(labels, matrix, strict=True)], ["", *labels])
