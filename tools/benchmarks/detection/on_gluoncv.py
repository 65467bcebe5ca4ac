"""GluonCV's COCO dataset and SSD transform in Gluon's DataLoader."""

from __future__ import annotations

import importlib
import json
from typing import Any

from ..harness import import_mxnet
from .rows import SPLIT, Batch, Epochs, Job

mx = import_mxnet()
gluoncv = importlib.import_module("gluoncv")


def epochs_with(loader_class: Any, dataset: Any, job: Job) -> Epochs:
    """GluonCV's program, which is the same for its loader and for ours."""
    batchify = gluoncv.data.batchify
    steps = gluoncv.data.transforms.presets.ssd.SSDDefaultTrainTransform(job.size, job.size)
    loader = loader_class(
        dataset.transform(steps),
        job.batch_size,
        shuffle=True,
        batchify_fn=batchify.Tuple(batchify.Stack(), batchify.Pad(pad_val=-1)),
        num_workers=job.workers,
    )
    return lambda: (_batch_of(*batch) for batch in loader)


def _batch_of(images: Any, boxes: Any) -> Batch:
    images.wait_to_read()
    return Batch(images, (boxes.asnumpy()[..., 4] >= 0).sum(1).tolist())


def epochs(job: Job) -> Epochs:
    coco = gluoncv.data.COCODetection
    coco.CLASSES = json.loads(job.files.class_names.read_text())
    return epochs_with(mx.gluon.data.DataLoader, coco(str(job.files.root), SPLIT), job)
