"""The metrics that `fit` and `evaluate` share, as JSON and as text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._inspection.decisions import all_metrics
from .._inspection.metrics import confusion_matrix
from .._inspection.sample import read_targets
from .._losses.classes import rarer_class
from .._model.info import METRIC_NAMES, loss_name
from .._model.model import Model
from .terminal import Page, figure

_MOST_CLASSES_SHOWN = 30
_NAMES = METRIC_NAMES | {
    "lift": "lift in the top tenth",
    "predicted_total": "predicted total",
    "actual_total": "actual total",
    "flagged": "share flagged",
    "precision": "precision",
    "recall": "recall",
    "cost": "cost for each row",
}


def metrics_json(
    model: Model,
    predictions: NDArray[np.float64],
    y: Any,
    weights: NDArray[np.float64] | None,
    exposures: NDArray[np.float64],
) -> dict[str, Any]:
    """`y` holds numbers or labels. Rows whose prediction is NaN are skipped.

    If there are `exposures`, the figures are those of the rate, weighted by them.
    """
    if exposures.size:
        predictions, y, weights = (
            predictions / exposures,
            y / exposures,
            exposures * (1 if weights is None else weights),
        )
    known = ~np.isnan(predictions.reshape(len(y), -1)[:, 0])
    targets, predictions = read_targets(model, y, len(y))[known], predictions[known]
    weights = None if weights is None else weights[known]
    found: dict[str, Any] = {"loss_name": loss_name(model.target.loss)}
    found |= all_metrics(model, predictions, targets, np.ones(len(targets)) if weights is None else weights)
    if model.target.classes is None:
        return found
    labels = model.target.classes.tolist()
    matrix = confusion_matrix(model.choices(predictions), targets, weights, len(labels))
    found |= {"confusion_matrix": matrix.tolist(), "classes": labels, "positive": None}
    if len(labels) == 2:
        found["positive"] = labels[rarer_class(targets, weights)]
        found |= {"threshold": model.cutoff, "flagged_class": labels[model.positive]}
    return found


def metric_rows(found: dict[str, Any]) -> dict[str, list[str]]:
    """The name and the figure of each metric that the task has, with the model's loss first."""
    names, rows = _NAMES | {"deviance": found["loss_name"]}, {}
    for key in filter(names.__contains__, found):
        if key == "flagged":
            rows["threshold"] = [f"threshold for {found['flagged_class']}", figure(found["threshold"])]
        rows[key] = [names[key], figure(found[key])]
    if found.get("positive") is not None:
        rows["average_precision"][0] += f" for {found['positive']}"
    if "cost" in rows:
        rows["cost"][1] += f" ({figure(found['constant_cost'])} without a model)"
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
