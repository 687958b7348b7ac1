"""Layers whose work goes unit by unit: activations, and maps of one input, such as scales and cosines."""

from .._utils.arrays import Floats
from .._utils.jit import part
from .activations import activated
from .dense import Buffers
from .layout import PLAIN_GRADIENT, WIDEST_TILE, LayerLine, Size
from .simd import LANES, TILE, add_lane_sums, broadcast, load, store, zeros


@part(LANES)
def activate(layer: LayerLine, weights: Floats, values: Floats, slopes: Floats, size: Size) -> None:
    """With one input, the whole forward pass. With more, what follows the product.

    Beside that product's accumulators, a polynomial would spill and take twice as long.
    """
    groups, n_in, n_out, inputs_at, outputs_at, weights_at, activation, _ = layer
    rows, stride = size
    for group in range(groups):
        for unit in range(n_out):
            at = (outputs_at + group * n_out + unit) * stride
            x, factor, bias = at, zeros(1, WIDEST_TILE) + 1.0, zeros(1, WIDEST_TILE)
            if n_in == 1:
                x, w = (inputs_at + group) * stride, weights_at + 2 * group * n_out + unit
                factor = broadcast(weights, w, 0, 1, WIDEST_TILE)
                bias = broadcast(weights, w + n_out, 0, 1, WIDEST_TILE)
            for row in range(0, rows, WIDEST_TILE):  # several vectors, as each waits on its own polynomial
                z = load(values, x + row, 0, 1, WIDEST_TILE) * factor + bias
                store(values, at + row, 0, activated(z, activation, slopes, at + row))


@part(LANES)
def backward_to_one_input(layer: LayerLine, weights: Floats, arrays: Buffers, size: Size) -> None:
    """Add the gradient. A group of one unit also passes its delta down."""
    groups, _, n_out, inputs_at, outputs_at, weights_at, _, input_gradient = layer
    (gradient, values, deltas), (rows, stride) = arrays, size
    for group in range(groups):
        x = (inputs_at + group) * stride
        for unit in range(n_out):
            d, w = (outputs_at + group * n_out + unit) * stride, weights_at + 2 * group * n_out + unit
            of_factor = of_bias = zeros(1, TILE)
            for row in range(0, rows, TILE):
                delta = load(deltas, d + row, 0, 1, TILE)
                of_factor, of_bias = of_factor + delta * load(values, x + row, 0, 1, TILE), of_bias + delta
                if n_out == 1 and input_gradient == PLAIN_GRADIENT:
                    store(deltas, x + row, 0, delta * broadcast(weights, w, 0, 1, TILE))
            add_lane_sums(gradient, w, 0, 1, of_factor)
            add_lane_sums(gradient, w + n_out, 0, 1, of_bias)
