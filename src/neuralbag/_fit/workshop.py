"""What a running fit has at hand: threads, a trainer, a clock, a checkpoint and a voice."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from math import inf

from .._networks.backends import open_trainer
from .._networks.trainer import Trainer
from .._utils.jit import clock
from .._utils.threads import Threads
from .checkpoint import Checkpoint
from .settings import Resources


@dataclass(frozen=True)
class Workshop:
    threads: Threads
    trainer: Trainer
    seed: int
    deadline: float = inf  # on `clock`
    checkpoint: Checkpoint | None = None
    verbose: int = 0

    @property
    def time_left(self) -> float:
        return self.deadline - clock()

    def with_share_of_time(self, share: float) -> "Workshop":
        return replace(self, deadline=clock() + share * self.time_left)

    def say(self, text: str) -> None:
        if self.verbose:
            print(text, file=sys.stderr, flush=True)


@contextmanager
def open_workshop(
    resources: Resources, seed: int, started: float, checkpoint: Checkpoint | None = None
) -> Iterator[Workshop]:
    deadline = inf if resources.time_limit is None else started + resources.time_limit
    with Threads(resources.n_jobs) as threads, open_trainer(resources.device, threads) as trainer:
        yield Workshop(threads, trainer, seed, deadline, checkpoint, resources.verbose)
