"""Keep a default fit quicker than boosted trees would be on a table of its shape; `effort` multiplies that.

Work is counted, never timed, so the same seed gives the same model on any machine of one kind.
Only `effort="max"` reads the clock.
"""

from dataclasses import replace
from math import inf

from .dataset import Dataset
from .plan import Plan, default_work, make_plan
from .race import Race


def afford(data: Dataset, plan: Plan, race: Race, seconds: float) -> Plan:
    """The plan with fewer folds, then fewer epochs, if the race's winners would exceed the budget."""
    if not plan.has_budget:
        return plan
    recipe, budget = plan.recipe, plan.recipe.effort * default_work(data, plan.recipe)
    if plan.settings.effort == "max" and seconds < inf:
        budget = min(budget, 0.85 * seconds * race.speed)
    while True:
        wanted = {winner: _epochs_wanted(plan, race, winner) for winner in race.winners}
        work = plan.wave_size * sum(plan.candidates[i].epoch_work * epochs for i, epochs in wanted.items())
        if work <= budget or plan.n_folds <= recipe.cheapest_folds:
            break
        plan = make_plan(data, plan.settings, recipe, plan.n_folds - 1)
    candidates = list(plan.candidates)
    for winner, epochs in wanted.items():
        candidates[winner] = candidates[winner].with_at_most(
            max(int(epochs * budget / work), recipe.cheapest_epochs)
        )
    return replace(
        plan, candidates=tuple(candidates), most_work=inf if plan.settings.effort == "max" else budget
    )


def _epochs_wanted(plan: Plan, race: Race, index: int) -> float:
    """All that it may have, unless it was past its best before the race ended."""
    own, raced, n_checks = plan.candidates[index], race.candidates[index], len(race.curves[index])
    cap = own.max_checks / own.checks_per_epoch
    return min(1.5 * n_checks / raced.checks_per_epoch, cap) if n_checks < raced.max_checks else cap
