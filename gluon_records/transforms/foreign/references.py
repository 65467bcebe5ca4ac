"""The two steps that torchvision's reference scripts define for themselves.

Users copy those scripts, and edit them. So a class is only translated if it has the name and the
attributes of the original, and also gives the original's results on some probes.
"""

from __future__ import annotations

import copy
import importlib
import random
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from ...base.types import Array
from ..arguments import padding_fill, size_pair
from . import by_type
from .forms import Form, Unmatched, require
from .libraries import reference_name
from .steps import CropOrPad
from .torchvision import Translator

# By how much the probes' width and height exceed the step's size.
_PROBE_MARGINS = [(37, 61), (-3, -5), (53, -2), (-7, 29), (0, 0)]


def _pad_if_smaller(step: Any, form: Form) -> tuple[CropOrPad, Form]:
    require(form is not Form.FLOATS)
    return CropOrPad(size_pair(step.size), padding_fill(step.fill), crops=False), form


def _fixed_size_crop(step: Any, form: Form) -> tuple[CropOrPad, Form]:
    require(form is not Form.FLOATS and step.padding_mode == "constant")
    size = size_pair((step.crop_width, step.crop_height))
    return CropOrPad(size, padding_fill(step.fill), crops=True), form


TRANSLATORS: dict[str, Translator] = {
    "PadIfSmaller": _pad_if_smaller,
    "FixedSizeCrop": _fixed_size_crop,
}


def translated(step: Any, form: Form, is_typed: bool, target: str) -> CropOrPad:
    """Return our step in the place of one that has a `reference_name`, beside that `target`."""
    translate = TRANSLATORS[reference_name(step)]
    ours: Any = translate(by_type.for_image(step, form, is_typed), form)[0]
    for_masks = {"_fill_for_masks": 0} if ours._crops else by_type.for_masks(step)
    ours = ours._with(**for_masks)
    try:
        for seed, margins in enumerate(_PROBE_MARGINS):
            probe = _Probe(np.maximum(np.add(ours._size, margins), 1), seed)
            probe.check(step, ours, form, is_typed, has_boxes=target != "mask")
    except Exception:  # it is then called as it is, and may raise this itself
        raise Unmatched from None
    return ours


@contextmanager
def _watched_generators(seed: int, draws: int) -> Iterator[float]:
    """Give the first number of torch's generator, and require that just `draws` are taken."""
    torch = sys.modules["torch"]
    saved = torch.get_rng_state(), random.getstate(), np.random.get_state()
    foreseen = torch.Generator().manual_seed(seed)
    numbers = [torch.rand(1, generator=foreseen).item() for _ in range(draws)]
    try:
        torch.default_generator.manual_seed(seed)
        yield numbers[0] if numbers else 0.0
        require(torch.equal(torch.get_rng_state(), foreseen.get_state()))
        require(random.getstate() == saved[1])
        require(all(map(np.array_equal, np.random.get_state(), saved[2])))
    finally:
        torch.set_rng_state(saved[0])
        random.setstate(saved[1])
        np.random.set_state(saved[2])


class _Probe:
    """An image of noise, with a mask, and with boxes inside, across and beyond any window."""

    def __init__(self, size: Array, seed: int) -> None:
        width, height = size.tolist()
        self._size, self._seed = size, seed
        self._pixels = np.random.default_rng(seed).integers(0, 256, (height, width, 3), np.uint8)
        self._mask = self._pixels[..., 0] & 1
        corners = [[0, 0, 1, 1], [0, 0, width, height], [width - 1, height - 1, width, height]]
        self._boxes = np.array(corners, np.float32)

    def check(
        self, step: Any, ours: CropOrPad, form: Form, is_typed: bool, has_boxes: bool
    ) -> None:
        """Raise unless both steps give the same image and target."""
        draws = int(ours._crops and (self._size > ours._size).any())
        # The original FixedSizeCrop takes a colour only for a Pillow image.
        on_pillow = form is Form.PILLOW or ours._crops
        sample = self._image(on_pillow, is_typed), self._target(has_boxes)
        with _watched_generators(self._seed, draws) as uniform:
            image, target = copy.copy(step)(*sample)
        (corner,), (size,) = ours._window(self._size[None], np.full((1, 1), uniform, np.float32))
        pixels = np.asarray(image) if on_pillow else np.asarray(image).transpose(1, 2, 0)
        require(np.array_equal(pixels, _cut(self._pixels, corner, size, ours._fill)))
        mask_fills = ours._fill_for_masks, ours._fill_for_any, 0
        mask = _cut(self._mask, corner, size, next(one for one in mask_fills if one is not None))
        if not has_boxes:
            require(np.array_equal(target, mask))
            return
        boxes = (self._boxes - np.tile(corner, 2)).clip(0, np.tile(size, 2))
        (kept,) = (boxes[:, :2] < boxes[:, 2:]).all(axis=1).nonzero()
        require(set(target) == {"boxes", "labels", "masks"})
        require(np.array_equal(target["boxes"], boxes[kept]))
        require(np.array_equal(target["labels"], kept))
        require(np.array_equal(target["masks"], [mask] * len(kept)))

    def _image(self, on_pillow: bool, is_typed: bool) -> Any:
        if on_pillow:
            return importlib.import_module("PIL.Image").fromarray(self._pixels)
        tensor = sys.modules["torch"].tensor(self._pixels.transpose(2, 0, 1))
        return sys.modules["torchvision.tv_tensors"].Image(tensor) if is_typed else tensor

    def _target(self, has_boxes: bool) -> Any:
        types = sys.modules["torchvision.tv_tensors"]
        if not has_boxes:
            return types.Mask(self._mask.copy())
        canvas = self._mask.shape
        return {
            "boxes": types.BoundingBoxes(self._boxes.copy(), format="XYXY", canvas_size=canvas),
            "labels": sys.modules["torch"].arange(len(self._boxes)),
            "masks": types.Mask(np.stack([self._mask] * len(self._boxes))),
        }


def _cut(pixels: Array, corner: Array, size: Array, fill: Any) -> Array:
    """Return a window that may reach beyond the right and the bottom."""
    inside = pixels[corner[1] : corner[1] + size[1], corner[0] : corner[0] + size[0]]
    window = np.full((size[1], size[0], *pixels.shape[2:]), fill, pixels.dtype)
    window[: len(inside), : inside.shape[1]] = inside
    return window
