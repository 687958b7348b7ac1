"""Read a file to fit on: the features, the target, the task and what the model must remember."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .._encoding.cells import to_numbers
from .._encoding.columns import Boolean, Category, Column, Date, Exposure, FreeText, Number, Spelling
from .._encoding.contrast import Contrast
from .._encoding.frames import to_pandas
from .._encoding.kinds import is_free_text, kind_of_text
from .._encoding.names import find_columns, listed
from .._encoding.notes import reading_notes
from .._encoding.schema import Schema
from .._encoding.text_column import TextColumn, distinct, matches
from .._encoding.text_numbers import rough_numbers
from .columns import checked_weights, has_value, read_columns, reading_of, text_column
from .files import FileOptions, Source, read_whole, source_name
from .totals import without_totals

TASKS = ("regression", "classification")
_MOST_CLASS_CODES = 30
_LABEL_LIKE = r"(?i)^([-+]?\d+([.,]0+)?|true|false)$"  # labels that keep a type other than text


@dataclass(frozen=True, eq=False)
class TrainingTable:
    X: pd.DataFrame  # float64, datetime64, timedelta64 and category columns, as `schema.fields`
    y: NDArray[Any]  # float64 for regression; otherwise integers, booleans or text
    weights: NDArray[np.float64] | None
    groups: NDArray[np.int32] | None
    rows: NDArray[np.int64]  # each row's number in the file
    task: str
    task_reason: str  # completes "classification, because ..."
    schema: Schema
    n_without_target: int
    notes: tuple[str, ...]  # sentences on what was left out or merged, for the user to see
    column_notes: tuple[str, ...]  # those on the features, which quote no single row and so may be saved

    @property
    def text_features(self) -> list[str]:
        return [field.name for field in self.schema.fields if isinstance(field, FreeText)]

    @property
    def exposure(self) -> str | None:
        return next((field.name for field in self.schema.fields if isinstance(field, Exposure)), None)

    @property
    def named_y(self) -> pd.Series:
        return pd.Series(self.y, dtype=self.y.dtype, name=self.schema.target and self.schema.target.name)


def read_training(
    source: Source,
    target: str,
    *,
    task: str | None = None,
    categorical: Sequence[str] = (),
    free_text: Sequence[str] | None = None,
    ignore: Sequence[str] = (),
    weight: str | None = None,
    exposure: str | None = None,
    group: str | None = None,
    order_by: str | None = None,
    options: FileOptions | None = None,
) -> TrainingTable:
    """Read and type a whole file. Rows come sorted by `order_by`, which stays a feature unless ignored.

    Unless `free_text` is None, columns of free text are looked for, beside those that it names.
    """
    options = options or FileOptions()
    if task not in (None, *TASKS):
        raise ValueError(f"--task is {task!r}. Pass regression or classification.")
    named = [
        name
        for name in (target, weight, exposure, group, order_by, *categorical, *(free_text or ()), *ignore)
        if name is not None
    ]
    chunk = read_whole(source, named, options)
    at = find_columns(named, chunk.header, source_name(source))
    apart = {at[name] for name in (weight, exposure, group, *ignore) if name is not None}
    if at[target] in apart:
        raise ValueError(f"{target!r} is the target, so it cannot also be ignored, a weight or a group.")
    features = [j for j, name in enumerate(chunk.header) if name and j not in apart and j != at[target]]
    find_columns([chunk.header[j] for j in features], chunk.header, source_name(source))  # refuses repeats
    if not features:
        raise ValueError(f"{source_name(source)} has no column to learn from beside the target {target!r}.")

    reading = reading_of(chunk, options)
    chunk = without_totals(chunk, at[target], reading)
    notes = list(chunk.notes)
    notes += [
        f"Column {j + 1} has no name and is left out."
        for j, name in enumerate(chunk.header)
        if not name and len(text_column(chunk, j, reading).sample)
    ]
    fields: dict[int, Any] = {at[name]: Category(chunk.header[at[name]]) for name in categorical}
    for name in free_text or ():
        if at[name] not in features:
            raise ValueError(f"--text names {name!r}, which is not a column to learn from.")
        fields[at[name]] = FreeText(chunk.header[at[name]])
    text = text_column(chunk, at[target], reading)
    fields[at[target]] = _target_kind(text, task, at[target] in fields, notes)
    present = _rows_with_target(text, fields[at[target]], notes)
    chunk = chunk.filter(present)
    if weight:
        fields[at[weight]] = Number(chunk.header[at[weight]])
    if exposure:
        text = text_column(chunk, at[exposure], reading)
        fields[at[exposure]] = Exposure(text.name, spelling=Spelling(duration=text.is_durations))

    needed = sorted({*features, *(at[name] for name in (target, weight, exposure, order_by) if name)})
    texts = {j: text_column(chunk, j, reading) for j in needed}
    contrast = _contrast(texts[at[target]], fields[at[target]])
    for j in features:
        texts[j] = replace(texts[j], is_feature=True, chance_alike=contrast.within(texts[j].coded))
    for j in needed:
        if j not in fields:
            fields[j], note = kind_of_text(texts[j])
            if free_text is not None and _is_prose(texts[j], fields[j]):
                fields[j], note = FreeText(texts[j].name), None
            notes += [note] if note else []
    values = {}
    read = read_columns(list(texts.values()), [fields[j] for j in needed])
    for j, (cells, column) in zip(needed, read, strict=True):
        values[j], fields[j] = to_pandas(cells), column
    column_notes = reading_notes([fields[j] for j in features])
    notes += reading_notes([fields[j] for j in needed if j not in features])
    features = sorted([*features, *([at[exposure]] if exposure else [])])

    y, task, task_reason = _choose_task(values[at[target]], fields[at[target]], task)
    notes += _lone_class_notes(y, chunk.rows) if task == "classification" else []
    weights = checked_weights(texts[at[weight]], values[at[weight]]) if weight else None
    order = _order(texts[at[order_by]], values[at[order_by]]) if order_by else slice(None)
    return TrainingTable(
        X=pd.DataFrame({chunk.header[j]: values[j][order] for j in features}, copy=False),
        y=y[order],
        weights=None if weights is None else weights[order],
        groups=_groups(text_column(chunk, at[group], reading))[order] if group else None,
        rows=chunk.rows[order],
        task=task,
        task_reason=task_reason,
        schema=Schema(
            tuple(fields[j] for j in features),
            fields[at[target]],
            chunk.separator,
            Number(texts[at[weight]].name, spelling=fields[at[weight]].spelling) if weight else None,
        ),
        n_without_target=int((~present).sum()),
        notes=(*notes, *column_notes),
        column_notes=tuple(column_notes),
    )


def _contrast(text: TextColumn, column: Column) -> Contrast:
    if type(column) is Number:
        return Contrast(np.nan_to_num(rough_numbers(text)), of_classes=False)
    return Contrast(text.coded().index, of_classes=True)


def _is_prose(text: TextColumn, column: Column) -> bool:
    return isinstance(column, Category) and is_free_text(text.coded(), slice(None))


def _target_kind(text: TextColumn, task: str | None, declared: bool, notes: list[str]) -> Column:
    column, note = kind_of_text(text)
    if task == "regression":
        return column if isinstance(column, Number) else Number(text.name)
    if isinstance(column, Date) and not (task or declared):
        raise ValueError(f"The target {text.name!r} holds dates. Turn it into a number, such as days.")
    as_labels = task and text.is_text and not matches(text.sample, _LABEL_LIKE).all()
    if declared or as_labels or isinstance(column, Date):
        return Category(text.name)
    notes += [note] if note and not task else []
    return column


def _rows_with_target(text: TextColumn, column: Column, notes: list[str]) -> NDArray[np.bool_]:
    present = has_value(text, column)
    if not present.any():
        raise ValueError(f"The target {text.name!r} has no value in any row.")
    if not present.all():
        spellings = listed(distinct(text.text.filter(~present)).values, 3)
        notes.append(f"{(~present).sum():,} row(s) without a target ({spellings}) are left out.")
    return present


def _choose_task(values: Any, field: Column, task: str | None) -> tuple[NDArray[Any], str, str]:
    values = values if isinstance(field, Category) else to_numbers(values, field.name)
    inferred, reason = _infer_task(values, field)
    if task:
        inferred, reason = task, "the options say so"
    elif isinstance(field, Category) and len(values.categories) > max(_MOST_CLASS_CODES, len(values) / 2):
        raise ValueError(
            f"The target {field.name!r} has {len(values.categories):,} labels in {len(values):,} rows, "
            "like an identifier. Choose another target, or pass --task."
        )
    if inferred == "regression":
        return values, inferred, reason
    if isinstance(field, Category):
        return np.asarray(values, object), inferred, reason
    if isinstance(field, Boolean):
        return values.astype(bool), inferred, reason
    if (values % 1 == 0).all() and np.abs(values).max() < 2**53:
        return values.astype(np.int64), inferred, reason
    return values.astype(str).astype(object), inferred, reason  # scikit-learn takes no fractions as labels


def _infer_task(values: Any, field: Column) -> tuple[str, str]:
    if isinstance(field, Category):
        return "classification", f"the target has {len(values.categories):,} labels"
    seen, counts = np.unique(values, return_counts=True)
    if len(seen) <= 2 and (len(values) > 2 or isinstance(field, Boolean)):
        return "classification", f"the target has {'two values' if len(seen) == 2 else 'one value'}"
    counted = seen[0] in (0, 1) and np.array_equal(seen, seen[0] + np.arange(len(seen)))
    if counted and seen[0] == 0 and _fall_away(counts):
        return "regression", f"the target looks like a count: 0 to {seen[-1]:.0f}, ever rarer toward the top"
    even = counts.min() >= counts.mean() / 5  # counts and ages thin out; numbered classes seldom do
    if counted and len(seen) <= min(_MOST_CLASS_CODES if even else 10, len(values) / 5):
        return "classification", f"the target has only the whole numbers {seen[0]:.0f} to {seen[-1]:.0f}"
    return "regression", f"the target has {len(seen):,} different numbers"


def _fall_away(counts: NDArray[np.intp]) -> bool:
    """Whether frequencies rise to one peak at most, then fall over two steps or more to a tenth of it."""
    peak, steps, noise = counts.argmax(), np.diff(counts), 2 * np.sqrt(counts[:-1] + counts[1:])
    against = np.where(np.arange(len(steps)) < peak, -steps, steps) > noise
    return bool(peak < len(counts) - 2 and counts[-1] <= counts[peak] / 10 and not against.any())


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


def _groups(column: TextColumn) -> NDArray[np.int32]:
    codes = Category(column.name).read(column)[0].index.astype(np.int32)
    column.refuse(codes < 0, "names no group. Give every row one.")
    return np.asarray(codes)
