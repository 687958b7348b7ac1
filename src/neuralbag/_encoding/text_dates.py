"""Dates as people write them, never guessing between the day and the month."""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .text_column import TextColumn, distinct

_CLOCK = r"[T ,]+(\d{1,2}:\d\d.*)$"
_YEAR_FIRST = re.compile(r"(\d{4})[-/.](\d\d?)[-/.](\d\d?)|((?:19|20)\d\d)[-/](\d\d)")
# With points, a short year needs two-digit days and months: 1.2.10 is a version.
_YEAR_LAST = re.compile(r"\d\d?([-/.])\d\d?\1(\d{4})|\d\d?([-/])\d\d?\3\d\d|\d\d(\.)\d\d\.\d\d")
_NAMED_MONTH = [
    pattern.replace("%b", month)
    for pattern in ("%d %b %Y", "%b %d %Y", "%d %b %y", "%b %d %y", "%b %Y", "%Y %b %d")
    for month in ("%b", "%B")
]
_EPOCH = dt.date(1970, 1, 1)


def check_date_format(date_format: str) -> None:
    try:
        dt.datetime.strptime(dt.datetime(2024, 1, 31, tzinfo=dt.UTC).strftime(date_format), date_format)
        if not re.search("%[Yy]", date_format):
            raise ValueError
        _with_format(pa.array(["2024"]), date_format)
    except (ValueError, re.error):
        raise ValueError(f"--date-format {date_format!r} is not a format such as %d/%m/%Y.") from None


def share_of_dates(sample: Any, date_format: str | None) -> float:
    """The share of the cells that are dates under some order of day and month."""
    days, index = distinct(pc.replace_substring_regex(sample, _CLOCK, ""))
    dated = np.array([_read_day(day, _orders(day)) is not None for day in days], bool)[index]
    if date_format:
        dated |= ~np.isnan(_with_format(sample, date_format))
    return float(dated.mean())


def fits_exactly(sample: Any, date_format: str) -> bool:
    """Whether cells that could be numbers, such as 20240131, are all dates written in this format."""
    moments = pd.to_datetime(sample.to_pylist(), format=date_format, errors="coerce")
    return bool(moments.strftime(date_format).tolist() == sample.to_pylist())


def read_dates(column: TextColumn, date_format: str | None, advice: str) -> tuple[Any, str | None]:
    """The moments, and the format that settles day and month: the one given, or the one the cells show."""
    if pa.types.is_timestamp(column.cells.type):
        return _moments(
            np.asarray(column.cells.cast(pa.timestamp("us"), safe=False)), column.cells.type.tz
        ), None
    text = column.present()
    present = np.asarray(text.is_valid())
    days, day_index = distinct(pc.replace_substring_regex(text, _CLOCK, ""))
    day_seconds = np.full(len(days), np.nan)
    if date_format:
        day_seconds = _with_format(pa.array(days, text.type), date_format)
    whole = _with_format(text, date_format) if date_format and re.search("%[HI]", date_format) else None
    if np.isnan(day_seconds).all() and (whole is None or np.isnan(whole).all()):
        date_format = _shown_order(column, days, day_index) or date_format
    orders = [date_format] if date_format else []
    for position in np.flatnonzero(np.isnan(day_seconds)):
        day = _read_day(days[position], orders or _orders(days[position]))
        day_seconds[position] = np.nan if day is None else (day - _EPOCH).total_seconds()
    clock_seconds, zoned = _read_clocks(text)
    seconds = np.append(day_seconds, np.nan)[day_index] + clock_seconds
    if whole is not None:
        zoned = np.where(np.isnan(whole), zoned, "%z" in str(date_format))
        seconds = np.where(np.isnan(whole), seconds, whole)
    like = f" like {date_format}" if date_format else ""
    column.refuse(
        present & np.isnan(seconds), f"is not a date{like}. Correct it, or pass --date-format{advice}."
    )
    if zoned.any():
        column.refuse(present & ~zoned, "has no time zone, though other cells have. Give one to all or none.")
    micro = np.round(np.nan_to_num(seconds) * 1e6).astype("M8[us]")
    return _moments(np.where(present, micro, np.datetime64("NaT", "us")), zoned.any()), date_format


def _moments(in_utc: NDArray[np.datetime64], zoned: Any) -> Any:
    return pd.DatetimeIndex(in_utc, tz="UTC" if zoned else None).array


def _with_format(text: Any, date_format: str) -> NDArray[np.float64]:
    cells = pc.if_else(pc.match_substring_regex(text, r"\d"), text, None).to_pandas()  # pandas reads "now"
    moments = pd.to_datetime(cells, format=date_format, errors="coerce", utc=True).dt.tz_localize(None)
    return np.array((moments.to_numpy("M8[us]") - np.datetime64(0, "us")) / np.timedelta64(1, "s"))


def _orders(day: str) -> list[str]:
    """The formats that a day written in digits may have, when its year is not clearly first."""
    if not (found := _YEAR_LAST.fullmatch(day)):
        return []
    mark, year = found[1] or found[3] or found[4], "%Y" if found[2] else "%y"
    orders = [("%d", "%m", year), ("%m", "%d", year)] + [("%y", "%m", "%d")] * (year == "%y" and mark == "-")
    return [mark.join(order) for order in orders]


def _read_day(day: str, orders: Iterable[str]) -> dt.date | None:
    if found := _YEAR_FIRST.fullmatch(day):
        with suppress(ValueError):
            return dt.date(int(found[1] or found[4]), int(found[2] or found[5]), int(found[3] or 1))
        return None
    if not _YEAR_LAST.fullmatch(day):
        if not re.search(r"(?i)jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec", day):
            return None
        day, orders = re.sub(r"(?<=\d)(st|nd|rd|th)?[-/., ]+|[-/., ]+", " ", day), _NAMED_MONTH
    for order in orders:
        with suppress(ValueError):
            return dt.datetime.strptime(day, order).date()
    return None


def _shown_order(column: TextColumn, days: list[str], day_index: NDArray[np.int32]) -> str | None:
    """The one order that reads most of the days. Raises if another does as well and reads them otherwise."""
    unsure = [position for position, day in enumerate(days) if _YEAR_LAST.fullmatch(day)]
    orders = dict.fromkeys(order for position in unsure for order in _orders(days[position]))
    if not orders:
        return None
    read = {order: [_read_day(days[position], [order]) for position in unsure] for order in orders}
    best, rival = sorted(read, key=lambda order: read[order].count(None))[:2]
    if read[best].count(None) < read[rival].count(None):
        return best
    differ = [p for p, a, b in zip(unsure, read[best], read[rival], strict=True) if a != b]
    column.refuse(
        np.isin(day_index, differ),
        f"leaves open which part is the day. Pass --date-format {best} or --date-format {rival}.",
    )
    return None


def _read_clocks(text: Any) -> tuple[NDArray[np.float64], NDArray[np.bool_]]:
    """Seconds past midnight in UTC (0 without a time, NaN if unreadable), and which cells have a zone."""
    found = pc.extract_regex(text, _CLOCK.replace("(", "(?P<clock>"))
    clocks, index = distinct(pc.struct_field(found, "clock"))
    seconds, zoned = np.zeros(len(clocks) + 1), np.zeros(len(clocks) + 1, bool)
    for position, clock in enumerate(map(_read_clock, clocks)):
        if clock is None:
            seconds[position] = np.nan
            continue
        offset = (clock.utcoffset() or dt.timedelta()).total_seconds()
        seconds[position] = (
            clock.hour * 3600 + clock.minute * 60 + clock.second + clock.microsecond / 1e6 - offset
        )
        zoned[position] = clock.tzinfo is not None
    return seconds[index], zoned[index]


def _read_clock(clock: str) -> dt.time | None:
    clock = "".join(clock.upper().split()).replace("UTC", "Z").replace("GMT", "Z")
    with suppress(ValueError):
        if clock.endswith(("AM", "PM")):
            return dt.datetime.strptime(clock, "%I:%M:%S%p" if clock.count(":") == 2 else "%I:%M%p").time()
        return dt.time.fromisoformat(clock if clock[2] == ":" else "0" + clock)
    return None
