"""Slurm's variables and terminals, and the quotas of nested cgroups."""

import os
import shlex
import subprocess
import sys

import pytest

from gluon_records.base import cores
from gluon_records.base.cluster import rank_and_size

STEP = "SLURM_JOB_ID=7 SLURM_STEP_ID=0 SLURM_PROCID=0 SLURM_STEP_NUM_TASKS=4 SLURM_PTY_PORT=4040"


def settings(text):
    return dict(pair.split("=") for pair in text.split())


@pytest.mark.parametrize(
    ("variables", "own", "workers"),
    [
        ("SLURM_STEP_TASKS_PER_NODE=4 SLURM_CPUS_ON_NODE=32", 8, 8),
        ("SLURM_STEP_TASKS_PER_NODE=4 SLURM_CPUS_ON_NODE=32", 32, 8),
        ("SLURM_STEP_TASKS_PER_NODE=4(x2),2 SLURM_NODEID=2 SLURM_CPUS_ON_NODE=32", 32, 16),
        ("SLURM_STEP_TASKS_PER_NODE=2 SLURM_CPUS_ON_NODE=32 LOCAL_WORLD_SIZE=4", 16, 4),
    ],
)
def test_cores_that_srun_divided_are_not_divided_again(monkeypatch, variables, own, workers):
    monkeypatch.setattr(os, "environ", settings(variables))
    # The parent is a wrapper script, which is bound like the task.
    monkeypatch.setattr(os, "sched_getaffinity", lambda pid: range(own))
    monkeypatch.setattr(cores, "container_quota", lambda root: float("inf"))
    assert cores.default_workers() == workers


@pytest.mark.parametrize(
    ("terminal", "shell", "shard", "warned"),
    [(True, "-ic", (0, 1), False), (True, "-c", (0, 4), True), (False, "-c", (0, 4), False)],
    ids=["typed into the shell", "the task itself", "a second srun from the shell"],
)
def test_under_srun_pty(terminal, shell, shard, warned):
    code = "from gluon_records.base.cluster import rank_and_size; print(rank_and_size('auto'))"
    script = f"export SLURM_TASK_PID=$$; {shlex.join([sys.executable, '-c', code])}; exit"
    screen, device = os.openpty()
    session = ["setsid", "--wait", *(["--ctty"] if terminal else [])]
    result = subprocess.run(
        [*session, "bash", "--norc", shell, script],
        stdin=device if terminal else subprocess.DEVNULL,
        capture_output=True,
        text=True,
        env={**os.environ, **settings(STEP)},
    )
    os.close(screen)
    os.close(device)
    assert result.stdout == f"{shard}\n" and ("shard=None" in result.stderr) == warned


def test_a_task_that_cannot_be_seen_is_not_guessed_at(monkeypatch):
    monkeypatch.setattr(os, "environ", settings(f"{STEP} SLURM_TASK_PID=99999999"))
    with pytest.raises(ValueError, match="srun --pty"):
        rank_and_size("auto")
    os.environ["SLURM_PROCID"] = "2"
    assert rank_and_size("auto") == (2, 4)


@pytest.mark.parametrize(
    ("membership", "files"),
    [
        ("0::/a/b/c", {"a/cpu.max": "300 100", "a/b/cpu.max": "800 100", "a/b/c/cpu.max": "max 1"}),
        ("0::/a/b", {"cpu.max": "800 100", "a/b/cpu.max": "300 100", "x/cpu.max": "100 100"}),
        (
            "5:cpuset:/x\n4:cpu,cpuacct:/a/b",
            {"cpu/a/cpu.cfs_quota_us": "300", "cpu/a/cpu.cfs_period_us": "100"},
        ),
        ("0::/outside/the/container", {"cpu.max": "300 100"}),
    ],
)
def test_the_lowest_quota_above_the_process_counts(tmp_path, membership, files):
    for name, text in {**files, "membership": membership}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    assert cores.container_quota(tmp_path, tmp_path / "membership") == 3
