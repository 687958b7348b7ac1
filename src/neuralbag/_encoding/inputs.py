"""An encoded table, as networks take it."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Array1, Array2, ReadOnly, read_only
from .tokens import NO_TOKENS, Tokens

Numbers = ReadOnly[Array2[np.float32]]
Codes = ReadOnly[Array2[np.uint16]]

_NO_GAPS = read_only(np.zeros((0, 0)), np.bool_)
_NO_EXPOSURES = read_only(np.zeros(0), np.float64)


class Inputs(NamedTuple):
    numbers: Numbers  # (n_rows, n_numbers), C order, finite
    codes: Codes  # (n_rows, n_categories), C order; 0 is "nothing known"
    tokens: Tokens = NO_TOKENS
    # Like `numbers`, or empty: missing cells of columns that had none at fit, and so have no flag.
    new_gaps: ReadOnly[Array2[np.bool_]] = _NO_GAPS
    exposures: ReadOnly[Array1[np.float64]] = _NO_EXPOSURES  # (n_rows,), or empty

    @property
    def n_rows(self) -> int:
        return len(self.numbers)

    def take(self, rows: Any) -> "Inputs":
        gaps = self.new_gaps[rows] if self.new_gaps.size else self.new_gaps
        exposures = self.exposures[rows] if self.exposures.size else self.exposures
        return Inputs(self.numbers[rows], self.codes[rows], self.tokens.take(rows), gaps, exposures)

    def totals(self, rates: NDArray[Any]) -> NDArray[Any]:
        """Of (n_rows, ...) values for each unit of exposure. Without an exposure they stay as they are."""
        return (rates.T * self.exposures).T if self.exposures.size else rates

    def blocks(self) -> list[NDArray[Any]]:
        """Arrays (n_rows, any width), the numbers first, in which two rows are equal if their inputs are."""
        return [self.numbers, self.codes, *([self.tokens.digests()] if self.tokens.n_columns else [])]
