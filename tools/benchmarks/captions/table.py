"""The crop with captions, beside our .rec without them, webdataset and DALI."""

from __future__ import annotations

import argparse
import os
from pathlib import Path

from tqdm import tqdm

from .. import machine
from ..harness import Contender, Report, Runs, chosen
from ..images import unique_copies
from ..recipes import RECORDS
from ..reports import markdown, median, values, with_range
from . import check, data, timing
from .job import DALI, ON_PILLOW, ON_REC, ON_TAR, ON_TENSORS, PLAIN, RECIPE, Files

_SPEED, _CPU = "images/s", "CPU us/image"
_CONTENDERS = {
    Contender(PLAIN): "gluon_records, a `.rec` without captions",
    Contender(ON_REC): "gluon_records, a `.rec` with captions",
    Contender(ON_TAR): "gluon_records, tar shards",
    Contender(ON_TENSORS, "torchvision"): "webdataset, with torchvision's decoder",
    Contender(ON_PILLOW, "torchvision"): "webdataset, with Pillow's decoder",
    Contender(DALI, "dali"): "DALI's reader of WebDataset",
}


def _turns(present: list[Contender], runs: int) -> list[Contender]:
    """Ours differ little, so they run before the peers and, in reverse, after them."""
    ours = [one for one in present if one.environment is None]
    peers = [one for one in present if one not in ours]
    return [*ours, *peers, *reversed(ours)] * runs


def _ratio(runs: Runs, figure: str, one: str, other: str) -> str:
    if not (runs.get(one) and runs.get(other)):
        return ""
    return f"{median(runs[one], figure) / median(runs[other], figure):.2f}"


def _block(runs: Runs, options: argparse.Namespace) -> str:
    heads = ["", "Images a second", "CPU µs an image", "CPU time against no captions"]
    rows = [[*heads, "We read the shards faster by"]]
    for contender, title in _CONTENDERS.items():
        name, is_peer = contender.name, contender.environment is not None
        if name in runs:
            speed, cpu = (with_range(values(runs[name], figure)) for figure in (_SPEED, _CPU))
            lead = _ratio(runs, _SPEED, ON_TAR, name) if is_peer else ""
            rows.append([title, speed or "missing", cpu, _ratio(runs, _CPU, name, PLAIN), lead])
    conditions = machine.conditions(options).replace("up to", "at least")
    return f"{markdown(rows)}\n\n{conditions} Our loader has twice the runs, each of one epoch."


def compare(options: argparse.Namespace, folder: Path) -> Report:
    contenders = chosen(list(_CONTENDERS), options)
    count = options.records or RECORDS[RECIPE.images]
    files, grey = Files(folder / "captions"), Files(folder / "grey")
    data.write(files, unique_copies(options.source, count, RECIPE.images), options.workers)
    data.write(grey, data.grey_images(check.RECORDS), options.workers)
    for path in files.root.iterdir():
        with open(path, "ab") as file:
            os.fsync(file.fileno())  # or the first runs would share the cores with the writing
    settings = {
        "root": str(files.root),
        "grey_root": None if options.unchecked else str(grey.root),
        "records": count,
        "batch_size": options.batch_size,
        "workers": options.workers,
        "seconds": options.seconds,
    }
    runs: Runs = {one.name: [] for one in contenders}
    present = [one for one in contenders if one.python()]
    for one in tqdm(_turns(present, options.runs), "runs", leave=False, disable=None):
        runs[one.name].append(one.call(timing.measure, **settings))
    work = f"{RECIPE.title}, with captions, in batches of {options.batch_size}"
    return Report(work, runs, ranked=False, blocks=(("captions", _block(runs, options)),))
