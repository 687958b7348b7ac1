"""Everything that the report says, as numbers. Each part has a budget, so no table makes it slow."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.frames import as_table
from .._encoding.target import read_weights
from .._inspection.cells import texts
from .._inspection.dependence import POINTS, Dependence, dependence, has_values
from .._inspection.drift import drift_table
from .._inspection.explanations import largest_first, one_output, shown
from .._inspection.importance import loss_rises, sensitivities, used_columns
from .._inspection.metrics import Cut, threshold_table
from .._inspection.sample import Sample, read_sample
from .._inspection.shapley import steps_per_row
from .._inspection.suspects import Suspect, suspects_in
from .._model.info import loss_name
from .._model.model import Model
from ..plots._calibration import CalibrationDisplay
from ..plots._importance import ImportanceDisplay
from ..plots._predictions import PredictionDisplay
from .headline import Headline, headline

_WORK = 2e10  # multiplications for each part: a fraction of a second
_SHORTLIST, _REPEATS, _TOP_COLUMNS, _WORST_ROWS, _CONFUSIONS = 24, 5, 6, 10, 8
_LEVEL, _REASONS = 0.9, 6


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


@dataclass(frozen=True)
class Reasons:
    """Why one row gets its prediction."""

    title: str
    row: int
    output: str  # what is explained
    base: float
    prediction: float
    effects: list[
        tuple[str, str | None, float]
    ]  # a column, its cell and its effect; the last may be the rest


@dataclass(frozen=True, eq=False)
class Evidence:
    """The parts that need rows: those of the training table, predicted out of bag, or of a test table."""

    is_test: bool
    n_rows: int  # that could be scored
    n_scored: int  # behind the calibration, the thresholds and the confusions
    n_searched: int  # for the worst
    n_shuffled: int
    drifted: list[str]
    reasons: list[Reasons]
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
    headline: Headline
    suspects: list[Suspect]
    evidence: Evidence | None


def summarise(model: Model, X: Any, y: Any, sample_weight: Any, n_jobs: int | None) -> Contents:
    if X is None:
        return Contents(model, headline(model, None, np.empty(0)), suspects_in(model, None), None)
    X = model.own_columns(X)
    table = read_sample(model, X, y, sample_weight)
    if table.left_out is None:  # a test table's figures are those of all its rows, in their own weights
        weights = read_weights(sample_weight, as_table(X).n_rows)[table.rows]
        table = replace(table, weights=table.inputs.totals(weights))
    searched = table if table.left_out is None else _within(table, 4 * _WORK, least=2_000)
    scored, predictions = searched, searched.predictions(n_jobs)
    misses = _worst(searched, predictions)
    if model.info.question == "later rows" and table.left_out is not None:
        scored = _within(table.like_new_rows(), _WORK, least=2_000)
        predictions = scored.predictions(n_jobs)
    figures = headline(model, scored, predictions)
    evidence = _evidence(X, table, scored, predictions, misses, len(searched), n_jobs)
    return Contents(model, figures, suspects_in(model, table), evidence)


def _evidence(
    X: Any,
    table: Sample,
    scored: Sample,
    predictions: NDArray[np.float64],
    misses: list[tuple[int, Any, Any, float]],
    n_searched: int,
    n_jobs: int | None,
) -> Evidence:
    model, classes, raw, is_test = (
        table.model,
        table.model.target.classes,
        table.model.encoding.table(X),
        table.left_out is None,
    )
    if is_test:  # importance and dependence ask the bags that left a row out, which here are all of them
        table = replace(table, left_out=np.ones((model.ensemble.n_bags, len(table)), np.bool_))
    importance, ranking, n_shuffled = _importance(table, n_jobs)
    averaged = _within(table, _WORK / (_TOP_COLUMNS * POINTS), least=100, most=1_000)
    leading, columns = ranking[:4], model.encoding.columns
    plotted = [j for j in ranking if has_values(columns[j])]
    cells = [texts(raw, j, columns[j], np.array([miss[0] for miss in misses])) for j in leading]
    positive = model.positive if model.target.n_classes == 2 else None
    return Evidence(
        is_test=is_test,
        n_rows=len(table),
        n_scored=len(scored),
        n_searched=n_searched,
        n_shuffled=n_shuffled,
        drifted=drift_table(model, X).query("drifted and used").index.tolist()
        if is_test and model.profile
        else [],
        reasons=_reasons(X, scored, predictions, n_jobs),
        agreement=_agreement(scored, predictions, n_jobs),
        positive=positive,
        cuts=[] if positive is None else _cuts(scored, predictions),
        confusions=_confusions(scored, predictions, classes)
        if classes is not None and positive is None
        else [],
        importance=importance,
        dependences=[dependence(raw, table, averaged, j, n_jobs) for j in plotted[:_TOP_COLUMNS]],
        worst=[Miss(*miss, tuple(column[i] for column in cells)) for i, miss in enumerate(misses)],
        worst_columns=[columns[j].name for j in leading],
    )


def _within(table: Sample, work: float, least: int, most: int = 2**31) -> Sample:
    n_rows = max(table.affordable(work), least)
    # A sample of most of the rows would save little, and could miss the worst.
    return table.subsample(min(len(table) if 1.5 * n_rows > len(table) else n_rows, most))


def _cuts(scored: Sample, predictions: NDArray[np.float64]) -> list[Cut]:
    """The line in use has the fit's own figures, as the headline does."""
    model, own = scored.model, scored.model.info.metrics if scored.left_out is not None else {}
    wanted = scored.targets == model.positive
    cuts = threshold_table(predictions[:, model.positive], wanted, scored.weights, [model.cutoff])
    figures: Any = {name: own[name] for name in ("flagged", "precision", "recall") if name in own}
    return [replace(cut, **figures) if cut.threshold == model.cutoff else cut for cut in cuts]


def _reasons(X: Any, scored: Sample, predictions: NDArray[np.float64], n_jobs: int | None) -> list[Reasons]:
    """For a row near each end of the predictions, and one in the middle. The very ends are often freaks."""
    model, n_used, classes = scored.model, len(used_columns(scored.model)), scored.model.target.classes
    if not n_used or steps_per_row(n_used) * model.ensemble.row_cost / model.ensemble.n_bags > 2 * _WORK:
        return []
    scores, label = scored.inputs.totals(predictions), None
    titles = ["A high prediction", "A middling one", "A low one"]
    if model.target.n_classes == 2:
        scores, label = predictions[:, model.positive], classes.tolist()[model.positive]
    elif classes is not None:
        scores, titles = predictions.max(axis=1), ["A sure prediction", "A middling one", "A doubtful one"]
    places = (np.array([0.02, 0.5, 0.98]) * len(scores)).astype(np.intp)
    found = []
    for title, row in zip(
        titles, scored.rows[np.argsort(-scores, kind="stable")[places]].tolist(), strict=True
    ):
        own, output = one_output(model, X, [row], None, label, n_jobs)
        values, base = own["values"][0], own.base_values[0]
        order, rest = largest_first(np.abs(values), _REASONS)
        effects: list[Any] = [(own.feature_names[j], shown(own.display_data[0, j]), values[j]) for j in order]
        effects += [(f"{rest.size:,} other columns", None, values[rest].sum())] * bool(rest.size)
        found.append(Reasons(title, row, output, base, base + values.sum(), effects))
    return found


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
    return ImportanceDisplay(rises, names, loss=loss_name(model.target.loss)), ranking, len(sample)


def _worst(sample: Sample, predictions: NDArray[np.float64]) -> list[tuple[int, Any, Any, float]]:
    classes, found = sample.model.target.classes, []
    losses, targets, predictions = map(
        sample.inputs.totals, (sample.row_losses(predictions), sample.targets, predictions)
    )
    for i in np.argsort(-losses)[:_WORST_ROWS]:
        row, actual, predicted = int(sample.rows[i]), targets[i], predictions[i]
        if classes is None:
            found.append((row, actual, predicted, actual - predicted))
        else:
            found.append(
                (row, classes[actual], classes[sample.model.choices(predicted[None])[0]], predicted[actual])
            )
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
