"""webdataset with torchvision's steps, on uint8 tensors or on Pillow's images."""

from __future__ import annotations

import io
from typing import Any

import torch
import torchvision
import webdataset
from PIL import Image
from torchvision.transforms import v2

from ..recipes import MEAN, STD
from .job import ON_PILLOW, RECIPE, SHUFFLE_BUFFER, Batch, Epochs, Job

_MEAN, _STD = (255 * torch.tensor(one)[:, None, None] for one in (MEAN, STD))
_FLIP = v2.RandomHorizontalFlip()
_TENSOR_CROP = v2.RandomResizedCrop(RECIPE.size, antialias=False)
_PILLOW_CROP = v2.RandomResizedCrop(RECIPE.size)  # Pillow always antialiases


def _normalised(image: Any) -> Any:
    return image.contiguous().float().sub_(_MEAN).div_(_STD)


def _on_tensors(sample: dict[str, Any]) -> tuple[Any, str]:
    encoded = torch.frombuffer(bytearray(sample["jpg"]), dtype=torch.uint8)
    image = torchvision.io.decode_image(encoded, torchvision.io.ImageReadMode.RGB)
    return _normalised(_FLIP(_TENSOR_CROP(image))), sample["txt"].decode()


def _on_pillow(sample: dict[str, Any]) -> tuple[Any, str]:
    image: Any = Image.open(io.BytesIO(sample["jpg"]))
    if image.mode != "RGB":
        image = image.convert("RGB")
    image = v2.functional.pil_to_tensor(_FLIP(_PILLOW_CROP(image)))
    return _normalised(image), sample["txt"].decode()


def epochs(name: str, job: Job) -> Epochs:
    shards = job.files.shards
    samples = (
        webdataset.WebDataset(shards, shardshuffle=len(shards), empty_check=False)
        # A buffer that filled while it is timed would read two samples for each that it gives.
        .shuffle(SHUFFLE_BUFFER, initial=SHUFFLE_BUFFER)
        .map(_on_pillow if name == ON_PILLOW else _on_tensors)
    )
    # PyTorch's collation stacks the images straight into shared memory, which saves a copy.
    loader = torch.utils.data.DataLoader(
        samples, job.batch_size, num_workers=job.workers, persistent_workers=True
    )
    return lambda: (Batch(images, list(captions)) for images, captions in loader)
