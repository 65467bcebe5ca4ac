"""Our PyTorch loader at its default settings, given timm's or torchvision's pipeline as it is."""

from __future__ import annotations

from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset

from ..recipes import Epochs, Job, images_of
from .library_steps import pipelines
from .library_steps import prepare as prepare


def epochs(name: str, job: Job) -> Epochs:
    views = pipelines(job.work)
    steps = T.MultiView(views) if len(views) > 1 else views[0]
    dataset = ImageRecordDataset(job.path, label="class").transform_first(steps)
    loader = DataLoader(dataset, job.batch_size, job.shuffle, num_workers=job.workers)
    return images_of(loader)
