"""Compile several kernels and parts at once.

Numba's compiler holds a lock, so other processes take a share and leave it in the cache. Whatever they
fail to leave there is compiled here.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from importlib import import_module
from pathlib import Path
from typing import Any

from numba.core import registry
from numba.core.compiler_lock import global_compiler_lock

from .jit import UNITS, Unit
from .threads import thread_count

_MOST_HELPERS = 7  # with more, the longest unit sets the time


def compiled(functions: Iterable[object], n_jobs: int | None = 1) -> None:
    """Make these ready to be called. List the slowest to compile first."""
    if not (units := [unit for unit in map(UNITS.__getitem__, dict.fromkeys(functions)) if not unit.pointer]):
        return
    with global_compiler_lock, _without_collection():
        if missing := [unit for unit in units if unit.awaits_caching]:
            waiting = iter(missing)  # shared with the threads; each step of it is atomic
            with _helpers(min(thread_count(n_jobs) - 1, len(missing) // 2, _MOST_HELPERS), waiting):
                for unit in waiting:
                    unit.load()
        for unit in units:
            unit.load()


@contextmanager
def _without_collection() -> Iterator[None]:
    """The compiler makes millions of objects, and each collection would visit all that are imported."""
    with ExitStack() as stack:
        if gc.isenabled():
            gc.disable()
            stack.callback(gc.enable)
        yield


@contextmanager
def _helpers(count: int, waiting: Iterator[Unit]) -> Iterator[None]:
    """Processes that take units from `waiting`. On leaving, those that have one may finish it."""
    working: list[threading.Lock] = []

    def feed(process: Any, lock: threading.Lock) -> None:
        with suppress(OSError, ValueError), process:  # it has died
            if process.stdout.readline():  # it has started
                with lock:
                    for unit in waiting:
                        print(
                            unit.function.__module__, unit.function.__name__, file=process.stdin, flush=True
                        )
                        if not process.stdout.readline():
                            return

    with ExitStack() as stack:
        # In a frozen program or a web server, the executable is something else.
        for _ in range(count * Path(sys.executable or "").name.lower().startswith("python")):
            with suppress(OSError):
                process = subprocess.Popen(
                    [sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=subprocess.DEVNULL,
                    text=True,
                    env=os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))},
                )
                working.append(lock := threading.Lock())
                feeder = threading.Thread(target=feed, args=(process, lock), name="neuralbag")
                feeder.start()
                stack.callback(feeder.join)
                stack.callback(process.kill)
        yield
        for lock in working:
            with lock:
                pass


def serve() -> None:
    """A helper's life: for each line of input, compile the unit that it names and answer with a line."""
    gc.disable()
    registry.cpu_target.target_context.refresh()  # imports the compiler
    print(flush=True)
    for module, name in map(str.split, sys.stdin):
        UNITS[getattr(import_module(module), name)].load()
        print(flush=True)
