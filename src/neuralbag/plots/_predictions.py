"""Predicted against actual, with intervals."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inspection.sample import Sample, read_sample
from ._drawing import axes_or_new, literal, model_of

_MOST_ROWS, _MOST_DOTS, _MOST_BARS = 10_000, 600, 120


class PredictionDisplay:
    """Actual values against predicted ones, with prediction intervals. Rows outside theirs stand out.

    Parameters
    ----------
    actual, predicted : ndarray of shape (n_rows,)
        Up to 600 rows are drawn, and up to 120 of their intervals.
    intervals : ndarray of shape (n_rows, 2), default=None
    level : float, default=0.9
    weights : ndarray of shape (n_rows,), default=None
    name : str, default=None
        The target's name, for the axes.
    out_of_bag : bool, default=False
        Whether these are out-of-bag predictions of training rows.

    Attributes
    ----------
    coverage : float or None
        The share of all the rows that lie inside their intervals.
    figure_, ax_ : matplotlib Figure and Axes

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from neuralbag import NeuralBagRegressor
    >>> X, y = make_friedman1(300, noise=1, random_state=0)
    >>> model = NeuralBagRegressor(random_state=0).fit(X, y)
    >>> PredictionDisplay.from_estimator(model, X, y).out_of_bag
    True
    """

    def __init__(
        self,
        actual: NDArray[np.float64],
        predicted: NDArray[np.float64],
        intervals: NDArray[np.float64] | None = None,
        *,
        level: float = 0.9,
        weights: NDArray[np.float64] | None = None,
        name: str | None = None,
        out_of_bag: bool = False,
    ) -> None:
        self.actual, self.predicted, self.intervals = actual, predicted, intervals
        self.level, self.weights, self.name, self.out_of_bag = level, weights, name, out_of_bag

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        level: float | None = 0.9,
        sample_weight: Any = None,
        ax: Any = None,
    ) -> Self:
        """Draw a regressor on new rows or, out of bag, on its training table. No `level`, no intervals."""
        sample = read_sample(model_of(estimator, classes=False), X, y, sample_weight)
        return cls._of(sample.like_new_rows(), level, estimator.n_jobs).plot(ax)

    @classmethod
    def _of(cls, sample: Sample, level: float | None, n_jobs: int | None, most: int = _MOST_ROWS) -> Self:
        sample, model = sample.subsample(most), sample.model
        outputs, intervals, out_of_bag = sample.outputs(n_jobs), None, sample.left_out is not None
        predicted = model.from_outputs(outputs)
        if level is not None:
            spread = model.spread(sample.inputs, n_jobs)._replace(centres=outputs[:, 0])
            intervals = model.predict_interval(sample.inputs, level, n_jobs=n_jobs, spread=spread)
        actual, predicted = map(sample.inputs.totals, (sample.targets, predicted))
        # An interval's level is a share of the rows, whatever their exposures.
        weights = sample.weights / sample.inputs.totals(np.ones(len(sample)))
        about: Any = {"weights": weights, "name": model.target.name, "out_of_bag": out_of_bag}
        return cls(actual, predicted, intervals, level=level or 0.9, **about)

    @property
    def _inside(self) -> NDArray[np.bool_]:
        lower, upper = (-np.inf, np.inf) if self.intervals is None else self.intervals.T
        return (lower <= self.actual) & (self.actual <= upper)

    @property
    def coverage(self) -> float | None:
        return None if self.intervals is None else float(np.average(self._inside, weights=self.weights))

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_ = ax.figure
        rows = np.random.default_rng(0).permutation(len(self.actual))[:_MOST_DOTS]
        inside, outside = rows[self._inside[rows]], rows[~self._inside[rows]]
        dots = {"markersize": 3.5, "markeredgewidth": 0, "zorder": 3}
        x, y = _drawn_in(self.predicted[rows], self.predicted), _drawn_in(self.actual[rows], self.actual)
        moved = (x != self.predicted) | (y != self.actual)
        inside, outside, far = inside[~moved[inside]], outside[~moved[outside]], rows[moved[rows]]
        ax.plot(x[inside], y[inside], "o", color="C0", alpha=0.6, **dots)
        if self.intervals is not None:
            some, label = rows[:_MOST_BARS], f"{self.level * 100:g}% interval"
            ax.vlines(x[some], *self.intervals[some].T, color="C0", alpha=0.22, label=label)
            label = f"outside it: {1 - (self.coverage or 0):.1%} of rows"
            ax.plot(x[outside], y[outside], "D", color="C1", label=label, **dots)
        if far.size:
            ax.plot(x[far], y[far], "x", color="C3", markersize=5, label="far off, drawn at the edge")
        if self.intervals is not None or far.size:
            ax.legend(loc="upper left", fontsize="small")
        ends = x[rows].min(), x[rows].max()
        low, high = min(y[rows].min(), ends[0]), max(y[rows].max(), ends[1])
        if high - low > 1e-9 * abs(high):  # or the widest interval would set the scale
            ax.set_ylim(low - 0.06 * (high - low), high + 0.12 * (high - low))
        ax.plot(ends, ends, color="0.25", linewidth=1, zorder=4)
        name = literal(self.name or "value")
        ax.set(xlabel=f"predicted {name}" + ", out of bag" * self.out_of_bag, ylabel=f"actual {name}")
        ax.locator_params(nbins=6)
        return self


def _drawn_in(shown: NDArray[np.float64], values: NDArray[np.float64]) -> NDArray[np.float64]:
    """`values`, kept so near to the bulk of those `shown` that outliers cannot stretch the axis."""
    low, high = np.quantile(shown, 0.02, method="higher"), np.quantile(shown, 0.98, method="lower")
    return np.clip(values, 2 * low - high, 2 * high - low) if high > low else values
