"""Columns that name something: each row, or an item that several rows share."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .columns import Category, FreeText, Number, are_serials
from .encoding import Encoding
from .frames import Table
from .inputs import Inputs

_GLANCE = 32  # rows
_ROWS_OF_AN_ITEM = 5  # with fewer on average, a number or a text that repeats is more likely a copied row's


def without_row_numbers(encoding: Encoding, inputs: Inputs, table: Table, rows: Any) -> list[NDArray[Any]]:
    """The inputs' numbers, in blocks, less any column of whole numbers that never repeat.

    Such a column would hide that two rows are otherwise the same. `inputs` are the table's `rows`.
    """
    table = encoding.table(table)
    skipped = [
        column.number_positions[0]
        for j, column in enumerate(encoding.columns)
        if type(column) is Number and column.n_distinct == inputs.n_rows
        if not (column.values(table.cells(j))[rows][:_GLANCE] % 1).any()
    ]
    first, *others = np.split(inputs.numbers, skipped, axis=1)
    return [first, *(block[:, 1:] for block in others)]


def item_codes(encoding: Encoding, inputs: Inputs, table: Table, rows: Any) -> dict[str, NDArray[Any]]:
    """By name, the codes of the columns that could name an item; 0 names none."""
    found, table = dict[str, Any](), encoding.table(table)
    for j, column in enumerate(encoding.columns):
        recurs = column.n_distinct * _ROWS_OF_AN_ITEM <= inputs.n_rows
        is_name = isinstance(column, FreeText) and column.with_runs and bool(column.hashed_levels) and recurs
        if is_name or (isinstance(column, Category) and column.levels):
            found[column.name] = inputs.codes[:, column.code_positions[0]]
        elif type(column) is Number and recurs:
            distinct, index = np.unique(column.values(table.cells(j))[rows], return_inverse=True)
            if are_serials(distinct[~np.isnan(distinct)].astype(np.float64)):
                found[column.name] = index + 1
    return found
