"""From an image file's bytes to those that are stored."""

from __future__ import annotations

from typing import NamedTuple

import cv2
import numpy as np

from ..base.types import Array
from ..images import opencv
from ..images.encoded import MAX_PIXELS, Decoding, EncodedImages
from ..images.formats import ImageError, describe


class Recipe(NamedTuple):
    """The steps of MXNet's im2rec, in its order and with its arithmetic."""

    center_crop: bool = False
    resize: int = 0
    color: int = 1
    encoding: str = ".jpg"
    quality: int = 95


def _opened(data: bytes, flag: int, max_pixels: int) -> EncodedImages:
    images = EncodedImages.of([data], Decoding(flag, max_pixels=max_pixels))
    if images.failures:
        raise images.failures[0]
    return images


def check(data: bytes, max_pixels: int = MAX_PIXELS) -> None:
    if failures := _opened(data, 1, max_pixels).check():
        raise failures[0]


def _pixels(data: bytes, color: int, max_pixels: int) -> tuple[Array, bool]:
    """What `cv2.imread` would give, and whether it is RGB instead of BGR."""
    images, description = _opened(data, color, max_pixels), describe(data)
    if description and description.format == "JPEG":
        # Our decoder is quicker and notices damage, and its pixels are the same.
        image = images.decode(0)
        if description.orientation == 1 or color < 0:
            return image, image.shape[2] == 3
    return opencv.imdecode(np.frombuffer(data, np.uint8), color), False


def reencode(data: bytes, recipe: Recipe, max_pixels: int = MAX_PIXELS) -> bytes:
    image, is_rgb = _pixels(data, recipe.color, max_pixels)
    if image.dtype != np.uint8 and not (image.dtype == np.uint16 and recipe.encoding == ".png"):
        raise ImageError(f"is {image.dtype}, which {recipe.encoding} cannot hold: use --color 1")
    height, width = image.shape[:2]
    short = min(height, width)
    if recipe.center_crop:
        top, left = (height - short) // 2, (width - short) // 2
        image, height, width = image[top : top + short, left : left + short], short, short
    try:
        if recipe.resize:
            size = width * recipe.resize // short, height * recipe.resize // short
            if size[0] * size[1] > max_pixels:
                raise ImageError(f"would become {size[0]:,} x {size[1]:,} pixels: see --max-pixels")
            image = cv2.resize(image, size)
        if is_rgb:
            image = cv2.cvtColor(image, cv2.COLOR_RGB2BGR)
        return opencv.imencode(image, recipe.encoding, recipe.quality)
    except (cv2.error, ValueError):
        raise ImageError(f"cannot be stored as {recipe.encoding} at that size") from None
