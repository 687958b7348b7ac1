"""From a file of any format to chunks of cells that nobody has interpreted yet."""

import bz2
import csv
import gzip
import io
import json
import lzma
import os
import sys
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd
import pyarrow as pa

from .._encoding.names import tidy
from .chunks import TEXT, FileChunk, FileOptions, Source, cell_text, check_header, source_name
from .columnar import FEATHER, PARQUET, columnar_suffix, read_columnar
from .delimited import read_delimited

CHUNK_CELLS = 2_000_000
_DECOMPRESSORS: dict[str, Any] = {".gz": gzip.open, ".gzip": gzip.open, ".bz2": bz2.open, ".xz": lzma.open}
_WORKBOOKS = (".xlsx", ".xlsm")
_JSON = (".json", ".jsonl", ".ndjson")
_UNREAD = (".xls", ".xlsb", ".ods", ".zip", ".tar", ".tgz", ".7z", ".zst", ".orc", ".avro", ".pkl", ".dta")
NOT_CSV = {*_DECOMPRESSORS, *PARQUET, *FEATHER, *_WORKBOOKS, *_JSON, *_UNREAD}
_DAMAGE = (csv.Error, EOFError, gzip.BadGzipFile, zlib.error, lzma.LZMAError, BadZipFile, pa.ArrowException)


def read_chunks(source: Source, wanted: Sequence[str], options: FileOptions) -> Iterator[FileChunk]:
    """Yield the rows below the line that names the wanted columns. Empty ones below the last are no rows."""
    name, n_rows, empty = source_name(source), 0, np.zeros(0, np.int64)
    try:
        for chunk in _read(source, wanted, options):
            n_rows, empty = n_rows + len(chunk.rows), np.append(empty, chunk.empty_rows)
            if len(chunk.rows):
                above, empty = np.split(empty, [empty.searchsorted(chunk.rows[-1])])
                yield replace(chunk, empty_rows=above)
    except UnicodeError:
        raise ValueError(
            f"{name} is not {options.encoding} text. Name its encoding with --encoding: cp1252 for most "
            "Windows programs, utf-16 for Excel's Unicode Text. Other formats need their ending, such as .gz."
        ) from None
    except _DAMAGE as error:
        raise ValueError(f"{name} is damaged or not a table: {tidy(str(error))}") from None
    except OSError as error:
        raise ValueError(f"Cannot read {name}: {error.strerror or tidy(str(error))}.") from None
    if not n_rows:
        raise ValueError(f"{name} has no rows below its column names.")


def read_whole(source: Source, wanted: Sequence[str], options: FileOptions) -> FileChunk:
    return joined(list(read_chunks(source, wanted, options)))


def joined(chunks: Sequence[FileChunk]) -> FileChunk:
    columns = []
    for parts in zip(*(chunk.columns for chunk in chunks), strict=True):
        mixed = len({part.type for part in parts}) > 1  # decimals that are whole in some chunks only
        columns.append(pa.chunked_array([p.cast("float64", safe=False) for p in parts] if mixed else parts))
    return replace(
        chunks[0],
        columns=columns,
        rows=np.concatenate([chunk.rows for chunk in chunks]),
        notes=tuple(note for chunk in chunks for note in chunk.notes),
        empty_rows=np.concatenate([chunk.empty_rows for chunk in chunks]),
    )


def _read(source: Source, wanted: Sequence[str], options: FileOptions) -> Iterator[FileChunk]:
    path = Path(os.fspath(source).lower())
    suffix = Path(path.stem).suffix if path.suffix in _DECOMPRESSORS else path.suffix
    if columnar_suffix(path) or (source != "-" and os.path.isdir(source)):
        yield from read_columnar(source, wanted, CHUNK_CELLS)
    elif suffix in _UNREAD:
        raise ValueError(f"{source_name(source)} is a {suffix} file. Save the table as CSV, xlsx or Parquet.")
    elif suffix in _WORKBOOKS:
        from .workbook import read_workbook  # openpyxl is slow to import

        yield read_workbook(source, wanted, options.decimal)
    else:
        with _open_text(source, options.encoding) as stream:
            if suffix in _JSON:
                yield _read_json(stream, suffix != ".json", source, wanted, options.decimal)
            else:
                yield from read_delimited(stream, source, wanted, CHUNK_CELLS)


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
        with _DECOMPRESSORS.get(Path(source).suffix.lower(), open)(source, "rt", encoding=encoding) as stream:
            yield stream


def _read_json(
    stream: IO[str], lines: bool, source: Source, wanted: Sequence[str], decimal: str | None
) -> FileChunk:
    # pandas' and Arrow's own readers would round long integers and reinterpret dates.
    text = stream.read().removeprefix("\ufeff")
    try:
        table = json.loads("[" + ",\n".join(filter(str.strip, text.split("\n"))) + "]" if lines else text)
        frame = pd.DataFrame(table, dtype=object)
    except (ValueError, TypeError, AttributeError, RecursionError) as error:
        raise ValueError(
            f"{source_name(source)} is not a JSON table: {error}. A .json file holds a list of records, and "
            "a .jsonl file one record on each line."
        ) from None
    check_header(names := [tidy(str(name)) for name in frame], wanted, source)
    columns = [pa.array([cell_text(cell, decimal) for cell in frame[name].tolist()], TEXT) for name in frame]
    return FileChunk(names, columns, np.arange(1, len(frame) + 1))
