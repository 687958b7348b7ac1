"""How much memory this process may use."""

import os
import sys
from contextlib import suppress
from math import inf
from pathlib import Path


def machine_memory(root: Path = Path("/")) -> float:
    """In bytes: the machine's, or its container's or job's if less. Infinite if the system does not say."""
    found, groups = [inf], "0::/\n0:memory:/\n"  # in a container, the top group is its own
    with suppress(AttributeError, ValueError, OSError):
        found.append(os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE"))
    if sys.platform != "linux":  # which alone has cgroups
        groups = ""
    else:
        with suppress(OSError):
            groups += (root / "proc/self/cgroup").read_text()
    for _, controllers, group in (line.split(":", 2) for line in groups.splitlines()):
        if not controllers or "memory" in controllers.split(","):  # version 2 of cgroups, or version 1
            name = "memory.limit_in_bytes" if controllers else "memory.max"
            for folder in (Path(group), *Path(group).parents):  # a limit binds every group below it
                with suppress(ValueError, OSError):  # "max" is no limit
                    found.append(int((root / f"sys/fs/cgroup/{controllers}{folder}" / name).read_text()))
    return min(size for size in found if size > 0)
