"""torchvision's datasets and presets in PyTorch's DataLoader."""

from __future__ import annotations

from typing import Any

from torch.utils.data import DataLoader, default_collate
from torchvision import datasets

from .presets import batch_of, preset
from .rows import SPLIT, Epochs, Job


def _collate_objects(samples: list[Any]) -> tuple[Any, Any]:
    images, targets = zip(*samples)
    return default_collate(images), targets


def epochs(job: Job) -> Epochs:
    files, collate, keys = job.files, default_collate, None
    if job.row == "segmentation":
        dataset = datasets.VOCSegmentation(files.root, image_set=SPLIT, transforms=preset(job))
    else:
        dataset = datasets.CocoDetection(files.images, files.coco, transforms=preset(job))
        keys = ["image_id", "boxes", "labels", *(["masks"] if job.row == "lsj" else [])]
        collate = _collate_objects
    loader = DataLoader(
        datasets.wrap_dataset_for_transforms_v2(dataset, keys),
        job.batch_size,
        shuffle=True,
        num_workers=job.workers,
        collate_fn=collate,
        persistent_workers=True,
    )
    return lambda: (batch_of(*batch) for batch in loader)
