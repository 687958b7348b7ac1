"""Read a file for a fitted model, chunk by chunk, as its training file was read."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.cells import Coded, level_text, to_numbers
from .._encoding.columns import Category, Column, Exposure, Number
from .._encoding.frames import to_pandas
from .._encoding.names import AbsentColumnsError, find_columns, listed
from .._encoding.schema import Schema
from .._encoding.text_column import TextColumn
from .chunks import FileChunk
from .columns import checked_weights, has_value, read_columns, reading_of, text_column
from .files import FileOptions, Source, read_chunks, source_name
from .totals import stream_without_totals


@dataclass(frozen=True, eq=False)
class PredictionRows:
    X: pd.DataFrame  # the model's columns, under its names and in its order
    kept: pd.DataFrame  # the `keep` columns as text, untouched
    is_empty: NDArray[np.bool_]  # of these rows and, among them, those of the file that have no cell at all
    y: NDArray[Any] | None
    weights: NDArray[np.float64] | None
    n_without_target: int
    n_without_weight: int
    blank_rows: list[int]  # rows with none of the model's cells: perhaps units or a footer, not data
    n_unknown: dict[str, int]  # for each column that has some, the cells whose level the model lacks
    notes: tuple[str, ...]


def read_rows(
    source: Source,
    schema: Schema,
    *,
    keep: Sequence[str] = (),
    target: str | None = None,
    classes: NDArray[Any] | None = None,
    weight: str | None = None,
    options: FileOptions | None = None,
) -> Iterator[PredictionRows]:
    """Yield the file's rows in order, matching columns by name and skipping the others.

    With `target`, `y` is that column as numbers, or as entries of `classes` if those are given. The weights
    are then the column `weight`, or else the fit's if the file has it. As in a fit, rows of totals and rows
    without a target or a weight are left out, so that a chunk may be empty.
    """
    options, names = options or FileOptions(), [field.name for field in schema.fields]
    wanted = [*names, *filter(None, [target, weight])]
    chunks = read_chunks(source, [*wanted, *keep], options)
    first, file_name = _first_chunk(chunks, schema), source_name(source)
    at, kept_at = (find_columns(each, first.header, file_name) for each in (wanted, keep))
    reading, chunks = reading_of(first, options, schema), chain([first], chunks)
    if target and schema.weight and not weight:
        with suppress(AbsentColumnsError):
            at |= find_columns([schema.weight.name], first.header, file_name)
            weight = schema.weight.name
    labels = () if classes is None else tuple(map(level_text, classes.tolist()))
    outcome: Column = schema.target if isinstance(schema.target, Number) else Number("")
    outcome = outcome if classes is None else Category("", levels=labels)
    categories = [field for field in schema.fields if field.levels]

    for chunk in stream_without_totals(chunks, at[target], reading) if target else chunks:
        n_rows, weights = len(chunk.rows), None
        is_empty = np.insert(np.zeros(n_rows, np.bool_), chunk.rows.searchsorted(chunk.empty_rows), True)
        if target:
            chunk = chunk.filter(has_value(text_column(chunk, at[target], reading), outcome))
        n_with_target = len(chunk.rows)
        if weight:
            text = text_column(chunk, at[weight], reading)
            same = schema.weight if schema.weight and schema.weight.name == weight else Number("")
            weights = checked_weights(text, same.read(text)[0])
            chunk, weights = chunk.filter(weights > 0), weights[weights > 0]
        read = [*names, target] if target else names
        texts = [TextColumn(name, chunk.columns[at[name]], chunk.rows, reading) for name in read]
        values = [cells for cells, _ in read_columns(texts, [*schema.fields, outcome][: len(read)])]
        y = None
        if target:
            cells = values.pop()
            y = (
                to_numbers(cells, target)
                if classes is None
                else classes[_class_codes(texts[-1], cells, labels)]
            )
        X = pd.DataFrame(dict(zip(names, map(to_pandas, values), strict=True)), copy=False)
        kept = {name: text_column(chunk, j, reading).text.to_pandas() for name, j in kept_at.items()}
        yield PredictionRows(
            X=X,
            kept=pd.DataFrame(kept, index=pd.RangeIndex(len(chunk.rows))),
            is_empty=is_empty,
            y=y,
            weights=weights,
            n_without_target=n_rows - n_with_target,
            n_without_weight=n_with_target - len(chunk.rows),
            blank_rows=chunk.rows[X.isna().to_numpy().all(axis=1)].tolist(),
            n_unknown={
                f.name: n for f in categories if (n := int((~X[f.name].dropna().isin(f.levels)).sum()))
            },
            notes=chunk.notes,
        )


def _first_chunk(chunks: Iterator[FileChunk], schema: Schema) -> FileChunk:
    try:
        return next(chunks)
    except AbsentColumnsError as error:
        for field in schema.fields:
            if isinstance(field, Exposure) and field.name in error.names:
                raise ValueError(f"{error} {field.if_absent}") from None
        raise


def _class_codes(text: TextColumn, cells: Coded, labels: tuple[str, ...]) -> NDArray[np.intp]:
    positions = {label: code for code, label in enumerate(labels)}
    codes = cells.spread([positions.get(value, -1) for value in cells.values], -1, np.intp)
    text.refuse(codes < 0, f"is not one of the model's classes ({listed(labels)}).")
    return codes
