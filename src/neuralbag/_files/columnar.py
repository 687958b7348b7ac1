"""Read Parquet and Feather, whose columns have types: a file, or a folder of parts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from .._encoding.names import tidy
from .chunks import TEXT, FileChunk, Source, cell_text, check_header

PARQUET = (".parquet", ".pq", ".parq")
FEATHER = (".feather", ".arrow", ".arrows")
_CODECS = (".gz", ".gzip", ".bz2", ".xz", ".snappy", ".zst", ".zstd", ".lz4", ".br", ".brotli")
_BOOKKEEPING = re.compile(r"\..*\.crc|_(SUCCESS|metadata|common_metadata|started_\d+|committed_\d+)")
_ARROW_FILE = b"ARROW1"  # a stream, which has the same ending, does not start so
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def columnar_suffix(path: Path) -> str | None:
    """People name the codec within such a file after its format, as in `sales.parquet.gzip`."""
    suffix = Path(path.stem).suffix if path.suffix.lower() in _CODECS else path.suffix
    return suffix.lower() if suffix.lower() in (*PARQUET, *FEATHER) else None


def read_columnar(source: Source, wanted: Sequence[str], n_cells: int) -> Iterator[FileChunk]:
    root = Path(source)
    (parts, notes), schemas = _parts(root) if root.is_dir() else ([root], ()), []
    for part in parts:
        with _open(part, root, n_cells) as (schema, _):
            schemas.append(schema)
        if set(schema.names) != set(schemas[0].names):
            raise ValueError(f"{part} has other columns than {parts[0]}. Keep only one table in the folder.")
    schema = pa.unify_schemas(schemas, promote_options="permissive") if len(parts) > 1 else schemas[0]
    check_header(names := list(map(tidy, schema.names)), wanted, source)
    first = 1
    for part in parts:
        with _open(part, root, n_cells) as (_, batches):
            for batch in batches:
                batch = batch.select(schema.names).cast(schema) if len(parts) > 1 else batch
                columns = list(map(_simplified, batch.columns))
                yield FileChunk(names, columns, first + np.arange(len(batch)), notes=notes * (first == 1))
                first += len(batch)


def _parts(folder: Path) -> tuple[list[Path], tuple[str, ...]]:
    """The files of the table, and a note on any others."""
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise ValueError(
            f"{folder} is a Delta or Iceberg table, which keeps deleted rows. Export it as Parquet."
        )
    parts, skipped = [], []
    for path in sorted(folder.rglob("*"), key=lambda path: re.sub(r"\d+", _padded, str(path))):
        hidden = any(
            name.startswith((".", "_")) and "=" not in name for name in path.relative_to(folder).parts
        )
        if path.is_file() and not hidden and (columnar_suffix(path) or not path.suffix):
            parts.append(path)
        elif (path.is_file() or path.is_symlink()) and not _BOOKKEEPING.fullmatch(path.name):
            skipped.append(repr(str(path.relative_to(folder))))
    if not parts:
        raise OSError("it is a folder without Parquet files")
    note = f"In {folder}, {len(skipped):,} hidden or other file(s) are skipped: {', '.join(skipped)}."
    return parts, (note,) * bool(skipped)


def _padded(number: re.Match[str]) -> str:
    return number[0].zfill(20)  # 2 comes before 10


@contextmanager
def _open(path: Path, root: Path, n_cells: int) -> Iterator[tuple[Any, Iterator[Any]]]:
    """A part's schema and its batches, with the columns that only its metadata and its path hold."""
    import pandas.core.arrays.arrow.extension_types  # noqa: F401  # or Arrow takes a period for its ordinal
    import pyarrow.parquet as pq

    path.stat()  # words a missing file better than Arrow does
    with pa.OSFile(str(path)) as file:
        if columnar_suffix(path) in FEATHER:
            is_file = file.read_at(len(_ARROW_FILE), 0) == _ARROW_FILE
            file.seek(0)
            table = (pa.ipc.open_file if is_file else pa.ipc.open_stream)(file).read_all()
            schema, n_rows, read = table.schema, len(table), table.to_batches
        else:  # in nanoseconds, the default, Spark's timestamps would overflow after the year 2262
            parquet = pq.ParquetFile(file, coerce_int96_timestamp_unit="us")
            schema, n_rows, read = parquet.schema_arrow, parquet.metadata.num_rows, parquet.iter_batches
        added = {}
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict) and index["name"] is not None:
                values = range(index["start"], index["stop"], index["step"])
                if len(values) == n_rows:  # or else the rows were changed after pandas wrote that
                    added[str(index["name"])] = pa.array(np.arange(values.start, values.stop, values.step))
        for name, equals, value in (folder.partition("=") for folder in path.relative_to(root).parent.parts):
            if equals:
                value = unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "")
                added[unquote(name)] = pa.repeat(pa.scalar(value, TEXT), n_rows)
        added = {name: values for name, values in added.items() if name not in schema.names}
        stored = [j for j, name in enumerate(schema.names) if not name.startswith(_UNNAMED_INDEX)]
        whole = pa.schema([*map(schema.field, stored), *((name, added[name].type) for name in added)])

        def batches(start: int = 0) -> Iterator[Any]:
            for batch in read(max(1, n_cells // len(whole))):
                columns = batch.select(stored).columns + [a.slice(start, len(batch)) for a in added.values()]
                yield pa.record_batch(columns, whole.names)
                start += len(batch)

        yield whole, batches()


def _simplified(column: Any) -> Any:
    """Reduce Arrow's types to numbers, timestamps, durations and text."""
    kind, types = column.type, pa.types
    if (
        types.is_integer(kind)
        or types.is_floating(kind)
        or types.is_timestamp(kind)
        or types.is_duration(kind)
    ):
        return column
    if pa.types.is_decimal(kind) and (kind.scale > 0 or kind.precision <= 18):  # longer integers become text
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return column.cast(TEXT).cast(pa.float64())  # a direct cast can miss the nearest float
    if not isinstance(kind, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return column.cast(TEXT).fill_null("")
    elif kind.extension_name == "pandas.period":
        return pa.array(column.to_pandas().dt.to_timestamp()).cast(pa.timestamp("us"), safe=False)
    elif kind.extension_name == "pandas.interval":
        return pa.array([cell_text(cell, None) for cell in column.to_pandas()], TEXT)
    cells = (c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in column.to_pylist())
    return pa.array([cell_text(cell, None) for cell in cells], TEXT)  # lists, records, bytes and UUIDs
