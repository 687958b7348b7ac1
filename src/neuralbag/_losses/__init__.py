"""All that depends on the task, behind one interface: `Loss`."""

from .base import EXP, IDENTITY, SOFTMAX, SQUAREPLUS, Head, Loss
from .classes import LogLoss
from .numbers import AbsoluteError, SquaredError, SquaredLogError, Tweedie

AnyLoss = SquaredError | AbsoluteError | SquaredLogError | Tweedie | LogLoss  # those that a file may name
LOSS_NAMES = ("squared_error", "absolute_error", "squared_log_error", "poisson", "gamma", "tweedie")

__all__ = [
    "EXP",
    "IDENTITY",
    "LOSS_NAMES",
    "SOFTMAX",
    "SQUAREPLUS",
    "AbsoluteError",
    "AnyLoss",
    "Head",
    "LogLoss",
    "Loss",
    "SquaredError",
    "SquaredLogError",
    "Tweedie",
    "loss_for",
]


def loss_for(n_classes: int, name: str = "squared_error", tweedie_power: float = 1.5) -> AnyLoss:
    """The loss for so many classes or, with none, the one of LOSS_NAMES."""
    if n_classes:
        return LogLoss(n_classes)
    tweedies = (Tweedie(power=power) for power in (1.0, 2.0, tweedie_power))
    losses: list[AnyLoss] = [SquaredError(), AbsoluteError(), SquaredLogError(), *tweedies]
    return losses[LOSS_NAMES.index(name)]
