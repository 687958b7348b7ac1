"""A column of cells as they were written, and what its readers share."""

from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .cells import Coded, array_seconds, level_text, sample_rows
from .contrast import ChanceAlike
from .levels import MISSING_WORDS
from .names import count_words

# Looking up every mix of letter case is quicker than lowering every cell.
_MISSING = pa.array(
    {
        "".join(letters)
        for word in MISSING_WORDS
        for letters in product(*zip(word, word.upper(), strict=True))
    },
    pa.large_string(),
)


@dataclass(frozen=True, eq=False)
class Reading:
    """What holds for all the columns, and all the chunks, of one file or frame."""

    decimal: str | None = None  # this and the next are what the user says
    date_format: str | None = None
    separator: str | None = None
    in_file: bool = True
    at_fit: bool = True
    like_training: bool = False  # the training file had the same separator
    shown: dict[str, str | None] = field(default_factory=dict)  # decimal marks that columns have shown
    settled: dict[str, str | None] = field(default_factory=dict)  # a column's mark or date format so far

    def remedy(self, flag: str) -> str:
        return f"pass {flag}" if self.in_file else "convert the column to its type"

    @property
    def or_categories(self) -> str:
        return "; if the column holds categories, pass --categorical" * (self.in_file and self.at_fit)


@dataclass(frozen=True, eq=False)
class TextColumn:
    name: str
    cells: Any  # a pyarrow array: text, or from Parquet also numbers, timestamps and durations
    rows: NDArray[np.int64]
    reading: Reading = field(default_factory=Reading)
    is_feature: bool = True  # a target, a weight or a group is read more strictly
    chance_alike: ChanceAlike | None = None  # at fit, of a feature

    @property
    def is_timestamps(self) -> bool:
        return bool(pa.types.is_timestamp(self.cells.type))

    @property
    def is_durations(self) -> bool:
        return bool(pa.types.is_duration(self.cells.type))

    @property
    def is_text(self) -> bool:
        return bool(self.cells.type == pa.large_string())

    @property
    def text(self) -> Any:
        """The cells as they were written; durations in seconds."""
        if self.is_durations:
            seconds = pa.array(array_seconds(np.asarray(self.cells)), pa.float64(), from_pandas=True)
            return seconds.cast(pa.large_string()).fill_null("")
        return self.cells if self.is_text else self.cells.cast(pa.large_string()).fill_null("")

    def present(self) -> Any:
        """Trimmed text, null where missing. Not kept: it would double the file's memory."""
        if _are_bare_numbers(text := self.text):
            return text
        text = pc.utf8_trim_whitespace(text)
        return pc.if_else(pc.is_in(text, _MISSING), None, text)

    @cached_property
    def sample(self) -> Any:
        """Some cells that are not missing, from all over the column."""
        present = self.present().drop_null()
        return pa.array(present.take(sample_rows(len(present))).to_pylist(), pa.large_string())

    def coded(self) -> Coded:
        return distinct(self.text)

    def common_words(self, unread: NDArray[np.bool_]) -> tuple[str, ...]:
        """Those of the unread cells that repeat too often to be slips."""
        counts = distinct(self.present().filter(unread)).count(slice(None))[0]
        return tuple(word for word, count in counts.items() if count > most_slips(len(unread)))

    def gap_words(self, values: NDArray[np.float64]) -> tuple[tuple[str, int], ...]:
        """At fit, what is written where the values are missing."""
        if not (self.reading.at_fit and self.is_text and (missing := np.isnan(values)).any()):
            return ()
        return count_words(distinct(self.cells.filter(missing)).count(slice(None))[0])

    def refuse(self, bad: NDArray[np.bool_], problem: str) -> None:
        """Raise for the first of the bad cells, if any."""
        if bad.any():
            first, n_more = int(bad.argmax()), int(bad.sum()) - 1
            more = f" (and {n_more:,} more)" if n_more else ""
            cell = f"{self.text[first].as_py()[:60]!r} in row {self.rows[first]}{more}"
            raise ValueError(f"Column {self.name!r} holds {cell}, which {problem}")


def _are_bare_numbers(text: Any) -> bool:
    """Whether each cell goes from a sign or a digit to a digit, so that none is padded or missing."""
    if isinstance(text, pa.ChunkedArray) or text.null_count or not len(text):
        return False
    bounds = _bounds(text)
    if not np.diff(bounds).all():
        return False
    data = np.frombuffer(text.buffers()[2], np.uint8)
    firsts, lasts = data[bounds[:-1]], data[bounds[1:] - 1]
    return bool(
        firsts.min() >= ord("+") and lasts.min() >= ord("0") and max(firsts.max(), lasts.max()) <= ord("9")
    )


def _bounds(cells: Any) -> NDArray[np.int64]:
    """Where each cell starts among the bytes, and where the last ends."""
    return np.frombuffer(cells.buffers()[1], np.int64, cells.offset + len(cells) + 1)[cells.offset :]


def frame_text(
    name: str, cells: Coded, reading: Reading, chance_alike: ChanceAlike | None = None
) -> TextColumn:
    values = [level_text(value).encode(errors="replace") for value in cells.values]
    text = pa.array([*values, b""], pa.large_string()).take(cells.index.astype(np.intp) % (len(values) + 1))
    return TextColumn(name, text, np.arange(len(text)), reading, chance_alike=chance_alike)


def most_slips(n_rows: int) -> float:
    return min(max(2, n_rows / 100), 19)


def distinct(text: Any) -> Coded:
    values = pc.unique(text).drop_null()
    return Coded(np.asarray(pc.index_in(text, values).fill_null(-1)), values.to_pylist())


def is_among(text: Any, words: tuple[str, ...]) -> NDArray[np.bool_]:
    return np.asarray(pc.is_in(text, pa.array(words, text.type)))


def matches(text: Any, pattern: str) -> NDArray[np.bool_]:
    return np.asarray(pc.match_substring_regex(text, pattern).fill_null(False))


def text_bytes(text: Any) -> Any:
    """A buffer of the cells that are not null, end to end."""
    cells = text.drop_null().cast(pa.large_string())
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if not len(cells):
        return pa.py_buffer(b"")
    start, stop = _bounds(cells)[[0, -1]]
    return cells.buffers()[2][start:stop]
