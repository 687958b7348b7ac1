"""Activations on blocks, from polynomials fitted to them. Values are within 3e-6."""

from math import log
from typing import Any

from .._utils.arrays import Floats
from .._utils.jit import inlined
from .layout import COSINE, RELU, SILU, TANH
from .simd import at_least, at_most, is_above, nearest_integer, power_of_two, store

LOG2_E = 1 / log(2)
LARGEST_EXPONENT = 100.0  # of two, so that no probability is 0


@inlined
def exp2(x: Any) -> Any:
    x = at_most(at_least(x, -LARGEST_EXPONENT), LARGEST_EXPONENT)
    f = x - nearest_integer(x)
    high = 0.0555035711 + f * (0.00967603192 + f * 0.00133908634)
    return power_of_two(x) * (1.00000008 + f * (0.693147188 + f * (0.240221075 + f * high)))


@inlined
def _tanh(x: Any) -> Any:
    x = at_most(at_least(x, -6.7821), 6.7821)  # where the ratio reaches 1
    s = x * x
    above = x * (0.999997227 + s * (0.123533368 + s * (0.00232317792 + s * 4.1541885e-06)))
    return above / (1.0 + s * (0.456856783 + s * (0.0212858762 + s * 0.000147428911)))


@inlined
def activated(z: Any, activation: int, slopes: Floats, at: int) -> Any:
    """The value. Its slope is stored, unless `slopes` is empty or the activation is linear."""
    if activation == COSINE:
        f = z - nearest_integer(z)
        s = f * f
        if slopes.size:
            high = -511.744801 + s * (470.629968 + s * -210.711056)
            store(slopes, at, 0, f * (-39.4782632 + s * (259.726662 + s * high)))
        high = -85.2708436 + s * (58.7869408 + s * -21.0654294)
        return 0.9999992 + s * (-19.7389782 + s * (64.9285878 + s * high))
    if activation == SILU:
        sigmoid = 0.5 * _tanh(0.5 * z) + 0.5
        value = z * sigmoid
        if slopes.size:
            store(slopes, at, 0, sigmoid + value * (1.0 - sigmoid))
        return value
    if activation == TANH:
        value = _tanh(z)
        if slopes.size:
            store(slopes, at, 0, 1.0 - value * value)
        return value
    if activation == RELU:
        if slopes.size:
            store(slopes, at, 0, is_above(z, 0.0))
        return at_least(z, 0.0)
    return z
