"""The CPU trainer: `advance` takes some bags' networks through a chunk of checks."""

import numpy as np

from .._utils.arrays import Array1, Array2, Floats, ReadOnly, Rows, read_only, writable
from .._utils.compiling import compiled
from .._utils.jit import inlined, kernel, part
from .bfloat16 import room_for_pairs
from .layers import BACKWARD_PARTS, backward
from .layout import ROW_WEIGHTS, TARGETS, Layout, Wiring, padded
from .lookups import step_lookups, sweep_lookups
from .muon import multiply, new_scratch, step_matrices
from .passes import (
    add_category_gradients,
    for_kernel,
    forward_parts,
    gather_numbers,
    new_buffers,
    output_lines,
    run,
    set_output_deltas,
    stride_for,
    whole_tiles,
)
from .screening import screen
from .simd import (
    FLUSH_DENORMALS,
    LANES,
    TILE,
    at_least,
    at_most,
    load,
    square_root,
    store,
    swap_float_mode,
    zeros,
)
from .state import (
    AVERAGE,
    CURSOR,
    EPSILON,
    MOMENT,
    MOMENTUM,
    SQUARE,
    STEPS,
    STREAM,
    WEIGHTS,
    Chunk,
    ChunkPlan,
    Optimiser,
    State,
    TrainingArrays,
    empty_chunk,
    optimiser_for,
)
from .tokens import keep_token_deltas, measure_overlaps, step_tokens

_Matrix = Array2[np.float32]
_Scratch = tuple[_Matrix, int, int, Floats, Rows, _Matrix, Floats, _Matrix]
_unsigned = np.uint64
_SLAB_UNITS = 2**16  # floats in a buffer that stays in the second-level cache beside its twin


@inlined
def draw_rows(order: Rows, counters: Array1[np.uint64], rows: Rows) -> None:
    """Fill `rows` with the next of a Fisher-Yates shuffle, which starts again when it runs out."""
    cursor, stream, n_rows = counters[CURSOR], counters[STREAM], _unsigned(len(order))
    for r in range(len(rows)):
        stream = stream * _unsigned(6364136223846793005) + _unsigned(1442695040888963407)  # Knuth's MMIX
        pick = cursor + ((stream >> _unsigned(32)) * (n_rows - cursor) >> _unsigned(32))
        rows[r] = order[pick]
        order[pick], order[cursor] = order[cursor], rows[r]
        cursor = cursor + _unsigned(1) if cursor + _unsigned(1) < n_rows else _unsigned(0)
    counters[CURSOR], counters[STREAM] = cursor, stream


@part(LANES)
def _gather_targets(
    columns: tuple[ReadOnly[Floats], ReadOnly[Floats], Array1[np.uint8]],
    rows: Rows,
    values: Floats,
    stride: int,
) -> None:
    all_targets, all_weights, counts = columns
    targets, weights = values[TARGETS * stride :], values[ROW_WEIGHTS * stride :]
    for r in range(len(rows)):
        targets[r] = all_targets[rows[r]]
        weights[r] = all_weights[rows[r]] * np.float32(counts[rows[r]])
    for r in range(len(rows), whole_tiles(len(rows))):
        weights[_unsigned(r)] = 0


@part(LANES)
def _update(
    optimiser: Optimiser, arrays: Array2[np.float32], gradient: Floats, step: int, batch: int, fresh: float
) -> None:
    """One step of sparsity, AdamW and the moving average, which also clears the gradient."""
    weights, average, moment, square = arrays[WEIGHTS], arrays[AVERAGE], arrays[MOMENT], arrays[SQUARE]
    beta = optimiser.square_average
    root = np.sqrt(1 - beta**step)
    size, epsilon = root / (1 - MOMENTUM**step), EPSILON * root  # Adam's bias corrections
    if optimiser.adam_from and step % optimiser.sweep_period == 0:
        sweep_lookups(optimiser, arrays, fresh)
    for scale in range(optimiser.n_sparse):
        place = _unsigned(optimiser.scales_at + 2 * scale)  # each is followed by its unused bias
        weights[place] -= min(max(weights[place], -optimiser.threshold), optimiser.threshold)
    for at in range(optimiser.adam_from, len(gradient), TILE):
        g = load(gradient, at, 0, 1, TILE) * (1 / batch)
        m = load(moment, at, 0, 1, TILE) * MOMENTUM + g * (1 - MOMENTUM)
        v = load(square, at, 0, 1, TILE) * beta + g * g * (1 - beta)
        change = load(optimiser.rates, at, 0, 1, TILE) * size * m / (square_root(v) + epsilon)
        w = load(weights, at, 0, 1, TILE) * load(optimiser.kept, at, 0, 1, TILE) - change
        if optimiser.bounds.size:
            w = at_least(w, load(optimiser.bounds[0], at, 0, 1, TILE))
            w = at_most(w, load(optimiser.bounds[1], at, 0, 1, TILE))
        store(gradient, at, 0, zeros(1, TILE))
        store(moment, at, 0, m)
        store(square, at, 0, v)
        store(weights, at, 0, w)
        store(average, at, 0, load(average, at, 0, 1, TILE) * (1 - fresh) + w * fresh)


@inlined
def _step(
    wiring: Wiring,
    data: TrainingArrays,
    optimiser: Optimiser,
    state: State,
    bag: int,
    batch: int,
    scratch: _Scratch,
    gathered: bool,
) -> None:
    buffers, slab, stride, gradient, drawn, matrices, pairs, token_deltas = scratch
    values, deltas, weights, codes = buffers[0], buffers[1], state.arrays[bag, WEIGHTS], data.inputs.codes
    order = state.order[bag, : state.n_trained[bag]]
    batch, batch_rows = min(batch, len(order)), order
    if batch < len(order):
        batch_rows = drawn[:batch]
        draw_rows(order, state.counters[bag], batch_rows)
    for start in range(0, batch, slab):
        rows = batch_rows[start : start + slab]
        if not (gathered and len(rows) == len(order)):  # a full batch that fits one slab stays put
            gather_numbers(wiring.numbers, data.inputs.numbers, rows, values, stride)
            _gather_targets((data.targets, data.weights, state.counts[bag]), rows, values, stride)
        run(wiring, data.inputs, weights, rows, values, (deltas, pairs), stride)
        set_output_deltas(wiring.head, output_lines(wiring, stride), values, deltas, (len(rows), stride))
        backward(wiring.layers, weights, (gradient, values, deltas), pairs, (whole_tiles(len(rows)), stride))
        if len(wiring.categories):
            add_category_gradients(wiring.categories, codes, gradient, rows, deltas, stride)
        if len(wiring.token_tables):
            keep_token_deltas(wiring.token_tables, deltas, stride, token_deltas, start, len(rows))
    state.counters[bag, STEPS] += _unsigned(1)
    step = int(np.int64(state.counters[bag, STEPS]))
    fresh = max(1 - optimiser.average, optimiser.average_ramp / (step - 1 + optimiser.average_ramp))
    if len(wiring.token_tables):
        progress, tokens = (step, len(drawn), batch / len(order), fresh), data.inputs.tokens
        step_tokens(
            wiring.token_tables, tokens, optimiser, state.arrays[bag], batch_rows, token_deltas, progress
        )
    if optimiser.adam_from:
        step_lookups(wiring.categories, codes, batch_rows, state.arrays[bag], gradient, optimiser.lookup_rate)
    if len(optimiser.matrices):
        step_matrices(optimiser, weights, state.arrays[bag, MOMENT], gradient, batch, matrices)
    _update(optimiser, state.arrays[bag], gradient, step, batch, fresh)


@inlined
def _check(
    wiring: Wiring,
    data: TrainingArrays,
    weights: Floats,
    oob_rows: Rows,
    outputs: Array2[np.float32],
    scratch: _Scratch,
    gathered: bool,
) -> None:
    buffers, slab, stride = scratch[:3]
    values, (at, n_outputs) = buffers[2], output_lines(wiring, stride)
    for start in range(0, len(oob_rows), slab):
        rows = oob_rows[start : start + slab]
        if not (gathered and len(rows) == len(oob_rows)):
            gather_numbers(wiring.numbers, data.inputs.numbers, rows, values, stride)
        run(wiring, data.inputs, weights, rows, values, (values[:0], values[:0]), stride)
        for output in range(n_outputs):
            for r in range(len(rows)):
                outputs[_unsigned(start + r), output] = values[_unsigned(at + output * stride + r)]


@kernel(LANES)
def _advance(
    wiring: Wiring,
    data: TrainingArrays,
    optimiser: Optimiser,
    state: State,
    batch: int,
    steps: int,
    chunk: Chunk,
    scratch: _Scratch,
) -> None:
    mode = swap_float_mode(FLUSH_DENORMALS)
    for bag in range(len(state.arrays)):
        average, oob_rows = state.arrays[bag, AVERAGE], state.oob_rows[bag, : state.n_oob[bag]]
        for check in range(chunk.outputs.shape[1]):
            for step in range(steps):
                _step(wiring, data, optimiser, state, bag, batch, scratch, check + step > 0)
            _check(wiring, data, average, oob_rows, chunk.outputs[bag, check], scratch, check > 0)
            for at in range(0, len(average), TILE):
                store(chunk.weights[bag, check], at, 0, load(average, at, 0, 1, TILE))
    swap_float_mode(mode)


def training_code(layout: Layout) -> list[object]:
    return [
        _advance,
        *[step_tokens, keep_token_deltas] * bool(layout.token_tables),
        *BACKWARD_PARTS,
        *[step_matrices, multiply] * bool(layout.muon_layers),
        _update,
        *[step_lookups, sweep_lookups] * bool(layout.adam_from),
        *forward_parts(layout),
        set_output_deltas,
        *[add_category_gradients] * bool(layout.categories),
        _gather_targets,
    ]


def advance(
    data: TrainingArrays, layout: Layout, state: State, plan: ChunkPlan, chunk: Chunk | None = None
) -> tuple[State, Chunk]:
    """Train each bag for `plan.n_checks` checks. Writable arrays of `state` are updated in place."""
    state = State._make(map(writable, state))
    screen(data, layout, state)
    measure_overlaps(data, layout, state)
    chunk = chunk or empty_chunk(layout, state, plan)
    slab = padded(min(max(plan.batch, 128), 512, max(_SLAB_UNITS // layout.n_units, 128)))
    gradient, drawn = np.zeros(layout.tokens_at, np.float32), np.zeros(plan.batch, np.uint32)
    optimiser, (spare_lines, pairs) = optimiser_for(layout), room_for_pairs(layout)
    buffers = new_buffers(layout, slab, 3, spare_lines)
    token_deltas = np.empty((len(layout.token_tables), plan.batch * layout.network.token_width), np.float32)
    scratch = buffers, slab, stride_for(slab), gradient, drawn, new_scratch(optimiser), pairs, token_deltas
    inputs, *columns = data
    data = TrainingArrays(for_kernel(inputs, layout), *(read_only(column, np.float32) for column in columns))
    compiled(training_code(layout))
    _advance(layout.wiring, data, optimiser, state, plan.batch, plan.steps, chunk, scratch)
    return state, chunk
