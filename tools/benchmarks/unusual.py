"""What an unusual record, index or option costs, against plain JPEGs in one file."""

from __future__ import annotations

import argparse
import mmap
import os
import struct
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import psutil

from gluon_records import DataLoader, ImageRecordDataset, transforms

from .harness import (
    BenchmarkError,
    Contender,
    Figures,
    Report,
    Runs,
    chosen,
    race,
    with_other_commit,
)
from .images import decoded, described, repeated, write_rec
from .recipes import RECIPES, Epochs, gluon_steps, images_of
from .reports import median
from .timing import drop_from_cache, steady


class Variant(NamedTuple):
    files: str  # a folder that `_write` fills
    baseline: str = "plain"  # the variant whose CPU time this one's is divided by


_VARIANTS = {
    "plain": Variant("plain"),
    "one PNG in 64": Variant("png"),
    "EXIF ignored": Variant("exif"),
    "exif=True": Variant("exif", "EXIF ignored"),
    "many files": Variant("many"),
    "every tenth": Variant("sparse"),
    "own sampler": Variant("plain"),
    "boxes": Variant("boxes"),
}
_FILES, _STRIDE = 1000, 10
_BOXES = [2, 5, 0, 0.1, 0.2, 0.5, 0.6, 1, 0.4, 0.1, 0.9, 0.7, 2, 0.3, 0.5, 0.6, 0.95]
# An APP1 segment whose one tag is the orientation, 1.
_TAGS = b"Exif\0\0MM\0*" + struct.pack(">IHHHIHHI", 8, 1, 0x112, 3, 1, 1, 0, 0)
_EXIF = b"\xff\xe1" + struct.pack(">H", len(_TAGS) + 2) + _TAGS


def _write(folder: Path, images: list[bytes]) -> None:
    folder.mkdir(parents=True)
    kind, path, images = folder.name, folder / "0.rec", list(images)
    if kind == "png":
        images[::64] = [cv2.imencode(".png", decoded(one))[1].tobytes() for one in images[::64]]
    elif kind == "exif":
        images = [one[:2] + _EXIF + one[2:] for one in images]
    if kind == "many":
        for number in range(min(_FILES, len(images))):
            write_rec(folder / f"{number}.rec", images[number::_FILES])
    elif kind == "sparse":  # as many listed records as the others have, for epochs as long
        index = write_rec(path, [one for one in images for _ in range(_STRIDE)]).with_suffix(".idx")
        index.write_text("".join(index.read_text().splitlines(True)[_STRIDE - 1 :: _STRIDE]))
    else:
        write_rec(path, images, _BOXES if kind == "boxes" else None)


def _listed_spans(path: Path) -> list[tuple[int, int]]:
    """The start and the end of each listed record of the sparse file, whose gaps repeat it."""
    starts = [int(line.split()[1]) for line in path.with_suffix(".idx").read_text().splitlines()]
    spans, end = [], 0
    for start in starts:
        end = start + (start - end) // (_STRIDE - 1)
        spans.append((start, end))
    return spans


class _Sampler:
    def __init__(self, length: int) -> None:
        self._length, self._rng = length, np.random.default_rng(0)

    def __len__(self) -> int:
        return self._length

    def __iter__(self) -> Iterator[int]:
        return iter(self._rng.permutation(self._length).tolist())


def _epochs(name: str, paths: list[Path], batch_size: int, workers: int) -> Epochs:
    label = "boxes" if name == "boxes" else "stored"
    index = paths[0].with_suffix(".idx") if name == "every tenth" else None
    dataset = ImageRecordDataset(paths, index=index, label=label, exif=name == "exif=True")
    order: dict[str, Any] = {"shuffle": True}
    if name == "own sampler":
        order = {"sampler": _Sampler(len(dataset))}
    with_steps = dataset.transform if name == "boxes" else dataset.transform_first
    steps = gluon_steps(RECIPES["faces"], transforms)
    loader = DataLoader(with_steps(steps), batch_size, num_workers=workers, **order)
    return images_of(loader)


def _measure(name: str, home: str, batch_size: int, workers: int, seconds: float) -> Figures:
    paths, process = sorted(Path(home, _VARIANTS[name].files).glob("*.rec")), psutil.Process()
    listed = sum(b - a for a, b in _listed_spans(paths[0])) if name == "every tenth" else 0
    if listed:
        drop_from_cache(str(paths[0]))
    before = process.io_counters().read_bytes
    epochs = _epochs(name, paths, batch_size, workers)
    sum(map(len, epochs()))  # warms up, and fills the page cache
    read = process.io_counters().read_bytes - before
    figures = steady(epochs, seconds)
    return {**figures, "disk bytes/listed": read / listed} if listed else figures


def _costs(runs: Runs) -> Iterator[str]:
    cpu = {name: median(own, "CPU us/image") for name, own in runs.items() if own}
    baselines = {variant.baseline for variant in _VARIANTS.values()}
    for name, (_, baseline) in _VARIANTS.items():
        if name not in baselines and {name, baseline} <= cpu.keys():
            yield f"{name}: {cpu[name] / cpu[baseline]:.2f} times the CPU time of {baseline}."


def _least_read(path: Path) -> str:
    spans, size = _listed_spans(path), mmap.PAGESIZE
    pages = {page for start, end in spans for page in range(start // size, (end - 1) // size + 1)}
    least = len(pages) * size / sum(end - start for start, end in spans)
    return (
        f"every tenth: from opening to the end of a cold epoch, the disk must give {least:.2f} "
        f"times the listed bytes, in whole pages. With the gaps it is {_STRIDE}."
    )


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if sys.platform != "linux":
        raise BenchmarkError("--work unusual needs Linux, to drop a file from the page cache")
    images, home = repeated(options.source, options.records or 8000, "faces"), folder / "unusual"
    contenders = with_other_commit(map(Contender, _VARIANTS), options)
    kinds = {_VARIANTS[one.role].files for one in chosen(contenders, options)}
    for kind in kinds | {"plain"}:
        _write(home / kind, images)
    os.sync()  # or the first runs would share the cores with the writing
    settings = {name: getattr(options, name) for name in ("batch_size", "workers", "seconds")}
    runs = race(_measure, contenders, options, home=str(home), **settings)
    work = (
        f"{RECIPES['faces'].title}. {described(options.source, str(home / 'plain/0.rec'))}; "
        f"many files are {min(_FILES, len(images)):,}; normalised float32 NCHW, "
        f"batch {options.batch_size}, {options.workers} workers"
    )
    disk = [_least_read(home / "sparse/0.rec")] if "sparse" in kinds else []
    return Report(work, runs, (*_costs(runs), *disk), ranked=False)
