"""The same images from a plain .rec, from one with checksums, and from a folder of files."""

from __future__ import annotations

import argparse
import shutil
import statistics
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from gluon_records import DataLoader, ImageFolderDataset, ImageRecordDataset, native
from gluon_records.convert.checksum import write_checksums

from .harness import Contender, Figures, Report, Runs, race
from .images import described, repeated, write_rec
from .own_steps import steps_for
from .recipes import RECIPES, Job, images_of
from .reports import median
from .timing import later_epochs

_CLASSES = 100
_WORKS, _SOURCES = ("crop", "faces"), (".rec", ".rec and .sum", "folder")


def _loader(name: str, job: Job, workers: int) -> DataLoader:
    work, source = name.split(", ")
    path = Path(job.path) / work
    dataset: Any
    if source == "folder":
        dataset = ImageFolderDataset(path)
    else:
        suffix = ".rec" if source == ".rec" else "_checked.rec"
        dataset = ImageRecordDataset(f"{path}{suffix}", label="class")
    dataset = dataset.transform_first(steps_for(work))
    return DataLoader(dataset, job.batch_size, True, num_workers=workers, seed=0)


def _measure(name: str, job: list[Any], seconds: float) -> Figures:
    loader = _loader(name, Job(*job), Job(*job).workers)
    return later_epochs(images_of(loader), seconds)


def _checksum_cost(work: str, job: Job, seconds: float) -> float:
    """Runs differ by more than this cost, so the two loaders take turns on the same batches."""
    loaders = [_loader(f"{work}, {source}", job, 0) for source in _SOURCES[:2]]
    ratios, end = [], time.monotonic() + seconds
    while time.monotonic() < end:
        epochs = list(map(iter, loaders))
        for step in range(len(loaders[0])):
            taken = [0.0, 0.0]
            for side in (step % 2, 1 - step % 2):
                start = time.thread_time()
                next(epochs[side])
                taken[side] = time.thread_time() - start
            ratios.append(taken[1] / taken[0])
    return statistics.median(ratios) - 1


def _write(path: Path, images: list[bytes]) -> None:
    plain = write_rec(path.with_suffix(".rec"), images, classes=_CLASSES)
    for suffix in (".rec", ".idx"):
        shutil.copyfile(plain.with_suffix(suffix), f"{path}_checked{suffix}")
    write_checksums(Path(f"{path}_checked.rec"), False, print)
    for number, image in enumerate(images):
        (path / str(number % _CLASSES)).mkdir(parents=True, exist_ok=True)
        (path / str(number % _CLASSES) / f"{number}.jpg").write_bytes(image)


def _shares(runs: Runs, job: Job, seconds: float) -> Iterator[str]:
    library = native.core.CRC_LIBRARY if native.core else "zlib"
    for work in _WORKS:
        cost = _checksum_cost(work, job, seconds)
        yield f"{work}: checksums by {library} add {cost:.1%} to the CPU time, taken in turns."
        plain, folder = runs.get(f"{work}, .rec"), runs.get(f"{work}, folder")
        if plain and folder:
            share = median(folder, "images/s") / median(plain, "images/s")
            yield f"{work}: a folder has {share:.0%} of the speed of a .rec."


def compare(options: argparse.Namespace, folder: Path) -> Report:
    for work in _WORKS:
        images = repeated(options.source, options.records or 3000, RECIPES[work].images)
        _write(folder / work, images)
    job = Job(str(folder), "crop", options.batch_size, options.workers)
    contenders = [Contender(f"{work}, {source}") for work in _WORKS for source in _SOURCES]
    runs = race(_measure, contenders, options, job=job, seconds=options.seconds)
    work = (
        f"Our loader on three kinds of source. {described(options.source, f'{folder}/crop.rec')}; "
        f"batch {job.batch_size}, {job.workers} workers"
    )
    return Report(
        work, runs, tuple(_shares(runs, job, options.seconds * options.runs)), ranked=False
    )
