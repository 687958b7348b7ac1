"""Learn, from out-of-bag residuals, how a row's target is distributed around its prediction."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.views import Views
from .._losses import IDENTITY, LogLoss, SquaredError
from .._model.intervals import Floats, Intervals, Noise, Reshaping, powered, with_prediction
from .._model.target import Target, learn_target
from .._oob.calibration import quantiles_of, unsigned_quantiles_of
from .._oob.rows import ScoredRows
from .context import FitContext
from .dataset import Dataset
from .evaluation import Evaluation
from .growth import Combination, grow
from .plan import Plan, make_plan
from .recipe import Recipe
from .settings import Settings

_LEAST_SPREAD = 0.1  # of the exposures' logs
_LEAST_AT_FLOOR = 20  # rows with a target of 0, and rows without, for 0 to get a chance of its own


def fit_intervals(
    data: Dataset, plan: Plan, result: Combination, evaluation: Evaluation, context: FitContext
) -> Intervals:
    fitted, recipe, target = evaluation.cross_fitted, plan.recipe, result.target
    rows = fitted.rows.subsample(recipe.noise_rows, np.random.default_rng([context.seed, 2]))
    kept, exposure = np.searchsorted(fitted.rows.positions, rows.positions), None
    if data.inputs.exposures.size:  # a level is a share of the rows, however short their exposures
        exposures = data.inputs.exposures[rows.positions]
        weights = rows.sample_weights / exposures
        rows = replace(rows, weights=weights / weights.mean(), sample_weights=weights / weights.mean())
        exposure = float(np.log(exposures).mean()), max(float(np.log(exposures).std()), _LEAST_SPREAD)
    predictions, calibrating = fitted.outputs[kept, 0], evaluation.calibrating[kept]
    power = recipe.residual_power if data.loss.head().link != IDENTITY else 1.0
    centres, spreads = powered(predictions, _spreads(result, rows, kept), power)
    residuals = rows.targets**power - centres
    learning = replace(data.take(rows), groups=rows.groups, views=Views())
    inputs = with_prediction(learning.inputs, predictions, exposure)
    shape = replace(learning.shape, n_numbers=inputs.numbers.shape[1], monotone=None, token_counts=())
    learning = replace(learning, shape=shape, inputs=inputs)

    noise, variances = None, np.ones(len(rows))
    if rows.n_groups >= 2:
        noise, variances = _fit_noise(learning, recipe, np.maximum(residuals**2 - spreads, 0), context)
    squared_scales = np.maximum(variances + spreads, 1e-60)
    scores = residuals / np.sqrt(squared_scales)
    # A row's few bags err more than all of them will, by a part of the variance among bags.
    spare = spreads * (1 / fitted.predictions.counts[kept] - 1 / result.ensemble.n_bags) / squared_scales
    scores *= np.sqrt(max(1 - spare.sum() / (np.sum(scores**2) or 1), 0.5))

    # Were the bags to differ by their rows alone, the jackknife's factor would turn their spread into a
    # standard error. They also differ by their seeds, which needs no factor, so take the geometric middle.
    spread_factor = 1.0 if plan.settings.sampling == "bootstrap" else (plan.n_folds - 1) ** 0.25
    if (
        not calibrating.all()
    ):  # one period's errors lean to one side, and the next one's may lean the other way
        quantiles = unsigned_quantiles_of(scores[calibrating], rows.take(calibrating))
        return Intervals(noise, quantiles, spread_factor, target.floor, None, power, exposure)
    quantiles, reshaping = quantiles_of(scores, rows), None
    if rows.n_groups >= recipe.reshaping_rows and target.scale:
        zero = float(target.scaled(np.zeros(1))[0])
        at_floor = (rows.targets <= zero) & (target.floor is not None)
        if not _LEAST_AT_FLOOR <= at_floor.sum() <= len(rows) - _LEAST_AT_FLOOR:
            at_floor[:] = False
        quantiles = replace(quantiles_of(scores[~at_floor], rows.take(~at_floor)), n_rows=len(rows))
        edges = np.array(recipe.bin_edges, np.float64)
        bins = np.where(at_floor, len(edges) - 1, np.searchsorted(quantiles.at(edges[1:-1]), scores))
        classes = Target(LogLoss(len(edges) - 1 + int(at_floor.any())))
        ensemble = _fit_small("quantile model", learning, recipe, classes, bins, context).ensemble
        reshaping = Reshaping(ensemble, edges, zero - 1e-6)
    return Intervals(noise, quantiles, spread_factor, target.floor, reshaping, power, exposure)


def _spreads(result: Combination, rows: ScoredRows, kept: NDArray[np.intp]) -> Floats:
    """For each of `rows`, the variance among the bags that left it out, or among all if only one did."""
    by_bag = result.by_bag.take(result.by_bag.counts > 0)
    if by_bag.counts.max() == 1 < result.ensemble.n_bags:
        return result.ensemble.bag_outputs(result.data.inputs.take(rows.positions))[..., 0].var(
            axis=0, ddof=1
        )
    deviations = by_bag.outputs[0, :, 0] - by_bag.means[0, by_bag.entry_rows, 0]
    return (np.bincount(by_bag.entry_rows, deviations**2) / np.maximum(by_bag.counts - 1, 1))[kept]


def _fit_noise(data: Dataset, recipe: Recipe, excess: Floats, context: FitContext) -> tuple[Noise, Floats]:
    """The noise model, and its own out-of-bag variances."""
    root = learn_target(SquaredError(), excess**0.25, data.weights)
    result = _fit_small("noise model", data, recipe, root, excess**0.25, context)
    powers = Noise(result.ensemble, root, 1.0).variances(result.outputs)
    factor = float(np.sum(data.weights * excess) / (np.sum(data.weights * powers) or 1))
    return Noise(result.ensemble, root, factor), factor * powers


def _fit_small(
    name: str, data: Dataset, recipe: Recipe, target: Target, values: NDArray[Any], context: FitContext
) -> Combination:
    """An ensemble of small networks that learns other values from the same rows."""
    targets = target.scaled(values)
    scored = replace(data.scored, targets=targets, loss=target.loss)
    data = replace(data, shape=replace(data.shape, loss=target.loss), targets=targets, scored=scored)
    settings = Settings(
        networks=(recipe.noise_network,),
        n_estimators=recipe.noise_folds,
        max_epochs=recipe.noise_epochs,
        patience=recipe.noise_patience,
    )
    plan = make_plan(data, settings, recipe, recipe.noise_folds)
    return grow(f"{name}, bags", data, plan, target, [0], context)[0]
