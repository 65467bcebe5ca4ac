"""What progressive JPEGs cost, beside the twins that `pack --baseline` makes of them."""

from __future__ import annotations

import argparse
import subprocess
import sys
from pathlib import Path
from typing import Any

import cv2

from gluon_records import RecordFileDataset, recordio

from .harness import BenchmarkError, Contender, Figures, Report, race
from .images import decoded, repeated, write_rec
from .peers.ours import epochs
from .recipes import Job
from .reports import median
from .timing import steady

_DISTINCT, _RECORDS = 250, 1000
_PROGRESSIVE, _TWINS = "progressive", "pack --baseline"
_ENCODING = [cv2.IMWRITE_JPEG_QUALITY, 90, cv2.IMWRITE_JPEG_PROGRESSIVE, 1]


def _twins(images: list[bytes], folder: Path) -> list[bytes]:
    source, out = folder / "to-transcode", folder / "transcoded.rec"
    (source / "all").mkdir(parents=True)
    for number, image in enumerate(images):
        (source / "all" / f"{number:06}.jpg").write_bytes(image)
    command = [sys.executable, "-m", "gluon_records", "pack", str(source), str(out), "--baseline"]
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise BenchmarkError(f"pack failed:\n{done.stderr}")
    return [recordio.unpack(record)[1] for record in RecordFileDataset(out)]


def _measure(name: str, jobs: dict[str, list[Any]], seconds: float) -> Figures:
    return steady(epochs(name, Job(*jobs[name])), seconds)


def compare(options: argparse.Namespace, folder: Path) -> Report:
    count = options.records or _RECORDS
    photographs = map(decoded, repeated(options.source, min(count, _DISTINCT)))
    originals = [cv2.imencode(".jpg", pixels, _ENCODING)[1].tobytes() for pixels in photographs]
    sets = {_TWINS: _twins(originals, folder), _PROGRESSIVE: originals}
    jobs = {}
    for number, (name, images) in enumerate(sets.items()):
        records = (images[key % len(images)] for key in range(count))
        path = write_rec(folder / f"progressive-{number}.rec", records)
        jobs[name] = Job(str(path), "crop", options.batch_size, options.workers)
    runs = race(_measure, list(map(Contender, jobs)), options, jobs=jobs, seconds=options.seconds)
    growth = sum(map(len, sets[_TWINS])) / sum(map(len, originals))
    remarks = [f"The twins have {growth:.2f} times the bytes."]
    if runs.keys() == jobs.keys():
        cost = median(runs[_PROGRESSIVE], "CPU us/image") / median(runs[_TWINS], "CPU us/image")
        remarks.append(f"A progressive JPEG takes {cost:.1f} times the CPU time of its twin.")
    work = "Photographs as progressive JPEGs of quality 90, and transcoded: random crop"
    return Report(work, runs, tuple(remarks))
