"""How the candidates' networks become one prediction: a weighted mean, shrunk toward the baseline."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import Loss
from .rows import OobPredictions, ScoredRows, mixed

_ROUNDS = 20
_FEW_CANDIDATES, _HALVINGS = 4, 4
_MOST_GROWTH = 1.6  # of the shrinkage's factor, from a row's few bags to the whole ensemble
_LEAST_FACTOR = 0.05  # at 0 the rows' ranking would be lost, though a few rows cannot show it to be wrong
_UNSEEN_ROWS = 0.3  # n rows without a surprise cannot show that surprises are much rarer than 1 in n


@dataclass(frozen=True, eq=False)
class Shrinkage:
    """The arguments of `Loss.shrink`, and a last multiplier. Without signal the factor falls toward 0."""

    centre: NDArray[np.float64]  # (n_outputs,): the baseline
    factor: float = 1.0
    level: float = 1.0
    doubt: float = 0.0  # the share of the probability that goes to the baseline

    def apply(self, loss: Loss, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        shrunk = loss.shrink(outputs, self.centre, self.factor) * self.level
        return shrunk + self.doubt * (self.centre - shrunk) if self.doubt else shrunk


@dataclass(frozen=True, eq=False)
class Blend:
    """A mean of fewer bags is noisier, and so should be trusted less: each size has its own shrinkage."""

    shares: NDArray[np.float64]  # (n_candidates,)
    of_all: Shrinkage  # for the mean of all bags
    of_oob: Shrinkage  # for those that left a row out
    of_one_fewer: Shrinkage

    @staticmethod
    def plain(n_candidates: int, centre: NDArray[np.float64]) -> "Blend":
        return Blend(np.full(n_candidates, 1 / n_candidates), *[Shrinkage(centre)] * 3)


def blend_shares(rows: ScoredRows, means: NDArray[np.float64]) -> NDArray[np.float64]:
    """Each candidate's share, by greedy selection with replacement (Caruana et al., 2004)."""
    picked = rows.loss.pick(means, rows.targets)  # (n_candidates, n_rows)
    counts, total = np.zeros(len(picked)), np.zeros(picked.shape[1])
    for size in range(1, _ROUNDS + 1 if len(picked) > 1 else 2):
        losses = rows.loss.pointwise((total + picked) / size, rows.targets)
        best = np.einsum("cn,n->c", losses, rows.weights).argmin()
        counts[best] += 1
        total += picked[best]
    return counts / counts.sum()


def bagged_shares(rows: ScoredRows, means: NDArray[np.float64]) -> NDArray[np.float64]:
    """Of many candidates, one is ahead by luck. So average the shares within random halves of them."""
    if len(means) <= _FEW_CANDIDATES:
        return blend_shares(rows, means)
    rng, shares = np.random.default_rng(0), np.zeros(len(means))
    for _ in range(_HALVINGS):
        for half in np.array_split(rng.permutation(len(means)), 2):
            shares[half] += blend_shares(rows, means[half]) / (2 * _HALVINGS)
    return shares


def fit_blend(rows: ScoredRows, predictions: OobPredictions, centre: NDArray[np.float64]) -> Blend:
    """From rows that some bag left out. The whole ensemble's factor is extrapolated in 1 / bags."""
    loss, entries, shares = rows.loss, predictions.entry_rows, bagged_shares(rows, predictions.means)
    means, fewer = mixed(shares, predictions.means), loss.clip(predictions.one_fewer(shares))
    of_rows = means, rows.targets, rows.weights
    of_entries = fewer, rows.targets[entries], rows.weights[entries] / predictions.counts[entries]
    oob = loss.best_factor(*of_rows, centre)
    one_fewer = loss.best_factor(*of_entries, centre) if predictions.counts.max() > 1 else oob
    step = np.clip(oob / max(one_fewer, 1e-9), 1, 2)
    whole = min(oob * min(step ** predictions.steps_to_all_bags.mean(), _MOST_GROWTH), loss.max_factor)

    def shrinkage(factor: float, outputs: Any, targets: Any, weights: Any) -> Shrinkage:
        factor = max(float(factor), _LEAST_FACTOR)
        if loss.shrinkage == "linear":
            return Shrinkage(centre, factor)
        if loss.shrinkage == "temperature":
            return Shrinkage(centre, factor, doubt=_UNSEEN_ROWS / len(rows))
        return Shrinkage(
            centre, factor, loss.best_level(loss.shrink(outputs, centre, factor), targets, weights)
        )

    return Blend(
        shares, shrinkage(whole, *of_rows), shrinkage(oob, *of_rows), shrinkage(one_fewer, *of_entries)
    )
