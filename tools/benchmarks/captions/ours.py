"""Our NumPy loader at its default settings. No file has checksums in use, as no peer has any."""

from __future__ import annotations

from typing import Any

from gluon_records import DataLoader, ImageRecordDataset, ImageTarDataset

from ..own_steps import steps_for
from .job import ON_TAR, PLAIN, WORK, Batch, Epochs, Job


def _dataset(name: str, job: Job) -> Any:
    if name == ON_TAR:
        return ImageTarDataset(job.files.shards, label=None)
    path = job.files.plain_rec if name == PLAIN else job.files.captioned_rec
    return ImageRecordDataset(path, checksums=False)


def epochs(name: str, job: Job) -> Epochs:
    dataset = _dataset(name, job).transform_first(steps_for(WORK))
    if name != PLAIN:
        dataset = dataset.as_dict(image="image", text="txt")
    loader = DataLoader(dataset, job.batch_size, shuffle=True, num_workers=job.workers)
    if name == PLAIN:
        return lambda: (Batch(images, None) for images, _ in loader)
    return lambda: (Batch(batch["image"], batch["text"]) for batch in loader)
