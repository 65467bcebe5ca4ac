"""FFCV, on a file of its own that holds the same JPEGs."""

from __future__ import annotations

import os
from typing import Any

import cv2
import numpy as np
from ffcv import DatasetWriter, Loader, transforms
from ffcv.fields import IntField, RGBImageField, decoders
from ffcv.loader import OrderOption

from gluon_records import RecordFileDataset, recordio
from gluon_records.images.codecs import imdecode
from gluon_records.images.formats import describe

from ..recipes import JITTER, MEAN, SHORT_EDGE, STD, Epochs, Job, images_of

_AS_STORED = cv2.IMREAD_COLOR | cv2.IMREAD_IGNORE_ORIENTATION


class _AsStored(RGBImageField):  # type: ignore[misc]
    def encode(self, destination: Any, record: bytes, malloc: Any) -> None:
        data = recordio.unpack(record)[1]
        image, found = imdecode(np.frombuffer(data, np.uint8), _AS_STORED), describe(data)
        if not found or (found.format, found.kind) != ("JPEG", ""):  # all that it can decode
            data = cv2.imencode(".jpg", image)[1].tobytes()
        destination["mode"], destination["height"], destination["width"] = (
            0,
            len(image),
            image.shape[1],
        )
        destination["data_ptr"], storage = malloc(len(data))
        storage[:] = np.frombuffer(data, np.uint8)


def prepare(job: Job) -> None:
    if not os.path.exists(f"{job.path}.beton"):
        fields = {"image": _AsStored("jpg"), "label": IntField()}
        samples = RecordFileDataset(job.path).transform(lambda record: (record, 0))
        DatasetWriter(f"{job.path}.beton", fields, num_workers=1).from_indexed_dataset(samples)


def epochs(name: str, job: Job) -> Epochs:
    recipe, size = job.recipe, (job.recipe.size,) * 2
    if recipe.crop == "centre":
        steps = [decoders.CenterCropRGBImageDecoder(size, recipe.size / SHORT_EDGE)]
    else:
        decoder = decoders.RandomResizedCropRGBImageDecoder(size) if recipe.crop else None
        steps = [decoder or decoders.SimpleRGBImageDecoder(), transforms.RandomHorizontalFlip()]
    if recipe.jitter:
        kinds = transforms.RandomBrightness, transforms.RandomContrast, transforms.RandomSaturation
        steps += [kind(JITTER, p=1) for kind in kinds]
    steps.append(transforms.NormalizeImage(255 * np.array(MEAN), 255 * np.array(STD), np.float32))
    loader = Loader(
        f"{job.path}.beton",
        job.batch_size,
        num_workers=job.workers,
        order=OrderOption.RANDOM if job.shuffle else OrderOption.SEQUENTIAL,
        pipelines={"image": [*steps, transforms.ToTensor(), transforms.ToTorchImage()]},
        custom_fields={"image": _AsStored},
        drop_last=False,
    )
    return images_of(loader)
