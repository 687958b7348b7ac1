"""A table made ready to learn from."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._losses import loss_for
from .._networks.layout import Shape
from .._networks.state import TrainingArrays
from .._oob.bags import Blocks
from .._oob.copies import find_copies
from .._oob.judges import Judges, thin_out

Question = Literal["new rows", "new groups", "later rows"]

_MOST_JUDGES = 2**16
_MOST_JUDGED_OUTPUTS = 2**21
_STRETCHES = 64  # of rows in time order; each counts as one piece of evidence


@dataclass(frozen=True, eq=False)
class Rows:
    """What comes beside the table, with one value for each of its rows."""

    targets: NDArray[Any]  # numbers, or positions in `classes`
    sample_weights: NDArray[np.float64]
    groups: NDArray[np.intp] | None = None
    classes: NDArray[Any] | None = None
    class_weights: NDArray[np.float64] | None = None  # (n_classes,)
    target_name: str | None = None


@dataclass(frozen=True, eq=False)
class Problem:
    shape: Shape
    examples: TrainingArrays
    units: NDArray[np.intp]  # (n_rows,): what a bag draws together
    judges: Judges

    @property
    def n_rows(self) -> int:
        return len(self.units)

    @property
    def strata(self) -> NDArray[np.intp] | None:
        return self.examples.targets.astype(np.intp) if self.shape.loss.n_classes else None

    @property
    def centre(self) -> NDArray[np.float64]:
        return self.judges.constant_guess(self.judges.weights)

    def only(self, judges: Judges) -> "Problem":
        """The smaller problem that has just these judges' rows."""
        inputs = Inputs._make(array[judges.rows] for array in self.examples.inputs)
        return problem_of(self.shape, inputs, judges)


def problem_of(shape: Shape, inputs: Inputs, judges: Judges) -> Problem:
    """A problem in which every row is a judge."""
    examples = TrainingArrays(inputs, judges.targets.astype(np.float32), judges.weights.astype(np.float32))
    return Problem(shape, examples, judges.units, replace(judges, rows=np.arange(len(judges.rows))))


def find_units(
    inputs: Inputs, targets: NDArray[Any], groups: NDArray[np.intp] | None, classes: bool
) -> NDArray[np.intp]:
    """Groups if there are any; else rows, each with its copies."""
    if groups is not None:
        return np.unique(groups, return_inverse=True)[1]
    copies = find_copies(inputs, targets, targets.astype(np.intp) if classes else None)
    return np.arange(len(targets)) if copies is None else copies


def pose(
    encoding: Encoding,
    inputs: Inputs,
    targets: NDArray[np.float64],
    rows: Rows,
    units: NDArray[np.intp],
    sampling: object,
    seed: int,
) -> Problem:
    """`rows` all have a weight above 0, and `targets` are theirs, standardised."""
    shape = Shape(
        encoding.n_numbers, encoding.n_levels, loss_for(0 if rows.classes is None else len(rows.classes))
    )
    sample_weights = weights = _mean_one(rows.sample_weights)
    if rows.class_weights is not None:
        weights = _mean_one(
            rows.sample_weights / rows.sample_weights.max() * rows.class_weights[rows.targets]
        )
    positions, evidence = np.arange(len(units)), units
    if isinstance(sampling, Blocks):
        first_rows = np.unique(units, return_index=True)[1][units]  # no stretch may end inside a unit
        evidence = np.unique(first_rows * min(_STRETCHES, len(units)) // len(units), return_inverse=True)[1]
    judges = Judges(positions, targets, weights, sample_weights, evidence, shape.loss.n_classes)
    most = min(_MOST_JUDGES, _MOST_JUDGED_OUTPUTS // shape.n_outputs)
    examples = TrainingArrays(inputs, targets.astype(np.float32), weights.astype(np.float32))
    return Problem(shape, examples, units, thin_out(judges, most, np.random.default_rng(seed)))


def _mean_one(weights: NDArray[np.float64]) -> NDArray[np.float64]:
    weights = weights / weights.max()
    return np.maximum(weights / weights.mean(), 1e-30)  # no set of rows may weigh nothing at all
