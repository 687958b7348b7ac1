"""Keep a default fit quicker than boosted trees would be on a table of its shape; `effort` multiplies that.

Work is counted, never timed, so the same seed gives the same model on any machine of one kind.
Only `effort="max"` reads the clock.
"""

from dataclasses import replace
from math import inf

from .dataset import Dataset
from .plan import Plan, default_work, make_plan
from .race import Race


def afford(data: Dataset, plan: Plan, race: Race, work_in_time: float) -> Plan:
    """The plan with fewer bags, and then fewer epochs, if the race's winners would exceed the budget."""
    if not plan.has_budget:
        return plan
    recipe, by_clock = plan.recipe, plan.settings.effort == "max"
    budget = recipe.effort * default_work(data, recipe)
    if by_clock:
        budget = min(budget, 0.85 * work_in_time)

    def work() -> float:
        return plan.wave_size * sum(
            plan.candidates[i].epoch_work * _epochs_wanted(plan, race, i) for i in race.winners
        )

    if work() > budget:
        recipe = replace(
            recipe, scales=tuple(s._replace(n_partitions=min(s.n_partitions, 2)) for s in recipe.scales)
        )
        plan = make_plan(data, plan.settings, recipe)
    while work() > budget and plan.n_folds > recipe.cheapest_folds:
        plan = make_plan(data, plan.settings, recipe, plan.n_folds - 1)
    if work() > recipe.halving_overdraft * budget and plan.settings.sampling != "bootstrap":
        plan = plan.with_one_partition()  # networks that are still learning gain more from their epochs
    candidates, share = list(plan.candidates), budget / work()
    for index in race.winners:
        epochs = int(share * _epochs_wanted(plan, race, index))
        candidates[index] = candidates[index].with_at_most(max(epochs, recipe.cheapest_epochs))
    return replace(plan, candidates=tuple(candidates), most_work=inf if by_clock else budget)


def _epochs_wanted(plan: Plan, race: Race, index: int) -> float:
    """All that it may have, unless it was past its best before the race ended."""
    own, raced, n_checks = plan.candidates[index], race.candidates[index], len(race.curves[index])
    cap = own.max_checks / own.checks_per_epoch
    return min(1.5 * n_checks / raced.checks_per_epoch, cap) if n_checks < raced.max_checks else cap
