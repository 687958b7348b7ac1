"""Write predictions as Parquet, or as CSV that a spreadsheet opens safely."""

import os
import sys
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._encoding.text_column import matches, text_bytes
from .._utils.atomic import replacing
from .chunks import TEXT, Source
from .columnar import PARQUET
from .files import NOT_CSV

_FORMULA = r"^[\s\p{Z}]*[-=+@＝＋－＠]|^[\t\r]"
_NEEDS_QUOTES = r'[",;\t\r\n]'
_HARMLESS = r"^[-+]((\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?)?$"  # a signed number, or a sign alone


def check_outputs(outputs: Iterable[Source | None], inputs: Sequence[Source]) -> None:
    """Raise, before any work is done, unless each output is a file of its own that can be written."""
    taken = set()
    for out in (os.fspath(out) for out in outputs if out is not None):
        _refuse_overwrite(out, inputs)
        if (path := os.path.realpath(out)) in taken:
            raise ValueError(f"{out} is named for two outputs. Give each its own name.")
        taken.add(path)
        if reason := _why_unwritable(out):
            raise ValueError(f"Cannot write {out}: {reason}.")


def _refuse_overwrite(out: Source, inputs: Iterable[Source]) -> None:
    """Raise if `out` is one of the inputs, or a part of one: under any name or link, or as standard input."""
    path = Path(out).resolve()
    for source in inputs:
        same = False
        with suppress(OSError):  # one of the two does not exist
            same = os.path.samestat(os.stat(out), os.stat(sys.stdin.fileno() if source == "-" else source))
        if os.path.isfile(out) and (
            same or (Path(source).resolve() in path.parents and path.suffix in PARQUET)
        ):
            raise ValueError(f"{os.fspath(out)} is an input, and would be overwritten. Choose another name.")


def _why_unwritable(out: str) -> str | None:
    path = Path(os.path.realpath(out))
    if out == "-":
        return "this output needs a file's name"
    if path.is_dir():
        return "it is a folder"
    if not path.parent.is_dir():
        return "its folder does not exist"
    if os.path.exists(out) and not os.access(out, os.W_OK):
        return "it is read-only"
    if os.path.isfile(out) or not os.path.exists(out):  # a pipe or a device is written in place
        try:
            tempfile.TemporaryFile(dir=path.parent).close()
        except OSError as error:
            return error.strerror
    return None


def write_table(
    chunks: Iterable[pd.DataFrame], out: Source | None = None, inputs: Sequence[Source] = ()
) -> int:
    """Write CSV to a file or to standard output, or Parquet if the name says so. Return the number of rows.

    The file appears only when every chunk has been written, so a failure leaves an older one whole.
    """
    if out is None or out == "-":
        sys.stdout.flush()
        return _write_csv(iter(chunks), sys.stdout.buffer)
    check_outputs([out], inputs)
    if (suffix := Path(out).suffix.lower()) in NOT_CSV and suffix not in PARQUET:
        raise ValueError(f"Cannot write a {suffix} file. Choose a name that ends in .csv or .parquet.")
    with replacing(out) as stream:
        return (_write_parquet if suffix in PARQUET else _write_csv)(iter(chunks), stream)


def _write_parquet(chunks: Iterator[pd.DataFrame], stream: IO[bytes]) -> int:
    import pyarrow.parquet as pq

    tables = (pa.table({name: _array(values) for name, values in frame.items()}) for frame in chunks)
    first, n_rows = next(tables), 0
    with pq.ParquetWriter(stream, first.schema) as writer:
        for table in chain([first], tables):
            writer.write_table(table)
            n_rows += len(table)
    return n_rows


def _write_csv(chunks: Iterator[pd.DataFrame], stream: IO[bytes]) -> int:
    n_rows = 0
    for position, frame in enumerate(chunks):
        if position == 0:
            stream.write(_lines([_cells(pd.Series([name])) for name in frame.columns]))
        if len(frame):
            stream.write(_lines([_cells(values) for _, values in frame.items()]))
        n_rows += len(frame)
    stream.flush()
    return n_rows


def _array(values: pd.Series) -> Any:
    array = (
        pa.array(values) if values.dtype.kind in "iuf" else pa.array(values.astype("string[pyarrow]"), TEXT)
    )
    return array.combine_chunks() if isinstance(array, pa.ChunkedArray) else array


def _cells(values: pd.Series) -> Any:
    text = _array(values).cast(TEXT).fill_null("")
    if values.dtype.kind in "iuf" or not matches(text, f"{_FORMULA}|{_NEEDS_QUOTES}").any():
        return text
    text = pc.if_else(matches(text, _FORMULA) & ~matches(text, _HARMLESS), _joined("'", text), text)
    return pc.if_else(
        matches(text, _NEEDS_QUOTES), _joined('"', pc.replace_substring(text, '"', '""'), '"'), text
    )


def _joined(*parts: Any) -> Any:
    return pc.binary_join_element_wise(
        *(pa.scalar(p, TEXT) if isinstance(p, str) else p for p in (*parts, ""))
    )


def _lines(columns: list[Any]) -> Any:
    if len(columns) == 1:  # readers skip an empty line
        columns = [pc.if_else(pc.equal(columns[0], ""), '""', columns[0])]
    return text_bytes(_joined(*[part for column in columns for part in (column, ",")][:-1], "\n"))
