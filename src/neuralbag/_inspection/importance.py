"""What becomes of the out-of-bag predictions when one original column takes its cells from other rows."""

from collections.abc import Callable, Sequence
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.utils import Bunch, check_random_state

from .._encoding.inputs import Inputs
from .._model.model import Model
from .._utils.threads import Threads, slices
from .sample import Sample, training_sample

_WORK = 5e11  # multiplications: some seconds
_LEAST_ROWS, _MOST_ROWS = 1_000, 2**16
_PASS_ROWS = 4_096  # a smaller sample goes through the networks several times abreast
_PASSES_PER_TASK = 8

Swap = tuple[int, NDArray[np.intp]]  # a column's position; the rows that give it their cells, or just one


def oob_importance(
    model: Model,
    X: Any,
    y: Any,
    n_repeats: int,
    random_state: Any,
    n_jobs: int | None,
    sample_weight: Any = None,
) -> Bunch:
    if not isinstance(n_repeats, Integral) or n_repeats < 1:
        raise ValueError(f"n_repeats must be a whole number above 0; got {n_repeats!r}.")
    table, used = training_sample(model, X, y, sample_weight), used_columns(model)
    n_rows = np.clip(table.affordable(_WORK / (n_repeats * len(used) + 1)), _LEAST_ROWS, _MOST_ROWS)
    seed = int(check_random_state(random_state).randint(2**31))
    sample = table.subsample(int(n_rows), seed)
    importances = np.zeros((len(model.encoding.columns), n_repeats))
    importances[used] = loss_rises(table, sample, used, n_repeats, seed, n_jobs)
    return Bunch(
        importances=importances,
        importances_mean=importances.mean(axis=1),
        importances_std=importances.std(axis=1),
        n_rows=len(sample),
    )


def used_columns(model: Model) -> list[int]:
    return [j for j, column in enumerate(model.encoding.columns) if column.is_used]


def loss_rises(
    table: Sample, sample: Sample, columns: Sequence[int], n_repeats: int, seed: int, n_jobs: int | None
) -> NDArray[np.float64]:
    """(n_columns, n_repeats): the rise in the loss of `sample`, all or part of `table`."""
    rng = np.random.default_rng([seed, 1])
    shuffles = [rng.choice(len(table), len(sample), replace=False) for _ in range(n_repeats)]
    swaps = [(column, donors) for column in columns for donors in shuffles]
    losses = with_swaps(table, sample, swaps, sample.loss, n_jobs)
    return np.reshape(losses, (len(columns), n_repeats)) - sample.loss(sample.predictions(n_jobs))


def sensitivities(table: Sample, sample: Sample, columns: Sequence[int], n_jobs: int | None) -> list[float]:
    """How far a shuffle of each column moves the predictions. Without the targets' noise, few rows do."""
    donors, plain = np.random.default_rng(1).integers(len(table), size=len(sample)), sample.predictions()
    swaps = [(column, donors) for column in columns]
    return with_swaps(
        table, sample, swaps, lambda predictions: float(np.abs(predictions - plain).mean()), n_jobs
    )


def with_swaps(
    table: Sample,
    sample: Sample,
    swaps: Sequence[Swap],
    measure: Callable[[NDArray[np.float64]], Any],
    n_jobs: int | None,
) -> list[Any]:
    """`measure` of the predictions for `sample` under each swap, whose donors are positions in `table`."""
    n_rows, abreast = len(sample), max(_PASS_ROWS // len(sample), 1)

    def task(part: slice) -> list[Any]:
        own, found = swaps[part], []
        copies = sample.take(np.tile(np.arange(n_rows), min(abreast, len(own))))
        places = [slice(start, start + n_rows) for start in range(0, len(copies), n_rows)]
        for first in range(0, len(own), abreast):
            placed = list(zip(places, own[first : first + abreast], strict=False))
            for place, (column, donors) in placed:
                _copy_cells(copies, place, column, table.inputs, donors)
            assert copies.left_out is not None
            copies.left_out[:, len(placed) * n_rows :] = False  # the last pass may not be full
            predictions = copies.predictions()
            for place, (column, _) in placed:
                found.append(measure(predictions[place]))
                _copy_cells(copies, place, column, sample.inputs, slice(None))
        return found

    with Threads(n_jobs) as threads:
        n_tasks = threads.count * (1 + len(swaps) // (abreast * _PASSES_PER_TASK * threads.count))
        by_task: list[list[Any]] = threads.map(task, slices(len(swaps), n_tasks))
    return [value for found in by_task for value in found]


def _copy_cells(into: Sample, place: slice, position: int, source: Inputs, rows: Any) -> None:
    column = into.model.encoding.columns[position]
    for number in column.number_positions:
        into.inputs.numbers[place, number] = source.numbers[rows, number]
    for code in column.code_positions:
        into.inputs.codes[place, code] = source.codes[rows, code]
    for text in column.token_positions:  # rows that were taken from one table share its entries
        assert into.inputs.tokens.ids is source.tokens.ids
        into.inputs.tokens.spans[place, text] = source.tokens.spans[rows, text]
