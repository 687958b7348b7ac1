"""Keep a default fit about as quick as boosted trees would be on a table of its shape.

Work is counted, never timed, so the same seed gives the same model on any machine of one kind.
Its unit is one multiplication in the forward pass of a trained row; a core does about 5e10 a second.
"""

from dataclasses import replace

from .problem import Problem
from .race import Race
from .recipe import Plan, make_plan

_LEAST_WORK = 1.2e11
_WORK_PER_COLUMN = 3e9
_WORK_PER_NUMBER = 5e4  # in each row
_WORK_PER_CATEGORY = 5e6
_CHEAPEST_FOLDS = 5
_FEWEST_EPOCHS = 4


def afford(problem: Problem, plan: Plan, race: Race) -> Plan:
    """The plan with fewer folds, then fewer epochs, if the race's winners would exceed the budget."""
    if plan.n_winners is None or plan.settings.max_epochs != "auto" or plan.settings.n_estimators != "auto":
        return plan
    budget = _budget(problem)
    while True:
        wanted = {winner: _epochs_wanted(plan, race, winner) for winner in race.winners}
        work = sum(_epoch_work(plan, winner) * epochs for winner, epochs in wanted.items())
        if work <= budget or plan.n_folds <= _CHEAPEST_FOLDS:
            break
        plan = make_plan(problem, plan.settings, plan.n_folds - 1)
    schedules = list(plan.schedules)
    for winner, epochs in wanted.items():
        own = schedules[winner]
        n_checks = max(int(epochs * budget / work), _FEWEST_EPOCHS) * own.checks_per_epoch
        schedules[winner] = replace(own, max_checks=min(own.max_checks, n_checks))
    return replace(plan, schedules=tuple(schedules), most_work=budget)


def _budget(problem: Problem) -> float:
    shape = problem.shape
    n_categories = sum(n_levels > 1 for n_levels in shape.n_levels)
    per_row = _WORK_PER_NUMBER * shape.n_numbers + _WORK_PER_CATEGORY * n_categories
    work = _LEAST_WORK + _WORK_PER_COLUMN * (shape.n_numbers + n_categories) + per_row * problem.n_rows
    return work * max(shape.loss.n_classes / 4, 1)


def _epoch_work(plan: Plan, candidate: int) -> int:
    schedule = plan.schedules[candidate]
    return plan.wave_size * schedule.checks_per_epoch * schedule.check_work(plan.layouts[candidate])


def _epochs_wanted(plan: Plan, race: Race, candidate: int) -> float:
    """All that it may have, unless it was past its best before the race ended."""
    schedule, raced, n_checks = (
        plan.schedules[candidate],
        race.plan.schedules[candidate],
        len(race.curves[candidate]),
    )
    cap = schedule.max_checks / schedule.checks_per_epoch
    return min(1.5 * n_checks / raced.checks_per_epoch, cap) if n_checks < raced.max_checks else cap
