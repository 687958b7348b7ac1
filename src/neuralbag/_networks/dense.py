"""A dense layer's three products. Vector lanes are rows of the table.

`values` and `deltas` are flat [units × stride] buffers; `size` is (rows, stride), with rows a multiple
of TILE. Each product is written once, for a block of units, and compiled for the few sizes that tile
any layer. Each does whole blocks from unit `first` on, and returns the first unit that is left.
"""

from collections.abc import Callable
from typing import Any

from .._utils.arrays import Floats
from .._utils.jit import inlined
from .layout import RELU, SLOPED_GRADIENT, LayerLine, Size
from .simd import (
    LANES,
    MANY_REGISTERS,
    TILE,
    add_lane_sums,
    add_outer,
    at_least,
    broadcast,
    is_above,
    load,
    store,
    zeros,
)

Buffers = tuple[Floats, Floats, Floats]  # the gradient, the values and the deltas

# A block's accumulators leave just enough registers for its operands, and outnumber the products in flight.
WIDE, _GRADIENT_INS = (8, 4) if MANY_REGISTERS else (6, 3)


def weighted_sum_by(count: int, add: Any = add_outer) -> Callable[..., Any]:
    @inlined
    def weighted_sum(total: Any, weights: Floats, w: int, steps: Any, x: Floats, at: int, n: int) -> Any:
        """Add `n` weighted lines of x to each unit. `steps` go between units, weights and lines."""
        unit_step, weight_step, stride = steps
        for i in range(n):
            factors = broadcast(weights, w + i * weight_step, unit_step, count, TILE)
            total = add(total, factors, load(x, at + i * stride, 0, 1, TILE))
        return total

    return weighted_sum


def forward_by(count: int, add: Any = add_outer) -> Callable[..., int]:
    weighted_sum = weighted_sum_by(count, add)

    @inlined
    def forward(
        first: int, layer: LayerLine, weights: Floats, values: Floats, slopes: Floats, size: Size
    ) -> int:
        groups, n_in, n_out, inputs_at, outputs_at, weights_at, activation, _ = layer
        rows, stride = size
        last = n_out - (n_out - first) % count
        for group in range(groups if first < last else 0):
            matrix, x = weights_at + group * (n_in + 1) * n_out, (inputs_at + group * n_in) * stride
            for row in range(0, rows, TILE):
                for unit in range(first, last, count):
                    z = broadcast(weights, matrix + n_in * n_out + unit, 1, count, TILE)
                    z = weighted_sum(z, weights, matrix + unit, (1, n_out, stride), values, x + row, n_in)
                    at = (outputs_at + group * n_out + unit) * stride + row
                    if activation == RELU:  # cheap enough to apply while the block is in registers
                        if slopes.size:
                            store(slopes, at, stride, is_above(z, 0.0))
                        z = at_least(z, 0.0)
                    store(values, at, stride, z)
        return last

    return forward


def backward_by(count: int, add: Any = add_outer) -> Callable[..., int]:
    weighted_sum = weighted_sum_by(count, add)

    @inlined
    def backward(first: int, layer: LayerLine, weights: Floats, deltas: Floats, size: Size) -> int:
        """Compute the inputs' deltas, over the slopes that the forward pass left there."""
        groups, n_in, n_out, inputs_at, outputs_at, weights_at, _, input_gradient = layer
        rows, stride = size
        last = n_in - (n_in - first) % count
        for group in range(groups if first < last else 0):
            matrix, d = weights_at + group * (n_in + 1) * n_out, (outputs_at + group * n_out) * stride
            for row in range(0, rows, TILE):
                for unit in range(first, last, count):
                    w, total = matrix + unit * n_out, zeros(count, TILE)
                    total = weighted_sum(total, weights, w, (n_out, 1, stride), deltas, d + row, n_out)
                    at = (inputs_at + group * n_in + unit) * stride + row
                    if input_gradient == SLOPED_GRADIENT:
                        total = total * load(deltas, at, stride, count, TILE)
                    store(deltas, at, stride, total)
        return last

    return backward


def _gradient_by(ins: int, outs: int, add: Any) -> Callable[..., None]:
    n_sums = ins * outs
    # Few sums would each wait on their own last addition. Paired rows may end in the middle of a tile.
    width = TILE if n_sums <= 4 and add is add_outer else LANES

    @inlined
    def add_gradient(arrays: Buffers, w: int, n_out: int, x: int, d: int, size: Size) -> None:
        (gradient, values, deltas), (rows, stride) = arrays, size
        total = zeros(n_sums, width)
        for row in range(0, rows, width):
            inputs = load(values, x + row, stride, ins, width)
            total = add(total, inputs, load(deltas, d + row, stride, outs, width))
        add_lane_sums(gradient, w, n_out, ins, total)

    return add_gradient


def gradients_by(outs: int, add: Any = add_outer) -> Callable[..., int]:
    add_block, add_line = _gradient_by(_GRADIENT_INS, outs, add), _gradient_by(1, outs, add)

    @inlined
    def gradients(first: int, layer: LayerLine, arrays: Buffers, ones_at: int, size: Size) -> int:
        """Add the weights' gradient."""
        groups, n_in, n_out, inputs_at, outputs_at, weights_at, _, _ = layer
        stride = size[1]
        last, in_blocks = n_out - (n_out - first) % outs, n_in - n_in % _GRADIENT_INS
        for group in range(groups if first < last else 0):
            matrix, x = weights_at + group * (n_in + 1) * n_out, inputs_at + group * n_in
            for unit in range(first, last, outs):
                w, d = matrix + unit, (outputs_at + group * n_out + unit) * stride
                for i in range(0, in_blocks, _GRADIENT_INS):
                    add_block(arrays, w + i * n_out, n_out, (x + i) * stride, d, size)
                for i in range(in_blocks, n_in + 1):
                    line = x + i if i < n_in else ones_at  # a bias is the weight of a constant input
                    add_line(arrays, w + i * n_out, n_out, line * stride, d, size)
        return last

    return gradients
