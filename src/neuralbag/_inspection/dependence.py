"""Partial dependence: the mean out-of-bag answer when every row is given one value of a column."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Column, Scaled, Tokenised
from .._encoding.frames import Table
from .cells import MISSING, as_written, quantities
from .importance import with_swaps
from .sample import Sample

POINTS, _LEVELS = 20, 10
_LEAST_GAPS = 10  # what a model makes of fewer is chance


@dataclass(frozen=True, eq=False)
class Dependence:
    name: str
    grid: NDArray[Any]  # (n_points,) rising numbers or moments; empty for a column of levels
    levels: list[str]  # those that follow the grid: categories, the values of a flag, or "missing"
    means: NDArray[np.float64]  # (n_points + n_levels, n_outputs)


def has_values(column: Column) -> bool:
    """Text and sparse rows have none that could label an axis."""
    return not isinstance(column, Tokenised)


def dependence(raw: Table, table: Sample, sample: Sample, position: int, n_jobs: int | None) -> Dependence:
    """Each value is taken from a row that has it, so that it comes encoded, whatever the column's kind."""
    column = table.model.encoding.columns[position]
    grid, donors, levels = np.empty(0), np.empty(0, np.intp), []
    if isinstance(column, Scaled):
        values = quantities(raw, position, column, table.rows)
        grid, donors = _grid(values)
        if len(grid) <= 2 and grid.dtype.kind != "M":
            grid, levels = grid[:0], [as_written(value) for value in grid]
        if (gaps := np.flatnonzero(np.isnan(values))).size >= _LEAST_GAPS:
            donors, levels = np.append(donors, gaps[0]), [*levels, MISSING]
    else:
        codes = table.inputs.codes[:, column.code_positions[0]]
        names = ["(rare)" if column.levels else "(present)", *column.levels, MISSING]
        counts = np.bincount(codes)
        commonest = np.argsort(-counts, kind="stable")[: min(_LEVELS, np.count_nonzero(counts))]
        donors, levels = np.array([(codes == c).argmax() for c in commonest]), [names[c] for c in commonest]
    swaps = [(position, donor) for donor in donors[:, None]]
    means = with_swaps(table, sample, swaps, lambda outputs: np.average(outputs, 0, sample.weights), n_jobs)
    return Dependence(column.name, grid, levels, np.reshape(means, (len(swaps), -1)))


def _grid(values: NDArray[Any]) -> tuple[NDArray[Any], NDArray[np.intp]]:
    """Distinct values and a row for each: at quantiles of the rows, and of the values where many tie."""
    present = np.flatnonzero(~np.isnan(values))
    distinct, first, counts = np.unique(values[present], return_index=True, return_counts=True)
    chosen, shares = np.arange(len(distinct)), np.linspace(0.02, 0.98, POINTS)
    if len(distinct) > POINTS:
        chosen = np.unique(np.searchsorted(counts.cumsum(), shares * len(present)))
        if len(chosen) <= POINTS // 2:
            chosen = np.union1d(chosen, (shares[::2] * len(distinct)).astype(np.intp))
    return distinct[chosen], present[first[chosen]]
