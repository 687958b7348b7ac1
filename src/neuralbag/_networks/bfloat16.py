"""Training's products at twice the speed, on a CPU that multiplies pairs of bfloat16.

Operands are rounded and paired along the axis that the product sums over, into spare lines at the end
of the buffers. The ordinary products then run on a layer of half the length. Sums, weights and the
optimiser stay in float32, and so do checks and predictions.
"""

import os

import numpy as np

from .._utils.arrays import Floats
from .._utils.jit import inlined, part
from .dense import WIDE, Buffers, backward_by, forward_by, gradients_by
from .layout import NO_GRADIENT, ONES, WIDEST_TILE, LayerLine, Layout, Size
from .simd import HAS_BFLOAT16, LANES, add_outer_of_pairs, load, pair, store, zeros

_FEWEST_INPUTS = 16  # with fewer, pairing costs more than it saves

_forward = forward_by(WIDE, add_outer_of_pairs)
_backward_wide, _backward_one = (backward_by(count, add_outer_of_pairs) for count in (WIDE, 1))
_gradients = gradients_by(4, add_outer_of_pairs)

_part = part(LANES) if HAS_BFLOAT16 else inlined  # so that other CPUs never compile these


def room_for_pairs(layout: Layout) -> tuple[int, Floats]:
    """The spare lines that a buffer needs, and an array for paired weights, empty if none are to be."""
    layers = [layer for layer in layout.layers if suits_pairs(layer)]
    if not (layers and HAS_BFLOAT16 and os.environ.get("NEURALBAG_BFLOAT16") != "0"):
        return 0, np.zeros(0, np.float32)
    size = max((layer.n_in // 2 + 2) * layer.n_out for layer in layers)
    return max(max(layer.n_in + 1, layer.n_out) for layer in layers), np.zeros(size, np.float32)


@inlined
def suits_pairs(layer: LayerLine) -> bool:
    return layer[0] == 1 and layer[1] >= _FEWEST_INPUTS and layer[2] % WIDEST_TILE == 0


@inlined
def _pair_up(target: Floats, to: int, source: Floats, first: int, second: int, length: int) -> None:
    """Pair two runs of numbers; a `second` below 0 stands for zeros."""
    for i in range(0, length, LANES):
        other = load(source, second + i, 0, 1, LANES) if second >= 0 else zeros(1, LANES)
        store(target, to + i, 0, pair(load(source, first + i, 0, 1, LANES), other))


@_part
def paired_forward(
    layer: LayerLine, weights: Floats, values: Floats, slopes: Floats, pairs: Floats, spare: int, size: Size
) -> None:
    _, n_in, n_out, inputs_at, outputs_at, weights_at, activation, _ = layer
    (rows, stride), half = size, (n_in + 1) // 2
    for i in range(half):
        w, x, alone = weights_at + 2 * i * n_out, (inputs_at + 2 * i) * stride, 2 * i + 1 == n_in
        _pair_up(pairs, i * n_out, weights, w, -1 if alone else w + n_out, n_out)
        _pair_up(values, (spare + i) * stride, values, x, -1 if alone else x + stride, rows)
    for unit in range(0, n_out, LANES):  # the biases stay whole
        store(pairs, half * n_out + unit, 0, load(weights, weights_at + n_in * n_out + unit, 0, 1, LANES))
    _forward(0, (1, half, n_out, spare, outputs_at, 0, activation, 0), pairs, values, slopes, size)


@_part
def paired_backward(
    layer: LayerLine, weights: Floats, arrays: Buffers, pairs: Floats, spare: int, size: Size
) -> None:
    _, n_in, n_out, inputs_at, outputs_at, weights_at, _, input_gradient = layer
    (_, values, deltas), (rows, stride) = arrays, size
    half = rows // 2
    for i in range(n_in + 1):
        x = (inputs_at + i if i < n_in else ONES) * stride
        _pair_up(values, (spare + i) * stride, values, x, x + half, half)
    for unit in range(n_out):
        d = (outputs_at + unit) * stride
        _pair_up(deltas, (spare + unit) * stride, deltas, d, d + half, half)
    _gradients(0, (1, n_in, n_out, spare, spare, weights_at, 0, 0), arrays, spare + n_in, (half, stride))

    if input_gradient != NO_GRADIENT:
        half = n_out // 2
        for i in range(n_in):
            w = weights_at + i * n_out
            _pair_up(pairs, i * half, weights, w, w + half, half)
        for unit in range(half):
            d = (outputs_at + unit) * stride
            _pair_up(deltas, (spare + unit) * stride, deltas, d, d + half * stride, rows)
        halved = 1, n_in, half, inputs_at, spare, 0, 0, input_gradient
        _backward_one(_backward_wide(0, halved, pairs, deltas, size), halved, pairs, deltas, size)
