"""Pick a model's columns, by name, from rows as programs hold them."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from .._encoding.frames import Table
from .._encoding.names import AbsentColumnsError, listed


def by_name(X: Any, names: tuple[str, ...] | None, in_any_order: bool = False) -> Any:
    """A table from a dict, a list of dicts, or a frame with more columns. Anything else passes unchanged.

    Unless `in_any_order`, so does a frame of just these columns in another order. It is then refused, because
    scikit-learn's checks demand that.
    """
    if isinstance(X, Mapping) and not hasattr(X, "nnz"):  # one kind of sparse matrix is a dict
        return _from_dict(X, _required(names))
    if isinstance(X, list | tuple) and X and isinstance(X[0], Mapping):
        return _from_records(X, _required(names))
    if names and len(getattr(X, "columns", ())) > (0 if in_any_order else len(names)):
        is_arrow = hasattr(X, "column_names")
        given = set(X.column_names if is_arrow else X.columns)
        if absent := [name for name in names if name not in given]:
            if in_any_order:
                raise AbsentColumnsError(f"X has no {listed(absent)}.", absent)
            return X
        return X.select(list(names)) if is_arrow else X[list(names)]
    return X


def _required(names: tuple[str, ...] | None) -> tuple[str, ...]:
    if names is None:
        raise ValueError("This model was fitted without column names, so it takes no dict. Pass an array.")
    return names


def _from_dict(cells: Mapping[str, Any], names: tuple[str, ...]) -> Any:
    """Of one row's cells, or of whole columns."""
    import pandas as pd

    if not any(pd.api.types.is_list_like(cells.get(name)) for name in names):
        return _from_records([cells], names)
    _refuse_absent(cells, names, "X")
    # Cells go by position, as everywhere: pandas would align them by their indexes.
    columns = {name: cells[name] for name in names}
    return pd.DataFrame({name: c.array if isinstance(c, pd.Series) else c for name, c in columns.items()})


def _from_records(records: Sequence[Any], names: tuple[str, ...]) -> Table:
    cells = np.empty((len(records), len(names)), object)
    for row, record in enumerate(records):
        if not isinstance(record, Mapping):
            raise ValueError(f"Row {row} of X is a {type(record).__name__} among dicts. Make each a dict.")
        _refuse_absent(record, names, f"Row {row} of X")
        cells[row] = np.fromiter(map(record.__getitem__, names), object, len(names))
    return Table(cells, names, named=True)


def _refuse_absent(cells: Mapping[str, Any], names: tuple[str, ...], what: str) -> None:
    """A misspelt key must not pass for a missing cell."""
    if absent := [name for name in names if name not in cells]:
        advice = "Give every column, with None for a missing cell."
        raise AbsentColumnsError(f"{what} has no {listed(absent)}. {advice}", absent)
