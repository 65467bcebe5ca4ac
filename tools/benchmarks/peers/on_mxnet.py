"""MXNet's two loaders, and ours with NDArrays."""

from __future__ import annotations

from collections.abc import Iterator
from typing import Any

from gluon_records import gluon, transforms

from ..harness import import_mxnet
from ..recipes import JITTER, LIGHTING, MEAN, SHORT_EDGE, STD, Epochs, Job, gluon_steps, images_of

mx = import_mxnet()


def _record_iter(job: Job) -> Epochs:
    recipe = job.recipe
    options: dict[str, Any] = {"rand_mirror": recipe.flips}
    if recipe.crop == "centre":
        options.update(resize=SHORT_EDGE)
    elif recipe.crop == "patch":
        options.update(rand_crop=True)
    elif recipe.crop:
        options.update(random_resized_crop=True, min_random_area=0.08, max_random_area=1)
        options.update(min_aspect_ratio=3 / 4, max_aspect_ratio=4 / 3)
    if recipe.jitter:
        options.update(brightness=JITTER, contrast=JITTER, saturation=JITTER, pca_noise=LIGHTING)
    for colour, mean, std in zip("rgb", MEAN, STD):
        options.update({f"mean_{colour}": 255 * mean, f"std_{colour}": 255 * std})
    batches = mx.io.ImageRecordIter(
        path_imgrec=job.path,
        path_imgidx=job.index_path,
        data_shape=(3, recipe.size, recipe.size),
        batch_size=job.batch_size,
        shuffle=job.shuffle,
        preprocess_threads=job.workers,
        ctx="cpu",
        inter_method=1,
        **options,
    )

    def epoch() -> Iterator[Any]:
        yield from (batch.data[0] for batch in batches)
        batches.reset()

    return epoch


def epochs(name: str, job: Job) -> Epochs:
    if name == "ImageRecordIter":
        return _record_iter(job)
    stock, vision = mx.gluon.data.DataLoader, mx.gluon.data.vision
    batching = job.batch_size, job.shuffle
    module, steps = (vision, vision.transforms) if name == "stock-gluon" else (gluon, transforms)
    dataset = module.ImageRecordDataset(job.path).transform_first(gluon_steps(job.recipe, steps))
    if name == "gluon.batched":
        loader = stock(**gluon.batched(dataset, *batching), num_workers=job.workers)
    else:
        kind = stock if name == "stock-gluon" else gluon.DataLoader
        loader = kind(dataset, *batching, num_workers=job.workers)
    return images_of(loader)
