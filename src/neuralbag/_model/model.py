"""A fitted model as plain, frozen data, and the answers that it gives."""

from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._fit.problem import Question
from .._fit.uncertainty import Intervals
from .._networks.spec import TunedNetwork
from .._oob.calibration import Quantiles, thresholds
from .._oob.estimate import Estimate
from .._oob.size import SizeCurve
from .._utils.threads import slices
from .ensemble import Ensemble
from .target import Target

_BAG_OUTPUTS = 2**21  # held at once, for the bags' variance


@dataclass(frozen=True, eq=False)
class EpochCurve:
    """A candidate's out-of-bag loss (RMSE or log loss) at each check, in its first wave."""

    network: TunedNetwork
    checks_per_epoch: int
    losses: NDArray[np.float64]
    raced: bool  # it lost the race, so the curve is from the race's few bags

    @property
    def epochs(self) -> NDArray[np.float64]:
        return np.arange(1, len(self.losses) + 1) / self.checks_per_epoch


@dataclass(frozen=True, eq=False)
class Record:
    """How the fit went. No prediction depends on it."""

    estimate: Estimate  # in the target's units
    question: Question  # what the estimate is about
    last_value_loss: float | None  # for later rows: the RMSE, or error rate, of repeating the previous target
    epoch_curves: tuple[EpochCurve, ...]  # by candidate
    size_curve: SizeCurve
    stopped_by: str  # why there are no more bags: "count", "rule", "cap", "budget" or "time"
    notes: tuple[str, ...]  # what the user should know about this fit
    n_rows: int
    left_out_bits: NDArray[np.uint8]  # (n_bags, n_rows / 8)
    fingerprint: str  # of the encoded table and its targets

    @property
    def left_out(self) -> NDArray[np.bool_]:
        """(n_bags, n_rows): γ. A row of weight 0 is in no bag's draw and judges none."""
        return np.unpackbits(self.left_out_bits, axis=1, count=self.n_rows).view(np.bool_)


@dataclass(frozen=True, eq=False)
class Model:
    encoding: Encoding
    target: Target
    ensemble: Ensemble
    floor: float | None  # no prediction is below it
    intervals: Intervals | None  # for regression
    class_scores: tuple[Quantiles, ...]  # for classes
    record: Record

    def encode(self, X: Any) -> Inputs:
        owner = "NeuralBagRegressor" if self.target.classes is None else "NeuralBagClassifier"
        return self.encoding.encode(X, owner)

    def answers(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        """The ensemble's outputs as users get them: (n_rows,) in the target's units, or probabilities."""
        if self.target.classes is not None:
            return outputs
        values = self.target.restore(outputs[:, 0])
        return values if self.floor is None else np.maximum(values, self.floor)

    def predict(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        return self.answers(self.ensemble.outputs(inputs, n_jobs))

    def bag_outputs(self, X: Any) -> NDArray[np.float64]:
        """(n_bags, n_rows, n_outputs): each bag's own numbers or probabilities."""
        return self.target.restore(self.ensemble.bag_outputs(self.encode(X)))

    def predict_interval(
        self, inputs: Inputs, level: float, kind: str = "prediction", n_jobs: int | None = 1
    ) -> NDArray[np.float64]:
        """(n_rows, 2)."""
        if kind not in ("prediction", "confidence"):
            raise ValueError(f"kind={kind!r} is unknown. Use 'prediction' or 'confidence'.")
        assert self.intervals
        n_rows, n_bags = len(inputs.numbers), self.ensemble.n_bags
        bounds = np.empty((n_rows, 2))
        for rows in slices(n_rows, n_rows * n_bags // _BAG_OUTPUTS):
            some = Inputs._make(array[rows] for array in inputs)
            by_bag = self.ensemble.bag_outputs(some, n_jobs)  # (n_bags, n_rows, 1)
            mean = reduce(np.add, by_bag) / n_bags  # `sum` would add up a single row in another order
            spreads = reduce(np.add, (by_bag - mean) ** 2)[:, 0] / max(n_bags - 1, 1)
            centres = self.ensemble.sharpness.apply(mean)
            reach = self.intervals.reach(some, centres[:, 0], spreads, n_bags, level, kind, n_jobs)
            bounds[rows] = centres + reach * [-1, 1]
        bounds = self.target.restore(bounds)
        return np.maximum(bounds, 0) if self.target.never_negative else bounds

    def predict_set(self, probabilities: NDArray[np.float64], level: float) -> NDArray[np.bool_]:
        """(n_rows, n_classes); the likeliest class is always in."""
        sets = probabilities >= thresholds(self.class_scores, level)
        sets[np.arange(len(sets)), probabilities.argmax(axis=1)] = True
        return sets
