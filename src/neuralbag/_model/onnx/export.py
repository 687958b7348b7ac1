"""The graph's last part: the predictions of `Model`, with intervals or sets at one level."""

import json
import warnings
from dataclasses import replace
from numbers import Real

import numpy as np

from ..._encoding.scaling import CLIP
from ..._encoding.views import FLATTEST
from ..._oob.calibration import check_level, tail_shares, thresholds
from ..._utils.atomic import PathLike, replacing
from ..ensemble import Ensemble
from ..intervals import FAR_EXPOSURE, LEAST_ROOT, Intervals, Noise
from ..model import Model
from ..novelty import MOST_RANGES, SLOPE, STEP, Novelty
from ..target import Target
from .columns import Encoded, encode
from .graph import BOOLEAN, DOUBLE, FLOAT, Graph, Tensor, element_type, integers, interpolated
from .networks import bag_outputs, joint_outputs, member_outputs


def write_onnx(path: PathLike, model: Model, level: float) -> None:
    reached = level if _reaches(model, level) else None
    metadata = {"level": json.dumps(reached and float(reached))}
    graph = Graph([column.name for column in model.encoding.columns])
    inputs = encode(graph, model.encoding)
    members = member_outputs(graph, model.ensemble, inputs)
    if model.target.classes is None:
        _add_numbers(graph, model, inputs, members, reached)
    else:
        labels = np.array(model.target.classes.tolist())
        labels = labels if labels.dtype.kind in "biuf" else model.target.classes.astype(str).astype(object)
        metadata["classes"] = json.dumps(labels.tolist())
        _add_classes(graph, model, labels, members, reached)
    with replacing(path) as file:
        file.write(graph.to_bytes(metadata))


def _reaches(model: Model, level: float) -> bool:
    try:
        check_level(level, model.intervals.residuals if model.intervals else model.class_scores[-1])
    except ValueError as error:
        if not (isinstance(level, Real) and 0 < level < 1):
            raise
        lacking = "intervals" if model.intervals else "sets"
        warnings.warn(f"The ONNX graph has no {lacking}. {error}", UserWarning, stacklevel=4)
        return False
    return True


def _add_classes(
    graph: Graph, model: Model, labels: np.ndarray, members: Tensor, level: float | None
) -> None:
    probabilities = joint_outputs(model.ensemble, members).op("Transpose")
    likeliest = probabilities.op("ArgMax", axis=1)  # (rows, 1)
    chosen = likeliest
    if threshold := model.threshold:
        own = probabilities.op("Gather", integers(threshold.positive), axis=1)
        reached = own.op("GreaterOrEqual", threshold.probability)
        chosen = reached.op("Where", np.int64(threshold.positive), np.int64(1 - threshold.positive))
    label = graph.op("Gather", labels, chosen.op("Squeeze", integers(1)))
    graph.output("label", label, element_type(labels.dtype))
    graph.output("probabilities", probabilities, DOUBLE, len(labels))
    if level is not None:
        plausible = probabilities.op("GreaterOrEqual", thresholds(model.class_scores, level))
        sets = plausible.op("Or", likeliest.op("Equal", integers(*range(len(labels)))))
        graph.output("set", sets, BOOLEAN, len(labels))


def _add_numbers(graph: Graph, model: Model, inputs: Encoded, members: Tensor, level: float | None) -> None:
    def output(name: str, scaled: Tensor, floor: float | None) -> None:
        values = _restored(model.target, scaled, floor)
        graph.output(name, values * inputs.exposures if inputs.exposures else values, DOUBLE)

    centres = joint_outputs(model.ensemble, members)  # (1, rows)
    output("prediction", centres, model.target.floor)
    if level is None:
        return
    assert model.intervals
    bags = bag_outputs(model.ensemble, members)
    deviations = bags - bags.op("ReduceMean", integers(1))
    spreads = (deviations * deviations).op("ReduceSum", integers(1), keepdims=0)
    spreads = spreads / max(model.ensemble.n_bags - 1, 1)
    if model.novelty and (novelty := _novelty(graph, model.novelty, inputs)):
        spreads += novelty
    model.warn_of_uncalibrated_totals()
    intervals, tails, added = model.intervals, tail_shares(model.intervals.residuals, level), [centres]
    if intervals.exposure and inputs.exposures:  # as `with_prediction`
        logs = inputs.exposures.op("Log").shifted(-intervals.exposure[0]) / intervals.exposure[1]
        added.insert(0, logs.op("Clip", -FAR_EXPOSURE, FAR_EXPOSURE).op("Unsqueeze", integers(0)))
    added = [each.cast(FLOAT).op("Unsqueeze", integers(0, 1)) for each in added]
    inputs = replace(inputs, numbers=[*inputs.numbers, *added])
    noise = _noise(graph, intervals.noise, inputs) if intervals.noise else 1
    middles, power = centres, intervals.power
    if power != 1:
        middles = centres.op("Pow", power)
        spreads = ((centres + spreads.op("Sqrt")).op("Pow", power) - middles).op("Pow", 2)
    scales, reshaping = (spreads + noise).op("Sqrt"), intervals.reshaping
    chances = _outputs(graph, reshaping.ensemble, inputs) if reshaping else None
    low, high = (_quantile(intervals, middles, scales, chances, tail) for tail in tails)
    below, above = (centres - low).op("Max", 0), (high - centres).op("Max", 0)
    if not intervals.residuals.reaches(tails[1]):
        below = above = below.op("Max", above)
    output("lower", centres - below, intervals.floor)
    output("upper", centres + above, intervals.floor)


def _novelty(graph: Graph, novelty: Novelty, inputs: Encoded) -> Tensor | None:
    """(rows,), as `Novelty.variances`; None if no column has a range to leave."""
    deviations = [
        inputs.codes[position].op("Equal", np.int64(0)).cast(DOUBLE) * effect
        for position, effect in zip(novelty.codes.tolist(), novelty.code_effects.tolist(), strict=True)
    ]
    deviations += [
        inputs.unflagged[position].op("IsNaN").cast(DOUBLE) * effect
        for position, effect in zip(novelty.numbers.tolist(), novelty.effects.tolist(), strict=True)
        if position in inputs.unflagged
    ]
    if novelty.numbers.size:
        (mean, std), (low, high) = novelty.squashes[:, :, None], novelty.bounds[:, :, None]
        x = graph.concat(inputs.numbers, axis=2).op("Squeeze", integers(0, 1)).cast(DOUBLE)
        x = (x.op("Gather", novelty.numbers) * std).shifted(mean)
        x = x / (x * x * -(CLIP**-2) + 1).op("Max", FLATTEST).op("Sqrt")
        below, above = x.op("Neg").shifted(low).op("Max", 0), x.shifted(-high).op("Max", 0)
        steps = (below / novelty.onsets[0, :, None] + above / novelty.onsets[1, :, None]).op("Min", 1)
        ranges = ((below + above) / (high - low)).op("Min", MOST_RANGES)
        by_column = (steps * steps * STEP + ranges * SLOPE) * novelty.effects[:, None]
        deviations.append(by_column.op("ReduceMax", integers(0), keepdims=0))
    return graph.op("Max", *deviations).op("Pow", 2) if deviations else None


def _quantile(
    intervals: Intervals, middles: Tensor, scales: Tensor, chances: Tensor | None, level: float
) -> Tensor:
    """(1, rows), as `Intervals.quantiles`."""
    graph, residuals, reshaping = middles.graph, intervals.residuals, intervals.reshaping
    reach = graph.constant(residuals.at(level))
    if reshaping and chances:
        in_bins = chances.op("Gather", integers(*range(len(reshaping.edges) - 1))).op("Max", 1e-30)
        at_floor = chances.op("Gather", integers(-1)) * float(reshaping.has_floor)
        starts = at_floor + in_bins.op("CumSum", np.int64(0), exclusive=1)
        passed = ((graph.constant(level) - starts) / in_bins).op("Clip", 0, 1)
        shares = graph.op("MatMul", np.diff(reshaping.edges)[None], passed)
        reach = interpolated(shares, residuals.knots[None], residuals.values[None])
    ends = middles + scales * reach
    ends = ends if intervals.power == 1 else ends.op("Max", 0).op("Pow", 1 / intervals.power)
    return at_floor.op("GreaterOrEqual", level).op("Where", reshaping.floor, ends) if reshaping else ends


def _outputs(graph: Graph, ensemble: Ensemble, inputs: Encoded) -> Tensor:
    return joint_outputs(ensemble, member_outputs(graph, ensemble, inputs))


def _noise(graph: Graph, noise: Noise, inputs: Encoded) -> Tensor:
    """(rows,), as `Noise.variances`."""
    roots = _restored(noise.root, _outputs(graph, noise.ensemble, inputs), LEAST_ROOT * noise.root.offset)
    return roots.op("Pow", 4) * noise.factor


def _restored(target: Target, outputs: Tensor, floor: float | None) -> Tensor:
    """From (1, rows) scaled outputs to (rows,) in the target's units."""
    values = (outputs.op("Squeeze", integers(0)) * target.scale).shifted(target.offset)
    if target.loss.transforms:
        values = values.op("Min", 700).op("Exp") - 1
    return values if floor is None else values.op("Max", floor)
