"""What a running fit has at hand: threads, a trainer, a seed, a deadline and a checkpoint."""

from collections.abc import Iterator
from contextlib import closing, contextmanager, nullcontext
from dataclasses import dataclass, replace
from math import inf

from .._model.target import Target
from .._networks.backends import open_trainer
from .._networks.trainer import Trainer
from .._utils.jit import clock
from .._utils.threads import Threads
from .checkpoint import Checkpoint
from .progress import Progress
from .settings import Resources


@dataclass(frozen=True)
class FitContext:
    threads: Threads
    trainer: Trainer
    seed: int
    deadline: float = inf  # on `clock`
    checkpoint: Checkpoint | None = None
    progress: Progress | None = None

    @property
    def time_left(self) -> float:
        return self.deadline - clock()

    def with_share_of_time(self, share: float) -> "FitContext":
        return replace(self, deadline=clock() + share * self.time_left)


@contextmanager
def open_context(
    resources: Resources,
    seed: int,
    started: float,
    checkpoint: Checkpoint | None = None,
    table_bytes: int = 0,
    target: Target | None = None,
) -> Iterator[FitContext]:
    """With the `target`, progress shows the loss in its units."""
    deadline = inf if resources.time_limit is None else started + resources.time_limit
    with (
        Threads(resources.n_jobs) as threads,
        open_trainer(resources.device, threads, table_bytes) as trainer,
        closing(Progress(target)) if resources.verbose else nullcontext() as progress,
    ):
        yield FitContext(threads, trainer, seed, deadline, checkpoint, progress)
