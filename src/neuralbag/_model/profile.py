"""What a model keeps of its training columns: enough to explain rows and to notice drift, and no row."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Category, Scaled
from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._encoding.tokens import NO_TOKENS

KNOT_SHARES = np.array([0.01, *np.linspace(0.05, 0.95, 19), 0.99])


@dataclass(frozen=True, eq=False)
class Profile:
    """In the units of the networks' inputs. An axis of n_scaled follows `scaled_columns`."""

    n_rows: int  # that took part in the fit
    n_sampled: int  # behind `shares`
    # The background: made-up rows with each column's distribution, and about the columns' correlations.
    numbers: NDArray[np.float32]  # (n_background, n_numbers)
    codes: NDArray[np.uint16]  # (n_background, n_codes)
    knots: NDArray[np.float32]  # (n_scaled, n_knots): quantiles
    shares: NDArray[np.float64]  # (n_scaled, n_knots): of the rows, those at or below each knot
    bounds: NDArray[np.float32]  # (2, n_scaled): the range, rounded outward
    far: NDArray[np.float32]  # (2, n_scaled): beyond these a value is far out of range
    text_effects: NDArray[np.float64]  # for `text_columns`, of which the background has no word

    def background(self, encoding: Encoding) -> Inputs:
        spans = np.zeros((len(self.numbers), len(encoding.token_counts), 2), np.int64)
        return Inputs(numbers=self.numbers, codes=self.codes, tokens=NO_TOKENS._replace(spans=spans))

    def fits(self, encoding: Encoding) -> bool:
        n_scaled, n_background = len(scaled_columns(encoding)), len(self.numbers)
        arrays = self.numbers, self.knots, self.shares, self.bounds, self.far, self.text_effects
        return bool(
            0 < self.n_sampled <= self.n_rows < 2**40
            and 0 < n_background <= 1024
            and self.numbers.shape == (n_background, encoding.n_numbers)
            and self.codes.shape == (n_background, len(encoding.n_levels))
            and (self.codes <= np.array(encoding.n_levels)).all()  # the kernel checks no bounds
            and self.knots.shape == self.shares.shape == (n_scaled, len(KNOT_SHARES))
            and self.bounds.shape == self.far.shape == (2, n_scaled)
            and self.text_effects.shape == (len(text_columns(encoding)),)
            and all(np.isfinite(array).all() for array in arrays)
            and ((self.shares >= 0) & (self.shares <= 1)).all()
        )


def scaled_columns(encoding: Encoding) -> dict[int, Scaled]:
    """The numbers, booleans and dates, by position in the table."""
    return {j: column for j, column in enumerate(encoding.columns) if isinstance(column, Scaled)}


def value_inputs(encoding: Encoding) -> NDArray[np.int64]:
    """For each of `scaled_columns`, the position of the number that rises with it."""
    return np.array([column.number_positions[0] for column in scaled_columns(encoding).values()], np.int64)


def text_columns(encoding: Encoding) -> list[int]:
    """Those with tokens: free text, and the thinly filled part of a sparse matrix."""
    return [j for j, column in enumerate(encoding.columns) if column.n_tokens]


def expected_unknown(column: Category) -> int:
    """Among as many new rows as the fit had, about how many have a level that the model lacks.

    After Good and Turing: levels that occur once stand for the unseen ones. The model lacks those too,
    and the levels that occur twice stand for them.
    """
    return column.n_distinct - len(column.levels) + 2 * column.counts.count(2)


def typical_row(encoding: Encoding) -> Inputs:
    """Each column's median or commonest level: the background of a model that has no profile."""
    codes = np.zeros((1, len(encoding.n_levels)), np.uint16)
    for column in encoding.columns:
        codes[0, list(column.code_positions)] = bool(column.levels)
    return Inputs(numbers=encoding.medians[None].copy(), codes=codes)


def encoded_medians(encoding: Encoding) -> NDArray[np.float32]:
    """For `scaled_columns`."""
    return encoding.medians[value_inputs(encoding)]
