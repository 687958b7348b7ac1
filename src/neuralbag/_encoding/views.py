"""Other ways to see an encoded table, as more columns after its own. None looks at the target.

A network names the views that it reads:

- "scaled": the table's own numbers and codes.
- "ranks": the same with numbers as normal scores of their ranks, so that no skew hides their detail.
- "linear": the same with numbers unsquashed, up to one training range beyond either end.
- "counts": how common the level is, for each category with many levels.
- "crosses": pairs of categories, each as one category.
"""

from collections.abc import Collection
from dataclasses import dataclass
from itertools import combinations
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Array1, Array2, ReadOnly, read_only
from .._utils.jit import kernel
from .._utils.threads import slices
from .encoding import Encoding
from .inputs import Inputs, Numbers
from .scaling import CLIP

MANY_LEVELS = 8  # more than these are not one-hot
FLATTEST = 1e-7  # where undoing the squash runs out of digits
_SAMPLE, _BLOCK_CELLS = 8_192, 2**15
_TAIL = np.array([0.001, 0.002, 0.004, 0.008, 0.014])
_SHARES = np.concatenate([_TAIL, np.linspace(0.025, 0.975, 39), 1 - _TAIL[::-1]])
_SCORES = np.array([NormalDist().inv_cdf(share) for share in _SHARES])
_MOST_CROSSES, _MOST_CROSSED_LEVELS, _LEAST_CROSSED_ROWS = 16, 4_096, 3

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class View:
    """Some columns of the widened table's numbers and codes. Views may share columns."""

    name: str
    numbers: tuple[int, ...] = ()
    codes: tuple[int, ...] = ()


@kernel()
def interpolate(
    numbers: Numbers,
    columns: ReadOnly[Array1[np.int64]],
    knots: ReadOnly[Array2[np.float64]],
    scores: ReadOnly[Array2[np.float64]],
    wide: Array2[np.float32],
    at: int,
) -> None:
    """As `np.interp` for each column, but several times quicker: to count a few knots takes no branch."""
    for row in range(len(numbers)):
        for i in range(len(columns)):
            x, below = numbers[row, np.uintp(columns[i])], 0
            for knot in range(1, knots.shape[1] - 1):
                below += knots[i, np.uintp(knot)] <= x
            low, high = np.uintp(below), np.uintp(below + 1)
            share = (x - knots[i, low]) / (knots[i, high] - knots[i, low])
            share = 0.0 if not share > 0 else 1.0 if share > 1 else share  # equal knots have equal scores
            wide[row, np.uintp(at + i)] = scores[i, low] + share * (scores[i, high] - scores[i, low])


@dataclass(frozen=True, eq=False)
class Ranks:
    columns: NDArray[np.int64]  # (n,) of the table's numbers
    knots: Floats  # (n, n_knots), rising
    scores: Floats  # (n, n_knots)

    def fill(self, numbers: NDArray[np.float32], wide: NDArray[np.float32], at: int) -> None:
        tables = read_only(self.knots, np.float64), read_only(self.scores, np.float64)
        interpolate(read_only(numbers, np.float32), read_only(self.columns, np.int64), *tables, wide, at)


@dataclass(frozen=True, eq=False)
class Linear:
    columns: NDArray[np.int64]  # (n,) of the table's numbers
    settings: Floats  # (6, n): the squash's mean and std; the bounds; the new mean and std

    def fill(self, numbers: NDArray[np.float32], wide: NDArray[np.float32], at: int) -> None:
        mean, std, low, high, centre, spread = self.settings
        for rows in slices(len(numbers), len(numbers) * len(self.columns) // _BLOCK_CELLS):
            x = unsquashed(numbers[rows, self.columns].astype(np.float64) * std + mean)
            wide[rows, at : at + len(self.columns)] = (np.minimum(np.maximum(x, low), high) - centre) / spread


@dataclass(frozen=True, eq=False)
class Count:
    column: int  # of the table's codes
    scores: Floats  # by code: its scaled log count


@dataclass(frozen=True, eq=False)
class Cross:
    first: int  # columns of the table's codes
    second: int
    keys: NDArray[np.int64]  # rising; keys[i] has code i + 1

    def __call__(self, codes: NDArray[np.uint16]) -> NDArray[np.intp]:
        own = _keys(codes, self.first, self.second)
        at = np.minimum(np.searchsorted(self.keys, own), len(self.keys) - 1)
        return np.where(self.keys[at] == own, at + 1, 0)


@dataclass(frozen=True, eq=False)
class Views:
    """The extra columns come in the order of these fields."""

    ranks: Ranks | None = None
    linear: Linear | None = None
    counts: tuple[Count, ...] = ()
    crosses: tuple[Cross, ...] = ()

    def only(self, names: Collection[str]) -> "Views":
        return Views(**{name: value for name, value in vars(self).items() if name in names})

    @property
    def transforms(self) -> list[Ranks | Linear]:
        return [each for each in (self.ranks, self.linear) if each]

    @property
    def number_sources(self) -> list[int]:
        """For each extra number but the counts, the column that it rises with."""
        return [column for each in self.transforms for column in each.columns.tolist()]

    def named(self, n_numbers: int, n_codes: int) -> tuple[View, ...]:
        """For a table of so many numbers and codes."""
        codes, at, views = tuple(range(n_codes)), n_numbers, []
        for name, transform in (("scaled", None), ("ranks", self.ranks), ("linear", self.linear)):
            numbers = np.arange(n_numbers)
            if transform:
                numbers[transform.columns] = at + np.arange(len(transform.columns))
                at += len(transform.columns)
            views.append(View(name, tuple(numbers.tolist()), codes))
        counts = View("counts", tuple(range(at, at + len(self.counts))))
        return *views, counts, View("crosses", (), tuple(range(n_codes, n_codes + len(self.crosses))))

    def widen(self, inputs: Inputs) -> Inputs:
        numbers, codes, tokens = inputs[:3]
        if self.transforms or self.counts:
            at, n_extra = (
                numbers.shape[1],
                sum(len(each.columns) for each in self.transforms) + len(self.counts),
            )
            numbers = np.empty((inputs.n_rows, at + n_extra), np.float32)
            numbers[:, :at] = inputs.numbers
            for each in self.transforms:
                each.fill(inputs.numbers, numbers, at)
                at += len(each.columns)
            for column, count in enumerate(self.counts, at):
                numbers[:, column] = count.scores[codes[:, count.column]]
        if self.crosses:
            codes = np.column_stack([codes, *(cross(codes).astype(np.uint16) for cross in self.crosses)])
        return Inputs(numbers, codes, tokens)


def learn_views(encoding: Encoding, inputs: Inputs, names: Collection[str]) -> Views:
    """Those of `names` that would show something new."""
    ranks = linear = None
    if encoding.n_numbers and {"ranks", "linear"} & set(names):
        sample = np.sort(inputs.numbers[:: -(-inputs.n_rows // _SAMPLE)].T, axis=1)
        below, part = np.divmod(_SHARES * (sample.shape[1] - 1), 1)
        low, high = (sample[:, below.astype(np.intp) + step].astype(np.float64) for step in (0, 1))
        knots = low + part * (high - low)
        varied = np.count_nonzero(np.diff(sample, axis=1), axis=1) >= 2
        if "ranks" in names and (columns := np.flatnonzero(varied & (np.ptp(knots, axis=1) > 0))).size:
            ranks = _learn_ranks(columns, knots[columns])
        scalings = {c.number_positions[0]: c.scaling for c in encoding.columns if hasattr(c, "scaling")}
        if "linear" in names and (squashed := [j for j in np.flatnonzero(varied).tolist() if j in scalings]):
            ends = np.array([inputs.numbers.min(axis=0), inputs.numbers.max(axis=0)])[:, squashed]
            squashes = np.array([scalings[j][2:] for j in squashed]).T
            linear = _learn_linear(np.array(squashed), sample[squashed].T, ends, squashes)
    levels = encoding.n_levels
    many = [j for j, n in enumerate(levels) if n > MANY_LEVELS and "counts" in names]
    counts = tuple(_learn_count(j, inputs.codes[:, j], levels[j]) for j in many)
    return Views(ranks, linear, counts, _learn_crosses(inputs.codes, levels) if "crosses" in names else ())


def _learn_ranks(columns: NDArray[np.intp], knots: Floats) -> Ranks:
    """Equal knots share the score of their middle."""
    places, rises = np.arange(len(_SHARES)), np.diff(knots, axis=1) > 0
    first = np.maximum.accumulate(np.insert(rises, 0, True, axis=1) * places, axis=1)
    last = np.where(np.insert(rises, rises.shape[1], True, axis=1), places, places[-1])
    last = np.minimum.accumulate(last[:, ::-1], axis=1)[:, ::-1]
    scores, weights = np.interp((_SHARES[first] + _SHARES[last]) / 2, _SHARES, _SCORES), np.gradient(_SHARES)
    scores -= np.average(scores, 1, weights)[:, None]
    return Ranks(columns, knots, scores / np.maximum(np.average(scores**2, 1, weights) ** 0.5, 0.3)[:, None])


def unsquashed(squashed: Floats) -> Floats:
    return squashed / np.sqrt(np.maximum(1 - squashed * squashed * CLIP**-2, FLATTEST))


def _learn_linear(columns: NDArray[np.intp], sample: NDArray, ends: NDArray, squashes: Floats) -> Linear:
    mean, std = squashes
    values, (low, high) = unsquashed(sample * std + mean), unsquashed(ends * std + mean)
    spread = np.maximum(values.std(axis=0), (high - low) / 100)  # the sample may have missed a far row
    bounds = (np.floor((2 * low - high) / spread) * spread, np.ceil((2 * high - low) / spread) * spread)
    return Linear(columns, np.array([mean, std, *bounds, values.mean(axis=0), spread]))


def _learn_count(column: int, codes: NDArray[np.uint16], n_levels: int) -> Count:
    counts = np.bincount(codes, minlength=n_levels + 1)
    logs = np.log(np.maximum(np.append(1, counts[1:]), 1))  # code 0 stands for levels that occur once
    logs -= np.average(logs, weights=counts)
    return Count(column, logs / max(np.average(logs**2, weights=counts) ** 0.5, 0.5))


def _keys(codes: NDArray[np.uint16], first: int, second: int) -> NDArray[np.int64]:
    return codes[:, first].astype(np.int64) << 16 | codes[:, second]


def _learn_crosses(codes: NDArray[np.uint16], n_levels: tuple[int, ...]) -> tuple[Cross, ...]:
    """Of the pairs with the most levels."""
    richest = sorted((j for j, n in enumerate(n_levels) if n > 2), key=lambda j: -n_levels[j])
    pairs = sorted(
        combinations(richest[: _MOST_CROSSES + 1], 2), key=lambda p: -n_levels[p[0]] * n_levels[p[1]]
    )
    crosses = []
    for first, second in pairs[:_MOST_CROSSES]:
        keys, counts = np.unique(_keys(codes, first, second), return_counts=True)
        commonest = np.argsort(-counts, kind="stable")[:_MOST_CROSSED_LEVELS]
        if len(kept := np.sort(keys[commonest[counts[commonest] >= _LEAST_CROSSED_ROWS]])) > MANY_LEVELS:
            crosses.append(Cross(first, second, kept))
    return tuple(crosses)
