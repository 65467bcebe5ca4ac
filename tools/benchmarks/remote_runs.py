"""One run from slow storage, in its own process. A peer's Python may lack our library."""

from __future__ import annotations

import importlib
import math
import os
import time
from collections.abc import Iterator
from typing import Any, NamedTuple

import psutil

from .harness import Figures
from .recipes import Epochs, Job, images_of
from .timing import arrived, endless

# A run warms up for three windows of BlockShuffle, by when the loader has all the memory that it
# will use, or else for twice its own length.
_WARM_UP_IMAGES = 3 * 2048


class Case(NamedTuple):
    job: Job
    order: str
    options: dict[str, Any]  # the dataset's
    pids: dict[str, int]  # of the processes that serve it, by the names of their figures


def _ours(job: Job, order: str, options: dict[str, Any]) -> Epochs:
    import gluon_records as library

    from .own_steps import steps_for

    dataset = library.ImageRecordDataset(job.path, **options).transform_first(steps_for(job.work))
    how: dict[str, Any] = {"shuffle": order != "stored"}
    if order == "blocks":
        how = {"sampler": library.samplers.BlockShuffle()}
    elif order == "scattered":  # as in a large file, no record comes soon after its neighbour
        dataset = dataset.sample(range(0, len(dataset), 2))
    loader = library.DataLoader(dataset, job.batch_size, num_workers=job.workers, seed=0, **how)
    return images_of(loader)


def _run_for(batches: Iterator[Any], seconds: float, most: float = math.inf) -> int:
    images, end = 0, time.perf_counter() + seconds
    while time.perf_counter() < end and images < most:
        images += arrived(next(batches))
    return images


def fill_cache(name: str, case: list[Any]) -> int:
    job, _, options, _ = case
    return sum(map(arrived, _ours(Job(*job), "stored", options)()))


def measure(name: str, case: list[Any], seconds: float) -> Figures:
    """`case` is a `Case` that has been through JSON."""
    job, order, options, pids = case
    if order == "DALI":
        os.environ["AWS_ENDPOINT_URL"] = options["storage_options"]["endpoint_url"]
        epochs = importlib.import_module(f"{__package__}.peers.dali").epochs(name, Job(*job))
    else:
        epochs = _ours(Job(*job), order, options)
    batches = endless(epochs)
    _run_for(batches, 2 * seconds, most=_WARM_UP_IMAGES)
    processes = {"CPU us/image": os.getpid(), **pids}

    def cpu() -> dict[str, float]:
        return {kind: sum(psutil.Process(pid).cpu_times()[:2]) for kind, pid in processes.items()}

    before, start = cpu(), time.perf_counter()
    images = _run_for(batches, seconds)
    rate, after = images / (time.perf_counter() - start), cpu()
    costs = {kind: (after[kind] - before[kind]) / images * 1e6 for kind in after}
    return {"images/s": rate, **costs, "MiB": psutil.Process().memory_info().rss / 2**20}
