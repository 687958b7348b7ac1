"""Read a file for a fitted model, chunk by chunk, as its training file was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.cell_types import CellReader
from .._encoding.cells import level_text
from .._encoding.names import find_columns, listed
from .._encoding.schema import Field, Schema
from .._encoding.text_column import TextColumn
from .._encoding.text_levels import match_levels
from .files import FileOptions, Source, read_chunks, source_name
from .totals import Sums, without_totals


@dataclass(frozen=True, eq=False)
class Rows:
    X: pd.DataFrame  # the model's columns, under its names and in its order
    kept: pd.DataFrame  # the `keep` columns as text, untouched
    y: NDArray[Any] | None
    n_without_target: int
    blank_rows: list[int]  # rows with none of the model's cells: perhaps units or a footer, not data
    n_unknown: dict[str, int]  # for each column that has some, the cells whose level the model lacks
    notes: list[str]


def read_rows(
    source: Source,
    schema: Schema,
    *,
    keep: Sequence[str] = (),
    target: str | None = None,
    classes: NDArray[Any] | None = None,
    options: FileOptions | None = None,
) -> Iterator[Rows]:
    """Yield the file's rows in order, matching columns by name and skipping the others.

    With `target`, `y` is that column as numbers, or as entries of `classes` if those are given, and rows
    without one are left out, so that a chunk may be empty.
    """
    options, reader = options or FileOptions(), None
    wanted = [field.name for field in schema.fields] + ([target] if target else [])
    sums, levels = Sums(), [level for field in schema.fields for level in field.levels]
    levels += _labels(classes) if classes is not None else ()
    for chunk, following in pairwise(chain(read_chunks(source, [*wanted, *keep], options), [None])):
        assert chunk is not None
        notes: list[str] = []
        if following is None and (reader or len(chunk.rows) > 1):  # a file's only row is no total
            chunk = without_totals(chunk, notes, levels)
        if reader is None:
            at = find_columns(wanted, chunk.header, source_name(source))
            kept_at = find_columns(keep, chunk.header, source_name(source))
            reader = CellReader(options, chunk.separator, like_training=chunk.separator == schema.separator)
        n_rows, y, fields = len(chunk.rows), None, list(schema.fields)
        if target:
            chunk = chunk.filter(
                _has_target(TextColumn(target, chunk.columns[at[target]], chunk.rows), classes)
            )
            fields.append(_target_field(schema, target, classes))
        columns = [(TextColumn(f.name, chunk.columns[at[f.name]], chunk.rows), f) for f in fields]
        reader.survey(columns)
        values = [reader.read(column, field)[0] for column, field in columns]
        numbers = [cells for cells, field in zip(values, fields, strict=True) if field.kind == "number"]
        sums.add(numbers, chunk.rows, last=following is None)
        if target:
            y = values.pop() if classes is None else _as_classes(columns[-1][0], values.pop(), classes)
        X = pd.DataFrame(dict(zip(wanted, values, strict=False)), copy=False)
        kept = {
            name: TextColumn(name, chunk.columns[j], chunk.rows).text.to_pandas()
            for name, j in kept_at.items()
        }
        yield Rows(
            X,
            pd.DataFrame(kept, index=pd.RangeIndex(len(chunk.rows))),
            y,
            n_rows - len(chunk.rows),
            chunk.rows[X.isna().to_numpy().all(axis=1)].tolist(),
            {f.name: n for f in schema.fields if f.levels and (n := _n_unknown(X[f.name], f.levels))},
            notes,
        )


def _labels(classes: NDArray[Any]) -> tuple[str, ...]:
    return tuple(map(level_text, classes.tolist()))


def _target_field(schema: Schema, name: str, classes: NDArray[Any] | None) -> Field:
    if classes is not None:
        return Field(name, "category", _labels(classes))
    if schema.target and schema.target.kind in ("number", "boolean"):
        return replace(schema.target, name=name)
    return Field(name, "number")


def _has_target(column: TextColumn, classes: NDArray[Any] | None) -> NDArray[np.bool_]:
    if classes is None:
        return np.asarray(column.present().is_valid())
    return np.asarray(match_levels(column, _labels(classes)).codes >= 0)


def _as_classes(column: TextColumn, values: Any, classes: NDArray[Any]) -> NDArray[Any]:
    codes = values.set_categories(pd.Index(_labels(classes), dtype=object)).codes
    column.refuse(codes < 0, f"is not one of the model's classes ({listed(_labels(classes))}).")
    return np.asarray(classes[codes])


def _n_unknown(values: Any, levels: tuple[str, ...]) -> int:
    return int((~values.isin(levels) & values.notna()).sum())
