"""Refusing a dataset whose 16-bit images would all be nearly black as 8-bit ones."""

from __future__ import annotations

import contextlib

import numpy as np

from ..errors import BadRecordError, RecordError
from ..images.deep_levels import DARK_BELOW, is_dark_16_bit
from ..images.encoded import Decoding, EncodedImage
from ..images.formats import ImageError
from ..records.catalog import Catalog
from ..records.checks import spread
from ..records.image_files import ImageFiles
from .image_batch import ImageBatch
from .labels import HEAD_SIZE

_SAMPLE = 32


def _may_have_16_bits(image: EncodedImage) -> bool:
    description = image.description
    if description is None or description.format in ("NPY", "TIFF"):
        return True
    is_deep_png = description.format == "PNG" and description.bits == 16
    return is_deep_png or bool(description.rarity)


def check_not_all_dark(catalog: Catalog, decoding: Decoding) -> None:
    """Judge a sample of the images. It stops at the first that has 8 bits or is bright."""
    as_stored, brightest = decoding._replace(flag=-1), []
    for row in spread(len(catalog), _SAMPLE):
        with contextlib.suppress(BadRecordError, ImageError):  # left for the read that meets it
            image = ImageBatch(catalog, np.array([row]), as_stored, "stored", HEAD_SIZE).encoded(0)
            if not _may_have_16_bits(image):
                return
            pixels = image.decode()
            if not is_dark_16_bit(pixels):
                return
            brightest.append(int(pixels[..., :3].max()))
    if brightest:
        path = catalog.files[0].path
        kind = "an ImageFolderDataset" if isinstance(catalog, ImageFiles) else "the dataset"
        raise RecordError(
            f"{path}: all sampled images of this dataset have 16 bits, and no value reaches "
            f"{DARK_BELOW:,}. As 8-bit images they would be nearly black, with levels of at most "
            f"{min(max(brightest), DARK_BELOW - 1) >> 8}.\nOpen {kind} with flag=-1, which keeps "
            "the values, and scale those yourself. To convert them even so, give flag=1 or 0.",
            path,
        )
