"""Rows to score a model on. Those of its own training table are only ever predicted out of bag."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.frames import as_unmasked
from .._encoding.inputs import Inputs
from .._encoding.target import read_labels, read_numbers, read_weights
from .._model.info import are_latest, table_fingerprint
from .._model.model import Model
from .._oob.rows import ScoredRows
from .._utils.threads import Threads

_MOST_OUTPUTS = 2**22  # held at once


@dataclass(frozen=True, eq=False)
class Sample:
    model: Model
    rows: NDArray[np.intp]  # (n_rows,): positions in the user's table
    inputs: Inputs
    targets: NDArray[Any]  # numbers, which under an exposure are rates; or positions in the model's classes
    weights: NDArray[np.float64]  # above 0
    left_out: NDArray[np.bool_] | None  # (n_bags, n_rows); None for rows that the model never saw

    def __len__(self) -> int:
        return len(self.rows)

    def take(self, chosen: Any, weights: NDArray[np.float64] | None = None) -> "Sample":
        return Sample(
            self.model,
            self.rows[chosen],
            self.inputs.take(chosen),
            self.targets[chosen],
            self.weights[chosen] if weights is None else weights,
            None if self.left_out is None else self.left_out[:, chosen],
        )

    def subsample(self, most: int, seed: int = 0) -> "Sample":
        """About `most` rows at random. Rare classes keep more than their share, and weights undo that."""
        most = min(most, _MOST_OUTPUTS // self.model.ensemble.shape.n_outputs)
        if len(self) <= most:
            return self
        positions, loss = np.arange(len(self)), self.model.target.loss
        rows = ScoredRows(positions, self.targets, self.weights, self.weights, positions, loss)
        kept = rows.subsample(most, np.random.default_rng(seed))
        return self.take(kept.positions, kept.weights)

    def affordable(self, multiplications: float) -> int:
        """How many such rows can be predicted with that much work."""
        share = 1.0 if self.left_out is None else self.left_out[:, :: 1 + len(self) // 1000].mean()
        return int(multiplications / (self.model.ensemble.row_cost * share))

    def like_new_rows(self) -> "Sample":
        """In time order, only the latest training rows were left out by bags that saw nothing later."""
        if self.left_out is None or self.model.info.question != "later rows":
            return self
        return self.take(are_latest(self.left_out))

    def outputs(self, n_jobs: int | None = 1) -> NDArray[np.float64]:
        if self.left_out is None:
            return self.model.ensemble.outputs(self.inputs, n_jobs)
        with Threads(n_jobs) as threads:
            return self.model.ensemble.out_of_bag_outputs(self.inputs, self.left_out, threads)

    def predictions(self, n_jobs: int | None = 1) -> NDArray[np.float64]:
        return self.model.from_outputs(self.outputs(n_jobs))

    def row_losses(self, predictions: NDArray[np.float64]) -> NDArray[np.float64]:
        """In the scaled target's units."""
        target = self.model.target
        outputs = target.scaled(predictions.reshape(len(self), -1))
        return target.loss.row_losses(outputs, target.scaled(self.targets))

    def loss(self, predictions: NDArray[np.float64]) -> float:
        """In the units of `oob_loss_`."""
        mean = np.average(self.row_losses(predictions), weights=self.weights)
        return float(self.model.target.loss.metric(mean, self.model.target.scale))


def read_sample(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Sample:
    """Any labelled rows. The training table is known by its fingerprint, and keeps its out-of-bag rows."""
    inputs = model.encode(X)
    n_rows = inputs.n_rows
    targets, weights = read_targets(model, y, n_rows), inputs.totals(read_weights(sample_weight, n_rows))
    targets = targets / inputs.exposures if inputs.exposures.size else targets
    is_own = n_rows == model.info.n_rows and table_fingerprint(inputs, targets) == model.info.fingerprint
    return sample_of(model, inputs, targets, weights, is_own)


def sample_of(
    model: Model, inputs: Inputs, targets: NDArray[Any], weights: NDArray[np.float64], is_own: bool
) -> Sample:
    """`is_own` says that these are the model's training rows."""
    left_out, usable, n_rows = None, weights > 0, inputs.n_rows
    if is_own:
        left_out = model.info.left_out
        usable &= left_out.any(axis=0)
    if not usable.any():
        raise ValueError(
            "There are no out-of-bag rows: no bag left out a row that has a weight. Fit with more "
            "estimators, and pass the sample_weight of the fit."
        )
    sample = Sample(model, np.arange(n_rows), inputs, targets, weights / weights.max(), left_out)
    return sample if usable.all() else sample.take(usable)


def training_sample(model: Model, X: Any, y: Any, sample_weight: Any = None) -> Sample:
    sample = read_sample(model, X, y, sample_weight)
    if sample.left_out is None:
        raise ValueError(
            f"X and y are not the table that this model was fitted on. Pass the same {model.info.n_rows:,} "
            "rows, unchanged and in the same order: only for them is it known which bags left them out."
        )
    return sample


def read_targets(model: Model, y: Any, n_rows: int) -> NDArray[Any]:
    if y is not None and np.asarray(y).shape[1:] == (1,):  # as `fit` allows
        y = as_unmasked(y)[:, 0]
    if model.target.classes is None:
        return read_numbers(y, n_rows)
    labels, codes = read_labels(y, n_rows)
    positions = {label: position for position, label in enumerate(model.target.classes.tolist())}
    try:
        return np.array([positions[label] for label in labels.tolist()])[codes]
    except KeyError as error:
        raise ValueError(
            f"y holds {error}, which is not a class that this model was fitted on. Use the labels of the fit."
        ) from None
