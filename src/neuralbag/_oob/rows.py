"""The rows whose out-of-bag predictions are scored, and those predictions."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import AnyLoss


@dataclass(frozen=True, eq=False)
class ScoredRows:
    """Every row of a small table; of a large one, a sample that is weighted to stand for it."""

    positions: NDArray[np.intp]  # (n_rows,) in the table, rising
    targets: NDArray[np.float64]  # scaled numbers, or class codes
    weights: NDArray[np.float64]  # as in training, with class weights
    sample_weights: NDArray[np.float64]  # without class weights: what new rows will be scored by
    groups: NDArray[np.intp]  # dense codes; rows of one group are not independent evidence
    loss: AnyLoss

    def __len__(self) -> int:
        return len(self.positions)

    @property
    def n_groups(self) -> int:
        return int(self.groups.max()) + 1

    @property
    def baseline(self) -> NDArray[np.float64]:
        return self.loss.baseline(self.targets, self.weights)

    def take(self, chosen: Any) -> "ScoredRows":
        positions, targets, weights, sample_weights, groups = (
            column[chosen]
            for column in (self.positions, self.targets, self.weights, self.sample_weights, self.groups)
        )
        return ScoredRows(positions, targets, weights, sample_weights, dense_codes(groups), self.loss)

    def subsample(self, most: int, rng: np.random.Generator) -> "ScoredRows":
        """About `most` of the rows. Rare classes keep all of theirs, and weights undo the imbalance."""
        if len(self) <= most:
            return self
        chances = np.full(len(self), most / len(self))
        if (strata := self.loss.strata(self.targets)) is not None:
            chances = np.maximum(chances, most / (8 * self.loss.n_outputs * np.bincount(strata)[strata]))
        chosen = rng.random(len(chances)) < chances
        kept, factor = self.take(chosen), chances.min() / np.minimum(chances[chosen], 1)
        return replace(kept, weights=kept.weights * factor, sample_weights=kept.sample_weights * factor)


def dense_codes(codes: NDArray[np.intp]) -> NDArray[np.intp]:
    """Renumbered from 0 without gaps, in the same order."""
    return np.cumsum(np.bincount(codes) > 0)[codes] - 1


@dataclass(frozen=True, eq=False)
class OobPredictions:
    """Some candidates' outputs, with an *entry* for each bag and each row that it left out, in that order."""

    left_out: NDArray[np.bool_]  # (n_bags, n_rows)
    outputs: NDArray[np.float32]  # (n_candidates, n_entries, n_outputs)

    @property
    def bags(self) -> list[tuple[NDArray[np.intp], slice]]:
        """Each bag's rows, and its entries."""
        ends = np.cumsum(self.left_out.sum(axis=1))
        return [
            (rows, slice(end - len(rows), end))
            for rows, end in zip(map(np.flatnonzero, self.left_out), ends, strict=True)
        ]

    def take(self, chosen: NDArray[np.bool_]) -> "OobPredictions":
        """For some of the rows."""
        if chosen.all():
            return self
        return OobPredictions(
            self.left_out.compress(chosen, axis=1), self.outputs.compress(chosen[self.entry_rows], axis=1)
        )

    @cached_property
    def counts(self) -> NDArray[np.intp]:
        """(n_rows,): the bags that left each out."""
        return self.left_out.sum(axis=0)

    @cached_property
    def entry_rows(self) -> NDArray[np.intp]:
        return np.flatnonzero(self.left_out) % max(self.left_out.shape[1], 1)

    @cached_property
    def means(self) -> NDArray[np.float64]:
        """(n_candidates, n_rows, n_outputs); NaN for a row that no bag left out."""
        n_rows, n_outputs = self.left_out.shape[1], self.outputs.shape[2]
        cells = (self.entry_rows[:, None] * n_outputs + np.arange(n_outputs)).ravel()
        sums = np.stack([np.bincount(cells, own.ravel(), n_rows * n_outputs) for own in self.outputs])
        sums = sums.reshape(len(sums), n_rows, n_outputs)
        return sums / np.where(self.counts, self.counts, np.nan)[:, None]

    def one_fewer(self, shares: NDArray[np.float64]) -> NDArray[np.float64]:
        """(n_entries, n_outputs): the row's blended mean without the entry's bag, if it has another."""
        means, others = mixed(shares, self.means)[self.entry_rows], self.counts[self.entry_rows, None] - 1
        return means + (means - mixed(shares, self.outputs)) / np.maximum(others, 1)

    @property
    def steps_to_all_bags(self) -> NDArray[np.float64]:
        """(n_rows,): how far it is in 1 / m from a row's m bags to all, in steps like m - 1 to m."""
        return (self.counts - 1) * (1 - self.counts / len(self.left_out))


def mixed(shares: NDArray[np.float64], outputs: NDArray[Any]) -> NDArray[np.float64]:
    return np.einsum("c,c...->...", shares, outputs)
