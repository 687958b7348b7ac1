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
FEATHER = (".feather", ".arrow")
_UNNAMED_INDEX = ("__index_level_", "__null_dask_index__")


def read_columnar(source: Source, wanted: Sequence[str], n_cells: int) -> Iterator[FileChunk]:
    root = Path(source)
    parts, schemas = _parts(root) if root.is_dir() else [root], []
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
                yield FileChunk(names, list(map(_simplified, batch.columns)), first + np.arange(len(batch)))
                first += len(batch)


def _parts(folder: Path) -> list[Path]:
    if (folder / "_delta_log").exists() or any(folder.glob("metadata/*.metadata.json")):
        raise ValueError(
            f"{folder} is a Delta or Iceberg table, which keeps deleted rows. Export it as Parquet."
        )
    parts = [
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in (*PARQUET, *FEATHER, "") and path.is_file()
        if not any(name.startswith((".", "_")) and "=" not in name for name in path.relative_to(folder).parts)
    ]
    if not parts:
        raise OSError("it is a folder without Parquet files")
    return sorted(parts, key=lambda path: re.sub(r"\d+", lambda n: n[0].zfill(20), str(path)))  # 2 before 10


@contextmanager
def _open(path: Path, root: Path, n_cells: int) -> Iterator[tuple[Any, Iterator[Any]]]:
    """A part's schema and its batches, with the columns that only its metadata and its path hold."""
    import pyarrow.parquet as pq

    path.stat()  # words a missing file better than Arrow does
    with pa.OSFile(str(path)) as file:
        if path.suffix.lower() in FEATHER:
            table = pa.ipc.open_file(file).read_all()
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
    """Reduce Arrow's types to numbers, timestamps and text."""
    kind = column.type
    if pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_timestamp(kind):
        return column
    if pa.types.is_decimal(kind) and (kind.scale > 0 or kind.precision <= 18):  # longer integers become text
        with suppress(pa.ArrowInvalid):
            return column.cast(pa.int64())
        return column.cast(TEXT).cast(pa.float64())  # a direct cast can miss the nearest float
    if pa.types.is_duration(kind):
        return pa.array(column.to_numpy(zero_copy_only=False) / np.timedelta64(1, "s"))
    if not isinstance(kind, pa.BaseExtensionType):
        with suppress(pa.ArrowException):
            return column.cast(TEXT).fill_null("")
    cells = (c.decode(errors="backslashreplace") if isinstance(c, bytes) else c for c in column.to_pylist())
    return pa.array([cell_text(cell, None) for cell in cells], TEXT)  # lists, records, bytes and UUIDs
