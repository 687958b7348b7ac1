"""Inverse links and shrinkage, on tensors whose first axis is the output."""

import math

from ..._losses import EXP, SOFTMAX, SQUAREPLUS, Head, Loss
from ..._losses.base import KNEE, LEAST_LOG
from ..._networks.activations import LARGEST_EXPONENT
from ..._oob.blend import Shrinkage
from .graph import Tensor, integers

_LEAST_LOGIT = -LARGEST_EXPONENT * math.log(2)  # as in the kernel; strong shrinkage would show a difference


def inverse_link(head: Head, z: Tensor) -> Tensor:
    if head.link == SQUAREPLUS:
        return z.op("Max", 0) + (z.op("Abs") + (z * z + KNEE).op("Sqrt")).op("Reciprocal") * (KNEE / 2)
    if head.link == EXP:
        return z.op("Clip", LEAST_LOG, head.most_log).op("Exp")
    if head.link == SOFTMAX:
        return _sum_to_one((z - z.op("ReduceMax", integers(0))).op("Max", _LEAST_LOGIT).op("Exp"))
    return z


def shrink(loss: Loss, shrinkage: Shrinkage, means: Tensor) -> Tensor:
    centre = shrinkage.centre[:, None]
    if loss.shrinkage == "linear":
        return (means - centre) * shrinkage.factor + centre
    powers = (means / centre).op("Pow", shrinkage.factor) * centre
    if loss.shrinkage == "power":
        return powers * shrinkage.level
    return _sum_to_one(powers) * (1 - shrinkage.doubt) + centre * shrinkage.doubt


def _sum_to_one(odds: Tensor) -> Tensor:
    return odds / odds.op("ReduceSum", integers(0))
