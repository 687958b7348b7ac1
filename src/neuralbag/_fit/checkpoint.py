"""Keep a fit's training on disk, so that a killed fit can go on to the very same model.

A fit is a fixed sequence of stages, and all between them is cheap and seeded. Resuming runs the fit
again from the start, with each stage's waves restored to where they were.
"""

import time
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .. import __version__
from .._utils.archive import read_archive, write_archive
from .._utils.atomic import PathLike
from .._utils.fingerprint import fingerprint

_VERSION = 1
_LEAST_INTERVAL = 1.0  # seconds
_MOST_SHARE = 0.05  # of the time, spent on writing

Arrays = dict[str, NDArray[Any]]


class Checkpoint:
    """`identity` names what must not differ, such as data and settings, with a digest of each."""

    def __init__(self, path: PathLike, identity: dict[str, str], seed: int) -> None:
        self._path, self._identity, self.seed = path, identity, seed
        self._arrays: Arrays = {}
        self._due = 0.0
        if Path(path).exists():
            _, header, self._arrays = read_archive(path, "checkpoint", _VERSION)
            other = [name for name, digest in identity.items() if header["identity"].get(name) != digest]
            if other and self._arrays:  # without any training in it, there is nothing to protect
                raise ValueError(
                    f"The checkpoint {path} was made with other {' and other '.join(other)}. "
                    "Delete it to start anew, or give another path."
                )
            self.seed = seed if other else header["seed"]
        if not self._arrays:
            self._write()  # a path that cannot be written should fail before the training, not after

    def stage(self, name: str) -> Arrays:
        prefix = f"{name}/"
        return {
            key.removeprefix(prefix): array for key, array in self._arrays.items() if key.startswith(prefix)
        }

    def first_value(self, name: str, value: float) -> float:
        """What an earlier run gave for `name`, or else `value`, which the next write keeps."""
        return float(self._arrays.setdefault(f"first/{name}", np.array([value]))[0])

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._due

    def save(self, name: str, arrays: Arrays) -> None:
        others = {key: array for key, array in self._arrays.items() if not key.startswith(f"{name}/")}
        self._arrays = others | {f"{name}/{key}": array for key, array in arrays.items()}
        self._write()

    def _write(self) -> None:
        start = time.monotonic()
        write_archive(
            self._path, "checkpoint", _VERSION, {"identity": self._identity, "seed": self.seed}, self._arrays
        )
        self._due = start + max(_LEAST_INTERVAL, (time.monotonic() - start) / _MOST_SHARE)


@cache
def code_fingerprint() -> str:
    """Of the package's sources, which change within a version, and of NumPy, which draws the bags."""
    sources = sorted(Path(__file__).parents[1].rglob("*.py"))
    return fingerprint(__version__, np.__version__, *(path.read_bytes() for path in sources))
