"""A spreadsheet's rows of totals, which would pass for extreme rows.

A label only says where to look. A row goes if its numbers, the target among them, are sums beyond all chance.
"""

import re
from collections.abc import Iterable, Iterator
from functools import cache, cached_property
from itertools import chain, compress
from math import inf, log
from typing import Any

import numpy as np
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._encoding.cells import sample_rows
from .._encoding.text_column import Reading, TextColumn, matches, text_bytes
from .._encoding.text_numbers import rough_numbers
from .chunks import TEXT, FileChunk
from .columns import text_column
from .files import joined

_LABEL = r"(?i)total|\bsum(m[ae])?\b"
_BARE_LABEL = re.compile(r"(?i)\W*((grand )?totals?|sum(m[ae])?)\W*")
_PROOF = log(5_000)  # evidence is minus the log of a chance
_DOUBT = log(50)  # against a row with an ordinary number beside its sums
_ROUNDING = 1e-3  # of a sum: the most by which the rounding of its cells may move it
_DOUBLING = 0.1  # how nearly
_DECIMALS = 6

Run = tuple[int, int, int]  # a row; the first of the rows that it adds up, and the one after the last


def without_totals(chunk: FileChunk, target: int, reading: Reading, earlier: float = 0.0) -> FileChunk:
    """`earlier` is the sum of the targets in the file's earlier chunks."""
    left_out = list[int]()
    while len(chunk.rows) > 1 and (found := _find_totals(chunk, target, reading, earlier)):
        left_out += chunk.rows[found].tolist()
        chunk = chunk.filter(~np.isin(chunk.rows, left_out))
    if left_out:
        rows = ", ".join(map(str, sorted(left_out)[:5])) + ", …" * (len(left_out) > 5)
        return chunk.with_note(
            f"{len(left_out):,} row(s) of totals, the sums of other rows, are left out: row {rows}."
        )
    for cells in chunk.columns:
        if _BARE_LABEL.fullmatch(label := str(cells[-1].as_py())) and _is_lone(cells):
            return chunk.with_note(
                f"Row {chunk.rows[-1]}, the last, says {label!r}, but its numbers do not prove it a row of "
                "sums, so it counts like any other. Delete it if it is not data."
            )
    return chunk


def stream_without_totals(chunks: Iterator[FileChunk], target: int, reading: Reading) -> Iterator[FileChunk]:
    """The same for a file that may be larger than memory. One with subtotals is a sheet, and is not."""
    chunk, earlier = next(chunks), 0.0
    for following in chunks:
        sheet = _Sheet(chunk, reading)
        if any(_find_sums(sheet, target, rows) for rows in _labelled(chunk)):
            chunk = joined([chunk, following, *chunks])
            break
        earlier += sheet.column(target).values.sum()
        yield chunk
        chunk = following
    yield without_totals(chunk, target, reading, earlier)


class _Numbers:
    """A column, read roughly: what is no number counts as 0."""

    def __init__(self, text: TextColumn) -> None:
        numbers = rough_numbers(text)
        self.is_number = np.isfinite(numbers)
        self.values = np.where(self.is_number & (np.abs(numbers) < 1e100), numbers, 0)

    @cached_property
    def _steps(self) -> tuple[float, float]:
        """The unit of the last decimal, and the largest amount of which the values are multiples."""
        some = self.values[sample_rows(len(self.values))]
        for unit in 10.0 ** -np.arange(_DECIMALS + 1):
            multiples = np.round(some / unit)
            if np.abs(multiples).max() < 2**53 and np.allclose(some / unit, multiples, rtol=0, atol=1e-4):
                return unit, unit * int(np.gcd.reduce(multiples.astype(np.int64)))
        return unit, unit

    def is_sum(self, row: int, total: float, n_cells: float) -> bool:
        size = abs(self.values[row])
        slack = min(_ROUNDING * size, self._steps[0] * (n_cells + 1) / 2) + 1e-9 * size
        return bool(self.is_number[row] and abs(self.values[row] - total) <= slack)

    def is_ordinary(self, rows: list[int]) -> NDArray[np.bool_]:
        """Whether each holds a number that some other row has too."""
        return (self.values[rows] != 0) & np.isin(self.values[rows], np.delete(self.values, rows))

    def evidence(self, runs: list[Run], earlier: float = 0.0) -> list[float]:
        """That each row is the sum of its run."""
        others = self.values.copy()
        others[[row for row, _, _ in runs]] = 0
        ordered, found = np.sort(others), []
        for row, start, stop in runs:
            value, total = self.values[row], others[start:stop].sum() + earlier
            n_cells = inf if earlier else int(np.count_nonzero(others[start:stop]))
            if n_cells < 2 or not value or not self.is_sum(row, total, n_cells):  # one cell's sum is a repeat
                found.append(0.0)
                continue
            chance = (2 * abs(value - total) + self._steps[1]) / abs(value)
            if (towering := abs(value) / (max(-ordered[0], ordered[-1]) or abs(value))) > 1:
                chance /= towering * len(others)
            n_equal = ordered.searchsorted(value, "right") - ordered.searchsorted(value)
            found.append(-log(min(max(chance, n_equal / len(others), 1e-300), 1)))
        return found


class _Sheet:
    def __init__(self, chunk: FileChunk, reading: Reading) -> None:
        self.positions = range(len(chunk.header))
        self.column = cache(lambda position: _Numbers(text_column(chunk, position, reading)))

    def evidence(self, runs: list[Run]) -> NDArray[np.float64]:
        columns, rows = list(map(self.column, self.positions)), [row for row, _, _ in runs]
        found = np.array([column.evidence(runs) for column in columns])
        ordinary = np.array([column.is_ordinary(rows) for column in columns]) & (found == 0)
        return np.maximum(found.sum(axis=0) - _DOUBT * ordinary.any(axis=0), 0)


def _find_totals(chunk: FileChunk, target: int, reading: Reading, earlier: float) -> list[int]:
    sheet, last = _Sheet(chunk, reading), len(chunk.rows) - 1
    whole, targets = [(last, 0, last)], sheet.column(target)
    if not targets.is_number[last] and _is_lone(chunk.columns[target]):  # its label stands there
        return [last] if sheet.evidence(whole)[0] > _PROOF else []
    if earlier:
        return [last] if targets.evidence(whole, earlier)[0] > _PROOF else []
    values = targets.values
    ends = [[end] for end, toward in ((last, values), (0, values[::-1])) if not _ends_in_doubling(toward)]
    proven = (_find_sums(sheet, target, rows) for rows in chain(_labelled(chunk), ends))
    return next(filter(None, proven), [])


def _ends_in_doubling(values: NDArray[np.float64]) -> bool:
    """In a series such as 1, 2, 4, 8, the last is about the sum of those before it, and so is every other."""
    return len(values) > 3 and np.allclose(values[-3:], 2 * values[-4:-1], rtol=_DOUBLING, atol=0)


def _is_lone(cells: Any) -> bool:
    """Whether the last cell is the only one of its value."""
    return bool(pc.sum(pc.equal(cells, cells[-1])).as_py() == 1)


def _labelled(chunk: FileChunk) -> Iterable[list[int]]:
    """For each column that has some, the rows that speak of a total."""
    for cells in chunk.columns:
        # A search of all the bytes is far quicker than one in each cell, and one letter is found soonest.
        text = text_bytes(cells).to_pybytes() if cells.type == TEXT else b""
        lowered = text.lower() if any(letter in text for letter in b"tTuU") else b""
        if b"total" in lowered or b"sum" in lowered:
            yield np.flatnonzero(matches(cells, _LABEL)).tolist()


def _find_sums(sheet: _Sheet, target: int, suspects: list[int]) -> list[int]:
    """Those that are proven to add up the rows above them, or else the rows below."""
    for downward in (True, False):
        if runs := _runs(sheet.column(target), suspects, downward):
            evidence = sheet.evidence(runs)
            # A sheet's subtotals vouch for each other, unless they are a few among many remarks.
            if 2 * len(runs) >= len(suspects) and evidence.sum() > _PROOF + log(2) * (len(suspects) - 1):
                evidence[:] = np.inf
            if (proven := evidence > _PROOF + log(len(suspects))).any():
                return [row for row, _, _ in compress(runs, proven)]
    return []


def _runs(target: _Numbers, suspects: list[int], downward: bool) -> list[Run]:
    """The suspects whose target is the sum of the rows since the suspect before, or since an earlier sum."""
    n_rows, runs = len(target.values), []
    passed = np.cumsum(np.append(0, target.values[:: 1 if downward else -1]))
    in_sums = 0.0  # the part of `passed` that is in rows of sums
    starts, latest = [(0, 0.0)], (0, 0.0)  # places after a sum or a suspect, and the total of the rows before
    for row in suspects[:: 1 if downward else -1]:
        place = row if downward else n_rows - 1 - row
        total = passed[place] - in_sums
        nested = starts[::-1] if starts[-1][0] == place or place == n_rows - 1 else starts[-1:]
        for start, before in (*nested, latest):
            if start < place and target.is_sum(row, total - before, place - start):
                runs.append((row, start, row) if downward else (row, row + 1, n_rows - start))
                in_sums += target.values[row]
                starts.append((place + 1, total))
                break
        latest = place + 1, passed[place + 1] - in_sums
    return runs
