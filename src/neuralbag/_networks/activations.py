"""Activations on blocks, from polynomials fitted to them. Values are within 3e-6."""

from math import log
from typing import Any

from .._utils.jit import inlined
from .layout import COSINE, SILU
from .simd import at_least, at_most, nearest_integer, power_of_two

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
def curve(z: Any, activation: int) -> tuple[Any, Any]:
    """The value and the slope of COSINE, SILU or TANH."""
    if activation == COSINE:
        f = z - nearest_integer(z)
        s = f * f
        high = -85.2708436 + s * (58.7869408 + s * -21.0654294)
        slope = f * (-39.4782632 + s * (259.726662 + s * (-511.744801 + s * (470.629968 + s * -210.711056))))
        return 0.9999992 + s * (-19.7389782 + s * (64.9285878 + s * high)), slope
    if activation == SILU:
        sigmoid = 0.5 * _tanh(0.5 * z) + 0.5
        value = z * sigmoid
        return value, sigmoid + value * (1.0 - sigmoid)
    value = _tanh(z)
    return value, 1.0 - value * value
