"""A fit from end to end: table, matrix, bags, training, selection, size, ensemble, calibration."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._model.model import Model, Record
from .._oob.bags import Blocks
from .._oob.calibration import Quantiles, class_quantiles
from .._utils.fingerprint import fingerprint
from .._utils.jit import clock
from .assessment import Assessment, assess, cautions, epoch_curves, looking_forward, remarks
from .budget import afford
from .checkpoint import Checkpoint, code_fingerprint
from .growth import Grown, grow
from .limits import check_plan
from .prepared import Prepared, prepare
from .problem import Problem, Question, Rows, pose
from .race import Race, run_race
from .recipe import Plan, make_plan
from .settings import Resources, Settings
from .uncertainty import Intervals, fit_intervals
from .workshop import Workshop, open_workshop

_RACE_SHARE = 0.25  # of a time limit
_GROWTH_SHARE = 0.93  # of a time limit; the rest is for the estimate and the noise model


@dataclass(frozen=True, eq=False)
class Fit:
    model: Model
    out_of_bag: NDArray[np.float64]  # the model's answers for its own rows; NaN where no bag left one out
    warnings: list[str]


def fit(X: Any, rows: Rows, settings: Settings, resources: Resources, seed: int, seed_was_given: bool) -> Fit:
    started = clock()
    table = prepare(X, rows, settings)
    checkpoint = _open_checkpoint(table, settings, resources, seed, seed_was_given)
    seed, target = checkpoint.seed if checkpoint else seed, table.target
    problem = pose(
        table.encoding, table.inputs, table.targets, table.used, table.units, settings.sampling, seed
    )
    plan = make_plan(problem, settings)
    check_plan(problem, plan)

    with open_workshop(resources, seed, started, checkpoint) as workshop:
        race = run_race(problem, plan, workshop.with_share_of_time(_RACE_SHARE))
        plan = afford(problem, plan, race)
        forward = looking_forward(problem, plan)
        grown = grow("bags", forward, plan, target, workshop.with_share_of_time(_GROWTH_SHARE), race.winners)
        assessed = assess(problem, plan, target, grown)
        outputs = _out_of_bag_outputs(table, problem, grown, assessed, workshop)
        intervals, class_scores = _calibrate(problem, plan, assessed, workshop)

    warnings = cautions(problem, plan, grown)
    record = _record(table, problem, plan, race, grown, assessed, warnings)
    floor = 0.0 if target.never_negative and settings.combine == "blend" else None
    model = Model(table.encoding, target, grown.ensemble, floor, intervals, class_scores, record)
    return Fit(model, model.answers(outputs), warnings)


def _open_checkpoint(
    table: Prepared, settings: Settings, resources: Resources, seed: int, seed_was_given: bool
) -> Checkpoint | None:
    if resources.checkpoint is None:
        return None
    asked = replace(settings, categorical_features=None), seed if seed_was_given else None, resources.device
    identity = {
        "data": table.fingerprint + fingerprint(table.rows.sample_weights, table.rows.groups),
        "settings": repr(asked) + fingerprint(table.rows.class_weights),
        "code": code_fingerprint(),
    }
    return Checkpoint(resources.checkpoint, identity, seed)


def _out_of_bag_outputs(
    table: Prepared, problem: Problem, grown: Grown, assessed: Assessment, workshop: Workshop
) -> NDArray[np.float64]:
    """The judges' impartial predictions. A large table's other rows chose nothing, so any are impartial."""
    others = grown.left_out.copy()
    others[:, problem.judges.rows] = False
    outputs = grown.ensemble.out_of_bag_outputs(problem.examples.inputs, others, workshop.threads)
    outputs[assessed.judges.rows] = assessed.outputs
    if not (weightless := table.rows.sample_weights == 0).any():
        return outputs
    whole = np.empty((len(weightless), problem.shape.n_outputs))
    whole[table.kept] = outputs
    whole[weightless] = grown.ensemble.outputs(table.matrix.take(weightless), workshop.threads.count)
    return whole


def _calibrate(
    problem: Problem, plan: Plan, assessed: Assessment, workshop: Workshop
) -> tuple[Intervals | None, tuple[Quantiles, ...]]:
    """Intervals for numbers, or the scores behind sets for classes."""
    judges, outputs, scored = assessed.judges, assessed.outputs, assessed.scored
    if problem.shape.loss.n_classes:
        return None, class_quantiles(judges.only(scored), outputs[scored])
    spread_factor = 1.0 if plan.settings.sampling == "bootstrap" else (plan.n_folds - 1) ** 0.5
    return fit_intervals(
        problem, judges, outputs[:, 0], assessed.combined, scored, spread_factor, workshop
    ), ()


def _record(
    table: Prepared,
    problem: Problem,
    plan: Plan,
    race: Race,
    grown: Grown,
    assessed: Assessment,
    warnings: list[str],
) -> Record:
    rows = table.rows
    left_out = np.zeros((grown.ensemble.n_bags, len(rows.targets)), np.bool_)
    left_out[:, table.kept] = grown.left_out
    return Record(
        assessed.estimate,
        _question(rows, plan.settings),
        assessed.last_value_loss,
        epoch_curves(plan, table.target, race, grown),
        grown.size_curve,
        grown.stopped_by,
        (*remarks(problem, plan, grown, assessed, rows.groups is not None), *warnings),
        len(rows.targets),
        np.packbits(left_out, axis=1),
        table.fingerprint,
    )


def _question(rows: Rows, settings: Settings) -> Question:
    if isinstance(settings.sampling, Blocks):
        return "later rows"
    return "new rows" if rows.groups is None else "new groups"
