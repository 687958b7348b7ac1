"""From the user's settings and the recipe to a plan for one table, with nothing left open."""

from dataclasses import dataclass, replace
from math import ceil, inf
from typing import Literal

import numpy as np

from .._model.info import StopReason
from .._networks.layout import Layout, Shape, lay_out, padded
from .._networks.spec import TunedNetwork, with_knobs
from .._oob.bags import Bags, Blocks, draw_bags, usable_folds
from .._oob.size import NoiseRule, WindowRule
from .dataset import Dataset
from .recipe import Recipe
from .settings import Settings


@dataclass(frozen=True)
class Candidate:
    """A network laid out for the table, and how long it trains. A *check* scores its out-of-bag rows."""

    layout: Layout
    batch: int  # rows in a step
    steps: int  # between checks
    checks_per_epoch: int
    max_checks: int
    patience: Literal["auto"] | int | None  # in checks

    @property
    def check_work(self) -> int:
        return self.batch * self.steps * self.layout.cost

    def last_check(self, best: int) -> int:
        """How many checks to run if none beats the `best`-th."""
        if self.patience is None:
            return self.max_checks
        return min(
            self.max_checks, ceil(1.3 * best) + 16 if self.patience == "auto" else best + self.patience
        )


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
    def in_time_order(self) -> bool:
        return isinstance(self.settings.sampling, Blocks)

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
    n_winners = scale.n_winners if settings.networks is None and settings.combine == "blend" else None
    plan = Plan(settings, recipe, candidates, n_folds, most_bags, most_bags, "count", None, n_winners)
    if isinstance(size, int):
        return plan
    if size == "auto" and scale.n_partitions == 1 and settings.sampling != "bootstrap":
        n_bags = min(n_folds, most_bags)  # each row is left out once, so no rule can tell
        return replace(plan, wave_size=n_bags, max_bags=n_bags, at_max_bags="budget")
    wave_size = max(2 * n_folds, 16 * (settings.sampling == "bootstrap"))
    rule = NoiseRule(recipe.tolerance, pilot=wave_size) if size == "auto" else size
    return replace(plan, wave_size=wave_size, at_max_bags="cap", rule=rule)


def make_candidates(data: Dataset, settings: Settings, recipe: Recipe, n_folds: int) -> tuple[Candidate, ...]:
    networks = networks_for(data, settings, recipe)
    shape = data.shape.widened(data.views)
    layouts = (lay_out(_fitting(network, shape, recipe), shape) for network in networks)
    return tuple(_scheduled(layout, data.n_rows, n_folds, settings, recipe) for layout in layouts)


def networks_for(data: Dataset, settings: Settings, recipe: Recipe) -> list[TunedNetwork]:
    return _built_in(data, recipe) if settings.networks is None else list(map(with_knobs, settings.networks))


def auto_epochs(n_rows: int, recipe: Recipe) -> int:
    epochs = ceil(recipe.most_epochs * (recipe.small_rows / n_rows) ** 0.5)
    return min(max(epochs, recipe.fewest_epochs), recipe.most_epochs)


def _built_in(data: Dataset, recipe: Recipe) -> list[TunedNetwork]:
    networks = list(recipe.candidates)
    if data.loss.head(1) != data.loss.head():  # the loss lets a network have a log link
        networks += [replace(n, log_link=power) for n, power in zip(networks, recipe.log_links, strict=False)]
    if data.shape.n_numbers > recipe.most_embedded:
        networks = [replace(network, embedding=None) for network in networks[::2]]
    if data.n_rows >= recipe.wide_rows:
        networks = [replace(network, hidden=recipe.wide_hidden) for network in networks]
    # Decay and the steps' noise act at each step, and a large table has many steps in an epoch.
    calm = min(recipe.calm_rows / data.n_rows, 1) ** 0.25
    return [
        replace(n, learning_rate=calm * n.learning_rate, weight_decay=calm * n.weight_decay) for n in networks
    ]


def _fitting(network: TunedNetwork, shape: Shape, recipe: Recipe) -> TunedNetwork:
    """With the changes that any network needs on this table, the user's own included."""
    if shape.monotone and network.activation == "silu":  # which is not monotone
        network = replace(network, activation="relu")
    if not network.lookup_rate and sum(shape.n_levels) > recipe.most_dense_levels:
        network = replace(network, lookup_rate=recipe.lookup_rate)
    return network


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
    epochs = auto_epochs(n_rows, recipe) if settings.max_epochs == "auto" else settings.max_epochs
    patience = settings.patience * per_epoch if isinstance(settings.patience, int) else settings.patience
    return Candidate(layout, batch, round(steps / per_epoch), per_epoch, epochs * per_epoch, patience)
