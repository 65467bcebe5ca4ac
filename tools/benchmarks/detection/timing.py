"""Timing one loader of objects or masks, and describing what it delivers."""

from __future__ import annotations

import importlib
import math
import multiprocessing
import os
import time
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np

from ..harness import Figures
from ..recipes import OURS
from ..timing import array_of, cpu_seconds, endless
from .rows import CACHE, SHORT_EPOCH, Batch, Files, Job

CPU, OBJECTS, OBJECTS_ERROR = "CPU us/sample", "objects/sample", "its standard error"
_PEERS = {
    "torchvision": "on_torchvision",
    "GluonCV": "on_gluoncv",
    "Ultralytics": "on_ultralytics",
    "DALI": "on_dali",
}
_OURS = {"gluon-ssd": "ours_on_gluon"}
_BUFFER_BATCHES = 8  # of recent images, which each of Ultralytics' workers keeps
_LEAST_TIMED = 96  # a sample's cost varies much with its draws


def _kind_of(batch: Batch) -> str:
    """The batch's types, shapes and range of values, which all loaders must agree in."""
    images = array_of(batch.images)
    values = "from 0 to 1" if images.max() <= 1.001 else "from 0 to 255"
    if images.min() < -0.001:
        values = "normalised"
    kind = f"{images.dtype} images of {images.shape[1:]}, {values}"
    if batch.objects:
        kind += ", with boxes"
    if batch.masks is not None:
        masks = np.asarray(batch.masks)
        kind += f", with {masks.dtype} masks of {masks.shape[-2:]}"
    return kind


def _pace(library: str, job: Job) -> tuple[int, int]:
    """How many batches warm the loader up, and how many are then timed at a stretch."""
    if library == OURS:  # it plans many batches ahead, so a part of an epoch would flatter it
        epoch = math.ceil(min(job.records, SHORT_EPOCH) / job.batch_size)
        return epoch, epoch
    turn = math.lcm(job.workers, 2)  # a burst has a batch from each worker, or DALI's two
    if library == "Ultralytics" and job.setting != CACHE:
        return _BUFFER_BATCHES * job.workers, turn
    return turn, turn


def _timed(batches: Iterator[Batch], turn: int, seconds: float, least: int) -> tuple[str, Figures]:
    """Times `turn` batches at a stretch, for at least `seconds` and `least` samples.

    Returns the kind of the last batch, and the figures.
    """
    samples = 0
    objects: list[int] = []
    cpu, start = cpu_seconds(), time.perf_counter()
    while samples < least or time.perf_counter() - start < seconds:
        for batch in islice(batches, turn):
            samples += len(batch.images)
            objects.extend(batch.objects)
    elapsed, cpu = time.perf_counter() - start, cpu_seconds() - cpu
    figures = {"samples/s": samples / elapsed, CPU: cpu / samples * 1e6}
    if objects:
        figures[OBJECTS] = float(np.mean(objects))
        figures[OBJECTS_ERROR] = float(np.std(objects) / np.sqrt(len(objects)))
    return _kind_of(batch), figures


def measure(name: str, root: str, seconds: float, **sizes: int) -> tuple[str, Any]:
    """The kind of batch and the figures of the contender "ROW: LIBRARY, SETTING"."""
    row, _, contender = name.partition(": ")
    library, _, setting = contender.partition(", ")
    job = Job(row, setting, Files(Path(root)), **sizes)
    os.environ.pop("OMP_NUM_THREADS", None)  # each library has its own default
    module = _OURS.get(row, "ours_on_torch") if library == OURS else _PEERS[library]
    batches = endless(importlib.import_module(f"{__package__}.{module}").epochs(job))
    warm_up, turn = _pace(library, job)
    try:
        for _ in islice(batches, warm_up):
            pass
        least = min(job.records, _LEAST_TIMED)
        return _timed(batches, turn, seconds, least)
    finally:
        batches.close()


def measure_in_forks(_: str, names: list[str], **settings: Any) -> list[tuple[str, Any]]:
    """Each contender in a process of its own. torchvision, which is slow to import, comes once."""
    importlib.import_module("torchvision")
    found = []
    for name in names:
        with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
            found.append(process.submit(measure, name, **settings).result())
    return found
