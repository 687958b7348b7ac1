"""Read a file for a fitted model, chunk by chunk, as its training file was read."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.cells import Coded, level_text
from .._encoding.columns import Category, Column, Number
from .._encoding.frames import to_pandas
from .._encoding.names import find_columns, listed
from .._encoding.schema import Schema
from .._encoding.text_column import TextColumn
from .columns import checked_exposures, has_value, read_columns, reading_of, text_column
from .files import FileOptions, Source, read_chunks, source_name
from .totals import Sums, without_subtotals, without_totals


@dataclass(frozen=True, eq=False)
class PredictionRows:
    X: pd.DataFrame  # the model's columns, under its names and in its order
    kept: pd.DataFrame  # the `keep` columns as text, untouched
    y: NDArray[Any] | None
    exposures: NDArray[np.float64] | None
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
) -> Iterator[PredictionRows]:
    """Yield the file's rows in order, matching columns by name and skipping the others.

    With `target`, `y` is that column as numbers, or as entries of `classes` if those are given, and rows
    without one are left out, so that a chunk may be empty.
    """
    options, reading = options or FileOptions(), None
    own = [*schema.fields, *([schema.exposure] if schema.exposure else [])]
    wanted = [field.name for field in own] + ([target] if target else [])
    categories = [field for field in schema.fields if field.levels]
    labels = () if classes is None else tuple(map(level_text, classes.tolist()))
    sums, levels = Sums(), [*labels, *(level for field in categories for level in field.levels)]
    outcome: Column = schema.target if isinstance(schema.target, Number) else Number("")
    outcome = outcome if classes is None else Category("", levels=labels)
    for chunk, following in pairwise(chain(read_chunks(source, [*wanted, *keep], options), [None])):
        assert chunk is not None
        notes: list[str] = []
        if following is None and (reading or len(chunk.rows) > 1):  # a file's only row is no total
            chunk = without_totals(chunk, notes, levels)
        elif following is not None:
            chunk = without_subtotals(chunk, notes, levels)
        if reading is None:
            at = find_columns(wanted, chunk.header, source_name(source))
            kept_at = find_columns(keep, chunk.header, source_name(source))
            reading = reading_of(chunk, options, schema)
        n_rows, y, fields = len(chunk.rows), None, [*own, *[outcome] * bool(target)]
        if target:
            chunk = chunk.filter(has_value(text_column(chunk, at[target], reading), outcome))
        texts = [TextColumn(name, chunk.columns[at[name]], chunk.rows, reading) for name in wanted]
        values: list[Any] = [cells for cells, _ in read_columns(texts, fields, sums, last=following is None)]
        if target:
            y = values.pop() if classes is None else classes[_class_codes(texts[-1], values.pop(), labels)]
        exposures = checked_exposures(texts[len(values) - 1], values.pop()) if schema.exposure else None
        X = pd.DataFrame(dict(zip(wanted, map(to_pandas, values), strict=False)), copy=False)
        kept = {name: text_column(chunk, j, reading).text.to_pandas() for name, j in kept_at.items()}
        yield PredictionRows(
            X,
            pd.DataFrame(kept, index=pd.RangeIndex(len(chunk.rows))),
            y,
            exposures,
            n_rows - len(chunk.rows),
            chunk.rows[X.isna().to_numpy().all(axis=1)].tolist(),
            {f.name: n for f in categories if (n := int((~X[f.name].dropna().isin(f.levels)).sum()))},
            notes,
        )


def _class_codes(text: TextColumn, cells: Coded, labels: tuple[str, ...]) -> NDArray[np.intp]:
    positions = {label: code for code, label in enumerate(labels)}
    codes = cells.spread([positions.get(value, -1) for value in cells.values], -1, np.intp)
    text.refuse(codes < 0, f"is not one of the model's classes ({listed(labels)}).")
    return codes
