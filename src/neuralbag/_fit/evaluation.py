"""Evaluate an ensemble on its out-of-bag rows. In time order, only the latest rows count."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._losses.base import Metrics
from .._model.target import Target
from .._oob.bags import latest_rows
from .._oob.estimate import CrossFitted, Estimate, InBag, cross_fit, is_clearly_positive
from .._oob.rows import ScoredRows, dense_codes
from .dataset import Dataset
from .growth import Combination
from .plan import Plan

_IN_BAG_ROWS, _IN_BAG_OUTPUTS = 1000, 2**20
_LEAST_CALIBRATED = 100  # rows: enough for a level of 99%


@dataclass(frozen=True)
class OverTime:
    last_value_loss: float  # the error of repeating the previous row's target
    beats_last_value: bool
    earlier_loss: float  # of the rows before the latest


@dataclass(frozen=True, eq=False)
class Evaluation:
    cross_fitted: CrossFitted
    calibrating: NDArray[np.bool_]  # those of its rows that calibrate intervals and sets
    estimate: Estimate
    has_skill: bool
    metrics: Metrics
    over_time: OverTime | None


def looking_forward(data: Dataset, plan: Plan) -> Dataset:
    """In time order the latest rows count as one group, so that none has a say in their predictions.

    Under drift, an epoch or a blend chosen on a row's neighbours would have seen its future.
    """
    if not plan.in_time_order:
        return data
    if plan.max_bags < plan.n_folds:
        raise ValueError(
            f"With Blocks, {plan.max_bags} bag(s) never leave out the latest rows. "
            f"Allow at least {plan.n_folds} in n_estimators and max_estimators."
        )
    if plan.settings.selection == "individual":  # such a bag has only its own rows to choose by
        return data
    return replace(data, scored=replace(data.scored, groups=_latest_as_one(data, plan, data.scored)))


def _is_latest(data: Dataset, plan: Plan, rows: ScoredRows) -> NDArray[np.bool_]:
    return rows.positions >= latest_rows(data.n_rows, plan.n_folds).start


def _latest_as_one(data: Dataset, plan: Plan, rows: ScoredRows) -> NDArray[np.intp]:
    return dense_codes(np.where(_is_latest(data, plan, rows), rows.n_groups, rows.groups))


def evaluate(data: Dataset, plan: Plan, target: Target, result: Combination) -> Evaluation:
    seen = result.by_candidate.counts > 0
    rows, predictions = data.scored.take(seen), result.by_candidate.take(seen)
    groups, counted = rows.groups, np.ones(len(rows), np.bool_)
    if plan.in_time_order:
        groups, counted = _latest_as_one(data, plan, rows), _is_latest(data, plan, rows)
    fitted = cross_fit(
        rows, predictions, groups % plan.recipe.n_cross_fits if plan.settings.combine == "blend" else None
    )
    if predictions.counts.max() == 1:
        fitted = replace(fitted, in_bag=_in_bag(data, result))
    estimate, has_skill = fitted.estimate(counted, target.scale, target.proportional)
    metrics = data.loss.metrics(
        target.predictions(fitted.outputs[counted]),
        target.predictions(rows.targets[counted]),
        rows.sample_weights[counted],
    )
    metrics |= {data.loss.metric_name: estimate.loss, data.loss.score_name: estimate.score}
    over_time = _over_time(data, target, fitted, counted) if plan.in_time_order else None
    counted[-_LEAST_CALIBRATED:] = True
    return Evaluation(fitted, counted, estimate, has_skill, metrics, over_time)


def _in_bag(data: Dataset, result: Combination) -> InBag | None:
    if (n_bags := result.ensemble.n_bags) < 3:
        return None
    most = min(_IN_BAG_ROWS, _IN_BAG_OUTPUTS // (n_bags * data.shape.n_outputs) + 10)
    rows = data.scored.take(slice(None, None, -(-len(data.scored) // most)))
    outputs = result.oob_shrinkage.apply(
        data.loss, result.ensemble.bag_outputs(data.inputs.take(rows.positions))
    )
    return InBag(outputs, ~result.harvest.left_out[:, rows.positions], rows.targets, rows.sample_weights)


def _over_time(data: Dataset, target: Target, fitted: CrossFitted, latest: NDArray[np.bool_]) -> OverTime:
    rows, loss, weights = fitted.rows, data.loss, fitted.shares_of(latest)
    repeated = loss.point_losses(loss.as_outputs(data.targets[rows.positions - 1]), rows.targets)
    asked = fitted.trained_shares_of(latest)
    return OverTime(
        float(loss.metric(np.sum(weights * repeated), target.scale)),
        is_clearly_positive(repeated - fitted.corrected(loss.point_losses, asked), asked, rows.groups),
        fitted.estimate(~latest, target.scale)[0].loss,
    )
