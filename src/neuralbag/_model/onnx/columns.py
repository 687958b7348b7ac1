"""The graph's first part: from raw columns to the networks' inputs, as `Encoding.encode` does."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from ..._encoding.cells import Coded, as_number
from ..._encoding.columns import Boolean, Category, Column, Date, Exposure, Number, Scaled, Tokenised
from ..._encoding.encoding import Encoding
from ..._encoding.levels import GAPS, MISSING_WORDS
from ..._encoding.names import listed, spelling_key
from ..._encoding.scaling import CLIP, CYCLE_SECONDS, DAY, FAR, Cycle
from ..._encoding.views import FLATTEST, Ranks, Views
from .graph import DOUBLE, FLOAT, INTEGER, TEXT, Graph, Tensor, integers, interpolated

# The last three are what ONNX Runtime's Python binding, and `str`, make of a missing cell.
MISSING_TEXTS = ("", "nan", "None", "<NA>")
_DOCS = {Date: "Seconds since 1970 in UTC", Boolean: "1 or 0", Exposure: "The exposure, above 0"}


@dataclass(frozen=True)
class Encoded:
    numbers: list[Tensor]  # each (1, 1, n, rows) of floats; in a row, they are the matrix's numbers
    codes: list[Tensor]  # each (rows,)
    zeros: Tensor  # (1, 1, 1, rows) of floats
    # By position among the numbers: the cells of the columns that had no gap at fit.
    unflagged: dict[int, Tensor] = field(default_factory=dict)
    exposures: Tensor | None = None  # (rows,)


def encode(graph: Graph, encoding: Encoding) -> Encoded:
    _refuse_tokens(encoding)
    # A model that uses no column must still learn the number of rows from one.
    used = [column for column in encoding.columns if column.is_used]
    read = [column for column in encoding.columns if column.is_used or column is encoding.exposure]
    cells = {column: _input(graph, column) for column in read or encoding.columns[:1]}
    plain = [column for column in used if isinstance(column, Number)]
    numbers = [_scaled(graph, plain, [cells[column] for column in plain])] if plain else []
    for column in used:
        if isinstance(column, Date):
            seconds = _whole_days(cells[column], *column.whole_days) if column.whole_days else cells[column]
            numbers += [_scaled(graph, [column], [seconds]), *(_cycle(seconds, c) for c in column.cycles)]
        elif isinstance(column, Category) and column.number_positions:
            texts = _spellings(column.order)
            places = column.places(Coded(np.arange(len(texts)), texts)).tolist()
            numbers.append(
                _looked_up(cells[column], texts, values_floats=places).op("Unsqueeze", integers(0))
            )
    coded = sorted((column for column in used if column.code_positions), key=lambda c: c.code_positions)
    shape = graph.op("Concat", integers(1, 1, 1), next(iter(cells.values())).op("Shape"), axis=0)
    return Encoded(
        [block.cast(FLOAT).op("Unsqueeze", integers(0, 1)) for block in numbers],
        [_codes(cells[column], column) for column in coded],
        shape.op("ConstantOfShape"),
        {c.number_positions[0]: cells[c] for c in used if isinstance(c, Scaled) and not c.code_positions},
        cells[encoding.exposure] if encoding.exposure else None,
    )


def _refuse_tokens(encoding: Encoding) -> None:
    if encoding.sparse:
        raise ValueError("An ONNX graph cannot take a sparse matrix. Fit on a dense one, or use `save`.")
    if names := [column.name for column in encoding.columns if isinstance(column, Tokenised)]:
        raise ValueError(
            f"ONNX has no operator to hash the words of {listed(names)}. To export, fit again with "
            "text_features=None, or with --categorical or --ignore for each such column."
        )


def _input(graph: Graph, column: Column) -> Tensor:
    name = column.name or graph.free_name("unnamed")  # to ONNX, an empty name is no tensor at all
    if isinstance(column, Category):
        gaps = [text for text in MISSING_TEXTS if text not in column.levels]
        return graph.input(name, TEXT, f"A category; these are missing: {gaps}.")
    missing = "." if isinstance(column, Exposure) else "; NaN is missing."
    return graph.input(name, DOUBLE, _DOCS.get(type(column), "A number") + missing)


def _scaled(graph: Graph, columns: Sequence[Scaled], cells: list[Tensor]) -> Tensor:
    """(n_columns, rows)."""
    median, spread, mean, std = np.array([column.scaling for column in columns]).T[:, :, None]
    x = graph.concat([line.op("Unsqueeze", integers(0)) for line in cells], axis=0)
    z = x.op("IsNaN").op("Where", 0, x.shifted(-median) / spread).op("Clip", -FAR, FAR)
    return (z / (z * z * CLIP**-2 + 1).op("Sqrt") - mean) / std


def _whole_days(seconds: Tensor, offset: float, earliest: float, latest: float) -> Tensor:
    times = (seconds.shifted(offset).op("Mod", DAY, fmod=1) + DAY).op("Mod", DAY, fmod=1)  # also before 1970
    return seconds - times + times.op("Clip", earliest, latest)


def _cycle(seconds: Tensor, cycle: Cycle) -> Tensor:
    """(2, rows). The cosine is a shifted sine, because older runtimes have no Cos for doubles."""
    angle = (seconds / CYCLE_SECONDS[cycle]).op("Mod", 1, fmod=1) * (2 * math.pi)
    return seconds.op("IsNaN").op("Where", 0, angle.shifted([[0], [math.pi / 2]]).op("Sin") * math.sqrt(2))


def _codes(cells: Tensor, column: Column) -> Tensor:
    if not isinstance(column, Category):
        return cells.op("IsNaN").cast(INTEGER)
    texts = _spellings([*column.levels, *column.variants, *sorted(MISSING_WORDS | GAPS)])
    found = zip(texts, column.codes(Coded(np.arange(len(texts)), texts)).tolist(), strict=True)
    codes = dict.fromkeys(MISSING_TEXTS, column.missing_code) | {text: code for text, code in found if code}
    return _looked_up(cells, list(codes), values_int64s=list(codes.values()))


def _spellings(levels: Sequence[str]) -> list[str]:
    """A graph cannot tidy text, so it lists the likely spellings."""
    numbers = [{"True": 1.0, "False": 0.0}.get(level, as_number(level)) for level in levels]
    texts = [*levels, *(str(number) for number in numbers if number is not None)]  # "3" as "3.0"
    folded = dict.fromkeys([*texts, *map(spelling_key, texts)])
    cased = (case(text) for text in folded for case in (str.lower, str.upper, str.title))
    return list(dict.fromkeys([*texts, *cased]))


def _looked_up(cells: Tensor, texts: list[str], **values: list[Any]) -> Tensor:
    """0 for any other text."""
    default = {"default_float": 0.0} if "values_floats" in values else {"default_int64": 0}
    return cells.op("LabelEncoder", domain="ai.onnx.ml", keys_strings=texts, **values, **default)


def widen(graph: Graph, views: Views, inputs: Encoded) -> Encoded:
    """As `Views.widen`."""
    extra = []
    for transform in views.transforms:
        x = graph.concat(inputs.numbers, axis=2).op("Squeeze", integers(0, 1)).cast(DOUBLE)
        x = x.op("Gather", transform.columns)
        if isinstance(transform, Ranks):
            extra.append(interpolated(x, transform.knots, transform.scores))
        else:
            mean, std, low, high, centre, spread = transform.settings[:, :, None]
            x = x * std + mean
            x = x / (x * x * -(CLIP**-2) + 1).op("Max", FLATTEST).op("Sqrt")
            extra.append((x.op("Max", low).op("Min", high) - centre) / spread)
    extra += [graph.op("Gather", c.scores[None], inputs.codes[c.column], axis=1) for c in views.counts]
    crosses = [
        (inputs.codes[cross.first] * np.int64(2**16) + inputs.codes[cross.second]).op(
            "LabelEncoder",
            domain="ai.onnx.ml",
            keys_int64s=cross.keys.tolist(),
            values_int64s=list(range(1, len(cross.keys) + 1)),
            default_int64=0,
        )
        for cross in views.crosses
    ]
    numbers = [block.cast(FLOAT).op("Unsqueeze", integers(0, 1)) for block in extra]
    return replace(inputs, numbers=[*inputs.numbers, *numbers], codes=[*inputs.codes, *crosses])
