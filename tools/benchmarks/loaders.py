"""Our loaders beside their peers and the floor, on one recipe."""

from __future__ import annotations

import argparse
import os
from collections.abc import Iterator
from pathlib import Path

from gluon_records import native

from . import agreement, timing
from .harness import BenchmarkError, Contender, Report, Runs, chosen, race, with_other_commit
from .images import described, job_for
from .recipes import CACHED, CLASSIC, FLOOR, OTHER_FILES, OURS, OURS_ON_TORCH, PIPELINES, Job
from .reports import median

DALI, RECORD_ITER = Contender("DALI", "dali"), Contender("ImageRecordIter", "mxnet")
_TURBO_WORKS = "crop", "crop256", "faces", "large-crop"
# Each peer, and the works that it has the steps for.
PEERS = {
    DALI: [*PIPELINES, *CLASSIC, *OTHER_FILES],
    RECORD_ITER: [*CLASSIC, *OTHER_FILES],
    Contender("TurboLoader", "turboloader"): [*_TURBO_WORKS, *CACHED],
    Contender("TurboLoader, reused buffer", "turboloader"): [*_TURBO_WORKS],
    Contender("SPDL", "spdl"): ["timm-val", *CLASSIC, *OTHER_FILES],
    Contender("torchvision", "torchvision"): [*CLASSIC, *OTHER_FILES],
    Contender("torchvision", "timm"): [*PIPELINES],
    Contender("Pillow", "timm"): [*PIPELINES],
    Contender("stock-gluon", "mxnet"): [*CLASSIC],
    Contender("FFCV", "ffcv"): [*CLASSIC],
}
_ON_MXNET = [Contender("gluon_records.gluon", "mxnet"), Contender("gluon.batched", "mxnet")]


def title(job: Job, options: argparse.Namespace) -> str:
    return (
        f"{job.recipe.title}. {described(options.source, job.path)}; normalised float32 NCHW, "
        f"batch {job.batch_size}, {job.workers} workers"
    )


def peers_on(work: str) -> list[Contender]:
    return [peer for peer, works in PEERS.items() if work in works]


def contenders_on(work: str, options: argparse.Namespace) -> list[Contender]:
    """Our loader comes first."""
    on_torch = [Contender(OURS_ON_TORCH, "timm")] if work in PIPELINES else []
    ours = with_other_commit([*on_torch, Contender(OURS)], options)
    floor = [Contender(FLOOR)] if work in CLASSIC and native.core else []
    return [*ours, *_ON_MXNET * (work == "crop"), *peers_on(work), *floor]


def check(
    contenders: list[Contender], job: Job, options: argparse.Namespace, folder: Path
) -> list[str]:
    """Raises if the contenders' outputs disagree. Returns remarks."""
    if options.unchecked:
        return ["The outputs were not compared."]
    present = [one for one in chosen(contenders, options) if one.python() and one.name != FLOOR]
    if job.work not in PIPELINES:
        others = [one for one in present if one.name != OURS]
        return agreement.check(others, job, folder) if others else []
    # The first is the reference, and the libraries' own pipeline on Pillow defines the recipe.
    present.sort(key=lambda one: one.name != "Pillow")
    return agreement.check_pipeline(present, job, folder) if len(present) > 1 else []


def peer_speeds(work: str, runs: Runs) -> dict[str, float]:
    """Of the peers that ran, with the fastest first."""
    ran = (one.name for one in peers_on(work) if runs.get(one.name))
    speeds = {name: median(runs[name], "images/s") for name in ran}
    return dict(sorted(speeds.items(), key=lambda item: -item[1]))


def _standing(work: str, runs: Runs) -> Iterator[str]:
    for fastest, speed in [*peer_speeds(work, runs).items()][:1]:
        for name in filter(runs.get, (OURS_ON_TORCH, OURS)):
            ratio = median(runs[name], "images/s") / speed
            yield f"{name} against the fastest peer that ran, {fastest}: {ratio:.2f} times."
    if runs.get(OURS) and runs.get(FLOOR):
        ratio = median(runs[OURS], "CPU us/image") / median(runs[FLOOR], "CPU us/image")
        yield f"Our CPU time against the floor: {ratio:.2f}."


def compare(work: str, options: argparse.Namespace, folder: Path) -> Report:
    job, contenders = job_for(work, options, folder), contenders_on(work, options)
    remarks = check(contenders, job, options, folder)
    runs = race(timing.measure, contenders, options, job=job, seconds=options.seconds)
    return Report(title(job, options), runs, (*remarks, *_standing(work, runs)))


def compare_cold(options: argparse.Namespace, folder: Path) -> Report:
    if not hasattr(os, "posix_fadvise"):
        raise BenchmarkError("--work cold needs Linux, to drop a file from the page cache")
    job = job_for("crop", options, folder)
    ours = with_other_commit([Contender(OURS)], options)
    contenders = [*ours, Contender("no-read-ahead"), DALI, RECORD_ITER]
    runs = race(timing.measure_cold, contenders, options, job=job)
    return Report(f"{title(job, options)}; from the disk, not the page cache", runs)
