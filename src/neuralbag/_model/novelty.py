"""How much less is known of a row that lies outside what the model has seen.

The bags cannot tell: they all level off alike beyond the training range, and so agree with each other.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._encoding.scaling import scale
from .._encoding.views import unsquashed

# A standard deviation is added to the row, in multiples of the column's effect on the target:
STEP = 1.5  # over the onset, since a value that is plainly out of range may be wrong altogether
SLOPE = 1.5  # for each training range that it lies outside, since a trend may go on
MOST_RANGES = 8.0


@dataclass(frozen=True, eq=False)
class Novelty:
    """A column's *effect* is the standard deviation of the scaled target that it explains by itself."""

    numbers: NDArray[np.int64]  # (n,) positions among the inputs' numbers
    squashes: NDArray[np.float64]  # (2, n): the mean and std of their `Scaling`
    bounds: NDArray[np.float64]  # (2, n): the training range, in spreads from the median
    onsets: NDArray[np.float64]  # (2, n): below and above it, the distance over which STEP is reached
    effects: NDArray[np.float64]  # (n,)
    codes: NDArray[np.int64]  # positions of the categories in which an unknown level is a surprise
    code_effects: NDArray[np.float64]

    def variances(self, inputs: Inputs) -> NDArray[np.float64]:
        """(n_rows,), from each row's strangest column; 0 inside the range. Units are the scaled target's."""
        low, high = self._encoded_bounds
        values, deviations = inputs.numbers.take(self.numbers, axis=1), np.zeros(inputs.n_rows)
        if (outside := (values < low) | (values > high)).any():
            rows, (mean, std), (low, high) = outside.any(axis=1), self.squashes, self.bounds
            spreads = unsquashed(values[rows] * std + mean)
            below, above = np.maximum(low - spreads, 0), np.maximum(spreads - high, 0)
            steps = np.minimum(below / self.onsets[0] + above / self.onsets[1], 1) ** 2
            ranges = np.minimum((below + above) / (high - low), MOST_RANGES)
            deviations[rows] = (self.effects * (STEP * steps + SLOPE * ranges)).max(axis=1)
        if self.codes.size and not (codes := inputs.codes.take(self.codes, axis=1)).all():
            deviations = np.maximum(deviations, ((codes == 0) * self.code_effects).max(axis=1))
        if inputs.new_gaps.size:
            gaps = inputs.new_gaps.take(self.numbers, axis=1)
            deviations = np.maximum(deviations, (gaps * self.effects).max(axis=1))
        return deviations * deviations

    @cached_property
    def _encoded_bounds(self) -> tuple[NDArray[np.float32], ...]:
        return tuple(scale(self.bounds, 0.0, 1.0, *self.squashes).astype(np.float32))

    def fits(self, encoding: Encoding) -> bool:
        figures = self.squashes, self.bounds, self.onsets, self.effects, self.code_effects
        return bool(
            self.numbers.ndim == self.codes.ndim == 1
            and self.squashes.shape == self.bounds.shape == self.onsets.shape == (2, len(self.numbers))
            and (self.effects.shape, self.code_effects.shape) == (self.numbers.shape, self.codes.shape)
            and ((self.numbers >= 0) & (self.numbers < encoding.n_numbers)).all()
            and ((self.codes >= 0) & (self.codes < len(encoding.n_levels))).all()
            and all((np.abs(values) < 1e30).all() for values in figures)
            and all((x > 0).all() for x in (self.squashes[1], self.onsets, np.diff(self.bounds, axis=0)))
        )
