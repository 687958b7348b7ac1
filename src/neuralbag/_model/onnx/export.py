"""The graph's last part: the predictions of `Model`, with intervals or sets at one level."""

import json
import warnings
from dataclasses import replace
from numbers import Real

import numpy as np

from ..._oob.calibration import check_level, multipliers, thresholds
from ..._utils.atomic import PathLike, replacing
from ..intervals import LEAST_ROOT, Noise
from ..model import Model
from ..target import Target
from .columns import Encoded, encode
from .graph import BOOLEAN, DOUBLE, FLOAT, Graph, Tensor, element_type, integers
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
    label = graph.op("Gather", labels, likeliest.op("Squeeze", integers(1)))
    graph.output("label", label, element_type(labels.dtype))
    graph.output("probabilities", probabilities, DOUBLE, len(labels))
    if level is not None:
        plausible = probabilities.op("GreaterOrEqual", thresholds(model.class_scores, level))
        sets = plausible.op("Or", likeliest.op("Equal", integers(*range(len(labels)))))
        graph.output("set", sets, BOOLEAN, len(labels))


def _add_numbers(graph: Graph, model: Model, inputs: Encoded, members: Tensor, level: float | None) -> None:
    centres = joint_outputs(model.ensemble, members)  # (1, rows)
    graph.output("prediction", _restored(model.target, centres, model.target.floor), DOUBLE)
    if level is None:
        return
    assert model.intervals
    bags = bag_outputs(model.ensemble, members)
    deviations = bags - bags.op("ReduceMean", integers(1))
    spreads = (deviations * deviations).op("ReduceSum", integers(1), keepdims=0)
    noise = _noise(graph, model.intervals.noise, inputs, centres) if model.intervals.noise else 1
    scales = (spreads / max(model.ensemble.n_bags - 1, 1) + noise).op("Sqrt")
    below, above = multipliers(model.intervals.residuals, level)
    floor = model.intervals.floor
    graph.output("lower", _restored(model.target, centres - scales * below, floor), DOUBLE)
    graph.output("upper", _restored(model.target, centres + scales * above, floor), DOUBLE)


def _noise(graph: Graph, noise: Noise, inputs: Encoded, centres: Tensor) -> Tensor:
    """(rows,), as `Noise.variances`."""
    inputs = replace(inputs, numbers=[*inputs.numbers, centres.cast(FLOAT).op("Unsqueeze", integers(0, 1))])
    outputs = joint_outputs(noise.ensemble, member_outputs(graph, noise.ensemble, inputs))
    return _restored(noise.root, outputs, LEAST_ROOT * noise.root.offset).op("Pow", 4) * noise.factor


def _restored(target: Target, outputs: Tensor, floor: float | None) -> Tensor:
    """From (1, rows) scaled outputs to (rows,) in the target's units."""
    values = (outputs.op("Squeeze", integers(0)) * target.scale).shifted(target.offset)
    return values if floor is None else values.op("Max", floor)
