"""Trained networks as plain data, and their joint predictions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._networks.layout import Layout, Shape, lay_out
from .._networks.predict import add_outputs
from .._networks.spec import TunedNetwork
from .._oob.blend import Sharpness
from .._utils.threads import Threads, slices

_TASK_COST = 5 * 10**8  # multiplications: long enough to be worth a thread, short enough for Ctrl-C


@dataclass(frozen=True, eq=False)
class Team:
    """One candidate's members: at most one in each bag."""

    candidate: int
    network: TunedNetwork
    bags: NDArray[np.int64]  # (n_members,)
    epochs: NDArray[np.float64]  # (n_members,)
    shares: NDArray[np.float64]  # (n_members,); a bag's shares sum to 1 over all teams
    weights: NDArray[np.float32]  # (n_members, n_weights)


@dataclass(frozen=True, eq=False)
class Ensemble:
    """Outputs are standardised numbers, or probabilities."""

    shape: Shape
    n_bags: int
    teams: tuple[Team, ...]
    sharpness: Sharpness

    @cached_property
    def layouts(self) -> list[Layout]:
        return [lay_out(team.network, self.shape) for team in self.teams]

    def outputs(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        """(n_rows, n_outputs): eq. 2, the mean over bags."""
        return self.sharpness.apply(self._sums(inputs, n_jobs, by_bag=False)[0] / self.n_bags)

    def bag_outputs(self, inputs: Inputs, n_jobs: int | None = 1) -> NDArray[np.float64]:
        """(n_bags, n_rows, n_outputs), before sharpening."""
        return self._sums(inputs, n_jobs, by_bag=True)

    def out_of_bag_outputs(
        self, inputs: Inputs, left_out: NDArray[np.bool_], threads: Threads
    ) -> NDArray[np.float64]:
        """(n_rows, n_outputs) from the bags that `left_out` (n_bags, n_rows) names, or NaN if none."""

        def one_bag(bag: int) -> tuple[NDArray[np.uint32], NDArray[np.float64]]:
            rows = np.flatnonzero(left_out[bag]).astype(np.uint32)
            total = np.zeros((1, len(rows), self.shape.n_outputs))
            for team, layout in zip(self.teams, self.layouts, strict=True):
                own = team.bags == bag
                add_outputs(
                    layout, team.weights[own], team.shares[own], 0 * team.bags[own], inputs, rows, total
                )
            return rows, total[0]

        sums, counts = np.zeros((left_out.shape[1], self.shape.n_outputs)), left_out.sum(axis=0)
        bags = np.flatnonzero(left_out.any(axis=1)).tolist()
        for first in range(0, len(bags), threads.count):
            for rows, total in threads.map(one_bag, bags[first : first + threads.count]):
                sums[rows] += total
        sums /= np.where(counts, counts, np.nan)[:, None]
        return self.sharpness.apply(sums)

    @cached_property
    def row_cost(self) -> int:
        return sum(
            len(team.bags) * layout.cost for team, layout in zip(self.teams, self.layouts, strict=True)
        )

    def _sums(self, inputs: Inputs, n_jobs: int | None, by_bag: bool) -> NDArray[np.float64]:
        def some(part: slice) -> NDArray[np.float64]:
            rows = np.arange(part.start, part.stop, dtype=np.uint32)
            totals = np.zeros((self.n_bags if by_bag else 1, len(rows), self.shape.n_outputs))
            for team, layout in zip(self.teams, self.layouts, strict=True):
                add_outputs(layout, team.weights, team.shares, team.bags * by_bag, inputs, rows, totals)
            return totals

        n_rows = len(inputs.numbers)
        n_tasks = min(n_rows * self.row_cost // _TASK_COST, n_rows // 128)
        if n_tasks < 2:
            return some(slice(0, n_rows))
        with Threads(n_jobs) as threads:
            return np.concatenate(threads.map(some, slices(n_rows, n_tasks)), axis=1)
