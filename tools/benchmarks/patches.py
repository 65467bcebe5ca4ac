"""Batches of 32 pairs of 90 x 90 patches from large float images: as .npy, and as EXR."""

from __future__ import annotations

import argparse
import importlib.util
import sys
import time
from pathlib import Path

import cv2
import numpy as np

from gluon_records import DataLoader, PairedRecordDataset
from gluon_records import transforms as T
from gluon_records.cli import main as command

from .harness import BenchmarkError, Contender, Figures, Report, chosen, race, with_other_commit
from .timing import status

_BATCH, _PATCH, _SCENES, _SIZE = 32, 90, 2, (3000, 1888)
# The sides, as multiples of 3000 x 1888, and how they are packed.
_KINDS = {".npy": (1, ".npy"), "EXR": (1, None), ".npy, 1/16 the area": (0.25, ".npy")}
_UNCHECKED = ".npy, no checksums"
_KINDS[_UNCHECKED] = _KINDS[".npy"]


def _write_scenes(folder: Path, width: int, height: int) -> None:
    exr, rng = importlib.import_module("OpenEXR"), np.random.default_rng(0)
    for number in range(_SCENES):
        clean = cv2.resize(rng.gamma(2, 1, (40, 60, 3)).astype(np.float32), (width, height))
        noisy = np.float32(clean * rng.gamma(16, 1 / 16, clean.shape))
        for side, image in [("noisy", noisy), ("clean", clean)]:
            (folder / side).mkdir(parents=True, exist_ok=True)
            header = {"compression": exr.ZIP_COMPRESSION, "type": exr.scanlineimage}
            exr.File(header, {"RGB": image}).write(str(folder / side / f"{number}.exr"))


def _pack(name: str, home: str) -> None:
    scale, encoding = _KINDS[name]
    folder = Path(home) / str(scale)
    if not folder.exists():
        _write_scenes(folder, int(_SIZE[0] * scale), int(_SIZE[1] * scale))
    flags = ["--targets", str(folder / "clean"), "--targets-are", "images"]
    flags += ["--encoding", encoding] if encoding else []
    if command(["pack", str(folder / "noisy"), f"{home}/{[*_KINDS].index(name)}.rec", *flags]):
        raise BenchmarkError("pack failed")
    for path in Path(home).glob(f"{[*_KINDS].index(name)}*.sum") if name == _UNCHECKED else ():
        path.unlink()


def _measure(name: str, home: str, workers: int, seconds: float) -> Figures:
    stem, rng = f"{home}/{[*_KINDS].index(name)}", np.random.default_rng(0)
    pairs = PairedRecordDataset(f"{stem}.rec", f"{stem}_targets.rec", -1, target="image")
    points = {key: rng.random((100, 2)) * _SIZE * _KINDS[name][0] for key in range(_SCENES)}
    patches = pairs.sample(np.arange(_BATCH) % _SCENES).transform(T.CropAround(_PATCH, points))
    batches, start = 0, time.perf_counter()
    # Without prefetching, this is the time from asking for a batch to having it.
    with DataLoader(patches, _BATCH, num_workers=workers, prefetch=0, timeout=None) as loader:
        while not batches or time.perf_counter() - start < seconds:
            batches += len(list(loader))
    each = (time.perf_counter() - start) / batches
    return {"pairs/s": _BATCH / each, "ms/batch": each * 1000, "peak MiB": status("VmHWM") / 2**20}


def compare(options: argparse.Namespace, folder: Path) -> Report:
    if sys.platform != "linux":
        raise BenchmarkError("--work patches reads its memory figures from Linux's /proc")
    if not importlib.util.find_spec("OpenEXR"):
        raise BenchmarkError("--work patches needs OpenEXR, of the benchmark extra")
    contenders = with_other_commit(map(Contender, _KINDS), options)
    for kind in {one.role for one in chosen(contenders, options)}:
        Contender(kind).call(_pack, home=str(folder))
    settings = {"workers": options.workers, "seconds": options.seconds}
    runs = race(_measure, contenders, options, home=str(folder), **settings)
    work = f"{_BATCH} pairs of {_PATCH} x {_PATCH} patches from 3000 x 1888 x 3 float32 images"
    return Report(work, runs)
