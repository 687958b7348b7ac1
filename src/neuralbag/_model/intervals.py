"""Intervals after Heskes (1997): the members' variance, plus a model of the noise, times a multiplier."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._oob.calibration import Quantiles, multipliers
from .ensemble import Ensemble
from .target import Target

LEAST_ROOT = 0.25  # of the mean root: the noise model may not promise an interval of no width


@dataclass(frozen=True, eq=False)
class Noise:
    """Predicts the noise's variance from a row and its prediction.

    It learns the variance's fourth root, which is near enough to normal for a squared loss.
    """

    ensemble: Ensemble
    root: Target
    factor: float  # from a root's fourth power to a variance

    def variances(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.factor * np.maximum(self.root.restore(outputs[:, 0]), LEAST_ROOT * self.root.offset) ** 4


@dataclass(frozen=True, eq=False)
class Intervals:
    """In the scaled target's units, but for the floor."""

    noise: Noise | None  # None if too few rows were left out to learn one
    residuals: Quantiles  # each over its own scale
    spread_factor: float  # from the bags' standard deviation to the ensemble's standard error
    floor: float | None  # no bound is below it

    def reach(
        self,
        inputs: Inputs,
        centres: NDArray[np.float64],
        spreads: NDArray[np.float64],
        n_bags: int,
        level: float,
        kind: str,
        n_jobs: int | None,
    ) -> NDArray[np.float64]:
        """(n_rows, 2): how far to go below and above `centres`. `spreads` are the bags' variances."""
        below_and_above, noise = multipliers(self.residuals, level), np.ones(len(centres))
        if self.noise:
            noise = self.noise.variances(
                self.noise.ensemble.outputs(with_prediction(inputs, centres), n_jobs)
            )
        reach = np.sqrt(noise + spreads)[:, None] * below_and_above
        if kind == "confidence":  # the true curve cannot be less certain than a new row on it
            errors = _student(n_bags, level) * self.spread_factor * np.sqrt(spreads)
            return np.minimum(errors[:, None], reach)
        return reach


def with_prediction(inputs: Inputs, predictions: NDArray[np.float64]) -> Inputs:
    return Inputs(np.column_stack([inputs.numbers, predictions.astype(np.float32)]), inputs.codes)


def _student(n_bags: int, level: float) -> float:
    from scipy.special import stdtrit  # slow to import, and no other prediction needs SciPy

    if n_bags < 2:
        raise ValueError("A confidence interval needs the spread of at least 2 bags. Use more estimators.")
    return float(stdtrit(n_bags - 1, (1 + level) / 2))
