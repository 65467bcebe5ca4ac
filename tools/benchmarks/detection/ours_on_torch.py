"""Our PyTorch loader at its default settings, given torchvision's presets as they are."""

from __future__ import annotations

from gluon_records import transforms as T
from gluon_records.torch import DataLoader, ImageRecordDataset, PairedRecordDataset

from .ours import short_epoch, yolo_steps
from .presets import batch_of, preset
from .rows import Epochs, Job


def epochs(job: Job) -> Epochs:
    dataset: ImageRecordDataset | PairedRecordDataset
    if job.row == "segmentation":
        dataset = PairedRecordDataset(job.files.scenes_rec, job.files.masks_rec)
    else:
        keys = ["masks"] if job.row == "lsj" else []
        dataset = ImageRecordDataset(job.files.objects_rec, label="objects", target_keys=keys)
    steps = T.Compose(yolo_steps(job.size)) if job.row == "mosaic" else preset(job)
    samples = short_epoch(dataset, job).transform(steps)
    loader = DataLoader(samples, job.batch_size, shuffle=True, num_workers=job.workers)
    return lambda: (batch_of(*batch) for batch in loader)
