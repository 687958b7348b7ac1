"""What surrounds the layers in a pass over some rows: inputs in, outputs and the loss's slope out."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Codes, Inputs, Numbers
from .._encoding.tokens import NO_TOKENS, Tokens
from .._losses import EXP, IDENTITY, SOFTMAX, SQUAREPLUS, Head
from .._losses.base import KNEE, LEAST_LOG
from .._utils.arrays import Array1, Floats, ReadOnly, Rows, Table, read_only
from .._utils.jit import inlined, part
from .activations import LOG2_E, exp2
from .layers import FORWARD_PARTS, forward
from .layout import INPUTS, ONE_HOT, ONES, ROW_WEIGHTS, TARGETS, Layout, Size, Wiring
from .simd import LANES, TILE, at_least, at_most, is_above, is_equal, load, square_root, store, vector, zeros
from .tokens import sum_tokens

_unsigned = np.uintp  # an index of this type is not checked for being negative
_CACHE_LINE = 16  # floats


def _read_only_tokens(tokens: Tokens) -> Tokens:
    return Tokens._make(map(read_only, tokens, (np.int64, np.uint32, np.float32)))


_NO_TOKENS = _read_only_tokens(NO_TOKENS)


def for_kernel(inputs: Inputs, layout: Layout) -> Inputs:
    tokens = _NO_TOKENS
    if layout.token_tables:  # kernels check no bounds
        assert inputs.tokens.spans.shape[:2] == (inputs.n_rows, len(layout.shape.token_counts))
        tokens = _read_only_tokens(inputs.tokens)
    return Inputs(read_only(inputs.numbers, np.float32), read_only(inputs.codes, np.uint16), tokens)


def new_buffers(layout: Layout, slab: int, count: int, spare_lines: int = 0) -> NDArray[np.float32]:
    """`count` flat buffers for `slab` rows at a time, each starting on a cache line."""
    size = (layout.n_units + spare_lines) * stride_for(slab)
    raw = np.zeros(count * size + _CACHE_LINE, np.float32)
    start = -raw.__array_interface__["data"][0] // 4 % _CACHE_LINE
    buffers = raw[start : start + count * size].reshape(count, size)
    buffers[:, ONES * stride_for(slab) :][:, :slab] = 1
    return buffers


def stride_for(slab: int) -> int:
    # Lines a power of two apart would all compete for the same few sets of the cache.
    return slab + _CACHE_LINE


@inlined
def whole_tiles(count: int) -> int:
    return (count + TILE - 1) // TILE * TILE


@part(LANES)
def gather_numbers(
    columns: ReadOnly[Array1[np.int64]], numbers: Numbers, rows: Rows, values: Floats, stride: int
) -> None:
    last = len(rows) - 1
    for r in range(0, len(rows), 4):  # four rows share a store; the first pads the others
        a, b = rows[r], rows[r + (r + 1 <= last)]
        c, d = rows[r + 2 * (r + 2 <= last)], rows[r + 3 * (r + 3 <= last)]
        for unit in range(len(columns)):
            j = _unsigned(columns[unit])
            four = vector((numbers[a, j], numbers[b, j], numbers[c, j], numbers[d, j]))
            store(values, (INPUTS + unit) * stride + r, 0, four)


@inlined
def category(categories: Table, index: int) -> Any:
    line = categories[index]
    return line[0], line[1], line[2], line[3], _unsigned(line[4])


@part(LANES)
def _gather_categories(
    categories: Table, codes: Codes, weights: Floats, rows: Rows, values: Floats, stride: int
) -> None:
    for index in range(len(categories)):
        _, width, at, weights_at, column = category(categories, index)
        for unit in range(at, at + width):
            for r in range(0, len(rows), TILE):
                store(values, unit * stride + r, 0, zeros(1, TILE))
        for r in range(len(rows)):
            level = np.intp(codes[rows[r], column]) - 1
            if weights_at == ONE_HOT:
                values[_unsigned((at + max(level, 0)) * stride + r)] = level >= 0
            elif level >= 0:
                for k in range(width):
                    values[_unsigned((at + k) * stride + r)] = weights[
                        _unsigned(weights_at + level * width + k)
                    ]


@part(LANES)
def add_category_gradients(
    categories: Table, codes: Codes, gradient: Floats, rows: Rows, deltas: Floats, stride: int
) -> None:
    for index in range(len(categories)):
        _, width, at, weights_at, column = category(categories, index)
        for r in range(0 if weights_at == ONE_HOT else len(rows)):
            level = np.intp(codes[rows[r], column]) - 1
            for k in range(width if level >= 0 else 0):
                gradient[_unsigned(weights_at + level * width + k)] += deltas[
                    _unsigned((at + k) * stride + r)
                ]


@inlined
def output_lines(wiring: Wiring, stride: int) -> tuple[int, int]:
    """Where the outputs start in a buffer, and how many there are."""
    return wiring.layers[-1, 4] * stride, wiring.layers[-1, 2]


@inlined
def run(
    wiring: Wiring, inputs: Inputs, weights: Floats, rows: Rows, values: Floats, training: Any, stride: int
) -> None:
    """The one forward pass, for training and prediction alike, once the numbers are gathered.

    `training` is the arrays for slopes and for paired weights; otherwise both are empty.
    """
    if len(wiring.categories):
        _gather_categories(wiring.categories, inputs.codes, weights, rows, values, stride)
    if len(wiring.token_tables):
        sum_tokens(wiring.token_tables, inputs.tokens, weights, rows, values, stride)
    slopes, pairs = training
    forward(wiring.layers, weights, values, slopes, pairs, (whole_tiles(len(rows)), stride))
    if wiring.head.link != IDENTITY:
        _link_outputs(wiring.head, output_lines(wiring, stride), values, slopes, (len(rows), stride))


def forward_parts(layout: Layout) -> list[object]:
    """Those that `gather_numbers` and `run` call for this network."""
    return [
        *FORWARD_PARTS,
        *[sum_tokens] * bool(layout.token_tables),
        *[_link_outputs] * (layout.head.link != IDENTITY),
        *[_gather_categories] * bool(layout.categories),
        gather_numbers,
    ]


@part(LANES)
def _link_outputs(head: Head, lines: tuple[int, int], values: Floats, slopes: Floats, size: Size) -> None:
    (start, n_outputs), (n_rows, stride) = lines, size
    if head.link == SQUAREPLUS:
        for at in range(start, start + n_rows, TILE):
            z = load(values, at, 0, 1, TILE)
            size = at_least(z, 0.0 - z)  # in this form no digits cancel
            store(values, at, 0, at_least(z, 0.0) + KNEE / 2 / (size + square_root(z * z + KNEE)))
    elif head.link == EXP:
        for at in range(start, start + n_rows, TILE):
            z = at_most(at_least(load(values, at, 0, 1, TILE), LEAST_LOG), head.most_log) * LOG2_E
            store(values, at, 0, exp2(z))
            if slopes.size:
                store(slopes, at, 0, exp2(z * head.exponent))
    elif head.link == SOFTMAX:
        for first in range(start, start + n_rows, TILE):
            end = first + n_outputs * stride
            top, total = load(values, first, 0, 1, TILE), zeros(1, TILE)
            for at in range(first, end, stride):
                top = at_least(load(values, at, 0, 1, TILE), top)
            for at in range(first, end, stride):
                power = exp2((load(values, at, 0, 1, TILE) - top) * LOG2_E)
                store(values, at, 0, power)
                total += power
            for at in range(first, end, stride):
                store(values, at, 0, load(values, at, 0, 1, TILE) / total)


@part(LANES)
def set_output_deltas(head: Head, lines: tuple[int, int], values: Floats, deltas: Floats, size: Size) -> None:
    """The loss's slope, as `Head` describes it. Under EXP, `run` has left its factor in `deltas`."""
    (start, n_outputs), (n_rows, stride) = lines, size
    for output in range(n_outputs):
        for r in range(0, n_rows, TILE):
            target = load(values, TARGETS * stride + r, 0, 1, TILE)
            if head.link == SOFTMAX:
                target = is_equal(target, output)
            at = start + output * stride + r
            slope = load(values, at, 0, 1, TILE) - target
            if head.absolute:
                slope = is_above(slope, 0.0) - is_above(0.0, slope)
            if head.link == EXP:
                slope = slope * load(deltas, at, 0, 1, TILE)
            store(deltas, at, 0, slope * load(values, ROW_WEIGHTS * stride + r, 0, 1, TILE))
