"""The loss for a target that is a class."""

from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .base import SOFTMAX, Floats, Head, Loss, Metrics

LEAST_PROBABILITY = 1e-7  # one surprising row must not outweigh all of the others


class LogLoss(Loss, frozen=True, tag="log_loss"):
    n_classes: int

    metric_name, score_name, max_factor = "log_loss", "accuracy", 2.5

    @property
    def n_outputs(self) -> int:
        return self.n_classes

    @property
    def shrinkage(self) -> Literal["temperature"]:
        return "temperature"

    def strata(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        return targets.astype(np.intp)

    def head(self, log_link: float = 0) -> Head:
        return Head(SOFTMAX)

    def baseline(self, targets: Floats, weights: Floats) -> Floats:
        shares = np.bincount(targets.astype(np.intp), weights, self.n_classes) / weights.sum()
        return np.maximum(shares, LEAST_PROBABILITY)

    def output_index(self, targets: NDArray[Any]) -> NDArray[np.intp]:
        return targets.astype(np.intp)

    def pick(self, outputs: NDArray[Any], targets: NDArray[Any]) -> NDArray[Any]:
        return outputs[..., np.arange(len(targets)), targets.astype(np.intp)]

    def pointwise(self, picked: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return -np.log(np.maximum(picked, LEAST_PROBABILITY), dtype=np.float64)

    def row_errors(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return 1.0 * (outputs.argmax(axis=1) != targets)

    def point_losses(self, outputs: NDArray[Any], targets: NDArray[Any]) -> Floats:
        return self.row_errors(outputs, targets)

    def as_outputs(self, targets: NDArray[Any]) -> Floats:
        return 1.0 * (targets[:, None] == np.arange(self.n_classes))

    def clip(self, outputs: Floats) -> Floats:
        return np.maximum(outputs, 0)

    def score(self, mean_error: float, targets: Floats, weights: Floats) -> float:
        return max(1 - mean_error, 0.0)

    def metrics(self, outputs: Floats, targets: NDArray[Any], weights: Floats) -> Metrics:
        """ROC AUC and average precision are the rarer class's of two; of more, means over all classes."""
        ranked = np.flatnonzero(np.bincount(targets.astype(np.intp))).tolist()
        ranked = [] if len(ranked) < 2 else [rarer_class(targets, weights)] if self.n_classes == 2 else ranked
        areas = [_areas(outputs[:, code], targets == code, weights) for code in ranked]
        roc_auc, average_precision = np.mean(areas, axis=0).tolist() if areas else (None, None)
        likelihoods = np.maximum(self.pick(outputs, targets), np.finfo(np.float64).eps)  # as scikit-learn
        return {
            "log_loss": float(np.average(-np.log(likelihoods), weights=weights)),
            "accuracy": float(np.average(outputs.argmax(axis=1) == targets, weights=weights)),
            "roc_auc": roc_auc,
            "average_precision": average_precision,
        }

    def shrink(self, outputs: NDArray[Any], centre: Floats, factor: float) -> Floats:
        """The factor is an inverse temperature."""
        odds = outputs if factor == 1 else centre * (outputs / centre) ** factor
        return odds / odds.sum(axis=-1, keepdims=True)

    def best_factor(self, outputs: Floats, targets: Floats, weights: Floats, centre: Floats) -> float:
        evidence = np.log(np.maximum(outputs, LEAST_PROBABILITY) / centre)
        observed, factor = np.sum(weights * self.pick(evidence, targets)), 1.0
        for _ in range(8):  # Newton's method, with a prior of N(1, 1) for tables on which no row is wrong
            odds = centre * np.exp(factor * evidence)
            total, weighted = odds.sum(axis=1), odds * evidence
            mean, square = weighted.sum(axis=1) / total, np.einsum("nk,nk->n", weighted, evidence) / total
            slope = np.sum(weights * mean) - observed + factor - 1
            step = slope / (np.sum(weights * (square - mean**2)) + 1)
            factor, before = float(np.clip(factor - np.clip(step, -0.5, 0.5), 0, self.max_factor)), factor
            if abs(factor - before) < 0.01:
                break
        return factor

    def gain_from_more_bags(self, loss: float, linear_gain: float, n_steps: float) -> float:
        """It is the log loss's logarithm that is nearly a straight line in 1 / bags."""
        return loss - loss / max(1 + linear_gain / n_steps / loss, 0.5) ** n_steps


def rarer_class(targets: NDArray[Any], weights: Floats | None = None) -> int:
    """The code of the rarer of two classes; the second if they tie."""
    first, second = np.bincount(np.asarray(targets, np.intp), weights, 2)
    return int(second <= first)


def ranked_counts(
    scores: Floats, positive: NDArray[np.bool_], weights: Floats
) -> tuple[Floats, Floats, Floats]:
    """Each distinct score, falling, with the weight of the positive and of the other rows that reach it."""
    order = np.argsort(-scores)
    scores, weights, positive = scores[order], weights[order], positive[order]
    last = np.append(scores[1:] != scores[:-1], True)
    return scores[last], np.cumsum(weights * positive)[last], np.cumsum(weights * ~positive)[last]


def _areas(scores: Floats, positive: NDArray[np.bool_], weights: Floats) -> tuple[float, float]:
    """Under the ROC curve, and under that of precision by recall."""
    _, true, false = ranked_counts(scores, positive, weights)
    found = np.diff(true, prepend=0) / true[-1]
    passed = (false + np.append(0, false[:-1])) / (2 * false[-1])
    return float(1 - np.sum(found * passed)), float(np.sum(found * true / (true + false)))
