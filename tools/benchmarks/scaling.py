"""Our loader by itself: more workers, a busy core, and memory over a long run."""

from __future__ import annotations

import argparse
import os
import subprocess
import sys
import threading
import time
from pathlib import Path
from typing import Any

from .harness import Contender, Figures, Report, race, with_other_commit
from .images import job_for
from .peers.ours import epochs
from .recipes import OURS, Job
from .reports import ratios
from .timing import later_epochs, mebibytes

_WORKS, _RECORDS = ("crop", "faces"), 3000


def _with_workers(name: str, jobs: dict[str, list[Any]], seconds: float) -> Figures:
    if name.endswith("one core") and sys.platform == "linux":
        os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    return later_epochs(epochs(OURS, Job(*jobs[name])), seconds)


def compare_workers(options: argparse.Namespace, folder: Path) -> Report:
    """One worker reads ahead on a second core, if there is one."""
    jobs: dict[str, Job] = {}
    many, pairs = max(options.workers, 2), []
    for work in _WORKS:
        names = [f"{work}, workers={count}" for count in (many, 1, "1 on one core")]
        job = job_for(work, options, folder, options.records or _RECORDS)
        jobs.update(zip(names, (job._replace(workers=count) for count in (many, 1, 1))))
        pairs += [(names[0], other) for other in names[1:]]
    contenders = with_other_commit(map(Contender, jobs), options)
    runs = race(_with_workers, contenders, options, jobs=jobs, seconds=options.seconds)
    return Report("Our loader with all workers, and with one", runs, ratios(runs, pairs), False)


def _spin() -> None:
    while True:
        pass


def _beside_busy(name: str, jobs: dict[str, list[Any]], seconds: float) -> Figures:
    if name.endswith("thread"):
        threading.Thread(target=_spin, daemon=True).start()
        return {"images/s": _with_workers(name, jobs, seconds)["images/s"]}
    with subprocess.Popen([sys.executable, "-c", "while True: pass"]) as busy:
        try:
            return {"images/s": _with_workers(name, jobs, seconds)["images/s"]}
        finally:
            busy.kill()


def compare_busy(options: argparse.Namespace, folder: Path) -> Report:
    jobs = {
        f"{work}, busy {kind}": job_for(work, options, folder, options.records or _RECORDS)
        for work in _WORKS
        for kind in ("thread", "process")
    }
    contenders = with_other_commit(map(Contender, jobs), options)
    runs = race(_beside_busy, contenders, options, jobs=jobs, seconds=options.seconds)
    work = "Our loader beside an endless Python loop, in the consumer's process or in another"
    return Report(work, runs, ratios(runs, zip([*jobs][::2], [*jobs][1::2])), False)


def _long_run(name: str, jobs: dict[str, tuple[list[Any], int]]) -> Figures:
    job, count = jobs[name]
    loader, peak, images, start = epochs(OURS, Job(*job)), 0.0, 0, time.perf_counter()
    for _ in range(count):
        for number, batch in enumerate(loader()):
            images += len(batch)
            if number % 40 == 8 or images == len(batch):
                time.sleep(0.2)  # the queue fills
                peak = max(peak, mebibytes())
    return {"images/s, with pauses": images / (time.perf_counter() - start), "peak MiB": peak}


def compare_memory(options: argparse.Namespace, folder: Path) -> Report:
    count = options.records or _RECORDS
    job, longer = (job_for("crop", options, folder, count * times) for times in (1, 10))
    jobs = {"2 epochs": (job, 2), "20 epochs": (job, 20), "10 x records": (longer, 2)}
    runs = race(_long_run, with_other_commit(map(Contender, jobs), options), options, jobs=jobs)
    return Report(f"{job.recipe.title}: our memory over a long run", runs, ranked=False)
