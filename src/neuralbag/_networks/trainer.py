"""The seam between training and selection, and the trainer that uses this machine's threads."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol

from .._utils.threads import Threads, slices
from .layout import Layout
from .state import Chunk, ChunkPlan, State, TrainingArrays, empty_chunk
from .train import advance

_TASK_COST = 10**9  # multiplications, about 10 ms: threads end together, and Ctrl-C is heard soon


class Job(NamedTuple):
    layout: Layout
    state: State
    plan: ChunkPlan

    @property
    def cost(self) -> int:
        rows = 3 * self.plan.batch * self.plan.steps + self.state.oob_rows.shape[1]
        return len(self.state.arrays) * self.plan.n_checks * rows * self.layout.cost


class Trainer(Protocol):
    def advance(self, data: TrainingArrays, jobs: Sequence[Job]) -> list[tuple[State, Chunk]]:
        """Run each job, and return its new state with what its checks saw. The old state is spent."""


class ThreadTrainer:
    def __init__(self, threads: Threads) -> None:
        self._threads = threads

    def advance(self, data: TrainingArrays, jobs: Sequence[Job]) -> list[tuple[State, Chunk]]:
        chunks = [empty_chunk(*job) for job in jobs]
        tasks = [
            (job.layout, job.state.part(bags), job.plan, Chunk(chunk.outputs[bags], chunk.weights[bags]))
            for job, chunk in zip(jobs, chunks, strict=True)
            for bags in slices(len(job.state.arrays), (job.cost // _TASK_COST + 1) * self._threads.count)
        ]
        self._threads.map(lambda task: advance(data, *task), tasks)
        return [(job.state, chunk) for job, chunk in zip(jobs, chunks, strict=True)]
