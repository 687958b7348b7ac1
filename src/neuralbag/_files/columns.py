"""From a chunk's cells to its columns' values, at fit and at predict alike."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.cells import to_numbers
from .._encoding.columns import Category, Column, Exposure, Number
from .._encoding.schema import Schema
from .._encoding.text_column import Reading, TextColumn
from .._encoding.text_dates import check_date_format
from .._encoding.text_numbers import survey
from .chunks import FileChunk, FileOptions


def reading_of(chunk: FileChunk, options: FileOptions, training: Schema | None = None) -> Reading:
    if options.decimal not in (None, ".", ","):
        raise ValueError(f"--decimal is {options.decimal!r}. Pass a point or a comma.")
    if options.date_format is not None:
        check_date_format(options.date_format)
    alike = training is not None and training.separator == chunk.separator
    return Reading(options.decimal, options.date_format, chunk.separator, True, training is None, alike)


def text_column(chunk: FileChunk, position: int, reading: Reading) -> TextColumn:
    return TextColumn(chunk.header[position], chunk.columns[position], chunk.rows, reading, is_feature=False)


def has_value(text: TextColumn, column: Column) -> NDArray[np.bool_]:
    if isinstance(column, Category):
        return column.read(text)[0].index >= 0
    return np.asarray(text.present().is_valid())


def read_columns(texts: Sequence[TextColumn], columns: Sequence[Column]) -> list[tuple[Any, Any]]:
    """For each column, its values, and itself with what they show of its spelling."""
    for text, column in zip(texts, columns, strict=True):
        if type(column) is Number or type(column) is Exposure:
            survey(text, column.spelling)
    return [column.read(text) for column, text in zip(columns, texts, strict=True)]


def checked_weights(text: TextColumn, cells: Any) -> NDArray[np.float64]:
    weights = to_numbers(cells, text.name)
    text.refuse(~(weights >= 0), "is not a weight. Use a positive number, or 0 to leave the row out.")
    return weights
