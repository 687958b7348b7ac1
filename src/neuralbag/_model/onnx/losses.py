"""Each loss's inverse link and shrinkage, on tensors whose first axis is the output."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

from ..._losses import LOG_LOSS, SQUARED_ERROR
from ..._networks.activations import LARGEST_EXPONENT
from .graph import Tensor, integers

_LEAST_LOGIT = -LARGEST_EXPONENT * math.log(2)  # as in the kernel; strong shrinkage would show a difference


class OnnxLoss(NamedTuple):
    inverse_link: Callable[[Tensor], Tensor]
    shrink: Callable[[Tensor, Any, float], Tensor]  # as `Loss.shrink`


def _sum_to_one(odds: Tensor) -> Tensor:
    return odds / odds.op("ReduceSum", integers(0))


LOSSES = {
    SQUARED_ERROR: OnnxLoss(lambda z: z, lambda mean, centre, factor: (mean - centre) * factor + centre),
    LOG_LOSS: OnnxLoss(
        lambda z: _sum_to_one((z - z.op("ReduceMax", integers(0))).op("Max", _LEAST_LOGIT).op("Exp")),
        lambda mean, centre, factor: _sum_to_one((mean / centre).op("Pow", factor) * centre),
    ),
}
