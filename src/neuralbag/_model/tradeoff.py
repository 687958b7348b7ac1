"""What a threshold would flag among the out-of-bag rows: enough to choose one again, without those rows."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .._losses.classes import ranked_counts
from .._oob.calibration import GRID, Quantiles
from .threshold import Costs, Rule

_USUAL_LINES = np.concatenate([np.arange(101) / 100, GRID, [np.nextafter(1, 2)]])

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Tradeoff:
    """A *line* is a probability of the second of two classes. The first is 0, which all rows reach."""

    lines: Floats  # (n_lines,), rising
    of_all: Floats  # (2, n_lines): the share of the weight that is in rows of each class which reach the line
    of_estimate: Floats  # the same among the rows that stand for new ones
    n_rows: tuple[int, int]  # of each class
    accuracy: float  # to expect without a threshold

    def best(self, rule: Rule, positive: int) -> float:
        """A probability of the `positive` class. Where several are as good, the middle one."""
        probabilities, found, false = self._flagged(self.of_all, positive)
        if isinstance(rule, Costs):
            share = 1 / (1 + rule.false_positive / rule.false_negative)
            gains = share * found - (1 - share) * false
        elif rule == "f1":
            gains = found / np.maximum(found + false + found[0], 1e-300)
        else:
            gains = found / (found[0] or 1) - false / (false[0] or 1)
        best = np.flatnonzero(gains >= gains.max() - 1e-14)
        return float(np.clip(probabilities[best[len(best) // 2]], 0, 1))

    def outcome(self, probability: float, positive: int) -> tuple[float, float, float]:
        """Of new rows, the shares that are positive, rightly flagged and wrongly flagged."""
        probabilities, found, false = self._flagged(self.of_estimate, positive)
        at_line = (float(np.interp(probability, probabilities, shares)) for shares in (found, false))
        return float(found[0]), next(at_line), next(at_line)

    def _flagged(self, shares: Floats, positive: int) -> tuple[Floats, Floats, Floats]:
        """Rising probabilities of the positive class, and the positive and other rows that reach each."""
        if positive:
            return self.lines, shares[1], shares[0]
        below = (shares[:, :1] - shares)[:, ::-1]
        return 1 - self.lines[::-1], below[0], below[1]

    def fits(self) -> bool:
        arrays = self.lines, self.of_all, self.of_estimate
        return bool(
            self.of_all.shape == self.of_estimate.shape == (2, self.lines.size)
            and self.lines.ndim == 1 < len(self.lines)
            and all(((array >= 0) & (array < 1.001)).all() for array in arrays)
        )


def learn_tradeoff(
    scores: Floats,
    targets: NDArray[np.intp],
    weights: Floats,
    for_estimate: NDArray[np.bool_],
    also: float,
    accuracy: float,
) -> Tradeoff:
    """From the second class's out-of-bag probabilities. Figures are exact at the line `also`."""
    distinct, found, false = ranked_counts(scores, targets == 1, weights)
    edges = np.concatenate([[1], distinct, [0]])
    corners = _hull(np.append(0, false), np.append(0, found))
    above, below = edges[corners], edges[corners + 1]
    halfway = np.minimum(np.maximum((above + below) / 2, np.nextafter(below, 1)), above)
    lines = np.unique(np.concatenate([halfway, _USUAL_LINES, [also]]))
    places = targets * len(lines) + lines.searchsorted(scores, "right") - 1

    def reaching(own: Floats) -> Floats:
        between = np.bincount(places, own / own.sum(), 2 * len(lines)).reshape(2, -1)
        return between[:, ::-1].cumsum(axis=1)[:, ::-1].copy()

    first, second = np.bincount(targets, minlength=2).tolist()
    return Tradeoff(lines, reaching(weights), reaching(weights * for_estimate), (first, second), accuracy)


def _hull(x: Floats, y: Floats) -> NDArray[np.intp]:
    """The corners of a ROC curve's convex hull. Whatever the rule, its best line is at one of them."""
    kept = np.flatnonzero(np.append(True, (np.diff(x) > 0) | (np.diff(y) > 0)))
    while True:
        dx, dy = np.diff(x[kept]), np.diff(y[kept])
        if not (inner := dy[:-1] * dx[1:] <= dy[1:] * dx[:-1]).any():
            return kept
        kept = np.delete(kept, np.flatnonzero(inner) + 1)


def tradeoff_from_quantiles(by_class: tuple[Quantiles, ...], share_of_second: float | None) -> Tradeoff:
    """Nearly the same for a file of format 1 or 2, from what it keeps for sets."""
    lines, (first, second, _) = np.unique(_USUAL_LINES), by_class
    share = second.n_rows / (first.n_rows + second.n_rows) if share_of_second is None else share_of_second
    reaching = [
        1 - np.interp(lines - 1, first.values, GRID, 0, 1),
        np.interp(-lines, second.values, GRID, 0, 1),
    ]
    shares = np.where(lines == 0, 1, reaching) * [[1 - share], [share]]
    wrong, found = shares[:, lines.searchsorted(0.5)]
    return Tradeoff(lines, shares, shares, (first.n_rows, second.n_rows), float(1 - share - wrong + found))
