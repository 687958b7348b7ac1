"""The model file: a `Model`'s fields as JSON and tensors. docs/model-format.md gives the schema.

The file names fields and no class. A field that is added needs a default, which older files then get.
"""

import re
from dataclasses import dataclass, replace
from math import isfinite
from typing import Any, get_args

import msgspec
import numpy as np
from numpy.typing import NDArray

from .._encoding.schema import Schema
from .._utils.archive import damaged, read_archive, write_archive
from .._utils.atomic import PathLike
from .checks import check_model, check_schema
from .format_1 import upgrade as from_format_1
from .format_2 import upgrade as from_format_2
from .model import Model

FORMAT_VERSION = 3

_LABEL_TYPES = re.compile(r"U|\|(O|b1|[iu]1)|[<>]([iuf][248]|[mM]8\[[a-zA-Z]+\])")
_MOST_LABEL_LETTERS = 2**24  # as NumPy text, in which every label is as wide as the widest


@dataclass(frozen=True, eq=False)
class Saved:
    model: Model
    parameters: dict[str, Any]  # the estimator's, as JSON
    schema: Schema | None = None  # how the command line read the training file


class _Labels(msgspec.Struct):
    dtype: str
    values: list[str | int | float | bool]


def write_model(path: PathLike, saved: Saved) -> None:
    arrays: dict[str, NDArray[Any]] = {}

    def plain(value: Any) -> Any:
        if isinstance(value, np.ndarray):
            arrays[name := str(len(arrays))] = value
            return name
        return value.item()

    classes = saved.model.target.classes
    header = _with_classes(saved, None if classes is None else _to_labels(classes))
    write_archive(path, "model", FORMAT_VERSION, _finite(msgspec.to_builtins(header, enc_hook=plain)), arrays)


def read_model(path: PathLike) -> Saved:
    version, header, arrays = read_archive(path, "model", FORMAT_VERSION)

    def tensor(hint: Any, name: Any) -> Any:
        array = arrays.pop(name)  # once only, so that a small file cannot describe a huge model
        if array.dtype != get_args(get_args(hint)[1])[0]:
            raise ValueError(f"tensor {name} has the wrong type")
        return array

    try:
        for upgrade in (from_format_1, from_format_2)[version - 1 :]:
            header = upgrade(header)
        saved = msgspec.convert(header, Saved, strict=False, dec_hook=tensor)
        if (labels := saved.model.target.classes) is not None:
            saved = _with_classes(saved, _to_classes(msgspec.convert(labels, _Labels)))
        check_model(saved.model)
        _check_optional_parts(saved.model)
        check_schema(saved.schema, saved.model)
    except (
        ValueError,
        TypeError,
        LookupError,
        AttributeError,
        OverflowError,
        msgspec.ValidationError,
    ) as error:
        raise damaged(path, "model", error) from None
    return saved


def _check_optional_parts(model: Model) -> None:
    if not all(part.fits(model.encoding) for part in (model.profile, model.novelty) if part):
        raise ValueError("the columns' distributions do not fit the rest")
    if model.threshold and not model.threshold.fits(model.target.n_classes):
        raise ValueError("the threshold does not fit the classes")
    positive, tradeoff = model.target.positive, model.info.tradeoff
    if (positive is not None or tradeoff) and model.target.n_classes != 2:
        raise ValueError("the positive class does not fit the classes")
    if positive not in (None, 0, 1) or (tradeoff and not tradeoff.fits()):
        raise ValueError("the positive class does not fit its figures")


def _finite(entry: Any) -> Any:
    """JSON lacks NaN and infinity, so they are written as text."""
    if isinstance(entry, dict):
        return {key: _finite(value) for key, value in entry.items()}
    if isinstance(entry, list | tuple):
        return list(map(_finite, entry))
    return str(entry) if isinstance(entry, float) and not isfinite(entry) else entry


def _with_classes(saved: Saved, classes: Any) -> Saved:
    return replace(saved, model=replace(saved.model, target=replace(saved.model.target, classes=classes)))


def _to_labels(classes: NDArray[Any]) -> _Labels:
    values = (classes.view(np.int64) if classes.dtype.kind in "mM" else classes).tolist()
    if odd := [value for value in values if not isinstance(value, str | int | float)]:
        raise ValueError(f"A model file cannot hold the label {odd[0]!r}. Use text, numbers or booleans.")
    return _Labels("U" if classes.dtype.kind == "U" else classes.dtype.str, values)


def _to_classes(labels: _Labels) -> NDArray[Any]:
    values: list[Any] = labels.values
    if not _LABEL_TYPES.fullmatch(labels.dtype):
        raise ValueError("the labels are not text, numbers or booleans")
    too_wide = labels.dtype == "U" and len(values) * max(map(len, values)) > _MOST_LABEL_LETTERS
    with np.errstate(all="ignore"):
        classes = np.array(values, object if too_wide else labels.dtype)
    if _to_labels(classes).values != values or not (classes[:-1] < classes[1:]).all():
        raise ValueError("the labels are not of their type, distinct and sorted")
    return classes
