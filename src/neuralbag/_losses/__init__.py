"""All that depends on the task."""

from dataclasses import dataclass
from typing import ClassVar

SQUARED_ERROR, LOG_LOSS = range(2)


class Loss:
    kernel_id: ClassVar[int]
    n_classes: int

    @property
    def n_outputs(self) -> int:
        return max(self.n_classes, 1)


@dataclass(frozen=True)
class SquaredError(Loss):
    kernel_id = SQUARED_ERROR
    n_classes = 0


@dataclass(frozen=True)
class LogLoss(Loss):
    kernel_id = LOG_LOSS
    n_classes: int


def loss_for(n_classes: int) -> Loss:
    return LogLoss(n_classes) if n_classes else SquaredError()
