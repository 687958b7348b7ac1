"""The forms that a column's cells take, whichever library held them, and conversions between them."""

import datetime as dt
import math
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

NUMBER_TYPES = (Real, Decimal, np.bool_)
DURATION_TYPES = (dt.timedelta, np.timedelta64, dt.time)
DATE_TYPES = (dt.date, np.datetime64)
PLAIN_TYPES = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32})
_EPOCH = dt.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Coded:
    """Cells as positions in a list of values, so that Python handles each distinct value once."""

    index: NDArray[np.integer]  # (n_rows,); -1 is a missing cell
    values: list[Any]  # none is missing
    declared: bool = False  # the column's own type says that these are categories

    def spread(self, per_value: Sequence[Any], missing: Any, dtype: Any) -> NDArray[Any]:
        """Give each row the entry of its value."""
        return np.array([*per_value, missing], dtype)[self.index]


@dataclass(frozen=True, eq=False)
class Dates:
    seconds: NDArray[np.float64]  # (n_rows,), since 1970 in UTC; NaN is a missing cell
    zoned: bool


Cells = NDArray[Any] | Coded | Dates  # the array holds booleans, integers or floats


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def code_values(cells: list[Any], name: str) -> Coded:
    try:
        positions = dict.fromkeys(cells, -1)
    except TypeError as error:
        raise TypeError(
            f"Column {name!r} holds an {error}. Each cell of the argument must be a string, a number, "
            "a date or missing."
        ) from None
    values = [value for value in positions if type(value) is str or not is_missing(value)]
    positions.update(zip(values, range(len(values)), strict=True))
    return Coded(np.fromiter(map(positions.__getitem__, cells), np.intp, len(cells)), values)


def code_array(array: NDArray[Any], name: str) -> Coded:
    if array.dtype.kind in "biuf" and len(array) > 64:
        values, index = np.unique(array, return_inverse=True)
        if np.isnan(values[-1]):
            values, index = values[:-1], np.where(np.isnan(array), -1, index)
        return Coded(index, values.tolist())
    if array.dtype.kind in "mM":  # finer units would come out of tolist as integers
        array = array.astype(f"{array.dtype.kind}8[us]")
    return code_values(array.tolist(), name)


def array_cells(array: NDArray[Any], name: str) -> Cells:
    kind = array.dtype.kind
    if kind in "biuf":
        return array
    if kind == "c":
        raise ValueError(f"Complex data not supported: column {name!r}. Split it into two real columns.")
    if kind in "mM":
        seconds = _array_seconds(array)
        return Dates(seconds, zoned=False) if kind == "M" else seconds
    if kind == "O" and len(array) > 64:
        types = set(map(type, array))
        if types <= PLAIN_TYPES:
            return array.astype(bool if types == {bool} else np.float64)
    return code_array(array, name)


def _array_seconds(array: NDArray[Any]) -> NDArray[np.float64]:
    micro = array.astype(f"{array.dtype.kind}8[us]")
    return np.where(np.isnat(micro), np.nan, micro.view(np.int64) / 1e6)


def level_text(value: Any) -> str:
    """The name of a category, the same for 3, 3.0 and "3"."""
    if isinstance(value, str | bool | np.bool_ | np.timedelta64):
        return str(value)
    if isinstance(value, bytes):
        return value.decode(errors="backslashreplace")
    if isinstance(value, NUMBER_TYPES) and math.isfinite(value):
        number: Any = value
        if number == int(number):
            return str(int(number))
        number = float(number)
        # A float32 0.1 must not become "0.10000000149011612".
        return str(
            np.float32(number) if abs(number) < 1e7 and float(np.float32(number)) == number else number
        )
    return str(value).removesuffix(" 00:00:00")


def as_number(value: Any) -> float | None:
    """A number, a duration in seconds or the text of a number as a float, and anything else as None."""
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, np.timedelta64):
        return float(_array_seconds(np.array(value)))
    if isinstance(value, dt.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, str | bytes):
        try:
            return float(value) if value.strip() else math.nan
        except ValueError:
            return None
    return float(value) if isinstance(value, NUMBER_TYPES) else None


def to_numbers(cells: Cells, name: str) -> NDArray[Any]:
    if isinstance(cells, np.ndarray):
        return cells
    if isinstance(cells, Dates):
        if np.isnan(cells.seconds).all():
            return cells.seconds
        raise ValueError(f"Column {name!r} holds dates, but numbers are expected. Pass numbers.")
    numbers = [as_number(value) for value in cells.values]
    _refuse_unread(cells, numbers, name, "a number")
    return cells.spread(numbers, np.nan, np.float64)


def to_dates(cells: Cells, name: str) -> Dates:
    if isinstance(cells, Dates):
        return cells
    if isinstance(cells, np.ndarray):
        cells = code_array(cells, name)
    moments = [_as_moment(value) for value in cells.values]
    blank_or_read = [
        m or ("" if value == "" else None) for m, value in zip(moments, cells.values, strict=True)
    ]
    _refuse_unread(cells, blank_or_read, name, "a date")
    seconds = [
        m and (m.timestamp() if m.tzinfo else (m - _EPOCH).total_seconds())  # never the machine's own zone
        for m in moments
    ]
    return Dates(cells.spread(seconds, np.nan, np.float64), any(m and m.tzinfo for m in moments))


def _as_moment(value: Any) -> dt.datetime | None:
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if isinstance(value, dt.datetime):
        return value
    if isinstance(value, dt.date):
        return dt.datetime(value.year, value.month, value.day)
    try:
        return dt.datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None


def _refuse_unread(cells: Coded, read: list[Any], name: str, expected: str) -> None:
    if None not in read:
        return
    rows = np.flatnonzero(cells.spread([entry is None for entry in read], False, bool))
    if rows.size:  # a categorical type may list values that no row holds
        raise ValueError(
            f"Column {name!r} holds {cells.values[cells.index[rows[0]]]!r} at row {rows[0]}, which is not "
            f"{expected}. Correct the cell, or use None to mark it as missing."
        )


def refuse_infinity(numbers: NDArray[Any], name: str, first_row: int = 0) -> None:
    if (rows := np.flatnonzero(np.isinf(numbers))).size:
        raise ValueError(
            f"Column {name!r} holds infinity ({numbers[rows[0]]}) at row {first_row + rows[0]}. "
            "Use a finite number, or NaN to mark it as missing."
        )
