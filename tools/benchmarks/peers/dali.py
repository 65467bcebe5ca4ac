"""NVIDIA DALI on the CPU."""

from __future__ import annotations

from typing import Any

import numpy as np
from nvidia import dali
from nvidia.dali import fn, types

from ..recipes import COMPONENTS, JITTER, LIGHTING, MEAN, SHORT_EDGE, STD, Epochs, Job, Recipe

DECODING = {"device": "cpu", "output_type": types.RGB, "adjust_orientation": False}


def read(job: Job) -> Any:
    # Its shuffle buffer of 1,024 records would be gigabytes of large files.
    options = {"initial_fill": 2 * job.batch_size} if job.recipe.images == "camera" else {}
    files = {"path": [job.path], "index_path": [job.index_path]}
    return fn.readers.mxnet(**files, **options, random_shuffle=job.shuffle, name="reader")


def decode_crop(data: Any, recipe: Recipe) -> Any:
    """It decodes only what the recipe keeps."""
    if recipe.crop == "random":
        return fn.decoders.image_random_crop(
            data, random_area=[0.08, 1], random_aspect_ratio=[3 / 4, 4 / 3], **DECODING
        )
    if recipe.crop == "patch":
        x, y = (fn.random.uniform(range=[0, 1]) for _ in "xy")
        size = [recipe.size] * 2
        return fn.decoders.image_crop(data, crop=size, crop_pos_x=x, crop_pos_y=y, **DECODING)
    if recipe.crop:
        shape = fn.peek_image_shape(data, dtype=types.FLOAT, adjust_orientation=False)
        edge = dali.math.min(shape[0], shape[1]) * (recipe.size / SHORT_EDGE)
        return fn.decoders.image_crop(data, crop_h=edge, crop_w=edge, **DECODING)
    return fn.decoders.image(data, **DECODING)


def augmented(data: Any, recipe: Recipe) -> Any:
    """The normalised image that the recipe makes of a file's bytes."""
    size = recipe.size
    image = decode_crop(data, recipe)
    if recipe.crop in ("random", "centre"):
        image = fn.resize(
            image, size=[size, size], interp_type=types.INTERP_LINEAR, antialias=False
        )
    mean: Any = [255 * value for value in MEAN]
    if recipe.jitter:
        factors = (fn.random.uniform(range=[1 - JITTER, 1 + JITTER]) for _ in range(3))
        image = fn.color_twist(
            image, **dict(zip(["brightness", "contrast", "saturation"], factors))
        )
        mean = types.Constant(np.array(mean, np.float32))  # lighting comes free, in the mean
        for component in np.array(COMPONENTS, np.float32):
            mean = mean - fn.random.normal(stddev=LIGHTING) * types.Constant(component)
    mirror = fn.random.coin_flip() if recipe.flips else 0
    std = [255 * value for value in STD]
    return fn.crop_mirror_normalize(image, mirror=mirror, mean=mean, std=std)


def epochs(name: str, job: Job) -> Epochs:
    # The dynamic executor is as fast or a little faster on photographs, and slower on faces.
    dynamic = job.recipe.crop is not None
    pipeline = dali.Pipeline(job.batch_size, job.workers, device_id=None, exec_dynamic=dynamic)
    with pipeline:
        data, label = read(job)
        pipeline.set_outputs(augmented(data, job.recipe), label)
    pipeline.build()
    steps = -(-pipeline.epoch_size("reader") // job.batch_size)
    return lambda: (pipeline.run()[0] for _ in range(steps))
