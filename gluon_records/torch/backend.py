"""A plan, executed on tensors wherever they are. It mirrors backends/opencv.py."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch.nn import functional

from ..images.backends.device import supports
from ..images.backends.opencv import window
from ..images.colour import GREY, NUDGE
from ..images.output import Conversion, OutputLUT
from ..images.padding import fill_levels
from ..images.plan import Pass, RenderPlan
from ..native.structs import Filter, Op

__all__ = ["execute", "look_up", "render", "supports"]


def _window(image: Any, start: list[int], size: list[int], flip: list[int]) -> Any:
    image = image[(..., *window(start, size))]
    axes = [axis for axis, flipped in zip((-1, -2), flip) if flipped]
    return image.flip(axes) if axes else image


def _turn_hue(image: Any, sixths: float) -> Any:
    red, green, blue = image
    high, low = image.amax(0), image.amin(0)
    extent = high - low
    position = torch.where(
        high == red,
        green - blue + 6 * extent,
        torch.where(high == green, blue - red + 2 * extent, red - green + 4 * extent),
    )
    angle = position / extent.clamp(min=1) + sixths
    rises = torch.stack([(((angle + offset) % 6 - 3).abs() - 1) * extent for offset in (0, 4, 2)])
    return low + torch.minimum((rises + float(NUDGE)).floor().clamp(min=0), extent)


def _recoloured(image: Any, kind: int, values: list[float]) -> Any:
    factor, colour = values[0], len(image) == 3
    if kind == Op.BRIGHTNESS:
        return image * factor
    if kind == Op.CONTRAST or (kind == Op.SATURATION and colour):
        grey: Any = sum(plane * share for plane, share in zip(image, GREY)) if colour else image
        grey = grey.mean() if kind == Op.CONTRAST else grey
        return image * factor + (grey * (1 - factor) + float(NUDGE))
    if kind == Op.HUE and colour:
        return _turn_hue(image, factor)
    if kind == Op.SHIFT and colour:
        return torch.stack([plane + shift for plane, shift in zip(image, values)])
    return image


def _moved(image: Any, own: Pass, slot: int) -> Any:
    """The geometry, on a CHW image or a batch of them."""
    start, size, source_flip, scaled, keep_start, keep, flip, margin, full = own.geometry.of(slot)
    image = _window(image, start, size, source_flip)
    if scaled != size:
        floats = image if image.is_floating_point() else image.float()
        resized = functional.interpolate(
            floats.reshape(-1, *image.shape[-3:]),
            scaled[::-1],
            mode="bilinear",
            antialias=bool(own.filters[slot] == Filter.ANTIALIASED),
        ).reshape(*image.shape[:-2], *scaled[::-1])
        image = resized if floats is image else resized.round().to(image.dtype)
    image = _window(image, keep_start, keep, flip)
    if keep == full:
        return image
    padded = image.new_empty((*image.shape[:-2], full[1], full[0]))
    for channel, level in enumerate(fill_levels(own.fills[slot], image.shape[-3])):
        padded[..., channel, :, :] = level
    _window(padded, margin, keep, [])[...] = image
    return padded


def _converted(image: Any, conversion: Conversion) -> Any:
    """Convert a CHW tensor. None if the conversion is not (x / divisor - mean) / deviation."""
    dtype = np.dtype(str(image.dtype).removeprefix("torch.").replace("bfloat16", "float32"))
    probe = conversion._convert(np.ones((1, image.shape[-3]), dtype))[0]
    formulas = np.array([[1.0, 0, 1]] * len(probe))
    conversion._guess_formulas(formulas)
    divisor, mean, deviation = formulas.T
    if not np.allclose(probe, (1 / divisor - mean) / deviation, rtol=0.01, atol=0.01):
        return None
    wanted = image.dtype if probe.dtype == dtype else getattr(torch, probe.dtype.name)
    if (formulas != [1, 0, 1]).any():
        image = image if image.is_floating_point() else image.float()
        divisor, mean, deviation = image.new_tensor(formulas.T[..., None, None].tolist())
        image = (image / divisor - mean) / deviation
    return image.to(wanted)


def render(image: Any, planar: bool, plan: RenderPlan) -> Any:
    """One step's plan, keeping the device and the graph. None if it is beyond this backend."""
    own = plan.passes[0]
    bilinear = own.filters[0] in (Filter.BILINEAR, Filter.ANTIALIASED)
    has_one_pass = len(plan.passes) == 1 and not plan.float_passes
    if not has_one_pass or own.operations_of(0) or plan.erasure or not bilinear:
        return None
    image = _moved(image if planar else image.movedim(-1, -3), own, 0)
    for conversion in plan.conversions:
        if (image := _converted(image, conversion)) is None:
            return None
    image = image if plan.planar else image.movedim(-3, -1)
    return image.clone(memory_format=torch.contiguous_format)


def execute(image: Any, plan: RenderPlan, slot: int) -> Any:
    """The one pass of a plan that this back end `supports`, on a CHW image of levels."""
    (own,) = plan.passes
    image = _moved(image, own, slot)
    for kind, values in own.operations_of(slot):
        image = (
            _recoloured(image.float(), kind, values.astype("f4").tolist())
            .clamp(0, 255)
            .to(torch.uint8)
        )
    return image


def look_up(levels: Any, lut: OutputLUT) -> Any:
    """From NCHW levels to the finished batch."""
    if lut.table is not None:
        table = torch.from_numpy(lut.table).to(levels.device)
        levels = torch.stack([row[levels[:, c].int()] for c, row in enumerate(table)], dim=1)
    return (levels if lut.planar else levels.permute(0, 2, 3, 1)).contiguous()
