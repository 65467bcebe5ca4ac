"""The images that a benchmark runs on."""

from __future__ import annotations

import argparse
import contextlib
import io
import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import cv2
import numpy as np

from gluon_records import ImageRecordDataset, RecordFileDataset, recordio
from gluon_records.cli import main

from .harness import BenchmarkError
from .recipes import CACHED_RECORDS, CAMERA_BATCH, RECIPES, RECORDS, SHORT_EDGE, Job


def generated(count: int, landscape: tuple[int, int] = (500, 375)) -> list[bytes]:
    """JPEGs with roughly the bytes of photographs, and by default the size of ImageNet's."""
    rng, images = np.random.default_rng(0), []
    for number in range(count):
        size = landscape if number % 4 else landscape[::-1]
        layers = [
            cv2.resize(rng.normal(0, strength, (cells, cells, 3)), size)
            for cells, strength in ((4, 50), (24, 25), (150, 12))
        ]
        image = 128 + sum(layers) + rng.normal(0, 3, (*size[::-1], 1))
        options = [cv2.IMWRITE_JPEG_QUALITY, 95, cv2.IMWRITE_JPEG_SAMPLING_FACTOR, 0x111111]
        images.append(
            cv2.imencode(".jpg", np.clip(image, 0, 255).astype("u1"), options)[1].tobytes()
        )
    return images


def _distinct(source: Path | None, count: int) -> list[bytes]:
    if source is None:
        return generated(min(count, 100))
    if source.is_dir():
        paths = (p for p in source.rglob("*") if p.suffix.lower() in (".jpg", ".jpeg", ".png"))
        images = [path.read_bytes() for path in sorted(paths)[:count]]
    else:
        records, keys = RecordFileDataset(source), ImageRecordDataset(source).keys[:count]
        rows = np.flatnonzero(np.isin(records.keys, keys))
        images = [recordio.unpack(record)[1] for record in records.sample(rows)]
    if not images:
        raise BenchmarkError(f"{source} holds no .jpg, .jpeg or .png images")
    return images


def decoded(image: bytes) -> Any:
    return recordio.unpack_img(recordio.pack((0, 0, 0, 0), image), 1)[1]


def _shrunk(image: bytes, short_edge: int, square: bool) -> bytes:
    """As im2rec stores it, with --resize and --center-crop."""
    pixels = decoded(image)
    height, width = pixels.shape[:2]
    edge = min(height, width)
    if square:
        pixels = pixels[(height - edge) // 2 :, (width - edge) // 2 :][:edge, :edge]
        height = width = edge
    pixels = cv2.resize(pixels, (width * short_edge // edge, height * short_edge // edge))
    return cv2.imencode(".jpg", pixels, [cv2.IMWRITE_JPEG_QUALITY, 95])[1].tobytes()


def _mosaics(images: list[bytes], count: int) -> list[bytes]:
    """Stand-ins for a camera's 4000 x 3000 photographs, with more detail than those have."""
    pixels = [cv2.resize(decoded(one), (500, 375)) for one in images]
    picks = np.random.default_rng(0).integers(len(pixels), size=(min(count, 8), 8, 8))
    sheets = (np.vstack([np.hstack([pixels[n] for n in row]) for row in pick]) for pick in picks)
    return [
        cv2.imencode(".jpg", one, [cv2.IMWRITE_JPEG_QUALITY, 92])[1].tobytes() for one in sheets
    ]


def repeated(source: Path | None, count: int, kind: str = "stored") -> list[bytes]:
    """`count` images: those of the folder or the .rec, or generated ones, over and over."""
    images = _distinct(source, count)
    if kind == "camera":
        images = _mosaics(images[:250], count)
    elif kind == "png":
        images = [cv2.imencode(".png", decoded(image))[1].tobytes() for image in images]
    elif kind != "stored":
        edge = SHORT_EDGE if kind == "short" else RECIPES["faces"].size
        images = [_shrunk(image, edge, square=kind != "short") for image in images]
    return [images[number % len(images)] for number in range(count)]


def write_rec(
    path: Path,
    images: Iterable[bytes],
    label: list[float] | None = None,
    classes: int | None = None,
) -> Path:
    """Without a `label`, each record has its key, or that modulo `classes`."""
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w") as writer:
        for key, image in enumerate(images):
            own = key % classes if classes else key
            writer.write_idx(key, recordio.pack((0, label or own, key, 0), image))
    return path


def _unique(number: int, image: bytes) -> bytes:
    """A comment makes each copy of a JPEG another file, of which a loader has learned nothing."""
    comment = b"\xff\xfe\x00\x0a%08x" % number
    return image[:2] + comment + image[2:] if image.startswith(b"\xff\xd8") else image


def unique_copies(source: Path | None, count: int, kind: str) -> Iterator[bytes]:
    """As `repeated`, but no two JPEGs have the same bytes."""
    return map(_unique, range(count), repeated(source, count, kind))


def command(*arguments: Any) -> None:
    """Runs gluon-records, whose output is shown only if it fails."""
    said = io.StringIO()
    with contextlib.redirect_stdout(said), contextlib.redirect_stderr(said):
        status = main(list(map(str, arguments)))
    if status:
        raise BenchmarkError(f"{arguments[0]} failed on {arguments[1]}:\n{said.getvalue()}")


def job_for(work: str, options: argparse.Namespace, folder: Path, count: int = 0) -> Job:
    """Packs the work's images, unless that has been done. `count` overrides --records."""
    kind, cached = RECIPES[work].images, RECIPES[work].cached
    count = count or options.records or (CACHED_RECORDS if cached else RECORDS[kind])
    path = folder / f"{kind}-{count}.rec"
    if not path.exists():
        write_rec(path, unique_copies(options.source, count, kind))
        with open(path, "ab") as file:
            os.fsync(file.fileno())  # or the first runs would share the cores with the writing
    batch_size = min(options.batch_size, CAMERA_BATCH) if kind == "camera" else options.batch_size
    return Job(str(path), work, batch_size, options.workers)


def described(source: Path | None, path: str) -> str:
    count = len(RecordFileDataset(path))
    origin = f"from {source}" if source else "generated"
    return f"{count:,} records of {Path(path).stat().st_size / count / 1000:,.0f} kB, {origin}"
