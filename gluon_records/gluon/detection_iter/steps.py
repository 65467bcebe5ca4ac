"""ImageDetRecordIter's options as steps."""

from __future__ import annotations

from typing import Any

import numpy as np

from ... import transforms as T
from ...base.rng import CounterRNG
from ...images.plan import Operation, RenderPlan
from ...native.structs import Op
from ...transforms.foreign.gluoncv_steps import Flip, Unclipped
from ...transforms.geometry import Resampling, below
from ...transforms.program import StepContext, Transform
from ...transforms.steps import Step
from ...transforms.tracks import Tracks
from ..record_iter.augmentations import ClearAlpha, FourChannels
from ..record_iter.options import Options
from .crop import SampledCrop
from .options import DetectionOptions

_LEAST_PAD_SCALE = 1.05  # MXNet does not pad for a smaller draw


class Resize(Unclipped, T.Resize):
    pass


class Fit(Unclipped, Resampling):
    """Resizes in proportion, to fit into `size`. A smaller image stays unless it `enlarges`."""

    def __init__(self, size: tuple[int, int], enlarges: bool, interpolation: int) -> None:
        self._size, self._enlarges = size, enlarges
        super().__init__(interpolation, False)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        edges = plan.size.astype(np.float32)  # MXNet's rounding may leave a pixel over
        ratio = (np.array(self._size, np.float32) / edges).min(axis=1, keepdims=True)
        if not self._enlarges:
            ratio = np.minimum(ratio, np.float32(1))
        return self._resize(plan, (ratio * edges).astype(np.int64).clip(1, self._size), rng)


class FillUp(Step):
    """Pads at the right and the bottom, up to `size`. Labels still speak of the image before it."""

    _moves_pixels = True

    def __init__(self, size: tuple[int, int], fill: int) -> None:
        self._size, self._fill = size, int(fill)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.crop(np.zeros(2, np.int64), np.array(self._size), self._fill)

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        return tracks


class RandomPad(Unclipped):
    """With the probability `p`, puts the image on a canvas of up to `most` times its sides."""

    _is_random = True

    def __init__(self, p: float, most: float, fill: int) -> None:
        self._p, self._most, self._fill = p, most, int(fill)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        growth = (self._most - 1) * rng.uniform(1)
        growth *= (rng.uniform(1) < self._p) & (1 + growth >= _LEAST_PAD_SCALE)
        share = rng.uniform(2)
        before, after = below(plan.size, growth * share), below(plan.size, growth * (1 - share))
        return plan.crop(-before, before + plan.size + after, self._fill)


class PadWithAlpha(ClearAlpha):
    def _for_mask(self, fill: float) -> Transform:
        return self._step


class RandomColours(Step):
    """Shifts the hue, the lightness and the saturation, and multiplies the levels.

    `limits` has a row of (most, probability) for each of those four.
    """

    _is_random = _needs_levels = True

    def __init__(self, limits: list[tuple[float, float]]) -> None:
        self._most, self._probabilities = np.array(limits, float).T

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        amounts = (2 * rng.uniform(4) - 1) * self._most * (rng.uniform(4) < self._probabilities)
        shifts, gains = np.trunc(amounts[:, :3]), 1 + amounts[:, 3]
        return plan.operate(
            Operation.of(Op.HLS_SHIFT, shifts, shifts.any(axis=1)),
            Operation.of(Op.BRIGHTNESS, gains, gains != 1),
        )


def _colours(options: DetectionOptions) -> list[Any]:
    limits = [
        (getattr(options, f"max_random_{name}"), getattr(options, f"random_{name}_prob"))
        for name in ("hue", "illumination", "saturation", "contrast")
    ]
    return [RandomColours(limits)] if any(most and p > 0 for most, p in limits) else []


def _padding(step: Any, shared: Options) -> Any:
    return PadWithAlpha(step) if shared.data_shape[0] == 4 else step


def _one_round(shared: Options, options: DetectionOptions, size: tuple[int, int]) -> list[Any]:
    method = shared.inter_method
    steps: list[Any] = [Resize(shared.resize, True, method)] if shared.resize > 0 else []
    if options.rand_mirror_prob > 0:
        steps.append(Flip(options.rand_mirror_prob))
    crop = [SampledCrop(options)] if options.crops else []
    if options.rand_pad_prob > 0 and options.max_pad_scale > 1:
        pad = RandomPad(options.rand_pad_prob, options.max_pad_scale, shared.fill_value)
        steps += [*_colours(options), _padding(pad, shared), *crop]
    else:  # the same pixels, but only those of the crop are decoded and coloured
        steps += [*crop, *_colours(options)]
    if options.resize_mode == "force":
        return [*steps, Resize(size, False, method)]
    return [*steps, Fit(size, options.resize_mode == "fit", method)]


def level_steps(shared: Options, options: DetectionOptions) -> list[Any]:
    """Return the steps that make CHW uint8 of `data_shape`."""
    channels, height, width = shared.data_shape
    steps = _one_round(shared, options, (width, height)) * len(options.rounds)
    if options.resize_mode != "force":
        steps.append(_padding(FillUp((width, height), shared.fill_value), shared))
    check = [FourChannels()] if channels == 4 else []
    return [*steps, *check, T.ToTensor(dtype="uint8")]
