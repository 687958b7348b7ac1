"""Columns that may not belong in the table: identifiers, and those that give the target away."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .._model.model import Model
from .importance import used_columns
from .sample import Sample

_ROWS = 4_000
_LEAST_ROWS = 30  # and as many changes of class to explain
_LEFT_OF_CLASSES, _LEFT_OF_RANKS = 0.03, 0.003  # the most of the target that a leak leaves unexplained
_LEFT_BY_MODEL = 0.7  # of the constant guess's loss


@dataclass(frozen=True)
class Suspect:
    column: str
    kind: Literal["identifier", "leak"]
    reason: str  # follows the column's name in a sentence

    def __str__(self) -> str:
        return f"Column {self.column!r} {self.reason}"


def suspects_in(model: Model, table: Sample | None) -> list[Suspect]:
    """Without the training `table`, only identifiers can be found."""
    columns, used = model.encoding.columns, set(used_columns(model))
    leak = (
        "gives the target away: by itself it predicts it almost perfectly. If it is only known afterwards, "
        "the expected error is far too hopeful; drop the column and fit again."
    )
    found = [Suspect(columns[j].name, "leak", leak) for j in ([] if table is None else _leaks(table))]
    for position, column in enumerate(columns):
        if column.looks_like_identifier:
            advice = "Unless it means something for new rows, drop it and fit again."
            reason = "looks like an identifier: nearly every row has its own value. " + (
                advice if position in used else "The model does not use it."
            )
            found.append(Suspect(column.name, "identifier", reason))
    return found


def _leaks(table: Sample) -> list[int]:
    """Sort the rows by one column, and see how little the target then moves from row to row.

    This is the idea of Chatterjee's (2021) correlation. It finds any function of a number, of a level
    or of a cell's being missing.
    """
    model, used = table.model, used_columns(table.model)
    estimate, in_time = model.info.estimate, model.info.question == "later rows"
    # What the model gained nothing from has not flattered it; a patient's age may well fix their class.
    if len(used) < 2 or estimate.loss >= _LEFT_BY_MODEL * estimate.constant_loss:
        return []
    sample = _distinct(table.take(slice(-_ROWS, None)) if in_time else table.subsample(_ROWS))
    classes = bool(model.target.n_classes)
    values = sample.targets if classes else rankdata(sample.targets)

    def movement(order: NDArray[np.intp]) -> float:
        steps = np.diff(values[order])
        return float(np.count_nonzero(steps) if classes else np.sum(steps**2))

    shuffled = np.random.default_rng(0).permutation(len(sample))  # ties must not keep a sorted file's order
    least, chance = movement(np.argsort(values)), movement(shuffled)
    if in_time:  # yesterday's value says nearly all about today's, and is no leak
        chance = min(chance, movement(np.arange(len(sample))))
    if min(len(sample), chance - least) < _LEAST_ROWS:
        return []
    most = least + (chance - least) * (_LEFT_OF_CLASSES if classes else _LEFT_OF_RANKS)
    return [j for j in used if movement(np.lexsort([shuffled, *_sort_keys(sample, j)])) <= most]


def _sort_keys(sample: Sample, position: int) -> list[NDArray[Any]]:
    column, (numbers, codes, _, _) = sample.model.encoding.columns[position], sample.inputs
    return [numbers[:, i] for i in column.number_positions[:1]] + [codes[:, i] for i in column.code_positions]


def _distinct(sample: Sample) -> Sample:
    """Without copies, which any column would sort next to each other."""
    first_rows: dict[bytes, int] = {}
    for row, parts in enumerate(zip(*sample.inputs.blocks(), sample.targets, strict=True)):
        first_rows.setdefault(b"".join(part.tobytes() for part in parts), row)
    return sample.take(list(first_rows.values()))
