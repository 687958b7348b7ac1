"""Between the user's target and what the networks learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import AnyLoss


@dataclass(frozen=True, eq=False)
class Target:
    loss: AnyLoss
    offset: float = 0.0
    scale: float = 1.0  # 0 for a constant target
    floor: float | None = None  # no prediction is below it
    name: str | None = None
    classes: Any = None  # an array of the labels; None for regression
    positive: int | None = None  # of two classes, the position of `pos_label`, if one was named

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def scaled(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return (self.loss.transform(values) - self.offset) / (self.scale or 1)

    def unscaled(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        """In the units in which the loss is taken."""
        return self.offset + self.scale * np.asarray(scaled, np.float64)

    def restore(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        return self.loss.untransform(self.unscaled(scaled))

    def proportional(self, scaled: NDArray[Any]) -> NDArray[np.float64]:
        """`restore` up to a straight line, and so with the same R², but of a size that can be squared."""
        if not self.loss.transforms:
            return scaled
        return self.loss.untransform(self.unscaled(scaled)) / max(np.exp(self.offset), 1)

    def predictions(self, outputs: NDArray[Any]) -> NDArray[np.float64]:
        return self.restore(outputs) if self.floor is None else np.maximum(self.restore(outputs), self.floor)


def learn_target(loss: AnyLoss, values: NDArray[Any], weights: NDArray[np.float64]) -> Target:
    """A target that was never negative gets no negative prediction."""
    return Target(
        loss, *loss.scaling(loss.transform(values), weights), floor=0.0 if values.min() >= 0 else None
    )
