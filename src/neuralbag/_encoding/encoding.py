"""From a table to the numbers and category codes that networks take."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import refuse_infinity, to_dates
from .columns import Column, learn_column
from .frames import MAX_COLUMNS, Table, as_table
from .inputs import Inputs
from .scaling import cycle_inputs, scale

_FEW_ROWS = 32


@dataclass(frozen=True, eq=False)
class _NumberColumns:
    """The number and boolean columns side by side, so that they are transformed together."""

    positions: NDArray[np.intp]  # (n,) in the table; they feed numbers[:, :n]
    scaling: NDArray[np.float64]  # (4, n), the fields of Scaling
    flags: NDArray[np.intp]  # (n,) in codes; -1 without a flag


@dataclass(frozen=True)
class Encoding:
    """What was learned about each column of a table, and so how to encode its like."""

    columns: tuple[Column, ...]
    named: bool  # the names came with the table
    n_numbers: int = field(init=False)
    n_levels: tuple[int, ...] = field(init=False)  # for each code column; its codes run 0..n_levels

    def __post_init__(self) -> None:
        # Positions are derived and never stored, so no file can make them disagree with the levels.
        columns, n_numbers = list(self.columns), 0
        n_levels: list[int] = []
        for position in sorted(range(len(columns)), key=lambda position: columns[position].kind == "date"):
            column = columns[position]
            numbers = tuple(range(n_numbers, n_numbers + column.n_numbers))
            codes = (len(n_levels),) if column.n_levels else ()
            columns[position] = replace(column, number_positions=numbers, code_positions=codes)
            n_numbers += column.n_numbers
            n_levels += [column.n_levels] * len(codes)
        object.__setattr__(self, "columns", tuple(columns))
        object.__setattr__(self, "n_numbers", n_numbers)
        object.__setattr__(self, "n_levels", tuple(n_levels))

    def __reduce__(self) -> tuple[Any, ...]:
        return Encoding.from_json, (self.to_json(),)  # leaves the caches behind

    @cached_property
    def feature_names(self) -> tuple[str, ...] | None:
        return tuple(column.name for column in self.columns) if self.named else None

    def encode(self, X: Any, owner: str = "Encoding") -> Inputs:
        """Encode rows with the columns that were learned. `owner` is the name used in messages."""
        table = as_table(X)
        self._check_columns(table, owner)
        if table.n_rows <= _FEW_ROWS:
            table = table.as_array()
        inputs = Inputs(
            np.empty((table.n_rows, self.n_numbers), np.float32),
            np.zeros((table.n_rows, len(self.n_levels)), np.uint16),
        )
        if self._number_columns.positions.size:
            _encode_numbers(table, self._number_columns, inputs)
        for position, column in self._other_columns:
            if column.kind == "date":
                _encode_dates(table, position, column, inputs)
            else:
                inputs.codes[:, column.code_positions[0]] = column.codes(table.coded(position))
        return inputs

    def to_json(self) -> dict[str, Any]:
        return {"named": self.named, "columns": [column.to_json() for column in self.columns]}

    @staticmethod
    def from_json(entries: Any) -> "Encoding":
        """The inverse of `to_json`, raising ValueError for anything that it could not have written."""
        if not (
            isinstance(entries, dict)
            and entries.keys() == {"named", "columns"}
            and type(entries["named"]) is bool
            and type(entries["columns"]) is list
            and 1 <= len(entries["columns"]) <= MAX_COLUMNS
        ):
            raise ValueError(f"A stored encoding must have 'named' and 1 to {MAX_COLUMNS:,} 'columns'.")
        columns = tuple(map(Column.from_json, entries["columns"]))
        if len({column.name for column in columns}) < len(columns):
            raise ValueError("A stored encoding has two columns of one name.")
        return Encoding(columns, entries["named"])

    @cached_property
    def _number_columns(self) -> _NumberColumns:
        chosen = {j: column for j, column in enumerate(self.columns) if column.kind in ("number", "boolean")}
        return _NumberColumns(
            np.array(list(chosen), np.intp),
            np.array([column.scaling for column in chosen.values()], np.float64).T.copy(),
            np.array([(*column.code_positions, -1)[0] for column in chosen.values()], np.intp),
        )

    @cached_property
    def _other_columns(self) -> list[tuple[int, Column]]:
        return [
            (position, column)
            for position, column in enumerate(self.columns)
            if column.kind == "date" or (column.n_levels and not column.scaling)
        ]

    def _check_columns(self, table: Table, owner: str) -> None:
        if table.names and self.feature_names and table.names != self.feature_names:
            raise ValueError(_name_mismatch(self.feature_names, table.names))
        if table.n_columns != len(self.columns):
            raise ValueError(
                f"X has {table.n_columns} features, but {owner} is expecting {len(self.columns)} features "
                "as input."
            )
        if self.named and not table.names:
            warnings.warn(
                f"X does not have valid feature names, but {owner} was fitted with feature names. "
                "Columns are taken in the order of fit.",
                stacklevel=4,
            )


def _name_mismatch(fitted: tuple[str, ...], given: tuple[str, ...]) -> str:
    """scikit-learn's wording, which its users know and its checks require."""
    lines = []
    for title, names in [
        ("unseen at fit time", sorted(set(given) - set(fitted))),
        ("seen at fit time, yet now missing", sorted(set(fitted) - set(given))),
    ]:
        if names:
            shown = names[:5] + ["..."] * (len(names) > 5)
            lines += [f"Feature names {title}:", *(f"- {name}" for name in shown)]
    lines = lines or ["Feature names must be in the same order as they were in fit."]
    return "\n".join(["The feature names should match those that were passed during fit.", *lines, ""])


def _encode_numbers(table: Table, columns: _NumberColumns, inputs: Inputs) -> None:
    for rows, part, tile in table.tiles(columns.positions):
        median, spread, mean, std = columns.scaling[:, part]
        if not np.isfinite(tile).all():
            if (infinite := np.isinf(tile).any(axis=0)).any():
                first = infinite.argmax()
                refuse_infinity(tile[:, first], table.name(columns.positions[part][first]), rows.start)
            missing, flags = np.isnan(tile), columns.flags[part]
            inputs.codes[rows, flags[flags >= 0]] = missing[:, flags >= 0]
            np.copyto(tile, median, where=missing)
        inputs.numbers[rows, part] = scale(tile, median, spread, mean, std)


def _encode_dates(table: Table, position: int, column: Column, inputs: Inputs) -> None:
    assert column.scaling
    dates = to_dates(table.cells(position), column.name)
    missing = np.isnan(dates.seconds)
    if dates.zoned != column.zoned and "day" in column.cycles and not missing.all():
        raise ValueError(
            f"Column {column.name!r} had {'a' if column.zoned else 'no'} time zone at fit and now has "
            f"{'one' if dates.zoned else 'none'}, so its hours cannot be compared. Pass it as at fit."
        )
    trend = column.number_positions[0]
    inputs.numbers[:, trend] = scale(np.where(missing, column.scaling.median, dates.seconds), *column.scaling)
    for first, cycle in zip(column.number_positions[1::2], column.cycles, strict=True):
        inputs.numbers[:, first : first + 2] = cycle_inputs(dates.seconds, cycle)
    if column.code_positions:
        inputs.codes[:, column.code_positions[0]] = missing


def learn_encoding(X: Any, categorical: Any = "from_dtype", rows: Any = None) -> Encoding:
    """Learn how to encode a table from the rows at positions `rows`, or from all.

    Text and categorical types are categories, and so are the columns that `categorical` gives by names,
    positions or a boolean mask.
    """
    table = as_table(X)
    declared = _declared_positions(categorical, table)
    rows = slice(None) if rows is None else np.asarray(rows)
    if not isinstance(rows, slice) and not rows.size:
        raise ValueError("There are no rows to learn from.")
    untyped = isinstance(table.data, np.ndarray) and table.data.dtype.kind in "UST"
    columns = []
    for position in range(table.n_columns):
        cells = (
            replace(table.coded(position), declared=True) if position in declared else table.cells(position)
        )
        columns.append(learn_column(table.name(position), cells, rows, untyped))
    return Encoding(tuple(columns), named=table.names is not None)


def _declared_positions(categorical: Any, table: Table) -> set[int]:
    if categorical is None or (isinstance(categorical, str) and categorical == "from_dtype"):
        return set()
    entries = list(categorical) if np.iterable(categorical) and not isinstance(categorical, str) else None
    if entries is None:
        raise ValueError(
            f"categorical_features is {categorical!r}. Pass 'from_dtype', or a list of names or positions."
        )
    if entries and all(isinstance(entry, bool | np.bool_) for entry in entries):
        if len(entries) != table.n_columns:
            raise ValueError(
                f"categorical_features is a mask of {len(entries)} for {table.n_columns} columns. "
                "Give one entry for each column."
            )
        return set(np.flatnonzero(entries).tolist())
    by_name = {name: position for position, name in enumerate(table.names or ())}
    positions = set()
    for entry in entries:
        if isinstance(entry, str) and entry in by_name:
            positions.add(by_name[entry])
        elif isinstance(entry, int | np.integer) and -table.n_columns <= entry < table.n_columns:
            positions.add(int(entry) % table.n_columns)
        else:
            raise ValueError(
                f"categorical_features holds {entry!r}, which is not a column of X. Use "
                f"{'a name or ' if by_name else ''}a position from 0 to {table.n_columns - 1}."
            )
    return positions
