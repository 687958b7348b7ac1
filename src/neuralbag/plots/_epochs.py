"""The out-of-bag error by epoch."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._model.info import EpochCurve, loss_name
from .._model.model import Model
from ._drawing import axes_or_new, literal, model_of

_MOST_POINTS = 400  # of a curve; the paper's has 30,000
_MOST_NAMED = 4  # in the legend, which would otherwise hide the curves


class EpochDisplay:
    """Each candidate's out-of-bag loss by epoch, with a dot at the epoch that each bag chose.

    Parameters
    ----------
    curves : sequence of EpochCurve
        A model's `epoch_curves_`.
    choices : sequence of ndarray
        For each candidate, the epochs that its bags kept.
    shares : ndarray of shape (n_candidates,)
        Each candidate's weight in the prediction. One without any is drawn dotted and grey.
    loss : str, default="loss"
        The loss's name, for the axis.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes
    lines_ : list of matplotlib Line2D

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from neuralbag import NeuralBagClassifier
    >>> model = NeuralBagClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    >>> round(float(EpochDisplay.from_estimator(model).shares.sum()), 6)
    1.0
    """

    def __init__(
        self,
        curves: Sequence[EpochCurve],
        choices: Sequence[NDArray[np.float64]],
        shares: NDArray[np.float64],
        *,
        loss: str = "loss",
    ) -> None:
        self.curves, self.choices, self.shares, self.loss = curves, choices, shares, loss

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted model's `epoch_curves_` and the epochs of its `members_`."""
        return cls._of(model_of(estimator)).plot(ax)

    @classmethod
    def _of(cls, model: Model) -> Self:
        curves = model.info.epoch_curves
        choices, shares = [np.empty(0)] * len(curves), np.zeros(len(curves))
        for members in model.ensemble.members:
            choices[members.candidate] = members.epochs
            shares[members.candidate] = members.shares.sum() / model.ensemble.n_bags
        return cls(curves, choices, shares, loss=loss_name(model.target.loss))

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_, self.lines_ = ax.figure, []
        named = np.argsort(-self.shares, kind="stable")[: min(np.count_nonzero(self.shares), _MOST_NAMED)]
        for curve, chosen, share in zip(self.curves, self.choices, self.shares, strict=True):
            shown = np.unique(np.geomspace(1, len(curve.losses), _MOST_POINTS).round().astype(int)) - 1
            if len(curve.losses) <= _MOST_POINTS:
                shown = np.arange(len(curve.losses))
            style = {"linewidth": 1.4} if share else {"linewidth": 1, "linestyle": ":", "color": "0.55"}
            label = f"{share:.0%}: {literal(curve.network, 44, 2)}"
            self.lines_ += ax.plot(curve.epochs[shown], curve.losses[shown], label=label, **style)
            heights = np.interp(chosen, curve.epochs, curve.losses)
            ax.scatter(chosen, heights, s=26, color=self.lines_[-1].get_color(), edgecolor="white", zorder=3)
        ax.set(xlabel="epoch (dots: each bag's choice)", ylabel=f"out-of-bag {self.loss}")
        lines = [self.lines_[candidate] for candidate in named]
        labels = [line.get_label() for line in lines]
        if (idle := np.flatnonzero(self.shares == 0)).size:
            lines, labels = [*lines, self.lines_[idle[0]]], [*labels, f"0%: {idle.size} other candidate(s)"]
        ax.legend(lines, labels, fontsize="x-small", loc="upper right")
        self._zoom(ax)
        return self

    def _zoom(self, ax: Any) -> None:
        """The first epochs, and a candidate that diverged, would flatten the part that matters."""
        later = [curve.losses[len(curve.losses) // 10 :] for curve in self.curves]
        later = [finite for losses in later if (finite := losses[np.isfinite(losses)]).size]
        if later:
            low = min(losses.min() for losses in later)
            high = max(np.median([losses.max() for losses in later]), min(map(np.max, later)), 1.02 * low)
            if high > low:
                ax.set_ylim(low - 0.12 * (high - low), high + 0.8 * (high - low))
