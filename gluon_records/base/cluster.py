"""This process's place in a distributed job, as its launcher tells it."""

from __future__ import annotations

import contextlib
import os
import re
import sys
import warnings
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
_VARIABLES = {
    *(name for pair in _RANKS for name in pair),
    *("SLURM_JOB_ID", "SLURM_STEP_ID", "SLURM_STEPID", "LOCAL_RANK", "DMLC_NUM_WORKER"),
}
_LOCAL_SIZES = [
    *("LOCAL_WORLD_SIZE", "HOROVOD_LOCAL_SIZE", "OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS"),
    "MV2_COMM_WORLD_LOCAL_SIZE",
]


def _pty_role() -> str:
    """How this process relates to task 0 of `srun --pty`, or "" if it does not.

    It is "shell" if it was typed into that task's shell, "program" if it is the task itself, and
    "unknown" if /proc cannot tell.

    An srun from that shell passes the variables on, but gives its tasks no terminal.
    """
    if "SLURM_PTY_PORT" not in os.environ or os.environ.get("SLURM_PROCID") != "0":
        return ""
    if not (task := os.environ.get("SLURM_TASK_PID", "")).isdecimal():
        return "shell"
    try:
        with open(f"/proc/{task}/stat", "rb") as file:
            group, _, terminal = map(int, file.read().rpartition(b")")[2].split()[2:5])
    except OSError:
        return "unknown"  # as in a container with process ids of its own
    # Only an interactive shell gives each command a process group.
    return "" if not terminal else "program" if group == os.getpgrp() else "shell"


def _is_slurm_rank(size: int | str) -> bool:
    role = _pty_role()
    if role == "unknown":
        raise ValueError(
            f"shard='auto' cannot tell whether this is one of {size} tasks, or alone in the shell "
            "of srun --pty. Pass shard=(rank, world_size), or shard=None to read all the data."
        )
    if role == "program":
        warnings.warn(
            f"srun --pty started this as task 0 of {size}, so it reads only its share of the data. "
            "If the other tasks do not train, pass shard=None.",
            stacklevel=7,
        )
    return role != "shell"


def _from_libraries() -> tuple[int, int] | None:
    """The rank and the world size of a library that has been initialised."""
    distributed = sys.modules.get("torch.distributed")
    if distributed and distributed.is_available() and distributed.is_initialized():
        return distributed.get_rank(), distributed.get_world_size()
    for horovod in filter(None, map(sys.modules.get, ("horovod.mxnet", "horovod.torch"))):
        with contextlib.suppress(ValueError):  # which it raises before its init()
            return horovod.rank(), horovod.size()
    return None


def process_rank() -> int:
    """This process's rank in torch.distributed or Horovod, or 0 without them."""
    return (_from_libraries() or (0, 1))[0]


def _from_environment(can_wait: bool) -> tuple[Any, Any]:
    settings = {name: os.environ[name] for name in _VARIABLES if name in os.environ}
    # A batch script or salloc's shell has Slurm's variables too, but is one process until it calls
    # srun. It has no step, or one of the reserved numbers just under 2^32.
    step = settings.get("SLURM_STEP_ID", settings.get("SLURM_STEPID", ""))
    if "SLURM_JOB_ID" in settings and not (step.isdecimal() and int(step) < 0xFFFFFFF0):
        settings.pop("SLURM_PROCID", None)
    for rank, size in _RANKS:
        if rank in settings and size in settings:
            found = [int(v) if v.isdecimal() else v for v in (settings[rank], settings[size])]
            if found[1] != 1 and (rank != "SLURM_PROCID" or _is_slurm_rank(found[1])):
                return found[0], found[1]
            break  # one task may be a launcher of another kind
    if can_wait and "LOCAL_RANK" in settings:
        return 0, 1  # as in a process of Lightning's, which learns its rank when `fit` begins
    for size in ("WORLD_SIZE", "DMLC_NUM_WORKER"):
        if settings.get(size, "1") != "1":
            raise ValueError(
                f"shard='auto' sees {size}={settings[size]}, but no rank. Pass shard=(rank, "
                "world_size); with MXNet's kvstore, that is (kv.rank, kv.num_workers)."
            )
    return 0, 1


def current_shard(earlier: tuple[int, int], *, can_wait: bool) -> tuple[int, int]:
    """What shard="auto" means now. The ranks may have started since it meant `earlier`.

    With `can_wait`, a process that has yet to learn its rank counts as the only one.
    """
    found = _from_libraries()
    if found is None:
        found = earlier if earlier[1] > 1 else _from_environment(can_wait)
    return rank_and_size(found)


def rank_and_size(shard: Any) -> tuple[int, int]:
    if isinstance(shard, str) and shard == "auto":
        return current_shard((0, 1), can_wait=True)
    pair = (0, 1) if shard is None else shard
    if isinstance(pair, str) or not hasattr(pair, "__len__") or len(pair) != 2:
        raise ValueError(f"shard must be (rank, world_size) or 'auto', not {shard!r}")
    rank, size = whole_number("the rank", pair[0], 0), whole_number("world_size", pair[1], 1)
    if rank >= size:
        raise ValueError(f"the rank must be below world_size, but shard is {(rank, size)}")
    return rank, size


def local_share() -> tuple[int, int]:
    """How many of the job's processes share this machine, and their cores (0 if unknown)."""
    for name in _LOCAL_SIZES:
        if count := re.match(r"[1-9]\d*", os.environ.get(name, "")):
            return int(count[0]), 0
    # Slurm writes 4(x2),3 for four tasks on each of two nodes, and three on a third.
    runs = re.findall(r"([1-9]\d*)(?:\(x(\d+)\))?", os.environ.get("SLURM_STEP_TASKS_PER_NODE", ""))
    tasks = [int(count) for count, nodes in runs for _ in range(int(nodes or 1))]
    if not tasks or _pty_role() == "shell":
        return 1, 0
    return tasks[min(_number("SLURM_NODEID"), len(tasks) - 1)], _number("SLURM_CPUS_ON_NODE")


def _number(name: str) -> int:
    value = os.environ.get(name, "")
    return int(value) if value.isdecimal() else 0
