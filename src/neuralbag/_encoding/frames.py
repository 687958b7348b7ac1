"""One way to read the columns of a pandas frame, a polars frame, an array or a list of rows."""

import sys
from collections import Counter
from collections.abc import Callable, Iterator
from functools import cache, cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import PLAIN_TYPES, Cells, Coded, Dates, array_cells, array_seconds, code_array, code_values

MAX_COLUMNS = 20_000
_TILE_CELLS = 32_768  # a tile and its temporaries stay in the processor's cache
_KEPT_CELLS = 2**20
_GROUP_COLUMNS = 16  # a cache line of float32 output; also bounds the columns converted at one time

Tile = tuple[slice, slice, NDArray[np.float64]]
ToNumbers = Callable[[int], NDArray[Any]]


class Table:
    """A checked two-dimensional array. Subclasses read frames."""

    def __init__(self, data: Any, labels: tuple[Any, ...] = (), named: bool = False) -> None:
        self.data = data
        self.labels = labels  # a frame's, of any type
        self.names = labels if named else None  # if all are text
        self.n_rows, self.n_columns = data.shape

    @property
    def cells_per_row(self) -> int:
        return int(self.n_columns)

    def name(self, position: int) -> str:
        return str(self.names[position]) if self.names else f"x{position}"

    def cells(self, position: int) -> Cells:
        return array_cells(self.data[:, position], self.name(position))

    def coded(self, position: int) -> Coded:
        """The column as categories, without a detour through floats, which would merge long integers."""
        return code_array(self.data[:, position], self.name(position))

    def as_array(self) -> "Table":
        """The same cells in one array: for a few rows, far quicker than a visit to each column."""
        return self

    def tiles(self, positions: NDArray[np.intp], to_numbers: ToNumbers, plain: bool) -> Iterator[Tile]:
        """Yield (rows, a slice of `positions`, a float64 copy of those cells) until all are covered.

        `plain` says that a cell which is a number needs no `to_numbers`.
        """
        if not (plain and self._holds_numbers(positions)):
            yield from self._tiles_by_column(positions, to_numbers)
            return
        height = max(8, _TILE_CELLS // len(positions))
        for start in range(0, self.n_rows, height):
            rows = slice(start, start + height)
            yield rows, slice(0, len(positions)), self.data[rows, positions].astype(np.float64, copy=False)

    def _holds_numbers(self, positions: NDArray[np.intp]) -> bool:
        if not isinstance(self.data, np.ndarray):
            return False
        if self.data.dtype == object and self.data.size <= _TILE_CELLS:
            return set(map(type, self.data[:, positions].flat)) <= PLAIN_TYPES
        return self.data.dtype.kind in "biuf"

    def _tiles_by_column(self, positions: NDArray[np.intp], to_numbers: ToNumbers) -> Iterator[Tile]:
        for first in range(0, len(positions), _GROUP_COLUMNS):
            columns = list(map(to_numbers, positions[first : first + _GROUP_COLUMNS].tolist()))
            height = _TILE_CELLS // len(columns)
            for start in range(0, self.n_rows, height):
                rows = slice(start, start + height)
                tile = np.array([column[rows] for column in columns], np.float64).T
                yield rows, slice(first, first + len(columns)), tile


class _PandasTable(Table):
    def cells(self, position: int) -> Cells:
        series, name = self._series(position), self.name(position)
        dtype = series.dtype
        if dtype.name == "category":
            return self.coded(position)
        if isinstance(dtype, np.dtype):
            return array_cells(series.to_numpy(), name)
        if dtype.name.startswith("period"):
            return array_cells(series.dt.to_timestamp().to_numpy(), name)
        if dtype.kind in "mM" and hasattr(dtype, "pyarrow_dtype"):
            series = series.array.__arrow_array__().to_pandas(date_as_object=False)
        if dtype.kind == "M":
            return pandas_dates(series)
        if dtype.kind == "m":
            return array_cells(series.to_numpy(), name)
        if dtype.kind in "biuf":
            return series.to_numpy(np.float64, na_value=np.nan)
        return self.coded(position)

    def coded(self, position: int) -> Coded:
        series = self._series(position)
        if series.dtype == object:
            return code_values(series.tolist(), self.name(position))
        index, values = series.factorize()
        declared = series.dtype.name == "category"
        order = series.dtype.categories.tolist() if declared and series.dtype.ordered else ()
        return Coded(index, values.tolist(), declared, order)

    def as_array(self) -> Table:
        return Table(self.data.to_numpy(dtype=object), self.labels, bool(self.names))

    def _series(self, position: int) -> Any:
        return self.data[self.names[position]] if self.names else self.data.iloc[:, position]


class _PolarsTable(Table):
    def cells(self, position: int) -> Cells:
        series, polars = self.data.to_series(position), sys.modules["polars"]
        dtype = series.dtype
        if dtype == polars.Boolean or dtype.is_numeric():
            exact = dtype in (polars.Float32, polars.Int64) and not series.has_nulls()
            return (series if exact else series.cast(polars.Float64)).to_numpy()
        if getattr(dtype, "time_zone", None):
            seconds = array_seconds(series.to_numpy())
            return Dates(
                seconds, np.round(array_seconds(series.dt.replace_time_zone(None).to_numpy()) - seconds)
            )
        if dtype in (polars.Date, polars.Datetime, polars.Duration):
            return array_cells(series.to_numpy(), series.name)
        return self.coded(position)

    def coded(self, position: int) -> Coded:
        series, polars = self.data.to_series(position), sys.modules["polars"]
        if series.dtype not in (polars.String, polars.Categorical, polars.Enum):
            return code_values(series.to_list(), series.name)
        declared = series.dtype != polars.String
        order = series.dtype.categories.to_list() if series.dtype == polars.Enum else ()
        series = series.cast(polars.String)
        values = series.drop_nulls().unique(maintain_order=True)
        index = series.cast(polars.Enum(values)).to_physical().cast(polars.Int32).fill_null(-1)
        return Coded(index.to_numpy(), values.to_list(), declared, order)

    def as_array(self) -> Table:
        array = np.empty(self.data.shape, object)
        for position, row in enumerate(self.data.rows()):
            array[position] = np.fromiter(row, object, len(row))
        return Table(array, self.labels, bool(self.names))


class SparseTable(Table):
    """A SciPy matrix of any width. Only a model that was fitted on dense columns reads it by column."""

    @property
    def cells_per_row(self) -> int:
        return int(self.data.nnz // self.n_rows) + 1

    def cells(self, position: int) -> Cells:
        return array_cells(self._column(position), self.name(position))

    def coded(self, position: int) -> Coded:
        return code_array(self._column(position), self.name(position))

    def _column(self, position: int) -> NDArray[Any]:
        return np.asarray(self._by_column[:, [position]].toarray()[:, 0])

    @cached_property
    def _by_column(self) -> Any:
        return self.data.tocsc()


def as_table(X: Any) -> Table:
    """Wrap what the user passed, without copying it, and refuse what is not a table."""
    if isinstance(X, Table):
        return X
    if type(X) is np.ndarray:
        table = Table(_two_dimensional(X))
    elif _is_a(X, "pandas", "DataFrame"):
        labels = _distinct(X.columns.tolist())
        table = _PandasTable(X, labels, all(isinstance(label, str) for label in labels))
    elif _is_a(X, "polars", "DataFrame"):
        table = _PolarsTable(X, tuple(X.columns), named=True)
    elif _is_a(X, "pyarrow", "Table"):
        return as_table(X.to_pandas())
    elif _is_a(X, "scipy.sparse", "sparray") or _is_a(X, "scipy.sparse", "spmatrix"):
        table = SparseTable(_two_dimensional(X))
    else:
        table = Table(_two_dimensional(_as_array(X)))
    if not (table.n_rows and table.n_columns):
        what = "feature(s)" if table.n_rows else "sample(s)"
        raise ValueError(f"X has 0 {what} (shape={table.data.shape}) while a minimum of 1 is required.")
    return table


def read_once(table: Table) -> Table:
    """For learning and then encoding: a small frame keeps its columns, which are slow to take out."""
    if type(table) is not Table and table.n_rows * table.n_columns <= _KEPT_CELLS:
        vars(table).update(cells=cache(table.cells), coded=cache(table.coded))
    return table


def refuse_too_wide(n_columns: int) -> None:
    if n_columns > MAX_COLUMNS:
        raise ValueError(
            f"The table has {n_columns:,} columns and the limit is {MAX_COLUMNS:,}. Select fewer, pass "
            "categories as one column each instead of one-hot, or pass a sparse matrix."
        )


def _is_a(X: Any, library: str, name: str) -> bool:
    # Nothing can be an instance from a library that was never imported.
    return isinstance(X, getattr(sys.modules.get(library), name, ()))


def _as_array(X: Any) -> NDArray[Any]:
    if _is_a(X, "polars", "LazyFrame"):
        raise TypeError("X is a LazyFrame. Pass X.collect().")
    if isinstance(X, list | tuple):
        return np.array(X, object)  # NumPy's own choice would turn the numbers beside a word into text
    return as_unmasked(X)


def as_unmasked(values: Any) -> NDArray[Any]:
    """As `np.asarray`, which would bring back what a mask hides."""
    if not (_is_a(values, "numpy.ma", "MaskedArray") and np.ma.is_masked(values)):
        return np.asarray(values)
    gap = np.array(None, values.dtype if values.dtype.kind in "fmM" else object)
    return np.asarray(np.where(values.mask, gap, values.data))


def pandas_dates(series: Any) -> Dates:
    if series.dt.tz is None:
        return Dates(array_seconds(series.to_numpy()))
    seconds = array_seconds(series.dt.tz_convert("UTC").dt.tz_localize(None).to_numpy("M8[us]"))
    return Dates(seconds, np.round(array_seconds(series.dt.tz_localize(None).to_numpy("M8[us]")) - seconds))


def to_pandas(cells: Cells) -> Any:
    """The cells in the type that a pandas frame has for them."""
    import pandas as pd

    if isinstance(cells, Coded):
        return pd.Categorical.from_codes(cells.index, pd.Index(cells.values, dtype=object))
    if isinstance(cells, Dates):
        zone = None if np.isnan(cells.seconds + cells.offsets).all() else "UTC"
        return pd.DatetimeIndex(np.round(cells.seconds * 1e6).astype("M8[us]"), tz=zone).array
    return cells


def _two_dimensional(array: NDArray[Any]) -> NDArray[Any]:
    if array.ndim != 2:
        raise ValueError(
            f"Expected a 2D table with rows of equal length, got {array.ndim} dimension(s). Reshape your "
            "data: X.reshape(-1, 1) for a single column, or X.reshape(1, -1) for a single row."
        )
    return array


def _distinct(labels: list[Any]) -> tuple[Any, ...]:
    if len(set(labels)) < len(labels):
        repeated, count = Counter(labels).most_common(1)[0]
        raise ValueError(f"{count} columns are named {repeated!r}. Give each column its own name.")
    return tuple(labels)
