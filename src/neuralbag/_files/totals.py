"""A spreadsheet's rows of totals, which would pass for extreme rows."""

from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._encoding.names import level_key, tidy
from .._encoding.text_column import matches, text_bytes
from .chunks import TEXT, FileChunk

_LABELS = ("total", "totals", "grand total", "sum")
_SUBTOTAL = r"(?i)^\W*(sub\W?)?totals?\b|\b(sub)?totals?\W*$"


def without_totals(chunk: FileChunk, notes: list[str], levels: Collection[str] = ()) -> FileChunk:
    """A file's last chunk, less subtotals and a last row that calls itself a total, unless in `levels`."""
    chunk = without_subtotals(chunk, notes, levels)
    for cells in chunk.columns:
        word = level_key(tidy(str(cells[-1].as_py()))).rstrip(":")
        labelled = word in _LABELS and word not in map(level_key, levels)
        if labelled and matches(cells, rf"(?i)^\s*{word}\W*$").sum() == 1:
            notes.append(f"The last row says {cells[-1].as_py()!r} and is left out.")
            return chunk.filter(chunk.rows < chunk.rows[-1])
    return chunk


def without_subtotals(chunk: FileChunk, notes: list[str], levels: Collection[str] = ()) -> FileChunk:
    """Any chunk, less the rows with a label like "Paris Total", if their numbers bear that out."""
    for cells in filter(_mentions_total, chunk.columns):
        at, known = np.flatnonzero(matches(cells, _SUBTOTAL)), set(map(level_key, levels))
        labels = {
            i: c
            for i, c in zip(at, cells.take(at).to_pylist(), strict=True)
            if level_key(tidy(c)) not in known
        }
        at = np.array(list(labels))
        if labels and any(_are_sums(_numbers(column, mark), at) for column in chunk.columns for mark in ".,"):
            first = f"Row {chunk.rows[at[0]]} says {labels[at[0]][:60]!r}."
            notes.append(f"{len(at):,} row(s) of totals are left out. {first}")
            return without_subtotals(chunk.filter(~np.isin(chunk.rows, chunk.rows[at])), notes, levels)
    return chunk


def _mentions_total(cells: Any) -> bool:
    """Searches a column's bytes as a whole, which is far quicker than searching each cell."""
    joined = text_bytes(cells).to_pybytes() if cells.type == TEXT else b""
    return (b"t" in joined or b"T" in joined) and b"total" in joined.lower()  # one letter is found soonest


def _numbers(cells: Any, decimal: str) -> NDArray[np.float64]:
    """A rough reading, before any column has its type. What is no number counts as 0."""
    text = pc.replace_substring_regex(cells.cast(TEXT), rf"[^-\d{decimal}]", "")
    text = pc.replace_substring(text, decimal, ".")
    return np.asarray(pc.if_else(matches(text, r"^-?\d{1,20}(\.\d*)?$"), text, "0").cast("float64"))


def _are_sums(numbers: NDArray[np.float64], at: NDArray[np.intp]) -> bool:
    """Whether at least half of these rows add up the run of rows above them, or else the run below."""
    totals, runs = numbers[at], np.searchsorted(at, np.arange(len(numbers)))
    others = np.where(np.isin(np.arange(len(numbers)), at), 0, numbers)
    sums, counts = (np.bincount(runs, weights, len(at) + 1) for weights in (others, others != 0))
    for side in (slice(None, -1), slice(1, None)):
        summed = np.isclose(totals, sums[side], rtol=1e-3, atol=0) & (totals != 0)
        if 2 * summed.sum() >= len(at) and (counts[side][summed] > 1).any():
            return True
    return False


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
