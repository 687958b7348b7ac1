"""Columns that may not belong in the table: identifiers, and those that give the target away."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray
from scipy.stats import rankdata

from .._model.model import Model
from .._oob.copies import hash_rows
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


def with_suspects(model: Model, table: Sample) -> Model:
    """With a note on each."""
    notes = (*map(str, suspects_in(model, table)), *model.info.notes)
    return replace(model, info=replace(model.info, notes=notes))


def _leaks(table: Sample) -> list[int]:
    """Sort the rows by one column, and see how little the target then moves from row to row.

    This is the idea of Chatterjee's (2021) correlation. It finds any function of a number, of a level
    or of a cell's being missing.
    """
    model, used = table.model, used_columns(table.model)
    estimate, in_time = model.info.estimate, model.info.question == "later rows"
    # What the model gained nothing from has not flattered it; a patient's age may well fix their class.
    if len(model.encoding.columns) < 2 or estimate.loss >= _LEFT_BY_MODEL * estimate.constant_loss:
        return []
    sample = _distinct(table.take(slice(-_ROWS, None)) if in_time else table.subsample(_ROWS))
    found = set(_functions_of(sample, sample.targets, used, in_time))
    if model.encoding.exposure:
        found.update(_functions_of(sample, sample.inputs.totals(sample.targets).round(9), used, in_time))
    return sorted(found)


def _functions_of(sample: Sample, targets: NDArray[Any], used: list[int], in_time: bool) -> list[int]:
    classes = bool(sample.model.target.n_classes)
    values = targets if classes else rankdata(targets)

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
    keys = ([key[shuffled] for key in _sort_keys(sample, j)] for j in used)
    return [
        j for j, own in zip(used, keys, strict=True) if own and movement(shuffled[np.lexsort(own)]) <= most
    ]


def _sort_keys(sample: Sample, position: int) -> list[NDArray[Any]]:
    column, (numbers, codes) = sample.model.encoding.columns[position], sample.inputs[:2]
    return [numbers[:, i] for i in column.number_positions[:1]] + [codes[:, i] for i in column.code_positions]


def _distinct(sample: Sample) -> Sample:
    """Without copies, which any column would sort next to each other."""
    hashes = hash_rows([*sample.inputs.blocks(), sample.targets[:, None]], len(sample))
    return sample.take(np.sort(np.unique(hashes, return_index=True)[1]))
