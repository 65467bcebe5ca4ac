"""TurboLoader, on a tar of the same JPEGs. It has a thread for each core, whatever --workers is."""

from __future__ import annotations

import io
import itertools
import multiprocessing
import os
import tarfile
import tempfile
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import _turboloader  # type: ignore[import-not-found]
import numpy as np
import turboloader  # type: ignore[import-not-found]

from ..harness import BenchmarkError
from ..recipes import MEAN, SHORT_EDGE, STD, Epochs, Job


def _file_for(job: Job) -> str:
    """Only its own file of decoded images can be cropped at random; `cache_decoded` cannot."""
    return job.path + (".tbl" if job.recipe.cached and job.recipe.crop == "random" else ".tar")


def _convert(job: Job) -> None:
    from gluon_records import RecordFileDataset, recordio

    # Two settings can be checked at once, so the file takes its name only when it is whole.
    with tempfile.TemporaryDirectory(dir=os.path.dirname(job.path)) as folder:
        made = f"{folder}/images.tar"
        with tarfile.open(made, "w", format=tarfile.USTAR_FORMAT) as archive:
            for number, record in enumerate(RecordFileDataset(job.path)):
                image, member = recordio.unpack(record)[1], tarfile.TarInfo(f"{number:08}.jpg")
                member.size = len(image)
                archive.addfile(member, io.BytesIO(image))
        if _file_for(job).endswith(".tbl"):
            turboloader.preprocess_to_tbl(made, made := f"{folder}/images.tbl", SHORT_EDGE)
        with open(made, "ab") as file:
            os.fsync(file.fileno())
        os.replace(made, _file_for(job))


def prepare(job: Job) -> None:
    """In a process of its own, so that our library does not count as TurboLoader's memory."""
    if not os.path.exists(_file_for(job)):
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            pool.submit(_convert, job).result()


def _data_loader(job: Job) -> Any:
    loader = turboloader.DataLoader(
        _file_for(job),
        job.batch_size,
        job.workers,
        job.shuffle,
        turboloader.ImageNetNormalize(),
        image_size=job.recipe.size,
        output_format="pytorch",
        train_aug=job.recipe.crop == "random",
        cache_decoded=job.recipe.cached and job.recipe.crop == "stretch",
    )

    def epoch(number: int) -> Iterator[Any]:
        loader.set_epoch(number)
        return iter(loader)

    return epoch


def _with_reused_buffer(job: Job) -> Any:
    """As its `pin_memory=True` does, which needs PyTorch. No batch is a fresh allocation."""
    size = job.recipe.size
    options = {"shuffle": job.shuffle, "train_aug": job.recipe.crop == "random"}
    loader = _turboloader.DirectBatchLoader(
        _file_for(job), size, size, job.batch_size, mean=MEAN, std=STD, **options
    )
    buffer = np.zeros((job.batch_size, 3, size, size), np.float32)

    def epoch(number: int) -> Iterator[Any]:
        loader.begin_epoch(number)
        while facts := loader.next_batch_into(buffer):
            yield buffer[: facts["batch_size"]], facts

    return epoch


def epochs(name: str, job: Job) -> Epochs:
    epoch = _with_reused_buffer(job) if name.endswith("reused buffer") else _data_loader(job)
    numbers, rng = itertools.count(), np.random.default_rng()

    def batches() -> Iterator[Any]:
        for images, facts in epoch(next(numbers)):
            if facts.get("decode_failures"):
                raise BenchmarkError("TurboLoader gives black for an image that it cannot decode")
            # Its fast path flips only after a random crop, and its other path is slower than this.
            for row in np.flatnonzero(rng.random(len(images)) < 0.5) if not job.recipe.crop else ():
                images[row] = images[row, :, :, ::-1]
            yield images

    return batches
