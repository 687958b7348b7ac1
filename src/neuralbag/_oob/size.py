"""How many members an ensemble needs: the out-of-bag curve over size, and two rules that read it."""

from array import array
from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike, NDArray

from .._utils.counts import is_count

_TIE = 1e-12
# On clean tables R∞ nears zero and the size would explode, so it counts as at least this share of a
# constant guess's loss. Labels are all but settled at 5%; numbers are still off by a fifth of their spread.
_CLASS_FLOOR, _NUMBER_FLOOR = 0.05, 0.001


@dataclass(frozen=True, eq=False)
class SizeCurve:
    """Out-of-bag figures after 1, 2, ... members: entry i is for i + 1, and NaN until rows can tell.

    Attributes
    ----------
    score : ndarray of shape (n_sizes,)
        Accuracy or R², over the rows left out at least once.
    loss : ndarray of shape (n_sizes,)
        Brier loss (summed over classes), or the squared loss or another `loss`, over the same rows.
    variance : ndarray of shape (n_sizes,)
        V, the variance between members, over the rows left out at least twice.
    limit : ndarray of shape (n_sizes,)
        R∞, the estimated loss of an infinite ensemble. One of M members has R∞ + V / M.
    constant_loss : float
        The loss of the best constant guess.
    n_classes : int
        0 for regression.
    unit : float
        Losses are in this unit, squared. It is 1 unless the target's squares would leave float64.
    """

    score: NDArray[np.float64]
    loss: NDArray[np.float64]
    variance: NDArray[np.float64]
    limit: NDArray[np.float64]
    constant_loss: float
    n_classes: int
    unit: float = 1.0

    def __len__(self) -> int:
        return len(self.score)


@dataclass(frozen=True)
class Decision:
    """A rule's answer: keep `size` members, which it could tell after seeing `stopped_at`."""

    size: int
    stopped_at: int


class SizeTracker:
    """Builds a `SizeCurve` member by member, touching only the rows that each one left out.

    `targets` are floats with `n_classes=0`, else class codes. Rows of weight 0 count for nothing.
    With another `pointwise` loss than the squared one, V is what a member loses over the mean of them all.
    """

    def __init__(
        self,
        targets: NDArray,
        weights: NDArray | None,
        n_classes: int,
        pointwise: Callable[..., NDArray] | None = None,
    ) -> None:
        n_rows, self._pointwise, self._raw_targets = len(targets), pointwise, targets
        weights = np.ones(n_rows) if weights is None else weights.astype(np.float64) / weights.max()
        self._weights = weights / weights.sum()
        self._n_classes = n_classes
        self._centre, self._unit = 0.0, 1.0
        if n_classes:
            self._targets: NDArray = targets.astype(np.intp)
            shares = np.bincount(self._targets, self._weights)
            self._constant_loss = float(shares @ (shares.sum() - shares))
        else:
            self._targets = self._centre_targets(targets.astype(np.float64))
            self._constant_loss = float(self._weights @ (self._targets - self._weights @ self._targets) ** 2)
        self._counts = np.zeros(n_rows)
        self._sums = np.zeros((n_rows, max(n_classes, 1)))
        self._squares = np.zeros(n_rows)  # or the members' own losses
        # Each row's share of the totals in `_row_terms`, kept so that a member can replace it.
        self._terms = np.zeros((n_rows, 8))
        self._totals = np.zeros(8)
        self._history = array("d")

    def _centre_targets(self, targets: NDArray[np.float64]) -> NDArray[np.float64]:
        """Sums of squares lose every digit to a large offset, so they are taken about the median."""
        counted = self._weights > 0
        self._centre = float(np.quantile(targets[counted], 0.5, method="lower"))
        targets = np.where(counted, targets - self._centre, 0.0)
        spread = float(np.abs(targets).max())
        if spread > 1e100 or 0 < spread < 1e-100:
            self._unit = spread
        return targets / self._unit

    def add(self, rows: NDArray[np.integer], predictions: NDArray) -> None:
        """Count one member: its predictions (len(rows), n_outputs) for the distinct rows it left out."""
        predictions = np.asarray(predictions, np.float64).reshape(len(rows), self._sums.shape[1])
        own = self._pointwise(predictions[:, 0], self._raw_targets[rows]) if self._pointwise else None
        if not self._n_classes:
            predictions = (predictions - self._centre) / self._unit
        own = np.einsum("ij,ij->i", predictions, predictions) if own is None else own
        self._counts[rows] = counts = self._counts[rows] + 1
        self._sums[rows] = sums = self._sums.take(rows, axis=0) + predictions
        self._squares[rows] = squares = self._squares[rows] + own
        terms = self._row_terms(rows, counts, sums, squares)
        self._totals += np.einsum("i,ij->j", self._weights[rows], terms - self._terms.take(rows, axis=0))
        self._terms[rows] = terms
        self._history.extend(self._figures())

    def _row_terms(self, rows: NDArray, counts: NDArray, sums: NDArray, squares: NDArray) -> NDArray:
        """(n_rows, 8): out once, squared error, two terms of the score, out twice, s², R∞, loss."""
        targets, mean_square = self._targets[rows], np.einsum("ij,ij->i", sums, sums) / counts**2
        if self._n_classes:
            error = mean_square - 2 * sums[np.arange(len(sums)), targets] / counts + 1
            first = second = sums.argmax(axis=1) == targets
        else:
            error = (sums[:, 0] / counts - targets) ** 2
            first, second = targets, targets**2
        twice, loss = counts > 1, error
        if self._pointwise:
            means = sums[:, 0] / counts * self._unit + self._centre
            loss = mean_square = self._pointwise(means, self._raw_targets[rows])
        variance = twice * (squares - counts * mean_square) / np.maximum(counts - 1, 1)
        limit = twice * (loss - variance / counts)
        return np.column_stack((np.ones(len(counts)), error, first, second, twice, variance, limit, loss))

    def _figures(self) -> tuple[float, float, float, float]:
        once, error, first, second, twice, variance, limit, own = self._totals.tolist()
        once, twice = once or np.nan, twice or np.nan
        loss = max(error / once, 0.0)
        if self._n_classes:
            score = min(max(first / once, 0.0), 1.0)
        elif (spread := second / once - (first / once) ** 2) <= _TIE * second / once:
            # Equal targets have no R². As in scikit-learn it is 1 if they are met, here up to rounding.
            score = float(loss**0.5 * self._unit <= _TIE * abs(self._centre))
        else:
            score = 1 - loss / spread
        return score, max(own / once, 0.0), max(variance / twice, 0.0), limit / twice

    def curve(self) -> SizeCurve:
        """The curve so far."""
        score, loss, variance, limit = np.array(self._history).reshape(-1, 4).T.copy()
        return SizeCurve(score, loss, variance, limit, self._constant_loss, self._n_classes, self._unit)

    def predictions(self) -> NDArray[np.float64]:
        """Each row's mean out-of-bag prediction (n_rows, n_outputs); NaN where no member left it out."""
        counts = np.where(self._counts > 0, self._counts, np.nan)
        return self._sums / counts[:, None] * self._unit + self._centre


@dataclass(frozen=True)
class WindowRule:
    """Stop when the smoothed out-of-bag score no longer rises (Banfield et al., 2007).

    Parameters
    ----------
    w_small : int, default=5
        The score is smoothed by a trailing mean over this many sizes.
    w_large : int, default=20
        Sizes are cut into blocks of this many. The rule stops after a block whose highest smoothed
        score is not above the previous block's, and keeps the previous block's best raw score.

    Examples
    --------
    >>> WindowRule(w_small=1, w_large=2).decide([0.6, 0.7, 0.9, 0.8, 0.9, 0.85])
    Decision(size=3, stopped_at=6)
    """

    w_small: int = 5
    w_large: int = 20

    def __post_init__(self) -> None:
        check_count("w_small", self.w_small, 1)
        check_count("w_large", self.w_large, 1)

    def smoothed(self, curve: SizeCurve | ArrayLike) -> NDArray[np.float64]:
        """The trailing mean at each size, over fewer sizes at the start."""
        scores = _scores(curve)
        sums = sliding_window_view(np.pad(scores, (self.w_small, 0)), self.w_small)[1:].sum(axis=1)
        return sums / np.minimum(np.arange(1, len(scores) + 1), self.w_small)

    def block_maxima(self, curve: SizeCurve | ArrayLike) -> NDArray[np.float64]:
        """The highest smoothed score in each whole block."""
        smoothed = self.smoothed(curve)
        return smoothed[: len(smoothed) // self.w_large * self.w_large].reshape(-1, self.w_large).max(axis=1)

    def decide(self, curve: SizeCurve | ArrayLike) -> Decision | None:
        """The first stop on a `SizeCurve` or on plain scores (higher is better), or None to go on."""
        maxima = self.block_maxima(curve)
        level = np.flatnonzero((maxima[1:] <= maxima[:-1] + _TIE) & np.isfinite(maxima[:-1]))
        if not level.size:
            return None
        start = int(level[0]) * self.w_large
        block = _scores(curve)[start : start + self.w_large]
        best = int(np.argmax(block >= block.max() - _TIE))
        return Decision(size=start + best + 1, stopped_at=start + 2 * self.w_large)


@dataclass(frozen=True)
class NoiseRule:
    """Stop at the smallest ensemble whose loss is within `tolerance` of an infinite one's.

    Under squared or Brier loss, M members have risk R∞ + V / M, so M = ceil(V / (tolerance · R∞)).
    V and R∞ are estimated anew after each member, and the rule stops once it has seen M members.

    Parameters
    ----------
    tolerance : float, default=0.01
        The excess loss to accept, as a share of R∞. R∞ counts as at least 5% of a constant guess's loss
        for classes, and 0.1% for numbers.
    pilot : int, default=30
        Members to see before the estimates are trusted. The size chosen may be smaller.

    Examples
    --------
    >>> flat = np.ones(100)
    >>> curve = SizeCurve(flat, flat, variance=flat / 8, limit=flat / 4, constant_loss=1.0, n_classes=0)
    >>> NoiseRule(tolerance=0.01).decide(curve)
    Decision(size=50, stopped_at=50)
    """

    tolerance: float = 0.01
    pilot: int = 30

    def __post_init__(self) -> None:
        tolerance: object = self.tolerance
        if isinstance(tolerance, bool) or not isinstance(tolerance, Real) or not 0 < self.tolerance < np.inf:
            raise ValueError(f"tolerance={tolerance!r} is not a positive number. Use 0.01 for 1%.")
        check_count("pilot", self.pilot, 2)

    def needed(self, curve: SizeCurve) -> NDArray[np.float64]:
        """M as estimated at each size; NaN until a row has been left out twice."""
        if not isinstance(curve, SizeCurve):
            raise ValueError(
                "NoiseRule needs the members' variance, which plain scores lack. "
                "Pass a model's size_curve_, or use WindowRule."
            )
        if curve.constant_loss == 0:  # nothing to learn, and so nothing to average
            return np.ones(len(curve))
        floor = _CLASS_FLOOR if curve.n_classes else _NUMBER_FLOOR
        risk = np.maximum(curve.limit, floor * curve.constant_loss)
        return np.maximum(np.ceil(curve.variance / risk / self.tolerance), 1)

    def decide(self, curve: SizeCurve) -> Decision | None:
        """The first stop on the curve, or None to go on."""
        needed = self.needed(curve)
        sizes = np.arange(1, len(needed) + 1)
        enough = np.flatnonzero((sizes >= self.pilot) & (needed <= sizes))
        return Decision(size=int(needed[enough[0]]), stopped_at=int(enough[0]) + 1) if enough.size else None


def _scores(curve: SizeCurve | ArrayLike) -> NDArray[np.float64]:
    scores = np.asarray(curve.score if isinstance(curve, SizeCurve) else curve, np.float64)
    if scores.ndim != 1:
        raise ValueError(f"The scores have shape {scores.shape}. Give one score for each size.")
    return np.where(np.isnan(scores), -np.inf, scores)


def check_count(name: str, value: object, least: int) -> None:
    if not is_count(value, least):
        raise ValueError(f"{name}={value!r} is not allowed. Use a whole number, at least {least}.")
