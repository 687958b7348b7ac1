"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or 15%."""

import re
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .cells import DURATION_FORMS, as_number
from .columns import Spelling
from .text_column import TextColumn, distinct, is_among, matches, text_bytes

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = "[$€£¥₹]"
_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY}) ?[-\d.,' ]+(?:e\d)?\)?|[-+(]?[\d.,' ]*\d ?(%|{_CURRENCY}|°?[^\W\d_][^\s\d]*\d?)"
)
_MAGNITUDES = {"[kK]": "e3", "M": "e6", "B|bn": "e9"}
_LEAST_FOR_MAGNITUDES = 20  # different cells; fewer do as well as categories, and may be 4K and 8K
_BOUND = r"^[<>≤≥]=? ?|\+$"


def _pattern(decimal: str) -> str:
    mark, gap = re.escape(decimal), f"[{_OTHER_MARK[decimal]} '’]"
    whole = rf"\d+|[1-9]\d{{0,2}}({gap}\d{{3}})+|[1-9]\d?({gap}\d\d)+{gap}\d{{3}}"  # the last as in India
    return rf"(?i)^[-+]?((({whole})({mark}\d*)?|{mark}\d+)(e[-+]?\d+)?|inf|infinity)$"


_PATTERNS = {decimal: _pattern(decimal) for decimal in _OTHER_MARK}


def _plain(text: Any, unit: str) -> Any:
    """Without the unit, and with ordinary digits, spaces and minus signs."""
    if not pc.all(pc.string_is_ascii(text)).as_py():
        text = pc.replace_substring_regex(pc.utf8_normalize(text, "NFKC"), "[−–]", "-")
    if unit:
        place = rf"^([-+(]?){re.escape(unit)} ?| ?{re.escape(unit)}$"
        text = pc.replace_substring_regex(text, place, r"\1")
    if matches(text, "[-)]$").any():
        text = pc.replace_substring_regex(text, r"^\((.+)\)$|^(.+)-$", r"-\1\2")
    return text


def is_number(text: Any, unit: str = "") -> NDArray[np.bool_]:
    """Which cells are numbers under one decimal mark or the other."""
    text = _plain(text, unit)
    return matches(text, _PATTERNS["."]) | matches(text, _PATTERNS[","])


def find_unit(sample: Any) -> str:
    """The sign or word that stands beside most of the cells' numbers, such as $, % or kg."""
    cells, units = Counter(_plain(sample, "").to_pylist()), Counter[str]()
    for cell, count in cells.items():
        if found := _UNIT.fullmatch(cell):
            units[found[1] or found[2]] += count
    unit, count = units.most_common(1)[0] if units else ("", 0)
    few_codes = unit[:1].isalpha() and len(cells) < 20  # 4G and 5G, or 36 months and 60 months
    return unit if count > cells.total() / 2 and not few_codes else ""


def has_magnitudes(sample: Any) -> bool:
    """Whether thousands are written as in 2k. A K in every cell is a unit, the kelvin."""
    thousands = matches(sample, r"^\W*\d[\d.,]* ?[kK]\W*$")
    if not thousands.any() or matches(sample, "K$").all():
        return False
    return len(sample.unique()) >= _LEAST_FOR_MAGNITUDES


def with_exponents(text: Any) -> Any:
    for suffix, exponent in _MAGNITUDES.items():
        text = pc.replace_substring_regex(text, rf"^(\W*\d[\d.,]*) ?(?:{suffix})(\W*)$", rf"\1{exponent}\2")
    return text


def _shown_mark(text: Any, unit: str) -> str | None:
    """The decimal mark that most of the telling cells have. 12,5 tells, and 12 and 1,234 do not."""
    text = _plain(text, unit)
    point, comma = (matches(text, _PATTERNS[decimal]) for decimal in ".,")
    n_point, n_comma = (point & ~comma).sum(), (comma & ~point).sum()
    return None if n_point == n_comma == 0 else "." if n_point >= n_comma else ","


def _marks_in(text: Any, unit: str) -> str:
    """Which of the point and the comma occur in the cells."""
    text = pc.replace_substring(text, unit, "") if unit else text
    joined = text_bytes(text).to_pybytes()  # one search of these is many times quicker than one in each cell
    return "".join(mark for mark in ".," if mark.encode() in joined)


def _parse(text: Any, decimal: str, unit: str) -> NDArray[np.float64]:
    """NaN where a cell is null or not a number."""
    if not unit and _OTHER_MARK[decimal] not in _marks_in(text, ""):
        with suppress(pa.ArrowInvalid):  # the usual case, several times quicker than the patterns
            return _cast(text if decimal == "." else pc.replace_substring(text, ",", "."))
    text = _plain(text, unit)
    text = pc.if_else(pc.match_substring_regex(text, _PATTERNS[decimal]), text, None)
    text = pc.replace_substring_regex(text, f"[{_OTHER_MARK[decimal]} '’]", "")
    return _cast(pc.replace_substring(text, ",", "."))


def _cast(cells: Any) -> NDArray[np.float64]:
    return np.asarray(cells.cast(pa.float64(), safe=False).fill_null(np.nan))


def truth_as_digits(column: TextColumn) -> TextColumn:
    if not column.is_text:
        return column
    found = pc.index_in(pc.utf8_lower(column.present()), pa.array(["false", "true"], pa.large_string()))
    return replace(column, cells=pc.coalesce(found.cast(pa.large_string()), column.cells))


def is_truth(text: Any) -> bool:
    return set(pc.utf8_lower(pc.unique(text)).drop_null().to_pylist()) <= {"true", "false"}


def survey(column: TextColumn, spelling: Spelling) -> None:
    """Look for a decimal mark before any column is read: one column's 12,5 settles another's 1.234."""
    if column.is_text and not column.reading.shown.get(column.name):
        column.reading.shown[column.name] = _shown_mark(column.sample, spelling.unit)


def rough_numbers(column: TextColumn) -> NDArray[np.float64]:
    """A reading that refuses nothing, for before the column has its kind. NaN is all that is no number."""
    if not column.is_text:
        return np.full(len(column.rows), np.nan) if column.is_timestamps else _cast(column.cells)
    unit, usual = find_unit(column.sample), "," if column.reading.separator == ";" else "."
    return _parse(column.present(), column.reading.decimal or _shown_mark(column.sample, unit) or usual, unit)


def read_numbers(column: TextColumn, spelling: Spelling) -> tuple[NDArray[np.float64], Spelling]:
    """The numbers, and how this column spells them."""
    if column.is_text or column.is_timestamps or column.is_durations:
        numbers, spelling = _read_text(column, spelling)
    else:
        numbers = _cast(column.cells)
    column.refuse(np.isinf(numbers), "is infinite. Use a finite number, or leave the cell empty.")
    return numbers, spelling


def read_durations(column: TextColumn) -> NDArray[np.timedelta64]:
    if column.is_durations:
        return np.asarray(column.cells)
    import pandas as pd

    cells = distinct(text := column.present())
    written = pd.Series(
        [None if as_number(cell) is not None else cell for cell in cells.values], dtype=object
    )
    read = pd.to_timedelta(written, errors="coerce").to_numpy("m8[us]")
    durations = np.append(read, np.timedelta64("NaT", "us"))[cells.index]
    column.refuse(np.isnat(durations) & np.asarray(text.is_valid()), f"is not a duration {DURATION_FORMS}.")
    return durations


def _read_text(column: TextColumn, spelling: Spelling) -> tuple[NDArray[np.float64], Spelling]:
    text, unit, reading, words = column.present(), spelling.unit, column.reading, spelling.words
    text = with_exponents(text) if spelling.magnitudes else text
    marks: Any = _marks_in(text, unit)
    decimal: Any = reading.settled.get(column.name) or (marks and _decimal(column, text, spelling, marks))
    decimal = reading.settled[column.name] = decimal or None
    numbers = _parse(text, decimal or ".", unit)
    if unit == "%":
        bare = matches(text, "[^%]$") & ~np.isnan(numbers)
        column.refuse(bare, "has no % sign, and the column is in percent. Add it.")
    if (unread := np.isnan(numbers) & np.asarray(text.is_valid())).any():
        numeric = is_number(text, unit)
        if reading.at_fit and column.is_feature:
            words = column.common_words(unread & ~numeric)
        known = is_among(text, words)
        advice = f"Correct the cell or leave it empty{reading.or_categories}."
        column.refuse(unread & ~numeric & ~known, f"is not a number. {advice}")
        advice = f"Correct it, or {reading.remedy('--decimal')}."
        column.refuse(unread & ~known, f"is not a number with the decimal mark {decimal!r}. {advice}")
        bounds = pc.replace_substring_regex(text, _BOUND, "")  # ">20" counts as 20, and "unknown" as missing
        numbers = np.where(known, _parse(bounds, decimal or ".", unit), numbers)
    return numbers, Spelling(unit, decimal, marks, words=words, magnitudes=spelling.magnitudes)


def _decimal(column: TextColumn, text: Any, spelling: Spelling, marks: str) -> str | None:
    """The decimal mark by the flag, the column, the other columns, the training file, or custom."""
    reading, doubtful, decimal = column.reading, "[.,]", None
    if not (reading.in_file or reading.at_fit):  # a frame's row must not depend on the rows beside it
        decimal = spelling.decimal or "."
        if _OTHER_MARK[decimal] in spelling.marks:
            return decimal
        doubtful = f"[{_OTHER_MARK[decimal]}]"
    elif own := reading.decimal or reading.shown.get(column.name) or _shown_mark(text, spelling.unit):
        return own
    else:
        others = set(reading.shown.values()) - {None} if reading.in_file else {"."}
        if others == {"."} or (others == {","} and reading.separator != ","):  # there, "1,2" may be a list
            return others.pop()
        if reading.like_training and spelling.decimal and set(marks) <= set(spelling.marks):
            return spelling.decimal
        if marks == "." and not others and reading.separator != ";":
            return "."
    remedy = reading.remedy("--decimal . or --decimal ,").capitalize()
    doubt = matches(text, doubtful) & is_number(text, spelling.unit)
    column.refuse(doubt, f"could have a decimal mark or a thousands separator. {remedy}")
    return decimal
