"""Write answers as CSV that a spreadsheet opens safely."""

import os
import sys
import tempfile
from collections.abc import Iterable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from .._utils.atomic import replacing
from .files import Source

_FORMULA = r"^[\s\p{Z}]*[-=+@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^[-+]((\d+([.,]\d*)?|\.\d+)([eE][-+]?\d+)?)?$"  # a signed number, or a sign alone


def check_outputs(outputs: Iterable[Source | None], inputs: Sequence[Source]) -> None:
    """Raise, before any work is done, unless each output is a file of its own that can be written."""
    taken = set()
    for out in (os.fspath(out) for out in outputs if out is not None):
        refuse_overwrite(out, inputs)
        if (path := os.path.realpath(out)) in taken:
            raise ValueError(f"{out} is named for two outputs. Give each its own name.")
        taken.add(path)
        if reason := _why_unwritable(out):
            raise ValueError(f"Cannot write {out}: {reason}.")


def refuse_overwrite(out: Source, inputs: Iterable[Source]) -> None:
    """Raise if `out` is one of the inputs, under any name or link, or as standard input."""
    for source in inputs:
        same = False
        with suppress(OSError):  # one of the two does not exist
            same = os.path.samestat(os.stat(out), os.stat(sys.stdin.fileno() if source == "-" else source))
        if same and os.path.isfile(out):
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


def write_csv(
    chunks: Iterable[pd.DataFrame], out: Source | None = None, inputs: Sequence[Source] = ()
) -> int:
    """Write UTF-8 to a file, or to standard output, and return the number of rows.

    The file appears only when every chunk has been written, so a failure leaves an older one whole.
    """
    if out is None or out == "-":
        sys.stdout.flush()
        return _write(chunks, sys.stdout.buffer)
    check_outputs([out], inputs)
    if Path(out).suffix.lower() in (".xlsx", ".parquet", ".gz"):
        raise ValueError(f"{os.fspath(out)} would hold plain CSV. Choose a name that ends in .csv.")
    with replacing(out) as stream:
        return _write(chunks, stream)


def _write(chunks: Iterable[pd.DataFrame], stream: IO[bytes]) -> int:
    n_rows = 0
    for position, frame in enumerate(chunks):
        if position == 0:
            stream.write(_lines([_cells(pd.Series([name])) for name in frame.columns]))
        if len(frame):
            stream.write(_lines([_cells(frame.iloc[:, j]) for j in range(frame.shape[1])]))
        n_rows += len(frame)
    stream.flush()
    return n_rows


def _cells(values: pd.Series) -> Any:
    if values.dtype.kind in "iuf":
        return pa.array(values).cast(pa.string()).fill_null("")
    text = pa.array(values.astype("string").fillna("")).cast(pa.string())
    formula = pc.and_not(pc.match_substring_regex(text, _FORMULA), pc.match_substring_regex(text, _HARMLESS))
    text = pc.if_else(formula, pc.binary_join_element_wise("'", text, ""), text)
    quoted = pc.binary_join_element_wise('"', pc.replace_substring(text, '"', '""'), '"', "")
    return pc.if_else(pc.match_substring_regex(text, r'[",;\t\r\n]'), quoted, text)


def _lines(columns: list[Any]) -> bytes:
    lines = pc.binary_join_element_wise(*columns, ",").to_pylist()
    return "".join(f"{line}\n" if line else '""\n' for line in lines).encode()  # readers skip an empty line
