"""A fitted model as plain, frozen data, and its predictions."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._oob.calibration import Quantiles, thresholds
from .._utils.threads import slices
from .ensemble import Ensemble
from .info import FitInfo
from .intervals import Intervals
from .target import Target

_BAG_OUTPUTS = 2**21  # held at once, for the bags' variance


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    target: Target
    ensemble: Ensemble
    intervals: Intervals | None  # for regression
    class_scores: tuple[Quantiles, ...]  # for classes
    info: FitInfo

    def encode(self, X: Any) -> Inputs:
        return self.encoding.encode(X, "NeuralBagRegressor" if self.intervals else "NeuralBagClassifier")

    def from_outputs(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The ensemble's outputs as users get them: (n_rows,) in the target's units, or probabilities."""
        return self.target.predictions(outputs[:, 0]) if self.intervals else outputs

    def predict(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        return self.from_outputs(self.ensemble.outputs(inputs, n_jobs))

    def predict_interval(
        self,
        inputs: Inputs,
        level: float,
        kind: str = "prediction",
        n_jobs: int | None = 1,
        around: NDArray[np.float64] | None = None,
    ) -> NDArray[np.float64]:
        """(n_rows, 2). For training rows, `around` gives their out-of-bag outputs."""
        if kind not in ("prediction", "confidence"):
            raise ValueError(f"kind={kind!r} is unknown. Use 'prediction' or 'confidence'.")
        assert self.intervals
        n_bags, bounds = self.ensemble.n_bags, np.empty((inputs.n_rows, 2))
        for rows in slices(inputs.n_rows, inputs.n_rows * n_bags // _BAG_OUTPUTS):
            by_bag = self.ensemble.bag_outputs(some := inputs.take(rows), n_jobs)  # (n_bags, n_rows, 1)
            mean = reduce(np.add, by_bag) / n_bags  # `sum` would add up a single row in another order
            spreads = reduce(np.add, (by_bag - mean) ** 2)[:, 0] / max(n_bags - 1, 1)
            centres = self.ensemble.shrunk(mean) if around is None else around[rows]
            reach = self.intervals.reach(some, centres[:, 0], spreads, n_bags, level, kind, n_jobs)
            bounds[rows] = centres + reach * [-1, 1]
        bounds = self.target.restore(bounds)
        return bounds if self.intervals.floor is None else np.maximum(bounds, self.intervals.floor)

    def predict_set(self, probabilities: NDArray[np.float64], level: float) -> NDArray[np.bool_]:
        """(n_rows, n_classes); the likeliest class is always in."""
        sets = probabilities >= thresholds(self.class_scores, level)
        sets[np.arange(len(sets)), probabilities.argmax(axis=1)] = True
        return sets
