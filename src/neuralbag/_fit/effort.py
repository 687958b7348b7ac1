"""What `effort` does to the recipe and the plan."""

from dataclasses import replace
from math import ceil, inf

from .._encoding.encoding import Encoding
from .._encoding.views import learn_views
from .candidates import networks_for
from .dataset import Dataset
from .plan import Plan, default_work, make_plan
from .recipe import Recipe, Scale
from .settings import Settings
from .time_limit import WORK_PER_SECOND, starts_in_time

_MOST_EFFORT = 100.0  # what "max" means without a time limit


def effort_for(data: Dataset, recipe: Recipe, seconds: float, n_threads: int) -> float:
    """What "max" means. Seldom is all of an effort's budget needed, and `afford` trims what is too much."""
    work = 3 * max(seconds, 0.01) * n_threads * WORK_PER_SECOND
    return min(work / default_work(data, recipe), _MOST_EFFORT)


def plan_for_effort(
    data: Dataset, encoding: Encoding, settings: Settings, recipe: Recipe, seconds: float, n_threads: int
) -> tuple[Dataset, Plan]:
    """The table with its views, and the plan for `recipe.effort`, or less if that could not start in time."""
    effort = recipe.effort
    while True:
        scaled = with_effort(recipe, effort)
        names = {name for network in networks_for(data, settings, scaled) for name in network.views}
        data = replace(data, views=learn_views(encoding, data.inputs, names))
        plan = make_plan(data, settings, scaled)
        if effort < recipe.least_racing_effort or starts_in_time(data, plan, seconds, n_threads):
            return data, plan
        effort /= 4


def with_effort(recipe: Recipe, effort: float) -> Recipe:
    """More effort races more candidates, lets more through, and trains them longer, on more bags."""
    more, less = max(effort, 1), min(effort, 1)
    quick = effort < recipe.least_racing_effort
    epochs = more**0.25 * less**0.85

    def scaled(scale: Scale) -> Scale:
        n_winners = max(round(scale.n_winners * effort**0.3), 1)
        if effort < 0.5:
            return Scale(scale.below_rows, recipe.fewest_folds, 1, n_winners)
        if effort < 3:
            return scale._replace(n_winners=n_winners)
        return Scale(
            scale.below_rows, max(scale.n_folds, recipe.ample_folds), 2 if effort < 10 else 4, n_winners
        )

    return replace(
        recipe,
        effort=effort,
        n_candidates=max(round(recipe.n_candidates * more**0.35 * less**0.6), 2),
        scales=tuple(map(scaled, recipe.scales)),
        tolerance=recipe.tolerance / more**0.5,
        fewest_epochs=recipe.fewest_epochs * epochs,
        most_epochs=recipe.most_epochs * (epochs if quick or effort > 1 else less**0.5),
        patience=(1.3, 3) if quick else recipe.patience,
        n_cross_fits=2 if quick else recipe.n_cross_fits,  # a lone candidate leaves little to choose
        race_scored_rows=ceil(recipe.race_scored_rows * more**0.5),
        least_share=recipe.least_share / more**0.35,
        noise_rows=max(ceil(recipe.noise_rows * less), 1000),
        noise_epochs=max(ceil(recipe.noise_epochs * less**0.7), 2),
        reshaping_rows=inf if quick else recipe.reshaping_rows,
    )
