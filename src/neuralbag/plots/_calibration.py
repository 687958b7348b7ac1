"""Stated probabilities against what happened."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._inspection.sample import Sample, read_sample
from ._drawing import axes_or_new, literal, model_of

_MOST_ROWS, _FEW_ROWS, _BINS, _Z = 100_000, 4.5, 10, 1.645


class CalibrationDisplay:
    """How often something happened, by its stated probability, in tenths, with 90% Wilson intervals.

    With two classes the event is the class that has a threshold, or else the rarer.
    With more, it is that the likeliest class is right.

    Parameters
    ----------
    prob_pred, prob_true : ndarray of shape (n_bins,)
        The mean probability and the observed share, in each bin that has rows.
    counts : ndarray of shape (n_bins,)
        Rows in each bin; under weights, their effective number.
    label : default=None
        The class; None stands for each row's likeliest.
    out_of_bag : bool, default=False
        Whether these are out-of-bag probabilities of training rows.

    Attributes
    ----------
    figure_, ax_ : matplotlib Figure and Axes

    Examples
    --------
    >>> from sklearn.datasets import load_breast_cancer
    >>> from neuralbag import NeuralBagClassifier
    >>> X, y = load_breast_cancer(return_X_y=True)
    >>> model = NeuralBagClassifier(random_state=0).fit(X, y)
    >>> round(CalibrationDisplay.from_estimator(model, X, y).counts.sum())
    569
    """

    def __init__(
        self,
        prob_pred: NDArray[np.float64],
        prob_true: NDArray[np.float64],
        counts: NDArray[np.float64],
        *,
        label: Any = None,
        out_of_bag: bool = False,
    ) -> None:
        self.prob_pred, self.prob_true, self.counts = prob_pred, prob_true, counts
        self.label, self.out_of_bag = label, out_of_bag

    @classmethod
    def from_estimator(
        cls, estimator: Any, X: Any, y: Any, *, sample_weight: Any = None, ax: Any = None
    ) -> Self:
        """Draw a classifier on new rows or, out of bag, on its training table."""
        sample = read_sample(model_of(estimator, classes=True), X, y, sample_weight)
        sample = sample.like_new_rows().subsample(_MOST_ROWS)
        return cls._of(sample, sample.predictions(estimator.n_jobs)).plot(ax)

    @classmethod
    def _of(cls, sample: Sample, predictions: NDArray[np.float64]) -> Self:
        classes, weights = sample.model.target.classes, sample.weights
        assert classes is not None
        events, label = predictions.argmax(axis=1), None
        if len(classes) == 2:
            events[:] = sample.model.positive
            label = classes.tolist()[events[0]]
        stated = predictions[np.arange(len(events)), events]
        bins = np.unique(np.minimum(stated * _BINS // 1, _BINS - 1), return_inverse=True)[1]
        totals = np.bincount(bins, weights)
        shares = weights / totals[bins]
        means: list[Any] = [
            np.bincount(bins, shares * value) for value in (stated, sample.targets == events, shares)
        ]
        return cls(means[0], means[1], 1 / means[2], label=label, out_of_bag=sample.left_out is not None)

    def plot(self, ax: Any = None) -> Self:
        """Draw on `ax`, or on a new figure."""
        self.ax_ = ax = axes_or_new(ax)
        self.figure_, share, pull = ax.figure, np.clip(self.prob_true, 0, 1), _Z**2 / self.counts
        centre = (share + pull / 2) / (1 + pull)
        reach = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
        ax.plot([0, 1], [0, 1], color="0.4", linewidth=1, linestyle="--", label="perfect")
        bounds = centre - reach, centre + reach
        ax.vlines(self.prob_pred, *bounds, color="C0", alpha=0.35, linewidth=3, label="90% interval")
        sure = self.counts > _FEW_ROWS  # a bin of one row would send the line to an edge
        ax.plot(self.prob_pred[sure], self.prob_true[sure], "o-", color="C0", linewidth=1.2, markersize=5)
        ax.plot(self.prob_pred[~sure], self.prob_true[~sure], ".", color="C0", alpha=0.5)
        event = "the likeliest class" if self.label is None else f"“{literal(self.label)}”"
        ax.set(
            xlabel=f"probability of {event}" + ", out of bag" * self.out_of_bag,
            ylabel="share of rows that had it",
            xlim=(-0.03, 1.03),
            ylim=(-0.03, 1.03),
        )
        ax.legend(loc="upper left", fontsize="small")
        return self
