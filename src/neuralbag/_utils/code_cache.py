"""Numba's cache of machine code, made to survive damage, a full disk, copying and a read-only folder."""

from contextlib import suppress
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

from numba.core import caching


def holds(folder: str, function: Any) -> bool:
    """Numba writes the index first, so a full disk can leave one without its code."""
    return all(any(Path(folder).glob(f"*.{function.__qualname__}-*.{end}")) for end in ("nbi", "nbc"))


class _Locator:
    """Numba passes over a folder that it cannot write, though a container's image may have filled it."""

    def __init__(self, function: Any, source: str) -> None:
        super().__init__(function, source)  # type: ignore[call-arg]
        self._function = function

    def ensure_cache_path(self: Any) -> None:
        try:
            super().ensure_cache_path()  # type: ignore[misc]
        except OSError:
            if not holds(self.get_cache_path(), self._function):
                raise

    def get_source_stamp(self) -> int:
        return 0  # the function's name has its sources' digest, which outlasts their files' dates


class _Implementation(caching.CompileResultCacheImpl):
    _locator_classes: Any = [  # noqa: RUF012
        type(kind.__name__, (_Locator, kind), {})
        for kind in (
            caching.UserProvidedCacheLocator,
            caching.InTreeCacheLocator,
            caching.UserWideCacheLocator,
        )
    ]


class CodeCache(caching.FunctionCache):
    _impl_class = _Implementation

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        # Numba's own method first imports its whole compiler and SciPy's BLAS, which no kernel calls.
        with suppress(Exception):
            return self._load_overload(sig, target_context)
        with suppress(OSError):  # a file is damaged, so start a new index and compile again
            self.flush()

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(OSError, EOFError, UnpicklingError):  # a full disk, or an index that is still damaged
            super().save_overload(sig, data)
