"""How many cores this process may really use."""

from __future__ import annotations

import contextlib
import math
import os
from pathlib import Path

from .cluster import local_share


def _allowed(pid: int) -> int:
    try:
        return len(os.sched_getaffinity(pid))
    except (AttributeError, OSError):
        return os.cpu_count() or 1


def usable_cores(sharers: int = 1, shared: int = 0) -> int:
    """This process's share of the cores, when `sharers` processes divide them.

    A launcher may have pinned each to its share already. So the total is the largest of our cores,
    the parent's, and the `shared` number that the launcher states.
    """
    machine = max(_allowed(0), _allowed(os.getppid()), shared)
    granted = math.ceil(min(machine, container_quota(Path("/sys/fs/cgroup"))))
    return max(1, min(_allowed(0), granted // sharers))


def default_workers() -> int:
    return usable_cores(*local_share())


def _quota(folder: Path) -> float:
    for names in (["cpu.max"], ["cpu.cfs_quota_us", "cpu.cfs_period_us"]):
        with contextlib.suppress(OSError, ValueError):
            words = [word for name in names for word in (folder / name).read_text().split()]
            quota, period = map(int, words)
            if quota > 0:
                return quota / period
    return math.inf


def container_quota(root: Path, membership: Path = Path("/proc/self/cgroup")) -> float:
    """The cores' worth of time that cgroup v2 or v1 grants, or infinity.

    The lowest quota counts, from the process's own group up to the root.
    """
    folders = {root, root / "cpu"}
    with contextlib.suppress(OSError, ValueError):
        for line in os.fsdecode(membership.read_bytes()).splitlines():
            _, controllers, name = line.split(":", 2)
            if not controllers or "cpu" in controllers.split(","):
                group = Path(name.lstrip("/"))
                mounts = [root / "cpu", root / controllers] if controllers else [root]
                folders.update(mount / one for mount in mounts for one in (group, *group.parents))
    return min(map(_quota, folders))
