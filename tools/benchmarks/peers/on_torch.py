"""PyTorch's DataLoader with torchvision, on uint8 tensors. It reads the bytes through us."""

from __future__ import annotations

from typing import Any

import torch
from torchvision import io
from torchvision.transforms import v2

from gluon_records import RecordFileDataset, recordio

from ..recipes import COMPONENTS, JITTER, LIGHTING, MEAN, SHORT_EDGE, STD, Epochs, Job, images_of


class _Images(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, job: Job) -> None:
        self._records, self._recipe = RecordFileDataset(job.path), job.recipe
        crop, size = job.recipe.crop, job.recipe.size
        steps = [v2.RandomResizedCrop(size, antialias=False)] if crop == "random" else []
        if crop == "centre":
            steps += [v2.Resize(SHORT_EDGE, antialias=False), v2.CenterCrop(size)]
        elif crop == "patch":
            steps.append(v2.RandomCrop(size))
        if job.recipe.flips:
            steps.append(v2.RandomHorizontalFlip())
        if job.recipe.jitter:
            steps.append(v2.ColorJitter(JITTER, JITTER, JITTER))
        self._steps = v2.Compose(steps)
        self._mean, self._std = (255 * torch.tensor(one)[:, None, None] for one in (MEAN, STD))

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> Any:
        header, data = recordio.unpack(self._records[index])
        encoded, mean = torch.frombuffer(bytearray(data), dtype=torch.uint8), self._mean
        image = self._steps(io.decode_image(encoded, io.ImageReadMode.RGB))
        if self._recipe.jitter:
            mean = mean - (LIGHTING * torch.randn(3) @ torch.tensor(COMPONENTS))[:, None, None]
        return image.contiguous().float().sub_(mean).div_(self._std), header.label


def epochs(name: str, job: Job) -> Epochs:
    loader = torch.utils.data.DataLoader(
        _Images(job), job.batch_size, job.shuffle, num_workers=job.workers, persistent_workers=True
    )
    return images_of(loader)
