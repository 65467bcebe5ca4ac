"""NVIDIA DALI's reader of WebDataset, on the CPU."""

from __future__ import annotations

import math

import numpy as np
from nvidia import dali
from nvidia.dali import fn

from ..peers.dali import augmented
from .job import RECIPE, Batch, Epochs, Job


def epochs(name: str, job: Job) -> Epochs:
    pipeline = dali.Pipeline(job.batch_size, job.workers, device_id=None, exec_dynamic=True)
    with pipeline:
        # Without index files it scans the shards when it is built, which is not timed.
        jpeg, text = fn.readers.webdataset(
            paths=job.files.shards,
            ext=["jpg", "txt"],
            missing_component_behavior="error",
            random_shuffle=True,
        )
        pipeline.set_outputs(augmented(jpeg, RECIPE), text)
    pipeline.build()

    def batch() -> Batch:
        images, texts = pipeline.run()
        return Batch(images, [np.asarray(text).tobytes().decode() for text in texts])

    steps = math.ceil(job.records / job.batch_size)
    return lambda: (batch() for _ in range(steps))
