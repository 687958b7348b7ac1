"""A SciPy sparse matrix as a table: its well-filled columns are numbers, and all the others are tokens."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import Cells, Coded, refuse_complex
from .frames import Table
from .tokens import Tokens
from .vocabulary import Vocabulary, commonest

MOST_COLUMNS = 2**20  # in a vocabulary
_MOST_FILLED = 1_000
_SPREAD = 4.0  # a column within this factor of the usual size keeps its scale, as TF-IDF's should
_LARGEST = 8.0  # of a value, where a usual row has the length 1


class SplitMatrix(Table):
    """The matrix's `filled` columns, and then all of it as one more."""

    def __init__(self, matrix: Any, filled: tuple[int, ...]) -> None:
        super().__init__(matrix)
        self.filled, self.n_columns = filled, len(filled) + 1
        self._numbers = matrix[:, list(filled)].tocsc() if filled else matrix

    def name(self, position: int) -> str:
        return f"x{self.filled[position]}" if position < len(self.filled) else "sparse columns"

    def cells(self, position: int) -> Cells:
        if position == len(self.filled):
            return self.coded(position)
        return np.asarray(self._numbers[:, [position]].toarray()[:, 0])

    def coded(self, position: int) -> Coded:
        """A whole row has no one value, so it shows its number of entries."""
        counts, index = np.unique(np.diff(self.data.indptr), return_inverse=True)
        return Coded(index, [f"{count:,} entries" for count in counts.tolist()])


def as_csr(data: Any) -> Any:
    """With each entry once, and none that is 0. The caller's matrix is left as it is."""
    from scipy.sparse import csr_array, issparse  # slow to import

    matrix = csr_array(data if issparse(data) else np.asarray(data, np.float64))
    refuse_complex("X", matrix.dtype.kind == "c")
    matrix.check_format()
    if not (matrix.has_canonical_format and matrix.data.all()):
        matrix = matrix.copy()
        matrix.sum_duplicates()
        matrix.eliminate_zeros()
    if (infinite := np.isinf(matrix.data)).any():
        at = infinite.argmax()
        raise ValueError(
            f"Column 'x{matrix.indices[at]}' holds infinity ({matrix.data[at]}) at row "
            f"{np.searchsorted(matrix.indptr, at, 'right') - 1}. Use a finite number."
        )
    return matrix


def learn_columns(matrix: Any) -> tuple[tuple[int, ...], Vocabulary | None]:
    """The columns that half of the rows fill, and the vocabulary of the others."""
    n_rows, present = matrix.shape[0], ~np.isnan(matrix.data)
    keys, index, holders = np.unique(matrix.indices[present], return_inverse=True, return_counts=True)
    filled = commonest(holders * (2 * holders >= n_rows), _MOST_FILLED)
    holders[filled] = 0
    if not len(kept := commonest(holders, MOST_COLUMNS)):
        return tuple(keys[filled].tolist()), None
    magnitudes = np.clip(np.abs(matrix.data[present], dtype=np.float64), 1e-30, 1e30)
    holders = holders[kept]
    sizes = np.exp(np.bincount(index, np.log(magnitudes))[kept] / holders)  # no outlier moves such a mean
    usual = np.exp(np.average(np.log(sizes), weights=holders))
    wanted = np.clip(sizes, usual / _SPREAD, usual * _SPREAD)
    weights = wanted / sizes / np.sqrt(np.sum(holders * wanted**2) / n_rows)
    vocabulary = Vocabulary(keys[kept].astype(np.int64), weights.astype(np.float32), holders.sum() / n_rows)
    return tuple(keys[filled].tolist()), vocabulary


def matrix_tokens(vocabulary: Vocabulary, matrix: Any) -> Tokens:
    """NaN counts as 0."""
    places, known = vocabulary.find(matrix.indices)
    known &= ~np.isnan(matrix.data)
    ids = places[known].astype(np.uint32)
    with np.errstate(over="ignore"):
        values = np.clip(matrix.data[known] * vocabulary.weights[ids], -_LARGEST, _LARGEST)
    ends: NDArray[np.int64] = np.append(0, np.cumsum(known))[matrix.indptr]
    return Tokens(np.column_stack([ends[:-1], ends[1:]])[:, None], ids, values.astype(np.float32))
