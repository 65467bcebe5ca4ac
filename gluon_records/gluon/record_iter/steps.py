"""ImageRecordIter's options as steps.

A step's draws depend on its place in the list, so an option that is off must add no step.
"""

from __future__ import annotations

from typing import Any

from ... import transforms as T
from ...transforms.foreign.hls import RandomHLS
from ...transforms.program import STAY
from . import augmentations as own
from .options import Options

_NO_BOX = (1, 1), (1, 1)
_NO_WARP = (1, 1), (1, 1), (0, Options._field_defaults["max_img_size"])


def _warp(options: Options) -> list[Any]:
    ratios = (1, 1) if options.random_resized_crop else options.aspect_ratios
    scales = options.min_random_scale, options.max_random_scale
    limits = options.min_img_size, options.max_img_size
    most = max(int(options.max_rotate_angle), 0)
    fixed = options.rotate_list or (options.rotate,) * (options.rotate > 0)
    shear = max(options.max_shear_ratio, 0)
    if not (most or fixed or shear) and (ratios, scales, limits) == _NO_WARP:
        return []
    angles = fixed or range(-most, most + 1)
    filter_and_fill = options.inter_method, options.fill_value
    return [own.Affine(angles, shear, scales, ratios, limits, *filter_and_fill)]


def _crop(options: Options) -> list[Any]:
    size, method = (options.data_shape[2], options.data_shape[1]), options.inter_method
    anywhere = bool(options.rand_crop)
    box = (options.min_random_area, options.max_random_area), options.aspect_ratios
    if options.random_resized_crop and box != _NO_BOX:
        return [own.ResizedCrop(size, *box, anywhere, method)]
    if options.max_crop_size > 0:
        sides = options.min_crop_size, options.max_crop_size
        return [own.SquareCrop(sides, anywhere, size, method)]
    # The crop takes two places in the list, on which the batches of a seed depend.
    return [STAY, own.Crop(size, anywhere, method)]


def _geometry(options: Options) -> list[Any]:
    resize = [T.Resize(options.resize, True, options.inter_method)] if options.resize > 0 else []
    border = [own.Border(options.pad, options.fill_value)] if options.pad else []
    padding = [*_warp(options), *border]
    if options.data_shape[0] == 4:
        padding = list(map(own.ClearAlpha, padding))
    return [*resize, *padding, *_crop(options)]


def _colours(options: Options) -> list[Any]:
    jitter = options.brightness, options.contrast, options.saturation
    shifts = options.random_h, options.random_l, options.random_s
    return [
        *([T.RandomColorJitter(*jitter)] if any(jitter) else []),
        *([RandomHLS(shifts)] if any(shifts) else []),
        *([T.RandomLighting(options.pca_noise)] if options.pca_noise else []),
    ]


def _flip(options: Options) -> list[Any]:
    if options.mirror:
        return [own.Mirror()]
    return [T.RandomFlipLeftRight()] if options.rand_mirror else []


def level_steps(options: Options, flips: bool) -> list[Any]:
    """They make CHW uint8. Colours do not mind whether they come before or after the flip."""
    flip, rounds = _flip(options) if flips else [], len(options.augmenters)
    if rounds:
        steps = [*_geometry(options), *_colours(options)] * (rounds - 1)
        steps += [*_geometry(options), *flip, *_colours(options)]
    else:
        steps = [*_crop(Options(*options[:3])), *flip]
    check = [own.FourChannels()] if options.data_shape[0] == 4 else []
    return [*steps, *check, T.ToTensor(dtype="uint8")]


def value_steps(options: Options) -> list[Any]:
    """From levels to the batch's values, where one table serves for all pixels."""
    if options.dtype in ("uint8", "int8"):
        return [own.SignedLevels(options.means)] if options.dtype == "int8" else []
    cast = [] if options.dtype == "float32" else [T.Cast(options.dtype)]
    return [T.Cast(), T.Normalize(options.means, options.deviations), *cast]
