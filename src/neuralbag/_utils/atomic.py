"""Write a file so that it is either the old one or the whole new one."""

import glob
import os
import secrets
import shutil
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

PathLike = str | os.PathLike[str]

_LOCKING_SECONDS = 60  # an empty file younger than this may belong to a writer that has yet to lock it


@contextmanager
def replacing(path: PathLike) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` only once the block ends without an error."""
    if Path(path).exists() and not Path(path).is_file():  # a device or a pipe must not be replaced
        with open(path, "wb") as stream:
            yield stream
        return
    target = Path(path).resolve()  # through a link, not over it
    stem = f".{target.name[:50]}"
    _remove_abandoned(target.parent, stem)
    partial, locks = target.with_name(f"{stem}.{secrets.token_hex(4)}.partial"), ExitStack()
    try:
        with partial.open("xb") as file:
            _lock(partial, locks)
            if target.exists():
                shutil.copymode(target, partial)
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(target)
    except OSError as error:
        if error.filename == str(partial):
            error.filename = os.fspath(path)
        raise
    finally:
        locks.close()
        partial.unlink(missing_ok=True)


def _lock(path: Path, locks: ExitStack) -> bool:
    """Whether nobody else holds the file. A lock ends with `locks`, or with its process."""
    if sys.platform == "win32":  # which refuses to delete an open file
        return True
    import fcntl

    with suppress(OSError):
        fcntl.flock(locks.enter_context(path.open("r+b")), fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    return False


def _remove_abandoned(folder: Path, stem: str) -> None:
    """A killed writer cannot remove its own unfinished file."""
    for stray in folder.glob(f"{glob.escape(stem)}.{'[0-9a-f]' * 8}.partial"):
        with suppress(OSError), ExitStack() as locks:
            status = stray.stat()
            if (status.st_size or time.time() - status.st_mtime > _LOCKING_SECONDS) and _lock(stray, locks):
                stray.unlink()
