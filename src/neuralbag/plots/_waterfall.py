"""One row's reasons, from the background's mean to its prediction."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inspection.cells import number
from .._inspection.explanations import largest_first, one_output, shown
from ._drawing import axes_or_new, literal, model_of


class WaterfallDisplay:
    """How each column moves one row's prediction away from the background's mean.

    Parameters
    ----------
    values : ndarray of shape (n_features,)
        The row's Shapley values.
    base_value : float
    data : sequence of length n_features
        The row's cells.
    names : sequence of str
    output : str, default="prediction"
        What is explained, for the axis.
    top : int, default=10
        The most bars. The last one then stands for all of the other columns.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    bars_ : matplotlib BarContainer
        From the largest down.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from neuralbag import NeuralBagClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = NeuralBagClassifier(random_state=0).fit(X, y)
    >>> WaterfallDisplay.from_estimator(model, X[:1]).output
    'probability of “0”'
    """

    def __init__(
        self,
        values: NDArray[np.float64],
        base_value: float,
        data: Sequence[Any],
        names: Sequence[str],
        *,
        output: str = "prediction",
        top: int = 10,
    ) -> None:
        self.values, self.base_value, self.data, self.names = values, base_value, data, names
        self.output, self.top = output, top

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        *,
        row: int = 0,
        background: Any = None,
        label: Any = None,
        top: int = 10,
        ax: Any = None,
    ) -> Self:
        """Draw one row of `X`, for the class `label`: by default the second of two, or else its likeliest."""
        found, output = one_output(model_of(estimator), X, [row], background, label, estimator.n_jobs)
        parts = found["values"][0], found.base_values[0], found.display_data[0], found.feature_names
        return cls(*parts, output=output, top=top).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        order, rest = largest_first(np.abs(self.values), self.top)
        labels = [f"{literal(self.names[j], 32)} = {literal(shown(self.data[j]), 24, 1)}" for j in order]
        steps = self.values[order]
        if rest.size:
            labels, steps = (
                [*labels, f"{rest.size:,} other columns"],
                np.append(steps, self.values[rest].sum()),
            )
        self.ax_ = ax = axes_or_new(ax, height=1.2 + 0.36 * len(steps))
        self.figure_, places, end = ax.figure, np.arange(len(steps)), self.base_value + steps.sum()
        starts, colours = end - steps.cumsum(), ["C1" if step > 0 else "C0" for step in steps]
        self.bars_ = ax.barh(places, steps, 0.7, left=starts, color=colours)
        for place, start, step in zip(places, starts, steps, strict=True):
            text, right = "+" * int(step > 0) + number(step), max(start, start + step)
            ax.annotate(text, (right, place), (3, 0), textcoords="offset points", va="center", size="small")
        for at, style in [(self.base_value, ":"), (end, "-")]:
            ax.axvline(at, color="0.6", linewidth=1, linestyle=style, zorder=0)
        low, high = min(starts.min(), end), max(starts.max(), end)
        if high - low > 1e-12 * abs(high):
            ax.set_xlim(low - 0.05 * (high - low), high + 0.3 * (high - low))
        ax.set_yticks(places, labels)
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=4)
        span = f"from {number(self.base_value)} to {number(end)}"
        ax.set(xlabel=f"{literal(self.output, 40)}, {span}", ylim=(len(steps) - 0.4, -0.6))
        return self
