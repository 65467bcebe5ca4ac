"""Policies that draw a few operations from a list: RandAugment and TrivialAugment."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, one_of, whole_number
from ..images.plan import Operation, RenderPlan
from ..native.structs import Op
from .affine import Warping
from .arguments import Fill, fill_levels, number, warp_kind
from .geometry import below

# What a policy draws from: an effect, and its amount for a strength from 0 to 1, a sign of 1 or
# -1, and the image's (width, height). The effect is an `Op`, or the name of a warp.
_Amount = Callable[[Array, Array, Array], Any]
_Entry = tuple[Any, _Amount]
_FACTORS = {
    "Brightness": Op.BRIGHTNESS,
    "Color": Op.PILLOW_SATURATION,
    "Contrast": Op.PILLOW_CONTRAST,
    "Sharpness": Op.SHARPNESS,
}


def _signed(most: float) -> _Amount:
    return lambda t, sign, size: sign * t * most


def _whole(amount: Array) -> Array:
    """Towards 0, but not for a rounding error."""
    return np.trunc(np.round(amount, 9))


def _bits(count: Array) -> Array:
    return 256 - 2 ** (8 - count.clip(0, 8))


def _shared(angle: float, slope: float) -> dict[str, _Entry]:
    return {
        "AutoContrast": (Op.AUTOCONTRAST, _signed(0)),
        "Equalize": (Op.EQUALIZE, _signed(0)),
        "Rotate": ("turn", _signed(angle)),
        "ShearX": ("shear x", _signed(slope)),
        "ShearY": ("shear y", _signed(slope)),
    }


def _torchvision(
    angle: float, slope: float, factor: float, bits: int, shift: Callable[[Array], Any]
) -> dict[str, _Entry]:
    return {
        **_shared(angle, slope),
        "Identity": (Op.KEEP, _signed(0)),
        "TranslateX": ("shift x", lambda t, sign, size: sign * _whole(t * shift(size[:, 0]))),
        "TranslateY": ("shift y", lambda t, sign, size: sign * _whole(t * shift(size[:, 1]))),
        "Posterize": (Op.POSTERIZE, lambda t, *_: _bits(8 - np.rint(t * bits))),
        "Solarize": (Op.SOLARIZE, lambda t, *_: 255 - _whole(255 * t)),
        **{n: (op, lambda t, sign, size: 1 + sign * t * factor) for n, op in _FACTORS.items()},
    }


_TIMM_INCREASING: dict[str, _Entry] = {
    **_shared(30, 0.3),
    "Invert": (Op.SOLARIZE, _signed(0)),
    "TranslateXRel": ("shift x", lambda t, sign, size: sign * t * 0.45 * size[:, 0]),
    "TranslateYRel": ("shift y", lambda t, sign, size: sign * t * 0.45 * size[:, 1]),
    "SolarizeAdd": (Op.SOLARIZE_ADD, lambda t, *_: np.minimum(np.floor(t * 110), 128)),
    "PosterizeIncreasing": (Op.POSTERIZE, lambda t, *_: _bits(4 - np.floor(t * 4))),
    "SolarizeIncreasing": (Op.SOLARIZE, lambda t, *_: np.maximum(256 - np.floor(t * 256), 0)),
    **{
        f"{name}Increasing": (op, lambda t, sign, size: np.maximum(1 + sign * t * 0.9, 0.1))
        for name, op in _FACTORS.items()
    },
}
TABLES: dict[str, dict[str, _Entry]] = {
    "torchvision": _torchvision(30, 0.3, 0.9, 4, lambda edge: edge * 150 / 331),
    "wide": _torchvision(135, 0.99, 0.99, 6, lambda edge: 32),
    "timm": {
        **_TIMM_INCREASING,
        "Posterize": (Op.POSTERIZE, lambda t, *_: _bits(np.floor(t * 4))),
        "PosterizeOriginal": (Op.POSTERIZE, lambda t, *_: _bits(np.floor(t * 4) + 4)),
        "Solarize": (Op.SOLARIZE, lambda t, *_: np.floor(t * 256)),
        **{name: (op, lambda t, *_: t * 1.8 + 0.1) for name, op in _FACTORS.items()},
    },
}


def _warp_of(effect: str, amount: Array, size: Array) -> Array:
    """Rows of a matrix and a shift. A shear leaves the top left corner in its place."""
    rows = np.zeros((len(amount), 6)) + np.array([1, 0, 0, 1, 0, 0])
    if effect == "turn":
        cos, sin = np.cos(np.radians(amount)).round(15), np.sin(np.radians(amount)).round(15)
        rows[:, :4] = np.column_stack([cos, -sin, sin, cos])
        return rows
    axis = "xy".index(effect[-1])
    if effect.startswith("shear"):
        rows[:, 1 + axis], amount = amount, amount * size[:, 1 - axis] / 2
    rows[:, 4 + axis] = amount
    return rows


class Policy(Warping):
    """Draws `_count` of the `_names` in its `_table`, and applies each with the chance `_p`."""

    _is_random = _needs_levels = True
    _table: str
    _names: tuple[str, ...]
    _count, _p, _only_warps = 1, 1.0, False

    def _strengths(self, rng: CounterRNG) -> Array:
        raise NotImplementedError

    def _operation(self, sizes: Array, rng: CounterRNG) -> Operation:
        which, whether, coin, filtering = rng.uniform(4).T
        strengths, signs = self._strengths(rng), np.where(coin < 0.5, 1, -1)
        picks = np.where(whether < self._p, below(len(self._names), which), -1)
        kinds, values = np.zeros(len(sizes), np.int64), np.zeros((len(sizes), 9))
        values[:, 6:] = self._fill
        for pick in np.unique(picks[picks >= 0]).tolist():
            (effect, amount), own = TABLES[self._table][self._names[pick]], picks == pick
            amounts = amount(strengths[own], signs[own], sizes[own])
            if isinstance(effect, str):
                kinds[own] = np.array(self._kinds)[below(len(self._kinds), filtering[own])]
                values[own, :6] = _warp_of(effect, amounts, sizes[own])
            elif not self._only_warps:
                kinds[own], values[own, 0] = effect, amounts
        return Operation(kinds, values)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.operate(*(self._operation(plan.size, rng) for _ in range(self._count)))

    def _for_mask(self, fill: float) -> Warping:
        return super()._for_mask(fill)._with(_only_warps=True, _needs_levels=False)


def _level_fill(fill: Fill) -> tuple[float, ...]:
    return tuple(number("fill", level, 0, 255) // 1 for level in fill_levels(fill))


class RandAugment(Policy):
    """Apply a few operations, drawn with replacement, at one magnitude. It needs 8-bit images.

    Args:
        num_ops: How many are drawn.
        magnitude: From 0 to 30 in torchvision's style, and from 0 to 10 in timm's. So 9 is three
            times as strong in timm's.
        style: "torchvision"; or "timm" for its "inc1" operations, of which each that is drawn is
            applied half of the time.
        magnitude_std: The deviation of normal noise that is added to each operation's magnitude.
        interpolation: For the warps, as for `RandomAffine`. By default nearest, or in timm's style
            bilinear or bicubic at random.
        fill: The level of the pixels from outside the image: one, or one for each channel. By
            default 0, or in timm's style 128.
    """

    def __init__(
        self,
        num_ops: int = 2,
        magnitude: float = 9,
        *,
        style: str = "torchvision",
        magnitude_std: float = 0,
        interpolation: Any = None,
        fill: Fill = None,
    ) -> None:
        timm = one_of("style", style, ("torchvision", "timm")) == "timm"
        self._table, self._names = style, tuple(_TIMM_INCREASING if timm else TABLES[style])
        self._count = whole_number("num_ops", number("num_ops", num_ops, 0, 100), 0)
        self._p, self._full = (0.5, 10) if timm else (1, 30)
        self._highest = self._full
        self._magnitude = number("magnitude", magnitude, 0, self._full)
        self._deviation = number("magnitude_std", magnitude_std, 0, np.inf)
        default = ("bilinear", "bicubic") if timm else ("nearest",)
        self._kinds = tuple(map(warp_kind, default if interpolation is None else [interpolation]))
        self._fill = _level_fill(128 * timm if fill is None else fill)

    def _strengths(self, rng: CounterRNG) -> Array:
        if self._deviation == np.inf:  # as in timm
            magnitudes = self._magnitude * rng.uniform(1)
        else:
            magnitudes = self._magnitude + self._deviation * rng.normal(1)
        return magnitudes[:, 0].clip(0, self._highest) / self._full


class TrivialAugmentWide(Policy):
    """Apply one operation at a random strength, as torchvision's does. It needs 8-bit images.

    Args:
        num_magnitude_bins: How many strengths there are to draw from.
        interpolation: For the warps, as for `RandomAffine`.
        fill: The level of the pixels from outside the image: one, or one for each channel.
    """

    _table, _names = "wide", tuple(TABLES["wide"])

    def __init__(
        self, num_magnitude_bins: int = 31, interpolation: Any = "nearest", fill: Fill = None
    ) -> None:
        self._bins = whole_number("num_magnitude_bins", num_magnitude_bins, 2)
        self._kinds, self._fill = (warp_kind(interpolation),), _level_fill(fill)

    def _strengths(self, rng: CounterRNG) -> Array:
        return below(self._bins, rng.uniform(1)[:, 0]) / (self._bins - 1)
