"""Carney and Cunningham's equations 5 to 7, streamed: a chunk of checks is folded in and forgotten.

Each bag keeps the check at which its error was least. Its out-of-bag rows made that choice, so its
predictions for them are flattered. Each such row therefore also keeps an *impartial* prediction:
the one from the check that the bag would have chosen without that row, or without its group.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._utils.jit import inlined, kernel, read_only
from .._utils.threads import Threads, slices
from .judges import LEAST_PROBABILITY, Judges

_THREAD_ENTRIES = 100_000  # fewer predictions than this are not worth a thread's start


class _Panel(NamedTuple):
    """Who judges which bag."""

    judges: NDArray[np.uint32]  # (n_bags, most): positions among the judges, padded
    counts: NDArray[np.int64]  # (n_bags,)
    lonely: NDArray[np.bool_]  # (n_bags,): the bag left out a single unit
    targets: NDArray[np.float64]  # (n_judges,), like the next three
    weights: NDArray[np.float64]
    units: NDArray[np.uint32]
    shares: NDArray[np.float64]  # 1 / Σ_b γ[n,b], or 0 for a row that no bag left out
    classes: bool
    grouped: bool


class Best(NamedTuple):
    """What has been kept so far. The first axis is the bag."""

    errors: NDArray[np.float64]  # (n_bags,): eq. 6 at the chosen check
    checks: NDArray[np.int64]  # (n_bags,), from 0
    weights: NDArray[np.float32]  # (n_bags, n_weights)
    impartial_errors: NDArray[np.float64]  # (n_bags, most): eq. 6's sum, less the judge's own part
    impartial_outputs: NDArray[np.float32]  # (n_bags, most, n_outputs)


@inlined
def _claim(panel: _Panel, outputs: Any, entry: int, judge: int) -> float:
    return outputs[entry, np.uintp(panel.targets[judge]) if panel.classes else np.uintp(0)]


@inlined
def _weighted_loss(panel: _Panel, claim: float, judge: int) -> float:
    if panel.classes:
        return -np.log(LEAST_PROBABILITY if claim < LEAST_PROBABILITY else claim) * panel.weights[judge]
    return (claim - panel.targets[judge]) ** 2 * panel.weights[judge]


@kernel(LEAST_PROBABILITY)
def _row_errors(panel: _Panel, outputs: Any, errors: Any, first: int, last: int) -> None:
    """Eq. 5: average the networks that never saw a row, and only then take the loss."""
    for bag in range(len(outputs)):
        judges = panel.judges[bag]
        for check in range(first, last):
            sums, seen = errors[check], outputs[bag, check]
            for entry in range(panel.counts[bag]):
                sums[judges[entry]] += _claim(panel, seen, entry, judges[entry])
    for check in range(first, last):
        sums = errors[check]
        for judge in range(len(sums)):
            share = panel.shares[judge]
            sums[judge] = _weighted_loss(panel, sums[judge] * share, judge) if share else 0.0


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
def _pool_by_unit(panel: _Panel, judges: Any, parts: Any, unit_sums: Any) -> None:
    for judge in judges:
        unit_sums[panel.units[judge]] = 0
    for entry in range(len(judges)):
        unit_sums[panel.units[judges[entry]]] += parts[entry]
    for entry in range(len(judges)):
        parts[entry] = unit_sums[panel.units[judges[entry]]]


@kernel(LEAST_PROBABILITY)
def _bag_errors(
    panel: _Panel, outputs: Any, row_errors: Any, sums: Any, best: Best, scratch: Any, first: int, last: int
) -> None:
    """Eq. 6's sums and the impartial picks. With no `row_errors`, each network is judged alone."""
    for bag in range(first, last):
        judges = panel.judges[bag, : panel.counts[bag]]
        parts, picks, least = scratch[0][: len(judges)], scratch[1], best.impartial_errors[bag]
        for entry in range(len(judges)):
            picks[entry] = -1
        for check in range(outputs.shape[1]):
            if len(row_errors):
                errors = row_errors[check]
                for entry in range(len(judges)):
                    parts[entry] = errors[judges[entry]]
            else:
                for entry in range(len(judges)):
                    claim = _claim(panel, outputs[bag, check], entry, judges[entry])
                    parts[entry] = _weighted_loss(panel, claim, judges[entry])
            sums[bag, check] = total = _total(parts)
            if panel.lonely[bag] and len(row_errors):
                total = _total(row_errors[check])  # no other unit judges this bag, so ask the whole wave
            if panel.grouped:
                _pool_by_unit(panel, judges, parts, scratch[2])
            for entry in range(len(judges)):
                others = total - parts[entry]
                picks[entry] = check if others < least[entry] else picks[entry]
                least[entry] = others if others < least[entry] else least[entry]
        for entry in range(len(judges)):
            for output in range(outputs.shape[3] if picks[entry] >= 0 else 0):
                best.impartial_outputs[bag, entry, output] = outputs[
                    bag, np.uintp(picks[entry]), entry, output
                ]


class Selector:
    """Follows one candidate's wave of bags, which train in lockstep.

    `left_out` is γ, (n_bags, n_judges). Without `together`, each bag is judged alone: the paper's B-CV.
    """

    def __init__(self, judges: Judges, left_out: NDArray[np.bool_], n_weights: int, together: bool) -> None:
        n_bags, counts, heard = len(left_out), left_out.sum(axis=1), left_out.sum(axis=0)
        listed, lonely = np.zeros((n_bags, counts.max()), np.uint32), np.zeros(n_bags, np.bool_)
        self._bag_weights = np.empty(n_bags)
        for bag, mask in enumerate(left_out):
            listed[bag, : counts[bag]] = rows = np.flatnonzero(mask)
            lonely[bag] = (judges.units[rows] == judges.units[rows[:1]]).all()
            self._bag_weights[bag] = judges.weights[rows].sum() or 1
        columns = (
            judges.targets,
            judges.weights,
            judges.units.astype(np.uint32),
            (heard > 0) / np.maximum(heard, 1),
        )
        arrays: Any = [read_only(array, array.dtype) for array in (listed, counts, lonely, *columns)]
        self._panel = _Panel._make([*arrays, judges.n_classes > 0, judges.n_units < len(judges.rows)])
        self._heard_weight = judges.weights[heard > 0].sum() or 1
        self._together = together
        self.curve = np.empty(0)  # the wave's error at each check so far
        self.best = Best(
            np.full(n_bags, np.inf),
            np.zeros(n_bags, np.int64),
            np.zeros((n_bags, n_weights), np.float32),
            np.full(listed.shape, np.inf),
            np.full((*listed.shape, max(judges.n_classes, 1)), np.nan, np.float32),
        )

    def observe(
        self, outputs: NDArray[np.float32], weights: NDArray[np.float32], threads: Threads
    ) -> NDArray[np.float64]:
        """Fold in some checks, and return eq. 6 for each bag and check.

        `outputs` is (n_bags, n_checks, most judges of a bag, n_outputs),
        and `weights` is (n_bags, n_checks, n_weights).
        """
        panel, best, outputs = self._panel, self.best, read_only(outputs, np.float32)
        n_bags, n_checks, most, _ = outputs.shape
        pieces = threads.count if n_bags * n_checks * most > _THREAD_ENTRIES else 1
        row_errors, sums = (
            np.zeros((n_checks * self._together, len(panel.targets))),
            np.empty((n_bags, n_checks)),
        )

        def judge_bags(bags: slice) -> None:
            scratch = np.empty(most), np.empty(most, np.int64), np.empty(len(panel.targets))
            _bag_errors(panel, outputs, row_errors, sums, best, scratch, bags.start, bags.stop)

        threads.map(
            lambda s: _row_errors(panel, outputs, row_errors, s.start, s.stop),
            slices(len(row_errors), pieces),
        )
        threads.map(judge_bags, slices(n_bags, pieces))
        errors = np.where(np.isnan(sums), np.inf, sums) / self._bag_weights[:, None]  # eq. 6

        checks, least = errors.argmin(axis=1), errors.min(axis=1)  # eq. 7, over epochs
        better = np.flatnonzero(least < best.errors)
        best.errors[better], best.checks[better] = least[better], len(self.curve) + checks[better]
        best.weights[better] = weights[better, checks[better]]

        if self._together:
            curve = row_errors.sum(axis=1) / self._heard_weight
        else:
            curve = np.ascontiguousarray(errors.T).mean(axis=1)  # summed in one order, whatever the chunk
        self.curve = np.concatenate([self.curve, np.where(np.isnan(curve), np.inf, curve)])
        return errors
