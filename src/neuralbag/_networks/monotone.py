"""Networks that are monotone by construction: bounds on the signs of their weights.

Each unit rises with the constrained inputs, falls with them, or does not see them. A weight may only
have the sign that keeps this true. Rising and falling ReLU units together bend both ways.
"""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from .layout import COSINE, INPUTS, SILU, Layout

_FREE, _UNUSABLE = 0, 2  # beside 1 and -1; an unusable unit sees those inputs and is not monotone in them
_HIDDEN = (1, -1, _FREE)  # the directions of a hidden layer's units, in turn


@lru_cache(maxsize=16)
def weight_bounds(layout: Layout) -> NDArray[np.float32]:
    """(2, tokens_at): each weight's least and greatest value, which are 0 or infinite. Empty if free."""
    if (monotone := layout.shape.monotone) is None:
        return np.zeros((2, 0), np.float32)
    of_number = np.zeros(layout.shape.n_numbers, int)
    of_number[list(monotone.rising)], of_number[list(monotone.falling)] = 1, -1
    of_number[list(monotone.unused_numbers)] = _UNUSABLE
    directions = np.zeros(layout.n_units, int)
    directions[INPUTS : INPUTS + len(layout.numbers)] = of_number[list(layout.numbers)]
    for category in layout.categories:
        if category.column in monotone.unused_codes:
            directions[category.outputs_at : category.outputs_at + category.width] = _UNUSABLE

    bounds = np.repeat(np.array([[-np.inf], [np.inf]], np.float32), layout.tokens_at, axis=1)
    for layer, role in zip(layout.layers, layout.roles, strict=True):
        assert layer.activation != SILU, "SiLU is not monotone"
        inputs = directions[layer.inputs_at :][: layer.groups * layer.n_in].reshape(layer.groups, -1, 1)
        outputs = directions[layer.outputs_at :][: layer.groups * layer.n_out].reshape(layer.groups, 1, -1)
        if role != "dense":  # each group has inputs of one column
            outputs[:] = inputs[:, :1] if layer.activation != COSINE else _UNUSABLE * (inputs != _FREE)
        elif layer is layout.layers[-1]:
            outputs[:] = (-1, 1)[-layer.n_out :]
        else:
            outputs[:] = np.resize(_HIDDEN, layer.n_out)
        bound = (inputs != _FREE) & (outputs != _UNUSABLE)
        signs = np.where(inputs == _UNUSABLE, 0, inputs * outputs)
        least, greatest = layer.matrices(bounds)[:, :, :-1]
        least[bound & (signs >= 0)], greatest[bound & (signs <= 0)] = 0, 0
    return bounds


def within_bounds(weights: NDArray[np.float32], bounds: NDArray[np.float32]) -> NDArray[np.float32]:
    """First weights, with the signs that are allowed."""
    if not bounds.size:
        return weights
    return np.clip(np.where((weights < bounds[0]) | (weights > bounds[1]), -weights, weights), *bounds)
