"""Losses for a target that is a number."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .base import SQUARED_ERROR, Floats, Loss, Metrics


class SquaredError(Loss, frozen=True, tag="squared_error"):
    kernel_id = SQUARED_ERROR
    metric_name, score_name, max_factor = "rmse", "r2", 1.2

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        if values.min() == values.max():
            return float(values[0]), 0.0
        size = np.abs(values).max()  # squares of 1e200 would overflow, and of 1e-200 vanish
        mean = np.average(values / size, weights=weights)
        spread = np.sqrt(np.average((values / size - mean) ** 2, weights=weights))
        spread = max(spread, 1e-6 * np.ptp(values / size))  # a nearly weightless outlier must fit float32
        return float(mean * size), float(spread * size)

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        return np.array([np.average(targets, weights=weights)])

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return (picked - targets) ** 2

    def metric(self, mean_loss: Any, scale: float) -> Any:
        return mean_loss**0.5 * scale

    def score(self, mean_error: float, targets: Floats, weights: Floats) -> float:
        spread = float(np.sum(weights * (targets - np.sum(weights * targets)) ** 2))
        return 1 - mean_error / spread if spread else float(mean_error == 0)

    def metrics(self, outputs: Floats, targets: NDArray[Any], weights: Floats) -> Metrics:
        # A power of two changes no digit, and keeps the squares of huge or tiny targets in range.
        unit = float(np.ldexp(0.5, np.frexp(max(np.abs(targets).max(), np.abs(outputs).max()))[1]))
        errors, shares = outputs[:, 0] / unit - targets / unit, weights / weights.sum()
        squared = float(np.sum(shares * errors**2))
        return {
            "rmse": unit * squared**0.5,
            "mae": unit * float(np.sum(shares * np.abs(errors))),
            "r2": self.score(squared, targets / unit, shares) if np.ptp(targets / unit) else None,
        }

    def shrink(self, outputs: NDArray[Any], centre: Floats, factor: float) -> Floats:
        return outputs if factor == 1 else centre + factor * (outputs - centre)

    def best_factor(self, outputs: Floats, targets: Floats, weights: Floats, centre: Floats) -> float:
        predicted, actual = outputs[:, 0] - centre, targets - centre
        slope = np.sum(weights * predicted * actual) / (np.sum(weights * predicted**2) or np.inf)
        return float(np.clip(slope, 0, self.max_factor))
