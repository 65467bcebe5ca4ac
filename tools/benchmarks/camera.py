"""decode="scaled" beside the exact path, on 12-megapixel JPEGs."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import Any

import numpy as np

from gluon_records import DataLoader, ImageRecordDataset
from gluon_records import transforms as T

from .harness import Contender, Figures, Report, race
from .images import described, packed
from .peers.ours import epochs
from .recipes import Job
from .reports import ratios
from .timing import endless, timed


def _measure(name: str, job: list[Any], seconds: float) -> Figures:
    decode, _, work = name.partition(", ")
    return timed(endless(epochs(name, Job(*job)._replace(work=work), decode)), seconds)


def _error(path: Path, antialias: bool) -> str:
    crop, outputs = T.RandomResizedCrop(224, antialias=antialias), []
    for decode in ("scaled", "exact"):
        dataset = ImageRecordDataset(path, decode=decode).take(32).transform(crop)
        outputs.append(np.concatenate([x for x, _ in DataLoader(dataset, 8, seed=0)]).astype(int))
    errors = np.abs(outputs[0] - outputs[1])
    return (
        f"With antialias={antialias}, random crops differ by {errors.mean():.1f} levels on "
        f"average, and 1 value in 100 by more than {np.percentile(errors, 99):.0f}."
    )


def compare(options: argparse.Namespace, folder: Path) -> Report:
    path = packed(options.source, "camera", options.records or 64, folder)
    job = Job(str(path), "crop", min(options.batch_size, 8), options.workers)
    names = [f"{decode}, {work}" for work in ("crop", "centre") for decode in ("scaled", "exact")]
    runs = race(_measure, list(map(Contender, names)), options, job=job, seconds=options.seconds)
    work = f"4000 x 3000 mosaics. {described(options.source, job.path)}; batch {job.batch_size}"
    remarks = *ratios(runs, zip(names[::2], names[1::2])), _error(path, False), _error(path, True)
    return Report(work, runs, remarks, ranked=False)
