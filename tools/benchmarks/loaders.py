"""Our loader beside its peers and the floor, on one recipe."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

import numpy as np

from gluon_records import native

from . import timing
from .harness import BenchmarkError, Contender, Report, chosen, race
from .images import described, packed
from .recipes import FLOOR, OURS, RECIPES, STD, Job
from .reports import median

PEERS = [
    Contender("DALI", "dali"),
    Contender("ImageRecordIter", "mxnet"),
    Contender("stock-gluon", "mxnet"),
    Contender("torchvision", "torchvision"),
    Contender("FFCV", "ffcv"),
]
_ON_MXNET = [Contender("gluon_records.gluon", "mxnet"), Contender("gluon.batched", "mxnet")]
_CHECKED = 500
# In levels. A peer's crop may lie half a pixel aside, which costs a photograph about 6.
_TOLERANCE = 12


def job_for(work: str, options: argparse.Namespace, folder: Path, times: int = 1) -> Job:
    path = packed(options.source, RECIPES[work].images, times * (options.records or 3000), folder)
    return Job(str(path), work, options.batch_size, options.workers)


def _difference(ours: np.ndarray, theirs: np.ndarray, job: Job) -> float:
    """In levels. Random crops cannot be made alike, so of those the channels' moments are."""
    levels = 255 * np.array(STD)[:, None, None]
    if job.recipe.crop == "random":
        gaps = [f(ours, (0, 2, 3), float) - f(theirs, (0, 2, 3), float) for f in (np.mean, np.std)]
        return float(np.abs(gaps * levels[:, 0, 0]).max())
    views = [theirs] if job.recipe.crop else [theirs, theirs[..., ::-1]]
    errors = [(np.abs(ours - view) * levels).mean(axis=(1, 2, 3)) for view in views]
    return float(np.min(errors, axis=0).mean())


def _agreement(contenders: list[Contender], job: Job, count: int, folder: Path) -> str:
    def output(contender: Contender) -> np.ndarray:
        contender.call(timing.save_output, job=job, count=count, out=str(folder / "output.npy"))
        return np.load(folder / "output.npy")

    ours = output(Contender(OURS))
    gaps = {one.name: _difference(ours, output(one), job) for one in contenders}
    # The moments of a few random crops are themselves random.
    allowed = _TOLERANCE * ((_CHECKED / count) ** 0.5 if job.recipe.crop == "random" else 1)
    for name, gap in gaps.items():
        if not gap <= allowed:
            raise BenchmarkError(f"{name}'s output is {gap:.1f} levels from ours, on {job.work}")
    what = "the channels' mean and deviation" if job.recipe.crop == "random" else "a pixel"
    listed = ", ".join(f"{name} {gap:.2f}" for name, gap in gaps.items())
    return f"Levels by which {what} differs from ours: {listed}."


def _title(job: Job, options: argparse.Namespace) -> str:
    return (
        f"{job.recipe.title}. {described(options.source, job.path)}; normalised float32 NCHW, "
        f"batch {job.batch_size}, {job.workers} workers"
    )


def compare(work: str, options: argparse.Namespace, folder: Path) -> Report:
    job = job_for(work, options, folder)
    contenders = [Contender(OURS), *_ON_MXNET * (work == "crop"), *PEERS]
    others = [
        one
        for one in chosen([*contenders, Contender(FLOOR)], options)
        if one in contenders[1:] and one.python()
    ]
    count = min(_CHECKED, len(Path(job.index_path).read_text().splitlines()))
    remarks = [_agreement(others, job, count, folder)] if others else []
    contenders += [Contender(FLOOR)] if native.core else []
    runs = race(timing.measure, contenders, options, job=job, seconds=options.seconds)
    speeds = {one.name: median(runs[one.name], "images/s") for one in PEERS if runs.get(one.name)}
    if runs.get(OURS) and speeds:
        fastest = max(speeds, key=speeds.__getitem__)
        ratio = median(runs[OURS], "images/s") / speeds[fastest]
        remarks.append(f"Against the fastest peer, {fastest}: {ratio:.2f} times.")
    if runs.get(OURS) and runs.get(FLOOR):
        ratio = median(runs[OURS], "CPU us/image") / median(runs[FLOOR], "CPU us/image")
        remarks.append(f"Our CPU time against the floor: {ratio:.2f}.")
    return Report(_title(job, options), runs, tuple(remarks))


def compare_cold(options: argparse.Namespace, folder: Path) -> Report:
    if not hasattr(os, "posix_fadvise"):
        raise BenchmarkError("--work cold needs Linux, to drop a file from the page cache")
    job, contenders = (
        job_for("crop", options, folder),
        [Contender(OURS), Contender("no-read-ahead")],
    )
    runs = race(timing.measure_cold, contenders + PEERS[:2], options, job=job)
    return Report(f"{_title(job, options)}; from the disk, not the page cache", runs)
