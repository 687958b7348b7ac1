"""How a fit went. No prediction depends on it."""

from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._losses import Loss, Tweedie
from .._networks.spec import TunedNetwork
from .._oob.estimate import Estimate
from .._oob.size import SizeCurve
from .._utils.fingerprint import fingerprint
from .tradeoff import Tradeoff

StopReason = Literal["rule", "count", "cap", "budget", "time"]
WHY_NO_MORE_BAGS: dict[StopReason, str] = {
    "rule": "more would barely lower the error",
    "count": "that many were asked for",
    "cap": "that is the most allowed",
    "budget": "more would take too long at this effort; they could still help a little",
    "time": "the time ran out",
}
METRIC_NAMES = {
    "rmse": "RMSE",
    "mae": "MAE",
    "rmsle": "RMSLE",
    "r2": "R²",
    "log_loss": "log loss",
    "accuracy": "accuracy",
    "roc_auc": "ROC AUC",
    "average_precision": "average precision",
}


@dataclass(frozen=True, eq=False)
class EpochCurve:
    """A candidate's out-of-bag loss, in the units of `oob_loss_`, at each check of its first wave."""

    network: TunedNetwork
    checks_per_epoch: int
    losses: NDArray[np.float64]
    raced: bool  # it lost the race, so the curve is from the race's few bags

    @property
    def epochs(self) -> NDArray[np.float64]:
        return np.arange(1, len(self.losses) + 1) / self.checks_per_epoch


@dataclass(frozen=True)
class Tenth:
    """Of the rows, when they are ranked from the highest prediction down."""

    predicted: float  # the mean
    actual: float
    share_so_far: float  # of the actual total, in this tenth and those above it


@dataclass(frozen=True, eq=False)
class FitInfo:
    estimate: Estimate  # in the target's units
    question: Literal["new rows", "new groups", "later rows"]  # what the estimate is about
    last_value_loss: float | None  # for later rows: the error of repeating the previous target
    epoch_curves: tuple[EpochCurve, ...]  # by candidate
    size_curve: SizeCurve
    stopped_by: StopReason
    notes: tuple[str, ...]  # what the user should know about this fit
    n_rows: int
    left_out_bits: NDArray[np.uint8]  # (n_bags, n_rows / 8)
    fingerprint: str  # of the encoded table and its targets
    metrics: dict[str, float | None] = field(default_factory=dict)  # of cross-fitted predictions
    tenths: tuple[Tenth, ...] = ()  # of those too, wherever the metrics have a lift
    tradeoff: Tradeoff | None = None  # for two classes
    weighted: bool = False  # by `sample_weight`

    @property
    def left_out(self) -> NDArray[np.bool_]:
        """(n_bags, n_rows): γ. A row that took no part in the fit is left out by no bag."""
        return np.unpackbits(self.left_out_bits, axis=1, count=self.n_rows).view(np.bool_)

    @property
    def out_of_bag_rows(self) -> NDArray[np.bool_]:
        """(n_rows,): those that some bag left out."""
        return np.unpackbits(np.bitwise_or.reduce(self.left_out_bits), count=self.n_rows).view(np.bool_)

    @property
    def estimate_rows(self) -> NDArray[np.bool_]:
        """(n_rows,): of those, the ones that stand for new rows."""
        rows = self.out_of_bag_rows
        if self.question == "later rows":
            rows[rows] = are_latest(self.left_out[:, rows])
        return rows

    @property
    def why_no_more_bags(self) -> str:
        return WHY_NO_MORE_BAGS[self.stopped_by]


def are_latest(left_out: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """In time order, the rows that were left out by the bags that saw nothing later."""
    return np.asarray(left_out[left_out[:, -1]].all(axis=0))


def loss_name(loss: Loss) -> str:
    """Of what `oob_loss_` is in."""
    if isinstance(loss, Tweedie):
        return {1.0: "Poisson", 2.0: "gamma"}.get(loss.power, "Tweedie") + " deviance"
    return METRIC_NAMES[loss.metric_name]


def table_fingerprint(inputs: Inputs, targets: NDArray[Any]) -> str:
    return fingerprint(*inputs.blocks(), targets.astype(np.float64))
