"""Between the user's target and what the networks learn."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray


@dataclass(frozen=True, eq=False)
class Target:
    name: str | None
    classes: NDArray[Any] | None = None  # None for regression
    offset: float = 0.0
    scale: float = 1.0  # 0 for a constant target
    never_negative: bool = False

    @property
    def n_classes(self) -> int:
        return 0 if self.classes is None else len(self.classes)

    def standardise(self, values: NDArray[Any]) -> NDArray[np.float64]:
        return (values - self.offset) / (self.scale or 1)

    def restore(self, outputs: NDArray[Any]) -> NDArray[np.float64]:
        return self.offset + self.scale * np.asarray(outputs, np.float64)


def learn_numbers(name: str | None, values: NDArray[np.float64], weights: NDArray[np.float64]) -> Target:
    if values.min() == values.max():
        return Target(name, None, float(values[0]), 0.0, bool(values[0] >= 0))
    size = np.abs(values).max()  # squares of 1e200 would overflow, and of 1e-200 vanish
    mean = np.average(values / size, weights=weights)
    spread = np.sqrt(np.average((values / size - mean) ** 2, weights=weights))
    spread = max(spread, 1e-6 * np.ptp(values / size))  # a nearly weightless outlier must still fit float32
    return Target(name, None, float(mean * size), float(spread * size), bool(values.min() >= 0))
