"""What acting on a model would bring: lift, totals, and a threshold with its mistakes and their cost."""

from dataclasses import replace
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from .._losses import Tweedie
from .._losses.base import Metrics
from .._model.info import Tenth
from .._model.model import Model
from .._model.threshold import Costs, Rule, Threshold
from .._model.tradeoff import Tradeoff, learn_tradeoff, tradeoff_from_quantiles
from .metrics import metrics_of

_LEAST_ZEROS = 0.25  # of the rows, for a target to count as an amount that few rows have

Floats = NDArray[np.float64]


def with_decisions(
    model: Model,
    out_of_bag: Floats,
    targets: NDArray[Any],
    weights: Floats,
    rule: Rule | None,
    positive: int | None,
) -> Model:
    """A fresh model with these figures among its metrics, and with the threshold that `rule` asks for."""
    info, rows, counted = model.info, model.info.out_of_bag_rows, model.info.estimate_rows
    if not (model.target.n_classes == 2 or _is_amount(model, targets[rows])):
        return model
    weights = weights / weights.max() if model.target.n_classes else weights
    scored = out_of_bag[counted], targets[counted], weights[counted]
    info = replace(info, tenths=tenths(model, *scored))
    if not model.target.n_classes:
        return replace(
            model, info=replace(info, metrics=info.metrics | _decision_metrics(model, *scored, info.tenths))
        )
    line = rule if isinstance(rule, float) else 0.5
    line = 1 - line if positive == 0 else line
    tradeoff = learn_tradeoff(
        out_of_bag[rows, 1], targets[rows], weights[rows], counted[rows], line, info.estimate.score
    )
    return with_threshold(replace(model, info=replace(info, tradeoff=tradeoff)), rule, positive)


def tradeoff_of(model: Model) -> Tradeoff:
    if model.info.tradeoff:
        return model.info.tradeoff
    share = model.info.metrics.get("prevalence")
    tradeoff = tradeoff_from_quantiles(
        model.class_scores, share if model.positive or share is None else 1 - share
    )
    return tradeoff if model.threshold else replace(tradeoff, accuracy=model.info.estimate.score)


def with_threshold(model: Model, rule: Rule | None, positive: int | None) -> Model:
    """A model of two classes under another rule, for the named class or else the second."""
    info, tradeoff, before, threshold = model.info, tradeoff_of(model), model.positive, None
    if rule is not None:
        served = 1 if positive is None else positive
        probability = rule if isinstance(rule, float) else tradeoff.best(rule, served)
        threshold = Threshold(probability, served, rule if isinstance(rule, Costs) else None)
    model = replace(model, threshold=threshold, target=replace(model.target, positive=positive))
    ranked = info.tenths if model.positive == before else _of_the_other_class(info.tenths)
    prevalence, caught, false_alarms = tradeoff.outcome(model.cutoff, model.positive)
    metrics = {name: value for name, value in info.metrics.items() if name not in ("cost", "constant_cost")}
    metrics |= {"accuracy": tradeoff.accuracy, "lift": _lift(ranked, prevalence)}
    metrics |= _threshold_metrics(model, prevalence, caught, false_alarms)
    estimate = replace(info.estimate, score=cast(float, metrics["accuracy"]))
    metrics = info.metrics and metrics  # a file of format 1 has none, and its report takes them from the rows
    return replace(
        model, info=replace(info, estimate=estimate, metrics=metrics, tenths=ranked, tradeoff=tradeoff)
    )


def _of_the_other_class(ranked: tuple[Tenth, ...]) -> tuple[Tenth, ...]:
    others = [(1 - tenth.predicted, 1 - tenth.actual) for tenth in reversed(ranked)]
    so_far = np.cumsum([actual for _, actual in others]).tolist()
    return tuple(Tenth(*own, total / (so_far[-1] or 1)) for own, total in zip(others, so_far, strict=True))


def _is_amount(model: Model, targets: NDArray[Any]) -> bool:
    """A count or a cost, of which people ask for the total and where it falls."""
    if model.target.n_classes or model.target.floor is None:
        return False
    return isinstance(model.target.loss, Tweedie) or bool(_LEAST_ZEROS <= np.mean(targets == 0) < 1)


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
    found = {"lift": _lift(ranked, mean)}
    if not model.target.n_classes:
        return found | {"predicted_total": float(np.sum(weights * scores)), "actual_total": mean * total}
    flagged = weights * (model.choices(predictions) == model.positive) / total
    return found | _threshold_metrics(model, mean, float(flagged @ amounts), float(flagged @ (1 - amounts)))


def _lift(ranked: tuple[Tenth, ...], mean: float) -> float | None:
    return ranked[0].actual / mean if ranked and mean > 0 else None


def _threshold_metrics(model: Model, prevalence: float, caught: float, false_alarms: float) -> Metrics:
    """The arguments are shares of all rows."""
    flagged, misses = caught + false_alarms, max(prevalence - caught, 0)
    found: Metrics = {
        "prevalence": prevalence,
        "flagged": flagged,
        "precision": caught / flagged if flagged else None,
        "recall": caught / prevalence if prevalence else None,
    }
    if model.threshold:
        found["accuracy"] = 1 - false_alarms - misses
    if model.threshold and (costs := model.threshold.costs):
        found["cost"] = costs.false_positive * false_alarms + costs.false_negative * misses
        found["constant_cost"] = min(
            costs.false_positive * (1 - prevalence), costs.false_negative * prevalence
        )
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
