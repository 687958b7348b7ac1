"""Numbers as people write them: 1,234.5 or 1.234,5 or (12) or 15%."""

import re
from collections import Counter
from contextlib import suppress
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .text_column import TextColumn, matches

_OTHER_MARK = {".": ",", ",": "."}
_CURRENCY = "[$€£¥₹]"
_UNIT = re.compile(
    rf"[-+(]?({_CURRENCY}) ?[-\d.,' ]+\)?|[-+(]?[\d.,' ]*\d ?(%|{_CURRENCY}|°?[^\W\d_][^\s\d]*\d?)"
)
TRUTH = {"true": "1", "false": "0"}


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
    cells = _plain(sample, "").to_pylist()
    units = Counter(found[1] or found[2] for cell in cells if (found := _UNIT.fullmatch(cell)))
    unit, count = units.most_common(1)[0] if units else ("", 0)
    few_codes = unit[:1].isalpha() and len(set(cells)) < 20  # 4G and 5G, or 36 months and 60 months
    return unit if count > len(cells) / 2 and not few_codes else ""


def shown_mark(text: Any, unit: str) -> str | None:
    """The decimal mark that most of the telling cells have. 12,5 tells, and 12 and 1,234 do not."""
    text = _plain(text, unit)
    point, comma = (matches(text, _PATTERNS[decimal]) for decimal in ".,")
    n_point, n_comma = (point & ~comma).sum(), (comma & ~point).sum()
    return None if n_point == n_comma == 0 else "." if n_point >= n_comma else ","


def marks_in(text: Any, unit: str) -> str:
    """Which of the point and the comma occur in the cells."""
    text = pc.replace_substring(text, unit, "") if unit else text
    return "".join(mark for mark in ".," if pc.any(pc.match_substring(text, mark)).as_py())


def parse_numbers(text: Any, decimal: str, unit: str) -> NDArray[np.float64]:
    """NaN where a cell is null or not a number."""
    if not unit and _OTHER_MARK[decimal] not in marks_in(text, ""):
        with suppress(pa.ArrowInvalid):  # the usual case, several times quicker than the patterns
            return _cast(text if decimal == "." else pc.replace_substring(text, ",", "."))
    text = _plain(text, unit)
    text = pc.if_else(pc.match_substring_regex(text, _PATTERNS[decimal]), text, None)
    text = pc.replace_substring_regex(text, f"[{_OTHER_MARK[decimal]} '’]", "")
    return _cast(pc.replace_substring(text, ",", "."))


def _cast(cells: Any) -> NDArray[np.float64]:
    return np.asarray(cells.cast(pa.float64(), safe=False).fill_null(np.nan))


def typed_numbers(column: TextColumn) -> NDArray[np.float64] | None:
    """The numbers of a column that the file itself stores as numbers."""
    return None if column.is_text or pa.types.is_timestamp(column.cells.type) else _cast(column.cells)


def truth_as_digits(text: Any) -> Any:
    words, digits = (pa.array(list(side), text.type) for side in (TRUTH, TRUTH.values()))
    return pc.coalesce(digits.take(pc.index_in(pc.utf8_lower(text), words)), text)


def is_truth(text: Any) -> bool:
    return set(pc.unique(pc.utf8_lower(text)).drop_null().to_pylist()) <= TRUTH.keys()
