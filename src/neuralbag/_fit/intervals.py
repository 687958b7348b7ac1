"""Fit intervals after Heskes (1997): the members' variance, plus a model of the noise, times a multiplier."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from .._losses import SquaredError
from .._model.intervals import Intervals, Noise, with_prediction
from .._model.target import learn_target
from .._oob.calibration import quantiles_of, unsigned_quantiles_of
from .._oob.rows import ScoredRows
from .context import FitContext
from .dataset import Dataset
from .evaluation import Evaluation
from .growth import Combination, grow
from .plan import Plan, make_plan
from .settings import Settings


def fit_intervals(
    data: Dataset, plan: Plan, result: Combination, evaluation: Evaluation, context: FitContext
) -> Intervals:
    rows, predictions = evaluation.cross_fitted.rows, evaluation.cross_fitted.outputs[:, 0]
    by_bag, calibrating = result.by_bag.take(result.by_bag.counts > 0), evaluation.calibrating
    deviations = by_bag.outputs[0, :, 0] - by_bag.means[0, by_bag.entry_rows, 0]
    spreads = np.bincount(by_bag.entry_rows, deviations**2) / np.maximum(by_bag.counts - 1, 1)
    noise, variances = None, np.ones(len(rows))
    if rows.n_groups >= 2:
        sample = rows.subsample(plan.recipe.noise_rows, np.random.default_rng([context.seed, 2]))
        kept = np.searchsorted(rows.positions, sample.positions)
        rows, predictions, spreads, calibrating = sample, predictions[kept], spreads[kept], calibrating[kept]
        excess = np.maximum((rows.targets - predictions) ** 2 - spreads, 0)
        noise, variances = _fit_noise(data, plan, rows, predictions, excess, context)
    scores = (rows.targets - predictions) / np.maximum(np.sqrt(variances + spreads), 1e-30)
    # One period's errors lean to one side, and the next period's may lean to the other.
    calibrate = quantiles_of if calibrating.all() else unsigned_quantiles_of
    # Were the bags to differ by their rows alone, the jackknife's factor would turn their spread into a
    # standard error. They also differ by their seeds, which needs no factor, so take the geometric middle.
    jackknife = 1.0 if plan.settings.sampling == "bootstrap" else (plan.n_folds - 1) ** 0.5
    residuals = calibrate(scores[calibrating], rows.take(calibrating))
    return Intervals(noise, residuals, jackknife**0.5, result.target.floor)


def _fit_noise(
    data: Dataset,
    plan: Plan,
    rows: ScoredRows,
    predictions: NDArray[np.float64],
    excess: NDArray[np.float64],
    context: FitContext,
) -> tuple[Noise, NDArray[np.float64]]:
    """The noise model, and its own out-of-bag variances."""
    recipe, root = plan.recipe, learn_target(SquaredError(), excess**0.25, rows.weights)
    data = data.take(replace(rows, targets=root.scaled(excess**0.25), loss=root.loss))
    shape = replace(data.shape, n_numbers=data.shape.n_numbers + 1)
    data = replace(data, shape=shape, inputs=with_prediction(data.inputs, predictions), groups=rows.groups)
    settings = Settings(
        networks=(recipe.noise_network,),
        n_estimators=2 * recipe.noise_folds,
        max_epochs=recipe.noise_epochs,
        patience=recipe.noise_patience,
    )
    plan = make_plan(data, settings, recipe, recipe.noise_folds)
    result, _ = grow("noise model, bags", data, plan, root, [0], context)
    powers = Noise(result.ensemble, root, 1.0).variances(result.outputs)
    factor = float(np.sum(rows.weights * excess) / (np.sum(rows.weights * powers) or 1))
    return Noise(result.ensemble, root, factor), factor * powers
