"""Everything that the report says, as numbers. Each part has a budget, so no table makes it slow."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.frames import Table, as_table
from .._inspection.cells import texts
from .._inspection.dependence import POINTS, Dependence, dependence
from .._inspection.importance import loss_rises, sensitivities, used_columns
from .._inspection.metrics import Cut, metrics_of, threshold_table
from .._inspection.sample import Sample, training_sample
from .._inspection.suspects import Suspect, suspects_in
from .._losses.classes import rarer_class
from .._model.model import Model
from ..plots._calibration import CalibrationDisplay
from ..plots._drawing import loss_name
from ..plots._importance import ImportanceDisplay
from ..plots._predictions import PredictionDisplay

_WORK = 2e10  # multiplications for each part: a fraction of a second
_SHORTLIST, _REPEATS, _TOP_COLUMNS, _WORST_ROWS, _CONFUSIONS = 24, 5, 6, 10, 8
_LEVEL = 0.9


@dataclass(frozen=True)
class Miss:
    row: int
    actual: Any
    predicted: Any
    by: float  # actual less predicted, or the probability of the actual class
    cells: tuple[str, ...]  # in the most important columns


@dataclass(frozen=True)
class Confusion:
    actual: Any
    predicted: Any
    share: float  # of the actual class's rows


@dataclass(frozen=True, eq=False)
class Evidence:
    """The parts that need the training rows."""

    n_rows: int  # that some bag left out
    n_scored: int  # behind the calibration, the thresholds and the confusions
    n_searched: int  # for the worst
    n_shuffled: int
    metrics: dict[str, Any]
    agreement: PredictionDisplay | CalibrationDisplay
    positive: int | None
    cuts: list[Cut]
    confusions: list[Confusion]
    importance: ImportanceDisplay
    dependences: list[Dependence]
    worst: list[Miss]
    worst_columns: list[str]


@dataclass(frozen=True, eq=False)
class Contents:
    model: Model
    suspects: list[Suspect]
    evidence: Evidence | None


def summarise(model: Model, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Contents:
    table = None if X is None else training_sample(model, X, y, sample_weight)
    evidence = None if table is None else _evidence(as_table(X), table, n_jobs)
    return Contents(model, suspects_in(model, table), evidence)


def _evidence(raw: Table, table: Sample, n_jobs: int | None) -> Evidence:
    model, classes = table.model, table.model.target.classes
    searched = _within(table, 4 * _WORK, least=2_000)
    scored, predictions = searched, searched.predictions(n_jobs)
    misses = _worst(searched, predictions)
    if model.info.question == "later rows":
        scored = _within(table.like_new_rows(), _WORK, least=2_000)
        predictions = scored.predictions(n_jobs)

    importance, ranking, n_shuffled = _importance(table, n_jobs)
    averaged = _within(table, _WORK / (_TOP_COLUMNS * POINTS), least=100, most=1_000)
    shown, columns = ranking[:4], model.encoding.columns
    cells = [texts(raw, j, columns[j], np.array([miss[0] for miss in misses])) for j in shown]
    positive = rarer_class(scored.targets, scored.weights) if model.target.n_classes == 2 else None
    return Evidence(
        n_rows=len(table),
        n_scored=len(scored),
        n_searched=len(searched),
        n_shuffled=n_shuffled,
        metrics=_metrics(scored, predictions),
        agreement=_agreement(scored, predictions, n_jobs),
        positive=positive,
        cuts=[]
        if positive is None
        else threshold_table(predictions[:, positive], scored.targets == positive, scored.weights),
        confusions=_confusions(scored, predictions, classes)
        if classes is not None and positive is None
        else [],
        importance=importance,
        dependences=[dependence(raw, table, averaged, j, n_jobs) for j in ranking[:_TOP_COLUMNS]],
        worst=[Miss(*miss, tuple(column[i] for column in cells)) for i, miss in enumerate(misses)],
        worst_columns=[columns[j].name for j in shown],
    )


def _within(table: Sample, work: float, least: int, most: int = 2**31) -> Sample:
    n_rows = max(table.affordable(work), least)
    # A sample of most of the rows would save little, and could miss the worst.
    return table.subsample(min(len(table) if 1.5 * n_rows > len(table) else n_rows, most))


def _metrics(scored: Sample, predictions: NDArray[np.float64]) -> dict[str, Any]:
    """The fit's own. A model from a format 1 file has none, so there they come from the rows."""
    model = scored.model
    return model.info.metrics or metrics_of(model.target.loss, predictions, scored.targets, scored.weights)


def _agreement(
    scored: Sample, predictions: NDArray[np.float64], n_jobs: int | None
) -> PredictionDisplay | CalibrationDisplay:
    if not (intervals := scored.model.intervals):
        return CalibrationDisplay._of(scored, predictions)
    level = _LEVEL if intervals.residuals.reaches(_LEVEL) else None
    return PredictionDisplay._of(
        scored, level, n_jobs, int(np.clip(scored.affordable(_WORK / 16), 600, 10_000))
    )


def _importance(table: Sample, n_jobs: int | None) -> tuple[ImportanceDisplay, list[int], int]:
    """The picture, the columns from the most important down, and the number of rows shuffled."""
    model, columns = table.model, used_columns(table.model)
    if len(columns) > _SHORTLIST:
        few = _within(table, _WORK / len(columns), least=32, most=500)
        moved = sensitivities(table, few, columns, n_jobs)
        columns = [columns[i] for i in np.argsort(moved)[::-1][:_SHORTLIST]]
    sample = _within(table, 2 * _WORK / (_REPEATS * len(columns) + 1), least=200, most=20_000)
    rises = loss_rises(table, sample, columns, _REPEATS, 0, n_jobs)
    names = [model.encoding.columns[j].name for j in columns]
    ranking = [columns[i] for i in np.argsort(-rises.mean(axis=1), kind="stable")]
    return ImportanceDisplay(rises, names, loss=loss_name(model)), ranking, len(sample)


def _worst(sample: Sample, predictions: NDArray[np.float64]) -> list[tuple[int, Any, Any, float]]:
    classes, found = sample.model.target.classes, []
    for i in np.argsort(-sample.row_losses(predictions))[:_WORST_ROWS]:
        row, actual, predicted = int(sample.rows[i]), sample.targets[i], predictions[i]
        if classes is None:
            found.append((row, actual, predicted, actual - predicted))
        else:
            found.append((row, classes[actual], classes[predicted.argmax()], predicted[actual]))
    return found


def _confusions(sample: Sample, predictions: NDArray[np.float64], classes: NDArray[Any]) -> list[Confusion]:
    """The commonest mistakes, which unlike a whole matrix fit on a page for any number of classes."""
    likeliest, totals = predictions.argmax(axis=1), np.bincount(sample.targets, sample.weights)
    wrong = likeliest != sample.targets
    pairs, index = np.unique((sample.targets * len(classes) + likeliest)[wrong], return_inverse=True)
    counts = np.bincount(index, sample.weights[wrong])
    actual, predicted = np.divmod(pairs, len(classes))
    return [
        Confusion(classes[actual[i]], classes[predicted[i]], counts[i] / totals[actual[i]])
        for i in np.argsort(-counts, kind="stable")[:_CONFUSIONS]
    ]
