"""Read a file to fit on: the features, the target, the task and what the model must remember."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.cell_types import CellReader, infer_field
from .._encoding.columns import MAX_LEVELS
from .._encoding.names import find_columns, listed
from .._encoding.schema import Field, Schema
from .._encoding.text_column import TextColumn, distinct, matches
from .._encoding.text_levels import learn_levels
from .files import Chunk, FileOptions, Source, read_whole, source_name
from .totals import Sums, without_totals

TASKS = ("regression", "classification")
_MOST_CLASS_CODES = 30
_LABEL_LIKE = r"(?i)^([-+]?\d+([.,]0+)?|true|false)$"  # labels that keep a type other than text


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: pd.DataFrame  # float64, datetime64 and category columns, as `schema.fields`
    y: NDArray[Any]  # float64 for regression; otherwise integers, booleans or text
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int32] | None
    rows: NDArray[np.int64]  # each row's number in the file
    task: str
    task_reason: str  # completes "classification, because ..."
    schema: Schema
    n_without_target: int
    notes: tuple[str, ...]  # sentences on what was left out or merged, for the user to see

    @property
    def named_y(self) -> pd.Series:
        return pd.Series(self.y, dtype=self.y.dtype, name=self.schema.target and self.schema.target.name)


def read_training(
    source: Source,
    target: str,
    *,
    task: str | None = None,
    categorical: Sequence[str] = (),
    ignore: Sequence[str] = (),
    weight: str | None = None,
    group: str | None = None,
    order_by: str | None = None,
    options: FileOptions | None = None,
) -> TrainingTable:
    """Read and type a whole file. Rows come sorted by `order_by`, which stays a feature unless ignored."""
    options = options or FileOptions()
    if task not in (None, *TASKS):
        raise ValueError(f"--task is {task!r}. Pass regression or classification.")
    named = [name for name in (target, weight, group, order_by, *categorical, *ignore) if name is not None]
    chunk = read_whole(source, named, options)
    at = find_columns(named, chunk.header, source_name(source))
    apart = {at[name] for name in (weight, group, *ignore) if name is not None}
    if at[target] in apart:
        raise ValueError(f"{target!r} is the target, so it cannot also be ignored, a weight or a group.")
    features = [j for j, name in enumerate(chunk.header) if name and j not in apart and j != at[target]]
    find_columns([chunk.header[j] for j in features], chunk.header, source_name(source))  # refuses repeats
    if not features:
        raise ValueError(f"{source_name(source)} has no column to learn from beside the target {target!r}.")

    notes = _unnamed_notes(chunk)
    chunk = without_totals(chunk, notes) if len(chunk.rows) > 1 else chunk
    declared = {at[name] for name in categorical}
    target_field = _target_field(_column(chunk, at[target]), task, at[target] in declared, notes)
    chunk, n_without_target = _with_target(chunk, at[target], target_field, notes)

    fields = {at[target]: target_field}
    for j in features + ([at[order_by]] if order_by else []):
        fields.setdefault(j, Field(chunk.header[j], "category"))
    if weight:
        fields[at[weight]] = Field(chunk.header[at[weight]], "number")
    inferred = fields.keys() - declared - {at[target], at.get(weight or "")}
    values, fields = _read_columns(chunk, fields, inferred, at[target], options, notes)
    Sums().add([values[j] for j in fields if fields[j].kind == "number"], chunk.rows, last=True)

    y, task, task_reason = _choose_task(values[at[target]], fields[at[target]], task)
    notes += _lone_class_notes(y, chunk.rows) if task == "classification" else []
    order = _order(_column(chunk, at[order_by]), values[at[order_by]]) if order_by else slice(None)
    return TrainingTable(
        X=pd.DataFrame({chunk.header[j]: values[j][order] for j in features}, copy=False),
        y=y[order],
        weights=_weights(_column(chunk, at[weight]), values[at[weight]])[order] if weight else None,
        groups=_groups(_column(chunk, at[group]))[order] if group else None,
        rows=chunk.rows[order],
        task=task,
        task_reason=task_reason,
        schema=Schema(tuple(fields[j] for j in features), fields[at[target]], chunk.separator),
        n_without_target=n_without_target,
        notes=tuple(notes),
    )


def _column(chunk: Chunk, position: int) -> TextColumn:
    return TextColumn(chunk.header[position], chunk.columns[position], chunk.rows)


def _unnamed_notes(chunk: Chunk) -> list[str]:
    return [
        f"Column {position + 1} has no name and is left out."
        for position, name in enumerate(chunk.header)
        if not name and len(_column(chunk, position).sample)
    ]


def _target_field(column: TextColumn, task: str | None, declared: bool, notes: list[str]) -> Field:
    field, note = infer_field(column, None)
    if task == "regression":
        return field if field.kind in ("number", "boolean") else Field(column.name, "number")
    if declared:
        return Field(column.name, "category")
    if field.kind == "date" and not task:
        raise ValueError(f"The target {column.name!r} holds dates. Turn it into a number, such as days.")
    if field.kind == "date" or (task and column.is_text and not matches(column.sample, _LABEL_LIKE).all()):
        return Field(column.name, "category")
    notes += [note] if note and not task else []
    return field


def _with_target(chunk: Chunk, position: int, field: Field, notes: list[str]) -> tuple[Chunk, int]:
    column = _column(chunk, position)
    if field.kind == "category":
        present = np.asarray(learn_levels(column, is_target=True)[0].codes >= 0)
    else:
        present = np.asarray(column.present().is_valid())
    if not present.any():
        raise ValueError(f"The target {column.name!r} has no value in any row.")
    if n_without := int((~present).sum()):
        spellings = listed(distinct(column.text.filter(~present))[0], 3)
        notes.append(f"{n_without:,} row(s) without a target ({spellings}) are left out.")
    return chunk.filter(present), n_without


def _read_columns(
    chunk: Chunk,
    given: dict[int, Field],
    inferred: set[int],
    target: int,
    options: FileOptions,
    notes: list[str],
) -> tuple[dict[int, Any], dict[int, Field]]:
    reader = CellReader(options, chunk.separator, like_training=None)
    columns, fields, values = {j: _column(chunk, j) for j in sorted(given)}, dict(given), {}
    for j in sorted(inferred):
        fields[j], note = infer_field(columns[j], options.date_format)
        notes += [note] if note else []
    reader.survey([(column, fields[j]) for j, column in columns.items()])
    for j, column in columns.items():
        if fields[j].kind != "category":
            values[j], fields[j] = reader.read(column, fields[j])
            continue
        values[j], merged = learn_levels(column, is_target=j == target)
        fields[j] = replace(fields[j], levels=_repeated_levels(values[j]))
        if merged:
            notes.append(f"In column {column.name!r}, {listed(merged)} joined a commoner spelling.")
    return values, fields


def _repeated_levels(values: Any) -> tuple[str, ...]:
    """The levels that an encoding can keep. One seen once would be a row's value in the model file."""
    counts = values.value_counts()
    repeated = counts[counts >= 2]
    ranked = sorted(zip((-repeated).tolist(), repeated.index.tolist(), strict=True))
    return tuple(level for _, level in ranked[:MAX_LEVELS])


def _choose_task(values: Any, field: Field, task: str | None) -> tuple[NDArray[Any], str, str]:
    inferred, reason = _infer_task(values, field)
    if task:
        inferred, reason = task, "--task says so"
    elif field.kind == "category" and len(values.categories) > max(_MOST_CLASS_CODES, len(values) / 2):
        raise ValueError(
            f"The target {field.name!r} has {len(values.categories):,} labels in {len(values):,} rows, "
            "like an identifier. Choose another target, or pass --task."
        )
    if inferred == "regression":
        return values, inferred, reason
    if field.kind == "category":
        return np.asarray(values, object), inferred, reason
    if field.kind == "boolean":
        return values.astype(bool), inferred, reason
    if (values % 1 == 0).all() and np.abs(values).max() < 2**53:
        return values.astype(np.int64), inferred, reason
    return values.astype(str).astype(object), inferred, reason  # scikit-learn takes no fractions as labels


def _infer_task(values: Any, field: Field) -> tuple[str, str]:
    if field.kind == "category":
        return "classification", f"the target has {len(values.categories):,} labels"
    seen, counts = np.unique(values, return_counts=True)
    if len(seen) <= 2 and (len(values) > 2 or field.kind == "boolean"):
        return "classification", f"the target has {'two values' if len(seen) == 2 else 'one value'}"
    counted = seen[0] in (0, 1) and np.array_equal(seen, seen[0] + np.arange(len(seen)))
    even = counts.min() >= counts.mean() / 5  # counts and ages thin out; numbered classes seldom do
    if counted and len(seen) <= min(_MOST_CLASS_CODES if even else 10, len(values) / 5):
        return "classification", f"the target has only the whole numbers {seen[0]:.0f} to {seen[-1]:.0f}"
    return "regression", f"the target has {len(seen):,} different numbers"


def _lone_class_notes(y: NDArray[Any], rows: NDArray[np.int64]) -> list[str]:
    """Such a label is often a slip, a row of units or a footer."""
    lone = np.flatnonzero(~pd.Series(y, dtype=y.dtype).duplicated(keep=False))
    if not lone.size:
        return []
    labels = listed(list(map(str, y[lone])))
    return [f"{lone.size:,} label(s) have only one row: {labels}. Check row {rows[lone[0]]} for a slip."]


def _order(column: TextColumn, values: Any) -> Any:
    if isinstance(values, pd.Categorical):
        raise ValueError(f"--order-by needs numbers or dates, and {column.name!r} holds categories.")
    column.refuse(np.asarray(pd.isna(values)), "cannot be put in order. Fill the cell, or delete the row.")
    return values.argsort(kind="stable")


def _weights(column: TextColumn, values: NDArray[np.float64]) -> NDArray[np.float64]:
    column.refuse(~(values >= 0), "is not a weight. Use a positive number, or 0 to leave the row out.")
    return values


def _groups(column: TextColumn) -> NDArray[np.int32]:
    codes = learn_levels(column, is_target=True)[0].codes.astype(np.int32)
    column.refuse(codes < 0, "names no group. Give every row one.")
    return np.asarray(codes)
