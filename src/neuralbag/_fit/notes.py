"""What the user should know about a fit. Warnings are the notes that call for action."""

import numpy as np
from numpy.typing import NDArray

from .._model.info import StopReason
from .dataset import Dataset
from .evaluation import Evaluation
from .growth import Combination
from .plan import Plan

_DRIFT = 1.5  # the latest rows' loss over the earlier rows'


def warnings_for(
    plan: Plan, result: Combination, stopped_by: StopReason, slips: NDArray[np.intp]
) -> list[str]:
    found = [
        f"The target in row {row} (counted from 0) lies far from all others, like a typing error or a code "
        "for a missing value. The row was left out, also of the estimate. Correct it or delete it."
        for row in slips[:5]
    ]
    if len(slips) > 5:
        found.append(f"So were {len(slips) - 5:,} more rows with such a target.")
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


def notes_for(
    data: Dataset,
    plan: Plan,
    result: Combination,
    stopped_by: StopReason,
    evaluation: Evaluation,
    grouped: bool,
) -> list[str]:
    found, estimate, over_time = [], evaluation.estimate, evaluation.over_time
    if not grouped and (n_copies := data.n_rows - data.groups.max() - 1):
        found.append(
            f"{n_copies} rows are copies of others. Copies were drawn together, so that no network is "
            "scored on a copy of a row that it trained on."
        )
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
