"""The figures that a report leads with: the fit's own estimates, or those measured on a test table."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._inspection.decisions import all_metrics, has_lift, tenths
from .._inspection.sample import Sample
from .._model.info import Tenth
from .._model.model import Model

_RARE = 0.3  # of the rows: below it, accuracy says little


@dataclass(frozen=True)
class Headline:
    lead: Literal["lift", "totals", "accuracy", "error"]  # what matters most for the task
    metrics: dict[str, Any]
    tenths: tuple[Tenth, ...]
    loss: float
    score: float | None
    constant_loss: float
    constant_score: float


def headline(model: Model, scored: Sample | None, predictions: NDArray[np.float64]) -> Headline:
    """A model from a format 1 file has no metrics of its own, so there they come from the rows."""
    estimate, metrics, loss = model.info.estimate, model.info.metrics, model.target.loss
    ranked = model.info.tenths
    figures: Any = estimate.loss, estimate.score, estimate.constant_loss, estimate.constant_score
    if scored is not None and (scored.left_out is None or not metrics):
        metrics = all_metrics(model, predictions, scored.targets, scored.weights)
        ranked = tenths(model, predictions, scored.targets, scored.weights) if has_lift(model) else ()
    if scored is not None and scored.left_out is None:
        guess = loss.baseline(model.target.scaled(scored.targets), scored.weights)
        guesses = model.from_outputs(np.broadcast_to(guess, (len(scored), len(guess))))
        figures = metrics[loss.metric_name], metrics[loss.score_name], scored.loss(guesses), guess.max()
    lead: Any = "accuracy" if model.target.n_classes else "error"
    if metrics.get("lift") is not None:
        if not model.target.n_classes:
            lead = "totals"
        elif model.threshold or (metrics["prevalence"] or 0) < _RARE:
            lead = "lift"
    return Headline(lead, metrics, ranked, *figures)
