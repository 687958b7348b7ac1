"""A table's own cells, as a reader would know them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.cells import level_text
from .._encoding.columns import Column, FreeText, Scaled
from .._encoding.frames import Table

MISSING = "(missing)"


def number(value: float | None, digits: int = 3) -> str:
    """At least `digits` significant digits, in plain decimals wherever those are short."""
    if value is None or not np.isfinite(value):
        return "–"
    if value and not 1e-4 <= abs(value) < 1e15:
        return f"{value:.{digits - 1}e}"
    decimals = digits - 1 - int(f"{value:.{digits - 1}e}".partition("e")[2]) if value else 0
    return f"{value:,.{max(decimals, 0)}f}"


def as_written(value: float) -> str:
    """Without padding zeros, and without the commas that would spoil a year."""
    return f"{value:.0f}" if 1e6 <= abs(value) < 1e15 else f"{value:.7g}"


def quantities(table: Table, position: int, column: Scaled, rows: NDArray[np.intp]) -> NDArray[Any]:
    """The numbers or moments at `rows`, with NaN or NaT for gaps."""
    return column.shown(column.values(table.cells(position))[rows])


def texts(table: Table, position: int, column: Column, rows: NDArray[np.intp]) -> Sequence[str]:
    if not isinstance(column, Scaled):
        coded = table.coded(position)
        shown = _length if isinstance(column, FreeText) else level_text
        return [MISSING if i < 0 else shown(coded.values[i]) for i in coded.index[rows]]
    return [MISSING if np.isnan(v) else _text(v) for v in quantities(table, position, column, rows)]


def _length(value: Any) -> str:
    """Free text may hold anything about anyone, so it is never shown."""
    return f"(text of {len(level_text(value)):,} characters)"


def _text(value: Any) -> str:
    if isinstance(value, np.datetime64):
        return str(value).removesuffix("T00:00:00").replace("T", " ")
    return as_written(value)
