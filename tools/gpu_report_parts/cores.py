"""The loader's speed on 1, 2, 4 and more cores."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records.base.cores import usable_cores

from .data import for_training
from .pace import endless, pace_of
from .part import LeftOut, Settings

_TOPOLOGY = Path("/sys/devices/system/cpu")


def counts_up_to(most: int) -> list[int]:
    return sorted({most, *(2**power for power in range(most.bit_length()))})


def physical_first(processors: set[int], topology: Path = _TOPOLOGY) -> list[int]:
    """One thread of each core, and then the second threads."""
    seen: Counter[str] = Counter()
    ranks = {}
    for processor in sorted(processors):
        siblings = topology / f"cpu{processor}/topology/thread_siblings_list"
        core = siblings.read_text() if siblings.exists() else str(processor)
        ranks[processor] = seen[core]
        seen[core] += 1
    return sorted(ranks, key=ranks.__getitem__)


def measure(settings: Settings) -> Iterator[str]:
    if not hasattr(os, "sched_setaffinity"):
        raise LeftOut("This system cannot confine a process to some cores")
    processors = physical_first(os.sched_getaffinity(0))
    dataset = for_training(ImageRecordDataset(settings.rec))
    on_one = 0.0
    for count in counts_up_to(usable_cores()):
        os.sched_setaffinity(0, processors[:count])  # the loader's threads inherit it
        with DataLoader(dataset, settings.batch_size, shuffle=True, num_workers=count) as loader:
            rate, busy = pace_of(endless(loader), settings.seconds)
        on_one = on_one or rate
        yield f"| {count} | {rate:,.0f} | {rate / count / on_one:.0%} | {busy / rate * 1e6:,.0f} |"
