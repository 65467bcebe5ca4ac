"""What Mixup and CutMix add to the CPU time of an image."""

from __future__ import annotations

import argparse
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .harness import BenchmarkError, Contender, Figures, Report, Runs, race
from .images import described, repeated, write_rec
from .own_steps import steps_for
from .recipes import Job, images_of
from .reports import median
from .timing import later_epochs

_CLASSES = 1000
# Mixup's alpha and CutMix's. Mixup alone is the dearer, since it touches every value.
_MIXES = {"unmixed": None, "Mixup and CutMix": (0.8, 1.0), "Mixup": (0.8, 0.0)}
_WORKS = "deit", "crop"


def _measure(name: str, job: list[Any], seconds: float) -> Figures:
    (work, mix), chosen = name.split(", "), Job(*job)
    options: dict[str, Any] = {"num_workers": chosen.workers}
    if alphas := _MIXES[mix]:
        options["mix"] = T.Mixup(_CLASSES, *alphas, label_smoothing=0.1)
    dataset = ImageRecordDataset(chosen.path, label="class").transform_first(steps_for(work))
    loader = DataLoader(dataset, chosen.batch_size, True, **options)
    labels = next(iter(loader))[1]
    if np.shape(labels)[1:] != ((_CLASSES,) if alphas else ()):
        raise BenchmarkError(f"{name} gives labels of shape {np.shape(labels)}")
    return later_epochs(images_of(loader), seconds)


def _costs(runs: Runs) -> Iterator[str]:
    cpu = {name: median(own, "CPU us/image") for name, own in runs.items() if own}
    for name in cpu:
        baseline = f"{name.partition(', ')[0]}, unmixed"
        if name != baseline and baseline in cpu:
            ratio = cpu[name] / cpu[baseline]
            yield f"{name}: {ratio:.2f} times the CPU time without mixing."


def compare(options: argparse.Namespace, folder: Path) -> Report:
    images = repeated(options.source, options.records or 3000)
    path = write_rec(folder / "classes.rec", images, classes=_CLASSES)
    job = Job(str(path), "deit", options.batch_size, options.workers)
    contenders = [Contender(f"{work}, {mix}") for work in _WORKS for mix in _MIXES]
    runs = race(_measure, contenders, options, job=job, seconds=options.seconds)
    work = (
        f"Our loader with and without mixing. {described(options.source, job.path)}; "
        f"batch {job.batch_size}, {job.workers} workers"
    )
    return Report(work, runs, tuple(_costs(runs)), ranked=False)
