"""What acting on a model would bring: lift, totals, and a threshold with its mistakes and their cost."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._losses import Tweedie
from .._losses.base import Metrics
from .._losses.classes import ranked_counts
from .._model.info import Tenth
from .._model.model import Model
from .._model.threshold import Costs, Rule, Threshold
from .metrics import cut_at, metrics_of

_LEAST_ZEROS = 0.25  # of the rows, for a target to count as an amount that few rows have

Floats = NDArray[np.float64]


def with_decisions(
    model: Model, out_of_bag: Floats, targets: NDArray[Any], weights: Floats, rule: Rule | None, positive: int
) -> Model:
    """A fresh model with the threshold that `rule` asks for, and with these figures among its metrics."""
    info, rows = model.info, model.info.out_of_bag_rows
    if not (model.target.n_classes == 2 or _is_amount(model, targets[rows])):
        return model
    weights = weights / weights.max() if model.target.n_classes else weights
    if rule is not None:
        scores, wanted = out_of_bag[rows, positive], targets[rows] == positive
        probability = rule if isinstance(rule, float) else best_threshold(rule, scores, wanted, weights[rows])
        costs = rule if isinstance(rule, Costs) else None
        model = replace(model, threshold=Threshold(probability, positive, costs))
    rows = info.estimate_rows
    scored = out_of_bag[rows], targets[rows], weights[rows]
    ranked = tenths(model, *scored)
    found = _decision_metrics(model, *scored, ranked)
    estimate = replace(info.estimate, score=found.get("accuracy", info.estimate.score))
    return replace(model, info=replace(info, estimate=estimate, metrics=info.metrics | found, tenths=ranked))


def _is_amount(model: Model, targets: NDArray[Any]) -> bool:
    """A count or a cost, of which people ask for the total and where it falls."""
    if model.target.n_classes or model.target.floor is None:
        return False
    return isinstance(model.target.loss, Tweedie) or bool(_LEAST_ZEROS <= np.mean(targets == 0) < 1)


def best_threshold(rule: Rule, scores: Floats, positive: NDArray[np.bool_], weights: Floats) -> float:
    """Halfway between two scores. Where several lines are as good, the middle one."""
    distinct, found, false = ranked_counts(scores, positive, weights)
    found, false = np.append(0, found), np.append(0, false)  # first, flagging no row
    if isinstance(rule, Costs):
        share = 1 / (1 + rule.false_positive / rule.false_negative)
        gains = (share * found - (1 - share) * false) / weights.sum()
    elif rule == "f1":
        gains = found / np.maximum(found + false + found[-1], 1e-300)
    else:
        gains = found / (found[-1] or 1) - false / (false[-1] or 1)
    best = np.flatnonzero(gains >= gains.max() - 1e-14)
    above, below = np.concatenate([[1], distinct, [0]])[best[len(best) // 2] + np.arange(2)]
    return float(min(max((above + below) / 2, np.nextafter(below, 1)), above))


def all_metrics(model: Model, predictions: Floats, targets: NDArray[Any], weights: Floats) -> Metrics:
    """Of other rows, the figures that the fit has of its own."""
    found = metrics_of(model.target.loss, predictions, targets, weights)
    if has_lift(model):
        ranked = tenths(model, predictions, targets, weights)
        found |= _decision_metrics(model, predictions, targets, weights, ranked)
    return found


def has_lift(model: Model) -> bool:
    return model.target.n_classes == 2 or bool(model.info.tenths)


def _decision_metrics(
    model: Model, predictions: Floats, targets: NDArray[Any], weights: Floats, ranked: tuple[Tenth, ...]
) -> Any:
    scores, amounts = _ranked_by(model, predictions, targets)
    total, mean = float(weights.sum()), float(np.average(amounts, weights=weights))
    found = {"lift": ranked[0].actual / mean if mean > 0 else None}
    if not model.target.n_classes:
        return found | {"predicted_total": float(np.sum(weights * scores)), "actual_total": mean * total}
    choices = model.choices(predictions)
    cut = cut_at(model.cutoff, choices == model.positive, amounts > 0, weights)
    caught = mean * (cut.recall or 0)
    false_alarms, misses = max(cut.flagged - caught, 0), mean - caught
    found |= {"prevalence": mean, "flagged": cut.flagged, "precision": cut.precision, "recall": cut.recall}
    if model.threshold:
        found["accuracy"] = float(np.average(choices == targets, weights=weights))
    if model.threshold and (costs := model.threshold.costs):
        found["cost"] = costs.false_positive * false_alarms + costs.false_negative * misses
        found["constant_cost"] = min(costs.false_positive * (1 - mean), costs.false_negative * mean)
    return found


def _ranked_by(model: Model, predictions: Floats, targets: NDArray[Any]) -> tuple[Floats, Floats]:
    """What is predicted of each row and what it has: the number, or of two classes the positive one."""
    if model.target.n_classes:
        return predictions[:, model.positive], 1.0 * (targets == model.positive)
    return predictions, targets


def tenths(model: Model, predictions: Floats, targets: NDArray[Any], weights: Floats) -> tuple[Tenth, ...]:
    """Rows with equal predictions share their amounts."""
    scores, amounts = _ranked_by(model, predictions, targets)
    order = np.argsort(-scores)
    scores, amounts, weights = scores[order], amounts[order], weights[order] / weights.sum()
    last = np.append(scores[1:] != scores[:-1], True)
    passed, *totals = (np.append(0, np.cumsum(weights * each)[last]) for each in (1, scores, amounts))
    predicted, actual = (np.interp(np.linspace(0, 1, 11), passed, each) for each in totals)
    figures = np.array([10 * np.diff(predicted), 10 * np.diff(actual), actual[1:] / (actual[-1] or 1)])
    return tuple(Tenth(*own) for own in figures.T.tolist())
