"""The augmentations of MXNet's ImageRecordIter that no public step has."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np

from ...base.rng import CounterRNG
from ...base.types import Array, whole_number
from ...images.plan import CannotPlan, Operation, RenderPlan
from ...native.structs import Op
from ...transforms.arrays import _Pending
from ...transforms.geometry import Resampling, below, first_fit
from ...transforms.program import StepContext
from ...transforms.steps import Step
from ...transforms.tensor import Pointwise

Range = tuple[float, float]

# By OpenCV's code. Its warps take "area" for bilinear.
_WARPS = np.array([Op.WARP_NEAREST, Op.WARP, Op.WARP_CUBIC, Op.WARP, Op.WARP_LANCZOS])
_TRIES = 10
_LONGEST_EDGE = 1 << 15  # OpenCV cannot warp an image with an edge of this length


def _at_least(sizes: Array, crop: Array, axis: int) -> Array:
    """`sizes`, scaled up where they are shorter than `crop` along `axis`, in MXNet's float32."""
    edges = sizes.astype(np.float32)
    scaled = (np.float32(crop[axis]) / edges[:, [axis]] * edges).astype(np.int64)
    scaled[:, axis] = crop[axis]
    return np.where(sizes[:, [axis]] < crop[axis], scaled, sizes)


class Border(Step):
    _moves_pixels = True

    def __init__(self, pad: int, fill: int) -> None:
        self._pad, self._fill = whole_number("pad", pad, 0), int(fill)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.crop(np.full(2, -self._pad), plan.size + 2 * self._pad, self._fill)


class ClearAlpha(Step):
    """Runs a step that invents pixels on an image with alpha, and makes those transparent."""

    _moves_pixels = True

    def __init__(self, step: Border | Affine) -> None:
        self._step, self._is_random = step, step._is_random

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        raise CannotPlan("padding with another level for alpha")

    def _interpret(self, state: Any, context: StepContext) -> Any:
        if not isinstance(state, _Pending):  # the plan of a batch, which has no pixels
            return super()._interpret(state, context)
        image = FourChannels()._convert(state.rendered())
        colours = _Pending.of(image[..., :3], False).apply(self._step, context)
        alpha = _Pending.of(image[..., 3:], False).apply(self._step._with(_fill=0), context)
        return _Pending.of(np.dstack([colours.rendered(), alpha.rendered()]), False)


class Crop(Resampling):
    """Cuts `size` out of an image, at the centre or `anywhere`. A smaller one is enlarged first."""

    def __init__(self, size: tuple[int, int], anywhere: bool, interpolation: int) -> None:
        self._size, self._anywhere = size, anywhere
        self._is_random = self._is_random or anywhere
        super().__init__(interpolation, False)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        size, uniform = np.array(self._size), rng.uniform(2)
        # MXNet chooses the filter as if the image were resized to the crop.
        filters = self._filter(plan.size, size, rng)

        def cut(enlarged: RenderPlan) -> RenderPlan:
            slack = np.maximum(enlarged.size - size, 0)
            corner = below(slack + 1, uniform) if self._anywhere else slack // 2
            return enlarged.crop(corner, enlarged.size - slack)

        # MXNet enlarges to the crop's height, and then once more if the width still falls short.
        tall = _at_least(plan.size, size, axis=1)
        wide = _at_least(tall, size, axis=0)
        is_twice = (tall != plan.size).any(axis=1) & (wide != tall).any(axis=1)
        once = cut(plan.resize(wide, filters))
        if not is_twice.any():
            return once
        # Apart, so that the other images are still decoded only where they are cropped.
        return cut(plan.resize(tall, filters).resize(wide, filters)).where(is_twice, once)


class ResizedCrop(Crop):
    """Cuts out a random box and resizes it. After ten that do not fit, it does as `Crop`.

    The ratio of its sides is uniform, and half of the boxes are then turned on their side.
    """

    _is_random = True

    def __init__(
        self, size: tuple[int, int], areas: Range, ratios: Range, anywhere: bool, interpolation: int
    ) -> None:
        self._ranges = areas, ratios
        super().__init__(size, anywhere, interpolation)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        image, size = plan.size, np.array(self._size)
        share, ratio = (low + (high - low) * rng.uniform(_TRIES) for low, high in self._ranges)
        area = share * image.prod(axis=1, keepdims=True)
        sides = (np.sqrt([area * ratio, area / ratio]) + 0.5).astype(np.int64)
        boxes = np.where(rng.uniform(_TRIES) < 0.5, sides, sides[::-1])
        corner, box, found = first_fit(boxes, 1, image, image, rng.uniform(2))
        corner[~found], box[~found] = 0, image[~found]
        resized = self._resize(plan.crop(corner, box), size, rng)
        # Those that have their size by now are left as they are.
        return resized if found.all() else super()._edit_plan(resized.where(found, plan), rng)


class SquareCrop(Resampling):
    """Cuts out a square whose side is drawn from `sides`, and resizes it."""

    _is_random = True

    def __init__(
        self, sides: tuple[int, int], anywhere: bool, size: tuple[int, int], interpolation: int
    ) -> None:
        self._sides = tuple(whole_number("min_crop_size and max_crop_size", n, 1) for n in sides)
        self._anywhere, self._size = anywhere, size
        super().__init__(interpolation, False)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        (least, most), uniform = self._sides, rng.uniform(3)
        if plan.size.min() < most:
            width, height = plan.size[plan.size.min(axis=1).argmin()]
            raise CannotPlan(
                f"max_crop_size={most} does not fit an image of {width} x {height}. Lower it, or "
                "enlarge the images with resize."
            )
        box = (least + below(most - least + 1, uniform[:, :1])).repeat(2, axis=1)
        slack = plan.size - box
        corner = below(slack + 1, uniform[:, 1:]) if self._anywhere else slack // 2
        return self._resize(plan.crop(corner, box), np.array(self._size), rng)


class Affine(Resampling):
    """Stretches, turns and shears. The result's size follows the scale, within `limits`."""

    _is_random = True

    def __init__(
        self,
        angles: Sequence[float],
        shear: float,
        scales: Range,
        ratios: Range,
        limits: Range,
        interpolation: int,
        fill: int,
    ) -> None:
        self._angles, self._ranges = angles, ((-shear, shear), scales, ratios)
        self._limits, self._fill = limits, int(fill)
        super().__init__(interpolation, False)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        source, (low, high) = plan.size, np.array(self._ranges).T
        shear, scale, ratio = (low + (high - low) * rng.uniform(3)).T
        chosen = below(len(self._angles), rng.uniform(1)[:, 0]).tolist()
        angle = np.radians([self._angles[number] for number in chosen])
        # MXNet's ratio is the height's factor over the width's, and its sizes are float32.
        across = 2 * scale / (1 + ratio)
        down, cos, sin = across * np.maximum(ratio, 1e-6), np.cos(angle), np.sin(angle)
        lower = np.array([-sin, cos]) * down
        matrix = np.array([np.array([cos, sin]) * across + shear * lower, lower]).transpose(2, 0, 1)
        extent = scale[:, None].astype(np.float32) * source.astype(np.float32)
        extent = np.maximum(np.minimum(extent, self._limits[1]), max(self._limits[0], 1))
        if extent.max() >= _LONGEST_EDGE:
            raise CannotPlan(
                f"A warped image would have an edge of {extent.max():.0f} pixels. Lower "
                "max_random_scale or min_img_size, or set max_img_size."
            )
        size, corner = extent.astype(np.int64), np.zeros(2, np.int64)
        # A warp keeps its size, so it works on a canvas that holds both source and result.
        canvas, to_source = np.maximum(source, size), np.linalg.inv(matrix)
        centre = (canvas - 1) / 2
        shift = (to_source @ (centre - extent / 2)[..., None])[..., 0] + source / 2 - centre
        values = np.hstack([to_source.reshape(-1, 4), shift, np.full((len(size), 3), self._fill)])
        kinds = _WARPS[self._filter(source, size, rng) + np.zeros(len(size), np.int64)]
        warped = plan.crop(corner, canvas, self._fill).operate(Operation(kinds, values))
        return warped.crop(corner, size)


class Mirror(Step):
    _moves_pixels = True

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.mirror(np.array([True, False]))


class FourChannels(Pointwise):
    """Grey and colour are made by the decoder, but alpha has to be stored."""

    def _convert(self, image: Array) -> Array:
        if image.shape[-1] != 4:
            raise ValueError(
                f"data_shape asks for 4 channels, and this image has {image.shape[-1]}. Ask for 3, "
                "or pack images with alpha."
            )
        return image


def signed_levels(levels: Array, mean: Array) -> Array:
    """Less the mean, whose halves are rounded away from 0, and clipped to int8."""
    return (levels - np.trunc(mean + np.copysign(0.5, mean))).clip(-128, 127).astype(np.int8)


class SignedLevels(Pointwise):
    def __init__(self, means: Sequence[float]) -> None:
        self._means = tuple(means)

    def _convert(self, image: Array) -> Array:
        return signed_levels(image, np.array(self._means))
