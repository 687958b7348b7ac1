"""Compare each column of some rows with the training table.

A column is described by the shares of its rows that are missing, unknown to the model, at or below each
of some quantiles, or of each common level. It has *drifted* if one of those shares has changed both by
more than chance explains and by enough to matter.
"""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import xlogy

from .._encoding.columns import Category, Column
from .._model.model import Model
from .._model.profile import expected_unknown, scaled_columns
from .._model.unusable import missing_cells

_CHANCE = 1e-3  # of any false alarm in the whole table
_LEAST_SHIFT = 0.2  # Cohen's h: from 50% to 60%, from 5% to 10%, or from none to 1%
_LEVELS, _LEAST_LEVEL_ROWS = 30, 10
_SHARES = ["missing", "missing_in_training", "unseen", "unseen_expected"]


def drift_table(model: Model, X: Any) -> pd.DataFrame:
    if (profile := model.profile) is None:
        raise ValueError(
            "This model comes from a file of format 1, which keeps no distribution of its columns. "
            "Fit it again to use drift."
        )
    X, columns = model.own_columns(X), model.encoding.columns
    inputs, table = model.encode(X), model.encoding.table(X)
    places, lines = {j: i for i, j in enumerate(scaled_columns(model.encoding))}, []
    for j, column in enumerate(columns):
        missing = missing_cells(table, j, column)
        # Each is the share here, the share in training, and the number of training rows behind that.
        shares = [(missing.mean(), min(column.n_missing / profile.n_rows, 1), profile.n_rows)]
        if j in places:
            i, values = places[j], np.sort(inputs.numbers[:, column.number_positions[0]])
            outside = (values < profile.bounds[0, i]) | (values > profile.bounds[1, i])
            shares.append((outside.mean(), 2 / (profile.n_rows + 1), profile.n_rows))
            below = values.searchsorted(profile.knots[i], "right") / len(values)
            shares += [(*pair, profile.n_sampled) for pair in zip(below, profile.shares[i], strict=True)]
        elif isinstance(column, Category) and column.levels:
            shares += _level_shares(
                column, inputs.codes[:, column.code_positions[0]], missing, profile.n_rows
            )
        lines.append(_line(column, np.array(shares).T, inputs.n_rows, len(columns)))
    names = pd.Index([column.name for column in columns], name="column")
    return pd.DataFrame(lines, names, ["drifted", "shift", *_SHARES, "used"])


def _level_shares(
    column: Category, codes: NDArray[np.uint16], missing: NDArray[np.bool_], n_rows: int
) -> list[tuple[Any, Any, int]]:
    """Unknown levels; each common level; and the commonest so many together, for many small changes."""
    unknown = min(expected_unknown(column), n_rows - column.n_missing) / n_rows
    then = np.array([count for count in column.counts[:_LEVELS] if count >= _LEAST_LEVEL_ROWS]) / n_rows
    now = np.bincount(codes, minlength=len(then) + 1)[1 : len(then) + 1] / len(codes)
    # The commonest of many levels are partly so by luck, which fresh rows do not repeat.
    errors = np.sqrt(then / n_rows)
    luck = np.sqrt(2 * np.log(max(column.n_distinct, len(then)) / np.arange(1, len(then) + 1)))
    pairs = [(((codes == 0) & ~missing).mean(), unknown)]
    for own, usual, error in ((now, then, errors), (now.cumsum(), then.cumsum(), errors.cumsum())):
        pairs += zip(own, np.clip(own, usual - luck * error, usual), strict=True)
    return [(*pair, n_rows) for pair in pairs]


def _line(column: Column, shares: NDArray[np.float64], n_rows: int, n_columns: int) -> tuple[Any, ...]:
    (now, then), n_then = np.clip(shares[:2], 0, 1), shares[2]
    pooled = (n_rows * now + n_then * then) / (n_rows + n_then)
    # The log of a likelihood ratio, which chance takes past x about e^-x of the time or less.
    evidence = (n_rows + n_then) * _entropy(pooled) - n_rows * _entropy(now) - n_then * _entropy(then)
    shifts = 2 * np.abs(np.arcsin(np.sqrt(now)) - np.arcsin(np.sqrt(then)))
    drifted = ((evidence > np.log(len(now) * n_columns / _CHANCE)) & (shifts >= _LEAST_SHIFT)).any()
    unseen = (now[1], then[1]) if len(now) > 1 else (np.nan, np.nan)
    return bool(drifted), np.abs(now - then).max(), now[0], then[0], *unseen, column.is_used


def _entropy(shares: NDArray[np.float64]) -> NDArray[np.float64]:
    return -xlogy(shares, shares) - xlogy(1 - shares, np.maximum(1 - shares, 0))
