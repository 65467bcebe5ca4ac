"""How many cores this process may really use."""

from __future__ import annotations

import math
import os
from pathlib import Path

from .cluster import local_ranks


def _allowed(pid: int) -> int:
    try:
        return len(os.sched_getaffinity(pid))
    except (AttributeError, OSError):
        return os.cpu_count() or 1


def usable_cores(sharers: int = 1) -> int:
    """A launcher that pins each of the `sharers` has divided its own cores among them already."""
    machine = min(max(_allowed(0), _allowed(os.getppid())), container_quota(Path("/sys/fs/cgroup")))
    return max(1, min(_allowed(0), math.ceil(machine) // sharers))


def default_workers() -> int:
    return usable_cores(local_ranks())


def container_quota(root: Path) -> float:
    """The cores' worth of time that cgroup v2 or v1 grants, or infinity."""
    for names in (["cpu.max"], ["cpu/cpu.cfs_quota_us", "cpu/cpu.cfs_period_us"]):
        try:
            words = [word for name in names for word in (root / name).read_text().split()]
            quota, period = map(int, words)
        except (OSError, ValueError):
            continue
        if quota > 0:
            return quota / period
    return math.inf
