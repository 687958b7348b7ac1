"""From `monotonic_cst` to the columns of inputs that networks must be monotone in."""

from typing import Any

import numpy as np

from .._encoding.columns import FreeText
from .._encoding.encoding import Encoding
from .._networks.layout import Monotone


def monotone_columns(constraints: Any, encoding: Encoding, n_classes: int) -> Monotone | None:
    if constraints is not None and encoding.sparse:
        raise ValueError("monotonic_cst does not apply to a sparse matrix. Pass a dense one, or a frame.")
    signs = _signs(constraints, encoding)
    if not any(signs):
        return None
    if n_classes > 2:
        raise ValueError(f"monotonic_cst needs a number or two classes, and the target has {n_classes}.")
    by_sign: dict[int, list[int]] = {1: [], -1: []}
    unused_numbers, unused_codes = list[int](), list[int]()
    for column, sign in zip(encoding.columns, signs, strict=True):
        if sign and isinstance(column, FreeText):
            raise ValueError(f"monotonic_cst names {column.name!r}, which is text and has no order.")
        if sign and column.levels and not column.number_positions:
            raise ValueError(
                f"monotonic_cst names {column.name!r}, whose levels have no order. Make it an ordered "
                "categorical, or a number."
            )
        if sign:  # a date's cycles and a level's own weights would not keep to the order
            by_sign[sign] += column.number_positions[:1]
            unused_numbers += column.number_positions[1:]
            unused_codes += column.code_positions if column.levels else ()
    return Monotone(tuple(by_sign[1]), tuple(by_sign[-1]), tuple(unused_numbers), tuple(unused_codes))


def _signs(constraints: Any, encoding: Encoding) -> list[int]:
    n_columns = len(encoding.columns)
    signs = [0] * n_columns if constraints is None or isinstance(constraints, dict) else list(constraints)
    positions: dict[Any, Any] = {name: position for position, name in enumerate(encoding.feature_names or ())}
    for key, sign in constraints.items() if isinstance(constraints, dict) else ():
        if key not in positions and not (isinstance(key, int | np.integer) and 0 <= key < n_columns):
            raise ValueError(f"monotonic_cst names {key!r}, which is not a column of X.")
        signs[positions[key] if key in positions else int(key)] = sign
    if len(signs) != n_columns:
        raise ValueError(
            f"monotonic_cst has {len(signs)} entries for {n_columns} columns. Give one for each."
        )
    if odd := [sign for sign in signs if sign not in (-1, 0, 1)]:
        raise ValueError(f"monotonic_cst holds {odd[0]!r}. Use 1 for rising, -1 for falling or 0 for free.")
    return list(map(int, signs))
