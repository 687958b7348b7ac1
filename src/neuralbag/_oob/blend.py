"""How the candidates' networks become one prediction: a weighted mean, shrunk toward the baseline."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .rows import OobPredictions, ScoredRows, mixed

_ROUNDS = 20
_MOST_GROWTH = 1.6  # of the shrinkage's factor, from a row's few bags to the whole ensemble
_LEAST_FACTOR = 0.05  # at 0 the rows' ranking would be lost, though a few rows cannot show it to be wrong


@dataclass(frozen=True, eq=False)
class Blend:
    """A mean of fewer bags is noisier, and so should be trusted less: each size has its own factor.

    The factors are those of `Loss.shrink`. On a table without signal they fall toward 0.
    """

    shares: NDArray[np.float64]  # (n_candidates,)
    centre: NDArray[np.float64]  # (n_outputs,): the baseline
    factor: float = 1.0  # for all bags
    oob_factor: float = 1.0  # for those that left a row out
    one_fewer_factor: float = 1.0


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


def fit_blend(rows: ScoredRows, predictions: OobPredictions, centre: NDArray[np.float64]) -> Blend:
    """From rows that some bag left out. The whole ensemble's factor is extrapolated in 1 / bags."""
    loss, entries, shares = rows.loss, predictions.entry_rows, blend_shares(rows, predictions.means)
    oob = loss.best_factor(mixed(shares, predictions.means), rows.targets, rows.weights, centre)
    entry_weights = rows.weights[entries] / predictions.counts[entries]
    one_fewer = loss.best_factor(
        loss.clip(predictions.one_fewer(shares)), rows.targets[entries], entry_weights, centre
    )
    step = np.clip(oob / max(one_fewer, 1e-9), 1, 2)
    whole = min(oob * min(step ** predictions.steps_to_all_bags.mean(), _MOST_GROWTH), loss.max_factor)
    return Blend(shares, centre, *(max(float(factor), _LEAST_FACTOR) for factor in (whole, oob, one_fewer)))
