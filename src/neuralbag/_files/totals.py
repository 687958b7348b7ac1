"""A spreadsheet's last row of totals, which would pass for an extreme row."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from .._encoding.names import level_key, tidy
from .._encoding.text_column import matches
from .files import Chunk

_LABELS = ("total", "totals", "grand total", "sum")


def without_totals(chunk: Chunk, notes: list[str], levels: Collection[str] = ()) -> Chunk:
    """A file's last chunk, less a last row that calls itself a total in a word that is none of `levels`."""
    for cells in chunk.columns:
        word = level_key(tidy(str(cells[-1].as_py()))).rstrip(":")
        labelled = word in _LABELS and word not in map(level_key, levels)
        if labelled and matches(cells, rf"(?i)^\s*{word}\W*$").sum() == 1:
            notes.append(f"The last row says {cells[-1].as_py()!r} and is left out.")
            return chunk.filter(chunk.rows < chunk.rows[-1])
    return chunk


class Sums:
    """Knows a row of totals by its numbers, whatever it is called."""

    def __init__(self) -> None:
        self._sums: NDArray[np.float64] | float = 0.0
        self._largest: NDArray[np.float64] | float = 0.0

    @np.errstate(over="ignore", invalid="ignore")
    def add(self, columns: Sequence[NDArray[np.float64]], rows: NDArray[np.int64], last: bool) -> None:
        """Take the next rows of the number columns. If they are the `last`, refuse a final row of sums."""
        if not len(rows):
            return
        above = [column[:-1] if last else column for column in columns]
        self._sums = self._sums + np.array([np.nansum(column) for column in above])
        self._largest = np.maximum(self._largest, [np.nanmax(np.abs(column), initial=0) for column in above])
        final = np.array([column[-1] for column in columns])
        # Towering over the other cells rules out a chance match, as of 1, 2 and 3.
        summed = np.isclose(final, self._sums, rtol=1e-3, atol=0) & (np.abs(final) > 3 * self._largest)
        if last and 2 * summed.sum() >= max(np.isfinite(final).sum(), 1):
            raise ValueError(
                f"Row {rows[-1]}, the last, holds the sums of the rows above. Delete it, or label it Total."
            )
