"""Run a network's layers forward and backward over a buffer."""

from typing import Any

from .._utils.arrays import Floats, Table
from .._utils.jit import inlined, part
from .activations import curve
from .bfloat16 import paired_backward, paired_forward, suits_pairs
from .dense import WIDE, Buffers, backward_by, forward_by, gradients_by
from .layout import LINEAR, NO_GRADIENT, ONES, RELU, LayerLine, Size
from .simd import HAS_BFLOAT16, LANES, TILE, load, store

_forward_wide, _forward_half, _forward_one = map(forward_by, (WIDE, WIDE // 2, 1))
_backward_wide, _backward_half, _backward_one = map(backward_by, (WIDE, WIDE // 2, 1))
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
def _curve_outputs(layer: LayerLine, values: Floats, slopes: Floats, size: Size) -> None:
    """A pass of its own: beside a block's accumulators, a polynomial spills and takes twice as long."""
    groups, _, n_out, _, outputs_at, _, activation, _ = layer
    rows, stride = size
    for unit in range(outputs_at, outputs_at + groups * n_out):
        for at in range(unit * stride, unit * stride + rows, TILE):
            value, slope = curve(load(values, at, 0, 1, TILE), activation)
            store(values, at, 0, value)
            if slopes.size:
                store(slopes, at, 0, slope)


@part(LANES)
def _outputs(layer: LayerLine, weights: Floats, values: Floats, slopes: Floats, size: Size) -> None:
    done = _forward_wide(0, layer, weights, values, slopes, size)
    done = _forward_half(done, layer, weights, values, slopes, size)
    _forward_one(done, layer, weights, values, slopes, size)


@part(LANES)
def _gradients(layer: LayerLine, arrays: Buffers, size: Size) -> None:
    _gradients_one(_gradients_four(0, layer, arrays, ONES, size), layer, arrays, ONES, size)


@part(LANES)
def _input_deltas(layer: LayerLine, weights: Floats, deltas: Floats, size: Size) -> None:
    done = _backward_wide(0, layer, weights, deltas, size)
    done = _backward_half(done, layer, weights, deltas, size)
    _backward_one(done, layer, weights, deltas, size)


FORWARD_PARTS = [_outputs, _curve_outputs]
BACKWARD_PARTS = [_gradients, _input_deltas, *(paired_backward, paired_forward) * HAS_BFLOAT16]


@inlined
def forward(
    layers: Table, weights: Floats, values: Floats, slopes: Floats, pairs: Floats, size: Size
) -> None:
    """Keeps the activations' slopes unless `slopes` is empty, and uses bfloat16 unless `pairs` is."""
    for index in range(len(layers)):
        layer = _layer(layers, index)
        if HAS_BFLOAT16 and pairs.size and suits_pairs(layer):
            paired_forward(layer, weights, values, slopes, pairs, _first_spare_line(layers), size)
        else:
            _outputs(layer, weights, values, slopes, size)
        if layer[6] != LINEAR and layer[6] != RELU:
            _curve_outputs(layer, values, slopes, size)


@inlined
def backward(layers: Table, weights: Floats, arrays: Buffers, pairs: Floats, size: Size) -> None:
    """From the outputs' deltas, add every layer's gradient."""
    for index in range(len(layers) - 1, -1, -1):
        layer = _layer(layers, index)
        if HAS_BFLOAT16 and pairs.size and suits_pairs(layer):
            paired_backward(layer, weights, arrays, pairs, _first_spare_line(layers), size)
        else:
            _gradients(layer, arrays, size)
            if layer[7] != NO_GRADIENT:
                _input_deltas(layer, weights, arrays[2], size)
