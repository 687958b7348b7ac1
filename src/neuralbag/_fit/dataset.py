"""A table made ready to learn from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._encoding.views import Views
from .._losses import AnyLoss
from .._networks.layout import Shape
from .._networks.state import TrainingArrays
from .._oob.rows import ScoredRows, dense_codes
from .recipe import Recipe


@dataclass(frozen=True, eq=False)
class Labels:
    """What comes beside the table, with one value for each of its rows."""

    values: NDArray[Any]  # the user's numbers, or positions in `classes`
    sample_weights: NDArray[np.float64]
    loss: AnyLoss
    groups: NDArray[np.intp] | None = None
    classes: NDArray[Any] | None = None
    class_weights: NDArray[np.float64] | None = None  # (n_classes,)
    name: str | None = None

    def take(self, rows: Any) -> "Labels":
        groups = None if self.groups is None else self.groups[rows]
        return replace(
            self, values=self.values[rows], sample_weights=self.sample_weights[rows], groups=groups
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    shape: Shape  # like `inputs`, without the views
    inputs: Inputs
    targets: NDArray[np.float64]  # (n_rows,): scaled numbers, or class codes
    weights: NDArray[np.float64]  # (n_rows,), above 0, with class weights
    groups: NDArray[np.intp]  # (n_rows,): dense codes of the rows that a bag draws together
    scored: ScoredRows  # those whose out-of-bag predictions make the choices
    views: Views = field(default_factory=Views)

    @property
    def n_rows(self) -> int:
        return len(self.targets)

    @property
    def loss(self) -> AnyLoss:
        return self.shape.loss

    @cached_property
    def arrays(self) -> TrainingArrays:
        return TrainingArrays(
            self.views.widen(self.inputs), self.targets.astype(np.float32), self.weights.astype(np.float32)
        )

    def take(self, rows: ScoredRows) -> "Dataset":
        """Just these rows, with their targets and weights, and all of them scored."""
        inputs, groups = self.inputs.take(rows.positions), dense_codes(self.groups[rows.positions])
        scored = replace(rows, positions=np.arange(len(rows)))
        return Dataset(
            replace(self.shape, loss=rows.loss),
            inputs,
            rows.targets,
            rows.weights,
            groups,
            scored,
            self.views,
        )


def make_dataset(
    shape: Shape,
    inputs: Inputs,
    targets: NDArray[np.float64],
    labels: Labels,
    in_time_order: bool,
    recipe: Recipe,
    seed: int,
) -> Dataset:
    """`labels` all have a weight above 0, and `targets` are their values, scaled."""
    sample_weights = weights = _mean_one(labels.sample_weights)
    if labels.class_weights is not None:
        relative = labels.sample_weights / labels.sample_weights.max()
        weights = _mean_one(relative * labels.class_weights[labels.values])
    positions = np.arange(len(targets))
    groups = independent = positions if labels.groups is None else dense_codes(labels.groups)
    if in_time_order:  # neighbours are no independent evidence, but whole periods are
        first_rows = np.unique(groups, return_index=True)[1][groups]  # no period may end inside a group
        independent = dense_codes(first_rows * min(recipe.n_periods, len(groups)) // len(groups))
    scored = ScoredRows(positions, targets, weights, sample_weights, independent, shape.loss)
    most = min(recipe.most_scored_rows, recipe.most_scored_outputs // shape.n_outputs)
    return Dataset(
        shape, inputs, targets, weights, groups, scored.subsample(most, np.random.default_rng(seed))
    )


def _mean_one(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    weights = weights / weights.max()
    return np.maximum(weights / weights.mean(), 1e-30)  # no set of rows may weigh nothing at all
