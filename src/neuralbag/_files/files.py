"""From a file to chunks of cells that nobody has interpreted yet."""

import csv
import errno
import gzip
import io
import os
import re
import sys
import warnings
import zlib
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, replace
from itertools import chain, islice, tee
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from .._encoding.frames import refuse_too_wide
from .._encoding.names import find_columns, name_key, tidy

SEPARATORS = (",", ";", "\t", "|")
CHUNK_CELLS = 2_000_000
_HEAD_ROWS = 100  # the header is among these
_DAMAGE = (
    csv.Error,
    EOFError,
    gzip.BadGzipFile,
    zlib.error,
    BadZipFile,
    pd.errors.ParserError,
    pa.ArrowException,
)

csv.field_size_limit(2**31 - 1)  # a long text in one cell is no damage

Source = str | os.PathLike[str]  # "-" is standard input


@dataclass(frozen=True)
class FileOptions:
    """What the user says about a file: --encoding, --decimal and --date-format."""

    encoding: str = "utf-8"
    decimal: str | None = None
    date_format: str | None = None


@dataclass(frozen=True, eq=False)
class Chunk:
    header: list[str]
    columns: list[Any]  # pyarrow arrays: text, or from Parquet also numbers and timestamps
    rows: NDArray[np.int64]  # as a spreadsheet would number them, for messages
    separator: str | None = None

    def filter(self, keep: NDArray[np.bool_]) -> "Chunk":
        if keep.all():
            return self
        mask = pa.array(keep)
        return replace(self, columns=[column.filter(mask) for column in self.columns], rows=self.rows[keep])


def source_name(source: Source) -> str:
    return "Standard input" if source == "-" else os.fspath(source)


def read_chunks(source: Source, wanted: Sequence[str], options: FileOptions) -> Iterator[Chunk]:
    """Yield the rows below the line that names the wanted columns, without the empty ones."""
    name, n_rows = source_name(source), 0
    suffix = Path(source).suffix.lower()
    if suffix in (".xls", ".ods", ".zip"):
        raise ValueError(f"{name} is a {suffix} file. Save the table as CSV, xlsx or Parquet.")
    read = {".parquet": _parquet, ".pq": _parquet, ".xlsx": _workbook, ".xlsm": _workbook}.get(suffix, _text)
    try:
        with closing(read(source, wanted, options)) as chunks:
            for chunk in chunks:
                n_rows += len(chunk.rows)
                if len(chunk.rows):
                    yield chunk
    except UnicodeError:
        raise ValueError(
            f"{name} is not {options.encoding} text. Name its encoding with --encoding: cp1252 for most "
            "Windows programs, utf-16 for Excel's Unicode Text."
        ) from None
    except _DAMAGE as error:
        raise ValueError(f"{name} is damaged or not a table: {tidy(str(error))}") from None
    except OSError as error:
        raise ValueError(f"Cannot read {name}: {error.strerror or tidy(str(error))}.") from None
    if not n_rows:
        raise ValueError(f"{name} has no rows below its column names.")


def read_whole(source: Source, wanted: Sequence[str], options: FileOptions) -> Chunk:
    chunks = list(read_chunks(source, wanted, options))
    columns = [pa.chunked_array(parts) for parts in zip(*(chunk.columns for chunk in chunks), strict=True)]
    return replace(chunks[0], columns=columns, rows=np.concatenate([chunk.rows for chunk in chunks]))


def _header_row(rows: Iterable[list[str]], wanted: Sequence[str]) -> tuple[tuple[int, int], int, list[str]]:
    """The row that names most of the wanted columns: (its merit, its position, its names)."""
    keys = set(map(name_key, wanted))
    best: tuple[tuple[int, int], int, list[str]] = (0, 0), 0, []
    for position, row in enumerate(islice(rows, _HEAD_ROWS)):
        merit = len(keys.intersection(map(name_key, row))), sum(map(bool, row))
        # A title may name the target too, but is much narrower than the header below it.
        if merit[0] > best[0][0] or (merit[0] == best[0][0] and merit[1] > 1.5 * best[0][1]):
            best = merit, position, [tidy(cell) for cell in row]
        if merit[0] == len(keys) > 20:  # no later row can do better, and wide rows are slow to compare
            break
    return best


def _check_header(header: list[str], wanted: Sequence[str], source: Source) -> None:
    if not any(header):
        raise ValueError(f"{source_name(source)} is empty.")
    refuse_too_wide(len(header))
    find_columns(wanted, header, source_name(source))


class _Lines(io.TextIOBase):
    """Lines as a stream for pandas. Standard input cannot go back to those that were already read."""

    def __init__(self, lines: Iterator[str]) -> None:
        self._lines = lines

    def read(self, size: int | None = -1) -> str:
        return "".join(islice(self._lines, 256))


@contextmanager
def _open_text(source: Source, encoding: str) -> Iterator[IO[str]]:
    try:
        "".encode(encoding)
    except LookupError:
        raise ValueError(f"--encoding {encoding!r} is unknown. Try utf-8, cp1252 or utf-16.") from None
    if source == "-":
        stream = io.TextIOWrapper(sys.stdin.buffer, encoding)
        try:
            yield stream
        finally:
            stream.detach()  # leaves standard input open
    else:
        opener: Any = gzip.open if Path(source).suffix.lower() == ".gz" else open
        with opener(source, "rt", encoding=encoding) as stream:
            yield stream


def _text(source: Source, wanted: Sequence[str], options: FileOptions) -> Generator[Chunk, None, None]:
    with _open_text(source, options.encoding) as stream:
        head = [line.removeprefix("\ufeff") for line in islice(stream, _HEAD_ROWS)]
        if head and "\0" in head[0][:2]:
            raise UnicodeError
        separator, n_above, header, n_lines = _find_header(head, wanted)
        _check_header(header, wanted, source)
        spaced = f"{separator} " in head[n_lines - 1]
        lines, counted = tee(chain(head[n_lines:], stream))
        widths = _widths(counted, separator, spaced)
        reader = pd.read_csv(
            _Lines(lines),
            sep=separator,
            names=range(len(header) + 1),  # the spare one catches cells that pandas would drop
            dtype="string[pyarrow]",
            na_filter=False,
            index_col=False,
            skip_blank_lines=False,
            skipinitialspace=spaced,
            chunksize=max(1, CHUNK_CELLS // len(header)),
        )
        try:
            while (frame := _next_frame(reader)) is not None:
                *columns, spare = (_as_text(frame[position].array) for position in frame)
                rows = frame.index.to_numpy(np.int64) + n_above + 2
                if (long := rows[~_is_blank(spare)]).size:
                    raise _long_row_error(long[0], source, separator)
                chunk = Chunk(header, columns, rows, separator)
                _refuse_short_rows(chunk, np.fromiter(widths, np.intp, len(rows)), source)
                yield _without_empty_rows(chunk)
        except pd.errors.ParserWarning:  # only the first row gets a warning
            raise _long_row_error(n_above + 2, source, separator) from None
        except pd.errors.ParserError as error:
            if found := re.search(r"fields in line (\d+)", str(error)):
                raise _long_row_error(int(found[1]) + n_above + 1, source, separator) from None
            raise


def _widths(lines: Iterator[str], separator: str, spaced: bool) -> Iterator[int]:
    """Each row's number of cells. pandas pads a short row, and does not say so."""
    for line in lines:
        if '"' in line:
            yield len(next(csv.reader(chain([line], lines), delimiter=separator, skipinitialspace=spaced)))
        else:
            yield line.count(separator) + 1


def _refuse_short_rows(chunk: Chunk, widths: NDArray[np.intp], source: Source) -> None:
    """Nothing shows which cell such a row lost, so any of the others may stand in the wrong column."""
    n_names = max(position for position, name in enumerate(chunk.header, 1) if name)
    if (short := _without_empty_rows(chunk.filter(widths < n_names)).rows).size:
        more = f" (as do {short.size - 1:,} more)" if short.size > 1 else ""
        raise ValueError(
            f"Row {short[0]} of {source_name(source)} has fewer cells than the {n_names} column names{more}. "
            f"Add a {chunk.separator!r} for each missing cell, or delete the row if it is not data."
        )


def _long_row_error(row: int, source: Source, separator: str) -> ValueError:
    return ValueError(
        f"Row {row} of {source_name(source)} has more cells than there are column names. "
        f"Put quotes around cells that contain {separator!r}."
    )


def _find_header(head: list[str], wanted: Sequence[str]) -> tuple[str, int, list[str], int]:
    """The separator, the rows above the header, its names, and the lines up to its end."""
    found = {}
    for separator in SEPARATORS:
        if separator == "," or any(separator in line for line in head):
            found[separator] = _header_row(
                csv.reader(head, delimiter=separator, skipinitialspace=True), wanted
            )
    separator = max(found, key=lambda separator: found[separator][0])
    _, n_above, header = found[separator]
    reader = csv.reader(head, delimiter=separator, skipinitialspace=True)
    list(islice(reader, n_above + 1))
    return separator, n_above, header, reader.line_num


def _next_frame(reader: Any) -> Any:
    with warnings.catch_warnings():
        warnings.simplefilter("error", pd.errors.ParserWarning)  # it would lose cells
        return next(reader, None)


def _workbook(source: Source, wanted: Sequence[str], options: FileOptions) -> Generator[Chunk, None, None]:
    try:
        with warnings.catch_warnings(action="ignore"):  # about styles and other things that we do not read
            sheets = pd.read_excel(
                source, None, header=None, dtype=object, na_filter=False, engine="openpyxl"
            )
    except OSError:
        raise
    except Exception as error:  # openpyxl lets through whatever its zip and XML readers raise
        raise BadZipFile(error) from None
    tables = [
        [[_cell_text(cell, options.decimal or ".") for cell in row] for row in sheet.to_numpy().tolist()]
        for sheet in sheets.values()
    ]
    (_, n_above, header), table = max(((_header_row(t, wanted), t) for t in tables), key=lambda f: f[0][0][0])
    _check_header(header, wanted, source)
    columns = [_as_text(column) for column in zip(*table[n_above + 1 :], strict=True)]
    if columns:
        yield _without_empty_rows(Chunk(header, columns, np.arange(n_above + 2, len(table) + 1)))


def _cell_text(cell: Any, decimal: str) -> str:
    if isinstance(cell, float):
        # A fourth decimal, so that 1.234 can never pass for a thousand.
        text = "" if cell != cell else repr(cell)
        return (text + "0" * (text[-4:-3] == "." and text[-3:].isdigit())).replace(".", decimal)
    return str(cell)


def _parquet(source: Source, wanted: Sequence[str], options: FileOptions) -> Generator[Chunk, None, None]:
    import pyarrow.parquet as pq  # pandas' own engine, which alone reads in batches

    if not Path(source).is_file():
        raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT))
    with pq.ParquetFile(source) as file:
        header = ["" if name.startswith("__index_level_") else tidy(name) for name in file.schema_arrow.names]
        _check_header(header, wanted, source)
        first = 1
        for batch in file.iter_batches(max(1, CHUNK_CELLS // len(header))):
            yield Chunk(header, list(map(_simplified, batch.columns)), first + np.arange(len(batch)))
            first += len(batch)


def _simplified(column: Any) -> Any:
    """Reduce Parquet's types to numbers, timestamps and text."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_decimal(kind):
        return column.cast(pa.float64())
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    try:
        return column.cast(pa.large_string()).fill_null("")
    except pa.ArrowException:  # lists, records and bytes
        return _as_text(["" if cell is None else str(cell) for cell in column.to_pylist()])


def _as_text(cells: Any) -> Any:
    array = pa.array(cells, pa.large_string())
    return (array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array).fill_null("")


def _is_blank(text: Any) -> NDArray[np.bool_]:
    return np.asarray(pc.equal(pc.utf8_trim_whitespace(text), ""))


def _without_empty_rows(chunk: Chunk) -> Chunk:
    if len(chunk.header) == 1:  # there, an empty line is a missing cell
        return chunk
    empty = np.ones(len(chunk.rows), bool)
    for column in chunk.columns:
        if empty.any():
            empty &= _is_blank(column)
    return chunk.filter(~empty)
