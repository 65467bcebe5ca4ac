"""Steps that crop, resize and flip. Each edits the plans of a whole run of images at once."""

from __future__ import annotations

import numbers
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from ..base.rng import CounterRNG
from ..base.types import Array, whole_number
from ..images.backends.opencv import flipped
from ..images.padding import Fill
from ..images.plan import CannotPlan, RenderPlan
from ..native.structs import Filter
from .arguments import Size, interpolation_code, margins, size_pair
from .course import Pairs
from .program import StepContext
from .steps import Step
from .tracks import Tracks

_AUTOMATIC, _RANDOM = 9, 10
_TRIES = 10
_ANTIALIASED = {1: Filter.ANTIALIASED, 2: Filter.PILLOW_BICUBIC}


def _range(name: str, bounds: Sequence[float]) -> tuple[float, float]:
    if len(bounds) != 2 or min(bounds) < 0 or max(bounds) == 0:
        raise ValueError(f"{name} must be two positive numbers, (low, high), not {bounds!r}")
    return float(bounds[0]), float(bounds[1])


def below(limit: Array | int, uniform: Array) -> Array:
    """A whole number from 0 up to, but without, `limit`."""
    return (uniform * limit).astype(np.int64)


def tried_boxes(
    areas: Array, scale: tuple[float, float], ratio: tuple[float, float], uniform: Array
) -> Array:
    """Ten random (width, height) for each image, as (2, images, 10), from twenty draws of each."""
    (small, large), (narrow, wide) = scale, ratio
    area = (small + (large - small) * uniform[:, :_TRIES]) * areas[:, None]
    aspect = narrow * (wide / narrow) ** uniform[:, _TRIES : 2 * _TRIES]
    return np.rint(np.sqrt([area * aspect, area / aspect])).astype(np.int64)


def first_fit(
    boxes: Array, least: int, most: Array, image: Array, uniform: Array
) -> tuple[Array, Array, Array]:
    """The random corner and the size of each image's first box that fits, and whether one does."""
    fits = (boxes >= least) & (boxes <= most.T[..., None])
    fits = fits[0] & fits[1]
    samples, first = np.arange(len(image)), fits.argmax(axis=1)
    box = boxes[:, samples, first].T
    return below(image - box + 1, uniform), box, fits[samples, first]


def _centre_box(image: Array, size: tuple[int, int]) -> tuple[Array, Array]:
    """The central box of `size`, shrunk in proportion where the image is smaller."""
    width, height = image.T
    across = np.where(height < size[1], size[0] * height / size[1], size[0])
    down = np.minimum(height, size[1])
    down = np.where(width < across, down * width / across, down)
    box = np.maximum(np.stack([np.minimum(across, width), down], axis=1).astype(np.int64), 1)
    return (image - box) // 2, box


class Resampling(Step):
    _moves_pixels = True
    _nearest = False
    _filters: tuple[int, ...] = ()  # to draw from, in the place of `_interpolation`

    def __init__(self, interpolation: Any, antialias: bool) -> None:
        codes = (0, 1, 2, 3, 4, _AUTOMATIC, _RANDOM)
        self._interpolation = interpolation_code(interpolation, codes)
        if antialias and self._interpolation not in _ANTIALIASED:
            raise ValueError(
                f"antialias=True needs interpolation=1 or 2 (bilinear or bicubic), not "
                f"{interpolation!r}"
            )
        self._antialias = bool(antialias)
        if self._interpolation == _RANDOM:
            self._is_random, self._filters = True, (0, 1, 2, 3, 4)

    def _filter(self, source: Array, size: Array, rng: CounterRNG) -> Any:
        """One `Filter`, or one for each image."""
        code: Any = _ANTIALIASED[self._interpolation] if self._antialias else self._interpolation
        if self._filters:
            code = np.array(self._filters)[below(len(self._filters), rng.uniform(1)[:, 0])]
        elif code == _AUTOMATIC:
            grows, shrinks = (size > source).all(axis=1), (size < source).all(axis=1)
            code = np.select([grows, shrinks], [Filter.CUBIC, Filter.AREA], Filter.BILINEAR)
        if self._nearest:
            is_nearest = np.isin(code, [Filter.NEAREST, Filter.PILLOW_NEAREST])
            code = np.where(is_nearest, code, Filter.CENTRED_NEAREST)
        return code

    def _resize(self, plan: RenderPlan, size: Array, rng: CounterRNG) -> RenderPlan:
        varies = len(self._filters) > 1 or self._interpolation == _AUTOMATIC
        if varies and not plan.keeps_levels:  # or a sample's last bits would depend on its batch
            raise CannotPlan("filters of which the extension has only some for floats")
        return plan.resize(size, self._filter(plan.size, size, rng))

    def _for_mask(self, fill: float) -> Resampling:
        return self._with(_nearest=True)


class Resize(Resampling):
    """Resize an image.

    Args:
        size: One number for a square, or (width, height).
        keep_ratio: Take one number for the short edge, and floor the long one.
        interpolation: OpenCV's code or its name: 0 "nearest", 1 "bilinear", 2 "bicubic", 3 "area"
            or 4 "lanczos"; or a member of Pillow's Resampling or torchvision's InterpolationMode.
            9 is bicubic to enlarge and area to shrink, and 10 is one of the five at random.
        antialias: Use Pillow's bilinear or bicubic filter, which widens when shrinking.
    """

    _only_rescales = True

    def __init__(
        self,
        size: Size,
        keep_ratio: bool = False,
        interpolation: Any = 1,
        *,
        antialias: bool = False,
    ) -> None:
        self._size = size_pair(size)
        self._keep_ratio = keep_ratio and isinstance(size, numbers.Real)
        super().__init__(interpolation, antialias)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        size = np.array(self._size)
        if self._keep_ratio:
            size = plan.size * size // plan.size.min(axis=1, keepdims=True)
        return self._resize(plan, size, rng)


class CenterCrop(Resampling):
    """Cut out the centre. A smaller image is cropped to that shape and enlarged.

    Args:
        size: One number for a square, or (width, height).
        interpolation: The filter, as for `Resize`.
        antialias: As for `Resize`.
    """

    def __init__(self, size: Size, interpolation: Any = 1, *, antialias: bool = False) -> None:
        self._size = size_pair(size)
        super().__init__(interpolation, antialias)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        cropped = plan.crop(*_centre_box(plan.size, self._size))
        return self._resize(cropped, np.array(self._size), rng)


class CropResize(Resampling):
    """Cut out a fixed box, which must lie inside the image, and resize it.

    Args:
        x: The box's left edge.
        y: Its top edge.
        width: Its width.
        height: Its height.
        size: The result's size: one number, or (width, height). By default the box's own.
        interpolation: The filter, as for `Resize`.
        antialias: As for `Resize`.
    """

    def __init__(
        self,
        x: int,
        y: int,
        width: int,
        height: int,
        size: Size | None = None,
        interpolation: Any = None,
        *,
        antialias: bool = False,
    ) -> None:
        self._corner = whole_number("x", x, 0), whole_number("y", y, 0)
        self._box = whole_number("width", width, 1), whole_number("height", height, 1)
        self._size = self._box if size is None else size_pair(size)
        super().__init__(1 if interpolation is None else interpolation, antialias)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        corner, box = np.array(self._corner), np.array(self._box)
        outside = (corner + box > plan.size).any(axis=1)
        if outside.any():
            width, height = plan.size[outside.argmax()]
            raise CannotPlan(
                f"CropResize's box of {box[0]} x {box[1]} at {self._corner} does not fit an image "
                f"of {width} x {height}. Choose a smaller box, or put Resize before it."
            )
        return self._resize(plan.crop(corner, box), np.array(self._size), rng)


class RandomResizedCrop(Resampling):
    """Cut out a random box and resize it. After ten boxes that do not fit, do as `CenterCrop`.

    Args:
        size: One number for a square, or (width, height).
        scale: The lowest and highest share of the image's area, or only the lowest.
        ratio: The lowest and highest width over height. Its logarithm is uniform.
        interpolation: The filter, as for `Resize`.
        antialias: As for `Resize`.
    """

    _is_random = True

    def __init__(
        self,
        size: Size,
        scale: float | Sequence[float] = (0.08, 1.0),
        ratio: Sequence[float] = (3 / 4, 4 / 3),
        interpolation: Any = 1,
        *,
        antialias: bool = False,
    ) -> None:
        self._size = size_pair(size)
        self._scale = _range("scale", (scale, 1) if isinstance(scale, (int, float)) else scale)
        self._ratio = _range("ratio", ratio)
        if min(self._ratio) == 0:
            raise ValueError(f"ratio must be above 0, not {ratio!r}")
        super().__init__(interpolation, antialias)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        image, uniform = plan.size, rng.uniform(2 * _TRIES + 2)
        boxes = tried_boxes(image[:, 0] * image[:, 1], self._scale, self._ratio, uniform)
        corner, box, found = first_fit(boxes, 1, image, image, uniform[:, -2:])
        if not found.all():
            corner[~found], box[~found] = self._fallback(image[~found])
        return self._resize(plan.crop(corner, box), np.array(self._size), rng)

    def _fallback(self, image: Array) -> tuple[Array, Array]:
        return _centre_box(image, self._size)


class Padding(Step):
    """A step whose box may reach outside the image."""

    _moves_pixels = _invents_pixels = True
    _fill: Fill = 0

    def _for_mask(self, fill: float) -> Padding:
        return self._with(_fill=whole_number("a mask's fill", fill, -(2**31)))


class RandomCrop(Padding):
    """Cut out a box at a random place. A smaller image lands at a random place in padding.

    Args:
        size: One number for a square, or (width, height).
        pad: How many pixels to add first: one number for every side, (top, bottom, left, right),
            or ((top, bottom), (left, right), (0, 0)) as for `numpy.pad`. None adds none.
        pad_value: Their level, from 0 to 255, or one for each of red, green and blue.
        interpolation: A filter, as for `Resize`. With one, an image that is still smaller is
            cropped to that shape and enlarged.
    """

    _is_random = True
    _enlarging: Resampling | None = None

    def __init__(
        self, size: Size, pad: Any = 0, *, pad_value: Fill = 0, interpolation: Any = None
    ) -> None:
        self._size = size_pair(size)
        self._pad = margins(pad)
        levels = [whole_number("pad_value", level, 0) for level in np.ravel(pad_value).tolist()]
        if len(levels) not in (1, 3) or max(levels) > 255:
            raise ValueError(
                f"pad_value must be a level from 0 to 255, or three of them, not {pad_value!r}"
            )
        self._fill = levels[0] if len(levels) == 1 else tuple(levels)
        if interpolation is not None:
            self._enlarging = Resize(size, interpolation=interpolation)

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        before, after = np.zeros((2, 2), np.int64) + self._pad
        padded = plan.size + before + after
        box = _centre_box(padded, self._size)[1] if self._enlarging else np.array(self._size)
        slack = padded - box
        corner = np.minimum(slack, 0) + below(np.abs(slack) + 1, rng.uniform(2))
        cropped = plan.crop(corner - before, box, self._fill)
        return self._enlarging._edit_plan(cropped, rng) if self._enlarging else cropped

    def _for_mask(self, fill: float) -> Padding:
        enlarging = self._enlarging and self._enlarging._for_mask(fill)
        return super()._for_mask(fill)._with(_enlarging=enlarging)


def _checked_pairs(pairs: Any) -> Pairs:
    listed = np.array(pairs, object)
    numbers = [whole_number("a keypoint's number", one, 0) for one in listed.ravel()]
    if numbers and (listed.shape[1:] != (2,) or len(set(numbers)) < len(numbers)):
        raise ValueError(
            "keypoint_pairs must be pairs of numbers, such as [(1, 2), (3, 4)], with no number "
            f"twice, not {pairs!r}"
        )
    return tuple(zip(numbers[::2], numbers[1::2]))


class _RandomFlip(Step):
    _is_random = _moves_pixels = True
    _axes: tuple[bool, bool]
    _p = 0.5
    _pairs: Pairs | None = None

    def __init__(self, keypoint_pairs: Iterable[Sequence[int]] | None = None) -> None:
        self._pairs = None if keypoint_pairs is None else _checked_pairs(keypoint_pairs)

    @property
    def _lacks_keypoint_pairs(self) -> bool:  # type: ignore[override]
        return self._pairs is None

    def _edit_plan(self, plan: RenderPlan, rng: CounterRNG) -> RenderPlan:
        return plan.mirror((rng.uniform(1) < self._p) & np.array(self._axes))

    def _move_boxes(self, tracks: Tracks, context: StepContext) -> Tracks:
        tracks = tracks.following(self, context)
        if not (self._pairs and tracks.course):
            return tracks
        mirrored = context.rng().uniform(1)[:, 0] < self._p
        return tracks._replace(course=tracks.course.swapping(mirrored, self._pairs))

    def _without_plan(self, image: Array, planar: bool, context: StepContext) -> Array:
        if context.rng().one_uniform() >= self._p:
            return image.copy()
        if planar:
            return np.flip(image, 1 + self._axes[0]).copy()
        result = flipped(image, *self._axes)
        return result.copy() if np.may_share_memory(result, image) else result


class RandomFlipLeftRight(_RandomFlip):
    """Mirror left and right, half of the time.

    Args:
        keypoint_pairs: The keypoints that change places, such as [(1, 2), (3, 4)] for the eyes and
            the ears. It is needed where there are keypoints, and `()` swaps none.
    """

    _axes = True, False


class RandomFlipTopBottom(_RandomFlip):
    """Mirror top and bottom, half of the time.

    Args:
        keypoint_pairs: As for `RandomFlipLeftRight`, since any mirror turns left into right.
    """

    _axes = False, True
