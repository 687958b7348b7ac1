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

from .._encoding.inputs import Inputs
from .._model.mixing import code_owners, mix, number_owners
from .._model.model import Model
from .._model.profile import text_columns, typical_row
from .._networks.predict import add_outputs
from .._utils.threads import Threads, slices

MOST_COLUMNS = 2_000  # the work for a row grows with their square
_MOST_BACKGROUND = 1_024
_LEAST_TRIPS, _STEPS = 128, 4_096  # few columns get more trips, for about so many steps in all
_CELLS = 2**17  # mixed at one time, which the processor's cache holds
_VALUES = 2**16  # found at one time

Floats = NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Explanation:
    values: Floats  # (n_rows, n_columns, n_outputs)
    base: Floats  # (n_outputs,): the background's mean prediction


def explain(model: Model, inputs: Inputs, background: Inputs | None, n_jobs: int | None) -> Explanation:
    """Every row gets the same trips, so that its values do not depend on its batch."""
    columns, rng = model.encoding.columns, np.random.default_rng(0)
    used = np.flatnonzero([column.is_used for column in columns])
    if len(used) > MOST_COLUMNS:
        raise ValueError(
            f"The model uses {len(used):,} columns, and explanations stop at {MOST_COLUMNS:,}. "
            "Select columns by feature_importances_, and fit again."
        )
    if background is None:
        background = model.profile.background if model.profile else typical_row(model.encoding)
    if background.n_rows > _MOST_BACKGROUND:
        background = background.take(rng.choice(background.n_rows, _MOST_BACKGROUND, replace=False))
    predictions = model.predict(inputs, n_jobs).reshape(inputs.n_rows, -1)
    base = model.predict(background, n_jobs).reshape(background.n_rows, -1).mean(axis=0)
    values = np.zeros((inputs.n_rows, len(columns), len(base)))
    if len(used):
        trips = _Trips(model, used, background, rng)
        with Threads(n_jobs) as threads:
            for rows in slices(inputs.n_rows, values.size // _VALUES):
                values[rows, used] = trips.mean(inputs.take(rows), threads)
    # Single bags miss the ensemble's total by a little. Columns without an effect get none of that.
    sizes = np.abs(values)
    totals = sizes.sum(axis=1, keepdims=True)
    values += (predictions - base - values.sum(axis=1))[:, None] * (sizes / np.where(totals, totals, 1))
    return Explanation(values, base)


def steps_per_row(n_columns: int) -> int:
    return max(2 * n_columns * _LEAST_TRIPS, _STEPS)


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
    """They start equally often from each background row, and are dealt out among the bags."""

    def __init__(
        self, model: Model, used: NDArray[np.intp], background: Inputs, rng: np.random.Generator
    ) -> None:
        self._model, self._used = model, used
        n_used, n_bags, views = len(used), model.ensemble.n_bags, model.ensemble.views
        n_rounds = ceil(steps_per_row(n_used) / (2 * n_used * background.n_rows))
        self._starts = np.concatenate([rng.permutation(background.n_rows) for _ in range(n_rounds)])
        # As in a Latin hypercube, each column comes early, halfway and late equally often.
        turns = rng.permuted(np.tile(np.arange(len(self._starts)), (n_used, 1)), axis=1).T
        self._places = (turns + rng.random(turns.shape)).argsort(axis=1).argsort(axis=1)
        self._parts = [
            (bag, own[part])
            for bag in range(min(n_bags, len(self._starts)))
            for own in [np.arange(bag, len(self._starts), n_bags)]
            for part in slices(len(own), ceil(2 * len(own) * n_used * len(model.encoding.columns) / _CELLS))
        ]
        # Views of single numbers are slow to compute, so they are computed once and then mixed.
        self._transforms = views.only({"ranks", "linear"})
        self._other_views = views.only(vars(views).keys() - {"ranks", "linear"})
        owners = number_owners(model.encoding)
        self._owners = np.append(owners, owners[views.number_sources]), code_owners(model.encoding)
        self._background, self._wide_background = background, self._transforms.widen(background)
        self._has_text = bool(text_columns(model.encoding))

    def mean(self, inputs: Inputs, threads: Threads) -> Floats:
        """(n_rows, n_used, n_outputs)."""
        wide, total = self._transforms.widen(inputs), np.zeros(())
        for first in range(0, len(self._parts), 4 * threads.count):
            parts = self._parts[first : first + 4 * threads.count]
            for sums in threads.map(lambda part: self._sums(inputs, wide, *part), parts):
                total = total + sums
        return total / (2 * len(self._starts))

    def _sums(self, inputs: Inputs, wide: Inputs, bag: int, trips: NDArray[np.intp]) -> Floats:
        encoding, places, n_used = self._model.encoding, self._places[trips], len(self._used)
        since = np.arange(2 * n_used)[:, None] - places[:, None]  # (n_trips, n_steps, n_used)
        taken = np.zeros((len(trips) * 2 * n_used, len(encoding.columns)), np.bool_)
        taken[:, self._used] = ((since > 0) & (since <= n_used)).reshape(-1, n_used)
        starts, sums = self._starts[trips].repeat(2 * n_used), []
        numbers = _Mixer(taken.take(self._owners[0], axis=1), self._wide_background.numbers[starts])
        codes = _Mixer(taken.take(self._owners[1], axis=1), self._background.codes[starts])
        for part in slices(inputs.n_rows, inputs.n_rows * taken.size // _CELLS):
            n_rows = part.stop - part.start
            mixed = Inputs(numbers=numbers.mix(wide.numbers[part]), codes=codes.mix(inputs.codes[part]))
            if self._has_text:
                own = inputs.take(np.arange(part.start, part.stop).repeat(len(taken)))
                others = self._background.take(np.tile(starts, n_rows))
                mixed = mix(encoding, own, others, np.tile(taken, (n_rows, 1)))._replace(
                    numbers=mixed.numbers
                )
            path = self._predict(bag, mixed).reshape(n_rows, len(trips), 2 * n_used, -1)
            changes = np.roll(path, -1, axis=2) - path
            gains = changes[:, :, :n_used] - changes[:, :, n_used:]  # taking a column, less giving it back
            sums.append(gains[:, np.arange(len(trips))[:, None], places].sum(axis=1))
        return np.concatenate(sums)

    def _predict(self, bag: int, mixed: Inputs) -> Floats:
        ensemble, wide = self._model.ensemble, self._other_views.widen(mixed)
        rows = np.arange(wide.n_rows, dtype=np.uint32)
        totals = np.zeros((1, len(rows), ensemble.shape.n_outputs))
        for own, layout in zip(ensemble.members, ensemble.layouts, strict=True):
            if (chosen := own.bags == bag).any():
                slots = 0 * own.bags[chosen]
                add_outputs(layout, own.weights[chosen], own.shares[chosen], slots, wide, rows, totals)
        return self._model.from_outputs(ensemble.shrunk(totals[0]))
