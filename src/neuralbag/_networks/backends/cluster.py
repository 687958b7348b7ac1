"""The trainer that spreads bags over the workers of a Dask cluster.

What never changes goes to the workers as a plugin. Scattered data would die with its worker, and Dask
drops its copies whenever they are idle; a plugin stays put, and also reaches workers that join later.
Tasks then depend on no other task, so Dask can run or repeat any of them anywhere.
"""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import partial
from math import ceil
from typing import Any
from uuid import uuid4

import numpy as np
from dask.sizeof import sizeof
from distributed import SchedulerPlugin, WorkerPlugin, get_worker

from ..._utils.threads import slices
from ..state import MOVING, Chunk, ChunkPlan, State, TrainingArrays, empty_chunk
from ..train import advance
from ..trainer import Job

_FIXED = tuple(name for name in State._fields if name not in MOVING)
_TASKS_PER_THREAD = 2  # so that one task travels while the other runs
_ATTEMPTS = 3  # to reach every worker, when one dies just then
_MAX_BYTES = 4 * 10**9  # a plugin travels as one MessagePack string, which holds under 4 GiB

_Place = tuple[str, int]  # a plugin's name, and a position among its items


class _Constants(WorkerPlugin):
    def __init__(self, items: list[Any]) -> None:
        self.items = items


class _Cleanup(SchedulerPlugin):
    """Removes a fit's plugins if its client goes away without doing so."""

    def __init__(self, name: str, client: str) -> None:
        self.name, self.client = name, client

    def remove_client(self, scheduler: Any, client: str) -> None:
        if client == self.client:
            scheduler.loop.add_callback(_clear, self.name, scheduler)


async def _clear(prefix: str, dask_scheduler: Any) -> None:
    dask_scheduler.remove_plugin(prefix)
    for name in [name for name in dask_scheduler.worker_plugins if name.startswith(prefix)]:
        with suppress(OSError):  # a dead worker holds nothing
            await dask_scheduler.unregister_worker_plugin(None, name)


def inside_a_task() -> bool:
    with suppress(ValueError):
        return get_worker() is not None
    return False


def check_size(n_bytes: int) -> None:
    if n_bytes > _MAX_BYTES:
        raise ValueError(
            f"The encoded table and its bags take {n_bytes / 1e9:.3g} GB, and Dask can send its workers "
            f"{_MAX_BYTES / 1e9:.3g} GB. Fit on one machine, or use fewer rows, columns or bags."
        )


def _train(places: list[_Place], bags: slice, moving: list[Any], plan: ChunkPlan) -> tuple[list[Any], Chunk]:
    plugins: dict[str, Any] = get_worker().plugins
    data, layout, *fixed = (plugins[name].items[index] for name, index in places)
    # Copies: the task may be run again, and a worker in the client's process may share its memory.
    fields = [*(field[bags] for field in fixed), *map(np.copy, moving)]
    state, chunk = advance(data, layout, State(**dict(zip(_FIXED + MOVING, fields, strict=True))), plan)
    return [getattr(state, name) for name in MOVING], chunk


class ClusterTrainer:
    def __init__(self, backend: Any) -> None:
        """`backend` is joblib's, with its client and its options for tasks."""
        backend.effective_n_jobs(-1)  # waits for a first worker, or raises
        self._client, self._options = backend.client, backend.submit_kwargs | {"pure": False}
        self._name = f"neuralbag-{uuid4().hex}"
        self._sent: dict[int, tuple[_Place, Any]] = {}  # by id; holding the item keeps its id its own
        self._client.register_plugin(_Cleanup(self._name, self._client.id))

    def advance(self, data: TrainingArrays, jobs: Sequence[Job]) -> list[tuple[State, Chunk]]:
        needs = [[data, job.layout, *(getattr(job.state, name) for name in _FIXED)] for job in jobs]
        self._send([item for items in needs for item in items])
        n_tasks = _TASKS_PER_THREAD * sum(self._client.nthreads().values())
        total_cost, chunks = sum(job.cost for job in jobs), [empty_chunk(*job) for job in jobs]
        tasks, destinations, futures = [], [], list[Any]()
        for job, chunk, items in zip(jobs, chunks, needs, strict=True):
            places = [self._sent[id(item)][0] for item in items]
            for bags in slices(len(job.state.arrays), ceil(n_tasks * job.cost / total_cost)):
                moving = [getattr(job.state, name)[bags] for name in MOVING]
                tasks.append(partial(_train, places, bags, moving, job.plan))
                destinations.append([*moving, *(array[bags] for array in chunk)])
        try:
            with warnings.catch_warnings():  # a task holds its whole state so that it can be repeated
                warnings.filterwarnings("ignore", "Sending large graph")
                futures.extend(self._client.submit(task, **self._options) for task in tasks)
            results = self._client.gather(futures)
        finally:  # after Ctrl-C, a traceback would keep the futures, and so the tasks, alive
            for future in futures:
                future.release()
        for destination, (moved, checks) in zip(destinations, results, strict=True):
            for array, values in zip(destination, [*moved, *checks], strict=True):
                array[:] = values
        return [(job.state, chunk) for job, chunk in zip(jobs, chunks, strict=True)]

    def close(self) -> None:
        if self._client.status == "running":
            self._client.run_on_scheduler(_clear, self._name)

    def _send(self, items: list[Any]) -> None:
        """Send every worker those of `items` that it does not have yet."""
        new = list({id(item): item for item in items if id(item) not in self._sent}.values())
        if not new:
            return
        check_size(sum(map(sizeof, new)))
        name = f"{self._name}-{len(self._sent)}"
        self._sent |= {id(item): ((name, index), item) for index, item in enumerate(new)}
        for _ in range(_ATTEMPTS - 1):
            with suppress(OSError):
                self._client.register_plugin(_Constants(new), name)
                return
        self._client.register_plugin(_Constants(new), name)
