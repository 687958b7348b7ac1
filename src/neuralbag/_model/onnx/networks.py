"""The graph's middle part: the networks as batched products, in (members, groups, units, rows)."""

import math

import numpy as np
from numpy.typing import NDArray

from ..._networks.layout import COSINE, INPUTS, LINEAR, ONE_HOT, RELU, SILU, TANH, Category, Layer, Layout
from ..ensemble import Ensemble
from .columns import Encoded, widen
from .graph import DOUBLE, Graph, Tensor, integers
from .losses import inverse_link, shrink

_ACTIVATIONS = {
    LINEAR: lambda z: z,
    RELU: lambda z: z.op("Relu"),
    SILU: lambda z: z * z.op("Sigmoid"),
    TANH: lambda z: z.op("Tanh"),
    COSINE: lambda z: ((z - z.op("Round")) * np.float32(2 * math.pi)).op("Cos"),
}


def member_outputs(graph: Graph, ensemble: Ensemble, inputs: Encoded) -> Tensor:
    """(n_outputs, n_members, rows) of doubles, one candidate after another."""
    outputs, inputs = [], widen(graph, ensemble.views, inputs)
    for own, layout in zip(ensemble.members, ensemble.layouts, strict=True):
        z = _run(graph, layout, own.weights, inputs).cast(DOUBLE).op("Squeeze", integers(1))
        outputs.append(inverse_link(layout.head, z.op("Transpose", perm=[1, 0, 2])))
    return graph.concat(outputs, axis=1)


def bag_outputs(ensemble: Ensemble, members: Tensor) -> Tensor:
    """(n_outputs, n_bags, rows), before shrinking."""
    return members.graph.op("MatMul", _shares(ensemble), members)


def joint_outputs(ensemble: Ensemble, members: Tensor) -> Tensor:
    """(n_outputs, rows), as `Ensemble.outputs`."""
    shares = _shares(ensemble).mean(axis=0, keepdims=True)
    mean = members.graph.op("MatMul", shares, members).op("Squeeze", integers(1))
    return shrink(ensemble.shape.loss, ensemble.shrinkage, mean)


def _shares(ensemble: Ensemble) -> NDArray[np.float64]:
    """(n_bags, n_members)."""
    bags = np.arange(ensemble.n_bags)[:, None]
    return np.hstack([(own.bags == bags) * own.shares for own in ensemble.members])


def _run(graph: Graph, layout: Layout, weights: NDArray[np.float32], inputs: Encoded) -> Tensor:
    """(n_members, 1, n_outputs, rows). A block that is the same for all members is kept once."""
    blocks = {}  # by first unit
    if layout.numbers:
        blocks[INPUTS] = graph.concat(inputs.numbers, axis=2).op("Gather", integers(*layout.numbers), axis=2)
    for category in layout.categories:
        codes = inputs.codes[category.column]
        blocks[category.outputs_at] = graph.op("Gather", _lookup(category, weights), codes, axis=3)
    for layer in layout.layers:
        end = layer.inputs_at + layer.groups * layer.n_in
        read = [blocks[at] for at in sorted(blocks) if layer.inputs_at <= at < end]
        if len(read) > 1:
            read = [block.op("Expand", integers(len(weights), 1, 1, 1)) for block in read]
        x = graph.concat(read, axis=2) if read else inputs.zeros
        blocks[layer.outputs_at] = _layer(layer, weights, x)
    return blocks[layout.layers[-1].outputs_at]


def _lookup(category: Category, weights: NDArray[np.float32]) -> NDArray[np.float32]:
    """(n_members or 1, 1, width, n_levels + 1): the units that each code feeds."""
    if category.weights_at == ONE_HOT:
        return np.eye(category.n_levels + 1, dtype=np.float32)[None, None, 1:]
    lines = weights[:, category.weights].reshape(-1, 1, category.n_levels, category.width)
    return np.insert(lines, 0, 0, axis=2).swapaxes(2, 3)


def _layer(layer: Layer, weights: NDArray[np.float32], x: Tensor) -> Tensor:
    matrices = layer.matrices(weights).swapaxes(2, 3)  # (n_members, groups, n_out, n_in + 1)
    if layer.n_in:
        x = x.op("Reshape", integers(0, layer.groups, layer.n_in, 0))  # 0 keeps an axis as it is
        x = x.graph.op("MatMul" if layer.n_in > 1 else "Mul", matrices[..., :-1], x)
    values = _ACTIVATIONS[layer.activation](x + matrices[..., -1:])
    return values.op("Reshape", integers(0, 1, layer.groups * layer.n_out, 0))
