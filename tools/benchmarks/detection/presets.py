"""torchvision's presets. Its own loader and ours are given the same objects."""

from __future__ import annotations

from typing import Any

import torch
from torchvision import tv_tensors
from torchvision.transforms import v2

from ..recipes import MEAN, STD
from .rows import FILL, FIRST, IGNORED, SHORT_SIDES, Batch, Job


class PadIfSmaller(v2.Transform):  # type: ignore[misc]
    """Pads at the right and the bottom, as torchvision's reference scripts do.

    `RandomCrop(pad_if_needed=True)` pads twice as much, which would slow torchvision.
    """

    def __init__(self, size: int, fill: dict[Any, Any]) -> None:
        super().__init__()
        self.size, self.fill = size, fill

    def make_params(self, inputs: list[Any]) -> dict[str, Any]:
        height, width = v2.query_size(inputs)
        return {"padding": [0, 0, max(self.size - width, 0), max(self.size - height, 0)]}

    def transform(self, value: Any, params: dict[str, Any]) -> Any:
        if not any(params["padding"]):
            return value
        fill = self.fill.get(type(value), self.fill["others"])
        return v2.functional.pad(value, params["padding"], fill)


def _augmentations(job: Job) -> list[Any]:
    size, flip = job.size, v2.RandomHorizontalFlip()
    if job.row == "segmentation":
        pad = PadIfSmaller(size, {tv_tensors.Mask: IGNORED, "others": 0})
        return [v2.RandomResize(*SHORT_SIDES), flip, pad, v2.RandomCrop(size)]
    fill = {tv_tensors.Mask: 0, "others": FILL}
    if job.row == "lsj":
        return [v2.ScaleJitter((size, size)), PadIfSmaller(size, fill), v2.RandomCrop(size), flip]
    distort, zoom_out = v2.RandomPhotometricDistort(), v2.RandomZoomOut(fill=fill)
    return [distort, zoom_out, v2.RandomIoUCrop(), flip, v2.Resize((size, size))]


def _conversions(job: Job) -> list[Any]:
    if job.row == "segmentation":
        types = {tv_tensors.Image: torch.float32, tv_tensors.Mask: torch.int64, "others": None}
        return [v2.ToDtype(types, scale=True), v2.Normalize(MEAN, STD)]
    return [v2.ToDtype(torch.float32, scale=True), v2.SanitizeBoundingBoxes()]


def preset(job: Job) -> Any:
    """With `ToImage` first, torchvision augments tensors, and otherwise Pillow's images."""
    steps = _augmentations(job)
    steps = [v2.ToImage(), *steps] if job.setting == FIRST else [*steps, v2.ToImage()]
    return v2.Compose([*steps, *_conversions(job), v2.ToPureTensor()])


def batch_of(images: Any, targets: Any) -> Batch:
    """`targets` is a dict for each image, or a tensor of masks."""
    if isinstance(targets, torch.Tensor):
        return Batch(images, masks=targets[0])
    return Batch(images, [len(one["boxes"]) for one in targets], targets[0].get("masks"))
