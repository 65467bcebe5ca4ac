"""Writing images as a plain .rec, as captioned tar shards, and as a captioned .rec."""

from __future__ import annotations

import importlib
import math
from collections.abc import Iterable
from pathlib import Path

import cv2
import numpy as np

from gluon_records import RecordFileDataset, recordio

from ..harness import BenchmarkError, Contender
from ..images import command, write_rec
from .check import caption_of, grey_level
from .job import Files

_WRITER = Contender("webdataset", "webdataset")
_SHARDS_A_WORKER = 4  # webdataset's workers share out whole shards


def grey_images(count: int) -> list[bytes]:
    """JPEGs whose number shows in any crop."""
    pictures = (np.full((48, 64, 3), grey_level(number), np.uint8) for number in range(count))
    return [cv2.imencode(".jpg", picture)[1].tobytes() for picture in pictures]


def write_shards(_: str, root: str, shards: int) -> None:
    """Copies the plain .rec with webdataset's own writer."""
    webdataset = importlib.import_module("webdataset")
    records = RecordFileDataset(Files(Path(root)).plain_rec)
    most = math.ceil(len(records) / shards)
    with webdataset.ShardWriter(f"{root}/%04d.tar", maxcount=most, verbose=0) as writer:
        for number, record in enumerate(records):
            image = recordio.unpack(record)[1]
            writer.write({"__key__": f"{number:09}", "jpg": image, "txt": caption_of(number)})


def write(files: Files, images: Iterable[bytes], workers: int) -> None:
    if not _WRITER.python():
        raise BenchmarkError("--work captions needs webdataset, which `make bench` installs")
    files.root.mkdir(parents=True)
    write_rec(files.plain_rec, images)
    _WRITER.call(write_shards, root=str(files.root), shards=_SHARDS_A_WORKER * workers)
    command("pack", *files.shards, files.captioned_rec)
