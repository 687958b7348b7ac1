"""Dates as people write them, never guessing between the day and the month."""

import datetime as dt
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .cells import Coded, Dates, as_number
from .columns import Spelling
from .frames import pandas_dates
from .scaling import first_year_for
from .text_column import TextColumn, distinct, is_among, matches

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
_POSIX_FIRST_YEAR = 1969
_EARLIEST_MIDDLE = 1940  # of a column whose years all have two digits


@lru_cache
def check_date_format(date_format: str) -> None:
    try:
        dt.datetime.strptime(dt.datetime(2024, 1, 31, tzinfo=dt.UTC).strftime(date_format), date_format)
        if not re.search("%[Yy]", date_format):
            raise ValueError
        _with_format(pa.array(["2024"]), date_format)
    except (ValueError, re.error):
        raise ValueError(f"--date-format {date_format!r} is not a format such as %d/%m/%Y.") from None


def is_date(sample: Any, date_format: str | None) -> NDArray[np.bool_]:
    """Which cells are dates under some order of day and month."""
    days = distinct(pc.replace_substring_regex(sample, _CLOCK, ""))
    dated = days.spread([_read_day(day, _orders(day)) is not None for day in days.values], False, bool)
    return dated | ~np.isnan(_with_format(sample, date_format)) if date_format else dated


def fits_exactly(sample: Any, date_format: str) -> bool:
    """Whether cells that could be numbers, such as 20240131, are all dates written in this format."""
    moments = pd.to_datetime(sample.to_pylist(), format=date_format, errors="coerce")
    return bool(moments.strftime(date_format).tolist() == sample.to_pylist())


def read_dates(column: TextColumn, spelling: Spelling) -> tuple[Dates, Spelling]:
    """The moments, and the format that settles day and month: the one given, or the one the cells show."""
    if column.is_timestamps:
        moments = column.cells.cast(pa.timestamp("us", column.cells.type.tz), safe=False)
        return pandas_dates(moments.to_pandas()), spelling
    text, reading, words = column.present(), column.reading, spelling.words
    date_format = reading.date_format or reading.settled.get(column.name, spelling.date_format)
    days = distinct(pc.replace_substring_regex(text, _CLOCK, ""))
    day_seconds, whole = np.full(len(days.values), np.nan), np.full(len(text), np.nan)
    if date_format:
        check_date_format(date_format)
        day_seconds = _with_format(pa.array(days.values, text.type), date_format)
        whole = _with_format(text, date_format) if re.search("%[HI]", date_format) else whole
    formatted = np.append(~np.isnan(day_seconds), False)[days.index] | ~np.isnan(whole)
    may_infer = reading.in_file or reading.at_fit  # a frame's row must not depend on the rows beside it
    if may_infer and np.isnan(day_seconds).all() and np.isnan(whole).all():
        date_format = _shown_order(column, days) or date_format
    for position in np.flatnonzero(np.isnan(day_seconds)):
        written = days.values[position]
        day = _read_day(written, [date_format] if date_format else _orders(written) * may_infer)
        day_seconds[position] = np.nan if day is None else (day - _EPOCH).total_seconds()
    clock_seconds, offsets = _read_clocks(text)
    seconds = np.where(np.isnan(whole), np.append(day_seconds, np.nan)[days.index] + clock_seconds, whole)
    offsets = np.where(np.isnan(whole), offsets, 0 if "%z" in str(date_format) else np.nan)
    if (unread := np.asarray(text.is_valid()) & np.isnan(seconds)).any():
        if reading.at_fit and column.is_feature:
            words = column.common_words(unread & ~matches(text, r"\d[-/. ]"))  # not dates that are misread
        like = f" like {date_format}" if date_format else ""
        advice = f"Correct it, or {reading.remedy('--date-format')}{reading.or_categories}."
        column.refuse(unread & ~is_among(text, words), f"is not a date{like}. {advice}")
    reading.settled[column.name] = date_format
    no_long_year = days.spread([not re.search(r"\d{4}", day) for day in days.values], False, bool)
    short = np.where(formatted, "%y" in str(date_format), no_long_year) & ~np.isnan(seconds)
    first_year = spelling.first_year
    if short.any():
        local = seconds[short] + np.nan_to_num(offsets[short])
        if reading.at_fit:
            first_year = _first_year(_years(local) % 100, np.sort(seconds[~short & ~np.isnan(seconds)]))
        seconds[short] += _to_century(local, first_year or _POSIX_FIRST_YEAR)
    spelling = Spelling(
        date_format=date_format, words=words, short_years=bool(short.any()), first_year=first_year
    )
    return Dates(np.round(seconds * 1e6) / 1e6, offsets), spelling


def _years(seconds: NDArray[np.float64]) -> NDArray[np.int64]:
    return np.floor(seconds).astype("M8[s]").astype("M8[Y]").astype(np.int64) + 1970


def _first_year(short_years: NDArray[np.int64], in_full: NDArray[np.float64]) -> int:
    """The hundred years that keep the column together begin in the middle of its widest gap."""
    if len(in_full) > len(short_years):
        return first_year_for(in_full)
    years = np.unique(short_years)
    gaps = np.diff(years, append=years[0] + 100)
    start = int(years[gaps.argmax()] + (gaps.max() + 1) // 2)
    earliest = (first_year_for(in_full) if len(in_full) else _EARLIEST_MIDDLE) - 50
    return earliest + (start - earliest) % 100


def _to_century(seconds: NDArray[np.float64], first_year: int) -> NDArray[np.float64]:
    """The seconds that move each moment by whole centuries, into the hundred years from `first_year`."""
    months = np.floor(seconds).astype("M8[s]").astype("M8[M]")
    moved = months - ((_years(seconds) - first_year) // 100 * 1200).astype("m8[M]")
    return (moved.astype("M8[s]") - months.astype("M8[s]")).astype(np.float64)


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


def _shown_order(column: TextColumn, cells: Coded) -> str | None:
    """The one order that reads most of the days. Raises if another does as well and reads them otherwise."""
    days = cells.values
    unsure = [position for position, day in enumerate(days) if _YEAR_LAST.fullmatch(day)]
    orders = dict.fromkeys(order for position in unsure for order in _orders(days[position]))
    if not orders:
        return None
    read = {order: [_read_day(days[position], [order]) for position in unsure] for order in orders}
    best, rival = sorted(read, key=lambda order: read[order].count(None))[:2]
    if read[best].count(None) < read[rival].count(None):
        return best
    differ = [p for p, a, b in zip(unsure, read[best], read[rival], strict=True) if a != b]
    remedy = column.reading.remedy(f"--date-format {best} or --date-format {rival}")
    problem = f"leaves open which part is the day. {remedy[0].upper()}{remedy[1:]}."
    column.refuse(np.isin(cells.index, differ), problem)
    return None


def _read_clocks(text: Any) -> NDArray[np.float64]:
    """(2, n_rows): seconds past midnight in UTC (0 without a time), and the offsets from UTC."""
    found = pc.extract_regex(text, _CLOCK.replace("(", "(?P<clock>"))
    clocks = distinct(pc.struct_field(found, "clock"))
    return clocks.spread(list(map(_read_clock, clocks.values)), (0, np.nan), np.float64).T


def _read_clock(text: str) -> tuple[float, float]:
    text = "".join(text.upper().split()).replace("UTC", "Z").replace("GMT", "Z")
    try:
        if text.endswith(("AM", "PM")):
            clock = dt.datetime.strptime(text, "%I:%M:%S%p" if text.count(":") == 2 else "%I:%M%p").time()
        else:
            clock = dt.time.fromisoformat(text if text[2] == ":" else "0" + text)
    except ValueError:
        return np.nan, np.nan
    offset = (clock.utcoffset() or dt.timedelta()).total_seconds()
    return (as_number(clock) or 0) - offset, offset if clock.tzinfo else np.nan
