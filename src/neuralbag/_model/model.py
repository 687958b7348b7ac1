"""A fitted model as plain, frozen data, and its predictions."""

import warnings
from dataclasses import dataclass
from functools import cached_property, reduce
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._encoding.names import AbsentColumnsError
from .._oob.calibration import Quantiles, checked_levels, tail_shares, thresholds
from .._utils.threads import slices
from .ensemble import Ensemble
from .info import FitInfo
from .intervals import Intervals
from .novelty import Novelty
from .profile import Profile
from .records import by_name
from .target import Target
from .threshold import Threshold
from .unusable import BatchCheck

_BAG_OUTPUTS = 2**21  # held at once, for the bags' variance


class Spread(NamedTuple):
    """What intervals and quantiles start from. Each is (n_rows,)."""

    centres: NDArray[np.float64]  # the ensemble's outputs
    variances: NDArray[np.float64]  # among the bags, with that of novelty


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    target: Target
    ensemble: Ensemble
    intervals: Intervals | None  # for regression
    class_scores: tuple[Quantiles, ...]  # for classes
    info: FitInfo
    profile: Profile | None = None  # None in files of format 1, as is `novelty`
    novelty: Novelty | None = None  # for regression
    threshold: Threshold | None = None  # for two classes; without one, the likeliest class is predicted

    def own_columns(self, X: Any) -> Any:
        names, exposure = self.encoding.feature_names, self.encoding.exposure
        try:
            return by_name(X, names, in_any_order=bool(exposure))
        except AbsentColumnsError as error:
            if exposure and exposure.name in error.names:
                raise ValueError(f"{error} {exposure.if_absent}") from None
            raise

    @property
    def owner(self) -> str:
        """For messages."""
        return "NeuralBagRegressor" if self.intervals else "NeuralBagClassifier"

    def encode(self, X: Any) -> Inputs:
        return self.encoding.encode(self.own_columns(X), self.owner)

    @cached_property
    def batch_check(self) -> BatchCheck:
        return BatchCheck(self.encoding, self.profile, self.info.n_rows)

    @property
    def positive(self) -> int:
        """Of two classes, the one that is looked for: the threshold's or the named one, or else the rarer."""
        if self.threshold or self.target.positive is not None:
            return self.pos_label
        return int(self.class_scores[1].n_rows <= self.class_scores[0].n_rows)

    @property
    def pos_label(self) -> int:
        """Of two classes, the one whose probability is explained: as `positive`, or else the second."""
        if self.threshold:
            return self.threshold.positive
        return 1 if self.target.positive is None else self.target.positive

    @property
    def cutoff(self) -> float:
        """The probability from which the positive class is predicted."""
        return self.threshold.probability if self.threshold else 0.5

    def choices(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        """The position of each row's predicted class."""
        return self.threshold.choices(probabilities) if self.threshold else probabilities.argmax(axis=1)

    def from_outputs(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The ensemble's outputs in the target's units, (n_rows,), for an exposure of 1; or probabilities."""
        return self.target.predictions(outputs[:, 0]) if self.intervals else outputs

    def predict(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        return inputs.totals(self.from_outputs(self.ensemble.outputs(inputs, n_jobs)))

    def spread(self, inputs: Inputs, n_jobs: int | None = 1) -> Spread:
        n_bags, found = self.ensemble.n_bags, Spread(np.empty(inputs.n_rows), np.empty(inputs.n_rows))
        for rows in self._blocks(inputs):
            some = inputs.take(rows)
            by_bag = self.ensemble.bag_outputs(some, n_jobs)  # (n_bags, n_rows, 1)
            mean = reduce(np.add, by_bag) / n_bags  # `sum` would add up a single row in another order
            found.centres[rows] = self.ensemble.shrunk(mean)[:, 0]
            found.variances[rows] = reduce(np.add, (by_bag - mean) ** 2)[:, 0] / max(n_bags - 1, 1)
            if self.novelty:
                found.variances[rows] += self.novelty.variances(some)
        return found

    def predict_interval(
        self,
        inputs: Inputs,
        level: float,
        kind: str = "prediction",
        n_jobs: int | None = 1,
        spread: Spread | None = None,
    ) -> NDArray[np.float64]:
        """(n_rows, 2). Pass the rows' `spread` if it is at hand."""
        if kind not in ("prediction", "confidence"):
            raise ValueError(f"kind={kind!r} is unknown. Use 'prediction' or 'confidence'.")
        assert self.intervals
        tails = np.array(tail_shares(self.intervals.residuals, level))
        spread = spread or self.spread(inputs, n_jobs)
        ends, centres = self._quantiles(inputs, spread, tails, n_jobs), spread.centres[:, None]
        reach = np.maximum((ends - centres) * [-1, 1], 0)  # an interval holds its prediction
        if not self.intervals.residuals.reaches(tails[1]):  # too few rows to tell the tails apart
            reach[:] = reach.max(axis=1, keepdims=True)
        if kind == "confidence":  # the true curve cannot be less certain than a new row on it
            half = self.intervals.standard_errors(spread.variances, self.ensemble.n_bags, level)
            reach = np.minimum(half[:, None], reach)
        return inputs.totals(self._floored(centres + reach * [-1, 1]))

    def predict_quantiles(
        self, inputs: Inputs, levels: Any, n_jobs: int | None = 1, spread: Spread | None = None
    ) -> NDArray[np.float64]:
        """(n_rows, n_levels)."""
        levels = checked_levels(levels)
        ends = self._quantiles(inputs, spread or self.spread(inputs, n_jobs), levels, n_jobs)
        return inputs.totals(self._floored(ends))

    def _quantiles(
        self, inputs: Inputs, spread: Spread, levels: Any, n_jobs: int | None
    ) -> NDArray[np.float64]:
        assert self.intervals
        self.warn_of_uncalibrated_totals()
        (centres, variances), found = spread, np.empty((inputs.n_rows, len(levels)))
        for rows in self._blocks(inputs):
            found[rows] = self.intervals.quantiles(
                inputs.take(rows), centres[rows], variances[rows], levels, n_jobs
            )
        return found

    def warn_of_uncalibrated_totals(self) -> None:
        if self.encoding.exposure and self.intervals and not self.intervals.exposure:
            warnings.warn(
                "This model comes from a file of format 2, whose bounds are those of the rate times the "
                "exposure: too narrow for a short one, and too wide for a long one. Fit it again.",
                stacklevel=2,
            )

    def _blocks(self, inputs: Inputs) -> list[slice]:
        return slices(inputs.n_rows, inputs.n_rows * self.ensemble.n_bags // _BAG_OUTPUTS)

    def _floored(self, scaled: NDArray[np.float64]) -> NDArray[np.float64]:
        assert self.intervals
        values = self.target.restore(scaled)
        return values if self.intervals.floor is None else np.maximum(values, self.intervals.floor)

    def predict_set(self, probabilities: NDArray[np.float64], level: float) -> NDArray[np.bool_]:
        """(n_rows, n_classes); the likeliest class is always in."""
        sets = probabilities >= thresholds(self.class_scores, level)
        sets[np.arange(len(sets)), probabilities.argmax(axis=1)] = True
        return sets
