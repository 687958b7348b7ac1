"""From an estimator's parameters and the arguments of `fit` to what a fit takes, and a file holds."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import fields
from math import inf
from numbers import Integral, Real
from os import PathLike
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from ._fit.settings import Resources, Settings
from ._losses import LOSS_NAMES, AnyLoss, loss_for
from ._model.threshold import Costs, Rule
from ._networks.backends import checked_device
from ._networks.spec import Network, Periodic, TunedNetwork
from ._oob.bags import Blocks
from ._oob.size import NoiseRule, WindowRule
from ._utils.counts import is_count

_TYPES: dict[str, Any] = {kind.__name__: kind for kind in (Network, Periodic, Blocks, NoiseRule, WindowRule)}


def checked(parameters: dict[str, Any], name: str, *allowed: Any, least: int | None = None) -> Any:
    """`allowed` holds values and types; with `least`, whole numbers from it up are allowed too."""
    value = parameters[name]
    if least is not None and is_count(value, least):
        return int(value)
    if any(
        isinstance(value, a) if isinstance(a, type) else isinstance(value, type(a)) and value == a
        for a in allowed
    ):
        return value
    choices = [f"a {a.__name__}" if isinstance(a, type) else repr(a) for a in allowed]
    choices += [f"a whole number from {least} up"] * (least is not None)
    raise ValueError(f"{name}={value!r} is not allowed. Use {' or '.join(choices)}.")


def settings_from(parameters: dict[str, Any]) -> Settings:
    networks = parameters["networks"]
    if networks is not None:
        if not (
            isinstance(networks, list | tuple) and networks and all(isinstance(n, Network) for n in networks)
        ):
            raise ValueError(f"networks={networks!r} is not allowed. Use None, or a list of Network.")
        networks = tuple(networks)
    return Settings(
        networks,
        checked(parameters, "n_estimators", "auto", NoiseRule, WindowRule, least=1),
        checked(parameters, "max_estimators", least=1),
        checked(parameters, "sampling", "folds", "bootstrap", Blocks),
        checked(parameters, "selection", "ensemble", "individual"),
        checked(parameters, "combine", "blend", "best"),
        checked(parameters, "max_epochs", "auto", least=1),
        checked(parameters, "patience", "auto", None, least=1),
        _listed(parameters["categorical_features"]),
        _listed(parameters["text_features"]),
        _constraints_from(parameters["monotonic_cst"]),
        _effort_from(parameters["effort"]),
        parameters.get("exposure"),
    )


def _listed(columns: Any) -> Any:
    return list(columns) if np.iterable(columns) and not isinstance(columns, str) else columns


def _constraints_from(constraints: Any) -> Any:
    if constraints is None or isinstance(constraints, dict):
        return constraints and dict(constraints)
    if isinstance(constraints, str) or np.ndim(constraints) != 1:
        raise ValueError(
            f"monotonic_cst={constraints!r} is not allowed. Use None, a dict by column, or a sign for each."
        )
    return np.asarray(constraints).tolist()


def _effort_from(effort: Any) -> Any:
    if isinstance(effort, str) and effort == "max":
        return effort
    if isinstance(effort, bool) or not (isinstance(effort, Real) and 0 < float(effort) < inf):
        raise ValueError(f"effort={effort!r} is not allowed. Use a number above 0, or 'max'.")
    return float(effort)


def loss_from(parameters: dict[str, Any]) -> AnyLoss:
    power = parameters["tweedie_power"]
    if not (isinstance(power, Real) and 1 <= float(power) <= 2):
        raise ValueError(f"tweedie_power={power!r} is not allowed. Use a number from 1 to 2.")
    return loss_for(0, checked(parameters, "loss", *LOSS_NAMES), float(power))


def resources_from(parameters: dict[str, Any]) -> Resources:
    n_jobs, limit, device = parameters["n_jobs"], parameters["time_limit"], parameters["device"]
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise ValueError(f"n_jobs={n_jobs!r} is not allowed. Use a number of threads, or -1 for every core.")
    if limit is not None and not (isinstance(limit, Real) and float(limit) > 0):
        raise ValueError(f"time_limit={limit!r} is not allowed. Use None, or a number of seconds above 0.")
    return Resources(
        None if n_jobs is None else int(n_jobs),
        checked_device(device),
        None if limit is None else float(limit),
        checked(parameters, "checkpoint", None, str, PathLike),
        int(checked(parameters, "verbose", bool, least=0)),
    )


def threshold_from(threshold: Any) -> Rule | None:
    if threshold is None or (isinstance(threshold, str) and threshold in ("f1", "balanced_accuracy")):
        return cast(Rule | None, threshold)
    if _is_number(threshold) and 0 <= threshold <= 1:
        return float(threshold)
    if isinstance(threshold, dict) and all(map(_is_number, threshold.values())):
        with suppress(TypeError, ValueError):
            return Costs(**{name: float(cost) for name, cost in threshold.items()})
    raise ValueError(
        f"threshold={threshold!r} is not allowed. Use None, a probability, 'f1', 'balanced_accuracy', or "
        "two costs above 0 such as {'false_positive': 1, 'false_negative': 5}."
    )


def positive_from(
    pos_label: Any, rule: Rule | None, classes: NDArray[Any], counts: Sequence[int]
) -> int | None:
    """The position of `pos_label`. Without one, a rule serves the second class, unless that is in doubt."""
    labels = classes.tolist()
    if len(labels) != 2 and not (rule is None and pos_label is None):
        name = "pos_label" if rule is None else "threshold"
        raise ValueError(f"{name} is for two classes, and the target has {len(labels)}. Leave it out.")
    if pos_label is not None:
        found = [code for code, label in enumerate(classes) if np.ndim(pos_label) == 0 and label == pos_label]
        if not found:
            raise ValueError(f"pos_label={pos_label!r} is not among the classes {labels}.")
        return found[0]
    if not isinstance(rule, float | None) and counts[1] > counts[0] and labels not in ([0, 1], [-1, 1]):
        raise ValueError(
            f"The threshold would serve {labels[1]!r}, which is the commoner class. Pass "
            f"pos_label={labels[0]!r} to look for the rarer, or pos_label={labels[1]!r} if that is meant."
        )
    return None


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool)


def class_weights_from(
    class_weight: Any, classes: NDArray[Any], totals: NDArray[np.float64]
) -> NDArray[np.float64] | None:
    """`totals` is each class's sum of sample weights."""
    if class_weight is None:
        return None
    if isinstance(class_weight, str) and class_weight == "balanced":
        return np.divide(totals[totals > 0].min(), totals, out=np.zeros(len(totals)), where=totals > 0)
    if not isinstance(class_weight, dict):
        raise ValueError(
            f"class_weight={class_weight!r} is not allowed. Use None, 'balanced' or a dict by class."
        )
    labels = classes.tolist()
    # A fold of a search may lack a class; that cannot be a misspelling if every class has its weight.
    if (unknown := class_weight.keys() - labels) and set(labels) - class_weight.keys():
        raise ValueError(f"class_weight names {unknown.pop()!r}, which is not among the classes {labels}.")
    given = [class_weight.get(label, 1) for label in labels]
    weights = np.array([weight if isinstance(weight, Real) else np.nan for weight in given], np.float64)
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights[totals > 0].any()):
        raise ValueError(
            f"class_weight={class_weight!r} must be finite numbers, not negative, and not all zero."
        )
    return np.where(totals > 0, weights, 0) / weights[totals > 0].max()


def to_json(parameters: dict[str, Any]) -> dict[str, Any]:
    """An object says its "type", which is its public name."""

    def plain(value: Any) -> Any:
        if isinstance(value, dict):
            return {"type": "dict", "items": plain(list(value.items()))}
        if isinstance(value, list | tuple):
            return list(map(plain, value))
        for name, kind in _TYPES.items():
            if isinstance(value, kind):
                return {"type": name} | to_json(vars(value))
        return value.item() if isinstance(value, np.generic) else value

    return {name: plain(value) for name, value in parameters.items()}


def from_json(entries: dict[str, Any]) -> dict[str, Any]:
    def typed(entry: Any) -> Any:
        if not isinstance(entry, dict):
            return list(map(typed, entry)) if isinstance(entry, list) else entry
        if entry["type"] == "dict":
            return dict(entry["items"])
        kind, given = _TYPES[entry["type"]], from_json({k: v for k, v in entry.items() if k != "type"})
        return (TunedNetwork if kind is Network and len(given) > len(fields(Network)) else kind)(**given)

    return {name: typed(entry) for name, entry in entries.items()}
