"""All that depends on the task, behind one interface: `Loss`."""

from .base import LOG_LOSS, SQUARED_ERROR, Loss
from .classes import LogLoss
from .numbers import SquaredError

AnyLoss = SquaredError | LogLoss  # those that a model file may name

__all__ = ["LOG_LOSS", "SQUARED_ERROR", "AnyLoss", "LogLoss", "Loss", "SquaredError", "loss_for"]


def loss_for(n_classes: int) -> AnyLoss:
    """The default loss for so many classes; 0 is a number."""
    return LogLoss(n_classes) if n_classes else SquaredError()
