"""A simulation of many cores: the real scheduler, on threads that sleep in place of decoding."""

from __future__ import annotations

import argparse
import ctypes
import math
import os
import shutil
import subprocess
import sys
from itertools import chain
from pathlib import Path
from typing import Any
from unittest import mock

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset, native
from gluon_records.base import cores

from . import machine
from .harness import (
    TOOLS,
    BenchmarkError,
    Contender,
    Figures,
    Report,
    Runs,
    chosen,
    race,
    with_other_commit,
)
from .images import job_for
from .own_steps import steps_for
from .recipes import Job, images_of
from .reports import markdown, values, with_range
from .timing import endless, steady

# By name: the cores, and whether a `DistributedSampler` gives the order.
_CASES = {
    "16 cores": (16, False),
    "64 cores": (64, False),
    "64 cores, with a `DistributedSampler`": (64, True),
}
_RECORDS, _EPOCH = 2000, 1_280_000  # the records are repeated, for an epoch as long as ImageNet's
_WARM_UP_SECONDS = 0.5
_FIGURES = "% of linear", "images/s", "real cores busy"


def _sleeping_copy(checkout: Path, folder: Path, pythons: set[str]) -> str:
    """Return the folder of a copy of the package that is built with `sleeping_decoder.c`."""
    unwanted = shutil.ignore_patterns("*.so", "__pycache__")
    shutil.copytree(checkout / "gluon_records", folder / "gluon_records", ignore=unwanted)
    for name in ("setup.py", "setup.cfg", "pyproject.toml", "README.md"):
        shutil.copy(checkout / name, folder)
    shutil.copy(Path(__file__).with_name("sleeping_decoder.c"), folder / "gluon_records/native/src")
    linking = f"{os.environ.get('LDFLAGS', '')} -Wl,--wrap=gr_process_group"
    variables = {**os.environ, "GLUON_RECORDS_NATIVE": "1", "LDFLAGS": linking}
    for python in pythons:
        build = [python, "setup.py", "--quiet", "build_ext", "--inplace"]
        done = subprocess.run(build, cwd=folder, env=variables, capture_output=True, text=True)
        if done.returncode:
            raise BenchmarkError(f"{checkout} could not be built to sleep:\n{done.stderr[-2000:]}")
    return str(folder)


def _loader(dataset: Any, batch_size: int, *, is_distributed: bool) -> Any:
    if not is_distributed:
        return DataLoader(dataset, batch_size, shuffle=True)
    from torch.utils.data import DistributedSampler

    from gluon_records.torch import DataLoader as TorchLoader

    return TorchLoader(dataset, batch_size, sampler=DistributedSampler(dataset, 1, 0))


def _simulated(name: str, job: list[Any], seconds: float) -> Figures:
    work, (core_count, is_distributed) = Job(*job), _CASES[name]
    dataset = ImageRecordDataset(work.path).transform_first(steps_for(work.work))
    with DataLoader(dataset, work.batch_size, shuffle=True, num_workers=1) as timed:
        for _ in range(2):  # the first epoch's times include those of fresh pages
            sum(map(len, timed))
    decoder = ctypes.CDLL(native.core.__file__)
    decoder.mean_length.restype = ctypes.c_double
    decoder.start_sleeping()

    long_dataset = dataset.sample(np.arange(_EPOCH) % len(dataset))
    allowed, quota = mock.Mock(return_value=core_count), mock.Mock(return_value=math.inf)
    with mock.patch.multiple(cores, _allowed=allowed, container_quota=quota):
        loader = _loader(long_dataset, work.batch_size, is_distributed=is_distributed)
        # One loop is warmed up and timed. A chain, unlike a generator, is not closed between.
        batches = chain(endless(images_of(loader)))
        steady(lambda: batches, _WARM_UP_SECONDS)
        figures = steady(lambda: batches, seconds)
    speed, linear = figures["images/s"], core_count / decoder.mean_length()
    return {
        "% of linear": 100 * speed / linear,
        "images/s": speed,
        "real cores busy": speed * figures["CPU us/image"] * 1e-6,
    }


def table(runs: Runs) -> str:
    rows = [
        [name, *(with_range(values(own, figure)) or "missing" for figure in _FIGURES)]
        for name, own in runs.items()
    ]
    return markdown([["Simulated, on the random crop", *_FIGURES], *rows])


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if not native.core or sys.platform != "linux":
        raise BenchmarkError("--work cores needs the native decoder, on Linux")
    ours = [
        Contender(name, "timm" if is_distributed else None)
        for name, (_, is_distributed) in _CASES.items()
    ]
    contenders = chosen(with_other_commit(ours, options), options)
    pythons = {python for one in contenders if (python := one.python())}
    copies: dict[str | None, str] = {}
    copies[None] = _sleeping_copy(TOOLS.parent, folder / "sleeping", pythons)
    if other := options.against:
        copies[other] = _sleeping_copy(Path(other), folder / "other sleeping", pythons)
    contenders = [one._replace(checkout=copies[one.checkout]) for one in contenders]
    job = job_for("crop", options, folder, options.records or _RECORDS)
    runs = race(_simulated, contenders, options, job=job, seconds=options.seconds)
    block = f"{table(runs)}\n\n{machine.conditions(options)}"
    return Report("Many cores, simulated", runs, ranked=False, blocks=(("cores", block),))
