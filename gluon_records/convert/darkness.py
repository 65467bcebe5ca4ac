"""Refusing to turn 16-bit images that use only their low levels into nearly black 8-bit ones."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Callable

from ..errors import InputError
from ..images.deep_levels import DARK_BELOW, is_dark_16_bit
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from .lists.finder import NotFound


def refuse_dark(readers: Sequence[Callable[[], bytes]], what: str, max_pixels: int) -> None:
    """Raises if every readable image of a sample is such. Each reader returns an image's file."""
    judged = 0
    for read in readers:
        try:
            pixels = EncodedImage(read(), Decoding(-1, max_pixels=max_pixels)).decode()
        except (NotFound, ImageError, OSError):
            continue  # it is reported when it is packed
        if not is_dark_16_bit(pixels):
            return
        judged += 1
    if judged:
        raise InputError(
            f"{what} have 16 bits, and no value in a sample of them reaches {DARK_BELOW:,}, so "
            "they would be nearly black in 8 bits. Keep their values with --color -1 --encoding "
            ".png, and load them with flag=-1. To convert them all the same, give --color 1."
        )
