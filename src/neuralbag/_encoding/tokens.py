"""Cells that hold a varying number of *tokens*: the words of a text, or a sparse row's columns."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Array1, Array3, Floats, ReadOnly


class Tokens(NamedTuple):
    """A cell is a span of *entries*. Cells may share entries, so moving a cell copies only its span."""

    spans: ReadOnly[Array3[np.int64]]  # (n_rows, n_columns, 2), C order: the start and the stop
    ids: ReadOnly[
        Array1[np.uint32]
    ]  # (n_entries,): positions in the column's vocabulary, none twice in a cell
    values: ReadOnly[Floats]  # (n_entries,)

    @property
    def n_columns(self) -> int:
        return int(self.spans.shape[1])

    @property
    def nbytes(self) -> int:
        return sum(array.nbytes for array in self)

    def take(self, rows: Any) -> "Tokens":
        return Tokens(self.spans[rows], self.ids, self.values) if self.n_columns else self

    def entries(self, column: int) -> tuple[NDArray[np.intp], NDArray[np.uint32], NDArray[np.float32]]:
        """The row, the id and the value of each token in a column."""
        rows, places = expanded(*self.spans[:, column].T)
        return rows, self.ids[places], self.values[places]

    def where(self, kept: NDArray[np.bool_], others: "Tokens") -> "Tokens":
        """These cells where the (n_rows, n_columns) mask is true, and the others' elsewhere."""
        if self.ids is others.ids:
            return self._replace(spans=np.where(kept[..., None], self.spans, others.spans))
        both = side_by_side([self._trimmed(), others._trimmed()])
        return both._replace(spans=np.where(kept[..., None], *np.split(both.spans, 2, axis=1)))

    def digests(self) -> NDArray[np.float64]:
        """(n_rows, n_columns): a number that stands for each cell, wherever its entries lie."""
        sums = np.zeros(len(self.ids) + 1, np.uint64)
        sums[1:] = self.ids
        sums <<= np.uint64(32)
        sums[1:] |= self.values.view(np.uint32)
        np.cumsum(scrambled(sums), out=sums)
        return ((sums[self.spans[..., 1]] - sums[self.spans[..., 0]]) >> np.uint64(11)).astype(np.float64)

    def _trimmed(self) -> "Tokens":
        """Without the entries that no cell has: a few rows of a table still hold all of its entries."""
        starts, stops = self.spans.reshape(-1, 2).T
        _, first, of_cell = np.unique(2 * starts + (stops > starts), return_index=True, return_inverse=True)
        places = expanded(starts[first], stops[first])[1]
        spans = spans_of(stops[first] - starts[first])[of_cell].reshape(self.spans.shape)
        return Tokens(spans, self.ids[places], self.values[places])


NO_TOKENS = Tokens(np.zeros((0, 0, 2), np.int64), np.zeros(0, np.uint32), np.zeros(0, np.float32))


def side_by_side(parts: Sequence[Tokens]) -> Tokens:
    if len(parts) < 2:
        return parts[0] if parts else NO_TOKENS
    offsets = np.cumsum([0, *(len(part.ids) for part in parts)])
    return Tokens(
        np.concatenate([part.spans + offset for part, offset in zip(parts, offsets, strict=False)], axis=1),
        np.concatenate([part.ids for part in parts]),
        np.concatenate([part.values for part in parts]),
    )


def spans_of(lengths: NDArray[Any]) -> NDArray[np.int64]:
    """(n_cells, 2), for cells whose entries follow one another."""
    stops = np.cumsum(lengths, dtype=np.int64)
    return np.column_stack([stops - lengths, stops])


def expanded(starts: NDArray[Any], stops: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For every place in some ranges: which range, and the place."""
    lengths = stops - starts
    owners = np.repeat(np.arange(len(lengths)), lengths)
    return owners, np.arange(len(owners)) + np.repeat(stops - np.cumsum(lengths), lengths)


def scrambled(bits: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """In place, so that each bit depends on all the others."""
    for multiplier in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):  # SplitMix64's
        bits ^= bits >> np.uint64(32)
        bits *= np.uint64(multiplier)
    bits ^= bits >> np.uint64(32)
    return bits
