"""A table that was grouped by its columns and its target, with each group's count as the weight.

Leaving out a cell's row of one label, while training on its row of the other, would teach the opposite of the
truth. So each cell's counts are dealt at random into a few shares, and bags draw whole shares.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .copies import hash_rows

_MOST_SHARES, _MOST_ROWS = 8, 100_000
_LEAST_PAIRS = 1.5  # of rows with the same cells and target, that a table which was not grouped would have


class Shares(NamedTuple):
    rows: NDArray[np.intp]  # rising positions in the table, most of them several times
    weights: NDArray[np.float64]
    groups: NDArray[np.intp]


def deal_tallies(columns: Sequence[NDArray], target: NDArray, weights: NDArray[np.float64]) -> Shares | None:
    """None unless the table is one of tallies: its cells repeat, but never with the same target."""
    if weights.min() == weights.max():
        return None
    _, cells, sizes = np.unique(hash_rows(columns, len(target)), return_inverse=True, return_counts=True)
    _, labels, n_of_label = np.unique(target, return_inverse=True, return_counts=True)
    chance = np.sum(n_of_label * (n_of_label - 1.0)) / (len(target) * (len(target) - 1.0))
    if chance * np.sum(sizes * (sizes - 1.0)) / 2 < _LEAST_PAIRS or len(sizes) < 2:
        return None
    if len(np.unique(cells * len(n_of_label) + labels)) < len(target):
        return None
    n_shares = min(_MOST_SHARES, _MOST_ROWS // len(target))
    if n_shares < 2 or (weights % 1).any() or weights.max() > 2**53:
        return Shares(np.arange(len(target)), weights, cells)
    dealt = np.random.default_rng(0).multinomial(weights.astype(np.int64), np.full(n_shares, 1 / n_shares))
    rows, shares = np.nonzero(dealt)
    return Shares(rows, dealt[rows, shares].astype(np.float64), cells[rows] * n_shares + shares)
