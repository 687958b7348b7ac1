"""A layout's forward pass in PyTorch, for many bags at once, in (bags, units, rows)."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from ..._losses import EXP, SOFTMAX, SQUAREPLUS, Head
from ..._losses.base import KNEE, LEAST_LOG
from ..layout import COSINE, INPUTS, LINEAR, ONE_HOT, RELU, SILU, TANH, Layer, Layout

_ACTIVATIONS = {
    LINEAR: lambda z: z,
    RELU: torch.relu,
    SILU: torch.nn.functional.silu,
    TANH: torch.tanh,
    COSINE: lambda z: torch.cos(2 * math.pi * z),
}
_ZERO, _ONE, _FIRST_WEIGHT = range(3)  # in the line from which categories take their values


def inverse_link(head: Head, z: Tensor) -> Tensor:
    """From the last layer's values to outputs, both (n_bags, n_outputs, n_rows)."""
    if head.link == SQUAREPLUS:
        return z.relu() + KNEE / 2 / (z.abs() + (z * z + KNEE).sqrt())
    if head.link == EXP:
        return z.clamp(LEAST_LOG, head.most_log).exp()
    return z.softmax(1) if head.link == SOFTMAX else z


def slopes(head: Head, z: Tensor, targets: Tensor) -> Tensor:
    """Of the loss in z, for (n_bags, n_rows) targets."""
    outputs, targets = inverse_link(head, z), targets[:, None]
    if head.link == SOFTMAX:
        targets = (targets == torch.arange(z.shape[1], device=z.device)[:, None]).float()
    errors = (outputs - targets).sign() if head.absolute else outputs - targets
    return errors * outputs**head.exponent if head.link == EXP else errors


class BatchedNetwork:
    def __init__(self, layout: Layout, device: str) -> None:
        self._layout = layout
        # All categories are one gather: each unit lists, by code, where in that line its value is.
        columns, sources = [], []
        for category in layout.categories:
            levels = np.arange(category.n_levels)
            for unit in range(category.width):
                learned = _FIRST_WEIGHT + category.weights_at + levels * category.width + unit
                one_hot = np.where(levels == unit, _ONE, _ZERO)
                columns.append(category.column)
                sources.append([_ZERO, *(one_hot if category.weights_at == ONE_HOT else learned).tolist()])
        starts = np.cumsum([0, *map(len, sources)])[:-1, None]
        self._numbers, self._columns, self._starts, self._sources = (
            torch.tensor(values, dtype=torch.int64, device=device)
            for values in (layout.numbers, columns, starts, [source for unit in sources for source in unit])
        )
        self._constants = torch.tensor([0, 1], dtype=torch.float32, device=device)

    def __call__(self, weights: Tensor, numbers: Tensor, codes: Tensor, sums: Sequence[Tensor]) -> Tensor:
        """The last layer's values. `weights` is (n_bags, n_weights), the others (n_bags, n_rows, n).

        `sums` are what the token tables feed.
        """
        inputs = numbers.mT[:, self._numbers], self._categories(weights, codes.mT), *(x.mT for x in sums)
        blocks = {INPUTS: torch.cat(inputs, dim=1)}  # by first unit
        for layer in self._layout.layers:
            size = layer.groups * layer.n_in
            read = [blocks[at] for at in sorted(blocks) if layer.inputs_at <= at < layer.inputs_at + size]
            x = torch.cat(read, dim=1) if len(read) > 1 else (read or [blocks[INPUTS]])[0]
            blocks[layer.outputs_at] = _layer(layer, weights, x[:, :size])
        return blocks[self._layout.layers[-1].outputs_at]

    def _categories(self, weights: Tensor, codes: Tensor) -> Tensor:
        lookups = weights[:, : self._layout.layers[0].weights_at]
        line = torch.cat([self._constants.expand(len(weights), -1), lookups], dim=1)
        sources = self._sources[self._starts + codes[:, self._columns]]
        return line.gather(1, sources.flatten(1)).view(sources.shape)


def _layer(layer: Layer, weights: Tensor, x: Tensor) -> Tensor:
    matrices = layer.matrices(weights).mT  # (n_bags, groups, n_out, n_in + 1)
    x = x.unflatten(1, (layer.groups, layer.n_in))
    products = matrices[..., :-1] * x if layer.n_in == 1 else matrices[..., :-1] @ x
    return _ACTIVATIONS[layer.activation](products + matrices[..., -1:]).flatten(1, 2)
