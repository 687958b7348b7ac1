"""Explanations as users get them: each row's, and the model's importances without any rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch

from .._encoding.columns import Category, Number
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
    output = slice(None) if model.target.n_classes > 2 else -1
    return Bunch(
        values=np.ascontiguousarray(found.values[..., output]),
        base_values=np.tile(found.base, (len(found.values), 1))[:, output].copy(),
        data=_cells(model, model.encoding.table(X), rows),
        feature_names=[column.name for column in model.encoding.columns],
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
        values, base = np.stack([-values, values], axis=-1), np.column_stack([1 - base, base])
    usual = 1 if len(labels) == 2 else (base + values.sum(axis=1)).mean(axis=0).argmax()
    code = usual if label is None else labels.index(label)
    found.update(values=values[..., code], base_values=base[:, code])
    return found, f"probability of “{labels[code]}”"


def largest_first(sizes: NDArray[np.float64], most: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The columns that get a line each, and the rest, which share the last of `most` lines."""
    order = np.argsort(-sizes, kind="stable")
    n_own = most if len(order) <= most else most - 1
    return order[:n_own], order[n_own:]


def shown(cell: float | str) -> str:
    """One of an explanation's `data`."""
    return cell if isinstance(cell, str) else MISSING if np.isnan(cell) else as_written(cell)


def _cells(model: Model, table: Table, rows: NDArray[np.intp]) -> NDArray[Any]:
    """Numbers as floats, and all else as text, which are the two things that shap's plots can show."""
    columns = model.encoding.columns
    cells = np.empty((len(rows), len(columns)), float if all(isinstance(c, Number) for c in columns) else "O")
    for j, column in enumerate(columns):
        if isinstance(column, Number):
            cells[:, j] = column.values(table.cells(j))[rows]
        else:
            cells[:, j] = texts(table, j, column, rows)
    return cells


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
