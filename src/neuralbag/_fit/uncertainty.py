"""Intervals after Heskes (1997): the members' variance, plus a model of the noise, times a multiplier."""

from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from .._encoding.inputs import Inputs
from .._model.ensemble import Ensemble
from .._model.target import Target, learn_numbers
from .._networks.spec import TunedNetwork
from .._oob.blend import Votes
from .._oob.calibration import Quantiles, check_level, multipliers, quantiles_of, unsigned_quantiles_of
from .._oob.judges import Judges, thin_out
from .growth import grow
from .problem import Problem, problem_of
from .recipe import make_plan
from .settings import Settings
from .workshop import Workshop

_NOISE_FOLDS = 4
_NOISE_ROWS = 2**14
_NOISE_SETTINGS = Settings(
    networks=(
        TunedNetwork(
            hidden=(16, 16), activation="relu", learning_rate=0.03, weight_decay=0.1, average_ramp=4
        ),
    ),
    n_estimators=2 * _NOISE_FOLDS,
    max_epochs=48,
    patience=8,
)
LEAST_ROOT = 0.25  # of the mean root: the noise model may not promise an interval of no width


@dataclass(frozen=True, eq=False)
class Noise:
    """Predicts the noise's variance from a row and its prediction.

    It learns the variance's fourth root, which is near enough to normal for a squared loss.
    """

    ensemble: Ensemble
    root: Target
    factor: float  # from a root's fourth power to a variance

    def variances(self, outputs: NDArray[np.float64]) -> NDArray[np.float64]:
        return self.factor * np.maximum(self.root.restore(outputs[:, 0]), LEAST_ROOT * self.root.offset) ** 4


@dataclass(frozen=True, eq=False)
class Intervals:
    """All in the standardised target's units."""

    noise: Noise | None  # None if too few rows were left out to learn one
    residuals: Quantiles  # each over its own scale
    spread_factor: float  # from the bags' standard deviation to the ensemble's standard error

    def reach(
        self,
        inputs: Inputs,
        centres: NDArray[np.float64],
        spreads: NDArray[np.float64],
        n_bags: int,
        level: float,
        kind: str,
        n_jobs: int | None,
    ) -> NDArray[np.float64]:
        """(n_rows, 2): how far to go below and above `centres`. `spreads` are the bags' variances."""
        check_level(level, self.residuals)
        noise = np.ones(len(centres))
        if self.noise:
            noise = self.noise.variances(
                self.noise.ensemble.outputs(_with_prediction(inputs, centres), n_jobs)
            )
        reach = np.sqrt(noise + spreads)[:, None] * multipliers(self.residuals, level)
        if kind == "confidence":  # the true curve cannot be less certain than a new row on it
            errors = _student(n_bags, level) * self.spread_factor * np.sqrt(spreads)
            return np.minimum(errors[:, None], reach)
        return reach


def _student(n_bags: int, level: float) -> float:
    from scipy.special import stdtrit  # slow to import, and no other answer needs SciPy

    if n_bags < 2:
        raise ValueError("A confidence interval needs the spread of at least 2 bags. Use more estimators.")
    return float(stdtrit(n_bags - 1, (1 + level) / 2))


def _with_prediction(inputs: Inputs, predictions: NDArray[np.float64]) -> Inputs:
    return Inputs(np.column_stack([inputs.numbers, predictions.astype(np.float32)]), inputs.codes)


def fit_intervals(
    problem: Problem,
    judges: Judges,
    predictions: NDArray[np.float64],
    combined: Votes,
    scored: NDArray[np.bool_],
    jackknife_factor: float,
    workshop: Workshop,
) -> Intervals:
    """`predictions` (n_judges,) and `combined` are out of bag; multipliers come from the `scored` judges.

    Were the bags to differ by their rows alone, `jackknife_factor` times their spread would be the standard
    error. Networks also differ by their seeds, which needs no such factor, so we take the geometric middle.
    """
    residuals, counts = judges.targets - predictions, combined.counts
    entry_judges = combined.entry_judges
    deviations = combined.outputs[0, :, 0] - combined.means[0, entry_judges, 0]
    spreads = np.bincount(entry_judges, deviations**2) / np.maximum(counts - 1, 1)
    noise, variances = None, np.ones(len(residuals))
    if judges.n_units >= 2:
        learners = thin_out(judges, _NOISE_ROWS, np.random.default_rng([workshop.seed, 2]))
        kept = np.searchsorted(judges.rows, learners.rows)
        residuals, spreads, scored, judges = residuals[kept], spreads[kept], scored[kept], learners
        inputs = _with_prediction(
            Inputs._make(a[judges.rows] for a in problem.examples.inputs), predictions[kept]
        )
        noise, variances = _fit_noise(
            problem, judges, inputs, np.maximum(residuals**2 - spreads, 0), workshop
        )
    scores = residuals / np.maximum(np.sqrt(variances + spreads), 1e-30)
    # One period's errors lean to one side, and the next period's may lean to the other.
    calibrate = quantiles_of if scored.all() else unsigned_quantiles_of
    return Intervals(noise, calibrate(scores[scored], judges.only(scored)), jackknife_factor**0.5)


def _fit_noise(
    problem: Problem, judges: Judges, inputs: Inputs, excess: NDArray[np.float64], workshop: Workshop
) -> tuple[Noise, NDArray[np.float64]]:
    """The noise model, and its own out-of-bag variances."""
    root = learn_numbers(None, excess**0.25, judges.weights)
    shape = replace(problem.shape, n_numbers=problem.shape.n_numbers + 1)
    problem = problem_of(shape, inputs, replace(judges, targets=root.standardise(excess**0.25)))
    grown = grow(
        "noise model, bags", problem, make_plan(problem, _NOISE_SETTINGS, _NOISE_FOLDS), root, workshop
    )
    powers = Noise(grown.ensemble, root, 1.0).variances(grown.outputs)
    factor = float(np.sum(judges.weights * excess) / (np.sum(judges.weights * powers) or 1))
    return Noise(grown.ensemble, root, factor), factor * powers
