"""Muon (Jordan et al., 2024): step along a matrix's momentum with its singular values pushed toward 1.

Every direction then learns at about the same pace, so a small network needs far fewer epochs.
"""

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Array2, Floats
from .._utils.jit import part
from .dense import weighted_sum_by
from .simd import LANES, MANY_REGISTERS, TILE, add_lane_sums, load, store, zeros
from .state import MOMENTUM, NEWTON_SCHULZ, TINY, Optimiser

_LINES = 8 if MANY_REGISTERS else 4  # in a block; either divides the widths that Muon takes


def new_scratch(optimiser: Optimiser) -> NDArray[np.float32]:
    size = max((int(max(n_in + _LINES, n_out) * n_out) for _, n_in, n_out in optimiser.matrices), default=0)
    return np.zeros((4, size), np.float32)


_weighted_sum = weighted_sum_by(_LINES)


@part(LANES)
def multiply(
    out: Floats, left: Floats, steps: tuple[int, int], right: Floats, n_lines: int, n_inner: int, n: int
) -> None:
    """`out` and `right` are n wide; `steps` go down `left` and along it. Lines round up to _LINES."""
    for line in range(0, n_lines, _LINES):
        for at in range(0, n, TILE):
            total = _weighted_sum(zeros(_LINES, TILE), left, line * steps[0], (*steps, n), right, at, n_inner)
            store(out, line * n + at, n, total)


@part(LANES)
def step_matrices(
    optimiser: Optimiser,
    weights: Floats,
    moment: Floats,
    gradient: Floats,
    batch: int,
    scratch: Array2[np.float32],
) -> None:
    """Comes before AdamW's step, which updates the momentum and decays these weights with the others."""
    a, b, c = NEWTON_SCHULZ
    for index in range(len(optimiser.matrices)):
        first, n_in, n = (
            optimiser.matrices[index, 0],
            optimiser.matrices[index, 1],
            optimiser.matrices[index, 2],
        )
        x, spare, gram, factor = scratch[0], scratch[1], scratch[2], scratch[3]
        squares = zeros(1, TILE)
        for at in range(0, n_in * n, TILE):  # Nesterov's momentum
            fresh = load(gradient, first + at, 0, 1, TILE) * ((1 - MOMENTUM**2) / batch)
            ahead = load(moment, first + at, 0, 1, TILE) * MOMENTUM**2 + fresh
            store(x, at, 0, ahead)
            squares += ahead * ahead
        gram[0] = 0
        add_lane_sums(gram, 0, 0, 1, squares)
        shrink = 1 / (np.sqrt(gram[0]) + TINY)
        for at in range(0, n_in * n, TILE):
            store(x, at, 0, load(x, at, 0, 1, TILE) * shrink)

        for _ in range(optimiser.muon_steps):  # X ← X (a + b G + c G²), where G = XᵀX
            multiply(gram, x, (1, n), x, n, n_in, n)
            multiply(factor, gram, (1, n), gram, n, n, n)
            for at in range(0, n * n, TILE):
                store(factor, at, 0, load(gram, at, 0, 1, TILE) * b + load(factor, at, 0, 1, TILE) * c)
            for unit in range(n):
                factor[np.uintp(unit * (n + 1))] += a
            multiply(spare, x, (n, 1), factor, n_in, n, n)
            x, spare = spare, x

        rate = optimiser.muon_rate * np.sqrt(max(n_in, n))  # so that a weight moves about as under Adam
        for at in range(0, n_in * n, TILE):
            store(
                weights, first + at, 0, load(weights, first + at, 0, 1, TILE) - load(x, at, 0, 1, TILE) * rate
            )
