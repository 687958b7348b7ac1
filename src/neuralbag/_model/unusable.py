"""Columns that are plainly unusable in a batch: all missing, without a known level, or far out of range."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Category, Column, Date, FreeText, Scaled
from .._encoding.encoding import Encoding
from .._encoding.frames import Table
from .._encoding.inputs import Inputs
from .profile import Profile, encoded_medians, expected_unknown, scaled_columns, value_inputs

LEAST_ROWS = 5  # fewer are no batch, and pay nothing for the check
_SAMPLE, _FEW_ROWS, _FEW_COLUMNS = 256, 32, 8
_CHANCE = 1e-5  # of a false alarm, for a batch that is drawn like the training rows

Complaints = Iterator[tuple[int, str]]


class BatchCheck:
    """It screens a sample of the encoded rows, and reads the table again only for a column in doubt."""

    def __init__(self, encoding: Encoding, profile: Profile | None, n_rows: int) -> None:
        self._columns: Any = encoding.columns
        self._table, self._n_rows = encoding.table, profile.n_rows if profile else n_rows
        self._far = profile.far if profile else None
        self._scaled = np.array(list(scaled_columns(encoding)), np.intp)
        self._values, self._medians = value_inputs(encoding), encoded_medians(encoding)
        self._texts = [j for j, column in enumerate(encoding.columns) if isinstance(column, FreeText)]
        coded = {j: c for j, c in enumerate(encoding.columns) if isinstance(c, Category) and c.levels}
        self._categories = np.array(list(coded), np.intp)
        self._codes = np.array([column.code_positions[0] for column in coded.values()], np.intp)
        self._n_known = np.array([len(column.levels) for column in coded.values()], np.uint16)

    def complaints(self, X: Any, inputs: Inputs) -> dict[str, str]:
        """A sentence for each such column, by its name. `inputs` is `X` encoded: LEAST_ROWS or more."""
        step = -(-inputs.n_rows // _SAMPLE)
        found = [
            *self._numbers(X, inputs, step),
            *self._levels(X, inputs, step),
            *self._all_missing(X, self._texts, inputs.n_rows),
        ]
        return {(name := self._columns[j].name): f"Column {name!r} {words}" for j, words in sorted(found)}

    def _numbers(self, X: Any, inputs: Inputs, step: int) -> Complaints:
        values = inputs.numbers[::step].take(self._values, axis=1)
        if (at_median := (values == self._medians).all(axis=0)).any():
            yield from self._all_missing(X, self._scaled[at_median].tolist(), inputs.n_rows)
        if self._far is not None and (far := (values < self._far[0]) | (values > self._far[1])).any():
            n_present = (values != self._medians).sum(axis=0)
            for i in np.flatnonzero(far.sum(axis=0) >= np.maximum(n_present / 2, LEAST_ROWS)):
                column = self._columns[j := int(self._scaled[i])]
                cells = np.sort(column.values(self._table(X).cells(j))[::step][far[:, i]])
                yield (
                    j,
                    f"is far out of range, with values such as {_shown(column, cells[len(cells) // 2])} "
                    f"where the training median was {_shown(column, column.scaling.median)}. Check its unit.",
                )

    def _levels(self, X: Any, inputs: Inputs, step: int) -> Complaints:
        if not self._codes.size:
            return
        known = inputs.codes[::step].take(self._codes, axis=1) - np.uint16(1) < self._n_known  # 0 wraps
        for j in self._categories[~known.any(axis=0)].tolist():
            column = self._columns[j]
            codes = inputs.codes[:, column.code_positions[0]]
            if (codes - np.uint16(1) < len(column.levels)).any():
                continue
            if missing_cells(self._table(X), j, column).all():
                yield from self._all_missing(X, [j], len(codes))
            elif self._is_surprising(column.n_missing + expected_unknown(column), len(codes)):
                yield (
                    j,
                    f"has no level that the model knows, such as {column.levels[0]!r:.60}, so the "
                    "predictions do without it. Check how its cells are written.",
                )

    def _all_missing(self, X: Any, positions: list[int], n_rows: int) -> Complaints:
        columns = self._columns
        if not (positions := [j for j in positions if self._is_surprising(columns[j].n_missing, n_rows)]):
            return
        table = self._table(X)
        if hasattr(type(table.data), "nnz"):  # a sparse matrix has zeros, and no gaps
            return
        table = table.as_array() if n_rows <= _FEW_ROWS else table
        if len(positions) > _FEW_COLUMNS or n_rows > _FEW_ROWS:  # one row clears most columns
            first = self._table(getattr(table.data, "iloc", table.data)[:1]).as_array()
            positions = [j for j in positions if missing_cells(first, j, columns[j])[0]]
        for j in positions:
            if missing_cells(table, j, columns[j]).all():
                yield j, "is missing in every row, so the predictions do without it. Check its source."

    def _is_surprising(self, n_in_training: int, n_rows: int) -> bool:
        """That all rows have what so many training rows had."""
        return min((n_in_training + 1) / (self._n_rows + 1), 1) ** n_rows * len(self._columns) < _CHANCE


def missing_cells(table: Table, position: int, column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Scaled):
        return np.isnan(column.values(table.cells(position)))
    cells = table.coded(position)
    if isinstance(column, Category) and column.n_missing:  # it also knows words such as "n/a"
        return column.codes(cells) == column.missing_code
    if isinstance(column, FreeText):
        return cells.spread([not text for text in column.normalised(cells)], True, np.bool_)
    return cells.index < 0


def _shown(column: Scaled, value: float) -> str:
    return str(column.shown(np.array(value)))[:10] if isinstance(column, Date) else f"{value:,.6g}"
