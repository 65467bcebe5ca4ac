"""SPDL's threads, with FFmpeg's decoder and filters. It reads the bytes through us."""

from __future__ import annotations

import math
import queue
import random
from collections.abc import Iterator
from typing import Any

import numpy as np
import spdl.io  # type: ignore[import-not-found]
import spdl.io.utils  # type: ignore[import-not-found]
from spdl.pipeline import PipelineBuilder  # type: ignore[import-not-found]
from threadpoolctl import threadpool_limits

from gluon_records import RecordFileDataset, recordio

from ..recipes import COMPONENTS, JITTER, LIGHTING, MEAN, PIPELINES, SHORT_EDGE, STD, Epochs, Job

# FFmpeg gives planes only as YCbCr. One matrix then makes RGB of them, jitters and normalises.
_RGB = np.array([[1, 0, 1.402], [1, -0.344136, -0.714136], [1, 1.772, 0]])
_TO_RGB = np.column_stack([_RGB, _RGB @ [0, -128, -128]])
_MEAN, _STD = (255 * np.array(one) for one in (MEAN, STD))


def _random_box(width: int, height: int) -> tuple[int, int]:
    for _ in range(10):
        area = width * height * random.uniform(0.08, 1)
        aspect = (4 / 3) ** random.uniform(-1, 1)
        across, down = round(math.sqrt(area * aspect)), round(math.sqrt(area / aspect))
        if across <= width and down <= height:
            return across, down
    return min(width, height), min(width, height)


def _filters(job: Job, width: int, height: int) -> str:
    crop, size, chain = job.recipe.crop, job.recipe.size, []
    if crop == "centre":
        edge = round(min(width, height) * size / SHORT_EDGE)
        chain.append(f"crop={edge}:{edge}:exact=1")
    elif crop:
        across, down = _random_box(width, height) if crop == "random" else (size, size)
        x, y = random.randint(0, width - across), random.randint(0, height - down)
        chain.append(f"crop={across}:{down}:{x}:{y}:exact=1")
    flags = "bicubic" if job.work in PIPELINES else "fast_bilinear"
    chain += [f"scale={size}:{size}:flags={flags}", "format=pix_fmts=yuvj444p"]
    return ",".join(chain + ["hflip"] * (job.recipe.flips and random.random() < 0.5))


def _matrix(jitter: bool, planes: Any) -> Any:
    matrix = _TO_RGB.copy()
    if jitter:
        brightness, contrast, saturation = np.random.uniform(1 - JITTER, 1 + JITTER, 3)
        matrix[:, 1:] *= saturation
        matrix *= contrast
        matrix[:, 3] += (1 - contrast) * planes[0, ::7].mean()
        matrix *= brightness
        matrix[:, 3] += np.random.normal(0, LIGHTING, 3) @ COMPONENTS
    matrix[:, 3] -= _MEAN
    return (matrix / _STD[:, None]).astype(np.float32)


def epochs(name: str, job: Job) -> Epochs:
    spdl.io.utils.set_ffmpeg_log_level(16)  # it would warn of the JPEG range for every image
    threadpool_limits(1)  # or the threads of BLAS would spin on the workers' cores
    records, size = RecordFileDataset(job.path), job.recipe.size
    jpeg, png = (spdl.io.demux_config(format=kind) for kind in ("jpeg_pipe", "png_pipe"))
    spare: queue.SimpleQueue[Any] = queue.SimpleQueue()  # fresh memory costs a fault for each page

    def load(indices: Any) -> Any:
        """A batch is one task, since a task for each image spends more time in Python."""
        try:
            batch = spare.get_nowait()
        except queue.Empty:
            batch = np.empty((job.batch_size, 3, size * size), np.float32)
        planes = np.ones((4, size * size), np.float32)
        for index, out in zip(indices, batch):
            data = recordio.unpack(records[index])[1]
            config = png if data.startswith(b"\x89PNG") else jpeg  # which saves probing
            packets = spdl.io.demux_image(data, demux_config=config)
            filters = _filters(job, packets.width, packets.height)
            frames = spdl.io.decode_packets(packets, filter_desc=filters)
            planes[:3] = spdl.io.to_numpy(spdl.io.convert_frames(frames)).reshape(3, -1)
            np.matmul(_matrix(job.recipe.jitter, planes), planes, out=out)
        return batch, len(indices)

    def batches() -> Iterator[Any]:
        order = np.random.permutation(len(records)) if job.shuffle else np.arange(len(records))
        tasks = np.split(order, range(job.batch_size, len(order), job.batch_size))
        builder = PipelineBuilder().add_source(tasks)
        builder.pipe(load, concurrency=job.workers, output_order="input").add_sink(2)
        pipeline = builder.build(num_threads=job.workers, max_failures=0)
        with pipeline.auto_stop():
            for batch, count in pipeline:
                yield batch[:count].reshape(-1, 3, size, size)
                spare.put(batch)

    return batches
