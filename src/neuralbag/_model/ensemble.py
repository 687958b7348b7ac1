"""Trained networks as plain data, and their joint predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from msgspec import Struct, field
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._encoding.views import Views
from .._networks.layout import Layout, Shape, lay_out
from .._networks.predict import add_outputs, compiled_wirings
from .._networks.spec import TunedNetwork
from .._oob.blend import Shrinkage
from .._utils.threads import Threads, slices

_TASK_COST = 5 * 10**8  # multiplications: long enough to be worth a thread, short enough for Ctrl-C
_WIDENED_ROWS = 2**16  # at a time, since the views are another two or three copies of the table


@dataclass(frozen=True, eq=False)
class Members:
    """One candidate's networks: at most one in each bag."""

    candidate: int
    network: TunedNetwork
    bags: NDArray[np.int64]  # (n_members,)
    epochs: NDArray[np.float64]  # (n_members,)
    shares: NDArray[np.float64]  # (n_members,); a bag's shares sum to 1 over all candidates
    weights: NDArray[np.float32]  # (n_members, n_weights)


class Ensemble(Struct, frozen=True, eq=False, dict=True):
    """Outputs are scaled numbers, or probabilities."""

    shape: Shape
    n_bags: int
    members: tuple[Members, ...] = field(name="teams")  # its key in the model file
    shrinkage: Shrinkage
    views: Views = field(default_factory=Views)

    @cached_property
    def layouts(self) -> list[Layout]:
        shape = self.shape.widened(self.views)
        return [lay_out(own.network, shape) for own in self.members]

    def shrunk(self, means: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.shrinkage.apply(self.shape.loss, means)

    def outputs(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        """(n_rows, n_outputs): eq. 2, the mean over bags."""
        return self.shrunk(self._sums(inputs, n_jobs, by_bag=False)[0] / self.n_bags)

    def bag_outputs(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        """(n_bags, n_rows, n_outputs), before shrinking."""
        return self._sums(inputs, n_jobs, by_bag=True)

    def out_of_bag_outputs(
        self, inputs: Inputs, left_out: NDArray[np.bool_], threads: Threads
    ) -> NDArray[np.float64]:
        """(n_rows, n_outputs) from the bags that `left_out` (n_bags, n_rows) names, or NaN if none."""
        parts = slices(inputs.n_rows, inputs.n_rows // _WIDENED_ROWS)
        sums = [self._out_of_bag_sums(inputs.take(part), left_out[:, part], threads) for part in parts]
        counts = left_out.sum(axis=0)
        return self.shrunk(np.concatenate(sums) / np.where(counts, counts, np.nan)[:, None])

    def _out_of_bag_sums(
        self, inputs: Inputs, left_out: NDArray[np.bool_], threads: Threads
    ) -> NDArray[np.float64]:
        def one_bag(bag: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
            rows = np.flatnonzero(left_out[bag]).astype(np.uint32)
            total = np.zeros((1, len(rows), self.shape.n_outputs))
            for own, layout in zip(self.members, self.layouts, strict=True):
                in_bag = own.bags == bag
                add_outputs(
                    layout, own.weights[in_bag], own.shares[in_bag], 0 * own.bags[in_bag], inputs, rows, total
                )
            return rows, total[0]

        inputs = self.views.widen(inputs) if left_out.any() else inputs
        sums = np.zeros((left_out.shape[1], self.shape.n_outputs))
        bags = np.flatnonzero(left_out.any(axis=1)).tolist()
        for first in range(0, len(bags), threads.count):
            for rows, total in threads.map(one_bag, bags[first : first + threads.count]):
                sums[rows] += total
        return sums

    @cached_property
    def row_cost(self) -> int:
        return sum(
            len(own.bags) * layout.cost for own, layout in zip(self.members, self.layouts, strict=True)
        )

    def _sums(self, inputs: Inputs, n_jobs: int | None, by_bag: bool) -> NDArray[np.float64]:
        def some(part: slice) -> NDArray[np.float64]:
            rows, wide = (
                np.arange(part.stop - part.start, dtype=np.uint32),
                self.views.widen(inputs.take(part)),
            )
            totals = np.zeros((self.n_bags if by_bag else 1, len(rows), self.shape.n_outputs))
            for own, layout in zip(self.members, self.layouts, strict=True):
                add_outputs(layout, own.weights, own.shares, own.bags * by_bag, wide, rows, totals)
            return totals

        compiled_wirings(tuple(self.layouts), n_jobs)  # together, and so in parallel
        n_rows = inputs.n_rows
        n_tasks = min(n_rows * self.row_cost // _TASK_COST, n_rows // 128)
        if n_tasks < 2:
            return some(slice(0, n_rows))
        with Threads(n_jobs) as threads:
            return np.concatenate(threads.map(some, slices(n_rows, n_tasks)), axis=1)
