"""Carney and Cunningham's equations 5 to 7, streamed: a chunk of checks is folded in and forgotten.

Each bag keeps the check at which its error was least. Its out-of-bag rows made that choice, so its
predictions for them are flattered. Each such row therefore also keeps a *cross-fitted* prediction:
the one from the check that the bag would have chosen without that row, or without its group.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.arrays import Array1, Array2, Array3, Array4, ReadOnly, read_only
from .._utils.jit import inlined, kernel
from .._utils.threads import Threads, slices
from .rows import ScoredRows

_THREAD_ENTRIES = 100_000  # fewer predictions than this are not worth a thread's start


class _LeftOut(NamedTuple):
    """The rows that each bag left out."""

    rows: ReadOnly[Array2[np.uint32]]  # (n_bags, most rows), padded
    counts: ReadOnly[Array1[np.int64]]  # (n_bags,)
    one_group: ReadOnly[Array1[np.bool_]]  # (n_bags,): they are all of one group
    output_index: ReadOnly[Array1[np.uint32]]  # (n_rows,): the output that a row's loss depends on
    groups: ReadOnly[Array1[np.uint32]]  # (n_rows,)
    grouped: bool  # some group has several rows


class Best(NamedTuple):
    """What has been kept so far. The first axis is the bag."""

    errors: Array1[np.float64]  # (n_bags,): eq. 6 at the chosen check
    checks: Array1[np.int64]  # (n_bags,), from 0
    weights: Array2[np.float32]  # (n_bags, n_weights)
    cross_fitted_errors: Array2[np.float64]  # (n_bags, most rows): eq. 6's sum, less the row's own part
    cross_fitted_outputs: Array3[np.float32]  # (n_bags, most rows, n_outputs)


@kernel()
def _add_by_row(
    left_out: _LeftOut, outputs: ReadOnly[Array4[np.float32]], sums: Array2[np.float64], first: int, last: int
) -> None:
    """Eq. 5's sum over the networks that never saw a row, for some checks."""
    for bag in range(len(outputs)):
        rows = left_out.rows[bag]
        for check in range(first, last):
            total, seen = sums[check], outputs[bag, check]
            for entry in range(left_out.counts[bag]):
                total[rows[entry]] += seen[entry, left_out.output_index[rows[entry]]]


@inlined
def _total(values: Any) -> float:
    a = b = c = d = 0.0  # four sums overlap in the processor, in an order that is the same on any
    whole = len(values) // 4
    for i in range(whole):
        a, b, c, d = a + values[4 * i], b + values[4 * i + 1], c + values[4 * i + 2], d + values[4 * i + 3]
    for value in values[4 * whole :]:
        a += value
    return (a + b) + (c + d)


@inlined
def _pool_by_group(groups: Any, rows: Any, parts: Any, group_sums: Any) -> None:
    for row in rows:
        group_sums[groups[row]] = 0
    for entry in range(len(rows)):
        group_sums[groups[rows[entry]]] += parts[entry]
    for entry in range(len(rows)):
        parts[entry] = group_sums[groups[rows[entry]]]


@kernel()
def _bag_errors(
    left_out: _LeftOut,
    outputs: ReadOnly[Array4[np.float32]],
    errors: ReadOnly[Array3[np.float64]],
    together: bool,
    sums: Array2[np.float64],
    best: Best,
    scratch: tuple[Array1[np.float64], Array1[np.int64], Array1[np.float64]],
    bags: tuple[int, int],
) -> None:
    """Eq. 6's sums and the cross-fitted choices, for a range of bags.

    `errors` is (1, n_checks, n_rows) if `together`, else each bag's own (n_bags, n_checks, most rows).
    """
    for bag in range(bags[0], bags[1]):
        rows = left_out.rows[bag, : left_out.counts[bag]]
        parts, choices, least = scratch[0][: len(rows)], scratch[1], best.cross_fitted_errors[bag]
        for entry in range(len(rows)):
            choices[entry] = -1
        for check in range(outputs.shape[1]):
            own = errors[0 if together else bag - bags[0], check]
            for entry in range(len(rows)):
                parts[entry] = own[np.uintp(rows[entry]) if together else np.uintp(entry)]
            sums[bag, check] = total = _total(parts)
            if together and left_out.one_group[bag]:
                total = _total(own)  # without that group the bag has no rows, so choose by the other bags'
            if left_out.grouped:
                _pool_by_group(left_out.groups, rows, parts, scratch[2])
            for entry in range(len(rows)):
                others = total - parts[entry]
                choices[entry] = check if others < least[entry] else choices[entry]
                least[entry] = others if others < least[entry] else least[entry]
        for entry in range(len(rows)):
            for output in range(outputs.shape[3] if choices[entry] >= 0 else 0):
                chosen = outputs[bag, np.uintp(choices[entry]), entry, output]
                best.cross_fitted_outputs[bag, entry, output] = chosen


SELECTION_CODE = [_bag_errors, _add_by_row]


class Selector:
    """Follows one candidate's wave of bags, which train in lockstep.

    `left_out` is γ, (n_bags, n_rows). Without `together`, each bag is scored alone: the paper's B-CV.
    """

    def __init__(self, rows: ScoredRows, left_out: NDArray[np.bool_], n_weights: int, together: bool) -> None:
        n_bags, self.counts, times_out = len(left_out), left_out.sum(axis=1), left_out.sum(axis=0)
        listed, one_group = np.zeros((n_bags, self.counts.max()), np.uint32), np.zeros(n_bags, np.bool_)
        self._bag_weights = np.empty(n_bags)
        for bag, mask in enumerate(left_out):
            listed[bag, : self.counts[bag]] = own = np.flatnonzero(mask)
            one_group[bag] = (rows.groups[own] == rows.groups[own[:1]]).all()
            self._bag_weights[bag] = rows.weights[own].sum() or 1
        self._left_out = _LeftOut(
            read_only(listed, np.uint32),
            read_only(self.counts, np.int64),
            read_only(one_group, np.bool_),
            read_only(rows.loss.output_index(rows.targets), np.uint32),
            read_only(rows.groups, np.uint32),
            rows.n_groups < len(rows),
        )
        self._rows, self._together = rows, together
        self._shares, self._weights = 1 / np.maximum(times_out, 1), rows.weights * (times_out > 0)
        self.curve = np.empty(0)  # the wave's error at each check so far
        self.best = Best(
            np.full(n_bags, np.inf),
            np.zeros(n_bags, np.int64),
            np.zeros((n_bags, n_weights), np.float32),
            np.full(listed.shape, np.inf),
            np.full((*listed.shape, rows.loss.n_outputs), np.nan, np.float32),
        )

    def observe(
        self, outputs: NDArray[np.float32], weights: NDArray[np.float32], threads: Threads
    ) -> NDArray[np.float64]:
        """Fold in some checks, and return eq. 6 for each bag and check.

        `outputs` is (n_bags, n_checks, most rows of a bag, n_outputs),
        and `weights` is (n_bags, n_checks, n_weights).
        """
        left_out, best, outputs = self._left_out, self.best, read_only(outputs, np.float32)
        n_bags, n_checks, most, _ = outputs.shape
        pieces = threads.count if n_bags * n_checks * most > _THREAD_ENTRIES else 1
        row_errors, sums = (
            np.zeros((n_checks * self._together, len(self._rows))),
            np.empty((n_bags, n_checks)),
        )

        def score_rows(checks: slice) -> None:  # eq. 5: average the networks, and only then take the loss
            _add_by_row(left_out, outputs, row_errors, checks.start, checks.stop)
            row_errors[checks] = self._weighted_losses(row_errors[checks] * self._shares, slice(None))

        def score_bags(bags: slice) -> None:
            errors = row_errors[None] if self._together else self._own_errors(outputs[bags], bags)
            scratch = np.empty(most), np.empty(most, np.int64), np.empty(len(self._rows))
            errors = read_only(errors, np.float64)
            _bag_errors(
                left_out, outputs, errors, self._together, sums, best, scratch, (bags.start, bags.stop)
            )

        threads.map(score_rows, slices(len(row_errors), pieces))
        threads.map(score_bags, slices(n_bags, pieces))
        errors = np.where(np.isnan(sums), np.inf, sums) / self._bag_weights[:, None]  # eq. 6

        checks, least = errors.argmin(axis=1), errors.min(axis=1)  # eq. 7, over epochs
        better = np.flatnonzero(least < best.errors)
        best.errors[better], best.checks[better] = least[better], len(self.curve) + checks[better]
        best.weights[better] = weights[better, checks[better]]

        if self._together:
            curve = row_errors.sum(axis=1) / (self._weights.sum() or 1)
        else:
            curve = np.ascontiguousarray(errors.T).mean(axis=1)  # summed in one order, whatever the chunk
        self.curve = np.concatenate([self.curve, np.where(np.isnan(curve), np.inf, curve)])
        return errors

    def _own_errors(self, outputs: NDArray[np.float32], bags: slice) -> NDArray[np.float64]:
        rows = self._left_out.rows[bags, None]
        if outputs.shape[3] > 1:
            outputs = np.take_along_axis(outputs, self._left_out.output_index[rows][..., None], axis=3)
        return self._weighted_losses(outputs[..., 0], rows)

    def _weighted_losses(self, picked: NDArray[Any], rows: Any) -> NDArray[np.float64]:
        with np.errstate(all="ignore"):  # a diverged network, and the padding, may hold anything
            losses = self._rows.loss.pointwise(picked, self._rows.targets[rows])
            losses *= self._weights[rows]
        return losses
