"""How a row's target is distributed around its prediction, which gives quantiles and intervals.

After Heskes (1997), a row's *scale* comes from the bags' variance and a model of the noise. Residuals
over their scales share one distribution, which a third model *reshapes* for each row.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._oob.calibration import Quantiles
from .ensemble import Ensemble
from .target import Target

FAR_EXPOSURE = 5.0  # standard deviations of its log
LEAST_ROOT = 0.25  # of the mean root: the noise model may not promise an interval of no width

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Noise:
    """Predicts the noise's variance from a row and its prediction.

    It learns the variance's fourth root, which is near enough to normal for a squared loss.
    """

    ensemble: Ensemble
    root: Target
    factor: float  # from a root's fourth power to a variance

    def variances(self, outputs: Floats) -> Floats:
        return self.factor * np.maximum(self.root.restore(outputs[:, 0]), LEAST_ROOT * self.root.offset) ** 4


@dataclass(frozen=True, eq=False)
class Reshaping:
    """Predicts in which bin of the residuals' distribution a row falls, or whether it is on the floor."""

    ensemble: Ensemble
    edges: Floats  # (n_bins + 1,): shares of that distribution, from 0 to 1
    floor: float  # scaled, and a little too low, so that no rounding lifts it

    @property
    def has_floor(self) -> bool:
        return self.ensemble.shape.n_outputs == len(self.edges)

    def shares(self, chances: Floats, levels: Floats) -> tuple[Floats, NDArray[np.bool_]]:
        """(n_rows, n_levels): the share that stands for each level, and whether the floor does."""
        in_bins = np.maximum(chances[:, : len(self.edges) - 1], 1e-30)
        at_floor = chances[:, -1:] * self.has_floor
        starts = at_floor + np.cumsum(in_bins, axis=1) - in_bins
        shares = np.zeros((len(chances), len(levels)))
        for bin, width in enumerate(np.diff(self.edges)):
            shares += width * np.clip((levels - starts[:, bin, None]) / in_bins[:, bin, None], 0, 1)
        return shares, levels <= at_floor


@dataclass(frozen=True, eq=False)
class Intervals:
    """In the scaled target's units, but for the floor."""

    noise: Noise | None  # None if too few rows were left out to learn one
    residuals: Quantiles  # each over its own scale
    spread_factor: float  # from the bags' standard deviation to the ensemble's standard error
    floor: float | None  # no bound is below it
    reshaping: Reshaping | None = None
    power: float = 1.0  # residuals are those of the target to this power, so that few reach below 0
    exposure: tuple[float, float] | None = None  # the mean and the standard deviation of its log

    def quantiles(
        self, inputs: Inputs, centres: Floats, spreads: Floats, levels: Floats, n_jobs: int | None
    ) -> Floats:
        """(n_rows, n_levels). `spreads` are the bags' variances."""
        inputs, noise = with_prediction(inputs, centres, self.exposure), np.ones(len(centres))
        if self.noise:
            noise = self.noise.variances(self.noise.ensemble.outputs(inputs, n_jobs))
        shares = levels[None]
        if reshaping := self.reshaping:
            shares, at_floor = reshaping.shares(reshaping.ensemble.outputs(inputs, n_jobs), levels)
        centres, spreads = powered(centres, spreads, self.power)
        ends = centres[:, None] + np.sqrt(noise + spreads)[:, None] * self.residuals.at(shares)
        ends = ends if self.power == 1 else np.maximum(ends, 0) ** (1 / self.power)
        return np.where(at_floor, reshaping.floor, ends) if reshaping else ends

    def standard_errors(self, spreads: Floats, n_bags: int, level: float) -> Floats:
        """Times Student's t: half the width of a confidence interval."""
        from scipy.special import stdtrit  # slow to import, and no other prediction needs SciPy

        if n_bags < 2:
            raise ValueError(
                "A confidence interval needs the spread of at least 2 bags. Use more estimators."
            )
        return stdtrit(n_bags - 1, (1 + level) / 2) * self.spread_factor * np.sqrt(spreads)


def powered(centres: Floats, spreads: Floats, power: float) -> tuple[Floats, Floats]:
    """Predictions to a power, and about what that makes of the bags' variances."""
    if power == 1:
        return centres, spreads
    return centres**power, ((centres + np.sqrt(spreads)) ** power - centres**power) ** 2


def with_prediction(inputs: Inputs, predictions: Floats, exposure: tuple[float, float] | None) -> Inputs:
    """Without tokens: the prediction stands for them, and their tables would swell these small networks.

    A rate over a short exposure is noisier, so that is an input too.
    """
    added = [predictions]
    if exposure:
        logs = (np.log(inputs.exposures) - exposure[0]) / exposure[1]
        added.insert(0, np.clip(logs, -FAR_EXPOSURE, FAR_EXPOSURE))
    return Inputs(
        np.column_stack([inputs.numbers, *(each.astype(np.float32) for each in added)]), inputs.codes
    )
