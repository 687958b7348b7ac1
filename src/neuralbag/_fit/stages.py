"""A fit from end to end: encode, plan, race, grow, evaluate, calibrate."""

from dataclasses import dataclass, replace
from math import inf
from typing import Any

import numpy as np
from msgspec import structs
from numpy.typing import NDArray

from .._encoding.contrast import Contrast
from .._encoding.encoding import Encoding, find_exposure, learn_encoding
from .._encoding.frames import Table, as_table, read_once
from .._encoding.inputs import Inputs
from .._encoding.notes import reading_notes, unused_notes
from .._model.info import EpochCurve, FitInfo, table_fingerprint
from .._model.model import Model
from .._model.target import Target, learn_target
from .._networks.layout import Shape
from .._oob.bags import Blocks
from .._oob.calibration import Quantiles, class_quantiles
from .._utils.fingerprint import fingerprint
from .._utils.jit import clock
from .._utils.threads import thread_count
from .budget import afford
from .checkpoint import Checkpoint, code_fingerprint
from .constraints import monotone_columns
from .context import FitContext, open_context
from .dataset import Labels, make_dataset
from .effort import effort_for, plan_for_effort
from .evaluation import Evaluation, evaluate, looking_forward
from .growth import Combination, grow
from .intervals import fit_intervals
from .limits import check_plan, check_table
from .notes import notes_for, warnings_for
from .plan import Plan, with_views_of
from .profile import with_profile
from .race import Race, run_race
from .recipe import Recipe
from .repeats import with_repeats
from .settings import Resources, Settings
from .time_limit import check_time_limit, closing_seconds


@dataclass(frozen=True, eq=False)
class FitResult:
    model: Model
    inputs: Inputs  # the table, encoded
    labels: Labels  # as they were learned: under an exposure, as rates
    out_of_bag: NDArray[np.float64]  # the model's predictions for its own rows; NaN if no bag left one out
    warnings: list[str]


def fit(
    X: Any, labels: Labels, settings: Settings, resources: Resources, recipe: Recipe, seed: int, seeded: bool
) -> FitResult:
    """`seeded` says that the user chose the seed; if not, a checkpoint's own takes its place."""
    started, in_time_order = clock(), isinstance(settings.sampling, Blocks)
    deadline = started + (resources.time_limit or inf)
    X = read_once(as_table(X))
    check_time_limit(resources.time_limit, X, settings, labels.loss.n_outputs)
    used, weighted = _rows_to_use(labels), bool(np.ptp(labels.sample_weights))
    rows = slice(None) if used.all() else np.flatnonzero(used)
    encoding, labels = _learn_encoding(X, labels, rows, settings)
    used_labels = labels.take(rows)
    target = _learn_target(used_labels)
    check_table(len(used), encoding, target.loss.n_outputs)
    inputs = encoding.encode(X)
    digest = table_fingerprint(inputs, labels.values)
    checkpoint = _open_checkpoint(digest, labels, settings, resources, seed, seeded)
    seed = checkpoint.seed if checkpoint else seed
    of_used, targets = inputs.take(rows), target.scaled(used_labels.values)
    drawn = with_repeats(X, rows, encoding, of_used, used_labels, targets, in_time_order)
    shape = _shape(encoding, target, settings)
    data = make_dataset(
        shape, of_used.take(drawn.rows), targets[drawn.rows], drawn.labels, in_time_order, recipe, seed
    )
    places = np.flatnonzero(used)[drawn.rows]  # of the dataset's rows in the table
    seconds, n_threads, effort = deadline - clock(), thread_count(resources.n_jobs), settings.effort
    if effort == "max":
        effort = _as_at_first(checkpoint, "effort", effort_for(data, recipe, seconds, n_threads))
    data, plan = plan_for_effort(data, encoding, settings, replace(recipe, effort=effort), seconds, n_threads)
    check_plan(data, plan)

    table_bytes = sum(a.nbytes for a in data.inputs)
    with open_context(resources, seed, started, checkpoint, table_bytes, target) as context:
        race = run_race(data, plan, context.with_share_of_time(recipe.race_time))
        data, plan = with_views_of(race.winners, data, plan)
        closing = closing_seconds(data.n_rows, data.shape.n_outputs)
        growing = replace(context, deadline=deadline - closing).with_share_of_time(recipe.growth_time)
        work_in_time = growing.time_left * race.speed if deadline < inf else inf
        if settings.effort == "max":
            work_in_time = _as_at_first(checkpoint, "work", work_in_time)
        plan = afford(data, plan, race, work_in_time)
        result, stopped_by = grow("bags", looking_forward(data, plan), plan, target, race.winners, growing)
        evaluation = evaluate(data, plan, target, result)
        outputs = _out_of_bag_outputs(inputs, used, places, result, evaluation, context)
        intervals, class_scores = None, tuple[Quantiles, ...]()
        if target.classes is None:
            intervals = fit_intervals(data, plan, result, evaluation, context)
        else:
            fitted, chosen = evaluation.cross_fitted, evaluation.calibrating
            class_scores = class_quantiles(fitted.rows.take(chosen), fitted.outputs[chosen])

    warnings = warnings_for(plan, result, stopped_by, evaluation, places)
    notes = reading_notes(encoding.columns) + unused_notes(encoding.columns) + drawn.notes
    notes += notes_for(plan, result, stopped_by, evaluation)
    left_out = np.zeros((result.ensemble.n_bags, len(used)), np.bool_)
    left_out[:, places] = result.harvest.left_out
    info = FitInfo(
        estimate=evaluation.estimate,
        question="later rows" if in_time_order else "new rows" if labels.groups is None else "new groups",
        last_value_loss=evaluation.over_time.last_value_loss if evaluation.over_time else None,
        epoch_curves=_epoch_curves(plan, target, race, result),
        size_curve=result.size_curve,
        stopped_by=stopped_by,
        notes=(*notes, *warnings),
        n_rows=len(used),
        left_out_bits=np.packbits(left_out, axis=1),
        fingerprint=digest,
        metrics=evaluation.metrics,
        weighted=weighted,
    )
    encoding = _in_time_order(encoding, data.inputs) if in_time_order else encoding
    model = Model(encoding, target, result.ensemble, intervals, class_scores, info)
    model = with_profile(model, of_used, targets)
    return FitResult(model, inputs, labels, model.from_outputs(outputs), warnings)


def _rows_to_use(labels: Labels) -> NDArray[np.bool_]:
    used = labels.sample_weights > 0
    labels.loss.check(np.where(used, labels.values, 1))
    if used.sum() == 1 < len(used):
        raise ValueError("Only one row has a positive sample_weight, so no bag can leave it out. Give two.")
    return used


def _learn_encoding(table: Table, labels: Labels, rows: Any, settings: Settings) -> tuple[Encoding, Labels]:
    """Under an exposure, the labels become rates that are weighted by it."""
    exposure = None
    if settings.exposure is not None:
        exposure, values = find_exposure(table, settings.exposure)
        labels = replace(labels, values=labels.values / values, sample_weights=labels.sample_weights * values)
    contrast = Contrast(labels.values[rows], labels.classes is not None)
    chosen, categorical = None if isinstance(rows, slice) else rows, settings.categorical_features
    return learn_encoding(table, categorical, chosen, settings.text_features, contrast, exposure), labels


def _learn_target(labels: Labels) -> Target:
    weights = labels.sample_weights / labels.sample_weights.max()
    target = learn_target(labels.loss.suited_to(labels.values, weights), labels.values, weights)
    return replace(target, name=labels.name, classes=labels.classes)


def _shape(encoding: Encoding, target: Target, settings: Settings) -> Shape:
    monotone = monotone_columns(settings.monotonic_cst, encoding, target.n_classes)
    return Shape(encoding.n_numbers, encoding.n_levels, target.loss, (), monotone, encoding.token_counts)


def _in_time_order(encoding: Encoding, inputs: Inputs) -> Encoding:
    """A counter that rises with the rows is their clock, and no identifier."""
    columns = list(encoding.columns)
    for j, column in enumerate(columns):
        if column.looks_like_identifier and column.number_positions:
            falls = np.diff(inputs.numbers[:, column.number_positions[0]]) < 0
            columns[j] = structs.replace(column, looks_like_identifier=bool(falls.any()))
    return structs.replace(encoding, columns=tuple(columns))


def _open_checkpoint(
    digest: str, labels: Labels, settings: Settings, resources: Resources, seed: int, seeded: bool
) -> Checkpoint | None:
    if resources.checkpoint is None:
        return None
    asked = (
        replace(settings, categorical_features=None, text_features=None),
        seed if seeded else None,
        resources.device,
    )
    identity = {
        "data": digest + fingerprint(labels.sample_weights, labels.groups),
        "settings": repr((asked, labels.loss)) + fingerprint(labels.class_weights),
        "code": code_fingerprint(),
    }
    return Checkpoint(resources.checkpoint, identity, seed)


def _as_at_first(checkpoint: Checkpoint | None, name: str, value: float) -> float:
    """Of a figure that comes from the clock. With another, a resumed fit would make another plan."""
    return checkpoint.first_value(name, value) if checkpoint else value


def _out_of_bag_outputs(
    inputs: Inputs,
    used: NDArray[np.bool_],
    places: NDArray[np.intp],
    result: Combination,
    evaluation: Evaluation,
    context: FitContext,
) -> NDArray[np.float64]:
    """Cross-fitted for the scored rows. The other rows chose nothing, so theirs need not be."""
    data, fitted, unscored = result.data, evaluation.cross_fitted, result.harvest.left_out.copy()
    unscored[:, data.scored.positions] = False
    of_used = result.ensemble.out_of_bag_outputs(data.inputs, unscored, context.threads)
    of_used[fitted.rows.positions] = fitted.outputs
    if used.all() and len(places) == len(used):
        return of_used
    outputs = np.empty((len(used), data.shape.n_outputs))
    outputs[places] = of_used
    if not used.all():
        outputs[~used] = result.ensemble.outputs(inputs.take(~used), context.threads.count)
    return outputs


def _epoch_curves(plan: Plan, target: Target, race: Race, result: Combination) -> tuple[EpochCurve, ...]:
    curves = []
    for index, candidate in enumerate(plan.candidates):
        raced = index not in result.harvest.curves
        losses = target.loss.metric((race.curves if raced else result.harvest.curves)[index], target.scale)
        checks_per_epoch = (race.candidates[index] if raced else candidate).checks_per_epoch
        curves.append(EpochCurve(candidate.layout.network, checks_per_epoch, losses, raced))
    return tuple(curves)
