"""The user's table and target, encoded. Nothing here is random."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from .._encoding.columns import Column
from .._encoding.encoding import Encoding, learn_encoding
from .._encoding.inputs import Inputs
from .._model.target import Target, learn_numbers
from .._oob.bags import Blocks
from .._utils.fingerprint import fingerprint
from .limits import check_table
from .problem import Rows, find_units
from .settings import Settings


@dataclass(frozen=True, eq=False)
class Prepared:
    encoding: Encoding
    target: Target
    matrix: Inputs  # of every row, like the next two
    rows: Rows
    fingerprint: str
    kept: slice | NDArray[np.intp]  # the rows with a weight above 0; the fields below are theirs
    inputs: Inputs
    used: Rows
    units: NDArray[np.intp]

    @property
    def targets(self) -> NDArray[np.float64]:
        return self.target.standardise(self.used.targets)


def prepare(X: Any, rows: Rows, settings: Settings) -> Prepared:
    kept = slice(None) if rows.sample_weights.all() else np.flatnonzero(rows.sample_weights)
    used = _only(rows, kept)
    if len(used.targets) == 1 < len(rows.targets):
        raise ValueError("Only one row has a positive sample_weight, so no bag can leave it out. Give two.")
    encoding = learn_encoding(X, settings.categorical_features, None if isinstance(kept, slice) else kept)
    target = _learn_target(used)
    check_table(len(rows.targets), encoding, max(target.n_classes, 1))
    matrix = encoding.encode(X)
    inputs, digest = matrix.take(kept), table_fingerprint(matrix, rows.targets)
    if isinstance(settings.sampling, Blocks):
        columns = tuple(_in_time_order(column, inputs) for column in encoding.columns)
        encoding = structs.replace(encoding, columns=columns)
    units = find_units(inputs, used.targets, used.groups, rows.classes is not None)
    return Prepared(encoding, target, matrix, rows, digest, kept, inputs, used, units)


def table_fingerprint(inputs: Inputs, targets: NDArray[Any]) -> str:
    return fingerprint(*inputs, targets.astype(np.float64))


def _only(rows: Rows, kept: Any) -> Rows:
    groups = None if rows.groups is None else rows.groups[kept]
    return replace(rows, targets=rows.targets[kept], sample_weights=rows.sample_weights[kept], groups=groups)


def _learn_target(rows: Rows) -> Target:
    if rows.classes is not None:
        return Target(rows.target_name, rows.classes)
    return learn_numbers(rows.target_name, rows.targets, rows.sample_weights / rows.sample_weights.max())


def _in_time_order(column: Column, inputs: Inputs) -> Column:
    """A counter that rises with the rows is their clock, and no identifier."""
    if not (column.looks_like_identifier and column.number_positions):
        return column
    falls = np.diff(inputs.numbers[:, column.number_positions[0]]) < 0
    return structs.replace(column, looks_like_identifier=bool(falls.any()))
