"""Losses for a target that is a number."""

from math import log
from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from msgspec import Meta
from msgspec.structs import replace
from numpy.typing import NDArray

from .base import EXP, IDENTITY, SQUAREPLUS, Floats, Head, Loss, Metrics

_REACH = 8.0  # standard deviations from the mean: a 0 that is farther off needs no guarding
_HEADROOM = 2.0  # a log link predicts at most this many times the largest target
_FAR = 1e3  # times the range of the middle 80% of the targets
_TINY = 1e-30


class NumberLoss(Loss, frozen=True):
    """A `positive` target is never negative and comes near 0. It is not centred, and outputs stay above 0."""

    positive: bool = False
    most_log: Annotated[float, Meta(ge=-60, le=60)] = 0.0  # as in `Head`

    score_name, max_factor = "r2", 1.2
    absolute: ClassVar[bool] = False

    @property
    def shrinkage(self) -> Literal["linear", "power"]:
        return "power" if self.positive else "linear"

    def head(self, log_link: float = 0) -> Head:
        """`log_link` is a Tweedie power. Each such loss is least at the mean, as the squared loss is."""
        if self.positive and log_link:
            return Head(EXP, self.absolute, 1 - log_link + self.absolute, self.most_log)
        return Head(SQUAREPLUS if self.positive else IDENTITY, self.absolute)

    def suited_to(self, values: NDArray[Any], weights: Floats) -> Self:
        values = self.transform(values)
        mean, spread = _moments(values, weights)
        if not self._is_positive(values, mean, spread):
            return self
        positive = replace(self, positive=True)
        scale = positive.scaling(values, weights)[1]
        return replace(positive, most_log=min(log(_HEADROOM * (values.max() / scale)), 60))

    def _is_positive(self, values: NDArray[Any], mean: float, spread: float) -> bool:
        return bool(values.min() >= 0 and 0 < mean < _REACH * spread)

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        mean, spread = _moments(values, weights)
        return 0.0 if self.positive else mean, spread

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        return self.clip(np.array([np.average(targets, weights=weights)]))

    def clip(self, outputs: Floats) -> Floats:
        return np.maximum(outputs, _TINY) if self.positive else outputs

    def row_errors(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return (outputs[..., 0] - targets) ** 2

    def score(self, mean_error: float, targets: Floats, weights: Floats) -> float:
        spread = float(np.sum(weights * (targets - np.sum(weights * targets)) ** 2))
        return 1 - mean_error / spread if spread else float(mean_error == 0)

    def metrics(self, outputs: Floats, targets: NDArray[Any], weights: Floats) -> Metrics:
        # A power of two changes no digit, and keeps the squares of huge or tiny targets in range.
        unit = float(np.ldexp(0.5, np.frexp(max(np.abs(targets).max(), np.abs(outputs).max()))[1]))
        errors, shares = outputs[:, 0] / unit - targets / unit, weights / weights.sum()
        squared = float(np.sum(shares * errors**2))
        found = {
            "rmse": unit * squared**0.5,
            "mae": unit * float(np.sum(shares * np.abs(errors))),
            "r2": self.score(squared, targets / unit, shares) if np.ptp(targets / unit) else None,
        }
        if self.metric_name not in found:
            self.check(targets)
            losses = self.row_losses(self.transform(outputs), self.transform(targets))
            found[self.metric_name] = float(self.metric(np.sum(shares * losses), 1))
        return {self.metric_name: found[self.metric_name]} | found

    def shrink(self, outputs: NDArray[Any], centre: Floats, factor: float) -> Floats:
        if factor == 1:
            return outputs
        if self.shrinkage == "power":  # a straight line would lift the smallest predictions manyfold
            return centre * (outputs / centre) ** factor
        return centre + factor * (outputs - centre)

    def best_factor(self, outputs: Floats, targets: Floats, weights: Floats, centre: Floats) -> float:
        if self.shrinkage == "linear":
            predicted, actual = outputs[:, 0] - centre, targets - centre
            slope = np.sum(weights * predicted * actual) / (np.sum(weights * predicted**2) or np.inf)
            return float(np.clip(slope, 0, self.max_factor))
        # Newton's method on the Poisson deviance, which a few large targets sway less than squares would.
        logs, actual, factor = np.log(outputs[:, 0] / centre), weights * targets, 1.0
        observed = np.sum(actual * logs) / (actual.sum() or 1)
        for _ in range(8):
            shares = weights * np.exp(factor * logs)
            mean = np.sum(shares * logs) / shares.sum()
            step = (mean - observed) / (np.sum(shares * (logs - mean) ** 2) / shares.sum() + 1e-12)
            factor, before = float(np.clip(factor - np.clip(step, -0.5, 0.5), 0, self.max_factor)), factor
            if abs(factor - before) < 0.01:
                break
        return factor

    def best_level(self, outputs: Floats, targets: Floats, weights: Floats) -> float:
        """So that the predictions add up to the targets' total."""
        return float(np.clip(np.sum(weights * targets) / np.sum(weights * outputs[:, 0]), 0.1, 10))

    def _refuse(self, values: NDArray[Any], outside: NDArray[np.bool_], wanted: str) -> None:
        if outside.any():
            row = int(outside.argmax())
            raise ValueError(
                f"The target is {values[row]:g} in row {row} (counted from 0), and this loss needs {wanted}. "
                "Correct the row, or choose another loss."
            )


class SquaredError(NumberLoss, frozen=True, tag="squared_error"):
    metric_name = "rmse"

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return (picked - targets) ** 2

    def metric(self, mean_loss: Any, scale: float) -> Any:
        return mean_loss**0.5 * scale


class SquaredLogError(SquaredError, frozen=True, tag="squared_log_error"):
    metric_name, transforms = "rmsle", True

    def check(self, values: NDArray[Any]) -> None:
        self._refuse(values, values <= -1, "values above -1")

    def transform(self, values: NDArray[Any]) -> NDArray[Any]:
        return np.log1p(np.maximum(values, np.nextafter(-1, 0)))

    def untransform(self, values: Floats) -> Floats:
        return np.expm1(np.minimum(values, 700))


class AbsoluteError(NumberLoss, frozen=True, tag="absolute_error"):
    metric_name, max_factor, absolute, sized_by_squares = "mae", 1.0, True, False

    @property
    def shrinkage(self) -> Literal["linear"]:
        return "linear"

    def _is_positive(self, values: NDArray[Any], mean: float, spread: float) -> bool:
        return values.min() > 0 and super()._is_positive(values, mean, spread)  # else a median may be 0

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        """A far target pulls no harder than any other, so it must not shrink the others out of sight."""
        low, high = np.quantile(values, [0.1, 0.9], method="nearest").tolist()
        reach = max(_FAR * (high - low), 1e-20 * float(np.abs(values).max())) if high > low else np.inf
        return super().scaling(np.clip(values, low - reach, high + reach), weights)

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        return np.quantile(targets, [0.5], weights=weights, method="inverted_cdf")

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return np.abs(picked - targets)

    def metric(self, mean_loss: Any, scale: float) -> Any:
        return mean_loss * scale

    def best_factor(self, outputs: Floats, targets: Floats, weights: Floats, centre: Floats) -> float:
        predicted = outputs[:, 0] - centre
        if not (pull := weights * np.abs(predicted)).any():
            return 1.0
        ratios = (targets - centre) / np.where(predicted == 0, 1, predicted)
        return float(np.clip(self.baseline(ratios, pull)[0], 0, self.max_factor))


class Tweedie(NumberLoss, frozen=True, tag="tweedie"):
    """The deviance of a variance that grows as the mean to this power: 1 is Poisson's, and 2 the gamma's."""

    power: Annotated[float, Meta(ge=1, le=2)] = 1.5

    metric_name, sized_by_squares = "deviance", False

    def head(self, log_link: float = 0) -> Head:
        return Head(EXP, False, 1 - self.power, self.most_log)

    def check(self, values: NDArray[Any]) -> None:
        if self.power == 2:
            self._refuse(values, values <= 0, "values above 0")
        self._refuse(values, values < 0, "values from 0 up")

    def _is_positive(self, values: NDArray[Any], mean: float, spread: float) -> bool:
        if mean <= 0:
            raise ValueError("The target is 0 in every row, and this loss needs some value above 0.")
        return True

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        return 0.0, _moments(values, weights)[0]

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        means, p = np.maximum(picked, _TINY, dtype=np.float64), self.power
        if p == 1:
            return 2 * (targets * np.log(np.maximum(targets, _TINY) / means) - targets + means)
        if p == 2:
            return 2 * (targets / means - np.log(targets / means) - 1)
        weighted = means ** (1 - p) * (means / (2 - p) - targets / (1 - p))
        return 2 * (targets ** (2 - p) / ((1 - p) * (2 - p)) + weighted)

    def metric(self, mean_loss: Any, scale: float) -> Any:
        return np.maximum(mean_loss, 0) * scale ** (2 - self.power)


def _moments(values: NDArray[Any], weights: Floats) -> tuple[float, float]:
    """The mean and the standard deviation, which is 0 only for equal values."""
    if values.min() == values.max():
        return float(values[0]), 0.0
    size = np.abs(values).max()  # squares of 1e200 would overflow, and of 1e-200 vanish
    mean = np.average(values / size, weights=weights)
    spread = np.sqrt(np.average((values / size - mean) ** 2, weights=weights))
    spread = max(spread, 1e-6 * np.ptp(values / size))  # a nearly weightless outlier must still fit float32
    return float(mean * size), float(spread * size)
