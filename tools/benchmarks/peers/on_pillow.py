"""Today's recipes in PyTorch's DataLoader, which reads the bytes through us.

"Pillow" runs the pipeline as it is. "torchvision" runs each step where it is fastest: it decodes
and resizes uint8 tensors, and its workers send uint8 batches, which the consumer normalises.
"""

from __future__ import annotations

import io
import random
from typing import Any, Callable

import torch
from PIL import Image, ImageFilter
from torchvision.io import ImageReadMode, decode_image
from torchvision.transforms import InterpolationMode, v2

from gluon_records import RecordFileDataset, recordio

from ..recipes import BLUR_SIGMA, MEAN, SHORT_EDGE, STD, Epochs, Job, images_of
from .library_steps import pipelines
from .library_steps import prepare as prepare

_MEAN, _STD = (255 * torch.tensor(one)[:, None, None] for one in (MEAN, STD))


class _Images(torch.utils.data.Dataset):  # type: ignore[misc]
    def __init__(self, path: str, decode: Callable[[bytes], Any], views: list[Any]) -> None:
        self._records, self._decode, self._views = RecordFileDataset(path), decode, views

    def __len__(self) -> int:
        return len(self._records)

    def __getitem__(self, index: int) -> Any:
        header, data = recordio.unpack(self._records[index])
        image = self._decode(data)
        views = [steps(image) for steps in self._views]
        return views if len(views) > 1 else views[0], header.label


def _as_pillow(data: bytes) -> Any:
    image = Image.open(io.BytesIO(data))
    return image if image.mode == "RGB" else image.convert("RGB")


def _as_tensor(data: bytes) -> Any:
    return decode_image(torch.frombuffer(bytearray(data), dtype=torch.uint8), ImageReadMode.RGB)


def _blur(image: Any) -> Any:
    """DINO's own, which is faster on a Pillow image than torchvision's."""
    return image.filter(ImageFilter.GaussianBlur(random.uniform(*BLUR_SIGMA)))


def _uint8_steps(work: str, pipeline: Any) -> Any:
    """What comes before the pipeline's normalisation, from a tensor to a tensor."""
    steps, bicubic = pipeline.transforms, InterpolationMode.BICUBIC
    if work == "timm-val":
        return v2.Compose([v2.Resize(SHORT_EDGE, bicubic), v2.CenterCrop(224)])
    if work == "deit":
        crop, augment = v2.RandomResizedCrop(224, interpolation=bicubic), steps[1:3]
    else:
        crop, *augment = steps[: list(map(type, steps)).index(v2.ToImage)]
    if work != "trivial":  # timm's operations need Pillow, and ColorJitter is faster there
        augment = [v2.functional.to_pil_image, *augment, v2.functional.pil_to_tensor]
    return v2.Compose([crop, *augment])


def _finish(batch: Any, erase: Any) -> Any:
    if isinstance(batch, list):
        return [_finish(view, erase) for view in batch]
    batch = batch.float().sub_(_MEAN).div_(_STD)
    for image in batch if erase else ():
        erase(image)
    return batch


def epochs(name: str, job: Job) -> Epochs:
    views, as_it_is = pipelines(job.work, _blur), name == "Pillow"
    if as_it_is:
        images = _Images(job.path, _as_pillow, views)
    else:
        images = _Images(job.path, _as_tensor, [_uint8_steps(job.work, one) for one in views])
    loader = torch.utils.data.DataLoader(
        images, job.batch_size, job.shuffle, num_workers=job.workers, persistent_workers=True
    )
    if as_it_is:
        return images_of(loader)
    erase = None
    if job.work in ("deit", "trivial"):
        erase = views[0].transforms[-1]
        erase.inplace = True  # timm's always is
    torch.set_num_threads(max(1, job.workers // 4))  # more would spin on the workers' cores
    return lambda: (_finish(data, erase) for data, _ in loader)
