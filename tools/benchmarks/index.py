"""Opening a dataset with a long index: the time, and the memory for each record."""

from __future__ import annotations

import argparse
import os
import time
from pathlib import Path

import numpy as np

import gluon_records
from gluon_records import recordio

from .harness import (
    BenchmarkError,
    Contender,
    Figures,
    Report,
    import_mxnet,
    race,
    with_other_commit,
)
from .timing import status

_OURS, _STOCK = Contender("gluon_records"), Contender("stock-gluon", "mxnet")


def measure(name: str, path: str, lines: int) -> Figures:
    module = gluon_records if name == "gluon_records" else import_mxnet().gluon.data.vision
    before, start = status("VmRSS"), time.perf_counter()
    dataset = module.ImageRecordDataset(path)
    seconds = time.perf_counter() - start
    if not 0.9 * lines <= len(dataset) <= lines:
        raise BenchmarkError(f"{name} found {len(dataset):,} records")
    return {
        "lines/s": lines / seconds,
        "seconds": seconds,
        "bytes/record": (status("VmRSS") - before) / lines,
        "peak bytes/record": (status("VmHWM") - before) / lines,
    }


def _framed(payload: bytes, scratch: Path) -> bytes:
    with recordio.MXRecordIO(scratch, "w") as writer:
        writer.write(payload)
    return scratch.read_bytes()


def compare(options: argparse.Namespace, folder: Path) -> Report:
    """The layout of a face dataset, which is the most work to open. Images are 4-byte stand-ins."""
    if not os.path.exists("/proc/self/status"):
        raise BenchmarkError("--work index reads its memory figures from Linux's /proc")
    lines = max(options.records or 5_000_000, 100)
    images, path = lines - 1 - lines // 21, folder / "faces.rec"  # WebFace42M has 21 to a person
    image = _framed(recordio.pack((0, 0, 0, 0), b"jpeg"), path)
    bookkeeping = _framed(recordio.pack((0, [images + 1.0, float(lines)], 0, 0), b""), path)
    with open(path, "wb") as records, open(path.with_suffix(".idx"), "w") as index:
        for record, first, end in (
            (image, 1, images + 1),
            (bookkeeping, 0, 1),
            (bookkeeping, images + 1, lines),
        ):
            for start in range(first, end, 100_000):
                keys = np.arange(start, min(start + 100_000, end))
                offsets = records.tell() + len(record) * (keys - start)
                index.writelines(map("{}\t{}\n".format, keys.tolist(), offsets.tolist()))
                records.write(record * len(keys))
    work = f"opening an InsightFace file of {lines:,} index lines, from the page cache"
    contenders = [*with_other_commit([_OURS], options), _STOCK]
    return Report(work, race(measure, contenders, options, path=str(path), lines=lines))
