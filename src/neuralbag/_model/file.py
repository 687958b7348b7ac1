"""The model file: a `Model`'s fields by name, as JSON and tensors. docs/model-format.md describes it.

The names and types of the saved dataclasses' fields are the format. Changing one needs a new
FORMAT_VERSION and a migration.
"""

import json
import re
from dataclasses import dataclass, fields, is_dataclass
from functools import cache
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin, get_type_hints

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.format_1 import upgrade_columns
from .._fit.limits import MAX_CLASSES
from .._fit.settings import Settings
from .._losses import loss_for
from .._networks.layout import Shape
from .._networks.spec import Network, TunedNetwork
from .._utils.archive import damaged, read_archive, write_archive
from .._utils.atomic import PathLike
from .checks import check_class_weight, check_model, check_schema
from .model import Model

FORMAT_VERSION = 2

_Arrays = dict[str, NDArray[Any]]
_ARRAY_OF: Any = NDArray  # hints are compared whole: their insides differ between versions of NumPy
_hints = cache(get_type_hints)
_LABEL_TYPES = re.compile(r"U|\|(O|b1|[iu]1)|[<>]([iuf][248]|[mM]8\[[a-zA-Z]+\])")
_MOST_LABEL_LETTERS = 2**24  # as NumPy text, in which every label is as wide as the widest


@dataclass(frozen=True, eq=False)
class Saved:
    model: Model
    settings: Settings
    class_weight: Any  # None, "balanced", or [label, weight] pairs
    random_state: int | None
    schema: Any = None  # how the command line read the training file, as JSON


def write_model(path: PathLike, saved: Saved) -> None:
    arrays: _Arrays = {}
    write_archive(path, "model", FORMAT_VERSION, _plain(saved, "", arrays), arrays)


def read_model(path: PathLike) -> Saved:
    version, header, arrays = read_archive(path, "model", FORMAT_VERSION)
    try:
        if version == 1:
            text = json.dumps(header).replace('"wave_rate":', '"periodic_rate":')
            header = json.loads(text.replace('"wave_decay":', '"periodic_decay":'))
            model = header["model"]
            model["encoding"], header["schema"] = upgrade_columns(model["encoding"], header["schema"])
        saved = _typed(header, Saved, arrays)
        check_model(saved.model)
        check_class_weight(saved.class_weight)
        check_schema(saved.schema, saved.model)
    except (ValueError, TypeError, KeyError, OverflowError) as error:
        raise damaged(path, "model", error) from None
    return saved


def _plain(value: Any, name: str, arrays: _Arrays) -> Any:
    """JSON for a value. Its arrays go to `arrays`, under their dotted paths."""
    if isinstance(value, Encoding):
        return value.to_json()
    if isinstance(value, Shape):
        return {"n_numbers": value.n_numbers, "n_levels": value.n_levels, "n_classes": value.loss.n_classes}
    if is_dataclass(value):
        parts = {f.name: _plain(getattr(value, f.name), f"{name}.{f.name}", arrays) for f in fields(value)}
        return {"is": type(value).__name__, **parts}
    if name.endswith(".classes") and value is not None:
        return _plain_labels(value)
    if isinstance(value, np.ndarray):
        arrays[name[1:]] = value
        return name[1:]
    if isinstance(value, tuple | list):
        return [_plain(item, f"{name}.{index}", arrays) for index, item in enumerate(value)]
    value = value.item() if isinstance(value, np.generic) else value
    return str(value) if isinstance(value, float) and not np.isfinite(value) else value


def _plain_labels(classes: NDArray[Any]) -> dict[str, Any]:
    values = (classes.view(np.int64) if classes.dtype.kind in "mM" else classes).tolist()
    if odd := [value for value in values if not isinstance(value, str | int | float)]:
        raise ValueError(f"A model file cannot hold the label {odd[0]!r}. Use text, numbers or booleans.")
    return {"dtype": "U" if classes.dtype.kind == "U" else classes.dtype.str, "values": values}


def _typed(entry: Any, hint: Any, arrays: _Arrays) -> Any:
    """The inverse of `_plain`, which builds only what `hint` allows."""
    origin, options = get_origin(hint), get_args(hint)
    if hint is Any or (origin is Literal and entry in options):
        return entry
    if hint is Shape:
        return Shape(entry["n_numbers"], tuple(entry["n_levels"]), loss_for(entry["n_classes"]))
    if hint is Encoding:
        return Encoding.from_json(entry)
    if origin in (Union, UnionType):
        return _typed(entry, _option_for(entry, options), arrays)
    if origin is tuple and type(entry) is list:
        return tuple(_typed(item, options[0], arrays) for item in entry)
    if hint == NDArray[Any] and type(entry) is dict:
        return _typed_labels(entry)
    if type(entry) is str and entry in arrays and hint == _ARRAY_OF[arrays[entry].dtype.type]:
        return arrays.pop(entry)  # once only, so that a small file cannot describe a huge model
    if is_dataclass(hint) and type(entry) is dict:
        kind: Any = TunedNetwork if hint is Network and entry["is"] == "TunedNetwork" else hint
        if entry["is"] == kind.__name__:
            return kind(**{f.name: _typed(entry[f.name], _hints(kind)[f.name], arrays) for f in fields(kind)})
    if hint is float and (type(entry) in (int, float) or entry in ("nan", "inf", "-inf")):
        return float(entry)
    if hint in (int, str, bool, NoneType) and type(entry) is hint:
        return entry
    raise ValueError(f"{str(entry)[:40]!r} stands where {getattr(hint, '__name__', hint)} belongs")


def _option_for(entry: Any, options: tuple[Any, ...]) -> Any:
    for option in options:
        named = type(entry) is dict and entry.get("is") == getattr(option, "__name__", "")
        if named or type(entry) is option or (get_origin(option) is Literal and entry in get_args(option)):
            return option
    return options[0]


def _typed_labels(entry: dict[str, Any]) -> NDArray[Any]:
    dtype, values = entry["dtype"], entry["values"]
    plain = type(values) is list and all(isinstance(value, str | int | float) for value in values)
    if not (plain and 2 <= len(values) <= MAX_CLASSES and _LABEL_TYPES.fullmatch(dtype)):
        raise ValueError("the labels are not text, numbers or booleans")
    if dtype == "U" and len(values) * max(map(len, values)) > _MOST_LABEL_LETTERS:
        dtype = object
    with np.errstate(all="ignore"):
        classes = np.array(values, dtype)
    if _plain_labels(classes)["values"] != values or not (classes[:-1] < classes[1:]).all():
        raise ValueError("the labels are not of their type, distinct and sorted")
    return classes
