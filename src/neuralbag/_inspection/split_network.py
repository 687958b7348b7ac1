"""A quick way to run a network on many mixtures of the same few rows.

Up to its first dense layer a network treats each column by itself, and that is most of its work. That
layer's sums therefore add up one *term* for each column. With the terms found once for each row, a mixture
costs only their sum and the small layers that follow.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._losses import IDENTITY, Head, Loss
from .._networks.layout import Layout, Shape, lay_out
from .._networks.predict import add_outputs
from .._networks.spec import TunedNetwork

Singles = NDArray[np.float32]


class _Sums(Loss, frozen=True):
    """Makes a layout end at a layer's sums."""

    width: int

    @property
    def n_outputs(self) -> int:
        return self.width

    def head(self, log_link: float = 0) -> Head:
        return Head(IDENTITY)


class SplitNetwork:
    """For a layout that reads neither tokens nor crosses of columns."""

    def __init__(self, layout: Layout, n_columns: int) -> None:
        network, first = layout.network, layout.layers[layout.roles.index("dense")]
        self._n_columns, self._width = n_columns, first.n_out
        self._later_weights = slice(first.weights.stop, layout.layers[-1].weights.stop)
        sums: Any = _Sums(first.n_out)
        self._front = lay_out(replace(network, hidden=()), replace(layout.shape, loss=sums))
        # The back's inputs are which columns a mixture takes from the row, then the sums of all else.
        plain = TunedNetwork(hidden=network.hidden, activation=network.activation, log_link=network.log_link)
        self._back = lay_out(plain, Shape(n_columns + first.n_out, (), layout.shape.loss))

    def terms(self, weights: Singles, variants: Inputs) -> tuple[Singles, Singles]:
        """(n_rows, n_columns, width), and the (width,) sums of the reference that they are added to.

        For each row, `variants` has the reference with each of its columns in turn, and then with none.
        """
        sums = np.zeros((1, variants.n_rows, self._width))
        _run(self._front, weights[None, : self._front.n_weights], 1.0, variants, sums)
        by_row = sums.reshape(-1, self._n_columns + 1, self._width).astype(np.float32)
        return by_row[:, :-1] - by_row[:, -1:], by_row[0, -1]

    def steps(self, weights: Singles, starts: Inputs, taken: NDArray[np.bool_]) -> Inputs:
        """The back's inputs, from the variants of some rows and the (n_starts, n_steps, n_columns) mask."""
        terms, reference = self.terms(weights, starts)
        numbers = np.concatenate([taken, (~taken).astype(np.float32) @ terms + reference], axis=2)
        numbers = numbers.reshape(-1, numbers.shape[2])
        return Inputs(numbers=numbers, codes=np.zeros((len(numbers), 0), np.uint16))

    def add_outputs(
        self, weights: Singles, share: float, variants: Inputs, steps: Inputs, totals: NDArray[np.float64]
    ) -> None:
        """To (n_rows, n_steps, n_outputs). Each row is one network, whose first weights are its terms."""
        own, first = np.zeros((len(totals), self._back.n_weights), np.float32), self._back.layers[0]
        first.matrices(own)[:, 0, : self._n_columns] = self.terms(weights, variants)[0]
        first.matrices(own)[:, 0, self._n_columns : -1] = np.eye(self._width)
        own[:, first.weights.stop : self._back.layers[-1].weights.stop] = weights[self._later_weights]
        _run(self._back, own, share, steps, totals)


def _run(layout: Layout, weights: Singles, share: float, inputs: Inputs, totals: NDArray[np.float64]) -> None:
    rows, slots = np.arange(inputs.n_rows, dtype=np.uint32), np.arange(len(weights))
    add_outputs(layout, weights, np.full(len(weights), share), slots, inputs, rows, totals)
