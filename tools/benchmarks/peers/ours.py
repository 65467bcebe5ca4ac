"""Our NumPy loader, at its default settings."""

from __future__ import annotations

from typing import Any

from gluon_records import DataLoader, ImageRecordDataset

from ..own_steps import steps_for
from ..recipes import CACHE_BYTES, Epochs, Job, images_of


def epochs(name: str, job: Job, decode: str = "exact") -> Epochs:
    dataset: Any = ImageRecordDataset(job.path, decode=decode)
    if job.recipe.cached:
        dataset = dataset.cache(CACHE_BYTES)
    dataset = dataset.transform_first(steps_for(job.work))
    loader = DataLoader(dataset, job.batch_size, job.shuffle, num_workers=job.workers)
    return images_of(loader)
