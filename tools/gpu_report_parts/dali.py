"""The same crop by NVIDIA DALI, which decodes and resizes on the device."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from benchmarks.recipes import MEAN, STD
from nvidia.dali import Pipeline, fn, types
from nvidia.dali.plugin.pytorch import DALIGenericIterator

from gluon_records.base.cores import usable_cores

from .part import Settings


def _graph(settings: Settings, size: int, *, on_gpu: bool) -> tuple[Any, Any]:
    data, labels = fn.readers.mxnet(
        path=[str(settings.rec)],
        index_path=[str(settings.rec.with_suffix(".idx"))],
        random_shuffle=True,
    )
    images = fn.decoders.image_random_crop(
        data,
        device="mixed" if on_gpu else "cpu",  # the later operators run where their input is
        output_type=types.RGB,
        adjust_orientation=False,
        random_area=[0.08, 1],
        random_aspect_ratio=[3 / 4, 4 / 3],
    )
    images = fn.resize(images, size=[size, size], interp_type=types.INTERP_LINEAR, antialias=False)
    images = fn.crop_mirror_normalize(
        images,
        dtype=types.FLOAT,
        output_layout="CHW",
        mirror=fn.random.coin_flip(),
        mean=[255 * value for value in MEAN],
        std=[255 * value for value in STD],
    )
    return images, labels.gpu() if on_gpu else labels


def batches_of(settings: Settings, device: Any, size: int) -> Iterator[Any]:
    """Images and labels on the device, without end."""
    # The CPU has no index, which is how DALI is told to use no GPU.
    pipeline = Pipeline(settings.batch_size, usable_cores(), device_id=device.index)
    with pipeline:
        pipeline.set_outputs(*_graph(settings, size, on_gpu=device.type == "cuda"))
    pipeline.build()
    for (batch,) in DALIGenericIterator([pipeline], ["images", "labels"]):
        yield batch["images"], batch["labels"]
