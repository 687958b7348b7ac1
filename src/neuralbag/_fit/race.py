"""The built-in candidates *race* on a few bags, and only those that earn a share get whole waves."""

from dataclasses import dataclass, replace
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .._oob.bags import usable_folds
from .._oob.blend import blend_shares
from .._oob.rows import ScoredRows
from .._utils.jit import clock
from .context import FitContext
from .dataset import Dataset
from .plan import Candidate, Plan, auto_epochs, default_work, make_candidates
from .waves import train_wave

_STREAM = 2**31  # apart from those of the waves, which count bags


@dataclass(frozen=True, eq=False)
class Race:
    candidates: tuple[Candidate, ...]  # as they raced
    winners: list[int]
    curves: dict[int, NDArray[np.float64]]  # by candidate: the error at each check
    speed: float = 0.0  # work in a second


def run_race(data: Dataset, plan: Plan, context: FitContext) -> Race:
    everyone, recipe, settings = range(len(plan.candidates)), plan.recipe, plan.settings
    if plan.n_winners is None:
        return Race(plan.candidates, list(everyone), {})
    rng, n_rows = np.random.default_rng([context.seed, 3]), max(recipe.race_rows, data.n_rows // 16)
    rows = data.scored.subsample(n_rows, rng) if data.n_rows > n_rows else None
    sample = data if rows is None or rows.n_groups < 2 else data.take(rows)

    epochs = ceil(recipe.race_epochs * auto_epochs(sample.n_rows, recipe))
    if settings.max_epochs != "auto":
        epochs = min(epochs, settings.max_epochs)
    # Runs and gaps are counted in the table's own rows, so in time order the bags are drawn before sampling.
    drawn = data if plan.in_time_order else sample
    n_folds = usable_folds(settings.sampling, drawn.groups, recipe.race_folds)
    candidates = make_candidates(sample, replace(settings, max_epochs=epochs), recipe, n_folds)
    n_bags = min(ceil(recipe.race_scored_rows * n_folds / sample.n_rows), n_folds)
    if plan.has_budget:
        budget = recipe.race_work * recipe.effort * default_work(data, recipe)
        epochs = int(budget / (n_bags * sum(candidate.epoch_work for candidate in candidates)))
        candidates = tuple(each.with_at_most(max(epochs, recipe.cheapest_epochs)) for each in candidates)
    short = replace(plan, candidates=candidates, n_folds=n_folds)
    bags = short.draw_bags(drawn, n_bags, rng)
    if rows is not None and drawn is not sample:
        bags = bags.take(rows.positions)

    start = clock()
    harvest = train_wave("race", sample, short, everyone, bags, _STREAM, context)
    speed = harvest.work / max(clock() - start, 1e-3)
    predictions = harvest.predictions(sample)
    seen = predictions.counts > 0
    places = _winners(
        sample.scored.take(seen), predictions.means[:, seen], plan.n_winners, recipe.least_share
    )
    return Race(candidates, sorted(list(harvest.networks)[place] for place in places), harvest.curves, speed)


def _winners(rows: ScoredRows, means: NDArray[np.float64], most: int, least_share: float) -> list[int]:
    """Drop the candidate with the least share until few enough are left, each worth its wave."""
    left = list(range(len(means)))
    while True:
        shares = blend_shares(rows, means[left])
        if np.count_nonzero(shares) <= most and shares[shares > 0].min() >= least_share:
            return [place for place, share in zip(left, shares, strict=True) if share]
        left = [left[i] for i in np.argsort(-shares, kind="stable")[: np.count_nonzero(shares) - 1]]
