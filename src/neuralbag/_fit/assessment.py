"""Judge a grown ensemble on its out-of-bag rows: the error to expect, and what the user should know."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._model.model import EpochCurve
from .._model.target import Target
from .._oob.bags import Blocks, latest_rows
from .._oob.blend import Votes
from .._oob.estimate import Estimate, cross_fitted, estimate_error
from .._oob.judges import Judges
from .growth import Grown
from .problem import Problem
from .race import Race
from .recipe import Plan

_LEAST_CALIBRATED = 100  # rows: enough for a level of 99%
_DRIFT = 1.5  # the latest rows' RMSE or log loss over the earlier rows'


@dataclass(frozen=True, eq=False)
class Assessment:
    judges: Judges  # those that some bag left out
    outputs: NDArray[np.float64]  # (n_judges, n_outputs), each under choices made without it
    combined: Votes
    scored: NDArray[np.bool_]  # the judges that calibrate: in time order, only the latest
    estimate: Estimate  # in the target's units
    last_value_loss: float | None
    earlier_loss: float | None  # in time order, of the rows before the latest


def looking_forward(problem: Problem, plan: Plan) -> Problem:
    """In time order the latest rows judge as one unit, so that none of them has a say in their predictions.

    Under drift, an epoch or a blend chosen on a row's neighbours would have seen its future.
    """
    if not isinstance(plan.settings.sampling, Blocks):
        return problem
    if plan.max_bags < plan.n_folds:
        raise ValueError(
            f"With Blocks, {plan.max_bags} bag(s) never leave out the latest rows. "
            f"Allow at least {plan.n_folds} in n_estimators and max_estimators."
        )
    if plan.settings.selection == "individual":  # the forward bag has no other judges to ask
        return problem
    return replace(problem, judges=_joined(problem.judges, _latest(problem, plan, problem.judges)))


def _latest(problem: Problem, plan: Plan, judges: Judges) -> NDArray[np.bool_]:
    return judges.rows >= latest_rows(problem.n_rows, plan.n_folds).start


def _joined(judges: Judges, chosen: NDArray[np.bool_]) -> Judges:
    """With the `chosen` as one unit."""
    return replace(judges, units=np.where(chosen, judges.n_units, judges.units)).only(np.arange(len(chosen)))


def assess(problem: Problem, plan: Plan, target: Target, grown: Grown) -> Assessment:
    heard = grown.votes.counts > 0
    judges, votes = problem.judges.only(heard), grown.votes.of(heard)
    in_order = isinstance(plan.settings.sampling, Blocks)
    scored = _latest(problem, plan, judges) if in_order else np.ones(len(judges.rows), np.bool_)
    outputs, fewer = cross_fitted(
        _joined(judges, scored) if in_order else judges,
        votes,
        problem.centre,
        plan.settings.combine == "blend",
    )

    def estimate_on(chosen: NDArray[np.bool_]) -> Estimate:
        found = estimate_error(judges, votes, outputs, fewer, chosen)
        losses = ("loss", "loss_se", "constant_loss")
        return replace(found, **{name: getattr(found, name) * target.scale for name in losses})

    estimate, last_value_loss, earlier_loss = estimate_on(scored), None, None
    if in_order:
        last_value_loss = _last_value_loss(problem, judges.only(scored)) * target.scale
        earlier_loss = estimate_on(~scored).loss
        scored[-_LEAST_CALIBRATED:] = True
    combined = grown.combined.of(heard)
    return Assessment(judges, outputs, combined, scored, estimate, last_value_loss, earlier_loss)


def _last_value_loss(problem: Problem, latest: Judges) -> float:
    targets = problem.examples.targets
    changes = targets[latest.rows].astype(np.float64) - targets[latest.rows - 1]
    if latest.n_classes:
        return float(np.average(changes != 0, weights=latest.sample_weights))
    return float(np.sqrt(np.average(changes**2, weights=latest.sample_weights)))


def epoch_curves(plan: Plan, target: Target, race: Race, grown: Grown) -> tuple[EpochCurve, ...]:
    curves = []
    for candidate, layout in enumerate(plan.layouts):
        raced = candidate not in grown.curves
        errors = (race.curves if raced else grown.curves)[candidate]
        schedule = (race.plan if raced else plan).schedules[candidate]
        losses = errors if target.n_classes else np.sqrt(errors) * target.scale
        curves.append(EpochCurve(layout.network, schedule.checks_per_epoch, losses, raced))
    return tuple(curves)


def _epoch_cap(plan: Plan, grown: Grown) -> list[str]:
    share, highest = 0.0, 0
    for team in grown.ensemble.teams:
        schedule = plan.schedules[team.candidate]
        cap = schedule.max_checks // schedule.checks_per_epoch
        share += team.shares[team.epochs > 0.95 * cap].sum() / grown.ensemble.n_bags
        highest = max(highest, cap)
    if share <= 0.5:
        return []
    return [
        f"{share:.0%} of the networks were at their best near the cap of {highest} epochs. "
        "A larger max_epochs may be more accurate."
    ]


def cautions(problem: Problem, plan: Plan, grown: Grown) -> list[str]:
    """Where a setting held the model back."""
    found = []
    if unheard := int(np.count_nonzero(~grown.left_out.any(axis=0))):
        found.append(
            f"{unheard} of {problem.n_rows} rows were left out by no bag. Their out-of-bag predictions "
            "are NaN and the scores skip them. Use more estimators."
        )
    if plan.settings.max_epochs != "auto":
        found += _epoch_cap(plan, grown)
    if grown.stopped_by == "cap":
        found.append(
            f"The size rule wanted more than {plan.max_bags} bags. "
            "A larger max_estimators may be more accurate."
        )
    return found


def remarks(problem: Problem, plan: Plan, grown: Grown, assessment: Assessment, grouped: bool) -> list[str]:
    """What the table turned out to be like."""
    found, estimate = [], assessment.estimate
    if not grouped and (n_copies := problem.n_rows - problem.units.max() - 1):
        found.append(
            f"{n_copies} rows are copies of others. Copies were drawn together, so that none judges its twin."
        )
    if plan.settings.max_epochs == "auto":
        found += _epoch_cap(plan, grown)
    if grown.stopped_by == "time":
        found.append("The time limit ended the training; more time may be more accurate.")
    if estimate.loss + estimate.loss_se >= estimate.constant_loss > 0:
        found.append("No skill found: the expected error is not clearly below that of a constant guess.")
    return found + _remarks_on_time(assessment)


def _remarks_on_time(assessment: Assessment) -> list[str]:
    found, estimate = [], assessment.estimate
    last_value, earlier = assessment.last_value_loss, assessment.earlier_loss
    error = 1 - estimate.score if assessment.judges.n_classes else estimate.loss + estimate.loss_se
    if last_value is not None and error >= last_value:
        found.append(
            "No skill found over time: on the latest rows, the model is not clearly better than "
            "repeating the last value."
        )
    if earlier and estimate.loss - estimate.loss_se > _DRIFT * earlier:
        found.append(
            f"The table drifts: the error on the latest rows is {estimate.loss / earlier:.1f} times that on "
            "earlier ones, and may grow further. Refit often, and predict changes in place of levels."
        )
    return found
