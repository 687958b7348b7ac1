"""Shapley values of the original columns, against a background of rows.

A *round trip* starts at a background row, takes the explained row's columns one by one in a random order,
and gives them back in the same order. That is a permutation and its reverse, which together are exact
for effects of single columns and of pairs (Mitchell et al., 2022). The prediction is a mean over bags, so
each trip asks one bag only: the same arithmetic then buys many times more trips.
"""

from dataclasses import dataclass
from math import ceil
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .._encoding.encoding import Encoding
from .._encoding.inputs import Inputs
from .._model.model import Model
from .._model.profile import text_columns, typical_row
from .._networks.predict import add_outputs
from .._utils.threads import Threads, slices
from .split_network import SplitNetwork

MOST_COLUMNS = 2_000  # the work for a row grows with their square
_MOST_BACKGROUND = 1_024
TRIPS, _LEAST_STEPS = 128, 4_096  # few columns get more trips
_FOR_REAL_ROWS = 4  # times as many, since they are wilder than the stored background's
_CELLS = 2**19  # mixed at one time
_VALUES = 2**16  # found at one time

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Explanation:
    values: Floats  # (n_rows, n_columns, n_outputs)
    base: Floats  # (n_rows, n_outputs): the background's mean prediction, over each row's exposure


def explain(model: Model, inputs: Inputs, background: Inputs | None, n_jobs: int | None) -> Explanation:
    """Every row gets the same trips, so that its values do not depend on its batch."""
    columns, rng = model.encoding.columns, np.random.default_rng(0)
    used = np.flatnonzero([column.is_used for column in columns])
    if len(used) > MOST_COLUMNS:
        raise ValueError(
            f"The model uses {len(used):,} columns, and explanations stop at {MOST_COLUMNS:,}. "
            "Select columns by feature_importances_, and fit again."
        )
    n_steps = steps_per_row(len(used)) * (1 if background is None else _FOR_REAL_ROWS)
    if background is None:
        background = (
            model.profile.background(model.encoding) if model.profile else typical_row(model.encoding)
        )
    if background.n_rows > _MOST_BACKGROUND:
        background = background.take(rng.choice(background.n_rows, _MOST_BACKGROUND, replace=False))
    predictions, of_background = (
        model.from_outputs(model.ensemble.outputs(rows, n_jobs)).reshape(rows.n_rows, -1)
        for rows in (inputs, background)
    )
    base = of_background.mean(axis=0)
    values = np.zeros((inputs.n_rows, len(columns), len(base)))
    if len(used):
        counts = _trip_counts(of_background, ceil(n_steps / (2 * len(used))))
        trips = _Trips(model, used, background, counts, rng)
        with Threads(n_jobs) as threads:
            for rows in slices(inputs.n_rows, values.size // _VALUES):
                values[rows, used] = trips.mean(inputs.take(rows), threads)
    values[~_may_differ(model, inputs, background)] = 0  # and not some rounding error
    # Single bags miss the ensemble's total by a little. Columns without an effect get none of that.
    sizes = np.abs(values)
    totals = sizes.sum(axis=1, keepdims=True)
    values += (predictions - base - values.sum(axis=1))[:, None] * (sizes / np.where(totals, totals, 1))
    return Explanation(inputs.totals(values), inputs.totals(np.tile(base, (inputs.n_rows, 1))))


def steps_per_row(n_columns: int) -> int:
    return max(2 * n_columns * TRIPS, _LEAST_STEPS)


def _trip_counts(predictions: Floats, n_trips: int) -> NDArray[np.intp]:
    """For each background row. An unusual prediction comes with strong interactions, so it gets more."""
    sizes = np.abs(predictions - np.median(predictions, axis=0)).sum(axis=1)
    sizes += 2 * sizes.mean() or 1
    return np.maximum(np.diff(np.round(n_trips * sizes.cumsum() / sizes.sum()), prepend=0), 1).astype(np.intp)


def _owners(encoding: Encoding) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """For each of the inputs' numbers, and for each of their codes, the column that feeds it."""
    numbers, codes = np.empty(encoding.n_numbers, np.intp), np.empty(len(encoding.n_levels), np.intp)
    for position, column in enumerate(encoding.columns):
        numbers[list(column.number_positions)] = codes[list(column.code_positions)] = position
    return numbers, codes


def _may_differ(model: Model, inputs: Inputs, background: Inputs) -> NDArray[np.bool_]:
    """(n_rows, n_columns): from some row of the background."""
    encoding = model.encoding
    differ = np.zeros((len(encoding.columns), inputs.n_rows), np.bool_)
    differ[text_columns(encoding)] = True
    parts: Any = (inputs.numbers, inputs.codes), (background.numbers, background.codes)
    for owners, own, others in zip(_owners(encoding), *parts, strict=True):
        np.logical_or.at(differ, owners, ((own != others.min(axis=0)) | (own != others.max(axis=0))).T)
    return differ.T


class _Mixer:
    """Mixes many rows with the same steps. Arithmetic is several times as fast at that as choosing."""

    def __init__(self, taken: NDArray[np.bool_], background: NDArray[Any]) -> None:
        self._taken, self._rest = taken.astype(background.dtype), background * ~taken  # (n_steps, width)

    def mix(self, rows: NDArray[Any]) -> NDArray[Any]:
        """(n_rows * n_steps, width)."""
        mixed = rows.repeat(len(self._rest), axis=0)
        by_row = mixed.reshape(len(rows), *self._rest.shape)
        by_row *= self._taken
        by_row += self._rest
        return mixed


class _Trips:
    """So many start from each background row, and they are dealt out among the bags."""

    def __init__(
        self,
        model: Model,
        used: NDArray[np.intp],
        background: Inputs,
        counts: NDArray[np.intp],
        rng: np.random.Generator,
    ) -> None:
        self._model, self._used = model, used
        encoding, ensemble, n_used = model.encoding, model.ensemble, len(used)
        self._starts = np.lexsort([rng.random(len(counts)), counts])
        self._starts = self._starts.repeat(counts[self._starts])
        self._weights = 1 / (2 * len(counts) * counts[self._starts])  # every background row counts alike
        # As in a Latin hypercube, each column comes early, halfway and late equally often.
        turns = rng.permuted(np.tile(np.arange(len(self._starts)), (n_used, 1)), axis=1).T
        self._places = (turns + rng.random(turns.shape)).argsort(axis=1).argsort(axis=1)
        self._parts = [
            (bag, own[part])
            for bag in range(min(ensemble.n_bags, len(self._starts)))
            for own in [np.arange(bag, len(self._starts), ensemble.n_bags)]
            for part in slices(len(own), ceil(2 * len(own) * n_used * len(encoding.columns) / _CELLS))
        ]
        # Views of single numbers are slow to compute, so they are computed once and then mixed.
        views = ensemble.views
        self._transforms = views.only({"ranks", "linear"})
        self._other_views = views.only(vars(views).keys() - {"ranks", "linear"})
        owners, code_owners = _owners(encoding)
        self._owners = np.append(owners, owners[views.number_sources]), code_owners
        self._background, self._wide_background = background, self._transforms.widen(background)
        self._has_text = bool(encoding.token_counts)
        self._splits = [
            None
            if layout.token_tables or any(each.column >= len(encoding.n_levels) for each in layout.categories)
            else SplitNetwork(layout, n_used)
            for layout in ensemble.layouts
        ]
        self._variants = self._mixers(np.eye(n_used + 1, n_used, dtype=np.bool_), np.zeros(1, np.intp))

    def mean(self, inputs: Inputs, threads: Threads) -> Floats:
        """(n_rows, n_used, n_outputs)."""
        wide, total = self._transforms.widen(inputs), np.zeros(())
        for first in range(0, len(self._parts), 4 * threads.count):
            parts = self._parts[first : first + 4 * threads.count]
            for sums in threads.map(lambda part: self._sums(inputs, wide, *part), parts):
                total = total + sums
        return total

    def _sums(self, inputs: Inputs, wide: Inputs, bag: int, trips: NDArray[np.intp]) -> Floats:
        ensemble, places, n_used = self._model.ensemble, self._places[trips], len(self._used)
        since = np.arange(2 * n_used)[:, None] - places[:, None]
        taken = (since > 0) & (since <= n_used)  # (n_trips, n_steps, n_used)
        flat, starts = taken.reshape(-1, n_used), self._starts[trips].repeat(2 * n_used)
        of_starts = self._mixed(self._variants, self._wide_background.take(self._starts[trips]))
        split, whole, sums = [], [], []
        for own, layout, network in zip(ensemble.members, ensemble.layouts, self._splits, strict=True):
            for weights, share in zip(own.weights[own.bags == bag], own.shares[own.bags == bag], strict=True):
                if network:
                    split.append((network, weights, share, network.steps(weights, of_starts, taken)))
                else:
                    whole.append((layout, weights[None], np.array([share]), np.zeros(1, np.intp)))
        mixers = self._mixers(flat, starts) if whole else ()
        row_cells = flat.size if whole else max(n_used * wide.numbers.shape[1], 8 * len(flat))
        for rows in slices(inputs.n_rows, inputs.n_rows * row_cells * ensemble.shape.n_outputs // _CELLS):
            totals = np.zeros((rows.stop - rows.start, len(flat), ensemble.shape.n_outputs))
            variants = self._mixed(self._variants, wide.take(rows))
            for network, weights, share, steps in split:
                network.add_outputs(weights, share, variants, steps, totals)
            outputs = totals.reshape(1, -1, totals.shape[2])
            if whole:
                mixed = self._with_text(self._mixed(mixers, wide.take(rows)), inputs.take(rows), flat, starts)
                for member in whole:
                    add_outputs(*member, mixed, np.arange(mixed.n_rows, dtype=np.uint32), outputs)
            path = self._model.from_outputs(ensemble.shrunk(outputs[0]))
            path = path.reshape(len(totals), len(trips), 2 * n_used, -1)
            changes = np.roll(path, -1, axis=2) - path
            gains = changes[:, :, :n_used] - changes[:, :, n_used:]  # taking a column, less giving it back
            gains *= self._weights[trips, None, None]
            sums.append(gains[:, np.arange(len(trips))[:, None], places].sum(axis=1))
        return np.concatenate(sums)

    def _by_column(self, taken: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """From (n_steps, n_used) to all of the table's columns."""
        found = np.zeros((len(taken), len(self._model.encoding.columns)), np.bool_)
        found[:, self._used] = taken
        return found

    def _mixers(self, taken: NDArray[np.bool_], starts: NDArray[np.intp]) -> tuple[_Mixer, ...]:
        """Of numbers and of codes."""
        taken, others = self._by_column(taken), self._wide_background
        parts: Any = zip(self._owners, (others.numbers, others.codes), strict=True)
        return tuple(_Mixer(taken.take(owners, axis=1), cells[starts]) for owners, cells in parts)

    def _mixed(self, mixers: tuple[_Mixer, ...], wide: Inputs) -> Inputs:
        """With all views, and without tokens."""
        mixed = Inputs(numbers=mixers[0].mix(wide.numbers), codes=mixers[1].mix(wide.codes))
        return self._other_views.widen(mixed)

    def _with_text(
        self, mixed: Inputs, inputs: Inputs, taken: NDArray[np.bool_], starts: NDArray[np.intp]
    ) -> Inputs:
        if not self._has_text:
            return mixed
        own = inputs.take(np.arange(inputs.n_rows).repeat(len(taken)))
        others = self._background.take(np.tile(starts, inputs.n_rows))
        found = self._model.encoding.mix(own, others, np.tile(self._by_column(taken), (inputs.n_rows, 1)))
        return found._replace(numbers=mixed.numbers, codes=mixed.codes)
