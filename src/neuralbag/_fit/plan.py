"""From the user's settings and the recipe to a plan for one table, with nothing left open."""

from dataclasses import dataclass, replace
from functools import cached_property
from math import ceil, inf

import numpy as np

from .._model.info import StopReason
from .._networks.layout import Layout, lay_out, padded
from .._oob.bags import Bags, Blocks, draw_bags, usable_folds
from .._oob.size import NoiseRule, WindowRule
from .candidates import networks_for
from .dataset import Dataset
from .recipe import Recipe
from .settings import Settings
from .text import least_checks, token_work


@dataclass(frozen=True)
class Candidate:
    """A network laid out for the table, and how long it trains. A *check* scores its out-of-bag rows."""

    layout: Layout
    batch: int  # rows in a step
    steps: int  # between checks
    checks_per_epoch: int
    max_checks: int
    patience: tuple[float, int] | None  # it stops at this multiple of its best check, plus this

    @cached_property
    def check_work(self) -> int:
        return self.steps * self.layout.step_cost(self.batch)

    @property
    def epoch_work(self) -> int:
        return self.checks_per_epoch * self.check_work

    def with_at_most(self, epochs: int) -> "Candidate":
        return replace(self, max_checks=min(self.max_checks, epochs * self.checks_per_epoch))

    def last_check(self, best: int) -> int:
        """How many checks to run if none beats the `best`-th."""
        if self.patience is None:
            return self.max_checks
        return min(self.max_checks, ceil(self.patience[0] * best) + self.patience[1])


@dataclass(frozen=True)
class Plan:
    settings: Settings
    recipe: Recipe
    candidates: tuple[Candidate, ...]
    n_folds: int
    wave_size: int
    max_bags: int
    at_max_bags: StopReason  # what to say if they are reached
    rule: NoiseRule | WindowRule | None = None
    n_winners: int | None = None  # the most that a race lets through; None if there is no race
    most_work: float = inf  # no wave starts that would take the fit well past it

    @property
    def has_budget(self) -> bool:
        """Any setting that says how much to train lifts it."""
        return self.n_winners is not None and self.settings.max_epochs == self.settings.n_estimators == "auto"

    @property
    def in_time_order(self) -> bool:
        return isinstance(self.settings.sampling, Blocks)

    def with_one_partition(self) -> "Plan":
        """Each row is then left out once, so no size rule can tell."""
        n_bags = min(self.n_folds, self.max_bags)
        return replace(self, wave_size=n_bags, max_bags=n_bags, at_max_bags="budget", rule=None)

    def draw_bags(self, data: Dataset, n_bags: int, rng: np.random.Generator) -> Bags:
        strata = data.loss.strata(data.targets)
        return draw_bags(self.settings.sampling, n_bags, data.groups, strata, self.n_folds, rng)


def make_plan(data: Dataset, settings: Settings, recipe: Recipe, n_folds: int | None = None) -> Plan:
    size, scale = settings.n_estimators, next(s for s in recipe.scales if data.n_rows < s.below_rows)
    most_bags = size if isinstance(size, int) else settings.max_estimators
    n_folds = n_folds or scale.n_folds
    if isinstance(size, int) or most_bags < 2 * n_folds:  # whole partitions leave every row out
        n_folds = max(most_bags // ceil(most_bags / n_folds), min(recipe.fewest_folds, n_folds))
    if isinstance(settings.sampling, Blocks):  # a partition's last bag is the one that looks forward
        n_folds = min(n_folds, most_bags)
    n_folds = usable_folds(settings.sampling, data.groups, n_folds)
    candidates = make_candidates(data, settings, recipe, n_folds)
    races = settings.networks is None and settings.combine == "blend" and len(candidates) > 1
    n_winners = scale.n_winners if races else None
    plan = Plan(settings, recipe, candidates, n_folds, most_bags, most_bags, "count", None, n_winners)
    if isinstance(size, int):
        return plan
    if size == "auto" and scale.n_partitions == 1 and settings.sampling != "bootstrap":
        return plan.with_one_partition()
    wave_size = max(max(scale.n_partitions, 2) * n_folds, 16 * (settings.sampling == "bootstrap"))
    rule = NoiseRule(recipe.tolerance, pilot=wave_size) if size == "auto" else size
    return replace(
        plan,
        wave_size=wave_size,
        at_max_bags="cap" if size != "auto" or recipe.effort <= 1 else "budget",
        rule=rule,
    )


def make_candidates(data: Dataset, settings: Settings, recipe: Recipe, n_folds: int) -> tuple[Candidate, ...]:
    networks = networks_for(data, settings, recipe)
    shape = data.shape.widened(data.views)
    layouts = (lay_out(network, shape) for network in networks)
    return tuple(_scheduled(layout, data.n_rows, n_folds, settings, recipe) for layout in layouts)


def with_views_of(chosen: list[int], data: Dataset, plan: Plan) -> tuple[Dataset, Plan]:
    """Each view is a copy of the table, so drop those that the `chosen` candidates do not read."""
    views = data.views.only({name for i in chosen for name in plan.candidates[i].layout.network.views})
    shape = data.shape.widened(views)
    candidates = (replace(each, layout=lay_out(each.layout.network, shape)) for each in plan.candidates)
    return replace(data, views=views), replace(plan, candidates=tuple(candidates))


def default_work(data: Dataset, recipe: Recipe) -> float:
    shape = data.shape
    n_categories = sum(n_levels > 1 for n_levels in shape.n_levels)
    per_row = recipe.work_per_number * shape.n_numbers + recipe.work_per_category * n_categories
    per_row += token_work(shape)
    per_column = recipe.work_per_column * min(shape.n_numbers + n_categories, recipe.most_paid_columns) ** 0.5
    return (recipe.least_work + per_column + per_row * data.n_rows) * max(shape.n_outputs / 4, 1)


def auto_epochs(n_rows: int, recipe: Recipe) -> int:
    return ceil(max(recipe.most_epochs * min(recipe.small_rows / n_rows, 1) ** 0.5, recipe.fewest_epochs))


def _scheduled(layout: Layout, n_rows: int, n_folds: int, settings: Settings, recipe: Recipe) -> Candidate:
    share = 1 - np.exp(-1) if settings.sampling == "bootstrap" else 1 - 1 / n_folds
    n_trained, batch = max(round(share * n_rows), 1), layout.network.batch_size
    if batch == "full":
        batch = n_trained = n_rows
    elif batch == "auto":  # eight steps an epoch on small tables
        batch = min(
            padded(n_trained // 8 + 1), next(size for below, size in recipe.batches if n_rows < below)
        )
    batch = min(batch, n_rows)
    steps = max(round(n_trained / batch), 1)
    per_epoch = min(ceil(n_trained * layout.cost / recipe.check_work), steps)
    per_epoch = max(per_epoch, least_checks(layout, n_trained, steps))
    epochs = auto_epochs(n_rows, recipe) if settings.max_epochs == "auto" else settings.max_epochs
    # An epoch of a large table has many steps, so fewer of them show that the best is past.
    wait = max(round(recipe.patience[1] * min(recipe.calm_rows[0] / n_rows, 1) ** 0.4), 2)
    patience = (recipe.patience[0], wait) if settings.patience == "auto" else None
    if isinstance(settings.patience, int):
        patience = 1, settings.patience * per_epoch
    return Candidate(layout, batch, round(steps / per_epoch), per_epoch, epochs * per_epoch, patience)
