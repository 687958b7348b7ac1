"""Learn what a model keeps of its training columns: a profile and, for intervals, where novelty begins."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.columns import Category, Column
from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._encoding.scaling import scale
from .._encoding.views import unsquashed
from .._model.model import Model
from .._model.novelty import Novelty
from .._model.profile import (
    KNOT_SHARES,
    Profile,
    encoded_medians,
    expected_unknown,
    scaled_columns,
    text_columns,
    value_inputs,
)
from .._model.shuffling import shuffle_effects

_SAMPLE, _BACKGROUND, _TEXT_ROWS, _BINS = 1_024, 64, 128, 8
_CONTINUOUS = 20  # distinct values
_LEAST_FOR_RANGE = 30  # cells
_NOWHERE = np.array([[-1e30], [1e30]], np.float32)
_APART = 32  # scaled numbers stay within a stretch of this length

Floats = NDArray[np.float64]


def with_profile(model: Model, inputs: Inputs, targets: Floats) -> Model:
    """From the rows that took part in the fit, and their scaled targets."""
    encoding, rng, n_rows = model.encoding, np.random.default_rng(0), inputs.n_rows
    rows = rng.choice(n_rows, min(n_rows, _SAMPLE), replace=False)
    sample, positions = inputs.take(rows), value_inputs(encoding)
    scalings = np.array([c.scaling for c in scaled_columns(encoding).values()]).reshape(-1, 4).T
    squashes, zeros = scalings[2:].copy(), -scalings[0] / scalings[1]  # where the column's own 0 lies

    def in_spreads(encoded: NDArray[Any]) -> Floats:
        return unsquashed(encoded * squashes[1] + squashes[0])

    def encoded(spreads: Floats) -> NDArray[np.float32]:
        return scale(spreads, 0.0, 1.0, *squashes).astype(np.float32)

    values = np.ascontiguousarray(sample.numbers.T[positions])  # (n_scaled, n_sampled)
    ordered = np.sort(values, axis=1)
    below, above = _neighbours(KNOT_SHARES, len(rows))
    knots = (ordered[:, below] + ordered[:, above]) / 2
    counts = [line.searchsorted(own, "right") for line, own in zip(ordered, knots, strict=True)]
    bounds = _rounded_outward(in_spreads(ends := _ends(inputs.numbers)[:, positions]))
    if model.info.question == "later rows":  # they lie beyond by nature, as those behind the estimate did
        bounds += np.outer([-0.25, 0.25], bounds[1] - bounds[0])
    # Most cells of a column may be missing or 0. Only the others tell of its range, and of what is wild.
    n_telling = np.count_nonzero(values != encoded_medians(encoding)[:, None], axis=1)
    dense, outer_knots = 2 * n_telling > len(rows), knots[:, [0, -1]].T
    far = encoded(_far(bounds, np.where(dense, in_spreads(outer_knots), bounds), zeros))
    usual = np.where(dense, outer_knots, ends)  # a code such as -1e12 is squashed past decoding
    far = np.array([np.minimum(far[0], usual[0]), np.maximum(far[1], usual[1])])
    numbers, codes = _background(encoding, sample, rng)
    profile = Profile(
        n_rows,
        len(rows),
        numbers,
        codes,
        np.ascontiguousarray(knots),
        np.reshape(counts, knots.shape) / len(rows),
        encoded(bounds),
        np.where(n_telling < _LEAST_FOR_RANGE, _NOWHERE, far),
        shuffle_effects(encoding, model.ensemble, sample.take(slice(_TEXT_ROWS)), text_columns(encoding)),
    )
    if not model.intervals:
        return replace(model, profile=profile)
    # A column that explains nothing by itself may do so with others, and can still lead a network astray.
    least = targets[rows].std() / (2 * len(encoding.columns) ** 0.5)
    effects = np.maximum(_effects_of_numbers(values, targets[rows]), least)
    closed = [c for c in encoding.columns if isinstance(c, Category) and expected_unknown(c) < n_rows / 100]
    coded = np.array([position for column in closed for position in column.code_positions], np.int64)
    code_effects = np.array([max(_effect_of_levels(sample.codes[:, j], targets[rows]), least) for j in coded])
    # A value is plainly out of range once it misses the bound by a factor, as in another unit, and by
    # more than new rows do.
    onsets = np.clip(0.4 * np.abs(bounds - zeros), 0.1 + 20 / n_rows, 1e20)
    novelty = Novelty(positions, squashes, bounds, onsets, effects, coded, code_effects)
    return replace(model, profile=profile, novelty=novelty)


def _ends(numbers: NDArray[np.float32]) -> NDArray[np.float32]:
    """(2, n_numbers). NumPy reduces a few long lines far faster than many short ones."""
    n_rows, width = numbers.shape
    whole = n_rows - n_rows % 32
    folded = numbers[:whole].reshape(whole // 32, 32 * width)
    found = [numbers[whole:], *(f(folded, axis=0).reshape(32, width) for f in (np.min, np.max) if whole)]
    return np.array([f(np.concatenate(found), axis=0) for f in (np.min, np.max)])


def _neighbours(shares: Floats, n_rows: int) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """The places of two sorted rows at each quantile. Their mean gives no continuous cell away."""
    below = (shares * (n_rows - 1)).astype(np.intp)
    return below, np.minimum(below + 1, n_rows - 1)


def _rounded_outward(bounds: Floats) -> Floats:
    """To three digits of the range, so that the most extreme cells are not kept as they are."""
    step = 10 ** (np.floor(np.log10(np.maximum(np.abs(bounds), 1))) - 2)
    return np.array([np.floor(bounds[0] / step[0] - 0.01), np.ceil(bounds[1] / step[1] + 0.01)]) * step


def _far(bounds: Floats, central: Floats, zeros: Floats) -> Floats:
    """Half a range beyond either end or, for positive values, a fifth below the least.

    The range leaves out a few wild training cells, which would hide any change of unit.
    """
    width = np.where(central[1] > central[0], central[1] - central[0], np.inf)
    low, high = np.maximum(bounds[0], central[0] - width), np.minimum(bounds[1], central[1] + width)
    margin = (high - low) / 2
    below = np.where(low > zeros, np.clip((low - zeros) / 5, margin / 200, margin), margin)
    return np.array([low - below, high + margin])


def _background(
    encoding: Encoding, sample: Inputs, rng: np.random.Generator
) -> tuple[NDArray[np.float32], NDArray[np.uint16]]:
    """Each column's quantiles, paired up as in a Gaussian copula: by the ranks of random sums of rows."""
    columns = [column for column in encoding.columns if column.number_positions or column.code_positions]
    keys = np.array([_sort_key(column, sample) for column in columns], np.float64).reshape(-1, sample.n_rows)
    some = keys[:, : 4 * _BACKGROUND]
    sums = (some - some.mean(axis=1, keepdims=True)) @ (rng.random((some.shape[1], _BACKGROUND)) - 0.5)
    ranks, order = sums.argsort(axis=1).argsort(axis=1), keys.argsort(axis=1)
    places = _neighbours((np.arange(_BACKGROUND) + 0.5) / _BACKGROUND, sample.n_rows)
    donors, partners = (np.take_along_axis(order, own[ranks], axis=1) for own in places)
    numbers = np.zeros((_BACKGROUND, encoding.n_numbers), np.float32)
    codes = np.zeros((_BACKGROUND, len(encoding.n_levels)), np.uint16)
    for column, rows, others in zip(columns, donors, partners, strict=True):
        for at in column.code_positions:
            codes[:, at] = sample.codes[rows, at]
            others = np.where(sample.codes[others, at] == codes[:, at], others, rows)
        for at in column.number_positions:
            numbers[:, at] = sample.numbers[rows, at]
        if column.number_positions and column.n_distinct >= _CONTINUOUS:
            at = column.number_positions[0]
            numbers[:, at] = (numbers[:, at] + sample.numbers[others, at]) / 2
    return numbers, codes


def _sort_key(column: Column, sample: Inputs) -> NDArray[Any]:
    if not column.number_positions:
        return sample.codes[:, column.code_positions[0]]
    values = sample.numbers[:, column.number_positions[0]]
    if isinstance(column, Category) or not column.code_positions:
        return values
    return values + _APART * sample.codes[:, column.code_positions[0]]  # missing cells come last


def _effects_of_numbers(values: NDArray[np.float32], targets: Floats) -> Floats:
    """For each line of `values`, from the target's means in equal bins."""
    n_bins = int(np.clip(len(targets) // 4, 1, _BINS))
    size = len(targets) // n_bins
    means = targets[values.argsort(axis=1)[:, : n_bins * size]].reshape(-1, n_bins, size).mean(axis=2)
    return _beyond_chance(means.var(axis=1), n_bins, targets)


def _effect_of_levels(codes: NDArray[np.uint16], targets: Floats) -> float:
    counts, sums = np.bincount(codes), np.bincount(codes, targets - targets.mean())
    between = np.sum(sums**2 / np.maximum(counts, 1)) / len(targets)
    return float(_beyond_chance(between, int(np.count_nonzero(counts)), targets))


def _beyond_chance(between: Any, n_groups: int, targets: Floats) -> Any:
    """A standard deviation, from the variance between some groups' means."""
    return np.sqrt(np.maximum(between - targets.var() * (n_groups - 1) / len(targets), 0))
