"""`neuralbag compile`: pay for the machine code ahead of time, as while a container's image is built."""

from os.path import commonpath

from . import options
from .terminal import tell


def compile_ahead(jobs: options.Jobs = -1) -> None:
    """Compile for this machine now, so that no fit or prediction has to."""
    from .._fit import waves  # noqa: F401  # it imports all that is compiled
    from .._utils.compiling import compiled
    from .._utils.jit import UNITS

    compiled(UNITS, jobs)
    if any(unit.awaits_caching or not unit.folder for unit in UNITS.values()):
        raise ValueError(
            "The compiled code could not be saved. Set NUMBA_CACHE_DIR to a writable folder with some free "
            "space, and install neuralbag as files, not as a zip."
        )
    tell(f"the compiled code is under {commonpath([str(unit.folder) for unit in UNITS.values()])}")
