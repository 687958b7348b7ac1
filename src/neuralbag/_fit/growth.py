"""Grow an ensemble wave by wave: train, combine, and ask whether to go on."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from .._model.ensemble import Ensemble, Members
from .._model.info import StopReason
from .._model.target import Target
from .._oob.blend import Blend, Shrinkage, fit_blend
from .._oob.rows import OobPredictions, mixed
from .._oob.size import SizeCurve, SizeTracker
from .._utils.jit import clock
from .context import FitContext
from .dataset import Dataset
from .plan import Plan
from .waves import Harvest, train_wave


@dataclass(frozen=True, eq=False)
class Combination:
    """A harvest as one ensemble, with its cross-fitted predictions for the scored rows."""

    data: Dataset
    target: Target
    harvest: Harvest
    ensemble: Ensemble
    by_candidate: OobPredictions  # of every candidate that could have had a share
    by_bag: OobPredictions  # as one candidate: each bag's joint prediction
    oob_shrinkage: Shrinkage

    @property
    def outputs(self) -> NDArray[np.float64]:
        """(n_scored, n_outputs)."""
        return self.oob_shrinkage.apply(self.data.loss, self.by_bag.means[0])

    @cached_property
    def size_curve(self) -> SizeCurve:
        rows, unscaled = self.data.scored, self.target.unscaled
        pointwise = None if rows.loss.sized_by_squares else rows.loss.pointwise
        tracker = SizeTracker(unscaled(rows.targets), rows.weights, self.target.n_classes, pointwise)
        for own, entries in self.by_bag.bags:
            tracker.add(own, unscaled(self.by_bag.outputs[0, entries]))
        curve = tracker.curve()
        if pointwise is None:
            return curve
        constant = pointwise(unscaled(rows.baseline), unscaled(rows.targets))
        return replace(curve, constant_loss=float(np.average(constant, weights=rows.weights)), unit=1.0)


def grow(
    name: str, data: Dataset, plan: Plan, target: Target, chosen: Iterable[int], context: FitContext
) -> tuple[Combination, StopReason]:
    """Train waves of the `chosen` candidates, dropping those that get no share."""
    rng, n_bags = np.random.default_rng([context.seed, 1]), 0
    result: Combination | None = None
    while True:
        start, size = clock(), min(plan.wave_size, plan.max_bags - n_bags)
        stage = f"{name} {n_bags + 1} to {n_bags + size}"
        wave = train_wave(stage, data, plan, chosen, plan.draw_bags(data, size, rng), n_bags, context)
        if result is None or wave.finished:  # a wave cut short would only dilute the whole ones
            result = combine(data, plan, target, result.harvest + wave if result else wave)
        if reason := _reason_to_stop(plan, result, wave, context.time_left < clock() - start):
            return result, reason
        n_bags, chosen = result.ensemble.n_bags, [members.candidate for members in result.ensemble.members]


def _reason_to_stop(plan: Plan, result: Combination, wave: Harvest, out_of_time: bool) -> StopReason | None:
    """After a `wave`, and supposing that the next would cost as much."""
    if not wave.finished:
        return "time"
    if plan.rule and plan.rule.decide(result.size_curve):
        return "rule"
    if result.ensemble.n_bags >= plan.max_bags:
        return plan.at_max_bags
    if result.harvest.work + wave.work > plan.recipe.overdraft * plan.most_work:
        return "budget"
    return "time" if out_of_time else None


def combine(data: Dataset, plan: Plan, target: Target, harvest: Harvest) -> Combination:
    predictions, networks, n_bags = harvest.predictions(data), harvest.networks, len(harvest.left_out)
    blend = Blend.plain(1, data.scored.baseline)
    if plan.settings.combine == "best":  # eq. 7, over candidates; for each row, as if without it
        shares = np.eye(len(networks))[:, np.argmin([kept.errors for kept in networks.values()], axis=0)]
        best = np.argmin([kept.cross_fitted_errors for kept in networks.values()], axis=0)
        outputs = predictions.outputs[best, np.arange(len(best))]
        predictions = by_bag = OobPredictions(predictions.left_out, outputs[None])
    else:
        seen = predictions.counts > 0
        blend = fit_blend(data.scored.take(seen), predictions.take(seen), data.scored.baseline)
        shares = np.repeat(blend.shares[:, None], n_bags, axis=1)
        outputs = mixed(blend.shares, predictions.outputs).astype(np.float32)
        by_bag = OobPredictions(predictions.left_out, outputs[None])
    members = []
    for (index, kept), own in zip(networks.items(), shares, strict=True):  # own: (n_bags,)
        if (bags := np.flatnonzero(own)).size:
            candidate = plan.candidates[index]
            epochs = kept.checks[bags] / candidate.checks_per_epoch
            members.append(
                Members(index, candidate.layout.network, bags, epochs, own[bags], kept.weights[bags])
            )
    shrinkage = blend.of_all if plan.recipe.shrinks else Shrinkage(data.scored.baseline)
    views = data.views.only({name for own in members for name in own.network.views})
    ensemble = Ensemble(replace(data.shape, monotone=None), n_bags, tuple(members), shrinkage, views)
    return Combination(data, target, harvest, ensemble, predictions, by_bag, blend.of_oob)
