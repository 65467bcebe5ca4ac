"""What a loader of captioned images is given, and what it delivers."""

from __future__ import annotations

from collections.abc import Iterable
from pathlib import Path
from typing import Any, Callable, NamedTuple

from ..recipes import OURS, RECIPES

WORK = "crop"
RECIPE = RECIPES[WORK]
PLAIN, ON_REC, ON_TAR = f"{OURS}, no captions", f"{OURS}, .rec", f"{OURS}, tar"
ON_TENSORS, ON_PILLOW, DALI = "webdataset, torchvision.io", "webdataset, Pillow", "DALI"
SHUFFLE_BUFFER = 1000  # samples, as in webdataset's examples


class Files(NamedTuple):
    """The same images three times."""

    root: Path

    @property
    def plain_rec(self) -> Path:
        return self.root / "plain.rec"

    @property
    def captioned_rec(self) -> Path:
        return self.root / "captioned.rec"

    @property
    def shards(self) -> list[str]:
        return sorted(map(str, self.root.glob("*.tar")))


class Job(NamedTuple):
    files: Files
    records: int
    batch_size: int
    workers: int


class Batch(NamedTuple):
    images: Any
    captions: list[str] | None


Epochs = Callable[[], Iterable[Batch]]
