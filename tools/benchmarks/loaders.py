"""The training pipeline: random-resized crop to 224, flip, normalise, float32 NCHW."""

from __future__ import annotations

import argparse
import os
import time
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, Callable

import numpy as np
import psutil

import gluon_records
from gluon_records import recordio
from gluon_records.datasets.pipeline import Pipeline

from .harness import BenchmarkError, Contender, Figures, Report, has_mxnet, import_mxnet, race
from .images import repeated

MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
NO_READ_AHEAD = "no-read-ahead"
CONTENDERS = [
    Contender("gluon_records", needs_mxnet=False),
    Contender("gluon.batched"),
    Contender("ImageRecordIter"),
    Contender("stock-gluon"),
]


def _recipe(steps: Any) -> Any:
    crop = [steps.RandomResizedCrop(224), steps.RandomFlipLeftRight()]
    return steps.Compose([*crop, steps.ToTensor(), steps.Normalize(MEAN, STD)])


def _epochs(name: str, path: str, batch_size: int, workers: int) -> Callable[[], Iterable[Any]]:
    """A function that gives one epoch's batches of images."""
    # With it, stock Gluon's workers fight over the cores. Without it, ImageRecordIter takes half.
    os.environ.pop("OMP_NUM_THREADS", None)
    if name == "ImageRecordIter":
        os.environ["OMP_NUM_THREADS"] = str(workers)
    ours: Any = gluon_records
    if has_mxnet():
        mx, ours = import_mxnet(), vars(gluon_records)["gluon"]
    if name == "ImageRecordIter":
        return _record_iter(mx, path, batch_size, workers)
    if name == "stock-gluon":
        vision = mx.gluon.data.vision
        dataset = vision.ImageRecordDataset(path).transform_first(_recipe(vision.transforms))
        loader = mx.gluon.data.DataLoader(dataset, batch_size, True, num_workers=workers)
    else:
        dataset = ours.ImageRecordDataset(path).transform_first(_recipe(gluon_records.transforms))
        if name == "gluon.batched":
            arguments = ours.batched(dataset, batch_size, True)
            loader = mx.gluon.data.DataLoader(**arguments, num_workers=workers)
        else:
            loader = ours.DataLoader(dataset, batch_size, True, num_workers=workers)
    return lambda: (data for data, _ in loader)


def _record_iter(mx: Any, path: str, batch_size: int, workers: int) -> Callable[[], Iterator[Any]]:
    batches = mx.io.ImageRecordIter(
        path_imgrec=path,
        path_imgidx=str(Path(path).with_suffix(".idx")),
        data_shape=(3, 224, 224),
        batch_size=batch_size,
        shuffle=True,
        preprocess_threads=workers,
        ctx="cpu",
        random_resized_crop=True,
        min_random_area=0.08,
        max_random_area=1,
        min_aspect_ratio=3 / 4,
        max_aspect_ratio=4 / 3,
        inter_method=1,
        rand_mirror=True,
        **{f"mean_{colour}": 255 * value for colour, value in zip("rgb", MEAN)},
        **{f"std_{colour}": 255 * value for colour, value in zip("rgb", STD)},
    )

    def epoch() -> Iterator[Any]:
        batches.reset()
        return (batch.data[0] for batch in batches)

    return epoch


def _family() -> list[psutil.Process]:
    return [psutil.Process(), *psutil.Process().children(recursive=True)]


def _cpu_seconds() -> float:
    return sum(sum(process.cpu_times()[:2]) for process in _family())


def _memory() -> int:
    """Proportional set size, where there is one: pages that processes share count once."""
    infos = [process.memory_full_info() for process in _family()]
    return sum(getattr(info, "pss", info.rss) for info in infos)


def _arrived(batch: Any) -> int:
    if hasattr(batch, "wait_to_read"):
        batch.wait_to_read()
    if batch.shape[1:] != (3, 224, 224) or batch.dtype != np.float32:
        raise BenchmarkError(f"a batch has shape {batch.shape} and type {batch.dtype}")
    return len(batch)


def _evict(path: str) -> None:
    """Drop the file from the page cache, once the loader has stopped reading ahead."""
    time.sleep(0.5)
    with open(path, "rb") as file:
        os.fsync(file.fileno())
        os.posix_fadvise(file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


def measure(name: str, path: str, batch_size: int, workers: int, cold: bool) -> Figures:
    if name == NO_READ_AHEAD:
        Pipeline.expect = lambda self, indices: None  # type: ignore[method-assign]
    epoch, peak = _epochs(name, path, batch_size, workers), 0
    # Reading the memory maps is slow, so that is done in the epoch that warms up.
    for batch in epoch():
        _arrived(batch)
        peak = max(peak, _memory())
    del batch
    if cold:
        _evict(path)
    cpu, start = _cpu_seconds(), time.perf_counter()
    images = sum(map(_arrived, epoch()))
    seconds, cpu = time.perf_counter() - start, _cpu_seconds() - cpu
    return {
        "images/s": images / seconds,
        "CPU us/image": cpu / images * 1e6,
        "cores busy": cpu / seconds,
        "peak MiB": peak / 2**20,
    }


def compare(options: argparse.Namespace, folder: Path) -> Report:
    path, source = folder / "images.rec", options.source
    if source is not None and not source.is_dir():
        # A copy: it has the index and the plain layout that MXNet needs, and a bounded length.
        dataset, raw = (
            gluon_records.ImageRecordDataset(source),
            gluon_records.RecordFileDataset(source),
        )
        rows = {key: row for row, key in enumerate(raw.keys.tolist())}
        keys = dataset.keys[: options.records or 3000].tolist()
        images = [recordio.unpack(raw[rows[key]])[1] for key in keys]
    else:
        images = repeated(source, options.records or 3000)
    with recordio.MXIndexedRecordIO(path.with_suffix(".idx"), path, "w") as writer:
        for key, image in enumerate(images):
            writer.write_idx(key, recordio.pack((0, key, key, 0), image))
    work = (
        f"{len(images):,} {f'images of {source}' if source else 'generated images'}; "
        "random-resized crop to 224, flip, normalise; "
        f"float32 NCHW {'NDArray' if has_mxnet() else 'NumPy'}, "
        f"batch {options.batch_size}, {options.workers} workers"
    )
    contenders = CONTENDERS
    if options.cold:
        work += "; from the disk, not the page cache"
        contenders = [CONTENDERS[0], Contender(NO_READ_AHEAD, needs_mxnet=False), *CONTENDERS[1:]]
    settings = {"path": str(path), "batch_size": options.batch_size, "workers": options.workers}
    return Report(work, race(measure, contenders, options, cold=options.cold, **settings))
