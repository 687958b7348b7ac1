"""The one place that decides a column's kind, for frames and files alike."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from itertools import chain, compress
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from .cells import (
    DATE_TYPES,
    DURATION_TYPES,
    NUMBER_TYPES,
    Cells,
    Coded,
    Dates,
    as_moment,
    as_number,
    is_period,
    level_text,
    refuse_complex,
)
from .columns import Boolean, Category, Column, Date, FreeText, Number, RowSelection, Scaled, Spelling
from .contrast import ChanceAlike
from .levels import common_spellings
from .names import listed, tidy
from .words import terms

if TYPE_CHECKING:
    from .text_column import TextColumn

# How every number and every date begins. Other text is settled without the parsers.
_PARSABLE = re.compile(r"(?i)\W*(\d|(jan|feb|ma[ry]|apr|ju[nl]|aug|sep|oct|nov|dec).*\d)")
_PADDED = re.compile(r"0\d")  # 007 is a code, not a quantity
_MOST_STEPS = 30  # of a scale such as "<1", 1, 2, ... 20, ">20"
_MANY_LEVELS = 100  # with fewer, a category's own levels say all that its words could
_CLEARLY_CODES = 1e-4
_GLANCE = 64  # rows
_TEXT_SAMPLE, _TEXT_SAMPLE_LETTERS = 256, 300


def learn_column(
    name: str,
    cells: Cells,
    rows: RowSelection,
    untyped: bool,
    find_text: bool,
    chance_alike: ChanceAlike | None,
) -> Column:
    """Learn a frame's column from some rows. `untyped` says that all its table is text, numbers included."""
    if isinstance(cells, Dates):
        return Date(name).learn(cells, rows)
    if not isinstance(cells, Coded):
        return Number(name, spelling=Spelling(duration=cells.dtype.kind == "m")).learn(cells, rows)
    try:
        column = Category(name) if cells.declared else _kind_of_objects(name, cells, untyped, chance_alike)
        if isinstance(column, Category):
            if find_text and is_free_text(cells, rows):
                return FreeText(name).learn(cells, rows)
            return column.learn(cells, rows, chance_alike)
        learned = column.learn(cells, rows)
    except ValueError as error:
        raise ValueError(
            f"{error} If the column holds categories, name it in categorical_features."
        ) from None
    if learned.n_missing and learned.n_distinct == 1 and any(isinstance(v, str) for v in cells.values):
        return Category(name).learn(cells, rows)  # its gaps may be words, which a constant would not know
    return learned


def are_long_codes(cells: Cells, read_exactly: Callable[[], Coded]) -> bool:
    """Whether these are integers that recur and that floats cannot tell apart, as account numbers may be."""
    if not isinstance(cells, np.ndarray) or cells.dtype.kind not in "iuf":
        return False
    if not (np.abs(cells[:_GLANCE], dtype=np.float64) > 2**53).any():
        return False
    values = read_exactly().values
    return len(set(map(float, values))) < len(values) <= len(cells) / 2


def is_free_text(cells: Coded, rows: RowSelection) -> bool:
    """Whether there are many different cells, made of several words, which they share with one another."""
    if len(cells.values) < 10 or cells.order:
        return False
    counts = np.bincount(cells.index[rows].astype(np.intp) + 1)[1:]
    held, n_rows = np.flatnonzero(counts), counts.sum()
    # A categorical type is somebody's choice, unless it is of no use as one.
    if len(held) < max(10, n_rows / 2 if cells.declared else min(_MANY_LEVELS, n_rows / 2)):
        return False
    sample = [level_text(cells.values[at]) for at in held[:: -(-len(held) // _TEXT_SAMPLE)].tolist()]
    words = Counter(chain.from_iterable(set(terms(cell[:_TEXT_SAMPLE_LETTERS])) for cell in sample))
    n_shared = sum(count for count in words.values() if count > 1)
    return words.total() >= 1.75 * len(sample) and n_shared >= 0.2 * words.total()


def _kind_of_objects(name: str, cells: Coded, untyped: bool, chance_alike: ChanceAlike | None) -> Column:
    types = set(map(type, cells.values))
    refuse_complex(name, any(issubclass(kind, complex | np.complexfloating) for kind in types))
    if all(issubclass(kind, NUMBER_TYPES + DURATION_TYPES) for kind in types):
        duration = any(issubclass(kind, DURATION_TYPES) for kind in types)
        return Number(name, spelling=Spelling(duration=duration))
    column: Column = Date(name)
    if not any(issubclass(kind, DATE_TYPES) or is_period(kind) for kind in types):
        sample = cells.sample()
        numeric = untyped or any(issubclass(kind, NUMBER_TYPES) for kind in types)
        parsable = any(_PARSABLE.match(level_text(value)) for value in sample.values)
        readable = all(issubclass(kind, (str, bytes, *NUMBER_TYPES)) for kind in types)
        if not (parsable and readable) or (not numeric and _is_text_on_purpose(sample)):
            return Category(name)
        from .text_column import Reading, frame_text

        column = kind_of_text(frame_text(name, sample, Reading(in_file=False), chance_alike))[0]
    if isinstance(column, Scaled):
        parse = as_moment if isinstance(column, Date) else as_number  # quicker than the parsers for files
        is_text = [isinstance(value, str | bytes) for value in cells.values]
        if None in map(parse, compress(cells.values, is_text)):
            return column.read_frame(cells.only(is_text), at_fit=True)[1]
    return column


def _is_text_on_purpose(sample: Coded) -> bool:
    """Any reader of files would have made numbers of plain postcodes or grades, so somebody chose text."""
    read = [as_number(value) for value in sample.values]
    numbers = [number for number in read if number is not None and math.isfinite(number)]
    if any(_PADDED.match(v) for v, n in zip(sample.values, read, strict=True) if n and isinstance(v, str)):
        return True
    if None in read:
        return 0 < len(numbers) < 10 and read.count(None) <= len(numbers)
    return len(numbers) < 10 or not any(number % 1 for number in numbers)


def kind_of_text(text: "TextColumn") -> tuple[Column, str | None]:
    """The column, with nothing learned yet; and a note where numbers were taken for categories."""
    from . import text_dates, text_numbers

    name, date_format = text.name, text.reading.date_format
    if not text.is_text:
        number = Number(name, spelling=Spelling(duration=text.is_durations))
        return Date(name) if text.is_timestamps else number, None
    sample = text.sample
    if not len(sample):
        return Category(name), None
    if text_numbers.is_truth(sample) and text_numbers.is_truth(text.present()):
        return Boolean(name), None
    if magnitudes := text_numbers.has_magnitudes(sample):
        sample = text_numbers.with_exponents(sample)
    unit = text_numbers.find_unit(sample)
    numeric = text_numbers.is_number(sample, unit)
    if numeric.all():
        dated = date_format is not None and text_dates.fits_exactly(sample, date_format)
    else:
        dated = _is_mostly(sample, text_dates.is_date(sample, date_format))
    if dated:
        return Date(name), None
    if not _is_mostly(sample, numeric):
        return Category(name), None
    if reason := _why_codes(sample, numeric) or _why_spellings_count(text):
        return Category(name), f"Column {name!r} is read as categories, because {reason}."
    return Number(name, spelling=Spelling(unit, magnitudes=magnitudes)), None


def _is_mostly(sample: Any, chosen: NDArray[np.bool_]) -> bool:
    """Whether the chosen cells are the most, or take many values where the others take a few."""
    n_chosen, n_others = (len(sample.filter(mask).unique()) for mask in (chosen, ~chosen))
    return bool(chosen.mean() > 0.5) or (n_chosen >= 10 and n_others <= 3)


def _why_codes(sample: Any, numeric: NDArray[np.bool_]) -> str | None:
    """Why a column of mostly numbers is not one of quantities."""
    from .text_column import matches, most_slips

    numbers, words = sample.filter(numeric), sample.filter(~numeric)
    n_numbers, n_words = len(numbers.unique()), len(words.unique())
    whole, padded = not matches(numbers, r"\d[.,]\d").any(), matches(sample, r"^0\d+$")
    if whole and (padded.mean() >= 0.05 or (padded.any() and len(set(map(len, sample.to_pylist()))) == 1)):
        return f"{sample.filter(padded)[0].as_py()!r} has a leading zero"
    many_words = n_words >= max(20, 0.1 * n_numbers)  # ticket numbers, some with letters
    is_scale = whole and n_numbers <= max(_MOST_STEPS, 5 * n_words) and len(words) > most_slips(len(sample))
    return f"it holds {words[0].as_py()[:60]!r} beside its numbers" if many_words or is_scale else None


def _why_spellings_count(text: "TextColumn") -> str | None:
    """Whether the target tells apart cells of one value, such as the codes 250 and 250.00."""
    written = text.sample.value_counts()
    if not text.chance_alike or 2 * len(written) > len(text.sample):
        return None
    by_value: dict[float | None, dict[str, int]] = defaultdict(dict)
    for cell, count in zip(*(part.to_pylist() for part in written.flatten()), strict=True):
        by_value[as_number(cell.replace(",", "."))][tidy(cell)] = count
    by_value.pop(None, None)
    families = [
        common for own in by_value.values() if len(own) > 1 and len(common := common_spellings(own)) > 1
    ]
    # Two programs that wrote one amount as 35 and as 35.0 may well have had different rows.
    if len(by_value) > _MOST_STEPS and all(len({c.removesuffix(".0") for c in own}) == 1 for own in families):
        return None
    apart = (own for own in families if text.chance_alike(own) * len(families) < _CLEARLY_CODES)
    return f"the target tells {listed(own)} apart" if (own := next(apart, None)) else None
