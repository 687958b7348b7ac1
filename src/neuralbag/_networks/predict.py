"""Run trained networks, on the forward pass that trained them."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._encoding.views import interpolate
from .._utils.arrays import Array1, Array2, Array3, Floats, ReadOnly, Rows, read_only, writable
from .._utils.compiling import compiled
from .._utils.jit import kernel
from .layout import Layout, Wiring, padded
from .passes import for_kernel, forward_parts, gather_numbers, new_buffers, output_lines, run, stride_for
from .simd import FLUSH_DENORMALS, LANES, swap_float_mode

_SLAB = 128


@kernel(LANES)
def _add_outputs(
    wiring: Wiring,
    inputs: Inputs,
    members: tuple[Array2[np.float32], ReadOnly[Array1[np.float64]], ReadOnly[Array1[np.intp]]],
    rows: Rows,
    totals: Array3[np.float64],
    values: Floats,
    slab: int,
    stride: int,
) -> None:
    weights, shares, slots = members
    mode = swap_float_mode(FLUSH_DENORMALS)
    at, n_outputs = output_lines(wiring, stride)
    for start in range(0, len(rows), slab):
        some = rows[start : start + slab]
        gather_numbers(wiring.numbers, inputs.numbers, some, values, stride)
        for member in range(len(weights)):
            run(wiring, inputs, weights[member], some, values, (values[:0], values[:0]), stride)
            total = totals[slots[member], start:]
            for output in range(n_outputs):
                for r in range(len(some)):
                    total[r, output] += shares[member] * values[np.uintp(at + output * stride + r)]
    swap_float_mode(mode)


def prediction_code(layout: Layout) -> list[object]:
    ranked = "ranks" in layout.network.views
    return [_add_outputs, *forward_parts(layout), *[interpolate] * ranked]


@lru_cache(maxsize=64)
def compiled_wirings(layouts: tuple[Layout, ...], n_jobs: int | None = 1) -> list[Wiring]:
    """Kept, since all this takes longer than one row's prediction."""
    compiled([code for layout in layouts for code in prediction_code(layout)], n_jobs)
    return [layout.wiring for layout in layouts]


def add_outputs(
    layout: Layout,
    weights: NDArray[np.float32],
    shares: NDArray[np.float64],
    slots: NDArray[np.intp],
    inputs: Inputs,
    rows: NDArray[np.uint32],
    totals: NDArray[np.float64],
) -> None:
    """Add `shares[m]` times the outputs of network `weights[m]` to `totals[slots[m]]`.

    `totals` is (n_slots, len(rows), n_outputs) and contiguous. Classes come as probabilities.
    """
    slab = min(_SLAB, padded(max(len(rows), 1)))
    members = writable(weights, np.float32), read_only(shares, np.float64), read_only(slots, np.intp)
    values, rows = new_buffers(layout, slab, 1)[0], writable(rows, np.uint32)
    inputs = for_kernel(inputs, layout)
    [wiring] = compiled_wirings((layout,))
    _add_outputs(wiring, inputs, members, rows, totals, values, slab, stride_for(slab))
