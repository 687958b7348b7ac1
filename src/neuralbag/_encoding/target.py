"""Read what comes beside the table, one value for each row: targets, weights and groups."""

import warnings
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .cells import Coded, array_cells, code_array, level_text, to_numbers
from .frames import as_unmasked


def read_numbers(y: Any, n_rows: int) -> NDArray[np.float64]:
    return _finite_numbers(_one_per_row(y, n_rows, "y"), "y")


def read_labels(y: Any, n_rows: int) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """The sorted classes, in the labels' own type, and each row's position among them."""
    labels = _one_per_row(y, n_rows, "y")
    if labels.dtype.kind == "f":
        _finite_numbers(labels, "y")
    coded = _without_gaps(labels, "y")
    if labels.dtype.kind in "mM":  # as cells, these would be rounded
        return np.unique(labels, return_inverse=True)
    try:
        order = sorted(range(len(coded.values)), key=coded.values.__getitem__)
    except TypeError:
        types = " and ".join(sorted({type(value).__name__ for value in coded.values}))
        raise ValueError(f"Unknown label type: y mixes {types}. Give all labels one type.") from None
    classes = np.fromiter((coded.values[position] for position in order), object, len(order))
    if labels.dtype != object:
        classes = classes.astype(labels.dtype)
    elif all(isinstance(label, int | float | np.number | np.bool_) for label in classes):
        classes = np.array(classes.tolist())  # metrics cannot read numbers held as objects
    return classes, np.argsort(order)[coded.index]


def read_weights(sample_weight: Any, n_rows: int) -> NDArray[np.float64]:
    if sample_weight is None:
        return np.ones(n_rows)
    if isinstance(sample_weight, int | float | np.number):
        sample_weight = np.full(n_rows, sample_weight)
    weights = _finite_numbers(_one_per_row(sample_weight, n_rows, "sample_weight"), "sample_weight")
    if (rows := np.flatnonzero(weights < 0)).size:
        raise ValueError(
            f"Negative values in data passed to sample_weight: {weights[rows[0]]} at row {rows[0]}. "
            "Use 0 to leave a row out."
        )
    if not weights.any():
        raise ValueError("Every sample_weight is zero. Give some rows a positive weight.")
    return weights


def read_groups(groups: Any, n_rows: int) -> NDArray[np.intp]:
    """Codes 0..n_groups-1 in order of first appearance, so that they do not depend on the groups' type."""
    coded = _without_gaps(_one_per_row(groups, n_rows, "groups"), "groups")
    merged: dict[str, int] = {}
    index = coded.spread([merged.setdefault(level_text(v), len(merged)) for v in coded.values], -1, np.intp)
    first_rows = np.unique(index, return_index=True)[1]
    return np.argsort(np.argsort(first_rows))[index]


def warn_if_misaligned(X: Any, **beside: Any) -> None:
    """Warn of each pandas object `beside` X, such as `y=y`, that has the index of X in another order.

    It is not put in order, because it cannot be told from one whose index was reset.
    """
    rows: Any = getattr(X, "index", None)
    for name, values in beside.items():
        own: Any = getattr(values, "index", None)
        comparable = hasattr(rows, "isin") and hasattr(own, "isin") and rows.nlevels == own.nlevels
        if comparable and not own.equals(rows) and own.isin(rows).all() and rows.isin(own).all():
            warnings.warn(
                f"{name} has the index of X in another order, and rows are matched by position. To match "
                f"them by index, pass {name}.loc[X.index]; if their order is right, pass {name}.to_numpy().",
                stacklevel=3,
            )


def _one_per_row(values: Any, n_rows: int, name: str) -> NDArray[Any]:
    if values is None:
        raise ValueError(f"This estimator requires {name} to be passed, but the target {name} is None.")
    array = as_unmasked(values)
    if (
        array.dtype.kind == "U"
        and isinstance(values, list | tuple)
        and set(map(type, values)) - {str, np.str_}
    ):
        array = np.array(values, object)  # or a NaN among words would become the word "nan"
    if array.ndim != 1:
        raise ValueError(f"{name} should be a 1d array with one value for each row, got shape {array.shape}.")
    if len(array) != n_rows:
        raise ValueError(
            f"Found inconsistent numbers of samples: X has {n_rows:,} rows and {name} has {len(array):,}."
        )
    if array.dtype.kind == "c":
        raise ValueError(f"Complex data not supported: {name} must be real.")
    return array


def _finite_numbers(array: NDArray[Any], name: str) -> NDArray[np.float64]:
    numbers = np.array(to_numbers(array_cells(array, name), name), np.float64)
    if (rows := np.flatnonzero(~np.isfinite(numbers))).size:
        raise _gap_error(name, "NaN" if np.isnan(numbers[rows[0]]) else "infinity", rows[0])
    return numbers


def _without_gaps(array: NDArray[Any], name: str) -> Coded:
    coded = code_array(array, name)
    if (rows := np.flatnonzero(coded.index < 0)).size:
        raise _gap_error(name, "NaN or a missing value", rows[0])
    return coded


def _gap_error(name: str, what: str, row: int) -> ValueError:
    return ValueError(f"Input {name} contains {what} at row {row}. Correct it, or leave the row out.")
