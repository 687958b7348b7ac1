"""Permutation importance by column."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inspection.importance import oob_importance
from .._model.info import loss_name
from ._drawing import axes_or_new, literal, model_of


class ImportanceDisplay:
    """The rise in the out-of-bag loss when a column is shuffled: its mean and standard deviation.

    Parameters
    ----------
    importances : ndarray of shape (n_features, n_repeats)
    names : sequence of str
    loss : str, default="loss"
        The loss's name, for the axis.
    top : int, default=15
        The most columns to draw.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    bars_ : matplotlib BarContainer
        From the most important column down.

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from neuralbag import NeuralBagClassifier
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> model = NeuralBagClassifier(random_state=0).fit(X, y)
    >>> ImportanceDisplay.from_estimator(model, X, y).importances.shape
    (4, 5)
    """

    def __init__(
        self, importances: NDArray[np.float64], names: Sequence[str], *, loss: str = "loss", top: int = 15
    ) -> None:
        self.importances, self.names, self.loss, self.top = importances, names, loss, top

    @classmethod
    def from_estimator(
        cls,
        estimator: Any,
        X: Any,
        y: Any,
        *,
        sample_weight: Any = None,
        n_repeats: int = 5,
        random_state: Any = 0,
        top: int = 15,
        ax: Any = None,
    ) -> Self:
        """Draw a fitted model's `oob_importance`. `X` and `y` are its training table."""
        model = model_of(estimator)
        found = oob_importance(model, X, y, n_repeats, random_state, estimator.n_jobs, sample_weight)
        names = [column.name for column in model.encoding.columns]
        return cls(found.importances, names, loss=loss_name(model.target.loss), top=top).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        means, spreads = self.importances.mean(axis=1), self.importances.std(axis=1)
        order = np.argsort(-means, kind="stable")[: self.top]
        self.ax_ = ax = axes_or_new(ax, height=1.2 + 0.36 * len(order))
        self.figure_, places = ax.figure, np.arange(len(order))
        whiskers = {"elinewidth": 1, "ecolor": "0.2"}
        self.bars_ = ax.barh(places, means[order], 0.7, xerr=spreads[order], error_kw=whiskers)
        ax.set_yticks(places, [literal(self.names[position]) for position in order])
        ax.tick_params(axis="y", length=0)
        ax.locator_params(axis="x", nbins=5)
        ax.set(xlabel=f"rise in {self.loss} when shuffled", ylim=(len(order) - 0.4, -0.6))
        return self
