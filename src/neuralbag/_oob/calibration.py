"""Out-of-bag calibration: the quantiles behind intervals and the thresholds of sets, at any level."""

from dataclasses import dataclass
from functools import cached_property
from math import ceil
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .rows import ScoredRows

# Shares at which a distribution is kept, closer together in the tails.
GRID = 1 / (1 + np.exp(-np.linspace(-9, 9, 181)))


@dataclass(frozen=True, eq=False)
class Quantiles:
    """The distribution of some out-of-bag scores, without the scores themselves."""

    values: NDArray[np.float64]  # at GRID
    n_rows: int
    n_effective: int  # how many independent rows of equal weight they are worth

    def upper(self, share: float) -> float:
        """What a new score stays under with chance `share`: the conformal rank, among n + 1."""
        return float(np.interp(share * (1 + 1 / self.n_effective), GRID, self.values))

    def reaches(self, share: float) -> bool:
        return self.n_rows >= rows_needed(share)

    def at(self, shares: Any) -> NDArray[np.float64]:
        """Quantiles, each at its conformal rank from the nearer end."""
        return np.interp(shares, self.knots, self.values)

    @cached_property
    def knots(self) -> NDArray[np.float64]:
        """The shares at which `at` gives `values`."""
        n, knots = self.n_effective, GRID.copy()
        knots[GRID > 0.5] = np.maximum(GRID * n / (n + 1), 0.5 + (GRID - 0.5) / 1e4)[GRID > 0.5]
        knots[GRID < 0.5] = 1 - knots[GRID > 0.5][::-1]
        return knots


def rows_needed(level: float) -> int:
    return ceil(level / (1 - level) - 1e-9)


def quantiles_of(scores: NDArray[np.float64], rows: ScoredRows) -> Quantiles:
    weights = rows.sample_weights
    values = np.quantile(scores, GRID, weights=weights, method="inverted_cdf")
    return Quantiles(values, len(scores), _effective_size(scores, weights / weights.sum(), rows.groups))


def unsigned_quantiles_of(scores: NDArray[np.float64], rows: ScoredRows) -> Quantiles:
    """As if each score could as well have had the other sign."""
    sizes = quantiles_of(np.abs(scores), rows)
    values = np.sign(GRID - 0.5) * np.interp(np.abs(2 * GRID - 1), GRID, sizes.values)
    return Quantiles(values, sizes.n_rows, sizes.n_effective)


def _effective_size(
    scores: NDArray[np.float64], weights: NDArray[np.float64], groups: NDArray[np.intp]
) -> int:
    """Kish's effective size, lowered as far as the rows of a group share a level or a spread."""
    ranks = np.searchsorted(np.sort(scores), scores) / len(scores)
    worth, least = 1 / np.sum(weights**2), 1 / np.sum(np.bincount(groups, weights) ** 2)
    effect = 1.0
    for values in (ranks, np.abs(ranks - 0.5)):
        deviations = weights * (values - np.sum(weights * values))
        effect = max(effect, np.sum(np.bincount(groups, deviations) ** 2) / (np.sum(deviations**2) or 1))
    return round(max(worth / effect, least))


def check_level(level: float, scores: Quantiles) -> None:
    if not isinstance(level, Real) or not 0 < level < 1:
        raise ValueError(f"level={level!r} is not between 0 and 1. Use 0.9 for 90%.")
    if not scores.reaches(level):
        raise ValueError(
            f"A level of {level * 100:g}% needs {rows_needed(level)} out-of-bag rows, and this model has "
            f"{scores.n_rows}. Fit on more rows, or ask for a lower level."
        )


def checked_levels(quantiles: Any) -> NDArray[np.float64]:
    levels = np.atleast_1d(quantiles)
    if not (
        levels.dtype.kind == "f" and levels.ndim == 1 and levels.size and ((levels > 0) & (levels < 1)).all()
    ):
        raise ValueError(f"quantiles={quantiles!r} are not between 0 and 1. Use [0.1, 0.5, 0.9], say.")
    return levels.astype(np.float64)


def tail_shares(residuals: Quantiles, level: float) -> tuple[float, float]:
    """Where an interval ends."""
    check_level(level, residuals)
    return (1 - level) / 2, (1 + level) / 2


def class_quantiles(rows: ScoredRows, probabilities: NDArray[np.float64]) -> tuple[Quantiles, ...]:
    """Of the true class's probability, negated: for each class, and last for all of them together."""
    scores, empty = -rows.loss.pick(probabilities, rows.targets), Quantiles(np.zeros(len(GRID)), 0, 1)
    members = [np.flatnonzero(rows.targets == code) for code in range(rows.loss.n_outputs)]
    by_class = [quantiles_of(scores[own], rows.take(own)) if own.size else empty for own in members]
    return (*by_class, quantiles_of(scores, rows))


def thresholds(quantiles: tuple[Quantiles, ...], level: float) -> NDArray[np.float64]:
    """The least probability that puts each class in a set. A class with too few rows takes the common one."""
    *by_class, pooled = quantiles
    check_level(level, pooled)
    return np.array([-(own if own.reaches(level) else pooled).upper(level) for own in by_class])
