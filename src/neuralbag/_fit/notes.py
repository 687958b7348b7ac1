"""What the user should know about a fit. Warnings are the notes that call for action."""

import numpy as np
from numpy.typing import NDArray

from .._losses import AbsoluteError, LogLoss
from .._model.info import StopReason
from .._oob.estimate import CrossFitted
from .evaluation import Evaluation
from .growth import Combination
from .plan import Plan

_DRIFT = 1.5  # the latest rows' loss over the earlier rows'
_FAR_SHARE, _FAR_ROWS = 0.05, 5  # more are a kind of row
_FAR_JUMP = 5.0  # times the next target's distance from the median
_ROWS_NAMED = 10


def warnings_for(
    plan: Plan, result: Combination, stopped_by: StopReason, evaluation: Evaluation, rows: NDArray[np.intp]
) -> list[str]:
    """`rows` says where each row that trained stands in the user's table."""
    found = _far_targets(evaluation.cross_fitted, rows)
    if n_unscored := int(np.count_nonzero(~result.harvest.left_out.any(axis=0))):
        found.append(
            f"{n_unscored} of {result.data.n_rows} rows were left out by no bag. Their out-of-bag "
            "predictions are NaN and the scores skip them. Use more estimators."
        )
    if plan.settings.max_epochs != "auto":
        found += _epoch_cap(plan, result)
    if stopped_by == "cap":
        found.append(
            f"The size rule wanted more than {plan.max_bags} bags. "
            "A larger max_estimators may be more accurate."
        )
    return found


def notes_for(plan: Plan, result: Combination, stopped_by: StopReason, evaluation: Evaluation) -> list[str]:
    found, estimate, over_time = [], evaluation.estimate, evaluation.over_time
    if plan.settings.max_epochs == "auto":
        found += _epoch_cap(plan, result)
    if stopped_by == "time":
        found.append("The time limit ended the training; more time may be more accurate.")
    if not evaluation.has_skill and estimate.constant_loss > 0:
        found.append("No skill found: the expected error is not clearly below that of a constant guess.")
    if over_time and not over_time.beats_last_value:
        found.append(
            "No skill found over time: on the latest rows, the model is not clearly better than "
            "repeating the last value."
        )
    if over_time and estimate.loss - estimate.loss_se > _DRIFT * over_time.earlier_loss > 0:
        found.append(
            f"The table drifts: the error on the latest rows is {estimate.loss / over_time.earlier_loss:.1f} "
            "times that on earlier ones, and may grow further. Refit often, and predict changes in place of "
            "levels."
        )
    return found


def _far_targets(fitted: CrossFitted, rows: NDArray[np.intp]) -> list[str]:
    """Far targets that the model misses may be slips or the dearest rows of all, so they are only named."""
    scored, n_rows = fitted.rows, len(fitted.rows)
    if isinstance(scored.loss, LogLoss | AbsoluteError) or n_rows < 6 * _FAR_ROWS:
        return []
    distances = np.abs(scored.targets - np.median(scored.targets))
    farthest = np.argsort(-distances)[: max(_FAR_ROWS, int(_FAR_SHARE * n_rows)) + 1]
    tail = distances[farthest]
    jumps = (tail[:-1] > _FAR_JUMP * tail[1:]) & (tail[1:] > 0)  # beside only zeros, any event stands out
    far = farthest[: np.flatnonzero(jumps).max(initial=-1) + 1]
    far = far[np.abs(fitted.outputs[far, 0] - scored.targets[far]) > distances[far] / 2]
    losses = scored.sample_weights * scored.loss.row_losses(fitted.outputs, scored.targets)
    if losses[far].sum() <= losses.sum() / 2:
        return []
    named = ", ".join(map(str, np.sort(rows[scored.positions[far[:_ROWS_NAMED]]])))
    more = f" and {len(far) - _ROWS_NAMED:,} more" * (len(far) > _ROWS_NAMED)
    return [
        f"{losses[far].sum() / losses.sum():.0%} of the loss comes from the target in "
        f"row{'s' * (len(far) > 1)} {named} (counted from 0){more}, which the fit learned like any other. "
        "Correct any that is a typing error or a code for a missing value, or fit with "
        'loss="absolute_error", which a few far targets do not sway.'
    ]


def _epoch_cap(plan: Plan, result: Combination) -> list[str]:
    share, highest = 0.0, 0
    for members in result.ensemble.members:
        candidate = plan.candidates[members.candidate]
        cap = candidate.max_checks // candidate.checks_per_epoch
        share += members.shares[members.epochs > 0.95 * cap].sum() / result.ensemble.n_bags
        highest = max(highest, cap)
    if share <= 0.5:
        return []
    return [
        f"{share:.0%} of the networks were at their best near the cap of {highest} epochs. "
        "A larger max_epochs may be more accurate."
    ]
