"""What our loaders share, in either framework."""

from __future__ import annotations

from typing import Any

from gluon_records import transforms as T

from ..recipes import CACHE_BYTES
from .rows import CACHE, SHORT_EPOCH, Job


def yolo_steps(size: int) -> list[Any]:
    """Ultralytics' defaults. It shifts by a tenth of `size`, which is a twentieth of the canvas."""
    return [
        T.Mosaic(size),
        T.RandomAffine(0, (0.05, 0.05), (0.5, 1.5), interpolation="bilinear", fill=114),
        T.CenterCrop(size),
        T.FilterBoxes(min_size=2, min_visibility=0.1, max_aspect=100),
        T.RandomHSV(0.015, 0.7, 0.4),
        T.RandomFlipLeftRight(),
        T.ToTensor(dtype="uint8"),
    ]


def short_epoch(dataset: Any, job: Job) -> Any:
    """The samples on which we are timed, with a cache if the job has one."""
    dataset = dataset.take(SHORT_EPOCH)
    return dataset.cache(CACHE_BYTES) if job.setting == CACHE else dataset
