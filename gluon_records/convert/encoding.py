"""From an image file's bytes to those that are stored."""

from __future__ import annotations

import io
from collections.abc import Sequence
from functools import reduce
from typing import NamedTuple

import cv2
import numpy as np

from ..base.types import Array
from ..images import codecs
from ..images.backends.opencv import upright
from ..images.bombs import check_before_decoding
from ..images.encoded import Decoding, EncodedImage, OnWarning
from ..images.formats import NPY_MAGIC, ImageError, array_layout, describe
from ..images.resampling import resized
from ..native.structs import Filter


class Recipe(NamedTuple):
    """The steps of MXNet's im2rec, in its order and with its arithmetic."""

    center_crop: bool = False
    resize: int = 0
    color: int = 1
    encoding: str = ".jpg"
    quality: int = 95

    @property
    def turns(self) -> bool:
        """Whether an EXIF rotation is applied to the pixels. The tag is dropped either way."""
        return self.color >= 0 or self.encoding == ".npy"


def _opened(data: bytes, decoding: Decoding, on_warning: OnWarning | None = None) -> EncodedImage:
    """Here and below, decoding is strict unless there is an `on_warning`."""
    image = EncodedImage(data, decoding._replace(strict=on_warning is None), on_warning)
    if data.startswith(NPY_MAGIC) and (shape := array_layout(data).shape)[0] <= 4 < shape[2] // 4:
        raise ImageError(f"has the shape {shape}: save it with its channels last")
    return image


def orientation_in(data: bytes) -> int:
    """The EXIF orientation of an image's file, which is 1 if it has none."""
    description = describe(data) if data else None
    return description.orientation if description else 1


def check(data: bytes, max_pixels: int, on_warning: OnWarning | None) -> None:
    _opened(data, Decoding(max_pixels=max_pixels), on_warning).check()


def size_of(data: bytes, upright: bool, max_pixels: int) -> tuple[int, int]:
    return _opened(data, Decoding(-1, upright, max_pixels)).size


def mask_channels(data: bytes, max_pixels: int, on_warning: OnWarning | None) -> int:
    """The number of channels that the loader will give this mask."""
    description = describe(data)
    if description and description.kind == "palette":  # whose decoding would need Pillow
        return 1
    return _opened(data, Decoding(-1, False, max_pixels, mask=True), on_warning).decode().shape[2]


def _pixels(
    data: bytes, recipe: Recipe, max_pixels: int, on_warning: OnWarning | None
) -> tuple[Array, bool]:
    """What `cv2.imread` would give, and whether it is RGB instead of BGR."""
    color = recipe.color
    image = _opened(data, Decoding(color, recipe.turns, max_pixels), on_warning)
    kind = image.description.format if image.description else None
    # For a JPEG, our decoder is quicker and notices damage, and its pixels are the same.
    if recipe.encoding == ".npy" or kind in ("JPEG", "EXR", "NPY"):
        return image.decode(), True
    check_before_decoding(data, image.description, max_pixels)
    return np.atleast_3d(codecs.decode_bgr(data, image.description, color)), False


def _fitted(image: Array, recipe: Recipe, interpolation: int, max_pixels: int) -> Array:
    height, width = image.shape[:2]
    short = min(height, width)
    if recipe.center_crop:
        top, left = (height - short) // 2, (width - short) // 2
        image, height, width = image[top : top + short, left : left + short], short, short
    if not recipe.resize:
        return image
    size = width * recipe.resize // short, height * recipe.resize // short
    if size[0] * size[1] > max_pixels:
        raise ImageError(f"would become {size[0]:,} x {size[1]:,} pixels: see --max-pixels")
    return resized(image, *size, interpolation)


def _holds(encoding: str, image: Array) -> bool:
    depths = (np.uint8, np.uint16) if encoding == ".png" else (np.uint8,)
    return encoding == ".npy" or (image.dtype in depths and image.shape[2] in (1, 3, 4))


def _encoded(image: Array, is_rgb: bool, recipe: Recipe) -> bytes:
    if recipe.encoding == ".npy":
        buffer = io.BytesIO()
        image = np.ascontiguousarray(image[..., 0] if image.shape[2] == 1 else image)
        np.save(buffer, image, allow_pickle=False)
        return buffer.getvalue()
    try:
        if is_rgb and image.shape[2] > 1:
            code = cv2.COLOR_RGB2BGR if image.shape[2] == 3 else cv2.COLOR_RGBA2BGRA
            image = cv2.cvtColor(image, code)
        return codecs.imencode(image, recipe.encoding, recipe.quality)
    except (cv2.error, ValueError):
        raise ImageError(f"cannot be stored as {recipe.encoding} at that size") from None


def without_loss(image: Array) -> bytes:
    """Return a PNG of (height, width, channels) in RGB order, or a .npy if no PNG holds it."""
    encoding = ".png" if _holds(".png", image) else ".npy"
    return _encoded(image, True, Recipe(encoding=encoding, quality=3))


def _turned(
    data: bytes, turns: Sequence[int], decoding: Decoding, on_warning: OnWarning | None
) -> Array:
    """The stored pixels, with each of these EXIF orientations applied."""
    return reduce(upright, turns, _opened(data, decoding, on_warning).decode())


def reencode(
    data: bytes,
    recipe: Recipe,
    max_pixels: int,
    on_warning: OnWarning | None,
    turns: Sequence[int] | None = None,
) -> bytes:
    """Here and below, `turns` are EXIF orientations to apply in place of the image's own."""
    if turns is None:
        image, is_rgb = _pixels(data, recipe, max_pixels, on_warning)
    else:
        decoding = Decoding(recipe.color, False, max_pixels)
        image, is_rgb = _turned(data, turns, decoding, on_warning), True
    if not _holds(recipe.encoding, image):
        raise ImageError(
            f"is {image.dtype}, which {recipe.encoding} cannot hold: use --color 1, or keep its "
            "values with pack --encoding .npy"
        )
    return _encoded(_fitted(image, recipe, Filter.BILINEAR, max_pixels), is_rgb, recipe)


def only_turn(
    data: bytes, max_pixels: int, on_warning: OnWarning | None, turns: Sequence[int]
) -> bytes:
    """The turned image, with its depth and its channels. Only a JPEG loses anything."""
    image = _turned(data, turns, Decoding(-1, False, max_pixels), on_warning)
    kinds = (".jpg", ".png", ".npy") if data.startswith(b"\xff\xd8") else (".png", ".npy")
    encoding = next(kind for kind in kinds if _holds(kind, image))
    return _encoded(image, True, Recipe(encoding=encoding))


def reencode_mask(
    data: bytes, recipe: Recipe, max_pixels: int, on_warning: OnWarning | None, turns: Sequence[int]
) -> bytes:
    """Store a mask without loss: unchanged if it can be, else as a PNG, or else as .npy."""
    is_changed = recipe.center_crop or recipe.resize or recipe.encoding == ".npy" or turns
    if not is_changed and orientation_in(data) == 1:
        check(data, max_pixels, on_warning)
        return data
    mask = _turned(data, turns, Decoding(-1, False, max_pixels, mask=True), on_warning)
    encoding = ".png" if recipe.encoding != ".npy" and _holds(".png", mask) else ".npy"
    mask = _fitted(mask, recipe, Filter.CENTRED_NEAREST, max_pixels)
    return _encoded(mask, True, recipe._replace(encoding=encoding, quality=3))
