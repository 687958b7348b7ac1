"""Where a network's units lie in one buffer, and its weights in one flat array.

The buffer has a line for each unit and a column for each row of the table. In order, it holds:
a line of ones, the targets, the rows' weights; then the inputs (numbers, categories, sums of
tokens, embedded numbers); then each layer's outputs. Saved models rely on the order of the weights.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import TokenCount
from .._encoding.views import View, Views
from .._losses import AnyLoss, Head
from .._utils.arrays import Array1, ReadOnly, Table, read_only
from .spec import TunedNetwork

ONES, TARGETS, ROW_WEIGHTS, INPUTS = range(4)  # the buffer's first lines
LINEAR, RELU, SILU, TANH, COSINE = range(5)  # activations; COSINE is cos(2πz)
NO_GRADIENT, PLAIN_GRADIENT, SLOPED_GRADIENT = range(3)  # what a layer's inputs need from it
ONE_HOT = -1  # in place of a category's `weights_at`
WIDEST_TILE = 32  # rows and weights are padded for the widest CPU, so that no size depends on the CPU

_ACTIVATIONS = {"relu": RELU, "silu": SILU, "tanh": TANH, "cosine": COSINE}
_LOOKUP_WIDTH = 8
_TOKEN_COST = 60  # of one token in a row, for every four units that it feeds

LayerLine = tuple[int, int, int, int, int, int, int, int]  # a Layer in compiled code
Size = tuple[int, int]  # of a buffer: the rows in use, in whole tiles, and the stride from unit to unit


class Layer(NamedTuple):
    """`groups` dense maps side by side. Each has an (n_in + 1, n_out) matrix; the last line is biases."""

    groups: int
    n_in: int
    n_out: int
    inputs_at: int
    outputs_at: int
    weights_at: int
    activation: int
    input_gradient: int

    @property
    def weights(self) -> slice:
        return slice(self.weights_at, self.weights_at + self.groups * (self.n_in + 1) * self.n_out)

    def matrices(self, weights: Any) -> Any:
        """This layer's part of flat weights: (..., n_weights) to (..., groups, n_in + 1, n_out)."""
        return weights[..., self.weights].reshape(*weights.shape[:-1], self.groups, self.n_in + 1, self.n_out)


class Category(NamedTuple):
    """Code k feeds `width` units: one-hot, or line k - 1 of a learned matrix. Code 0 feeds zeros."""

    n_levels: int
    width: int
    outputs_at: int
    weights_at: int
    column: int  # of the table's codes

    @property
    def weights(self) -> slice:
        return slice(self.weights_at, self.weights_at + self.n_levels * self.width)


class TokenTable(NamedTuple):
    """Each token of a cell adds its value times its line of a learned matrix to `width` units."""

    n_tokens: int
    width: int
    outputs_at: int
    weights_at: int
    padded_stop: int  # of its weights; at least one is spare

    @property
    def weights(self) -> slice:
        return slice(self.weights_at, self.weights_at + self.n_tokens * self.width)


class Wiring(NamedTuple):
    """A layout as the kernels take it."""

    layers: Table  # a line for each Layer
    numbers: ReadOnly[Array1[np.int64]]  # the columns of the table's numbers that are read
    categories: Table  # a line for each Category
    token_tables: Table  # a line for each TokenTable
    head: Head


@dataclass(frozen=True)
class Monotone:
    """Columns of numbers with which the last output must rise or fall, and those that would spoil that."""

    rising: tuple[int, ...]
    falling: tuple[int, ...]
    unused_numbers: tuple[int, ...] = ()
    unused_codes: tuple[int, ...] = ()


@dataclass(frozen=True)
class Shape:
    """What a table asks of any network. Without `views`, every network reads all of its columns."""

    n_numbers: int
    n_levels: tuple[int, ...]
    loss: AnyLoss
    views: tuple[View, ...] = ()
    monotone: Monotone | None = None
    token_counts: tuple[TokenCount, ...] = ()

    @property
    def n_outputs(self) -> int:
        return self.loss.n_outputs

    def widened(self, views: Views) -> "Shape":
        """Of the table with the extra columns of `views`."""
        n, n_codes, sources = self.n_numbers, len(self.n_levels), views.number_sources
        if monotone := self.monotone:
            rising, falling, unused = (
                (*own, *(n + i for i, source in enumerate(sources) if source in own))
                for own in (monotone.rising, monotone.falling, monotone.unused_numbers)
            )
            codes = set(monotone.unused_codes)
            counts = [n + len(sources) + i for i, count in enumerate(views.counts) if count.column in codes]
            crosses = [
                n_codes + i for i, cross in enumerate(views.crosses) if {cross.first, cross.second} & codes
            ]
            monotone = Monotone(rising, falling, (*unused, *counts), (*codes, *crosses))
        n_levels = (*self.n_levels, *(len(cross.keys) for cross in views.crosses))
        n_numbers = n + len(sources) + len(views.counts)
        return replace(
            self, n_numbers=n_numbers, n_levels=n_levels, views=views.named(n, n_codes), monotone=monotone
        )

    def columns(self, names: tuple[str, ...]) -> tuple[tuple[int, ...], tuple[int, ...]]:
        """The columns of numbers and of codes in these views, each once. A view that is absent has none."""
        if not self.views:
            return tuple(range(self.n_numbers)), tuple(range(len(self.n_levels)))
        chosen = [view for name in names for view in self.views if view.name == name]
        return (
            tuple(dict.fromkeys(column for view in chosen for column in view.numbers)),
            tuple(dict.fromkeys(column for view in chosen for column in view.codes)),
        )


@dataclass(frozen=True, eq=False)
class Layout:
    network: TunedNetwork
    shape: Shape
    numbers: tuple[int, ...]  # the columns that it reads
    categories: tuple[Category, ...]
    layers: tuple[Layer, ...]  # in running order
    roles: tuple[str, ...]  # of each layer: "periodic" (or soft steps), "embedding", "scales" or "dense"
    token_tables: tuple[TokenTable, ...] = ()  # none, or one for each column; their weights come last

    @property
    def n_units(self) -> int:
        return self.layers[-1].outputs_at + self.shape.n_outputs

    @property
    def tokens_at(self) -> int:
        return padded(self.layers[-1].weights.stop)

    @property
    def n_weights(self) -> int:
        return self.token_tables[-1].padded_stop if self.token_tables else self.tokens_at

    @cached_property
    def token_cost(self) -> int:
        """As many multiplications as would take the time of one row's tokens."""
        per_row = sum(count.per_row for count in self.shape.token_counts)
        return round(per_row * _TOKEN_COST * -(-self.network.token_width // 4))

    @property
    def cost(self) -> int:
        """About how many multiplications one row's forward pass takes."""
        return self.layers[-1].weights.stop - self.layers[0].weights_at + 16 * self.n_units + self.token_cost

    @property
    def adam_from(self) -> int:
        """The weights before this are lookup tables that take their own steps."""
        return self.layers[0].weights_at if self.network.lookup_rate else 0

    @property
    def scales(self) -> Layer | None:
        return self.layers[self.roles.index("scales")] if "scales" in self.roles else None

    @property
    def muon_layers(self) -> list[Layer]:
        hidden = [layer for layer, role in zip(self.layers[:-1], self.roles, strict=False) if role == "dense"]
        return [
            layer
            for layer in hidden
            if self.network.muon_rate and layer.n_in and layer.n_out % WIDEST_TILE == 0
        ]

    def step_cost(self, batch: int) -> int:
        """The work of a training step and its share of the checks, in the units of `cost`.

        The factors are fitted to CPU times under AVX2, where a unit takes about 0.07 ns.
        """
        products = self.layers[-1].weights.stop - self.layers[0].weights_at
        looked_up = sum(category.width for category in self.categories if category.weights_at != ONE_HOT)
        muon = sum((2 * layer.n_in + layer.n_out) * layer.n_out**2 for layer in self.muon_layers)
        optimiser = 5 * (self.tokens_at - self.adam_from) + self.network.muon_steps * muon // 3
        return batch * (products + 11 * self.n_units + 65 * looked_up + self.token_cost) + optimiser

    @cached_property
    def head(self) -> Head:
        link, absolute, exponent, most_log = self.shape.loss.head(self.network.log_link)
        return Head(link, absolute, float(exponent), float(most_log))  # other types would compile again

    @cached_property
    def _tables(self) -> tuple[NDArray[np.int64], ...]:
        categories = np.array(self.categories, np.int64).reshape(-1, len(Category._fields))
        tokens = np.array(self.token_tables, np.int64).reshape(-1, len(TokenTable._fields))
        return np.array(self.layers), np.array(self.numbers, np.int64), categories, tokens

    @property
    def wiring(self) -> Wiring:
        layers, numbers, categories, tokens = (read_only(table, np.int64) for table in self._tables)
        return Wiring(layers, numbers, categories, tokens, self.head)


def padded(count: int) -> int:
    return -(-count // WIDEST_TILE) * WIDEST_TILE


def lay_out(network: TunedNetwork, shape: Shape) -> Layout:
    categories, roles = [], []
    layers: list[Layer] = []
    numbers, codes = shape.columns(network.views)
    next_unit, next_weight = INPUTS + len(numbers), 0
    for column in codes:
        n_levels = shape.n_levels[column]
        learned = n_levels > _LOOKUP_WIDTH
        width = min(n_levels, _LOOKUP_WIDTH)
        categories.append(Category(n_levels, width, next_unit, next_weight if learned else ONE_HOT, column))
        next_unit += width
        next_weight += learned * n_levels * width
    if network.lookup_rate:
        next_weight = padded(next_weight)  # Adam's part starts on a tile
    counts, sums_at = shape.token_counts if network.token_width else (), next_unit
    next_unit += len(counts) * network.token_width

    def add(role: str, groups: int, n_in: int, n_out: int, at: int, to: int, activation: int) -> int:
        """Append a layer that reads units from `at` and writes from `to`; return the unit past its last."""
        nonlocal next_weight
        if layers and layers[-1].activation != LINEAR:
            gradient = SLOPED_GRADIENT
        else:  # the embedding reads plain numbers; any other layer may have weights below it
            gradient = PLAIN_GRADIENT if (next_weight or counts) and role != "periodic" else NO_GRADIENT
        layers.append(Layer(groups, n_in, n_out, at, to, next_weight, activation, gradient))
        roles.append(role)
        next_weight = layers[-1].weights.stop
        return to + groups * n_out

    at, n_in = INPUTS, next_unit - INPUTS
    if network.embedding and numbers:
        width, activation = network.embedding_width, _ACTIVATIONS[network.embedding_activation]
        n_in += len(numbers) * width
        n_curves, curves_at, embedded_at = network.embedding.frequencies, INPUTS + n_in, next_unit
        next_unit = add("periodic", len(numbers), 1, n_curves, INPUTS, curves_at, activation)
        add("embedding", len(numbers), n_curves, width, curves_at, embedded_at, LINEAR)
    if network.scale_rate and n_in:
        at, next_unit = next_unit, add("scales", n_in, 1, 1, at, next_unit, LINEAR)
    for depth, n_out in enumerate((*network.hidden, shape.n_outputs)):
        activation = _ACTIVATIONS[network.activation] if depth < len(network.hidden) else LINEAR
        at, next_unit = (
            next_unit,
            add("dense", 1, n_in, n_out, at, next_unit, activation),
        )
        n_in = n_out
    tables, width, next_weight = [], network.token_width, padded(next_weight)
    for column, (n_tokens, _) in enumerate(counts):
        stop = padded(next_weight + n_tokens * width + 1)
        tables.append(TokenTable(n_tokens, width, sums_at + column * width, next_weight, stop))
        next_weight = stop
    return Layout(network, shape, numbers, tuple(categories), tuple(layers), tuple(roles), tuple(tables))
