"""Our Gluon loader at its default settings, given GluonCV's transform and batchify as they are."""

from __future__ import annotations

from gluon_records.gluon import DataLoader, RecordFileDetection

from .on_gluoncv import epochs_with
from .ours import short_epoch
from .rows import Epochs, Job


def epochs(job: Job) -> Epochs:
    dataset = RecordFileDetection(str(job.files.objects_rec))
    return epochs_with(DataLoader, short_epoch(dataset, job), job)
