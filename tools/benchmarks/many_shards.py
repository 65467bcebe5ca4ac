"""Opening a thousand indexed tar shards: the time, and the memory for each sample."""

from __future__ import annotations

import argparse
import io
import os
import tarfile
import time
from pathlib import Path

from gluon_records import ImageTarDataset

from . import machine
from .captions.check import caption_of
from .captions.data import grey_images
from .harness import BenchmarkError, Contender, Figures, Report, race
from .images import command
from .recipes import OURS
from .reports import markdown, values, with_range
from .timing import status

_SHARDS, _SAMPLES = 1000, 10_000


def measure(_: str, pattern: str, samples: int) -> Figures:
    before, start = status("VmRSS"), time.perf_counter()
    dataset = ImageTarDataset(pattern)
    seconds = time.perf_counter() - start
    if len(dataset) != samples:
        raise BenchmarkError(f"{len(dataset):,} samples were found, of {samples:,}")
    return {
        "samples/s": samples / seconds,
        "seconds": seconds,
        "bytes/sample": (status("VmRSS") - before) / samples,
        "peak bytes/sample": (status("VmHWM") - before) / samples,
    }


def _write_shard(path: Path, samples: int) -> None:
    (image,) = grey_images(1)
    with tarfile.open(path, "w") as shard:
        for number in range(samples):
            members = {"cls": b"0", "jpg": image, "txt": caption_of(number).encode()}
            for ending, content in members.items():
                header = tarfile.TarInfo(f"{number:09}.{ending}")
                header.size = len(content)
                shard.addfile(header, io.BytesIO(content))


def compare(options: argparse.Namespace, folder: Path) -> Report:
    """One shard and its index have a thousand names, since the shards would fill 35 GB."""
    if not os.path.exists("/proc/self/status"):
        raise BenchmarkError("--work shards reads its memory figures from Linux's /proc")
    samples, folder = options.records or _SAMPLES, folder / "shards"
    folder.mkdir()
    _write_shard(folder / "0000.tar", samples)
    command("reindex", folder / "0000.tar")
    for number in range(1, _SHARDS):
        for ending in ("tar", "tar.index"):
            os.link(folder / f"0000.{ending}", folder / f"{number:04}.{ending}")
    pattern = str(folder / f"{{0000..{_SHARDS - 1:04}}}.tar")
    runs = race(measure, [Contender(OURS)], options, pattern=pattern, samples=_SHARDS * samples)
    figures = "seconds", "bytes/sample", "peak bytes/sample"
    cells = [with_range(values(runs[OURS], figure)) for figure in figures]
    heads = ["Shards", "Samples in each", "Seconds to open", "Bytes a sample", "At the peak"]
    table = markdown([heads, [f"{_SHARDS:,}", f"{samples:,}", *cells]])
    block = f"{table}\n\nThese are medians of {options.runs} runs ({machine.describe()})."
    work = "Opening indexed tar shards, from the page cache"
    return Report(work, runs, blocks=(("shards", block),))
