"""One pool of threads for kernels that release the GIL."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, Self, TypeVar

_Item = TypeVar("_Item")
_Result = TypeVar("_Result")


def thread_count(n_jobs: int | None) -> int:
    """As in scikit-learn: None is 1, -1 is every core, -2 all but one."""
    if n_jobs is None or n_jobs > 0:
        return n_jobs or 1
    from joblib import cpu_count  # it knows of affinity and container quotas, but is slow to import
    from joblib.parallel import get_active_backend

    limit = os.environ.get("OMP_NUM_THREADS", "")  # joblib sets this in the workers of a parallel search
    if limit == "1" and "distributed" in sys.modules and "MALLOC_TRIM_THRESHOLD_" in os.environ:
        # Dask's LocalCluster sets both here for its workers to inherit, so use what this process began with.
        limit = sys.modules["psutil"].Process().environ().get("OMP_NUM_THREADS", "")  # Dask imports psutil
    has_own_limit = limit.isdigit() and threading.current_thread() is threading.main_thread()
    if get_active_backend()[0].nesting_level and not has_own_limit:  # the search has taken the cores
        return 1
    return max(min(cpu_count() + 1 + n_jobs, int(limit) if limit.isdigit() else cpu_count()), 1)


def slices(length: int, count: int) -> list[slice]:
    """Up to `count` nearly equal, non-empty pieces of a range."""
    count = min(max(count, 1), length)
    return [slice(length * i // count, length * (i + 1) // count) for i in range(count)]


def overlapped(function: Callable[[_Item], _Result], items: Iterable[_Item]) -> Iterator[_Result]:
    """Like `map`, but each item is worked on in another thread while this one produces the next."""
    with ThreadPoolExecutor(1, "neuralbag") as pool:
        running: deque[Future[_Result]] = deque()
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) > 1:
                yield running.popleft().result()
        yield from (future.result() for future in running)


class Threads:
    """Lives for one call, so that a forked child inherits no pool and Ctrl-C leaves no worker running."""

    def __init__(self, n_jobs: int | None = 1) -> None:
        self.count = thread_count(n_jobs)
        self._pool = ThreadPoolExecutor(self.count - 1, "neuralbag") if self.count > 1 else None

    def map(self, function: Callable[[_Item], _Result], items: Iterable[_Item]) -> list[_Result]:
        """In order. The caller works too, and each thread takes the next item as soon as it is free."""
        numbered = list(enumerate(items))
        waiting = iter(numbered)  # shared by the threads; each step of it is atomic
        results: list[Any] = [None] * len(numbered)

        def work() -> None:
            try:
                for index, item in waiting:
                    results[index] = function(item)
            finally:
                numbered.clear()  # after an error or Ctrl-C, nobody starts more

        helpers = [self._pool.submit(work) for _ in range(min(self.count, len(results)) - 1) if self._pool]
        work()
        for helper in helpers:
            helper.result()
        return results

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        if self._pool:
            self._pool.shutdown(cancel_futures=True)
