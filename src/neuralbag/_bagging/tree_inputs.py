"""Any table as the float32 matrix that scikit-learn's trees take."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Date, Number
from .._encoding.contrast import Contrast
from .._encoding.encoding import Encoding, learn_encoding
from .._encoding.frames import SparseTable, as_table

_FLOAT32_LIMIT = 1e30  # leaves room for the sums with which scikit-learn looks for NaN
_SMALLEST_SPLIT = 1e-7  # scikit-learn's trees take closer values for equal


@dataclass(frozen=True, eq=False)
class TreeInputs:
    """Column j of the table is column j of the matrix; the calendar cycles of dates follow them all.

    Numbers stay as they are, gaps included, and categories become codes. A column that float32
    would blur, by its scale or its offset, is replaced by its ranks.
    """

    encoding: Encoding
    ranked: dict[int, NDArray[np.float64]]  # such a column's position, and its sorted distinct values

    def encode(self, X: Any, owner: str) -> NDArray[np.float32]:
        encoded, table = self.encoding.encode(X, owner), as_table(X)
        columns = self.encoding.columns
        cycles = [position for column in columns for position in column.number_positions[1:]]
        matrix = np.zeros((table.n_rows, len(columns) + len(cycles)), np.float32)
        matrix[:, len(columns) :] = encoded.numbers[:, cycles]
        for j, column in enumerate(columns):
            if isinstance(column, Number):
                values = np.asarray(column.values(table.cells(j)), np.float64)
                if j in self.ranked:  # halves, so that ranks are not taken for the codes of a category
                    values = np.interp(values, self.ranked[j], np.arange(len(self.ranked[j])) + 0.5)
                matrix[:, j] = values.clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT)
            elif isinstance(column, Date):
                matrix[:, j] = encoded.numbers[:, column.number_positions[0]]
                for flag in column.code_positions:
                    matrix[encoded.codes[:, flag] > 0, j] = np.nan
            elif column.code_positions:
                matrix[:, j] = encoded.codes[:, column.code_positions[0]]
        return matrix


def learn_tree_inputs(X: Any, rows: NDArray[np.intp], contrast: Contrast | None = None) -> TreeInputs:
    if isinstance(table := as_table(X), SparseTable):
        raise TypeError("Sparse input needs an estimator. Pass one, such as a decision tree, or X.toarray().")
    encoding, ranked = learn_encoding(table, rows=rows, contrast=contrast), {}
    for j, column in enumerate(encoding.columns):
        if type(column) is Number:
            values = np.asarray(column.values(table.cells(j)), np.float64)[rows]
            distinct = np.unique(values[~np.isnan(values)])
            steps = np.diff(distinct.clip(-_FLOAT32_LIMIT, _FLOAT32_LIMIT).astype(np.float32))
            if np.count_nonzero(steps > _SMALLEST_SPLIT) < 0.9 * len(steps):
                ranked[j] = distinct
    return TreeInputs(encoding, ranked)
