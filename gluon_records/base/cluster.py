"""This process's place in a distributed job, as its launcher tells it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
from typing import Any

from .types import whole_number

_RANKS = [
    ("RANK", "WORLD_SIZE"),
    ("HOROVOD_RANK", "HOROVOD_SIZE"),
    ("OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"),
    ("PMI_RANK", "PMI_SIZE"),
    ("MV2_COMM_WORLD_RANK", "MV2_COMM_WORLD_SIZE"),
    ("SLURM_PROCID", "SLURM_STEP_NUM_TASKS"),
    ("SLURM_PROCID", "SLURM_NTASKS"),
]
_LOCAL_SIZES = [
    *("LOCAL_WORLD_SIZE", "HOROVOD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"),
    *("MV2_COMM_WORLD_LOCAL_SIZE", "SLURM_STEP_TASKS_PER_NODE"),
]


def _detected() -> tuple[Any, Any]:
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for horovod in filter(None, map(sys.modules.get, ("horovod.mxnet", "horovod.torch"))):
        with contextlib.suppress(ValueError):  # which it raises before its init()
            return horovod.rank(), horovod.size()
    settings = dict(os.environ)
    # A batch script or salloc's shell has Slurm's variables too, but is one process until it calls
    # srun. It has no step, or one of the reserved numbers just under 2^32.
    step = settings.get("SLURM_STEP_ID", settings.get("SLURM_STEPID", ""))
    if "SLURM_JOB_ID" in settings and not (step.isdecimal() and int(step) < 0xFFFFFFF0):
        settings.pop("SLURM_PROCID", None)
    for rank, size in _RANKS:
        if rank in settings and size in settings:
            found = [int(v) if v.isdecimal() else v for v in (settings[rank], settings[size])]
            if found[1] != 1:
                return found[0], found[1]
            break  # one task may be a launcher of another kind
    for size in ("WORLD_SIZE", "DMLC_NUM_WORKER"):
        if settings.get(size, "1") != "1":
            raise ValueError(
                f"shard='auto' sees {size}={settings[size]}, but no rank. Pass shard=(rank, "
                "world_size); with MXNet's kvstore, that is (kv.rank, kv.num_workers)."
            )
    return 0, 1


def rank_and_size(shard: Any) -> tuple[int, int]:
    pair = (0, 1) if shard is None else _detected() if shard == "auto" else shard
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"shard must be (rank, world_size) or 'auto', not {shard!r}")
    rank, size = whole_number("the rank", pair[0], 0), whole_number("world_size", pair[1], 1)
    if rank >= size:
        raise ValueError(f"the rank must be below world_size, but shard is {(rank, size)}")
    return rank, size


def local_ranks() -> int:
    """How many of the job's processes share this machine. Slurm writes it as 4(x2),3."""
    for name in _LOCAL_SIZES:
        if count := re.match(r"[1-9]\d*", os.environ.get(name, "")):
            return int(count[0])
    return 1
