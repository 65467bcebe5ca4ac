"""A random crop of a 2048 x 1024 mask, which has a palette or is grey, against Pillow."""

from __future__ import annotations

import argparse
import importlib.util
import io
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gluon_records import DataLoader, PairedRecordDataset, RecordFileDataset, recordio, transforms

from .harness import BenchmarkError, Contender, Figures, Report, Runs, race, with_other_commit
from .images import write_rec
from .recipes import OURS, Epochs
from .reports import median
from .timing import steady

_WIDTH, _HEIGHT, _CROP, _BATCH = 2048, 1024, 768, 8
_CLASSES, _SHAPES, _DISTINCT, _RECORDS = 34, 60, 16, 512
_KINDS = "palette", "grey"
_PEER = "Pillow"


def _drawn(rng: np.random.Generator) -> Any:
    """Ragged shapes of many sizes, the large ones at the back, as in the labels of a street."""
    mask, angles = np.zeros((_HEIGHT, _WIDTH), np.uint8), np.linspace(0, 2 * np.pi, 40)
    for radius in np.geomspace(600, 15, _SHAPES):
        reach = radius * rng.uniform(0.75, 1, (len(angles), 1)) * rng.uniform(0.3, 1, 2)
        outline = np.stack([np.cos(angles), np.sin(angles)], axis=1) * reach
        corners = outline + rng.random(2) * (_WIDTH, _HEIGHT)
        cv2.fillPoly(mask, [corners.astype(np.int32)], (int(rng.integers(_CLASSES)),))
    return mask


def _encoded(mask: Any, kind: str) -> bytes:
    image, file = importlib.import_module("PIL.Image").fromarray(mask), io.BytesIO()
    if kind == "palette":
        image.putpalette(np.random.default_rng(0).bytes(3 * 256))
    image.save(file, "PNG")
    return file.getvalue()


def _by_pillow(path: str) -> Epochs:
    pillow, records = importlib.import_module("PIL.Image"), RecordFileDataset(path)
    rng = np.random.default_rng(0)

    def epoch() -> Iterator[Any]:
        for number in rng.permutation(len(records)).tolist():
            mask = pillow.open(io.BytesIO(recordio.unpack(records[number])[1]))
            x, y = rng.integers((_WIDTH - _CROP + 1, _HEIGHT - _CROP + 1)).tolist()
            yield np.asarray(mask.crop((x, y, x + _CROP, y + _CROP)))[None]

    return epoch


def _by_us(path: str, workers: int) -> Epochs:
    """A mask comes only beside an image. So each is its own, in grey, and both are counted."""
    pairs = PairedRecordDataset(path, path, flag=0).transform(transforms.RandomCrop(_CROP))
    loader = DataLoader(pairs, _BATCH, shuffle=True, num_workers=workers)
    return lambda: (half for batch in loader for half in batch)


def _measure(name: str, home: str, workers: int, seconds: float) -> Figures:
    library, kind = name.split(", ")
    path = f"{home}/{kind}-masks.rec"
    return steady(_by_pillow(path) if library == _PEER else _by_us(path, workers), seconds)


def _ratios(runs: Runs) -> Iterator[str]:
    cpu = {name: median(own, "CPU us/image") for name, own in runs.items() if own}
    for kind in _KINDS:
        ours, theirs = cpu.get(f"{OURS}, {kind}"), cpu.get(f"{_PEER}, {kind}")
        if ours and theirs:
            yield f"{kind}: {_PEER} takes {theirs / ours:.1f} times our CPU time."


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if not importlib.util.find_spec("PIL"):
        raise BenchmarkError("--work masks needs Pillow, of the benchmark extra")
    rng, count = np.random.default_rng(0), options.records or _RECORDS
    masks = [_drawn(rng) for _ in range(min(count, _DISTINCT))]
    contenders: list[Contender] = []
    sizes: list[int] = []
    for kind in _KINDS:
        files = [_encoded(mask, kind) for mask in masks]
        write_rec(folder / f"{kind}-masks.rec", (files[n % len(files)] for n in range(count)))
        sizes += map(len, files)
        contenders += with_other_commit([Contender(f"{OURS}, {kind}")], options)
        contenders.append(Contender(f"{_PEER}, {kind}"))
    settings = {"workers": options.workers, "seconds": options.seconds}
    runs = race(_measure, contenders, options, home=str(folder), **settings)
    work = (
        f"Random crops of {_CROP} x {_CROP} from drawn masks of {_WIDTH} x {_HEIGHT}, as PNGs of "
        f"{np.mean(sizes) / 1000:.0f} kB; {options.workers} workers, and one thread for {_PEER}"
    )
    return Report(work, runs, tuple(_ratios(runs)), ranked=False)
