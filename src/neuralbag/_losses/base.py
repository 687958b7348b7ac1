"""What a loss must say, so that no other code has to ask which task it has."""

from typing import Any, ClassVar

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

SQUARED_ERROR, LOG_LOSS = range(2)  # how the kernel, PyTorch and ONNX know a loss

Floats = NDArray[np.float64]
Metrics = dict[str, float | None]


class Loss(Struct, frozen=True, tag_field="name"):
    """Targets are scaled numbers or class codes. *Outputs*, (..., n_rows, n_outputs), predict them.

    Outputs have been through the inverse link, so networks are averaged as means or probabilities.
    """

    kernel_id: ClassVar[int]
    metric_name: ClassVar[str]  # of `metric`, among `metrics`
    score_name: ClassVar[str]
    max_factor: ClassVar[float]  # of the shrinkage
    has_noise_rule: ClassVar[bool] = True  # the mean of M members has a risk near R∞ + V / M

    @property
    def n_outputs(self) -> int:
        return 1

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp] | None:
        """Codes of the rows that folds and samples should spread evenly, if any."""
        return None

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        """The offset and scale that turn the user's values into targets."""
        return 0.0, 1.0

    def link(self, outputs: Floats) -> Floats:
        """What a network's last layer must give for these outputs."""
        return outputs

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        """The best (n_outputs,) that ignore the inputs."""
        raise NotImplementedError

    def output_index(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        """For each row, the one output that its loss depends on."""
        return np.zeros(targets.shape, np.intp)

    def pick(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        """(..., n_rows): those outputs."""
        return outputs[..., 0]

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        """The loss of each output that `pick` gave."""
        raise NotImplementedError

    def row_losses(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return self.pointwise(self.pick(outputs, targets), targets)

    def row_errors(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        """What `score` averages, and what repeating the last target is measured by."""
        return self.row_losses(outputs, targets)

    def as_outputs(self, targets: NDArray[Any]) -> Floats:
        """The outputs that state these targets with certainty."""
        return targets[:, None].astype(np.float64)

    def clip(self, outputs: Floats) -> Floats:
        """The nearest outputs that are possible."""
        return outputs

    def metric(self, mean_loss: Any, scale: float) -> Any:
        """A mean loss as users see it, in the target's own units."""
        return mean_loss

    def error_metric(self, mean_error: float, scale: float) -> float:
        return self.metric(mean_error, scale)

    def score(self, mean_error: float, targets: Floats, weights: Floats) -> float:
        """As scikit-learn's `score` would have it. `weights` sum to 1."""
        raise NotImplementedError

    def metrics(self, outputs: Floats, targets: NDArray[Any], weights: Floats) -> Metrics:
        """The usual figures, in the units of the arguments; None where undefined."""
        raise NotImplementedError

    def shrink(self, outputs: NDArray[Any], centre: Floats, factor: float) -> Floats:
        """Move outputs toward `centre`, or with a `factor` above 1 away from it."""
        raise NotImplementedError

    def best_factor(self, outputs: Floats, targets: Floats, weights: Floats, centre: Floats) -> float:
        """The factor, from 0 to `max_factor`, that gives `shrink` the least loss."""
        raise NotImplementedError

    def gain_from_more_bags(self, loss: float, linear_gain: float, n_steps: float) -> float:
        """What the mean loss gains in `n_steps` steps of 1 / bags, given what a straight line would."""
        return linear_gain
