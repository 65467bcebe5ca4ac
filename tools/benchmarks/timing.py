"""Timing one loader, in its own process. Of our library, this imports nothing by itself."""

from __future__ import annotations

import importlib
import math
import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import psutil

from .harness import BenchmarkError, Contender, Figures
from .recipes import FLOOR, OURS, OURS_ON_TORCH, PIPELINES, Epochs, Job

_MODULES = {
    **dict.fromkeys(["gluon_records.gluon", "gluon.batched"], "on_mxnet"),
    **dict.fromkeys(["ImageRecordIter", "stock-gluon"], "on_mxnet"),
    "no-read-ahead": "no_read_ahead",
    "DALI": "dali",
    "torchvision": "on_torch",
    "FFCV": "on_ffcv",
    "TurboLoader": "on_turboloader",
    "SPDL": "on_spdl",
}
_PIPELINE_MODULES = {
    **dict.fromkeys(["Pillow", "torchvision"], "on_pillow"),
    OURS_ON_TORCH: "ours_on_torch",
    "DALI": "dali_pipelines",
}
FILLING = "images/s while the cache fills"
_DATA_FILES = ".rec", ".beton", ".tar", ".tbl"
_WARM_UP, _SETTLING, _STRIDE, _PAUSES = 12, 6, 8, 4  # batches


def peer(name: str, job: Job) -> Any:
    # With it, stock Gluon's workers fight over the cores. Without it, ImageRecordIter takes half.
    os.environ.pop("OMP_NUM_THREADS", None)
    if name == "ImageRecordIter":
        os.environ["OMP_NUM_THREADS"] = str(job.workers)
    modules = {**_MODULES, **_PIPELINE_MODULES} if job.work in PIPELINES else _MODULES
    found = modules.get(Contender(name).library, "ours")
    module = importlib.import_module(f"{__package__}.peers.{found}")
    if hasattr(module, "prepare"):
        module.prepare(job)
    return module


def _family() -> list[psutil.Process]:
    children = psutil.Process().children(recursive=True)
    return [psutil.Process(), *(one for one in children if one.status() != psutil.STATUS_ZOMBIE)]


def cpu_seconds() -> float:
    """The CPU time of this process and of its workers, with those that have ended."""
    ended = os.times()
    running = sum(sum(child.cpu_times()[:2]) for child in _family()[1:])
    return time.process_time() + ended.children_user + ended.children_system + running


def status(field: str) -> int:
    """One of Linux's figures for this process's memory, in bytes."""
    return int(Path("/proc/self/status").read_text().split(f"{field}:")[1].split()[0]) * 1024


def mebibytes() -> float:
    """Proportional set size on Linux. A data file that is mapped is page cache, and left out."""
    if sys.platform != "linux":
        return sum(process.memory_info().rss for process in _family()) / 2**20
    maps = (one for process in _family() for one in process.memory_maps())
    return sum(one.pss for one in maps if not one.path.endswith(_DATA_FILES)) / 2**20


def arrived(batch: Any) -> int:
    """The number of images, each of which counts once however many views it has."""
    if isinstance(batch, list):
        return len(batch[0])
    if hasattr(batch, "wait_to_read"):
        batch.wait_to_read()
    return len(batch)


def endless(epochs: Epochs) -> Generator[Any]:
    while True:
        yield from epochs()


def _consume(batches: Iterable[Any]) -> int:
    return sum(map(arrived, batches))


def rate(batches: Iterator[Any], seconds: float, stride: int) -> Figures:
    """Until the time is up or the batches end."""
    images, cpu, start = 0, cpu_seconds(), time.perf_counter()
    while more := _consume(islice(batches, stride)):
        images += more
        if time.perf_counter() - start >= seconds:
            break
    elapsed, cpu = time.perf_counter() - start, cpu_seconds() - cpu
    return {"images/s": images / elapsed, "CPU us/image": cpu / images * 1e6}


def steady(epochs: Epochs, seconds: float) -> Figures:
    """Prefetched batches are used up first, so that the loader has no head start."""
    batches = endless(epochs)
    _consume(islice(batches, _SETTLING))
    return rate(batches, seconds, _STRIDE)


def later_epochs(epochs: Epochs, seconds: float) -> Figures:
    """From the second epoch on."""
    _consume(epochs())
    return steady(epochs, seconds)


def warm_up(batches: Iterator[Any], seconds: float, turn: int) -> int:
    """Returns the batches to time at a stretch: fewer if they take long, but in whole turns."""
    deadline, count = time.perf_counter() + seconds, 0
    while count < _WARM_UP and _consume(islice(batches, turn)):
        count += turn
        if time.perf_counter() >= deadline:
            break
    return turn * max(1, _STRIDE // turn) if count >= _WARM_UP else turn


def epoch_figure(number: int) -> str:
    return "images/s" if number == 1 else f"images/s, epoch {number}"


def by_epoch(batches: Iterator[Any], job: Job, seconds: float, epochs: int = 1) -> Figures:
    """Times the first epochs one by one, so that the first has no record that was seen before."""
    length, start = -(-job.records // job.batch_size), time.perf_counter()
    if length < 2:
        raise BenchmarkError("an epoch of one batch cannot be timed; raise --records")
    epoch = islice(batches, length)
    arrived(next(epoch))
    first_batch = time.perf_counter() - start
    # Batches can come in bursts: one from each of PyTorch's workers, or the two in DALI's queue.
    stride = warm_up(islice(epoch, length // 4), seconds * 2 / 3, turn=math.lcm(job.workers, 2))
    # The loop has never paused, so the loader has no head start.
    figures = rate(epoch, seconds, stride)
    for number in range(2, epochs + 1):
        _consume(epoch)
        epoch = islice(batches, length)
        figures[epoch_figure(number)] = rate(epoch, seconds, stride)["images/s"]
    return {**figures, "first batch s": first_batch}


def _peak_with_full_queues(batches: Iterator[Any], seconds: float) -> float:
    """As behind a slow training step: hold a batch until the loader rests, or the time is up."""
    deadline, peak = time.perf_counter() + seconds, mebibytes()
    for batch in islice(batches, _PAUSES):
        arrived(batch)
        while time.perf_counter() < deadline:
            cpu = cpu_seconds()
            time.sleep(0.05)
            if cpu_seconds() - cpu < 0.015:
                break
        peak = max(peak, mebibytes())
        if time.perf_counter() >= deadline:
            break
    return peak


def _built_on_demand(module: Any, name: str, job: Job) -> Iterator[Any]:
    """So that the wait for the first batch includes the making of the loader."""
    yield from endless(module.epochs(name, job))


def measure(name: str, job: list[Any], seconds: float, memory: bool = True) -> Figures:
    """Our later epochs are timed too. No peer learns anything from its first."""
    chosen = Job(*job)
    if name == FLOOR:
        return importlib.import_module(f"{__package__}.floor").measure(chosen, seconds)
    module = peer(name, chosen)
    if chosen.recipe.cached:
        cached = module.epochs(name, chosen)
        filling = rate(iter(cached()), math.inf, _STRIDE)["images/s"]
        return {**steady(cached, seconds), FILLING: filling}
    imported, batches = mebibytes(), _built_on_demand(module, name, chosen)
    epochs = chosen.recipe.epochs if name == OURS else 1
    figures = by_epoch(batches, chosen, seconds, epochs)
    if not memory:
        return figures
    peak = _peak_with_full_queues(batches, seconds)
    return {**figures, "peak MiB": peak, "growth MiB": peak - imported}


def measure_work(name: str, jobs: dict[str, list[Any]], seconds: float) -> Figures:
    """Our loader, on the work of that name."""
    return measure(OURS, jobs[name], seconds, memory=False)


def drop_from_cache(path: str) -> None:
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure_cold(name: str, job: list[Any]) -> Figures:
    """The first epoch, from the making of the loader."""
    chosen, process = Job(*job), psutil.Process()
    module = peer(name, chosen)
    drop_from_cache(chosen.path)
    read, cpu, start = process.io_counters().read_bytes, cpu_seconds(), time.perf_counter()
    images = _consume(module.epochs(name, chosen)())
    elapsed, read = time.perf_counter() - start, process.io_counters().read_bytes - read
    return {
        "images/s": images / elapsed,
        "cores busy": (cpu_seconds() - cpu) / elapsed,
        "share from the disk": read / os.path.getsize(chosen.path),
    }


def outputs(name: str, job: Job, count: int) -> Iterator[list[Any]]:
    """Batches in the file's order until there are `count` images, with an array for each view."""
    job = job._replace(shuffle=False)
    for batch in endless(peer(name, job).epochs(name, job)):
        views = [array_of(view)[:count] for view in (batch if isinstance(batch, list) else [batch])]
        found = [(view.dtype.name, *view.shape[1:]) for view in views]
        if found != [("float32", 3, size, size) for size in job.view_sizes]:
            raise BenchmarkError(f"{name} gives images of {found}")
        yield views
        count -= len(views[0])
        if not count:
            return


def array_of(batch: Any) -> Any:
    convert = getattr(batch, "asnumpy", None) or getattr(batch, "as_array", None)
    return np.array(convert() if convert else np.asarray(batch))


def save_output(name: str, job: list[Any], count: int, out: str) -> None:
    np.save(out, np.concatenate([views[0] for views in outputs(name, Job(*job), count)]))
