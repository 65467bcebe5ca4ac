"""decode="scaled" beside the exact path, on 12-megapixel JPEGs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .harness import Contender, Figures, Report, race, with_other_commit
from .images import described, job_for
from .peers.ours import epochs
from .recipes import Job
from .reports import ratios
from .timing import by_epoch, endless


def _measure(name: str, job: list[Any], seconds: float) -> Figures:
    decode, _, work = name.partition(", ")
    chosen = Job(*job)._replace(work=work)
    return by_epoch(endless(epochs(name, chosen, decode)), chosen, seconds)


def _error(path: str, work: str, antialias: bool) -> str:
    crop: Any = T.RandomResizedCrop(224, antialias=antialias)
    if work == "centre":
        crop = T.Compose([T.Resize(256, True, antialias=antialias), T.CenterCrop(224)])
    datasets = (ImageRecordDataset(path, decode=how).take(16) for how in ("scaled", "exact"))
    scaled, exact = (next(iter(DataLoader(one.transform(crop), 16, seed=0)))[0] for one in datasets)
    errors = np.abs(scaled.astype(int) - exact)
    return (
        f"{work}, antialias={antialias}: scaled is {errors.mean():.1f} levels from exact on "
        f"average, and more than {np.percentile(errors, 99):.0f} in 1 value of 100."
    )


def compare(options: argparse.Namespace, folder: Path) -> Report:
    job = job_for("large-crop", options, folder)
    names = [f"{decode}, {work}" for work in ("crop", "centre") for decode in ("scaled", "exact")]
    contenders = with_other_commit(map(Contender, names), options)
    runs = race(_measure, contenders, options, job=job, seconds=options.seconds)
    work = f"4000 x 3000 mosaics. {described(options.source, job.path)}; batch {job.batch_size}"
    errors = (
        _error(job.path, one, smooth) for one in ("crop", "centre") for smooth in (False, True)
    )
    remarks = *ratios(runs, zip(names[::2], names[1::2])), *errors
    return Report(work, runs, remarks, ranked=False)
