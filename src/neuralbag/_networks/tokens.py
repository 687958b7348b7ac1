"""Token tables. A cell feeds the sum of its tokens' lines, so the work follows the tokens that are present.

They learn as ridge regression would by plain gradient steps, so that a token moves in proportion to its
evidence. Adam would move a token of one row as far as a common one. Three things are added:

- Steps are divided by the running size of the table's deltas, so one rate suits every loss.
- A token that many rows of a batch share would overshoot, so its rate is damped by its *overlap*.
- A weight's rate grows with its size while its penalty falls, since a few words matter far more than most.

For these weights, the state's moments hold their rates, and its squares their overlaps. The last, spare
square of a table is the running mean square of its deltas.
"""

from typing import Any

import numpy as np

from .._encoding.tokens import Tokens
from .._utils.arrays import Array2, Floats, Rows, Table
from .._utils.jit import inlined, part
from .layout import Layout
from .simd import LANES, TILE, at_least, load, prefetch, store, store_lanes, zeros
from .state import AVERAGE, MOMENT, SQUARE, STEPS, TINY, WEIGHTS, Optimiser, State, TrainingArrays

_unsigned = np.uintp

_OVERLAP_ROWS = 512
_ROWS_AHEAD, _CACHE_LINE = 4, 16
_SWEPT_PER_ROW, _LONGEST_SWEEP_PERIOD = 64, 64  # weights, and steps


def measure_overlaps(data: TrainingArrays, layout: Layout, state: State) -> None:
    """For the bags that have not yet taken a step. No target is looked at.

    With A the mean of the rows' outer products, (A v) / v is a diagonal that bounds A for any positive v.
    The root of each token's mean, as v, spreads the damping over the common tokens.
    """
    if not layout.token_tables or not len(bags := np.flatnonzero(state.counters[:, STEPS] == 0)):
        return
    sample = data.inputs.tokens.take(slice(None, None, -(-data.inputs.n_rows // _OVERLAP_ROWS)))
    n_rows, columns, products = len(sample.spans), [], np.zeros(len(sample.spans))
    for column in range(sample.n_columns):
        rows, ids, values = sample.entries(column)
        (ids, index), values = np.unique(ids, return_inverse=True), np.abs(values)
        roots = np.sqrt(np.bincount(index, values)) + TINY
        products += np.bincount(rows, values * roots[index], n_rows)
        columns.append((rows, ids, index, values, roots))
    for table, (rows, ids, index, values, roots) in zip(layout.token_tables, columns, strict=True):
        overlaps = np.bincount(index, values * products[rows]) / (n_rows * roots)
        for bag in bags:
            state.arrays[bag, SQUARE, table.weights].reshape(-1, table.width)[ids] = overlaps[:, None]


@inlined
def sweep_period(n_weights: int, batch: int) -> int:
    """Steps from one pass over a whole table to the next."""
    return min(n_weights // (_SWEPT_PER_ROW * batch) + 1, _LONGEST_SWEEP_PERIOD)


@inlined
def _table(tables: Table, index: int) -> Any:
    line = tables[index]
    return line[1], line[2], line[3], line[4]


@part(LANES)
def sum_tokens(
    tables: Table, tokens: Tokens, weights: Floats, rows: Rows, values: Floats, stride: int
) -> None:
    spans, ids, sizes = tokens
    for column in range(len(tables)):
        width, at, weights_at, _ = _table(tables, column)
        for r in range(len(rows)):
            coming = rows[min(r + _ROWS_AHEAD, len(rows) - 1)]  # a shuffled row would wait on memory
            for ahead in range(
                spans[coming, column, 0], spans[coming, column, 1] + _CACHE_LINE - 1, _CACHE_LINE
            ):
                prefetch(ids, ahead)
                prefetch(sizes, ahead)
            first, last = _unsigned(spans[rows[r], column, 0]), _unsigned(spans[rows[r], column, 1])
            for k in range(0, width - 3, 4):
                four = zeros(1, 4)
                for entry in range(first, last):
                    four += load(weights, weights_at + ids[entry] * width + k, 0, 1, 4) * sizes[entry]
                store_lanes(values, (at + k) * stride + r, stride, four)
            for k in range(width - width % 4, width):
                one = np.float32(0)
                for entry in range(first, last):
                    one += sizes[entry] * weights[_unsigned(weights_at + ids[entry] * width + k)]
                values[_unsigned((at + k) * stride + r)] = one


@part(LANES)
def keep_token_deltas(
    tables: Table, deltas: Floats, stride: int, kept: Array2[np.float32], start: int, n_rows: int
) -> None:
    """From a slab's buffer to the batch's (rows, width) for each table, as the step comes after all slabs."""
    for column in range(len(tables)):
        width, at, _, _ = _table(tables, column)
        for r in range(n_rows):
            for k in range(width):
                kept[column, _unsigned((start + r) * width + k)] = deltas[_unsigned((at + k) * stride + r)]


@part(LANES)
def step_tokens(
    tables: Table,
    tokens: Tokens,
    optimiser: Optimiser,
    arrays: Array2[np.float32],
    rows: Rows,
    kept: Array2[np.float32],
    progress: tuple[int, int, float, float],
) -> None:
    """`progress` is the step, the planned batch, this one's share of the bag, and the average's share."""
    step, batch, share, fresh = progress
    weights, average, rates, squares = arrays[WEIGHTS], arrays[AVERAGE], arrays[MOMENT], arrays[SQUARE]
    (spans, ids, sizes), beta = tokens, optimiser.square_average
    for column in range(len(tables)):
        width, _, weights_at, stop = _table(tables, column)
        deltas, total = kept[column], 0.0
        for at in range(len(rows) * width):
            total += deltas[at] * deltas[at]
        squares[stop - 1] = beta * squares[stop - 1] + (1 - beta) * total / len(rows)
        usual = np.sqrt(squares[stop - 1] / (1 - beta**step)) + TINY
        for at in range(len(rows) * width):
            deltas[at] *= 1 / usual

        period = sweep_period(stop - weights_at, batch)
        if (step - 1) % period == 0:
            rate, decay = optimiser.token_rate, optimiser.token_penalty * share * period
            newest = min(fresh * period, 1.0)
            for at in range(weights_at, stop, TILE):
                w = load(weights, at, 0, 1, TILE)
                grown = at_least(w, 0.0 - w) * optimiser.token_growth + 1
                damping = load(squares, at, 0, 1, TILE) * len(rows) + 1
                own = rate / (grown * damping * rate + 1)
                w = w / (own * decay + 1)
                store(rates, at, 0, own * grown)
                store(weights, at, 0, w)
                store(average, at, 0, load(average, at, 0, 1, TILE) * (1 - newest) + w * newest)

        for r in range(len(rows)):
            first, last = _unsigned(spans[rows[r], column, 0]), _unsigned(spans[rows[r], column, 1])
            for k in range(0, width - 3, 4):
                four = load(deltas, r * width + k, 0, 1, 4)
                for entry in range(first, last):
                    line = weights_at + ids[entry] * width + k
                    change = load(rates, line, 0, 1, 4) * four * sizes[entry]
                    store(weights, line, 0, load(weights, line, 0, 1, 4) - change)
            for k in range(width - width % 4, width):
                one = deltas[_unsigned(r * width + k)]
                for entry in range(first, last):
                    place = _unsigned(weights_at + ids[entry] * width + k)
                    weights[place] -= rates[place] * one * sizes[entry]
