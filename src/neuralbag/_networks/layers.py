"""Run a network's layers forward and backward over a buffer."""

from typing import Any

from .._utils.arrays import Floats, Table
from .._utils.jit import inlined, part
from .bfloat16 import paired_backward, paired_forward, suits_pairs
from .dense import WIDE, Buffers, backward_by, forward_by, gradients_by
from .layout import NO_GRADIENT, ONES, PLAIN_GRADIENT, RELU, LayerLine, Size
from .simd import HAS_BFLOAT16, LANES, MANY_REGISTERS
from .units import activate, backward_to_one_input

_forward_wide, _forward_four, _forward_two, _forward_one = map(forward_by, (WIDE, 4, 2, 1))
_backward_wide, _backward_four, _backward_one = map(backward_by, (WIDE, 4, 1))
_gradients_four, _gradients_one = map(gradients_by, (4, 1))


@inlined
def _layer(layers: Table, index: int) -> Any:
    line = layers[index]
    return line[0], line[1], line[2], line[3], line[4], line[5], line[6], line[7]


@inlined
def _first_spare_line(layers: Table) -> int:
    _, _, n_out, _, outputs_at, _, _, _ = _layer(layers, len(layers) - 1)
    return outputs_at + n_out


@part(LANES)
def _outputs(layer: LayerLine, weights: Floats, values: Floats, slopes: Floats, size: Size) -> None:
    done = 0
    if MANY_REGISTERS or layer[1] > 96:  # a block that fills the registers is slow to start and to store
        done = _forward_wide(done, layer, weights, values, slopes, size)
    done = _forward_four(done, layer, weights, values, slopes, size)
    done = _forward_two(done, layer, weights, values, slopes, size)
    _forward_one(done, layer, weights, values, slopes, size)


@part(LANES)
def _gradients(layer: LayerLine, arrays: Buffers, size: Size) -> None:
    _gradients_one(_gradients_four(0, layer, arrays, ONES, size), layer, arrays, ONES, size)


@part(LANES)
def _input_deltas(layer: LayerLine, weights: Floats, deltas: Floats, size: Size) -> None:
    done = _backward_wide(0, layer, weights, deltas, size) if MANY_REGISTERS else 0
    done = _backward_four(done, layer, weights, deltas, size)
    _backward_one(done, layer, weights, deltas, size)


FORWARD_PARTS = [_outputs, activate]
BACKWARD_PARTS = [
    _gradients,
    _input_deltas,
    backward_to_one_input,
    *(paired_backward, paired_forward) * HAS_BFLOAT16,
]


@inlined
def forward(
    layers: Table, weights: Floats, values: Floats, slopes: Floats, pairs: Floats, size: Size
) -> None:
    """Keeps the activations' slopes unless `slopes` is empty, and uses bfloat16 unless `pairs` is."""
    for index in range(len(layers)):
        layer = _layer(layers, index)
        if HAS_BFLOAT16 and pairs.size and suits_pairs(layer):
            paired_forward(layer, weights, values, slopes, pairs, _first_spare_line(layers), size)
        elif layer[1] != 1:
            _outputs(layer, weights, values, slopes, size)
        if layer[1] == 1 or layer[6] > RELU:
            activate(layer, weights, values, slopes, size)


@inlined
def backward(layers: Table, weights: Floats, arrays: Buffers, pairs: Floats, size: Size) -> None:
    """From the outputs' deltas, add every layer's gradient."""
    for index in range(len(layers) - 1, -1, -1):
        layer = _layer(layers, index)
        if HAS_BFLOAT16 and pairs.size and suits_pairs(layer):
            paired_backward(layer, weights, arrays, pairs, _first_spare_line(layers), size)
            continue
        if layer[1] == 1:
            backward_to_one_input(layer, weights, arrays, size)
        else:
            _gradients(layer, arrays, size)
        if layer[7] != NO_GRADIENT and not (layer[1] == layer[2] == 1 and layer[7] == PLAIN_GRADIENT):
            _input_deltas(layer, weights, arrays[2], size)
