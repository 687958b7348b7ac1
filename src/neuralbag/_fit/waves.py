"""Train a *wave*: some candidates' networks on the same bags, in lockstep, each keeping its best check."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from math import ceil

import numpy as np
from numpy.typing import NDArray

from .._networks.layout import Layout
from .._networks.predict import prediction_code
from .._networks.state import MOVING, Chunk, ChunkPlan, State, first_state
from .._networks.train import training_code
from .._networks.trainer import Job, ThreadTrainer
from .._oob.bags import Bags
from .._oob.rows import OobPredictions
from .._oob.selection import SELECTION_CODE, Best, Selector
from .._utils.compiling import compiled
from .._utils.fingerprint import fingerprint
from .._utils.jit import clock
from .checkpoint import Arrays
from .context import FitContext
from .dataset import Dataset
from .plan import Candidate, Plan

_CHUNK_BYTES = 2**22  # of one candidate's chunk
_ROUND_SECONDS = 0.25  # between looks at the clock, the checkpoint and the keyboard


@dataclass(frozen=True, eq=False)
class TrainedNetworks:
    """What selection kept of one candidate, for each bag. An *entry* is a row that a bag left out."""

    weights: NDArray[np.float32]  # (n_bags, n_weights)
    checks: NDArray[np.int64]  # (n_bags,), from 1
    errors: NDArray[np.float64]  # (n_bags,)
    cross_fitted_errors: NDArray[np.float64]  # (n_entries,)
    cross_fitted_outputs: NDArray[np.float32]  # (n_entries, n_outputs)

    @staticmethod
    def kept_by(selector: Selector) -> "TrainedNetworks":
        best, entries = selector.best, np.arange(selector.counts.max()) < selector.counts[:, None]
        cross_fitted = best.cross_fitted_errors[entries], best.cross_fitted_outputs[entries]
        return TrainedNetworks(best.weights, best.checks + 1, best.errors, *cross_fitted)

    @property
    def diverged(self) -> bool:
        return not all(np.isfinite(a).all() for a in (self.errors, self.weights, self.cross_fitted_outputs))

    def __add__(self, later: "TrainedNetworks") -> "TrainedNetworks":
        return TrainedNetworks(
            *map(np.concatenate, zip(vars(self).values(), vars(later).values(), strict=True))
        )


@dataclass(frozen=True, eq=False)
class Harvest:
    """The result of one or more waves. Dictionaries go by a candidate's position in the plan."""

    networks: dict[int, TrainedNetworks]  # without those that diverged before their first check
    left_out: NDArray[np.bool_]  # (n_bags, n_rows)
    curves: dict[int, NDArray[np.float64]]  # the error at each check of the first wave
    work: int = 0
    finished: bool = True  # before the time ran out

    def predictions(self, data: Dataset) -> OobPredictions:
        outputs = np.stack([kept.cross_fitted_outputs for kept in self.networks.values()])
        return OobPredictions(self.left_out[:, data.scored.positions], outputs)

    def __add__(self, later: "Harvest") -> "Harvest":
        networks = {index: self.networks[index] + kept for index, kept in later.networks.items()}
        left_out = np.concatenate([self.left_out, later.left_out])
        return Harvest(networks, left_out, self.curves, self.work + later.work, later.finished)


def train_wave(
    stage: str,
    data: Dataset,
    plan: Plan,
    chosen: Iterable[int],
    bags: Bags,
    stream: int,
    context: FitContext,
    observer: Callable[[Chunk], None] | None = None,
) -> Harvest:
    """Train the `chosen` candidates on `bags`. Waves with another `stream` start from other weights."""
    together = plan.settings.selection == "ensemble"
    runs = {i: _Run(data, plan.candidates[i], bags, together, (context.seed, stream, i)) for i in chosen}
    _compile([run.candidate.layout for run in runs.values()], context)
    finished = _train(stage, data, list(runs.values()), context, observer)
    networks = {index: TrainedNetworks.kept_by(run.selector) for index, run in runs.items()}
    if not (networks := {index: kept for index, kept in networks.items() if not kept.diverged}):
        rate = min(run.candidate.layout.network.learning_rate for run in runs.values())
        raise ValueError(f"Training diverged at a learning rate of {rate:g}. Use a smaller learning_rate.")
    curves = {index: run.selector.curve for index, run in runs.items()}
    work = sum(len(curves[index]) * run.candidate.check_work for index, run in runs.items()) * len(
        bags.counts
    )
    return Harvest(networks, bags.out_of_bag, curves, work, finished)


def _compile(layouts: Sequence[Layout], context: FitContext) -> None:
    """All at once, so that every core takes a share."""
    layouts = layouts if isinstance(context.trainer, ThreadTrainer) else []
    training = (code for layout in layouts for code in training_code(layout))
    predicting = (code for layout in layouts for code in prediction_code(layout))
    compiled([*training, *SELECTION_CODE, *predicting], context.threads.count)


class _Run:
    """One candidate's part of a wave."""

    def __init__(
        self, data: Dataset, candidate: Candidate, bags: Bags, together: bool, seed: tuple[int, ...]
    ) -> None:
        self.candidate, self._seed, scored = candidate, seed, data.scored
        left_out = np.zeros_like(bags.out_of_bag)
        left_out[:, scored.positions] = of_scored = bags.out_of_bag[:, scored.positions]
        self.selector = Selector(scored, of_scored, candidate.layout.n_weights, together)
        self.state = first_state(candidate.layout, bags.counts, left_out, scored.baseline, seed)

    @property
    def checks_left(self) -> int:
        """Until the earliest check at which it could stop, so that no chunk ever runs past its end."""
        curve = self.selector.curve
        if len(curve) and curve[-1] == np.inf:  # diverged, and Adam's moments never recover
            return 0
        return self.candidate.last_check(int(curve.argmin()) + 1 if len(curve) else 1) - len(curve)

    def job(self, most_checks: int) -> Job:
        (n_bags, most_oob), layout = self.state.oob_rows.shape, self.candidate.layout
        check_bytes = 4 * n_bags * (most_oob * layout.shape.n_outputs + layout.n_weights)
        n_checks = min(self.checks_left, most_checks, max(_CHUNK_BYTES // check_bytes, 1))
        return Job(layout, self.state, ChunkPlan(self.candidate.batch, self.candidate.steps, n_checks))

    def fingerprint(self, data: Dataset) -> str:
        """Of what is trained. After a time limit, a resumed race may have other winners."""
        own = self.candidate
        schedule = own.layout.network, own.batch, own.steps, own.max_checks, own.patience
        return fingerprint(repr((schedule, self._seed)), data.arrays.targets, self.state.counts)

    def arrays(self) -> Arrays:
        """All that training has changed; once it has finished, only what was kept."""
        kept = {f"best.{name}": array for name, array in self.selector.best._asdict().items()}
        moving = {name: getattr(self.state, name) for name in MOVING if self.checks_left}
        return kept | moving | {"curve": self.selector.curve}

    def restore(self, arrays: Arrays) -> None:
        self.selector.curve = arrays["curve"]
        for name in Best._fields:
            getattr(self.selector.best, name)[:] = arrays[f"best.{name}"]
        for name in arrays.keys() & State._fields:
            getattr(self.state, name)[:] = arrays[name]


def _train(
    stage: str,
    data: Dataset,
    runs: Sequence[_Run],
    context: FitContext,
    observer: Callable[[Chunk], None] | None,
) -> bool:
    """Train until every run has stopped, and say whether that came before the time ran out."""
    checkpoint, pace = context.checkpoint, 2
    keyed = {run.fingerprint(data): run for run in runs} if checkpoint else {}
    for key, run in keyed.items():
        if checkpoint and (arrays := checkpoint.stage(f"{stage}/{key}")):
            run.restore(arrays)
    while running := [run for run in runs if run.checks_left > 0]:
        start, fresh = clock(), not all(len(run.selector.curve) for run in running)
        if context.time_left <= 0 and not fresh:
            break
        _show_progress(stage, data, runs, context)
        jobs = [run.job(1 if fresh else pace) for run in running]
        for run, (state, chunk) in zip(running, context.trainer.advance(data.arrays, jobs), strict=True):
            run.state = state
            run.selector.observe(chunk.outputs, chunk.weights, context.threads)
            if observer:
                observer(chunk)
        # The length of a chunk never changes the model, so it is free to follow the clock.
        seconds_per_check = (clock() - start) / max(job.plan.n_checks for job in jobs)
        pace = ceil(_ROUND_SECONDS / max(seconds_per_check, 1e-5))
        ended = context.time_left <= 0 or not any(run.checks_left > 0 for run in runs)
        if checkpoint and (checkpoint.due or ended):
            checkpoint.save(
                stage, {f"{k}/{n}": a for k, run in keyed.items() for n, a in run.arrays().items()}
            )
    return not running


def _show_progress(stage: str, data: Dataset, runs: Sequence[_Run], context: FitContext) -> None:
    if not (progress := context.progress):
        return
    progress.observe(data.loss, min(run.selector.curve.min(initial=np.inf) for run in runs))
    done = sum(len(run.selector.curve) * run.candidate.check_work for run in runs)
    running = [run for run in runs if run.checks_left > 0]
    left = sum(run.checks_left * run.candidate.check_work for run in running)
    epoch = max(len(run.selector.curve) / run.candidate.checks_per_epoch for run in running)
    detail = f"training {sum(len(run.state.arrays) for run in running)} networks, in epoch {int(epoch) + 1:,}"
    progress.show(stage, done / (done + left), detail, context.time_left)
