"""What "auto" and `networks=None` mean for a given table. docs/defaults.md gives the evidence."""

from dataclasses import dataclass, replace
from math import ceil, inf
from typing import NamedTuple

import numpy as np

from .._networks.layout import Layout, lay_out, padded
from .._networks.spec import Periodic, TunedNetwork, with_knobs
from .._oob.bags import Blocks, usable_folds
from .._oob.size import NoiseRule, WindowRule
from .problem import Problem
from .settings import Settings
from .waves import Schedule

_CHECK_COST = 4 * 10**9  # multiplications in one network's forward passes between checks
_MOST_EMBEDDED = 1000  # numbers; an embedding makes five inputs of each
_CALM_ROWS = 20_000
_WIDE_ROWS = 50_000
_FEWEST_FOLDS = 4  # a network trains on at least three quarters of the rows
RACE_FOLDS = 4
_RACE_JUDGES = 1000
_RACE_EPOCHS = 0.4  # as a share of a wave's

_SMALL = TunedNetwork(
    hidden=(32, 32), activation="relu", scale_rate=3, muon_rate=0.5, average=0.998, average_ramp=6
)
_WIDE = replace(_SMALL, hidden=(64, 64), muon_rate=0)
CANDIDATES = (
    replace(_SMALL, embedding=Periodic(sigma=0.4)),
    replace(
        _SMALL,
        embedding=Periodic(frequencies=16, sigma=5),
        embedding_start=0.1,
        periodic_rate=5,
        muon_rate=0.4,
    ),
    replace(
        _WIDE, activation="silu", embedding=Periodic(), learning_rate=0.025, periodic_decay=1, scale_rate=2
    ),
    replace(_SMALL, embedding=Periodic(frequencies=32, sigma=28), embedding_start=0.1, muon_rate=0.4),
    replace(_WIDE, embedding=Periodic(frequencies=4), embedding_start=0.1, weight_decay=0.5, scale_rate=0),
)


class _Scale(NamedTuple):
    """More folds give each network more rows, but a wave more networks: small tables can afford them."""

    below_rows: float
    n_folds: int
    n_partitions: int
    n_winners: int


_SCALES = (_Scale(2_000, 10, 2, 3), _Scale(5_000, 8, 2, 3), _Scale(100_000, 5, 2, 2), _Scale(inf, 4, 1, 2))


@dataclass(frozen=True)
class Plan:
    """Settings with nothing left open."""

    settings: Settings
    layouts: tuple[Layout, ...]
    schedules: tuple[Schedule, ...]
    n_folds: int
    wave_size: int
    rule: NoiseRule | WindowRule | None
    max_bags: int
    n_winners: int | None  # the most that a race lets through; None if there is no race
    most_work: float = inf  # no wave starts that would take the fit well past it


def make_plan(problem: Problem, settings: Settings, n_folds: int | None = None) -> Plan:
    n_rows, size = problem.n_rows, settings.n_estimators
    scale = next(scale for scale in _SCALES if n_rows < scale.below_rows)
    networks = _candidates(problem) if settings.networks is None else map(with_knobs, settings.networks)
    layouts = tuple(lay_out(network, problem.shape) for network in networks)
    most_bags = size if isinstance(size, int) else settings.max_estimators
    n_folds = n_folds or scale.n_folds
    if isinstance(size, int) or most_bags < 2 * n_folds:  # whole partitions leave every row out
        n_folds = max(most_bags // ceil(most_bags / n_folds), min(_FEWEST_FOLDS, n_folds))
    if isinstance(settings.sampling, Blocks):  # a partition's last bag is the one that looks forward
        n_folds = min(n_folds, most_bags)
    n_folds = usable_folds(settings.sampling, problem.units, n_folds)
    schedules = tuple(_schedule(layout, n_rows, n_folds, settings) for layout in layouts)
    n_winners = scale.n_winners if settings.networks is None and settings.combine == "blend" else None
    if size == "auto" and scale.n_partitions == 1 and settings.sampling != "bootstrap":
        size = min(n_folds, settings.max_estimators)  # with one vote for each row, no rule can tell
    if isinstance(size, int):
        return Plan(settings, layouts, schedules, n_folds, size, None, size, n_winners)
    wave_size = max(2 * n_folds, 16 * (settings.sampling == "bootstrap"))
    rule = NoiseRule(0.02, pilot=wave_size) if size == "auto" else size
    return Plan(settings, layouts, schedules, n_folds, wave_size, rule, settings.max_estimators, n_winners)


def race_plan(problem: Problem, plan: Plan) -> Plan:
    """For the race, whose `problem` may be a sample of the table."""
    epochs = ceil(_RACE_EPOCHS * _auto_epochs(problem.n_rows))
    if plan.settings.max_epochs != "auto":
        epochs = min(epochs, plan.settings.max_epochs)
    settings, n_folds = (
        replace(plan.settings, max_epochs=epochs),
        usable_folds(plan.settings.sampling, problem.units, RACE_FOLDS),
    )
    layouts = tuple(lay_out(network, problem.shape) for network in _candidates(problem))
    schedules = tuple(_schedule(layout, problem.n_rows, n_folds, settings) for layout in layouts)
    n_bags = min(ceil(_RACE_JUDGES * n_folds / problem.n_rows), n_folds)
    return Plan(settings, layouts, schedules, n_folds, n_bags, None, n_bags, plan.n_winners)


def _candidates(problem: Problem) -> list[TunedNetwork]:
    networks = list(CANDIDATES)
    if problem.shape.n_numbers > _MOST_EMBEDDED:
        networks = [replace(networks[index], embedding=None) for index in (0, 2, 4)]
    if problem.n_rows >= _WIDE_ROWS:
        networks = [replace(network, hidden=_WIDE.hidden) for network in networks]
    # Decay and the steps' noise act at each step, and a large table has many steps in an epoch.
    calm = min(_CALM_ROWS / problem.n_rows, 1) ** 0.25
    return [
        replace(n, learning_rate=calm * n.learning_rate, weight_decay=calm * n.weight_decay) for n in networks
    ]


def _auto_epochs(n_rows: int) -> int:
    return min(max(ceil(256 * (1500 / n_rows) ** 0.5), 16), 256)


def _schedule(layout: Layout, n_rows: int, n_folds: int, settings: Settings) -> Schedule:
    share = 1 - np.exp(-1) if settings.sampling == "bootstrap" else 1 - 1 / n_folds
    n_trained, batch = max(round(share * n_rows), 1), layout.network.batch_size
    if batch == "full":
        batch = n_trained = n_rows
    elif batch == "auto":  # eight steps an epoch on small tables
        batch = min(padded(n_trained // 8 + 1), 128 if n_rows < 50_000 else 256 if n_rows < 200_000 else 1024)
    batch = min(batch, n_rows)
    steps = max(round(n_trained / batch), 1)
    per_epoch = min(ceil(n_trained * layout.cost / _CHECK_COST), steps)
    epochs = _auto_epochs(n_rows) if settings.max_epochs == "auto" else settings.max_epochs
    patience = settings.patience * per_epoch if isinstance(settings.patience, int) else settings.patience
    return Schedule(batch, round(steps / per_epoch), per_epoch, epochs * per_epoch, patience)
