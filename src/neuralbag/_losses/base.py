"""What a loss must say, so that no other code has to ask which task it has."""

from typing import Any, ClassVar, Literal, NamedTuple, Self

import numpy as np
from msgspec import Struct
from numpy.typing import NDArray

IDENTITY, SOFTMAX, SQUAREPLUS, EXP = range(4)  # inverse links
KNEE = 0.01  # squareplus is (z + √(z² + KNEE)) / 2: nearly max(z, 0), but smooth and above 0
LEAST_LOG = -30.0  # of what EXP gives

Floats = NDArray[np.float64]
Metrics = dict[str, float | None]


class Head(NamedTuple):
    """What follows a network's last layer, as the kernel, PyTorch and ONNX must know it.

    The outputs are the inverse `link` of that layer's values z. Training's slope in z is outputs less
    targets, or if `absolute` the sign of that. Under EXP it is also times outputs ** `exponent`.
    """

    link: int
    absolute: bool = False
    exponent: float = 0.0
    most_log: float = 0.0  # of what EXP gives, so that a row far from the others cannot explode

    def first_biases(self, outputs: Floats) -> Floats:
        """The z that gives these outputs."""
        if self.link == SQUAREPLUS:
            outputs = np.maximum(outputs, KNEE)
            return outputs - KNEE / (4 * outputs)
        return outputs if self.link == IDENTITY else np.log(np.maximum(outputs, 1e-7))


class Loss(Struct, frozen=True, tag_field="name"):
    """Targets are scaled numbers or class codes. *Outputs*, (..., n_rows, n_outputs), predict them.

    Outputs have been through the inverse link, so networks are averaged as means or probabilities.
    """

    metric_name: ClassVar[str]  # of `metric`, among `metrics`
    score_name: ClassVar[str]
    max_factor: ClassVar[float]  # of the shrinkage
    transforms: ClassVar[bool] = False  # `transform` changes the values
    sized_by_squares: ClassVar[bool] = True  # size rules read the squared or Brier loss, and not this one

    @property
    def n_outputs(self) -> int:
        return 1

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp] | None:
        """Codes of the rows that folds and samples should spread evenly, if any."""
        return None

    @property
    def shrinkage(self) -> Literal["linear", "power", "temperature"]:
        """Which formula `shrink` has."""
        raise NotImplementedError

    def head(self, log_link: float = 0) -> Head:
        """For a network; `log_link` is that field of it."""
        raise NotImplementedError

    def suited_to(self, values: NDArray[Any], weights: Floats) -> Self:
        """With what it needs to know of the user's values."""
        return self

    def check(self, values: NDArray[Any]) -> None:
        """Refuse values outside the loss's domain."""

    def transform(self, values: NDArray[Any]) -> NDArray[Any]:
        """What is done to the user's values before they are scaled."""
        return values

    def untransform(self, values: Floats) -> Floats:
        return values

    def scaling(self, values: NDArray[Any], weights: Floats) -> tuple[float, float]:
        """The offset and scale that turn transformed values into targets."""
        return 0.0, 1.0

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
        """What `score` averages."""
        raise NotImplementedError

    def point_losses(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        """What a guess without probabilities, such as the previous row's target, is measured by."""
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

    def best_level(self, outputs: Floats, targets: Floats, weights: Floats) -> float:
        """What to multiply outputs by, after `shrink`."""
        return 1.0

    def gain_from_more_bags(self, loss: float, linear_gain: float, n_steps: float) -> float:
        """What the mean loss gains in `n_steps` steps of 1 / bags, given what a straight line would."""
        return linear_gain
