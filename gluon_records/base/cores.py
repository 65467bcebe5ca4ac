"""How many cores this process may really use."""

from __future__ import annotations

import math
import os
from pathlib import Path


def usable_cores() -> int:
    allowed = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    return max(1, math.ceil(min(allowed or 1, container_quota(Path("/sys/fs/cgroup")))))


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
