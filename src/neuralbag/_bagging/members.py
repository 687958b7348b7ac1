"""Fit any scikit-learn estimator on one bootstrap sample, and read its predictions."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn import config_context
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
from sklearn.tree import DecisionTreeClassifier, DecisionTreeRegressor
from sklearn.utils import _safe_indexing, column_or_1d
from sklearn.utils.validation import has_fit_parameter

from .._oob.bags import draw_bags


@dataclass(frozen=True, eq=False)
class Voting:
    """How members' answers become rows of numbers that can be averaged."""

    labels: NDArray | None  # the sorted classes as members know them; None for regression
    hard: bool = False

    def outputs(self, member: Any, X: Any) -> NDArray:
        """(n_rows, n_outputs), with a column also for classes that the member never saw."""
        if self.labels is None:
            return np.asarray(member.predict(X), np.float64).reshape(-1, 1)
        if self.hard or not hasattr(member, "predict_proba"):
            votes = np.searchsorted(self.labels, np.ravel(member.predict(X)))
            return (votes[:, None] == np.arange(len(self.labels))).astype(np.float64)
        probabilities = np.asarray(member.predict_proba(X), np.float64)
        if probabilities.shape[1] == len(self.labels):
            return probabilities
        outputs = np.zeros((len(probabilities), len(self.labels)))
        outputs[:, np.searchsorted(self.labels, member.classes_)] = probabilities
        return outputs


@dataclass(frozen=True, eq=False)
class MemberTrainer:
    """All that a worker needs. Member i depends on `seed` and i alone, so `n_jobs` cannot change it."""

    estimator: Any  # None for the default tree
    X: Any
    targets: NDArray  # (n_rows,) floats or class codes
    weights: NDArray[np.float64]  # (n_rows,)
    drawn_from: NDArray[np.intp]  # (n_counted,) the rows of positive weight; the others are always left out
    units: NDArray[np.intp]  # (n_counted,)
    voting: Voting
    seed: int

    def train(self, index: int) -> tuple[Any, NDArray[np.intp], NDArray]:
        """The fitted member, the rows that it left out, and its outputs for them."""
        rng = np.random.default_rng([self.seed, index])
        counts = np.zeros(len(self.targets), np.uint8)
        counts[self.drawn_from] = draw_bags("bootstrap", 1, self.units, None, 2, rng).counts[0]
        rows, left_out = np.flatnonzero(counts), np.flatnonzero(counts == 0)
        fit = self._fit_tree if self.estimator is None else self._fit_clone
        estimator = fit(rows, counts[rows], rng)
        return estimator, left_out, self.voting.outputs(estimator, _take_rows(self.X, left_out))

    def _fit_tree(self, rows: NDArray[np.intp], counts: NDArray, rng: np.random.Generator) -> Any:
        X, y, weights = self.X[rows], self.targets[rows], self.weights[rows]
        weights = counts * (weights / weights.max())
        seed = int(rng.integers(2**31))
        if self.voting.labels is not None:
            return DecisionTreeClassifier(random_state=seed).fit(X, y, weights)
        # A tree's sums of squares cancel under a large offset, and it never splits a tiny variance.
        centre = np.sort(y)[len(y) // 2]
        distances = np.sort(np.abs(y[y != centre] - centre))
        # The usual distance, so that an outlier does not flatten the rest; but its square must be finite.
        spread = max(distances[len(distances) // 2], 1e-100 * distances[-1]) if distances.size else 1.0
        tree = DecisionTreeRegressor(random_state=seed).fit(X, (y - centre) / spread, weights)
        tree.tree_.value[...] = tree.tree_.value * spread + centre
        return tree

    def _fit_clone(self, rows: NDArray[np.intp], counts: NDArray, rng: np.random.Generator) -> Any:
        estimator = clone(self.estimator)
        seeded = sorted(name for name in estimator.get_params() if name.split("__")[-1] == "random_state")
        estimator.set_params(**{name: int(rng.integers(2**31)) for name in seeded})
        weights = counts * self.weights[rows]
        if has_fit_parameter(estimator, "sample_weight"):
            options = {"sample_weight": weights}
        else:  # repeat the bag's rows in proportion to their weights; the left-out rows stay the same
            ends = np.cumsum(weights / weights.sum() * counts.sum()) + rng.uniform(0.001, 0.999)
            rows, options = np.repeat(rows, np.diff(ends.astype(np.intp), prepend=0)), {}
        y = self.targets[rows]
        if self.voting.labels is not None:
            if y.min() == y.max():  # many classifiers refuse a single class
                estimator, options = DummyClassifier(), {}
            y = self.voting.labels[y]
        # The weights are the draw itself, so they must reach a wrapped estimator without its requesting them.
        with config_context(enable_metadata_routing=False):
            estimator.fit(_take_rows(self.X, rows), y, **options)
        return estimator


def _take_rows(X: Any, rows: NDArray[np.intp]) -> Any:
    return X.take(rows, axis=0) if type(X) is np.ndarray else _safe_indexing(X, rows)


def flat_target(y: Any) -> Any:
    """A target given as one column is accepted with a warning, as in scikit-learn."""
    return column_or_1d(y, warn=True) if np.asarray(y).ndim == 2 else y


def is_hard(voting: str) -> bool:
    if voting not in ("soft", "hard"):
        raise ValueError(f"voting={voting!r} is unknown. Use 'soft' or 'hard'.")
    return voting == "hard"
