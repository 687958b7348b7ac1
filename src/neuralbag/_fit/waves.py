"""Train waves of bags in lockstep, and hand each chunk of checks to selection."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil
from typing import Literal

import numpy as np

from .._networks.layout import Layout
from .._networks.state import MOVING, Chunk, ChunkPlan, State, first_state
from .._networks.trainer import Job
from .._oob.bags import Bags
from .._oob.selection import Best, Selector
from .._utils.fingerprint import fingerprint
from .._utils.jit import clock
from .._utils.threads import Threads
from .checkpoint import Arrays, Checkpoint
from .problem import Problem
from .workshop import Workshop

_CHUNK_BYTES = 2**22  # of one wave's chunk
_ROUND_SECONDS = 0.25  # between looks at the clock, the checkpoint and the keyboard
_SAY_SECONDS = 2.0


@dataclass(frozen=True)
class Schedule:
    batch: int  # rows in a step
    steps: int  # between checks
    checks_per_epoch: int
    max_checks: int
    patience: Literal["auto"] | int | None  # in checks

    def check_work(self, layout: Layout) -> int:
        return self.batch * self.steps * layout.cost

    def last_check(self, best: int) -> int:
        """How many checks to run if none beats the `best`-th."""
        if self.patience is None:
            return self.max_checks
        return min(
            self.max_checks, ceil(1.3 * best) + 16 if self.patience == "auto" else best + self.patience
        )


class Wave:
    """One candidate's networks on some bags."""

    def __init__(
        self,
        problem: Problem,
        layout: Layout,
        schedule: Schedule,
        bags: Bags,
        together: bool,
        seed: tuple[int, ...],
    ) -> None:
        self.layout, self.schedule, self._seed = layout, schedule, seed
        self.left_out = bags.out_of_bag[:, problem.judges.rows]
        self.selector = Selector(problem.judges, self.left_out, layout.n_weights, together)
        oob_rows = np.zeros_like(bags.out_of_bag)
        oob_rows[:, problem.judges.rows] = self.left_out
        biases = np.log(problem.centre) if problem.shape.loss.n_classes else problem.centre
        self.state: State = first_state(layout, bags.counts, oob_rows, biases, seed)

    @property
    def checks_left(self) -> int:
        """Until the earliest check at which the wave could stop, so that no chunk ever runs past its end."""
        curve = self.selector.curve
        if len(curve) and curve[-1] == np.inf:  # diverged, and Adam's moments never recover
            return 0
        return self.schedule.last_check(int(curve.argmin()) + 1 if len(curve) else 1) - len(curve)

    def job(self, most_checks: int) -> Job:
        n_bags, most_oob = self.state.oob_rows.shape
        check_bytes = 4 * n_bags * (most_oob * self.layout.shape.n_outputs + self.layout.n_weights)
        n_checks = min(self.checks_left, most_checks, max(_CHUNK_BYTES // check_bytes, 1))
        return Job(self.layout, self.state, ChunkPlan(self.schedule.batch, self.schedule.steps, n_checks))

    def observe(self, chunk: Chunk, threads: Threads) -> None:
        self.selector.observe(chunk.outputs, chunk.weights, threads)

    def fingerprint(self, problem: Problem) -> str:
        """Of what this wave trains. After a time limit, a resumed race may have other winners."""
        recipe = repr((self.layout.network, self.schedule, self._seed))
        return fingerprint(recipe, problem.examples.targets, self.state.counts)

    def arrays(self) -> Arrays:
        """All that training has changed; of a finished wave, only what was kept."""
        kept = {f"best.{name}": array for name, array in self.selector.best._asdict().items()}
        moving = {name: getattr(self.state, name) for name in MOVING if self.checks_left}
        return kept | moving | {"curve": self.selector.curve}

    def restore(self, arrays: Arrays) -> None:
        self.selector.curve = arrays["curve"]
        for name in Best._fields:
            getattr(self.selector.best, name)[:] = arrays[f"best.{name}"]
        for name in arrays.keys() & State._fields:
            getattr(self.state, name)[:] = arrays[name]


def train_waves(stage: str, problem: Problem, waves: Sequence[Wave], workshop: Workshop) -> bool:
    """Train until every wave has stopped, and say whether that came before the time ran out."""
    checkpoint, pace, said = workshop.checkpoint, 2, -np.inf
    keys = _resume(checkpoint, stage, problem, waves) if checkpoint else []
    while running := [wave for wave in waves if wave.checks_left > 0]:
        start, fresh = clock(), not all(len(wave.selector.curve) for wave in running)
        if workshop.time_left <= 0 and not fresh:
            break
        if start - said > _SAY_SECONDS:
            said = start
            workshop.say(_progress(stage, running))
        jobs = [wave.job(1 if fresh else pace) for wave in running]
        for wave, (state, chunk) in zip(
            running, workshop.trainer.advance(problem.examples, jobs), strict=True
        ):
            wave.state = state
            wave.observe(chunk, workshop.threads)
        # The length of a chunk never changes the model, so it is free to follow the clock.
        seconds_per_check = (clock() - start) / max(job.plan.n_checks for job in jobs)
        pace = ceil(_ROUND_SECONDS / max(seconds_per_check, 1e-5))
        ended = workshop.time_left <= 0 or not any(wave.checks_left > 0 for wave in waves)
        if checkpoint and (checkpoint.due or ended):
            named = zip(keys, waves, strict=True)
            checkpoint.save(stage, {f"{key}/{n}": a for key, wave in named for n, a in wave.arrays().items()})
    return not running


def _resume(checkpoint: Checkpoint, stage: str, problem: Problem, waves: Sequence[Wave]) -> list[str]:
    """Restore the waves that the checkpoint has, and return each wave's key in it."""
    keys = [wave.fingerprint(problem) for wave in waves]
    for key, wave in zip(keys, waves, strict=True):
        if arrays := checkpoint.stage(f"{stage}/{key}"):
            wave.restore(arrays)
    return keys


def _progress(stage: str, waves: Sequence[Wave]) -> str:
    epoch = max(len(wave.selector.curve) / wave.schedule.checks_per_epoch for wave in waves)
    n_networks = sum(len(wave.left_out) for wave in waves)
    return f"{stage}: training {n_networks} networks, in epoch {int(epoch) + 1:,}"
