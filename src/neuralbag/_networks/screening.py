"""Start each number's learned scale at the evidence that the target depends on it.

Among thousands of columns, a network fits the noise before it finds the few that matter. Each bag
screens on its own training rows, so its out-of-bag rows stay unseen.
"""

import numpy as np
from numpy.typing import NDArray

from .layout import Layout
from .state import AVERAGE, STEPS, TINY, WEIGHTS, State, TrainingArrays

_Floats = NDArray[np.float32]

_FEWEST_ROWS, _MOST_ROWS, _MOST_CELLS = 512, 4096, 2**23  # of the sample that a large table is screened on
_MOST_CLASSES = 16
_MOST_PICKS = 12


def screen(data: TrainingArrays, layout: Layout, state: State) -> None:
    """Set the first scales of the bags that have not yet taken a step."""
    n_numbers, scales = len(layout.numbers), layout.scales
    if not (layout.network.screening and n_numbers and scales):
        return
    most_rows = min(max(_MOST_CELLS // n_numbers, _FEWEST_ROWS), _MOST_ROWS)
    width = layout.network.embedding_width if "embedding" in layout.roles else 0
    for bag in np.flatnonzero(state.counters[:, STEPS] == 0):
        rows = state.order[bag, : state.n_trained[bag]]
        rows = rows[:: -(-len(rows) // most_rows)]
        numbers = data.inputs.numbers[rows].T[list(layout.numbers)]
        evidence = _evidence(numbers, _target_lines(data.targets[rows], layout.shape.n_outputs))
        # Chance alone gives the best of n columns an evidence of about 2 log n.
        relevance = evidence / (evidence + 4 * np.log(n_numbers + 1)) + TINY
        first = (relevance / relevance.max()) ** layout.network.screening
        for array in (WEIGHTS, AVERAGE):
            factors = scales.matrices(state.arrays[bag, array])[:, 0, 0]
            factors[:n_numbers], factors[len(factors) - n_numbers * width :] = first, first.repeat(width)


def _target_lines(targets: _Floats, n_outputs: int) -> _Floats:
    """(n_lines, n_rows): the number, or an indicator of each of the commonest classes."""
    if n_outputs == 1:
        return targets[None]
    counts = np.bincount(targets.astype(np.intp))
    commonest = np.argsort(-counts, kind="stable")[: 1 if n_outputs == 2 else _MOST_CLASSES]
    return (targets == commonest[:, None]).astype(np.float32)


def _unit_lines(lines: _Floats) -> _Floats:
    """Each line centred and of length 1, or near 0 if it is constant."""
    lines = lines - lines.mean(axis=1, keepdims=True)
    return lines / np.sqrt(np.einsum("ln,ln->l", lines, lines) + 1e-6 * lines.shape[1])[:, None]


def _evidence(numbers: _Floats, targets: _Floats) -> NDArray[np.float64]:
    """For each of (n_numbers, n_rows), an F statistic of a line and a bend.

    A weak column hides behind strong ones, so the strongest are taken out of the target one by one,
    and each then counts for what it explained of the rest.
    """
    straight = _unit_lines(numbers)
    bent = np.abs(straight) * np.float32(numbers.shape[1] ** 0.5)
    bent = _unit_lines(bent - straight * np.einsum("cn,cn->c", bent, straight)[:, None])
    shapes, evidence = np.stack([straight, bent]), np.zeros(len(numbers))
    for pick in range(_MOST_PICKS):
        targets = _unit_lines(targets)
        correlations = np.einsum("scn,ln->scl", shapes, targets)
        explained = np.square(correlations).sum(axis=0).mean(axis=1)
        statistics = numbers.shape[1] * explained / np.maximum(1 - explained, 1e-3)
        best = statistics.argmax()
        if not pick:
            evidence[:] = statistics
        if statistics[best] < 2 * np.log(len(numbers)) + 4:
            break
        evidence[best] = max(evidence[best], statistics[best])
        targets = targets - np.einsum("sl,sn->ln", correlations[:, best], shapes[:, best])
    return evidence
