"""How this package compiles with Numba: serial, without the GIL, and cached on disk but never stale."""

import hashlib
import sys
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any, TypeVar

import numba
import numpy as np
from numba.core import caching, event, registry
from numpy.typing import DTypeLike, NDArray

# Not all of `fastmath`: it would let LLVM assume away the NaN that shows a diverged network.
FAST_MATH = ("contract", "nsz", "arcp")
# No kernel allocates, so none needs reference counts, whose atomic updates make threads contend.
_OPTIONS: dict[str, Any] = {"nogil": True, "error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}

_njit: Any = numba.njit  # its annotations lack the options above
_Function = TypeVar("_Function", bound=Callable[..., Any])


def helper(function: _Function) -> _Function:
    """Compile a function that only kernels call."""
    return _njit(no_cpython_wrapper=True, **_OPTIONS)(function)


def inlined(function: _Function) -> _Function:
    """Compile a helper into each caller, so that its blocks stay in registers."""
    return _njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)(function)


def kernel(*settings: object) -> Callable[[_Function], _Function]:
    """Compile a function that Python calls, and keep it on disk where a folder is writable.

    Numba notices edits only to the function's own file. The cache is therefore named after every
    source in its folder, and after `settings`: the constants that are compiled in. The CPU is in the
    name too, since machines that share a folder and compile at once would write the same data file.
    """

    def decorate(function: _Function) -> _Function:
        cpu = registry.cpu_target.target_context.codegen().magic_tuple()  # its name and its features
        build = settings, cpu, numba.__version__, vars(numba.config)["BOUNDSCHECK"]
        sources = [Path(__file__), *sorted(Path(function.__code__.co_filename).parent.glob("*.py"))]
        digest = hashlib.sha256(b"".join([repr(build).encode(), *map(Path.read_bytes, sources)]))
        function.__qualname__ += f"_{digest.hexdigest()[:12]}"
        compiled = _njit(**_OPTIONS)(function)
        with suppress(RuntimeError):  # no folder is writable: each process compiles for itself
            compiled._cache = _Cache(function)
        return compiled

    return decorate


class _Cache(caching.FunctionCache):
    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports its whole compiler and SciPy's BLAS, which no kernel calls.
        with suppress(Exception):
            return self._load_overload(sig, target_context)
        with suppress(OSError):  # a file is damaged, so start a new index and compile again
            self.flush()

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # a full disk, or an index that is still damaged
            super().save_overload(sig, data)


def contiguous(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    array = np.asarray(values, dtype, order="C")  # np.require would cost more than a small network's pass
    return array if array.flags.aligned else array.copy()


def writable(values: Any, dtype: DTypeLike | None = None) -> NDArray[Any]:
    array = contiguous(values, dtype)
    return array if array.flags.writeable else array.copy()


def read_only(values: Any, dtype: DTypeLike) -> NDArray[Any]:
    """A kernel's input in its one accepted form; Numba would compile again for any other."""
    view = contiguous(values, dtype).view()
    view.flags.writeable = False
    return view


class _CompilingNotice(event.Listener):
    given = False

    def on_start(self, started: event.Event) -> None:
        if not self.given and started.data["dispatcher"].py_func.__module__.startswith("neuralbag."):
            self.given = True
            print("neuralbag: compiling for this machine; later runs reuse the result.", file=sys.stderr)

    def on_end(self, ended: event.Event) -> None:
        pass


def clock() -> float:
    """Seconds that stand still while Numba compiles, so that compiling uses up no time limit."""
    return time.monotonic() - (_compiling.duration if _compiling.done else 0)


_compiling = event.TimingListener()
event.register("numba:compiler_lock", _compiling)
event.register("numba:compile", _CompilingNotice())
