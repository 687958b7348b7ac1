"""From a chunk's cells to its columns' values, at fit and at predict alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Category, Column, Number
from .._encoding.schema import Schema
from .._encoding.text_column import Reading, TextColumn
from .._encoding.text_dates import check_date_format
from .._encoding.text_numbers import survey
from .files import FileChunk, FileOptions
from .totals import Sums


def reading_of(chunk: FileChunk, options: FileOptions, training: Schema | None = None) -> Reading:
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal is {options.decimal!r}. Pass a point or a comma.")
    if options.date_format is not None:
        check_date_format(options.date_format)
    alike = training is not None and training.separator == chunk.separator
    return Reading(options.decimal, options.date_format, chunk.separator, True, training is None, alike)


def text_column(chunk: FileChunk, position: int, reading: Reading, is_feature: bool = False) -> TextColumn:
    return TextColumn(chunk.header[position], chunk.columns[position], chunk.rows, reading, is_feature)


def has_value(text: TextColumn, column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Category):
        return column.read(text)[0].index >= 0
    return np.asarray(text.present().is_valid())


def read_columns(
    texts: Sequence[TextColumn], columns: Sequence[Column], sums: Sums, last: bool = True
) -> list[tuple[Any, Any]]:
    """For each column, its values, and itself with what they show of its spelling."""
    numbers = {j: column for j, column in enumerate(columns) if type(column) is Number}
    for j, column in numbers.items():
        survey(texts[j], column.spelling)
    read: list[Any] = [column.read(text) for column, text in zip(columns, texts, strict=True)]
    sums.add([read[j][0] for j in numbers], texts[0].rows, last)
    return read


def checked_exposures(text: TextColumn, values: NDArray[np.float64]) -> NDArray[np.float64]:
    text.refuse(~(values > 0), "is not an exposure. Use a number above 0, or delete the row.")
    return values
