"""The measures that `fit` and `evaluate` share, as JSON and as text."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.target import read_labels
from .._inspection.metrics import measures, rarer_class
from .terminal import Page, figure

NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}
_MOST_CLASSES_SHOWN = 30


def measure(
    y: NDArray[Any],
    answers: NDArray[np.float64],
    classes: NDArray[Any] | None,
    weights: NDArray[np.float64] | None = None,
) -> dict[str, Any]:
    """`y` holds numbers, or entries of `classes`."""
    if classes is None:
        return measures(y, answers, None, weights)
    labels, (seen, codes) = classes.tolist(), read_labels(y, len(y))
    codes = np.array([labels.index(label) for label in seen.tolist()])[codes]
    positive = rarer_class(codes, weights) if len(labels) == 2 else None
    found = measures(codes, answers, classes, weights, positive)
    return found | {"classes": labels, "positive": None if positive is None else labels[positive]}


def measure_rows(found: dict[str, Any]) -> dict[str, list[str]]:
    """The name and the figure of each measure that the task has."""
    rows = {key: [name, figure(found[key])] for key, name in NAMES.items() if key in found}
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
