"""The error to expect on new rows.

Two things set it apart from the plain out-of-bag error. Choices made on out-of-bag rows flatter
those rows, so each row is *cross-fitted*: scored under choices made without it. And only a few bags
left a row out, so a jackknife over those bags takes out the variance that the rest would.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from .blend import Blend, fit_blend
from .rows import OobPredictions, ScoredRows, mixed

_MOST_GAIN = 0.5  # of the loss: two members are too few to promise more
_CLEARLY = 2.0  # standard errors

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Estimate:
    loss: float  # the loss's metric, such as the RMSE
    loss_se: float
    score: float  # R² or accuracy
    constant_loss: float  # of the best guess that ignores the inputs
    constant_score: float


@dataclass(frozen=True, eq=False)
class InBag:
    """Each bag's outputs for a sample of rows.

    If only one bag left a row out, the others show the spread among bags. They agree a little too well.
    """

    outputs: Floats  # (n_bags, n_rows, n_outputs)
    trained: NDArray[np.bool_]  # (n_bags, n_rows); at least two for each row
    targets: Floats
    weights: Floats

    def gain(self, measure: Callable[[Floats, Floats], Floats]) -> float:
        """How much lower `measure` is for the mean of all bags than for one, on average."""
        n, shares = self.trained.sum(axis=0), self.trained / self.trained.sum(axis=0)
        alone = sum(
            own * measure(outputs, self.targets) for own, outputs in zip(shares, self.outputs, strict=True)
        )
        gaps = alone - measure(np.einsum("bn,bno->no", shares, self.outputs), self.targets)
        return float(np.average(gaps * n / (n - 1), weights=self.weights) * (1 - 1 / len(self.outputs)))


@dataclass(frozen=True, eq=False)
class CrossFitted:
    """Rows that some bag left out, with predictions in which they had no say."""

    rows: ScoredRows
    predictions: OobPredictions
    outputs: Floats  # (n_rows, n_outputs)
    one_fewer: Floats  # (n_entries, n_outputs): the same without the entry's bag
    in_bag: InBag | None = None  # where no row was left out twice

    def corrected(self, measure: Callable[[Floats, Floats], Floats], weights: Floats) -> Floats:
        """Each row's `measure` of outputs and targets, as it would be if all bags had left the row out."""
        entries, steps = self.predictions.entry_rows, self.predictions.steps_to_all_bags
        losses = measure(self.outputs, self.rows.targets)
        with_fewer = np.bincount(entries, measure(self.one_fewer, self.rows.targets[entries]))
        gains = (with_fewer / self.predictions.counts - losses) * steps
        loss, gain, n_steps = (float(np.sum(weights * values)) for values in (losses, gains, steps))
        if self.in_bag and loss > 0:
            return losses * (1 - np.clip(self.in_bag.gain(measure) / loss, 0, _MOST_GAIN))
        if gain == 0 or loss <= 0:
            return losses
        trusted = self.rows.loss.gain_from_more_bags(loss, gain, n_steps)
        return losses - gains * np.clip(trusted / loss, -_MOST_GAIN, _MOST_GAIN) * loss / gain

    def estimate(
        self, chosen: NDArray[np.bool_], scale: float, natural: Callable[[Floats], Floats] = np.asarray
    ) -> tuple[Estimate, bool]:
        """Over the `chosen` rows; and whether it clearly beats the baseline.

        `scale` is the target's, and `natural` takes outputs to where the score is measured.
        """
        rows, loss, weights = self.rows, self.rows.loss, self.shares_of(chosen)
        constant = np.broadcast_to(loss.baseline(rows.targets, rows.sample_weights), self.outputs.shape)
        losses, constant_losses = (
            self.corrected(loss.row_losses, weights),
            loss.row_losses(constant, rows.targets),
        )
        mean, se = float(np.sum(weights * losses)), standard_error(losses, weights, rows.groups)

        def errors_of(outputs: Floats, targets: Floats) -> Floats:
            return loss.row_errors(natural(outputs), natural(targets))

        score, constant_score = (
            loss.score(float(np.sum(weights * errors)), natural(rows.targets), weights)
            for errors in (self.corrected(errors_of, weights), errors_of(constant, rows.targets))
        )
        metric, nudged, constant_metric = (
            float(loss.metric(value, scale))
            for value in (mean, mean + se / 1e4, np.sum(weights * constant_losses))
        )
        estimate = Estimate(metric, (nudged - metric) * 1e4, score, constant_metric, constant_score)
        # Under class weights, the skill is at what the fit was asked to do.
        if not np.array_equal(rows.weights, rows.sample_weights):
            weights = self.trained_shares_of(chosen)
            losses = self.corrected(loss.row_losses, weights)
            constant_losses = loss.row_losses(
                np.broadcast_to(rows.baseline, self.outputs.shape), rows.targets
            )
        return estimate, is_clearly_positive(constant_losses - losses, weights, rows.groups)

    def shares_of(self, chosen: NDArray[np.bool_]) -> Floats:
        return self.rows.sample_weights * chosen / self.rows.sample_weights[chosen].sum()

    def trained_shares_of(self, chosen: NDArray[np.bool_]) -> Floats:
        """With class weights."""
        return self.rows.weights * chosen / self.rows.weights[chosen].sum()


def cross_fit(rows: ScoredRows, predictions: OobPredictions, folds: NDArray[np.intp] | None) -> CrossFitted:
    """Blend each fold of rows as the other folds would. Without `folds`, take the plain mean."""
    loss, n_candidates = rows.loss, len(predictions.outputs)
    outputs, one_fewer = np.empty(predictions.means.shape[1:]), np.empty(predictions.outputs.shape[1:])
    folds = np.zeros(len(rows), np.intp) if folds is None else folds
    for fold in range(folds.max() + 1):
        held, blend = folds == fold, Blend.plain(n_candidates, rows.baseline)
        if not held.all():
            others = rows.take(~held)
            blend = fit_blend(others, predictions.take(~held), others.baseline)
        own = predictions.take(held)
        outputs[held] = blend.of_oob.apply(loss, mixed(blend.shares, own.means))
        fewer = loss.clip(own.one_fewer(blend.shares))
        one_fewer[held[predictions.entry_rows]] = blend.of_one_fewer.apply(loss, fewer)
    return CrossFitted(rows, predictions, outputs, one_fewer)


def standard_error(values: Floats, weights: Floats, groups: NDArray[np.intp]) -> float:
    """Of a mean under `weights` that sum to 1, where only whole groups are independent."""
    n_groups = int(np.count_nonzero(np.bincount(groups, weights)))
    deviations = np.bincount(groups, weights * (values - np.sum(weights * values)))
    return float(np.sqrt(np.sum(deviations**2) * n_groups / max(n_groups - 1, 1)))


def is_clearly_positive(differences: Floats, weights: Floats, groups: NDArray[np.intp]) -> bool:
    """A paired test. Rows that are hard for any predictor would drown the difference of two means."""
    return bool(np.sum(weights * differences) > _CLEARLY * standard_error(differences, weights, groups))
