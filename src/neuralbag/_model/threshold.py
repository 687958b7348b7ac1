"""Where a model of two classes draws the line."""

from dataclasses import dataclass
from math import inf
from typing import Literal

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True)
class Costs:
    false_positive: float
    false_negative: float

    def __post_init__(self) -> None:
        if not (0 < self.false_positive < inf and 0 < self.false_negative < inf):
            raise ValueError("a cost must be a finite number above 0")


Rule = float | Literal["f1", "balanced_accuracy"] | Costs


@dataclass(frozen=True)
class Threshold:
    """Predict the `positive` class wherever its probability is at least this, and elsewhere another."""

    probability: float
    positive: int = 1  # a position among the classes
    costs: Costs | None = None  # that it was chosen for

    def choices(self, probabilities: NDArray[np.float64]) -> NDArray[np.intp]:
        """Below the threshold, the likeliest of the other classes."""
        ranked = probabilities.copy()
        ranked[:, self.positive] = np.where(ranked[:, self.positive] >= self.probability, np.inf, -np.inf)
        return ranked.argmax(axis=1)

    def fits(self, n_classes: int) -> bool:
        return n_classes == 2 and self.positive in (0, 1) and 0 <= self.probability <= 1
