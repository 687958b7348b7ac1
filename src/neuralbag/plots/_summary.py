"""Many rows' Shapley values, column by column."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inspection.explanations import one_output
from ._drawing import axes_or_new, literal, model_of

_MOST_ROWS, _BINS = 500, 60


class SummaryDisplay:
    """A dot for each row's Shapley value in each column, coloured by how high its cell is.

    Parameters
    ----------
    values : ndarray of shape (n_rows, n_features)
    data : ndarray of shape (n_rows, n_features)
        The cells. Those that are no numbers, or are missing, are drawn grey.
    names : sequence of str
    output : str, default="prediction"
        What is explained, for the axis.
    top : int, default=15
        The most columns to draw, by their mean absolute value.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    dots_ : list of matplotlib PathCollection
        From the most important column down.

    Examples
    --------
    >>> from sklearn.datasets import make_friedman1
    >>> from neuralbag import NeuralBagRegressor
    >>> X, y = make_friedman1(200, random_state=0)
    >>> model = NeuralBagRegressor(random_state=0).fit(X, y)
    >>> SummaryDisplay.from_estimator(model, X[:50]).values.shape
    (50, 10)
    """

    def __init__(
        self,
        values: NDArray[np.float64],
        data: NDArray[Any],
        names: Sequence[str],
        *,
        output: str = "prediction",
        top: int = 15,
    ) -> None:
        self.values, self.data, self.names, self.output, self.top = values, data, names, output, top

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        background: Any = None,
        label: Any = None,
        top: int = 15,
        ax: Any = None,
    ) -> Self:
        """Draw up to 500 rows of `X`.

        `label` is the class: by default the second of two, or the likeliest of more.
        """
        model = model_of(estimator)
        rows = np.sort(np.random.default_rng(0).permutation(model.encode(X).n_rows)[:_MOST_ROWS])
        found, output = one_output(model, X, rows, background, label, estimator.n_jobs)
        return cls(found["values"], found.display_data, found.feature_names, output=output, top=top).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        from matplotlib import colormaps

        order = np.argsort(-np.abs(self.values).mean(axis=0), kind="stable")[: self.top]
        self.ax_ = ax = axes_or_new(ax, height=1.2 + 0.36 * len(order))
        self.figure_, self.dots_ = ax.figure, []
        style = {"cmap": colormaps["coolwarm"].with_extremes(bad="0.45"), "vmin": 0, "vmax": 1, "s": 9}
        for place, j in enumerate(order):
            values, ranks = self.values[:, j], _ranks(self.data[:, j])
            self.dots_.append(
                ax.scatter(values, place + _swarm(values), c=ranks, plotnonfinite=True, **style)
            )
        ax.axvline(0, color="0.6", linewidth=1, zorder=0)
        ax.set_yticks(range(len(order)), [literal(self.names[j]) for j in order])
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=5)
        ax.set(xlabel=f"effect on the {literal(self.output, 40)}", ylim=(len(order) - 0.4, -0.6))
        ax.figure.colorbar(self.dots_[0], ax=ax, aspect=40).set_ticks([0, 1], labels=["low", "high"])
        return self


def _ranks(cells: NDArray[Any]) -> NDArray[np.float64]:
    """From 0 to 1, so that no outlier takes the colours for itself; NaN for what is no number."""
    numbers = np.array([np.nan if isinstance(cell, str) else cell for cell in cells], np.float64)
    ordered = np.sort(numbers[~np.isnan(numbers)])
    middles = (ordered.searchsorted(numbers) + ordered.searchsorted(numbers, "right")) / 2
    return np.where(np.isnan(numbers), np.nan, middles / max(len(ordered), 1))


def _swarm(values: NDArray[np.float64]) -> NDArray[np.float64]:
    """Offsets that spread the dots as widely as they are crowded."""
    bins = (_BINS * (values - values.min()) / (np.ptp(values) or 1)).astype(np.intp)
    counts = np.bincount(bins)
    return np.random.default_rng(0).uniform(-0.38, 0.38, len(values)) * (counts[bins] - 1) / counts.max()
