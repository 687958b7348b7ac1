"""What the readers of all formats share: the rows that they yield, and how they find the column names."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._encoding.frames import refuse_too_wide
from .._encoding.names import find_columns, name_key, tidy

HEAD_ROWS = 100  # the header is among these
TEXT = pa.large_string()

Source = str | os.PathLike[str]  # "-" is standard input


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file: --encoding, --decimal and --date-format."""

    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True, eq=False)
class FileChunk:
    header: list[str]
    columns: list[Any]  # pyarrow arrays: text, or from typed formats also numbers, timestamps and durations
    rows: NDArray[np.int64]  # as a spreadsheet would number them, for messages
    separator: str | None = None
    notes: tuple[str, ...] = ()  # on what was skipped, or looks wrong
    empty_rows: NDArray[np.int64] = field(default_factory=lambda: np.zeros(0, np.int64))  # not among `rows`

    def filter(self, keep: NDArray[np.bool_]) -> "FileChunk":
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(self, columns=[column.filter(mask) for column in self.columns], rows=self.rows[keep])

    def without_empty_rows(self, blank_lines: Callable[[], Sequence[int]] = tuple) -> "FileChunk":
        """`blank_lines` numbers those without even a separator, which are no rows at all."""
        if len(self.header) == 1:  # there, an empty line is a missing cell
            return self
        if not (empty := blank_rows(self.columns, len(self.rows))).any():
            return self
        return replace(
            self.filter(~empty), empty_rows=np.setdiff1d(self.rows[empty], np.array(blank_lines(), np.int64))
        )

    def with_note(self, note: str) -> "FileChunk":
        return replace(self, notes=(*self.notes, note))


class Header(NamedTuple):
    n_wanted: int  # of its names, those that were asked for
    n_names: int
    row: int
    names: list[str]


def source_name(source: Source) -> str:
    return "Standard input" if source == "-" else os.fspath(source)


def find_header(rows: Iterable[list[str]], wanted: Sequence[str]) -> Header:
    """The row that names most of the wanted columns."""
    keys, best = set(map(name_key, wanted)), Header(0, 0, 1, [])
    for number, row in enumerate(islice(rows, HEAD_ROWS), 1):
        n_wanted, n_names = len(keys.intersection(map(name_key, row))), sum(map(bool, row))
        # A title may name the target too, but is much narrower than the header below it.
        if (n_wanted, n_names) > (best.n_wanted, 1.5 * best.n_names):
            best = Header(n_wanted, n_names, number, list(map(tidy, row)))
        if n_wanted == len(keys) > 20:  # no later row can do better, and wide rows are slow to compare
            break
    return best


def check_header(names: list[str], wanted: Sequence[str], source: Source) -> None:
    if not any(names):
        raise ValueError(f"{source_name(source)} is empty.")
    refuse_too_wide(len(names))
    find_columns(wanted, names, source_name(source))


def blank_rows(columns: Iterable[Any], n_rows: int) -> NDArray[np.bool_]:
    blank = np.ones(n_rows, bool)
    for column in columns:
        if blank.any():
            blank &= np.asarray(pc.equal(pc.utf8_trim_whitespace(column), ""))
    return blank


def cell_text(cell: Any, decimal: str | None) -> str:
    """A Python value as a text file would hold it."""
    if not isinstance(cell, float):
        return "" if cell is None else str(cell)
    text = "" if cell != cell else str(int(cell) if cell.is_integer() else cell)
    # A fourth decimal, so that 1.234 can never pass for a thousand.
    return (text + "0" * (text[-4:-3] == "." and text[-3:].isdigit())).replace(".", decimal or ".")
