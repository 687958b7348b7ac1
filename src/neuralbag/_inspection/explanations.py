"""Explanations as users get them: each row's, and the model's importances without any rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from .._encoding.columns import Category, Exposure, Number, Scaled
from .._encoding.frames import Table
from .._encoding.inputs import Inputs
from .._model.model import Model
from .._model.profile import scaled_columns, text_columns
from .._model.shuffling import shuffle_effects
from .cells import MISSING, as_written, texts
from .shapley import explain

_RARE_ROWS = 16


def explanation(model: Model, X: Any, background: Any, n_jobs: int | None, rows: Any = slice(None)) -> Bunch:
    """Under the names of the arguments of `shap.Explanation`."""
    inputs = model.encode(X := model.own_columns(X))
    rows = np.arange(inputs.n_rows)[rows]
    found = explain(
        model, inputs.take(rows), None if background is None else model.encode(background), n_jobs
    )
    classes, (numbers, cells) = model.target.classes, _cells(model, model.encoding.table(X), rows)
    output = slice(None) if model.target.n_classes > 2 else 0 if classes is None else model.pos_label
    return Bunch(
        values=np.ascontiguousarray(found.values[..., output]),
        base_values=found.base[:, output].copy(),
        data=numbers,
        display_data=cells,
        feature_names=[column.name for column in model.encoding.columns],
        output_names=list(map(str, classes.tolist())) if model.target.n_classes > 2 else None,
    )


def one_output(
    model: Model, X: Any, rows: Any, background: Any, label: Any, n_jobs: int | None
) -> tuple[Bunch, str]:
    """An explanation of the number, or of one class's probability; and what to call that."""
    labels = [] if model.target.classes is None else model.target.classes.tolist()
    if label is not None and label not in labels:
        raise ValueError(f"label={label!r} is not one of the model's classes. Use one of classes_, or None.")
    found = explanation(model, X, background, n_jobs, rows)
    if not labels:
        return found, f"predicted {model.target.name or 'value'}"
    values, base = found["values"], found.base_values
    if len(labels) == 2:
        order = 1 if model.pos_label else -1
        values = np.stack([-values, values][::order], axis=-1)
        base = np.column_stack([1 - base, base][::order])
    usual = model.pos_label if len(labels) == 2 else (base + values.sum(axis=1)).mean(axis=0).argmax()
    code = usual if label is None else labels.index(label)
    found.update(values=values[..., code], base_values=base[:, code])
    return found, f"probability of “{labels[code]}”"


def largest_first(sizes: NDArray[np.float64], most: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The columns that get a line each, and the rest, which share the last of `most` lines."""
    order = np.argsort(-sizes, kind="stable")
    n_own = most if len(order) <= most else most - 1
    return order[:n_own], order[n_own:]


def shown(cell: float | str) -> str:
    """One of an explanation's `display_data`."""
    return cell if isinstance(cell, str) else MISSING if np.isnan(cell) else as_written(cell)


def _cells(model: Model, table: Table, rows: NDArray[np.intp]) -> tuple[NDArray[np.float64], NDArray[Any]]:
    """As floats, which some of shap's plots need; and as a reader knows them: numbers, or else text."""
    columns = model.encoding.columns
    numbers, written = np.empty((len(rows), len(columns))), {}
    for j, column in enumerate(columns):
        if not isinstance(column, Number | Exposure):
            written[j] = texts(table, j, column, rows)
        if isinstance(column, Scaled | Exposure):
            numbers[:, j] = column.values(table.cells(j))[rows]
        else:
            numbers[:, j] = column.codes(table.coded(j))[rows] if isinstance(column, Category) else 0
    cells = numbers.astype(object if written else float)
    for j, own in written.items():
        cells[:, j] = own
    return numbers, cells


def importances(model: Model, n_jobs: int | None) -> NDArray[np.float64]:
    """Shares of how far the predictions move when a column of the background is shuffled."""
    assert model.profile
    encoding, with_words = model.encoding, text_columns(model.encoding)
    others = [j for j, column in enumerate(encoding.columns) if column.is_used and j not in with_words]
    effects, background = np.zeros(len(encoding.columns)), model.profile.background(encoding)
    effects[with_words] = model.profile.text_effects
    effects[others] = shuffle_effects(encoding, model.ensemble, background, others, n_jobs)
    unvaried = [j for j in others if not effects[j]]
    effects[unvaried] = _effects_of_rare_values(model, background.take(slice(_RARE_ROWS)), unvaried, n_jobs)
    return effects / (effects.sum() or 1)


def _effects_of_rare_values(
    model: Model, rows: Inputs, columns: list[int], n_jobs: int | None
) -> NDArray[np.float64]:
    """What a shuffle would do with a value that is too rare for the background, such as a flag's."""
    assert model.profile
    encoding, effects = model.encoding, np.zeros(len(columns))
    ends = dict(zip(scaled_columns(encoding), model.profile.bounds.T, strict=True))
    usual = model.ensemble.outputs(rows, n_jobs)
    for i, j in enumerate(columns):
        column, rare = (
            encoding.columns[j],
            rows._replace(numbers=rows.numbers.copy(), codes=rows.codes.copy()),
        )
        if j in ends:  # encoded numbers have a mean of 0, which tells the share at the far end
            common = rows.numbers[0, at := column.number_positions[0]]
            rare.numbers[:, at] = far = ends[j][np.abs(ends[j] - common).argmax()]
            share = abs(common / (common - far)) if far != common else 0
        elif isinstance(column, Category) and len(column.levels) > 1:
            rare.codes[:, column.code_positions[0]], share = 2, sum(column.counts[1:]) / sum(column.counts)
        else:
            continue
        effects[i] = 2 * share * (1 - share) * np.abs(model.ensemble.outputs(rare, n_jobs) - usual).mean()
    return effects
