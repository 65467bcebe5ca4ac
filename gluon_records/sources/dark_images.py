"""Refusing a dataset whose 16-bit images would all be nearly black as 8-bit ones."""

from __future__ import annotations

import contextlib
import math

import numpy as np

from ..errors import BadRecordError, RecordError
from ..images.deep_levels import DARK_BELOW, is_dark_16_bit
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from ..records.checks import spread
from .image_files import ImageFiles
from .stored_images import StoredImages

_SAMPLE = 32


def _may_have_16_bits(image: EncodedImage) -> bool:
    description = image.description
    if description is None or description.format in ("NPY", "TIFF"):
        return True
    is_deep_png = description.format == "PNG" and description.bits == 16
    return is_deep_png or bool(description.rarity)


def _opened(files: ImageFiles, row: int, decoding: Decoding) -> EncodedImage:
    rows = np.array([row])
    heads = files.heads(rows, turning=None)
    images = StoredImages(files, rows, heads, decoding)
    images.open_others(heads, most_held=math.inf)
    return images.encoded(0)


def check_not_all_dark(files: ImageFiles, decoding: Decoding, kind: str) -> None:
    """Judge a sample of the images. It stops at the first that has 8 bits or is bright.

    `kind` says which dataset can keep their values.
    """
    as_stored, brightest = decoding._replace(flag=-1), []
    for row in spread(len(files.container), _SAMPLE):
        with contextlib.suppress(BadRecordError, ImageError):  # left for the read that meets it
            image = _opened(files, row, as_stored)
            if not _may_have_16_bits(image):
                return
            pixels = image.decode()
            if not is_dark_16_bit(pixels):
                return
            brightest.append(int(pixels[..., :3].max()))
    if brightest:
        path = files.container.storage.names[0]
        raise RecordError(
            f"{path}: all sampled images of this dataset have 16 bits, and no value reaches "
            f"{DARK_BELOW:,}. As 8-bit images they would be nearly black, with levels of at most "
            f"{min(max(brightest), DARK_BELOW - 1) >> 8}.\nOpen {kind} with flag=-1, which keeps "
            "the values, and scale those yourself. To convert them even so, give flag=1 or 0.",
            path,
        )
