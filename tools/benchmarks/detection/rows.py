"""The five recipes of detection and segmentation, and the loaders that run each."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Callable, NamedTuple

from ..recipes import OURS

SHORT_EPOCH = 400  # the images that a cache holds, and on which we are timed in whole epochs
SPLIT = "train"
FILL = 123, 117, 104  # that of torchvision's presets
IGNORED = 255  # the class of the pixels that padding adds to a mask
SHORT_SIDES = 260, 1040  # of the segmentation preset

FIRST, CACHE = "ToImage first", "cache"  # the settings, as in "torchvision, ToImage first"


class Row(NamedTuple):
    title: str
    size: int
    peer: str
    others: tuple[str, ...]  # the contenders beside ours and the peer, at their defaults

    @property
    def contenders(self) -> list[str]:
        return [OURS, self.peer, *self.others]


_OURS_CACHED = f"{OURS}, {CACHE}"
_ON_PRESETS = f"{OURS}, {FIRST}", f"torchvision, {FIRST}", _OURS_CACHED
ROWS = {
    "ssd": Row("SSD's preset, resized to 300", 300, "torchvision", (*_ON_PRESETS, "DALI")),
    "gluon-ssd": Row(
        "`SSDDefaultTrainTransform(512, 512)`", 512, "GluonCV", (_OURS_CACHED, "DALI")
    ),
    "mosaic": Row(
        "The mosaic recipe at 640", 640, "Ultralytics", (_OURS_CACHED, f"Ultralytics, {CACHE}")
    ),
    "lsj": Row("`lsj` with instance masks", 1024, "torchvision", _ON_PRESETS),
    "segmentation": Row(
        "The segmentation preset, with PNG masks", 480, "torchvision", (*_ON_PRESETS, "DALI")
    ),
}


class Files(NamedTuple):
    """The same images and objects, laid out as each loader wants them."""

    root: Path

    @property
    def images(self) -> Path:
        return self.root / "images"

    @property
    def coco(self) -> Path:
        return self.root / "annotations" / f"{SPLIT}.json"

    @property
    def yolo_labels(self) -> Path:
        return self.root / "labels"

    @property
    def voc(self) -> Path:
        return self.root / "VOCdevkit" / "VOC2012"

    @property
    def masks(self) -> Path:
        return self.voc / "SegmentationClass"

    @property
    def class_names(self) -> Path:
        return self.root / "names.json"

    @property
    def objects_rec(self) -> Path:
        return self.root / "objects.rec"

    @property
    def scenes_rec(self) -> Path:
        return self.root / "scenes.rec"

    @property
    def masks_rec(self) -> Path:
        return self.root / "scenes_targets.rec"


class Job(NamedTuple):
    """What one contender has to do."""

    row: str
    setting: str  # FIRST, CACHE, or "" for the defaults
    files: Files
    records: int
    batch_size: int
    workers: int

    @property
    def size(self) -> int:
        return ROWS[self.row].size


class Batch(NamedTuple):
    """What the benchmark looks at in any loader's batch."""

    images: Any
    objects: Sequence[int] = ()  # how many each image has
    masks: Any = None  # those of the first image


Epochs = Callable[[], Iterable[Batch]]
