"""Refuse a loaded model whose parts disagree, before the kernel, which checks nothing, can see it."""

from typing import Any

import numpy as np

from .._encoding.schema import Schema
from .._losses import loss_for
from .._networks.layout import Shape
from .._oob.calibration import GRID, Quantiles
from .ensemble import Ensemble
from .model import Model, Record

_LARGEST = 1e30  # of a figure in standard units


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest")


def _finite(*values: Any) -> bool:
    return all(np.isfinite(value).all() for value in values)


def check_class_weight(weight: Any) -> None:
    pairs = type(weight) is list and all(
        type(pair) is list and len(pair) == 2 and all(isinstance(v, str | int | float) for v in pair)
        for pair in weight
    )
    _require(pairs or weight in (None, "balanced"), "the class weights")


def check_schema(entries: Any, model: Model) -> None:
    if entries is not None:
        names = tuple(field.name for field in Schema.from_json(entries).fields)
        _require(names == model.encoding.feature_names, "the training file's columns")


def check_model(model: Model) -> None:
    encoding, target, intervals = model.encoding, model.target, model.intervals
    _check_ensemble(model.ensemble, Shape(encoding.n_numbers, encoding.n_levels, loss_for(target.n_classes)))
    _require(
        _finite(target.offset, target.scale, model.floor or 0) and target.scale >= 0, "the target's units"
    )
    if target.classes is not None:
        _require(len(model.class_scores) - 1 == target.n_classes >= 2 and not intervals, "the classes")
        _require((target.offset, target.scale) == (0, 1), "the target's units")
    else:
        _require(intervals and 0 <= intervals.spread_factor < _LARGEST, "the intervals")
    for quantiles in (*model.class_scores, *([intervals.residuals] if intervals else [])):
        _check_quantiles(quantiles)
    _require((intervals.residuals if intervals else model.class_scores[-1]).n_rows, "the quantiles' counts")
    if intervals and (noise := intervals.noise):
        _check_ensemble(noise.ensemble, Shape(encoding.n_numbers + 1, encoding.n_levels, loss_for(0)))
        _require(
            _finite(noise.root.offset, noise.root.scale, noise.factor) and noise.factor >= 0,
            "the noise's units",
        )
    _check_record(model.record, model.ensemble)


def _check_ensemble(ensemble: Ensemble, shape: Shape) -> None:
    _require(ensemble.shape == shape, "the networks' inputs and outputs")
    for team, layout in zip(ensemble.teams, ensemble.layouts, strict=True):
        _require(
            team.bags.ndim == 1 and team.bags.shape == team.shares.shape == team.epochs.shape, "the members"
        )
        _require(
            team.bags.size and team.weights.shape == (len(team.bags), layout.n_weights), "the weights' shapes"
        )
        _require(_finite(team.weights, team.shares, team.epochs) and team.shares.min() > 0, "the weights")
    bags = np.unique(np.concatenate([team.bags for team in ensemble.teams]))
    _require(len(bags) == ensemble.n_bags and (bags == np.arange(len(bags))).all(), "the members' bags")
    totals = sum(np.bincount(team.bags, team.shares, ensemble.n_bags) for team in ensemble.teams)
    _require(np.allclose(totals, 1), "the members' shares")
    centre, power = ensemble.sharpness.centre, ensemble.sharpness.power
    _require(
        centre.shape == (shape.n_outputs,) and (np.abs(centre) < _LARGEST).all() and 0 <= power <= 4,
        "the blend's settings",
    )
    _require(not shape.loss.n_classes or centre.min() > 1 / _LARGEST, "the classes' shares")


def _check_quantiles(quantiles: Quantiles) -> None:
    _require(quantiles.values.shape == GRID.shape and _finite(quantiles.values), "the quantiles")
    _require(0 <= quantiles.n_rows < 2**32 and 1 <= quantiles.n_units < 2**32, "the quantiles' counts")


def _check_record(record: Record, ensemble: Ensemble) -> None:
    n_bags, size = ensemble.n_bags, record.size_curve
    _require(
        record.left_out_bits.shape == (n_bags, -(-record.n_rows // 8)) and record.n_rows > 0, "the bags' rows"
    )
    _require(
        all(c.shape == (n_bags,) for c in (size.score, size.loss, size.variance, size.limit)),
        "the size curves",
    )
    _require(
        all(c.losses.ndim == 1 and 0 < c.checks_per_epoch < 2**32 for c in record.epoch_curves),
        "the epoch curves",
    )
    _require(all(0 <= team.candidate < len(record.epoch_curves) for team in ensemble.teams), "the candidates")
