"""The forms that a column's cells take, whichever library held them, and conversions between them."""

import datetime as dt
import math
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import compress
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .scaling import DAY

NUMBER_TYPES = (Real, Decimal, np.bool_)
DURATION_TYPES = (dt.timedelta, np.timedelta64, dt.time)
DATE_TYPES = (dt.date, np.datetime64)
PLAIN_TYPES = frozenset({float, int, bool, type(None), np.float64, np.float32, np.int64, np.int32})
DURATION_FORMS = "with its unit, such as a timedelta, '90 min', '1:30:00' or 'PT90M'"
SAMPLE_ROWS = 2_000  # decide a column's kind
_EPOCH = dt.datetime(1970, 1, 1)


@dataclass(frozen=True, eq=False)
class Coded:
    """Cells as positions in a list of values, so that Python handles each distinct value once."""

    index: NDArray[np.integer]  # (n_rows,); -1 is a missing cell
    values: list[Any]  # none is missing
    declared: bool = False  # the column's own type says that these are categories
    order: Sequence[Any] = ()  # the levels of an ordered type, the lowest first

    def spread(self, per_value: Sequence[Any], missing: Any, dtype: Any) -> NDArray[Any]:
        """Give each row the entry of its value."""
        return np.array([*per_value, missing], dtype)[self.index]

    def count(self, rows: Any) -> tuple[dict[str, int], int]:
        """How many of the rows hold each level, and how many are missing."""
        n_missing, *counts = np.bincount(self.index[rows].astype(np.intp) + 1, minlength=1).tolist()
        held = dict(compress(zip(self.values, counts, strict=False), counts))
        if set(map(type, held)) == {str}:
            return held, n_missing
        merged: Counter[str] = Counter()
        for value, count in held.items():
            merged[level_text(value)] += count
        return merged, n_missing

    def only(self, keep: Sequence[bool]) -> "Coded":
        """With the cells of the other values missing."""
        return Coded(np.where(self.spread(keep, False, bool), self.index, -1), self.values)

    def sample(self) -> "Coded":
        present = self.index[self.index >= 0]
        held, index = np.unique(present[sample_rows(len(present))], return_inverse=True)
        return Coded(index, [self.values[position] for position in held.tolist()])


@dataclass(frozen=True, eq=False)
class Dates:
    seconds: NDArray[np.float64]  # (n_rows,), since 1970 in UTC; NaN is a missing cell
    offsets: Any = np.nan  # seconds ahead of UTC, for each row or for all; NaN without a time zone

    def all_or_none_zoned(self, name: str, rows: NDArray[np.int64] | None = None) -> bool:
        """Whether the cells have a time zone. A mix is refused."""
        present, bare = ~np.isnan(self.seconds), np.isnan(self.offsets)
        if (zoned := bool((present & ~bare).any())) and (odd := present & bare).any():
            raise ValueError(
                f"Column {name!r} has no time zone in row {odd.argmax() if rows is None else rows[odd][0]}, "
                "though other cells have. Give one to all or none."
            )
        return zoned

    def whole_days(self, rows: Any) -> tuple[float, float, float] | None:
        """If the rows tell only the day: their largest offset, and their range of times at that offset."""
        seconds, offsets = (array[rows] for array in np.broadcast_arrays(self.seconds, self.offsets))
        seconds, offsets = seconds[~np.isnan(seconds)], offsets[~np.isnan(seconds)]
        if not len(seconds):
            return None
        if np.isnan(offsets[0]):
            time = float(seconds[0] % DAY)
            return (0.0, time, time) if (seconds % DAY == time).all() else None
        at_midnight = not ((seconds + offsets) % DAY).any() and np.ptp(offsets) <= 3_600
        return (float(offsets.max()), 0.0, float(np.ptp(offsets))) if at_midnight else None


Cells = NDArray[Any] | Coded | Dates  # the array holds booleans, integers, floats or durations
ReadText = Callable[[Coded], tuple[Any, Any]]  # its first result is the cells, read as a file's would be


def sample_rows(n_rows: int) -> NDArray[np.intp]:
    if n_rows <= SAMPLE_ROWS:
        return np.arange(n_rows)
    return np.sort(np.random.default_rng(0).choice(n_rows, SAMPLE_ROWS, replace=False))


def is_missing(value: Any) -> bool:
    return value is None or type(value).__name__ == "NAType" or bool(value != value)


def is_period(kind: type) -> bool:
    """A month or a quarter in pandas, which may not be imported."""
    return kind.__name__ == "Period" and hasattr(kind, "to_timestamp")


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
    if kind in "biufm":
        return array
    refuse_complex(name, kind == "c")
    if kind == "M":
        return Dates(array_seconds(array))
    if kind == "O" and len(array) > 64:
        types = set(map(type, array))
        if types <= PLAIN_TYPES:
            return array.astype(bool if types == {bool} else np.float64)
    return code_array(array, name)


def array_seconds(array: NDArray[Any]) -> NDArray[np.float64]:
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
        return float(array_seconds(np.array(value)))
    if isinstance(value, dt.time):
        return value.hour * 3600 + value.minute * 60 + value.second + value.microsecond / 1e6
    if isinstance(value, str | bytes):
        try:
            return float(value) if value.strip() else math.nan
        except ValueError:
            return None
    return float(value) if isinstance(value, NUMBER_TYPES) else None


def to_numbers(
    cells: Cells, name: str, read_text: ReadText | None = None, plain: bool = True
) -> NDArray[Any]:
    """`read_text` gets the text that Python cannot parse, or all of it unless numbers are written `plain`."""
    if isinstance(cells, np.ndarray):
        return array_seconds(cells) if cells.dtype.kind == "m" else cells
    if isinstance(cells, Dates):
        if np.isnan(cells.seconds).all():
            return cells.seconds
        raise ValueError(f"Column {name!r} holds dates, but numbers are expected. Pass numbers.")
    parsed = [as_number(value) if plain or not isinstance(value, str) else None for value in cells.values]
    numbers = cells.spread(parsed, np.nan, np.float64)
    if None in parsed:
        rest, read = _read_rest(cells, parsed, name, "a number", read_text)
        numbers[rest] = read[rest]
    return numbers


def to_seconds(cells: Cells, name: str, read_text: ReadText) -> NDArray[Any]:
    """Of durations. A bare number is refused, since programs write them in anything from days to ns."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind != "m":
        cells = code_array(cells, name)
    if not isinstance(cells, Coded):
        return to_numbers(cells, name)
    parsed = [as_number(value) if isinstance(value, DURATION_TYPES) else None for value in cells.values]
    seconds = cells.spread(parsed, np.nan, np.float64)
    if None in parsed:
        rest, read = _read_rest(cells, parsed, name, f"a duration {DURATION_FORMS}", read_text)
        seconds[rest] = array_seconds(read)[rest]
    return seconds


def to_dates(cells: Cells, name: str, read_text: ReadText) -> Dates:
    if isinstance(cells, Dates):
        return cells
    if isinstance(cells, np.ndarray):
        cells = code_array(cells, name)
    moments = [as_moment(value) for value in cells.values]
    seconds = [
        m and (m.timestamp() if m.tzinfo else (m - _EPOCH).total_seconds())  # never the machine's own zone
        for m in moments
    ]
    dates = Dates(cells.spread(seconds, np.nan, np.float64))
    if any(m and m.tzinfo for m in moments):
        offsets = [m and as_number(m.utcoffset()) for m in moments]
        dates = Dates(dates.seconds, cells.spread(offsets, np.nan, np.float64))
    if None in moments and any(
        m is None and value != "" for m, value in zip(moments, cells.values, strict=True)
    ):
        rest, read = _read_rest(cells, moments, name, "a date", read_text)
        return Dates(np.where(rest, read.seconds, dates.seconds), np.where(rest, read.offsets, dates.offsets))
    return dates


def as_moment(value: Any) -> dt.datetime | None:
    if isinstance(value, np.datetime64):
        value = value.astype("M8[us]").item()
    if is_period(type(value)):
        value = value.to_timestamp()
    if isinstance(value, dt.datetime):
        return value
    if isinstance(value, dt.date):
        return dt.datetime(value.year, value.month, value.day)
    try:
        return dt.datetime.fromisoformat(value)
    except (TypeError, ValueError):
        return None


def _read_rest(cells: Coded, parsed: list[Any], name: str, expected: str, read_text: ReadText | None) -> Any:
    """The rows whose value was not parsed, and what `read_text` makes of them. It takes only text."""
    rest = cells.only([entry is None for entry in parsed])
    bad = rest.spread(
        [not (read_text and isinstance(value, str | bytes)) for value in cells.values], False, bool
    )
    if bad.any():
        raise ValueError(
            f"Column {name!r} holds {cells.values[cells.index[bad.argmax()]]!r} at row {bad.argmax()}, which "
            f"is not {expected}. Correct the cell, or use None to mark it as missing."
        )
    return rest.index >= 0, read_text(rest)[0] if read_text else np.empty(len(bad))


def refuse_complex(name: str, is_complex: bool) -> None:
    if is_complex:
        raise ValueError(f"Complex data not supported: column {name!r}. Split it into two real columns.")


def refuse_infinity(numbers: NDArray[Any], name: str, first_row: int = 0) -> None:
    if (rows := np.flatnonzero(np.isinf(numbers))).size:
        raise ValueError(
            f"Column {name!r} holds infinity ({numbers[rows[0]]}) at row {first_row + rows[0]}. "
            "Use a finite number, or NaN to mark it as missing."
        )
