"""Read CSV and its relatives, a block of whole rows at a time.

Arrow's own streaming reader would take the rest of the file for one cell if a quote never closes, and cannot
skip the space in `1, "a"`.
"""

import csv
import io
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import chain, islice
from statistics import mode
from typing import IO, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray
from pyarrow import csv as arrow_csv

from .chunks import HEAD_ROWS, TEXT, FileChunk, Source, blank_rows, check_header, find_header, source_name

_SEPARATORS = ",;\t|"
_BLOCK_LENGTH = 2**26  # characters at most, unless one row is longer
_QUOTE_ADVICE = 'Delete it, or write it as "" inside a quoted cell.'

csv.field_size_limit(2**31 - 1)  # a long text in one cell is no damage


def read_delimited(
    stream: IO[str], source: Source, wanted: Sequence[str], n_cells: int
) -> Iterator[FileChunk]:
    head = [line.removeprefix("\ufeff") for line in islice(stream, HEAD_ROWS)]
    if head and "\0" in head[0][:2]:  # UTF-16
        raise UnicodeError

    def head_rows(separator: str) -> Any:
        return csv.reader(head, delimiter=separator, skipinitialspace=True)

    headers = {s: find_header(head_rows(s), wanted) for s in _SEPARATORS if s in "".join([",", *head])}
    separator, header = max(headers.items(), key=lambda item: item[1][:2])
    check_header(header.names, wanted, source)
    list(islice(reader := head_rows(separator), header.row - 1, header.row - 1))
    head = head[reader.line_num :]  # from the header on, whose quotes need checking too
    parser = _Parser(header.names, separator, f"{separator} " in head[0], source_name(source))
    width = mode(len(row) for row in head_rows(separator) if row)
    n_lines, line_length = max(1, n_cells // len(header.names)), sum(map(len, head)) // len(head)
    unread, first = iter(head), header.row
    while True:
        lines = list(islice(unread, n_lines))
        if len(lines) < n_lines:  # reading by length is far quicker than by line
            lines += stream.read(min((n_lines - len(lines)) * line_length, _BLOCK_LENGTH)), stream.readline()
        if not (text := "".join(lines)):
            return
        chunk = parser.read(text, chain(unread, stream), first, width)
        first += len(chunk.rows)
        yield chunk.filter(chunk.rows > header.row).without_empty_rows(parser.blank_lines)


class _Parser:
    def __init__(self, names: list[str], separator: str, spaced: bool, source: str) -> None:
        """In a `spaced` file, spaces after a separator are no part of the cell."""
        self._names, self._separator, self._spaced, self._source = names, separator, spaced, source
        self._n_named = max(position for position, name in enumerate(names, 1) if name)
        end, space = rf"{separator}\n", " " * spaced
        cell = rf'(?:{space})*(?:"(?:[^"]|"")*"(?:[^"{end}][^{end}]*)?|[^"{space}{end}][^{end}]*)?'
        self._whole_cells = rf"^(?:{cell}[{end}])*{cell}$"
        cell = rf'(?:{space})*(?:"(?:[^"]|"")*" *|[^"{space}{end}][^{end}]*)?'  # no text follows its quotes
        self._sound_cells = rf"^(?:{cell}[{end}])*{cell}$"
        self._text, self._first = "", 1  # of the latest chunk

    def read(self, text: str, following: Iterator[str], first: int, width: int) -> FileChunk:
        """The rows that start in `text`. Any `width` gives the same, and that of most rows is quickest."""
        quoted, rest = '"' in text, []
        unclosed = quoted and self._ends_in_quotes(text)
        while unclosed and (line := next(following, "")):
            rest.append(line)
            unclosed = '"' not in line or self._ends_in_quotes('"' + line)
        text += "" if unclosed else "".join(rest)
        if quoted and self._spaced:  # Arrow sees a quote only at the very start of a cell
            text = re.sub(rf'(?<![^{self._separator}\n]) *("(?:[^"]|"")*+"?)', r"\1", text)

        self._text, self._first = text, first
        table, others = self._parse(text, width)
        rows = first + np.arange(len(table) + sum(map(len, others.values())))
        if unclosed:
            raise self._error(rows[-1], f"is damaged: it opens a quote that never closes. {_QUOTE_ADVICE}")
        positions = [np.delete(np.arange(len(rows)), list(chain(*others.values())))]
        tables = [self._fit(table, rows[positions[0]])]
        for n, texts in others.items():
            positions.append(np.array(list(texts)))
            tables.append(self._fit(self._parse("\n".join(texts.values()), n)[0], rows[positions[-1]]))
        table = pa.concat_tables(tables).take(np.concatenate(positions).argsort()) if others else tables[0]
        columns = [column.chunk(0) for column in table.combine_chunks().columns]
        broken = quoted and len(rows) < text.count("\n") + (text[-1] != "\n")
        notes = self._swallowed_rows(columns, rows) if broken else ()
        columns = [pc.utf8_ltrim(column, " ") for column in columns] if self._spaced else columns
        return FileChunk(self._names, columns, rows, self._separator, notes)

    def blank_lines(self) -> list[int]:
        """In the latest chunk. Arrow reads them as rows of empty cells."""
        rows = csv.reader(io.StringIO(self._text), delimiter=self._separator)
        return [number for number, row in enumerate(rows, self._first) if len(row) < 2]

    def _ends_in_quotes(self, text: str) -> bool:
        return not pc.match_substring_regex(pa.scalar(text, TEXT), self._whole_cells).as_py()

    def _parse(self, text: str, width: int) -> tuple[Any, dict[int, dict[int, str]]]:
        """The rows of this width, and for each other width the positions and texts of its rows."""
        others: dict[int, dict[int, str]] = defaultdict(dict)

        def set_aside(row: Any) -> str:
            others[row.actual_columns][row.number - 1] = row.text
            return "skip"

        names, data = list(map(str, range(width))), pa.scalar(text, TEXT).as_buffer()
        # Only a reader without threads knows the rows' numbers.
        reading = arrow_csv.ReadOptions(column_names=names, use_threads=False, block_size=len(data) + 3)
        parsing = arrow_csv.ParseOptions(
            delimiter=self._separator,
            newlines_in_values=True,
            ignore_empty_lines=False,
            invalid_row_handler=set_aside,
        )
        converting = arrow_csv.ConvertOptions(column_types=dict.fromkeys(names, TEXT), check_utf8=False)
        return arrow_csv.read_csv(data, reading, parsing, converting), others

    def _fit(self, table: Any, rows: NDArray[np.int64]) -> Any:
        """Pad or cut rows to the header's width, unless that would lose a cell or guess which was lost."""
        width, columns, short = len(self._names), table.columns, table.num_columns < self._n_named
        for at in np.flatnonzero(~blank_rows(columns if short else columns[width:], len(rows))):
            if any("\n" in column[at].as_py() for column in columns):
                advice = "It runs over several lines, so look for a stray quote."
            elif short:
                advice = f"Add a {self._separator!r} for each missing cell, or delete a row that is not data."
            else:
                advice = f"Put quotes around cells that contain {self._separator!r}."
            problem = f"has {'fewer' if short else 'more'} cells than the {self._n_named} column names."
            raise self._error(rows[at], f"{problem} {advice}")
        columns += [pa.repeat(pa.scalar("", TEXT), len(rows)) for _ in range(width - len(columns))]
        return pa.table(columns[:width], list(map(str, range(width))))

    def _swallowed_rows(self, columns: list[Any], rows: NDArray[np.int64]) -> tuple[str, ...]:
        """Two stray quotes make one cell, each of whose lines has the separators of a row.

        A real text may look so too. So this gives a note, and refuses only what is not valid CSV either.
        """
        for j, column in enumerate(columns):
            broken = np.flatnonzero(pc.match_substring(column, "\n"))
            suspects = [
                at
                for at, cell in zip(broken, column.take(broken).to_pylist(), strict=True)
                if self._holds_rows(cell, j)
            ]
            # With few columns, one of many real texts may look so by chance.
            if suspects and (self._n_named > 3 or 2 * len(suspects) >= len(broken)):
                row, problem = rows[suspects[0]], "opens a quote that takes in the line(s) below it"
                if not pc.match_substring_regex(pa.scalar(self._text, TEXT), self._sound_cells).as_py():
                    raise self._error(row, f"{problem}. {_QUOTE_ADVICE}")
                return (
                    f"Row {row} of {self._source} {problem}, and they are read as one cell of column "
                    f"{self._names[j]!r}. If they are rows of their own, delete the quote.",
                )
        return ()

    def _holds_rows(self, cell: str, position: int) -> bool:
        mark, width = self._separator, self._n_named
        if mark != "\t" and not self._spaced and 0 < cell.count(mark) == cell.count(f"{mark} "):  # prose
            return False
        lines = (mark * position + cell + mark * (width - 1 - position)).split("\n")
        fits = [width - 1 <= line.count(mark) <= len(self._names) for line in lines if line.strip(" ")]
        return sum(fits) >= max(2, 0.75 * len(fits))

    def _error(self, row: int, problem: str) -> ValueError:
        return ValueError(f"Row {row} of {self._source} {problem}")
