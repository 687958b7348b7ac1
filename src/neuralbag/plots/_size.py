"""The out-of-bag curve over ensemble size."""

from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from .._model.info import loss_name
from .._oob.size import NoiseRule, SizeCurve, WindowRule

_OF_LOGS = "squared log loss"


class SizeDisplay:
    """The out-of-bag score and loss against the number of members, with the size chosen.

    The left panel has the window rule's three curves: raw, smoothed and maximum-filtered. The right
    one has the out-of-bag loss beside the noise model's R∞ + V / M for the whole ensemble, which lies
    lower because only some of the members predict each row.

    Parameters
    ----------
    curve : SizeCurve
        A model's `size_curve_`, or the result of `oob_size_curve`.
    size : int, default=None
        The size to mark.
    window : WindowRule, default=WindowRule()
        Gives the widths of the smoothing and of the maximum filter.
    loss : str, default=None
        For the axis, the name of a loss other than the squared or the Brier loss.

    Attributes
    ----------
    figure_ : matplotlib Figure
    ax_ : ndarray of two matplotlib Axes
    lines_ : dict of matplotlib Line2D
        "raw", "smoothed", "maximum", "loss", "model" and "limit".

    Examples
    --------
    >>> from sklearn.datasets import load_iris
    >>> from neuralbag import AutoBaggingClassifier
    >>> model = AutoBaggingClassifier(random_state=0).fit(*load_iris(return_X_y=True))
    >>> SizeDisplay.from_estimator(model).size == model.n_estimators_
    True
    """

    def __init__(
        self,
        curve: SizeCurve,
        *,
        size: int | None = None,
        window: WindowRule | None = None,
        loss: str | None = None,
    ) -> None:
        self.curve = curve
        self.size = size
        self.window = window or WindowRule()
        self.loss = loss

    @classmethod
    def from_estimator(cls, estimator: Any, *, ax: Any = None) -> Self:
        """Draw a fitted neuralbag model's `size_curve_`, and mark its `n_estimators_`."""
        if not hasattr(estimator, "size_curve_"):
            raise ValueError(
                f"This {type(estimator).__name__} has no size_curve_. Fit it first or, for a scikit-learn "
                "ensemble, use SizeDisplay.from_curve(oob_size_curve(model, X, y))."
            )
        window = estimator.n_estimators if isinstance(estimator.n_estimators, WindowRule) else None
        if hasattr(type(estimator), "_model"):
            return cls._of(estimator._model, window).plot(ax)
        return cls(estimator.size_curve_, size=estimator.n_estimators_, window=window).plot(ax)

    @classmethod
    def _of(cls, model: Any, window: WindowRule | None = None) -> Self:
        loss = model.target.loss
        name = _OF_LOGS if loss.transforms else None if loss.sized_by_squares else loss_name(loss)
        return cls(model.info.size_curve, size=model.ensemble.n_bags, window=window, loss=name)

    @classmethod
    def from_curve(
        cls, curve: SizeCurve, rule: NoiseRule | WindowRule | None = None, *, ax: Any = None
    ) -> Self:
        """Draw a curve, and mark the size that `rule` (by default `NoiseRule()`) chooses, if it stops."""
        decision = (rule or NoiseRule()).decide(curve)
        window = rule if isinstance(rule, WindowRule) else None
        return cls(curve, size=decision.size if decision else None, window=window).plot(ax)

    def plot(self, ax: Any = None) -> Self:
        """Draw on a pair of Axes, or on a new figure."""
        from matplotlib.ticker import MaxNLocator

        if ax is None:
            import matplotlib.pyplot as plt

            _, ax = plt.subplots(1, 2, figsize=(10, 3.8), layout="constrained")
        self.ax_ = np.ravel(ax)
        if len(self.ax_) != 2:
            raise ValueError(f"ax holds {len(self.ax_)} Axes. Pass two, as from plt.subplots(1, 2).")
        self.figure_ = self.ax_[0].figure
        sizes = np.arange(1, len(self.curve) + 1)
        self.lines_ = self._draw_score(self.ax_[0], sizes) | self._draw_loss(self.ax_[1], sizes)
        for panel, corner in zip(self.ax_, ("lower right", "upper right"), strict=True):
            if self.size is not None:
                panel.axvline(self.size, color="C3", linestyle="--", label=f"size chosen: {self.size}")
            panel.set_xlabel("members")
            panel.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
            panel.legend(loc=corner, fontsize="small", framealpha=1)
        return self

    def _draw_score(self, ax: Any, sizes: NDArray) -> dict[str, Any]:
        window, score = self.window, self.curve.score
        smoothed = window.smoothed(score)
        maxima = window.block_maxima(score).repeat(window.w_large)
        lines = {
            "raw": ax.plot(sizes, score, color="0.65", linewidth=1, label="raw")[0],
            "smoothed": ax.plot(sizes, smoothed, color="C0", label=f"smoothed over {window.w_small}")[0],
            "maximum": ax.plot(
                sizes[: len(maxima)],
                maxima,
                color="C1",
                drawstyle="steps-mid",
                label=f"maximum of each {window.w_large}" if maxima.size else None,
            )[0],
        }
        name = "accuracy" if self.curve.n_classes else "R² of the logs" if self.loss == _OF_LOGS else "R²"
        ax.set_ylabel(f"out-of-bag {name}")
        _zoom(ax, score, smoothed)
        return lines

    def _draw_loss(self, ax: Any, sizes: NDArray) -> dict[str, Any]:
        curve = self.curve
        limit = np.full(len(sizes), curve.limit[-1])
        model = limit + curve.variance[-1] / sizes
        lines = {
            "loss": ax.plot(sizes, curve.loss, color="C0", label="out-of-bag")[0],
            "model": ax.plot(sizes, model, color="C2", label="whole ensemble: R∞ + V / M")[0],
            "limit": ax.plot(sizes, limit, color="0.3", linestyle=":", label="infinite ensemble: R∞")[0],
        }
        unit = "" if curve.unit == 1 else f", in units of ({curve.unit:.3g})²"
        ax.set_ylabel(self.loss or ("Brier loss" if curve.n_classes else f"squared loss{unit}"))
        _zoom(ax, curve.loss, model, limit)
        return lines


def _zoom(ax: Any, *curves: NDArray[np.float64]) -> None:
    """Let the first few sizes of a long curve leave the panel; they would flatten the part that matters."""
    shown = np.concatenate([curve[min(len(curve) // 12, 15) :] for curve in curves])
    shown = shown[np.isfinite(shown)]
    if shown.size and (margin := 0.1 * np.ptp(shown)) > 1e-9 * np.abs(shown).max():
        ax.set_ylim(shown.min() - margin, shown.max() + margin)
