"""Train lookup tables by touching only the lines that a batch has used.

Adam would move a level that it has seen once as far as a common one, however small the row's error.
Here a table's lines share one normaliser, so a rare level moves in proportion to its evidence.
"""

import numpy as np

from .._encoding.inputs import Codes
from .._utils.arrays import Array2, Floats, Rows, Table
from .._utils.jit import part
from .layout import ONE_HOT
from .passes import category
from .simd import LANES, TILE, load, store
from .state import AVERAGE, MOMENT, TINY, WEIGHTS, Optimiser

_unsigned = np.uintp


@part(LANES)
def step_lookups(
    categories: Table, codes: Codes, rows: Rows, arrays: Array2[np.float32], gradient: Floats, rate: float
) -> None:
    """Move each line by `rate` × its gradient / √(its rows × the table's mean square), and clear that."""
    weights, counts = arrays[WEIGHTS], arrays[MOMENT]  # these lines have no momentum, and leave zeros there
    for index in range(len(categories)):
        _, width, _, weights_at, column = category(categories, index)
        if weights_at == ONE_HOT:
            continue
        n_known, squares = 0, np.float32(0)
        for row in rows:
            if codes[row, column]:
                at = weights_at + (np.intp(codes[row, column]) - 1) * width
                if not counts[_unsigned(at)]:
                    for k in range(at, at + width):
                        squares += gradient[_unsigned(k)] * gradient[_unsigned(k)]
                counts[_unsigned(at)] += 1
                n_known += 1
        size = np.float32(rate / (np.sqrt(squares / (max(n_known, 1) * width)) + TINY))
        for row in rows:
            at = weights_at + (np.intp(codes[row, column]) - 1) * width
            if codes[row, column] and counts[_unsigned(at)]:
                factor, counts[_unsigned(at)] = size / np.sqrt(counts[_unsigned(at)]), 0
                for k in range(at, at + width):
                    weights[_unsigned(k)] -= factor * gradient[_unsigned(k)]
                    gradient[_unsigned(k)] = 0


@part(LANES)
def sweep_lookups(optimiser: Optimiser, arrays: Array2[np.float32], fresh: float) -> None:
    """The decay and the moving average of a whole period of steps."""
    weights, average = arrays[WEIGHTS], arrays[AVERAGE]
    fresh = min(fresh * optimiser.sweep_period, 1.0)
    for at in range(0, optimiser.adam_from, TILE):
        w = load(weights, at, 0, 1, TILE) * load(optimiser.kept, at, 0, 1, TILE)
        store(weights, at, 0, w)
        store(average, at, 0, load(average, at, 0, 1, TILE) * (1 - fresh) + w * fresh)
