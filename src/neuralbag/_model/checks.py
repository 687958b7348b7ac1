"""Refuse a loaded model whose parts disagree, before the kernel, which checks nothing, can see it."""

from typing import Any

import numpy as np

from .._encoding.schema import Schema
from .._encoding.views import Views
from .._losses import IDENTITY, SquaredError
from .._networks.layout import Shape
from .._oob.calibration import GRID, Quantiles
from .ensemble import Ensemble
from .info import FitInfo
from .model import Model

_LARGEST = 1e30  # of a figure in standard units


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(f"{what} do not fit the rest")


def _finite(*values: Any) -> bool:
    return all(np.isfinite(value).all() for value in values)


def check_schema(schema: Schema | None, model: Model) -> None:
    if schema is not None:
        names = tuple(field.name for field in schema.fields)
        _require(names == model.encoding.feature_names, "the training file's columns")


def check_model(model: Model) -> None:
    encoding, target, intervals = model.encoding, model.target, model.intervals
    shape = Shape(encoding.n_numbers, encoding.n_levels, target.loss, token_counts=encoding.token_counts)
    _check_ensemble(model.ensemble, shape)
    _require(
        _finite(target.offset, target.scale, target.floor or 0) and target.scale >= 0, "the target's units"
    )
    if target.classes is not None:
        n_classes = target.loss.n_outputs
        _require(
            len(model.class_scores) - 1 == target.n_classes == n_classes >= 2 and not intervals, "the classes"
        )
        _require((target.offset, target.scale) == (0, 1) and not encoding.exposure, "the target's units")
    else:
        _require(intervals and 0 <= intervals.spread_factor < _LARGEST, "the intervals")
        _require(intervals and _finite(intervals.floor or 0) and target.loss.n_outputs == 1, "the intervals")
    if intervals and intervals.power != 1:
        _require(0.1 <= intervals.power < 1 and target.loss.head().link != IDENTITY, "the residuals' powers")
    for quantiles in (*model.class_scores, *([intervals.residuals] if intervals else [])):
        _check_quantiles(quantiles)
    _require((intervals.residuals if intervals else model.class_scores[-1]).n_rows, "the quantiles' counts")
    if intervals and (exposure := intervals.exposure):
        _require(encoding.exposure and abs(exposure[0]) < 1e3 and 1e-3 < exposure[1] < 1e3, "the exposures")
    n_helping = encoding.n_numbers + 1 + bool(intervals and intervals.exposure)
    if intervals and (noise := intervals.noise):
        _check_ensemble(noise.ensemble, Shape(n_helping, encoding.n_levels, SquaredError()))
        _require(
            _finite(noise.root.offset, noise.root.scale, noise.factor) and noise.factor >= 0,
            "the noise's units",
        )
    if intervals and (reshaping := intervals.reshaping):
        loss, edges = reshaping.ensemble.shape.loss, reshaping.edges
        _check_ensemble(reshaping.ensemble, Shape(n_helping, encoding.n_levels, loss))
        _require(edges.ndim == 1 and len(edges) - loss.n_outputs in (0, 1) and len(edges) > 1, "the bins")
        _require(_finite(edges, reshaping.floor) and loss.shrinkage == "temperature", "the bins")
    _check_info(model.info, model.ensemble)


def _check_ensemble(ensemble: Ensemble, shape: Shape) -> None:
    _require(ensemble.shape == shape, "the networks' inputs and outputs")
    _check_views(ensemble.views, shape)
    for own, layout in zip(ensemble.members, ensemble.layouts, strict=True):
        _require(own.bags.ndim == 1 and own.bags.shape == own.shares.shape == own.epochs.shape, "the members")
        _require(
            own.bags.size and own.weights.shape == (len(own.bags), layout.n_weights), "the weights' shapes"
        )
        _require(_finite(own.weights, own.shares, own.epochs) and own.shares.min() > 0, "the weights")
    bags = np.unique(np.concatenate([own.bags for own in ensemble.members]))
    _require(len(bags) == ensemble.n_bags and (bags == np.arange(len(bags))).all(), "the members' bags")
    totals = sum(np.bincount(own.bags, own.shares, ensemble.n_bags) for own in ensemble.members)
    _require(np.allclose(totals, 1), "the members' shares")
    centre, factor = ensemble.shrinkage.centre, ensemble.shrinkage.factor
    _require(
        centre.shape == (shape.n_outputs,) and (np.abs(centre) < _LARGEST).all() and 0 <= factor <= 4,
        "the blend's settings",
    )
    _require(shape.loss.shrinkage == "linear" or centre.min() >= 1 / _LARGEST, "the baselines")
    _require(0 < ensemble.shrinkage.level < _LARGEST, "the blend's settings")
    _require(0 <= ensemble.shrinkage.doubt < 1, "the blend's settings")


def _check_views(views: Views, shape: Shape) -> None:
    _require(all(each.columns.ndim == 1 and each.columns.size for each in views.transforms), "the views")
    _require(all(0 <= column < shape.n_numbers for column in views.number_sources), "the views' columns")
    if ranks := views.ranks:
        _require(
            ranks.knots.ndim == 2 and ranks.knots.shape[1] > 1 and _finite(ranks.knots, ranks.scores),
            "the ranks",
        )
        _require(
            ranks.knots.shape == ranks.scores.shape == (len(ranks.columns), ranks.knots.shape[1]), "the ranks"
        )
    if linear := views.linear:
        _require(
            linear.settings.shape == (6, len(linear.columns)) and _finite(linear.settings), "the linear view"
        )
        _require(linear.settings[-1].min() > 0, "the linear view")
    n_levels = dict(enumerate(shape.n_levels))
    for count in views.counts:
        _require(count.scores.shape == (n_levels[count.column] + 1,) and _finite(count.scores), "the counts")
    for cross in views.crosses:
        _require({cross.first, cross.second} <= n_levels.keys(), "the crosses")
        _require(cross.keys.ndim == 1 and 0 < len(cross.keys) < 2**16, "the crosses")


def _check_quantiles(quantiles: Quantiles) -> None:
    _require(quantiles.values.shape == GRID.shape and _finite(quantiles.values), "the quantiles")
    _require(0 <= quantiles.n_rows < 2**32 and 1 <= quantiles.n_effective < 2**32, "the quantiles' counts")


def _check_info(info: FitInfo, ensemble: Ensemble) -> None:
    n_bags, size = ensemble.n_bags, info.size_curve
    _require(info.left_out_bits.shape == (n_bags, -(-info.n_rows // 8)) and info.n_rows > 0, "the bags' rows")
    _require(
        all(c.shape == (n_bags,) for c in (size.score, size.loss, size.variance, size.limit)),
        "the size curves",
    )
    _require(
        all(c.losses.ndim == 1 and 0 < c.checks_per_epoch < 2**32 for c in info.epoch_curves),
        "the epoch curves",
    )
    _require(all(0 <= own.candidate < len(info.epoch_curves) for own in ensemble.members), "the candidates")
